"""Running a machine: letting time pass, skipping what is idle, and noticing when nothing more can happen.

Looking for an idle loop costs far more than a turn of one does, so each look that gains nothing doubles the wait
before the next.
"""

from __future__ import annotations

import time
from typing import Final

from ldtool.diagnostics import Finding
from ldtool.emulator.bus import Port
from ldtool.emulator.clock import CYCLES_PER_BLOCK, NEVER
from ldtool.emulator.devices.declared import Storage
from ldtool.emulator.devices.uart import Uart
from ldtool.emulator.idle import IdleFinder, IdleLoop
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import FAULT, Outcome

_SLICE: Final = 50_000  # blocks between looks at the host
_HOST_INTERVAL: Final = 0.02  # seconds
_FIRST_WAIT, _SHORTEST_WAIT, _LONGEST_WAIT = 2048, 64, 1 << 21  # in blocks, between looks for an idle loop
_WORTH_SKIPPING: Final = 1000 * CYCLES_PER_BLOCK
_COST_OF_A_CALL: Final = 8  # in blocks: each stop and each access to a device calls into Python
_REST_OF_A_LINE: Final = 0.01  # simulated seconds
_STUCK_HANDLER: Final = 1_000_000  # cycles


class Runner:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._core, self._clock, self._bus = machine.core, machine.clock, machine.bus
        self._uarts = [device for device in machine.devices if isinstance(device, Uart) and device.spec.console]
        self._wait = self._until_look = _FIRST_WAIT
        self._idle = IdleFinder(machine, self._step)
        self._last_idle = IdleLoop()
        self._has_woken = False
        self._next_host_check = 0.0
        self._expected: list[bytes] = []
        self._recent = b""
        self._printed = 0
        self._is_line_ended = True
        machine.console.on_output = self._on_output

    def expect(self, texts: list[bytes]) -> None:
        """Ends the run once each of these has been printed, in order."""
        self._expected, self._recent = [text for text in texts if text], b""

    def finish_line(self) -> None:
        """After the expected text: lets the rest of its line out, if that follows at once."""
        if not self._is_line_ended:
            self.expect([b"\n"])
            self._clock.end_at(self._clock.seconds + _REST_OF_A_LINE)
            self.run()

    def _on_output(self, data: bytes) -> None:
        self._printed += len(data)
        self._is_line_ended = data.endswith(b"\n")
        if not self._expected:
            return
        self._recent += data
        while self._expected and (at := self._recent.find(self._expected[0])) >= 0:
            self._recent = self._recent[at + len(self._expected.pop(0)) :]
        if self._expected:
            self._recent = self._recent[-len(self._expected[0]) :]
        else:
            self.machine.finish(Outcome("expected"))

    def run(self) -> Outcome:
        machine = self.machine
        while not machine.outcome:
            self.advance()
        return self.conclude()

    def advance(self) -> None:
        """Runs for a short while."""
        machine, bus = self.machine, self._bus
        if self._until_look <= 0:
            self._look_for_idle_loop()
        budget = left = min(self._until_look, _SLICE)
        while left > 0 and not machine.outcome:
            accesses = bus.accesses
            left -= self._step(left) + (1 + bus.accesses - accesses) * _COST_OF_A_CALL
        self._until_look -= budget - left
        for chore in machine.after_slice:
            chore()
        if (now := time.monotonic()) > self._next_host_check:
            self._next_host_check = now + _HOST_INTERVAL
            self.machine.console.flush()
            if any(uart.is_listening for uart in self._uarts):
                self.machine.console.poll()
            self.machine.check_host()

    def conclude(self) -> Outcome:
        """The outcome, judged; and the machine can be run again."""
        machine, reporter = self.machine, self.machine.reporter
        outcome, machine.outcome = machine.outcome, None
        assert outcome
        machine.console.flush()
        fault = reporter.first_fault() if outcome.reason in ("time", "timeout") else None
        if fault and self._clock.now - fault.cycle > _STUCK_HANDLER and not self._is_in_main():
            return reporter.fault(fault, f"its handler had not returned when the run ended {reporter.here()}")
        if outcome.reason == "timeout" and self._last_idle.polled and self._wait == _SHORTEST_WAIT:
            note = f"it was polling {reporter.register_at(self._last_idle.polled[0])}"
            finding = outcome.findings[0]
            outcome = outcome._replace(findings=(finding._replace(notes=(note, *finding.notes)),))
        if self._expected and outcome.reason in ("exit", "time", "rest", "timeout"):
            text = self._expected[0].decode(errors="replace")
            finding = Finding(f"the firmware never printed {text!r}", name="expected-text")
            return Outcome(outcome.reason, outcome.status or FAULT, (*outcome.findings, finding))
        return outcome

    def _step(self, blocks: int) -> int:
        """Deals with what is due, then runs up to the next thing that is. Returns the number of blocks run."""
        core, clock = self._core, self._clock
        if clock.elapsed >= clock.next_alarm:
            clock.ring_alarms()
        if core.has_news:
            core.attend()
        if self.machine.outcome is not None:
            return 0
        if clock.elapsed >= clock.end:
            self.machine.finish(Outcome("time"))
        elif core.is_asleep:
            if self._has_woken and clock.next_alarm != NEVER and not self.machine.console.is_interactive:
                # As a rule, what woke the core last time does so again.
                clock.elapsed = max(clock.elapsed, clock.horizon)
            else:
                self._pass_time(IdleLoop())
            self._has_woken = False
        elif (cycles := clock.horizon - clock.elapsed) > 0:
            self._has_woken = True
            due = -(-cycles // CYCLES_PER_BLOCK)
            core.run(due if due < blocks else blocks)
            return core.engine.blocks_run
        return 0

    # Idleness

    def _look_for_idle_loop(self) -> None:
        began = self._clock.elapsed
        loop = self._idle.look(self._wait)
        if loop and loop.fault:
            self.machine.finish(self.machine.reporter.fault(loop.fault, "the handler leads back to it, for ever"))
        elif loop and not self.machine.outcome:
            self._pass_time(loop)
        has_paid = self._clock.elapsed - began > _WORTH_SKIPPING
        self._wait = self._until_look = _SHORTEST_WAIT if has_paid else min(2 * self._wait, _LONGEST_WAIT)

    def _pass_time(self, loop: IdleLoop) -> None:
        """The core is asleep or idle: jumps to whatever can change that, or ends the run if nothing can."""
        clock, console = self._clock, self.machine.console
        ports, horizon = [self._bus.port_at(address) for address in loop.polled], clock.horizon
        is_deaf = self._idle.holds_throughout(loop, self._core.is_deaf)
        if clock.elapsed >= horizon:
            return
        awaits_input = any(
            uart.is_listening and (uart in ports or (uart.interrupts_on_input() and not is_deaf))
            for uart in self._uarts
        )
        is_final = clock.next_alarm == NEVER or (is_deaf and not ports)
        if awaits_input and console.is_open and not console.input:
            console.want_keys()
            # With a person at the keyboard, time passes no faster than theirs.
            if is_final or (console.is_interactive and clock.end == NEVER and not self._expected):
                self.machine.wait_for_input((clock.horizon - clock.elapsed) / clock.frequency)
                if console.input or self.machine.outcome:
                    return
        if is_final or (ports and self._is_hopeless(loop, ports, awaits_input)):
            self._end_idle(loop, awaits_input)
        else:
            self._last_idle = loop
            clock.elapsed = max(clock.elapsed, min(horizon, clock.horizon))

    def _is_hopeless(self, loop: IdleLoop, ports: list[Port | None], awaits_input: bool) -> bool:
        """For a poll under a tick. Calling it a fault needs more proof than ending a run with no input left."""
        stored = [port for port in ports if isinstance(port, Storage)]
        if awaits_input:
            is_possible = not self.machine.console.is_open and self._clock.end == NEVER
        else:
            is_possible = len(stored) == len(ports)
        progress = self._printed, [port.writes for port in stored]
        return is_possible and self._idle.is_hopeless(loop, progress, may_read_globals=awaits_input)

    def _end_idle(self, loop: IdleLoop, awaits_input: bool) -> None:
        machine, reporter = self.machine, self.machine.reporter
        if self._is_parked(loop):
            machine.finish(reporter.parked(self._core.handlers()))
        elif loop.polled and not awaits_input:
            machine.finish(reporter.endless_poll(loop.polled[0]))
        else:
            machine.finish(reporter.resting(awaits_input and bool(loop.polled)))

    def _is_parked(self, loop: IdleLoop) -> bool:
        if not self._idle.holds_throughout(loop, self._core.handlers) or self._is_in_main():
            return False
        if self.machine.reporter.first_fault():
            return True
        return not loop.polled and not (self._core.handlers()[-1].may_idle and self._idle.reads_ram(loop))

    def _is_in_main(self) -> bool:
        """Outside Cortex-M a handler can leave without returning, as by longjmp."""
        return self._core.cpu.family != "cortex-m" and self.machine.symbols.function_at(self._core.pc) == "main"
