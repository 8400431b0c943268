"""The devices of the RISC-V boards."""

from __future__ import annotations

from ldtool.emulator.clock import Counter
from ldtool.emulator.cores.riscv import EXTERNAL, SOFTWARE, TIMER, RiscV
from ldtool.emulator.devices.base import Peripheral
from ldtool.emulator.devices.uart import Uart


class Clint(Peripheral):
    length = 0x10000
    _MSIP, _MTIMECMP, _MTIME = 0, 0x4000, 0xBFF8

    def set_up(self) -> None:
        self._core = self.need_core(RiscV)
        self._core.read_time = lambda: self._time.value
        self._alarm = self.alarm(self._update)

    def reset(self) -> None:
        self._time = Counter(self.clock)
        self._time.set_rate(*self.rate())
        self._time.run(True)
        self._update()

    def _update(self) -> None:
        compare = self.word(self._MTIMECMP) | self.word(self._MTIMECMP + 4) << 32
        is_due = self._time.value >= compare
        self._core.set_irq(TIMER, is_due)
        if is_due or compare >> 63:
            self._alarm.cancel()
        else:
            self._alarm.set(self._time.time_of(compare))

    def read(self, offset: int) -> int:
        if offset & ~4 == self._MTIME:
            return self.read_counter(self._time, 1 << 64) >> 8 * (offset & 4)
        return self.word(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if offset == self._MSIP:
            self._core.set_irq(SOFTWARE, bool(value & 1))
            return
        if offset & ~4 == self._MTIME:
            shift = 8 * (offset & 4)
            self._time.set(self._time.value & ~(0xFFFFFFFF << shift) | value << shift)
        self._update()


class Plic(Peripheral):
    """One context: machine mode of the one hart."""

    length = 0x400000
    _PENDING, _ENABLE, _THRESHOLD, _CLAIM = 0x1000, 0x2000, 0x200000, 0x200004

    def set_up(self) -> None:
        self._core = self.need_core(RiscV)
        self.wiring.set_irq = self._set_line

    def reset(self) -> None:
        self._asserted: set[int] = set()
        self._claimed: set[int] = set()

    def _set_line(self, line: int, level: bool) -> None:
        if level != (line in self._asserted):
            self._asserted ^= {line}
            self._update()

    def _best(self) -> int:
        waiting = sorted(self._asserted - self._claimed)
        enabled = [line for line in waiting if self.word(self._ENABLE + line // 32 * 4) >> line % 32 & 1]
        best = max(enabled, key=lambda line: self.word(4 * line), default=0)
        return best if self.word(4 * best) > self.word(self._THRESHOLD) else 0

    def _update(self) -> None:
        self._core.set_irq(EXTERNAL, bool(self._best()))

    def read(self, offset: int) -> int:
        if self._PENDING <= offset < self._ENABLE:
            first = 8 * (offset - self._PENDING)
            return sum(1 << line - first for line in self._asserted - self._claimed if 0 <= line - first < 32)
        if offset != self._CLAIM:
            return self.word(offset)
        if line := self._best():
            self._claimed.add(line)
            self._update()
        return line

    def write(self, offset: int, value: int) -> None:
        if offset == self._CLAIM:
            self._claimed.discard(value)
        else:
            super().write(offset, value & 7 if offset < self._PENDING or offset == self._THRESHOLD else value)
        self._update()


class Ns16550(Uart):
    """Byte registers, side by side."""

    length = 0x100
    _DATA, _IER, _IIR, _LCR, _LSR, _MSR = 0, 1, 2, 3, 5, 6
    _DIVISOR = 8  # where the two latches behind DATA and IER are kept

    def reset(self) -> None:
        super().reset()
        self._has_sent = False

    def interrupts_on_input(self) -> bool:
        return bool(self.word(self._IER) & 1)

    def _cause(self) -> int:
        if self.interrupts_on_input() and self.has_byte:
            return 4
        return 2 if self.word(self._IER) & 2 and self._has_sent else 1

    def update(self) -> None:
        self.interrupt(self._cause() != 1)

    def _register(self, offset: int) -> int:
        offset &= 7
        return self._DIVISOR + offset if offset < 2 and self.word(self._LCR) & 0x80 else offset

    def load(self, offset: int, size: int) -> int:
        self.listen()
        register = self._register(offset)
        if register == self._DATA:
            return self.receive()
        if register == self._IIR:
            cause = self._cause()
            self._has_sent &= cause != 2
            self.update()
            return cause | (0xC0 if self.word(self._IIR) & 1 else 0)
        return {self._LSR: 0x60 | self.has_byte, self._MSR: 0xB0}.get(register, self.word(register))

    def store(self, offset: int, size: int, value: int) -> None:
        register = self._register(offset)
        if register == self._DATA:
            self.transmit(value)
        self._has_sent |= register == self._DATA or (register == self._IER and bool(value & ~self.word(register) & 2))
        self.words[register] = value & 0xFF
        self.settle()


class SifiveUart(Uart):
    length = 0x1000
    _TXDATA, _RXDATA, _TXCTRL, _IE, _IP = 0, 4, 8, 0x10, 0x14

    def interrupts_on_input(self) -> bool:
        return bool(self.word(self._IE) & 2)

    def _pending(self) -> int:
        return bool(self.word(self._TXCTRL) >> 16 & 7) | self.has_byte << 1

    def update(self) -> None:
        self.interrupt(self._pending() & self.word(self._IE))

    def read(self, offset: int) -> int:
        if offset == self._RXDATA:
            return self.receive() if self.has_byte else 1 << 31
        return self._pending() if offset == self._IP else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._TXDATA:
            self.transmit(value)
        else:
            super().write(offset, value)


class SifiveTest(Peripheral):
    """Lets firmware on the virt boards end the run, or reset."""

    length = 0x1000

    def write(self, offset: int, value: int) -> None:
        command = value & 0xFFFF if offset == 0 else 0
        if command == 0x7777:
            self.wiring.core.host.reset()
        elif command in (0x5555, 0x3333):
            self.wiring.exit(value >> 16 if command == 0x3333 else 0)
