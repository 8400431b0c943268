"""Adding the manager's objects to a link, and the functions by which a program replaces parts of it."""

from __future__ import annotations

import os

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.files import read_bytes
from ldtool.link.objects import MENTIONED, ObjectFile
from ldtool.link.reading import Reader
from ldtool.link.sections import ALLOCATED, CODE
from ldtool.overlay.routines import Program, Routine

HOOKS = ("ovly_copy", "ovly_sync", "ovly_thread", "ovly_fault")
_ARCHIVE = "ldtool-overlays"  # what maps and messages call the place that the objects come from
_STACK_NOTE = ".note.GNU-stack"


def open_object(path: str, inputs: Reader) -> ObjectFile:
    name = os.path.basename(path)
    return ObjectFile(name, ElfFile(f"{_ARCHIVE}({name})", read_bytes(path)), _ARCHIVE, inputs.target.mode_mask)


def add_holder(inputs: Reader) -> ObjectFile:
    """A file for the stubs and tables."""
    return _add_file(ObjectFile("stubs", archive=_ARCHIVE), inputs)


def _add_file(file: ObjectFile, inputs: Reader) -> ObjectFile:
    file.first_section_id = max(other.first_section_id + len(other.sections) for other in inputs.files) + 0x100
    inputs.files.append(file)
    if inputs.file_order is not inputs.files:
        inputs.file_order.append(file)
    return file


def find_hooks(inputs: Reader, program: Program) -> dict[str, Routine]:
    """They were all asked for as if by -u, so that archives, LTO and --gc-sections supply any that there are."""
    hooks = {}
    for name in HOOKS:
        symbol = inputs.symbols.mention(name)
        if routines := program.defined_by([symbol]):
            hooks[name] = routines[0]
        elif not symbol.is_defined and symbol.file is None:
            symbol.state = MENTIONED
    return hooks


def add_manager(paths: list[str], inputs: Reader) -> None:
    """The attributes are already merged, so these objects, built for the oldest cores, have no say in them."""
    has_notes = any(file.elf and _STACK_NOTE in file.elf.section_names for file in inputs.files)
    for path in paths:
        file = _add_file(open_object(path, inputs), inputs)
        assert file.elf
        rows = file.rows[file.first_global :]
        inputs.symbols.add(file, file.names(rows), rows)
        replaced = {
            row[5]
            for row, symbol in zip(rows, file.symbols[file.first_global :], strict=True)
            if row[3] >> 4 == c.STB_WEAK and symbol and symbol.file is not file
        }
        for section in file.sections:
            if section.number in replaced or not (section.traits & ALLOCATED and section.size):
                section.discard()
            elif section.traits & CODE:
                section.name = ".text"  # which every script places
        if not has_notes:  # one note would call for a PT_GNU_STACK, and a warning about every other file
            file.elf.section_names[file.elf.section_names.index(_STACK_NOTE)] = ""
