"""Variables that are read while they hold what start-up should have replaced.

Each byte of a section that needs copying or clearing is unwritten, wrongly filled, or in order. Only a read of a bad
byte is a finding, so it does not matter who prepares a section, or when. A byte is wrongly filled if one sweep
put the wrong thing in all of its section, and nothing has written it since.
"""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from ldtool.diagnostics import Finding
from ldtool.elf.file import Section, Symbol
from ldtool.emulator.cores.base import Fault
from ldtool.emulator.machine import Machine
from ldtool.emulator.memory import JUNK
from ldtool.emulator.report import Reporter
from ldtool.emulator.watch.layout import Layout, Read, end_of
from ldtool.emulator.watch.sweeps import Sweep
from ldtool.image.numbers import address_range, counted

_IN_ORDER, _UNWRITTEN, _MISFILLED = range(3)
_PATIENCE = 2000  # reads, before an early one is taken not to be part of a memory test
_NEAR = 16
_LARGEST_STRUCTURE = 4096
_JUNK_WORD = bytes([JUNK]) * 4
_JUNK_ADDRESS = int.from_bytes(_JUNK_WORD)


class _Shadow:
    def __init__(self, section: Section, promised: bytes, at_reset: bytes) -> None:
        self.section, self.promised, self.at_reset = section, promised, at_reset
        self.start, self.end = section.vma, end_of(section)
        self.states = bytearray([_UNWRITTEN]) * section.size
        self.first_sweep: Sweep | None = None
        self.misfilling = Finding("")


class _EarlyRead(NamedTuple):
    """One before main, or in a program that has none."""

    read: Read
    variable: range
    finding: Finding


class VariableWatch:
    def __init__(self, machine: Machine, layout: Layout) -> None:
        self.layout = layout
        self._machine, self._bus, self._symbols = machine, machine.bus, machine.symbols
        sections = sorted(layout.to_prepare, key=lambda section: section.vma)
        self._shadows = [_Shadow(each, layout.promised(each), layout.held(each)) for each in sections]
        self._starts = [section.vma for section in sections]
        self._is_in_main = False
        self._early: dict[int, _EarlyRead] = {}  # by the instruction that made it
        self._memory_tests: set[int] = set()
        self._patience = 0
        left = [each for each in set(layout.occupied) - set(sections) if not each.is_loaded]
        self._left_alone = range(min((each.vma for each in left), default=0), max(map(end_of, left), default=0))
        self._junk_read: Read | None = None
        if layout.main is not None:
            machine.engine.hook_code(layout.main, self._on_main)
        if layout.program is not machine.symbols.programs[0]:
            machine.engine.hook_code(layout.elf.header.entry & ~1, self._on_entry)

    def _on_entry(self, address: int) -> None:
        """What a bootloader has left in RAM is no better than junk."""
        self._shadows = [_Shadow(each.section, each.promised, self.layout.held(each.section)) for each in self._shadows]
        self._is_in_main = False

    def _on_main(self, address: int) -> None:
        self._is_in_main = True
        self._report_early_read()

    def _shadows_near(self, start: int, end: int) -> list[_Shadow]:
        """All that overlap a range or end at its start, and perhaps one before them."""
        return self._shadows[max(0, bisect_right(self._starts, start - 1) - 1) : bisect_right(self._starts, end - 1)]

    def _shadow_at(self, address: int) -> _Shadow:
        return self._shadows[bisect_right(self._starts, address) - 1]

    # Writes

    def note_written(self, address: int, size: int) -> None:
        for shadow in self._shadows_near(address, address + size):
            first, last = max(address, shadow.start), min(address + size, shadow.end)
            if first < last:
                shadow.states[first - shadow.start : last - shadow.start] = bytes(last - first)

    def on_write(self, address: int, size: int, value: int, sweep: Sweep) -> None:
        end = address + size
        for shadow in self._shadows_near(address, end):
            start = shadow.start
            if address > shadow.end or end <= start:
                continue
            if start <= address and end <= shadow.end:
                shadow.states[address - start : end - start] = bytes(size)
            else:
                self.note_written(address, size)
            if address < shadow.end and not shadow.first_sweep:
                shadow.first_sweep = sweep
            if self._is_in_main or sweep.start > start:
                continue
            if not shadow.section.is_loaded:
                if value and sweep.start < start and address < shadow.end:
                    self._check_overrun(shadow, address, _bytes_of(value, size), sweep)
            elif end >= shadow.end and (sweep is shadow.first_sweep or sweep.start < start or end > shadow.end):
                held = self._bus.peek(start, address - start) + _bytes_of(value, size)
                self._check_fill(shadow, held[: shadow.section.size], sweep)

    def _check_overrun(self, shadow: _Shadow, address: int, data: bytes, sweep: Sweep) -> None:
        for copied in (each.section for each in self._shadows if each.section.is_loaded):
            if (
                sweep.start <= copied.vma < address
                and self._bus.peek(copied.lma + address - copied.vma, len(data)) == data
            ):
                first = max(address, shadow.start) - shadow.start
                count = min(len(data), len(shadow.states) - first)
                shadow.states[first : first + count] = bytes([_MISFILLED]) * count
                shadow.misfilling = Finding(
                    f"the copy of {copied.name} ran on past its end, and over {shadow.section.name}",
                    (self._by(sweep, "copied"),),
                    help=f"copy only its {counted(copied.size)}: check the bounds and their unit",
                    name="data-overwritten",
                )

    def _check_fill(self, shadow: _Shadow, held: bytes, sweep: Sweep) -> None:
        section = shadow.section
        if held == shadow.promised or not any(shadow.promised):
            return
        if not any(held):
            message = f"start-up cleared {section.name}, which should hold its initial values"
            help = f"keep the cleared range off {section.name}, or clear first and copy afterwards"
            shadow.misfilling = Finding(message, (self._by(sweep, "cleared"),), help=help, name="data-overwritten")
        elif held == shadow.at_reset:
            help = f"copy from LOADADDR({section.name}) = {section.lma:#010x}, not from the run address"
            message = f"start-up filled {section.name} from RAM that nothing had written"
            shadow.misfilling = Finding(message, (self._by(sweep, "copied"),), help=help, name="data-wrong-source")
        elif (source := self._source_of(held, section)) is not None:
            there = [each.name for each in self.layout.loaded if 0 <= source - each.lma < each.size]
            shadow.misfilling = Finding(
                f"start-up copied {section.name} from {source:#010x}, but it is stored at {section.lma:#010x}",
                (
                    self._by(sweep, "copied"),
                    *(f"{source:#010x} is in {name}" for name in there if name != section.name),
                ),
                help=f"take the source from LOADADDR({section.name})",
                name="data-wrong-source",
            )
        else:
            return
        shadow.states[:] = bytes(_MISFILLED * (one != other) for one, other in zip(held, shadow.promised, strict=True))

    def _source_of(self, held: bytes, section: Section) -> int | None:
        """The nearest place to the load address that has these bytes."""
        image = self.layout.program.image
        stored = self._bus.peek(image.start, min(image.end - image.start, 1 << 24) + section.size + _LARGEST_STRUCTURE)
        at = max(0, section.lma - image.start)
        places = [place for place in (stored.find(held, at), stored.rfind(held, 0, at + len(held))) if place >= 0]
        return image.start + min(places, key=lambda place: abs(place - at)) if places else None

    def _by(self, sweep: Sweep, verb: str) -> str:
        return f"it was {verb} by {self._symbols.describe(sweep.pc)}"

    # Reads

    def on_read(self, address: int, size: int, pc: int) -> None:
        if self._early:
            self._follow_early_reads(address, pc)
        count = bisect_right(self._starts, address)
        if count and address < (shadow := self._shadows[count - 1]).end:
            offset = address - shadow.start
            if any(shadow.states[offset : offset + size]):
                self._on_bad_read(shadow, Read(address, size, self._machine.core.context), pc)
        elif address in self._left_alone and size >= 4 and self._bus.peek(address, 4) == _JUNK_WORD:
            self._junk_read = Read(address, size, self._machine.core.context)

    def _on_bad_read(self, shadow: _Shadow, read: Read, pc: int) -> None:
        if pc in self._early or pc in self._memory_tests:
            return
        offset = read.address - shadow.start
        if self._bus.peek(read.address, read.size) == shadow.promised[offset : offset + read.size]:
            return
        if not (finding := self.judge_read(read, self._machine.reporter)):
            return
        if self._is_in_main:
            self._machine.report(finding)
        elif finding.name not in self._machine.silenced:
            variable = self.layout.variable_at(read.address, read.size)
            extent = (
                range(variable.value, variable.value + variable.size)
                if variable
                else range(read.address, read.address + read.size)
            )
            self._early[pc], self._patience = _EarlyRead(read, extent, finding), _PATIENCE

    def _follow_early_reads(self, address: int, pc: int) -> None:
        """A memory test, or a scrub for ECC, reads everything in turn and writes it back."""
        early = self._early.get(pc)
        if early and early.read.address < address < early.variable.stop + _NEAR:
            self._patience = _PATIENCE
            if address >= early.variable.stop and self._is_written(early.read.address):
                self._memory_tests.add(pc)
                del self._early[pc]
        self._patience -= 1
        if not self._patience:
            self._report_early_read()

    def _is_written(self, address: int) -> bool:
        shadow = self._shadow_at(address)
        return shadow.states[address - shadow.start] == _IN_ORDER

    def _report_early_read(self) -> None:
        if finding := self.early_read():
            self._machine.report(finding)

    def early_read(self) -> Finding | None:
        early, self._early = self._early, {}
        if not early:
            return None
        read, _, finding = next(iter(early.values()))
        shadow = self._shadow_at(read.address)
        is_done = _UNWRITTEN not in shadow.states
        if finding.name not in ("data-not-copied", "bss-not-zeroed") or (self._is_in_main and not is_done):
            return finding
        message = f"{shadow.section.name} was read before start-up had {_deed(shadow.section)} it"
        return finding._replace(
            message=message, help="do that first, or keep earlier code off variables" if is_done else finding.help
        )

    def judge_read(self, read: Read, reporter: Reporter) -> Finding | None:
        """`reporter` is that of the machine which made the read."""
        shadow, variable = self._shadow_at(read.address), self.layout.variable_at(read.address, read.size)
        section, offset = shadow.section, read.address - shadow.start
        if not (variable or section.is_loaded) or not self.layout.owns(read.context.pc & ~1):
            return None
        size = min(read.size, variable.value + variable.size - read.address) if variable else read.size
        states, promised = shadow.states[offset : offset + size], shadow.promised[offset : offset + size]
        if _MISFILLED in states:
            notes = (*shadow.misfilling.notes, *self._reading(read, variable, reporter, ""))
            return shadow.misfilling._replace(notes=notes)
        if (
            _IN_ORDER in states
            or shadow.at_reset[offset : offset + size] == promised
            or not (variable or any(promised))
        ):
            return None
        notes = self._reading(read, variable, reporter, " before anything wrote it")
        return self._unprepared_section(shadow, offset)._replace(notes=notes)

    def _reading(self, read: Read, variable: Symbol | None, reporter: Reporter, when: str) -> tuple[str, ...]:
        place, *callers = reporter.backtrace(read.context)
        what = self._symbols.describe(read.address) if variable else f"{read.address:#010x}"
        return f"{what} was read {place}{when}", *callers

    def _unprepared_section(self, shadow: _Shadow, offset: int) -> Finding:
        section, states = shadow.section, shadow.states
        start = states.rfind(_IN_ORDER, 0, offset) + 1
        end = states.find(_IN_ORDER, offset) % (len(states) + 1)
        missed = address_range(section.vma + start, section.vma + end)
        was_begun = shadow.first_sweep and shadow.first_sweep.stores > 1 and shadow.first_sweep.start <= shadow.start
        if section.is_loaded:
            finding = not_copied(self._machine, section)
            part = f"start-up copied only part of {section.name}: not {missed}"
            return finding._replace(message=part) if was_begun else finding
        if was_begun:
            message = f"start-up cleared only part of {section.name}: not {missed}"
        else:
            message = f"{section.name} should start as zero, but start-up never cleared it"
        help = f"clear all {counted(section.size)} at {section.vma:#010x} before main"
        return Finding(message, help=help, name="bss-not-zeroed")

    # After a fault

    def runaway(self, sweep: Sweep) -> Finding | None:
        """For a sweep that ended in the fault."""
        for section in (shadow.section for shadow in self._shadows if shadow.start == sweep.start):
            if sweep.end > end_of(section) + _NEAR and sweep.stores > _NEAR and not self._is_in_main:
                step = (sweep.end - sweep.start) // sweep.stores
                verb = _deed(section)
                message = f"the loop that {verb} {section.name} never stopped, and ran off the end of memory"
                notes: tuple[str, ...] = (self._by(sweep, verb),)
                odd = [each for each in self.layout.labels(section) if (each.value - section.vma) % step]
                if odd:
                    notes += (f"{odd[-1].name} ({odd[-1].value:#010x}) is not a multiple of its step, {step}",)
                    return Finding(message, notes, help=f"put `. = ALIGN({step});` before it", name="range-misaligned")
                help = f"{section.name} ends at {end_of(section):#010x}: check the loop's bound"
                return Finding(message, notes, help=help, name="data-overwritten")
        return None

    def junk_pointer(self, fault: Fault) -> Finding | None:
        """For a fault at the address that junk makes, just after junk was read from a section that nothing prepares."""
        read = self._junk_read
        if not read or fault.address is None or abs(fault.address % (1 << 32) - _JUNK_ADDRESS) > _LARGEST_STRUCTURE:
            return None
        if not (variable := self.layout.object_at(read.address)):
            return None
        name = self.layout.index.sections_at(read.address)[0].name
        return Finding(
            f"a pointer in {name} was used, but nothing had written it",
            self._reading(read, variable, self._machine.reporter, ""),
            help=f"the image holds no initial values for {name}: set it first, or move it to .data",
            name="uninitialised-read",
        )


def _deed(section: Section) -> str:
    return "copied" if section.is_loaded else "cleared"


def _bytes_of(value: int, size: int) -> bytes:
    return value.to_bytes(8, "little")[:size]


def not_copied(machine: Machine, section: Section) -> Finding:
    bank = machine.board.bank_at(section.vma)
    name = section.name
    source = f"LOADADDR({name}) = {section.lma:#010x}" if section.lma != section.vma else "the image"
    return Finding(
        f"{name} runs in {bank.name if bank else 'RAM'}, but start-up never copied it there",
        help=f"copy {counted(section.size)} from {source} to {section.vma:#010x} before it is used",
        name="data-not-copied",
    )
