"""Whether two files flash the same bytes, and if not, what differs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.image.formats import Placed
from ldtool.image.numbers import address_range, counted
from ldtool.image.sparse import Image
from ldtool.image.uf2 import family_name
from ldtool.report import diff_elf
from ldtool.report.columns import columns
from ldtool.report.diff_bytes import Run, bytes_at, differences, is_gap_fill

_SHOWN_BYTES = 8


class Comparison(NamedTuple):
    identical: bool
    lines: list[str]


def compare(first: Placed, second: Placed, limit: int | None = None) -> Comparison:
    """`limit` is the most lines under one heading."""
    for path, file, _ in first, second:
        if file.elf and file.elf.header.type == c.ET_REL:
            raise LdtoolError(f"{path} is not linked, so it has no flashed bytes to compare")
    first, second = _beside(first, second), _beside(second, first)
    images = first.file.image, second.file.image
    fill: list[Run] = []
    runs: list[Run] = []
    for run in differences(*images):
        (fill if is_gap_fill(run, (first.file, second.file)) else runs).append(run)
    notes = [f"  {note}" for note in _notes(first, second, fill)]
    if not runs:
        size = min(image.size for image in images)
        return Comparison(True, [f"{first.path} and {second.path} flash identical bytes ({counted(size)})", *notes])
    lines = [f"{first.path} and {second.path} differ in {counted(sum(run.size for run in runs))}"]
    lines += columns([(path, counted(file.image.size), _extent(file.image)) for path, file, _ in (first, second)], {1})
    lines += notes
    for heading, rows in _elf_changes(first, second).items():
        lines += _listing(heading, rows[:limit], len(rows))
    return Comparison(False, lines + _listing("bytes", _byte_rows(runs[:limit], first, second), len(runs)))


def _beside(placed: Placed, other: Placed) -> Placed:
    """A raw binary, moved to where the other file starts."""
    if placed.has_addresses or not other.has_addresses:
        return placed
    image = Image([(other.file.image.start, data) for _, data in placed.file.image.blocks])
    return placed._replace(file=placed.file._replace(image=image))


def _extent(image: Image) -> str:
    return address_range(image.start, image.end) if image.blocks else ""


def _notes(first: Placed, second: Placed, fill: list[Run]) -> list[str]:
    notes = []
    for side, value in sorted({(run.only_in or 0, run.fill) for run in fill}):
        size = sum(run.size for run in fill if (run.only_in, run.fill) == (side, value))
        holder, other = (second, first) if side else (first, second)
        notes.append(f"{holder.path} holds {value:#04x} in {counted(size)} that {other.path} leaves unwritten")
    old, new = first.file.image.entry, second.file.image.entry
    if old and new and old != new:
        notes.append(f"the entry point, which is not flashed, differs: {old:#010x} -> {new:#010x}")
    if first.file.format == second.file.format and first.file.family != second.file.family:
        notes.append(f"the UF2 family differs: {family_name(first.file.family)} -> {family_name(second.file.family)}")
    return notes


def _elf_changes(first: Placed, second: Placed) -> dict[str, list[diff_elf.Row]]:
    old, new = first.file.elf, second.file.elf
    if not (old and new):
        return {}
    changes = {"sections": diff_elf.section_changes(diff_elf.sections_of(old), diff_elf.sections_of(new))}
    symbols = diff_elf.symbols_of(old), diff_elf.symbols_of(new)
    return changes | (diff_elf.symbol_changes(*symbols) if all(symbols) else {})


def _byte_rows(runs: list[Run], first: Placed, second: Placed) -> list[tuple[str, ...]]:
    files = first, second
    namers = [diff_elf.Namer(placed.file.elf) if placed.file.elf else None for placed in files]
    rows: list[tuple[str, ...]] = []
    for run in runs:
        if run.only_in is None:
            end = min(run.end, run.start + _SHOWN_BYTES)
            shown = [
                bytes_at(placed.file.image, run.start, end).hex(" ") + " ..." * (end < run.end) for placed in files
            ]
            what = " -> ".join(shown)
        else:
            what = f"only in {files[run.only_in].path}" + ("" if run.fill is None else f", all {run.fill:#04x}")
        names = [namer.name(run.start) for namer in namers if namer]
        rows.append((address_range(run.start, run.end), next(filter(None, names), ""), what))
    return rows


def _listing(heading: str, rows: Sequence[Sequence[str]], total: int) -> list[str]:
    if not rows:
        return []
    more = [f"  and {total - len(rows):,} more (--all lists them)"] if total > len(rows) else []
    return ["", f"{heading}:", *columns(rows), *more]
