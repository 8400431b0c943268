"""Giving input sections to the output sections whose rules match them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.link.expressions import Evaluator
from ldtool.link.objects import ObjectFile
from ldtool.link.options import SectionStart
from ldtool.link.plan import Plan
from ldtool.link.sections import (
    ALLOCATED,
    ARRAY_TYPES,
    CONTENTS,
    DISCARD,
    LOADED,
    NOT_ALLOCATED_TYPES,
    READ_ONLY,
    InputSection,
    OutputSection,
    conventional_header,
)
from ldtool.link.statements import Assign, Check, Datum, Rule, Statement
from ldtool.link.wildcards import SectionIndex, flag_filter, matcher
from ldtool.script import syntax

_MERGE_FLAGS: Final = c.SHF_MERGE | c.SHF_STRINGS


def mark_kept(plan: Plan, index: SectionIndex) -> None:
    for output in plan.outputs():
        for rule in output.body:
            if isinstance(rule, Rule) and rule.script and rule.script.keep:
                for section in index.match(rule.script):
                    section.is_kept = True


def _with_type(traits: int, output: OutputSection) -> int:
    """What a section type such as (NOLOAD) makes of the traits of what it holds."""
    kind = output.script.type
    if kind == "NOLOAD":
        return traits & ~(LOADED | CONTENTS)
    if kind in NOT_ALLOCATED_TYPES:
        return traits & ~ALLOCATED
    return traits | READ_ONLY if kind == "READONLY" else traits


class Placer:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.plan = evaluator.plan
        self._keeps_groups = self.plan.keeps_groups
        self._unique = [matcher(glob) for glob in self.plan.options.unique_sections]

    def stands_alone(self, section: InputSection) -> bool:
        """Whether it gets an output section to itself, whatever the script says."""
        is_grouped = self._keeps_groups and (section.group is not None or section.type == c.SHT_GROUP)
        return is_grouped or any(matches(section.name) for matches in self._unique)

    def create(self, output: OutputSection, traits: int = 0) -> None:
        """Sections enter the header table in the order in which anything first needs them."""
        if output.exists:
            return
        if output.name == DISCARD:
            raise LdtoolError(f"{DISCARD} can hold only input sections", span=output.span)
        output.exists, output.traits = True, traits
        output.type = conventional_header(output.name)[0]
        self.plan.sections.append(output)
        for expression in (output.address, output.script.load_address):
            self._create_mentioned(expression)
        output.align = self.evaluator.alignment(output.script.align, output) or 1

    def _create_mentioned(self, expression: syntax.Expression | None) -> None:
        for name in _addressed_sections(expression):
            if output := self.plan.named(name):
                self.create(output)

    def add(self, output: OutputSection, rule: Rule, sections: list[InputSection]) -> None:
        if output.name == DISCARD:
            for section in sections:
                section.discard()
            return
        if not sections:
            return
        self.create(output)
        if output.first_input is None:
            self._take_after(output, sections[0])
        first = output.first_input
        assert first
        of_any, of_all = 0, READ_ONLY
        for section in sections:
            of_any, of_all = of_any | section.traits, of_all & section.traits
            if section.flags & _MERGE_FLAGS != output.merge_flags or section.entry_size != first.entry_size:
                output.merge_flags = 0
            section.output = output
            output.is_kept |= section.is_kept
            output.align = max(output.align, section.align)
        traits = _with_type(of_any & ~READ_ONLY | of_all, output)
        output.traits = (output.traits | traits) & ~READ_ONLY | output.traits & traits & READ_ONLY
        rule.sections += sections

    def _take_after(self, output: OutputSection, first: InputSection) -> None:
        traits = _with_type(first.traits, output)
        output.first_input = first
        output.traits = output.traits & ~READ_ONLY | traits
        output.merge_flags = first.flags & _MERGE_FLAGS
        if output.type not in ARRAY_TYPES:
            is_unchanged = output.traits == first.traits and output.script.type != "NOLOAD"
            output.type = first.declared_type if is_unchanged else c.SHT_NULL

    def place_by_rules(self, index: SectionIndex) -> None:
        self.evaluator.walk += 1
        for statement in self.plan.statements:
            if isinstance(statement, Assign):
                self._create_mentioned(statement.script.value)
            elif isinstance(statement, Check):
                self._create_mentioned(statement.script.condition)
            elif isinstance(statement, SectionStart):
                self._start_at(statement)
            elif isinstance(statement, OutputSection):
                statement.is_enabled = _meets_constraint(statement, index)
                if statement.is_enabled:
                    self._fill(statement, index)
        self.plan.sections = [output for output in self.plan.sections if output.is_enabled]

    def _start_at(self, start: SectionStart) -> None:
        if start.segment not in self.evaluator.used_segment_starts:
            output = self.plan.named_or_appended(start.section)
            output.address = syntax.Number(start.address)
            self.create(output)

    def _fill(self, output: OutputSection, index: SectionIndex) -> None:
        for statement in output.body:
            if isinstance(statement, Rule):
                if statement.script:
                    self.add(output, statement, self._free_matches(statement.script, output, index))
            elif isinstance(statement, Datum):
                self._create_mentioned(statement.script.value)
                traits = _with_type(ALLOCATED | LOADED | CONTENTS, output)
                traits = traits if traits & ALLOCATED else CONTENTS
                self.create(output, READ_ONLY)
                output.traits |= traits
                if output.script.elf_type:
                    output.type = self._declared_type(output, output.script.elf_type)
            else:
                self.create(output)
                if isinstance(statement, Assign | Check):
                    self._create_mentioned(
                        statement.script.value if isinstance(statement, Assign) else statement.script
                    )

    def _declared_type(self, output: OutputSection, declared: syntax.Expression) -> int:
        if isinstance(declared, syntax.Name) and declared.name.startswith("SHT_") and declared.name in vars(c):
            return int(vars(c)[declared.name])
        return (self.evaluator.require(declared, f"the type of {output.name}", output.span) or 0) & 0xFFFFFFFF

    def _free_matches(self, rule: syntax.InputRule, output: OutputSection, index: SectionIndex) -> list[InputSection]:
        sections = index.free_matches(rule)
        if output.name == DISCARD:  # which takes sections whatever their flags, as GNU ld's does
            return sections
        if rule.with_flags or rule.without_flags:
            required, forbidden = flag_filter(rule)
            sections = [s for s in sections if s.flags & required == required and not s.flags & forbidden]
        if self._keeps_groups or self._unique:
            sections = [section for section in sections if not self.stands_alone(section)]
        return sections


def _meets_constraint(output: OutputSection, index: SectionIndex) -> bool:
    constraint = output.script.constraint
    if constraint not in ("ONLY_IF_RO", "ONLY_IF_RW"):
        return constraint != "SPECIAL"
    rules = [rule.script for rule in output.body if isinstance(rule, Rule) and rule.script]
    free = [section for rule in rules for section in index.match(rule) if section.output is None]
    return all(section.traits & READ_ONLY for section in free) == (constraint == "ONLY_IF_RO")


def _addressed_sections(node: object) -> Iterator[str]:
    if isinstance(node, syntax.Query):
        if node.function in ("ADDR", "LOADADDR"):
            yield node.name
    elif isinstance(node, tuple) and not isinstance(node, syntax.Number | syntax.Name):
        for part in node:
            yield from _addressed_sections(part)


def discard_followers(files: list[ObjectFile]) -> None:
    """A section that only describes another, as an unwind table does, goes when that one does."""
    for file in files:
        followers = [section for section in file.sections if section.linked_to]
        while gone := [s for s in followers if s.linked_to and s.linked_to.is_discarded and not s.is_discarded]:
            for section in gone:
                section.discard()
        for group in file.groups:
            if not group.header.is_discarded and all(member.is_discarded for member in group.members):
                group.header.discard()


def slot_after(statements: list[Statement], position: int) -> int:
    """Where a new output section goes if it is to follow the one at `position`, or to come first if that is -1.

    That is after the assignments that trail the section, but before a `. =` that prepares for the next one.
    """
    move_of_dot = None
    skips_one_move = position < 0  # the one that sets the program's first address
    for position in range(position + 1, len(statements)):  # noqa: B020
        statement = statements[position]
        if isinstance(statement, OutputSection):
            takes_room = statement.first_input is None or statement.traits & ALLOCATED
            return move_of_dot if move_of_dot is not None and takes_room else position
        if isinstance(statement, Assign) and statement.script.name == "." and move_of_dot is None:
            move_of_dot, skips_one_move = None if skips_one_move else position, False
    return len(statements)


def last_existing(statements: list[Statement], position: int) -> OutputSection | None:
    """The output section at or before `position` that is in the header table."""
    for earlier in range(position, -1, -1):
        statement = statements[earlier]
        if isinstance(statement, OutputSection) and statement.exists and statement.is_enabled:
            return statement
    return None


def apply_inserts(plan: Plan) -> None:
    """INSERT moves all the statements before it to a place in the script that follows."""
    while found := next(((i, s) for i, s in enumerate(plan.statements) if isinstance(s, syntax.Insert)), None):
        position, insert = found
        moved, rest = plan.statements[:position], plan.statements[position + 1 :]
        outputs = [(i, s) for i, s in enumerate(rest) if isinstance(s, OutputSection) and s.is_enabled]
        where = next((i for i, output in outputs if output.name == insert.section), None)
        if where is None:
            hint = did_you_mean(insert.section, [output.name for _, output in outputs])
            raise LdtoolError(f"there is no section {insert.section} to INSERT at", span=insert.span, help=hint)
        if not insert.after:
            where = max((i for i, _ in outputs if i < where), default=-1)
        if predecessor := last_existing(rest, where):
            headers = [s for s in moved if isinstance(s, OutputSection) and s in plan.sections]
            plan.sections = [output for output in plan.sections if output not in headers]
            at = plan.sections.index(predecessor) + 1
            plan.sections[at:at] = headers
        slot = slot_after(rest, where)
        plan.statements = rest[:slot] + moved + rest[slot:]
