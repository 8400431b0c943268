"""A line on the terminal that says what a command is doing, once it has run for a second.

Any code may call `step`, which costs next to nothing unless a command has asked for the line with `shown`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

PATIENCE = 1.0  # seconds
_INTERVAL = 0.1
_ERASE = "\x1b[K"


class _Line:
    def __init__(self) -> None:
        self.start = monotonic()
        self.due = self.start + PATIENCE
        self.is_visible = False

    def draw(self, text: str) -> None:
        """The cursor goes back to the start, so that whatever another program prints replaces the line."""
        sys.stderr.write(f"{_ERASE}{text}\r")
        sys.stderr.flush()
        self.is_visible = bool(text)


_line: _Line | None = None


def step(doing: str, done: int = 0, total: int = 0, blocks: bool = False) -> None:
    """`blocks` says that there will be no further call for a long time, so that this one is shown at once."""
    if _line and ((now := monotonic()) >= _line.due or blocks):
        count = f" {done}/{total}" if total else f" {done}" if done else ""
        _line.draw(f"ldtool: {doing}{count} ({now - _line.start:.0f} s)")
        _line.due = max(_line.due, now + _INTERVAL)


@contextmanager
def shown() -> Iterator[None]:
    """The line is gone when the block ends, so the block itself should print nothing."""
    global _line
    _line = _Line() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else None
    try:
        yield
    finally:
        if _line and _line.is_visible:
            _line.draw("")
        _line = None
