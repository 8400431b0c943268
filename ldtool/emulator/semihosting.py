"""Arm's semihosting calls, which RISC-V shares: console, files, time, arguments and exit."""

from __future__ import annotations

import errno
import io
from collections.abc import Callable
from itertools import count
from typing import BinaryIO

from ldtool.emulator.devices.base import Wiring
from ldtool.emulator.host_files import HostFiles
from ldtool.emulator.journal import Answer, Journal

MAX_OPEN_FILES = 64
EPOCH = 1_700_000_000  # the time of day at power-up, the same on every run

_APPLICATION_EXIT = 0x20026
_MODES = ("rb", "r+b", "wb", "w+b", "ab", "a+b")
_FEATURES = b"SHFB\x03"  # an exit can carry a status, and standard error is a stream of its own
_TICKS_PER_SECOND = 1_000_000
_STDIN, _STDOUT, _STDERR = "stdin", "stdout", "stderr"
_STRING_CHUNK = 256
_ASKS_THE_HOST = {0x01, 0x02, 0x05, 0x06, 0x07, 0x09, 0x0A, 0x0C, 0x0E, 0x0F, 0x13}


class Semihosting:
    def __init__(
        self,
        wiring: Wiring,
        files: HostFiles,
        journal: Journal,
        command_line: Callable[[], bytes],
        wait_for_input: Callable[[], None],
    ) -> None:
        self._journal = journal
        self._given: tuple[int, bytes] = 0, b""  # by the current call
        self._bus, self._clock, self._console, self._exit = wiring.bus, wiring.clock, wiring.console, wiring.exit
        self._files, self._command_line, self._wait_for_input = files, command_line, wait_for_input
        self._word = wiring.core.cpu.bits // 8
        self._open: dict[int, BinaryIO | str] = {}
        self._errno = 0
        self._calls: dict[int, Callable[[int], int | None]] = {
            0x01: self._sys_open,
            0x02: self._sys_close,
            0x03: lambda address: self._console.write(self._fetch(address, 1)),
            0x04: self._sys_write0,
            0x05: self._sys_write,
            0x06: self._sys_read,
            0x07: lambda _: int.from_bytes(self._read_console(1) or b"\xff" * self._word),
            0x08: lambda block: self._words(block, 1)[0] >> 8 * self._word - 1,  # SYS_ISERROR
            0x09: lambda block: int(isinstance(self._handle(self._words(block, 1)[0]), str)),  # SYS_ISTTY
            0x0A: self._sys_seek,
            0x0C: self._sys_flen,
            0x0D: self._sys_tmpnam,
            0x0E: self._sys_remove,
            0x0F: self._sys_rename,
            0x10: lambda _: int(self._seconds() * 100),  # SYS_CLOCK
            0x11: lambda _: EPOCH + int(self._seconds()),  # SYS_TIME
            0x13: lambda _: self._errno,
            0x15: self._sys_get_cmdline,
            0x16: self._sys_heapinfo,
            0x18: self._sys_exit,
            0x20: self._sys_exit_extended,
            0x30: lambda block: self._give(block, int(self._seconds() * _TICKS_PER_SECOND).to_bytes(8, "little")),
            0x31: lambda _: _TICKS_PER_SECOND,
        }

    def call(self, operation: int, parameter: int) -> int | None:
        """The result for the firmware. SYS_SYSTEM fails like any unknown call: firmware never runs a host command."""
        self._bus.effects += 1
        if operation not in _ASKS_THE_HOST:
            return self._perform(operation, parameter)
        if self._journal.is_replaying:
            if not (answer := self._journal.next_answer(operation)):
                self._exit(0)
                return None
            self._bus.write_ram(answer.address, answer.data)
            return answer.result
        self._given = 0, b""
        result = self._perform(operation, parameter)
        self._journal.add_answer(Answer(operation, result, *self._given))
        return result

    def _perform(self, operation: int, parameter: int) -> int | None:
        try:
            if operation not in self._calls:
                raise OSError(errno.ENOSYS, "no such call")
            return self._calls[operation](parameter)
        except BrokenPipeError:  # our own output has gone
            raise
        except OSError as error:
            self._errno = error.errno or errno.EBADF
            is_transfer = operation in (0x05, 0x06)  # these answer with the number of bytes not moved
            return self._bus.peek_number(parameter + 2 * self._word, self._word) if is_transfer else -1

    def close_all(self) -> None:
        for handle in list(self._open):
            self._close(handle)

    # The firmware's memory

    def _fetch(self, address: int, size: int) -> bytes:
        if sum(count for _, _, count in self._bus.pieces(address, size)) < size:
            raise OSError(errno.EFAULT, "not in memory")
        return self._bus.peek(address, size)

    def _give(self, address: int, data: bytes) -> int:
        if not self._bus.write_ram(address, data):
            raise OSError(errno.EFAULT, "not in RAM")
        self._given = address, data
        return 0

    def _words(self, block: int, count: int) -> list[int]:
        data = self._fetch(block, count * self._word)
        return [int.from_bytes(data[at : at + self._word], "little") for at in range(0, len(data), self._word)]

    def _give_words(self, address: int, *words: int) -> int:
        return self._give(address, b"".join(word.to_bytes(self._word, "little") for word in words))

    def _give_text(self, address: int, room: int, text: bytes) -> int:
        if len(text) >= room:
            raise OSError(errno.E2BIG, "no room")
        return self._give(address, text + b"\0")

    # Console and files

    def _handle(self, number: int) -> BinaryIO | str:
        # A C library may use the three standard numbers without opening them.
        if stream := self._open.get(number) or {0: _STDIN, 1: _STDOUT, 2: _STDERR}.get(number):
            return stream
        raise OSError(errno.EBADF, "not open")

    def _sys_open(self, block: int) -> int:
        address, mode, length = self._words(block, 3)
        name = self._fetch(address, length)
        if mode >= 2 * len(_MODES):
            raise OSError(errno.EINVAL, "no such mode")
        if len(self._open) >= MAX_OPEN_FILES:
            raise OSError(errno.EMFILE, "too many open files")
        stream: BinaryIO | str
        if name == b":tt":
            stream = (_STDIN, _STDOUT, _STDERR)[mode // 4]
        elif name == b":semihosting-features":
            if mode >= 2:
                raise OSError(errno.EACCES, "it can only be read")
            stream = io.BufferedReader(io.BytesIO(_FEATURES))  # type: ignore[arg-type,type-var,unused-ignore]
        else:
            stream = self._files.open(name, _MODES[mode // 2])
        handle = next(number for number in count(3) if number not in self._open)
        self._open[handle] = stream
        return handle

    def _sys_close(self, block: int) -> int:
        self._close(self._words(block, 1)[0])
        return 0

    def _close(self, handle: int) -> None:
        stream = self._handle(handle)
        self._open.pop(handle, None)
        if not isinstance(stream, str):
            stream.close()

    def _sys_write0(self, address: int) -> None:
        for start in count(address, _STRING_CHUNK):
            text = self._bus.peek(start, _STRING_CHUNK).partition(b"\0")[0]
            self._console.write(text)
            if len(text) < _STRING_CHUNK:
                return

    def _sys_write(self, block: int) -> int:
        handle, address, size = self._words(block, 3)
        stream, data = self._handle(handle), self._fetch(address, size)
        if not isinstance(stream, str):
            return size - self._files.write(stream, data)
        self._console.write(data, stream == _STDERR)
        return 0

    def _sys_read(self, block: int) -> int:
        handle, address, size = self._words(block, 3)
        stream, room = self._handle(handle), sum(count for _, _, count in self._bus.pieces(address, size))
        data = self._read_console(room) if isinstance(stream, str) else stream.read(room)
        self._give(address, data)
        return size - len(data)

    def _read_console(self, size: int) -> bytes:
        self._wait_for_input()
        return self._console.take(size)

    def _sys_seek(self, block: int) -> int:
        handle, position = self._words(block, 2)
        stream = self._handle(handle)
        if isinstance(stream, str) or position >> 62:
            raise OSError(errno.ESPIPE, "cannot seek there")
        stream.seek(position)
        return 0

    def _sys_flen(self, block: int) -> int:
        stream = self._handle(self._words(block, 1)[0])
        if isinstance(stream, str):
            return 0
        position, length = stream.tell(), stream.seek(0, io.SEEK_END)
        stream.seek(position)
        return length

    def _sys_tmpnam(self, block: int) -> int:
        address, number, room = self._words(block, 3)
        return self._give_text(address, room, b"tmp%03d" % (number & 0xFF))

    def _sys_remove(self, block: int) -> int:
        self._files.remove(self._fetch(*self._words(block, 2)))
        return 0

    def _sys_rename(self, block: int) -> int:
        old, old_length, new, new_length = self._words(block, 4)
        self._files.rename(self._fetch(old, old_length), self._fetch(new, new_length))
        return 0

    # The rest

    def _seconds(self) -> float:
        self._clock.hurry()
        return self._clock.seconds

    def _sys_get_cmdline(self, block: int) -> int:
        address, room = self._words(block, 2)
        text = self._command_line()
        self._give_text(address, room, text)
        return self._give_words(block + self._word, len(text))

    def _sys_heapinfo(self, pointer: int) -> int:
        """The stack starts at the top of the RAM that holds the program's data. Zero leaves the rest to the library."""
        block = self._words(pointer, 1)[0]
        if not self._bus.locate(block) or not block:  # picolibc passes the block itself
            block = pointer
        found = self._bus.locate(block)
        top = found[0].spec.end % (1 << 8 * self._word) & ~7 if found else 0
        return self._give_words(block, 0, top, top, 0)

    def _sys_exit(self, parameter: int) -> None:
        if self._word == 8:
            self._sys_exit_extended(parameter)
        else:
            self._exit(0 if parameter == _APPLICATION_EXIT else 1)

    def _sys_exit_extended(self, block: int) -> None:
        reason, status = self._words(block, 2)
        self._exit(status if reason == _APPLICATION_EXIT else 1)
