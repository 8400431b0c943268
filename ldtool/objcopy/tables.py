"""An edited ELF file's section table, with the symbols, relocations and groups that refer to it by number."""

from __future__ import annotations

import struct
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ABSOLUTE, ElfFile, Symbol
from ldtool.elf.structs import SymbolRow
from ldtool.elf.writer import StringTable, encode_symbols
from ldtool.objcopy.document import Document, Part, relocation_tables
from ldtool.objcopy.options import NewSymbol, Options
from ldtool.objcopy.patterns import matches
from ldtool.objcopy.symbols import SymbolEditor, symbols_of

_Relocations = list[tuple[int, ...]]  # offset, info, and perhaps an addend


class Entry(NamedTuple):
    part: Part
    link: int = 0
    info: int = 0
    entry_size: int = 0


def table_part(name: str, kind: int, data: bytes | bytearray, align: int = 1) -> Part:
    return Part(name, 0, 0, len(data), data, kind, 0, align)


def section_table(elf: ElfFile, source: Document, parts: list[Part], options: Options) -> list[Entry]:
    """Every section but the null one and the table of names. `elf` is the input, or an empty file of the target."""
    symbols = symbols_of(source)
    editor = SymbolEditor(options, elf.header.type == c.ET_REL, elf.header.machine)
    relocations = _kept_relocations(elf, parts, symbols, editor, options)
    parts = _in_file_order(elf, parts, relocations, symbols, editor, options)
    numbers = {part.number: number for number, part in enumerate(parts, 1) if part.number}
    needed = {row[1] >> elf.width.symbol_shift for rows in relocations.values() for row in rows}
    needed.update(elf.section_headers[part.number].info for part in parts if part.type == c.SHT_GROUP)
    kept = editor.edit(symbols, needed, numbers)
    for index in sorted(needed - kept.keys() - {0}):
        raise _lost(elf, symbols, index)
    order = sorted(kept, key=lambda index: kept[index].binding != c.STB_LOCAL)
    moves = _moves(elf, parts)
    table = [_renumbered(kept[index], numbers, moves, elf) for index in order]
    first_global = sum(symbol.binding == c.STB_LOCAL for symbol in table)
    added = [_new_symbol(new, parts, elf) for new in options.add_symbols]
    added_locals = [symbol for symbol in added if symbol.binding == c.STB_LOCAL]
    table[first_global:first_global] = added_locals
    table += [symbol for symbol in added if symbol.binding != c.STB_LOCAL]
    indexes = {0: 0} | {old: new + (len(added_locals) if new > first_global else 0) for new, old in enumerate(order, 1)}
    linker = _Linker(elf, numbers, indexes, moves, relocations, len(parts) + 1)
    entries = [linker.entry(part) for part in parts]
    return entries + (_symbol_tables(elf, table, len(parts) + 1) if table or relocations else [])


def _kept_relocations(
    elf: ElfFile, parts: list[Part], symbols: list[Symbol], editor: SymbolEditor, options: Options
) -> dict[int, _Relocations]:
    targets = {part.number for part in parts if part.size and not part.updated}
    removed = [pattern for pattern in options.remove_sections if pattern.startswith(".rel")]
    kept = {}
    for number in relocation_tables(elf):
        target = elf.section_headers[number].info
        if target not in targets or matches(elf.section_names[target], options.remove_relocations):
            continue
        record = _relocation_record(elf, number)
        rows = list(record.iter_unpack(elf.table(number, record.size)))
        if any(row[1] >> elf.width.symbol_shift >= len(symbols) for row in rows):
            raise elf.damaged(f"{elf.section_names[number]} refers to a symbol that does not exist")
        if options.strip == "all":
            rows = [row for row in rows if editor.is_kept_by_name(symbols[row[1] >> elf.width.symbol_shift].name)]
        if rows and not matches(elf.section_names[number], removed):
            kept[number] = rows
    return kept


def _relocation_record(elf: ElfFile, number: int) -> struct.Struct:
    return elf.width.rel if elf.section_headers[number].type == c.SHT_REL else elf.width.rela


def _group_words(elf: ElfFile, number: int) -> list[int]:
    """A group's flags, then the numbers of its members."""
    return [word for (word,) in struct.iter_unpack("<I", elf.table(number, 4))]


def _in_file_order(
    elf: ElfFile,
    parts: list[Part],
    relocations: dict[int, _Relocations],
    symbols: list[Symbol],
    editor: SymbolEditor,
    options: Options,
) -> list[Part]:
    """Each section followed by its relocations, less the groups that have lost their members or their symbol."""
    present = {part.number for part in parts}
    tables = {elf.section_headers[number].info: number for number in relocations}
    groups, grouped = set(), set()
    for part in (part for part in parts if part.type == c.SHT_GROUP):
        signature = elf.section_headers[part.number].info
        if signature >= len(symbols):
            raise elf.damaged(f"group {part.number} is named by a symbol that does not exist")
        name, members = symbols[signature].name, _group_words(elf, part.number)[1:]
        stripped = name in options.strip_symbols or (options.strip == "all" and not editor.is_kept_by_name(name))
        if not stripped and present.intersection(members):
            groups.add(part.number)
            grouped.update(members)
    result = []
    for part in parts:
        if part.type == c.SHT_GROUP and part.number not in groups:
            continue
        group_flag = part.flags & c.SHF_GROUP if part.number in grouped else 0
        result.append(part._replace(flags=part.flags & ~c.SHF_GROUP | group_flag))
        if number := tables.get(part.number):
            kind = elf.section_headers[number].type
            table = table_part((".rel" if kind == c.SHT_REL else ".rela") + part.name, kind, b"", elf.width.word_size)
            result.append(table._replace(number=number, flags=c.SHF_INFO_LINK | group_flag))
    return result


def _lost(elf: ElfFile, symbols: list[Symbol], index: int) -> LdtoolError:
    symbol = symbols[index]
    if not 0 < symbol.section < len(elf.section_names):
        return elf.damaged(f"symbol {index} is in a section that does not exist")
    section = elf.section_names[symbol.section]
    return LdtoolError(
        f"cannot leave out {section}: another section refers to {symbol.name or 'it'}",
        help="leave that out too, or its relocations with --remove-relocations",
    )


def _moves(elf: ElfFile, parts: list[Part]) -> dict[int, int]:
    """How far each section has moved, in a file whose symbols and relocations hold addresses and not offsets."""
    if elf.header.type == c.ET_REL:
        return {}
    return {part.number: part.vma - elf.section_headers[part.number].vma for part in parts if part.number}


def _renumbered(symbol: Symbol, numbers: dict[int, int], moves: dict[int, int], elf: ElfFile) -> Symbol:
    name, value, size, kind, binding, other, section = symbol
    if section > 0:
        value += 0 if kind == c.STT_TLS else moves.get(section, 0)
        section = numbers[section]
    return Symbol(name, value & elf.width.mask, size, kind, binding, other, section)


def _new_symbol(new: NewSymbol, parts: list[Part], elf: ElfFile) -> Symbol:
    section, value = ABSOLUTE, new.value
    if new.section:
        section = next((number for number, part in enumerate(parts, 1) if part.name == new.section), 0)
        if not section:
            raise LdtoolError(f"cannot add {new.name}: there is no section {new.section}")
        value += 0 if elf.header.type == c.ET_REL else parts[section - 1].vma
    return Symbol(new.name, value & elf.width.mask, 0, new.type, new.binding, 0, section)


class _Linker(NamedTuple):
    """Turns the input's section and symbol numbers into the output's."""

    elf: ElfFile
    numbers: dict[int, int]
    indexes: dict[int, int]
    moves: dict[int, int]
    relocations: dict[int, _Relocations]
    symbol_table: int

    def entry(self, part: Part) -> Entry:
        if not 0 < part.number < len(self.elf.section_headers):
            return Entry(part)
        old = self.elf.section_headers[part.number]
        if part.number in self.relocations:
            data = self._relocated(part.number, self.moves.get(old.info, 0))
            info = self.numbers[old.info]
        elif part.type == c.SHT_GROUP:
            flags, *members = _group_words(self.elf, part.number)
            words = [flags, *(self.numbers[member] for member in members if member in self.numbers)]
            data, info = struct.pack(f"<{len(words)}I", *words), self.indexes[old.info]
        else:
            names_section = old.flags & c.SHF_INFO_LINK or old.type in (c.SHT_REL, c.SHT_RELA)
            info = self.numbers.get(old.info, 0) if names_section else old.info
            return Entry(part, self.numbers.get(old.link, 0), info, old.entry_size)
        return Entry(part._replace(data=data, size=len(data)), self.symbol_table, info, old.entry_size)

    def _relocated(self, number: int, move: int) -> bytes:
        width, pack = self.elf.width, _relocation_record(self.elf, number).pack
        shift = width.symbol_shift
        return b"".join(
            pack((offset + move) & width.mask, self.indexes[info >> shift] << shift | info % (1 << shift), *addend)
            for offset, info, *addend in self.relocations[number]
        )


def _symbol_tables(elf: ElfFile, symbols: list[Symbol], number: int) -> list[Entry]:
    names = StringTable()
    rows: list[SymbolRow] = [(0, 0, 0, 0, 0, 0)]
    for name, value, size, kind, binding, other, section in symbols:
        rows.append((names.add(name), value, size, binding << 4 | kind, other, section))
    packed, extended = encode_symbols(elf.width, rows)
    table = table_part(".symtab", c.SHT_SYMTAB, packed, elf.width.word_size)
    first_global = 1 + sum(symbol.binding == c.STB_LOCAL for symbol in symbols)
    entries = [
        Entry(table, number + 1, first_global, elf.width.symbol.size),
        Entry(table_part(".strtab", c.SHT_STRTAB, names.data)),
    ]
    if number > c.SHN_LORESERVE:
        data = extended or bytes(4 * len(rows))
        entries.append(Entry(table_part(".symtab_shndx", c.SHT_SYMTAB_SHNDX, data, 4), number, 0, 4))
    return entries
