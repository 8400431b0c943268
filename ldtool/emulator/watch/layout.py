"""What an ELF file promises about memory: which sections start-up must copy or clear, and which variables are where."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile, Section, Symbol
from ldtool.elf.overlay_names import overlay_path
from ldtool.elf.symbol_index import SymbolIndex, function_address, sharing_addresses, takes_room
from ldtool.emulator.cores.base import Context
from ldtool.emulator.machine import Machine
from ldtool.emulator.symbols import Program

_LEFT_ALONE = ("noinit", "uninit", "nozero", "noclear", "noload", "nobss", "retain", "persist", "backup", "lazy")
_SAMPLE = 256
_ROOM = ("stack", "heap")


class Read(NamedTuple):
    address: int
    size: int
    context: Context


def end_of(section: Section) -> int:
    return section.vma + section.size


def _is_called(section: Section, *words: str) -> bool:
    name = section.name.lower().replace("_", "")
    return any(word in name for word in words)


class Layout:
    """Made while the machine is still at reset."""

    def __init__(self, machine: Machine, program: Program, elf: ElfFile) -> None:
        self.program, self.elf = program, elf
        self._symbols, self._bus = machine.symbols, machine.bus
        self.sections = [section for section in elf.sections() if takes_room(section)]
        self.loaded = [section for section in self.sections if section.is_loaded]
        self.main = function_address(elf, "main")
        self.in_ram = [section for section in self.sections if self._bus.is_ram(section.vma, section.size)]
        self._sharing = sharing_addresses(self.in_ram) | {
            each.number for each in self.in_ram if overlay_path(each.name)
        }
        self.overlays = [section for section in self.loaded if section.number in self._sharing]
        cleared = {vma for vma, _ in machine.firmware.zeroed}
        self.to_prepare = [each for each in self.in_ram if each.vma not in cleared and self._needs_preparing(each)]
        self._has_rom = machine.board.has_rom
        if self.loaded and self.is_misplaced():  # then its addresses say nothing of what runs
            self.main, self.to_prepare = None, []

    def _needs_preparing(self, section: Section) -> bool:
        """An ELF file does not say which sections C takes to be zero. Only their names do."""
        if section.number in self._sharing or _is_called(section, *_LEFT_ALONE, *_ROOM):
            return False
        if not section.is_loaded:
            return _is_called(section, "bss")
        stored = self.promised(section)
        is_promise = _is_called(section, "data", "bss") or stored.count(0) < len(stored)
        return is_promise and self.held(section) != stored

    def promised(self, section: Section) -> bytes:
        return self.elf.stored(section.number).tobytes() if section.is_loaded else bytes(section.size)

    def held(self, section: Section) -> bytes:
        return self._bus.peek(section.vma, section.size)

    @cached_property
    def shift(self) -> int:
        """How far the image lies from where it was linked to be stored."""
        return self.program.image.start - min(section.lma for section in self.loaded)

    def is_misplaced(self) -> bool:
        """Not so if a mirror shows it at the right address, or if it runs in RAM, where it may mean to copy itself."""
        if not self.shift or self.elf.header.type != c.ET_EXEC or not self.is_trusted:
            return False
        first = min(self.loaded, key=lambda section: section.lma)
        if self._has_rom and self._bus.is_ram(first.vma):
            return False
        size = min(first.size, _SAMPLE)
        return self._bus.peek(first.lma, size) != self.in_image(first.lma, size)

    @cached_property
    def is_trusted(self) -> bool:
        """Whether the image was made from this file. A checksum or a header may have been filled in since."""
        halves = [
            (section.lma + section.size // 2, self.promised(section)[section.size // 2 : -8])
            for section in self.loaded
            if section.header.flags & c.SHF_EXECINSTR and section.size > 32
        ]
        return any(self._is_in_image(lma, data) for lma, data in halves) and all(
            self._is_in_image(lma, data) or len(set(self.in_image(lma, len(data)))) < 2 for lma, data in halves
        )

    def _is_in_image(self, lma: int, data: bytes) -> bool:
        return self.in_image(lma, len(data)) == data

    def in_image(self, lma: int, size: int) -> bytes:
        address = lma + self.shift
        blocks = self.program.image.blocks
        return next(
            (data[address - at : address - at + size] for at, data in blocks if 0 <= address - at < len(data)), b""
        )

    def owns(self, pc: int) -> bool:
        """A bootloader and its application put different things at the same addresses."""
        location = self._symbols.locate(pc)
        return location is not None and location.program is self.program and self.is_trusted

    @cached_property
    def index(self) -> SymbolIndex:
        assert self.program.index
        return self.program.index

    @cached_property
    def occupied(self) -> list[Section]:
        """The sections in RAM that are more than room for a stack or a heap."""
        return [section for section in self.in_ram if not _is_called(section, *_ROOM)]

    @cached_property
    def objects(self) -> list[Symbol]:
        """The variables and functions in RAM, by address."""
        found = [symbol for section in self.occupied for symbol in self.index.symbols_in(section) if symbol.size]
        return sorted(found, key=lambda symbol: (symbol.value, symbol.size))

    @cached_property
    def _starts(self) -> list[int]:
        return [symbol.value for symbol in self.objects]

    def objects_up_to(self, address: int) -> int:
        """How many of `objects` start at or before an address."""
        return bisect_right(self._starts, address)

    def object_at(self, address: int) -> Symbol | None:
        count = self.objects_up_to(address)
        symbol = self.objects[count - 1] if count else None
        return symbol if symbol and address < symbol.value + symbol.size else None

    def variable_at(self, address: int, size: int) -> Symbol | None:
        """Assembly code often gives a variable no size. It is then taken to be as large as the access."""
        if symbol := self.object_at(address):
            return symbol
        place = self.index.at(address)
        return (
            place.symbol._replace(size=size)
            if place and not place.offset and place.symbol.type == c.STT_OBJECT
            else None
        )

    def labels(self, section: Section) -> list[Symbol]:
        """As a script defines them."""
        return [symbol for symbol in self.index.symbols_in(section) if not symbol.size]

    def names_of_stack(self, top: int) -> list[str]:
        """The script's symbols for where a stack starts."""
        return [each.name for each in self.elf.symbols() if each.value == top and each.binding and not each.size]


def layouts_of(machine: Machine) -> list[Layout]:
    """A program that was moved no longer holds what its file does."""
    programs = [(each, each.elf) for each in machine.symbols.programs if not each.move.distance]
    layouts = [Layout(machine, program, elf) for program, elf in programs if elf]
    return [layout for layout in layouts if layout.loaded]
