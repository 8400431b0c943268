"""Putting into words why a run ended."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ldtool.diagnostics import Finding
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import CYCLES_PER_BLOCK
from ldtool.emulator.cores.base import Context, Core, Fault, Handler
from ldtool.emulator.devices.declared import DeclaredRegister
from ldtool.emulator.outcome import FAULT, Outcome
from ldtool.emulator.symbols import Symbols

if TYPE_CHECKING:
    from ldtool.emulator.backtrace import Unwinder

_HELP = {
    "illegal-instruction": "unless it is a trap on purpose, build every object and library for this core",
    "unaligned-access": "align the data, or reach it with memcpy",
}


class Reporter:
    def __init__(self, core: Core, bus: Bus, symbols: Symbols) -> None:
        self._core, self._bus, self._symbols = core, bus, symbols
        self._start = self._first_pc = self._reset_cycle = 0
        self._reset_note = ""

    def note_reset(self, start: int) -> None:
        self._start, self._first_pc, self._reset_cycle = start, self._core.pc, self._core.clock.now
        self._reset_note = "that is where the core starts"
        if self._core.cpu.family == "cortex-m":
            self._reset_note += f", by the reset vector of the table at {start:#010x}"

    def here(self) -> str:
        return self._in(self._core.pc)

    def _in(self, address: int) -> str:
        return f"{'in' if self._symbols.locate(address) else 'at'} {self._symbols.describe(address)}"

    @cached_property
    def unwinder(self) -> Unwinder:
        from ldtool.emulator.backtrace import Unwinder

        return Unwinder(self._core, self._symbols)

    def backtrace(self, context: Context) -> list[str]:
        return [self._in(context.pc & ~1), *self.unwinder.callers(context)]

    def callers(self) -> list[str]:
        """Of the code that is running, and of what its handler interrupted."""
        lines = self.unwinder.callers(self._core.context)
        for handler in self._core.handlers()[-1:]:
            lines += self._taken(handler, handler.name)
        return lines

    def _taken(self, handler: Handler, name: str) -> list[str]:
        place, *callers = self.backtrace(handler.interrupted)
        return [f"{name} was taken {place}", *callers]

    def _found(self, name: str, message: str, *notes: str, help: str = "") -> Outcome:
        programs = self._symbols.programs
        if not any(program.elf for program in programs):
            help = help or "give --elf FILE to see functions and source lines"
        stale = [
            f"these names may be wrong: the contents of {program.elf.name} are not those of {program.path}"
            for program in programs
            if program.elf and not program.move.distance and not program.matches(program.elf)
        ]
        return Outcome("fault", FAULT, (Finding(message, (*notes, *stale), None, help, "error", name),))

    def first_fault(self) -> Fault | None:
        """Of the faults whose handlers have not returned, the one that began it."""
        return next((handler.fault for handler in self._core.handlers() if handler.fault), None)

    def fault(self, fault: Fault, ending: str) -> Outcome:
        symbols = self._symbols
        notes = [self._in(fault.pc)] if fault.check != "bad-jump" or symbols.locate(fault.pc) else []
        callers, caller = self.unwinder.callers(fault.context), (fault.context.link & ~1) - 2
        if not callers and symbols.function_at(caller) not in ("", symbols.function_at(fault.pc)):
            callers = [f"the last call was made {self._in(caller)}"]
        notes += callers
        if fault.address not in (None, fault.pc) and (target := symbols.locate(fault.address or 0)):
            notes.append(f"{fault.address:#010x} is {target.place}, in {target.section.name}")
        help = fault.help
        if (
            fault.pc == self._first_pc
            and fault.cycle <= self._reset_cycle + CYCLES_PER_BLOCK
            and fault.check == "bad-jump"
        ):
            notes.append(self._reset_note)
            help = help or self._advice_on_start()
        if any(program.elf for program in symbols.programs):
            help = help or _HELP.get(fault.check, "")
        return self._found(fault.check, fault.what, *notes, ending, help=help)._replace(fault=fault)

    def _advice_on_start(self) -> str:
        first = min(program.image.start for program in self._symbols.programs)
        if self._bus.locate(first) == self._bus.locate(self._start) or not self._bus.locate(first):
            return ""
        return (
            f"the image begins at {first:#010x}: if it expects a bootloader, --load that too, "
            f"or put `start: {first:#010x}` in a board file"
        )

    def parked(self, handlers: list[Handler]) -> Outcome:
        handler = handlers[-1]
        if fault := self.first_fault():
            return self.fault(fault, f"{handler.name} was then taken, and the core parked {self.here()}")
        return self._found(
            "parked-handler",
            f"{handler.name} was taken, and the core parked {self.here()}",
            *self._taken(handler, "it"),
            help=f"write a handler for {handler.name} that returns, and check that it is the one installed",
        )

    def register_at(self, address: int) -> str:
        port = self._bus.port_at(address)
        assert port
        name = port.name if isinstance(port, DeclaredRegister) else f"{port.name}+{address - port.origin:#x}"
        return f"{name} ({address:#010x})"

    def endless_poll(self, address: int) -> Outcome:
        return self._found(
            "endless-poll",
            f"the firmware waits for {self.register_at(address)}, which will never change",
            f"the loop is {self.here()}",
            *self.callers(),
            f"the register reads {self._bus.load(address & ~3, 4):#010x}",
            help="if the chip would change it, say so in a board file: give the register a `reset` value or `follows`",
        )

    def resting(self, is_waiting_for_input: bool) -> Outcome:
        what = "waits for input that will not come," if is_waiting_for_input else "has come to rest"
        return Outcome("rest", 0, (Finding(f"the firmware {what} {self.here()}", severity="note"),))
