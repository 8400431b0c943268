"""What every device is built on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ldtool.board.model import DeviceSpec
from ldtool.diagnostics import LdtoolError
from ldtool.emulator.bus import Bus
from ldtool.emulator.clock import Alarm, Clock, Counter
from ldtool.emulator.console import Console
from ldtool.emulator.cores.base import Core
from ldtool.emulator.engine import BusError
from ldtool.emulator.memory import Bank

MAX_STORED_WORDS = 1 << 18

AnyCore = TypeVar("AnyCore", bound=Core)


class Wiring:
    """What a device is connected to."""

    def __init__(self, bus: Bus, clock: Clock, core: Core, console: Console, exit: Callable[[int], None]) -> None:
        self.bus, self.clock, self.core, self.console, self.exit = bus, clock, core, console, exit
        self.set_irq: Callable[[int, bool], None] = core.set_irq  # an interrupt controller puts its own in


class Device:
    """A block of 32-bit registers. As it stands they read back what was written.

    A subclass overrides `read`, `write` and `reset`, which see whole words; or `load` and `store`, which see the
    accesses as the firmware makes them.
    """

    name = ""
    origin = 0
    length = 0x400
    # True if reading a register again gives the same value until something is written or an alarm rings. A loop that
    # polls such a device is skipped, or reported if nothing can ever end it.
    is_steady = False

    def attach(self, spec: DeviceSpec, wiring: Wiring) -> None:
        self.spec, self.wiring, self.clock = spec, wiring, wiring.clock
        self.name, self.origin, self.length = spec.name, spec.origin, spec.length or self.length
        self.words: dict[int, int] = {}
        self.set_up()

    def set_up(self) -> None:
        """Called once, when the device is put on a board."""

    def reset(self) -> None:
        """Called at power-up and at each reset, after `words` has been emptied."""

    def read(self, offset: int) -> int:
        return self.words.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        if len(self.words) >= MAX_STORED_WORDS and offset not in self.words:
            raise BusError(f"in {self.name}, which has had more registers written than any device has")
        self.words[offset] = value

    def load(self, offset: int, size: int) -> int:
        if size == 4:
            return self.read(offset & ~3) & 0xFFFFFFFF
        if size == 8:
            return self.load(offset, 4) | self.load(offset + 4, 4) << 32
        return self.read(offset & ~3) >> 8 * (offset & 3) & (1 << 8 * size) - 1

    def store(self, offset: int, size: int, value: int) -> None:
        if size == 4:
            self.write(offset, value)
        elif size == 8:
            self.write(offset, value & 0xFFFFFFFF)
            self.write(offset + 4, value >> 32)
        else:
            shift = 8 * (offset & 3)
            self.write(offset & ~3, self.word(offset & ~3) & ~((1 << 8 * size) - 1 << shift) | value << shift)

    def is_inert(self, offset: int, value: int) -> bool:
        """Whether a loop that keeps making this write is still idle."""
        return False

    def word(self, offset: int) -> int:
        return self.words.get(offset, 0)

    def interrupt(self, level: object, index: int = 0) -> None:
        """Drives the device's interrupt line, or the one at `index` of several."""
        if index < len(self.spec.irqs):
            self.wiring.set_irq(self.spec.irqs[index], bool(level))

    def alarm(self, ring: Callable[[], None]) -> Alarm:
        return Alarm(self.clock, ring)


class Peripheral(Device):
    """A built-in device."""

    is_steady = True

    def rate(self, divider: int = 1) -> tuple[int, int]:
        """Ticks of the device's clock, divided, to so many cycles of the processor's."""
        return (self.spec.clock, self.clock.frequency * divider) if self.spec.clock else (1, divider)

    def read_counter(self, counter: Counter, period: int) -> int:
        """A count that wraps at `period`, as the firmware reads it."""
        if counter.is_running:
            self.clock.hurry(counter.cycles_for(period) // 8)
        return counter.value % period

    def need_core(self, kind: type[AnyCore]) -> AnyCore:
        if not isinstance(self.wiring.core, kind):
            message = f"a {self.spec.type} does not fit the processor {self.wiring.core.cpu.name}"
            raise LdtoolError(message, span=self.spec.span)
        return self.wiring.core

    def need_bank(self, kind: str) -> Bank:
        bank = self.wiring.bus.banks.get(self.spec.bank)
        if not bank or bank.spec.kind != kind:
            raise LdtoolError(f"{self.name} needs `bank`, the name of a bank of kind {kind}", span=self.spec.span)
        return bank


def program(bank: Bank, offset: int, data: bytes | bytearray) -> None:
    """Programming flash can only clear bits."""
    old = bank.read(offset, len(data))
    bank.write(offset, bytes(a & b for a, b in zip(old, data, strict=False)))


def erase(bank: Bank, offset: int, size: int) -> None:
    if 0 <= offset < bank.spec.length:
        bank.write(offset, b"\xff" * min(size, bank.spec.length - offset))
