"""Working back from a run that has failed to the mistake behind it, from what the stopped machine shows."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.file import ABSOLUTE
from ldtool.emulator.cores.base import Fault
from ldtool.emulator.machine import Machine
from ldtool.emulator.outcome import Outcome
from ldtool.emulator.watch import vectors
from ldtool.emulator.watch.layout import Layout
from ldtool.emulator.watch.placement import is_left_out, left_out, misplaced
from ldtool.emulator.watch.stack import MORE_ROOM
from ldtool.emulator.watch.start_up import StartUpWatch
from ldtool.emulator.watch.variables import not_copied
from ldtool.image.numbers import counted

_PUSH, _FRAME = 128, 4096  # how far below and above the stack pointer a function's own accesses lie
_GP_REACH = 2048
_LARGEST_SIZE = 1 << 22


def causes_of(machine: Machine, watches: list[StartUpWatch], outcome: Outcome) -> list[Finding | None]:
    has_crashed = outcome.reason == "fault"
    handlers = machine.core.handlers()
    faults = list(
        dict.fromkeys(filter(None, (outcome.fault, *(each.fault for each in handlers), machine.core.last_fault)))
    )
    for watch in watches:
        layout = watch.layout
        if has_crashed and layout.is_misplaced() and not _got_to_main(machine, outcome):
            return [misplaced(layout)]
    if not any(watch.stack_at_main for watch in watches) and (finding := vectors.bad_start(machine, watches, outcome)):
        return [finding]
    if not has_crashed:
        return [vectors.misaligned_base(machine)]
    found = (each for fault in faults if outcome.fault for each in _explain(machine, watches, fault))
    return [next(filter(None, found), None) or vectors.wrong_handler(machine, [watch.layout for watch in watches])]


def _got_to_main(machine: Machine, outcome: Outcome) -> bool:
    """As position-independent code does, wherever it is."""
    context = outcome.fault.context if outcome.fault else machine.core.context
    return any(machine.symbols.function_at(each.pc) == "main" for each in machine.reporter.unwinder.walk(context))


def _explain(machine: Machine, watches: list[StartUpWatch], fault: Fault) -> Iterator[Finding | None]:
    if fault.address is None:
        return
    if fault.check in ("bad-access", "bad-stack"):
        yield _bad_stack(machine, watches, fault, fault.address)
        yield _gp_not_set(machine, fault, fault.address)
    for watch in watches:
        yield _in_section(machine, watch, fault, fault.address)


def _distance(machine: Machine, address: int, base: int) -> int:
    half = 1 << machine.core.cpu.bits - 1
    return (address - base + half) % (2 * half) - half


def _bad_stack(machine: Machine, watches: list[StartUpWatch], fault: Fault, address: int) -> Finding | None:
    bus, sp, cpu = machine.bus, fault.context.sp, machine.core.cpu
    frames = list(machine.reporter.unwinder.walk(fault.context))
    is_near = -_PUSH <= _distance(machine, address, sp) < _FRAME
    is_to_stack = fault.check == "bad-stack" or sp <= address < frames[0].top or (is_near and _uses_sp(machine, fault))
    if not is_to_stack or bus.is_ram(address):
        return None
    top = frames[-1].top % (1 << cpu.bits)
    if not top and cpu.family != "cortex-m":
        who = machine.symbols.function_at(fault.pc) or "the code"
        whose = f"the sp of {fault.mode} mode" if fault.mode else "sp"
        help = "each mode has its own sp: at reset, enter this one with `msr cpsr_c` and load it"
        return Finding(
            f"{who} used {whose}, which nothing had set",
            tuple(machine.reporter.backtrace(fault.context)),
            help=help if fault.mode not in ("", "Supervisor") else "load sp before any C code runs",
            name="stack-not-set",
        )
    if (found := bus.locate(top - 1)) and found[0].is_ram:
        bank = found[0].spec
        if address >= bank.origin:
            return None
        message = f"the stack ran off the bottom of {bank.name}, after {counted(top - bank.origin)}"
        return Finding(message, help=MORE_ROOM, name="stack-overflow")
    names = [name for watch in watches for name in watch.layout.names_of_stack(top)]
    rams = ", ".join(str(bank) for bank in machine.board.banks if bank.kind == "ram")
    return Finding(
        f"the stack starts at {f'{names[0]} = ' if names else ''}{top:#010x}, with no RAM below it",
        (f"the board has {rams}",),
        help="start it at the end of a bank, ORIGIN + LENGTH, and check that MEMORY matches the chip",
        name="stack-outside-ram",
    )


def _uses_sp(machine: Machine, fault: Fault) -> bool:
    """A null pointer is near an unset stack pointer too."""
    word, family = machine.bus.peek_number(fault.pc, 4), machine.core.cpu.family
    if family == "riscv":
        return word >> 15 & 31 == 2 if word & 3 == 3 else word & 3 == 2
    if family == "arm" and not fault.context.pc & 1:
        return word >> 16 & 15 == 13
    return word & 15 == 13 if word & 0xFFFF >= 0xE800 else word >> 12 & 15 in (0x9, 0xB)


def _gp_not_set(machine: Machine, fault: Fault, address: int) -> Finding | None:
    word = machine.bus.peek_number(fault.pc, 4)
    if machine.core.cpu.family != "riscv" or not -_GP_REACH <= _distance(machine, address, 0) < _GP_REACH:
        return None
    gp = next(register for register in machine.core.visible if register.name == "gp")
    wanted = machine.symbols.find("__global_pointer$")  # the ABI's name
    is_relative = word & 3 == 3 and word >> 15 & 31 == 3
    if machine.engine.get(gp.number) or not wanted:
        return None
    target = machine.symbols.locate(wanted.value + _distance(machine, address, 0))
    if not is_relative and not (target and not machine.bus.locate(address) and address >> 31):
        return None
    return Finding(
        "code reaches its variables through gp, but nothing has loaded __global_pointer$ into it",
        (f"it wanted {target.place}, in {target.section.name}",) if target else (),
        help="begin with `la gp, __global_pointer$`, under `.option norelax`",
        name="gp-not-set",
    )


def _in_section(machine: Machine, watch: StartUpWatch, fault: Fault, address: int) -> Finding | None:
    layout, bank = watch.layout, machine.board.bank_at(address)
    section = layout.index.section_at(address)
    if not layout.is_trusted:
        return None
    if not section:
        return None if bank or fault.check != "bad-access" else _size_read_as_value(layout, address)
    place = layout.index.at(address, section)
    what = f"{address:#010x} is {place or 'there'}"
    if layout.is_misplaced():
        return misplaced(layout)
    if section.is_loaded and is_left_out(layout, section):
        return left_out(layout, section)
    if not bank:
        message = f"{section.name} runs at {section.vma:#010x}, and the board has no memory at {address:#010x}"
        return Finding(message, (what,), help="make MEMORY in the script match the chip", name="outside-memory")
    if fault.check == "bad-jump" and machine.bus.is_ram(address) and "power-up" in fault.what:
        return _not_there_yet(machine, watch, address)
    if fault.check == "bad-access" and bank.kind == "rom" and section.header.flags & c.SHF_WRITE:
        help = f"run {section.name} in RAM, with `> RAM AT> {bank.name}`, and copy it at start-up"
        message = f"{section.name} holds variables, but it is in {bank.name}, which is read-only"
        return Finding(message, (what,), help=help, name="writable-in-rom")
    return None


def _size_read_as_value(layout: Layout, address: int) -> Finding | None:
    for symbol in layout.elf.symbols() if 0 < address < _LARGEST_SIZE else ():
        if (symbol.value, symbol.section, symbol.type) == (address, ABSOLUTE, c.STT_NOTYPE) and symbol.binding:
            message = f"{symbol.name} was used as a variable, but the script makes it the number {address:#x}"
            return Finding(message, help=f"take its address: (uintptr_t)&{symbol.name}", name="symbol-read-as-value")
    return None


def _not_there_yet(machine: Machine, watch: StartUpWatch, address: int) -> Finding | None:
    layout = watch.layout
    sections = [section for section in layout.index.sections_at(address) if section.is_loaded]
    if not sections:
        return None
    names = [f"{layout.index.at(address, each) or 'code'} in {each.name}" for each in sections[:3]]
    finding = not_copied(machine, sections[0])._replace(notes=(f"the jump was to {' or '.join(names)}",))
    if len(sections) > 1:
        return finding._replace(
            message="a call was made into an overlay before any was loaded", name="overlay-not-resident"
        )
    if layout.main is not None and watch.stack_at_main is None:
        message = f"start-up jumped into {sections[0].name} before it had copied it to its run address"
        return finding._replace(message=message, name="run-before-copy")
    return finding
