"""The function or object at an address in a linked file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.file import LINK, ElfFile, Section, Symbol, SymbolColumns


class Place(NamedTuple):
    symbol: Symbol  # whose value is an address, with no Thumb bit
    offset: int

    def __str__(self) -> str:
        return f"{self.symbol.name}+{self.offset:#x}" if self.offset else self.symbol.name


def takes_room(section: Section) -> bool:
    """.tbss has an address, but what follows it has the same one."""
    is_template = section.header.flags & c.SHF_TLS and not section.is_loaded
    return section.is_allocated and section.size > 0 and not is_template


def sharing_addresses(sections: list[Section]) -> set[int]:
    """The numbers of those that overlap another."""
    sharing: set[int] = set()
    furthest = None
    for section in sorted(sections, key=lambda section: section.vma):
        if furthest and section.vma < furthest.vma + furthest.size:
            sharing |= {furthest.number, section.number}
        if not furthest or section.vma + section.size > furthest.vma + furthest.size:
            furthest = section
    return sharing


def function_address(elf: ElfFile, name: str) -> int | None:
    """Of a global function, found without decoding the symbol table."""
    if not (number := elf.find_type(c.SHT_SYMTAB)):
        return None
    strings, table = elf.string_table(elf.field(number, LINK)), elf.stored(number).tobytes()
    wanted, step = name.encode() + b"\0", elf.width.symbol.size
    for name_offset in _occurrences(wanted, strings):
        for at in _occurrences(name_offset.to_bytes(4, "little"), table):
            if at % step == 0 and at + step <= len(table):
                row = SymbolColumns(table[at : at + step], elf.width.bits).row(0)
                if row[3] >> 4 and row[3] & 15 in (c.STT_FUNC, c.STT_NOTYPE) and row[5] != c.SHN_UNDEF:
                    return row[1] & ~1
    return None


def _occurrences(part: bytes, whole: bytes) -> Iterator[int]:
    at = -1
    while (at := whole.find(part, at + 1)) >= 0:
        yield at


class SymbolIndex:
    def __init__(self, elf: ElfFile) -> None:
        self.sections = [section for section in elf.sections() if takes_room(section)]
        self.overlays = sharing_addresses([section for section in self.sections if section.is_loaded])
        has_thumb_bit = elf.header.machine == c.EM_ARM
        self._named: dict[str, Symbol] = {}
        in_section: dict[int, list[Symbol]] = {section.number: [] for section in self.sections}
        for symbol in elf.symbols():
            if symbol.type > c.STT_FUNC or symbol.section == c.SHN_UNDEF or symbol.name.startswith(("$", ".L")):
                continue
            if has_thumb_bit and symbol.type == c.STT_FUNC:
                symbol = symbol._replace(value=symbol.value & ~1)
            self._named[symbol.name] = symbol  # globals come last, and win
            if symbol.name and symbol.section in in_section:
                in_section[symbol.section].append(symbol)
        self._in_section = {number: sorted(symbols, key=_preference) for number, symbols in in_section.items()}
        self._sized = {
            number: [symbol for symbol in symbols if symbol.size] for number, symbols in self._in_section.items()
        }

    def named(self, name: str) -> Symbol | None:
        return self._named.get(name)

    def names(self) -> list[str]:
        return list(self._named)

    def symbols_in(self, section: Section) -> list[Symbol]:
        return self._in_section[section.number]

    def sections_at(self, address: int) -> list[Section]:
        """Several, where there are overlays."""
        return [section for section in self.sections if 0 <= address - section.vma < section.size]

    def section_at(self, address: int) -> Section | None:
        return next(iter(self.sections_at(address)), None)

    def at(self, address: int, section: Section | None = None) -> Place | None:
        """The symbol whose extent holds the address; failing that, the label before it, as in assembly code."""
        if not (section := section or self.section_at(address)):
            return None
        sized = _last_up_to(self._sized[section.number], address)
        if sized and address < sized.value + sized.size:
            return Place(sized, address - sized.value)
        label = _last_up_to(self._in_section[section.number], address)
        return Place(label, address - label.value) if label and not label.size and label.value >= section.vma else None


def _preference(symbol: Symbol) -> tuple[int, bool, bool, bool]:
    """Of several names for one address the best comes last: Default_Handler, and not its weak aliases."""
    return symbol.value, symbol.type != c.STT_NOTYPE, symbol.binding != c.STB_WEAK, not symbol.name.startswith("__")


def _last_up_to(symbols: list[Symbol], address: int) -> Symbol | None:
    index = bisect_right(symbols, address, key=lambda symbol: symbol.value)
    return symbols[index - 1] if index else None
