"""Reading any ELF file: its headers, sections, segments and symbols."""

from __future__ import annotations

from typing import Final, NamedTuple

from librt.strings import read_i32_le, read_i64_le, read_u32_le, read_u64_le

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.segment_finder import SegmentFinder
from ldtool.elf.structs import ELF32, ELF64, MAGIC, FileHeader, SectionHeader, Segment, SymbolRow, Width
from ldtool.files import read_bytes

# With extended numbering a real section index can equal a reserved one, so the reserved ones move out of the way.
ABSOLUTE: Final = c.SHN_ABS - 0x10000
COMMON: Final = c.SHN_COMMON - 0x10000

# The fields of a section header, for `ElfFile.field`.
NAME: Final = 0
TYPE: Final = 1
FLAGS: Final = 2
OFFSET: Final = 4
SIZE: Final = 5
LINK: Final = 6
INFO: Final = 7
ALIGN: Final = 8
ENTRY_SIZE: Final = 9
_WIDE_FIELD_STARTS: Final = bytes([0, 4, 8, 16, 24, 32, 40, 44, 48, 56, 64])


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
    """A symbol table that is decoded as it is used. Most of a RISC-V object's symbols never are."""

    def __init__(self, table: bytes, bits: int) -> None:
        self._table = table
        self._is_wide = bits == 64
        self._step = step = 24 if self._is_wide else 16
        kind = 4 if self._is_wide else 12
        self.count = len(table) // step
        self.infos = table[kind::step]
        self.others = table[kind + 1 :: step]
        self.sections: list[int] = memoryview(table).cast("H")[kind // 2 + 1 :: step // 2].tolist()  # as in `Symbol`

    def name(self, index: int) -> int:
        return read_u32_le(self._table, index * self._step)

    def value(self, index: int) -> int:
        if self._is_wide:
            return read_u64_le(self._table, index * 24 + 8)
        return read_u32_le(self._table, index * 16 + 4)

    def size(self, index: int) -> int:
        if self._is_wide:
            return read_u64_le(self._table, index * 24 + 16)
        return read_u32_le(self._table, index * 16 + 8)

    def row(self, i: int) -> SymbolRow:
        return self.name(i), self.value(i), self.size(i), self.infos[i], self.others[i], self.sections[i]

    def rows(self, start: int = 0) -> list[SymbolRow]:
        return [self.row(index) for index in range(start, self.count)]


class RelocationTable:
    """An entry is known by its position in `data`, which goes up by `step`."""

    def __init__(self, data: bytes, width: Width, has_addends: bool) -> None:
        self.data = data
        self.word_size = width.word_size
        self.has_addends = has_addends
        self.step = (3 if has_addends else 2) * self.word_size

    def types(self) -> bytes:
        return self.data[self.word_size :: self.step]

    def entry(self, at: int) -> tuple[int, int, int, int]:
        """Its offset, type, symbol index and addend."""
        data = self.data
        addend = 0
        if self.word_size == 4:
            info: int = read_u32_le(data, at + 4)
            if self.has_addends:
                addend = read_i32_le(data, at + 8)
            return read_u32_le(data, at), info & 255, info >> 8, addend
        if self.has_addends:
            addend = read_i64_le(data, at + 16)
        return read_u64_le(data, at), data[at + 8], read_u32_le(data, at + 12), addend


def is_elf(data: bytes | bytearray | memoryview) -> bool:
    return bytes(data[:4]) == MAGIC


class ElfFile:
    """An immutable view of an ELF file. `name` is what messages call it."""

    def __init__(self, name: str, data: bytes | bytearray | memoryview) -> None:
        self.name = name
        self.data = memoryview(data)
        self._size = len(data)
        if not is_elf(data):
            raise LdtoolError(f"{name} is not an ELF file")
        kind = bytes(self._slice(4, 2, "the header"))
        if kind[1] == 2:
            raise LdtoolError(f"{name} is big-endian, which ldtool does not support")
        if kind not in (b"\1\1", b"\2\1"):
            raise self.damaged("its class is neither 32 nor 64 bits, little-endian")
        self.width = ELF32 if kind[0] == 1 else ELF64
        self.header = tuple.__new__(
            FileHeader, self.width.header.unpack(self._slice(0, self.width.header.size, "the header"))
        )
        self._extended_indexes: memoryview | None = None
        self._last_strings = -1, b""
        self._headers: list[SectionHeader] = []
        self._is_wide = self.width.bits == 64
        self._table = self._read_section_table()
        self.section_count = len(self._table) // self.width.section.size
        self.section_names = [""] * self.section_count
        if self.section_count and self.header.names_index:
            names = self.field(0, LINK) if self.header.names_index == c.SHN_XINDEX else self.header.names_index
            self.section_names = self.strings(names, [self.field(number, NAME) for number in range(self.section_count)])

    @classmethod
    def read(cls, path: str) -> ElfFile:
        return cls(path, read_bytes(path))

    def damaged(self, cause: str) -> LdtoolError:
        return LdtoolError(f"{self.name} is damaged: {cause}")

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if size and offset + size > self._size:
            raise self.damaged(f"{what} at offset {offset:#x} runs past the end of the file")
        return self.data[offset : offset + size]

    def _read_section_table(self) -> bytes:
        record, offset = self.width.section, self.header.sections_offset
        if not offset:
            return b""
        count = self.header.section_count or record.unpack(self._slice(offset, record.size, "the section table"))[SIZE]
        return self._slice(offset, count * record.size, "the section table").tobytes()

    def field(self, number: int, which: int) -> int:
        """One field of a section's header. A link meets too many sections to make a record for each."""
        if not self._is_wide:
            return read_u32_le(self._table, number * 40 + which * 4)
        start = _WIDE_FIELD_STARTS[which]
        if _WIDE_FIELD_STARTS[which + 1] - start == 4:
            return read_u32_le(self._table, number * 64 + start)
        return read_u64_le(self._table, number * 64 + start)

    @property
    def section_headers(self) -> list[SectionHeader]:
        if not self._headers:
            self._headers = [SectionHeader._make(row) for row in self.width.section.iter_unpack(self._table)]
        return self._headers

    def stored(self, number: int) -> memoryview:
        """A section's bytes as they are in the file."""
        if number >= self.section_count:
            raise self.damaged(f"it refers to section {number}, but has only {self.section_count}")
        offset = self.field(number, OFFSET)
        size = 0 if self.field(number, TYPE) == c.SHT_NOBITS else self.field(number, SIZE)
        if size and offset + size > self._size:
            raise self.damaged(f"section {number} at offset {offset:#x} runs past the end of the file")
        return self.data[offset : offset + size]

    def table(self, number: int, entry_size: int) -> memoryview:
        """A section that holds whole records of `entry_size` bytes."""
        stored = self.stored(number)
        if len(stored) % entry_size:
            raise self.damaged(f"section {number} does not hold whole entries of {entry_size} bytes")
        return stored

    def contents(self, number: int) -> memoryview:
        """A section's bytes, decompressed if need be."""
        stored = self.stored(number)
        if not self.field(number, FLAGS) & c.SHF_COMPRESSED:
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

    def string_table(self, number: int) -> bytes:
        if number != self._last_strings[0]:
            self._last_strings = number, self.stored(number).tobytes() or b"\0"
        return self._last_strings[1]

    def strings(self, number: int, offsets: list[int]) -> list[str]:
        """The names at `offsets` in string table `number`."""
        table = self.string_table(number)
        try:
            if len(offsets) > len(table) >> 8 and table.isascii():  # then one decoding serves every name
                text = table.decode()
                return [text[offset : text.index("\0", offset)] for offset in offsets]
            return [table[offset : table.index(0, offset)].decode("utf-8", "surrogateescape") for offset in offsets]
        except ValueError:
            raise self.damaged(f"a name lies outside its string table, section {number}") from None

    def find_type(self, section_type: int) -> int:
        """The number of the first section of a type, or 0."""
        step, low_byte = self.width.section.size, bytes([section_type & 255])
        low_bytes, number = self._table[4::step], -1
        while (number := low_bytes.find(low_byte, number + 1)) >= 0:
            if self.field(number, TYPE) == section_type:
                return number
        return 0

    def relocation_table(self, number: int) -> RelocationTable:
        has_addends = self.field(number, TYPE) == c.SHT_RELA
        data = self.table(number, (3 if has_addends else 2) * self.width.word_size).tobytes()
        return RelocationTable(data, self.width, has_addends)

    def symbol_columns(self, number: int) -> SymbolColumns:
        """Symbol table `number`, or an empty table for 0."""
        table = self.table(number, self.width.symbol.size).tobytes() if number else b""
        columns = SymbolColumns(table, self.width.bits)
        numbers = columns.sections
        for index, section in enumerate(numbers):
            if section >= c.SHN_LORESERVE:
                numbers[index] = self._extended_index(index) if section == c.SHN_XINDEX else section - 0x10000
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
        names = self.strings(self.field(number, LINK), [row[0] for row in rows])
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
        loaded, thread_local = SegmentFinder(loads), SegmentFinder([s for s in segments if s.type == c.PT_TLS])
        return [
            Section(number, name, header, _lma(header, thread_local if header.flags & c.SHF_TLS else loaded))
            for number, (name, header) in enumerate(zip(self.section_names, self.section_headers, strict=True))
        ]


def _lma(header: SectionHeader, finder: SegmentFinder) -> int:
    """ELF stores no load address for a section: it follows from the segment that holds it."""
    if header.flags & c.SHF_ALLOC:
        for index in finder.near(header):
            segment = finder.segments[index]
            if not segment.vma <= header.vma <= segment.vma + segment.memory_size - header.size:
                continue
            if header.type == c.SHT_NOBITS:
                return segment.lma + header.vma - segment.vma
            if segment.offset <= header.offset <= segment.offset + segment.file_size - header.size:
                return segment.lma + header.offset - segment.offset
    return header.vma
