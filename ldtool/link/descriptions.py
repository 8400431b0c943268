"""Writing the sections that are not loaded, which is mostly debug information.

Nine relocations in ten are here, and nearly all are plain sums, so they get a loop of their own that makes no objects.
No file's sections depend on another's, so a second process can take a share of the files.
"""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.elf.native import IS_COMPILED, load, store
from ldtool.link.objects import ObjectFile
from ldtool.link.relocating import Relocator
from ldtool.link.second_process import SharedWork
from ldtool.link.sections import DEBUG, InputSection

# In place of a symbol's address:
_GONE: Final = -1  # it is in a discarded section
_NEEDS_CARE: Final = -2
_MERGED: Final = -3  # and below: it is the start of a merged section, whose number is how far below

_BATCH_COUNT: Final = 64
_WORTH_A_PROCESS: Final = 2_000_000 if IS_COMPILED else 30_000  # relocations


def _write_file(relocator: Relocator, file: ObjectFile, sections: list[InputSection]) -> None:
    addresses: list[int] = []
    for section in sections:
        relocator.copy(section)
        if section.has_decoded_relocations:
            relocator.apply(section, section.relocations())
        elif section.relocation_table:
            addresses = addresses or _symbol_addresses(file)
            _relocate(relocator, section, addresses)


def _relocate(relocator: Relocator, section: InputSection, addresses: list[int]) -> None:
    table, homes = section.file.relocation_table(section), section.file.numbered
    image, kinds, in_place = relocator.image, relocator.kinds, not relocator.target.has_addends
    start, size, count = section.file_offset, section.size, len(addresses)
    cleared = 1 if section.name == ".debug_ranges" else 0
    is_debug = section.traits & DEBUG != 0
    for position in range(len(table.data) // table.step):
        offset, number, index, addend = table.entry(position * table.step)
        kind = kinds[number]
        if kind is not None and kind.sign and index < count and offset + (width := kind.field.size) <= size:
            mask = kind.field.mask
            word = load(image, start + offset, width)
            total = addend + word if in_place else addend
            value = addresses[index]
            if value >= 0:
                value += total
            elif value <= _MERGED and (home := homes[_MERGED - value]):
                value = home.address(total)
            elif value == _GONE and is_debug:
                store(image, start + offset, width, word - (word & mask) + cleared)
                continue
            if value >= 0:
                if kind.adds_to_place:
                    value = word + value if kind.sign > 0 else word - value
                store(image, start + offset, width, word - (word & mask) + (value & mask))
                continue
        relocator.apply(section, [(offset, number, index, addend)])


def _symbol_addresses(file: ObjectFile) -> list[int]:
    homes = [s.twin if s and s.twin and not s.twin.is_discarded else s for s in file.numbered]
    bases = [_NEEDS_CARE if s is None or s.edit else _GONE if s.is_discarded else s.vma for s in homes]
    table, count = file.columns, len(homes)
    numbers = table.sections
    addresses = [_NEEDS_CARE] * len(file.symbols)
    for index in range(file.first_global):
        number = numbers[index]
        if not 0 < number < count:
            continue
        base = bases[number]
        if base != _NEEDS_CARE:
            addresses[index] = base if base == _GONE else base + table.value(index)
        elif (home := homes[number]) and (edit := home.edit):
            if table.infos[index] != c.STT_SECTION or not edit.moves_addends:
                addresses[index] = edit.address(table.value(index))
            elif not table.value(index) and home is file.numbered[number]:
                addresses[index] = _MERGED - number
    for index in range(file.first_global, len(addresses)):
        symbol = file.symbols[index]
        if symbol and symbol.is_live and (address := symbol.vma) >= 0:
            addresses[index] = address | symbol.mode_bit
    return addresses


class Descriptions:
    """Starts on `sections` at once, if a second process is worth having. `finish` does the rest."""

    def __init__(self, relocator: Relocator, sections: list[InputSection]) -> None:
        self._relocator = relocator
        by_file: dict[ObjectFile, list[InputSection]] = {}
        for section in sections:
            by_file.setdefault(section.file, []).append(section)
        files = list(by_file.items())
        self._batches = [files[first::_BATCH_COUNT] for first in range(min(_BATCH_COUNT, len(files)))]
        self._work = SharedWork(len(self._batches))
        is_large = sum(section.file.relocation_count(section) for section in sections) > _WORTH_A_PROCESS
        if is_large and relocator.layout.options.may_fork:
            self._work.start(len(relocator.image), self._write_elsewhere)

    def _write(self, batch: int) -> None:
        for file, sections in self._batches[batch]:
            _write_file(self._relocator, file, sections)

    def _write_elsewhere(self, batch: int, shared: memoryview) -> bool:
        """Says whether there was nothing to report."""
        known = len(self._relocator.problems)
        self._write(batch)
        self._move(batch, memoryview(self._relocator.image), shared)
        return len(self._relocator.problems) == known

    def _move(self, batch: int, source: memoryview, destination: memoryview) -> None:
        for _, sections in self._batches[batch]:
            for section in sections:
                start = section.file_offset
                destination[start : start + section.size] = source[start : start + section.size]

    def finish(self) -> None:
        for batch in self._work.remaining():
            self._write(batch)
        for batch in self._work.done_elsewhere:
            self._move(batch, self._work.buffer, memoryview(self._relocator.image))
