"""Writing the sections that are not loaded, which is mostly debug information.

Nine relocations in ten are here, and nearly all are plain sums, so they get a loop of their own that makes no objects.
No file's sections depend on another's, so a second process can take a share of the files, after it
has written the map.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from ldtool import progress
from ldtool.elf import constants as c
from ldtool.elf.native import IS_COMPILED, load, store
from ldtool.link.layout import Layout
from ldtool.link.objects import ObjectFile
from ldtool.link.relocating import Relocator, stored_sections
from ldtool.link.second_process import SharedWork
from ldtool.link.sections import DEBUG, InputSection

# In place of a symbol's address:
_GONE: Final = -1  # it is in a discarded section
_NEEDS_CARE: Final = -2
_MERGED: Final = -3  # and below: it is the start of a merged section, whose number is how far below

_SIDE_JOB: Final = 0  # the number of the job that is no batch of files
_BATCH_COUNT: Final = 64
_WORTH_A_PROCESS: Final = 60_000 if IS_COMPILED else 30_000  # relocations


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
            is_overwritten = not (in_place or kind.adds_to_place) and mask == 0xFFFF_FFFF
            word = 0 if is_overwritten else load(image, start + offset, width)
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
    for index in range(min(file.first_global, table.count)):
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
    """Starts at once, if a second process is worth having. `finish` does the rest, and sees that `side_job` is done."""

    def __init__(
        self,
        layout: Layout,
        image_size: int,
        new_relocator: Callable[[], Relocator],
        side_job: Callable[[], None],
    ) -> None:
        self._new_relocator = new_relocator
        self._side_job = side_job
        self._childs_relocator: Relocator | None = None
        by_file: dict[ObjectFile, list[InputSection]] = {}
        relocation_count = 0
        for section in stored_sections(layout, described=True):
            by_file.setdefault(section.file, []).append(section)
            relocation_count += section.file.relocation_count(section)
        files = list(by_file.items())
        self._batches = [[], *(files[first::_BATCH_COUNT] for first in range(min(_BATCH_COUNT, len(files))))]
        self._work = SharedWork(len(self._batches))
        if relocation_count > _WORTH_A_PROCESS and layout.options.may_fork:
            self._work.start(image_size, self._do_elsewhere)

    def _do(self, job: int, relocator: Relocator) -> None:
        if job == _SIDE_JOB:
            self._side_job()
        for file, sections in self._batches[job]:
            _write_file(relocator, file, sections)

    def _do_elsewhere(self, job: int, shared: memoryview) -> bool:
        """Says whether there was nothing to report."""
        if job == _SIDE_JOB:
            self._side_job()
            return True
        relocator = self._childs_relocator = self._childs_relocator or self._new_relocator()
        findings = relocator.layout.report.findings
        known = len(relocator.problems) + len(findings)
        self._do(job, relocator)
        self._move(job, memoryview(relocator.image), shared)
        return len(relocator.problems) + len(findings) == known

    def _move(self, job: int, source: memoryview, destination: memoryview) -> None:
        for _, sections in self._batches[job]:
            for section in sections:
                start = section.file_offset
                destination[start : start + section.size] = source[start : start + section.size]

    def finish(self, relocator: Relocator) -> None:
        for job in self._work.remaining():
            progress.step("writing the map and debug information", job, len(self._batches))
            self._do(job, relocator)
        for job in self._work.done_elsewhere:
            self._move(job, self._work.buffer, memoryview(relocator.image))
