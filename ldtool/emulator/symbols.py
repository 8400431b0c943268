"""Names for addresses. No symbol table is decoded until a name is wanted, which a run that passes never does."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import eq
from typing import TYPE_CHECKING, NamedTuple

from ldtool.board.model import Board
from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile, Section, Symbol, is_elf
from ldtool.elf.symbol_index import Place, SymbolIndex
from ldtool.image.from_elf import image_of
from ldtool.image.sparse import Image

if TYPE_CHECKING:
    from ldtool.elf.debug_info import DebugInfo

_MAX_CANDIDATES = 64


class Move(NamedTuple):
    """What `--relocate` did: the addresses in `linked` are now `distance` further on."""

    linked: range = range(0)
    distance: int = 0

    def forward(self, address: int) -> int:
        return address + self.distance if address in self.linked else address

    def back(self, address: int) -> int:
        return address - self.distance if address - self.distance in self.linked else address


class Program:
    """One file that was loaded, and the ELF file that it came from."""

    def __init__(self, path: str, image: Image, elf: ElfFile | None, move: Move | None = None) -> None:
        self.path, self.image, self.move = path, image, move or Move()
        self.given_elf = elf

    @cached_property
    def elf(self) -> ElfFile | None:
        return self.given_elf or next((elf for elf in _elf_files_beside(self.path) if self.matches(elf)), None)

    @cached_property
    def index(self) -> SymbolIndex | None:
        return SymbolIndex(self.elf) if self.elf else None

    @cached_property
    def debug_info(self) -> DebugInfo | None:
        from ldtool.elf.debug_info import DebugInfo

        return DebugInfo(self.elf) if self.elf else None

    def matches(self, elf: ElfFile) -> bool:
        """Whether the image holds all of the file's bytes, wherever it was put and whatever fills its gaps."""
        linked = image_of(elf)
        shift = self.image.start - linked.start
        return bool(linked.blocks) and all(
            any(
                start <= address + shift and held.startswith(data, address + shift - start)
                for start, held in self.image.blocks
            )
            for address, data in linked.blocks
        )


def _elf_files_beside(path: str) -> Iterator[ElfFile]:
    folder, stem = os.path.dirname(path), os.path.splitext(os.path.basename(path))[0]
    with suppress(OSError):
        names = sorted(os.listdir(folder or "."), key=lambda name: (not name.startswith(stem), name))
        likely = (name for name in names if os.path.splitext(name)[1].lower() in (".elf", ".axf", ".out", ""))
        for candidate in islice(
            filter(os.path.isfile, (os.path.join(folder, name) for name in likely)), _MAX_CANDIDATES
        ):
            with suppress(OSError, LdtoolError), open(candidate, "rb") as file:
                if is_elf(file.read(4)):
                    elf = ElfFile.read(candidate)
                    if elf.header.machine in (c.EM_ARM, c.EM_RISCV) and elf.header.type != c.ET_REL and image_of(elf):
                        yield elf


class Location(NamedTuple):
    program: Program
    linked: int  # the address as the ELF file knows it
    place: Place
    section: Section
    is_overlay: bool


class Symbols:
    def __init__(self, board: Board, programs: list[Program]) -> None:
        self.programs = programs
        self.peek: Callable[[int, int], bytes] = lambda address, size: b""  # the machine's memory
        self._board = board

    def find(self, name: str) -> Symbol | None:
        """A symbol, with the address that it has on the board."""
        for program in self.programs:
            if program.index and (symbol := program.index.named(name)):
                return symbol._replace(value=program.move.forward(symbol.value))
        return None

    def need(self, name: str) -> Symbol:
        if symbol := self.find(name):
            return symbol
        known = [known for program in self.programs if program.index for known in program.index.names()]
        hint = did_you_mean(name, known) if known else "give the ELF file that the image was made from"
        raise LdtoolError(f"the firmware has no symbol {name}", help=hint)

    def locate(self, address: int) -> Location | None:
        for as_stored in (False, True):
            for program in self.programs:
                linked = self._linked_address(program, address) if as_stored else program.move.back(address)
                if not program.index or linked is None:
                    continue
                sections = program.index.sections_at(linked)
                section = self.likeliest(program, sections) if len(sections) > 1 else next(iter(sections), None)
                if section and (place := program.index.at(linked, section)):
                    return Location(program, linked, place, section, section.number in program.index.overlays)
        return None

    def likeliest(self, program: Program, overlays: list[Section]) -> Section:
        """Of sections that share addresses, the one that memory is most like: its variables may have changed."""

        def likeness(section: Section) -> tuple[float, int]:
            stored = program.elf.stored(section.number).tobytes() if program.elf else b""
            held = self.peek(program.move.forward(section.vma), len(stored))
            same = len(held) if held == stored else sum(map(eq, held, stored))
            return same / section.size, section.size

        return max(overlays, key=likeness)

    def _linked_address(self, program: Program, address: int) -> int | None:
        """For code that runs where it is stored, and not where it was linked: before a copy, or through a mirror."""
        board, bank = self._board, self._board.bank_at(address)
        if bank and bank.of:
            address = board.bank(bank.of).origin + (address - bank.origin) % board.bank(bank.of).length
        if board.bootstrap and 0 <= address - board.bootstrap.to < board.bootstrap.length:
            address += board.boot_bank.origin - board.bootstrap.to
        stored = [section for section in program.index.sections if section.is_loaded] if program.index else []
        lma = address - program.image.start + min((section.lma for section in stored), default=0)
        return next((s.vma + lma - s.lma for s in stored if 0 <= lma - s.lma < s.size), None)

    def function_at(self, address: int) -> str:
        location = self.locate(address)
        return location.place.symbol.name if location else ""

    def describe(self, address: int) -> str:
        """As in "main (0x00000134, main.c:12)", with as much of that as is known."""
        if not (location := self.locate(address)):
            return f"{address:#010x}"
        symbol, debug_info = location.place.symbol, location.program.debug_info
        overlay = f" in overlay {location.section.name}" if location.is_overlay else ""
        extent = range(symbol.value, symbol.value + symbol.size)
        is_code = symbol.type != c.STT_OBJECT
        if not debug_info:
            line = None
        elif not is_code:
            line = debug_info.variable_line_at(symbol.value, symbol.name)
        elif overlay:
            line = debug_info.line_in(symbol.name, extent, location.linked)
        else:
            line = debug_info.line_at(location.linked, extent)
        return f"{symbol.name if is_code else location.place} ({address:#010x}{f', {line}' if line else ''}){overlay}"
