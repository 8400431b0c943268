"""Which sections and symbols differ between two ELF files."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.image.from_elf import symbol_lma, symbol_vma
from ldtool.image.numbers import counted

Row = tuple[str, str]  # a name, and what became of it


class Item(NamedTuple):
    """A section or a symbol."""

    name: str
    vma: int
    lma: int | None  # None if it is not stored
    size: int
    data: memoryview | None


# Names repeat, as with static functions, so a key also holds the source file and a count.
Items = dict[tuple[str, str, int], Item]


def _keyed(items: list[tuple[str, Item]]) -> Items:
    counts: dict[tuple[str, str], int] = {}
    result = {}
    for scope, item in items:
        count = counts[scope, item.name] = counts.get((scope, item.name), 0) + 1
        result[scope, item.name, count] = item
    return result


def sections_of(elf: ElfFile) -> Items:
    items = []
    for section in (section for section in elf.sections() if section.is_allocated and section.size):
        lma, data = (section.lma, elf.stored(section.number)) if section.is_loaded else (None, None)
        items.append(("", Item(section.name, section.vma, lma, section.size, data)))
    return _keyed(items)


def symbols_of(elf: ElfFile) -> Items:
    """Functions, variables and global labels."""
    sections = elf.sections()
    items = []
    source = ""
    for symbol in elf.symbols():
        local = symbol.binding == c.STB_LOCAL
        if symbol.type == c.STT_FILE:
            source = symbol.name.replace("\\", "/").rpartition("/")[2]
        elif symbol.section != c.SHN_UNDEF and (not local or symbol.type in (c.STT_FUNC, c.STT_OBJECT)):
            lma, data = symbol_lma(elf, sections, symbol), None
            if lma is not None:
                data = elf.stored(symbol.section)[lma - sections[symbol.section].lma :][: symbol.size]
            items.append((source * local, Item(symbol.name, symbol_vma(elf, symbol), lma, symbol.size, data)))
    return _keyed(items)


def section_changes(old: Items, new: Items) -> list[Row]:
    rows = list(_added_and_removed(old, new))
    for before, after in _pairs(old, new):
        changes = [_resized(before, after), _moved(before.vma, after.vma)]
        if before.lma is None or after.lma is None:
            changes.append("" if before.lma == after.lma else "is now stored" if after.data else "is no longer stored")
        elif (before.lma, after.lma) != (before.vma, after.vma) and before.lma != after.lma:
            changes.append("load address " + _moved(before.lma, after.lma))
        changes.append(_rewritten(before, after))
        if any(changes):
            rows.append((after.name, ", ".join(filter(None, changes))))
    return rows


def symbol_changes(old: Items, new: Items) -> dict[str, list[Row]]:
    """Under headings, causes first: one function that grows moves all those after it, and changes their callers."""
    pairs = _pairs(old, new)
    resized = sorted((pair for pair in pairs if _resized(*pair)), key=lambda pair: -abs(pair[1].size - pair[0].size))
    return {
        "symbols added, removed or resized": [
            *((after.name, _resized(before, after)) for before, after in resized),
            *_added_and_removed(old, new),
        ],
        "symbols changed": [(pair[1].name, change) for pair in pairs if (change := _rewritten(*pair))],
        "symbols moved": list(_moves(pairs)),
    }


def _pairs(old: Items, new: Items) -> list[tuple[Item, Item]]:
    return sorted(((item, new[key]) for key, item in old.items() if key in new), key=lambda pair: pair[0].vma)


def _added_and_removed(old: Items, new: Items) -> Iterator[Row]:
    for verb, present, absent in ("added at", new, old), ("removed from", old, new):
        for item in sorted((item for key, item in present.items() if key not in absent), key=lambda item: -item.size):
            yield item.name, f"{verb} {item.vma:#010x}" + (f", {counted(item.size)}" if item.size else "")


def _resized(before: Item, after: Item) -> str:
    if before.size == after.size:
        return ""
    verb = "grew" if after.size > before.size else "shrank"
    return f"{verb} by {counted(abs(after.size - before.size))} ({before.size:,} -> {after.size:,})"


def _moved(before: int, after: int) -> str:
    return f"moved by {after - before:+#x} ({before:#010x} -> {after:#010x})" if before != after else ""


def _rewritten(before: Item, after: Item) -> str:
    if before.data is None or after.data is None or len(before.data) != len(after.data):
        return ""
    mask = int.from_bytes(before.data) ^ int.from_bytes(after.data)
    count = len(before.data) - mask.to_bytes(len(before.data)).count(0)
    return f"changed in {count:,} of {counted(before.size)}" if count else ""


def _moves(pairs: list[tuple[Item, Item]]) -> Iterator[Row]:
    """Neighbours that moved together make one row."""
    for distance, group in groupby(pairs, key=lambda pair: pair[1].vma - pair[0].vma):
        if distance:
            (before, after), *rest = group
            names = f"{after.name} and {counted(len(rest), 'other')}, up to {rest[-1][1].name}" if rest else after.name
            yield names, _moved(before.vma, after.vma)


class Namer:
    """Names a load address by the symbol around it, or failing that the section."""

    def __init__(self, elf: ElfFile) -> None:
        self._levels = [
            sorted((item.lma, item.size, item.name) for item in items.values() if item.lma is not None and item.size)
            for items in (symbols_of(elf), sections_of(elf))
        ]

    def name(self, address: int) -> str:
        for level in self._levels:
            if index := bisect_right(level, address, key=lambda entry: entry[0]):
                start, size, name = level[index - 1]
                if address < start + size:
                    return name + (f"+{address - start:#x}" if address > start else "")
        return ""
