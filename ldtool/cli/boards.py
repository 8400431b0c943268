"""ldtool boards"""

from __future__ import annotations

from collections.abc import Sequence

from ldtool.board.model import Board
from ldtool.board.reader import board_path, built_in_boards, read_board
from ldtool.cli.parser import Parser
from ldtool.emulator.devices import make_device
from ldtool.image.numbers import rough_size

_DESCRIPTION = """\
List the built-in boards, or check one board and show its memory map. A board file of your own can start from a
built-in one, with `extends: NAME`."""


def run(arguments: list[str]) -> int:
    parser = Parser("boards", _DESCRIPTION)
    parser.add_argument("board", metavar="BOARD", nargs="?", help="a built-in board's name, or a board file")
    name = parser.parse(arguments).board
    if name is None:
        boards = map(read_board, built_in_boards())
        _print_table([(board.name, board.cpu.name, board.description) for board in boards])
    else:
        _show(read_board(name), board_path(name))
    return 0


def _show(board: Board, path: str) -> None:
    rows = []
    for bank in board.banks:
        kind = f"mirror of {bank.of}" if bank.of else bank.kind
        rows.append(("" if kind == "nand" else f"{bank.origin:#010x}", rough_size(bank.length), bank.name, kind))
    for device in board.devices:
        length = device.length or make_device(device).length
        details = [device.type, *(f"irq {irq}" for irq in device.irqs), *(["console"] if device.console else [])]
        rows.append((f"{device.origin:#010x}", rough_size(length), device.name, ", ".join(details)))
    rows += [(f"{register.address:#010x}", "", register.name, "register") for register in board.registers]
    print(f"{board.name}: {board.cpu.name} at {board.clock / 1e6:g} MHz, from {path}\n")
    _print_table(sorted(rows, key=lambda row: row[0]))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
