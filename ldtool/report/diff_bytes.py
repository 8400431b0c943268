"""Where two images differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ldtool.image.formats import ImageFile
from ldtool.image.sparse import Image
from ldtool.image.uf2 import PAGE

_STEP = 1 << 20
_DIFFERING_RUN = rb"[^\0]++(?:\0{1,15}+[^\0]++)*+"  # differences that lie close together make one run


class Run(NamedTuple):
    start: int
    end: int
    size: int  # of the bytes in it that differ
    only_in: int | None = None  # 0 or 1, if the other image has nothing here
    fill: int | None = None  # then, the one value of all its bytes


def differences(first: Image, second: Image) -> list[Run]:
    runs = [*_only_in(0, first, second), *_only_in(1, second, first)]
    for start, block in first.blocks:
        for address, theirs in second.between(start, start + len(block)):
            for offset in range(0, len(theirs), _STEP):
                step = bytes(theirs[offset : offset + _STEP])
                ours = address - start + offset
                runs += _changed(address + offset, block[ours : ours + len(step)], step)
    return sorted(runs)


def _changed(address: int, ours: bytes, theirs: bytes) -> Iterator[Run]:
    if ours != theirs:
        mask = (int.from_bytes(ours) ^ int.from_bytes(theirs)).to_bytes(len(ours))
        for match in re.finditer(_DIFFERING_RUN, mask):
            start, end = match.span()
            yield Run(address + start, address + end, end - start - mask.count(0, start, end))


def _only_in(side: int, image: Image, other: Image) -> Iterator[Run]:
    for address, block in image.blocks:
        for start, end in other.gaps(address, address + len(block)):
            yield Run(start, end, end - start, side, _uniform(block, start - address, end - address))


def _uniform(block: bytes, start: int, end: int) -> int | None:
    return block[start] if block.count(block[start], start, end) == end - start else None


def is_gap_fill(run: Run, files: tuple[ImageFile, ImageFile]) -> bool:
    """Whether a run is only how one format spells what is a gap in the other file.

    A raw binary cannot leave a gap, nor UF2 part of a page; and in any image, 0xFF is what erased flash holds anyway.
    """
    if run.only_in is None or run.fill not in (0x00, 0xFF):
        return False
    holder, other = files[run.only_in], files[1 - run.only_in].image
    margin = PAGE - 1 if holder.format == "uf2" else 0
    inside = other.start - margin <= run.start and run.end <= other.end + margin
    return inside and (holder.format in ("binary", "uf2") or (run.fill == 0xFF and holder.format != "elf"))


def bytes_at(image: Image, start: int, end: int) -> bytes:
    return b"".join(data for _, data in image.between(start, end))
