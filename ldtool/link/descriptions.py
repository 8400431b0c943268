"""Writing the sections that are not loaded, which is mostly debug information.

Nine relocations in ten are here, and nearly all are plain sums, so they get a loop of their own that works on columns
of numbers. No file's sections depend on another's, so a second process can take a share of the files.
"""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.link.merging import MergedSection
from ldtool.link.objects import ObjectFile
from ldtool.link.relocating import Relocator
from ldtool.link.second_process import SharedWork
from ldtool.link.sections import DEBUG, InputSection

# In place of a symbol's address:
_GONE: Final = -1  # it is in a discarded section
_NEEDS_CARE: Final = -2
_MERGED: Final = -3  # and below: it is the start of a merged section, whose number is how far below

_BATCH_COUNT: Final = 64
_WORTH_A_PROCESS: Final = 40_000  # relocations


class _Sum:
    """How one type of relocation is applied."""

    def __init__(self, words: list[memoryview], mask: int, sign: int, reads_word: bool) -> None:
        self.words = words  # the image as words of its size, once for each misalignment
        self.size = len(words)
        self.shift = self.size.bit_length() - 1
        self.mask = mask
        self.sign = sign  # 0 if the sum replaces what is there
        self.reads_word = reads_word


class _Writer:
    def __init__(self, relocator: Relocator, image: memoryview) -> None:
        self.relocator = relocator
        self.image = image
        target = relocator.target
        self.in_place = not target.has_addends
        self.symbol_shift = target.width.symbol_shift
        self.sums: list[_Sum | None] = [None] * 256
        for number, kind in target.kinds.items():
            size, mask = kind.field.size, kind.field.mask
            if kind.sign:
                words = [_as_words(image[skew:], size) for skew in range(size)]
                reads_word = kind.adds_to_place or self.in_place or mask != (1 << 8 * size) - 1
                self.sums[number] = _Sum(words, mask, kind.sign if kind.adds_to_place else 0, reads_word)

    def write(self, file: ObjectFile, sections: list[InputSection]) -> None:
        addresses: list[int] = []
        pieces: dict[int, dict[int, int]] = {}
        for section in sections:
            start = section.file_offset
            self.image[start : start + section.size] = section.contents()
            if section.has_decoded_relocations:
                self.relocator.apply(section, self.image[start : start + section.size], section.relocations())
            elif section.relocation_table:
                addresses = addresses or _symbol_addresses(file, pieces)
                self._relocate(section, addresses, pieces)

    def _relocate(self, section: InputSection, addresses: list[int], pieces: dict[int, dict[int, int]]) -> None:
        offsets, infos, addends = section.file.relocation_columns(section)
        start, size, count = section.file_offset, section.size, len(addresses)
        sums, in_place, symbol_shift = self.sums, self.in_place, self.symbol_shift
        cleared = 1 if section.name == ".debug_ranges" else 0
        is_debug = section.traits & DEBUG != 0
        for offset, info, addend in zip(offsets, infos, addends):  # noqa: B905 (mypyc has a fast loop only for this form)
            how, index = sums[info & 255], info >> symbol_shift
            if how is not None and index < count and offset + how.size <= size:
                position = start + offset
                words, at = how.words[position & (how.size - 1)], position >> how.shift
                word: int = words[at] if how.reads_word else 0
                total = addend + word if in_place else addend
                value = addresses[index]
                if value >= 0:
                    value += total
                elif value <= _MERGED:
                    value = pieces[_MERGED - value].get(total, _NEEDS_CARE)
                elif value == _GONE and is_debug:
                    words[at] = word - (word & how.mask) + cleared
                    continue
                if value >= 0:
                    words[at] = word - (word & how.mask) + ((word + how.sign * value if how.sign else value) & how.mask)
                    continue
            self.relocator.apply(section, self.image[start : start + size], [(offset, info & 255, index, addend)])


def _as_words(view: memoryview, size: int) -> memoryview:
    whole = view[: len(view) // size * size]
    return whole if size == 1 else whole.cast("H") if size == 2 else whole.cast("I") if size == 4 else whole.cast("Q")


def _symbol_addresses(file: ObjectFile, pieces: dict[int, dict[int, int]]) -> list[int]:
    """Also fills in `pieces`: for each merged section that is referred to, its pieces' addresses."""
    homes = [s.twin if s and s.twin and not s.twin.is_discarded else s for s in file.numbered]
    bases = [_NEEDS_CARE if s is None or s.edit else _GONE if s.is_discarded else s.vma for s in homes]
    table, count = file.columns, len(homes)
    values, numbers = table.values, table.sections
    addresses = [_NEEDS_CARE] * file.first_global
    for index in range(file.first_global):
        number = numbers[index]
        if not 0 < number < count:
            continue
        base = bases[number]
        if base != _NEEDS_CARE:
            addresses[index] = base if base == _GONE else base + values[index]
        elif (home := homes[number]) and (edit := home.edit):
            if not isinstance(edit, MergedSection) or table.infos[index] != c.STT_SECTION:
                addresses[index] = edit.address(values[index])
            elif not values[index]:
                addresses[index], pieces[number] = _MERGED - number, edit.piece_addresses()
    shared = file.symbols[file.first_global :]
    return addresses + [s.vma | s.mode_bit if s and s.is_live and s.vma >= 0 else _NEEDS_CARE for s in shared]


class Descriptions:
    """Starts on `sections` at once, if a second process is worth having. `finish` does the rest."""

    def __init__(self, relocator: Relocator, sections: list[InputSection], image_size: int) -> None:
        self._relocator = relocator
        by_file: dict[ObjectFile, list[InputSection]] = {}
        for section in sections:
            by_file.setdefault(section.file, []).append(section)
        files = list(by_file.items())
        self._batches = [files[first::_BATCH_COUNT] for first in range(min(_BATCH_COUNT, len(files)))]
        self._writer: _Writer | None = None
        self._work = SharedWork(len(self._batches))
        is_large = sum(section.file.relocation_count(section) for section in sections) > _WORTH_A_PROCESS
        if is_large and relocator.layout.options.may_fork:
            self._work.start(image_size, self._write_batch)

    def _write_batch(self, number: int, image: memoryview) -> bool:
        """Says whether there was nothing to report."""
        known = len(self._relocator.problems)
        self._writer = self._writer or _Writer(self._relocator, image)
        for file, sections in self._batches[number]:
            self._writer.write(file, sections)
        return len(self._relocator.problems) == known

    def finish(self, image: memoryview) -> None:
        for number in self._work.remaining():
            self._write_batch(number, image)
        self._writer = None  # which lets the image grow again
        for number in self._work.done_elsewhere:
            for _, sections in self._batches[number]:
                for section in sections:
                    start = section.file_offset
                    image[start : start + section.size] = self._work.buffer[start : start + section.size]
