"""Telling a loop that is only waiting from one that is getting somewhere.

A loop is idle if one more turn of it leaves the registers and RAM as they were, and touches no device in a way that
matters: then so will every later turn, until an alarm rings. An idle loop that reads a device is a poll. With no
alarm to come, it is endless. Under a tick that takes longer to know, since a handler may yet end it through RAM.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ldtool.emulator.cores.base import Fault
from ldtool.emulator.machine import Machine

_LONGEST_LOOP = 96  # blocks
_BYTES_COMPARED_PER_CYCLE = 64
_SEARCH_COST = 1 << 16  # what stepping through the longest loop costs, in blocks at full speed
_PATIENCE = 5  # simulated seconds, twice over
OWN_FRAMES = range(-128, 1024)  # where running code keeps its own variables, from the stack pointer


class IdleLoop(NamedTuple):
    period: int = 0  # in blocks; 0 for sleep
    polled: tuple[int, ...] = ()  # device registers that it reads and does not write
    fault: Fault | None = None  # one that happens on every turn


class IdleFinder:
    def __init__(self, machine: Machine, step: Callable[[int], int]) -> None:
        self._machine, self._step = machine, step
        self._core, self._clock, self._bus = machine.core, machine.clock, machine.bus
        self._periods: dict[int, int] = {}  # of the idle loop through each address
        self._path: list[int] = []  # of the loop that the last search found
        self._poll: object = None
        self._poll_checked = 0.0
        self._poll_inputs: dict[int, bytes] | None = None

    def look(self, blocks_waited: int) -> IdleLoop | None:
        """Runs a few turns of whatever the core is doing. The longer the wait was, the more this may cost."""
        core, clock, bus = self._core, self._clock, self._bus
        horizon = clock.horizon
        self._run_exactly(0, horizon)
        state = core.state.read()
        may_search = blocks_waited >= _SEARCH_COST or not self._periods
        if not (period := self._known_period(state, horizon) or (may_search and self._search(horizon))):
            return None
        ram, state = bus.ram_in_use(), core.state.read()
        if sum(map(len, ram)) > max(horizon - clock.elapsed, blocks_waited) * _BYTES_COMPARED_PER_CYCLE:
            return None
        contents, activity, fault = (
            [chunk.tobytes() for chunk in ram],
            (bus.effects, clock.counter_reads),
            core.last_fault,
        )
        log = bus.log = {}
        has_turned = self._run_exactly(period, horizon)
        bus.log = None
        if not has_turned or core.state.read() != state or activity != (bus.effects, clock.counter_reads):
            return None
        ram = bus.ram_in_use()
        if len(ram) != len(contents) or not all(map(bytes.startswith, contents, ram)):  # == is slow on a view
            return None
        self._periods |= dict.fromkeys(self._path, period)
        polled = tuple(sorted(address for address, is_written in log.items() if not is_written))
        return IdleLoop(period, polled, None if core.last_fault is fault else core.last_fault)

    def _run_exactly(self, blocks: int, horizon: int) -> bool:
        """Says whether that many blocks ran with nothing falling due."""
        core, clock = self._core, self._clock
        while blocks > 0 and clock.elapsed < horizon and not (core.is_asleep or self._machine.outcome):
            blocks -= self._step(blocks) or 1
        if core.has_news and not core.is_asleep:
            core.attend()
        return blocks <= 0 and clock.elapsed < horizon == clock.horizon

    def _known_period(self, state: tuple[int, ...], horizon: int) -> int:
        period, self._path = self._periods.get(state[self._core.pc_in_state], 0), []
        return period if period and self._run_exactly(period, horizon) and self._core.state.read() == state else 0

    def _search(self, horizon: int) -> int:
        core = self._core
        state = core.state.read()
        while len(self._path) < _LONGEST_LOOP and self._run_exactly(1, horizon):
            reached = core.state.read()
            self._path.append(reached[core.pc_in_state])
            if reached == state:
                return len(self._path)
        return 0

    def holds_throughout(self, loop: IdleLoop, condition: Callable[[], object]) -> bool:
        """A loop can mask interrupts, or be in a handler, for only a part of each turn."""
        horizon = self._clock.horizon
        return bool(condition()) and all(self._run_exactly(1, horizon) and condition() for _ in range(loop.period))

    def is_hopeless(self, loop: IdleLoop, progress: object, may_read_globals: bool) -> bool:
        """Whether ticks have come and gone for a long time, and changed neither `progress` nor what the loop reads."""
        now = self._clock.seconds
        if self._poll != (loop.polled, progress):
            self._poll, self._poll_checked, self._poll_inputs = (loop.polled, progress), now, None
        if now - self._poll_checked < _PATIENCE:
            return False
        inputs, has_turned = self._watch_reads(loop.period)
        if not has_turned:
            return False
        earlier, self._poll_inputs, self._poll_checked = self._poll_inputs, inputs, now
        sp = self._machine.engine.get(self._core.SP)
        variables = {address: data for address, data in inputs.items() if address - sp not in OWN_FRAMES}
        if earlier is None or (variables and not may_read_globals):
            return False
        return variables.items() <= earlier.items()

    def reads_ram(self, loop: IdleLoop) -> bool:
        """A scheduler with nothing to run keeps looking for something. A parked core looks at nothing."""
        self._core.is_asleep = False  # a sleep may always end early
        inputs, _ = self._watch_reads(loop.period or _LONGEST_LOOP)
        return bool(inputs)

    def _watch_reads(self, blocks: int) -> tuple[dict[int, bytes], bool]:
        """The RAM that these blocks read, and whether they all ran."""
        inputs = {}

        def on_read(access: int, address: int, size: int, value: int) -> None:
            if (found := self._bus.locate(address, size)) and found[0].is_ram:
                inputs[address] = found[0].read(found[1], size)

        stop_watching = self._machine.engine.hook_accesses(on_read, True, False)
        has_turned = self._run_exactly(blocks, self._clock.horizon)
        stop_watching()
        return inputs, has_turned
