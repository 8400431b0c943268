"""The relocating loader: moving a linked program by patching the absolute addresses in it.

A position-independent executable lists them itself, and moves as a whole. A file linked with --emit-relocs keeps every
relocation, with its field already filled in, so each absolute one is corrected by the distance moved. There only the
bank that holds the start of the image moves: a program goes to another part of flash, and its RAM stays where it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ldtool.board.model import Board
from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ABSOLUTE, ElfFile, Section, Symbol
from ldtool.emulator.symbols import Move
from ldtool.image.sparse import Image

# Where each kind of field keeps the bits of an address, as (bit of the field, width, bit of the address).
_Layout = tuple[tuple[int, int, int], ...]
_WORD, _DOUBLE_WORD = ((0, 32, 0),), ((0, 64, 0),)
_ARM_HALF = ((0, 12, 0), (16, 4, 12))
_THUMB_HALF = ((16, 8, 0), (28, 3, 8), (10, 1, 11), (0, 4, 12))
_I_TYPE, _S_TYPE, _U_TYPE = ((20, 12, 0),), ((7, 5, 0), (25, 7, 5)), ((12, 20, 0),)
# RISC-V code in flash reaches RAM by distance too, with AUIPC and a second instruction.
_AUIPC = 0x17
_CALLS, _PCREL_HIGH, _PCREL_LOW = (18, 19), 23, {24: _I_TYPE, 25: _S_TYPE}


class _Rules(NamedTuple):
    whole: dict[int, _Layout]  # fields that hold all of an address
    low: dict[int, _Layout]  # its low bits
    high: dict[int, _Layout]  # the rest
    split: int  # the first of the high bits
    relative: frozenset[int]  # distances, which hold as long as both ends move together
    gp_relative: frozenset[int]
    ignored: frozenset[int]
    dynamic: int  # the relocation of a position-independent executable


_RULES = {
    c.EM_ARM: _Rules(
        {2: _WORD, 38: _WORD},
        {43: _ARM_HALF, 47: _THUMB_HALF},
        {44: _ARM_HALF, 48: _THUMB_HALF},
        16,
        frozenset((1, 3, 4, 10, 11, 27, 28, 29, 30, 41, 42, 45, 46, 49, 50, 51, 52, 53, 54, 102, 103)),
        frozenset(),
        frozenset((0, 40, 108)),
        23,
    ),
    c.EM_RISCV: _Rules(
        {1: _WORD, 2: _DOUBLE_WORD},
        {27: _I_TYPE, 28: _S_TYPE},
        {26: _U_TYPE},
        12,
        frozenset((16, 17, 44, 45, 57)),
        frozenset((47, 48)),
        frozenset((0, 29, 30, 31, 32, *range(33, 41), 43, 49, 50, 51, 52, 53, 54, 55, 56)),
        3,
    ),
}


class _Relocation(NamedTuple):
    vma: int
    type: int
    symbol: Symbol
    addend: int | None
    section: int  # the number of the one it patches, or 0 if it is dynamic


def relocated(board: Board, elf: ElfFile, address: int) -> tuple[Image, Move]:
    return _Mover(board, elf, address).run()


class _Mover:
    def __init__(self, board: Board, elf: ElfFile, address: int) -> None:
        self._elf, self._rules = elf, _RULES[elf.header.machine]
        self._sections = elf.sections()
        self._is_pie = elf.header.type == c.ET_DYN or bool(elf.find_type(c.SHT_DYNAMIC))
        self._loaded = [section for section in self._sections if section.is_loaded]
        self._contents = {section.number: bytearray(elf.stored(section.number)) for section in self._loaded}
        if not self._loaded:
            raise self._refusal("it has no section table")
        start = min(section.lma for section in self._loaded)
        self._home = board.bank_at(start)
        allocated = [section for section in self._sections if section.is_allocated and section.size]
        moving = [section for section in allocated if self._is_pie or board.bank_at(section.vma) == self._home]
        ends = [section.vma + section.size for section in moving]
        ends += [section.lma + section.size for section in self._loaded if board.bank_at(section.lma) == self._home]
        self._move = Move(range(min([start, *(section.vma for section in moving)]), max(ends) + 1), address - start)
        alignment = max([4, *(section.header.align for section in moving)])
        if self._move.distance % alignment:
            raise self._refusal(
                f"it needs {alignment}-byte alignment, and {address:#x} would move it by {address - start:#x}"
            )
        self._low_halves: dict[Symbol, int] = {}
        self._changes: dict[int, int] = {}  # to the distance that each AUIPC spans

    def _refusal(self, cause: str, help: str = "") -> LdtoolError:
        return LdtoolError(f"{self._elf.name} cannot be relocated: {cause}", help=help)

    def run(self) -> tuple[Image, Move]:
        kinds = (c.SHT_REL, c.SHT_RELA)
        tables = [s for s in self._sections if s.header.type in kinds and s.is_allocated == self._is_pie]
        if not self._is_pie:
            if not tables:
                raise self._refusal("it has kept no relocations", "link it with -pie or --emit-relocs")
            if veneer := next((s.name for s in self._elf.symbols() if s.name.endswith("_veneer")), None):
                raise self._refusal(
                    f"the linker made {veneer}, and kept no relocation for it", "compile with -mlong-calls"
                )
        for table in tables:
            if self._is_pie or table.header.info in self._contents:
                apply = self._apply_dynamic if self._is_pie else self._apply_kept
                for relocation in sorted(self._read(table), key=lambda each: each.type in _PCREL_LOW):
                    apply(relocation)
        forward = self._move.forward
        pieces = [(forward(section.lma), self._contents[section.number]) for section in self._loaded]
        return Image.of(pieces, forward(self._elf.header.entry)), self._move

    def _read(self, table: Section) -> Iterator[_Relocation]:
        width = self._elf.width
        record = width.rela if table.header.type == c.SHT_RELA else width.rel
        symbols = self._elf.symbols(c.SHT_DYNSYM if self._is_pie else c.SHT_SYMTAB) or [Symbol("", 0, 0, 0, 0, 0, 0)]
        for vma, info, *addend in record.iter_unpack(self._elf.table(table.number, record.size)):
            index, kind = divmod(info, 1 << width.symbol_shift)
            if index >= len(symbols):
                raise self._elf.damaged(f"{table.name} refers to symbol {index}, which does not exist")
            if kind not in self._rules.ignored:
                section = 0 if self._is_pie else table.header.info
                yield _Relocation(vma, kind, symbols[index], addend[0] if addend else None, section)

    def _apply_dynamic(self, relocation: _Relocation) -> None:
        layout = _WORD if self._elf.width.bits == 32 else _DOUBLE_WORD
        if relocation.type != self._rules.dynamic and relocation.type not in self._rules.whole:
            raise self._refusal(f"it has a dynamic relocation of type {relocation.type}, at {relocation.vma:#x}")
        addend = self._field(relocation, layout) if relocation.addend is None else relocation.addend
        moves = relocation.type == self._rules.dynamic or relocation.symbol.section > 0
        self._set_field(relocation, layout, relocation.symbol.value + addend + self._move.distance * moves)

    def _moves(self, symbol: Symbol) -> bool:
        if symbol.section == ABSOLUTE:  # a constant, unless it is the result of LOADADDR
            copied = (section for section in self._loaded if section.lma != section.vma)
            return any(symbol.value in (section.lma, section.lma + section.size) for section in copied)
        if not 0 < symbol.section < len(self._sections):
            return False
        if symbol.value in self._move.linked:
            return True
        # A stack or a heap that a script put after the last section goes along; one at the top of the bank stays.
        section, top = self._sections[symbol.section], self._home.end if self._home else 0
        return section.vma in self._move.linked and self._move.linked.start <= symbol.value < top

    def _apply_kept(self, relocation: _Relocation) -> None:
        rules, kind, symbol = self._rules, relocation.type, relocation.symbol
        distance = self._move.distance * self._moves(symbol)
        if self._elf.header.machine == c.EM_RISCV and kind in (*_CALLS, _PCREL_HIGH, *_PCREL_LOW):
            self._apply_pair(relocation, distance - self._move.distance * (relocation.vma in self._move.linked))
        elif kind in rules.relative:
            if symbol.section != c.SHN_UNDEF and self._moves(symbol) != (relocation.vma in self._move.linked):
                name = symbol.name or f"{symbol.value:#x}"
                raise self._refusal(f"{relocation.vma:#x} refers to {name} by distance, and only one of them moves")
        elif kind in rules.gp_relative:
            if distance and not self._field(relocation, ((15, 5, 0),)):
                raise self._refusal(f"the reference at {relocation.vma:#x} was shortened", "link with --no-relax")
        elif layout := rules.whole.get(kind):
            self._set_field(relocation, layout, self._field(relocation, layout) + distance)
        elif layout := rules.low.get(kind):
            self._low_halves[symbol] = low = self._field(relocation, layout)
            self._set_field(relocation, layout, low + distance)
        elif layout := rules.high.get(kind):
            if relocation.addend is None:  # ARM: the carry depends on the MOVW that came before
                address = self._field(relocation, layout) << rules.split | self._low_halves.get(symbol, 0)
            else:  # RISC-V: the low part is signed
                address = symbol.value + relocation.addend + 0x800
            self._set_field(relocation, layout, address + distance >> rules.split)
        elif distance or symbol.name == "_GLOBAL_OFFSET_TABLE_":
            help = "link with -pie" if self._elf.header.machine == c.EM_ARM else "link with -pie, or add --no-relax"
            raise self._refusal(f"ldtool cannot move the relocation of type {kind} at {relocation.vma:#x}", help)

    def _apply_pair(self, relocation: _Relocation, change: int) -> None:
        """The second instruction's relocation names the first, and comes after it."""
        if layout := _PCREL_LOW.get(relocation.type):
            change = self._changes.get(relocation.symbol.value, 0)
            self._set_field(relocation, layout, self._field(relocation, layout) + change)
        elif change and self._field(relocation, ((0, 7, 0),)) == _AUIPC:
            self._changes[relocation.vma] = change
            reach = relocation.symbol.value + (relocation.addend or 0) - relocation.vma + change
            if self._elf.width.bits == 64 and abs(reach + 0x800) >> 31:
                raise self._refusal(f"{relocation.vma:#x} would be too far from {relocation.symbol.name}")
            self._set_field(relocation, _U_TYPE, reach + 0x800 >> 12)
            if relocation.type in _CALLS:
                self._set_field(relocation._replace(vma=relocation.vma + 4), _I_TYPE, reach)

    def _bytes(self, relocation: _Relocation, layout: _Layout) -> memoryview:
        size = 8 if layout is _DOUBLE_WORD else 4
        for section in self._loaded:
            offset = relocation.vma - section.vma
            if relocation.section in (0, section.number) and 0 <= offset <= section.size - size:
                return memoryview(self._contents[section.number])[offset : offset + size]
        raise self._elf.damaged(f"the relocation at {relocation.vma:#x} lies outside its section")

    def _field(self, relocation: _Relocation, layout: _Layout) -> int:
        word = int.from_bytes(self._bytes(relocation, layout), "little")
        return sum((word >> at & (1 << width) - 1) << bit for at, width, bit in layout)

    def _set_field(self, relocation: _Relocation, layout: _Layout, value: int) -> None:
        place = self._bytes(relocation, layout)
        word = int.from_bytes(place, "little")
        for at, width, bit in layout:
            mask = (1 << width) - 1
            word = word & ~(mask << at) | (value >> bit & mask) << at
        place[:] = word.to_bytes(len(place), "little")
