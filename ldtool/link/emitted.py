"""Relocations that are passed on, for -r and --emit-relocs."""

from __future__ import annotations

from struct import pack

from ldtool.elf import constants as c
from ldtool.link.file_offsets import is_stored
from ldtool.link.layout import Layout
from ldtool.link.objects import ABSOLUTE_SECTION, ObjectFile
from ldtool.link.relocating import Problem, stand_in_for
from ldtool.link.sections import DEBUG, InputSection, OutputSection
from ldtool.link.symbol_table import OutputSymbols
from ldtool.link.target import OutOfRange, Unrelocatable


def relocated_inputs(output: OutputSection) -> list[InputSection]:
    sections = output.inputs() if is_stored(output) else []
    return [section for section in sections if not section.is_synthetic and section.relocations()]


def locals_in_use(layout: Layout) -> dict[ObjectFile, set[int]]:
    wanted: dict[ObjectFile, set[int]] = {}
    for output in layout.present():
        for section in relocated_inputs(output):
            wanted.setdefault(section.file, set()).update(section.file.referenced_indexes(section))
    for file in layout.files:
        wanted.setdefault(file, set()).update(g.symbol_index for g in file.groups if not g.header.is_discarded)
    return wanted


class Emitter:
    def __init__(self, layout: Layout, symbols: OutputSymbols, image: bytearray, problems: list[Problem]) -> None:
        self.target = layout.target
        self.is_partial = layout.options.relocatable
        self.symbols = symbols
        self.image = image
        self.problems = problems

    def symbol_index(self, file: ObjectFile, index: int) -> int:
        symbol = file.symbol(index)
        if symbol.type == c.STT_SECTION and symbol.section and symbol.section.output:
            return self.symbols.of_section.get(symbol.section.output, 0)
        return self.symbols.of_symbol.get(symbol) or self.symbols.of_local.get((file, index), 0)

    def table(self, output: OutputSection) -> bytes:
        width = self.target.width
        words: list[int] = []
        for section in relocated_inputs(output):
            base = section.offset if self.is_partial else section.vma
            for offset, number, index, addend in section.relocations():
                if entry := self._entry(output, section, offset, number, index, addend):
                    words += [base + offset, entry[1] << width.symbol_shift | entry[0]]
                    words += entry[2:] if self.target.has_addends else ()
        return width.pack_words(words)

    def _entry(
        self, output: OutputSection, section: InputSection, offset: int, number: int, index: int, addend: int
    ) -> tuple[int, int, int] | None:
        """The relocation's type, symbol and addend in the output."""
        symbol = section.file.symbol(index)
        home = symbol.section
        if home and home.is_discarded:
            home = stand_in_for(symbol, section, offset, index, self.problems if self.is_partial else [])
            if home is None:
                self._rewrite(output, section, offset, number, None)
                return None if self.is_partial and section.traits & DEBUG else (0, 0, 0)
        known = self.symbols.of_symbol.get(symbol) or self.symbols.of_local.get((section.file, index))
        if known or home is None or home is ABSOLUTE_SECTION or home.output is None:
            return number, known or 0, addend
        # A section symbol: it becomes the output section's, and the addend takes up the difference.
        if home.edit and home.edit.moves_addends and self.target.has_addends:
            return number, self.symbols.of_section.get(home.output, 0), home.address(addend) - home.output.vma
        distance = home.vma + symbol.value - home.output.vma
        if not self.target.has_addends:
            self._rewrite(output, section, offset, number, distance)
        return number, self.symbols.of_section.get(home.output, 0), addend + distance

    def _rewrite(
        self, output: OutputSection, section: InputSection, offset: int, number: int, step: int | None
    ) -> None:
        """Adds `step` to the addend that is kept in a section's bytes, or clears it."""
        kind = self.target.kinds.get(number)
        if not self.is_partial or step == 0:
            return
        if kind is None or offset + kind.field.size > section.size:
            detail = f"relocation type {number} is not one that ldtool supports, or lies outside its section"
            self.problems.append(Problem("other", section, offset, 0, detail=detail))
            return
        field, start = kind.field, output.file_offset + section.offset + offset
        word = int.from_bytes(self.image[start : start + field.size], "little")
        if step is None:
            word = word & ~field.mask | (section.name == ".debug_ranges" and field.mask & 1)
        elif field.decode:
            addend = field.decode(word) + step
            try:
                word = field.encode(word, addend)
                if (field.decode(word) - addend) % (1 << 32):
                    raise OutOfRange("what the instruction can keep as an addend")
            except OutOfRange as limit:
                self.problems.append(Problem("range", section, offset, 0, kind.name, str(limit), step))
            except Unrelocatable as reason:
                self.problems.append(Problem("other", section, offset, 0, kind.name, str(reason)))
        self.image[start : start + field.size] = word.to_bytes(field.size, "little")


def group_contents(header: InputSection, tables: dict[OutputSection, int]) -> tuple[bytes, int]:
    """A section group's words, with its members' new numbers, and its signature's index in its own file."""
    group = header.heads
    assert group
    outputs = [member.output for member in group.members if member.output and not member.output.is_removed]
    numbers = [number for output in outputs for number in (output.number, tables.get(output)) if number]
    return pack(f"<{len(numbers) + 1}I", c.GRP_COMDAT * group.is_comdat, *numbers), group.symbol_index
