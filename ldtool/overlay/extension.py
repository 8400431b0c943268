"""An overlay plan's part in a link, pass by pass."""

from __future__ import annotations

from collections.abc import Callable

from ldtool.link.extension import Extension
from ldtool.link.layout import Layout
from ldtool.link.placement import Placer
from ldtool.link.reading import Reader
from ldtool.overlay.hazards import Hazards
from ldtool.overlay.manager import add_holder, add_manager, find_hooks
from ldtool.overlay.placing import Placing
from ldtool.overlay.processor import Processor
from ldtool.overlay.residents import keep_resident
from ldtool.overlay.routines import Program
from ldtool.overlay.selection import select
from ldtool.overlay.stubs import Stubs, drop_unwind_entries
from ldtool.overlay.tables import Tables
from ldtool.script.overlay_plan import OverlayPlan


class OverlayTrees(Extension):
    def __init__(self, plan: OverlayPlan, choose_processor: Callable[[Reader], Processor]) -> None:
        self.plan = plan
        self.choose_processor = choose_processor

    def before_placement(self, inputs: Reader, placer: Placer) -> None:
        inputs.plan.script_paths.append(self.plan.trees[0].span.path)
        self.processor = processor = self.choose_processor(inputs)
        self.program = program = Program(inputs, processor)
        self._choose_homes(inputs)
        self.hooks = find_hooks(inputs, program)

        holder = add_holder(inputs)
        self.stubs = Stubs(holder, processor.stub_patterns(), inputs)
        self.stubs.add(program, self.homes)
        drop_unwind_entries(inputs.files, self.homes, holder)
        self.tables = Tables(self.plan, holder, inputs)
        facts = {fact for routine in program.routines for fact in routine.facts}
        add_manager(processor.runtime(facts, bool(self.hooks.keys() - {"ovly_fault"})), inputs)
        self.placing = Placing(self.plan, self.homes, placer)

    def _choose_homes(self, inputs: Reader) -> None:
        chosen = select(self.plan, inputs)
        self.homes = {section: segment for section, (segment, _) in chosen.items()}
        for section, reason in keep_resident(self.homes, self.program, self.processor, inputs).items():
            _, selection = chosen[section]
            message = f"{section} stays resident: {reason}"
            if selection.keyword == "INSERT" or not section.file.archive:
                inputs.report.warn(message, span=selection.span)
            elif inputs.options.verbose:  # whoever overlays a library expects its odd helpers to be left out
                inputs.report.logged.append(message)

    def before_layout(self, layout: Layout) -> None:
        self.stubs.lead_table_to_stubs(layout.got)
        self.placing.join_script(self.stubs.section.output)

    def after_layout(self, layout: Layout) -> None:
        self.placing.check(layout)
        Hazards(layout, self.program, self.homes, self.processor).check(self.hooks)
        self.tables.fill(list(self.placing.outputs.values()), self.hooks.get("ovly_thread"))
