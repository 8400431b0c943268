"""Where a program starts, and what its trace shows it copying and clearing."""

from __future__ import annotations

from collections.abc import Iterable

from ldtool.checks.program import ALIAS_STEP, Area, Program
from ldtool.checks.trace.machine import Machine, Write

_FIRST_LOOK, _STRIDE = 16, 100  # instructions before a look at whether anything is still in question
_FEWEST_STEPS, _MOST_STEPS = 300, 1500
_BYTES_A_STEP = 100  # a larger program, which takes longer to link, is followed further
_MOST_DOUBTS = 6
_SETTLING = 30  # a run of writes may have gone on if the trace broke off within this many steps of it
RESERVED_VECTORS = (7, 8, 9, 10, 13)  # vendors keep checksums and lengths there


class VectorTable:
    """A Cortex-M's."""

    def __init__(self, area: Area, offset: int) -> None:
        self.area, self.offset = area, offset
        self.vma, self.lma = area.vma + offset, area.lma + offset
        data = area.data[offset : offset + 2048]
        self.words = memoryview(data)[: len(data) & -4].cast("I")


class StartUp:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.table = _find_table(program) if program.is_cortex_m else None
        self.zeroed = program.zeroed_ranges()
        self.trace = trace = Machine(program)
        trace.pc = self.table.words[1] | 1 if self.table else program.entry | program.is_cortex_m
        if self.table:
            trace.set_stack(self.table.words[0])
        self._follow(min(_MOST_STEPS, _FEWEST_STEPS + sum(area.size for area in program.code) // _BYTES_A_STEP))
        self.is_whole = not trace.doubts  # no code was passed over between reset and the program's end
        self.is_reset_code = self.table is not None or trace.stack_top is not None

    def _follow(self, limit: int) -> None:
        trace = self.trace
        has_more = trace.run(_FIRST_LOOK)
        if has_more and (self.table or not trace.borrows_stack):
            has_more = trace.run(_STRIDE - _FIRST_LOOK)
        self._gather()
        while trace.steps < limit and len(trace.doubts) < _MOST_DOUBTS and self._has_questions():
            has_begun = trace.early_uses or any(self.program.area_at(write.start) for write in trace.writes)
            if not has_more and (has_begun or not trace.take_other_branch()):
                break
            has_more = trace.run(min(max(trace.steps // 2, _STRIDE), limit - trace.steps))
            self._gather()
        if has_more:
            trace.doubt()

    def _gather(self) -> None:
        writes = self.trace.writes
        self.copies = _joined((write.source - write.start, write) for write in writes if write.source is not None)
        self.clears = _joined((0, write) for write in writes if write.value == 0 and not self._is_copied(write))
        self.uncleared = [(*gap, area) for start, end, area in self.zeroed for gap in _outside(start, end, self.clears)]

    def _is_copied(self, write: Write) -> bool:
        area = None if write.source is None else self.program.stored_at(write.source)
        return area is not None and area.needs_copy

    def _has_questions(self) -> bool:
        handed_on = self.trace.handed_on
        if any(self.uncopied(area) for area in self.program.stored if area.needs_copy and area.lma not in handed_on):
            return True
        under_way = [
            run
            for run in self.clears
            if self.trace.steps - run.step <= _SETTLING
            and any(run.start <= first < run.end for first, _, _ in self.zeroed)
        ]
        if any(run.start <= (self.trace.r[self.trace.sp] or 0) < run.end for run in under_way):
            return True  # its return may show that it wiped the stack
        return (self.program.runs_from_rom or bool(under_way)) and any(
            area.vma not in handed_on for _, _, area in self.uncleared
        )

    def is_settled(self, run: Write) -> bool:
        return not any(0 <= step - run.step < _SETTLING for step in self.trace.doubts)

    def copies_of(self, area: Area) -> list[Write]:
        """Those that take bytes as far as the section needs, whether or not they reach it."""
        return [run for run in self.copies if not (run.start - (run.source or 0) - area.vma + area.lma) % ALIAS_STEP]

    def uncopied(self, area: Area) -> list[tuple[int, int]]:
        return _outside(area.vma, area.end, self.copies_of(area))

    def never_sets(self, start: int, end: int, area: Area) -> bool:
        """Whether the whole program was seen to use the range unset, without asking a device such as DMA to fill it."""
        is_used = any(start <= address < end for _, address in self.trace.early_uses)
        handed_out = (w.value for w in self.trace.writes if w.value and self.trace.is_device(w.start))
        return self.is_whole and is_used and {area.vma, area.lma, start}.isdisjoint(handed_out)

    def early_use(self, start: int, end: int) -> str:
        """A note on the first use of a range before anything wrote it."""
        for pc, address in self.trace.early_uses:
            if start <= address < end:
                return f"{self.program.code_place(pc)} uses {self.program.name_at(address)} before anything wrote it"
        return ""

    def describe(self, run: Write, verb: str) -> str:
        program = self.program
        start, end = (program.bound(at, program.area_at(run.start)) for at in (run.start, run.end))
        return f"{program.code_place(run.pc)} {verb} {start} up to {end}"


def _joined(writes: Iterable[tuple[int, Write]]) -> list[Write]:
    """Neighbours with the same key become one run, which has the step of its last part."""
    runs: list[Write] = []
    last_key = None
    for key, write in sorted(writes, key=lambda pair: (pair[0], pair[1].start)):
        if key == last_key and write.start <= runs[-1].end:
            if write.end > runs[-1].end:
                runs[-1].end, runs[-1].step = write.end, max(runs[-1].step, write.step)
        else:
            runs.append(write.copy())
        last_key = key
    return runs


def _outside(start: int, end: int, runs: list[Write]) -> list[tuple[int, int]]:
    gaps = []
    for run in sorted(runs, key=lambda run: run.start):
        if run.start < end and start < run.end:
            gaps += [(start, run.start)] * (start < run.start)
            start = run.end
    return gaps + [(start, end)] * (start < end)


def _find_table(program: Program) -> VectorTable | None:
    """A stack pointer and then handlers: at the start of the image, before the entry's address, or in a section."""
    first = program.first_stored
    if first and _is_table(program, table := VectorTable(first, 0), 1):
        return table
    places = [(area, offset - 4) for area, offset in program.places_of_word(program.entry | 1) if offset >= 4]
    places += [(area, 0) for area in program.stored if not area.is_writable or not area.needs_copy]
    tables = (VectorTable(*place) for place in places)
    return next((table for table in tables if _is_table(program, table, 3)), None)


def _is_table(program: Program, table: VectorTable, handlers: int) -> bool:
    words = table.words
    if len(words) <= handlers or not words[1]:
        return False
    below = program.code_at(words[0] - 1)
    if below and words[0] & 1:
        return False  # a list of functions
    return all(not word or program.code_at(word & -2) for word in words[1 : handlers + 1]) and (
        handlers == 1 or (words[0] > 0 and words[1] & 1 == 1 and all(word & 1 for word in words[2:4] if word))
    )
