"""The map of a link, which adds to what its ELF file tells: banks, input sections, holes and each symbol's file."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.link import objects
from ldtool.link.driver import Linked
from ldtool.link.layout import Layout
from ldtool.link.sections import InputSection, OutputSection
from ldtool.link.statements import Datum, Region
from ldtool.report.map_from_elf import SYMBOL_KINDS, assemble, read_layout
from ldtool.report.map_model import Bank, MemoryMap, Part, Section, Segment, Symbol


def map_of_link(linked: Linked, output_path: str) -> MemoryMap:
    layout, mask = linked.layout, linked.layout.target.width.mask
    elf = ElfFile(output_path, bytes(linked.image))
    segments, numbered = read_layout(elf)
    outputs = [output for output in layout.present() if output.number in numbered]
    sections = [
        numbered[output.number]._replace(
            lma=output.lma & mask,
            bank=_name_of(output.region),
            load_bank=_name_of(output.load_region),
            parts=_parts(output, mask),
        )
        for output in outputs
    ]
    if any(output.script.bank_segment for output in outputs):
        sections = _in_bank_segments(outputs, sections)
        segments = _bank_segments(sections)
    banks = [
        Bank(region.name, "", region.origin & mask, region.length, region.script.page_size)
        for region in layout.plan.memory()
        if region.script
    ]
    symbols = list(_symbols(layout, {output: index for index, output in enumerate(outputs)}))
    result = assemble(elf, banks, segments, sections, symbols)
    named = layout.symbols.get(layout.plan.entry or "")
    return result._replace(entry_symbol=named.name) if named and named.is_live else result


def _name_of(region: Region | None) -> str:
    return region.name if region and region.script else ""


def _origin(section: InputSection) -> tuple[str, str]:
    """Its file and library. The linker's own sections only lodge with a file."""
    return ("(linker)", "") if section.is_synthetic else (section.file.path, section.file.archive)


def _parts(output: OutputSection, mask: int) -> list[Part]:
    start = output.vma & mask
    parts = [Part("input", s.name, start + s.offset, s.size, *_origin(s)) for s in output.inputs()]
    parts += [Part("data", d.script.keyword, start + d.offset, d.size) for d in output.body if isinstance(d, Datum)]
    parts = sorted((part for part in parts if part.size), key=lambda part: part.vma)
    ends, starts = [start, *(p.vma + p.size for p in parts)], [*(p.vma for p in parts), start + output.size]
    parts += [Part("hole", "", end, resumes - end) for end, resumes in zip(ends, starts, strict=True) if resumes > end]
    return sorted(parts, key=lambda part: part.vma)


def _in_bank_segments(outputs: list[OutputSection], sections: list[Section]) -> list[Section]:
    """An orphan counts with the section that it follows."""
    named, segment = [], ""
    for output, section in zip(outputs, sections, strict=True):
        segment = output.script.bank_segment or segment
        named.append(section._replace(segment=segment))
    return named


def _bank_segments(sections: list[Section]) -> list[Segment]:
    members: dict[str, list[Section]] = {}
    for section in sections:
        if section.segment and section.kind != "template":
            members.setdefault(section.segment, []).append(section)
    segments = []
    for name, found in members.items():
        vma, end = min(s.vma for s in found), max(s.vma + s.size for s in found)
        stored = [(s.actual_lma, s.actual_lma + s.size) for s in found if s.actual_lma is not None] or [(vma, vma)]
        lma = min(stored)[0]
        segments.append(Segment(name, vma, lma, end - vma, max(stop for _, stop in stored) - lma))
    return segments


def _symbols(layout: Layout, indexes: dict[OutputSection, int]) -> Iterator[Symbol]:
    """From the inputs, since the output may have been stripped."""
    mask = layout.target.width.mask

    def listed(symbol: objects.Symbol, name: str, binding: str) -> Iterator[Symbol]:
        section = symbol.section
        if section and not section.is_discarded:
            index = indexes.get(section.output) if section.output else None
            size = section.edit.size(symbol.value, symbol.size) if section.edit else symbol.size
            owner = None if symbol.is_from_script else symbol.file
            file, library = (owner.path, owner.archive) if owner else ("", "")
            if section.is_synthetic:
                file, library = _origin(section)
            kind = SYMBOL_KINDS.get(symbol.type, "label")
            if binding != "local" or (size and index is not None):
                yield Symbol(name, symbol.vma & mask, size, kind, binding, index, file, library)

    for name, symbol in layout.symbols.by_name.items():
        yield from listed(symbol, name, "weak" if symbol.state == objects.WEAK else "global")
    for file in layout.files:
        for index, name in sized_locals(file):
            yield from listed(file.symbol(index), name, "local")
        for symbol in file.own_symbols:
            yield from listed(symbol, symbol.name, "local")


def sized_locals(file: objects.ObjectFile) -> Iterator[tuple[int, str]]:
    """The index and name of each static function and variable."""
    rows = [] if file.gives_only_symbols else file.rows[: file.first_global]
    sized = {index: row for index, row in enumerate(rows) if row[2] and row[5] > 0 and row[3] & 15 != c.STT_SECTION}
    return zip(sized, file.names(list(sized.values())), strict=True)
