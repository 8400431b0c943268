"""Why the core started, or took an exception, somewhere other than where the program meant it to."""

from __future__ import annotations

from collections.abc import Iterator
from struct import unpack_from

from ldtool.diagnostics import Finding, nearest
from ldtool.elf import constants as c
from ldtool.elf.file import Symbol
from ldtool.emulator.cores.cortex_m import CortexM
from ldtool.emulator.cores.nvic import exception_name
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.watch.layout import Layout
from ldtool.emulator.watch.start_up import StartUpWatch

_TABLE_ALIGNMENT = 128
_SYSTEM_VECTORS = 16


def _starting_at(layout: Layout, address: int) -> Symbol | None:
    """The function or label there."""
    place = layout.index.at(address & ~1)
    return place.symbol if place and not place.offset and place.symbol.type != c.STT_OBJECT else None


def bad_start(machine: Machine, watches: list[StartUpWatch], outcome: Outcome) -> Finding | None:
    """For a run that never reached a main."""
    start = machine.firmware.start
    layout = next((each.layout for each in watches if each.layout.program is machine.symbols.programs[0]), None)
    if isinstance(machine.core, CortexM):
        if not layout:
            return _guess_base(machine, start) if outcome.fault else None
        is_there = layout.program.image.start == start or machine.symbols.locate(start)
        return _bad_table(machine, layout, start) if is_there and layout.is_trusted and not layout.shift else None
    if not layout or not layout.is_trusted:
        return None
    first, entry = machine.symbols.locate(start), _starting_at(layout, layout.elf.header.entry)
    if not first or not entry or first.place.symbol == entry or first.place.symbol.type == c.STT_NOTYPE:
        return None
    # Reset code that leads to the entry point has no frame, and a function with one needs a stack.
    context = outcome.fault.context if outcome.fault else machine.core.context
    if machine.bus.is_ram(context.sp - 1):
        return None
    return Finding(
        f"the image begins with {first.place.symbol.name}, and not with its entry point, {entry.name}",
        (f"the core starts at {start:#010x}; {entry.name} is at {entry.value:#010x}",),
        help=f"ENTRY does not move code: place the section of {entry.name} first, inside KEEP",
        name="entry-not-first",
    )


def _guess_base(machine: Machine, start: int) -> Finding | None:
    """With no ELF file: a plausible table whose handlers all lie in a stretch elsewhere, no larger than the image."""
    image = machine.symbols.programs[0].image
    stack, *handlers = unpack_from("<4I", machine.bus.peek(start, 16).ljust(16, b"\0"))
    handlers = [handler for handler in handlers if handler]
    if not machine.bus.is_ram(stack - 1) or not handlers or max(handlers) - min(handlers) > image.end - image.start:
        return None
    if image.start <= handlers[0] < image.end or not all(handler & 1 for handler in handlers):
        return None
    if (found := machine.bus.locate(handlers[0])) and machine.bus.peek(handlers[0], 4) != bytes([found[0].fill]) * 4:
        return None
    size = 1 << (image.end - image.start).bit_length()
    return Finding(
        f"the reset vector, {handlers[0]:#010x}, points outside the image, which is programmed at {image.start:#x}",
        (f"it seems to be linked for about {min(handlers) // size * size:#x}",),
        help="link it for where it is programmed, or --load it where it was linked for, with its bootloader",
        name="wrong-load-address",
    )


def _bad_table(machine: Machine, layout: Layout, start: int) -> Finding | None:
    stack, reset = (machine.bus.peek_number(start + offset, 4) for offset in (0, 4))
    if (target := _starting_at(layout, reset)) and (reset or machine.bus.is_ram(stack - 1)):
        return None if reset & 1 else _not_thumb("the reset vector", target)
    if reset & 1 and machine.bus.is_ram(stack - 1) and layout.index.section_at(reset):
        return None
    first = machine.symbols.locate(start)
    what = f"{first.place.symbol.name}, in {first.section.name}" if first else "something else"
    notes = (
        f"the core took its first two words for a stack pointer, {stack:#010x}, and a reset vector, {reset:#010x}",
    )
    for symbol, table in _tables(layout):
        words = unpack_from("<2I", table)
        if machine.bus.is_ram(words[0] - 1) and words[0] % 4 == 0 and words[1]:
            name = layout.index.sections_at(symbol.value)[0].name
            message = (
                f"the vector table, {symbol.name} in {name}, is at {symbol.value:#010x}; the image begins with {what}"
            )
            return Finding(message, notes, help=f"place {name} first", name="vector-table-misplaced")
    help = 'put the table first, inside KEEP(...), in a section with the flag "a"'
    return Finding(
        f"the image has no vector table: it begins with {what}", notes, help=help, name="vector-table-missing"
    )


def _not_thumb(vector: str, target: Symbol) -> Finding:
    help = f"put `.thumb_func` before {target.name}, or `.type {target.name}, %function`"
    return Finding(f"{vector}, {target.name}, lacks the Thumb bit", help=help, name="vector-not-thumb")


def _tables(layout: Layout) -> Iterator[tuple[Symbol, bytes]]:
    """Objects whose words after the first are all zero or Thumb functions."""
    for section in layout.loaded:
        stored = layout.promised(section)
        for symbol in layout.index.symbols_in(section):
            if symbol.type == c.STT_FUNC or symbol.value % 4 or 0 < symbol.size < 8:
                continue
            table = stored[symbol.value - section.vma :][: symbol.size or 16]
            entries = [word for word in unpack_from(f"<{min(len(table) // 4, _SYSTEM_VECTORS)}I", table)[1:7] if word]
            if len(table) >= 8 and any(table[4:]) and all(word & 1 and _starting_at(layout, word) for word in entries):
                yield symbol, table


def misaligned_base(machine: Machine) -> Finding | None:
    """Some RISC-V cores give the low bits of mtvec a meaning of their own, so there it must point at a symbol."""
    if not machine.core.vector_base_written:
        return None
    value, pc = machine.core.vector_base_written
    register, alignment = "VTOR", _TABLE_ALIGNMENT
    if machine.core.cpu.family == "riscv":
        register, alignment, value = "mtvec", 4, value & ~1
        location = machine.symbols.locate(value)
        if not location or location.place.offset:
            return None
    if not value % alignment:
        return None
    return Finding(
        f"{machine.symbols.describe(value)} was written to {register}, but is not a multiple of {alignment}",
        (f"it was written in {machine.symbols.function_at(pc) or hex(pc)}",),
        help=f"align it, with __attribute__((aligned({alignment}))) or `.balign {alignment}`",
        name="vector-base-misaligned",
    )


def wrong_handler(machine: Machine, layouts: list[Layout]) -> Finding | None:
    """For a run that ended in a handler, or for want of one."""
    core = machine.core
    if finding := misaligned_base(machine):
        return finding
    if not isinstance(core, CortexM) or not core.taken_numbers():
        return None
    number = core.taken_numbers()[0]
    return next(filter(None, (_wrong_vector(machine, core, layout, number) for layout in layouts)), None)


def _wrong_vector(machine: Machine, core: CortexM, layout: Layout, number: int) -> Finding | None:
    name, symbols = exception_name(number), machine.symbols
    vector = machine.bus.peek_number(core.vtor + 4 * number, 4)
    installed = _starting_at(layout, vector)
    if vector and installed and not vector & 1:
        return _not_thumb(f"the vector of {name}", installed)
    if core.handlers()[0].fault or not layout.owns(core.handlers()[0].interrupted.pc):
        return None
    in_use = machine.bus.locate(core.vtor)
    for symbol, table in _tables(layout):
        words = unpack_from(f"<{len(table) // 4}I", table)
        if len(words) < max(number + 1, _SYSTEM_VECTORS) or (words[0] and not machine.bus.is_ram(words[0] - 1)):
            continue
        wanted = words[number]
        is_table = symbol.value % _TABLE_ALIGNMENT == 0 and machine.bus.locate(symbol.value) != in_use
        if is_table and wanted != vector and words.count(wanted) == 1 and _starting_at(layout, wanted) and wanted:
            return Finding(
                f"{name} went through the table at VTOR = {core.vtor:#010x}, and not through {symbol.name}",
                (
                    f"that sent it to {symbols.describe(vector & ~1)}",
                    f"{symbols.describe(symbol.value)} has {symbols.describe(wanted & ~1)} for it",
                ),
                help=f"write {symbol.value:#010x} to VTOR (0xe000ed08) before enabling interrupts",
                name="vector-base-not-set",
            )
    return _near_miss(layout, name, installed) if installed else None


def _near_miss(layout: Layout, name: str, default: Symbol) -> Finding | None:
    """A function that is called almost what one of the default handler's weak aliases is."""
    functions = [
        each for section in layout.loaded for each in layout.index.symbols_in(section) if each.type == c.STT_FUNC
    ]
    aliases = [each.name for each in functions if each.value == default.value and each.binding == c.STB_WEAK]
    tabled = {table[at : at + 4] for _, table in _tables(layout) for at in range(0, len(table), 4)}
    for function in functions:
        if function.binding == c.STB_GLOBAL and (function.value | 1).to_bytes(4, "little") not in tabled:
            mangled = [alias for alias in aliases if function.name == f"_Z{len(alias)}{alias}v"]
            if alias := mangled[0] if mangled else nearest(function.name, aliases, 0.95):
                return Finding(
                    f"{name} went to {default.name}: the vector table asks for {alias}, not {function.name}",
                    help='declare it extern "C"' if mangled else f"rename it {alias}",
                    name="handler-not-installed",
                )
    return None
