"""Linking without a script: by a bank file, at one address, or for a board."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ldtool.banks.boards import banks_of, board_layout, board_settings
from ldtool.banks.linking import GeneratedLayout
from ldtool.banks.reader import read_bank_file
from ldtool.banks.settings import apply_removal, refuse_misplaced_options, settings_of, single_segment
from ldtool.diagnostics import LdtoolError
from ldtool.link import driver
from ldtool.link.arguments import parse_arguments
from ldtool.link.extension import Extension
from ldtool.link.options import Group, InputFile, LinkOptions
from ldtool.link.reading import Reader
from ldtool.link.report import Report
from ldtool.script import syntax
from ldtool.script.reader import parse_script
from ldtool.targets.choice import choose_target

if TYPE_CHECKING:
    from ldtool.board.model import Board


def configure(options: LinkOptions) -> list[Extension]:
    """Rewrites the options for the bank file or board that they name."""
    scripts = [item for item in (*options.inputs, options.default_script) if isinstance(item, syntax.Script)]
    statements = [statement for script in scripts for statement in script.statements]
    # An empty script only stops a specs file from passing its own. For a board, one may also just name addresses.
    is_for_board = not {"-c", "-addr"} & options.bank_options.keys()
    has_script = any(isinstance(s, syntax.Sections | syntax.Region) or not is_for_board for s in statements)
    refuse_misplaced_options(options, has_script)
    board, board_files = _read_board(options.board) if options.board else (None, ())
    if board and has_script:
        from ldtool.banks.board_memory import memory_for

        if insert := next((s for s in scripts[-1].statements if isinstance(s, syntax.Insert)), None):
            hint = "print it with `ldtool script --board`, and add the section there"
            raise LdtoolError("INSERT cannot add to a board's layout", span=insert.span, help=hint)
        memory = parse_script(memory_for(board, scripts), f"board {board.name}")._replace(paths=board_files)
        if options.default_script and len(scripts) == 1:
            options.inputs.append(options.default_script)  # any other script would displace it
        options.inputs.insert(0, memory)
        return []
    options.entry = options.entry or next((s.symbol for s in statements[::-1] if isinstance(s, syntax.Entry)), None)
    layout = _layout(options, board)
    opening = layout.opening()
    options.inputs.insert(0, opening._replace(paths=opening.paths + board_files))
    if options.warn_rwx_segments is None:
        options.warn_rwx_segments = False  # it speaks of a script that the user did not write
    return [layout]


def _read_board(name: str) -> tuple[Board, tuple[str, ...]]:
    from ldtool.board.reader import board_path, read_board

    return read_board(name), (board_path(name),)


def _layout(options: LinkOptions, board: Board | None) -> GeneratedLayout:
    given, settings = options.bank_options, settings_of(options)
    if board and "-c" not in given and "-addr" not in given:
        settings = board_settings(board, settings, "-stack" in given, bool(options.gc_sections))
        layout = GeneratedLayout(partial(board_layout, board), settings)
    else:
        file = (
            read_bank_file(given["-c"], banks_of(board) if board else ()) if "-c" in given else single_segment(options)
        )
        layout = GeneratedLayout(
            lambda *_: file, settings._replace(word_size=board.cpu.bits // 8) if board else settings
        )
    apply_removal(options, settings.removal)
    return layout


class _InputsRead(Exception):
    pass


class _StopAfterReading(Extension):
    def after_reading(self, inputs: Reader) -> None:
        raise _InputsRead


def script(arguments: Sequence[str | os.PathLike[str]]) -> str:
    """The GNU ld script for a link's arguments. Its objects and libraries may be left out."""
    options = parse_arguments([os.fspath(argument) for argument in arguments])
    return write_script(options, Report(options))


def write_script(options: LinkOptions, report: Report) -> str:
    layout = next(iter(configure(options) if options.bank_options or options.board else ()), None)
    if not isinstance(layout, GeneratedLayout):
        raise LdtoolError("there is no layout to print", help="give a bank file, -addr= or --board, and no script")
    if any(isinstance(item, InputFile | Group) for item in options.inputs):
        with suppress(_InputsRead):
            driver.link(options, report, choose_target, [layout, _StopAfterReading()])
    for warning in layout.opening().warnings:
        report.add(warning)
    report.stop_on_error()
    return layout.gnu_script()
