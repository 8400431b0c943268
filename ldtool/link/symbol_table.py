"""The output's symbol table."""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.elf.file import ABSOLUTE
from ldtool.elf.file import COMMON as COMMON_INDEX
from ldtool.elf.structs import SymbolRow
from ldtool.elf.writer import StringTable
from ldtool.link.layout import Layout
from ldtool.link.objects import ABSOLUTE_SECTION, COMMON, MENTIONED, WEAK, WEAK_UNDEFINED, ObjectFile, Symbol
from ldtool.link.sections import InputSection, OutputSection
from ldtool.link.symbol_homes import neighbours_of_removed, stand_in

_TEMPORARY_PREFIXES: Final = (".L", "..", "_.L_")


def _is_label(names: bytes, at: int) -> bool:
    return at + 1 < len(names) and names[at] == ord(".") and names[at + 1] == ord("L")


class OutputSymbols:
    """Local symbols come first, as ELF requires. `wanted` lists the local ones that emitted relocations name."""

    def __init__(self, layout: Layout, wanted: dict[ObjectFile, set[int]] | None) -> None:
        self.layout = layout
        self.options = layout.options
        self.mask = layout.target.width.mask
        self.wanted = wanted
        self.is_stripped = layout.options.strip == "all"  # then only what emitted relocations name is listed
        self.is_partial = layout.options.relocatable
        self.neighbours = neighbours_of_removed(layout.plan.sections)
        self.names = StringTable()
        self.rows: list[SymbolRow] = [(0, 0, 0, 0, 0, 0)]
        self.of_section: dict[OutputSection, int] = {}
        self.of_local: dict[tuple[ObjectFile, int], int] = {}
        self.of_symbol: dict[Symbol, int] = {}
        for output in layout.present():
            if output.type != c.SHT_GROUP:
                self.of_section[output] = len(self.rows)
                self.rows.append(
                    (0, 0 if self.is_partial else output.vma & self.mask, 0, c.STT_SECTION, 0, output.number)
                )
        for file in layout.files:
            self._add_locals(file)
        listed = [symbol for symbol in layout.symbols.by_name.values() if self._is_listed(symbol)]
        if self.is_stripped and wanted is not None:
            named = {file.symbol(index) for file, indexes in wanted.items() for index in indexes}
            listed = [symbol for symbol in listed if symbol in named]
        hidden = [symbol for symbol in listed if symbol.is_local and symbol.is_defined]
        if hidden and any(row[3] & 15 == c.STT_FILE for row in self.rows):
            self.rows.append((0, 0, 0, c.STT_FILE, 0, ABSOLUTE))  # so that they do not seem to be the last file's
        for symbol in hidden:
            self._add(symbol, c.STB_LOCAL)
        for file in layout.files if self.options.discard_locals != "all" and not self.is_stripped else ():
            for symbol in file.own_symbols:
                self._add(symbol, c.STB_LOCAL)
        self.first_global = len(self.rows)
        for symbol in listed:
            if not (symbol.is_local and symbol.is_defined):
                self._add(symbol, c.STB_WEAK if symbol.state in (WEAK, WEAK_UNDEFINED) else c.STB_GLOBAL)

    def _is_listed(self, symbol: Symbol) -> bool:
        if symbol.section:
            return not symbol.section.is_discarded
        if symbol.state == MENTIONED or (symbol.file and symbol.file.is_bitcode):
            return False
        if symbol.file and self.wanted is None and symbol.state != COMMON:
            return False  # no relocation is left to need it
        return symbol.is_used or not self.options.gc_sections

    def _place(self, section: InputSection, address: int, kind: int) -> tuple[int, int]:
        """A symbol's value and section number."""
        output = section.output
        if output and output.is_removed:
            output = stand_in(output, self.neighbours[output], address)
        if output is None or section is ABSOLUTE_SECTION:
            return address & self.mask, ABSOLUTE
        if self.is_partial:
            address -= output.vma
        elif kind == c.STT_TLS and self.layout.first_thread_section:
            address -= self.layout.first_thread_section.vma
        return address & self.mask, output.number

    def row(self, symbol: Symbol, binding: int, name: int) -> SymbolRow:
        section, size = symbol.section, symbol.size
        if section:
            value, number = self._place(section, symbol.vma | symbol.mode_bit, symbol.type)
            size = section.edit.size(symbol.value, size) if section.edit else size
        else:
            value, number = (symbol.value & self.mask, COMMON_INDEX) if symbol.state == COMMON else (0, c.SHN_UNDEF)
        other = symbol.other & ~3 if binding == c.STB_LOCAL else symbol.other
        return name, value, size, binding << 4 | symbol.type, other, number

    def _add(self, symbol: Symbol, binding: int) -> None:
        if self.wanted is not None:
            self.of_symbol[symbol] = len(self.rows)
        self.rows.append(self.row(symbol, binding, self.names.add(symbol.name)))

    def _add_locals(self, file: ObjectFile) -> None:
        if file.gives_only_symbols or all(section.is_discarded for section in file.sections):
            return
        options, target = self.options, self.layout.target
        wanted = self.wanted.get(file, set()) if self.wanted else set()
        discard = options.discard_locals or ("temporary" if target.drops_temporary_symbols else "")
        homes = [
            None if s is None or s.is_discarded or not s.output or s.output.is_removed else s for s in file.numbered
        ]
        # Code that the linker may shorten keeps every label: most symbols are those, so they go before any is decoded.
        names = file.name_table() if discard == "temporary" and not wanted else b""
        table, count = file.columns, len(homes)
        indexes = [
            index
            for index, number in enumerate(table.sections[: file.first_global])
            if (number == ABSOLUTE or (0 < number < count and homes[number] is not None))
            and table.infos[index] & 15 != c.STT_SECTION
            and not (names and _is_label(names, table.name(index)))
        ]
        has_file_symbol = False
        for position, name in enumerate(file.names_at([table.name(index) for index in indexes])):
            index = indexes[position]
            _, value, size, info, other, number = table.row(index)
            home = ABSOLUTE_SECTION if number == ABSOLUTE else homes[number]
            assert home
            if index in wanted:
                self.of_local[file, index] = len(self.rows) + (not has_file_symbol and info & 15 != c.STT_FILE)
            elif self.is_stripped:
                continue
            elif discard == "all":
                if not (self.is_partial and target.is_mapping_symbol(name)):
                    continue
            elif name.startswith(_TEMPORARY_PREFIXES) and (discard == "temporary" or (not discard and home.edit)):
                continue
            if not has_file_symbol and info & 15 != c.STT_FILE:
                self.rows.append((self.names.add(file.path.rpartition("/")[2]), 0, 0, c.STT_FILE, 0, ABSOLUTE))
            has_file_symbol = True
            mode_bit = value & file.mode_mask if info & 15 == c.STT_FUNC else 0
            size = home.edit.size(value, size) if home.edit else size
            value, number = self._place(home, home.address(value - mode_bit) | mode_bit, info & 15)
            self.rows.append((self.names.add(name), value, size, info, other, number))
