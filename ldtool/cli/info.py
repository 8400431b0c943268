"""ldtool info"""

from __future__ import annotations

from ldtool import progress
from ldtool.cli.parser import Parser
from ldtool.image.formats import read_placed
from ldtool.report.image_info import describe

_DESCRIPTION = """\
Show the address ranges, sizes and entry point of an ELF file or an image.

For an ELF file, also show where each section is stored, where it runs, and where it is in a raw binary.
A raw binary is taken to start at 0, unless it is named as FILE@ADDRESS."""


def run(arguments: list[str]) -> int:
    parser = Parser("info", _DESCRIPTION)
    parser.add_argument("files", metavar="FILE", nargs="+")
    files = parser.parse(arguments).files
    with progress.shown():
        descriptions = ["\n".join(describe(read_placed(file))) for file in files]
    print("\n\n".join(descriptions))
    return 0
