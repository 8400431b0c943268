"""`ldtool script`"""

from __future__ import annotations

import sys

from ldtool.api.banks import write_script
from ldtool.cli.console import say
from ldtool.diagnostics import LdtoolError
from ldtool.files import is_same_file, write_text
from ldtool.link.arguments import parse_arguments
from ldtool.link.options import InputFile
from ldtool.link.report import Report

_EPILOG = """\
It takes the options of `ldtool link`, such as -stack=N, -heap=N and -start=SYMBOL. Given the program's objects and
libraries too, it writes a rule for each of their sections; otherwise it goes by the usual names.

examples:
  ldtool script board.cfg -stack=0x800 > board.lds
  ldtool script --board stm32f103 start.o main.o -o board.lds"""


def _print_help() -> None:
    from ldtool.cli.parser import Parser

    usage = "ldtool script (BANK_FILE | -addr=ADDRESS | --board BOARD) [OPTIONS] [OBJECTS]"
    parser = Parser("script", "Print the GNU ld script that a bank file or a board stands for.", _EPILOG, usage)
    parser.add_argument("-c", metavar="BANK_FILE", help="the bank file, if it is not the first file named")
    parser.add_argument("--board", help="a built-in board's name, or a board file")
    parser.add_argument("-o", metavar="FILE", help="write the script there, not to standard output")
    parser.print_help()


def run(arguments: list[str]) -> int:
    if not arguments or "--help" in arguments or "-h" in arguments:
        _print_help()
        return 0 if arguments else 1
    options = parse_arguments(arguments)
    files = [item for item in options.inputs if isinstance(item, InputFile) and not item.is_library]
    if files and "-c" not in options.bank_options:
        named = next((file for file in files if file.name.lower().endswith(".cfg")), None)
        if named := named or (None if options.board or "-addr" in options.bank_options else files[0]):
            options.inputs.remove(named)
            options.bank_options["-c"] = named.name
    sources = [options.bank_options.get("-c", ""), options.board or "", *(file.name for file in files)]
    if options.output and any(is_same_file(options.output, source) for source in sources):
        raise LdtoolError(f"the script would replace the input {options.output}", help="give it another name")
    report = Report(options)
    text = write_script(options, report)
    say(report.findings)
    if options.output:
        write_text(options.output, text)
    else:
        sys.stdout.write(text)
    return 0
