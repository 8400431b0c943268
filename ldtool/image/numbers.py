"""Addresses and sizes, as people type and read them."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError

_UNITS = {"K": 1 << 10, "M": 1 << 20}


def parse_number(text: str) -> int:
    """A number as C spells it, so that a leading 0 means octal. It may end in K or M."""
    digits = text.strip().upper()
    unit = _UNITS.get(digits[-1:], 1)
    digits = digits[:-1] if unit > 1 else digits
    magnitude = digits.lstrip("+-")
    try:
        number = int(digits, 8 if magnitude.startswith("0") and magnitude.isdigit() else 0) * unit
    except ValueError:
        raise LdtoolError(f"'{text}' is not a number") from None
    if abs(number) >> 64:
        raise LdtoolError(f"{text} does not fit in 64 bits")
    return number


def parse_plain_number(text: str) -> int:
    """For where no GNU tool sets the rule, and 00010000 is likelier to be hexadecimal than octal."""
    digits = text.lstrip("+-")
    if digits.startswith("0") and digits.isdigit() and digits.strip("0"):
        raise LdtoolError(f"{text} could be octal, decimal or hexadecimal: write 0x{digits}, or drop the leading 0")
    return parse_number(text)


def counted(count: int, noun: str = "byte") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rough_size(size: int) -> str:
    for unit, shift in ("GB", 30), ("MB", 20), ("KB", 10):
        if size >> shift:
            return f"{size / (1 << shift):.1f}".removesuffix(".0") + " " + unit
    return counted(size)


def address_range(start: int, end: int) -> str:
    """From the first byte to the last, which is the one before `end`."""
    return f"{start:#010x}-{end - 1:#010x}"
