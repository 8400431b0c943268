"""Layout: walking the script until addresses, section order and the size of the headers all agree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from ldtool import progress
from ldtool.diagnostics import LdtoolError
from ldtool.link.addresses import Misfit, SizingWalk, assigning_walk
from ldtool.link.eh_frame import UnwindTables
from ldtool.link.expressions import ASSIGNING, FINAL, SIZING, TRIAL, DataSegment, Evaluator
from ldtool.link.got import Got
from ldtool.link.objects import ObjectFile
from ldtool.link.placement import Placer
from ldtool.link.sections import THREAD_LOCAL, InputSection, OutputSection
from ldtool.link.segments import SegmentPlan, guess_segment_count, plan_segments
from ldtool.link.statements import Rule, SetFill
from ldtool.link.symbol_homes import attach_to_sections
from ldtool.link.target import Target

if TYPE_CHECKING:
    from ldtool.link.dynamic import Dynamic

_MAX_ROUNDS = 10
_ROUNDS_IN_WHICH_HEADERS_MAY_SHRINK = 4

# Shortens one input section, and says whether another trip over them all might shorten more.
RelaxationPass = Callable[[InputSection], bool]


class Layout:
    def __init__(
        self,
        placer: Placer,
        files: list[ObjectFile],
        target: Target,
        got: Got,
        unwind: UnwindTables,
        dynamic: Dynamic | None,
    ) -> None:
        self.placer = placer
        self.evaluator: Evaluator = placer.evaluator
        self.plan, self.symbols = self.evaluator.plan, self.evaluator.symbols
        self.options, self.report = self.plan.options, self.plan.report
        self.files = files
        self.target = target
        self.got = got
        self.unwind = unwind
        self.dynamic = dynamic
        self.segments: list[SegmentPlan] = []
        self.segment_slots: int | None = None  # how many program headers there is room for
        self.first_thread_section: OutputSection | None = None
        self.relaxation: Sequence[RelaxationPass] = ()  # a target's, set in its `before_layout`
        self._misfits: list[Misfit] = []
        self._outcome: object = None  # of the last walk
        self._is_steady = False  # the last walk changed nothing, so another would not
        self.evaluator.measure_headers = self.header_size

    def present(self) -> list[OutputSection]:
        return [output for output in self.plan.sections if not output.is_removed]

    def sections(self) -> list[InputSection]:
        """The input sections that are part of the output, in its order."""
        return [section for output in self.present() for section in output.inputs()]

    def header_size(self) -> int:
        if self.segment_slots is None:
            self.segment_slots = 0 if self.options.relocatable else guess_segment_count(self)
        return self.target.width.header.size + self.segment_slots * self.target.width.segment.size

    def run(self) -> None:
        self._inherit()
        self._align_thread_data()
        self.unwind.find(self.plan.present(".eh_frame"))
        if self.dynamic:
            self.dynamic.size_relocations()
        self.target.before_layout(self)
        for file in self.files:  # the linker's own sections are made before it knows whether it needs them
            for section in file.sections:
                section.is_excluded |= section.is_synthetic and not section.size
        self._remove_empty_sections()
        if self.dynamic:
            self.dynamic.size_tables(self)
        self._size(is_first=True)
        self.target.edit_layout(self)

    def finish(self) -> None:
        attach_to_sections(self.plan, assigning_walk(self.evaluator, FINAL))

    def _inherit(self) -> None:
        """A section with no address of either kind is stored where its predecessor in the same region is."""
        outputs = self.plan.outputs()
        for previous, output in pairwise(outputs):
            is_unsaid = output.load_region is None and output.script.load_address is None and output.address is None
            if is_unsaid and output.region is previous.region:
                output.load_region = previous.load_region
        for output in outputs:
            if output.is_orphan and self.options.orphan_lma == "vma":
                output.load_region = None
            if output.script.fill is not None:
                output.fill = self.evaluator.fill_pattern(output.script.fill, output.span)
            for statement in output.body:
                if isinstance(statement, SetFill):
                    statement.pattern = self.evaluator.fill_pattern(statement.script.value, statement.script.span)

    def _align_thread_data(self) -> None:
        """The thread block as a whole must be as aligned as its most demanding part."""
        for output in self.plan.sections:
            if output.traits & THREAD_LOCAL:
                first = self.first_thread_section = self.first_thread_section or output
                first.align = max(first.align, output.align)
            elif self.first_thread_section:
                break

    def _remove_empty_sections(self) -> None:
        self.evaluator.stage = TRIAL
        SizingWalk(self.evaluator).run()
        for output in self.plan.sections:
            if not output.size and not output.is_kept:
                output.is_removed = not any(
                    section.is_synthetic or self.options.emit_relocations for section in output.inputs()
                )
                output.is_ignored = output.is_removed and not output.defines_symbols and not output.end_of_overlay

    def _size(self, is_first: bool = False, relax: Callable[[InputSection], None] | None = None) -> None:
        progress.step("relaxing" if relax else "laying out")
        self.evaluator.stage = SIZING
        segment = self.evaluator.data_segment = DataSegment()
        walk = SizingWalk(self.evaluator, is_first, relax)
        walk.run()
        if segment.would_save_a_page():
            segment.is_page_aligned = True
            walk = SizingWalk(self.evaluator, False, relax)
            walk.run()
        self._misfits = walk.misfits
        outcome = [(o.vma, o.lma, o.size) for o in self.plan.sections], self.evaluator.assigned_values()
        self._is_steady, self._outcome = outcome == self._outcome, outcome

    def _walk_again(self) -> None:
        if not self._is_steady:
            assigning_walk(self.evaluator, ASSIGNING)
            self._size()

    def _report_misfits(self) -> None:
        for output, region, start, end in self._misfits:
            limit = region.origin + region.length
            if output.address is not None and region is output.region and not output.script.bank_segment:
                message = f"{output.name}, at {start:#x} to {end:#x}, is not within region {region.name}"
                self.report.error(message, f"{region.name} is {region.origin:#x} to {limit:#x}", span=output.span)
            else:
                region.overflowed_by, region.excess = region.overflowed_by or output, end - limit

    def _relax(self, shorten: RelaxationPass) -> None:
        wants_more = True

        def visit(section: InputSection) -> None:
            nonlocal wants_more
            wants_more |= shorten(section)

        while wants_more:
            wants_more = False
            assigning_walk(self.evaluator, ASSIGNING)
            self._size(relax=visit)

    def settle(self, is_stale: bool = True) -> None:
        """Lays everything out again, until that changes neither the order of sections nor the headers' size."""
        for round_number in range(_MAX_ROUNDS):
            self._is_steady &= not is_stale
            for shorten in self.relaxation:
                self._relax(shorten)
            # As many walks as GNU ld makes: a script that refers forwards may get one step further with each.
            if not (self.relaxation or self.options.relocatable):
                self._walk_again()
            if is_stale or not self.options.relocatable:
                self._walk_again()
            self._report_misfits()
            reordered = [output.name for output in self.plan.sections if self._follow_link_order(output)]
            is_stale = needs_round = bool(reordered)
            if not self.options.relocatable:
                self.segments = plan_segments(self)
                count, slots = len(self.segments), self.segment_slots
                if (
                    slots is None
                    or count > slots
                    or (count < slots and round_number < _ROUNDS_IN_WHICH_HEADERS_MAY_SHRINK)
                ):
                    self.segment_slots, needs_round = count, True
                    is_stale |= self.evaluator.uses_header_size
            if not needs_round:
                return
        what = f"the order within {reordered[0]}" if reordered else "the number of program headers"
        raise LdtoolError(f"the layout does not settle: {what} still changes after {_MAX_ROUNDS} rounds")

    def _follow_link_order(self, output: OutputSection) -> bool:
        """Puts sections such as unwind tables in the order of what they describe. Says whether any moved."""
        moved = False
        for rule in output.body:
            if isinstance(rule, Rule) and len(rule.sections) > 1 and any(s.linked_to for s in rule.sections):
                ordered = sorted(rule.sections, key=self._link_order)
                moved |= ordered != rule.sections
                rule.sections = ordered
        return moved

    def _link_order(self, section: InputSection) -> tuple[int, ...]:
        code = section.linked_to
        return (code.lma, 0 if self.options.relocatable else code.size, code.vma) if code else ()
