"""The link, pass by pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ldtool import progress
from ldtool.diagnostics import LdtoolError
from ldtool.link import provided, verify
from ldtool.link.addresses import assigning_walk
from ldtool.link.descriptions import Descriptions
from ldtool.link.eh_frame import UnwindTables
from ldtool.link.expressions import READING, TRIAL, Evaluator, address_of
from ldtool.link.extension import Extension
from ldtool.link.file_offsets import FileLayout, is_stored
from ldtool.link.garbage import Reasons, collect_garbage
from ldtool.link.got import Got
from ldtool.link.layout import Layout
from ldtool.link.merging import merge_sections
from ldtool.link.objects import Symbol
from ldtool.link.options import LinkOptions
from ldtool.link.orphans import place_orphans
from ldtool.link.output import OutputFile, add_build_id, stamp_build_id
from ldtool.link.placement import Placer, apply_inserts, discard_followers, mark_kept
from ldtool.link.plan import Plan
from ldtool.link.reading import Reader
from ldtool.link.relocating import Relocator
from ldtool.link.report import Report
from ldtool.link.search import Finder, Machine
from ldtool.link.sections import READ_ONLY
from ldtool.link.symbols import SymbolTable
from ldtool.link.target import Attributes, Target
from ldtool.link.wildcards import SectionIndex
from ldtool.script.reader import parse_script

if TYPE_CHECKING:
    from ldtool.link.dynamic import Dynamic

# Given the plan, and a way to look at the first input if the plan does not say.
TargetChooser = Callable[[Plan, Callable[[], Machine | None]], Target]


class Linked(NamedTuple):
    """A link that ran to its end. Its report may still hold errors."""

    image: bytearray
    layout: Layout
    inputs: Reader
    reasons: Reasons  # empty without --gc-sections


def link(
    options: LinkOptions,
    report: Report,
    choose_target: TargetChooser,
    extensions: list[Extension],
    write_map: Callable[[Linked], None] = lambda _: None,
) -> Linked:
    """`write_map` is called before there is an image, and perhaps in another process, so it may only write files."""
    plan = Plan(options, report)
    finder = Finder(plan)
    target = choose_target(plan, finder.first_machine)
    if not plan.replaces_default_script:
        plan.statements += plan.read(
            options.default_script or parse_script(target.default_script(), "the default script")
        )
    symbols = SymbolTable(options, report)
    evaluator = Evaluator(plan, symbols, target.page_size)
    got = Got(target, symbols)
    dynamic = _dynamic_tables(got) if options.pie else None
    inputs = Reader(finder, evaluator, target, dynamic.create_sections if dynamic else None)
    _read_inputs(inputs)
    for extension in extensions:
        extension.after_reading(inputs)
    files = inputs.files
    attributes = target.merge_attributes(files)

    build_id = add_build_id(options.build_id, files) if options.build_id else None
    unwind = UnwindTables()
    if options.eh_frame_header and not options.relocatable:
        unwind.add_index(files)
    bounds = provided.SectionBounds(symbols, [] if options.relocatable and not options.defines_bounds else files)
    assigning_walk(evaluator, TRIAL)  # so that a script's aliases lead garbage collection to their sections
    evaluator.stage = READING
    _allocate_commons(plan, symbols)

    index = SectionIndex(inputs.file_order, inputs.file_named, options.sort_section)
    mark_kept(plan, index)
    reasons: Reasons = {}
    if options.gc_sections and not symbols.duplicates:  # else both definitions stay, to have source lines
        progress.step("collecting garbage")
        reasons = collect_garbage(files, _roots(plan, symbols, target), bounds.sections, options, report.logged)
    if not options.relocatable:
        got.scan(files)
        if dynamic:
            dynamic.scan(files)

    progress.step("placing sections")
    placer = Placer(evaluator)
    for extension in extensions:
        extension.before_placement(inputs, placer)
    index.add_new_sections()
    placer.place_by_rules(index)
    apply_inserts(plan)
    discard_followers(files)
    place_orphans(placer, inputs.file_order)
    if not options.relocatable:
        progress.step("merging strings")
        merge_sections(files)
        if text := plan.present(".text"):
            text.traits = text.traits & ~READ_ONLY | (0 if options.writable_text else READ_ONLY)
    bounds.after_placement()
    provided.promise_assignments(plan, symbols)
    provided.define_section_measures(plan, symbols)

    layout = Layout(placer, files, target, got, unwind, dynamic)
    for extension in extensions:
        extension.before_layout(layout)
    layout.run()
    bounds.after_layout()
    provided.define_section_measures(plan, symbols)
    layout.finish()
    for extension in extensions:
        extension.after_layout(layout)
    verify.verify_layout(layout)

    image = _write(layout, attributes, inputs, lambda: write_map(Linked(bytearray(), layout, inputs, reasons)))
    if build_id:
        stamp_build_id(options.build_id, build_id, image)
    return Linked(image, layout, inputs, reasons)


def _dynamic_tables(got: Got) -> Dynamic:
    from ldtool.link.dynamic import Dynamic

    return Dynamic(got)


def _read_inputs(inputs: Reader) -> None:
    evaluator = inputs.evaluator
    _measure_regions(evaluator, keep=False)  # only so that PROVIDE sees the symbols that MEMORY needs
    try:
        inputs.read_all()
        _measure_regions(evaluator, keep=True)
        if inputs.bitcode:
            progress.step("compiling for LTO", blocks=True)
            inputs.bitcode.compile()
    finally:
        if inputs.bitcode:
            inputs.bitcode.close()
    if not inputs.files_of:
        raise LdtoolError("there are no input files", help="see `ldtool link --help`")


def _measure_regions(evaluator: Evaluator, keep: bool) -> None:
    for region in evaluator.plan.memory():
        if node := region.script:
            for field, expression in (("origin", node.origin), ("length", node.length)):
                value = evaluator.evaluate(expression, node.span)
                if keep and value:
                    setattr(region, field, address_of(value))
                elif keep:
                    message = f"the {field} of region {region.name} is not a constant, so it is ignored"
                    evaluator.plan.report.warn(message, evaluator.unknown_because, span=node.span)


def _allocate_commons(plan: Plan, symbols: SymbolTable) -> None:
    is_forced = plan.options.define_common or plan.has_command("FORCE_COMMON_ALLOCATION")
    if (is_forced or not plan.options.relocatable) and not plan.has_command("INHIBIT_COMMON_ALLOCATION"):
        symbols.allocate_commons()


def _roots(plan: Plan, symbols: SymbolTable, target: Target) -> list[tuple[Symbol, str]]:
    options = plan.options
    named = [(plan.entry or "start", "it is the entry point")]
    named += [(name, "-u or EXTERN") for name in (*options.undefined, *options.required, *plan.names_in("EXTERN"))]
    named += [(name, "it runs at start or exit") for name in ("_init", "_fini")]
    roots = [(symbol, reason) for name, reason in named if (symbol := symbols.get(name))]
    if options.gc_keep_exported:
        roots += [(s, "--gc-keep-exported") for s in symbols.by_name.values() if s.is_defined and s.other & 3 in (0, 3)]
    if options.relocatable and not any(symbol.is_defined for symbol, _ in roots):
        raise LdtoolError("--gc-sections with -r needs a defined symbol to start from", help="give one with -e or -u")
    return roots + [(symbol, "the processor's rules") for symbol in target.gc_roots(symbols.by_name)]


def _write(layout: Layout, attributes: Attributes, inputs: Reader, side_job: Callable[[], None]) -> bytearray:
    summary = layout.plan.present(layout.target.attributes_section)
    if summary:
        summary.size, summary.is_removed = len(attributes.contents), not attributes.contents
    places = FileLayout(layout)
    verify.warn_of_permissions(layout, places.segments)
    provided.define_header_start(layout, places.headers_vma)
    layout.target.after_layout(layout)
    layout.got.finish()
    layout.unwind.finish()

    def new_relocator() -> Relocator:
        return Relocator(layout, places.size, inputs.reference_warnings)

    descriptions = Descriptions(layout, places.size, new_relocator, side_job)
    relocator = new_relocator()
    image, problems = relocator.image, relocator.problems
    file = OutputFile(layout, places, image, problems)
    if layout.dynamic:
        layout.dynamic.finish(layout)
    progress.step("relocating")
    relocator.write_program()
    if summary and is_stored(summary):
        image[summary.file_offset : summary.file_offset + summary.size] = attributes.contents
    progress.step("listing symbols")
    symbols = file.list_symbols()
    descriptions.finish(relocator)
    relocator.finish()
    problems += verify.forbidden_references(layout)
    file.finish(symbols, provided.entry_point(layout), attributes.flags)
    if problems or layout.symbols.duplicates:
        from ldtool.link.explain import explain

        explain(layout, inputs, image, problems)
    return image
