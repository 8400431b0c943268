"""How much stack a function holds at one of its instructions, and where it has put its return address.

This is read from the code and not from DWARF, so that it serves for libraries and assembly too. The instructions from
the function's start are taken in order. What an epilogue gives back counts only up to the next return or jump, since
the code after that is reached with the frame still in place. A function that loads the stack pointer has no answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from
from typing import NamedTuple

from ldtool.elf.instructions import riscv_instructions, sign_extended
from ldtool.emulator.cores import thumb

# What an instruction does, with an amount in bytes.
_TAKES, _SAVES_LINK, _GIVES_BACK, _LEAVES, _TAKES_UNKNOWN, _LOADS_SP = range(6)
_Effects = Iterator[tuple[int, int]]

# Masks and values. POP with pc in three forms, B in two, and BX.
_THUMB_LEAVES = (
    *((0xFFFFFF00, 0xBD00), (0xFFFF8000, 0xE8BD8000), (0xFFFFFFFF, 0xF85DFB04)),
    *((0xFFFFF800, 0xE000), (0xF800D000, 0xF0009000), (0xFFFFFF87, 0x4700)),
)
# MOV in two forms, LDR, and MSR to MSP, PSP or CONTROL.
_THUMB_LOADS_SP = (
    *((0xFFFFFF87, 0x4685), (0xFFFFFFF0, 0xEA4F0D00), (0xFF70F000, 0xF850D000)),
    *((0xFFF0FFFE, 0xF3808808), (0xFFF0FFFF, 0xF3808814)),
)
_RISCV_LOADS_SP = (0x103, 0x113, 0x117, 0x133, 0x137, 0x173, 0x2EF)  # the last is the call that -msave-restore makes


class Frame(NamedTuple):
    size: int
    link_at: int | None  # from the stack pointer; None while the return address is still in its register
    is_dynamic: bool  # it is larger than `size`, by an amount that the code does not show


class Call(NamedTuple):
    length: int
    target: int | None


def frame_after(code: bytes, instruction_set: str) -> Frame | None:
    """`instruction_set` is thumb, arm, rv32 or rv64."""
    decode = {"thumb": _thumb, "arm": _arm}.get(instruction_set)
    size = given_back = 0
    link_depth, is_dynamic = None, False
    for effect, amount in decode(code) if decode else _riscv(code, instruction_set == "rv64"):
        if effect == _TAKES:
            size, given_back = size + amount - given_back, 0
        elif effect == _SAVES_LINK:
            link_depth = link_depth or size - amount
        elif effect == _GIVES_BACK:
            given_back += amount
        elif effect == _LEAVES:
            given_back = 0
        elif effect == _TAKES_UNKNOWN:
            is_dynamic = True
        else:
            return None
    size -= given_back
    return Frame(size, size - link_depth if link_depth and link_depth <= size else None, is_dynamic)


def _is_any(word: int, patterns: tuple[tuple[int, int], ...]) -> bool:
    return any(word & mask == value for mask, value in patterns)


def _push(count: int, has_link: int) -> _Effects:
    yield _TAKES, 4 * count
    if has_link:
        yield _SAVES_LINK, 4 * count - 4


def _thumb(code: bytes) -> _Effects:
    for _, word in thumb.instructions(0, code):
        if word >> 9 == 0x5A:
            yield from _push((word & 0x1FF).bit_count(), word & 0x100)
        elif word >> 16 == 0xE92D:
            yield from _push((word & 0xFFFF).bit_count(), word & 0x4000)
        elif word & 0xFFFF0FFF == 0xF84D0D04:
            yield from _push(1, word >> 12 & 15 == 14)
        elif word >> 8 == 0xB0:
            yield _TAKES if word & 0x80 else _GIVES_BACK, 4 * (word & 0x7F)
        elif word & 0xFFBF0E00 in (0xED2D0A00, 0xECBD0A00):  # VPUSH, VPOP
            yield _TAKES if word >> 24 & 1 else _GIVES_BACK, 4 * (word & 0xFF)
        elif word & 0xF80F8F00 == 0xF00D0D00 and word >> 20 & 0x3E in (0x10, 0x1A, 0x20, 0x2A):
            yield _TAKES if word >> 23 & 1 else _GIVES_BACK, _thumb_immediate(word)
        elif _is_any(word, _THUMB_LEAVES):
            yield _LEAVES, 0
        elif word >> 8 == 0xBC or word >> 16 == 0xE8BD:
            yield _GIVES_BACK, 4 * (word & (0xFF if word < 0x10000 else 0xFFFF)).bit_count()
        elif word & 0xFFFFFF87 == 0x4485 or word & 0xFFEF0F00 == 0xEBAD0D00:
            yield _TAKES_UNKNOWN, 0
        elif _is_any(word, _THUMB_LOADS_SP):
            yield _LOADS_SP, 0


def _thumb_immediate(word: int) -> int:
    bits = word >> 15 & 0x800 | word >> 4 & 0x700 | word & 0xFF
    return bits if word >> 25 & 1 or bits < 0x100 else _rotated(0x80 | bits & 0x7F, bits >> 7)


def _rotated(value: int, places: int) -> int:
    return (value >> places | value << 32 - places) & 0xFFFFFFFF


def _arm(code: bytes) -> _Effects:
    for word in unpack_from(f"<{len(code) // 4}I", code):
        if word >> 16 == 0xE92D:
            yield from _push((word & 0xFFFF).bit_count(), word & 0x4000)
        elif word & 0xFFFF0FFF == 0xE52D0004:
            yield from _push(1, word >> 12 & 15 == 14)
        elif word >> 12 in (0xE24DD, 0xE28DD):
            yield _TAKES if word >> 22 & 1 else _GIVES_BACK, _rotated(word & 0xFF, word >> 7 & 30)
        elif word & 0xFFBF0E00 in (0xED2D0A00, 0xECBD0A00):
            yield _TAKES if word >> 24 & 1 else _GIVES_BACK, 4 * (word & 0xFF)
        elif word >> 24 == 0xEA or word >> 4 == 0xE12FFF1 or word & 0xFFBF8000 == 0xE8BD8000 or word == 0xE49DF004:
            yield _LEAVES, 0
        elif word >> 16 == 0xE8BD:
            yield _GIVES_BACK, 4 * (word & 0xFFFF).bit_count()
        elif word >> 12 == 0xE04DD:
            yield _TAKES_UNKNOWN, 0
        elif word & 0xFDF1F000 == 0xE121F000 or (word & 0xF800F000 == 0xE000D000 and word >> 16 & 15 != 13):
            yield _LOADS_SP, 0  # a change of mode does too


def _riscv(code: bytes, is_wide: bool) -> _Effects:
    for _, word in riscv_instructions(0, code):
        if word & 0xFFFFF == 0x10113:  # ADDI
            yield _adjustment(sign_extended(word >> 20, 12))
        elif word & 0xEF83 == 0x0101:  # C.ADDI
            yield _adjustment(sign_extended(word >> 7 & 32 | word >> 2 & 31, 6))
        elif word & 0xEF83 == 0x6101:  # C.ADDI16SP
            bits = word >> 3 & 0x200 | word >> 2 & 0x10 | word << 1 & 0x40 | word << 4 & 0x180 | word << 3 & 0x20
            yield _adjustment(sign_extended(bits, 10))
        elif word & 0x01FFE07F == 0x00112023:  # SW or SD of ra
            yield _SAVES_LINK, word >> 20 & 0xFE0 | word >> 7 & 31
        elif word & 0xE07F == (0xE006 if is_wide else 0xC006):
            yield _SAVES_LINK, word >> 7 & 0x38 | word >> 1 & 0x1C0 if is_wide else word >> 7 & 0x3C | word >> 1 & 0xC0
        elif word & 0xFFF in (0x067, 0x06F) or word & 0xE003 == 0xA001 or word & 0xF07F == 0x8002:
            yield _LEAVES, 0
        elif word & 0xFFFFF == 0x10133 or word & 0xFF83 == 0x9102:
            yield _TAKES_UNKNOWN, 0
        elif word & 0xFFF in _RISCV_LOADS_SP or word & 0xFF83 == 0x8102 or word & 0xCF83 == 0x4102:
            yield _LOADS_SP, 0


def _adjustment(amount: int) -> tuple[int, int]:
    return _TAKES if amount < 0 else _GIVES_BACK, abs(amount)


def call_before(address: int, code: bytes, instruction_set: str) -> Call | None:
    """The call that returns to `address`, if the eight bytes before it end in one."""
    earlier, word = unpack_from("<2I", code)
    half = word >> 16
    if instruction_set == "arm":
        if word >> 24 & 15 == 0xB or word >> 25 == 0x7D:
            return Call(
                4, address + 4 + 4 * sign_extended(word & 0xFFFFFF, 24) + (word >> 23 & 2 if word >> 28 == 15 else 0)
            )
        return Call(4, None) if word & 0x0FFFFFF0 == 0x012FFF30 or earlier & 0x0FFFFFFF == 0x01A0E00F else None
    if instruction_set == "thumb":
        if word & 0xC000F800 == 0xC000F000:
            flips = 0 if word >> 10 & 1 else 0xC00000
            high = (word << 14 & 0x1000000 | half << 10 & 0x800000 | half << 11 & 0x400000) ^ flips
            target = address + sign_extended(high | (word & 0x3FF) << 12 | (half & 0x7FF) << 1, 25)
            return Call(4, target if half & 0x1000 else target & ~3)
        return Call(2, None) if half & 0xFF87 == 0x4780 else None
    if word & 0xFFF == 0x0EF:
        offset = word >> 11 & 0x100000 | word & 0xFF000 | word >> 9 & 0x800 | word >> 20 & 0x7FE
        return Call(4, address - 4 + sign_extended(offset, 21))
    if word & 0x7FFF == 0x00E7:
        distance = sign_extended(earlier & ~0xFFF, 32) + sign_extended(word >> 20, 12)
        return Call(4, address - 8 + distance if earlier & 0xFFF == 0x097 else None)
    is_short = half & 0xF07F == 0x9002 or (instruction_set == "rv32" and half & 0xE003 == 0x2001)
    return Call(2, None) if is_short else None
