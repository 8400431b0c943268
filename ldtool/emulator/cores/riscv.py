"""RISC-V machine mode: traps, interrupts, and the control registers that the engine lacks or gets wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import ClassVar

from ldtool.board.model import Board
from ldtool.elf.instructions import riscv_instructions
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import Clock
from ldtool.emulator.cores.base import Context, Core, Fault, Handler, Host, Register
from ldtool.emulator.engine import FETCH, READ, WRITE, Action, CodeHook, Engine

SOFTWARE, TIMER, EXTERNAL = 3, 7, 11  # the lines of `set_irq`: bits of mip

# The engine's numbers for registers
X0, F0, FCSR, PC, PRIV = 1, 158, 43, 190, 191
MSTATUS, MIE, MTVEC, MSCRATCH, MEPC, MCAUSE, MTVAL = 116, 120, 121, 127, 128, 129, 130

_NAMES = "zero ra sp gp tp t0 t1 t2 fp s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6"
_MACHINE = 3
_STATUS_MIE, _STATUS_MPIE, _STATUS_MPP, _STATUS_FS = 1 << 3, 1 << 7, 3 << 11, 3 << 13
_ILLEGAL, _BREAKPOINT, _ECALL = 2, 3, 8
_ACCESS_FAULTS = {FETCH: 1, READ: 5, WRITE: 7}
_MISALIGNED = {FETCH: 0, READ: 4, WRITE: 6}
_INTERRUPTS = {EXTERNAL: "the external interrupt", SOFTWARE: "the software interrupt", TIMER: "the timer interrupt"}
_SEMIHOSTING_CALL = bytes.fromhex("1310f001 73001000 13507040")
_MRET = 0x30200073
_FLOATING_OPCODES = (0x07, 0x27, 0x43, 0x47, 0x4B, 0x4F, 0x53)

_CSR_MSTATUS, _CSR_MIE, _CSR_MIP, _CSR_SATP, _CSR_MCOUNTINHIBIT, _CSR_TIME = 0x300, 0x304, 0x344, 0x180, 0x320, 0xC01
_CSR_MTVEC = 0x305
_CSR_PMPCFG = range(0x3A0, 0x3A4)
_CSR_HIGH_HALF = 0x80
_CSR_COUNTERS = (0xB00, 0xB02, 0xC00, 0xC02, 0xB80, 0xB82, 0xC80, 0xC82)  # cycles and instructions
_CSR_VETTED = (_CSR_MIP, _CSR_SATP, _CSR_MTVEC, *_CSR_COUNTERS, *_CSR_PMPCFG)


class RiscV(Core):
    PC: ClassVar[int] = PC
    SP: ClassVar[int] = X0 + 2
    LINK: ClassVar[int] = X0 + 1
    ARGUMENTS: ClassVar[tuple[int, int]] = (X0 + 10, X0 + 11)

    def __init__(self, board: Board, engine: Engine, bus: Bus, clock: Clock, host: Host) -> None:
        super().__init__(board, engine, bus, clock, host)
        self.read_time: Callable[[], int] = lambda: clock.now  # a CLINT puts its own in
        self._mask = (1 << self.cpu.bits) - 1
        self._pc = engine.registers([PC])
        self._status = engine.registers([PRIV, MSTATUS, MIE, MTVEC, PC])
        self._link_and_stack = engine.registers([self.LINK, self.SP])
        self._entry = engine.registers([PRIV, MSTATUS, MEPC, MCAUSE, MTVAL, PC])
        self._power_on(0)

    def _power_on(self, start: int) -> None:
        self._start = start
        self._mip = self._inhibit = 0
        self._counter_origins = [self.clock.now] * 2
        self._taken: list[Handler] = []

    def list_registers(self) -> list[Register]:
        bits = self.cpu.bits
        general = [Register(name, X0 + number, bits) for number, name in enumerate(_NAMES.split())]
        floating = [*(Register(f"f{n}", F0 + n, 64, "fpu") for n in range(32)), Register("fcsr", FCSR, 32, "fpu")]
        control = {"mstatus": MSTATUS, "mie": MIE, "mtvec": MTVEC, "mscratch": MSCRATCH}
        control |= {"mepc": MEPC, "mcause": MCAUSE, "mtval": MTVAL}
        system = [Register(name, number, bits, "system") for name, number in control.items()]
        return [*general, Register("pc", PC, bits), *(floating if self.cpu.fpu else ()), *system]

    def reset(self, start: int) -> None:
        super().reset(start)
        self._power_on(start)
        self.engine.set(PC, start)

    def resume_address(self) -> int:
        return self._pc.read()[0]

    def _machine_state(self) -> tuple[int, ...]:
        """The privilege, mstatus, mie, mtvec and pc. The host, too, can read them only in machine mode."""
        state = self._status.read()
        if state[0] != _MACHINE:
            self.engine.set(PRIV, _MACHINE)
            state = (state[0], *self._status.read()[1:])
            self.engine.set(PRIV, state[0])
        return state

    # Interrupts and traps

    def set_irq(self, line: int, level: bool) -> None:
        bit = 1 << (line if line in _INTERRUPTS else EXTERNAL)
        self._mip = self._mip | bit if level else self._mip & ~bit
        if level:
            self.alert()

    def take_interrupt(self) -> None:
        self.has_news = False
        self.is_masked = bool(self._mip)
        if self._mip:
            privilege, status, enabled, _, _ = self._machine_state()
            if ready := self._mip & enabled:
                self.is_asleep = False
                if status & _STATUS_MIE or privilege != _MACHINE:
                    line = next(line for line in _INTERRUPTS if ready >> line & 1)
                    self._enter(1 << self.cpu.bits - 1 | line, 0, _INTERRUPTS[line], None)

    def is_deaf(self) -> bool:
        privilege, status, enabled, _, _ = self._machine_state()
        return not enabled or not (self.is_asleep or status & _STATUS_MIE or privilege != _MACHINE)

    def handlers(self) -> list[Handler]:
        return self._taken

    def _on_mret(self, address: int) -> None:
        self._taken = []
        self.on_unmask(address)

    def _enter(self, cause: int, value: int, name: str, fault: Fault | None) -> None:
        privilege, status, _, mtvec, pc = self._machine_state()
        base = mtvec & ~3
        if fault and pc == base:
            self.host.crash(fault, f"the trap handler at mtvec = {mtvec:#010x} cannot run")
            return
        if not mtvec and (self._start == 0 or not self.bus.locate(0)):
            fault = fault or self.fault("unhandled-exception", f"{name} was taken")
            self.host.crash(fault, "mtvec was never set, so there is no handler")
            return
        if self.faults_for_ever(fault):
            return
        called_at = self.clock.now if _ECALL <= cause <= _ECALL + _MACHINE else None
        handler = Handler(name, Context(pc, *self._link_and_stack.read()), fault, True, called_at)
        self._taken = [*(self._taken[:1] if fault else ()), handler]
        is_vectored = mtvec & 1 and cause >> self.cpu.bits - 1
        previous = (_STATUS_MPIE if status & _STATUS_MIE else 0) | privilege << 11
        status = status & ~(_STATUS_MIE | _STATUS_MPIE | _STATUS_MPP) | previous
        self._entry.write(_MACHINE, status, pc, cause, value, base + 4 * (cause & 31) if is_vectored else base)

    def on_exception(self, number: int) -> None:
        pc = (self.pc - 4) & self._mask  # the engine adds 4, whatever the instruction's length
        self.engine.set(PC, pc)
        if number == _ECALL:
            self._enter(_ECALL + self.engine.get(PRIV), 0, "ecall", None)
        elif number == _ILLEGAL:
            self._emulate_or_trap()
        elif number == _MISALIGNED[FETCH]:
            self._enter(number, 0, "a trap", self.fault("bad-jump", "jump to a misaligned address"))
        else:
            address = self._x(self._instruction(pc) >> 15 & 31)  # only atomic accesses must be aligned
            access = READ if number == _MISALIGNED[READ] else WRITE
            self.on_unaligned(self.unaligned(access, address), access)

    def on_undefined(self, resumed_at: int) -> None:
        pc = self.pc
        if self.bus.peek(pc - 4, 12) == _SEMIHOSTING_CALL:
            self.call_host()
            self.engine.set(PC, pc + 4)
        elif self._instruction(pc) not in (0x00100073, 0x9002):
            self._on_illegal()
        elif not self.host.halt():
            fault = self.fault("breakpoint", "ebreak ran with no debugger attached")
            self._enter(_BREAKPOINT, 0, "a trap", fault)

    def _on_illegal(self) -> None:
        word = self._instruction(self.pc)
        is_floating = word & 0x7F in _FLOATING_OPCODES or (word & 3 != 3 and word & 0x2001 == 0x2000)
        if is_floating and self.cpu.fpu and not self._machine_state()[1] & _STATUS_FS:
            help = "set mstatus.FS before any floating-point code runs"
            fault = self.fault(
                "fpu-off", "a floating-point instruction ran while the FPU was off in mstatus", help=help
            )
        else:
            fault = self.illegal_instruction(f"{word:#010x}" if word & 3 == 3 else f"{word:#06x}")
        self._enter(_ILLEGAL, word, "a trap", fault)

    def on_bus_error(self, fault: Fault, access: int) -> None:
        self._enter(_ACCESS_FAULTS[access], fault.address or 0, "a trap", fault)

    def on_unaligned(self, fault: Fault, access: int) -> None:
        self._enter(_MISALIGNED[access], fault.address or 0, "a trap", fault)

    # What the engine gets wrong

    def suspects(self, start: int, code: bytes) -> Iterator[tuple[int, CodeHook]]:
        for address, word in riscv_instructions(start, code):
            if word == _MRET:
                yield address, self._on_mret
            elif self._is_missing(word):
                yield address, self._vet
            elif csr := _csr_of(word):
                if csr in (_CSR_MSTATUS, _CSR_MIE) and word >> 12 & 3 != 3 and word >> 15 & 31:
                    yield address, self.on_unmask
                elif csr in _CSR_VETTED:
                    yield address, self._vet

    def _is_missing(self, word: int) -> bool:
        """The engine's cores all have the M, A and C extensions."""
        if word & 3 != 3:
            return "c" not in self.cpu.extensions
        if word & 0xFE000077 == 0x02000033:
            return "m" not in self.cpu.extensions
        return word & 0x7F == 0x2F and "a" not in self.cpu.extensions

    def _vet(self, address: int) -> Action | None:
        word = self._instruction(address)
        csr = _csr_of(word)
        if self._is_missing(word):
            return self._on_illegal
        if csr == _CSR_MIP or csr in _CSR_COUNTERS:
            return self._emulate_or_trap
        value = self._operand(word) if word >> 12 & 3 != 3 else 0
        if csr == _CSR_MTVEC and word >> 12 & 3 == 1:
            self.vector_base_written = value, address
        if csr == _CSR_SATP and value >> (31 if self.cpu.bits == 32 else 60):
            return lambda: self.host.refuse("the MMU")
        if csr in _CSR_PMPCFG and any(entry & 0x18 and entry & 7 != 7 for entry in value.to_bytes(8)):
            self.host.warn("physical memory protection (PMP)")
        return None

    def _emulate_or_trap(self) -> None:
        pc = self.pc
        word = self._instruction(pc)
        csr = _csr_of(word)
        operation, writes = word >> 12 & 3, word >> 12 & 3 == 1 or word >> 15 & 31
        is_allowed = self.engine.get(PRIV) >= csr >> 8 & 3 and not (writes and csr >> 10 == 3)
        old = self._read_csr(csr) if is_allowed else None
        if old is None:
            self._on_illegal()
            return
        old &= self._mask
        if writes:
            operand = self._operand(word)
            self._write_csr(csr, (operand, old | operand, old & ~operand)[operation - 1])
        if target := word >> 7 & 31:
            self.engine.set(X0 + target, old)
        self.engine.set(PC, pc + 4)

    def _read_csr(self, csr: int) -> int | None:
        if csr in (_CSR_MIP, _CSR_MCOUNTINHIBIT):
            return self._mip if csr == _CSR_MIP else self._inhibit
        is_high = bool(csr & _CSR_HIGH_HALF)
        if (is_high and self.cpu.bits == 64) or not (csr in _CSR_COUNTERS or csr & ~_CSR_HIGH_HALF == _CSR_TIME):
            return None
        self.clock.hurry()
        value = self.clock.now - self._counter_origins[csr >> 1 & 1] if csr in _CSR_COUNTERS else self.read_time()
        return value >> 32 * is_high

    def _write_csr(self, csr: int, value: int) -> None:
        if csr == _CSR_MCOUNTINHIBIT:
            self._inhibit = value
        elif csr in _CSR_COUNTERS:
            now, shift = self.clock.now, 32 if csr & _CSR_HIGH_HALF else 0
            count = now - self._counter_origins[csr >> 1 & 1]
            self._counter_origins[csr >> 1 & 1] = now - (count & ~(self._mask << shift) | value << shift)

    def _operand(self, word: int) -> int:
        return word >> 15 & 31 if word & 0x4000 else self._x(word >> 15 & 31)

    def _x(self, number: int) -> int:
        return self.engine.get(X0 + number) if number else 0

    def _instruction(self, address: int) -> int:
        word = self.bus.peek_number(address, 4)
        return word if word & 3 == 3 else word & 0xFFFF


def _csr_of(word: int) -> int:
    """The control register that an instruction uses, or 0."""
    return word >> 20 if word & 0x7F == 0x73 and word >> 12 & 3 else 0
