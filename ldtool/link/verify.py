"""What makes a finished layout an error: overlaps, full regions and forbidden references."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from ldtool.elf import constants as c
from ldtool.elf.structs import Segment
from ldtool.link.layout import Layout
from ldtool.link.relocating import Problem
from ldtool.link.sections import ALLOCATED, CODE, LOADED, InputSection, OutputSection
from ldtool.link.statements import Region

_LARGEST_SHOWN = 5
_OVERLAP_CURES = {
    "load": "store sections with AT> and a region, which keeps count of what is used, in place of AT(address)",
    "run": "check the addresses that the script gives them, and that their regions do not overlap",
}


def verify_layout(layout: Layout) -> None:
    if layout.options.check_sections:
        _check_overlaps(layout)
    for region in layout.plan.memory():
        if region.overflowed_by:
            _report_overflow(layout, region, region.overflowed_by)
    for name in layout.options.required:
        if not layout.symbols.mention(name).is_defined:
            layout.report.error(f"{name} is required by --require-defined, but is not defined")


def _check_overlaps(layout: Layout) -> None:
    mask = layout.target.width.mask
    for output in layout.present():
        for kind, start in (("run", output.vma), ("load", output.lma)):
            if output.traits & ALLOCATED and 0 < (start + output.size) & mask < start & mask:
                message = f"{output.name} wraps around the end of the address space, from {kind} address {start:#x}"
                layout.report.error(message, span=output.span)
                break
    sections = [output for output in layout.present() if output.occupies_memory and output.size]
    reported = set()

    def check(kind: str, ranges: list[tuple[int, OutputSection]]) -> None:
        for (start, first), (other, second) in pairwise(sorted(ranges, key=lambda pair: pair[0])):
            if other < start + first.size and second not in reported:
                reported.add(second)
                layout.report.error(
                    f"the {kind} addresses of {second.name} overlap those of {first.name}",
                    f"{first.name} is at {start:#010x} to {start + first.size - 1:#010x}",
                    f"{second.name} is at {other:#010x} to {other + second.size - 1:#010x}",
                    span=second.span,
                    help=_OVERLAP_CURES[kind],
                )

    check("load", [(output.lma, output) for output in sections if output.traits & LOADED])
    has_overlays = len({output.vma for output in sections}) < len(sections)
    check("run", [] if has_overlays else [(output.vma, output) for output in sections])


def _report_overflow(layout: Layout, region: Region, first: OutputSection) -> None:
    occupants = [
        output
        for output in layout.present()
        if output.size
        and (
            output.occupies_memory
            if output.region is region
            else output.load_region is region and output.traits & LOADED
        )
    ]
    sizes: Counter[str] = Counter()
    for output in occupants:
        inputs = output.inputs()
        for section in inputs:
            sizes[_largest_symbol(section) + f"{section.name} of {section.file}"] += section.size
        sizes[f"padding and space that the script reserves in {output.name}"] += output.size - sum(
            s.size for s in inputs
        )
    layout.report.error(
        f"region {region.name} overflowed by {region.excess} bytes: {first.name} does not fit",
        f"{region.name} has {region.length} bytes, for " + ", ".join(f"{o.name} ({o.size})" for o in occupants[:12]),
        "the largest are:",
        *(f"{size:10}  {what}" for what, size in sizes.most_common(_LARGEST_SHOWN) if size),
        span=first.span or region.span,
        help=""
        if layout.options.gc_sections
        else "-ffunction-sections -fdata-sections and --gc-sections drop what is unused",
    )


def _largest_symbol(section: InputSection) -> str:
    """Its name and a comma, if one symbol takes up most of a large section."""
    if section.size < 256 or not section.number:
        return ""
    rows = [row for row in section.file.rows if row[5] == section.number and row[2] * 2 > section.size]
    return f"{section.file.names(rows)[0]}, in " if rows else ""


def forbidden_references(layout: Layout) -> list[Problem]:
    """NOCROSSREFS forbids references among its sections, and NOCROSSREFS_TO those from the rest to the first."""
    problems = []
    for command in layout.plan.commands:
        if not command.keyword.startswith("NOCROSSREFS"):
            continue
        targets = command.names[:1] if command.keyword == "NOCROSSREFS_TO" else command.names
        for output in (output for name in command.names for output in layout.plan.all_named(name)):
            for section in output.inputs():
                for offset, _, index, _ in section.relocations():
                    home = section.file.symbol(index).section
                    if home and home.output and home.output.name != output.name and home.output.name in targets:
                        detail = f"{command.span} forbids references from {output.name} to {home.output.name}"
                        problems.append(Problem("other", section, offset, index, detail=detail))
    return problems


def warn_of_permissions(layout: Layout, segments: list[Segment]) -> None:
    options, report = layout.options, layout.report
    warns = layout.target.warns_of_rwx_segments if options.warn_rwx_segments is None else options.warn_rwx_segments
    for segment in segments:
        if warns and segment.type == c.PT_LOAD and segment.memory_size and segment.flags & 7 == 7:
            message = f"the LOAD segment at {segment.vma:#010x} has RWX permissions"
            report.warn(message, help="--no-warn-rwx-segments silences this")
            break
    is_executable = any(segment.type == c.PT_GNU_STACK and segment.flags & c.PF_X for segment in segments)
    if options.executable_stack and options.warn_executable_stack:
        report.warn("the stack is executable, because of -z execstack")
    elif is_executable and options.executable_stack is None and options.warn_executable_stack is not False:
        for file in reversed([file for file in layout.files if file.elf and file.sections]):
            note = next((section for section in file.sections if section.name == ".note.GNU-stack"), None)
            if note.traits & CODE if note else layout.target.stack_is_executable_by_default:
                cause = "asks for it" if note else "has no .note.GNU-stack section"
                report.warn(f"the stack is marked executable, because {file} {cause}", help="-z noexecstack settles it")
                break
