"""Running the firmware again under the expensive watches, on a machine that the host cannot tell is there.

Simulated time makes a run repeatable, and the journal gives it the same input. Watching an access costs microseconds,
so the effort goes where the mistakes are: start-up; the edge between the variables and the stack, through the middle of
a long run; and its last moments.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ldtool.check_names import SUMMARIES
from ldtool.diagnostics import Finding
from ldtool.emulator.clock import CYCLES_PER_BLOCK
from ldtool.emulator.console import Console
from ldtool.emulator.engine import Action
from ldtool.emulator.idle import OWN_FRAMES
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.runner import Runner
from ldtool.emulator.symbols import Symbols
from ldtool.emulator.watch.layout import layouts_of
from ldtool.emulator.watch.start_up import StartUpWatch
from ldtool.emulator.watch.thorough import ThoroughWatch
from ldtool.emulator.watch.variables import VariableWatch

_FIRST_ACCESSES, _MIDDLE_ACCESSES, _LAST_ACCESSES, _START_UP_ACCESSES = 150_000, 30_000, 100_000, 1_000_000
_LAST_CYCLES = 20_000 * CYCLES_PER_BLOCK
_MOST_CYCLES = 30_000_000  # under the full watch, for a loop that reaches no memory
_MIDDLE_SECONDS, _MOST_SECONDS = 1, 5  # of the host's time
_EDGE = range(-2048, 256)


class _Replay:
    def __init__(self, original: Machine) -> None:
        journal, symbols = original.journal.for_replay(), Symbols(original.board, original.symbols.programs)
        firmware = original.firmware._replace(symbols=symbols)
        self.machine = machine = Machine(original.board, firmware, Console(), original.arguments, journal=journal)
        machine.silenced = original.silenced
        machine.on_host_check = lambda: machine.finish(original.outcome) if original.outcome else None  # Ctrl-C
        self.layouts = layouts_of(machine)
        self.watch = ThoroughWatch(machine, self.layouts)
        self._runner = Runner(machine)

    def run(self, until: int, seconds: float) -> Outcome:
        machine, inputs = self.machine, self.machine.journal.inputs
        clock, deadline = machine.clock, time.monotonic() + seconds
        while True:
            while inputs and inputs[0][0] <= clock.now:
                machine.console.send(inputs.popleft()[1])
            clock.end_at_cycle(min(until, inputs[0][0]) if inputs else until)
            while not machine.outcome:
                self._runner.advance()
                machine.console.output.clear()
                if time.monotonic() > deadline:
                    machine.finish(Outcome("spent"))
            outcome, machine.outcome = machine.outcome, None
            if outcome.reason == "rest" and inputs:
                clock.elapsed = max(clock.elapsed, inputs[0][0])
            elif outcome.reason != "time" or clock.now >= until:
                return outcome


@contextmanager
def _replaying(original: Machine) -> Iterator[_Replay]:
    again = _Replay(original)
    try:
        yield again
    finally:
        again.machine.close()


def replay(original: Machine, watches: list[StartUpWatch], first_outcome: Outcome) -> Finding | None:
    end = original.clock.now + CYCLES_PER_BLOCK
    floor = next(filter(None, (watch.stack_floor() for watch in reversed(watches))), None)
    with _replaying(original) as again:
        watch, clock = again.watch, again.machine.clock
        watch.watch(_FIRST_ACCESSES)
        outcome = again.run(min(end, _MOST_CYCLES), _MOST_SECONDS)
        if outcome.reason in ("spent", "time") and clock.now < end:
            if finding := watch.narrow():
                return finding
            if floor and clock.now < end - _LAST_CYCLES:
                watch.watch(_MIDDLE_ACCESSES, range(max(0, floor + _EDGE.start), floor + _EDGE.stop))
                outcome = again.run(end - _LAST_CYCLES, _MIDDLE_SECONDS)
            if (
                outcome.reason in ("spent", "time")
                and clock.now < end - _LAST_CYCLES
                and first_outcome.reason != "timeout"
            ):
                watch.pause()
                outcome = again.run(end - _LAST_CYCLES, _MIDDLE_SECONDS)
            if outcome.reason in ("spent", "time") and clock.now >= end - _LAST_CYCLES:
                watch.watch(_LAST_ACCESSES)
                outcome = again.run(end, _MOST_SECONDS)
        return outcome.findings[0] if outcome.reason == "found" else watch.conclude(outcome)


def leaves_a_result(original: Machine, called_at: int) -> bool:
    """Whether the handler of the system call at that cycle wrote to RAM, other than to its stack."""
    with _replaying(original) as again:
        machine = again.machine

        def on_write(access: int, address: int, size: int, value: int) -> Action | None:
            if machine.bus.is_ram(address) and address - machine.engine.get(machine.core.SP) not in OWN_FRAMES:
                machine.finish(Outcome("result"))
            return None

        machine.silenced = set(SUMMARIES)
        if again.run(called_at, _MOST_SECONDS).reason != "time":
            return False
        machine.engine.hook_accesses(on_write, False, True)
        return again.run(original.clock.now, _MIDDLE_SECONDS).reason == "result"


def replay_start_up(original: Machine, number: int) -> VariableWatch | None:
    """What is known of one program's variables when it reaches main."""
    with _replaying(original) as again:
        machine, variables = again.machine, again.watch.variables[number]
        machine.silenced = set(SUMMARIES)
        assert variables.layout.main is not None
        machine.engine.hook_code(variables.layout.main, lambda _: lambda: machine.finish(Outcome("main")))
        again.watch.watch(_START_UP_ACCESSES)
        return variables if again.run(original.clock.now + 1, _MOST_SECONDS).reason == "main" else None
