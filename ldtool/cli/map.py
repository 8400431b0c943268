"""ldtool map"""

from __future__ import annotations

import os
import sys

from ldtool.api.maps import LARGEST_SYMBOLS, format_for, read_map, render_map
from ldtool.cli.parser import Parser
from ldtool.diagnostics import LdtoolError
from ldtool.files import is_same_file, write_text

_DESCRIPTION = """\
Show the use of each bank, the layout and the largest symbols of an ELF file from any linker.

An ELF file does not say how large its banks are: --board does. Nor does it name input sections or libraries: for those,
give --map to `ldtool link`."""

_EPILOG = """\
examples:
  ldtool map app.elf --board board.yaml
  ldtool map app.elf -o app.html"""

_FORMAT_HELP = {"text": "the whole map, as tables", "json": "the whole map, for tools", "html": "a page to explore"}


def run(arguments: list[str]) -> int:
    parser = Parser("map", _DESCRIPTION, _EPILOG)
    parser.add_argument("file", metavar="FILE.elf")
    parser.add_argument("--board", help="take the banks from a built-in board or a board file")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the whole map: .json, .html, or else text")
    formats = parser.add_mutually_exclusive_group()
    for name, summary in _FORMAT_HELP.items():
        formats.add_argument("--" + name, dest="format", action="store_const", const=name, help=summary)
    top_help = f"how many of the largest symbols to show (default {LARGEST_SYMBOLS})"
    parser.add_argument("--top", metavar="N", type=int, default=LARGEST_SYMBOLS, help=top_help)
    parser.add_argument("--no-demangle", action="store_true", help="show C++ and Rust names as they are stored")
    options = parser.parse(arguments)
    if options.top < 0:
        parser.error("--top cannot be negative")
    output = None if options.output == "-" else options.output
    memory = read_map(options.file, options.board)
    format = options.format or (format_for(options.output) if options.output else "summary")
    text = render_map(memory, format, not options.no_demangle, options.top)
    if output is None:
        sys.stdout.write(text)
        return 0
    for source in (options.file, options.board):
        if source and os.path.isfile(output) and is_same_file(source, output):
            raise LdtoolError(f"the map would replace the input {source}", help="give another name with -o")
    write_text(output, text)
    return 0
