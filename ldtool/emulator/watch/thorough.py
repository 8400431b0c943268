"""The expensive watches, behind one hook on every load and store."""

from __future__ import annotations

from ldtool.diagnostics import Finding
from ldtool.emulator.engine import WRITE, Action
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.watch.accesses import misaligned, missing_from_image, write_to_rom
from ldtool.emulator.watch.layout import Layout
from ldtool.emulator.watch.overlays import OverlayWatch
from ldtool.emulator.watch.stack import StackWatch
from ldtool.emulator.watch.sweeps import Sweeps
from ldtool.emulator.watch.variables import VariableWatch


class ThoroughWatch:
    def __init__(self, machine: Machine, layouts: list[Layout]) -> None:
        self._machine, self._layouts = machine, layouts
        self.variables = [VariableWatch(machine, layout) for layout in layouts]
        self._stack = StackWatch(machine, layouts)
        self._sweeps = Sweeps(machine.reporter.unwinder)
        self._missing = [missing for layout in layouts for missing in missing_from_image(machine, layout)]
        self._deaf_roms = [range(bank.origin, bank.end) for bank in machine.board.banks if bank.ignores_writes]
        core = machine.core
        self._registers = machine.engine.registers([core.PC, core.LINK, core.SP])
        self._left, self._is_partial = -1, False
        self._unhook: Action | None = None
        machine.bus.on_host_write = self._on_host_write
        for layout in layouts:
            if layout.overlays:
                OverlayWatch(machine, layout)

    def watch(self, accesses: int = -1, within: range | None = None) -> None:
        """After so many, the run ends as `spent`. With `within`, only the stack pointer is followed."""
        self.pause()
        self._left, self._is_partial = accesses, within is not None
        self._unhook = self._machine.engine.hook_accesses(self._on_access, True, True, within)

    def pause(self) -> None:
        if self._unhook:
            self._unhook()
        self._unhook = None
        self._stack.forget()

    def narrow(self) -> Finding | None:
        """Gives up what is sound only if no access is missed, and says what that had found."""
        watches, self.variables = self.variables, []
        return next(filter(None, (watch.early_read() for watch in watches)), None)

    def conclude(self, outcome: Outcome) -> Finding | None:
        fault = outcome.fault
        sweep = self._sweeps.ending_at(fault.address) if fault and fault.address is not None else None
        found = [watch.runaway(sweep) for watch in self.variables if sweep]
        found += [watch.early_read() for watch in self.variables]
        if fault:
            found += [self._stack.overwritten(), *(watch.junk_pointer(fault) for watch in self.variables)]
        elif outcome.reason == "exit" and outcome.status:
            found.append(self._stack.misalignment)
        return next((each for each in found if each and each.name not in self._machine.silenced), None)

    def _on_host_write(self, address: int, size: int) -> None:
        for watch in self.variables:
            watch.note_written(address, size)

    def _on_access(self, access: int, address: int, size: int, value: int) -> None:
        machine = self._machine
        if machine.outcome and machine.outcome.reason != "spent":
            return
        self._left -= 1
        if not self._left:
            machine.finish(Outcome("spent"))
        pc, link, sp = self._registers.read()
        self._stack.follow(pc, sp)
        if self._is_partial:
            return
        if address % size and (finding := misaligned(machine, access, address, size)):
            machine.report(finding)
        if access == WRITE:
            sweep = self._sweeps.extend(address, size, pc, link, sp)
            for watch in self.variables:
                watch.on_write(address, size, value, sweep)
            self._stack.on_write(address, size, sp, sweep)
            for rom in self._deaf_roms:
                if address in rom and (finding := write_to_rom(machine, address)):
                    machine.report(finding)
        else:
            for watch in self.variables:
                watch.on_read(address, size, pc)
            self._stack.on_read(address, sp)
            for extent, explain in self._missing:
                if address in extent and (finding := explain(address)):
                    machine.report(finding)
