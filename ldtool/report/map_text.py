"""A map as text: in full for a file, or in brief for the terminal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

from ldtool.image.numbers import rough_size
from ldtool.report.columns import columns
from ldtool.report.map_model import Bank, MemoryMap, Section, Symbol, file_text, runs_of, stays_by_bank
from ldtool.report.map_overlays import overlay_trees

_BAR_WIDTH = 24
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}  # a name must not steer the terminal


def share_used(bank: Bank) -> str:
    return f"{bank.used / bank.size:.1%}" if bank.size else ""


def _address(value: int | None) -> str:
    return "-" if value is None else f"{value:#010x}"


def _table(title: str, heading: list[str], rows: Iterable[list[str]], right: Collection[int]) -> list[str]:
    body = list(rows)
    return ["", title, *(columns([heading, *body], right) if body else ["  none"])]


def _joined(lines: list[str]) -> str:
    return "\n".join([*(line if line.isprintable() else line.translate(_CONTROLS) for line in lines), ""])


def map_text(memory: MemoryMap, spell: Callable[[str], str]) -> str:
    banks = (
        [
            b.name,
            _address(b.origin),
            f"{b.size:#x}" if b.size is not None else "-",
            f"{b.page_size:#x}" if b.page_size else "-",
            f"{b.used:#x}",
            share_used(b),
        ]
        for b in memory.banks
    )
    order = {bank.name: position for position, bank in enumerate(memory.banks)}
    segments = sorted(memory.segments, key=lambda segment: (order.get(segment.bank, len(order)), segment.vma))
    segment_rows = (
        [
            s.bank or "-",
            s.name,
            _address(s.vma),
            _address(s.lma),
            f"{s.size:#x}",
            f"{s.stored_size:#x}",
            s.load_bank or "-",
        ]
        for s in segments
    )
    symbols = (
        [_address(s.vma), f"{s.size:#x}", s.binding, _section_name(memory, s), spell(s.name), file_text(s)]
        for s in memory.symbols
        if s.binding != "local"
    )
    segment_heading = ["Bank", "Segment", "Run address", "Load address", "Size", "Stored", "Stored in"]
    return _joined(
        [
            f"Output       {memory.output}",
            f"Entry point  {memory.entry_text}",
            *_table("Banks", ["Bank", "Address", "Size", "Page size", "Used", "Use"], banks, (2, 3, 4, 5)),
            *_table("Segments", segment_heading, segment_rows, (4, 5)),
            *_overlays(memory),
            *_sections_in_full(memory, [segment.name for segment in segments]),
            *_table("Global symbols", ["Address", "Size", "Binding", "Section", "Name", "File"], symbols, (1,)),
        ]
    )


def _overlays(memory: MemoryMap) -> list[str]:
    lines = []
    for tree in overlay_trees(memory.sections):
        rows = (
            [branch, _address(overlay.vma), f"{overlay.size:,}", _address(overlay.section and overlay.section.lma)]
            for branch, overlay in zip(tree.branches(), tree.overlays, strict=True)
        )
        heading = ["Overlay", "Run address", "Bytes", "Load address"]
        lines += _table(f"Overlays in {tree.region}: {tree.summary}", heading, rows, (2,))
    return lines


def _section_name(memory: MemoryMap, symbol: Symbol) -> str:
    return "-" if symbol.section is None else memory.sections[symbol.section].name


def _sections_in_full(memory: MemoryMap, segments: list[str]) -> list[str]:
    members: dict[str, list[Section]] = {name: [] for name in segments}
    for section in memory.sections:
        members.setdefault(section.segment, []).append(section)
    lines = []
    for segment, sections in members.items():
        rows = []
        for section in sections:
            addresses = map(_address, (section.vma, section.lma, section.actual_lma))
            rows.append([*addresses, f"{section.size:#x}", section.name + " (overlay)" * section.is_overlay])
            rows += [
                [_address(part.vma), "", "", f"{part.size:#x}", "  " + (part.name or "(hole)"), file_text(part)]
                for part in section.parts
            ]
        heading = ["Run address", "Load address", "Actual load", "Size", "Section", "File"]
        lines += _table(f"Sections in segment {segment}" if segment else "Sections in no segment", heading, rows, (3,))
    return lines


def map_summary(memory: MemoryMap, spell: Callable[[str], str], top: int) -> str:
    """Use of each bank, the layout, and the `top` largest symbols."""
    banks = (
        [
            b.name,
            _address(b.origin),
            f"{b.used:,}",
            "?" if b.size is None else rough_size(b.size),
            share_used(b),
            _bar(b),
        ]
        for b in memory.banks
    )
    lines = [f"{memory.output}: entry point {memory.entry_text}"]
    lines += _table("Banks", ["Bank", "Address", "Bytes used", "Size", "Use", ""], banks, (2, 3, 4))
    if memory.banks and all(bank.size is None for bank in memory.banks):
        lines.append("  An ELF file does not say how large its banks are: give --board to see how full they are.")
    lines += _table("Layout", ["Bank", "Address", "Bytes", "Section", ""], _layout(memory), (2,))
    lines += _overlays(memory)
    if top:
        largest = (
            [f"{s.size:,}", _address(s.vma), _section_name(memory, s), spell(s.name), file_text(s)]
            for s in _largest(memory.symbols)[:top]
        )
        lines += _table("Largest symbols", ["Bytes", "Address", "Section", "Name", "File"], largest, (0,))
    return _joined(lines)


def _bar(bank: Bank) -> str:
    if not bank.size:
        return ""
    filled = min(max(round(_BAR_WIDTH * bank.used / bank.size), bank.used > 0), _BAR_WIDTH)
    excess = f" {bank.used - bank.size:,} bytes too many" if bank.used > bank.size else ""
    return f"[{'#' * filled:.<{_BAR_WIDTH}}]{excess}"


def _layout(memory: MemoryMap) -> Iterable[list[str]]:
    stays = stays_by_bank(memory.sections)
    for bank in memory.banks:
        label = bank.name
        for run in runs_of(stays.get(bank.name, ())):
            for stay in run.stays:
                section = memory.sections[stay.section]
                if stay.is_stored_copy:
                    note = f"stored here, runs at {_address(section.vma)}"
                else:
                    note = "overlay" if section.is_overlay else section.kind
                    note += "" if section.copied_from is None else f", copied from {_address(section.copied_from)}"
                yield [label, _address(stay.start), f"{section.size:,}", section.name, note]
                label = ""


def _largest(symbols: list[Symbol]) -> list[Symbol]:
    """Aliases count once."""
    distinct: dict[tuple[int | None, int, int], Symbol] = {}
    for symbol in symbols:
        if symbol.size and symbol.section is not None:
            distinct.setdefault((symbol.section, symbol.vma, symbol.size), symbol)
    return sorted(distinct.values(), key=lambda symbol: -symbol.size)
