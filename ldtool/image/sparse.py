"""The bytes that get flashed, by address. Time and memory follow the data, never the span of addresses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

Bytes = bytes | bytearray | memoryview


class Image(NamedTuple):
    """`blocks` are (address, bytes): sorted, not empty, and neither overlapping nor touching."""

    blocks: list[tuple[int, bytes]]
    entry: int | None = None

    @classmethod
    def of(cls, pieces: Iterable[tuple[int, Bytes]], entry: int | None = None) -> Image:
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


def _joined(run: list[tuple[int, int, Bytes]]) -> bytes:
    start = run[0][0]
    size = max(address + len(data) for address, _, data in run) - start
    if size == sum(len(data) for _, _, data in run):
        return b"".join([data for _, _, data in run])
    block = bytearray(size)
    for address, _, data in sorted(run, key=lambda piece: piece[1]):
        block[address - start : address - start + len(data)] = data
    return bytes(block)
