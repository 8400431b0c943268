"""Turning the trees into output sections, and finding them a place in a script that does not know of them.

The best place is straight after the resident code. Whatever the script puts at the end of flash, such as a checksum,
then stays at the end, and a heap starts beyond the overlays. But a script that works out load addresses itself, or
has PHDRS, counts on its sections being neighbours, so there the overlays come last.
"""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.elf.overlay_names import overlay_section_name
from ldtool.link.layout import Layout
from ldtool.link.placement import Placer
from ldtool.link.plan import Plan
from ldtool.link.sections import ALLOCATED, LOADED, InputSection, OutputSection
from ldtool.link.statements import Assign, Region, Rule, Statement
from ldtool.overlay.selection import Homes
from ldtool.script import syntax
from ldtool.script.overlay_plan import OverlayPlan, Segment, Tree

_LEAST_ALIGNMENT = 8  # of veneers, and of what ovly_copy is promised
_HEAP_STARTS = ("end", "_end", "__end__", "__heap_start")
_LARGEST_SHOWN = 5


def _end(function: str, output: OutputSection) -> syntax.Expression:
    return syntax.Binary("+", syntax.Query(function, output.name), syntax.Query("SIZEOF", output.name))


def _largest(ends: list[syntax.Expression]) -> syntax.Expression:
    return syntax.Call("MAX", (syntax.Number(0), *(syntax.Call("ABSOLUTE", (end,)) for end in ends)))


class Placing:
    def __init__(self, overlays: OverlayPlan, homes: Homes, placer: Placer) -> None:
        """Takes the sections before the script's rules can."""
        self.overlays = overlays
        self.plan: Plan = placer.plan
        self.outputs: dict[Segment, OutputSection] = {}
        held: dict[Segment, list[InputSection]] = {segment: [] for segment in overlays.segments}
        for section, segment in homes.items():
            held[segment].append(section)
        for tree in overlays.trees:
            align = max([_LEAST_ALIGNMENT, *(section.align for segment in tree.segments for section in held[segment])])
            for segment in tree.segments:
                self.outputs[segment] = self._add_output(tree, segment, held[segment], align, placer)
            ends = [_end("ADDR", self.outputs[segment]) for segment in tree.segments]
            self.outputs[tree.segments[-1]].end_of_overlay = _largest(ends)
        ours = set(self.outputs.values())
        self.plan.sections = [output for output in self.plan.sections if output not in ours]

    def _add_output(
        self, tree: Tree, segment: Segment, sections: list[InputSection], align: int, placer: Placer
    ) -> OutputSection:
        first, span = tree.segments[0], segment.span
        address: syntax.Expression | None = None
        if segment.parent:
            address = _end("ADDR", self.outputs[segment.parent])
        elif segment is not first:
            address = syntax.Query("ADDR", self.outputs[first].name)
        name = overlay_section_name(tree.region, [ancestor.name for ancestor in segment.path])
        output = self.plan.new_output(syntax.OutputSection(name, (), span, address, align=syntax.Number(align)))
        output.region = self._region(tree.region, tree)
        output.overlay_position = segment.number - first.number + 1
        placer.create(output, 0 if sections else ALLOCATED)
        if sections:
            padding = syntax.Assignment(".", syntax.Call("ALIGN", (syntax.Number(_LEAST_ALIGNMENT),)), span)
            if segment.last_descendant > segment.number:
                padding = padding._replace(value=syntax.Call("ALIGN", (syntax.Number(align),)))
            output.body = [rule := Rule(None), Assign(padding)]
            placer.add(output, rule, sections)
        return output

    def _region(self, name: str, tree: Tree) -> Region:
        declared = [known for known, region in self.plan.regions.items() if region.script]
        if name not in declared:
            hint = did_you_mean(name, declared) or f"add it to MEMORY, which has {', '.join(declared) or 'no regions'}"
            raise LdtoolError(f"there is no memory region {name}", span=tree.span, help=hint)
        return self.plan.regions[name]

    def join_script(self, resident: OutputSection | None) -> None:
        """`resident` is the output section that holds the stubs."""
        theirs = [output for output in self.plan.sections if output.traits & ALLOCATED]
        is_flexible = not self.plan.program_headers and all(o.script.load_address is None for o in theirs)
        code_store = resident and (resident.load_region or resident.region)
        early: list[OutputSection] = []
        for tree in self.overlays.trees:
            store = self._region(tree.load_region, tree) if tree.load_region else code_store
            outputs = [self.outputs[segment] for segment in tree.segments]
            if not (store and store.script) or store is outputs[0].region:
                message = f"the overlays that run in {tree.region} need another region to be stored in"
                raise LdtoolError(message, span=tree.span, help=f"name one, as in `REGION {tree.region} AT FLASH`")
            for output in outputs:
                output.load_region = store
            if is_flexible and resident and resident.region is store is code_store:
                early += outputs
            else:
                self._append(outputs, store)
        if early and resident:
            self._insert(early, resident)

    def _insert(self, outputs: list[OutputSection], resident: OutputSection) -> None:
        stored = [resident, *(output for output in outputs if output.first_input)]
        move_of_dot = Assign(syntax.Assignment(".", _end("LOADADDR", stored[-1]), outputs[-1].script.span))
        statements: list[Statement] = [*outputs, move_of_dot]
        slot, header = self.plan.statements.index(resident) + 1, self.plan.sections.index(resident) + 1
        self.plan.statements[slot:slot] = statements
        self.plan.sections[header:header] = outputs

    def _append(self, outputs: list[OutputSection], store: Region) -> None:
        stored = [output for output in outputs if output.first_input]
        ends: list[syntax.Expression] = [syntax.Number(store.origin)]
        for other in self.plan.sections:
            for function, traits in (("LOADADDR", LOADED), ("ADDR", ALLOCATED)):
                if other.traits & traits and not other.is_tbss:
                    start = syntax.Call("ABSOLUTE", (syntax.Query(function, other.name),))
                    is_before_end = syntax.Binary("<", start, syntax.Number(store.origin + store.length))
                    is_counted = syntax.Binary("&&", is_before_end, syntax.Query("SIZEOF", other.name))
                    ends.append(syntax.Conditional(is_counted, _end(function, other), syntax.Number(0)))
        for output in stored[:1]:
            first_free = syntax.Call("ALIGN", (_largest(ends), syntax.Number(output.align)))
            output.script = output.script._replace(load_address=first_free)
        for output in stored if self.plan.program_headers else ():
            self.plan.program_headers.append(
                syntax.ProgramHeader(output.name, syntax.Number(c.PT_LOAD), output.script.span)
            )
            output.script = output.script._replace(segments=(output.name,))
        self.plan.statements += outputs
        headers = self.plan.sections
        slot = max((at + 1 for at, other in enumerate(headers) if other.traits & ALLOCATED), default=0)
        headers[slot:slot] = outputs

    def check(self, layout: Layout) -> None:
        ours = set(self.outputs.values())
        # Layout has already said that a section is outside its region, but only here is the path known.
        spans = {output.span for output in ours}
        layout.report.findings[:] = [finding for finding in layout.report.findings if finding.span not in spans]
        for tree in self.overlays.trees:
            outputs = [self.outputs[segment] for segment in tree.segments]
            region, store = outputs[0].region, outputs[0].load_region
            assert region
            assert store
            if region.overflowed_by in ours:
                region.overflowed_by = None
            for segment in tree.segments:
                if segment.last_descendant == segment.number:
                    self._check_path(segment, region, layout)
            run = range(outputs[0].vma, max(output.vma + output.size for output in outputs))
            self._check_neighbours(tree, run, layout)
            self._check_heap(tree, region, run.stop, layout)
            self._check_heap(tree, store, max(output.lma + output.size for output in outputs), layout)

    def _check_path(self, leaf: Segment, region: Region, layout: Layout) -> None:
        path = [self.outputs[segment] for segment in leaf.path]
        needed, room = sum(output.size for output in path), region.origin + region.length - path[0].vma
        if needed > room:
            sections = sorted((s for output in path for s in output.inputs()), key=lambda section: -section.size)
            layout.report.error(
                f"the overlay path {' > '.join(segment.name for segment in leaf.path)} does not fit in region "
                f"{region.name}: it needs {needed} bytes, and there are {max(room, 0)}",
                ", ".join(f"{segment.name} is {self.outputs[segment].size} bytes" for segment in leaf.path),
                "the largest parts are:",
                *(f"{section.size:10}  {section.name} of {section.file}" for section in sections[:_LARGEST_SHOWN]),
                span=leaf.span,
                help=f"other sections take the rest of {region.name}: give the overlays a region of their own"
                if room < needed <= region.length
                else "",
            )

    def _check_neighbours(self, tree: Tree, run: range, layout: Layout) -> None:
        own = {self.outputs[segment] for segment in tree.segments}
        for output in layout.present():
            starts = [output.vma] * (output.occupies_memory and output not in own)
            starts += [output.lma] * bool(output.occupies_memory and output.traits & LOADED)
            if any(max(start, run.start) < min(start + output.size, run.stop) for start in starts):
                message = f"loading the overlays of {tree.region} would overwrite {output.name}"
                layout.report.error(message, f"they run at {run.start:#010x} to {run.stop - 1:#010x}", span=tree.span)
                return

    def _check_heap(self, tree: Tree, region: Region, end: int, layout: Layout) -> None:
        wanted = {symbol for file in layout.files for symbol in file.symbols[file.first_global :]}
        for symbol in filter(None, map(layout.symbols.get, _HEAP_STARTS)):
            is_used = symbol in wanted and (symbol.is_used or not layout.options.gc_sections)
            if is_used and symbol.is_from_script and region.origin <= symbol.vma < end:
                message = f"the heap starts at {symbol.name}, and would grow over the overlays in {region.name}"
                layout.report.error(message, span=tree.span, help="give them a region of their own in MEMORY")
                return
