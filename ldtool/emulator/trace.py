"""Start-up as a story: reset, each block of RAM that is copied or cleared, the jump to RAM, and main.

Stores are gathered into runs of neighbouring addresses. A finished run is cut where sections end, and each piece is
told by what it holds: zeroes, bytes that the image has elsewhere, or something else. Watching stores is slow, so it
ends at main.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise

from ldtool.elf.file import Section
from ldtool.emulator.engine import Action, CodeHook
from ldtool.emulator.machine import Machine
from ldtool.emulator.memory import Bank
from ldtool.image.numbers import counted

_NEAR = 64  # an unrolled loop can store this far out of order, and a push this far below the stack pointer
_OPEN_RUNS = 4
_SMALLEST_TOLD = 16  # outside any section
_MOST_STORES = 4_000_000
_MOST_STORES_WITH_NO_MAIN = 200_000
_MOST_TOLD = 40  # from one reset


class _Run:
    def __init__(self, start: int, end: int, pc: int) -> None:
        self.start, self.end, self.pc = start, end, pc


class Tracer:
    def __init__(self, machine: Machine, tell: Callable[[str], None]) -> None:
        self._machine, self._tell, self._symbols = machine, tell, machine.symbols
        self._runs: list[_Run] = []
        self._stop_watching: Action | None = None
        self._inspect = machine.engine.inspect
        machine.engine.inspect = self._on_new_block
        self._mains = set()
        self._sections: list[Section] = []
        for program in self._symbols.programs:
            if program.index:
                if main := program.index.named("main"):
                    self._mains.add(program.move.forward(main.value))
                moved = program.move.forward
                self._sections += [
                    section._replace(header=section.header._replace(vma=moved(section.vma)), lma=moved(section.lma))
                    for section in program.index.sections
                ]
        for main_address in self._mains:
            machine.engine.hook_code(
                main_address, lambda address: None if address in self._mains_reached else self._at_main
            )
        machine.on_reset = self._at_reset
        self._at_reset()

    def end(self) -> None:
        self._close_runs()

    def _at_reset(self) -> None:
        machine, core = self._machine, self._machine.core
        self._close_runs()
        if bootstrap := machine.board.bootstrap:
            self._tell(
                f"the boot ROM copied {counted(bootstrap.length)} from {bootstrap.source} to {bootstrap.to:#010x}"
            )
        stack = f", with the stack at {machine.engine.get(core.SP):#010x}" if core.cpu.family == "cortex-m" else ""
        self._tell(f"reset: {core.cpu.name} starts {machine.reporter.here()}{stack}")
        self._banks_run = {self._bank_at(core.pc)}
        self._mains_reached: set[int] = set()
        self._stores = self._told = 0
        self._stack_top = 0
        self._stop_watching = self._stop_watching or machine.engine.hook_accesses(self._on_store, False, True)

    def _bank_at(self, address: int) -> Bank | None:
        found = self._machine.bus.locate(address)
        return found[0] if found else None

    def _on_new_block(self, start: int, size: int) -> Iterator[tuple[int, CodeHook]]:
        bank = self._bank_at(start)
        if bank and bank.is_ram and bank not in self._banks_run:
            self._banks_run.add(bank)
            self._close_runs()
            self._tell(f"jump to {bank.spec.name}: {self._symbols.describe(start)}")
        yield from self._inspect(start, size)

    def _at_main(self) -> None:
        machine = self._machine
        self._close_runs()
        self._tell(f"reached {self._symbols.describe(machine.core.pc)}, after {counted(machine.clock.now, 'cycle')}")
        self._mains_reached.add(machine.core.pc)
        if self._mains_reached == self._mains:  # a bootloader's main is not the end of the story
            self._end_watch()

    def _end_watch(self) -> None:
        self._close_runs()
        if self._stop_watching:
            self._stop_watching()
            self._stop_watching = None

    def _on_store(self, access: int, address: int, size: int, value: int) -> None:
        machine = self._machine
        self._stores += 1
        if self._stores == (_MOST_STORES if self._mains else _MOST_STORES_WITH_NO_MAIN):
            machine.core.between_blocks(self._end_watch)
        bank, sp = self._bank_at(address), machine.engine.get(machine.core.SP)
        if not 0 <= self._stack_top - sp < 1 << 12:
            self._stack_top = sp
        if not bank or not bank.is_ram or sp - _NEAR <= address < self._stack_top:
            return
        for run in self._runs:
            if run.start - _NEAR <= address <= run.end + _NEAR:
                is_rewritten = run.start + _NEAR < address < run.end - _NEAR
                if abs(machine.core.pc - run.pc) < 1 << 9 and not is_rewritten:
                    run.start, run.end = min(run.start, address), max(run.end, address + size)
                    return
                self._close_runs()
                break
        self._runs.append(_Run(address, address + size, machine.core.pc))
        if len(self._runs) > _OPEN_RUNS:
            self._narrate(self._runs.pop(0))

    def _close_runs(self) -> None:
        while self._runs:
            self._narrate(self._runs.pop(0))

    def _narrate(self, run: _Run) -> None:
        edges = {edge for section in self._sections for edge in (section.vma, section.vma + section.size)}
        cuts = sorted({run.start, run.end} | {edge for edge in edges if run.start < edge < run.end})
        for start, end in pairwise(cuts):
            section = next((section for section in self._sections if 0 <= start - section.vma < section.size), None)
            is_whole = section is not None and end - start >= min(section.size, _SMALLEST_TOLD) and start == section.vma
            if is_whole or end - start >= _SMALLEST_TOLD or not self._sections:
                for line in self._deeds(start, self._machine.bus.peek(start, end - start), section):
                    self._told += 1
                    if self._told <= _MOST_TOLD:
                        self._tell(f"{self._symbols.function_at(run.pc) or f'{run.pc:#010x}'} {line}")

    def _deeds(self, start: int, data: bytes, section: Section | None) -> Iterator[str]:
        name = f" ({section.name})" if section else ""
        source, count = self._source_of(start, data, section)
        if count:
            bank = self._machine.board.boot_bank
            origin = f"{bank.name} at {source:#x}" if bank.kind == "nand" else f"{source:#010x}"
            yield f"copied {counted(count)} from {origin} to {start:#010x}{name}"
        rest = data[count:]
        if rest and not any(rest):
            yield f"cleared {counted(len(rest))} at {start + count:#010x}{name}"
        elif len(rest) >= _SMALLEST_TOLD:
            yield f"wrote {counted(len(rest))} at {start + count:#010x}{name}"

    def _source_of(self, start: int, data: bytes, section: Section | None) -> tuple[int, int]:
        """Where the image has the first of these bytes, and how many of them."""
        if section and section.is_loaded and self._machine.board.boot_bank.kind != "nand":
            lma = section.lma + start - section.vma
            if lma != start and self._machine.bus.peek(lma, len(data)) == data:
                return lma, len(data)
        wanted = data.rstrip(b"\0")  # one loop can copy .data and the next clear .bss
        for program in self._symbols.programs if wanted and not (section and not section.is_loaded) else ():
            for address, block in program.image.blocks:
                if (at := block.rfind(wanted)) >= 0:
                    whole = (size for size in (len(data), len(block) - at) if block[at : at + size] == data[:size])
                    return address + at, next(whole, len(wanted))
        return 0, 0
