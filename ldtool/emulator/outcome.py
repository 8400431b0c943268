"""How a run ended."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.diagnostics import Finding
from ldtool.emulator.cores.base import Fault

REFUSED, TIMED_OUT, FAULT, INTERRUPTED = 1, 124, 125, 130


class Outcome(NamedTuple):
    """`reason` is exit, expected, time, rest, timeout, fault, unmodelled, interrupted or halt (for a debugger).

    A watch ends a run as `found`, which the examiner turns into a fault, and a replay's allowance as `spent`.
    A replay that looks for one event names its own reason.
    """

    reason: str
    status: int = 0
    findings: tuple[Finding, ...] = ()
    fault: Fault | None = None  # the one that began it
