"""The global symbol table: which definition of each name wins."""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.elf import file as elf_file
from ldtool.elf.structs import SymbolRow
from ldtool.link.gnu_order import in_hash_order
from ldtool.link.objects import (
    ABSOLUTE_SECTION,
    COMMON,
    DEFINED,
    MENTIONED,
    UNDEFINED,
    WEAK,
    WEAK_UNDEFINED,
    ObjectFile,
    Symbol,
)
from ldtool.link.options import LinkOptions
from ldtool.link.report import Report
from ldtool.link.sections import InputSection, align_up


class SymbolTable:
    def __init__(self, options: LinkOptions, report: Report) -> None:
        self.options = options
        self.report = report
        self.by_name: dict[str, Symbol] = {}
        self.needed: list[Symbol] = []  # each as it became undefined or common: what archives are searched for
        self.duplicates: list[tuple[Symbol, ObjectFile, InputSection, int]] = []  # and where the second one is
        self.commons: list[Symbol] = []  # in the order in which they were given room
        self.replaces_bitcode = False  # from when the LTO plugin's objects arrive
        self.wrapped = {name: "__wrap_" + name for name in options.wrapped}
        self.wrapped |= {"__real_" + name: name for name in options.wrapped}

    def get(self, name: str) -> Symbol | None:
        return self.by_name.get(name)

    def mention(self, name: str) -> Symbol:
        return self.by_name.get(name) or self.by_name.setdefault(name, Symbol(name))

    def need(self, name: str) -> Symbol:
        """A reference from the command line or a script."""
        symbol = self.mention(name)
        if symbol.state == MENTIONED:
            symbol.state = UNDEFINED
            self.needed.append(symbol)
        return symbol

    def add(self, file: ObjectFile, names: list[str], rows: list[SymbolRow]) -> None:
        """Takes in a file's global symbols."""
        by_name, wrapped = self.by_name, self.wrapped
        for position, name in enumerate(names):
            row = rows[position]
            number, binding = row[5], row[3] >> 4
            if binding == c.STB_LOCAL:
                file.symbols.append(None)
                continue
            if wrapped and not number:
                name = wrapped.get(name, name)
            symbol = by_name.get(name)
            if symbol is None:
                symbol = by_name[name] = Symbol(name)
            file.symbols.append(symbol)
            if row[4] & 3 and not 0 < symbol.other & 3 < row[4] & 3:
                symbol.other = symbol.other & ~3 | row[4] & 3
            if number == elf_file.COMMON:
                self._add_common(symbol, file, row)
            elif number and not (section := file.section(number)).is_discarded:
                self._add_definition(symbol, file, row, section, WEAK if binding == c.STB_WEAK else DEFINED)
            else:
                state = WEAK_UNDEFINED if binding == c.STB_WEAK else UNDEFINED
                if symbol.section is None and not symbol.type:
                    symbol.type = row[3] & 15  # -r must pass on that a reference is thread-local
                if symbol.state < state:
                    symbol.state, symbol.file = state, file
                    if state == UNDEFINED:
                        self.needed.append(symbol)
        if self.options.traced_symbols:
            self._trace(file, names, rows)

    def _gives_way(self, symbol: Symbol) -> bool:
        """A script has its say again later; bitcode only stands in for the code compiled from it."""
        return symbol.is_from_script or (self.replaces_bitcode and symbol.file is not None and symbol.file.is_bitcode)

    def _add_definition(
        self, symbol: Symbol, file: ObjectFile, row: SymbolRow, section: InputSection, state: int
    ) -> None:
        if symbol.state < state or self._gives_way(symbol):
            if symbol.state == COMMON and self.options.warn_common:
                self.report.warn(f"the definition of {symbol.name} in {file} overrides a common one in {symbol.file}")
            file.take_definition(symbol, row, section, state)
            symbol.other |= row[4] & ~3
            symbol.is_from_object, symbol.is_from_script = True, False
        elif state == DEFINED and not self.options.allow_multiple_definitions:
            is_same_constant = (
                section is symbol.section is ABSOLUTE_SECTION and symbol.value + symbol.mode_bit == row[1]
            )
            if not (is_same_constant or file.gives_only_symbols or (symbol.file and symbol.file.gives_only_symbols)):
                self.duplicates.append((symbol, file, section, row[1] & ~file.mode_mask))

    def _add_common(self, symbol: Symbol, file: ObjectFile, row: SymbolRow) -> None:
        align, size = 1 << (max(row[1], 1) - 1).bit_length(), row[2]
        if symbol.state >= COMMON and self.options.warn_common and not symbol.is_from_script:
            self.report.warn(f"{symbol.name} is common in {file}, and is also defined in {symbol.file}")
        if symbol.state < COMMON or self._gives_way(symbol):
            symbol.state, symbol.file, symbol.section, symbol.value, symbol.size = COMMON, file, None, align, size
            symbol.type = c.STT_TLS if row[3] & 15 == c.STT_TLS else c.STT_OBJECT
            symbol.mode_bit, symbol.has_known_mode = 0, False
            symbol.is_from_object, symbol.is_from_script = True, False
            self.needed.append(symbol)
        elif symbol.state == COMMON:
            symbol.value = max(symbol.value, align)
            if size > symbol.size:
                symbol.file, symbol.size = file, size
        if symbol.file is file and not file.is_bitcode:
            _common_section(file, row[3] & 15 == c.STT_TLS)

    def _trace(self, file: ObjectFile, names: list[str], rows: list[SymbolRow]) -> None:
        for name, row in zip(names, rows, strict=True):
            if name in self.options.traced_symbols:
                self.report.logged.append(f"{file}: {'definition of' if row[5] else 'reference to'} {name}")

    def in_gnu_order(self, symbols: list[Symbol]) -> list[Symbol]:
        return [self.by_name[name] for name in in_hash_order((symbol.name for symbol in symbols), self.by_name)]

    def allocate_commons(self) -> None:
        """Gives each common symbol room in the COMMON section of the file with its largest declaration."""
        commons = self.in_gnu_order([symbol for symbol in self.needed if symbol.state == COMMON])
        if self.options.sort_common == "descending":
            commons.sort(key=lambda symbol: -min(symbol.value, 16))
        elif self.options.sort_common:
            commons.sort(key=lambda symbol: min(symbol.value, 32))
        for symbol in commons:
            assert symbol.file
            section = _common_section(symbol.file, symbol.type == c.STT_TLS)
            section.align = max(section.align, symbol.value)
            symbol.define(section, align_up(section.size, symbol.value))
            section.size = section.original_size = symbol.value + symbol.size
            section.is_discarded = section.is_excluded = symbol.file.is_bitcode
        self.commons = commons


def _common_section(file: ObjectFile, is_thread_local: bool) -> InputSection:
    name = ".tcommon" if is_thread_local else "COMMON"
    for section in file.sections[-2:]:
        if section.name == name and not section.number:
            return section
    flags = c.SHF_ALLOC | c.SHF_WRITE | (c.SHF_TLS if is_thread_local else 0)
    file.sections.append(InputSection(file, 0, name, c.SHT_NOBITS, flags, 0, 1, 0))
    return file.sections[-1]
