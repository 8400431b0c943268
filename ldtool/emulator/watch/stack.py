"""The stack meeting what it should not: variables, or the heap.

Stacks are often arrays, and a kernel moves between them, so a stack pointer inside a variable proves nothing. What does
is a chain of frames that runs from above a variable down into it. Nor is there any telling what is heap. There are
only stores below the stack pointer: if the stack later grows over one and it is then read back, or if a loop's stores
cross it into live frames which are then read, data has been lost.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import chain
from typing import NamedTuple

from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.file import Symbol
from ldtool.emulator.cores.base import Context
from ldtool.emulator.machine import Machine
from ldtool.emulator.watch.layout import Layout
from ldtool.emulator.watch.sweeps import Sweep
from ldtool.image.numbers import counted

_PUSH = 128  # a push stores this far below the stack pointer before it moves it
_SLACK = 32  # a stack in an array may start a little above it
_FRAME = 4096  # stores this far above the stack pointer may be to the current frame
_ALL_FRAMES = 1 << 16
_LONGEST_STRIDE, _FEWEST_STEPS = 256, 4
_EVERYWHERE = 1 << 64
MORE_ROOM = "give the stack more room, or use less: look for deep recursion and large local arrays"


class _Clash(NamedTuple):
    sweep: Sweep  # the stores below the stack pointer
    backtrace: list[str]  # of the stack's growth over them


class _March:
    """The stores that one instruction makes near the stack pointer, in short strides either way."""

    def __init__(self, sp: int, address: int, origin: int) -> None:
        self.sp, self.origin = sp, origin
        self.last = self.lowest = address
        self.steps = 0
        self.above: set[int] = set()  # words at or above the stack pointer


class StackWatch:
    def __init__(self, machine: Machine, layouts: list[Layout]) -> None:
        self._machine, self._layouts, self._symbols = machine, layouts, machine.symbols
        self._edges = sorted({edge for layout in layouts for each in layout.objects for edge in _extent(each)})
        self.misalignment: Finding | None = None  # many programs get away with it
        self._pc = self._sp = self._floor = 0
        self._ceiling = -1
        self.forget()
        for layout in layouts:
            if layout.main is not None:
                machine.engine.hook_code(layout.main, self._on_main)

    def forget(self) -> None:
        """After accesses that were not seen."""
        self._below: dict[int, Sweep] = {}  # words stored below the stack pointer
        self._lost: dict[int, _Clash] = {}  # those of them that the stack has overwritten
        self._grown: dict[int, list[str]] = {}  # by such a store's stack pointer: how that stack got here, if it did
        self._marches: dict[int, _March] = {}  # by instruction
        self._crossing: tuple[_March, int, list[str]] | None = None  # with its instruction and backtrace
        self._frames = range(0)  # that it ran into
        self._clobbered: set[int] = set()

    def _on_main(self, address: int) -> None:
        core = self._machine.core
        context, alignment = core.context, 4 if "e" in core.cpu.extensions else 8
        if context.sp % alignment:
            top = max(each.top for each in self._machine.reporter.unwinder.walk(context))
            names = [f" ({name})" for layout in self._layouts for name in layout.names_of_stack(top)]
            self.misalignment = Finding(
                f"main was entered with the stack pointer {context.sp:#010x}, which is not a multiple of {alignment}",
                ("the compiler relies on that, as for 64-bit arguments to printf",),
                help=f"start the stack{''.join(names[:1])} on a multiple of {alignment}",
                name="stack-misaligned",
            )

    # Into variables

    def follow(self, pc: int, sp: int) -> None:
        """At each access."""
        if not self._floor <= sp < self._ceiling:
            self._on_move(sp)
        self._pc, self._sp = pc, sp

    def _on_move(self, sp: int) -> None:
        """The stack pointer has passed the edge of a variable."""
        if sp < self._floor:
            for layout in self._layouts:
                if finding := self._overflow(layout, sp, self._sp):
                    self._machine.report(finding)
        count = bisect_right(self._edges, sp)
        self._floor = self._edges[count - 1] if count else 0
        self._ceiling = self._edges[count] if count < len(self._edges) else _EVERYWHERE

    def _overflow(self, layout: Layout, sp: int, earlier_sp: int) -> Finding | None:
        count = layout.objects_up_to(earlier_sp - 1)
        victim = next(
            (each for each in layout.objects[max(0, count - 2) : count][::-1] if _extent(each)[1] <= earlier_sp), None
        )
        context = self._machine.core.context
        if not victim or sp >= (end := _extent(victim)[1]) or not self._has_grown(context, earlier_sp, end):
            return None
        section = layout.index.sections_at(victim.value)[0]
        if not layout.owns(context.pc & ~1) or section in layout.overlays:
            return None
        place, *callers = self._machine.reporter.backtrace(context)
        home = layout.object_at(earlier_sp)
        kind = "variable" if victim.type == c.STT_OBJECT else "function"
        return Finding(
            f"the stack{f' in {home.name}' if home else ''} grew into the {kind} {victim.name}, in {section.name}",
            (
                f"{self._symbols.describe(victim.value)} ends at {end:#010x}",
                f"sp reached {sp:#010x}, {counted(end - sp)} lower, {place}",
                *callers,
            ),
            help=MORE_ROOM,
            name="stack-overflow",
        )

    def _has_grown(self, context: Context, earlier_sp: int, end: int) -> bool:
        """Whether this is the stack that was at `earlier_sp`, and it has frames well above `end`."""
        is_same = False
        for depth, frame in enumerate(self._machine.reporter.unwinder.walk(context)):
            is_same |= frame.top >= earlier_sp
            if frame.is_dynamic:
                return is_same or (
                    not depth and self._symbols.function_at(self._pc) == self._symbols.function_at(frame.pc)
                )
            if is_same and frame.top >= end + _SLACK:
                return True
        return False

    # Against the heap

    def on_write(self, address: int, size: int, sp: int, sweep: Sweep) -> None:
        word = address & ~3
        if address < sp - _PUSH:
            if address >= self._floor:
                above = self._below.get(word + 4)
                sweep.is_paint |= address >= sp - 2 * _PUSH or bool(above and above.is_paint and above.pc == sweep.pc)
                self._below[word] = sweep
                self._lost.pop(word, None)
        else:
            self._clobbered.discard(word)
            if address < sp + _FRAME and (earlier := self._below.pop(word, None)):
                self._on_growth(word, earlier)
        if -_FRAME < address - sp < _ALL_FRAMES:
            self._follow_march(address, size, sp, sweep)

    def _follow_march(self, address: int, size: int, sp: int, sweep: Sweep) -> None:
        march = self._marches.get(self._pc)
        if not march or march.sp != sp or not 0 < abs(address - march.last) <= _LONGEST_STRIDE:
            march = self._marches[self._pc] = _March(sp, address, sweep.start)
        march.last, march.lowest, march.steps = address, min(address, march.lowest), march.steps + 1
        if address >= sp:
            march.above.update(range(address & ~3, address + size, 4))
        is_from_below = march.lowest < sp - _PUSH or march.lowest == self._floor < sp
        if is_from_below and march.above and march.steps >= _FEWEST_STEPS:
            self._on_crossing(march)

    def _on_crossing(self, march: _March) -> None:
        if not self._crossing or self._crossing[0].sp != march.sp:
            reporter, context = self._machine.reporter, self._machine.core.context
            self._frames = range(context.sp, max(each.top for each in reporter.unwinder.walk(context)))
            self._crossing = march, self._pc, reporter.backtrace(context) if self._frames else []
            self._clobbered = set()
        self._clobbered.update(word for word in march.above if word in self._frames)
        march.above.clear()

    def _on_growth(self, word: int, sweep: Sweep) -> None:
        if sweep.is_paint:
            return
        if sweep.sp not in self._grown:
            context = self._machine.core.context
            is_same_stack = any(each.top >= sweep.sp for each in self._machine.reporter.unwinder.walk(context))
            self._grown[sweep.sp] = self._machine.reporter.backtrace(context) if is_same_stack else []
        if self._grown[sweep.sp]:
            self._lost[word] = _Clash(sweep, self._grown[sweep.sp])

    def on_read(self, address: int, sp: int) -> None:
        word = address & ~3
        if word in self._clobbered and address >= sp and (finding := self.overwritten()):
            self._machine.report(finding)
        if word in self._lost and address < sp:
            sweep, (place, *callers) = self._lost.pop(word)
            notes = (
                f"{address:#010x} was written by {self._symbols.describe(sweep.pc)}",
                f"the stack then grew over it {place}",
                *callers,
                f"it was read back {self._machine.reporter.here()}",
            )
            help = "limit the heap so that it leaves the stack room enough, or use less of either"
            self._machine.report(Finding("the stack grew into the heap", notes, help=help, name="stack-meets-heap"))

    def overwritten(self) -> Finding | None:
        if not self._crossing or not self._clobbered:
            return None
        march, pc, backtrace = self._crossing
        self._clobbered = set()
        who = self._symbols.function_at(pc) or "a loop"
        notes = (f"its stores, from {march.origin:#010x} on, crossed sp = {march.sp:#010x}", *backtrace)
        swept = chain.from_iterable(layout.to_prepare for layout in self._layouts)
        if section := next((each for each in swept if each.vma == march.origin), None):
            message = f"{who} ran on from {section.name} over the stack that it was using"
            help = "keep the stack out of the range that start-up copies or clears"
            return Finding(message, notes, help=help, name="stack-cleared")
        variables = (layout.object_at(march.sp) for layout in self._layouts)
        if variable := next(filter(None, variables), None):
            message = f"the stack lies on top of {self._symbols.describe(variable.value)}, and {who} wrote over it"
            help = "start the stack clear of every variable: look for regions in MEMORY that overlap"
            return Finding(message, notes, help=help, name="stack-overlaps-data")
        help = "a block of the heap overlaps the stack: make the allocator refuse to grow that far, or check the length"
        return Finding(f"{who} wrote over the live frames of the stack", notes, help=help, name="stack-meets-heap")


def _extent(symbol: Symbol) -> tuple[int, int]:
    return symbol.value, symbol.value + symbol.size
