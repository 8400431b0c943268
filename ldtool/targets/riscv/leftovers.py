"""Traces of dynamic linking that GNU ld leaves in a static RISC-V link. Though blank, they can move what follows."""

from __future__ import annotations

from typing import Final

from ldtool.link.got import Got, add_relocation_section
from ldtool.link.objects import WEAK, ObjectFile
from ldtool.link.sections import ALLOCATED
from ldtool.link.target import Target

# The relocations that a dynamic loader could redo.
_REBINDABLE: Final = frozenset(
    "R_RISCV_" + name
    for name in ("32", "64", "BRANCH", "JAL", "RVC_BRANCH", "RVC_JUMP", "HI20", "PCREL_HI20", "TPREL_HI20")
)


def add_empty_relocation_sections(files: list[ObjectFile], owner: ObjectFile, target: Target) -> None:
    """One for each section that names a symbol which a shared library might have supplied. Each is aligned."""
    types = {number for number, kind in target.kinds.items() if kind.name in _REBINDABLE}
    names: dict[str, None] = {}
    for file in files:
        symbols = enumerate(file.symbols[file.first_global :], file.first_global)
        unsure = {index for index, symbol in symbols if symbol and (symbol.state == WEAK or not symbol.is_from_object)}
        for section in file.sections if unsure else ():
            is_live = section.relocation_table and section.traits & ALLOCATED and not section.is_discarded
            if is_live and any(index in unsure and type in types for _, type, index, _ in section.relocations()):
                names[section.name] = None
    for name in names:
        add_relocation_section(owner, name, target)


def reserve_thread_relocations(got: Got) -> None:
    """Room for the dynamic relocations of thread-local GOT entries, which stays zero."""
    count = sum(
        2 if entry == "module and offset" and symbol and symbol.name else entry != "address"
        for symbol, entry in got.entries
    )
    if got.relocations:
        got.relocations.replace(bytes(count * got.target.width.rela.size))
