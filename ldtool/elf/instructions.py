"""The first steps of reading machine code, for the checks and the emulator."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from


def riscv_instructions(start: int, code: bytes) -> Iterator[tuple[int, int]]:
    """Each with its address."""
    halves = iter(unpack_from(f"<{len(code) // 2}H", code))
    for first in halves:
        is_long = first & 3 == 3
        yield start, first | next(halves, 0) << 16 if is_long else first
        start += 4 if is_long else 2


def sign_extended(field: int, bits: int) -> int:
    return (field ^ 1 << bits - 1) - (1 << bits - 1)
