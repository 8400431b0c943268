"""The bytes that get flashed, by address. Time and memory follow the data, never the span of addresses."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Bytes = bytes | bytearray | memoryview
Piece = tuple[int, Bytes]  # an address and the bytes there


class Image(NamedTuple):
    """`blocks` are (address, bytes): sorted, not empty, and neither overlapping nor touching."""

    blocks: list[tuple[int, bytes]]
    entry: int | None = None

    @classmethod
    def of(cls, pieces: Iterable[Piece], entry: int | None = None) -> Image:
        """Joins pieces that touch. Where pieces overlap, the later one wins."""
        ordered = sorted((address, order, data) for order, (address, data) in enumerate(pieces) if data)
        runs: list[list[tuple[int, int, Bytes]]] = []
        end = -1
        for piece in ordered:
            if piece[0] > end:
                runs.append([])
            runs[-1].append(piece)
            end = max(end, piece[0] + len(piece[2]))
        return cls([(run[0][0], _joined(run)) for run in runs], entry)

    @property
    def start(self) -> int:
        return self.blocks[0][0] if self.blocks else 0

    @property
    def end(self) -> int:
        return self.blocks[-1][0] + len(self.blocks[-1][1]) if self.blocks else 0

    @property
    def size(self) -> int:
        """The number of bytes, not counting gaps."""
        return sum(len(data) for _, data in self.blocks)

    def gaps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The (start, end) ranges between two addresses that hold nothing."""
        inside = self.between(start, end)
        starts = [start, *(address + len(data) for address, data in inside)]
        ends = [*(address for address, _ in inside), end]
        return [gap for gap in zip(starts, ends, strict=True) if gap[0] < gap[1]]

    def between(self, start: int, end: int) -> list[Piece]:
        """The bytes between two addresses, without a copy."""
        pieces: list[Piece] = []
        for index in range(max(bisect_left(self.blocks, (start,)) - 1, 0), bisect_left(self.blocks, (end,))):
            address, data = self.blocks[index]
            if inside := memoryview(data)[max(start - address, 0) : end - address]:
                pieces.append((max(address, start), inside))
        return pieces


class Contents(NamedTuple):
    """What a reader found: the pieces as the file divides and orders them, which objcopy's output depends on."""

    pieces: list[Piece]
    entry: int | None = None
    family: int | None = None  # of a UF2 file


def overlaps(spans: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """For each (address, size) that starts inside another: the index of that other, and its own."""
    furthest, end = 0, 0
    for index in sorted(range(len(spans)), key=lambda index: spans[index][0]):
        address, size = spans[index]
        if size and address < end:
            yield furthest, index
        if address + size > end:
            furthest, end = index, address + size


def _joined(run: list[tuple[int, int, Bytes]]) -> bytes:
    start = run[0][0]
    size = max(address + len(data) for address, _, data in run) - start
    if size == sum(len(data) for _, _, data in run):
        return b"".join([data for _, _, data in run])
    block = bytearray(size)
    for address, _, data in sorted(run, key=lambda piece: piece[1]):
        block[address - start : address - start + len(data)] = data
    return bytes(block)


def reversed_words(data: Bytes, width: int) -> bytearray:
    """The bytes of each word in the opposite order, and likewise those of a last, shorter word."""
    whole = len(data) - len(data) % width
    source, result = bytes(data), bytearray(data)
    for index in range(min(width, whole)):
        result[index:whole:width] = source[width - 1 - index : whole : width]
    result[whole:] = source[whole:][::-1]
    return result
