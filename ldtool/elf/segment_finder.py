"""Which segments could hold a section. With overlays there are thousands of each."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate

from ldtool.elf.constants import SHT_NOBITS
from ldtool.elf.structs import SectionHeader, Segment


class _Ranges:
    def __init__(self, ranges: list[tuple[int, int]]) -> None:
        self._order = sorted(range(len(ranges)), key=ranges.__getitem__)
        self._starts = [ranges[index][0] for index in self._order]
        self._furthest = list(accumulate((sum(ranges[index]) for index in self._order), max))

    def near(self, start: int, size: int) -> list[int]:
        return sorted(self._order[bisect_right(self._furthest, start + size - 1) : bisect_right(self._starts, start)])


class SegmentFinder:
    def __init__(self, segments: list[Segment]) -> None:
        self.segments = segments
        self._in_file = _Ranges([(segment.offset, segment.file_size) for segment in segments])
        self._in_memory = _Ranges([(segment.vma, segment.memory_size) for segment in segments])

    def near(self, header: SectionHeader) -> list[int]:
        """In order, the indexes of all that hold it, and perhaps of others."""
        if header.type == SHT_NOBITS:
            return self._in_memory.near(header.vma, header.size)
        return self._in_file.near(header.offset, header.size)
