"""Picks the command, and turns its outcome into an exit status."""

from __future__ import annotations

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from ldtool import __version__
from ldtool.cli import streams
from ldtool.cli.console import say
from ldtool.diagnostics import Finding, LdtoolError, did_you_mean

# Each is a module of this package with `run(arguments) -> status`, imported only when it is used.
COMMANDS = {
    "link": "link objects into an ELF executable, with GNU ld's options and bytes",
    "objcopy": "convert an ELF file to an image for flashing, or edit it",
    "boot": "program an image into an emulated board, and run it from reset",
    "diff": "say whether two ELF files or images flash the same bytes, and what differs",
    "map": "show the use of each bank, the layout and the largest symbols of an ELF file",
    "check": "name the mistakes that would keep an ELF file from booting",
    "script": "print the GNU ld script that a bank file or a board stands for",
    "merge": "join images, such as a bootloader and its application",
    "info": "show the ranges, sizes and entry point of an image",
    "boards": "list the built-in boards",
    "ld-dir": "print a folder for gcc's -B option, which makes gcc link with ldtool",
}

_HELP = """\
usage: ldtool COMMAND [ARGUMENTS]

Link, convert and boot ARM and RISC-V firmware.

commands:
{commands}

from objects to a running board:
  ldtool link -T board.lds start.o main.o -o app.elf
  ldtool objcopy -O binary app.elf
  ldtool boot board.yaml app.bin

in an existing build:
  arm-none-eabi-gcc -B"$(ldtool ld-dir)" ...

`ldtool COMMAND --help` describes a command. The exit status is 0 for success and 1 when ldtool refuses or fails;
`boot` adds the firmware's own status, 124 for a time-out and 125 for a fault."""


def run(arguments: list[str]) -> int:
    command = arguments[0] if arguments else "--help"
    try:
        if command in COMMANDS:
            gc.disable()  # importing makes many objects and no garbage
            module = import_module("ldtool.cli." + command.replace("-", "_"))
            gc.enable()
            status: int = module.run(arguments[1:])
            return status
        if command in ("--help", "-h", "help"):
            print(_HELP.format(commands="\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())))
            return 0 if arguments else 1
        if command == "--version":
            from ldtool.elf.native import IS_COMPILED

            print(f"ldtool {__version__} ({'compiled' if IS_COMPILED else 'not compiled'})")
            return 0
        hint = did_you_mean(command, [*COMMANDS, "--help", "--version"])
        raise LdtoolError(f"unknown command {command}", help=hint or "see `ldtool --help`")
    except LdtoolError as error:
        say(error.findings)
        return 1


def main(*command: str) -> NoReturn:
    streams.prepare()
    try:
        try:
            status = run([*command, *sys.argv[1:]])
        except SystemExit:  # argparse, after --help
            status = 0
        sys.stdout.flush()
    except LdtoolError as error:
        say(error.findings)
        status = 1
    except MemoryError:
        say([Finding("there is not enough memory")])
        status = 1
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 1
    sys.stderr.flush()
    os._exit(status)  # freeing a link's objects one by one takes a tenth of its time


def main_as_ld() -> NoReturn:
    main("link")
