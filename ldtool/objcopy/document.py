"""Any input, seen as a list of sections.

GNU objcopy's output depends on where sections begin and end, not only on the bytes: each one starts a new HEX record,
and even an empty one attracts --gap-fill. So objcopy works on sections, and only makes an `Image` at the end.

An ELF file's bookkeeping (its symbol, string and relocation tables) is not in the list: the writer makes it anew.
"""

from __future__ import annotations

from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile, Section
from ldtool.image.formats import read_contents
from ldtool.image.from_elf import segment_pieces
from ldtool.image.sparse import Bytes, Piece
from ldtool.objcopy.options import Marks

FILLER_PREFIX = ".fill."  # of the sections that fill the gaps under a checksum

_DEBUG_PREFIXES = (".debug", ".zdebug", ".gnu.debuglto_.debug_", ".gnu.linkonce.wi.", ".line", ".stab", ".gdb_index")


class Part(NamedTuple):
    """One section."""

    name: str
    vma: int
    lma: int
    size: int
    data: Bytes | None  # None if it only reserves space
    type: int = c.SHT_PROGBITS
    flags: int = c.SHF_ALLOC | c.SHF_WRITE
    align: int = 1
    number: int = 0  # in the input, counting from 1; 0 for a new section
    marks: Marks | None = None  # the flags that the user gave it, some of which ELF cannot express
    padding: int = 0  # the number of fill bytes that follow `data`, which `size` leaves out
    updated: bool = False
    follows: int = 0  # for a new section, the number of the one whose segment it joins

    @property
    def end(self) -> int:
        return self.lma + self.size + self.padding

    @property
    def is_allocated(self) -> bool:
        return bool(self.flags & c.SHF_ALLOC)

    @property
    def is_loaded(self) -> bool:
        """Whether its bytes, if it has any, belong in an image."""
        return self.data is not None and self.is_allocated and (self.marks is None or "load" in self.marks)

    @property
    def is_debug(self) -> bool:
        return not self.is_allocated and self.name.startswith(_DEBUG_PREFIXES)


class Document(NamedTuple):
    path: str
    format: str
    parts: list[Part]
    entry: int = 0
    elf: ElfFile | None = None
    family: int | None = None


def open_document(path: str, data: bytes, format_name: str, family: int | None = None) -> Document:
    if format_name == "elf":
        return document_of(ElfFile(path, data))
    if format_name == "binary":
        return Document(path, format_name, [Part(".data", 0, 0, len(data), data, number=1)])
    contents = read_contents(path, data, format_name, family)
    return Document(path, format_name, _numbered(contents.pieces), contents.entry or 0, None, contents.family)


def document_of(elf: ElfFile) -> Document:
    if not elf.section_headers:
        return Document(elf.name, "elf", _numbered(segment_pieces(elf)), elf.header.entry, elf)
    symbols = elf.find_type(c.SHT_SYMTAB)
    names = elf.section_headers[0].link if elf.header.names_index == c.SHN_XINDEX else elf.header.names_index
    tables = {0, names, symbols, elf.section_headers[symbols].link, elf.find_type(c.SHT_SYMTAB_SHNDX)}
    tables.update(relocation_tables(elf))
    parts = [_part_of(elf, section) for section in elf.sections() if section.number not in tables]
    return Document(elf.name, "elf", parts, elf.header.entry, elf)


def relocation_tables(elf: ElfFile) -> list[int]:
    """The sections that hold another's relocations. Loaded ones, such as .rel.dyn, are ordinary contents."""
    symbols = elf.find_type(c.SHT_SYMTAB)
    return [
        number
        for number, header in enumerate(elf.section_headers)
        if header.type in (c.SHT_REL, c.SHT_RELA)
        and header.info
        and header.link == symbols != 0
        and not (header.flags & c.SHF_ALLOC and elf.header.type != c.ET_REL)
    ]


def _part_of(elf: ElfFile, section: Section) -> Part:
    number, name, header, lma = section
    data = None if header.type == c.SHT_NOBITS else elf.stored(number)
    return Part(name, header.vma, lma, header.size, data, header.type, header.flags, header.align, number)


def _numbered(pieces: list[Piece]) -> list[Part]:
    return [
        Part(f".sec{number}", address, address, len(data), data, number=number)
        for number, (address, data) in enumerate(pieces, 1)
    ]
