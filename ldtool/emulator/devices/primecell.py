"""Arm's own peripherals, as on the MPS2 and Versatile boards."""

from __future__ import annotations

from functools import partial

from ldtool.emulator.clock import Countdown
from ldtool.emulator.cores.classic_arm import FIQ, IRQ
from ldtool.emulator.devices.base import Peripheral
from ldtool.emulator.devices.uart import Uart


class CmsdkUart(Uart):
    """Its lines are receive, then transmit."""

    length = 0x1000
    _DATA, _STATE, _CTRL, _INTSTATUS = 0, 4, 8, 12
    _TX_ENABLE, _RX_ENABLE, _TX_INTERRUPT, _RX_INTERRUPT = 1, 2, 4, 8

    def is_receiver_on(self) -> bool:
        return bool(self.word(self._CTRL) & self._RX_ENABLE)

    def interrupts_on_input(self) -> bool:
        return bool(self.word(self._CTRL) & self._RX_INTERRUPT)

    def on_arrival(self) -> None:
        self._flag(self._RX_INTERRUPT)

    def _flag(self, enable: int) -> None:
        self.words[self._INTSTATUS] = self.word(self._INTSTATUS) | (self.word(self._CTRL) & enable) >> 2

    def update(self) -> None:
        self.interrupt(self.word(self._INTSTATUS) & 2, 0)
        self.interrupt(self.word(self._INTSTATUS) & 1, 1)

    def read(self, offset: int) -> int:
        if offset == self._DATA:
            return self.receive()
        return self.has_byte << 1 if offset == self._STATE else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset != self._DATA:
            super().write(offset, self.word(offset) & ~value if offset == self._INTSTATUS else value)
        elif self.word(self._CTRL) & self._TX_ENABLE:
            self.transmit(value)
            self._flag(self._TX_INTERRUPT)


class CmsdkTimer(Peripheral):
    length = 0x1000
    _CTRL, _VALUE, _RELOAD, _INTSTATUS = 0, 4, 8, 12
    _ENABLE, _INTERRUPT = 1, 8

    def set_up(self) -> None:
        self._timer = Countdown(self.clock, self._expire)

    def reset(self) -> None:
        self._timer.reset()

    def _expire(self) -> None:
        if self.word(self._CTRL) & self._INTERRUPT:
            self.words[self._INTSTATUS] = 1
            self.interrupt(True)

    def read(self, offset: int) -> int:
        return self._timer.read() if offset == self._VALUE else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, self.word(offset) & ~value if offset == self._INTSTATUS else value)
        if offset in (self._VALUE, self._RELOAD):
            self._timer.load(value)
        if offset == self._INTSTATUS:
            self.interrupt(self.word(offset))
        else:
            reload = self.word(self._RELOAD)
            self._timer.configure(bool(self.word(self._CTRL) & self._ENABLE), reload and reload + 1, self.rate())
        self._timer.arm()


class Pl011(Uart):
    length = 0x1000
    _DR, _FR, _CR, _IMSC, _RIS, _MIS, _ICR, _ID = 0, 0x18, 0x30, 0x38, 0x3C, 0x40, 0x44, 0xFE0
    _RX, _TX, _RX_TIMEOUT = 0x10, 0x20, 0x40
    _IDENTITY = (0x11, 0x10, 0x14, 0x00, 0x0D, 0xF0, 0x05, 0xB1)

    def reset(self) -> None:
        super().reset()
        self.words |= {self._CR: 0x300} | {self._ID + 4 * index: byte for index, byte in enumerate(self._IDENTITY)}

    def interrupts_on_input(self) -> bool:
        return bool(self.word(self._IMSC) & (self._RX | self._RX_TIMEOUT))

    def _raw_status(self) -> int:
        return self.word(self._RIS) | self._RX * self.has_byte

    def update(self) -> None:
        self.interrupt(self._raw_status() & self.word(self._IMSC))

    def read(self, offset: int) -> int:
        if offset == self._DR:
            return self.receive()
        if offset == self._FR:
            return 0xC0 if self.has_byte else 0x90  # the transmitter empty, and the receiver full or empty
        if offset in (self._RIS, self._MIS):
            return self._raw_status() & (self.word(self._IMSC) if offset == self._MIS else ~0)
        return self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._DR:
            self.transmit(value)
            self.words[self._RIS] = self._TX
        elif offset == self._ICR:
            self.words[self._RIS] = self.word(self._RIS) & ~value
        else:
            super().write(offset, value)


class Sp804(Peripheral):
    """Two timers on one line. The CMSDK dual timer has the same registers."""

    length = 0x1000
    _LOAD, _VALUE, _CONTROL, _CLEAR, _RIS, _MIS, _BACKGROUND_LOAD, _STRIDE = 0, 4, 8, 12, 16, 20, 24, 0x20
    _ONE_SHOT, _WIDE, _INTERRUPT, _PERIODIC, _ENABLE = 1, 2, 0x20, 0x40, 0x80

    def set_up(self) -> None:
        self._timers = {base: Countdown(self.clock, partial(self._expire, base)) for base in (0, self._STRIDE)}

    def reset(self) -> None:
        for base, timer in self._timers.items():
            timer.reset()
            timer.load(0xFFFFFFFF)
            self.words[base + self._CONTROL] = self._INTERRUPT

    def _expire(self, base: int) -> None:
        self.words[base + self._RIS] = 1
        self._update()

    def _is_interrupting(self, base: int) -> bool:
        return bool(self.word(base + self._RIS) and self.word(base + self._CONTROL) & self._INTERRUPT)

    def _update(self) -> None:
        self.interrupt(any(map(self._is_interrupting, self._timers)))

    def read(self, offset: int) -> int:
        base, register = offset & -self._STRIDE, offset % self._STRIDE
        if base in self._timers and register == self._VALUE:
            return self._timers[base].read()
        if register == self._MIS:
            return self._is_interrupting(base)
        return self.word(base + self._LOAD if register == self._BACKGROUND_LOAD else offset)

    def write(self, offset: int, value: int) -> None:
        base, register = offset & -self._STRIDE, offset % self._STRIDE
        if not (timer := self._timers.get(base)):
            return
        if register == self._CLEAR:
            self.words[base + self._RIS] = 0
        elif register in (self._LOAD, self._BACKGROUND_LOAD, self._CONTROL):
            self.words[offset if register == self._CONTROL else base + self._LOAD] = value
        control = self.word(base + self._CONTROL)
        mask = 0xFFFFFFFF if control & self._WIDE else 0xFFFF
        if register == self._LOAD:
            timer.load(value)
        elif control & self._ENABLE and timer.left > mask:
            timer.load(timer.left & mask)
        top = self.word(base + self._LOAD) & mask if control & self._PERIODIC else mask
        period = 0 if control & self._ONE_SHOT else top + 1
        timer.configure(bool(control & self._ENABLE), period, self.rate(16 ** (control >> 2 & 3)))
        timer.arm()
        self._update()


class Pl190(Peripheral):
    """The vectored interrupt controller. Reading the vector address masks its priority until the address is written."""

    length = 0x1000
    _IRQ_STATUS, _FIQ_STATUS, _RAW, _SELECT, _ENABLE, _DISABLE, _SOFT, _SOFT_CLEAR = range(0, 0x20, 4)
    _VECTOR, _DEFAULT_VECTOR, _VECTORS, _CONTROLS, _SLOTS = 0x30, 0x34, 0x100, 0x200, 16

    def set_up(self) -> None:
        self.wiring.set_irq = self._set_line

    def reset(self) -> None:
        self._lines = 0
        self._in_service: list[int] = []

    def _set_line(self, line: int, level: bool) -> None:
        lines = (self._lines | 1 << line if level else self._lines & ~(1 << line)) & 0xFFFFFFFF
        if lines != self._lines:
            self._lines = lines
            self._update()

    def _status(self, offset: int) -> int:
        raw, select = self._lines | self.word(self._SOFT), self.word(self._SELECT)
        if offset == self._RAW:
            return raw
        return raw & self.word(self._ENABLE) & (select if offset == self._FIQ_STATUS else ~select)

    def _next_slot(self) -> int | None:
        """The slot of the interrupt that may be taken now; one past the last if it has none."""
        if not (requests := self._status(self._IRQ_STATUS)):
            return None
        controls = enumerate(self.word(self._CONTROLS + 4 * slot) for slot in range(self._SLOTS))
        slot = next((slot for slot, bits in controls if bits & 0x20 and requests >> (bits & 31) & 1), self._SLOTS)
        return None if self._in_service and slot >= self._in_service[-1] else slot

    def _update(self) -> None:
        self.wiring.core.set_irq(IRQ, self._next_slot() is not None)
        self.wiring.core.set_irq(FIQ, bool(self._status(self._FIQ_STATUS)))

    def read(self, offset: int) -> int:
        if offset <= self._RAW:
            return self._status(offset)
        if offset != self._VECTOR:
            return self.word(offset)
        if (slot := self._next_slot()) is not None:
            self._in_service.append(slot)
            self._update()
        slot = self._in_service[-1] if self._in_service else self._SLOTS
        return self.word(self._VECTORS + 4 * slot if slot < self._SLOTS else self._DEFAULT_VECTOR)

    def write(self, offset: int, value: int) -> None:
        if offset in (self._ENABLE, self._SOFT):
            self.words[offset] = self.word(offset) | value
        elif offset in (self._DISABLE, self._SOFT_CLEAR):
            self.words[offset - 4] = self.word(offset - 4) & ~value
        elif offset == self._VECTOR:
            del self._in_service[-1:]
        else:
            super().write(offset, value)
        self._update()
