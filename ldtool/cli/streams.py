"""Standard output and error that carry the same bytes on every system, and that may be closed or full."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import Any, TextIO

from ldtool.diagnostics import LdtoolError

_WINDOWS_STANDARD_ERROR = -12
_CODES = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING


class _Guarded(io.RawIOBase):
    """Once a write has failed, the rest are dropped. A message that cannot be shown is no reason to fail."""

    def __init__(self, stream: TextIO | None, is_essential: bool) -> None:
        self._stream = stream  # which would close its file if it were freed
        self._raw: Any = stream and getattr(stream.buffer, "raw", stream.buffer)
        self._is_essential = is_essential
        self._has_failed = False

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return bool(self._raw and self._raw.isatty())

    def fileno(self) -> int:
        return int(self._raw.fileno()) if self._raw else super().fileno()

    def write(self, data: Any) -> int:
        if self._has_failed:
            return len(data)
        try:
            if not self._raw:
                raise OSError(errno.EBADF, "it is closed")
            while (count := self._raw.write(data)) is None:  # a pipe that another program made non-blocking
                import time

                time.sleep(0.01)
            return int(count)
        except OSError as error:
            self._has_failed = True
            if not self._is_essential:
                return len(data)
            if error.errno in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
                raise BrokenPipeError from None
            raise LdtoolError(f"cannot write to standard output: {error.strerror}") from None


def prepare() -> None:
    """Names pass between arguments, files and the file system unchanged only if Python takes them all as UTF-8."""
    if sys.getfilesystemencoding() != "utf-8" and sys.platform != "win32":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    output, messages = _Guarded(sys.stdout, True), _Guarded(sys.stderr, False)
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8", "surrogateescape", "\n", output.isatty())
    sys.stderr = io.TextIOWrapper(io.BufferedWriter(messages), "utf-8", "backslashreplace", "\n", True)
    if sys.platform == "win32" and messages.isatty():
        _enable_escape_codes()


def _enable_escape_codes() -> None:
    """Without this, Windows' older console prints the codes for colour and for the progress line."""
    import ctypes

    system, mode = vars(ctypes)["windll"].kernel32, ctypes.c_uint32()
    console = ctypes.c_void_p(system.GetStdHandle(_WINDOWS_STANDARD_ERROR))
    if not (system.GetConsoleMode(console, ctypes.byref(mode)) and system.SetConsoleMode(console, mode.value | _CODES)):
        os.environ.update(NO_COLOR="1", TERM="dumb")
