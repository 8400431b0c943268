"""Whether the core finds the reset code and the handlers."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.checks.program import BANK_STEP, Area, Program, warning
from ldtool.checks.start_up import RESERVED_VECTORS, StartUp, VectorTable
from ldtool.checks.trace.machine import Machine
from ldtool.diagnostics import Finding
from ldtool.elf import constants as c

_VTOR, _MTVEC, _STVEC = 0xE000ED08, 0x305, 0x105
_TABLE_ALIGNMENT = 128  # the least that VTOR can hold
_INTERNAL_FLASH = (0, 0x08000000)  # where no loader comes before the program
_WRITES_FOLLOWED = 8
_CSR_WRITES = (b"\x73\x10", b"\x73\x90")  # how `csrw` starts


def cortex_m_table(program: Program, start: StartUp) -> Iterator[Finding]:
    first, table = program.first_stored, start.table
    if not program.is_cortex_m or not first:
        return
    if table:
        yield from _thumb_bits(program, table)
        yield from _misplaced(program, table, first)
    elif lost := program.lost_table():
        yield lost
    elif program.runs_from_rom and _is_reset_address(program, first.lma):
        place = program.index.at(first.vma)
        is_jumped_to = program.entry & -2 == first.vma and first.lma not in _INTERNAL_FLASH and not program.board
        if not is_jumped_to and place and place.symbol.type == c.STT_FUNC:
            yield warning(
                "vector-table-missing",
                f"the image has no vector table: it starts with the code of {place.symbol.name}",
                f"the core takes its stack pointer and reset address from the two words at {first.lma:#010x}",
                span=program.span_of(first),
                help="put the table's section first, inside KEEP(), and link the file that holds it",
            )


def _is_reset_address(program: Program, lma: int) -> bool:
    return lma == program.board.boot_bank.origin if program.board else lma % BANK_STEP == 0


def _thumb_bits(program: Program, table: VectorTable) -> Iterator[Finding]:
    end = table.area.end
    for slot, word in enumerate(table.words):
        if not slot or not word or slot in RESERVED_VECTORS:
            continue
        if table.vma + 4 * slot >= end or not program.code_at(word & -2):
            return
        end = min(end, word & -2) if word > table.vma else end
        if not word & 1 and (slot == 1 or _is_thumb_label(program, word)):
            name = program.name_at(word)
            yield warning(
                "vector-not-thumb",
                f"{'the reset vector' if slot == 1 else f'vector {slot}'}, {name} ({word:#010x}), lacks the Thumb bit",
                "a Cortex-M faults when it jumps to an even address",
                span=program.span_of(table.area),
                help=f"put `.thumb_func` or `.type {name}, %function` before the label",
            )
            return


def _is_thumb_label(program: Program, address: int) -> bool:
    states = [(s.value, s.name[:2]) for s in program.symbols if s.name[:1] == "$" and s.value <= address]
    place = program.index.at(address)
    return bool(place and not place.offset and states and max(states)[1] == "$t")


def _misplaced(program: Program, table: VectorTable, first: Area) -> Iterator[Finding]:
    """A header or a first stage may come before the table. Then the table is aligned, or code moves it."""
    if table.lma == first.lma or not program.runs_from_rom:
        return
    reset = program.code_at(table.words[1] & -2)
    follows_code = reset is not None and first.lma <= table.words[1] - reset.vma + reset.lma < table.lma
    is_aligned = table.vma % _TABLE_ALIGNMENT == 0
    if is_aligned and not (follows_code and _is_reset_address(program, first.lma)):
        return
    if program.entry & -2 == first.vma and not _is_reset_address(program, first.lma):
        return  # a loader jumps to the first byte
    if (is_aligned or not follows_code) and (program.mentions(table.vma) or program.mentions(table.lma)):
        return
    if not follows_code and not _is_reset_address(program, first.lma):
        return  # a loader reads the header
    name = program.section_name(table.vma)
    yield warning(
        "vector-table-misplaced",
        f"the image starts with {program.section_name(first.vma)}, not with the vector table in {name}",
        f"the core looks for it at {first.lma:#010x}, but it is at {table.lma:#010x}",
        span=program.span_of(table.area),
        help=f"make `KEEP(*({name}))` the first thing in the first section",
    )


def entry_first(program: Program, start: StartUp) -> Iterator[Finding]:
    """Other cores run from the first byte. A header, or a table of jumps, may be there; a plain function may not."""
    first = program.first_stored
    if program.is_cortex_m or not first or not first.is_code or not start.is_reset_code or not program.runs_from_rom:
        return
    if (program.entry & -2) - first.vma in (0, 0x80, 0x100) or (program.board and program.board.starts_at_entry):
        return  # some cores start just after their vectors
    place = program.index.at(first.vma)
    if not place or place.symbol.type != c.STT_FUNC or not place.symbol.size:
        return
    function = next(symbol for symbol in program.symbols if symbol.name == place.symbol.name)
    trace = Machine(program)
    trace.pc = function.value
    trace.run(1)
    is_plain = program.is_plain_function(first.vma, function.name)
    if not (0 < trace.pc - function.value <= 4 or trace.borrows_stack or is_plain):
        return
    while trace.steps < 100 and trace.pc != program.entry and trace.run(1):
        pass
    starts_up = trace.stack_top or trace.new_stack or trace.pc == program.entry
    if not starts_up and (trace.borrows_stack or is_plain):
        entry = program.name_at(program.entry & -2)
        section = (program.input_at(program.entry & -2) or ("",))[0]
        yield warning(
            "entry-not-first",
            f"the image starts with {function.name}, not with the entry point {entry}",
            f"the core starts at {first.lma:#010x}, whatever ENTRY says, and {entry} is at {program.entry:#010x}",
            span=program.span_of(first),
            help=f"make `KEEP(*({section}))` the first thing in {first.name}"
            if section not in ("", ".text")
            else f"give {entry} a section of its own, and make that the first thing in {first.name}",
        )


def vector_base(program: Program, start: StartUp) -> Iterator[Finding]:
    if not program.is_arm:
        yield from _trap_vector(program, start)
    for write in start.trace.writes if program.is_cortex_m else ():
        if write.start == _VTOR and write.value and write.value % _TABLE_ALIGNMENT and program.area_at(write.value):
            yield warning(
                "vector-base-misaligned",
                f"{program.name_at(write.value)} ({write.value:#010x}) is written to VTOR, which ignores its low bits",
                f"{program.code_place(write.pc)} writes it",
                help="align the table to its size rounded up to a power of two, and to at least 128 bytes",
            )
            return


def _trap_vector(program: Program, start: StartUp) -> Iterator[Finding]:
    writes = list(start.trace.control_writes)
    for pc in sorted(set(_writes_of_trap_vector(program)) - {pc for pc, _, value in writes if value is not None})[
        :_WRITES_FOLLOWED
    ]:
        for distance in (8, 6, 12, 10, 16):  # at one of which the address starts to be built
            trace = Machine(program)
            trace.pc, trace.enters_calls = pc - distance, False
            while pc - distance <= trace.pc <= pc and trace.steps < 9 and trace.run(1):
                pass
            if known := [write for write in trace.control_writes if write[0] == pc and write[2] is not None]:
                writes += known
                break
    for pc, register, value in writes:
        if register in (_MTVEC, _STVEC) and value and value & 2 and program.code_at(value):
            place, aligned = program.index.at(value & -2), program.index.at(value & -4)
            if place and not place.offset and not (aligned and not aligned.offset and value & 1):
                name = "mtvec" if register == _MTVEC else "stvec"
                yield warning(
                    "vector-base-misaligned",
                    f"{place.symbol.name} ({value & -2:#010x}) is written to {name}, but is not a multiple of 4",
                    f"{program.code_place(pc)} writes it, and the two low bits of {name} choose the mode",
                    help="put `.balign 4` before the handler, or give it __attribute__((aligned(4)))",
                )
                return


def _writes_of_trap_vector(program: Program) -> Iterator[int]:
    for area in program.code:
        for opening in _CSR_WRITES:
            offset = area.data.find(opening)
            while offset >= 0:
                if int.from_bytes(area.data[offset + 2 : offset + 4], "little") >> 4 in (_MTVEC, _STVEC):
                    yield area.vma + offset
                offset = area.data.find(opening, offset + 2)
