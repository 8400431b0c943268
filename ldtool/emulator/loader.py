"""Working out where files go on a board, and refusing before the first instruction what does not fit."""

from __future__ import annotations

import os
from itertools import pairwise
from typing import NamedTuple

from ldtool.board.model import Board
from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.emulator.bus import Bus
from ldtool.emulator.symbols import Move, Program, Symbols
from ldtool.image.formats import Placed, format_named_by
from ldtool.image.numbers import address_range, counted, rough_size
from ldtool.image.sparse import Image

_WORTH_READING = 64 << 20


class Firmware(NamedTuple):
    symbols: Symbols
    start: int  # the first instruction, or a Cortex-M's vector table
    zeroed: list[tuple[int, int]]  # addresses and sizes

    @property
    def programs(self) -> list[Program]:
        return self.symbols.programs


def plan(
    board: Board, files: list[Placed], symbols_from: ElfFile | None = None, relocate: int | None = None
) -> Firmware:
    """`symbols_from` and `relocate` apply to the first file."""
    programs = [_place(board, files[0], symbols_from, relocate)]
    programs += [_place(board, file, None, None) for file in files[1:]]
    spans = sorted(
        (start, start + len(data), program.path) for program in programs for start, data in program.image.blocks
    )
    for (_, end, first), (start, other_end, second) in pairwise(spans):
        if start < end:
            raise LdtoolError(
                f"{first} and {second} overlap at {address_range(start, min(end, other_end))}",
                help="give a raw binary its place with FILE@ADDRESS",
            )
    # With no ROM there may be no start-up code to clear .bss: QEMU's loader does it, and firmware relies on that.
    zeroed = [
        (program.move.forward(section.vma), section.size)
        for program, file in zip(programs, files, strict=True)
        if file.file.elf and not board.has_rom
        for section in file.file.elf.sections()
        if section.is_allocated and section.header.type == c.SHT_NOBITS and not section.header.flags & c.SHF_TLS
    ]
    return Firmware(Symbols(board, programs), _start(board, programs, relocate is not None), zeroed)


def check_raw_size(board: Board, path: str) -> None:
    """A raw image that spans flash and RAM is mostly a gap of hundreds of megabytes, and is not worth reading."""
    size = os.path.getsize(path) if format_named_by(path) == "binary" and os.path.isfile(path) else 0
    if size > max(_WORTH_READING, sum(bank.length for bank in board.banks)):
        raise LdtoolError(
            f"{path} does not fit {board.name}: it is {rough_size(size)}, more than all of the board's memory",
            help="a section stored in RAM makes such a gap: boot the ELF file to see which",
        )


def program_board(firmware: Firmware, board: Board, bus: Bus) -> None:
    for address, size in firmware.zeroed:
        for bank, offset, count in bus.pieces(address, size):
            bank.write(offset, bytes(count))
    for program in firmware.programs:
        for address, data in program.image.blocks:
            if board.boot_bank.kind == "nand":
                bus.banks[board.boot_bank.name].write(address, data)
            else:
                bus.poke(address, data)


def _place(board: Board, placed: Placed, symbols_from: ElfFile | None, relocate: int | None) -> Program:
    path, image, elf, move = placed.path, placed.file.image, placed.file.elf, Move()
    for each in filter(None, (elf, symbols_from)):
        _check_kind(board, each)
    if not image.blocks:
        raise LdtoolError(f"{path} holds nothing to load")
    if relocate is not None:
        if not elf:
            raise LdtoolError(f"only an ELF file can be relocated, and {path} is not one")
        from ldtool.emulator.relocate import relocated

        image, move = relocated(board, elf, relocate)
    is_in_nand = board.boot_bank.kind == "nand"
    if not placed.has_addresses or (is_in_nand and placed.file.format != "binary"):
        shift = board.boot_bank.origin - image.start
        image = Image([(address + shift, data) for address, data in image.blocks], image.entry)
    program = Program(path, image, symbols_from or elf, move)
    if not is_in_nand:
        _check_fit(board, program, elf)
    elif image.end > board.boot_bank.length:
        bank = board.boot_bank
        raise LdtoolError(
            f"{path} does not fit {board.name}: it is {counted(image.end - bank.length)} larger than {bank.name}"
        )
    return program


def _check_kind(board: Board, elf: ElfFile) -> None:
    if elf.header.type == c.ET_REL:
        raise LdtoolError(f"{elf.name} is an object file, not a linked program", help="add -T SCRIPT to link it first")
    machine = c.EM_RISCV if board.cpu.family == "riscv" else c.EM_ARM
    if (elf.header.machine, elf.width.bits) != (machine, board.cpu.bits):
        kind = {c.EM_ARM: "ARM", c.EM_RISCV: f"RV{elf.width.bits}"}.get(elf.header.machine, "another processor")
        raise LdtoolError(f"{elf.name} was built for {kind}, but the processor of {board.name} is {board.cpu.name}")


def _check_fit(board: Board, program: Program, elf: ElfFile | None) -> None:
    for start, data in program.image.blocks:
        address, end, last = start, start + len(data), None
        while address < end:
            bank = board.bank_at(address)
            if bank and (not board.has_rom or board.bank(bank.of or bank.name).kind == "rom"):
                address, last = bank.end, bank
                continue
            lma = program.move.back(address)
            sections = [s.name for s in elf.sections() if s.is_loaded and 0 <= lma - s.lma < s.size] if elf else []
            what = sections[0] if sections else "it"
            if last:
                cause, help = f"{what} runs {counted(end - address)} past the end of {last}", ""
            elif bank:
                cause = f"{what} is stored at {address:#010x}, in {bank.name}, which holds nothing at power-up"
                help = f"store it in ROM with `AT> {board.boot_bank.name}` and copy it at start-up, or make it NOLOAD"
            else:
                cause, help = f"{what} is stored at {address:#010x}, where the board has no memory", ""
            banks = ", ".join(str(bank) for bank in board.banks if bank.kind in ("rom", "ram"))
            raise LdtoolError(f"{program.path} does not fit {board.name}: {cause}", f"the board has {banks}", help=help)


def _start(board: Board, programs: list[Program], is_relocated: bool) -> int:
    if board.bootstrap:
        return board.bootstrap.to
    image, is_cortex_m = programs[0].image, board.cpu.family == "cortex-m"
    if board.start is not None and not is_relocated:
        return board.start
    if not is_relocated and not board.starts_at_entry:
        origin = board.boot_bank.origin
        if board.has_rom or (is_cortex_m and any(program.image.start == origin for program in programs)):
            at_zero = board.bank_at(0)
            return 0 if is_cortex_m and at_zero and at_zero.of == board.boot_bank.name else origin
    return image.entry if image.entry and not is_cortex_m else image.start
