"""A program that ldtool has just linked, of which the script and the inputs are known too."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from ldtool.checks.program import (
    ALIAS_STEP,
    BANK_STEP,
    CONSTRUCTOR_SECTIONS,
    Area,
    Mark,
    Memory,
    Piece,
    Program,
    attributes_of,
    warning,
)
from ldtool.checks.trace.machine import Machine
from ldtool.diagnostics import Finding, Span
from ldtool.elf import constants as c
from ldtool.elf.attributes import Value
from ldtool.elf.file import ElfFile
from ldtool.link.driver import Linked
from ldtool.link.objects import ABSOLUTE_SECTION, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, ARRAY_TYPES, CODE, DATA, READ_ONLY, InputSection
from ldtool.link.statements import Assign, Datum, Region, Rule

if TYPE_CHECKING:
    from ldtool.board.model import Board

_ZEROED = (".bss", ".sbss", "COMMON", ".scommon", ".gnu.linkonce.b.", ".gnu.linkonce.sb.")
_CATCH_ALLS = {stem + tail for stem in _ZEROED for tail in ("", "*", ".*")}
_TOOLCHAIN_FILES = ("crt", "libc.", "libc_", "libg.", "libg_", "libgcc.", "libstdc++", "libsupc++")
_FUNCTIONS_EXPLORED, _STEPS_IN_A_FUNCTION = 6, 120


def is_toolchains(file: ObjectFile) -> bool:
    folder, _, name = (file.archive or file.path).replace("\\", "/").rpartition("/")
    return name.startswith(_TOOLCHAIN_FILES) and "/lib/" in folder + "/"


def is_compiled(file: ObjectFile) -> bool:
    """A compiler signs its work, and an assembler does not."""
    return file.elf is not None and ".comment" in file.elf.section_names


class LinkedProgram(Program):
    knows_inputs = True

    def __init__(self, linked: Linked, board: Board | None) -> None:
        super().__init__(ElfFile("the output", memoryview(linked.image)), board)
        self.linked, self.layout, self.plan = linked, linked.layout, linked.layout.plan
        self.files = [file for file in self.layout.files if file.elf]
        by_number = {output.number: output for output in self.layout.present()}
        self.outputs = {area: by_number[area.number] for area in self.areas}
        self.scripted = [output for output in self.plan.outputs() if not output.is_orphan and output.is_enabled]
        statements = [*self.plan.statements, *(inner for output in self.scripted for inner in output.body)]
        self.assignments = [statement.script for statement in statements if isinstance(statement, Assign)]
        self._table_values = {statement.value for statement in statements if isinstance(statement, Datum)}
        self.regions = [self._memory(region) for region in self.plan.memory() if region.script and region.length]

    def _memory(self, region: Region) -> Memory:
        """Attributes only steer orphans, so they can be careless: what holds variables is RAM whatever they say."""
        start, end = region.origin, region.origin + region.length
        wanted = region.wanted_traits
        is_rom = region.refused_traits & DATA or (wanted & (READ_ONLY | CODE) and not wanted & (DATA | ALLOCATED))
        holds_variables = any(
            start <= area.vma < end
            for area in self.areas
            if area.name in (".bss", ".stack") or (area.needs_copy and area.is_writable)
        )
        return Memory(region.name, start, end, bool(is_rom) and not holds_variables, region.span)

    @cached_property
    def attributes(self) -> dict[int, Value]:
        """Some scripts discard the output's."""
        section = self.section_at(self.entry & -2)
        return attributes_of(self.elf) or (attributes_of(section.file.elf) if section and section.file.elf else {})

    def stores_data_apart(self) -> bool:
        """The script shows it even if the program has no initialised variables yet."""
        return super().stores_data_apart() or any(
            (output.lma - output.vma) % ALIAS_STEP and (output.load_region or output.script.load_address)
            for output in self.scripted
            if not output.size and output.has_address
        )

    @cached_property
    def script_symbols(self) -> dict[Mark, Symbol]:
        found = {}
        for name, span in {node.name: node.span for node in self.assignments}.items():
            symbol = self.layout.symbols.get(name)
            if symbol and symbol.is_from_script and symbol.section:
                home = symbol.section.output.name if symbol.section.output else ""
                found[Mark(name, symbol.vma & self.mask, home, span if span.line else None)] = symbol
        return found

    @cached_property
    def marks(self) -> list[Mark]:
        """Those that the program uses come first, since they make the better names."""
        return sorted(self.script_symbols, key=lambda mark: not self.is_used(mark))

    @cached_property
    def _named_by_inputs(self) -> set[Symbol | None]:
        return set().union(*(file.symbols[file.first_global :] for file in self.files))

    def is_referred_to(self, symbol: Symbol) -> bool:
        return symbol.is_used if self.linked.reasons else symbol in self._named_by_inputs

    def is_used(self, mark: Mark) -> bool:
        return self.is_referred_to(self.script_symbols[mark]) or mark.address in self._table_values

    def uses_bound(self, address: int) -> bool:
        return address in self._table_values or any(map(self.is_used, self.marks_at(address)))

    def constructor_ranges(self) -> list[Piece]:
        pieces = [
            (section, area)
            for area, output in self.outputs.items()
            if area.data and (not output.is_orphan or area.name.startswith(CONSTRUCTOR_SECTIONS))
            for rule in output.body
            if isinstance(rule, Rule) and _may_list_constructors(rule)
            for section in rule.sections
            if section.size and not section.is_excluded and section.name.startswith(CONSTRUCTOR_SECTIONS)
        ]
        is_wanted = any(not is_toolchains(section.file) for section, _ in pieces)
        return [(section.vma, section.vma + section.size, area) for section, area in pieces if is_wanted]

    def zeroed_ranges(self) -> list[Piece]:
        """A section that a script picks out by its own name, or its file's, is taken to be set apart on purpose."""
        pieces: list[Piece] = []
        for area, output in self.outputs.items():
            for rule in output.body if not area.data else ():
                script = rule.script if isinstance(rule, Rule) else None
                if script and (script.file.glob != "*" or _CATCH_ALLS.isdisjoint(p.glob for p in script.sections)):
                    continue
                taken = [s for s in rule.sections if s.size and not s.is_excluded and s.type == c.SHT_NOBITS]
                if taken := [section for section in taken if section.name.startswith(_ZEROED)]:
                    pieces.append((taken[0].vma, taken[-1].vma + taken[-1].size, area))
        return pieces

    def span_of(self, area: Area) -> Span | None:
        return self.outputs[area].span

    def section_at(self, vma: int) -> InputSection | None:
        output = self.outputs[area] if (area := self.area_at(vma)) else None
        for rule in output.body if output else ():
            for section in rule.sections:
                if section.vma + section.size > vma and not section.is_excluded:
                    return section
        return None

    def input_at(self, vma: int) -> tuple[str, str] | None:
        section = self.section_at(vma)
        return (section.name, str(section.file)) if section else None

    def is_orphan(self, area: Area) -> bool:
        return self.outputs[area].is_orphan

    def is_plain_function(self, vma: int, name: str) -> bool:
        section = self.section_at(vma)
        names = (".text", ".text.startup", f".text.{name}", f".text.startup.{name}")
        return section is not None and section.name in names and is_compiled(section.file)

    def users_of(self, symbols: set[Symbol | None], files: list[ObjectFile]) -> Iterator[Machine]:
        """A trace of each of the first few functions that refer to any of the symbols."""
        starts: dict[int, None] = {}
        for file in files:
            indexes = {index for index, symbol in enumerate(file.symbols) if symbol in symbols}
            for section in file.sections if indexes else ():
                if section.traits & CODE and not section.is_excluded and section.output:
                    offsets = [offset for offset, _, index, _ in section.relocations() if index in indexes]
                    rows = (
                        [row for row in file.rows if row[5] == section.number and row[3] & 15 == c.STT_FUNC]
                        if offsets
                        else []
                    )
                    for row in rows:
                        start = section.address(row[1] & ~file.mode_mask)
                        if any(0 <= section.vma + offset - start < row[2] for offset in offsets):
                            starts[start | row[1] & file.mode_mask] = None
            if len(starts) >= _FUNCTIONS_EXPLORED:
                break
        gp = self.layout.symbols.get("__global_pointer$")
        for start in list(starts)[:_FUNCTIONS_EXPLORED]:
            trace = Machine(self)
            if gp and not self.is_arm:
                trace.set(3, gp.vma)
            trace.explore(start, _STEPS_IN_A_FUNCTION)
            yield trace

    def files_naming(self, symbols: set[Symbol | None]) -> list[ObjectFile]:
        return [file for file in self.files if not symbols.isdisjoint(file.symbols[file.first_global :])]

    def traces_that_use(self, area: Area, start_up: Machine) -> Iterator[Machine]:
        yield start_up
        inputs = self.outputs[area].inputs()
        writable = {s for s in inputs if not s.traits & (READ_ONLY | CODE) and s.type not in ARRAY_TYPES and s.size}
        owners = list(dict.fromkeys(section.file for section in inputs if section in writable))
        symbols: set[Symbol | None] = {s for file in owners for s in file.symbols if s and s.section in writable}
        if symbols:
            yield from self.users_of(symbols, list(dict.fromkeys(owners + self.files_naming(symbols))))

    def lost_table(self) -> Finding | None:
        if not self.plan.replaces_default_script or (self.code and not self.runs_from_rom):
            return None
        for section in (section for file in self.files if not is_toolchains(file) for section in file.sections):
            is_lost = section.is_discarded or not (section.output and section.output.traits & ALLOCATED)
            if is_lost and not section.name.startswith((".debug", ".ARM.")) and self._is_table(section):
                if section.is_discarded:
                    cause, hint = "was dropped as unused", f"write `KEEP(*({section.name}))` first in the script"
                else:
                    cause, hint = "is not allocated", f'give it flags: `.section {section.name}, "a"`'
                rules = [
                    rule.script.span
                    for output in self.scripted
                    for rule in output.body
                    if isinstance(rule, Rule) and rule.script
                    if any(pattern.glob.rstrip(".*") == section.name for pattern in rule.script.sections)
                ]
                return warning(
                    "vector-table-missing",
                    f"the vector table, {section.name} of {section.file}, {cause}, so it is not in the image",
                    "the core reads the table at reset, but nothing in the program refers to it",
                    span=next(iter(rules), None),
                    help=hint,
                )
        return None

    def _is_table(self, section: InputSection) -> bool:
        """Something that is no function, and then the entry point or several functions."""
        words = {
            offset: section.file.symbol(index) for offset, kind, index, _ in section.relocations()[:4] if kind == 2
        }
        if section.size < 8 or 4 not in words or (0 in words and words[0].type == c.STT_FUNC):
            return False
        if words[4] is self.layout.symbols.get(self.plan.entry or ""):
            return True
        if self.plan.entry and self.first_stored and self.first_stored.lma % BANK_STEP:
            return False  # a module with an entry of its own, that was linked with a whole program's start-up file
        is_stack = 0 in words and (words[0].is_from_script or words[0].section is ABSOLUTE_SECTION)
        return is_stack and all(offset in words and words[offset].type == c.STT_FUNC for offset in (4, 8, 12))


def _may_list_constructors(rule: Rule) -> bool:
    return not rule.script or any("init" in pattern.glob for pattern in rule.script.sections)
