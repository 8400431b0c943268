"""The Cortex-A8's branch erratum (657417).

A 32-bit Thumb branch can go astray if it straddles a 4 KB boundary, follows a 32-bit instruction that is no branch, and
leads into the first of its two pages. Such a branch is sent to a veneer in another page instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.link.gnu_order import section_id
from ldtool.link.sections import InputSection, Relocation
from ldtool.targets.arm import fields
from ldtool.targets.arm.veneer_code import (
    ARM_B,
    R_THM_CALL,
    R_THM_JUMP24,
    THUMB_B,
    THUMB_BRANCHES,
    VeneerKind,
    choose_veneer,
    thumb,
)
from ldtool.targets.arm.veneers import Veneer, Veneers, label

_PAGE = 0x1000
_KIND_BITS = 0xD000_F800
_CONDITIONAL, _B, _BLX, _BL = 0x8000_F000, 0x9000_F000, 0xC000_F000, 0xD000_F000
_BRANCH = fields.thumb_branch(25)


class Detour(NamedTuple):
    section: InputSection
    offset: int
    opcode: int  # of the branch that takes the place of the one there
    veneer: Veneer


def _is_branch(word: int) -> bool:
    kind = word & _KIND_BITS
    return kind in (_B, _BL, _BLX) or (kind == _CONDITIONAL and word & 0x7F0 != 0x380)


def _thumb_spans(section: InputSection) -> Iterator[tuple[int, int]]:
    file = section.file
    rows = [row for row in file.rows_in(section) if not row[3]]
    marks = sorted((row[1], name[1]) for name, row in zip(file.names(rows), rows, strict=True) if name[:3] in _MARKS)
    for (start, state), (end, _) in zip(marks, [*marks[1:], (section.size, "")], strict=False):
        if state == "t":
            yield start, min(end, section.size)


_MARKS = ("$a", "$t", "$d", "$a.", "$t.", "$d.")


def _risky_branches(section: InputSection) -> Iterator[tuple[int, int]]:
    data, base = section.contents(), section.vma

    def word_at(offset: int) -> int:
        return int.from_bytes(data[offset : offset + 4], "little")

    straddling = range(-(base + 2) % _PAGE, section.size - 3, _PAGE)
    suspects = {offset for offset in straddling if offset >= 4 and _is_branch(word_at(offset))}
    for start, end in _thumb_spans(section) if suspects else ():
        offset, previous = start, None  # only decoding from the start tells where instructions begin
        while offset + 1 < end:
            is_wide = data[offset + 1] >= 0xE8
            if offset in suspects and previous is not None and not _is_branch(word_at(previous)):
                yield offset, word_at(offset)
            offset, previous = (offset + 4, offset) if is_wide else (offset + 2, None)


def _detour(
    veneers: Veneers, section: InputSection, offset: int, word: int, relocation: Relocation | None
) -> Detour | None:
    opcode, place = word & _KIND_BITS, section.vma + offset
    decode = (fields.THUMB_CONDITIONAL_BRANCH if opcode == _CONDITIONAL else _BRANCH).decode
    assert decode
    target = ((place + 4) & ~3) + (decode(word) & ~3) if opcode == _BLX else place + 4 + decode(word)
    if relocation and (symbol := section.file.symbol(relocation[2])).is_live:
        target = symbol.vma
        if choose_veneer(veneers.core, relocation[1], symbol, target - place, section.flags):
            return None
        if relocation[1] == R_THM_CALL:
            opcode = _BLX if symbol.has_known_mode and not symbol.mode_bit else _BL
    if target // _PAGE != place // _PAGE:
        return None
    destinations = [label(section, target - section.vma, None)]
    if opcode == _CONDITIONAL:  # b<cond> 1f; b back; 1: b target
        kind = VeneerKind(18, (*thumb(0xD001 | (word >> 6 & 0xF) << 8), THUMB_B, THUMB_B))
        destinations.insert(0, label(section, offset + 4, None))
    else:
        kind = VeneerKind(21, (ARM_B,)) if opcode == _BLX else VeneerKind(19, (THUMB_B,))
    veneer = Veneer(
        f"{section_id(section, veneers.section_ids):x}:{offset:x}", kind, "", veneers.pool_for(section), destinations
    )
    veneer.arrives_in_thumb = opcode != _BLX
    return Detour(section, offset, _B if opcode == _CONDITIONAL else opcode, veneer)


def _detours_in(section: InputSection, veneers: Veneers) -> list[Detour]:
    risky = list(_risky_branches(section))
    branches = {r[0]: r for r in section.relocations() if r[1] in THUMB_BRANCHES} if risky else {}
    return [
        detour for offset, word in risky if (detour := _detour(veneers, section, offset, word, branches.get(offset)))
    ]


def find_detours(veneers: Veneers) -> list[Detour]:
    return [
        detour
        for file in veneers.layout.files
        for section in file.sections
        if section.type == c.SHT_PROGBITS and section.number and section in veneers.group_end
        for detour in _detours_in(section, veneers)
    ]


def redirect(detours: list[Detour]) -> None:
    by_section: dict[InputSection, list[Detour]] = {}
    for detour in detours:
        by_section.setdefault(detour.section, []).append(detour)
    for section, own in by_section.items():
        contents, offsets = bytearray(section.contents()), {detour.offset for detour in own}
        relocations = [relocation for relocation in section.relocations() if relocation[0] not in offsets]
        for _, offset, opcode, veneer in own:
            contents[offset : offset + 4] = (THUMB_B.bits & _BRANCH.mask | opcode).to_bytes(4, "little")
            index = section.file.add_symbol(label(veneer.pool, veneer.offset, veneer.kind.is_thumb))
            relocations.append((offset, R_THM_JUMP24 if opcode == _B else R_THM_CALL, index, 0))
        section.replace(contents, relocations)
