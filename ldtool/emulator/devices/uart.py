"""What all UARTs share. Sending takes no time; input arrives a byte at a time, at about 115200 baud."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ldtool.emulator.clock import NEVER
from ldtool.emulator.devices.base import Peripheral

_BYTE_TIME = 100e-6
_FIRST_BYTE_TIME = 2e-3  # so that a driver which empties the receiver as it starts loses nothing
_BYTES = [bytes([value]) for value in range(256)]


class Uart(Peripheral, ABC):
    """A byte stays in the console's queue until the firmware takes it, so none is ever lost to an overrun."""

    def set_up(self) -> None:
        self._console = self.wiring.console
        self._arrival = self.alarm(self._arrive)
        self._console.listeners.append(self._expect_byte)

    def reset(self) -> None:
        self.is_listening = self._has_arrived = False
        self._gap = _FIRST_BYTE_TIME

    def is_receiver_on(self) -> bool:
        return True

    @abstractmethod
    def interrupts_on_input(self) -> bool: ...

    @abstractmethod
    def update(self) -> None:
        """Drives the interrupt line."""

    def on_arrival(self) -> None:
        """For a UART that latches the event."""

    @property
    def has_byte(self) -> bool:
        return self._has_arrived and bool(self._console.input)

    def transmit(self, value: int) -> None:
        if self.spec.console:
            self._console.write(_BYTES[value & 0xFF])

    def receive(self) -> int:
        if not self.has_byte:
            return 0
        value = self._console.take(1)[0]
        self._has_arrived = False
        self.wiring.bus.effects += 1
        self._console.want_keys()
        self._console.poll()
        self._expect_byte()
        self.update()
        return value

    def load(self, offset: int, size: int) -> int:
        self.listen()
        return super().load(offset, size)

    def store(self, offset: int, size: int, value: int) -> None:
        super().store(offset, size, value)
        self.settle()

    def settle(self) -> None:
        """Acts on what was just written."""
        self.listen()
        if self.is_listening and self.interrupts_on_input():
            self._console.want_keys()
        self.update()

    def listen(self) -> None:
        """Input is left alone until the firmware uses the UART."""
        if not self.is_listening and self.spec.console and self.is_receiver_on():
            self.is_listening = True
            self._console.poll()
            self._expect_byte()

    def _expect_byte(self) -> None:
        if self.is_listening and self._console.input and self._arrival.due == NEVER and not self._has_arrived:
            self._arrival.set(self.clock.now + 1 + self.clock.cycles(self._gap))

    def _arrive(self) -> None:
        self._has_arrived, self._gap = bool(self._console.input), _BYTE_TIME
        if self._has_arrived:
            self.on_arrival()
            self.update()
