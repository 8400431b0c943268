"""The kinds of veneer, and which one a branch needs."""

from __future__ import annotations

from typing import Final, NamedTuple

from ldtool.elf import constants as c
from ldtool.link.objects import Symbol
from ldtool.targets.arm.core import Core

R_PC24: Final = 1
R_ABS32: Final = 2
R_REL32: Final = 3
R_THM_CALL: Final = 10
R_XPC25: Final = 15
R_PLT32: Final = 27
R_CALL: Final = 28
R_JUMP24: Final = 29
R_THM_JUMP24: Final = 30
R_PREL31: Final = 42
R_THM_MOVW_ABS_NC: Final = 47
R_THM_MOVT_ABS: Final = 48
R_THM_JUMP19: Final = 51

THUMB_BRANCHES: Final = (R_THM_CALL, R_THM_JUMP24, R_THM_JUMP19)
BRANCHES: Final = frozenset((*THUMB_BRANCHES, R_CALL, R_JUMP24, R_PLT32))


class Step(NamedTuple):
    """An instruction or word. `state` is its mapping symbol's letter; `relocation` points it at the destination."""

    state: str
    size: int
    bits: int  # as a little-endian word, with any addend in place
    relocation: int = 0


class VeneerKind(NamedTuple):
    number: int  # GNU ld's, which is part of the key that orders veneers
    steps: tuple[Step, ...]

    @property
    def size(self) -> int:
        return sum(step.size for step in self.steps)

    @property
    def is_thumb(self) -> bool:
        return self.steps[0].state == "t"


def thumb(*halfwords: int) -> tuple[Step, ...]:
    return tuple(Step("t", 2, halfword) for halfword in halfwords)


def _arm(*words: int) -> tuple[Step, ...]:
    return tuple(Step("a", 4, word) for word in words)


def _distance(addend: int) -> Step:
    return Step("d", 4, addend & 0xFFFFFFFF, R_REL32)


ARM_B: Final = Step("a", 4, 0xEAFFFFFE, R_JUMP24)
THUMB_B: Final = Step("t", 4, 0xBFFE_F7FF, R_THM_JUMP24)
_ADDRESS: Final = Step("d", 4, 0, R_ABS32)
_TO_ARM_STATE: Final = thumb(0x4778, 0xE7FD)  # bx pc; b .-2
_LOAD_PC: Final = (*_arm(0xE51FF004), _ADDRESS)  # ldr pc, [pc, #-4]
_LOAD_AND_BX: Final = (*_arm(0xE59FC000, 0xE12FFF1C), _ADDRESS)  # ldr ip, [pc]; bx ip
_ADD_AND_BX: Final = (
    *_arm(0xE59FC004, 0xE08FC00C, 0xE12FFF1C),
    _distance(0),
)  # ldr ip, [pc, #4]; add ip, pc, ip; bx ip

_FROM_ARM_V5: Final = VeneerKind(1, _LOAD_PC)
_ARM_TO_THUMB_V4: Final = VeneerKind(2, _LOAD_AND_BX)
# push {r0}; ldr r0, [pc, #8]; mov ip, r0; pop {r0}; bx ip; nop
_THUMB1_ONLY: Final = VeneerKind(3, (*thumb(0xB401, 0x4802, 0x4684, 0xBC01, 0x4760, 0xBF00), _ADDRESS))
_THUMB_TO_THUMB_V4: Final = VeneerKind(4, _TO_ARM_STATE + _LOAD_AND_BX)
_THUMB_TO_ARM_V4: Final = VeneerKind(5, _TO_ARM_STATE + _LOAD_PC)
_THUMB_TO_NEAR_ARM: Final = VeneerKind(6, (*_TO_ARM_STATE, ARM_B))
_PIC_TO_ARM: Final = VeneerKind(7, (*_arm(0xE59FC000, 0xE08FF00C), _distance(-4)))  # ldr ip, [pc]; add pc, pc, ip
_PIC_TO_THUMB_V5: Final = VeneerKind(8, _ADD_AND_BX)
_PIC_THUMB_TO_THUMB_V4: Final = VeneerKind(9, _TO_ARM_STATE + _ADD_AND_BX)
_PIC_ARM_TO_THUMB_V4: Final = VeneerKind(10, _ADD_AND_BX)
_PIC_THUMB_TO_ARM_V4: Final = VeneerKind(11, (*_TO_ARM_STATE, *_arm(0xE59FC000, 0xE08CF00F), _distance(-4)))
# push {r0}; ldr r0, [pc, #8]; mov ip, pc; add ip, r0; pop {r0}; bx ip
_PIC_THUMB_ONLY: Final = VeneerKind(12, (*thumb(0xB401, 0x4802, 0x46FC, 0x4484, 0xBC01, 0x4760), _distance(4)))
SECURE_GATEWAY: Final = VeneerKind(17, (Step("t", 4, 0xE97F_E97F), THUMB_B))
_THUMB2_ONLY: Final = VeneerKind(22, (Step("t", 4, 0xF000_F85F), _ADDRESS))  # ldr.w pc, [pc]
_EXECUTE_ONLY: Final = VeneerKind(  # movw ip; movt ip; bx ip
    23, (Step("t", 4, 0x0C00_F240, R_THM_MOVW_ABS_NC), Step("t", 4, 0x0C00_F2C0, R_THM_MOVT_ABS), *thumb(0x4760))
)


def runs_as_thumb(core: Core, relocation: int, symbol: Symbol) -> bool | None:
    """The state in which a branch is to arrive, or None for a label that does not say."""
    if not symbol.has_known_mode:
        return None
    return bool(symbol.mode_bit) or (core.is_thumb_only and relocation in THUMB_BRANCHES)


def choose_veneer(core: Core, relocation: int, symbol: Symbol, distance: int, caller_flags: int) -> VeneerKind | None:
    """`distance` is from the branch instruction to the symbol."""
    to_thumb = runs_as_thumb(core, relocation, symbol)
    if relocation in THUMB_BRANCHES:
        bits = 20 if relocation == R_THM_JUMP19 and core.has_thumb2 else 24 if core.has_long_bl else 22
        reaches = -(1 << bits) + 4 <= distance <= (1 << bits) + (2 if bits == 20 else 0)
        can_exchange = relocation == R_THM_CALL and core.has_blx
        if (reaches and (to_thumb is not False or can_exchange)) or symbol.type == c.STT_SECTION:
            return None
        return _from_thumb(core, bool(to_thumb), can_exchange, distance, caller_flags)
    reaches = -(1 << 25) + 8 <= distance <= (1 << 25) + 4 + 2 * bool(to_thumb)
    if (reaches and (not to_thumb or (relocation == R_CALL and core.has_blx))) or symbol.type == c.STT_SECTION:
        return None
    if core.needs_pic_veneers:
        return _PIC_TO_ARM if not to_thumb else _PIC_TO_THUMB_V5 if core.has_blx else _PIC_ARM_TO_THUMB_V4
    return _ARM_TO_THUMB_V4 if to_thumb and not core.has_blx else _FROM_ARM_V5


def _from_thumb(core: Core, to_thumb: bool, can_exchange: bool, distance: int, caller_flags: int) -> VeneerKind:
    is_pic = core.needs_pic_veneers
    if to_thumb and core.is_thumb_only:
        if core.has_movw and caller_flags & c.SHF_ARM_PURECODE:
            return _EXECUTE_ONLY
        return _PIC_THUMB_ONLY if is_pic else _THUMB2_ONLY if core.has_thumb2 else _THUMB1_ONLY
    if can_exchange:
        return _FROM_ARM_V5 if not is_pic else _PIC_TO_THUMB_V5 if to_thumb else _PIC_TO_ARM
    if to_thumb:
        return _PIC_THUMB_TO_THUMB_V4 if is_pic else _THUMB_TO_THUMB_V4
    if is_pic:
        return _PIC_THUMB_TO_ARM_V4
    return _THUMB_TO_NEAR_ARM if -(1 << 22) + 4 <= distance <= 1 << 22 else _THUMB_TO_ARM_V4
