"""A board's description, once it has been read and checked."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.board.cpus import Cpu
from ldtool.diagnostics import Span


class BankSpec(NamedTuple):
    name: str
    kind: str  # rom, ram, mirror (a second view of bank `of`) or nand (storage with no address)
    origin: int
    length: int
    of: str = ""
    fill: int | None = None
    ignores_writes: bool = False
    enabled_by: str = ""

    @property
    def end(self) -> int:
        return self.origin + self.length

    def __str__(self) -> str:
        return f"{self.name} ({self.origin:#010x}-{self.end - 1:#010x})"


class DeviceSpec(NamedTuple):
    name: str
    type: str
    origin: int
    length: int | None = None
    irqs: tuple[int, ...] = ()
    clock: int | None = None
    console: bool = False
    bank: str = ""
    span: Span | None = None


class Follow(NamedTuple):
    """`width` bits from `bit` up read as the bits from `source_bit` up of register `source`."""

    bit: int
    width: int
    source: str
    source_bit: int
    inverted: bool


class RegisterSpec(NamedTuple):
    name: str
    address: int
    reset: int = 0
    read_only: int = 0
    self_clearing: int = 0
    follows: tuple[Follow, ...] = ()
    unmodelled: str = ""  # what a write turns on that ldtool does not model
    unmodelled_bits: int = 0


class Bootstrap(NamedTuple):
    """A boot ROM that copies the first `length` bytes of bank `source` to address `to`, and starts there."""

    source: str
    length: int
    to: int


class Board(NamedTuple):
    name: str
    description: str
    cpu: Cpu
    clock: int
    priority_bits: int
    banks: tuple[BankSpec, ...]
    devices: tuple[DeviceSpec, ...]
    registers: tuple[RegisterSpec, ...]
    bootstrap: Bootstrap | None
    start: int | None  # where reset begins, if the board says
    starts_at_entry: bool

    @property
    def has_rom(self) -> bool:
        return self.bootstrap is not None or any(bank.kind == "rom" for bank in self.banks)

    @property
    def boot_bank(self) -> BankSpec:
        """Where a raw image goes."""
        if self.bootstrap:
            return self.bank(self.bootstrap.source)
        return next(bank for bank in self.banks if bank.kind == ("rom" if self.has_rom else "ram"))

    def bank(self, name: str) -> BankSpec:
        return next(bank for bank in self.banks if bank.name == name)

    def bank_at(self, address: int) -> BankSpec | None:
        return next((bank for bank in self.banks if bank.kind != "nand" and bank.origin <= address < bank.end), None)
