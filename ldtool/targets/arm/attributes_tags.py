"""The tags of Arm's build attributes, and how its architectures relate (Addenda to the ABI, section 3)."""

from __future__ import annotations

CPU_RAW_NAME, CPU_NAME, CPU_ARCH, CPU_ARCH_PROFILE, ARM_ISA_USE, THUMB_ISA_USE = range(4, 10)
FP_ARCH, WMMX_ARCH, SIMD_ARCH, PCS_CONFIG, R9_USE, RW_DATA, RO_DATA, GOT_USE, WCHAR_SIZE = range(10, 19)
FP_ROUNDING, FP_DENORMAL, FP_EXCEPTIONS, FP_USER_EXCEPTIONS, FP_NUMBER_MODEL = range(19, 24)
ALIGN_NEEDED, ALIGN_PRESERVED, ENUM_SIZE, HARD_FP_USE, VFP_ARGS, WMMX_ARGS, GOALS, FP_GOALS = range(24, 32)
UNALIGNED_ACCESS, FP_HALF_PRECISION, FP_16BIT_FORMAT = 34, 36, 38
MP_USE, DIV_USE, DSP_EXTENSION, MVE_ARCH, PAC_EXTENSION, BTI_EXTENSION = range(42, 54, 2)
NO_DEFAULTS, ALSO_COMPATIBLE_WITH, THUMB_EE_USE, CONFORMANCE, VIRTUALIZATION_USE = range(64, 69)
OLD_MP_USE, BTI_USE, PACRET_USE = 70, 74, 76

PRE_V4, V4, V4T, V5T, V5TE, V5TEJ, V6, V6KZ, V6T2, V6K, V7, V6_M, V6S_M, V7E_M, V8, V8_R, V8_M_BASE, V8_M_MAIN = range(
    18
)
V8_1_M_MAIN, V9 = 21, 22
V4T_AND_V6_M = -1  # Thumb code that runs on both: written as v4T, also compatible with v6-M

_VERSIONS = """v4 v4T v5T v5TE v5TEJ v6 v6KZ v6T2 v6K v7 v6-M v6S-M v7E-M v8 v8-R v8-M.baseline v8-M.mainline
    v8.1-A v8.2-A v8.3-A v8.1-M.mainline v9"""
ARCHITECTURE_NAMES = dict(enumerate(["Pre v4", *(f"ARM {version}" for version in _VERSIONS.split())]))

# The numbers mostly rise with what a processor can run. These pairs need some third architecture, or the older one.
_EXCEPTIONS = {(V6KZ, V6T2): V7, (V6KZ, V6K): V6KZ, (V6T2, V6K): V7, (V8, V8_R): V8}
_BASELINE = {V6_M, V6S_M, V8_M_BASE}
_MAINLINE = {*_BASELINE, V7, V7E_M, V8_M_MAIN}
_RUNS_ONLY = {V8_M_BASE: _BASELINE, V8_M_MAIN: _MAINLINE, V8_1_M_MAIN: {*_MAINLINE, V8_1_M_MAIN}}
_UNUSED = range(V8_M_MAIN + 1, V8_1_M_MAIN)


def common_architecture(one: int, other: int) -> int | None:
    """The least architecture that runs code for both, if there is one."""
    older, newer = sorted((one, other))
    if newer > V9 or newer in _UNUSED:
        return None
    if older == V4T_AND_V6_M:
        return None if newer in (PRE_V4, V4, V8_R) else newer
    if newer in _RUNS_ONLY:
        return newer if older in _RUNS_ONLY[newer] else None
    if newer in (V6_M, V6S_M, V7E_M) and older < V4T:  # one has only Thumb, the other none
        return None
    if newer in (V6_M, V6S_M) and older < V6_M:
        return common_architecture(older, V6K)
    return _EXCEPTIONS.get((older, newer), newer)
