"""The watch that every run gets. It must cost nothing when all is well.

It has a hook on `main` and on each constructor. At `main` it compares RAM with the ELF file. A difference proves
nothing, since constructors change variables and a program may prepare a buffer itself later on. So what looks wrong is
only watched, for a while. If it is read before it is written, a replay of start-up gives the verdict.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.file import Section
from ldtool.emulator.engine import WRITE, Action
from ldtool.emulator.machine import Machine
from ldtool.emulator.watch.layout import Layout, Read, end_of

_MOST_ACCESSES = 20_000  # watched after main
_MOST_CYCLES = 30_000_000
_PADDING = 8
_UNTOUCHED = 1024  # bytes between the variables and the stack that show they never met
_STRIDE = 16 << 10
_TOOLCHAINS_OWN = ("frame_dummy", "register_fini")  # constructors that firmware does well without


class StartUpWatch:
    def __init__(self, machine: Machine, layout: Layout, confirm: Callable[[Layout, Read], Finding | None]) -> None:
        """`confirm` says what start-up did wrong to the bytes of a read, if anything."""
        self.layout = layout
        self.stack_at_main: int | None = None
        self._machine, self._bus, self._confirm = machine, machine.bus, confirm
        self._stack_at_reset = machine.core.context.sp
        self._doubts: list[tuple[int, bytes]] = []  # and what was there at main
        self._touched: set[int] = set()
        self._first_reads: list[Read] = []
        self._accesses = self._expiry = 0
        self._unhook: Action | None = None
        self._constructors = dict(self._list_constructors())
        for address in self._constructors:
            machine.engine.hook_code(address, self._on_constructor)
        if layout.main is not None:
            machine.engine.hook_code(layout.main, self._on_main)

    # Constructors

    def _list_constructors(self) -> Iterator[tuple[int, Section]]:
        size = self.layout.elf.width.word_size
        for section in self.layout.loaded:
            if section.header.type in (c.SHT_INIT_ARRAY, c.SHT_PREINIT_ARRAY):
                table = self.layout.promised(section)
                for at in range(0, len(table), size):
                    yield int.from_bytes(table[at : at + size], "little") & ~1, section

    def _on_constructor(self, address: int) -> None:
        self._constructors.pop(address, None)

    def constructors_not_run(self) -> Finding | None:
        """For a run that is over."""
        layout, symbols = self.layout, self._machine.symbols
        if not self._constructors or layout.shift or layout.elf.header.type != c.ET_EXEC or not layout.is_trusted:
            return None
        missed = [
            address
            for address in self._constructors
            if (place := layout.index.at(address)) and not place.offset and place.symbol.name not in _TOOLCHAINS_OWN
        ]
        if not missed:
            return None
        name, others = self._constructors[missed[0]].name, len(missed) - 1
        return Finding(
            f"the program ran, but a constructor in {name} never did",
            (f"it is {symbols.describe(missed[0])}{f', and there are {others} more' * bool(others)}",),
            help=f"call each entry of {name} before main, as __libc_init_array does; check its bounds too",
            name="constructors-not-run",
        )

    # Variables

    def _on_main(self, address: int) -> Action | None:
        if self.stack_at_main is not None:
            return None
        self.stack_at_main = self._machine.core.context.sp
        self._doubts = [(doubt.start, self._bus.peek(doubt.start, len(doubt))) for doubt in self.doubts()]
        return self._watch if self._doubts else None

    def doubts(self) -> list[range]:
        return [doubt for section in self.layout.to_prepare for doubt in self._doubts_in(section)]

    def _doubts_in(self, section: Section) -> Iterator[range]:
        layout = self.layout
        held, promised = layout.held(section), layout.promised(section)
        found = self._bus.locate(section.vma)
        if held == promised or not found:
            return
        if self._is_misfilled(section, held):
            yield range(section.vma, end_of(section))
        junk = bytes([found[0].fill])
        shortest = junk * min(2, section.size)
        if shortest not in held:
            return
        for match in re.finditer(re.escape(shortest) + b"+", held):
            start, end = section.vma + match.start(), section.vma + match.end()
            if match[0] != promised[match.start() : match.end()] and self._matters(section, start, end):
                yield range(start, end)

    def _is_misfilled(self, section: Section, held: bytes) -> bool:
        """Whether it looks cleared in place of copied, copied from elsewhere, or run over by the copy before it."""
        layout = self.layout
        if section.is_loaded:
            known = held.rstrip(b"\xff")  # a copy may run on into erased flash
            return not any(held) or any(known in data for _, data in layout.program.image.blocks)
        before = (each for each in layout.to_prepare if each.is_loaded and 0 <= section.vma - end_of(each) < _PADDING)
        return any(held[:4]) and any(
            self._bus.peek(each.lma + section.vma - each.vma, 4) == held[:4] for each in before
        )

    def _matters(self, section: Section, start: int, end: int) -> bool:
        """Only variables do, and not in a part of .bss that the script fences off with a symbol."""
        layout = self.layout
        inside = layout.objects[max(0, layout.objects_up_to(start) - 1) : layout.objects_up_to(end - 1)]
        if not any(each.type == c.STT_OBJECT and each.value + each.size > start for each in inside):
            return False
        if section.is_loaded:
            return True
        fences = [label.value for label in layout.labels(section) if section.vma < label.value < end_of(section)]
        return not any(abs(fence - edge) < 4 for fence in fences for edge in (start, end))

    def _watch(self) -> None:
        machine = self._machine
        span = range(min(self._doubts)[0], max(start + len(held) for start, held in self._doubts))
        self._unhook = machine.engine.hook_accesses(self._on_access, True, True, span)
        self._expiry = machine.clock.now + _MOST_CYCLES
        machine.after_slice.append(self._check_expiry)

    def _check_expiry(self) -> None:
        if self._unhook and self._machine.clock.now >= self._expiry:
            self._unhook()
            self._unhook = None

    def _on_access(self, access: int, address: int, size: int, value: int) -> None:
        machine = self._machine
        self._accesses += 1
        if self._accesses == _MOST_ACCESSES:
            self._expiry = 0
            machine.core.between_blocks(self._check_expiry)
        if address in self._touched:
            return
        for start, held in self._doubts:
            if 0 <= address - start < len(held):
                self._touched.update(range(address, address + size))
                if access != WRITE and held.startswith(self._bus.peek(address, 1), address - start):
                    self._first_reads.append(Read(address, size, machine.core.context))
                    machine.core.between_blocks(self._report)
                return

    def _report(self) -> None:
        if finding := self.bad_read():
            self._machine.report(finding)

    def bad_read(self) -> Finding | None:
        """Of the reads of doubted memory that have not been looked into."""
        reads, self._first_reads = self._first_reads, []
        return next(filter(None, (self._confirm(self.layout, read) for read in reads)), None)

    # When a run has passed

    def is_suspicious(self) -> bool:
        """Whether it deserves a replay all the same."""
        is_skewed = self._machine.core.cpu.family == "arm" and any(
            each.is_loaded and (each.lma - each.vma) % 4 for each in self.layout.to_prepare
        )
        if self.stack_at_main is None:
            if self.layout.program is not self._machine.symbols.programs[0]:
                return False  # it may never have been started
            if self.doubts():
                return True
        return is_skewed or self._is_stack_room_used_up()

    def stack_floor(self) -> int | None:
        """The end of the variables below the first stack, unless that stack is itself among them."""
        top = self.stack_at_main or self._stack_at_reset or self._machine.core.context.sp
        found = self._bus.locate(top - 1)
        below = [end_of(each) for each in self.layout.occupied if found and found[0].spec.origin <= each.vma < top]
        return max(below) if below and max(below) < top else None

    def _is_stack_room_used_up(self) -> bool:
        """Room that was never used still holds junk, or whatever the firmware painted it with."""
        top, floor = self.stack_at_main or self._stack_at_reset, self.stack_floor()
        if not top or floor is None:
            return False
        length = min(_UNTOUCHED, (top - floor) // 16 * 4)
        for start in range(floor + -floor % 4, top, _STRIDE):
            room = self._bus.peek(start, min(_STRIDE + length, top - start))
            samples = (room[at : at + length] for at in range(0, len(room) - length + 1, length // 2 or 1))
            if any(sample[4:] == sample[:-4] for sample in samples):
                return False
        return True
