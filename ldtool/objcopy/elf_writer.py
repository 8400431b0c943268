"""Writing an edited document as an ELF file."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.elf.structs import SectionHeader
from ldtool.elf.writer import StringTable, add_headers
from ldtool.image.numbers import address_range, rough_size
from ldtool.image.sparse import overlaps
from ldtool.objcopy.document import Document, Part
from ldtool.objcopy.gaps import padded
from ldtool.objcopy.options import Options
from ldtool.objcopy.sections import LARGEST_FILL
from ldtool.objcopy.segments import Layout, aligned, lay_out, program_headers
from ldtool.objcopy.tables import Entry, section_table, table_part


def write_elf(elf: ElfFile, source: Document, edited: Document, options: Options, load_headers: bool = True) -> bytes:
    """`elf` is the input, or an empty file of the target. `source` is the document before it was edited."""
    if source.elf and not elf.section_headers:
        raise LdtoolError(f"{elf.name} has no section table, so it can only be converted to an image")
    parts = padded(edited.parts, options)
    limit = len(elf.data) + sum(part.size for part in parts if part.data) + LARGEST_FILL
    _refuse_above(limit, sum(part.size + part.padding for part in parts if part.data is not None))
    parts = [_settled(part, elf, options.gap_fill or 0) for part in parts]
    if elf.header.type != c.ET_REL:
        _refuse_overgrown(parts, elf)
    entries = section_table(elf, source, parts, options)
    names = StringTable()
    for name in [*(entry.part.name for entry in entries), ".shstrtab"]:
        names.add(name)
    entries.append(Entry(table_part(".shstrtab", c.SHT_STRTAB, names.data)))
    parts = [entry.part for entry in entries]

    layout = Layout([], {}, elf.width.header.size)
    if elf.header.segment_count:
        layout = lay_out(elf, parts, load_headers)
    offsets, position = dict(layout.offsets), layout.end
    for index, part in enumerate(parts):
        if index not in offsets:
            offsets[index] = aligned(position, part.align)
            position = offsets[index] + len(part.data or b"")
    table_offset = aligned(position, elf.width.word_size)
    _refuse_above(limit, table_offset)

    output = bytearray(table_offset)
    headers = []
    for index, (part, link, info, entry_size) in enumerate(entries):
        output[offsets[index] : offsets[index] + len(part.data or b"")] = part.data or b""
        place = part.vma, offsets[index], part.size
        headers.append(
            SectionHeader(names.add(part.name), part.type, part.flags, *place, link, info, part.align, entry_size)
        )
    header = elf.header._replace(entry=edited.entry & elf.width.mask)
    add_headers(output, elf.width, header, program_headers(elf, parts, offsets, layout.segments), headers)
    return bytes(output)


def _refuse_above(limit: int, size: int) -> None:
    if size > limit:
        raise LdtoolError(
            f"the ELF file would be {rough_size(size)}, and at most {rough_size(LARGEST_FILL)} may be fill"
        )


def _settled(part: Part, elf: ElfFile, fill: int) -> Part:
    """With its padding written out, its addresses in the file's width, and no more alignment than it really has."""
    vma, lma, size = part.vma & elf.width.mask, part.lma & elf.width.mask, part.size + part.padding
    if part.is_allocated and max(vma, lma) + size > elf.width.mask + 1:
        raise LdtoolError(f"{part.name} would run past the end of the {elf.width.bits}-bit address space")
    data = bytes(part.data or b"") + bytes([fill]) * part.padding if part.padding else part.data
    bits = max(part.align, 1) | vma
    return part._replace(vma=vma, lma=lma, size=size, data=data, padding=0, align=bits & -bits)


def _refuse_overgrown(parts: list[Part], elf: ElfFile) -> None:
    """Nothing can make way for a section of a linked program, so an update may only grow it into free space."""
    grown = [part for part in parts if part.updated and part.size > elf.section_headers[part.number].size]
    for part in (part for part in grown if part.is_allocated):
        old_size = elf.section_headers[part.number].size
        for other in (other for other in parts if other.is_allocated and other is not part):
            starts = [(part.vma, other.vma), *([(part.lma, other.lma)] if other.data else [])]
            for start, other_start in starts:
                if other_start >= start + old_size and any(overlaps([(start, part.size), (other_start, other.size)])):
                    raise LdtoolError(
                        f"the new contents of {part.name} are {part.size} bytes, "
                        f"but it has room for only {other_start - start}",
                        f"{other.name} is at {address_range(other_start, other_start + other.size)}",
                        help="reserve more room for it in the linker script",
                    )
