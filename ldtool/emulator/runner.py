"""Running a machine: letting time pass, skipping what is idle, and noticing when nothing more can happen.

Sleep is easy to skip. A spinning loop is idle if one more turn of it leaves the registers and RAM as they were, and
touches no device in a way that matters: then every later turn will too, until an alarm rings. Looking costs far more
than a turn does, so each look that finds nothing doubles the wait before the next.
"""

from __future__ import annotations

import time

from ldtool.diagnostics import Finding
from ldtool.emulator.clock import CYCLES_PER_BLOCK, NEVER
from ldtool.emulator.devices.declared import Storage
from ldtool.emulator.devices.uart import Uart
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import FAULT, Outcome

_SLICE = 200_000  # blocks between looks at the host
_HOST_INTERVAL = 0.02  # seconds
_SHORTEST_WAIT, _LONGEST_WAIT = 64, 1 << 21  # in blocks, between looks for an idle loop
_LONGEST_LOOP = 96  # blocks
_WORTH_SKIPPING = 1000 * CYCLES_PER_BLOCK
_COST_OF_A_STOP = _COST_OF_AN_ACCESS = 8  # in blocks: both call into Python
_BYTES_COMPARED_PER_CYCLE = 64
_HOPELESS_POLL = 10  # simulated seconds
_STUCK_HANDLER = 1_000_000  # cycles


class Runner:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._core, self._clock, self._bus = machine.core, machine.clock, machine.bus
        self._uarts = [device for device in machine.devices if isinstance(device, Uart) and device.spec.console]
        self._wait = self._until_look = 16 * _SHORTEST_WAIT
        self._periods: dict[int, int] = {}  # the length of the idle loop through each address
        self._poll_key: list[int] = []  # what the current poll is for
        self._poll_states: set[tuple[int, ...]] = set()
        self._poll_began = 0.0
        self._next_host_check = 0.0
        self._expected: list[bytes] = []
        self._recent = b""
        self._printed = 0
        machine.console.on_output = self._on_output

    def expect(self, texts: list[bytes], already_seen: bytes = b"") -> None:
        """Ends the run once each of these has been printed, in order."""
        self._expected, self._recent = list(texts), b""
        self._on_output(already_seen)

    def _on_output(self, data: bytes) -> None:
        self._printed += len(data)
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
        if self._until_look <= 0 and not self._core.is_asleep:
            self._look_for_idle_loop()
        else:
            accesses = self._bus.accesses
            self._until_look -= self._step(min(self._until_look, _SLICE)) + _COST_OF_A_STOP
            self._until_look -= (self._bus.accesses - accesses) * _COST_OF_AN_ACCESS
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
        if self.machine.outcome:
            return 0
        if clock.elapsed >= clock.end:
            self.machine.finish(Outcome("time"))
        elif core.is_asleep:
            self._pass_time([])
        elif (cycles := clock.horizon - clock.elapsed) > 0:
            core.run(max(1, min(blocks, -(-cycles // CYCLES_PER_BLOCK))))
            return self.machine.engine.blocks_run
        return 0

    # Idle loops

    def _look_for_idle_loop(self) -> None:
        began = self._clock.elapsed
        polled = self._idle_polls()
        if polled is not None and not self.machine.outcome:
            self._pass_time(polled)
        has_paid = self._clock.elapsed - began > _WORTH_SKIPPING
        self._wait = self._until_look = _SHORTEST_WAIT if has_paid else min(2 * self._wait, _LONGEST_WAIT)

    def _run_exactly(self, blocks: int, horizon: int) -> bool:
        """Says whether that many blocks ran with nothing falling due."""
        while blocks > 0 and self._clock.elapsed < horizon and not (self._core.is_asleep or self.machine.outcome):
            blocks -= max(1, self._step(blocks))
        if self._core.has_news and not self._core.is_asleep:
            self._core.attend()
        return blocks <= 0 and self._clock.elapsed < horizon == self._clock.horizon

    def _find_period(self, state: tuple[int, ...], horizon: int) -> int:
        core = self._core
        pc = core.pc
        if known := self._periods.pop(pc, 0):
            return known if self._run_exactly(known, horizon) and core.state.read() == state else 0
        for period in range(1, _LONGEST_LOOP + 1):
            if not self._run_exactly(1, horizon):
                break
            if core.pc == pc and core.state.read() == state:
                return period
        return 0

    def _idle_polls(self) -> list[int] | None:
        """If the core is in an idle loop, the device registers that the loop reads and does not write."""
        core, clock, bus = self._core, self._clock, self._bus
        pc, state, horizon = core.pc, core.state.read(), clock.horizon
        if not (period := self._find_period(state, horizon)):
            return None
        ram = bus.ram_in_use()
        if sum(map(len, ram)) > (horizon - clock.elapsed) * _BYTES_COMPARED_PER_CYCLE and self._wait < _LONGEST_WAIT:
            return None
        contents, activity, fault = list(map(bytes, ram)), (bus.effects, clock.counter_reads), core.last_fault
        log = bus.log = {}
        has_turned = self._run_exactly(period, horizon)
        bus.log = None
        if not has_turned or core.state.read() != state or activity != (bus.effects, clock.counter_reads):
            return None
        if contents != list(map(bytes, bus.ram_in_use())):
            return None
        self._periods[pc] = period
        if core.last_fault and core.last_fault is not fault:
            self.machine.finish(self.machine.reporter.fault(core.last_fault, "the handler leads back to it, for ever"))
        return [address for address, is_written in log.items() if not is_written]

    def _pass_time(self, polled: list[int]) -> None:
        """The core is asleep or idle: jumps to whatever can change that, or ends the run if nothing can."""
        clock, console = self._clock, self.machine.console
        ports = [self._bus.port_at(address) for address in polled]
        is_deaf = self._core.is_deaf()
        awaits_input = any(
            uart.is_listening and (uart in ports or (uart.interrupts_on_input() and not is_deaf))
            for uart in self._uarts
        )
        is_final = clock.next_alarm == NEVER or (is_deaf and not polled)
        if awaits_input and console.is_open and not console.input:
            console.want_keys()
            # With a person at the keyboard, time passes no faster than theirs.
            if is_final or (console.is_interactive and clock.end == NEVER and not self._expected):
                self.machine.wait_for_input((clock.horizon - clock.elapsed) / clock.frequency)
                if console.input or self.machine.outcome:
                    return
        if is_final or (polled and self._is_hopeless(polled, awaits_input)):
            self._end_idle(polled, awaits_input)
        else:
            clock.elapsed = max(clock.elapsed, clock.horizon)
            if not polled:
                self._poll_key = []

    def _is_hopeless(self, polled: list[int], awaits_input: bool) -> bool:
        """Whether interrupts have come and gone for a long time, and left the loop reading what will not change.

        A loop that also watches the tick count is not hopeless. Its registers take ever new values.
        """
        ports = [self._bus.port_at(address) for address in polled]
        stored = [port for port in ports if isinstance(port, Storage)]
        if awaits_input:
            if self.machine.console.is_open or self._clock.end != NEVER:
                return False
        elif len(stored) < len(ports):
            return False
        key = [*sorted(polled), *sorted(port.writes for port in stored), self._printed]
        self._poll_states.add(self._core.state.read())
        if key != self._poll_key or len(self._poll_states) > _LONGEST_LOOP:
            self._poll_key, self._poll_began, self._poll_states = key, self._clock.seconds, set()
        return self._clock.seconds - self._poll_began > _HOPELESS_POLL

    def _end_idle(self, polled: list[int], awaits_input: bool) -> None:
        machine, reporter = self.machine, self.machine.reporter
        handlers = [] if self._is_in_main() else self._core.handlers()
        if handlers and (reporter.first_fault() or not polled):
            machine.finish(reporter.parked(handlers))
        elif polled and not awaits_input:
            machine.finish(reporter.endless_poll(polled[0]))
        else:
            machine.finish(reporter.resting(awaits_input and bool(polled)))

    def _is_in_main(self) -> bool:
        """Outside Cortex-M a handler can leave without returning, as by longjmp."""
        return self._core.cpu.family != "cortex-m" and self.machine.symbols.function_at(self._core.pc) == "main"
