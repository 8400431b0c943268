"""A few primitives of the linker's inner loops, whose quickest spelling depends on whether mypyc has compiled them.

Compiled, a loop over bytes or a list is machine code and a call into the standard library is slow. Interpreted, it is
the other way round. Nothing else in ldtool is written twice for this.
"""

from __future__ import annotations

from bisect import bisect_left
from struct import Struct
from typing import TYPE_CHECKING, Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le

if TYPE_CHECKING:
    from mypy_extensions import i64

IS_COMPILED: Final = not __file__.endswith((".py", ".pyc"))

_RECORDS: Final = {size: Struct("<" + code) for size, code in ((1, "B"), (2, "H"), (4, "I"), (8, "Q"))}


def load(data: bytearray, at: int, size: int) -> int:
    """The little-endian number in 0, 1, 2, 4 or 8 bytes."""
    if size and not IS_COMPILED:
        value: int = _RECORDS[size].unpack_from(data, at)[0]
        return value
    if size == 4:
        return data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24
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


class Numbers:
    """Numbers below 2**61, to be read only once sealed. Compiled, they are packed: no objects, and few cache lines."""

    __slots__ = ("_list", "_packed", "_writer")

    def __init__(self) -> None:
        self._list: list[int] = []
        self._writer: BytesWriter | None = BytesWriter() if IS_COMPILED else None
        self._packed = b""

    def append(self, number: int) -> None:
        if self._writer is None:
            self._list.append(number)
        else:
            write_i64_le(self._writer, number)

    def seal(self) -> Numbers:
        if self._writer is not None:
            self._packed, self._writer = self._writer.getvalue(), None
        return self

    def at(self, index: int) -> int:
        if IS_COMPILED:
            return read_i64_le(self._packed, index * 8)
        return self._list[index]

    def count_below(self, limit: int) -> int:
        """For numbers in ascending order."""
        if not IS_COMPILED:
            return bisect_left(self._list, limit)
        key: i64 = min(limit, 1 << 61)
        packed = self._packed
        left: i64 = len(packed) >> 3
        low: i64 = 0
        while left:
            half = left >> 1
            is_below = (read_i64_le(packed, (low + half) * 8) - key) >> 63  # all ones or none, which needs no branch
            low += is_below & (left - half)
            left = half
        return low
