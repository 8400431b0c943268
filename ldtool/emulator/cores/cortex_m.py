"""Cortex-M exceptions: priorities, entry and return, and faults.

The engine runs instructions and holds the registers, but has no NVIC and stacks nothing. It also lets the host write a
special register only when the firmware could: CONTROL needs privilege, and SPSEL needs Thread mode. So entry and return
are each a fixed sequence of writes that passes through privileged Thread mode, and ends with a write to APSR, which
makes the engine notice the new mode. FP registers are stacked at once and not lazily, which firmware cannot tell apart
except by reading FPCCR.
"""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct
from typing import ClassVar, Final

from ldtool.board.model import Board
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import Clock
from ldtool.emulator.cores import arm_registers as r
from ldtool.emulator.cores import thumb
from ldtool.emulator.cores.base import Context, Core, Fault, Handler, Host, Register
from ldtool.emulator.cores.nvic import (
    BUS_FAULT,
    FIRST_IRQ,
    HARD_FAULT,
    MEM_MANAGE,
    NMI,
    PENDSV,
    SVCALL,
    SYSTICK,
    USAGE_FAULT,
    Nvic,
    exception_name,
)
from ldtool.emulator.engine import FETCH, READ, WRITE, Action, CodeHook, Engine

# CFSR
_IACCVIOL, _IBUSERR, _PRECISERR, _UNSTKERR, _STKERR, _BFARVALID = 1, 1 << 8, 1 << 9, 1 << 11, 1 << 12, 1 << 15
_UNDEFINSTR, _INVSTATE, _INVPC, _NOCP, _STKOF = 1 << 16, 1 << 17, 1 << 18, 1 << 19, 1 << 20
_UNALIGNED, _DIVBYZERO = 1 << 24, 1 << 25
# HFSR
_FORCED, _DEBUGEVT = 1 << 30, 1 << 31
# CONTROL
_NPRIV: Final = 1
_SPSEL: Final = 2
_FPCA: Final = 4
_SFPA: Final = 8
# xPSR
_REALIGNED: Final = 1 << 9
_THUMB: Final = 1 << 24
_FLAGS: Final = 0xF80F0000
# EXC_RETURN
_TO_PSP: Final = 4
_TO_THREAD: Final = 8
_NO_FP_FRAME: Final = 16
# The engine's exceptions
_SVC, _DATA_ABORT, _BKPT, _RETURN, _NO_COPROCESSOR, _STACK_LIMIT = 2, 4, 7, 8, 17, 19

_FRAME: Final = Struct("<8I")
_FP_FRAME: Final = Struct("<17I4x")
_STACKED: Final = (r.R0, r.R0 + 1, r.R0 + 2, r.R0 + 3, r.R12, r.LR, r.PC)
_ENTRY_CYCLES: Final = 12
_RETURN_CYCLES: Final = 12
_WORD: Final = 0xFFFFFFFF


class CortexM(Core):
    PC: ClassVar[int] = r.PC
    SP: ClassVar[int] = r.SP
    LINK: ClassVar[int] = r.LR
    ARGUMENTS: ClassVar[tuple[int, int]] = (r.R0, r.R0 + 1)

    def __init__(self, board: Board, engine: Engine, bus: Bus, clock: Clock, host: Host) -> None:
        super().__init__(board, engine, bus, clock, host)
        self.is_baseline = board.cpu.architecture == "armv6-m"
        self._place = engine.registers([r.PC, r.XPSR])
        self._masks = engine.registers([r.PRIMASK, r.BASEPRI, r.FAULTMASK, r.CONTROL])
        self._context = engine.registers([*_STACKED, r.XPSR, r.SP, r.CONTROL])
        self._fp_context = engine.registers([*range(r.S0, r.S0 + 16), r.FPSCR])
        self._returning = engine.registers([r.PC, r.MSP, r.PSP, r.CONTROL, r.FAULTMASK])
        self._control = engine.registers([r.CONTROL])
        self._enter_handler = engine.registers(
            [r.SP, r.IPSR, r.CONTROL, r.IPSR, r.CONTROL, r.XPSR_NZCVQG, r.CONTROL, r.LR, r.PC, r.APSR_NZCV]
        )
        self._leave_handler = engine.registers(
            [r.CONTROL, r.IPSR, r.CONTROL, r.SP, r.CONTROL, r.XPSR_NZCVQG, *_STACKED, r.APSR_NZCV]
        )
        self._power_on()

    def _power_on(self) -> None:
        self.nvic = Nvic()
        self.current = 0  # IPSR
        self.vtor = self.cfsr = self.hfsr = self.bfar = 0
        self.sleeps_on_exit = self.traps_division = self.has_fpu_on = False
        self.stacks_fp = self.aligns_stack = True
        self.tick_interrupts = False
        self._called_at = 0
        self._taken: dict[int, tuple[tuple[int, int, int], Fault | None]] = {}

    def list_registers(self) -> list[Register]:
        special = {"msp": r.MSP, "psp": r.PSP, "primask": r.PRIMASK, "control": r.CONTROL}
        special |= {"basepri": r.BASEPRI, "faultmask": r.FAULTMASK}
        system = [Register(name, number, 32, "system") for name, number in special.items()]
        return [*r.GENERAL, Register("xpsr", r.XPSR), *system, *(r.FLOATING if self.cpu.fpu else ())]

    def reset(self, start: int) -> None:
        super().reset(start)
        self._power_on()
        self.vtor = start
        self.engine.set(r.SP, self.bus.peek_number(start, 4) & ~3)
        self.engine.set(r.PC, self.bus.peek_number(start + 4, 4))
        self.engine.set(r.LR, _WORD)

    def resume_address(self) -> int:
        pc, xpsr = self._place.read()
        return pc | xpsr >> 24 & 1

    def set_register(self, register: Register, value: int) -> None:
        if register.number == r.XPSR:  # the exception number is the NVIC's to change
            register, value = register._replace(number=r.XPSR_NZCVQG), value & ~0x1FF | self.current
        super().set_register(register, value)
        self.engine.set(r.APSR_NZCV, self.engine.get(r.XPSR))

    @property
    def is_privileged(self) -> bool:
        return bool(self.current) or not self._control.read()[0] & _NPRIV

    # Interrupts

    def set_irq(self, line: int, level: bool) -> None:
        number, nvic = FIRST_IRQ + line, self.nvic
        if not level:
            nvic.asserted.discard(number)
        elif number not in nvic.asserted:
            nvic.asserted.add(number)
            self.pend(number)

    def pend(self, number: int) -> None:
        self.nvic.pending.add(number)
        self.alert()

    def _priorities(self) -> tuple[int, int]:
        """The execution priority, and the same without PRIMASK, which does not stop a wake-up."""
        primask, basepri, faultmask, control = self._masks.read()
        if control & _NPRIV and not self.current:  # then the masks read as zero
            self.engine.set(r.IPSR, HARD_FAULT)
            primask, basepri, faultmask, _ = self._masks.read()
            self.engine.set(r.IPSR, 0)
        priority = self.nvic.active_priority()
        if basepri:
            priority = min(priority, self.nvic.group(basepri))
        if faultmask:
            priority = min(priority, -1)
        return min(priority, 0) if primask else priority, priority

    def take_interrupt(self) -> None:
        self.has_news = self.is_masked = False
        nvic = self.nvic
        if number := nvic.next_pending():
            priority = nvic.group(nvic.priority[number])
            to_run, to_wake = self._priorities()
            self.is_asleep &= priority >= to_wake
            if priority < to_run:
                self._enter(number, None)
            else:
                self.is_masked = True

    def is_deaf(self) -> bool:
        if self.current and self._instruction() == thumb.BRANCH_TO_SELF:
            return True  # whatever interrupts a handler comes back to it
        nvic, limit = self.nvic, self._priorities()[self.is_asleep]
        sources = (n for n in nvic.enabled if n >= FIRST_IRQ or (n == SYSTICK and self.tick_interrupts))
        return all(nvic.group(nvic.priority[number]) >= limit for number in sources)

    def handlers(self) -> list[Handler]:
        return [
            Handler(
                exception_name(number),
                Context(*context),
                fault,
                number in (SVCALL, PENDSV),
                self._called_at if number == SVCALL else None,
            )
            for number, (context, fault) in self._taken.items()
        ]

    def taken_numbers(self) -> list[int]:
        """Those of `handlers`."""
        return list(self._taken)

    # Entry and return

    def _enter(self, number: int, fault: Fault | None) -> None:
        r0, r1, r2, r3, r12, lr, pc, xpsr, sp, control = self._context.read()
        has_fp = bool(control & _FPCA) and self.stacks_fp
        size = _FRAME.size + has_fp * _FP_FRAME.size
        padding = sp & 4 if self.aligns_stack or has_fp else 0
        frame = (sp - padding - size) & _WORD
        contents = _FRAME.pack(r0, r1, r2, r3, r12, lr, pc, xpsr | _REALIGNED if padding else xpsr)
        if has_fp:
            contents += _FP_FRAME.pack(*self._fp_context.read())
        if not self.bus.write_ram(frame, contents):
            what = f"{exception_name(number)} could not be stacked, because the stack pointer {sp:#010x} is not in RAM"
            fault = fault or self.fault("bad-stack", what, frame)
            self.cfsr |= _STKERR
            if not (number := self._escalate(BUS_FAULT, fault)):
                return
        exc_return = 0xFFFFFFE1 | (0 if has_fp else _NO_FP_FRAME)
        if not self.current:
            exc_return |= _TO_THREAD | (_TO_PSP if control & _SPSEL else 0)
        self.nvic.activate(number)
        self.current = number
        self.is_asleep = False
        self.is_masked = bool(self.nvic.pending)
        self._taken[number] = (pc, lr, sp), fault
        self.clock.elapsed += _ENTRY_CYCLES
        vector = self._vector(number)
        status = xpsr & _FLAGS | number
        self._enter_handler.write(frame, number, 0, 0, 0, status, control & _NPRIV, exc_return, vector, xpsr)

    def _leave(self) -> None:
        exc_return, msp, psp, control, faultmask = self._returning.read()
        number, nvic = self.current, self.nvic
        to_thread, to_psp, has_fp = exc_return & _TO_THREAD, exc_return & _TO_PSP, not exc_return & _NO_FP_FRAME
        frame = psp if to_psp else msp
        size = _FRAME.size + has_fp * _FP_FRAME.size
        contents = self.bus.peek(frame, size)
        if len(contents) < size:
            what = f"{exception_name(number)} returned with the stack pointer {frame:#010x}, which is not in RAM"
            self._fail_to_leave(BUS_FAULT, _UNSTKERR, "bad-stack", what, exc_return)
            return
        r0, r1, r2, r3, r12, lr, pc, xpsr = _FRAME.unpack_from(contents)
        back_to = xpsr & 0x1FF
        is_handler = back_to != number and back_to in nvic.active and not to_psp
        if exc_return < 0xFFFFFF00 or not (back_to == 0 if to_thread else is_handler):
            what = f"{exception_name(number)} returned through {exc_return | 1:#010x}, which does not match its frame"
            self._fail_to_leave(USAGE_FAULT, _INVPC, "bad-return", what, exc_return)
            return
        if faultmask and number != NMI and not self.is_baseline:
            self.engine.set(r.FAULTMASK, 0)
        if has_fp:
            self._fp_context.write(*_FP_FRAME.unpack_from(contents, _FRAME.size))
        nvic.deactivate(number)
        self._taken.pop(number, None)
        self.current = back_to
        self.has_news = bool(nvic.pending)
        self.is_asleep = self.sleeps_on_exit and not back_to
        self.clock.elapsed += _RETURN_CYCLES
        sp = frame + size + (4 if xpsr & _REALIGNED else 0)
        selected = (_SPSEL if to_psp else 0) | (_FPCA | _SFPA if has_fp else 0)
        pc, control = pc & ~1 | xpsr >> 24 & 1, selected | control & _NPRIV
        self._leave_handler.write(0, 0, selected, sp, control, xpsr, r0, r1, r2, r3, r12, lr, pc, xpsr)

    def _fail_to_leave(self, number: int, status: int, check: str, what: str, exc_return: int) -> None:
        """The fault's handler takes the place of the one that is leaving, with no new frame."""
        interrupted, earlier = self._taken.pop(self.current, ((0, 0, 0), None))
        fault = earlier or self.fault(check, what)._replace(pc=self._vector(self.current) & ~1)
        self.nvic.deactivate(self.current)
        self.cfsr |= status
        if number := self._escalate(number, fault):
            self.nvic.activate(number)
            self.current = number
            self._taken[number] = interrupted, fault
            self.engine.set(r.IPSR, number)
            self.engine.set(r.LR, exc_return | 1)
            self.engine.set(r.PC, self._vector(number))

    # Faults

    def fault(self, check: str, what: str, address: int | None = None, help: str = "") -> Fault:
        if check == "bad-jump" and self.current and address == self._vector(self.current) & ~1:
            what += f": it is {exception_name(self.current)}'s vector, in the table at VTOR = {self.vtor:#010x}"
        return super().fault(check, what, address, help)

    def _vector(self, number: int) -> int:
        return self.bus.peek_number(self.vtor + 4 * number, 4)

    def _escalate(self, number: int, fault: Fault) -> int:
        """The exception that will handle a fault, or 0 after a lock-up."""
        nvic, priority = self.nvic, self._priorities()[0]
        if priority < 0:
            self.host.crash(fault, "the core locked up")
            return 0
        if number in nvic.enabled and nvic.group(nvic.priority[number]) < priority:
            return number
        self.hfsr |= _FORCED
        return HARD_FAULT

    def _raise(self, number: int, status: int, fault: Fault) -> None:
        self.cfsr |= status
        if number := self._escalate(number, fault):
            self._enter(number, fault)

    def on_exception(self, number: int) -> None:
        if number == _RETURN:
            self._leave()
        elif number == _SVC:
            self._call_supervisor()
        elif number == _BKPT:
            self._on_breakpoint()
        elif number == _DATA_ABORT:
            is_write, address = thumb.short_access(self._instruction(), lambda n: self.engine.get(r.NUMBERED[n]))
            access = WRITE if is_write else READ
            self.on_unaligned(self.unaligned(access, address & _WORD), access)
        elif number == _NO_COPROCESSOR:
            self._on_missing_fpu()
        elif number == _STACK_LIMIT:
            self._raise(USAGE_FAULT, _STKOF, self.fault("bad-stack", "the stack grew past its limit register"))
        else:
            self._on_illegal()

    def _call_supervisor(self) -> None:
        if self.nvic.group(self.nvic.priority[SVCALL]) < self._priorities()[0]:
            self._called_at = self.clock.now
            self._enter(SVCALL, None)
        else:
            fault = self.fault("masked-svc", "SVC ran while its exception was masked")
            self._raise(SVCALL, 0, fault._replace(pc=fault.pc - 2))

    def _on_breakpoint(self) -> None:
        pc, xpsr = self._place.read()
        if self.bus.peek_number(pc, 2) == thumb.SEMIHOSTING_CALL:
            self.call_host()
            self.engine.set(r.XPSR_NZCVQG, _advance_it(xpsr))
            self.engine.set(r.PC, pc + 2 | 1)
        elif not self.host.halt():
            self.hfsr |= _DEBUGEVT
            self._raise(HARD_FAULT, 0, self.fault("breakpoint", "BKPT ran with no debugger attached"))

    def on_undefined(self, resumed_at: int) -> None:
        pc, xpsr = self._place.read()
        if not xpsr & _THUMB:
            what = f"jump to {pc:#010x} with bit 0 clear, which asks for ARM state on a core that has only Thumb"
            help = "mark an assembly function with .thumb_func, and link with -mcpu so that the libraries are Thumb"
            self._raise(USAGE_FAULT, _INVSTATE, self.fault("bad-jump", what, pc, help))
            return
        # The engine also stops after a hint. If that is what this was, it will get further next time.
        has_moved = pc != resumed_at or self.engine.blocks_run > 1
        if not (has_moved and any(self.bus.peek(pc - len(hint), len(hint)) == hint for hint in thumb.WAIT_HINTS)):
            self._on_illegal()

    def _on_illegal(self) -> None:
        self._raise(USAGE_FAULT, _UNDEFINSTR, self.illegal_instruction(thumb.spell(self._instruction())))

    def _on_missing_fpu(self) -> None:
        if not thumb.is_floating_point(self._instruction()):
            fault = self.illegal_instruction(thumb.spell(self._instruction()))
        elif self.cpu.fpu:
            help = "set bits 20 to 23 of CPACR (0xe000ed88) before any floating-point code runs"
            fault = self.fault("fpu-off", "a floating-point instruction ran while the FPU was off in CPACR", help=help)
        else:
            what = f"a floating-point instruction ran on {self.cpu.name}, which has no FPU"
            fault = self.fault("illegal-instruction", what, help="compile with -mfloat-abi=soft")
        self._raise(USAGE_FAULT, _NOCP, fault)

    def on_bus_error(self, fault: Fault, access: int) -> None:
        address = fault.address or 0
        if access != FETCH:
            self.bfar = address
            self._raise(BUS_FAULT, _PRECISERR | _BFARVALID, fault)
        elif 0x40000000 <= address < 0x60000000 or address >= 0xA0000000:  # never executable in the default map
            self._raise(MEM_MANAGE, _IACCVIOL, fault)
        else:
            self._raise(BUS_FAULT, _IBUSERR, fault)

    def on_unaligned(self, fault: Fault, access: int) -> None:
        self._raise(USAGE_FAULT, _UNALIGNED, fault)

    # What the engine gets wrong

    def suspects(self, start: int, code: bytes) -> Iterator[tuple[int, CodeHook]]:
        for address, instruction in thumb.instructions(start, code):
            if instruction < 0xB100:
                continue
            if thumb.can_unmask(instruction):
                yield address, self.on_unmask
            elif self._objection(instruction):
                yield address, self._vet

    def _objection(self, instruction: int) -> Action | None:
        if self.is_baseline:
            return self._on_illegal if thumb.is_missing_from_armv6m(instruction) else None
        if not self.has_fpu_on and thumb.is_floating_point(instruction):
            return self._on_missing_fpu
        return self._on_division_by_zero if self.traps_division and thumb.is_division(instruction) else None

    def _vet(self, address: int) -> Action | None:
        instruction = self._instruction(address)
        if thumb.is_division(instruction) and self.engine.get(r.NUMBERED[instruction & 15]):
            return None
        return self._objection(instruction)

    def _on_division_by_zero(self) -> None:
        self._raise(USAGE_FAULT, _DIVBYZERO, self.fault("division-by-zero", "division by zero"))

    def _instruction(self, address: int | None = None) -> int:
        code = self.bus.peek(self.pc if address is None else address, 4)
        return next(thumb.instructions(0, code), (0, 0))[1]


def _advance_it(xpsr: int) -> int:
    state = xpsr >> 25 & 3 | xpsr >> 8 & 0xFC
    state = state & 0xE0 | state << 1 & 0x1F if state & 7 else 0
    return xpsr & ~0x0600FC00 | (state & 3) << 25 | (state & 0xFC) << 8
