"""How a run ended."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.diagnostics import Finding

REFUSED, TIMED_OUT, FAULT, INTERRUPTED = 1, 124, 125, 130


class Outcome(NamedTuple):
    """`reason` is exit, expected, time, rest, timeout, fault, unmodelled, interrupted or halt (for a debugger)."""

    reason: str
    status: int = 0
    findings: tuple[Finding, ...] = ()
