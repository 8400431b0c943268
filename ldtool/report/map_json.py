"""A map for tools. docs/maps.md defines the format: keys may be added, but none changes its meaning or goes away."""

from __future__ import annotations

import json
from collections.abc import Callable

from ldtool.report.map_model import MemoryMap, Part, Section
from ldtool.report.map_overlays import OverlayTree, overlay_trees

FORMAT_VERSION = 1

_Record = dict[str, object]


def map_json(memory: MemoryMap, spell: Callable[[str], str]) -> str:
    head = {
        "format": "ldtool-map",
        "version": FORMAT_VERSION,
        "output": memory.output,
        "bits": memory.bits,
        "entry": {"address": memory.entry, "symbol": memory.entry_symbol or None},
    }
    tables: dict[str, list[_Record]] = {
        "banks": [
            {
                "name": bank.name,
                "kind": bank.kind,
                "address": bank.origin,
                "size": bank.size,
                "page_size": bank.page_size or None,
                "used": bank.used,
            }
            for bank in memory.banks
        ],
        "segments": [
            {
                "name": segment.name,
                "bank": segment.bank or None,
                "load_bank": segment.load_bank or None,
                "run_address": segment.vma,
                "load_address": segment.lma,
                "size": segment.size,
                "stored_size": segment.stored_size,
            }
            for segment in memory.segments
        ],
        "sections": [_section(section) for section in memory.sections],
        "overlay_trees": [_tree(tree) for tree in overlay_trees(memory.sections)],
        "symbols": [
            {
                "name": symbol.name,
                "demangled": spell(symbol.name),
                "address": symbol.vma,
                "size": symbol.size,
                "kind": symbol.kind,
                "binding": symbol.binding,
                "section": None if symbol.section is None else memory.sections[symbol.section].name,
                "file": symbol.file or None,
                "library": symbol.library or None,
            }
            for symbol in memory.symbols
        ],
    }
    # A record a line suits grep and diff, and is several times quicker than json's own indenting.
    fields = [f' "{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, records in tables.items():
        fields.append(f' "{key}": [' + ",".join("\n  " + json.dumps(record) for record in records) + "\n ]")
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _section(section: Section) -> _Record:
    return {
        "name": section.name,
        "kind": section.kind,
        "segment": section.segment or None,
        "bank": section.bank or None,
        "load_bank": section.load_bank or None,
        "run_address": section.vma,
        "load_address": section.lma,
        "actual_load_address": section.actual_lma,
        "size": section.size,
        "alignment": section.align,
        "overlay": section.is_overlay,
        "parts": [_part(part) for part in section.parts],
    }


def _tree(tree: OverlayTree) -> _Record:
    overlays = [
        {
            "name": overlay.path[-1],
            "parent": overlay.path[-2] if overlay.path[1:] else None,
            "section": overlay.section and overlay.section.name,
        }
        for overlay in tree.overlays
    ]
    sizes = {"size": tree.size, "stored_size": tree.stored_size, "saved": tree.saved}
    return {"region": tree.region, "run_address": tree.vma, **sizes, "overlays": overlays}


def _part(part: Part) -> _Record:
    return {
        "kind": part.kind,
        "name": part.name or None,
        "address": part.vma,
        "size": part.size,
        "file": part.file or None,
        "library": part.library or None,
    }
