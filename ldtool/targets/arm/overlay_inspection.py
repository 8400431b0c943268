"""What overlay trees need to know of ARM and Thumb code that its relocations do not say."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from

from ldtool.link.target import signed
from ldtool.targets.arm import fields

Fact = tuple[str, int, int]

_THUMB_FRAME, _ARM_FRAME, _SP, _PC = 7, 11, 13, 15
_LONG_BRANCH = fields.thumb_branch(25)


class _Literals:
    """Position-independent code loads a distance from a pool, and then adds pc to it."""

    def __init__(self, code: bytes) -> None:
        self.code = code
        self.loaded: dict[int, int] = {}  # by register: where its last literal is

    def added_to(self, pc: int, register: int) -> Iterator[Fact]:
        if (at := self.loaded.get(register, -1)) >= 0:
            yield "address", at, pc + int.from_bytes(self.code[at : at + 4], "little", signed=True)


def inspect_thumb(code: bytes, start: int, end: int) -> Iterator[Fact]:
    halves = iter(unpack_from(f"<{max(end - start, 0) // 2}H", code, start))
    literals, at = _Literals(code), start
    for half in halves:
        pc, aligned_pc = at + 4, at + 4 & ~3
        if half >= 0xE800:
            second = next(halves, 0)
            if half & 0xF800 == 0xF000 and second & 0x9000 == 0x9000 and _LONG_BRANCH.decode:  # bl, b.w
                yield "call", at, pc + _LONG_BRANCH.decode(second << 16 | half)
            elif half & 0xFFF0 == 0xF380 and second == 0x8809:  # msr psp
                yield "stack switch", at, 0
            elif half == 0xF8DF:  # ldr.w from a pool
                literals.loaded[second >> 12] = aligned_pc + (second & 0xFFF)
            elif half & 0xFF70 == 0xF850 and second >> 12 == _SP and half & 15 not in (_THUMB_FRAME, _SP, _PC):
                yield "stack switch", at, 0  # ldr.w sp
            elif half & 0xFB5F == 0xF20F and not second & 0x8000:  # adr.w
                distance = (half & 0x400) << 1 | second >> 4 & 0x700 | second & 0xFF
                yield "address", at, aligned_pc + (-distance if half & 0xA0 else distance)
            elif (half, second >> 8) == (0xF3DE, 0x8F) or (half & 0xFFD0 in (0xE810, 0xE990) and second == 0xC000):
                yield "exception return", at, 0  # subs pc, lr; rfe
            elif half & 0xFBEF in (0xF10D, 0xF20D) and second >> 8 & 15 == _THUMB_FRAME:  # add.w r7, sp
                yield "frame pointer", at, 0
            at += 2
        elif half & 0xF800 == 0xE000:  # b
            yield "call", at, pc + 2 * signed(half, 11)
        elif half & 0xF800 == 0x4800:  # ldr from a pool
            literals.loaded[half >> 8 & 7] = aligned_pc + 4 * (half & 0xFF)
        elif half & 0xFF78 == 0x4478:  # add rN, pc
            yield from literals.added_to(pc, half >> 4 & 8 | half & 7)
        elif half & 0xF800 == 0xA000:  # adr, after which the Thumb bit is added
            yield "address", at, aligned_pc + 4 * (half & 0xFF) + 1
        elif half & 0xFF00 == 0xAF00 or half == 0x466F or (half == 0x4668 and at == start):
            yield "frame pointer", at, 0  # add r7, sp; mov r7, sp; or mov r0, sp, as an `interrupt` function starts
        elif half & 0xFF87 == 0x4685:  # mov sp
            yield "stack move", at, 0
        at += 2


def inspect_arm(code: bytes, start: int, end: int) -> Iterator[Fact]:
    literals = _Literals(code)
    yield from _vectors(code) if start == 0 else ()
    for index, word in enumerate(unpack_from(f"<{max(end - start, 0) // 4}I", code, start)):
        at = start + 4 * index
        base, destination = word >> 16 & 15, word >> 12 & 15
        if word & 0x0E00_0000 == 0x0A00_0000:  # b, bl, blx
            yield "call", at, at + 8 + 4 * signed(word, 24) + (word >> 23 & 2 if word >> 28 == 15 else 0)
        elif word >> 28 == 15:
            if word & 0x0E50_FFFF == 0x0810_0A00:  # rfe
                yield "exception return", at, 0
        elif (
            word & 0x0FFF_F000 == 0x025E_F000 or word & 0x0FFF_FFFF == 0x01B0_F00E or word & 0x0E50_8000 == 0x0850_8000
        ):
            yield "exception return", at, 0  # subs pc, lr; movs pc, lr; ldm {pc}^
        elif word & 0x0F10_0F10 == 0x0E00_0F10:  # mcr p15
            yield "system control", at, 0
        elif word & 0x0F7F_0000 == 0x051F_0000:  # ldr from a pool
            literals.loaded[destination] = at + 8 + (word & 0xFFF) * (1 if word & 1 << 23 else -1)
        elif word & 0x0FFF_0FF0 == 0x008F_0000:  # add rN, pc, rM
            yield from literals.added_to(at + 8, word & 15)
        elif word & 0x0FFF_0000 in (0x028F_0000, 0x024F_0000):  # adr
            distance = (word & 0xFF) * 0x1_0000_0001 >> (word >> 7 & 30) & 0xFFFF_FFFF
            yield "address", at, at + 8 + (distance if word & 1 << 23 else -distance)
        elif word & 0x0FFF_F000 == 0x028D_B000 or word & 0x0FFF_0FFF == 0x01A0_000D:  # add fp, sp; mov rN, sp
            yield "frame pointer", at, 0
        elif word & 0x0FFF_FFF0 == 0x01A0_D000:  # mov sp
            yield "stack move", at, 0
        elif base not in (_ARM_FRAME, _SP) and (word & 0x0E50_F000 == 0x0410_D000 or word & 0x0E10_2000 == 0x0810_2000):
            yield "stack switch", at, 0  # ldr sp; ldm {sp}


def _vectors(code: bytes) -> list[Fact]:
    """The exception vectors after reset's, if a section starts with them. A slot or two may hold something else."""
    slots: list[Fact] = []
    for index, word in enumerate(unpack_from("<8I", code) if len(code) >= 32 else ()):
        at = 4 * index
        if word >> 24 == 0xEA:  # b
            slots.append(("vector", at, at + 8 + 4 * signed(word, 24)))
        elif word >> 12 == 0xE59FF:  # ldr pc from a pool
            slots.append(("vector", at + 8 + (word & 0xFFF), -1))
        elif not index:
            return []
    return slots[1:] if len(slots) >= 6 else []
