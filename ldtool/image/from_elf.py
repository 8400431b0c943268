"""What an ELF file puts in flash."""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile, Section, Symbol
from ldtool.image.sparse import Image, Piece


def image_of(elf: ElfFile) -> Image:
    """The loaded sections at their load addresses, or the segments of a file that has no section table."""
    if not elf.section_headers:
        return Image.of(segment_pieces(elf), elf.header.entry)
    pieces = [(section.lma, elf.stored(section.number)) for section in elf.sections() if section.is_loaded]
    return Image.of(pieces, elf.header.entry)


def segment_pieces(elf: ElfFile) -> list[Piece]:
    loads = [segment for segment in elf.segments() if segment.type == c.PT_LOAD and segment.file_size]
    if any(load.offset + load.file_size > len(elf.data) for load in loads):
        raise elf.damaged("a segment runs past the end of the file")
    return [(load.lma, elf.data[load.offset : load.offset + load.file_size]) for load in loads]


def symbol_vma(elf: ElfFile, symbol: Symbol) -> int:
    """A symbol's run address, less the bit that marks a Thumb function."""
    return symbol.value & ~1 if symbol.type == c.STT_FUNC and elf.header.machine == c.EM_ARM else symbol.value


def symbol_lma(elf: ElfFile, sections: list[Section], symbol: Symbol) -> int | None:
    """Where the bytes at a symbol are stored, if it is in a loaded section or at the end of one."""
    if not 0 < symbol.section < len(sections):
        return None
    section = sections[symbol.section]
    offset = symbol_vma(elf, symbol) - section.vma
    return section.lma + offset if section.is_loaded and 0 <= offset <= section.size else None
