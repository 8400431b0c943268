"""The text of `ldtool link --help`, made from the option table."""

from __future__ import annotations

import textwrap

from ldtool.link import option_table as table

_COLUMN = 32
_INTRODUCTION = """\
usage: ldtool link [OPTION | FILE | @FILE]...

Link ARM or RISC-V objects, archives and linker scripts into an ELF executable. The arguments are those of
GNU ld 2.40: order matters, a long option takes one dash or two, and @FILE stands for the words in FILE.

  ldtool link -T board.lds start.o main.o -o app.elf --gc-sections -Map app.map
  arm-none-eabi-gcc -B"$(ldtool ld-dir)" -T board.lds start.o main.o -o app.elf"""

# libtool looks for these lines.
_TARGETS = f"""\
ldtool: supported targets: elf32-littlearm elf32-littleriscv elf64-littleriscv binary
ldtool: supported emulations: {" ".join(table.EMULATIONS)}"""


def describe_options() -> str:
    parts = [_INTRODUCTION]
    for title, rows in table.OPTIONS.items():
        parts.append("\n".join([f"{title}:", *(_describe(*row[:3]) for row in rows if row[2])]))
    parts.append(_listing("accepted, as they cannot change a static link:", table.NO_EFFECT))
    parts.append(_listing("accepted unless there is -pie or --gc-keep-exported:", table.DYNAMIC_ONLY))
    # Refused options are not listed: build systems take any option that is named here as supported.
    return "\n\n".join([*parts, _TARGETS])


def _describe(spellings: str, value: str, summary: str) -> str:
    names = ", ".join(spelling for spelling in spellings.split() if "_" not in spelling and "dll" not in spelling)
    usage = f"  {names}[={value[1:]}" if value.startswith("[") else f"  {names} {value}".rstrip()
    margin = "\n" + " " * _COLUMN
    return (usage.ljust(_COLUMN) if len(usage) < _COLUMN - 1 else usage + margin) + summary.replace("\n", margin)


def _listing(title: str, rows: tuple[table.Row, ...]) -> str:
    names = " ".join(row[0] for row in rows if row[3] != "only")
    return "\n".join(
        [title, *textwrap.wrap(names, 108, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)]
    )
