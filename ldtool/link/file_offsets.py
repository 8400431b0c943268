"""Where each section lies in the output file, and the program headers that result."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.structs import Segment
from ldtool.link.layout import Layout
from ldtool.link.sections import ALLOCATED, CODE, CONTENTS, LOADED, READ_ONLY, OutputSection, align_up
from ldtool.link.segments import SegmentPlan, in_load_order

MAX_FILE_SIZE = 1 << 30


def is_stored(output: OutputSection) -> bool:
    """Whether it takes room in the file."""
    return bool(output.traits & (LOADED | CONTENTS)) or not (output.traits & ALLOCATED or output.type == c.SHT_NOBITS)


class FileLayout:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.width = layout.target.width
        self.page = layout.evaluator.page_sizes["MAXPAGESIZE"] if layout.options.paged else 1
        self.headers_size = self.size = layout.header_size()
        self.headers_vma: int | None = None  # if they are loaded
        self._headers_lma = 0
        self._placed: set[OutputSection] = set()
        plans = layout.segments
        loads = sorted((plan for plan in plans if plan.type == c.PT_LOAD), key=_file_order)
        placed = {plan: self._place_segment(plan) for plan in loads}
        for output in layout.present():
            if output not in self._placed:
                self._place_alone(output)
        self.segments = [placed.get(plan) or self._describe(plan) for plan in plans]
        if self.size > MAX_FILE_SIZE:
            stored = sorted(filter(is_stored, layout.present()), key=lambda output: output.file_offset)
            last = next(
                output for output in stored if output.file_offset + output.size > MAX_FILE_SIZE or output is stored[-1]
            )
            message = f"the output would be {self.size:,} bytes, and the limit is {MAX_FILE_SIZE:,}"
            raise LdtoolError(message, f"{last.name} has {last.size:,} bytes, at {last.lma:#x}", span=last.span)

    def _place_segment(self, plan: SegmentPlan) -> Segment:
        sections = in_load_order(plan.sections)
        align = max(self.page, *(output.align for output in sections)) if sections else max(self.page, 4)
        vma, lma = (sections[0].vma, sections[0].lma) if sections else (0, 0)
        offset = self.size + (vma - self.size) % align
        lead = 0  # the headers and padding before the first section
        if plan.has_file_header or plan.has_program_headers:
            lead = offset - (0 if plan.has_file_header else self.width.header.size)
            if sections and plan.has_file_header and (vma < lead or (plan.lma is None and lma < lead)):
                message = f"there is no room for the ELF headers before {sections[0].name}, at {vma:#x}"
                raise LdtoolError(message, span=sections[0].span, help="link with -N")
            if sections:
                vma, lma = vma - lead, lma - lead
        offset, lma = offset - lead, lma if plan.lma is None else plan.lma
        if lead:
            self.headers_vma, self._headers_lma = vma - offset, lma - offset
        stored = extent = lead
        for output in sections:
            self._placed.add(output)
            if not output.is_tbss:
                if output.lma < lma + extent:
                    message = f"{output.name} loads at {lma + extent:#x}, not {output.lma:#x}, to follow its segment"
                    self.layout.report.warn(message, span=output.span)
                    output.lma = lma + extent
                extent = output.lma - lma + output.size
            output.file_offset = offset + (output.lma - lma if is_stored(output) else stored)
            stored = extent if is_stored(output) else stored
        if stored or any(map(is_stored, sections)):
            self.size = offset + stored
        else:
            offset %= align
        mask = self.width.mask
        return Segment(c.PT_LOAD, offset, vma & mask, lma & mask, stored, extent & mask, _flags(plan), align & mask)

    def _place_alone(self, output: OutputSection) -> None:
        if output.traits & ALLOCATED and output.size and is_stored(output) and not self.layout.options.relocatable:
            self.layout.report.warn(f"{output.name} is allocated, but is in no segment", span=output.span)
        output.file_offset = align_up(self.size, min(output.align, 0x1000))
        if is_stored(output):
            self.size = output.file_offset + output.size

    def _describe(self, plan: SegmentPlan) -> Segment:
        """A segment that only points at what others load."""
        width, mask = self.width, self.width.mask
        if plan.has_program_headers or plan.has_file_header:
            start = 0 if plan.has_file_header else width.header.size
            size = (self.headers_size if plan.has_program_headers else width.header.size) - start
            if self.headers_vma is None and plan.type == c.PT_PHDR:
                self.layout.report.error("the PT_PHDR segment is not covered by a PT_LOAD segment")
            vma, lma = (self.headers_vma or 0) + start, self._headers_lma + start
            return Segment(plan.type, start, vma & mask, lma & mask, size, size, _flags(plan), width.word_size)
        if not plan.sections:
            size = (self.layout.options.stack_size or 0) if plan.type == c.PT_GNU_STACK else 0
            return Segment(plan.type, 0, 0, (plan.lma or 0) & mask, 0, size & mask, _flags(plan), 16)
        sections = in_load_order(plan.sections)
        first, last = sections[0], sections[-1]
        end = max((s.file_offset + s.size for s in sections if is_stored(s)), default=first.file_offset)
        extent = last.lma + last.size - first.lma if first.traits & ALLOCATED else 0
        lma, align = first.lma if plan.lma is None else plan.lma, max(output.align for output in sections)
        stored = end - first.file_offset
        return Segment(
            plan.type,
            first.file_offset,
            first.vma & mask,
            lma & mask,
            stored & mask,
            extent & mask,
            _flags(plan),
            align,
        )


def _file_order(plan: SegmentPlan) -> tuple[bool, int]:
    lma = min((output.lma for output in plan.sections), default=0) if plan.lma is None else plan.lma
    return not (plan.has_file_header or plan.has_program_headers), lma


def _flags(plan: SegmentPlan) -> int:
    if plan.flags is not None:
        return plan.flags
    flags = c.PF_R if plan.sections or plan.has_file_header or plan.has_program_headers else 0
    for output in plan.sections:
        flags |= (c.PF_X if output.traits & CODE else 0) | (0 if output.traits & READ_ONLY else c.PF_W)
    return flags
