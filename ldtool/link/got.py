"""The global offset table, through which position-independent code finds its data."""

from __future__ import annotations

from typing import Final

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, InputSection
from ldtool.link.symbols import SymbolTable
from ldtool.link.target import Target

# In the order in which one symbol's entries are laid out. "module" is shared by all symbols.
ENTRY_WORDS: Final = {"address": 1, "module and offset": 2, "thread offset": 1, "module": 2}
_WRITABLE: Final = c.SHF_ALLOC | c.SHF_WRITE


class Got:
    def __init__(self, target: Target, symbols: SymbolTable) -> None:
        self.target = target
        self.symbols = symbols
        self.owner: ObjectFile | None = None  # the file that the linker's own sections are added to
        self.table: InputSection | None = None
        self.plt_table: InputSection | None = None
        self.relocations: InputSection | None = None
        self.entries: dict[tuple[Symbol | None, str], int] = {}  # to offsets in `table`
        self.lazy_binder = 0  # where each PLT slot leads at first
        self._plt_slots = 0

    def create(self, owner: ObjectFile) -> None:
        if self.table:
            return
        word = self.target.width.word_size
        self.relocations = add_relocation_section(owner, ".got", self.target)
        self.table = owner.add_section(".got", c.SHT_PROGBITS, _WRITABLE, word, word)
        self.plt_table = owner.add_section(".got.plt", c.SHT_PROGBITS, _WRITABLE, word, word)
        home = self.table if self.target.got_headers(0)[0] else self.plt_table
        define_table_symbol(self.symbols, "_GLOBAL_OFFSET_TABLE_", home)

    def scan(self, files: list[ObjectFile]) -> None:
        """Finds out what needs an entry. Local symbols come first, file by file."""
        needs = {number: kind.got_entry for number, kind in self.target.kinds.items() if kind.got_entry}
        types = bytes(needs)
        wanted: dict[Symbol | None, set[str]] = {}
        local: list[Symbol | None] = []
        has_target_sections = False
        for file in files:
            indexes = set()
            for section in file.sections:
                if not section.relocation_table or not section.traits & ALLOCATED or section.is_discarded:
                    continue
                self.owner = self.owner or file
                if not has_target_sections:
                    self.target.add_sections(self.owner)
                    has_target_sections = True
                if not file.has_relocation(section, types):
                    continue
                for _, number, index, _ in section.relocations():
                    if number not in needs or (index < file.first_global and self.target.kinds[number].spares_locals):
                        continue
                    self.create(self.owner)
                    if (entry := needs[number]) != "table":
                        wanted.setdefault(None if entry == "module" else file.symbol(index), set()).add(entry)
                        indexes.add(index)
            local += [file.symbol(index) for index in sorted(indexes) if index < file.first_global]
        shared = [symbol for symbol in wanted if symbol and symbol.name]
        self._lay_out([*local, None, *self.symbols.in_gnu_order(shared)], wanted)

    def _lay_out(self, order: list[Symbol | None], wanted: dict[Symbol | None, set[str]]) -> None:
        if not self.table or not self.plt_table:
            return
        word = self.target.width.word_size
        header, plt_header = self.target.got_headers(0)
        size = len(header) * word
        for symbol in order:
            for entry, words in ENTRY_WORDS.items():
                if entry in wanted.get(symbol, ()):
                    self.entries[symbol, entry] = size
                    size += words * word
        self.table.replace(bytes(size))
        if self.entries or not header:
            self.plt_table.replace(bytes(len(plt_header) * word))

    def add_plt_slots(self, count: int) -> None:
        assert self.plt_table
        self._plt_slots = count
        self.plt_table.size += count * self.target.width.word_size

    def plt_slot(self, position: int) -> int:
        assert self.plt_table
        return self.plt_table.vma + self.plt_table.size - (self._plt_slots - position) * self.target.width.word_size

    def address(self, symbol: Symbol, entry: str) -> int:
        offset = self.entries.get((None if entry == "module" else symbol, entry))
        return self.table.vma + offset if self.table and offset is not None else 0

    def finish(self) -> None:
        if not self.table or not self.plt_table:
            return
        if self.entries and self.table.is_discarded:
            hint = "place .got and .got.plt in an output section, or compile without -fPIC"
            raise LdtoolError("the script discards .got, but position-independent code needs it", help=hint)
        dynamic = self.symbols.get("_DYNAMIC") if self.symbols.options.pie else None
        words, plt_words = self.target.got_headers(dynamic.vma if dynamic else 0)
        for symbol, entry in self.entries:
            if symbol is None:
                words += [1, 0]
            elif entry == "address":
                words.append(symbol.vma | symbol.mode_bit)
            else:
                from_pointer, in_module = self.target.thread_offsets(symbol.vma)
                words += [from_pointer] if entry == "thread offset" else [1, in_module]
        self.table.replace(self.target.width.pack_words(words))
        if self.plt_table.size:
            self.plt_table.replace(self.target.width.pack_words(plt_words + [self.lazy_binder] * self._plt_slots))


def add_relocation_section(owner: ObjectFile, name: str, target: Target) -> InputSection:
    """A section for the dynamic relocations of section `name`."""
    prefix, kind, record = target.width.relocation_format(target.has_addends)
    return owner.add_section(prefix + name, kind, c.SHF_ALLOC, target.width.word_size, record.size)


def define_table_symbol(symbols: SymbolTable, name: str, section: InputSection) -> None:
    symbol = symbols.mention(name).define(section, 0)
    symbol.type, symbol.is_local = c.STT_OBJECT, True
