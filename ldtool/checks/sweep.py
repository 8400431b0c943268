"""One pass over all the code, for the addresses that it builds from two instructions. Data among it adds false ones."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from ldtool.checks.program import Area, Program
from ldtool.elf.instructions import riscv_instructions, sign_extended

GLOBAL_POINTER = "__global_pointer$"  # the psABI's name


def built_addresses(program: Program) -> set[int]:
    return {address & program.mask for address in (_arm if program.is_arm else _riscv)(program)}


def _arm(program: Program) -> Iterator[int]:
    """MOVW with MOVT, in either instruction set, and a literal that is added to pc."""
    low = [0] * 16
    for area in program.code:
        halves = memoryview(area.data)[: area.size & -2].cast("H")
        literals = [0] * 16
        for index, (h, g) in enumerate(pairwise(halves)):
            if h & 0xFB70 == 0xF240:
                register, half, is_top = (
                    g >> 8 & 15,
                    (h & 15) << 12 | h << 1 & 0x800 | g >> 4 & 0x700 | g & 255,
                    h & 0x80,
                )
            elif g & 0xFFB0 == 0xE300:
                register, half, is_top = h >> 12, (g & 15) << 12 | h & 0xFFF, g & 0x40
            else:
                pc = area.vma + 2 * index
                if h >> 11 == 9:
                    literals[h >> 8 & 7] = _word(area, (pc + 4 & -4) + 4 * (h & 255))
                elif h == 0xF8DF:
                    literals[g >> 12] = _word(area, (pc + 4 & -4) + (g & 0xFFF))
                elif g == 0xE59F:
                    literals[h >> 12] = _word(area, pc + 8 + (h & 0xFFF))
                elif h & 0xFF78 == 0x4478:
                    yield literals[h & 7 | h >> 4 & 8] + pc + 4
                elif g == 0xE08F:
                    yield literals[h & 15] + pc + 8
                continue
            if is_top:
                yield half << 16 | low[register]
            else:
                low[register] = half
                yield half


def _word(area: Area, vma: int) -> int:
    return int.from_bytes(area.data[vma - area.vma : vma - area.vma + 4], "little")


def _riscv(program: Program) -> Iterator[int]:
    upper = [0] * 32
    gp = next((mark.address for mark in program.marks if mark.name == GLOBAL_POINTER), 0)
    for area in program.code:
        for pc, w in riscv_instructions(area.vma, area.data):
            rd, base = w >> 7 & 31, w >> 15 & 31
            if w & 127 in (0x37, 0x17):
                upper[rd] = sign_extended(w & 0xFFFFF000, 32) + (pc if w & 127 == 0x17 else 0)
                yield upper[rd]
            elif w & 0x707F == 0x13:
                yield (gp if base == 3 else upper[base] if base else 0) + sign_extended(w >> 20, 12)
            elif w & 3 == 1 and w >> 13 in (0, 3):
                constant = sign_extended(w >> 7 & 32 | w >> 2 & 31, 6)
                upper[rd] = constant << 12 if w >> 13 else upper[rd]
                yield upper[rd] + (0 if w >> 13 else constant)
