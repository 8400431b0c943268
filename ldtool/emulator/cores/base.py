"""What every core does, and what the rest of the emulator may ask of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

from ldtool.board.model import Board
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import CYCLES_PER_BLOCK, Clock
from ldtool.emulator.engine import FETCH, READ, WRITE, Action, CodeHook, Engine, Stop
from ldtool.emulator.memory import JUNK

JUNK_CODE = bytes([JUNK]) * 4
_MAX_REPEATS = 1000
_DOUBLE = ("fpu", 64)


class Context(NamedTuple):
    """What a backtrace starts from."""

    pc: int  # with bit 0 set in Thumb state
    link: int
    sp: int


class Fault(NamedTuple):
    """Something that the firmware did wrong. `check` is the stable name of its kind."""

    check: str
    what: str
    pc: int
    context: Context
    cycle: int
    address: int | None = None  # of the access that failed
    help: str = ""
    mode: str = ""  # on classic ARM, where each has its own stack pointer


class Handler(NamedTuple):
    """An exception whose handler has not returned."""

    name: str
    interrupted: Context
    fault: Fault | None
    may_idle: bool  # a kernel can leave its scheduler waiting in this one
    called_at: int | None  # the cycle, if it serves a system call


class Host(NamedTuple):
    """What a core needs from the machine around it."""

    semihost: Callable[[int, int], int | None]  # operation and parameter; gives the result, if there is one
    crash: Callable[[Fault, str], None]  # ends the run: the fault, and why nothing can handle it
    refuse: Callable[[str], None]  # ends the run: the firmware needs this, and ldtool has no model of it
    warn: Callable[[str], None]  # the same, where the run can go on without it
    reset: Callable[[], None]
    halt: Callable[[], bool]  # stops for the debugger, if there is one


class Register(NamedTuple):
    name: str  # as GDB knows it
    number: int  # the engine's
    bits: int = 32
    feature: str = "core"


class Core(ABC):
    PC: ClassVar[int]
    SP: ClassVar[int]
    LINK: ClassVar[int]
    ARGUMENTS: ClassVar[tuple[int, int]]  # of a semihosting call; the first takes the result

    def __init__(self, board: Board, engine: Engine, bus: Bus, clock: Clock, host: Host) -> None:
        self.cpu = board.cpu
        self.engine, self.bus, self.clock, self.host = engine, bus, clock, host
        self.is_asleep = False
        self.has_news = False  # an interrupt may be ready: `attend` must look
        self.is_masked = False  # one is pending, and waits for an instruction that unmasks it
        self.last_fault: Fault | None = None
        self.vector_base_written: tuple[int, int] | None = None  # the last value given to VTOR or mtvec, and where
        self._repeats = 0
        self.visible = self.list_registers()
        # Not the control registers: where the firmware could not read one, the engine makes a value up.
        data = [each.number for each in self.visible if each.feature == "core" or (each.feature, each.bits) == _DOUBLE]
        self.state = engine.registers(data)
        self.pc_in_state = data.index(self.PC)
        self._arguments = engine.registers(self.ARGUMENTS)
        self.traps_unaligned = False
        self._remove_alignment_trap: Action | None = None
        self._chores: list[Action] = []
        engine.inspect = self._inspect

    @abstractmethod
    def list_registers(self) -> list[Register]: ...

    @abstractmethod
    def reset(self, start: int) -> None:
        """`start` is the first instruction, or a Cortex-M's vector table."""
        self.is_asleep = self.has_news = self.is_masked = False
        self.vector_base_written = None
        self.trap_unaligned(False)

    @abstractmethod
    def resume_address(self) -> int:
        """The program counter, with bit 0 set in Thumb state."""

    @abstractmethod
    def set_irq(self, line: int, level: bool) -> None: ...

    @abstractmethod
    def take_interrupt(self) -> None:
        """Wakes up and enters a handler, if an interrupt allows it."""

    @abstractmethod
    def is_deaf(self) -> bool:
        """Whether no interrupt, whenever it came, could get the core out of its sleep or its loop."""

    @abstractmethod
    def handlers(self) -> list[Handler]:
        """The exceptions being handled, outermost first."""

    @abstractmethod
    def on_exception(self, number: int) -> None: ...

    @abstractmethod
    def on_undefined(self, resumed_at: int) -> None: ...

    @abstractmethod
    def on_bus_error(self, fault: Fault, access: int) -> None: ...

    @abstractmethod
    def on_unaligned(self, fault: Fault, access: int) -> None: ...

    @abstractmethod
    def suspects(self, start: int, code: bytes) -> Iterator[tuple[int, CodeHook]]:
        """The instructions of a new block that need a hook, because the engine runs them wrongly or in silence."""

    @property
    def pc(self) -> int:
        return self.engine.get(self.PC)

    @property
    def context(self) -> Context:
        return Context(self.resume_address(), self.engine.get(self.LINK), self.engine.get(self.SP))

    def jump(self, address: int) -> None:
        """Sets the program counter, and stays in the same instruction set."""
        self.engine.set(self.PC, address | self.resume_address() & 1)

    def set_register(self, register: Register, value: int) -> None:
        """For a debugger."""
        if register.number == self.PC:
            self.jump(value & ~1)
            self.is_asleep = False
        else:
            self.engine.set(register.number, value)
        self.has_news = True

    def attend(self) -> None:
        """Deals with `has_news`, between two runs."""
        while self._chores:
            self._chores.pop()()
        self.take_interrupt()

    def run(self, blocks: int) -> None:
        """Runs until something needs attention, for at most `blocks` blocks; for 0, one instruction."""
        start = self.resume_address()
        stop = self.engine.run(start, blocks) if blocks else self.engine.step(start)
        self.clock.elapsed += self.engine.blocks_run * CYCLES_PER_BLOCK
        if stop:
            self._on_stop(stop, start & ~1)

    def _on_stop(self, stop: Stop, resumed_at: int) -> None:
        if stop.kind == "exception":
            self.on_exception(stop.number)
        elif stop.kind == "sleep":
            self.is_asleep = True
            self.has_news |= self.is_masked  # an interrupt that cannot be taken may still wake the core
        elif stop.kind == "undefined":
            self.on_undefined(resumed_at)
        elif stop.action:
            stop.action()
        else:
            verb = {READ: "read from", WRITE: "write to", FETCH: "jump to"}[stop.number]
            check = "bad-jump" if stop.number == FETCH else "bad-access"
            self.on_bus_error(self.fault(check, f"{verb} {stop.address:#010x}, {stop.why}", stop.address), stop.number)

    def alert(self) -> None:
        """Has `attend` called at the end of the current block."""
        self.has_news = True
        if self.engine.is_running:
            self.engine.stop_within(0)

    def on_unmask(self, address: int) -> None:
        """The hook of each instruction that can unmask interrupts. All of them end their block."""
        if self.is_masked:
            self.alert()

    def between_blocks(self, chore: Action) -> None:
        self._chores.insert(0, chore)
        self.alert()

    def call_host(self) -> None:
        result = self.host.semihost(*self._arguments.read())
        if result is not None:
            self.engine.set(self.ARGUMENTS[0], result % (1 << self.cpu.bits))

    def fault(self, check: str, what: str, address: int | None = None, help: str = "") -> Fault:
        self.last_fault = Fault(check, what, self.pc, self.context, self.clock.now, address, help)
        return self.last_fault

    def faults_for_ever(self, fault: Fault | None) -> bool:
        """For a core with no lock-up state: ends the run if a handler keeps faulting at one place."""
        handlers = self.handlers()
        is_repeat = fault and handlers and handlers[-1].fault and handlers[-1].interrupted.pc & ~1 == fault.pc
        self._repeats = self._repeats + 1 if is_repeat else 0
        if fault and self._repeats > _MAX_REPEATS:
            self.host.crash(fault, "the handler faults again each time it is entered")
        return self._repeats > _MAX_REPEATS

    def illegal_instruction(self, encoding: str) -> Fault:
        pc = self.pc
        found = self.bus.locate(pc, 4)
        if found and self.bus.peek(pc, 4) == bytes([found[0].fill]) * 4:
            state = "that nothing has written since power-up" if found[0].is_ram else "that is erased"
            return self.fault("bad-jump", f"jump to {pc:#010x}, in a part of {found[0].spec.name} {state}", pc)
        return self.fault("illegal-instruction", f"illegal instruction {encoding} for {self.cpu.name}")

    def unaligned(self, access: int, address: int) -> Fault:
        verb = "write to" if access == WRITE else "read from"
        return self.fault("unaligned-access", f"unaligned {verb} {address:#010x}", address)

    def trap_unaligned(self, wanted: bool) -> None:
        """The engine has no such switch, so while it is on every access is looked at, slowly."""
        if wanted != self.traps_unaligned:
            self.traps_unaligned = wanted
            self.between_blocks(self._switch_alignment_trap)

    def _switch_alignment_trap(self) -> None:
        if self._remove_alignment_trap:
            self._remove_alignment_trap()
        wanted = self.traps_unaligned
        self._remove_alignment_trap = self.engine.hook_accesses(self._check_alignment, True, True) if wanted else None

    def _check_alignment(self, access: int, address: int, size: int, value: int) -> Action | None:
        if address % min(size, 4):
            return lambda: self.on_unaligned(self.unaligned(access, address), access)
        return None

    def _inspect(self, start: int, size: int) -> Iterator[tuple[int, CodeHook]]:
        code = self.bus.peek(start, max(size, 4))
        if code.startswith(JUNK_CODE):
            yield start, self._on_junk
        yield from self.suspects(start, code)

    def _on_junk(self, address: int) -> Action | None:
        """Outside Thumb state junk can be valid code, and the core would slide through it far from the mistake."""
        return (lambda: self.on_undefined(address)) if self.bus.peek(address, 4) == JUNK_CODE else None
