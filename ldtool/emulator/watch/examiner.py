"""Deciding what is watched, and judging a run once it has ended.

Every run gets the start-up watch, which is free. A run that fails is looked at twice more: `causes` reads what the
stopped machine shows, and `replay` runs it again from reset under the expensive watches. A run that passes gets
neither, unless it has left signs of trouble. So all but the start-up watch is imported only when it is needed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ldtool.diagnostics import Finding
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import FAULT, INTERRUPTED, Outcome
from ldtool.emulator.watch.layout import Layout, Read, layouts_of
from ldtool.emulator.watch.start_up import StartUpWatch

if TYPE_CHECKING:
    from ldtool.emulator.watch.thorough import ThoroughWatch
    from ldtool.emulator.watch.variables import VariableWatch

_NOT_JUDGED = ("interrupted", "unmodelled", "halt")


class Examiner:
    def __init__(self, machine: Machine, is_thorough: bool) -> None:
        self._machine = machine
        self.layouts = layouts_of(machine)
        self._watches = [StartUpWatch(machine, layout, self._confirm) for layout in self.layouts]
        self._start_ups: dict[Layout, VariableWatch | None] = {}
        self._can_replay = True
        self._is_cleared = False  # a replay has found nothing in a run that passed
        self._thorough: ThoroughWatch | None = None
        if is_thorough:
            from ldtool.emulator.watch.thorough import ThoroughWatch

            self._thorough = ThoroughWatch(machine, self.layouts)
            self._thorough.watch()

    def forgo_replay(self) -> None:
        """For when something has acted on the machine that a replay could not repeat."""
        self._can_replay = False

    def note_write(self, address: int, size: int) -> None:
        self.forgo_replay()
        if self._machine.bus.on_host_write:
            self._machine.bus.on_host_write(address, size)

    def interrupt(self) -> None:
        self._machine.finish(Outcome("interrupted", INTERRUPTED))

    def judge(self, outcome: Outcome) -> Outcome:
        """The outcome, with any cause put before what it led to."""
        if outcome.reason in _NOT_JUDGED:
            return outcome
        if self._waits_for_host(outcome):
            outcome = self._machine.reporter.resting(False)
        causes = self._causes(outcome)
        if causes:
            kept = [each for each in outcome.findings if each.name not in {cause.name for cause in causes}]
            outcome = Outcome("fault", FAULT, (*causes, *kept))
        return outcome._replace(findings=tuple(self._heard(outcome.findings)))

    def _waits_for_host(self, outcome: Outcome) -> bool:
        """A test can end with a system call whose handler leaves the verdict in RAM, for a simulator or a debugger."""
        if not self._can_replay or not any(finding.name == "parked-handler" for finding in outcome.findings):
            return False
        from ldtool.emulator.watch.replay import leaves_a_result

        calls = [handler.called_at for handler in self._machine.core.handlers()[-1:]]
        return any(cycle is not None and leaves_a_result(self._machine, cycle) for cycle in calls)

    def _heard(self, findings: Iterable[Finding | None]) -> list[Finding]:
        return [finding for finding in findings if finding and finding.name not in self._machine.silenced]

    def _causes(self, outcome: Outcome) -> list[Finding]:
        machine, watches = self._machine, self._watches
        if outcome.reason == "found":
            return list(outcome.findings)
        found = self._heard([watch.bad_read() for watch in watches])
        if not found and outcome.status:
            from ldtool.emulator.watch.causes import causes_of

            found = self._heard(causes_of(machine, watches, outcome))
        if not found and self._thorough:
            found = self._heard([self._thorough.conclude(outcome)])
        elif not found and self._can_replay and watches and (outcome.status or self._is_suspicious()):
            from ldtool.emulator.watch.replay import replay

            found = self._heard([replay(machine, watches, outcome)])
            self._is_cleared = True
        if not found:
            ran = [watch for watch in watches if _has_run(watch, outcome, machine.core.pc)]
            found = self._heard([watch.constructors_not_run() for watch in ran])
        return found

    def _is_suspicious(self) -> bool:
        return not self._is_cleared and any(watch.is_suspicious() for watch in self._watches)

    def _confirm(self, layout: Layout, read: Read) -> Finding | None:
        if self._thorough or not self._can_replay:
            return None
        if layout not in self._start_ups:
            from ldtool.emulator.watch.replay import replay_start_up

            self._start_ups[layout] = replay_start_up(self._machine, self.layouts.index(layout))
        watch = self._start_ups[layout]
        return watch.judge_read(read, self._machine.reporter) if watch else None


def _has_run(watch: StartUpWatch, outcome: Outcome, pc: int) -> bool:
    """Whether the program has had its chance to call its constructors, which it may do from main."""
    if watch.layout.main is None:
        return outcome.reason == "exit" and watch.layout.program.image.start <= pc < watch.layout.program.image.end
    return watch.stack_at_main is not None and outcome.reason in ("exit", "rest", "timeout")
