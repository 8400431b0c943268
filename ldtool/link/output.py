"""Putting the ELF file together."""

from __future__ import annotations

from struct import pack

from ldtool.elf import constants as c
from ldtool.elf.structs import SectionHeader
from ldtool.elf.writer import StringTable, add_headers, append, encode_symbols, new_header
from ldtool.link.file_offsets import FileLayout, is_stored
from ldtool.link.layout import Layout
from ldtool.link.objects import ObjectFile, owner_of_new_sections
from ldtool.link.relocating import Problem
from ldtool.link.sections import (
    ALLOCATED,
    CODE,
    CONTENTS,
    DEBUG,
    READ_ONLY,
    THREAD_LOCAL,
    InputSection,
    OutputSection,
    conventional_header,
)
from ldtool.link.symbol_table import OutputSymbols

_GNU_ABI = 3
_DIGEST_SIZES = {"sha1": 20, "md5": 16, "uuid": 16}

_LINKS_BY_TYPE = {
    **dict.fromkeys((c.SHT_HASH, c.SHT_GNU_HASH, c.SHT_REL, c.SHT_RELA), ".dynsym"),
    **dict.fromkeys((c.SHT_DYNSYM, c.SHT_DYNAMIC), ".dynstr"),
}


class OutputFile:
    """`image` already holds the sections' contents. This adds the tables that follow them, and the headers."""

    def __init__(self, layout: Layout, places: FileLayout, image: bytearray, problems: list[Problem]) -> None:
        self.layout = layout
        self.options, self.target, self.width = layout.options, layout.target, layout.target.width
        self.places = places
        self.image = image
        self.problems = problems
        self.names = StringTable()
        self.headers: dict[int, SectionHeader] = {}
        self.tables: dict[OutputSection, int] = {}  # the number of each section's relocation section
        self.emits = self.options.relocatable or self.options.emit_relocations
        self.outputs = sorted(layout.present(), key=lambda output: output.type != c.SHT_GROUP)  # groups come first
        self._number(self.outputs)

    def list_symbols(self) -> OutputSymbols | None:
        if self.emits:
            from ldtool.link.emitted import locals_in_use

            return OutputSymbols(self.layout, locals_in_use(self.layout))
        return None if self.options.strip == "all" else OutputSymbols(self.layout, None)

    def finish(self, symbols: OutputSymbols | None, entry: int, flags: int) -> None:
        outputs = self.outputs
        self.headers = {output.number: self._header(output) for output in outputs}
        if symbols and self.emits:
            self._add_relocations(outputs, symbols, len(outputs) + len(self.tables) + 1)
        if symbols:
            self._add_symbols(symbols)
        if self.options.compress_debug:
            self._compress(
                [output for output in outputs if output.traits & DEBUG and output.name.startswith(".debug_")]
            )
        self.names.add(".shstrtab")
        self._add_table(".shstrtab", c.SHT_STRTAB, self.names.data)
        headers = [header for _, header in sorted(self.headers.items())]
        kind = c.ET_REL if self.options.relocatable else c.ET_DYN if self._can_move() else c.ET_EXEC
        os_abi = _GNU_ABI if any(header.flags & c.SHF_GNU_RETAIN for header in headers) else 0
        header = new_header(self.width, kind, self.target.machine, entry, flags, os_abi)
        add_headers(self.image, self.width, header, self.places.segments, headers)

    def _can_move(self) -> bool:
        starts = [segment.vma for segment in self.places.segments if segment.type == c.PT_LOAD]
        return self.options.pie and not min(starts, default=0)

    def _number(self, outputs: list[OutputSection]) -> None:
        count = 0
        for output in outputs:
            output.number = count = count + 1
            if (
                self.emits
                and any(s.relocations() and not s.is_synthetic for s in output.inputs())
                and is_stored(output)
            ):
                self.tables[output] = count = count + 1

    def _header(self, output: OutputSection) -> SectionHeader:
        traits, first = output.traits, output.first_input
        kind = output.type if output.type and output.type != c.SHT_NOBITS else c.SHT_PROGBITS
        flags = (
            output.merge_flags | (c.SHF_ALLOC if traits & ALLOCATED else 0) | (0 if traits & READ_ONLY else c.SHF_WRITE)
        )
        flags |= (c.SHF_EXECINSTR if traits & CODE else 0) | (c.SHF_TLS if traits & THREAD_LOCAL else 0)
        link = entry_size = 0
        if first is None:
            flags |= conventional_header(output.name)[1]
        else:
            flags |= first.flags & (c.SHF_MASKOS | c.SHF_MASKPROC) & ~(0 if self.options.relocatable else c.SHF_EXCLUDE)
            flags |= c.SHF_GROUP if first.group and not first.group.header.is_discarded else 0
            entry_size = first.entry_size if output.merge_flags or not first.flags & c.SHF_MERGE else 0
            described = (
                next((s.linked_to.output for s in output.inputs() if s.linked_to), None) if first.linked_to else None
            )
            if described and not described.is_removed:
                flags, link = flags | c.SHF_LINK_ORDER, described.number
        if partner := self.layout.plan.present(
            _LINKS_BY_TYPE.get(kind, output.name + "str" * (output.name == ".stab"))
        ):
            link = link if partner is output else partner.number
        kind, flags = self.target.section_header(output, kind, flags)
        align = output.align | output.vma
        mask = self.width.mask
        return SectionHeader(
            self.names.add(output.name), kind if is_stored(output) else c.SHT_NOBITS, flags & mask, output.vma & mask,
            output.file_offset & mask, output.size & mask, link, output.info, align & -align & mask, entry_size,
        )  # fmt: skip

    def _add_table(
        self, name: str, kind: int, data: bytes | bytearray, entry_size: int = 0, link: int = 0, info: int = 0
    ) -> None:
        align = min(entry_size or 1, self.width.word_size)
        offset = append(self.image, data, align)
        header = SectionHeader(self.names.add(name), kind, 0, 0, offset, len(data), link, info, align, entry_size)
        self.headers[len(self.headers) + 1] = header

    def _add_symbols(self, symbols: OutputSymbols) -> None:
        table, extended = encode_symbols(self.width, symbols.rows)
        number = len(self.headers) + 1
        self._add_table(".symtab", c.SHT_SYMTAB, table, self.width.symbol.size, number + 1, symbols.first_global)
        self._add_table(".strtab", c.SHT_STRTAB, symbols.names.data)
        if extended:
            self._add_table(".symtab_shndx", c.SHT_SYMTAB_SHNDX, extended, 4, number)

    def _add_relocations(self, outputs: list[OutputSection], symbols: OutputSymbols, symbol_table: int) -> None:
        from ldtool.link.emitted import Emitter, group_contents

        emitter, word = Emitter(self.layout, symbols, self.image, self.problems), self.width.word_size
        prefix, kind, record = self.width.relocation_format(self.target.has_addends)
        for output, number in self.tables.items():
            table = emitter.table(output)
            flags = c.SHF_INFO_LINK | self.headers[output.number].flags & c.SHF_GROUP
            self.headers[number] = SectionHeader(
                self.names.add(prefix + output.name), kind, flags, 0, append(self.image, table, word), len(table),
                symbol_table, output.number, word, record.size,
            )  # fmt: skip
        for output in outputs:
            if output.type == c.SHT_GROUP and output.first_input:
                words, signature = group_contents(output.first_input, self.tables)
                self.headers[output.number] = self.headers[output.number]._replace(
                    flags=0,
                    offset=append(self.image, words, 4),
                    size=len(words),
                    link=symbol_table,
                    info=emitter.symbol_index(output.first_input.file, signature),
                )

    def _compress(self, outputs: list[OutputSection]) -> None:
        """What is not loaded lies at the end of the file, so it is taken off and put back smaller."""
        import zlib

        squeezed = {output.number for output in outputs if not output.traits & ALLOCATED}
        start = min((self.headers[number].offset for number in squeezed), default=len(self.image))
        old = bytes(self.image)
        del self.image[start:]
        for number, header in self.headers.items():
            if header.offset >= start and header.type != c.SHT_NOBITS:
                data = old[header.offset : header.offset + header.size]
                if number in squeezed:
                    packed = self.width.compression.pack(1, len(data), header.align) + zlib.compress(data)
                    if len(packed) < len(data):
                        data = packed
                        header = header._replace(flags=header.flags | c.SHF_COMPRESSED, align=self.width.word_size)
                offset = append(self.image, data, min(header.align or 1, 0x1000))
                self.headers[number] = header._replace(offset=offset, size=len(data))


def add_build_id(style: str, files: list[ObjectFile]) -> InputSection | None:
    owner = owner_of_new_sections(files)
    if owner is None:
        return None
    value = (
        bytes(_DIGEST_SIZES[style])
        if style in _DIGEST_SIZES
        else bytes.fromhex(style[2:].replace("-", "").replace(":", ""))
    )
    note = owner.add_section(".note.gnu.build-id", c.SHT_NOTE, c.SHF_ALLOC, 4)
    note.traits &= ~CONTENTS  # as in GNU ld: so as an orphan it resembles nothing, and comes first
    note.replace(pack("<III", 4, len(value), 3) + b"GNU\0" + value)
    return note


def stamp_build_id(style: str, note: InputSection, image: bytearray) -> None:
    """Even a "uuid" is a hash of the file, so that equal links give equal files."""
    if style in _DIGEST_SIZES and note.output and not note.is_discarded and is_stored(note.output):
        import hashlib

        start, size = note.output.file_offset + note.offset + 16, _DIGEST_SIZES[style]
        image[start : start + size] = hashlib.sha1(image, usedforsecurity=False).digest()[:size]
