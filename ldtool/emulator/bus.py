"""The address space: which bank or device answers at each address."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ldtool.board.model import Board
from ldtool.emulator.engine import CAN_READ, CAN_RUN, CAN_WRITE, FETCH, NOT_MEMORY, WRITE, BusError, Engine
from ldtool.emulator.memory import Bank, make_banks

NOTHING_THERE = "where the board has no memory or device"
_MAX_REMEMBERED = 1 << 16


class Port(Protocol):
    """What the bus needs of a device."""

    name: str
    origin: int
    length: int
    is_steady: bool

    def load(self, offset: int, size: int) -> int: ...
    def store(self, offset: int, size: int, value: int) -> None: ...
    def is_inert(self, offset: int, value: int) -> bool: ...


class Bus:
    def __init__(self, board: Board, engine: Engine) -> None:
        self.banks = make_banks(board.banks, engine)
        self.effects = 0  # counts what the firmware did that registers and RAM do not show
        self.accesses = 0  # to devices
        self.log: dict[int, bool] | None = None  # while set: each device address used, and whether it was written
        self.on_host_write: Callable[[int, int], None] | None = None  # address and size: no access hook sees these
        self._engine = engine
        self._views = [
            (spec.origin, spec.end, self.banks[spec.of or spec.name]) for spec in board.banks if spec.kind != "nand"
        ]
        self._views.sort(key=lambda view: view[0] != view[2].spec.origin)  # mirrors are used least
        self.ports: list[Port] = []
        self._port_at: dict[int, Port] = {}
        engine.attach(self)

    def add(self, *ports: Port) -> None:
        """Where devices overlap the smaller one answers, and of two alike the later."""
        self.ports = sorted([*reversed(ports), *self.ports], key=lambda port: port.length)
        self._port_at.clear()

    def port_at(self, address: int) -> Port | None:
        port = next((port for port in self.ports if 0 <= address - port.origin < port.length), None)
        if port and len(self._port_at) < _MAX_REMEMBERED:
            self._port_at[address] = port
        return port

    def locate(self, address: int, size: int = 1) -> tuple[Bank, int] | None:
        """The bank that holds all of a range, and the offset in it."""
        for start, end, bank in self._views:
            if start <= address <= end - size:
                offset = (address - start) % bank.length
                return (bank, offset) if offset + size <= bank.length else None
        return None

    # For the engine

    def translate(self, page: int, access: int) -> tuple[int, int]:
        """The engine's address for a page, and the rights to it. Stores are slow while a page can be run."""
        size = self._engine.page_size
        found = self.locate(page, size)
        if not found or (found[0].spec.origin + found[1]) % size:
            return self._translate_partial(page, size, access)
        bank, offset = found
        _check_enabled(bank)
        bank.prepare(offset, size)
        target = bank.spec.origin + offset  # a mirror must not be mapped twice, or it would run stale code
        if access == FETCH:
            self._mark_as_code(bank, target)
        if access == WRITE and not bank.is_ram:
            _check_writable(bank)
            return NOT_MEMORY, CAN_WRITE
        return target, CAN_READ | CAN_WRITE * bank.is_ram | CAN_RUN * (target in bank.code_pages)

    def _translate_partial(self, page: int, size: int, access: int) -> tuple[int, int]:
        views = [(start, bank) for start, end, bank in self._views if start < page + size and page < end]
        if access != FETCH:
            if views or any(port.origin < page + size and page < port.origin + port.length for port in self.ports):
                return NOT_MEMORY, CAN_READ | CAN_WRITE
            raise BusError(NOTHING_THERE)
        for start, bank in views:
            target = bank.spec.origin + page - start
            if target % size == 0 and target < bank.spec.end:
                _check_enabled(bank)
                bank.prepare(max(page - start, 0), size)
                self._mark_as_code(bank, target)
                return target, CAN_RUN
        raise BusError("where the board has no memory")

    def _mark_as_code(self, bank: Bank, page: int) -> None:
        if page not in bank.code_pages:
            bank.code_pages.add(page)  # for good: a page that went back to RW would run stale code
            if bank.is_ram:
                self._engine.forget_pages()

    def load(self, address: int, size: int) -> int:
        port = self._port_at.get(address)
        if not port:
            if found := self.locate(address, size):
                _check_enabled(found[0])
                return int.from_bytes(found[0].read(found[1], size), "little")
            port = self._need_port(address)
        self.accesses += 1
        if self.log is not None:
            self.log.setdefault(address, False)
            self.effects += not port.is_steady
        return port.load(address - port.origin, size)

    def store(self, address: int, size: int, value: int) -> None:
        value &= (1 << 8 * size) - 1
        port = self._port_at.get(address)
        if not port:
            if found := self.locate(address, size):
                self._store_to_bank(*found, size, value)
                return
            port = self._need_port(address)
        self.accesses += 1
        if self.log is not None:
            self.log[address] = True
            self.effects += not port.is_inert(address - port.origin, value)
        port.store(address - port.origin, size, value)

    def _need_port(self, address: int) -> Port:
        if port := self.port_at(address):
            return port
        raise BusError(NOTHING_THERE)

    def _store_to_bank(self, bank: Bank, offset: int, size: int, value: int) -> None:
        _check_enabled(bank)
        _check_writable(bank)
        if bank.is_ram:
            bank.write(offset, value.to_bytes(size, "little"))
        elif bank.programmer:
            self.effects += 1
            bank.programmer(offset, size, value)

    # For the host: loaders, semihosting and debuggers. These reach memory only.

    def pieces(self, address: int, size: int) -> list[tuple[Bank, int, int]]:
        """As much of a range as is in memory without a gap, as (bank, offset, size)."""
        pieces = []
        while size and (view := next((view for view in self._views if view[0] <= address < view[1]), None)):
            start, end, bank = view
            offset = (address - start) % bank.length
            count = min(size, end - address, bank.length - offset)
            pieces.append((bank, offset, count))
            address, size = address + count, size - count
        return pieces

    def peek(self, address: int, size: int) -> bytes:
        """Shorter than `size` if memory ends first."""
        if found := self.locate(address, size):
            return found[0].read(found[1], size)
        return b"".join([bank.read(offset, count) for bank, offset, count in self.pieces(address, size)])

    def peek_number(self, address: int, size: int) -> int:
        return int.from_bytes(self.peek(address, size), "little")

    def poke(self, address: int, data: bytes) -> bool:
        """Writes all of `data`, to ROM as well, or nothing if some of it would miss memory."""
        pieces = self.pieces(address, len(data))
        if sum(count for _, _, count in pieces) < len(data):
            return False
        rest = memoryview(data)
        for bank, offset, count in pieces:
            bank.write(offset, rest[:count])
            rest = rest[count:]
        return True

    def write_ram(self, address: int, data: bytes) -> bool:
        """Like `poke`, on the firmware's behalf: ROM counts as a miss."""
        if self.on_host_write:
            self.on_host_write(address, len(data))
        found = self.locate(address, len(data))
        if found and found[0].is_ram:
            found[0].write(found[1], data)
            return True
        return all(bank.is_ram for bank, _, _ in self.pieces(address, len(data))) and self.poke(address, data)

    def is_ram(self, address: int, size: int = 1) -> bool:
        found = self.locate(address, size)
        return bool(found and found[0].is_ram)

    def ram_in_use(self) -> list[memoryview]:
        return [chunk for bank in self.banks.values() if bank.is_ram for chunk in bank.chunks_in_use()]


def _check_enabled(bank: Bank) -> None:
    if not bank.is_enabled:
        raise BusError(f"in {bank.spec.name}, which cannot be used until {bank.spec.enabled_by} has been set up")


def _check_writable(bank: Bank) -> None:
    if not (bank.is_ram or bank.programmer or bank.spec.ignores_writes):
        raise BusError(f"in {bank.spec.name}, which is read-only")
