"""Maps of a link or of any ELF file, and the reasons why a symbol stayed."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf.demangle import demangle
from ldtool.elf.file import ElfFile
from ldtool.files import write_text
from ldtool.report.map_from_elf import map_of_elf
from ldtool.report.map_model import MemoryMap

if TYPE_CHECKING:
    from ldtool.link.driver import Linked

FORMATS = ("summary", "text", "json", "html")
LARGEST_SYMBOLS = 20

_SUFFIXES = {".json": "json", ".html": "html", ".htm": "html"}


def format_for(path: str) -> str:
    return _SUFFIXES.get(os.path.splitext(path)[1].lower(), "text")


def read_map(path: str, board: str | None = None) -> MemoryMap:
    """The map of any linker's ELF file. `board`, a built-in board's name or a board file, gives the banks."""
    elf = ElfFile.read(os.fspath(path))
    if board is None:
        return map_of_elf(elf)
    from ldtool.board.reader import read_board

    return map_of_elf(elf, read_board(os.fspath(board)))


def render_map(memory: MemoryMap, format: str = "text", demangles: bool = True, top: int = LARGEST_SYMBOLS) -> str:
    """`top` is how many of the largest symbols a summary lists."""
    spell = demangle if demangles else str
    memory = memory if format == "json" else memory._replace(entry_symbol=spell(memory.entry_symbol))
    if format == "json":
        from ldtool.report.map_json import map_json

        return map_json(memory, spell)
    if format == "html":
        from ldtool.report.map_html import map_html

        return map_html(memory, spell)
    if format not in FORMATS:
        raise LdtoolError(f"unknown map format {format}", help=did_you_mean(format, FORMATS))
    from ldtool.report.map_text import map_summary, map_text

    return map_summary(memory, spell, top) if format == "summary" else map_text(memory, spell)


def write_map(linked: Linked, output_path: str, map_path: str) -> None:
    """--map: text, or JSON or HTML if `map_path` ends that way."""
    from ldtool.report.map_from_link import map_of_link

    memory = map_of_link(linked, output_path)
    write_text(map_path, render_map(memory, format_for(map_path), linked.layout.options.demangle))


def why_live(linked: Linked, symbol: str) -> str:
    """--why-live: some lines, without a final newline."""
    from ldtool.report.why_live import explain_symbol

    return explain_symbol(linked, symbol)
