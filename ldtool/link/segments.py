"""Which output sections each program header covers.

ELF records a load address only for a segment, so these choices decide what objcopy and flashers see.
"""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.link.expressions import address_of
from ldtool.link.sections import ALLOCATED, CODE, LOADED, READ_ONLY, THREAD_LOCAL, OutputSection, align_up
from ldtool.script import syntax

if TYPE_CHECKING:
    from ldtool.link.layout import Layout


class SegmentPlan:
    def __init__(self, type: int, sections: list[OutputSection], flags: int | None = None) -> None:
        self.type = type
        self.sections = sections
        self.flags = flags  # None: what its sections need
        self.lma: int | None = None
        self.has_file_header = False
        self.has_program_headers = False


def in_load_order(sections: list[OutputSection]) -> list[OutputSection]:
    """Where addresses tie, empty sections come first and zeroed ones last."""

    def key(output: OutputSection) -> tuple[int, int, bool, int]:
        is_zeroed = not output.traits & (LOADED | THREAD_LOCAL) and output.size > 0
        return output.lma, output.vma, is_zeroed, output.size if output.traits & LOADED else 0

    return sorted(sections, key=key)


def guess_segment_count(layout: Layout) -> int:
    """For SIZEOF_HEADERS, before there is a layout to count them in."""
    if layout.plan.program_headers:
        return len(layout.plan.program_headers)
    others = _interpreter_segments(layout) + _descriptive_segments(layout)
    layout.target.extra_segments(layout, others)
    return 2 + len(others)


def plan_segments(layout: Layout) -> list[SegmentPlan]:
    if layout.plan.program_headers:
        segments = _declared_segments(layout)
    else:
        segments = _interpreter_segments(layout)
        segments += _load_segments(layout, wants_headers=bool(segments)) + _descriptive_segments(layout)
    layout.target.extra_segments(layout, segments)
    return segments


def _loaded(layout: Layout, name: str) -> OutputSection | None:
    output = layout.plan.present(name)
    return output if output and output.traits & LOADED else None


def _interpreter_segments(layout: Layout) -> list[SegmentPlan]:
    interpreter = _loaded(layout, ".interp")
    if not interpreter or not interpreter.size:
        return []
    headers = SegmentPlan(c.PT_PHDR, [], c.PF_R)
    headers.has_program_headers = True
    return [headers, SegmentPlan(c.PT_INTERP, [interpreter])]


def _load_segments(layout: Layout, wants_headers: bool) -> list[SegmentPlan]:
    sections = in_load_order([output for output in layout.present() if output.traits & ALLOCATED])
    page = layout.evaluator.page_sizes["MAXPAGESIZE"]
    segments: list[SegmentPlan] = []
    is_writable = False
    for output in sections:
        if not segments or _needs_new_segment(layout, segments[-1].sections[-1], output, is_writable, page):
            segments.append(SegmentPlan(c.PT_LOAD, []))
            is_writable = False
        segments[-1].sections.append(output)
        is_writable |= not output.traits & READ_ONLY
    if segments and len(segments[-1].sections) == 1 and sections[-1].is_tbss:
        segments.pop()
    if segments and layout.options.paged:
        slots = guess_segment_count(layout) if layout.segment_slots is None else layout.segment_slots
        size = layout.target.width.header.size + slots * layout.target.width.segment.size
        first = sections[0]
        if (
            wants_headers or layout.evaluator.uses_header_size or first.lma % page >= size % page
        ) and first.lma >= size:
            segments[0].has_file_header = segments[0].has_program_headers = True
    return segments


def _needs_new_segment(
    layout: Layout, last: OutputSection, output: OutputSection, is_writable: bool, page: int
) -> bool:
    options = layout.options
    end = last.lma + (0 if last.is_tbss else last.size)
    if last.lma - last.vma != output.lma - output.vma or output.lma < end or last.region is not output.region:
        return True
    if options.separate_code and (last.traits ^ output.traits) & CODE:
        return True
    if options.paged and (end - 1) // page == output.lma // page:
        return False
    follows_zeroes = not last.traits & (LOADED | THREAD_LOCAL) and output.traits & (LOADED | THREAD_LOCAL)
    if align_up(end, page) + page <= output.lma or follows_zeroes:
        return True
    return options.paged and not is_writable and not output.traits & READ_ONLY


def _descriptive_segments(layout: Layout) -> list[SegmentPlan]:
    present = layout.present()
    segments = [SegmentPlan(c.PT_DYNAMIC, [dynamic])] if (dynamic := _loaded(layout, ".dynamic")) else []
    for previous, output in pairwise([None, *present]):
        if output and output.is_loaded_note:
            is_adjacent = previous and align_up(previous.lma + previous.size, output.align) == output.lma
            if not (previous and previous.is_loaded_note and previous.align == output.align and is_adjacent):
                segments.append(SegmentPlan(c.PT_NOTE, []))
            segments[-1].sections.append(output)
    if local := [output for output in present if output.traits & THREAD_LOCAL]:
        between = present[present.index(local[0]) : present.index(local[-1])]
        if intruder := next((output for output in between if not output.traits & THREAD_LOCAL), None):
            message = f"{intruder.name} lies between the thread-local sections {local[0].name} and {local[-1].name}"
            raise LdtoolError(message, span=intruder.span, help="thread-local sections must be next to each other")
        segments.append(SegmentPlan(c.PT_TLS, local, c.PF_R))
    index = layout.unwind.index
    if index and index.output and not index.is_excluded and index.output.traits & LOADED:
        segments.append(SegmentPlan(c.PT_GNU_EH_FRAME, [index.output]))
    if flags := _stack_flags(layout):
        segments.append(SegmentPlan(c.PT_GNU_STACK, [], flags))
    return segments


def _stack_flags(layout: Layout) -> int:
    """0 if nothing says what the stack is to allow."""
    options = layout.options
    is_executable = options.executable_stack
    if is_executable is None:
        files = [file for file in layout.files if file.elf and file.sections]
        noted = [file for file in files if file.elf and ".note.GNU-stack" in file.elf.section_names]
        if not noted and not options.stack_size:
            return 0
        notes = [section for file in noted for section in file.sections if section.name == ".note.GNU-stack"]
        is_executable = any(note.traits & CODE for note in notes)
        is_executable |= len(noted) < len(files) and layout.target.stack_is_executable_by_default
    return c.PF_R | c.PF_W | (c.PF_X if is_executable else 0)


def _declared_segments(layout: Layout) -> list[SegmentPlan]:
    """PHDRS. A section that names no segment goes in those of the last section that named any."""
    plan, evaluator = layout.plan, layout.evaluator
    segments: dict[syntax.ProgramHeader, SegmentPlan] = {}
    for node in plan.program_headers:
        kind = evaluator.require(node.type, f"the type of program header {node.name}", node.span)
        flags, lma = (  # as in GNU ld, these may name what is never defined, and are then 0
            None if part is None else address_of(evaluator.evaluate(part, node.span) or (0, None))
            for part in (node.flags, node.load_address)
        )
        segment = segments[node] = SegmentPlan((kind or 0) & 0xFFFFFFFF, [], flags and flags & 0xFFFFFFFF)
        segment.lma = lma
        is_late = any(
            s.type == c.PT_LOAD and not (s.has_file_header or s.has_program_headers)
            for s in list(segments.values())[:-1]
        )
        if is_late and kind == c.PT_LOAD and (node.has_file_header or node.has_program_headers):
            layout.report.error("only the first PT_LOAD segments can hold FILEHDR or PHDRS", span=node.span)
        segment.has_file_header, segment.has_program_headers = node.has_file_header, node.has_program_headers
    outputs = [output for output in plan.outputs() if output.is_enabled]
    known = [node.name for node in segments]
    current = next((output.script.segments for output in outputs if output.script.segments), ())
    for node, segment in segments.items():  # `current` runs on from one segment's turn to the next, as in GNU ld
        for output in outputs:
            current = output.script.segments or current
            inherits = output.traits & ALLOCATED and output.script.type != "NOLOAD" and segment.type != c.PT_INTERP
            if inherits and not current:
                raise LdtoolError("PHDRS is given, but no section is assigned to a segment", span=node.span)
            is_member = (output.script.segments or inherits) and node.name in current
            is_present = output.exists and not output.is_removed
            if is_member and is_present and (output.traits & ALLOCATED or segment.type != c.PT_LOAD):
                segment.sections.append(output)
    for output in outputs:
        for name in output.script.segments if output.exists else ():
            if name not in known and name != "NONE":
                message = f"{output.name} is assigned to segment {name}, which PHDRS does not declare"
                layout.report.error(message, span=output.span, help=did_you_mean(name, known))
    return list(segments.values())
