"""Reading any ELF file: its headers, sections, segments and symbols."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.structs import ELF32, ELF64, MAGIC, FileHeader, SectionHeader, Segment, SymbolRow
from ldtool.files import read_bytes

# With extended numbering a real section index can equal a reserved one, so the reserved ones move out of the way.
ABSOLUTE = c.SHN_ABS - 0x10000
COMMON = c.SHN_COMMON - 0x10000


class Section(NamedTuple):
    number: int
    name: str
    header: SectionHeader
    lma: int

    @property
    def vma(self) -> int:
        return self.header.vma

    @property
    def size(self) -> int:
        return self.header.size

    @property
    def is_allocated(self) -> bool:
        return bool(self.header.flags & c.SHF_ALLOC)

    @property
    def is_loaded(self) -> bool:
        """Whether it has bytes that belong in an image."""
        return self.is_allocated and self.header.type != c.SHT_NOBITS and self.size > 0


class Symbol(NamedTuple):
    name: str
    value: int
    size: int
    type: int
    binding: int
    other: int
    section: int  # a section's number, SHN_UNDEF, ABSOLUTE or COMMON


class SymbolColumns:
    """A symbol table as a list for each field, which is far quicker to make than a record for each symbol."""

    def __init__(self, table: memoryview, bits: int) -> None:
        size, kind = (16, 12) if bits == 32 else (24, 4)
        words = table.cast("I") if bits == 32 else table.cast("Q")
        step = size // words.itemsize
        self.names: list[int] = table.cast("I")[:: size // 4].tolist()
        self.values: list[int] = words[1::step].tolist()
        self.sizes: list[int] = words[2::step].tolist()
        self.infos = bytes(table[kind::size])
        self.others = bytes(table[kind + 1 :: size])
        self.sections: list[int] = table.cast("H")[kind // 2 + 1 :: size // 2].tolist()  # as in `Symbol.section`

    def row(self, i: int) -> SymbolRow:
        return self.names[i], self.values[i], self.sizes[i], self.infos[i], self.others[i], self.sections[i]

    def rows(self, start: int = 0) -> list[SymbolRow]:
        return [self.row(index) for index in range(start, len(self.names))]


def is_elf(data: bytes | memoryview) -> bool:
    return data[:4] == MAGIC


class ElfFile:
    """An immutable view of an ELF file. `name` is what messages call it."""

    def __init__(self, name: str, data: bytes | memoryview) -> None:
        self.name = name
        self.data = memoryview(data)
        if not is_elf(data):
            raise LdtoolError(f"{name} is not an ELF file")
        kind = bytes(self._slice(4, 2, "the header"))
        if kind[1] == 2:
            raise LdtoolError(f"{name} is big-endian, which ldtool does not support")
        if kind not in (b"\1\1", b"\2\1"):
            raise self.damaged("its class is neither 32 nor 64 bits, little-endian")
        self.width = ELF32 if kind[0] == 1 else ELF64
        self.header = FileHeader(*self.width.header.unpack(self._slice(0, self.width.header.size, "the header")))
        self._extended_indexes: memoryview | None = None
        self.section_headers = headers = self._read_section_headers()
        self._types = [header.type for header in headers]
        self.section_names = [""] * len(headers)
        if headers and self.header.names_index:
            names = headers[0].link if self.header.names_index == c.SHN_XINDEX else self.header.names_index
            self.section_names = self.strings(names, [header[0] for header in headers])

    @classmethod
    def read(cls, path: str) -> ElfFile:
        return cls(path, read_bytes(path))

    def damaged(self, cause: str) -> LdtoolError:
        return LdtoolError(f"{self.name} is damaged: {cause}")

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if size and offset + size > len(self.data):
            raise self.damaged(f"{what} at offset {offset:#x} runs past the end of the file")
        return self.data[offset : offset + size]

    def _read_section_headers(self) -> list[SectionHeader]:
        record, offset = self.width.section, self.header.sections_offset
        if not offset:
            return []
        count = self.header.section_count or record.unpack(self._slice(offset, record.size, "the section table"))[5]
        table = self._slice(offset, count * record.size, "the section table")
        return [tuple.__new__(SectionHeader, row) for row in record.iter_unpack(table)]

    def stored(self, number: int) -> memoryview:
        """A section's bytes as they are in the file."""
        if number >= len(self.section_headers):
            raise self.damaged(f"it refers to section {number}, but has only {len(self.section_headers)}")
        header = self.section_headers[number]
        return self._slice(header.offset, 0 if header.type == c.SHT_NOBITS else header.size, f"section {number}")

    def table(self, number: int, entry_size: int) -> memoryview:
        """A section that holds whole records of `entry_size` bytes."""
        stored = self.stored(number)
        if len(stored) % entry_size:
            raise self.damaged(f"section {number} does not hold whole entries of {entry_size} bytes")
        return stored

    def contents(self, number: int) -> memoryview:
        """A section's bytes, decompressed if need be."""
        stored = self.stored(number)
        if not self.section_headers[number].flags & c.SHF_COMPRESSED:
            return stored
        size, _ = self.uncompressed_shape(number)
        return self.inflate(number, stored[self.width.compression.size :], size)

    def uncompressed_shape(self, number: int) -> tuple[int, int]:
        """The size and alignment of a compressed section's contents."""
        stored, name = self.stored(number), self.section_names[number]
        if len(stored) < self.width.compression.size:
            raise self.damaged(f"compressed section {name} has no header")
        method, size, align = self.width.compression.unpack_from(stored)
        if method != 1:
            raise LdtoolError(
                f"{self.name}: {name} is compressed with a method other than zlib, which ldtool does not support",
                help="compile with -gz=zlib",
            )
        return size, align

    def inflate(self, number: int, stream: memoryview, size: int) -> memoryview:
        import zlib

        try:
            data = zlib.decompressobj().decompress(stream, min(size + 1, 1 << 31))
        except zlib.error as error:
            raise self.damaged(f"{self.section_names[number]} does not decompress: {error}") from None
        if len(data) != size:
            raise self.damaged(f"{self.section_names[number]} does not decompress to its stated size")
        return memoryview(data)

    def strings(self, number: int, offsets: Iterable[int]) -> list[str]:
        """The names at `offsets` in string table `number`."""
        table = bytes(self.stored(number)) or b"\0"
        try:
            if table.isascii():  # then one decoding serves every name
                text = table.decode()
                return [text[offset : text.index("\0", offset)] for offset in offsets]
            return [table[offset : table.index(0, offset)].decode("utf-8", "surrogateescape") for offset in offsets]
        except ValueError:
            raise self.damaged(f"a name lies outside its string table, section {number}") from None

    def find_type(self, section_type: int) -> int:
        """The number of the first section of a type, or 0."""
        return self._types.index(section_type) if section_type in self._types else 0

    def symbol_columns(self, number: int) -> SymbolColumns:
        """Symbol table `number`, or an empty table for 0."""
        columns = SymbolColumns(
            self.table(number, self.width.symbol.size) if number else self.data[:0], self.width.bits
        )
        numbers = columns.sections
        for index in range(len(numbers)):
            if numbers[index] == c.SHN_XINDEX:
                numbers[index] = self._extended_index(index)
            elif numbers[index] >= c.SHN_LORESERVE:
                numbers[index] -= 0x10000
        return columns

    def _extended_index(self, symbol: int) -> int:
        if self._extended_indexes is None:
            self._extended_indexes = self.table(self.find_type(c.SHT_SYMTAB_SHNDX), 4).cast("I")
        if symbol >= len(self._extended_indexes):
            raise self.damaged(f"symbol {symbol} has no entry in the extended section index table")
        return self._extended_indexes[symbol]

    def symbols(self, section_type: int = c.SHT_SYMTAB) -> list[Symbol]:
        """The whole symbol table, in order. A Thumb function's value has bit 0 set, as stored."""
        number = self.find_type(section_type)
        if not number:
            return []
        rows = self.symbol_columns(number).rows()
        names = self.strings(self.section_headers[number].link, [row[0] for row in rows])
        return [
            Symbol(name, value, size, info & 15, info >> 4, other, section)
            for name, (_, value, size, info, other, section) in zip(names, rows, strict=True)
        ]

    def segments(self) -> list[Segment]:
        size = self.width.segment.size
        table = self._slice(self.header.segments_offset, self.header.segment_count * size, "the program header table")
        return [self.width.unpack_segment(table, offset) for offset in range(0, len(table), size)]

    def sections(self) -> list[Section]:
        """Every section by number, with the load address that binutils would give it."""
        segments = self.segments()
        loads = [segment for segment in segments if segment.type == c.PT_LOAD]
        if not any(segment.lma for segment in segments) and sum(1 for load in loads if load.memory_size) > 1:
            segments = loads = []  # its linker did not fill in load addresses
        thread_local = [segment for segment in segments if segment.type == c.PT_TLS]
        return [
            Section(number, name, header, _lma(header, thread_local if header.flags & c.SHF_TLS else loads))
            for number, (name, header) in enumerate(zip(self.section_names, self.section_headers, strict=True))
        ]


def _lma(header: SectionHeader, segments: list[Segment]) -> int:
    """ELF stores no load address for a section: it follows from the segment that holds it."""
    if header.flags & c.SHF_ALLOC:
        for segment in segments:
            if not segment.vma <= header.vma <= segment.vma + segment.memory_size - header.size:
                continue
            if header.type == c.SHT_NOBITS:
                return segment.lma + header.vma - segment.vma
            if segment.offset <= header.offset <= segment.offset + segment.file_size - header.size:
                return segment.lma + header.offset - segment.offset
    return header.vma
