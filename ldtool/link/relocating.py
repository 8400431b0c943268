"""Copying sections into the output, and applying their relocations there."""

from __future__ import annotations

from collections.abc import Callable
from struct import Struct
from struct import error as StructError
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.link.file_offsets import is_stored
from ldtool.link.layout import Layout
from ldtool.link.objects import MENTIONED, UNDEFINED, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, DEBUG, InputSection, OutputSection, Relocation
from ldtool.link.statements import Datum
from ldtool.link.target import OutOfRange, Site, Unrelocatable

_RECORDS = {1: Struct("<B"), 2: Struct("<H"), 4: Struct("<I"), 8: Struct("<Q")}
_MAY_NAME_DISCARDED_CODE = (".eh_frame", ".gcc_except_table")
_GONE = -1  # in place of the address of a symbol in a discarded section

# A symbol's address, or _GONE; for the start of a merged section, what finds its pieces; None if it needs care.
_Address = int | Callable[[int], int] | None


class Problem(NamedTuple):
    """A relocation that could not be applied. It is put into words once the output can give source lines."""

    cause: str  # "undefined", "discarded", "range", "other" or "warning"
    section: InputSection
    offset: int
    symbol_index: int
    kind: str = ""
    detail: str = ""
    value: int = 0


class Relocator:
    def __init__(
        self, layout: Layout, image: bytearray, reference_warnings: dict[str, str], problems: list[Problem]
    ) -> None:
        self.layout = layout
        self.target = layout.target
        self.image = memoryview(image)
        self.problems = problems
        self._site = Site()
        self._warned = {layout.symbols.get(name): text for name, text in reference_warnings.items()}
        self._addresses: dict[ObjectFile, list[_Address]] = {}
        self._sums = {}
        for number, kind in self.target.kinds.items():
            if kind.sign:
                record, mask = _RECORDS[kind.field.size], kind.field.mask
                needs_word = kind.adds_to_place or not self.target.has_addends or mask != 256**record.size - 1
                self._sums[number] = (
                    record.unpack_from,
                    record.pack_into,
                    mask,
                    kind.sign * kind.adds_to_place,
                    needs_word,
                )

    def close(self) -> None:
        """Lets the image grow again."""
        self.image.release()

    def write_bytes(self, output: OutputSection, contents: bytes) -> None:
        if is_stored(output):
            self.image[output.file_offset : output.file_offset + len(contents)] = contents

    def write(self, output: OutputSection) -> None:
        if not is_stored(output) or not output.size:
            return
        view = self.image[output.file_offset : output.file_offset + output.size]
        for offset, size, pattern in output.gaps:
            if any(pattern):
                view[offset : offset + size] = (pattern * (size // len(pattern) + 1))[:size]
        for statement in output.body:
            if isinstance(statement, Datum):
                value = statement.value % 256**statement.size
                view[statement.offset : statement.offset + statement.size] = value.to_bytes(statement.size, "little")
        for section in output.inputs():
            if section.type == c.SHT_NOBITS:
                continue
            place = view[section.offset : section.offset + section.size]
            place[:] = section.contents()
            if self.layout.options.relocatable:
                continue
            if section.traits & ALLOCATED or section.has_decoded_relocations:
                self.apply(section, place, section.relocations())
            elif section.relocation_table:
                self._apply_in_bulk(section, place)
            if section.name.startswith((".ctors", ".dtors")) and output.name in (".init_array", ".fini_array"):
                _reverse_words(place, self.target.width.word_size)

    def apply(self, section: InputSection, place: memoryview, relocations: list[Relocation]) -> None:
        file, kinds, site = section.file, self.target.kinds, self._site
        keeps_addends_in_place = not self.target.has_addends
        base, size = section.vma, len(place)
        site.section = section
        for offset, number, index, addend in relocations:
            kind = kinds.get(number)
            if kind is None:
                detail = f"relocation type {number} is not one that ldtool supports"
                self.problems.append(Problem("other", section, offset, index, detail=detail))
                continue
            field = kind.field
            end = offset + field.size
            if end > size:
                raise file.damaged(f"a relocation at {offset:#x} lies outside {section.name}")
            site.word = word = int.from_bytes(place[offset:end], "little")
            if keeps_addends_in_place and field.decode:
                addend += field.decode(word)
            site.symbol = symbol = file.symbol(index)
            home = symbol.section
            if home is None or home.is_discarded:
                home = stand_in_for(symbol, section, offset, index, self.problems)
                if home is None and symbol.section:
                    cleared = word & ~field.mask | (section.name == ".debug_ranges" and field.mask & 1)
                    place[offset:end] = cleared.to_bytes(field.size, "little")
                    continue
            if home is None:
                site.S = 0
            elif home.edit is None:
                site.S = home.vma + symbol.value
            elif symbol.type == c.STT_SECTION and home.edit.moves_addends:
                site.S, addend = home.edit.address(symbol.value + addend), 0
            else:
                site.S = home.edit.address(symbol.value)
            if self._warned and symbol in self._warned:
                self.problems.append(Problem("warning", section, offset, index, detail=self._warned[symbol]))
            site.A, site.P, site.offset, site.type = addend, base + offset, offset, number
            value = None
            try:
                value = kind.formula(site)
                word = site.word if value is None else field.encode(site.word, value)
            except OutOfRange as limit:
                if symbol.state != UNDEFINED:
                    self.problems.append(Problem("range", section, offset, index, kind.name, str(limit), value or 0))
            except Unrelocatable as reason:
                self.problems.append(Problem("other", section, offset, index, kind.name, str(reason)))
            place[offset:end] = word.to_bytes(field.size, "little")

    def _symbol_addresses(self, file: ObjectFile) -> list[_Address]:
        if file not in self._addresses:
            homes = [s.twin if s and s.twin and not s.twin.is_discarded else s for s in file.numbered]
            locators = {number: _locator(home) for number, home in enumerate(homes) if home}
            rows, find = file.rows[: file.first_global], locators.get
            addresses: list[_Address] = [locate(row[1]) if (locate := find(row[5])) else None for row in rows]
            for index in [index for index, row in enumerate(rows) if row[3] == c.STT_SECTION and row[5] in locators]:
                _, value, _, _, _, number = rows[index]
                if (home := homes[number]) and home.edit and home.edit.moves_addends:
                    addresses[index] = None if value else locators[number]
            addresses += [s.vma | s.mode_bit if s and s.is_live else None for s in file.symbols[file.first_global :]]
            self._addresses[file] = addresses
        return self._addresses[file]

    def _apply_in_bulk(self, section: InputSection, place: memoryview) -> None:
        """Nine relocations in ten are plain sums in debug sections. Any other goes the long way round."""
        addresses, sums = self._symbol_addresses(section.file), self._sums
        in_place, shift = not self.target.has_addends, self.target.width.symbol_shift
        cleared = int(section.name == ".debug_ranges")
        for offset, info, addend in section.file.raw_relocations(section):
            try:
                address = addresses[info >> shift]
                read, write, mask, sign, needs_word = sums[info & 255]
                word = read(place, offset)[0] if needs_word else 0
                total = addend + word if in_place else addend
                if type(address) is int and address != _GONE:
                    value = address + total
                elif callable(address):
                    value = address(total)
                elif address and section.traits & DEBUG:
                    write(place, offset, word & ~mask | cleared)
                    continue
                else:
                    raise LookupError
                write(place, offset, word & ~mask | (word + sign * value if sign else value) & mask)
            except (LookupError, OverflowError, StructError):
                self.apply(section, place, [(offset, info & 255, info >> shift, addend)])


def _locator(section: InputSection) -> Callable[[int], int]:
    if section.edit:
        return section.edit.locator()
    return (lambda _: _GONE) if section.is_discarded else section.vma.__add__


def stand_in_for(
    symbol: Symbol, section: InputSection, offset: int, index: int, problems: list[Problem]
) -> InputSection | None:
    """Notes a reference to something undefined or discarded, and returns a section that can stand in, if any."""
    if symbol.section is None:
        if symbol.state in (UNDEFINED, MENTIONED):
            problems.append(Problem("undefined", section, offset, index))
        return None
    if section.name in _MAY_NAME_DISCARDED_CODE:
        return None
    if not section.traits & DEBUG:
        problems.append(Problem("discarded", section, offset, index))
    twin = symbol.section.twin
    return twin if twin and not twin.is_discarded else None


def _reverse_words(place: memoryview, size: int) -> None:
    """.ctors runs from its end, and .init_array from its start."""
    words = [bytes(place[start : start + size]) for start in range(0, len(place), size)]
    place[:] = b"".join(reversed(words))
