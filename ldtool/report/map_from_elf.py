"""The map of any linker's output, from what its ELF file tells."""

from __future__ import annotations

from bisect import bisect_right

from ldtool.board.model import Board
from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf import file as elf_file
from ldtool.elf.file import ElfFile
from ldtool.image.from_elf import symbol_vma
from ldtool.report.map_banks import banks_of_board, fill_banks, stored_in_nand
from ldtool.report.map_model import Bank, MemoryMap, Section, Segment, Symbol

SYMBOL_KINDS = {c.STT_FUNC: "function", c.STT_OBJECT: "variable", c.STT_COMMON: "variable", c.STT_TLS: "variable"}
_BINDINGS = {c.STB_LOCAL: "local", c.STB_WEAK: "weak"}


def map_of_elf(elf: ElfFile, board: Board | None = None) -> MemoryMap:
    if elf.header.type == c.ET_REL:
        raise LdtoolError(f"{elf.name} is an object file, so it has no addresses yet", help="link it with --map")
    segments, numbered = read_layout(elf)
    sections = list(numbered.values())
    symbols = _read_symbols(elf, {number: index for index, number in enumerate(numbered)})
    if board is None:
        return assemble(elf, [], segments, sections, symbols)
    return assemble(elf, banks_of_board(board, sections), segments, stored_in_nand(board, sections), symbols)


def assemble(
    elf: ElfFile, banks: list[Bank], segments: list[Segment], sections: list[Section], symbols: list[Symbol]
) -> MemoryMap:
    banks, sections = fill_banks(banks, sections)
    homes: dict[str, tuple[str, str]] = {}
    for section in sorted(sections, key=lambda section: not section.takes_memory):
        bank, load_bank = homes.get(section.segment, ("", ""))
        homes[section.segment] = bank or section.bank, load_bank or section.load_bank
    segments = [Segment(*segment[:5], *homes.get(segment.name, ("", ""))) for segment in segments]
    symbols.sort(key=lambda symbol: (symbol.vma, -symbol.size, symbol.binding != "global", symbol.name))
    entry = elf.header.entry
    start = entry & ~1 if elf.header.machine == c.EM_ARM else entry
    starters = [symbol for symbol in symbols if symbol.vma == start and symbol.section is not None]
    name = min(starters, key=lambda symbol: symbol.kind != "function").name if starters else ""
    return MemoryMap(elf.name, elf.width.bits, entry, name, banks, segments, sections, symbols)


def read_layout(elf: ElfFile) -> tuple[list[Segment], dict[int, Section]]:
    """The LOAD segments, and the allocated sections by number."""
    loads = [segment for segment in elf.segments() if segment.type == c.PT_LOAD]
    segments = [Segment(f"LOAD{n}", s.vma, s.lma, s.memory_size, s.file_size) for n, s in enumerate(loads)]
    if not elf.section_headers:
        stand_ins = [
            section for pair in zip(segments, loads, strict=True) for section in _stand_ins(pair[0], pair[1].flags)
        ]
        return segments, dict(enumerate(stand_ins))
    sections = {}
    for section in elf.sections():
        if section.is_allocated:
            name, vma, lma, size = section.name, section.vma, section.lma, section.size
            holders = [s for s in segments if s.vma <= vma <= s.vma + s.size - size]
            holder = min(holders, key=lambda s: s.lma - s.vma != lma - vma).name if holders else ""
            actual_lma = lma if section.is_loaded else None
            align = section.header.align or 1
            sections[section.number] = Section(name, _kind_of(section), vma, lma, actual_lma, size, align, holder)
    return segments, sections


def _stand_ins(segment: Segment, flags: int) -> list[Section]:
    """Without a section table, a segment's stored and zeroed parts serve as sections."""
    name, vma, lma, size, stored = segment[:5]
    kind = "code" if flags & c.PF_X else "data" if flags & c.PF_W else "constants"
    parts = [
        Section(name, kind, vma, lma, lma, stored, 1, name),
        Section(name + ".zeroed", "zeroed", vma + stored, lma + stored, None, size - stored, 1, name),
    ]
    return [part for part in parts if part.size > 0]


def _kind_of(section: elf_file.Section) -> str:
    flags = section.header.flags
    if section.header.type == c.SHT_NOBITS:
        return "template" if flags & c.SHF_TLS else "zeroed"
    # Flags alone mislead: .data often takes RAM functions too, and .rodata the writable .init_array.
    if flags & c.SHF_EXECINSTR and not section.name.startswith(".data"):
        return "code"
    is_writable = flags & (c.SHF_WRITE | c.SHF_EXECINSTR) and not section.name.startswith(".rodata")
    return "data" if is_writable else "constants"


def _read_symbols(elf: ElfFile, indexes: dict[int, int]) -> list[Symbol]:
    """ELF names the source file of local symbols only. But the assembler starts each stretch of code with a local
    mapping symbol, which thus tells the file of the global functions that follow it."""
    thread_start = next((segment.vma for segment in elf.segments() if segment.type == c.PT_TLS), 0)
    marks: dict[int | None, dict[int, str]] = {}
    symbols, file = [], ""
    for symbol in elf.symbols() or elf.symbols(c.SHT_DYNSYM):
        is_local, index = symbol.binding == c.STB_LOCAL, indexes.get(symbol.section)
        if symbol.type == c.STT_FILE:
            file = symbol.name
        elif is_local and symbol.name.startswith("$") and not symbol.size:
            marks.setdefault(index, {})[symbol.value] = file
        elif symbol.section != c.SHN_UNDEF and (not is_local or (symbol.size and index is not None)):
            vma = symbol_vma(elf, symbol) + (thread_start if symbol.type == c.STT_TLS else 0)
            kind, binding = SYMBOL_KINDS.get(symbol.type, "label"), _BINDINGS.get(symbol.binding, "global")
            symbols.append(Symbol(symbol.name, vma, symbol.size, kind, binding, index, file if is_local else ""))
    addresses = {index: sorted(found) for index, found in marks.items()}
    for position, entry in enumerate(symbols):
        if entry.size and not entry.file and (at := bisect_right(addresses.get(entry.section, ()), entry.vma)):
            mark = addresses[entry.section][at - 1]
            if entry.kind == "function" or mark == entry.vma:  # not all data has a mapping symbol
                symbols[position] = entry._replace(file=marks[entry.section][mark])
    return symbols
