"""Registers that a board file describes, with no model behind them."""

from __future__ import annotations

from collections.abc import Callable

from ldtool.board.model import RegisterSpec
from ldtool.emulator.devices.base import Peripheral


class Storage(Peripheral):
    """Reads back what was written, and zero before that."""

    def set_up(self) -> None:
        self.observers: list[Callable[[], None]] = []  # told of each write
        self.writes = 0

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        self.writes += 1
        for observer in self.observers:
            observer()

    def is_inert(self, offset: int, value: int) -> bool:
        return self.words.get(offset) == value


class Unmodelled(Storage):
    """Storage in the place of a device whose silence could mislead, such as a DMA controller."""

    def write(self, offset: int, value: int) -> None:
        if value:
            self.wiring.core.host.warn(self.name)
        super().write(offset, value)


class DeclaredRegister(Storage):
    length = 4

    def __init__(self, register: RegisterSpec, others: dict[str, DeclaredRegister]) -> None:
        self.register = register
        self._others = others

    def reset(self) -> None:
        self.words[0] = self.register.reset

    def read(self, offset: int) -> int:
        value = self.words[0]
        for follow in self.register.follows:
            mask = (1 << follow.width) - 1
            bits = self._others[follow.source].words[0] >> follow.source_bit & mask
            value = value & ~(mask << follow.bit) | (bits ^ mask * follow.inverted) << follow.bit
        return value

    def write(self, offset: int, value: int) -> None:
        register = self.register
        if register.unmodelled and value & register.unmodelled_bits:
            self.wiring.core.host.warn(register.unmodelled)
        value = value & ~register.read_only | self.words[0] & register.read_only
        super().write(0, value & ~register.self_clearing)
