"""Three primitives of the linker's inner loops, whose quickest spelling depends on whether mypyc has compiled them.

Compiled, a loop over bytes or a list is machine code and a call into the standard library is slow. Interpreted, it is
the other way round. Nothing else in ldtool is written twice for this.
"""

from __future__ import annotations

from bisect import bisect_left
from struct import Struct
from typing import Final

IS_COMPILED: Final = not __file__.endswith((".py", ".pyc"))

_RECORDS: Final = {size: Struct("<" + code) for size, code in ((1, "B"), (2, "H"), (4, "I"), (8, "Q"))}


def load(data: bytearray, at: int, size: int) -> int:
    """The little-endian number in 0, 1, 2, 4 or 8 bytes."""
    if size and not IS_COMPILED:
        value: int = _RECORDS[size].unpack_from(data, at)[0]
        return value
    value = 0
    for position in range(at + size - 1, at - 1, -1):
        value = value << 8 | data[position]
    return value


def store(data: bytearray, at: int, size: int, value: int) -> None:
    """The reverse of `load`, for a value that fits."""
    if size and not IS_COMPILED:
        _RECORDS[size].pack_into(data, at, value)
        return
    for position in range(at, at + size):
        data[position] = value & 255
        value >>= 8


def count_below(ordered: list[int], limit: int) -> int:
    if not IS_COMPILED:
        return bisect_left(ordered, limit)
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < limit:
            low = middle + 1
        else:
            high = middle
    return low
