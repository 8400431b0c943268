"""ldtool merge"""

from __future__ import annotations

from ldtool import progress
from ldtool.api.convert import merge
from ldtool.cli.console import say
from ldtool.cli.objcopy_options import OPTIONS, add_options, parse
from ldtool.cli.parser import Parser

_DESCRIPTION = """\
Join images, such as a bootloader and its application, into one. Images that overlap are refused.

An input is an ELF file or an image of any format. A raw binary needs its load address, as FILE@ADDRESS.
The entry point is that of the first input that has one."""

_EXAMPLES = """\
examples:
  ldtool merge boot.hex app.elf -o factory.hex
  ldtool merge boot.bin@0x08000000 app.bin@0x08004000 --gap-fill 0xff -o factory.bin"""


def run(arguments: list[str]) -> int:
    parser = Parser("merge", _DESCRIPTION, _EXAMPLES, "%(prog)s [OPTIONS] IMAGE... -o OUT")
    parser.add_argument("inputs", metavar="IMAGE", nargs="+")
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="its suffix chooses the format")
    output_format = OPTIONS["formats"][0]._replace(help="binary, ihex, srec, verilog or uf2, whatever the suffix")
    add_options(parser, "images", [output_format, *OPTIONS["images"]])
    add_options(parser, "warnings", OPTIONS["warnings"])
    found, options = parse(parser, arguments)
    with progress.shown():
        findings = merge(found.inputs, found.output, options)
    say(findings)
    return 0
