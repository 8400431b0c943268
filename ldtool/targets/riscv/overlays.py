"""RISC-V, as overlay trees see it. The manager's code is in overlay_runtime/."""

from __future__ import annotations

import os
from collections.abc import Iterator
from struct import unpack_from

from ldtool.link.objects import ObjectFile
from ldtool.link.sections import CODE, InputSection, Relocation
from ldtool.link.target import Target, signed
from ldtool.targets.riscv import numbers as r
from ldtool.targets.riscv.fields import JAL, JALR, LUI, RA, SP, ZERO, destination

_Fact = tuple[str, int, int]

_COMPRESSED, _SINGLE_ABI, _DOUBLE_ABI, _EMBEDDED = 1, 2, 4, 8  # in an object's ELF flags
_FRAME = 8  # s0
_LOAD, _IMMEDIATE, _AUIPC = 0x03, 0x13, 0x17
_EXCEPTION_RETURNS = (0x3020_0073, 0x1020_0073)  # mret, sret
_VECTOR_WRITES = (0x3050_1073, 0x1050_1073)  # csrw mtvec, stvec

_SHORT_BRANCHES = {16, 44, r.RVC_JUMP}
# The rest complete another relocation, or subtract a label. The numbers are 32, 64, ADD32, ADD64, 32_PCREL and so on.
_ADDRESSES = {1, 2, 35, 36, 41, 57, 59, r.GOT_HI20, r.PCREL_HI20, r.HI20, r.LO12_I, r.LO12_S, r.RVC_LUI}


class RiscVOverlays:
    has_vector_table = False
    special_helpers: tuple[str, ...] = ("__riscv_save_*", "__riscv_restore_*", "_mcount")

    def __init__(self, target: Target, files: list[ObjectFile]) -> None:
        self.bits = target.width.bits
        self.flags = 0
        for file in files:
            if file.elf and any(section.traits & CODE for section in file.sections):
                self.flags |= file.elf.header.flags
        self.variant = f"rv{self.bits}"
        if self.bits == 32:
            self.variant += "e" if self.flags & _EMBEDDED else "c" if self.flags & _COMPRESSED else ""

    def use_of(self, section: InputSection, relocation: Relocation) -> tuple[str, int | None]:
        offset, type, _, addend = relocation
        if type in (r.CALL, r.CALL_PLT, r.JAL):
            offset += 0 if type == r.JAL else 4
            link = destination(int.from_bytes(section.contents()[offset : offset + 4], "little"))
            return {RA: "call", ZERO: "jump"}.get(link, "branch"), addend
        return "branch" if type in _SHORT_BRANCHES else "address" if type in _ADDRESSES else "", addend

    def inspect(self, code: bytes, start: int, end: int, state: str) -> Iterator[_Fact]:
        halves, at = iter(unpack_from(f"<{max(end - start, 0) // 2}H", code, start)), start
        addresses = _Addresses()
        for half in halves:
            if half & 3 == 3:
                fact, size = addresses.inspect(next(halves, 0) << 16 | half, at), 4
            else:
                fact, size = self._inspect_compressed(half, at), 2
            if fact:
                yield fact
            at += size

    def _inspect_compressed(self, half: int, at: int) -> _Fact | None:
        if half and (half & 0xE01F == 0 or half == 0x840A):  # c.addi4spn s0; c.mv s0, sp
            return "frame pointer", at, 0
        if half & 0xFF83 == 0x8102 and half & 0x7C:  # c.mv sp
            return "stack move", at, 0
        if half & 0xEF83 == (0x4102 if self.bits == 32 else 0x6102):  # c.lwsp or c.ldsp sp
            return "stack switch", at, 0
        if half & 0xE003 == 0xA001 or (half & 0xE003 == 0x2001 and self.bits == 32):  # c.j, c.jal
            return "call", at, at + _gather(half, 2, (5, 1, 2, 3, 7, 6, 10, 8, 9, 4, 11))
        return None

    def stub_patterns(self) -> str:
        return _path("stub-" + self.variant)

    def runtime(self, facts: set[str], has_hooks: bool) -> list[str]:
        names = ["entry-" + self.variant, "manager-" + self.variant]
        if has_hooks and self.flags & (_SINGLE_ABI | _DOUBLE_ABI):
            names.append(f"fpu-rv{self.bits}{'d' if self.flags & _DOUBLE_ABI else 'f'}")
        return [_path(name) for name in names]


class _Addresses:
    """Follows addresses as they are built, over a run of full-size instructions."""

    def __init__(self) -> None:
        self.origins: dict[int, int] = {}  # by register: where the lui or auipc is that its value comes from
        self.highs: dict[int, int] = {}  # and what an auipc gave, until that is used

    def inspect(self, word: int, at: int) -> _Fact | None:
        opcode, result, source, immediate = word & 0x7F, destination(word), word >> 15 & 31, signed(word >> 20, 12)
        is_addi, origin = word & 0x707F == _IMMEDIATE, self.origins.get(source)
        if opcode in (LUI, _AUIPC):
            self.origins[result] = at
            self.highs.pop(result, None)
            if opcode == _AUIPC:
                self.highs[result] = at + signed(word & ~0xFFF, 32)
        elif opcode == _IMMEDIATE and origin is not None:
            self.origins[result] = origin
        elif opcode == _LOAD:
            self.origins.pop(result, None)
        if (opcode == JALR or is_addi) and origin is not None and source in self.highs:
            return "address" if is_addi else "call", origin, self.highs.pop(source) + immediate
        if opcode == JAL:
            return "call", at, at + _gather(word, 12, (*range(12, 20), 11, *range(1, 11), 20))
        if word in _EXCEPTION_RETURNS:
            return "exception return", at, 0
        if word & 0xFFF0_707F in _VECTOR_WRITES and origin is not None:
            return "vector", origin, -1
        if is_addi and (result, source) == (_FRAME, SP):
            return "frame pointer", at, 0
        if is_addi and result == SP != source and not immediate and origin is None:
            return "stack move", at, 0
        return ("stack switch", at, 0) if opcode == _LOAD and result == SP and source != _FRAME else None


def _gather(instruction: int, first: int, places: tuple[int, ...]) -> int:
    """A jump's distance. `places` says where each bit from `first` up belongs; the last is the sign."""
    bits = sum((instruction >> first + index & 1) << place for index, place in enumerate(places))
    return signed(bits, places[-1] + 1)


def _path(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "overlay_runtime", name + ".o")
