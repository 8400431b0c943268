"""Timing whole processes, taking turns, so that a busy moment falls on both sides alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = Path(__file__).with_name("programs")
LDTOOL = os.environ.get("LDTOOL") or str(Path(sys.executable).with_name("ldtool"))
ARM, RISCV = "arm-none-eabi-", "riscv64-unknown-elf-"

_SECONDS_FOR_A_ROW = 3
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 21


class Job(NamedTuple):
    """Commands that are timed as one. `prepare` runs before each timing, and is not timed."""

    commands: list[list[str]]
    prepare: Callable[[], object] = lambda: None
    status: int = 0  # that each should give


class Figure(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds * 1000:,.0f} ms, {self.megabytes:.0f} MB"


class Table(NamedTuple):
    """Each row is a function that builds its inputs in the current folder, and returns the cells after its name."""

    name: str
    headings: tuple[str, ...]
    rows: dict[str, Callable[[], list[str]]]


def job(*words):
    return Job([[str(word) for word in words]])


def run(*words, input="", status=0):
    result = subprocess.run([str(word) for word in words], input=input, capture_output=True, text=True, timeout=600)
    if result.returncode != status:
        sys.exit(f"{' '.join(result.args)} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def _seconds(work):
    work.prepare()
    start = time.perf_counter()
    for command in work.commands:
        run(*command, status=work.status)
    return time.perf_counter() - start


def _megabytes(work):
    """A process inherits its parent's peak, so it must be started by something as small as GNU time."""
    work.prepare()
    peaks = []
    for command in work.commands:
        run("time", "--quiet", "--format=%M", "--output=peak.txt", *command, status=work.status)
        peaks.append(int(Path("peak.txt").read_text()))
    return max(peaks) / 1024


def measure(*jobs):
    """Each job's median wall time, and its peak memory, which is taken in a first run that also warms the caches."""
    peaks = [_megabytes(work) for work in jobs]
    rounds = []
    while len(rounds) < _FEWEST_ROUNDS or (len(rounds) < _MOST_ROUNDS and sum(map(sum, rounds)) < _SECONDS_FOR_A_ROW):
        rounds.append([_seconds(work) for work in jobs])
    return [Figure(statistics.median(times), peak) for *times, peak in zip(*rounds, peaks, strict=True)]


def verdict(limit, holds):
    return limit if holds else f"{limit}: **missed**"


VERSUS = ("ldtool", "Peer", "Time", "Memory", "Limit")


def versus(ours, peer_name, peer, time_limit=None, memory_limit=None):
    """The cells under VERSUS. A limit is a multiple of the peer's figure."""
    own, theirs = measure(ours, peer)
    ratios = own.seconds / theirs.seconds, own.megabytes / theirs.megabytes
    limits = [
        verdict(f"{limit}x {what}", ratio <= limit)
        for limit, ratio, what in zip((time_limit, memory_limit), ratios, ("time", "memory"), strict=True)
        if limit
    ]
    return [str(own), f"{peer_name}: {theirs}", f"{ratios[0]:.2f}x", f"{ratios[1]:.1f}x", ", ".join(limits)]


def alone(ours):
    """The same cells, for a job that no peer does."""
    (own,) = measure(ours)
    return [str(own), "", "", "", verdict("1 s", own.seconds < 1)]


def require_same_image(prefix, *elf_files):
    """A time counts only for the right result."""
    images = set()
    for name in elf_files:
        run(prefix + "objcopy", "-O", "ihex", name, "compared.hex")
        images.add(Path("compared.hex").read_bytes())
    if len(images) > 1:
        sys.exit(f"{' and '.join(elf_files)} hold different images")
