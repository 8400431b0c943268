"""The firmware's terminal, which semihosting and the console UART share."""

from __future__ import annotations

import os
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, BinaryIO

MAX_CAPTURED = 64 << 20


class Console:
    """A console in memory: input is what `send` was given, and the end of the output is kept."""

    def __init__(self) -> None:
        self.input = bytearray()
        self.output = bytearray()
        self.is_open = False  # whether more input may come by itself
        self.on_output: Callable[[bytes], None] = lambda data: None
        self.on_input: Callable[[bytes], None] = lambda data: None
        self.listeners: list[Callable[[], None]] = []  # told of new input
        self.is_interactive = False  # someone is typing at the firmware

    def write(self, data: bytes, is_error: bool = False) -> None:
        self._emit(data, is_error)
        self.on_output(data)

    def _emit(self, data: bytes, is_error: bool) -> None:
        self.output += data
        if len(self.output) > MAX_CAPTURED:
            del self.output[: -MAX_CAPTURED // 2]

    def send(self, data: bytes) -> None:
        self.input += data
        self.on_input(data)
        for listener in self.listeners:
            listener()

    def take(self, count: int) -> bytes:
        data = bytes(self.input[:count])
        del self.input[:count]
        return data

    def poll(self, seconds: float = 0) -> None:
        """If there is no input, fetches what the host has, waiting for it at most this long."""

    def want_keys(self) -> None:
        """The firmware reads a UART, and so does its own echoing and editing."""

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class HostConsole(Console):
    """The standard streams of this process."""

    def __init__(self) -> None:
        super().__init__()
        self.is_open = sys.stdin is not None
        self._out: BinaryIO = sys.stdout.buffer
        self._wants_keys = False
        self._saved_mode: list[Any] | None = None

    def _emit(self, data: bytes, is_error: bool) -> None:
        if is_error:
            self.flush()
            sys.stderr.buffer.write(data)
            sys.stderr.buffer.flush()
        else:
            self._out.write(data)

    def flush(self) -> None:
        self._out.flush()

    def poll(self, seconds: float = 0) -> None:
        if seconds:
            self.flush()
        if self.is_open and not self.input and _input_is_ready(seconds):
            try:
                data = os.read(0, 4096)
            except OSError:
                data = b""
            self.is_open = bool(data)
            self.send(data)

    def want_keys(self) -> None:
        if self._wants_keys:
            return
        self._wants_keys = True
        if sys.platform != "win32" and os.isatty(0) and _is_in_foreground():
            import termios

            self.is_interactive = True
            self._saved_mode, mode = termios.tcgetattr(0), termios.tcgetattr(0)
            mode[0] &= ~termios.ICRNL
            mode[3] &= ~(termios.ICANON | termios.ECHO)
            mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
                signal.signal(signal.SIGTERM, self._terminate)
            termios.tcsetattr(0, termios.TCSANOW, mode)

    def close(self) -> None:
        self._restore_terminal()
        self.flush()

    def _terminate(self, number: int, _: object) -> None:
        try:
            self._restore_terminal()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def _restore_terminal(self) -> None:
        if sys.platform != "win32" and self._saved_mode:
            import termios

            termios.tcsetattr(0, termios.TCSANOW, self._saved_mode)


def _is_in_foreground() -> bool:
    """A background job that touched its terminal would be stopped."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # not its controlling terminal, so it can be used freely
        return True


def _input_is_ready(seconds: float) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        try:
            is_ready = bool(msvcrt.kbhit() if os.isatty(0) else _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0])
        except OSError:  # a file, or a pipe that has ended: reading will not block
            is_ready = True
    elif _is_in_foreground():
        return bool(select.select([0], [], [], seconds)[0])
    else:
        is_ready = False
    if not is_ready:
        time.sleep(seconds)
    return is_ready
