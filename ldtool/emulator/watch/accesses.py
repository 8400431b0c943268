"""Single accesses that the engine runs without complaint, and a real board does not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.file import Section
from ldtool.emulator.cores import thumb
from ldtool.emulator.engine import WRITE
from ldtool.emulator.machine import Machine
from ldtool.emulator.watch.layout import Layout
from ldtool.emulator.watch.placement import is_left_out, left_out, misplaced


def _access(machine: Machine, address: int, verb: str) -> tuple[str, ...]:
    place, *callers = machine.reporter.backtrace(machine.core.context)
    return f"{machine.symbols.describe(address)} was {verb} {place}", *callers


def misaligned(machine: Machine, access: int, address: int, size: int) -> Finding | None:
    core, cpu = machine.core, machine.core.cpu
    if not address % min(size, 4) or core.traps_unaligned or cpu.architecture == "armv6-m" or cpu.family == "riscv":
        return None
    if cpu.family == "arm":
        effect = "ignores the low bits of the address" if access == WRITE or size == 2 else "rotates the word below it"
    elif thumb.needs_alignment(next(thumb.instructions(0, machine.bus.peek(core.pc, 4)))[1]):
        effect = "faults, since the instruction moves several words"
    else:
        return None
    what, help = "write to" if access == WRITE else "read from", "align the data, or reach it with memcpy"
    for program in machine.symbols.programs:
        for section in program.index.sections if program.index else ():
            if section.lma == address != section.vma:
                help = f"{section.name} is stored there: end the section before it with `. = ALIGN(4);`"
    notes = _access(machine, address, "written" if access == WRITE else "read")
    return Finding(
        f"unaligned {what} {address:#010x}: a real {cpu.name} {effect}", notes, help=help, name="unaligned-access"
    )


def write_to_rom(machine: Machine, address: int) -> Finding | None:
    """For a ROM that ignores writes."""
    location, bank = machine.symbols.locate(address), machine.board.bank_at(address)
    if not location or not bank or location.place.symbol.type != c.STT_OBJECT:
        return None
    name = location.section.name
    return Finding(
        f"a variable in {name} was written, but that is in {bank.name}, where a write has no effect",
        _access(machine, address, "written"),
        help=f"run {name} in RAM, with `> RAM AT> {bank.name}`, and copy it at start-up",
        name="writable-in-rom",
    )


def missing_from_image(machine: Machine, layout: Layout) -> Iterator[tuple[range, Callable[[int], Finding | None]]]:
    """Where the program expects stored bytes that are not there, and what to say of a read."""

    def explain(section: Section, address: int) -> Finding | None:
        if not layout.owns(machine.core.pc):
            return None
        if not is_left_out(layout, section):
            image = layout.program.image
            if image.start <= address < image.end or not layout.is_misplaced():
                return None
        finding = left_out(layout, section) if is_left_out(layout, section) else misplaced(layout)
        return finding._replace(notes=(*finding.notes, *_access(machine, address, "read")))

    for section in layout.loaded:
        if is_left_out(layout, section) or layout.shift:
            is_in_place = section.lma == section.vma
            if not is_in_place or not machine.bus.is_ram(section.vma):
                yield range(section.lma, section.lma + section.size), partial(explain, section)
