"""The last steps of writing any ELF file: its string tables, symbol table and headers."""

from __future__ import annotations

from struct import pack

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.structs import MAGIC, FileHeader, SectionHeader, Segment, SymbolRow, Width

MAX_SEGMENTS = 0xFFFE


class StringTable:
    def __init__(self) -> None:
        self.data = bytearray(1)
        self._offsets = {"": 0}

    def add(self, name: str) -> int:
        offset = self._offsets.get(name)
        if offset is None:
            offset = self._offsets[name] = len(self.data)
            self.data += name.encode("utf-8", "surrogateescape") + b"\0"
        return offset


def new_header(width: Width, type: int, machine: int, entry: int, flags: int, os_abi: int = 0) -> FileHeader:
    ident = MAGIC + bytes([width.bits // 32, 1, 1, os_abi])
    return FileHeader(ident, type, machine, 1, entry & width.mask, 0, 0, flags, 0, 0, 0, 0, 0, 0)


def encode_symbols(width: Width, rows: list[SymbolRow]) -> tuple[bytes, bytes]:
    """A symbol table, and its table of extended section indexes if it needs one. The reverse of `symbol_columns`."""
    stored, extended = rows.copy(), [0] * len(rows)
    for index, (name, value, size, info, other, number) in enumerate(rows):
        if not 0 <= number < c.SHN_LORESERVE:
            stored[index] = name, value, size, info, other, number & 0xFFFF if number < 0 else c.SHN_XINDEX
            extended[index] = max(number, 0)
    return width.pack_symbols(stored), pack(f"<{len(rows)}I", *extended) if any(extended) else b""


def append(image: bytearray, data: bytes | bytearray, align: int) -> int:
    """Returns the offset at which `data` was put."""
    image += bytes(-len(image) % align)
    image += data
    return len(image) - len(data)


def add_headers(
    image: bytearray, width: Width, header: FileHeader, segments: list[Segment], sections: list[SectionHeader]
) -> None:
    """Completes a file that has room for its headers at the start. The last section is the table of their names."""
    if len(segments) > MAX_SEGMENTS:
        raise LdtoolError(f"the output would have {len(segments):,} program headers, and the limit is {MAX_SEGMENTS:,}")
    count = len(sections) + 1
    extended = count >= c.SHN_LORESERVE  # then the null section's header holds the two numbers
    null = SectionHeader(*[0] * 10)._replace(size=count * extended, link=(count - 1) * extended)
    table = b"".join([width.section.pack(*section) for section in [null, *sections]])
    header = header._replace(
        segments_offset=width.header.size if segments else 0,
        sections_offset=append(image, table, width.word_size),
        header_size=width.header.size,
        segment_header_size=width.segment.size if segments else 0,
        segment_count=len(segments),
        section_header_size=width.section.size,
        section_count=0 if extended else count,
        names_index=c.SHN_XINDEX if extended else count - 1,
    )
    start = width.header.pack(*header) + b"".join(map(width.pack_segment, segments))
    image[: len(start)] = start
