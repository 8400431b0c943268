"""Nordic's nRF51, as on the micro:bit. Each peripheral has tasks, events, and an interrupt mask over the events."""

from __future__ import annotations

from ldtool.emulator.clock import NEVER, Counter
from ldtool.emulator.devices.base import Peripheral, erase, program
from ldtool.emulator.devices.uart import Uart
from ldtool.emulator.engine import BusError

_EVENTS, _SHORTS, _INTEN, _INTENSET, _INTENCLR = 0x100, 0x200, 0x300, 0x304, 0x308


class _Nordic(Peripheral):
    length = 0x1000

    def task(self, offset: int) -> None:
        """Starts the task at `offset`."""

    def update(self) -> None:
        mask = self.word(_INTEN)
        self.interrupt(any(self.word(_EVENTS + 4 * bit) for bit in range(mask.bit_length()) if mask >> bit & 1))

    def read(self, offset: int) -> int:
        return self.word(_INTEN if offset in (_INTENSET, _INTENCLR) else offset)

    def write(self, offset: int, value: int) -> None:
        if offset < _EVENTS:
            if value & 1:
                self.task(offset)
        elif offset in (_INTENSET, _INTENCLR):
            self.words[_INTEN] = self.word(_INTEN) | value if offset == _INTENSET else self.word(_INTEN) & ~value
        else:
            super().write(offset, value)
        self.update()


class Nrf51Uart(_Nordic, Uart):
    _STARTRX, _RXDRDY, _TXDRDY, _RXD, _TXD = 0, 0x108, 0x11C, 0x518, 0x51C

    def task(self, offset: int) -> None:
        self.words[offset] = 1

    def is_receiver_on(self) -> bool:
        return bool(self.word(self._STARTRX))

    def interrupts_on_input(self) -> bool:
        return bool(self.word(_INTEN) & 4)

    def on_arrival(self) -> None:
        self.words[self._RXDRDY] = 1

    def read(self, offset: int) -> int:
        return self.receive() if offset == self._RXD else super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._TXD:
            self.transmit(value)
            self.words[self._TXDRDY] = 1
        else:
            super().write(offset, value)


class Nrf51Timer(_Nordic):
    _START, _STOP, _COUNT, _CLEAR, _SHUTDOWN, _CAPTURE = 0, 4, 8, 12, 16, 0x40
    _COMPARE, _MODE, _BITMODE, _PRESCALER, _CC = 0x140, 0x504, 0x508, 0x510, 0x540
    _CHANNELS = range(4)

    def set_up(self) -> None:
        self._alarm = self.alarm(self._ring)

    def reset(self) -> None:
        self._counter = Counter(self.clock)
        self._is_started = False
        self._next_match = 0
        self.words[self._PRESCALER] = 4

    @property
    def _period(self) -> int:
        return 1 << (16, 8, 24, 32)[self.word(self._BITMODE) & 3]

    def task(self, offset: int) -> None:
        if offset in (self._START, self._STOP, self._SHUTDOWN):
            self._is_started = offset == self._START
        elif offset == self._CLEAR:
            self._counter.set(0)
        elif offset == self._COUNT and self._is_started and self.word(self._MODE):
            self._counter.set(self._counter.value + 1)
            self._match(self._counter.value)
        elif self._CAPTURE <= offset < self._CAPTURE + 16:
            self.words[self._CC + offset - self._CAPTURE] = self.read_counter(self._counter, self._period)

    def _ring(self) -> None:
        self._match(self._next_match)
        self.update()

    def _match(self, count: int) -> None:
        for channel in self._CHANNELS:
            if (self.word(self._CC + 4 * channel) - count) % self._period == 0:
                self.words[self._COMPARE + 4 * channel] = 1
                if self.word(_SHORTS) >> channel & 1:
                    self._counter.set(self._counter.value - count)
                self._is_started &= not self.word(_SHORTS) >> 8 + channel & 1

    def update(self) -> None:
        super().update()
        counter = self._counter
        counter.set_rate(*self.rate(1 << min(self.word(self._PRESCALER) & 15, 9)))
        counter.run(self._is_started and not self.word(self._MODE))
        waits = [
            (self.word(self._CC + 4 * channel) - counter.value - 1) % self._period + 1
            for channel in self._CHANNELS
            if not self.word(self._COMPARE + 4 * channel) or self.word(_SHORTS) & 0x101 << channel
        ]
        self._next_match = counter.value + min(waits, default=0)
        self._alarm.set(counter.time_of(self._next_match) if waits else NEVER)


class Nrf51Rng(_Nordic):
    """The same bytes on every run."""

    _START, _STOP, _VALRDY, _VALUE = 0, 4, 0x100, 0x508

    def set_up(self) -> None:
        self._alarm = self.alarm(self._produce)
        self._state = 1

    def reset(self) -> None:
        self._is_started = False

    def task(self, offset: int) -> None:
        self._is_started = offset == self._START

    def _produce(self) -> None:
        self._state = (self._state * 6364136223846793005 + 1442695040888963407) % (1 << 64)
        self.words |= {self._VALUE: self._state >> 56, self._VALRDY: 1}
        self._is_started &= not self.word(_SHORTS) & 1
        self.update()

    def update(self) -> None:
        super().update()
        is_wanted = self._is_started and not self.word(self._VALRDY)
        self._alarm.set(min(self._alarm.due, self.clock.now + self.clock.cycles(167e-6) + 1) if is_wanted else NEVER)


class Nrf51Nvmc(Peripheral):
    length = 0x1000
    _READY, _CONFIG, _ERASEPAGE, _ERASEALL, _PAGE = 0x400, 0x504, 0x508, 0x50C, 1024

    def set_up(self) -> None:
        self._bank = self.need_bank("rom")
        self._bank.programmer = self._program

    def _program(self, offset: int, size: int, value: int) -> None:
        if self.word(self._CONFIG) != 1:
            raise BusError(f"in {self._bank.spec.name}, which is read-only until {self.name} enables writing")
        program(self._bank, offset, value.to_bytes(size, "little"))

    def read(self, offset: int) -> int:
        return 1 if offset == self._READY else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if self.word(self._CONFIG) == 2 and offset == self._ERASEPAGE:
            erase(self._bank, value - self._bank.spec.origin & -self._PAGE, self._PAGE)
        elif self.word(self._CONFIG) == 2 and offset == self._ERASEALL and value & 1:
            erase(self._bank, 0, self._bank.spec.length)
