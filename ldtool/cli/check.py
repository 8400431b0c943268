"""ldtool check"""

from __future__ import annotations

from ldtool.api.check import check
from ldtool.check_names import SUMMARIES
from ldtool.cli.console import say
from ldtool.cli.parser import Parser

_DESCRIPTION = """\
Name the mistakes that would keep a linked program from booting. Any linker's ELF file will do.

`ldtool link` makes the same checks, and a few more that need the script and the inputs.
Findings are warnings, and the status is 0, unless --strict is given."""


def run(arguments: list[str]) -> int:
    parser = Parser("check", _DESCRIPTION)
    parser.add_argument("file", metavar="FILE.elf", nargs="?")
    parser.add_argument("--board", help="also check it against a board's memory and core: a name, or a board file")
    parser.add_argument("--strict", action="store_true", help="make findings errors")
    parser.add_argument("--silence", metavar="NAME", action="append", default=[], help="leave out a check, or `all`")
    parser.add_argument("--list", action="store_true", help="list the names of the checks")
    options = parser.parse(arguments)
    if options.list:
        print("\n".join(f"{name:26}{summary}" for name, summary in SUMMARIES.items()))
        return 0
    if options.file is None:
        parser.error("name the ELF file to check")
    findings = check(options.file, options.board, options.silence, options.strict)
    say(findings)
    return int(options.strict and bool(findings))
