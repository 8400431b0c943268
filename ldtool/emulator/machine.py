"""A board put together: core, memory, devices and console, with firmware programmed into it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence

from ldtool.board.model import Board, DeviceSpec
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import Clock
from ldtool.emulator.console import Console
from ldtool.emulator.cores.base import Core, Fault, Host
from ldtool.emulator.devices import make_device
from ldtool.emulator.devices.base import Device, Wiring
from ldtool.emulator.devices.declared import DeclaredRegister, Storage
from ldtool.emulator.engine import Engine
from ldtool.emulator.host_files import HostFiles
from ldtool.emulator.journal import Journal
from ldtool.emulator.loader import Firmware, program_board
from ldtool.emulator.outcome import FAULT, REFUSED, TIMED_OUT, Outcome
from ldtool.emulator.report import Reporter
from ldtool.emulator.semihosting import Semihosting

_WAIT_STEP = 0.05  # seconds of the host's time


class Machine:
    def __init__(
        self,
        board: Board,
        firmware: Firmware,
        console: Console,
        arguments: Sequence[str] = (),
        host_dir: str | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.journal = journal or Journal()
        self.silenced: set[str] = set()
        self.board, self.firmware, self.symbols, self.console = board, firmware, firmware.symbols, console
        self.outcome: Outcome | None = None  # set to end the run
        self.warnings: list[Finding] = []
        self.on_warning: Callable[[Finding], None] = lambda finding: None
        self.on_reset: Callable[[], None] = lambda: None
        self.on_host_check: Callable[[], None] = lambda: None  # called often, while running or waiting
        self.after_slice: list[Callable[[], None]] = []
        self.has_debugger = False
        self.deadline = float("inf")  # on the host's clock
        self.devices: list[Device] = []
        self.arguments = arguments
        self._warned: set[str] = set()
        files = HostFiles(host_dir)
        self.engine = Engine(board.cpu)
        self.bus = Bus(board, self.engine)
        self.clock = Clock(self.engine, board.clock)
        self.core, core_devices = self._make_core()
        self.symbols.peek = self.bus.peek
        console.on_input = lambda data: self.journal.add_input(self.clock.now, data)
        self.reporter = Reporter(self.core, self.bus, self.symbols)
        self._wiring = Wiring(self.bus, self.clock, self.core, console, self._exit)
        self._semihosting = Semihosting(self._wiring, files, self.journal, self._command_line, self.wait_for_input)
        self._add_devices(core_devices)
        program_board(firmware, board, self.bus)
        self.reset()

    def _make_core(self) -> tuple[Core, list[tuple[DeviceSpec, Device]]]:
        host = Host(self._semihost, self._crash, self._refuse, self._warn, self._request_reset, self._halt)
        parts = (self.board, self.engine, self.bus, self.clock, host)
        if self.board.cpu.family == "cortex-m":
            from ldtool.emulator.cores.cortex_m import CortexM
            from ldtool.emulator.devices.cortex_m import core_devices

            core = CortexM(*parts)
            return core, core_devices(self.board, core)
        if self.board.cpu.family == "arm":
            from ldtool.emulator.cores.classic_arm import ClassicArm

            return ClassicArm(*parts), []
        from ldtool.emulator.cores.riscv import RiscV

        return RiscV(*parts), []

    def _add_devices(self, core_devices: list[tuple[DeviceSpec, Device]]) -> None:
        registers: dict[str, DeclaredRegister] = {}
        for register in self.board.registers:
            registers[register.name] = DeclaredRegister(register, registers)
        self._attach([(DeviceSpec(name, "", each.register.address), each) for name, each in registers.items()])
        self._attach([*core_devices, *((spec, make_device(spec)) for spec in self.board.devices)])
        for bank in self.bus.banks.values():
            for device in self.devices:
                if device.name != bank.spec.enabled_by:
                    continue
                if not isinstance(device, Storage):
                    message = f"only a register or a device of type storage can enable {bank.spec.name}"
                    raise LdtoolError(message, span=device.spec.span)
                device.observers.append(bank.enable)

    def _attach(self, devices: list[tuple[DeviceSpec, Device]]) -> None:
        for spec, device in devices:
            device.attach(spec, self._wiring)
            self.devices.append(device)
        self.bus.add(*(device for _, device in devices))

    def add_device(self, spec: DeviceSpec, device: Device) -> None:
        self._attach([(spec, device)])
        device.reset()

    def close(self) -> None:
        self._semihosting.close_all()
        self.engine.close()
        self.console.close()

    def reset(self) -> None:
        """Memory keeps its contents, as it does on a real board."""
        self.engine.reset()
        self._semihosting.close_all()
        self.clock.reset(self.board.clock)
        if bootstrap := self.board.bootstrap:
            self.bus.poke(bootstrap.to, self.bus.banks[bootstrap.source].read(0, bootstrap.length))
        self.core.reset(self.firmware.start)
        self.reporter.note_reset(self.firmware.start)
        for device in self.devices:
            device.words.clear()
            device.reset()
        self.on_reset()

    def finish(self, outcome: Outcome) -> None:
        """Ends the run after the current block. The first outcome stands."""
        self.outcome = self.outcome or outcome
        if self.engine.is_running:
            self.engine.stop_within(0)

    def report(self, finding: Finding) -> None:
        """Ends the run with a mistake that the core could run past, unless its check is silenced."""
        if finding.name not in self.silenced:
            if self.outcome and self.outcome.reason == "spent":
                self.outcome = None
            self.finish(Outcome("found", FAULT, (finding,)))

    def check_host(self) -> None:
        self.on_host_check()
        self.check_deadline()

    def check_deadline(self) -> None:
        if not self.outcome and time.monotonic() > self.deadline:
            message = f"timed out {self.reporter.here()}, after {self.clock.seconds:.6g} s of simulated time"
            self.finish(Outcome("timeout", TIMED_OUT, (Finding(message, tuple(self.reporter.callers())),)))

    def wait_for_input(self, seconds: float = float("inf")) -> None:
        """Until there is some, or there never will be, or so much of the host's time has passed."""
        end = time.monotonic() + seconds
        while self.console.is_open and not self.console.input and not self.outcome and time.monotonic() < end:
            self.console.poll(min(_WAIT_STEP, seconds))
            self.check_host()

    # What the core and the devices ask for

    def _semihost(self, operation: int, parameter: int) -> int | None:
        return self._semihosting.call(operation, parameter)

    def _exit(self, status: int) -> None:
        self.finish(Outcome("exit", status & 0xFF))

    def _crash(self, fault: Fault, ending: str) -> None:
        first = self.reporter.first_fault()
        if first and first.pc != fault.pc:
            ending = f"its handler then failed too ({fault.what}), and {ending}"
        self.finish(self.reporter.fault(first or fault, ending))

    def _refuse(self, feature: str) -> None:
        finding = Finding(f"the firmware turns on {feature}, which ldtool does not model", (self.reporter.here(),))
        self.finish(Outcome("unmodelled", REFUSED, (finding._replace(name="not-modelled"),)))

    def _warn(self, feature: str) -> None:
        if feature not in self._warned and "not-modelled" not in self.silenced:
            self._warned.add(feature)
            message = f"the firmware uses {feature}, which ldtool does not model: the run goes on without it"
            self.warnings.append(Finding(message, severity="warning", name="not-modelled"))
            self.on_warning(self.warnings[-1])

    def _request_reset(self) -> None:
        self.bus.effects += 1
        self.core.between_blocks(self.reset)

    def _halt(self) -> bool:
        if self.has_debugger:
            self.finish(Outcome("halt"))
        return self.has_debugger

    def _command_line(self) -> bytes:
        """newlib takes the first word for the program's name, and knows quotes. picolibc supplies a name itself."""
        program = self.firmware.programs[0]
        if any(b"program-name\0" in data for _, data in program.image.blocks):
            return os.fsencode(" ".join(self.arguments))
        return os.fsencode(" ".join(map(_quoted, [os.path.basename(program.path), *self.arguments])))


def _quoted(word: str) -> str:
    quote = "" if word and " " not in word and word[0] not in "'\"" else "'" if '"' in word else '"'
    return quote + word + quote
