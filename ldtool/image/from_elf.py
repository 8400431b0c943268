"""What an ELF file puts in flash."""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.image.sparse import Image


def image_of(elf: ElfFile) -> Image:
    """The loaded sections at their load addresses, or the segments of a file that has no section table."""
    pieces = [(section.lma, elf.stored(section.number)) for section in elf.sections() if section.is_loaded]
    if not elf.section_headers:
        loads = [segment for segment in elf.segments() if segment.type == c.PT_LOAD]
        pieces = [(load.lma, elf.data[load.offset : load.offset + load.file_size]) for load in loads]
    return Image.of(pieces, elf.header.entry)
