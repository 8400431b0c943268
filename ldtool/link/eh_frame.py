""".eh_frame: the DWARF unwind tables that a program reads at run time.

A table is a run of records: a CIE holds what many functions share, and an FDE describes one function. An FDE must not
keep its function alive, and goes when the function does. Equal CIEs are stored once, and padding is trimmed.
"""

from __future__ import annotations

from bisect import bisect_right
from struct import pack, pack_into

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.eh_records import Record, parse_records
from ldtool.link.objects import ObjectFile, owner_of_new_sections
from ldtool.link.sections import Edit, InputSection, OutputSection, Relocation, align_up

_MAX_ALIGNMENT = 1 << 16  # each table is padded to it, in memory


def needs_by_function(table: InputSection) -> dict[InputSection, list[int]] | None:
    """For each function, the symbols that its records name. None if the table cannot be understood."""
    records = parse_records(table)
    if records is None:
        return None
    needs: dict[InputSection, list[int]] = {}
    for record in records:
        if record.cie and (function := table.file.symbol(record.relocations[0][2]).section):
            needs.setdefault(function, []).extend(r[2] for r in record.relocations + record.cie.relocations)
    return needs


class _EditedTable(Edit):
    def __init__(self, section: InputSection, records: list[Record]) -> None:
        self.section = section
        self.records = records
        self.starts = [record.start for record in records]

    def address(self, offset: int) -> int:
        at = bisect_right(self.starts, offset) - 1
        if at >= 0 and self.records[at].is_kept:
            return self.section.vma + min(self.records[at].offset + offset - self.starts[at], self.section.size)
        return self.section.vma + next((r.offset for r in self.records[at + 1 :] if r.is_kept), self.section.size)

    def rebuild(self, pad_to: int) -> None:
        if pad_to > _MAX_ALIGNMENT:
            raise LdtoolError(f".eh_frame is aligned to {pad_to:,} bytes, and the limit is {_MAX_ALIGNMENT:,}")
        kept = [record for record in self.records if record.is_kept]
        ends = [record.offset for record in kept[1:]] + [align_up(self.packed_size(), pad_to)]
        contents = bytearray(ends[-1])
        relocations: list[Relocation] = []
        for record, end in zip(kept, ends, strict=False):
            if record.body:
                contents[record.offset : record.offset + 4 + len(record.body)] = (
                    pack("<I", end - record.offset - 4) + record.body
                )
            shift = record.offset - record.start
            relocations += [(offset + shift, *rest) for offset, *rest in record.relocations]  # type: ignore[misc]
        self.section.replace(contents, relocations)

    def packed_size(self) -> int:
        size = 0
        for record in self.records:
            if record.is_kept:
                record.offset = align_up(size, record.align)
                size = record.offset + 4 + len(record.body)
        return align_up(size, 4)


class UnwindTables:
    def __init__(self) -> None:
        self.index: InputSection | None = None  # .eh_frame_hdr
        self._output: OutputSection | None = None
        self._tables: list[_EditedTable] = []
        self._all_understood = True

    def add_index(self, files: list[ObjectFile]) -> None:
        owner = owner_of_new_sections(files)
        if owner and any(s.name == ".eh_frame" and s.size > 8 for file in files if file.elf for s in file.sections):
            self.index = owner.add_section(".eh_frame_hdr", c.SHT_PROGBITS, c.SHF_ALLOC, 4)
            self.index.replace(bytes(8))

    def find(self, output: OutputSection | None) -> None:
        """Only an output section called .eh_frame is edited."""
        self._output = output
        if self.index and not (output and any(section.size > 8 for section in output.inputs())):
            self.index.is_excluded = True

    def edit(self, merges_cies: bool = True) -> bool:
        """Drops and merges records, and says whether there was anything to edit."""
        sections = self._output.inputs() if self._output else []
        first_copies: dict[object, Record] = {}
        for section in sections:
            records = parse_records(section) if section.size else None
            self._all_understood &= records is not None or not section.size
            for record in records or ():
                if not record.body:
                    record.is_kept = section is sections[-1]
                elif record.cie and _describes_live_code(record):
                    identity = record.cie.identity() if merges_cies else record.cie
                    record.cie = first_copies.setdefault(identity, record.cie)
                    record.is_kept = record.cie.is_kept = True
            if records:
                self._tables.append(table := _EditedTable(section, records))
                section.edit, section.size = table, table.packed_size()
        # Padding between tables would read as the end, so each but the last grows its last record instead.
        last = next((section for section in reversed(sections) if section.size > 4), None)
        is_before_last = last is not None
        for table in self._tables:
            is_before_last &= table.section is not last
            table.rebuild(self._output.align if self._output and is_before_last else 1)
        for section in reversed(sections):
            if section is last:
                break
            section.is_excluded = not section.size
        if self.index and not self.index.is_excluded:
            self.index.replace(bytes(12 + 8 * len(self._functions()) if self._all_understood else 8))
        return bool(sections)

    def _functions(self) -> list[Record]:
        return [record for table in self._tables for record in table.records if record.is_kept and record.cie]

    def finish(self) -> None:
        """Points each FDE at its CIE, and fills in the index."""
        for record in self._functions():
            assert record.cie
            contents = record.section.contents()
            assert isinstance(contents, bytearray)
            distance = record.section.offset + record.offset + 4 - record.cie.section.offset - record.cie.offset
            pack_into("<I", contents, record.offset + 4, distance & 0xFFFFFFFF)
        if self.index and self._output and not self.index.is_excluded:
            base = self.index.vma
            words = [self._output.vma - base - 4]
            encodings = b"\x01\x1b\xff\xff"
            if self._all_understood:
                entries = sorted((r.function_address(), r.section.vma + r.offset) for r in self._functions())
                words += [len(entries), *(address - base for entry in entries for address in entry)]
                encodings = b"\x01\x1b\x03\x3b"
            self.index.replace(encodings + b"".join(pack("<I", word & 0xFFFFFFFF) for word in words))


def _describes_live_code(record: Record) -> bool:
    file = record.section.file
    index = record.relocations[0][2]
    section = file.symbol(index).section
    is_gone = section is not None and (section.is_discarded or section.file is not file)
    return bool(index) and not is_gone and not record.covers_nothing
