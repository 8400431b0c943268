"""What a map says, whether it came from a link or from an ELF file, and however it will be shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Bank(NamedTuple):
    name: str
    kind: str  # "rom" or "ram"
    origin: int
    size: int | None  # None if nothing declares the bank, and it is only inferred from the addresses in use
    page_size: int = 0
    used: int = 0


class Segment(NamedTuple):
    """A bank file's segment, or else one of the ELF file's LOAD segments."""

    name: str
    vma: int
    lma: int
    size: int
    stored_size: int
    bank: str = ""
    load_bank: str = ""


class Part(NamedTuple):
    """A stretch of an output section."""

    kind: str  # "input", "data" for a script's LONG and its like, or "hole"
    name: str
    vma: int
    size: int
    file: str = ""
    library: str = ""


class Section(NamedTuple):
    name: str
    kind: str  # "code", "constants", "data", "zeroed", or "template" for .tbss, which takes no memory itself
    vma: int
    lma: int  # as the layout gave it
    actual_lma: int | None  # where the image holds its bytes, if it holds any
    size: int
    align: int
    segment: str = ""
    bank: str = ""
    load_bank: str = ""
    is_overlay: bool = False  # shares run addresses with another section
    parts: Sequence[Part] = ()

    @property
    def takes_memory(self) -> bool:
        return self.size > 0 and self.kind != "template"

    @property
    def copied_from(self) -> int | None:
        return None if self.actual_lma == self.vma else self.actual_lma


class Symbol(NamedTuple):
    name: str
    vma: int
    size: int
    kind: str  # "function", "variable" or "label"
    binding: str  # "global", "weak" or "local"
    section: int | None  # an index into the map's sections; None if it is in none of them
    file: str = ""
    library: str = ""


class MemoryMap(NamedTuple):
    output: str
    bits: int
    entry: int
    entry_symbol: str
    banks: list[Bank]
    segments: list[Segment]
    sections: list[Section]
    symbols: list[Symbol]  # by address

    @property
    def entry_text(self) -> str:
        return f"{self.entry:#010x}" + (f" ({self.entry_symbol})" if self.entry_symbol else "")


class Stay(NamedTuple):
    """A section's presence in a bank: where it runs, or where it is stored to be copied."""

    start: int
    end: int
    section: int
    is_stored_copy: bool


def stays_by_bank(sections: Sequence[Section]) -> dict[str, list[Stay]]:
    """Each bank's occupants, by address."""
    stays: dict[str, list[Stay]] = {}
    for index, section in enumerate(sections):
        if section.takes_memory:
            stays.setdefault(section.bank, []).append(Stay(section.vma, section.vma + section.size, index, False))
            if (source := section.copied_from) is not None:
                stays.setdefault(section.load_bank, []).append(Stay(source, source + section.size, index, True))
    return {bank: sorted(found, key=lambda stay: (stay.start, stay.section)) for bank, found in stays.items()}


class Run(NamedTuple):
    start: int
    end: int
    stays: list[Stay]


def runs_of(stays: Iterable[Stay], reach: int = 0) -> list[Run]:
    """Groups stays, given by address, that overlap or are less than `reach` bytes apart."""
    runs: list[Run] = []
    for stay in stays:
        if runs and stay.start < runs[-1].end + reach:
            runs[-1].stays.append(stay)
            runs[-1] = runs[-1]._replace(end=max(runs[-1].end, stay.end))
        else:
            runs.append(Run(stay.start, stay.end, [stay]))
    return runs


def file_text(item: Part | Symbol) -> str:
    return f"{item.library}({item.file})" if item.library else item.file
