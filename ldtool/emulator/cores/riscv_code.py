"""Splitting RISC-V code into instructions."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from


def instructions(start: int, code: bytes) -> Iterator[tuple[int, int]]:
    halves = iter(unpack_from(f"<{len(code) // 2}H", code))
    for first in halves:
        is_long = first & 3 == 3
        yield start, first | next(halves, 0) << 16 if is_long else first
        start += 4 if is_long else 2
