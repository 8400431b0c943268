"""ldtool diff"""

from __future__ import annotations

from ldtool import progress
from ldtool.cli.parser import Parser
from ldtool.image.formats import read_placed
from ldtool.report.diff import compare

_DESCRIPTION = """\
Say whether two ELF files or images flash the same bytes, and if not, which sections and symbols moved, grew or changed.

The two may be in different formats. A raw binary is taken to start where the other file does, unless it is named as
FILE@ADDRESS. Debug information, and anything else that is not flashed, does not count."""

_EPILOG = "The exit status is 0 when the flashed bytes are identical, and 1 otherwise."
_LINES_OF_EACH_KIND = 20


def run(arguments: list[str]) -> int:
    parser = Parser("diff", _DESCRIPTION, _EPILOG)
    parser.add_argument("first", metavar="A")
    parser.add_argument("second", metavar="B")
    parser.add_argument("--all", action="store_true", help=f"list more than {_LINES_OF_EACH_KIND} of each kind")
    parser.add_argument("-q", "--quiet", action="store_true", help="give only the exit status")
    options = parser.parse(arguments)
    limit = None if options.all else _LINES_OF_EACH_KIND
    with progress.shown():
        comparison = compare(read_placed(options.first), read_placed(options.second), limit)
    if not options.quiet:
        print("\n".join(comparison.lines))
    return 0 if comparison.identical else 1
