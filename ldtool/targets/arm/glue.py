"""The glue in .glue_7, through which objects older than EABI version 4 branch from ARM to Thumb code.

Their one branch relocation, R_ARM_PC24, does not say whether BLX could stand in, and it gets no veneer.
"""

from __future__ import annotations

from struct import pack

from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.report import Report
from ldtool.link.sections import InputSection, Relocation
from ldtool.targets.arm.core import Core
from ldtool.targets.arm.veneer_code import R_ABS32, R_PC24, R_REL32
from ldtool.targets.arm.veneers import label

_RETURNS_WITH_BX = 0x4  # in an old object's ELF flags


def _instructions(core: Core) -> bytes:
    """They jump to what the word after them says."""
    if core.needs_pic_veneers:
        return pack("<3I", 0xE59FC004, 0xE08CC00F, 0xE12FFF1C)  # ldr ip, [pc, #4]; add ip, ip, pc; bx ip
    if core.has_blx:
        return pack("<I", 0xE51FF004)  # ldr pc, [pc, #-4]
    return pack("<2I", 0xE59FC000, 0xE12FFF1C)  # ldr ip, [pc]; bx ip


def _thumb_callees(files: list[ObjectFile]) -> list[Symbol]:
    found: dict[Symbol, None] = {}
    for file in files:
        for section in file.sections:
            if section.relocation_table and not section.is_excluded and file.has_relocation(section, bytes([R_PC24])):
                for _, number, index, _ in section.relocations():
                    symbol = file.symbol(index)
                    if number == R_PC24 and symbol.mode_bit and symbol.name:
                        found[symbol] = None
    return list(found)


def add_glue(callers: list[ObjectFile], core: Core, section: InputSection, report: Report) -> dict[Symbol, Symbol]:
    """Fills the section, and gives the label of each Thumb function's glue."""
    holder, instructions = section.file, _instructions(core)
    size = len(instructions) + 4
    labels: dict[Symbol, Symbol] = {}
    relocations: list[Relocation] = []
    for callee in _thumb_callees(callers):
        start = len(labels) * size
        word = start + len(instructions)
        entry = labels[callee] = label(section, start, False, f"__{callee.name}_from_arm")
        entry.type = c.STT_FUNC
        holder.own_symbols += [entry, label(section, start, None, "$a"), label(section, word, None, "$d")]
        relocations.append((word, R_REL32 if core.needs_pic_veneers else R_ABS32, holder.add_symbol(callee), 0))
        flags = callee.file.elf.header.flags if callee.file and callee.file.elf else _RETURNS_WITH_BX
        if flags >> 24 < 4 and not flags & _RETURNS_WITH_BX:
            report.warn(f"ARM code calls {callee.name}, but {callee.file} was built without -mthumb-interwork")
    section.replace((instructions + bytes(4)) * len(labels), relocations)
    return labels
