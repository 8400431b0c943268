"""A map as one page that needs nothing else. The banks are drawn here; the page's script draws the treemap."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from html import escape
from string import Template
from typing import NamedTuple

from ldtool.files import read_text
from ldtool.report.map_drawing import draw_banks
from ldtool.report.map_model import MemoryMap, Symbol
from ldtool.report.map_overlays import OverlayTree, overlay_trees

_UNKNOWN = ("", "")


class _Item(NamedTuple):
    name: str
    address: str  # "" for bytes that no symbol covers
    size: int
    area: int  # in the treemap
    section: int | None
    colour: str
    owner: tuple[str, str]  # library and file


def map_html(memory: MemoryMap, spell: Callable[[str], str]) -> str:
    owners: dict[tuple[str, str], int] = {}
    largest_first = sorted(_items(memory, spell), key=lambda item: -item.size)
    items = [(*item[:-1], owners.setdefault(item.owner, len(owners))) for item in largest_first]
    data = {
        "banks": [bank.name for bank in memory.banks if bank.used],
        "sections": [[s.name, s.bank, s.load_bank] for s in memory.sections],
        "owners": list(owners),
        "items": items,
    }
    page, style, script = (
        read_text(os.path.join(os.path.dirname(__file__), "map_page." + suffix)) for suffix in ("html", "css", "js")
    )
    text = Template(page).substitute(
        title=escape(os.path.basename(memory.output)),
        entry=escape(memory.entry_text),
        banks=draw_banks(memory),
        overlays="".join(map(_draw_tree, overlay_trees(memory.sections))),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the element
        style=style,
        script=script,
    )
    return text.encode("ascii", "xmlcharrefreplace").decode()  # so that no terminal's or server's encoding matters


def _draw_tree(tree: OverlayTree) -> str:
    """A row for each overlay, with a bar across the run addresses that it takes."""
    rows = "".join(
        f"<pre>{escape(branch)}</pre><span>{overlay.size:,}</span><div><i class=code style="
        f'"margin-left:{(overlay.vma - tree.vma) / tree.size:.2%};width:{overlay.size / tree.size:.2%}"></i></div>'
        for branch, overlay in zip(tree.branches(), tree.overlays, strict=True)
    )
    return f"<section class=overlays><p><b>Overlays in {escape(tree.region)}</b>: {tree.summary}</p>{rows}</section>"


def _items(memory: MemoryMap, spell: Callable[[str], str]) -> Iterator[_Item]:
    """Every symbol, and what is left of each section without them, so that the areas add up to the section."""
    members: dict[int | None, list[Symbol]] = {}
    for symbol in memory.symbols:
        members.setdefault(symbol.section, []).append(symbol)
    for symbol in members.get(None, ()):
        yield _Item(spell(symbol.name), f"{symbol.vma:#010x}", symbol.size, 0, None, "", (symbol.library, symbol.file))
    for index, section in enumerate(memory.sections):
        cursor, end = section.vma, section.vma + (section.size if section.takes_memory else 0)
        unclaimed = end - cursor
        rest: Counter[tuple[str, str]] = Counter()
        for part in section.parts:
            rest[part.library, part.file] += part.size
        for symbol in members.get(index, ()):
            owner = symbol.library, symbol.file
            stop = min(symbol.vma + symbol.size, end)
            area = max(stop - max(symbol.vma, cursor), 0)  # an alias, or a symbol inside another, gets none
            cursor, unclaimed = stop if area else cursor, unclaimed - area
            rest[owner] -= area
            colour = "constants" if (section.kind, symbol.kind) == ("code", "variable") else section.kind
            yield _Item(spell(symbol.name), f"{symbol.vma:#010x}", symbol.size, area, index, colour, owner)
        del rest[_UNKNOWN]
        for owner, size in rest.items():
            if (size := min(size, unclaimed)) > 0:
                unclaimed -= size
                yield _Item(f"({section.name}: unnamed)", "", size, size, index, section.kind, owner)
        if unclaimed:
            what = "reserved or padding" if section.parts else "unnamed"
            yield _Item(f"({section.name}: {what})", "", unclaimed, unclaimed, index, section.kind, _UNKNOWN)
