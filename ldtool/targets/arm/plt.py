"""The procedure linkage table, through which a -pie program calls weak functions that a dynamic linker may supply."""

from __future__ import annotations

from struct import pack

from ldtool.diagnostics import LdtoolError
from ldtool.link.dynamic import Dynamic
from ldtool.link.objects import Symbol
from ldtool.targets.arm.core import Core
from ldtool.targets.arm.fields import THUMB_MOVE
from ldtool.targets.arm.veneer_code import R_THM_CALL, THUMB_BRANCHES

_FROM_THUMB = pack("<HH", 0x4778, 0xE7FD)  # bx pc; b .-2


class Plt:
    def __init__(self, dynamic: Dynamic, core: Core) -> None:
        self.dynamic = dynamic
        self.core = core
        self.section = dynamic.sections[".plt"]
        self.offsets: dict[Symbol, int] = {}
        if core.is_thumb_only and not core.has_thumb2:
            message = f"the weak function {next(iter(dynamic.calls)).name} needs a PLT entry, which Thumb-1 cannot have"
            raise LdtoolError(message, help="link with --no-dynamic-linker")
        self.write()

    def destination(self, symbol: Symbol, relocation: int) -> tuple[int, bool]:
        """Where a branch goes, and whether that is Thumb code."""
        address = self.section.vma + self.offsets[symbol]
        if not self.core.is_thumb_only and self._cannot_change_state(relocation):
            return address - len(_FROM_THUMB), True
        return address, self.core.is_thumb_only

    def _cannot_change_state(self, relocation: int) -> bool:
        return relocation in THUMB_BRANCHES and not (relocation == R_THM_CALL and self.core.has_blx)

    def write(self) -> None:
        base, got = self.section.vma, self.dynamic.got
        table = self.dynamic.sections[".got.plt"].vma
        if self.core.is_thumb_only:  # push {lr}; ldr.w lr, [pc, #8]; add lr, pc; ldr.w pc, [lr, #8]!
            code = pack("<4I", 0xF8DFB500, 0x44FEE008, 0xFF08F85E, (table - base - 12) & 0xFFFFFFFF)
        else:  # push {lr}; ldr lr, [pc, #4]; add lr, pc, lr; ldr pc, [lr, #8]!
            code = pack("<5I", 0xE52DE004, 0xE59FE004, 0xE08FE00E, 0xE5BEF008, (table - base - 16) & 0xFFFFFFFF)
        for position, (symbol, relocations) in enumerate(self.dynamic.calls.items()):
            if not self.core.is_thumb_only and any(map(self._cannot_change_state, relocations)):
                code += _FROM_THUMB
            self.offsets[symbol] = len(code)
            distance = got.plt_slot(position) - base - len(code)
            code += _thumb_entry(distance - 12) if self.core.is_thumb_only else _arm_entry(distance - 8)
        self.section.replace(code)
        got.lazy_binder = base | self.core.is_thumb_only


def _thumb_entry(distance: int) -> bytes:
    """movw ip; movt ip; add ip, pc; ldr.w pc, [ip]; b .-4"""
    low, high = THUMB_MOVE.encode(0x0C00F240, distance), THUMB_MOVE.encode(0x0C00F2C0, distance >> 16)
    return pack("<4I", low, high, 0xF8DC44FC, 0xE7FCF000)


def _arm_entry(distance: int) -> bytes:
    """add ip, pc, #high; add ip, ip, #middle; ldr pc, [ip, #low]!"""
    return pack(
        "<3I", 0xE28FC600 | distance >> 20 & 0xFF, 0xE28CCA00 | distance >> 12 & 0xFF, 0xE5BCF000 | distance & 0xFFF
    )
