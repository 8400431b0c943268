"""How ARM and Thumb instructions hold a relocated value.

A 32-bit Thumb instruction is two little-endian halfwords, so as one word its first halfword is the low one.
"""

from __future__ import annotations

from typing import Final

from ldtool.link.target import Field, OutOfRange, Unrelocatable, check_signed, signed

_ADD, _SUBTRACT, _UP = 1 << 23, 1 << 22, 1 << 23


def plain(size: int, limits: range | None = None) -> Field:
    mask = (1 << 8 * size) - 1

    def encode(_: int, value: int) -> int:
        if limits and signed(value, 32) not in limits:
            raise OutOfRange(f"{limits.start} to {limits.stop - 1}")
        return value & mask

    return Field(size, mask, encode, lambda word: signed(word, 8 * size))


def offset(size: int, bits: int, shift: int, is_checked: bool = True) -> Field:
    """A signed number in the low bits, counting units of 2**shift bytes."""
    mask = (1 << bits) - 1

    def encode(word: int, value: int) -> int:
        if is_checked:
            check_signed(value, bits + shift)
        return word & ~mask | value >> shift & mask

    return Field(size, mask, encode, lambda word: signed(word, bits) << shift)


NOTHING: Final = Field(0, 0, lambda word, _: word)
INSTRUCTION: Final = Field(4, 0, lambda word, _: word)
WORD: Final = plain(4)
PREL31: Final = offset(4, 31, 0, is_checked=False)
ARM_BRANCH: Final = offset(4, 24, 2)


def _decode_thumb_branch(word: int) -> int:
    sign = word >> 10 & 1
    i1, i2 = 1 ^ sign ^ word >> 29 & 1, 1 ^ sign ^ word >> 27 & 1
    return (i1 << 23 | i2 << 22 | (word & 0x3FF) << 12 | word >> 15 & 0xFFE) - (sign << 24)


def thumb_branch(bits: int) -> Field:
    """B.W, BL and BLX. Before Thumb-2 they reach 23 bits, not 25."""

    def encode(word: int, value: int) -> int:
        if word & 0x5000_0000 == 0x4000_0000:  # BLX counts from the word that holds it
            value = (value + 2) & ~3
        check_signed(value, bits)
        sign = value >> 24 & 1
        j1, j2 = 1 ^ sign ^ value >> 23 & 1, 1 ^ sign ^ value >> 22 & 1
        return word & 0xD000_F800 | sign << 10 | value >> 12 & 0x3FF | j1 << 29 | j2 << 27 | (value & 0xFFE) << 15

    return Field(4, 0x2FFF_07FF, encode, _decode_thumb_branch)


def _encode_conditional(word: int, value: int) -> int:
    check_signed(value, 21)
    low = (value >> 18 & 1) << 13 | (value >> 19 & 1) << 11 | value >> 1 & 0x7FF
    return word & 0xD000_FBC0 | (value >> 20 & 1) << 10 | value >> 12 & 0x3F | low << 16


def _decode_conditional(word: int) -> int:
    high = (word >> 10 & 1) << 20 | (word >> 27 & 1) << 19 | (word >> 29 & 1) << 18
    return signed(high | (word & 0x3F) << 12 | word >> 15 & 0xFFE, 21)


THUMB_CONDITIONAL_BRANCH: Final = Field(4, 0x2FFF_043F, _encode_conditional, _decode_conditional)


def _encode_compare_and_branch(word: int, value: int) -> int:
    if not 0 <= value < 128:
        raise OutOfRange("0 to 126")
    return word & ~0x2F8 | (value & 0x40) << 3 | (value & 0x3E) << 2


THUMB_COMPARE_AND_BRANCH: Final = Field(
    2, 0x2F8, _encode_compare_and_branch, lambda word: ((word >> 3 & 0x40 | word >> 2 & 0x3E) + 4 & 0x7F) - 4
)


def future_branch(high_bits: int) -> Field:
    """Armv8.1-M's BF, BFL and BFCSEL."""
    high_mask = (1 << high_bits) - 1

    def encode(word: int, value: int) -> int:
        check_signed(value, 12 + high_bits)
        return word & ~(0x0FFE_0000 | high_mask) | value >> 12 & high_mask | (value & 0xFFC) << 15 | (value & 2) << 26

    def decode(word: int) -> int:
        return signed((word & high_mask) << 12 | word >> 15 & 0xFFC | word >> 26 & 2, 12 + high_bits)

    return Field(4, 0x0FFE_0000 | high_mask, encode, decode)


ARM_MOVE: Final = Field(
    4,
    0x000F_0FFF,
    lambda word, value: word & 0xFFF0_F000 | (value & 0xF000) << 4 | value & 0xFFF,
    lambda word: signed(word >> 4 & 0xF000 | word & 0xFFF, 16),
)


def _spread(value: int) -> int:
    """Twelve bits as Thumb-2's i:imm3:imm8."""
    return (value & 0x800) >> 1 | (value & 0x700) << 20 | (value & 0xFF) << 16


def _gather(word: int) -> int:
    return (word & 0x400) << 1 | word >> 20 & 0x700 | word >> 16 & 0xFF


THUMB_MOVE: Final = Field(
    4,
    0x70FF_040F,
    lambda word, value: word & 0x8F00_FBF0 | value >> 12 & 0xF | _spread(value),
    lambda word: signed((word & 0xF) << 12 | _gather(word), 16),
)
THUMB_BYTE: Final = Field(2, 0xFF, lambda word, value: word & 0xFF00 | value & 0xFF, lambda word: word & 0xFF)


def _magnitude(value: int, limit: int, step: int = 1) -> int:
    if abs(value) >= limit or value % step:
        raise OutOfRange(f"±{limit - step}" + (f", in steps of {step}" if step > 1 else ""))
    return abs(value)


THUMB_ADR: Final = Field(
    4,
    0x70FF_0400,
    lambda word, value: word & 0x8F00_FB0F | _spread(_magnitude(value, 0x1000)) | (0xA0 if value < 0 else 0),
    lambda word: -_gather(word) if word & 0xF0 else _gather(word),
)
THUMB_LITERAL: Final = Field(
    4,
    0x0FFF_0080,
    lambda word, value: word & 0xF000_FF7F | _magnitude(value, 0x1000) << 16 | (0x80 if value >= 0 else 0),
    lambda word: (word >> 16 & 0xFFF) * (1 if word & 0x80 else -1),
)


def scaled(size: int, bits: int, position: int, shift: int, bias: int = 0) -> Field:
    """An unsigned number of units of 2**shift bytes. `bias` lets the addend be slightly negative."""
    mask, limit = (1 << bits) - 1, 1 << bits + shift

    def encode(word: int, value: int) -> int:
        if not 0 <= value < limit:
            raise OutOfRange(f"0 to {limit - (1 << shift)}")
        return word & ~(mask << position) | value >> shift << position

    return Field(
        size, mask << position, encode, lambda word: (((word >> position & mask) << shift) + bias) % limit - bias
    )


def _split_groups(value: int, count: int) -> tuple[int, int]:
    """Takes `count` rotated 8-bit immediates off the top of a value: the last as encoded, and what is left."""
    encoded = 0
    for _ in range(count):
        shift = max((value.bit_length() + 1 & ~1) - 8, 0)
        encoded = value >> shift | ((32 - shift) // 2 << 8 if shift else 0)
        value &= (1 << shift) - 1
    return encoded, value


def alu_group(group: int, is_checked: bool) -> Field:
    def encode(word: int, value: int) -> int:
        if word & 0x01E0_0000 not in (_ADD, _SUBTRACT):
            raise Unrelocatable("the instruction is not ADD or SUB")
        encoded, rest = _split_groups(abs(value) & 0xFFFFFFFF, group + 1)
        if rest and is_checked:
            raise OutOfRange(f"what {group + 1} rotated immediates can hold")
        return word & 0xFF1F_F000 | (_SUBTRACT if value < 0 else _ADD) | encoded

    def decode(word: int) -> int:
        byte, rotation = word & 0xFF, word >> 7 & 0x1E
        return ((byte >> rotation | byte << 32 - rotation) & 0xFFFFFFFF) * (-1 if word & _SUBTRACT else 1)

    return Field(4, 0xFFFFFFFF, encode, decode)


def load_group(group: int, kind: str) -> Field:
    """The offset of an LDR, of an LDRS (halfwords and doublewords) or of an LDC, after `group` ALU instructions."""
    mask, limit, step = {"LDR": (0xFFF, 0x1000, 1), "LDRS": (0xF0F, 0x100, 1), "LDC": (0xFF, 0x400, 4)}[kind]

    def encode(word: int, value: int) -> int:
        rest = _magnitude(_split_groups(abs(value) & 0xFFFFFFFF, group)[1], limit, step) // step
        bits = (rest & 0xF0) << 4 | rest & 0xF if kind == "LDRS" else rest
        return word & ~(_UP | mask) | (_UP if value >= 0 else 0) | bits

    def decode(word: int) -> int:
        magnitude = word >> 4 & 0xF0 | word & 0xF if kind == "LDRS" else (word & mask) * step
        return magnitude if word & _UP else -magnitude

    return Field(4, 0xFFFFFFFF, encode, decode)
