"""Refusing what the manager could not survive: interrupts, threads and exceptions that involve overlaid code.

Only direct calls are followed, so that nothing is refused on suspicion. The manager's own checks catch the rest.
"""

from __future__ import annotations

from ldtool.link.layout import Layout
from ldtool.link.sections import LOADED, InputSection
from ldtool.overlay.processor import Processor
from ldtool.overlay.residents import UNWINDERS
from ldtool.overlay.routines import Program, Reach, Routine
from ldtool.overlay.selection import Homes

_VECTOR_SECTIONS = {
    "vector", "vectors", "vector_table", "isr_vector", "isr_vectors", "intvec", "intvecs", "interrupts",
    "irq_vector_table", "exc_vector_table",
}  # fmt: skip
_MOST_REPORTED = 10


class Hazards:
    def __init__(self, layout: Layout, program: Program, homes: Homes, processor: Processor) -> None:
        self.layout = layout
        self.program = program
        self.homes = homes
        self.overlaid = [routine for routine in program.routines if routine.section in homes]
        self.resets, vectored = self._read_vectors() if processor.has_vector_table else ([], [])
        self.handlers = vectored + [r for r in program.routines if r.is_vectored or "exception return" in r.facts]
        self.start_up = self._find_start_up()

    def _find_start_up(self) -> set[Routine]:
        """What leads from reset to main. It is no handler, even if it changes mode as one does; and a handler that
        restarts the program does not run all of it in an interrupt."""
        entries, mains = [*self.resets, *self.program.entries], self.program.named("main")
        found = {*entries, *mains}
        found |= {routine for routine in self.program.routines if any(main in routine.callees for main in mains)}
        reach = Reach(entries, barred=mains)
        for routine in found & reach.callers.keys():
            found.update(reach.chain(routine))
        return found if mains else found | set(self.handlers).intersection(reach.callers)

    def check(self, hooks: dict[str, Routine]) -> None:
        self._refuse_reaching(Reach(self.resets, stops_at=lambda _: True), "is the reset handler")
        self._refuse_reaching(
            Reach(self.handlers, self.start_up, self._is_overlaid), "can be reached from an interrupt vector"
        )
        self._refuse_reaching(Reach(hooks.values(), self.start_up, self._is_overlaid), "is needed to load overlays")
        if "ovly_thread" not in hooks:
            self._refuse_threads()
        self._refuse_exceptions()

    def _is_overlaid(self, routine: Routine) -> bool:
        return routine.section in self.homes

    def _read_vectors(self) -> tuple[list[Routine], list[Routine]]:
        """The reset handlers and the others, from the table that starts the image and any with a usual name."""
        stored = [s for output in self.layout.present() for s in output.inputs() if s.size and s.traits & LOADED]
        first = min((s for s in stored if s.output and s.output.traits & LOADED), key=lambda s: s.lma, default=None)
        tables = {s for s in stored if s is first or not _VECTOR_SECTIONS.isdisjoint(_parts_of_name(s))}
        resets: list[Routine] = []
        others: list[Routine] = []
        for reference in self.program.references:
            source = self.program.source_of(reference)
            if reference.section in tables and reference.use == "address" and not (source and source.is_function):
                output = reference.section.output
                is_reset = output and reference.section.offset + reference.offset == 4
                (resets if is_reset else others).append(reference.target)
        return resets, others

    def _refuse(self, routine: Routine, why: str, chain: list[Routine], help: str) -> None:
        segment = self.homes[routine.section]
        notes = [f"{'  calls' if at else 'from'} {link}" for at, link in enumerate(chain)] if chain[1:] else []
        message = f"{routine.name} is in overlay {segment.name}, but {why}"
        self.layout.report.error(message, *notes, span=segment.span, help=help)

    def _refuse_reaching(self, reach: Reach, why: str) -> None:
        for routine in list(filter(self._is_overlaid, reach.routines))[:_MOST_REPORTED]:
            self._refuse(routine, why, reach.chain(routine), f"leave {routine.section} in the root")

    def _refuse_threads(self) -> None:
        barred = {*self.program.named(*UNWINDERS), *self.start_up.difference(self.overlaid)}
        reach = Reach([*self.handlers, *self.overlaid], barred)
        if switcher := next((routine for routine in reach.routines if routine.switches_stacks), None):
            self.layout.report.error(
                f"{switcher} switches stacks, and only one thread at a time can be in overlaid code",
                "it is reached by " + " -> ".join(routine.name for routine in reach.chain(switcher)),
                help="define `uintptr_t ovly_thread(void)` to return the running thread's identity, or 0 if there is "
                "only one: a second thread is then trapped as it enters",
            )

    def _refuse_exceptions(self) -> None:
        """What only a library throws, such as std::bad_alloc, is left to end in std::terminate."""
        own = [routine for routine in self.program.routines if not routine.section.file.archive]
        catch, throw = self.program.named("__cxa_begin_catch"), self.program.named("__cxa_throw", "__cxa_rethrow")
        catchers = [routine for routine in own if any(helper in routine.callees for helper in catch)]
        if not catchers:
            return
        hint = "exceptions cannot pass through overlaid code: leave it in the root"
        for routine in list(filter(self._is_overlaid, catchers))[:_MOST_REPORTED]:
            self._refuse(routine, "catches exceptions", [], hint)
        reach = Reach(self.overlaid, stops_at=catchers.__contains__)
        throwers = [r for r in own if r in reach.callers and r not in catchers and any(t in r.callees for t in throw)]
        for thrower in throwers[:_MOST_REPORTED]:
            chain = reach.chain(thrower)
            self._refuse(chain[0], "an exception can be thrown through it", [*chain, throw[0]], hint)


def _parts_of_name(section: InputSection) -> list[str]:
    """Less the name that -ffunction-sections or -fdata-sections adds, which may be anything."""
    parts = section.name.lower().lstrip(".").split(".")
    return [] if parts[0] in ("text", "rodata", "data") else parts[:1]
