"""Booting firmware from Python."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from ldtool.board.model import Board, DeviceSpec
from ldtool.board.reader import read_board
from ldtool.check_names import silenced_names
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.elf.file import ElfFile, is_elf
from ldtool.emulator.console import Console
from ldtool.emulator.devices.base import Device
from ldtool.emulator.loader import check_raw_size, plan
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.runner import Runner
from ldtool.emulator.watch.examiner import Examiner
from ldtool.image.formats import ImageFile, Placed, read_image, read_placed
from ldtool.image.from_elf import image_of
from ldtool.image.sparse import Image

__all__ = ["BootResult", "Device", "Session", "boot"]

Path = str | os.PathLike[str]
AnyDevice = TypeVar("AnyDevice", bound=Device)


class BootResult(NamedTuple):
    """`reason` is exit, expected, time, rest, timeout, fault or unmodelled; `status` is that of `ldtool boot`."""

    status: int
    reason: str
    output: str  # printed during this run
    findings: tuple[Finding, ...]
    seconds: float  # of simulated time, since power-up
    cycles: int


class Session:
    """A board with firmware programmed into it, held at reset. `run` can be called again and again.

    `image` is a file of any format, or the bytes of an ELF file or a raw image. The other arguments are the options of
    `ldtool boot`. Use it in a `with` block, or call `close`.
    """

    def __init__(
        self,
        board: Path | Board,
        image: Path | bytes | None = None,
        *,
        load: Sequence[Path] = (),
        address: int | None = None,
        elf: Path | None = None,
        relocate: int | None = None,
        arguments: Sequence[str] = (),
        host_dir: Path | None = None,
        console: Console | None = None,
        thorough: bool = False,
        silence: Sequence[str] = (),
    ) -> None:
        silenced = silenced_names([silence] if isinstance(silence, str) else silence)
        if not isinstance(board, Board):
            board = read_board(os.fspath(board))
        files = [] if image is None else [_read(board, image, address)]
        files += [read_placed(os.fspath(file)) for file in load]
        if not files:
            raise LdtoolError("there is no image to boot")
        firmware = plan(board, files, None if elf is None else ElfFile.read(os.fspath(elf)), relocate)
        folder = None if host_dir is None else os.fspath(host_dir)
        self.machine = Machine(board, firmware, console or Console(), arguments, folder)
        self.machine.silenced = silenced
        self.runner = Runner(self.machine)
        self.examiner = Examiner(self.machine, thorough)
        self._final: Outcome | None = None
        self._warnings_given = 0
        self._is_closed = False

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the processor. Memory can still be read."""
        self._is_closed = True
        self.machine.close()

    def run(
        self, *, expect: str | Sequence[str] = (), run_for: float | None = None, timeout: float | None = None
    ) -> BootResult:
        """Runs until the firmware ends or rests, or prints `expect`, or `run_for` simulated seconds have passed."""
        self.set_limits(expect=expect, run_for=run_for, timeout=timeout)
        machine = self.machine
        outcome = self._final or self.examiner.judge(self.runner.run())
        if outcome.reason in ("exit", "fault", "unmodelled"):
            self._final = outcome
        warnings, self._warnings_given = machine.warnings[self._warnings_given :], len(machine.warnings)
        output = machine.console.output.decode(errors="replace")
        machine.console.output.clear()
        findings = (*warnings, *outcome.findings)
        return BootResult(outcome.status, outcome.reason, output, findings, machine.clock.seconds, machine.clock.now)

    def set_limits(self, *, expect: str | Sequence[str], run_for: float | None, timeout: float | None) -> None:
        machine = self._open_machine()
        machine.deadline = float("inf") if timeout is None else time.monotonic() + timeout
        machine.clock.end_at(None if run_for is None else machine.clock.seconds + run_for)
        texts = [expect] if isinstance(expect, str) else expect
        self.runner.expect([text.encode("utf-8", "surrogateescape") for text in texts])

    def send(self, text: str | bytes) -> None:
        """Types at the console: the UART, or standard input under semihosting."""
        self.machine.console.send(text.encode() if isinstance(text, str) else text)

    def reset(self) -> None:
        """Presses the reset button. Memory keeps its contents."""
        self._open_machine().reset()
        self.examiner.forgo_replay()
        self._final = None

    def add_device(self, device: AnyDevice, origin: int, *, irq: int | None = None) -> AnyDevice:
        """Puts a device at `origin`, in front of any larger one that the board has there."""
        machine = self._open_machine()
        if bank := machine.board.bank_at(origin):
            raise LdtoolError(f"a device cannot go at {origin:#010x}, which is in {bank}")
        irqs = () if irq is None else (irq,)
        machine.add_device(DeviceSpec(device.name or type(device).__name__, "", origin, irqs=irqs), device)
        self.examiner.forgo_replay()
        return device

    def address_of(self, symbol: str) -> int:
        return self.machine.symbols.need(symbol).value

    def read(self, where: str | int, size: int | None = None) -> bytes:
        """The bytes of a symbol, or at an address. With no size: the symbol's own, or else a word."""
        address, size = self._extent(where, size)
        data = self.machine.bus.peek(address, size)
        if len(data) < size:
            raise LdtoolError(f"the board has no memory at {address + len(data):#010x}")
        return data

    def read_int(self, where: str | int, size: int | None = None, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(where, size), "little", signed=signed)

    def write(self, where: str | int, value: bytes | int) -> None:
        """Writes as a debugger does, to ROM as well. A number takes the symbol's size, or else a word."""
        address, size = self._extent(where, None)
        data = value if isinstance(value, bytes) else value.to_bytes(size, "little", signed=value < 0)
        self.examiner.note_write(address, len(data))
        if not self.machine.bus.poke(address, data):
            raise LdtoolError(f"the board has no memory for {len(data)} bytes at {address:#010x}")

    def _extent(self, where: str | int, size: int | None) -> tuple[int, int]:
        word = self.machine.board.cpu.bits // 8
        if isinstance(where, int):
            return where, word if size is None else size
        symbol = self.machine.symbols.need(where)
        return symbol.value, (symbol.size or word) if size is None else size

    def _open_machine(self) -> Machine:
        if self._is_closed:
            raise LdtoolError("this session has been closed")
        return self.machine


def boot(
    board: Path | Board,
    image: Path | bytes,
    *,
    input: str | bytes = b"",
    expect: str | Sequence[str] = (),
    run_for: float | None = None,
    timeout: float | None = None,
    arguments: Sequence[str] = (),
    host_dir: Path | None = None,
    thorough: bool = False,
    silence: Sequence[str] = (),
) -> BootResult:
    """Runs firmware once, from reset. `Session` does everything else."""
    with Session(board, image, arguments=arguments, host_dir=host_dir, thorough=thorough, silence=silence) as session:
        session.send(input)
        return session.run(expect=expect, run_for=run_for, timeout=timeout)


def _read(board: Board, image: Path | bytes, address: int | None) -> Placed:
    name = "firmware" if isinstance(image, bytes) else os.fspath(image)
    if not isinstance(image, bytes):
        check_raw_size(board, name)
        file = read_image(name, address or 0)
    elif is_elf(image):
        elf = ElfFile(name, image)
        file = ImageFile(image_of(elf), "elf", elf)
    else:
        file = ImageFile(Image.of([(address or 0, image)]), "binary")
    if address is not None and file.format != "binary":
        message = f"{name} has its own addresses, so it cannot be put at {address:#x}"
        raise LdtoolError(message, help="--address is for a raw binary; --relocate moves an ELF file")
    return Placed(name, file, address is not None or file.format != "binary")
