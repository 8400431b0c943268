"""ARM7 and ARM9: processor modes, the exception vectors, IRQ and FIQ."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from
from typing import ClassVar

from ldtool.board.model import Board
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import Clock
from ldtool.emulator.cores import arm_registers as r
from ldtool.emulator.cores.base import Context, Core, Fault, Handler, Host, Register
from ldtool.emulator.engine import FETCH, Action, CodeHook, Engine

IRQ, FIQ = 0, 1  # the lines of `set_irq`

_MODE, _THUMB, _F, _I = 0x1F, 0x20, 0x40, 0x80
_SUPERVISOR = 0x13
# Each exception's vector and mode.
_EXCEPTIONS = {
    "Undefined Instruction": (0x04, 0x1B),
    "SWI": (0x08, _SUPERVISOR),
    "Prefetch Abort": (0x0C, 0x17),
    "Data Abort": (0x10, 0x17),
    "IRQ": (0x18, 0x12),
    "FIQ": (0x1C, 0x11),
}
_MODE_NAMES = {0x11: "FIQ", 0x12: "IRQ", _SUPERVISOR: "Supervisor", 0x17: "Abort", 0x1B: "Undefined"}
_SVC, _BKPT = 2, 7  # the engine's exceptions
_SEMIHOSTING_HLT = {2: 0xBABC, 4: 0xE10F0070}  # by size; a host must take it even on cores that have no HLT
_SCTLR_MMU, _SCTLR_ALIGN, _SCTLR_BIG_ENDIAN, _SCTLR_HIGH_VECTORS = 1, 2, 1 << 7, 1 << 13
_WRITE_CP15, _WRITE_CP15_MASK = 0x0E000F10, 0x0FFF0FFF
_WRITE_SCTLR = _WRITE_CP15 | 1 << 16
_WAIT_FOR_INTERRUPT = _WRITE_CP15 | 7 << 16 | 4 << 5
_WORD = 0xFFFFFFFF


class ClassicArm(Core):
    PC: ClassVar[int] = r.PC
    SP: ClassVar[int] = r.SP
    LINK: ClassVar[int] = r.LR
    ARGUMENTS: ClassVar[tuple[int, int]] = (r.R0, r.R0 + 1)

    def __init__(self, board: Board, engine: Engine, bus: Bus, clock: Clock, host: Host) -> None:
        super().__init__(board, engine, bus, clock, host)
        self._place = engine.registers([r.PC, r.CPSR])
        self._interrupted = engine.registers([r.PC, r.CPSR, r.LR, r.SP])
        self._entry = engine.registers([r.CPSR, r.SPSR, r.LR, r.PC])
        self._lines = [False, False]
        self._vectors = 0
        self._taken: list[tuple[int, int, Handler]] = []  # with the mode and link register that each began with

    def list_registers(self) -> list[Register]:
        return [*r.GENERAL, Register("cpsr", r.CPSR), *(r.FLOATING if self.cpu.fpu else ())]

    def reset(self, start: int) -> None:
        super().reset(start)
        self._lines, self._vectors, self._taken = [False, False], 0, []
        self.engine.set(r.CPSR, _SUPERVISOR | _I | _F)
        self.engine.set(r.PC, start)

    def resume_address(self) -> int:
        pc, cpsr = self._place.read()
        return pc | cpsr >> 5 & 1

    def set_irq(self, line: int, level: bool) -> None:
        line = FIQ if line == FIQ else IRQ
        if level != self._lines[line]:
            self._lines[line] = level
            self.alert()

    def take_interrupt(self) -> None:
        self.has_news = False
        self.is_masked = any(self._lines)
        if self.is_masked:
            self.is_asleep = False
            pc, cpsr = self._place.read()
            if self._lines[FIQ] and not cpsr & _F:
                self._enter("FIQ", pc + 4, None)
            elif self._lines[IRQ] and not cpsr & _I:
                self._enter("IRQ", pc + 4, None)

    def is_deaf(self) -> bool:
        return not self.is_asleep and self.engine.get(r.CPSR) & (_I | _F) == _I | _F

    def handlers(self) -> list[Handler]:
        """Nothing marks a return, so a handler counts as running while the core is still in its mode."""
        mode, link = self.engine.get(r.CPSR) & _MODE, self.engine.get(r.LR)
        while self._taken:
            taken_mode, taken_link, _ = self._taken[-1]
            if taken_mode == mode and (mode != _SUPERVISOR or taken_link == link):
                break
            self._taken.pop()
        return [handler for _, _, handler in self._taken]

    def _enter(self, name: str, link: int, fault: Fault | None) -> None:
        offset, mode = _EXCEPTIONS[name]
        pc, cpsr, old_link, sp = self._interrupted.read()
        vector = self._vectors + offset
        if name != "FIQ" and not _writes_pc(self.bus.peek_number(vector, 4)):
            fault = fault or self.fault("unhandled-exception", f"{name} was taken")
            self.host.crash(fault, f"the {name} vector at {vector:#010x} holds no jump to a handler")
            return
        if self.faults_for_ever(fault):
            return
        called_at = self.clock.now if name == "SWI" else None
        handler = Handler(name, Context(pc | cpsr >> 5 & 1, old_link, sp), fault, name == "SWI", called_at)
        self._taken = [*self._taken[:1], (mode, link & _WORD, handler)]
        masks = _I | (_F if name == "FIQ" else 0)
        self._entry.write(cpsr & ~(_MODE | _THUMB) | mode | masks, cpsr, link & _WORD, vector)

    def fault(self, check: str, what: str, address: int | None = None, help: str = "") -> Fault:
        mode = _MODE_NAMES.get(self.engine.get(r.CPSR) & _MODE, "User and System")
        self.last_fault = super().fault(check, what, address, help)._replace(mode=mode)
        return self.last_fault

    def on_exception(self, number: int) -> None:
        pc, cpsr = self._place.read()
        if number == _SVC:
            call = (b"\xab\xdf", 2) if cpsr & _THUMB else (b"\x56\x34\x12", 4)
            if self.bus.peek(pc - call[1], len(call[0])) == call[0]:
                self.call_host()
            else:
                self._enter("SWI", pc, None)
        elif number != _BKPT:
            self.on_undefined(pc)
        elif not self.host.halt():
            self._enter("Prefetch Abort", pc + 4, self.fault("breakpoint", "BKPT ran with no debugger attached"))

    def on_undefined(self, resumed_at: int) -> None:
        pc, cpsr = self._place.read()
        size = 2 if cpsr & _THUMB else 4
        word = self.bus.peek_number(pc, size)
        if word == _SEMIHOSTING_HLT[size]:
            self.jump(pc + size)
            self.call_host()
        else:
            self._enter("Undefined Instruction", pc + size, self.illegal_instruction(f"{word:#0{2 + 2 * size}x}"))

    def on_bus_error(self, fault: Fault, access: int) -> None:
        if access == FETCH:
            self._enter("Prefetch Abort", fault.pc + 4, fault)
        else:
            self._enter("Data Abort", fault.pc + 8, fault)

    def on_unaligned(self, fault: Fault, access: int) -> None:
        self.on_bus_error(fault, access)

    def suspects(self, start: int, code: bytes) -> Iterator[tuple[int, CodeHook]]:
        if self.resume_address() & 1:  # Thumb code reaches neither CPSR nor CP15
            return
        for index, word in enumerate(unpack_from(f"<{len(code) // 4}I", code)):
            if _can_unmask(word):
                yield start + 4 * index, self.on_unmask
            elif word & _WRITE_CP15_MASK in (_WRITE_SCTLR, _WAIT_FOR_INTERRUPT):
                yield start + 4 * index, self._on_cp15_write

    def _on_cp15_write(self, address: int) -> Action | None:
        word = self.bus.peek_number(address, 4)
        if word & _WRITE_CP15_MASK == _WAIT_FOR_INTERRUPT and word >> 28 == 0xE:
            return self._wait_for_interrupt
        if word & _WRITE_CP15_MASK != _WRITE_SCTLR:
            return None
        value = self.engine.get(r.NUMBERED[word >> 12 & 15])
        if value & (_SCTLR_MMU | _SCTLR_BIG_ENDIAN):
            unit = "the protection unit" if self.cpu.name.startswith(("arm74", "arm94")) else "the MMU"
            return lambda: self.host.refuse(unit if value & _SCTLR_MMU else "big-endian mode")
        self._vectors = 0xFFFF0000 if value & _SCTLR_HIGH_VECTORS else 0
        self.trap_unaligned(bool(value & _SCTLR_ALIGN))
        return None

    def _wait_for_interrupt(self) -> None:
        self.jump(self.pc + 4)
        self.is_asleep = self.has_news = True


def _can_unmask(word: int) -> bool:
    """MSR to CPSR's control bits, or a return that restores CPSR."""
    return word & 0x0DF1F000 == 0x0121F000 or word & 0x0C10F000 == 0x0010F000 or word & 0x0E508000 == 0x08508000


def _writes_pc(word: int) -> bool:
    """What a vector must be: a branch, or a load or a calculation into the program counter."""
    is_branch = word & 0x0E000000 == 0x0A000000 or word & 0x0FFFFFF0 == 0x012FFF10
    return word >> 28 == 0xE and (is_branch or word & 0x0800F000 == 0x0000F000)
