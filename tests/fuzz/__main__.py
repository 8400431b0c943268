"""Gives ldtool damaged inputs, in this process, and reports each outcome that is neither a result nor a clear error.

    python -m tests.fuzz --count 1000                  that many inputs for every reader
    python -m tests.fuzz objects --first 217 --count 1 --folder scratch      one again, keeping its files

An input depends only on its reader's name and its number.
"""

import argparse
import gc
import io
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from ldtool.cli.main import run
from ldtool.diagnostics import LdtoolError
from tests.fuzz.readers import READERS
from tests.fuzz.samples import build_samples

CPU_SECONDS = 10  # for one command
MEMORY = 4 << 30  # of address space, of which the emulator reserves over a quarter
FILE_SIZE = 16 << 20  # a larger output meets a full disk


class TooSlow(BaseException):
    pass


def _too_slow(*_):
    raise TooSlow


def command(line):
    """The exit status and the messages."""
    output, messages = (io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape") for _ in range(2))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        with redirect_stdout(output), redirect_stderr(messages):
            status = (line() or 0) if callable(line) else run(line.split())
    except LdtoolError as error:
        return 1, str(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    messages.seek(0)
    return status, messages.read()


def _must_succeed(line):
    status, messages = command(line)
    assert not status, f"{line}\n{messages}"


def fuzz(reader, numbers, seconds, seen):
    """Prints each fault whose place in the code is not yet in `seen`."""
    inputs = refused = faults = 0
    deadline = time.monotonic() + seconds
    for number in numbers:
        if time.monotonic() > deadline:
            break
        inputs, status = inputs + 1, 0
        for line in READERS[reader](random.Random(f"{reader} {number}")):
            try:
                status, messages = command(line)
                assert not status or "error" in messages or line.startswith(("diff", "boot")), "a silent failure"
            except (Exception, TooSlow) as error:
                faults += 1
                frames = traceback.extract_tb(error.__traceback__)
                frames = [frame for frame in frames if "ldtool/" in frame.filename] or frames
                if (place := (type(error), frames[-1].filename, frames[-1].lineno)) not in seen:
                    seen.add(place)
                    print(f"FAULT {reader} {number}: {line}\n  {error!a:.200}")
                    for frame in frames[-3:]:
                        print(f"    {frame.filename.rpartition('ldtool/')[2]}:{frame.lineno}: {frame.line}", flush=True)
        refused += status == 1
        if inputs % 10 == 0:
            gc.collect()
    print(f"{reader}: {inputs} inputs, {refused} refused, {faults} faults", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(READERS))
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--count", type=int, default=1000, help="inputs for each reader")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="go on to the next reader after this long")
    parser.add_argument("--folder", type=Path, help="keep the samples and the last input here")
    options = parser.parse_args()
    os.nice(5)
    if hasattr(os, "sched_setaffinity"):  # with one core, a link does not fork
        os.sched_setaffinity(0, {random.choice(sorted(os.sched_getaffinity(0)))})
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE, FILE_SIZE))
    signal.signal(signal.SIGPROF, _too_slow)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    seen = set()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        os.environ["LDTOOL_CACHE"] = str(folder / "cache")
        if not (folder / "app.bin").exists():
            build_samples(folder, _must_succeed)
        for reader in options.readers or READERS:
            fuzz(reader, range(options.first, options.first + options.count), options.seconds, seen)
    return int(bool(seen))


if __name__ == "__main__":
    sys.exit(main())
