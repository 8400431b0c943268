"""Simulated time, in cycles of the processor's clock.

Each block (a straight run of instructions, up to a branch) costs the same number of cycles: what the tightest loop
costs on a small core, so that firmware which keeps up on the real board keeps up here. Nothing here looks at the host's
clock, so every run of an image is the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from ldtool.emulator.engine import Engine

CYCLES_PER_BLOCK: Final = 3
NEVER: Final = 1 << 126

_TIGHT_LOOP: Final = 24 * CYCLES_PER_BLOCK
_READS_BEFORE_HURRY: Final = 32


class Alarm:
    """Calls `ring` between two blocks, once its time has come."""

    def __init__(self, clock: Clock, ring: Callable[[], None]) -> None:
        self.due = NEVER
        self.ring = ring
        self._clock = clock
        clock.alarms.append(self)

    def set(self, due: int) -> None:
        if due != self.due:
            was_next, self.due = self.due == self._clock.next_alarm != NEVER, due
            if was_next or due < self._clock.next_alarm:
                self._clock.reschedule()

    def cancel(self) -> None:
        self.set(NEVER)


class Clock:
    def __init__(self, engine: Engine, frequency: int) -> None:
        self.frequency = frequency
        self.alarms: list[Alarm] = []
        self.next_alarm = NEVER
        self.end = NEVER  # of the run
        self._last_cycle = NEVER
        self.elapsed = 0  # up to the start of the engine's current run
        self.counter_reads = 0  # a loop that watches time pass is not idle
        self._engine = engine
        self._epoch = (0, 0.0)  # the cycle and the second at which the frequency last changed
        self._end_seconds: float | None = None
        self._wait_start = self._last_read = self._reads = 0

    @property
    def now(self) -> int:
        """Inside a block, the time at which it began: so no device ever sees a time past an alarm that has not rung."""
        engine = self._engine
        return self.elapsed + (engine.counter.value - 1) * CYCLES_PER_BLOCK if engine.is_running else self.elapsed

    @property
    def seconds(self) -> float:
        return self._epoch[1] + (self.now - self._epoch[0]) / self.frequency

    @property
    def horizon(self) -> int:
        """How far time can pass with nothing happening."""
        return self.next_alarm if self.next_alarm < self.end else self.end

    def cycles(self, seconds: float) -> int:
        return round(seconds * self.frequency)

    def reset(self, frequency: int) -> None:
        for alarm in self.alarms:
            alarm.cancel()
        self.set_frequency(frequency)

    def set_frequency(self, frequency: int) -> None:
        if frequency != self.frequency:
            self._epoch = self.now, self.seconds
            self.frequency = frequency
            self.end_at(self._end_seconds)

    def end_at(self, seconds: float | None) -> None:
        self._end_seconds = seconds
        self.end = self._last_cycle if seconds is None else self._epoch[0] + self.cycles(seconds - self._epoch[1])
        self._fit_run()

    def end_at_cycle(self, cycle: int) -> None:
        self._last_cycle = cycle
        self.end_at(None)

    def reschedule(self) -> None:
        soonest = NEVER
        for alarm in self.alarms:
            if alarm.due < soonest:
                soonest = alarm.due
        self.next_alarm = soonest
        self._fit_run()

    def ring_alarms(self) -> None:
        for alarm in self.alarms:
            if alarm.due <= self.elapsed:
                alarm.due = NEVER
                alarm.ring()  # `next_alarm` is still in the past, so setting an alarm again costs nothing
        self.reschedule()

    def _fit_run(self) -> None:
        if self._engine.is_running:
            self._engine.stop_within(max(0, (self.horizon - self.now - 1) // CYCLES_PER_BLOCK))

    def hurry(self, longest_step: int = NEVER) -> None:
        """Called on each read of a running counter. A loop that does little else is a delay, and is hurried along.

        Each step is a sixty-fourth of the wait so far, which bounds the amount by which a delay can overrun.
        """
        now = self.now
        self.counter_reads += 1
        if now - self._last_read > _TIGHT_LOOP:
            self._wait_start, self._reads = now, 0
        self._reads += 1
        step = min((now - self._wait_start) // 64, longest_step) if self._reads > _READS_BEFORE_HURRY else 0
        if step or now <= self._last_read:  # two reads in one block must differ
            step = max(0, min(step + 1, self.horizon - now - 1))
            self.elapsed += step
            self._fit_run()
        self._last_read = now + step


class Counter:
    """Counts up by `ticks` in every `cycles` cycles, while it runs."""

    def __init__(self, clock: Clock) -> None:
        self.is_running = False
        self._clock = clock
        self._ticks = self._cycles = 1
        self._value = self._since = 0

    @property
    def value(self) -> int:
        passed = self._clock.now - self._since if self.is_running else 0
        return self._value + passed * self._ticks // self._cycles

    def set(self, value: int) -> None:
        self._value, self._since = value, self._clock.now

    def run(self, running: bool) -> None:
        if running != self.is_running:
            self.set(self.value)
            self.is_running = running

    def set_rate(self, ticks: int, cycles: int) -> None:
        if (ticks, cycles) != (self._ticks, self._cycles):
            self.set(self.value)
            self._ticks, self._cycles = ticks, cycles

    def time_of(self, value: int) -> int:
        """The cycle at which the count reaches `value`."""
        return self._since - (self._value - value) * self._cycles // self._ticks if self.is_running else NEVER

    def cycles_for(self, ticks: int) -> int:
        return ticks * self._cycles // self._ticks


class Countdown:
    """A timer that counts down to zero, and again every `period` ticks; a period of 0 leaves it at zero.

    It costs nothing until it is armed. `expire` is then called at the next zero, once: a device arms it again when it
    next cares, which for most is when the firmware clears their flag.
    """

    def __init__(self, clock: Clock, expire: Callable[[], None]) -> None:
        self._clock = clock
        self._counter = Counter(clock)
        self._alarm = Alarm(clock, self._ring)
        self._expire = expire
        self._is_armed = False
        self._period = self._zero_at = 0

    def reset(self) -> None:
        self._is_armed = False
        self.configure(False, 0)
        self.load(0)

    @property
    def left(self) -> int:
        ticks = self._counter.value
        if ticks > self._zero_at:
            self._zero_at = ticks + (self._zero_at - ticks) % self._period if self._period else ticks
        return self._zero_at - ticks

    def read(self) -> int:
        """`left`, as the firmware reads it."""
        if self._counter.is_running:
            self._clock.hurry(self._counter.cycles_for(self._period or self.left) // 8)
        return self.left

    def load(self, ticks: int) -> None:
        self._zero_at = self._counter.value + ticks
        self._schedule()

    def configure(self, running: bool, period: int, rate: tuple[int, int] = (1, 1)) -> None:
        left = self.left
        self._period = period
        self._counter.set_rate(*rate)
        self._counter.run(running)
        self.load(left)

    def arm(self) -> None:
        self._is_armed = True
        self._schedule()

    def _schedule(self) -> None:
        left = self.left
        is_due = self._is_armed and (left or self._period)
        self._alarm.set(self._counter.time_of(self._zero_at + (0 if left else self._period)) if is_due else NEVER)

    def _ring(self) -> None:
        self._is_armed = False
        self._expire()
