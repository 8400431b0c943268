"""TLS descriptors (-mtls-dialect=gnu2), which a static program has no resolver for.

The compiler loads the distance to a descriptor from a literal, then calls the descriptor for the variable's offset from
the thread pointer. For a local variable the literal becomes that offset, and the call does nothing. For a global one
the literal leads to a GOT entry that holds the offset, and the call becomes a load. GNU ld draws the line there too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ldtool.link.target import Field, Formula, RelocationKind, Site, Unrelocatable
from ldtool.targets.arm import fields

if TYPE_CHECKING:
    from ldtool.targets.arm.target import Arm

_ENTRY = "thread offset"
_ARM_MOVE, _THUMB_MOVE, _THUMB_NOP = 0xE1A0_0000, 0x4600, 0x46C0  # mov r0, r0 in each; mov r8, r8
_HALFWORD = Field(2, 0, lambda word, _: word)
_UNEXPECTED = "the instruction is no part of a TLS descriptor's sequence"


def _is_global(site: Site) -> bool:
    return bool(site.symbol.name)


def _arm_call(site: Site) -> None:
    site.word = 0xE79F_0000 if _is_global(site) else _ARM_MOVE  # ldr r0, [pc, r0]


def _arm_step(site: Site) -> None:
    """One instruction of a call that is written out in full."""
    word = site.word
    if word & 0xFFFF_0FF0 == 0xE08F_0000:  # add rN, pc, rM
        site.word = word if _is_global(site) else _ARM_MOVE | word & 0xFFFF
    elif word & 0xFFF0_0FFF == 0xE590_0004:  # ldr rN, [rM, #4]
        site.word = word - 4 if _is_global(site) else _ARM_MOVE
    elif word >> 4 == 0x0E12_FFF3:  # blx rN
        site.word = _ARM_MOVE | word & 15 if _is_global(site) else _ARM_MOVE
    else:
        raise Unrelocatable(_UNEXPECTED)


def _thumb_step(site: Site) -> None:
    word = site.word
    if word & 0xFFC0 == 0x6840:  # ldr rN, [rM, #4]
        word -= 0x40
    elif word & 0xFF87 == 0x4780:  # blx rN
        word = _THUMB_MOVE | word & 0x78
    elif word & 0xFF78 != 0x4478:  # add rN, pc
        raise Unrelocatable(_UNEXPECTED)
    site.word = word if _is_global(site) else _THUMB_NOP


def descriptor_kinds(arm: Arm) -> dict[int, RelocationKind]:
    def literal(site: Site) -> int:
        if not _is_global(site):
            return arm.thread_offsets(site.S)[0]
        ahead = 5 if site.A & 1 else 8  # the addend counts from the call, and is odd if that is in Thumb code
        return arm.got.address(site.symbol, _ENTRY) + site.A - ahead - site.P

    def thumb_call(site: Site) -> None:
        nothing = 0x8000_F3AF if arm.core.has_thumb2 else 0xBF00_BF00
        site.word = 0x6800_4478 if _is_global(site) else nothing  # add r0, pc; ldr r0, [r0]

    def kind(name: str, formula: Formula, field: Field) -> RelocationKind:
        made = RelocationKind("R_ARM_" + name, formula, field, _ENTRY)
        made.spares_locals = True
        return made

    return {
        90: kind("TLS_GOTDESC", literal, fields.WORD),
        91: kind("TLS_CALL", _arm_call, fields.INSTRUCTION),
        92: kind("TLS_DESCSEQ", _arm_step, fields.INSTRUCTION),
        93: kind("THM_TLS_CALL", thumb_call, fields.INSTRUCTION),
        129: kind("THM_TLS_DESCSEQ16", _thumb_step, _HALFWORD),
    }
