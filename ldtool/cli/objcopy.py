"""ldtool objcopy"""

from __future__ import annotations

from ldtool import __version__, progress
from ldtool.api.convert import convert
from ldtool.cli.console import say
from ldtool.cli.objcopy_options import OPTIONS, add_options, parse
from ldtool.cli.parser import Parser
from ldtool.diagnostics import LdtoolError

_DESCRIPTION = """\
Convert an ELF file to an image for flashing, or edit it, with GNU objcopy's options and bytes.

Sections go where they are stored, at their load addresses, and a raw binary starts at the lowest of those.
With no OUT, an image is named after IN, and a file that keeps its format is replaced."""

_EXAMPLES = """\
examples:
  ldtool objcopy -O binary app.elf                     write app.bin
  ldtool objcopy -O ihex --gap-fill 0xff app.elf       write app.hex, with no gaps
  ldtool objcopy -O uf2 --family rp2040 app.elf        write app.uf2
  ldtool objcopy -O binary --split app.elf             write app-0x08000000.bin and app-0x90000000.bin
  ldtool objcopy -I binary -O elf32-littlearm font.dat write font.o, to be linked in"""

# GNU objcopy's other options, which must not pass for misspellings or abbreviations of ours.
_UNSUPPORTED = """
    -b --byte -i --interleave --interleave-width -M --merge-notes --no-merge-notes -U --disable-deterministic-archives
    --info --debugging --strip-dwo --extract-dwo --extract-symbol --keep-section-symbols --elf-stt-common
    --compress-debug-sections --decompress-debug-sections --change-leading-char --remove-leading-char --pure --impure
    --writable-text --readonly-text --alt-machine-code --long-section-names --file-alignment --section-alignment
    --heap --stack --image-base --subsystem
"""


def run(arguments: list[str]) -> int:
    if any(word.startswith("@") for word in arguments):
        from ldtool.link.command_line import expand_response_files

        arguments = expand_response_files(arguments)
    if "--version" in arguments or "-V" in arguments:
        print(f"ldtool objcopy {__version__} (compatible with GNU objcopy 2.40)")
        return 0
    unsupported = _UNSUPPORTED.split()
    for word in arguments:
        if (option := word.partition("=")[0]) in unsupported:
            raise LdtoolError(f"ldtool objcopy does not support {option}")
    parser = Parser("objcopy", _DESCRIPTION, _EXAMPLES, "%(prog)s [-O FORMAT] [OPTIONS] IN [OUT]")
    parser.add_argument("input", metavar="IN", help="an ELF file or an image")
    parser.add_argument("output", metavar="OUT", nargs="?")
    for title, group in OPTIONS.items():
        add_options(parser, title, group)
    found, options = parse(parser, arguments)
    with progress.shown():
        findings = convert(found.input, found.output, options)
    say(findings)
    return 0
