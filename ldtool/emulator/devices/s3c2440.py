"""Samsung's S3C2440: UART, PWM timers, interrupt controller and NAND controller."""

from __future__ import annotations

from functools import partial

from ldtool.emulator.clock import Countdown
from ldtool.emulator.cores.classic_arm import FIQ, IRQ
from ldtool.emulator.devices.base import Peripheral, erase, program
from ldtool.emulator.devices.uart import Uart


class S3cUart(Uart):
    """Its lines are receive, then transmit."""

    _UCON, _UTRSTAT, _UFSTAT, _UTXH, _URXH = 4, 0x10, 0x18, 0x20, 0x24

    def is_receiver_on(self) -> bool:
        return bool(self.word(self._UCON) & 3)

    def interrupts_on_input(self) -> bool:
        controller = next((port for port in self.wiring.bus.ports if isinstance(port, S3cInterrupts)), None)
        return bool(controller and self.spec.irqs and controller.is_unmasked(self.spec.irqs[0]))

    def update(self) -> None:
        self.interrupt(self.has_byte)

    def read(self, offset: int) -> int:
        if offset == self._URXH:
            return self.receive()
        if offset in (self._UTRSTAT, self._UFSTAT):
            return (6 if offset == self._UTRSTAT else 0) | self.has_byte
        return self.word(offset)

    def write(self, offset: int, value: int) -> None:
        if offset == self._UTXH:
            self.transmit(value)
            self.interrupt(True, 1)
            self.interrupt(False, 1)
        else:
            super().write(offset, value)


class S3cTimers(Peripheral):
    """Five timers, with a line each."""

    _TCFG0, _TCFG1, _TCON = 0, 4, 8
    _COUNTS, _OBSERVED = (0x0C, 0x18, 0x24, 0x30, 0x3C), (0x14, 0x20, 0x2C, 0x38, 0x40)
    _CONTROL_SHIFTS = (0, 8, 12, 16, 20)
    _START, _UPDATE = 1, 2

    def set_up(self) -> None:
        self._timers = [Countdown(self.clock, partial(self._expire, index)) for index in range(5)]

    def reset(self) -> None:
        for timer in self._timers:
            timer.reset()

    def _expire(self, index: int) -> None:
        self.interrupt(True, index)
        self.interrupt(False, index)
        self._timers[index].arm()

    def read(self, offset: int) -> int:
        return self._timers[self._OBSERVED.index(offset)].read() if offset in self._OBSERVED else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        for index, timer in enumerate(self._timers):
            control, count = (
                self.word(self._TCON) >> self._CONTROL_SHIFTS[index],
                self.word(self._COUNTS[index]) & 0xFFFF,
            )
            reloads = control & (4 if index == 4 else 8)
            prescaler = (self.word(self._TCFG0) >> (8 if index > 1 else 0) & 0xFF) + 1
            rate = self.rate(prescaler * 2 << (self.word(self._TCFG1) >> 4 * index & 3))
            if control & self._UPDATE:
                timer.load(count)
            timer.configure(control & (self._START | self._UPDATE) == self._START, count + 1 if reloads else 0, rate)
            timer.arm()


class S3cInterrupts(Peripheral):
    """Lines 0 to 31 are the sources, and 32 up the sub-sources. The lowest source wins: priorities do not rotate."""

    _SRCPND, _INTMOD, _INTMSK, _PRIORITY, _INTPND, _INTOFFSET, _SUBSRCPND, _INTSUBMSK = range(0, 0x20, 4)
    _SUB_SOURCES = ((28, 0o7), (23, 0o70), (15, 0o700))  # of the three UARTs

    def set_up(self) -> None:
        self.wiring.set_irq = self._set_line

    def reset(self) -> None:
        self._lines = 0
        self.words |= {self._INTMSK: 0xFFFFFFFF, self._PRIORITY: 0x7F, self._INTSUBMSK: 0xFFFF}

    def is_unmasked(self, line: int) -> bool:
        return not (self.word(self._INTSUBMSK) << 32 | self.word(self._INTMSK)) >> line & 1

    def _set_line(self, line: int, level: bool) -> None:
        self._lines = self._lines | 1 << line if level else self._lines & ~(1 << line)
        if level:
            self._update()

    def _update(self) -> None:
        words = self.words
        words[self._SUBSRCPND] = self.word(self._SUBSRCPND) | self._lines >> 32 & 0xFFFF
        subs = words[self._SUBSRCPND] & ~words[self._INTSUBMSK]
        raised = sum(1 << source for source, mask in self._SUB_SOURCES if subs & mask)
        words[self._SRCPND] = self.word(self._SRCPND) | raised | self._lines & 0xFFFFFFFF
        requests = words[self._SRCPND] & ~words[self._INTMSK]
        normal = requests & ~self.word(self._INTMOD)
        words[self._INTPND] = self.word(self._INTPND) or normal & -normal
        words[self._INTOFFSET] = max(0, words[self._INTPND].bit_length() - 1)
        self.wiring.core.set_irq(IRQ, bool(words[self._INTPND]))
        self.wiring.core.set_irq(FIQ, requests != normal)

    def write(self, offset: int, value: int) -> None:
        is_cleared = offset in (self._SRCPND, self._INTPND, self._SUBSRCPND)
        super().write(offset, self.word(offset) & ~value if is_cleared else value)
        self._update()


class S3cNand(Peripheral):
    """The controller, and a chip with 2 KB pages. Its spare areas read as erased, so no block is bad."""

    _NFCONT, _NFCMD, _NFADDR, _NFDATA, _NFSTAT = 4, 8, 12, 16, 32
    _DESELECTED, _READY = 2, 5
    _PAGE, _SPARE, _PAGES_IN_BLOCK = 2048, 64, 64
    _READ_GO, _SEEK_GO, _PROGRAM_GO, _ERASE_GO = 0x30, 0xE0, 0x10, 0xD0  # each follows a first command and an address
    _REPLIES = ((0x90, bytes.fromhex("ecda109544")), (0x70, b"\xe0" * 4096))  # to "read ID" and "read status"

    def set_up(self) -> None:
        self._bank = self.need_bank("nand")

    def reset(self) -> None:
        self.words |= {self._NFCONT: 0x384, self._NFSTAT: self._READY}
        self._address, self._incoming = bytearray(), bytearray()
        self._outgoing = b""
        self._column = 0

    def load(self, offset: int, size: int) -> int:
        if offset != self._NFDATA:
            return super().load(offset, size)
        data = b"" if self.word(self._NFCONT) & self._DESELECTED else self._outgoing[self._column : self._column + size]
        self._column += len(data)
        self.wiring.bus.effects += len(data)
        return int.from_bytes(data.ljust(size, b"\xff"), "little")

    def store(self, offset: int, size: int, value: int) -> None:
        if offset not in (self._NFCMD, self._NFADDR, self._NFDATA, self._NFSTAT):
            super().store(offset, size, value)
        elif self.word(self._NFCONT) & self._DESELECTED:
            return
        elif offset == self._NFCMD:
            self._command(value & 0xFF)
        elif offset == self._NFADDR and len(self._address) < 5:
            self._address.append(value & 0xFF)
        elif offset == self._NFDATA and len(self._incoming) < self._PAGE:
            self._incoming += value.to_bytes(size, "little")

    def _command(self, command: int) -> None:
        row, column = divmod(int.from_bytes(self._address, "little"), 1 << 16)
        start, length = row * self._PAGE, self._bank.spec.length
        if command == self._READ_GO:
            page = self._bank.read(start, self._PAGE) if start < length else b""
            self._outgoing, self._column = page.ljust(self._PAGE + self._SPARE, b"\xff"), column
        elif command == self._SEEK_GO:
            self._column = column
        elif command == self._PROGRAM_GO and start < length:
            program(self._bank, start + column, self._incoming[: max(0, self._PAGE - column)])
        elif command == self._ERASE_GO:
            first_page = int.from_bytes(self._address[:3], "little") & -self._PAGES_IN_BLOCK
            erase(self._bank, first_page * self._PAGE, self._PAGES_IN_BLOCK * self._PAGE)
        elif reply := dict(self._REPLIES).get(command):
            self._outgoing, self._column = reply, 0
        self._address, self._incoming = bytearray(), bytearray()
