"""The two walks over the script that give sections and symbols their addresses.

A sizing walk moves dot through every section and input. An assigning walk leaves those where they are and evaluates
the assignments again, which settles symbols that refer to something later in the script.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError
from ldtool.link.expressions import FINAL, TRIAL, Evaluator, address_of
from ldtool.link.objects import ABSOLUTE_SECTION, Symbol
from ldtool.link.sections import ALLOCATED, DEBUG, LOADED, NOT_ALLOCATED_TYPES, InputSection, OutputSection, align_up
from ldtool.link.statements import Assign, Check, Datum, Region, Rule, SetFill
from ldtool.script import syntax
from ldtool.script.arithmetic import ALL_ONES

# Called for each input section just before it is placed, while later ones still have their old addresses.
Relaxer = Callable[[InputSection], None]


class Misfit(NamedTuple):
    """A section that left its region's cursor outside the region."""

    output: OutputSection
    region: Region
    start: int
    end: int


class SizingWalk:
    def __init__(self, evaluator: Evaluator, is_first: bool = False, relax: Relaxer | None = None) -> None:
        self.evaluator = evaluator
        self.plan = evaluator.plan
        self.options = self.plan.options
        self.misfits: list[Misfit] = []
        self.is_first = is_first
        self.relax = relax
        self.dot = 0

    def run(self) -> None:
        self.evaluator.walk += 1
        for region in (self.plan.default_region, *self.plan.memory()):
            region.cursor, region.last = region.origin, None
        for output in self.plan.sections:
            output.has_address = False
        for statement in self.plan.statements:
            if isinstance(statement, OutputSection):
                if statement.is_enabled:
                    self._place(statement)
            elif isinstance(statement, Assign | Check):
                self.dot = self.plan.default_region.cursor = carry_out(self.evaluator, statement, self.dot)

    def _place(self, output: OutputSection) -> None:
        if output.address is not None:
            address = self.evaluator.require(output.address, f"the address of {output.name}", output.span, self.dot)
            self.dot = self.dot if address is None else address
        if not output.exists:
            return
        explicit_align = self.evaluator.alignment(output.script.align, output) or 1
        if output.address is None:
            start, align = self._region_for(output).cursor, output.align
        else:
            start, align = self.dot, explicit_align
        output.vma = align_up(start, align) & ALL_ONES
        if output.vma != start and self.is_first and (output.address is not None or self.options.warn_section_align):
            message = f"alignment moves the start of {output.name} by {output.vma - start} bytes"
            self.plan.report.warn(message, span=output.span)
        output.size = self._fill(output)
        output.has_address = True
        if not output.is_ignored:
            self.dot = output.vma
        region = output.region or self.plan.default_region
        if output.load_region and output.load_region is not region:
            align = explicit_align
        output.lma = self._load_address(output, region, align, output.vma - start) & ALL_ONES
        if self._sets_load_offset(output, region):
            region.last = output
        if not output.is_ignored:
            self._advance(output)

    def _region_for(self, output: OutputSection) -> Region:
        default = self.plan.default_region
        if output.region is None or (output.region is default and output.traits & (ALLOCATED | LOADED)):
            output.region = next((region for region in self.plan.memory() if region.attracts(output.traits)), default)
        return output.region

    def _fill(self, output: OutputSection) -> int:
        """Places what is in the section, and returns its size."""
        start = dot = output.vma
        pattern, output.gaps, moved_to = output.fill, [], -1
        for statement in output.body:
            statement.offset = dot - start
            follows_move, moved_to = moved_to == dot, -1
            if isinstance(statement, Rule):
                gaps = len(output.gaps)
                dot = self._place_inputs(output, statement, dot, pattern)
                if (
                    statement.script is None
                    and follows_move
                    and output.gaps[gaps:]
                    and output.gaps[gaps][0] == statement.offset
                ):
                    del output.gaps[gaps - 1]  # GNU ld loses the fill of a `. =` before an orphan that needs padding
            elif isinstance(statement, Datum):
                self.evaluator.evaluate(statement.script.value, statement.script.span, dot)
                dot += statement.size
            elif isinstance(statement, SetFill):
                pattern = statement.pattern
            elif isinstance(statement, Assign | Check):
                moved = self._assign_inside(output, statement, dot)
                if moved != dot and not output.is_ignored:
                    output.gaps.append((dot - start, moved - dot, pattern))
                    if output.script.type not in NOT_ALLOCATED_TYPES:
                        output.traits |= ALLOCATED
                    dot = moved_to = moved
        return dot - start

    def _place_inputs(self, output: OutputSection, rule: Rule, dot: int, pattern: bytes) -> int:
        start, relax, first = output.vma, self.relax, dot
        if rule.settled and rule.settled[0] == dot - start:
            return start + rule.settled[1]
        subalign = self.evaluator.alignment(output.script.subalign, output)
        is_inert = not (subalign or output.is_ignored)  # as debug information is, which is most of the sections
        for section in rule.sections:
            is_inert = is_inert and section.traits & DEBUG != 0 and section.align == 1 and section.linked_to is None
            if section.is_excluded or output.is_ignored:
                section.offset = dot - start
                continue
            if relax and section.relocation_table:
                relax(section)
            if subalign:
                section.align, output.align = subalign, max(output.align, subalign)
            if gap := -dot & (section.align - 1):
                output.gaps.append((dot - start, gap, pattern))
                dot += gap
            section.offset = dot - start
            dot += section.size
        if is_inert and rule.sections:
            rule.settled = first - start, dot - start
        return dot

    def _assign_inside(self, output: OutputSection, statement: Assign | Check, dot: int) -> int:
        moved = carry_out(self.evaluator, statement, dot, output.start)
        if isinstance(statement, Assign):
            node = statement.script
            if node.name != ".":
                output.defines_symbols |= statement.is_active
            elif moved < dot:
                message = f"the location counter cannot move backwards in {output.name}, from {dot:#x} to {moved:#x}"
                note = f"inside a section, a plain number is an offset from its start, {output.vma:#x}"
                raise LdtoolError(message, note, span=node.span)
            elif self.evaluator.stage == TRIAL and not (moved == output.vma and self._cannot_move_dot(node.value)):
                output.is_kept = True
        return moved

    def _cannot_move_dot(self, value: syntax.Expression) -> bool:
        """The idioms by which a script says that an empty section need not stay: `. = 0`, `. += 0`, and
        `. = ALIGN(. != 0 ? n : 1)`."""
        is_zero = self.evaluator.is_zero
        match value:
            case syntax.Binary("+", syntax.Name("."), step):
                return is_zero(step)
            case syntax.Call("ALIGN", (syntax.Conditional(syntax.Binary("!=", syntax.Name("."), zero), _, other),)):
                return is_zero(zero) and isinstance(other, syntax.Number) and other.value == 1
        return is_zero(value)

    def _load_address(self, output: OutputSection, region: Region, align: int, padding: int) -> int:
        if output.script.load_address is not None:
            what = f"the load address of {output.name}"
            return self.evaluator.require(output.script.load_address, what, output.span) or 0
        if output.load_region:
            cursor = output.load_region.cursor
            return cursor + padding if output.script.align_with_input else align_up(cursor, align)
        last = region.last
        if last is None or not output.traits & ALLOCATED:
            return output.vma
        if output.size and self.dot + output.size <= last.vma:
            if last.vma != last.lma and self.evaluator.stage != TRIAL:
                message = f"dot moved backwards before {output.name}, so it loads at its run address"
                self.plan.report.warn(message, span=output.span)
            return output.vma
        if output.overlay_position > 1:
            return align_up(last.lma + last.size, align)
        if output.is_orphan and self.options.orphan_lma == "vma":
            return output.vma
        return align_up(output.vma + last.lma - last.vma, align)

    def _sets_load_offset(self, output: OutputSection, region: Region) -> bool:
        if output.load_region or self.options.relocatable:
            return False
        if output.overlay_position == 1 or (output.occupies_memory and output.size):
            return True
        return output.occupies_memory and (self.dot >= region.last.vma if region.last else output.vma != output.lma)

    def _advance(self, output: OutputSection) -> None:
        self.dot = dot_after(self.evaluator, output)
        if output.region is None or not output.traits & (ALLOCATED | LOADED):
            return
        output.region.cursor = self.dot
        self._check(output, output.region, output.vma)
        load_region = output.load_region
        if load_region not in (None, output.region) and (output.traits & LOADED or output.script.align_with_input):
            assert load_region
            load_region.cursor = output.lma + (0 if output.is_tbss else output.size)
            self._check(output, load_region, output.lma)

    def _check(self, output: OutputSection, region: Region, start: int) -> None:
        if not region.origin <= region.cursor <= region.origin + region.length:
            self.misfits.append(Misfit(output, region, start, region.cursor))


def carry_out(
    evaluator: Evaluator, statement: Assign | Check, dot: int, section: InputSection = ABSOLUTE_SECTION
) -> int:
    """Evaluates an assignment or ASSERT, and returns where dot then is."""
    node = statement.script
    if isinstance(node, syntax.Assert):
        evaluator.evaluate(node, node.span, dot, section)
        return dot
    assert isinstance(statement, Assign)
    if node.name != ".":
        evaluator.assign(statement, dot, section)
        return dot
    if node.provide:
        raise LdtoolError("the location counter cannot be given by PROVIDE", span=node.span)
    value = evaluator.evaluate(node.value, node.span, dot, section, moves_dot=True)
    if value is None and evaluator.stage != TRIAL:
        raise evaluator.unknown("the new value of the location counter", node.span)
    statement.address = dot if value is None else address_of((value[0], value[1] or section))
    return statement.address


def dot_after(evaluator: Evaluator, output: OutputSection) -> int:
    end = output.vma + (0 if output.is_tbss and not evaluator.plan.options.relocatable else output.size)
    overlay_end = output.end_of_overlay and evaluator.evaluate(output.end_of_overlay, output.span, end)
    return address_of(overlay_end) if overlay_end else end & ALL_ONES


def assigning_walk(evaluator: Evaluator, stage: int) -> list[tuple[int, Symbol]]:
    """Returns the absolute symbols that took their value from dot, each with its statement's position."""
    evaluator.stage = stage
    evaluator.walk += 1
    followers: dict[Symbol, int] = {}
    dot = 0
    for position, statement in enumerate(evaluator.plan.statements):
        if isinstance(statement, OutputSection):
            if statement.is_enabled:
                _assign_in(evaluator, statement)
                dot = dot_after(evaluator, statement) if statement.exists and not statement.is_ignored else dot
        elif isinstance(statement, Assign) and statement.script.name != ".":
            if symbol := evaluator.assign(statement, dot):
                followers[symbol] = position if evaluator.follows_dot else -1
        elif isinstance(statement, Assign | Check):
            dot = carry_out(evaluator, statement, dot)
    return [(at, symbol) for symbol, at in followers.items() if at >= 0 and symbol.section is ABSOLUTE_SECTION]


def _assign_in(evaluator: Evaluator, output: OutputSection) -> None:
    for statement in output.body:
        dot = output.vma + statement.offset
        if isinstance(statement, Assign | Check):
            carry_out(evaluator, statement, dot, output.start)
        elif isinstance(statement, Datum):
            value = evaluator.evaluate(statement.script.value, statement.script.span, dot)
            if value is None and evaluator.stage == FINAL:
                raise evaluator.unknown(f"the value of {statement.script.keyword}", statement.script.span)
            statement.value = address_of(value) if value else 0
