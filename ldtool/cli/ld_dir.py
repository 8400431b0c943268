"""`ldtool ld-dir`."""

from __future__ import annotations

from ldtool.api.ld_dir import ld_dir
from ldtool.cli.parser import Parser

_EXAMPLES = """\
  arm-none-eabi-gcc -B"$(ldtool ld-dir)" -T board.lds main.o -o app.elf
  arm-none-eabi-gcc -B"$(ldtool ld-dir)" -Wl,--version    # says which linker gcc runs"""


def run(arguments: list[str]) -> int:
    description = "Print a folder whose `ld` is ldtool. Given to gcc with -B, it makes gcc link with ldtool."
    Parser("ld-dir", description, f"examples:\n{_EXAMPLES}").parse(arguments)
    print(ld_dir())
    return 0
