"""The program as routines that call one another, and every reference to their code.

Sections are too coarse: start-up and an interrupt handler often share one. And relocations are too few: within a
section the assembler settles calls by itself. So symbols divide sections into routines, whose instructions are read.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Container, Iterable
from itertools import pairwise
from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.reading import Reader
from ldtool.link.sections import ALLOCATED, CODE, InputSection
from ldtool.link.wildcards import matcher
from ldtool.overlay.processor import Processor

_UNWIND_TABLES = (".eh_frame", ".gcc_except_table", ".ARM.extab")


class Routine:
    """A function, or what lies between two labels outside any function."""

    def __init__(self, section: InputSection, start: int) -> None:
        self.section = section
        self.start = start
        self.end = section.size
        self.names: list[str] = []  # global ones last
        self.is_function = False
        self.mode_bit = 0
        self.callees: dict[Routine, None] = {}
        self.facts: set[str] = set()
        self.is_vectored = False  # an instruction makes it a handler

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else f"{self.section.name}+{self.start:#x}"

    @property
    def is_fragment(self) -> bool:
        """Whether it runs in the frame of a function that the compiler split it from."""
        return ".cold" in self.name or self.name.startswith("OUTLINED_FUNCTION_")

    @property
    def switches_stacks(self) -> bool:
        has_frame_pointer = "frame pointer" in self.facts or self.is_fragment
        return "stack switch" in self.facts or ("stack move" in self.facts and not has_frame_pointer)

    def __str__(self) -> str:
        return f"{self.name} ({self.section.file})"


class Reference(NamedTuple):
    section: InputSection
    position: int  # among the section's relocations
    offset: int
    use: str  # as Processor.use_of says
    symbol: Symbol
    target: Routine
    target_offset: int | None  # in the target's section

    @property
    def is_to_entry(self) -> bool:
        """Whether it means the function, and not some instruction, which may happen to be the function's first."""
        if not self.target.is_function:
            return False
        if self.symbol.type == c.STT_FUNC:
            return self.target_offset in (None, self.target.start, self.target.start | self.target.mode_bit)
        is_by_section = self.symbol.type == c.STT_SECTION and self.use == "address"  # as clang names ARM functions
        return is_by_section and self.target_offset == self.target.start and not self.target.mode_bit


class _Code:
    """One section's routines, and the states that its mapping symbols give."""

    def __init__(self, section: InputSection, symbols: list[tuple[int, int, int, str]], mode_mask: int) -> None:
        marks = sorted((value, name[1:2]) for value, _, _, name in symbols if name.startswith("$"))
        self.mark_offsets, self.states = [0, *(at for at, _ in marks)], ["", *(state for _, state in marks)]
        self.holds_variables = any(kind == c.STT_OBJECT for _, _, kind, _ in symbols)
        self.routines = [Routine(section, 0)]
        self.exposed: Routine | None = None  # a function whose address is taken with no relocation
        self.vector_offsets: set[int] = set()
        labels = [
            (value & ~mode_mask if kind == c.STT_FUNC else value, value, size, kind, name)
            for value, size, kind, name in symbols
            if name and not name.startswith(("$", ".L"))
        ]
        function_end = 0
        for start, value, size, kind, name in sorted(labels, key=lambda label: label[0]):
            routine = self.routines[-1]
            if start > routine.start:
                if start >= section.size or (start < function_end and kind != c.STT_FUNC):
                    continue
                routine.end = start
                self.routines.append(routine := Routine(section, start))
            routine.names.append(name)
            if kind == c.STT_FUNC:
                routine.is_function, routine.mode_bit = True, value - start
                function_end = max(function_end, start + size)
        self.starts = [routine.start for routine in self.routines]

    def routine_at(self, offset: int) -> Routine:
        return self.routines[max(bisect_right(self.starts, offset) - 1, 0)]

    def state_at(self, offset: int) -> str:
        return self.states[bisect_right(self.mark_offsets, offset) - 1]

    def inspect(self, processor: Processor) -> None:
        section = self.routines[0].section
        contents, relocated = bytes(section.contents()), {relocation[0] for relocation in section.relocations()}
        for routine in self.routines:
            marks = slice(bisect_right(self.mark_offsets, routine.start), bisect_right(self.mark_offsets, routine.end))
            edges = [routine.start, *self.mark_offsets[marks], routine.end]
            for start, end in pairwise(edges):
                state = self.state_at(start) or ("t" if routine.mode_bit else "")
                for fact, offset, target in processor.inspect(contents, start, end, state) if state != "d" else ():
                    if fact == "vector":
                        self.vector_offsets.add(offset)
                    if fact not in ("call", "address", "vector"):
                        routine.facts.add(fact)
                    elif offset not in relocated and 0 <= target < section.size:
                        self._note_settled(routine, fact, offset, target)

    def _note_settled(self, source: Routine, fact: str, offset: int, target: int) -> None:
        routine = self.routine_at(target)
        if fact != "address" or offset in self.vector_offsets:
            self.connect(source, offset, routine)
        elif routine.is_function and target == routine.start | routine.mode_bit:
            self.exposed = routine

    def connect(self, source: Routine, offset: int, target: Routine) -> None:
        if offset in self.vector_offsets:
            target.is_vectored = True
        else:
            source.callees[target] = None


class Program:
    def __init__(self, inputs: Reader, processor: Processor) -> None:
        files, entry = inputs.files, inputs.plan.entry
        self.code: dict[InputSection, _Code] = {}
        self.references: list[Reference] = []
        for file in files:
            self._divide(file)
        for code in self.code.values():
            code.inspect(processor)
        for file in files:
            for section in file.sections:
                if section.relocation_table and _is_part_of_program(section):
                    self._read_references(section, processor)
        self.routines = [routine for code in self.code.values() for routine in code.routines]
        self.entries = self.defined_by(map(inputs.symbols.get, [entry] if entry else ["start", "_start"]))
        self._named: dict[str, list[Routine]] = {}
        for routine in self.routines:
            for name in routine.names:
                self._named.setdefault(name, []).append(routine)

    def _divide(self, file: ObjectFile) -> None:
        live = {s.number: s for s in file.sections if s.traits & CODE and s.number and s.size and not s.is_discarded}
        rows = [row for row in file.rows if row[5] in live and row[3] & 15 != c.STT_SECTION]
        symbols: dict[int, list[tuple[int, int, int, str]]] = {number: [] for number in live}
        for row, name in zip(rows, file.names(rows), strict=True):
            symbols[row[5]].append((row[1], row[2], row[3] & 15, name))
        self.code |= {section: _Code(section, symbols[number], file.mode_mask) for number, section in live.items()}

    def _read_references(self, section: InputSection, processor: Processor) -> None:
        source = self.code.get(section)
        for position, relocation in enumerate(section.relocations()):
            symbol = section.file.symbol(relocation[2])
            code = self.code.get(symbol.section) if symbol.section else None
            use, distance = processor.use_of(section, relocation) if code else ("", None)
            if code and use:
                target_offset = None if distance is None else symbol.value + distance
                target = code.routine_at(symbol.value if target_offset is None else target_offset)
                self.references.append(Reference(section, position, relocation[0], use, symbol, target, target_offset))
                if source and (use != "address" or relocation[0] in source.vector_offsets):
                    source.connect(source.routine_at(relocation[0]), relocation[0], target)

    def source_of(self, reference: Reference) -> Routine | None:
        code = self.code.get(reference.section)
        return code.routine_at(reference.offset) if code else None

    def defined_by(self, symbols: Iterable[Symbol | None]) -> list[Routine]:
        return [self.code[s.section].routine_at(s.value) for s in symbols if s and s.section and s.section in self.code]

    def named(self, *globs: str) -> list[Routine]:
        return [
            routine for glob in globs for name in filter(matcher(glob), self._named) for routine in self._named[name]
        ]


def _is_part_of_program(section: InputSection) -> bool:
    """Debug information and unwind tables describe code where it runs, and never lead to it."""
    is_unwind_table = section.type == c.SHT_ARM_EXIDX or section.name.startswith(_UNWIND_TABLES)
    return bool(section.traits & ALLOCATED) and not section.is_discarded and not is_unwind_table


class Reach:
    """What some routines call, directly or not, without entering those that are `barred`."""

    def __init__(
        self,
        roots: Iterable[Routine],
        barred: Container[Routine] = (),
        stops_at: Callable[[Routine], bool] = lambda _: False,
    ) -> None:
        self.callers: dict[Routine, Routine | None] = {root: None for root in roots if root not in barred}
        self.routines = list(self.callers)
        for routine in self.routines:  # breadth first, so that each chain is a shortest one
            for callee in () if stops_at(routine) else routine.callees:
                if callee not in self.callers and callee not in barred:
                    self.callers[callee] = routine
                    self.routines.append(callee)

    def chain(self, routine: Routine) -> list[Routine]:
        chain = [routine]
        while caller := self.callers[chain[-1]]:
            chain.append(caller)
        return chain[::-1]
