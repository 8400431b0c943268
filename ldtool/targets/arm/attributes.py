"""Merges the inputs' .ARM.attributes and ELF flags, and says which objects cannot work together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ldtool.link.options import LinkOptions
from ldtool.targets.arm import attributes_tags as t
from ldtool.targets.attribute_merging import AttributeInput, Attributes, MergedAttributes, Merger

__all__ = ["AttributeInput", "MergedAttributes", "merge_attributes"]

_FLOAT_SOFT, _FLOAT_HARD, _BE8 = 0x200, 0x400, 0x800000
_INTERWORKING = 0x4
_OLD_ABI_FLAGS = {0x8: "26-bit addresses", 0x10: "float registers", 0x400: "VFP", 0x800: "Maverick"}

_IN_VFP_REGISTERS, _EITHER_WAY = 1, 3
_FLOAT_ARGUMENTS = {0: "integer registers", _IN_VFP_REGISTERS: "VFP registers"}
_R9_STATIC_BASE, _R9_UNUSED = 1, 3
_R9_USES = {0: "an ordinary register", _R9_STATIC_BASE: "the static base", 2: "the thread pointer"}
_STATIC_BASE_RELATIVE = 2
_ALWAYS_WIDE = 3
_ENUMS = {1: "variable-size enums", 2: "32-bit enums"}
_PROFILES = {ord(letter): f"the {letter} profile" for letter in "ARM"} | {ord("S"): "the A or R profile"}
_HALF_FLOATS = {1: "IEEE half-precision floats", 2: "Arm's alternative half-precision floats"}
_FP_UNITS = [(0, 0), (1, 16), (2, 16), (3, 32), (3, 16), (4, 32), (4, 16), (8, 32), (8, 16)]  # version, registers
_ALSO = {t.V4T: bytes([t.CPU_ARCH, t.V6_M]), t.V6_M: bytes([t.CPU_ARCH, t.V4T])}
_SAME_CPU = "compile and link everything with the same -mcpu"


def _stricter(one: int, other: int) -> int:
    """For these tags 1 asks more than 2 does."""
    return max(one, other, key=lambda value: 3 - value if value in (1, 2) else value)


# The tags that cannot conflict.
_COMBINE: dict[int, Callable[[int, int], int]] = {
    **dict.fromkeys((t.ARM_ISA_USE, t.THUMB_ISA_USE, t.THUMB_EE_USE, t.WMMX_ARCH, t.SIMD_ARCH, t.MVE_ARCH), max),
    **dict.fromkeys((t.FP_ROUNDING, t.FP_EXCEPTIONS, t.FP_USER_EXCEPTIONS, t.FP_NUMBER_MODEL), max),
    **dict.fromkeys((t.FP_HALF_PRECISION, t.UNALIGNED_ACCESS, t.MP_USE), max),
    **dict.fromkeys((t.PAC_EXTENSION, t.BTI_EXTENSION, t.BTI_USE, t.PACRET_USE), max),
    **dict.fromkeys((t.ALIGN_PRESERVED, t.RO_DATA, t.RW_DATA), min),
    **dict.fromkeys((t.ALIGN_NEEDED, t.FP_DENORMAL, t.GOT_USE), _stricter),
    t.VIRTUALIZATION_USE: int.__or__,
}


def merge_attributes(inputs: list[AttributeInput], options: LinkOptions) -> MergedAttributes:
    merged = _ArmMerger(options).run(inputs)
    if merged.e_flags >> 24 == 5 and not options.relocatable:
        is_hard = merged.number(t.VFP_ARGS) == _IN_VFP_REGISTERS
        return merged._replace(e_flags=merged.e_flags | (_FLOAT_HARD if is_hard else _FLOAT_SOFT))
    return merged


def _architecture(values: Attributes) -> int:
    architecture: int = values.get(t.CPU_ARCH, 0)
    return t.V4T_AND_V6_M if values.get(t.ALSO_COMPATIBLE_WITH, b"") == _ALSO.get(architecture) else architecture


def _may_divide(values: Attributes) -> bool:
    """DIV_USE is 0 for "if the architecture has it", 1 for no and 2 for yes."""
    architecture, profile, use = (int(values.get(tag, 0)) for tag in (t.CPU_ARCH, t.CPU_ARCH_PROFILE, t.DIV_USE))
    return use != 1 if use else architecture >= t.V7E_M or (architecture == t.V7 and profile in map(ord, "RM"))


class _ArmMerger(Merger):
    vendor = b"aeabi"
    known_tags = frozenset(
        {*range(t.CPU_RAW_NAME, t.FP_GOALS + 1), *range(t.NO_DEFAULTS, t.VIRTUALIZATION_USE + 1), *_COMBINE}
        | {t.FP_16BIT_FORMAT, t.DIV_USE, t.DSP_EXTENSION}
    )

    @staticmethod
    def is_text(tag: int) -> bool:
        return tag in (t.CPU_RAW_NAME, t.CPU_NAME) or (tag > 32 and tag % 2 == 1)

    def tidy(self, new: Attributes, is_first: bool) -> None:
        if old := new.pop(t.OLD_MP_USE, 0):
            new[t.MP_USE] = max(old, new.get(t.MP_USE, 0))
        if is_first and new.get(t.HARD_FP_USE) == 3 and not new.get(t.FP_ARCH):
            new[t.HARD_FP_USE] = 0

    def written(self) -> Attributes:
        """The ABI wants these two first."""
        values = super().written()
        first = {t.CONFORMANCE: values[t.CONFORMANCE]} if t.CONFORMANCE in values else {}
        if t.NO_DEFAULTS in self.mentioned:
            first[t.NO_DEFAULTS] = self.get(t.NO_DEFAULTS)
        return first | values

    def merge_values(self, new: Attributes) -> None:
        numbers = defaultdict(int, new)
        self._merge_float_arguments(numbers)
        self.mentioned.update(new.keys() & {t.CPU_RAW_NAME, t.CPU_NAME})
        if not self._merge_architecture(new):
            return
        self._merge_profile(numbers[t.CPU_ARCH_PROFILE])
        self._merge_extensions(numbers)
        self._merge_floating_point_unit(numbers)
        self._merge_conventions(numbers)
        self._merge_type_sizes(numbers)
        for tag, combine in _COMBINE.items():
            self.put(tag, combine(self.get(tag), numbers[tag]))
        if new.get(t.CONFORMANCE) != self.values.get(t.CONFORMANCE):
            self.values.pop(t.CONFORMANCE, None)
        self.merge_others(new)

    def _disagree(
        self, tag: int, value: int, verb: str, names: dict[int, str], help: str = "", warn: bool = False
    ) -> None:
        theirs, ours = (names.get(number, f"kind {number}") for number in (value, self.get(tag)))
        self.conflict(tag, verb, theirs, ours, help, "warning" if warn else "error")

    def _merge_float_arguments(self, new: Attributes) -> None:
        ours, theirs = self.get(t.VFP_ARGS), new[t.VFP_ARGS]
        if not self.get(t.FP_NUMBER_MODEL) or (new[t.FP_NUMBER_MODEL] and ours == _EITHER_WAY):
            self.put(t.VFP_ARGS, theirs, claim=True)  # nothing so far has cared
        elif new[t.FP_NUMBER_MODEL] and theirs not in (ours, _EITHER_WAY):
            hint = "compile and link everything with the same -mfloat-abi"
            self._disagree(t.VFP_ARGS, theirs, "passes floating-point arguments in", _FLOAT_ARGUMENTS, hint)

    def _merge_architecture(self, new: Attributes) -> bool:
        both = _architecture(self.values), _architecture(new)
        common = t.common_architecture(*both)
        if common is None:
            self._disagree(t.CPU_ARCH, new.get(t.CPU_ARCH, 0), "is built for", t.ARCHITECTURE_NAMES, _SAME_CPU)
            return False
        if common == t.V4T_AND_V6_M:
            common = t.V4T
            self.put(t.ALSO_COMPATIBLE_WITH, _ALSO[t.V4T])
        elif max(both) > t.V6KZ or t.V4T_AND_V6_M in both:
            self.put(t.ALSO_COMPATIBLE_WITH, b"")
        if common != self.get(t.CPU_ARCH):
            self.put(t.CPU_ARCH, common)
            for tag in t.CPU_NAME, t.CPU_RAW_NAME:
                self.put(tag, new.get(tag, b"") if common == new.get(t.CPU_ARCH) else b"")
        if not self.values.get(t.CPU_NAME):
            self.put(t.CPU_NAME, t.ARCHITECTURE_NAMES[common].encode())
        return True

    def _merge_profile(self, theirs: int) -> None:
        profiles = {self.get(t.CPU_ARCH_PROFILE), theirs} - {0}
        if profiles in ({*b"SA"}, {*b"SR"}):
            profiles.remove(ord("S"))
        if len(profiles) > 1:
            self._disagree(t.CPU_ARCH_PROFILE, theirs, "is built for", _PROFILES, _SAME_CPU)
        else:
            self.put(t.CPU_ARCH_PROFILE, max(profiles, default=0))

    def _merge_extensions(self, new: Attributes) -> None:
        """The DSP tag is set only where the merged architecture does not imply those instructions."""
        lacks_dsp = new[t.CPU_ARCH_PROFILE] == ord("M") and new[t.CPU_ARCH] != t.V7E_M and not new[t.DSP_EXTENSION]
        if new[t.CPU_ARCH] >= t.V5TE and not lacks_dsp:
            is_implied = self.get(t.CPU_ARCH) == t.V7E_M or self.get(t.CPU_ARCH_PROFILE) in map(ord, "ARS")
            self.put(t.DSP_EXTENSION, int(not is_implied))
        ours, theirs = self.get(t.DIV_USE), new[t.DIV_USE]
        if theirs == 2 or (theirs == 1 and not _may_divide(self.values)) or (ours == 1 and _may_divide(new)):
            self.put(t.DIV_USE, theirs)

    def _merge_floating_point_unit(self, new: Attributes) -> None:
        ours, theirs = self.get(t.FP_ARCH), new[t.FP_ARCH]
        if not ours:
            self.put(t.HARD_FP_USE, new[t.HARD_FP_USE])
        elif theirs and new[t.HARD_FP_USE] != self.get(t.HARD_FP_USE):
            self.put(t.HARD_FP_USE, 0)  # whatever the unit has
        if max(ours, theirs) >= len(_FP_UNITS):
            self.put(t.FP_ARCH, max(ours, theirs))
        else:
            versions, registers = zip(_FP_UNITS[ours], _FP_UNITS[theirs], strict=True)
            self.put(t.FP_ARCH, _FP_UNITS.index((max(versions), max(registers))))
        if half := new[t.FP_16BIT_FORMAT]:
            if self.get(t.FP_16BIT_FORMAT) not in (0, half):
                self._disagree(t.FP_16BIT_FORMAT, half, "uses", _HALF_FLOATS, "use one -mfp16-format")
            self.put(t.FP_16BIT_FORMAT, half)

    def _merge_conventions(self, new: Attributes) -> None:
        if not self.get(t.PCS_CONFIG):
            self.put(t.PCS_CONFIG, new[t.PCS_CONFIG])
        elif new[t.PCS_CONFIG] not in (0, self.get(t.PCS_CONFIG)):
            self._disagree(t.PCS_CONFIG, new[t.PCS_CONFIG], "is built for a platform of", {}, warn=True)
        if self.get(t.R9_USE) == _R9_UNUSED:
            self.put(t.R9_USE, new[t.R9_USE])
        elif new[t.R9_USE] not in (_R9_UNUSED, self.get(t.R9_USE)):
            self._disagree(t.R9_USE, new[t.R9_USE], "uses r9 as", _R9_USES)
        if new[t.RW_DATA] == _STATIC_BASE_RELATIVE and self.get(t.R9_USE) not in (_R9_STATIC_BASE, _R9_UNUSED):
            self._disagree(t.R9_USE, _R9_STATIC_BASE, "uses r9 as", _R9_USES)
        if new[t.WMMX_ARGS] != self.get(t.WMMX_ARGS):
            names = {0: "integer registers", 1: "iWMMXt registers"}
            self._disagree(t.WMMX_ARGS, new[t.WMMX_ARGS], "passes vectors in", names)

    def _merge_type_sizes(self, new: Attributes) -> None:
        def warn(tag: int, names: dict[int, str], kind: str, flag: str) -> None:
            if self.options.target_options.get(f"{kind}-size-warning") != "no":
                hint = f"compile both with the same {flag}; if they share no such values, pass --no-{kind}-size-warning"
                self._disagree(tag, new[tag], "uses", names, hint, warn=True)

        if not self.get(t.WCHAR_SIZE):
            self.put(t.WCHAR_SIZE, new[t.WCHAR_SIZE])
        elif new[t.WCHAR_SIZE] not in (0, self.get(t.WCHAR_SIZE)):
            warn(t.WCHAR_SIZE, {size: f"a {size}-byte wchar_t" for size in (2, 4)}, "wchar", "-fshort-wchar setting")
        if new[t.ENUM_SIZE] and self.get(t.ENUM_SIZE) in (0, _ALWAYS_WIDE):
            self.put(t.ENUM_SIZE, new[t.ENUM_SIZE])
        elif new[t.ENUM_SIZE] not in (0, _ALWAYS_WIDE, self.get(t.ENUM_SIZE)):
            warn(t.ENUM_SIZE, _ENUMS, "enum", "-fshort-enums setting")

    def merge_flags(self, file: AttributeInput) -> None:
        version = file.e_flags >> 24
        if version >= 4 and file.e_flags & _BE8:
            self.complain("BE8", f"{file.name} is already in its final big-endian form")
        elif self.flags is None:
            self.flags, self.flags_source = file.e_flags, file.name
        elif file.has_code and file.e_flags != self.flags:
            ours = self.flags >> 24
            if version != ours and {version, ours} != {4, 5}:
                hint = "objcopy marks raw data as version 0: name such an object after the code" if not ours else ""
                self.conflict(None, "follows", f"EABI version {version}", f"EABI version {ours}", hint)
            elif not version:
                self._compare_old_abi(file.e_flags, self.flags)

    def _compare_old_abi(self, theirs: int, ours: int) -> None:
        features = {**_OLD_ABI_FLAGS, _INTERWORKING: "interworking"}
        if theirs & 0x410 != 0x400:  # software and VFP floats agree when both travel in integer registers
            features[_FLOAT_SOFT] = "software floating point"
        for flag, feature in features.items():
            if (theirs ^ ours) & flag:
                sides = (f"with {feature}" if flags & flag else "without" for flags in (theirs, ours))
                self.conflict(
                    None, "is built", next(sides), next(sides), "", "warning" if flag == _INTERWORKING else "error"
                )
