"""Copying sections into the output, and applying their relocations there."""

from __future__ import annotations

from typing import Final, NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.native import load, store
from ldtool.link.file_offsets import is_stored
from ldtool.link.layout import Layout
from ldtool.link.objects import MENTIONED, UNDEFINED, Symbol
from ldtool.link.sections import ALLOCATED, DEBUG, InputSection, OutputSection, Relocation
from ldtool.link.statements import Datum
from ldtool.link.target import OutOfRange, Site, Unrelocatable

_ARRAYS: Final = (".init_array", ".fini_array")
_MAY_NAME_DISCARDED_CODE: Final = (".eh_frame", ".gcc_except_table")


class Problem(NamedTuple):
    """A relocation that could not be applied. It is put into words once the output can give source lines."""

    cause: str  # "undefined", "discarded", "range", "other" or "warning"
    section: InputSection
    offset: int
    symbol_index: int
    kind: str = ""
    detail: str = ""
    value: int = 0


def _holds_inputs(layout: Layout, output: OutputSection) -> bool:
    """The inputs' attribute sections are laid out like any other, but what is written is their summary."""
    return is_stored(output) and output.size > 0 and output is not layout.plan.present(layout.target.attributes_section)


def stored_sections(layout: Layout, described: bool) -> list[InputSection]:
    """Those that only describe the program, or the others. In a partial link, none is set apart."""
    is_partial = layout.options.relocatable
    return [
        section
        for output in layout.present()
        if _holds_inputs(layout, output)
        for section in output.inputs()
        if section.type != c.SHT_NOBITS and (not (section.traits & ALLOCATED or is_partial)) == described
    ]


class Relocator:
    def __init__(self, layout: Layout, image_size: int, reference_warnings: dict[str, str]) -> None:
        self.image = bytearray(image_size)
        self.layout = layout
        self.target = layout.target
        self.problems: list[Problem] = []
        self.kinds = [self.target.kinds.get(number) for number in range(256)]
        self._is_partial = layout.options.relocatable
        self._paired_types = b"" if self._is_partial else self.target.paired_types
        self._view = memoryview(self.image)
        self._keeps_addends_in_place = not self.target.has_addends
        self._site = Site()
        self._warned = {layout.symbols.get(name): text for name, text in reference_warnings.items()}

    def write_program(self) -> None:
        """Everything but the sections that only describe the program."""
        for output in self.layout.present():
            if _holds_inputs(self.layout, output):
                self._write_script_bytes(output)
        for section in stored_sections(self.layout, described=False):
            self._write(section)

    def _write_script_bytes(self, output: OutputSection) -> None:
        """Fill, and data such as LONG(x)."""
        view = self._view[output.file_offset : output.file_offset + output.size]
        for offset, size, pattern in output.gaps:
            if any(pattern):
                view[offset : offset + size] = (pattern * (size // len(pattern) + 1))[:size]
        for statement in output.body:
            if isinstance(statement, Datum):
                value = statement.value & (1 << 8 * statement.size) - 1
                view[statement.offset : statement.offset + statement.size] = value.to_bytes(statement.size, "little")

    def copy(self, section: InputSection) -> None:
        if self._paired_types and section.relocation_table and section.file.has_relocation(section, self._paired_types):
            self.target.fill_in_pairs(section)
        start = section.file_offset
        self._view[start : start + section.size] = section.contents()

    def _write(self, section: InputSection) -> None:
        self.copy(section)
        if self._is_partial:
            return
        self.apply(section, section.relocations())
        if section.name.startswith((".ctors", ".dtors")) and section.output and section.output.name in _ARRAYS:
            start = section.file_offset
            _reverse_words(self._view[start : start + section.size], self.target.width.word_size)

    def finish(self) -> None:
        """Lets the image grow again."""
        self._view.release()

    def apply(self, section: InputSection, relocations: list[Relocation]) -> None:
        file, kinds, site, image = section.file, self.kinds, self._site, self.image
        keeps_addends_in_place = self._keeps_addends_in_place
        base, start, size = section.vma, section.file_offset, section.size
        site.section = section
        for offset, number, index, addend in relocations:
            kind = kinds[number]
            if kind is None:
                detail = f"relocation type {number} is not one that ldtool supports"
                self.problems.append(Problem("other", section, offset, index, detail=detail))
                continue
            field = kind.field
            if offset + field.size > size:
                raise file.damaged(f"a relocation at {offset:#x} lies outside {section.name}")
            site.word = word = load(image, start + offset, field.size)
            if keeps_addends_in_place and field.decode:
                addend += field.decode(word)
            site.symbol = symbol = file.symbol(index)
            home = symbol.section
            if home is None or home.is_discarded:
                home = stand_in_for(symbol, section, offset, index, self.problems)
                if home is None and symbol.section:
                    cleared = word & ~field.mask | (field.mask & 1 if section.name == ".debug_ranges" else 0)
                    store(image, start + offset, field.size, cleared)
                    continue
            if home is None:
                site.S = 0
            elif home.edit is None:
                site.S = home.vma + symbol.value
            elif symbol.type == c.STT_SECTION and home.edit.moves_addends:
                site.S, addend = home.edit.address(symbol.value + addend), 0
            else:
                site.S = home.edit.address(symbol.value)
            if symbol.type == c.STT_GNU_IFUNC:
                name = symbol.name or file.symbol_name(index)
                detail = f"{name} is an indirect function, which ldtool does not support"
                self.problems.append(Problem("other", section, offset, 0, detail=detail))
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
            store(image, start + offset, field.size, word)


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
