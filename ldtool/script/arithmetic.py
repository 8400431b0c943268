"""A script's arithmetic on plain numbers, which are 64 bits wide whatever the processor."""

from __future__ import annotations

import operator
from collections.abc import Callable

ALL_ONES = (1 << 64) - 1


def leading_number(text: str, base: int) -> int:
    """The number that lower-case `text` starts with, or 0. One that is too large is ALL_ONES."""
    digits = text[: len(text) - len(text.lstrip("0123456789abcdef"[:base]))].lstrip("0")
    return min(int(digits[:65] or "0", base), ALL_ONES)


def _signed(value: int) -> int:
    return value - (value >> 63 << 64)


def _quotient(left: int, right: int) -> int:
    left, right = _signed(left), _signed(right)
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# Each takes unsigned operands; the caller masks the result with ALL_ONES. / and % raise ZeroDivisionError.
BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda left, right: left - _quotient(left, right) * right,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << (right & 63),
    ">>": lambda left, right: left >> (right & 63),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
    "MAX": max,
    "MIN": min,
}
UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
    "LOG2CEIL": lambda value: max(value - 1, 0).bit_length(),
}
