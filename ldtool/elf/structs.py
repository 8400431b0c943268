"""The records of a little-endian ELF file, in both widths."""

from __future__ import annotations

from operator import itemgetter
from struct import Struct, pack
from typing import Final, NamedTuple

from librt.strings import BytesWriter, write_u16_le, write_u32_le, write_u64_le

from ldtool.elf.constants import SHT_REL, SHT_RELA

MAGIC = b"\x7fELF"


class FileHeader(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_offset: int
    sections_offset: int
    flags: int
    header_size: int
    segment_header_size: int
    segment_count: int
    section_header_size: int
    section_count: int
    names_index: int


class SectionHeader(NamedTuple):
    name_offset: int
    type: int
    flags: int
    vma: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    offset: int
    vma: int
    lma: int
    file_size: int
    memory_size: int
    flags: int
    align: int


# A symbol as (name offset, value, size, info, other, section index): ELF32's order, for both widths.
SymbolRow = tuple[int, int, int, int, int, int]


class Width:
    """The record layouts of ELF32 or ELF64."""

    def __init__(self, bits: int) -> None:
        word = "I" if bits == 32 else "Q"
        self.bits = bits
        self.word_size = bits // 8
        self.word_code = word
        self.mask = (1 << bits) - 1
        self.header = Struct(f"<16sHHI3{word}I6H")
        self.section = Struct(f"<II4{word}II2{word}")
        self.segment = Struct("<8I" if bits == 32 else "<II6Q")
        self.symbol = Struct("<IIIBBH" if bits == 32 else "<IBBHQQ")
        self.rel = Struct(f"<2{word}")
        self.rela = Struct(f"<2{word}{word.lower()}")
        self.compression = Struct("<III" if bits == 32 else "<I4xQQ")
        self.symbol_shift = 8 if bits == 32 else 32  # of the symbol index in a relocation's info

    def unpack_segment(self, data: bytes | memoryview, offset: int) -> Segment:
        row = self.segment.unpack_from(data, offset)
        return Segment(*(row if self.bits == 32 else itemgetter(0, 2, 3, 4, 5, 6, 1, 7)(row)))

    def pack_segment(self, segment: Segment) -> bytes:
        row = [field & self.mask for field in segment]
        return self.segment.pack(*(row if self.bits == 32 else itemgetter(0, 6, 1, 2, 3, 4, 5, 7)(row)))

    def relocation_format(self, has_addends: bool) -> tuple[str, int, Struct]:
        """A relocation section's name prefix, type and record."""
        return (".rela", SHT_RELA, self.rela) if has_addends else (".rel", SHT_REL, self.rel)

    def pack_words(self, words: list[int]) -> bytes:
        return pack(f"<{len(words)}{self.word_code}", *[word & self.mask for word in words])

    def pack_symbols(self, rows: list[SymbolRow]) -> bytes:
        table, is_wide = BytesWriter(), self.bits == 64
        for name, value, size, info, other, number in rows:
            write_u32_le(table, name)
            if not is_wide:
                write_u32_le(table, value)
                write_u32_le(table, size & 0xFFFF_FFFF)
            table.append(info)
            table.append(other)
            write_u16_le(table, number)
            if is_wide:
                write_u64_le(table, value)
                write_u64_le(table, size)
        return table.getvalue()


ELF32: Final = Width(32)
ELF64: Final = Width(64)
