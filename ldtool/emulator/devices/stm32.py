"""The STM32F1 and F4: USART, timers, the clock tree and the flash controller."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ldtool.emulator.clock import NEVER, Counter
from ldtool.emulator.devices.base import Peripheral, erase, program
from ldtool.emulator.devices.declared import DeclaredRegister, Storage
from ldtool.emulator.devices.uart import Uart
from ldtool.emulator.engine import BusError


class Usart(Uart):
    _SR, _DR, _CR1 = 0, 4, 12
    _RXNE, _TC, _TXE = 0x20, 0x40, 0x80  # in SR, and their interrupt enables in CR1
    _RE, _UE = 4, 0x2000

    def reset(self) -> None:
        super().reset()
        self.words[self._SR] = self._TC

    def is_receiver_on(self) -> bool:
        return self.word(self._CR1) & (self._UE | self._RE) == self._UE | self._RE

    def interrupts_on_input(self) -> bool:
        return bool(self.word(self._CR1) & self._RXNE)

    def update(self) -> None:
        self.interrupt(self.read(self._SR) & self.word(self._CR1))

    def read(self, offset: int) -> int:
        if offset == self._SR:
            return self.word(offset) | self._TXE | self._RXNE * self.has_byte
        return self.receive() if offset == self._DR else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._SR:
            self.words[offset] &= value
        elif offset != self._DR:
            super().write(offset, value)
        elif self.word(self._CR1) & self._UE:
            self.transmit(value)
            self.words[self._SR] = self._TC


class Timer(Peripheral):
    """A general-purpose timer that counts up, and flags each update and each compare. It has no pins."""

    TOP = 0xFFFF
    _CR1, _DIER, _SR, _EGR, _CNT, _PSC, _ARR, _CCR1 = 0, 0x0C, 0x10, 0x14, 0x24, 0x28, 0x2C, 0x34
    _CEN, _URS, _OPM, _OTHER_DIRECTIONS = 1, 4, 8, 0x70
    _UPDATE, _FLAGS = 1, 0x1F  # the update, then four compares

    def set_up(self) -> None:
        self._alarm = self.alarm(self._ring)

    def reset(self) -> None:
        self._counter = Counter(self.clock)
        self._next_count = 0
        self.words[self._ARR] = self.TOP

    @property
    def _period(self) -> int:
        return (self.word(self._ARR) & self.TOP) + 1

    def _counts(self) -> dict[int, int]:
        """The count at which each flag that is clear will be set."""
        counts = [0, *(self.word(self._CCR1 + 4 * channel) & self.TOP for channel in range(4))]
        return {bit: at for bit, at in enumerate(counts) if at < self._period and not self.word(self._SR) >> bit & 1}

    def _ring(self) -> None:
        flags = sum(1 << bit for bit, at in self._counts().items() if (self._next_count - at) % self._period == 0)
        self.words[self._SR] = self.word(self._SR) | flags
        if flags & self._UPDATE and self.word(self._CR1) & self._OPM:
            self.words[self._CR1] &= ~self._CEN
            self._counter.set(0)
        self._update()

    def _update(self) -> None:
        counter, period = self._counter, self._period
        counter.set_rate(*self.rate(((self.word(self._PSC) & 0xFFFF) + 1) * self._bus_divider()))
        counter.run(bool(self.word(self._CR1) & self._CEN) and period > 1)
        waits = [(at - counter.value - 1) % period + 1 for at in self._counts().values()]
        self._next_count = counter.value + min(waits, default=0)
        self._alarm.set(counter.time_of(self._next_count) if waits else NEVER)
        self.interrupt(self.word(self._SR) & self.word(self._DIER) & self._FLAGS)

    def _bus_divider(self) -> int:
        """A timer runs at twice the speed of its APB bus, unless that bus is undivided."""
        clocks = next((port for port in self.wiring.bus.ports if isinstance(port, _Clocks)), None)
        return max(1, clocks.apb_divider(self.origin >= 0x40010000) // 2) if clocks else 1

    def read(self, offset: int) -> int:
        return self.read_counter(self._counter, self._period) if offset == self._CNT else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._EGR:
            is_quiet = self.word(self._CR1) & self._URS
            self.words[self._SR] = self.word(self._SR) | value & self._FLAGS & ~(self._UPDATE if is_quiet else 0)
        if offset in (self._CNT, self._ARR) or (offset == self._EGR and value & self._UPDATE):
            self._counter.set({self._CNT: value, self._EGR: 0}.get(offset, self._counter.value % self._period))
        if offset != self._EGR:
            super().write(offset, self.word(offset) & value if offset == self._SR else value)
        if (offset == self._DIER and value & ~self._FLAGS) or (offset == self._CR1 and value & self._OTHER_DIRECTIONS):
            self.wiring.core.host.warn(f"a mode of {self.name} other than counting up and comparing")
        self._update()


class WideTimer(Timer):
    TOP = 0xFFFFFFFF


class _Clocks(Storage, ABC):
    """Follows the clock registers that the board file declares, and sets the processor's frequency from them."""

    CFGR: int
    APB_SHIFT: int
    INTERNAL: int
    CRYSTAL = 8_000_000

    def set_up(self) -> None:
        super().set_up()
        self.observers.append(self._retune)
        if isinstance(register := self.wiring.bus.port_at(self.origin + self.CFGR), DeclaredRegister):
            register.observers.append(self._retune)

    def register(self, offset: int) -> int:
        port = self.wiring.bus.port_at(self.origin + offset)
        return port.word(0) if isinstance(port, DeclaredRegister) else self.word(offset)

    @abstractmethod
    def pll_frequency(self) -> int: ...

    def apb_divider(self, is_second: bool) -> int:
        return 1 << max(0, (self.register(self.CFGR) >> self.APB_SHIFT + 3 * is_second & 7) - 3)

    def _retune(self) -> None:
        configuration = self.register(self.CFGR)
        source, prescaler = configuration & 3, configuration >> 4 & 15
        frequency = (self.INTERNAL, self.spec.clock or self.CRYSTAL, self.pll_frequency(), self.INTERNAL)[source]
        self.clock.set_frequency(max(1, frequency >> (0, 1, 2, 3, 4, 6, 7, 8, 9)[max(0, prescaler - 7)]))


class F1Clocks(_Clocks):
    CFGR, APB_SHIFT, INTERNAL = 4, 8, 8_000_000

    def pll_frequency(self) -> int:
        configuration = self.register(self.CFGR)
        crystal = (self.spec.clock or self.CRYSTAL) >> (configuration >> 17 & 1)
        return (crystal if configuration >> 16 & 1 else self.INTERNAL // 2) * min(16, (configuration >> 18 & 15) + 2)


class F4Clocks(_Clocks):
    CFGR, APB_SHIFT, INTERNAL = 8, 10, 16_000_000

    def pll_frequency(self) -> int:
        pll = self.register(4)
        m, n, p = max(1, pll & 63), pll >> 6 & 511, 2 * (pll >> 16 & 3) + 2
        # The PLL needs at least 1 MHz, so with no crystal named, a larger divider implies a faster one.
        crystal = self.spec.clock or max(self.CRYSTAL, m * 1_000_000)
        return (crystal if pll >> 22 & 1 else self.INTERNAL) * n // (m * p)


class _Flash(Peripheral, ABC):
    """Every operation finishes at once."""

    LOCK: int
    START: int
    _KEYR, _SR, _CR = 4, 12, 16
    _PROGRAM, _ERASE, _MASS_ERASE = 1, 2, 4
    _KEYS = (0x45670123, 0xCDEF89AB)

    def set_up(self) -> None:
        self._bank = self.need_bank("rom")
        self._bank.programmer = self._store_to_flash

    def reset(self) -> None:
        self.words[self._CR] = self.LOCK
        self._last_key = 0

    @abstractmethod
    def erased_range(self, control: int) -> tuple[int, int]: ...

    @abstractmethod
    def programming_error(self, offset: int, size: int, value: int) -> int: ...

    @abstractmethod
    def end_flag(self) -> int: ...

    def _store_to_flash(self, offset: int, size: int, value: int) -> None:
        if self.word(self._CR) & (self.LOCK | self._PROGRAM) != self._PROGRAM:
            raise BusError(
                f"in {self._bank.spec.name}, which is read-only until its controller is unlocked with PG set"
            )
        if not (error := self.programming_error(offset, size, value)):
            program(self._bank, offset, value.to_bytes(size, "little"))
        self.words[self._SR] = self.word(self._SR) | (error or self.end_flag())

    def write(self, offset: int, value: int) -> None:
        if offset == self._KEYR:
            if (self._last_key, value) == self._KEYS:
                self.words[self._CR] &= ~self.LOCK
            self._last_key = value
        elif offset == self._SR:
            self.words[offset] = self.word(offset) & ~value
        elif offset != self._CR:
            super().write(offset, value)
        elif not self.word(offset) & self.LOCK:
            self.words[offset] = value & ~self.START
            if value & self.START and value & (self._ERASE | self._MASS_ERASE):
                whole = 0, self._bank.spec.length
                erase(self._bank, *(whole if value & self._MASS_ERASE else self.erased_range(value)))
                self.words[self._SR] = self.word(self._SR) | self.end_flag()


class F1Flash(_Flash):
    LOCK, START = 1 << 7, 1 << 6
    _AR, _PGERR, _EOP = 20, 4, 0x20

    def reset(self) -> None:
        super().reset()
        self.words |= {0: 0x30, 0x1C: 0x03FFFFFC, 0x20: 0xFFFFFFFF}

    def erased_range(self, control: int) -> tuple[int, int]:
        page = 1024 if self._bank.spec.length <= 128 << 10 else 2048
        return self.word(self._AR) % (1 << 27) & -page, page

    def programming_error(self, offset: int, size: int, value: int) -> int:
        if size != 2:
            raise BusError(f"in {self._bank.spec.name}, which can be programmed only a halfword at a time")
        return self._PGERR if value and self._bank.read(offset, 2) != b"\xff\xff" else 0

    def end_flag(self) -> int:
        return self._EOP


class F4Flash(_Flash):
    LOCK, START = 1 << 31, 1 << 16
    _PGPERR, _EOPIE = 0x40, 24

    def reset(self) -> None:
        super().reset()
        self.words[0x14] = 0x0FFFAAED

    def erased_range(self, control: int) -> tuple[int, int]:
        second_bank, sector = divmod(control >> 3 & 31, 16)
        start, size = (16 * sector, 16) if sector < 4 else (64, 64) if sector == 4 else (128 * (sector - 4), 128)
        return (second_bank << 20) + (start << 10), size << 10

    def programming_error(self, offset: int, size: int, value: int) -> int:
        return 0 if size == min(4, 1 << (self.word(self._CR) >> 8 & 3)) else self._PGPERR

    def end_flag(self) -> int:
        return self.word(self._CR) >> self._EOPIE & 1
