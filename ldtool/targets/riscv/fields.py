"""Where RISC-V's instruction formats keep their immediates."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from ldtool.link.target import Field, OutOfRange, check_signed, signed

# Registers
ZERO: Final = 0
RA: Final = 1
SP: Final = 2
GP: Final = 3
TP: Final = 4
A0: Final = 10

ADDI: Final = 0x13
JAL: Final = 0x6F
JALR: Final = 0x67
LUI: Final = 0x37
OPCODE: Final = 0x7F
C_J: Final = 0xA001
C_JAL: Final = 0x2001
C_LI: Final = 0x4001
C_LUI: Final = 0x6001

_LIMIT: Final = 1 << 60


def as_signed(value: int) -> int:
    """Addresses are unsigned, and sums of them wrap at 64 bits even on RV32, as in GNU ld."""
    return value if -_LIMIT < value < _LIMIT else signed(value, 64)


def high_part(value: int) -> int:
    """What `lui` must load, given that the low twelve bits will be added as a signed number."""
    return as_signed(value + 0x800 & -0x1000)


def fits_low(value: int) -> bool:
    return -0x800 <= as_signed(value) < 0x800


def fits_high(value: int) -> bool:
    return -0x8000_0800 <= as_signed(value) < 0x7FFF_F800


def fits_compressed_lui(high: int) -> bool:
    return high != 0 and -0x20000 <= high < 0x20000


def destination(instruction: int) -> int:
    return instruction >> 7 & 31


def with_base(instruction: int, register: int) -> int:
    return instruction & ~(31 << 15) | register << 15


def data(bits: int) -> Field:
    mask = (1 << bits) - 1
    return Field((bits + 7) // 8, mask, lambda word, value: word & ~mask | value & mask)


def _jump(size: int, bits: int, scatter: Callable[[int], int]) -> Field:
    mask, reach = scatter(-1), 1 << bits - 1

    def encode(word: int, value: int) -> int:
        if not -reach <= value < reach:
            check_signed(as_signed(value), bits)
        if value & 1:
            raise OutOfRange("the even addresses, where instructions are")
        return word & ~mask | scatter(value)

    return Field(size, mask, encode)


def upper(bits: int) -> Field:
    """U-type. On RV32 it reaches everything."""

    def encode(word: int, value: int) -> int:
        if bits == 64 and not fits_high(value):
            raise OutOfRange("±2 GB")
        return word & 0xFFF | value + 0x800 & 0xFFFF_F000

    return Field(4, 0xFFFF_F000, encode)


def call(bits: int) -> Field:
    """`auipc`, then `jalr`."""
    first = upper(bits).encode
    return Field(8, 0xFFF0_0000_FFFF_F000, lambda w, v: first(w, v) | w & 0xF_FFFF << 32 | (v & 0xFFF) << 52)


def _compressed_lui(word: int, value: int) -> int:
    high = high_part(value)
    if not high:  # the target has since slipped below 0x800, and c.lui cannot load 0
        return word & 31 << 7 | C_LI
    if not fits_compressed_lui(high):
        raise OutOfRange("±128 KB")
    return word & ~0x107C | high >> 10 & 0x7C | high >> 5 & 0x1000


NOTHING: Final = Field(0, 0, lambda word, _: word)
INSTRUCTION: Final = Field(4, 0, lambda _, value: value)
I_TYPE: Final = Field(4, 0xFFF0_0000, lambda w, v: w & 0xF_FFFF | (v & 0xFFF) << 20)
S_TYPE: Final = Field(4, 0xFE00_0F80, lambda w, v: w & 0x01FF_F07F | (v & 0x1F) << 7 | (v & 0xFE0) << 20)
B_TYPE: Final = _jump(4, 13, lambda v: (v & 0x1E) << 7 | (v & 0x7E0) << 20 | (v & 0x800) >> 4 | (v & 0x1000) << 19)
J_TYPE: Final = _jump(4, 21, lambda v: (v & 0x7FE) << 20 | (v & 0x800) << 9 | v & 0xFF000 | (v & 0x100000) << 11)
CB_TYPE: Final = _jump(
    2, 9, lambda v: (v & 6) << 2 | (v & 0x18) << 7 | (v & 0x20) >> 3 | (v & 0xC0) >> 1 | (v & 0x100) << 4
)
CJ_TYPE: Final = _jump(
    2,
    12,
    lambda v: (
        (v & 0xE) << 2 | (v & 0x10) << 7 | (v & 0x20) >> 3 | (v & 0xB40) << 1 | (v & 0x80) >> 1 | (v & 0x400) >> 2
    ),
)
CI_LUI: Final = Field(2, 0x107C, _compressed_lui)
