"""The little that the Cortex-M core must know about Thumb encodings.

An instruction is a number here: a 16-bit one as it is, and a 32-bit one with its first halfword on top.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from struct import unpack_from

BRANCH_TO_SELF = 0xE7FE
SEMIHOSTING_CALL = 0xBEAB
WAIT_HINTS = (b"\x20\xbf", b"\x10\xbf", b"\xaf\xf3\x02\x80", b"\xaf\xf3\x01\x80")  # WFE and YIELD, short and long


def instructions(start: int, code: bytes) -> Iterator[tuple[int, int]]:
    halves = iter(unpack_from(f"<{len(code) // 2}H", code))
    for first in halves:
        is_long = first >= 0xE800
        yield start, first << 16 | next(halves, 0) if is_long else first
        start += 4 if is_long else 2


def spell(instruction: int) -> str:
    return f"{instruction:#06x}" if instruction < 0x10000 else f"{instruction >> 16:#06x} {instruction & 0xFFFF:#06x}"


def can_unmask(instruction: int) -> bool:
    """CPSIE, or MSR to PRIMASK, BASEPRI or FAULTMASK."""
    return instruction & 0xFFFFFFFC == 0xB660 or (
        instruction & 0xFFF0F300 == 0xF3808000 and instruction & 0xFF in (16, 17, 19)
    )


def is_floating_point(instruction: int) -> bool:
    return instruction & 0xEC000E00 == 0xEC000A00


def is_division(instruction: int) -> bool:
    return instruction & 0xFFD0F0F0 == 0xFB90F0F0


def needs_alignment(instruction: int) -> bool:
    """LDM, STM, LDRD, STRD, exclusive accesses and floating-point ones, but not TBH."""
    is_table_branch = instruction & 0xFFF0FFE0 == 0xE8D0F000
    return instruction >> 12 in (0xB, 0xC) or (instruction >> 25 in (0x74, 0x76) and not is_table_branch)


def is_missing_from_armv6m(instruction: int) -> bool:
    """CBZ, CBNZ and IT, which the engine's Cortex-M0 accepts."""
    return instruction & 0xFFFFF500 == 0xB100 or (instruction >> 8 == 0xBF and instruction & 15 != 0)


def short_access(instruction: int, register: Callable[[int], int]) -> tuple[bool, int]:
    """Whether a 16-bit load or store writes, and its address."""
    group, is_load = instruction >> 12, bool(instruction & 0x800)
    if group == 5:
        return instruction >> 9 & 7 < 3, register(instruction >> 3 & 7) + register(instruction >> 6 & 7)
    if group in (6, 8):
        return not is_load, register(instruction >> 3 & 7) + (instruction >> 6 & 31) * (4 if group == 6 else 2)
    return not is_load, register(instruction >> 8 & 7 if group == 12 else 13)
