"""The checks that need no run: after a link, and on any linker's ELF file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from ldtool.check_names import screened
from ldtool.checks import data, memory, processor, vectors
from ldtool.checks.program import Program
from ldtool.checks.start_up import StartUp
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile

if TYPE_CHECKING:
    from ldtool.board.model import Board
    from ldtool.link.driver import Linked

_Program = TypeVar("_Program", bound=Program)
_MOST = 3  # findings from one check: a script that misses `.data.*` misses hundreds of sections
# In the order in which a boot would meet the mistakes.
_CHECKS = (
    processor.board_core,
    vectors.cortex_m_table,
    vectors.entry_first,
    memory.placement,
    memory.stack,
    processor.global_pointer,
    data.loops,
    data.copies,
    data.overruns,
    data.clears,
    data.constructors,
    processor.arm_state,
    processor.float_unit,
    vectors.vector_base,
    memory.variables_in_rom,
)


def check(
    path: str | os.PathLike[str], board: str | None = None, silenced: Sequence[str] = (), strict: bool = False
) -> list[Finding]:
    """What `ldtool check` finds. `board` is a built-in board's name, or a board file."""
    elf = ElfFile.read(os.fspath(path))
    if elf.header.machine not in (c.EM_ARM, c.EM_RISCV):
        kind = c.MACHINE_NAMES.get(elf.header.machine, f"ELF machine {elf.header.machine}")
        raise LdtoolError(f"{elf.name} is for {kind}, and ldtool checks only ARM and RISC-V programs")
    if elf.header.type == c.ET_REL:
        raise LdtoolError(f"{elf.name} is an object, which has no addresses yet", help="check the linked program")
    return screened(_findings(Program(elf, _board(board)), _CHECKS), silenced, strict)


def check_link(linked: Linked) -> list[Finding]:
    """For a link that succeeded. The findings are errors under --strict, and warnings otherwise."""
    from ldtool.checks import inputs
    from ldtool.checks.linked import LinkedProgram

    options = linked.layout.options
    if options.relocatable or "all" in options.silenced:
        return screened([], options.silenced)
    program = LinkedProgram(linked, _board(options.board))
    return screened(_findings(program, (*_CHECKS, *inputs.CHECKS)), options.silenced, options.strict)


def _board(name: str | None) -> Board | None:
    if name is None:
        return None
    from ldtool.board.reader import read_board

    return read_board(name)


def _findings(program: _Program, checks: Sequence[Callable[[_Program, StartUp], Iterator[Finding]]]) -> list[Finding]:
    """A position-independent program has no addresses to check until it has moved itself."""
    if program.elf.header.type != c.ET_EXEC or program.elf.find_type(c.SHT_DYNAMIC):
        return []
    start = StartUp(program)
    return [finding for one_check in checks for finding in islice(one_check(program, start), _MOST)]
