"""An input file, with the state that one link gives its sections and symbols."""

from __future__ import annotations

from typing import Final

from librt.strings import read_u32_le

from ldtool.diagnostics import LdtoolError, Span
from ldtool.elf import constants as c
from ldtool.elf.file import (
    ABSOLUTE,
    ALIGN,
    ENTRY_SIZE,
    FLAGS,
    INFO,
    LINK,
    SIZE,
    TYPE,
    ElfFile,
    RelocationTable,
    SymbolColumns,
)
from ldtool.elf.structs import SymbolRow
from ldtool.link.sections import DEBUG, Group, InputSection, OutputSection, Relocation
from ldtool.script import syntax

# A symbol's states, weakest first.
MENTIONED: Final = 0
WEAK_UNDEFINED: Final = 1
UNDEFINED: Final = 2
WEAK: Final = 3
COMMON: Final = 4
DEFINED: Final = 5

_NO_SYMBOLS: Final = SymbolColumns(b"", 32)


class Symbol:
    """A global symbol, or a local one that a relocation names. A common symbol's value is its alignment."""

    __slots__ = (
        "file", "has_known_mode", "is_from_object", "is_from_script", "is_local", "is_seen_outside_bitcode", "is_used",
        "mode_bit", "name", "other", "section", "size", "state", "type", "value", "walk",
    )  # fmt: skip

    def __init__(self, name: str) -> None:
        self.name = name
        self.state: int = MENTIONED
        self.file: ObjectFile | None = None  # that defines it, or else that first needed it
        self.section: InputSection | None = None
        self.value = 0
        self.size = 0
        self.type: int = c.STT_NOTYPE
        self.other = 0
        self.mode_bit = 0  # set in a pointer to the function, but no part of its address: Thumb's
        self.has_known_mode = True  # false for an object's labels that are not marked as functions
        self.is_local = False
        self.is_used = False  # by a section that garbage collection kept
        self.is_seen_outside_bitcode = False
        self.is_from_object = False  # an object defined it, even if a script has since
        self.is_from_script = False
        self.walk = -1  # the walk over the script that last assigned it

    @property
    def is_defined(self) -> bool:
        return self.section is not None

    @property
    def is_live(self) -> bool:
        return self.section is not None and not self.section.is_discarded

    @property
    def vma(self) -> int:
        return self.section.address(self.value) if self.section else 0

    def define(self, section: InputSection, value: int) -> Symbol:
        self.state, self.section, self.value = DEFINED, section, value
        return self

    def hide(self) -> None:
        self.is_local = True
        self.other = self.other & ~3 | c.STV_HIDDEN


class ObjectFile:
    """A relocatable object, or, with no `elf`, a holder for sections that come from elsewhere."""

    def __init__(self, path: str, elf: ElfFile | None = None, archive: str = "", mode_mask: int = 0) -> None:
        self.path = path  # of a member: its name in the archive
        self.archive = archive
        self.elf = elf
        self.mode_mask = mode_mask
        self.sections: list[InputSection] = []
        self.numbered: list[InputSection | None] = []
        self.groups: list[Group] = []
        self.symbols: list[Symbol | None] = [None]  # by index; a local one is made when it is first asked for
        self.first_global = 1
        self.symbol_table = 0
        self.own_symbols: list[Symbol] = []  # local ones that the linker made, for the output's table
        self.first_section_id = 0  # see gnu_order
        self.is_bitcode = False  # claimed by the LTO plugin
        self.gives_only_symbols = False
        self.columns = _NO_SYMBOLS
        self._rows: list[SymbolRow] | None = None
        self._indexes_by_section: dict[int, list[int]] = {}
        if elf:
            self._read_sections(elf)

    def __str__(self) -> str:
        return self.elf.name if self.elf else f"{self.archive}({self.path})" if self.archive else self.path

    def damaged(self, cause: str) -> LdtoolError:
        return LdtoolError(f"{self} is damaged: {cause}")

    def _read_sections(self, elf: ElfFile) -> None:
        self.symbol_table = table = elf.find_type(c.SHT_SYMTAB)
        names = [elf.field(number, LINK) for number in (0, table) if elf.section_count] + [elf.header.names_index]
        file_size = len(elf.data)
        notable: list[int] = []  # the sections that say something about others
        for number, name in enumerate(elf.section_names):
            kind, section = elf.field(number, TYPE), None
            if kind in (c.SHT_REL, c.SHT_RELA):
                notable.append(number)
            elif kind == c.SHT_CREL:
                raise LdtoolError(f"{self} has compact relocations, in {name}", help="compile without -Wa,--crel")
            elif not (
                kind in (c.SHT_NULL, c.SHT_SYMTAB, c.SHT_SYMTAB_SHNDX) or (kind == c.SHT_STRTAB and number in names)
            ):
                flags, size, align = elf.field(number, FLAGS), elf.field(number, SIZE), elf.field(number, ALIGN)
                if size > file_size and kind != c.SHT_NOBITS:
                    raise self.damaged(f"section {name} is larger than the file")
                section = InputSection(self, number, name, kind, flags, size, align, elf.field(number, ENTRY_SIZE))
                self.sections.append(section)
                if kind == c.SHT_GROUP or flags & (c.SHF_LINK_ORDER | c.SHF_COMPRESSED):
                    notable.append(number)
            self.numbered.append(section)
        if table:
            self.columns = elf.symbol_columns(table)
            self.first_global = min(elf.field(table, INFO), self.columns.count)
            self.symbols = [None] * self.first_global
        if elf.header.type == c.ET_REL:
            self._connect_sections(elf, notable)

    def _connect_sections(self, elf: ElfFile, notable: list[int]) -> None:
        for number in notable:
            section = self.numbered[number]
            if section is None:
                if elf.field(number, SIZE):
                    self.section(elf.field(number, INFO)).relocation_table = number
            elif section.type == c.SHT_GROUP:
                self._read_group(elf, section)
            elif section.flags & c.SHF_COMPRESSED:
                size, align = elf.uncompressed_shape(number)
                section.size, section.original_size, section.align = size, size, align & -align or 1
            elif link := elf.field(number, LINK):
                section.linked_to = self.section(link)
        for section in self.sections:
            if section.traits & DEBUG and section.name.startswith(".zdebug"):
                stored = elf.stored(section.number)
                section.name = "." + section.name[2:]
                section.replace(bytes(elf.inflate(section.number, stored[12:], int.from_bytes(stored[4:12], "big"))))

    def _read_group(self, elf: ElfFile, header: InputSection) -> None:
        words, index = elf.table(header.number, 4).tobytes(), elf.field(header.number, INFO)
        if not words or index >= self.columns.count:
            raise self.damaged(f"section group {header.number} is empty or has no signature")
        group = header.heads = Group(header, self.symbol_name(index), index, bool(words[0] & c.GRP_COMDAT))
        for at in range(4, len(words), 4):
            member: int = read_u32_le(words, at)
            if member < len(self.numbered) and (section := self.numbered[member]):
                section.group = group
                group.members.append(section)
        self.groups.append(group)

    def section(self, number: int) -> InputSection:
        if number == ABSOLUTE:
            return ABSOLUTE_SECTION
        section = self.numbered[number] if 0 <= number < len(self.numbered) else None
        if section is None:
            raise self.damaged(f"it refers to section {number & 0xFFFFFFFF}, which it does not have")
        return section

    def add_section(self, name: str, type: int, flags: int, align: int, entry_size: int = 0) -> InputSection:
        """An empty section of the linker's own making. Scripts place it as they place this file's others."""
        section = InputSection(self, 0, name, type, flags, 0, align, entry_size)
        section.replace(b"", [])
        section.is_synthetic = True
        self.sections.append(section)
        return section

    @property
    def rows(self) -> list[SymbolRow]:
        if self._rows is None:
            self._rows = self.columns.rows()
        return self._rows

    def rows_in(self, section: InputSection) -> list[SymbolRow]:
        """The symbols that one of its sections defines."""
        if not self._indexes_by_section:
            for index, number in enumerate(self.columns.sections):
                self._indexes_by_section.setdefault(number, []).append(index)
        indexes = self._indexes_by_section.get(section.number, []) if section.number else []
        return [self.columns.row(index) for index in indexes]

    def global_rows(self) -> list[SymbolRow]:
        return self.columns.rows(self.first_global)

    def names(self, rows: list[SymbolRow]) -> list[str]:
        return self.names_at([row[0] for row in rows])

    def names_at(self, offsets: list[int]) -> list[str]:
        return self.elf.strings(self.elf.field(self.symbol_table, LINK), offsets) if self.elf and offsets else []

    def name_table(self) -> bytes:
        return self.elf.string_table(self.elf.field(self.symbol_table, LINK)) if self.elf and self.symbol_table else b""

    def symbol_name(self, index: int) -> str:
        """The name as the file has it; a section symbol goes by its section's."""
        if index >= self.columns.count:
            return self.symbol(index).name
        row = self.columns.row(index)
        return self.section(row[5]).name if row[3] & 15 == c.STT_SECTION and row[5] else self.names([row])[0]

    def symbol(self, index: int) -> Symbol:
        """The symbol that a relocation's index stands for. A local one has no name: see `symbol_name`."""
        if index >= len(self.symbols):
            raise self.damaged(f"a relocation refers to symbol {index}, but there are only {len(self.symbols)}")
        symbol = self.symbols[index]
        if symbol is None:
            symbol = self.symbols[index] = Symbol("")
            symbol.is_local = True
            row = self.columns.row(index) if index else (0, 0, 0, 0, 0, ABSOLUTE)
            if row[5] == c.SHN_UNDEF:
                symbol.state = UNDEFINED
            else:
                self.take_definition(symbol, row, self.section(row[5]), DEFINED)
        return symbol

    def take_definition(self, symbol: Symbol, row: SymbolRow, section: InputSection, state: int) -> None:
        symbol.state, symbol.file, symbol.section, symbol.size = state, self, section, row[2]
        symbol.type = kind = row[3] & 15
        symbol.has_known_mode = kind == c.STT_FUNC
        symbol.mode_bit = row[1] & self.mode_mask if kind == c.STT_FUNC else 0
        symbol.value = row[1] - symbol.mode_bit

    def add_symbol(self, symbol: Symbol) -> int:
        """An index by which relocations of the linker's own making can name `symbol`."""
        self.symbols.append(symbol)
        return len(self.symbols) - 1

    def read_contents(self, section: InputSection) -> bytes | memoryview:
        if section.type == c.SHT_NOBITS or not self.elf:
            return bytes(section.size)
        return self.elf.contents(section.number)

    def relocation_table(self, section: InputSection) -> RelocationTable:
        assert self.elf
        return self.elf.relocation_table(section.relocation_table)

    def relocation_count(self, section: InputSection) -> int:
        number = section.relocation_table
        return self.elf.field(number, SIZE) // (self.elf.field(number, ENTRY_SIZE) or 8) if self.elf and number else 0

    def read_relocations(self, section: InputSection) -> list[Relocation]:
        table = self.relocation_table(section)
        return [table.entry(index * table.step) for index in range(len(table.data) // table.step)]

    def referenced_indexes(self, section: InputSection) -> set[int]:
        """The symbols that a section's relocations name."""
        return {relocation[2] for relocation in self.peek_at_relocations(section)}

    def peek_at_relocations(self, section: InputSection) -> list[Relocation]:
        """Decoding a debug section's for good would cost it the fast path."""
        is_bulk = section.traits & DEBUG and section.relocation_table and not section.has_decoded_relocations
        return self.read_relocations(section) if is_bulk else section.relocations()

    def has_relocation(self, section: InputSection, types: bytes) -> bool:
        """Whether the section's table in the file has one of those types."""
        present = self.relocation_table(section).types()
        return any(number in present for number in types)


def owner_of_new_sections(files: list[ObjectFile]) -> ObjectFile | None:
    """The first file with sections that is neither raw data nor bitcode. It may be the target's own."""
    return next((file for file in files if file.sections and (file.elf or not file.numbered)), None)


NOWHERE: Final = Span("", 0)
_SCRIPT: Final = ObjectFile("the linker script")


def new_output_section(script: syntax.OutputSection) -> OutputSection:
    return OutputSection(script, InputSection(_SCRIPT, 0, script.name, c.SHT_NULL, 0, 0, 1, 0))


# Absolute symbols are offsets into this, which is at 0.
ABSOLUTE_SECTION: Final = new_output_section(syntax.OutputSection("*ABS*", (), NOWHERE)).start
