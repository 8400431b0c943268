"""A generated layout's part in a link. Its script is written only once the inputs have been read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ldtool.banks import conventions as names
from ldtool.banks.globs import ancestry, family_of, quoted
from ldtool.banks.image_start import section_among
from ldtool.banks.model import BankFile, Settings, Survey
from ldtool.banks.settings import removal_options
from ldtool.banks.startup_tables import wanted_symbols
from ldtool.banks.writer import ScriptWriter, memory_text, region_line
from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.link.extension import Extension
from ldtool.link.layout import Layout
from ldtool.link.objects import MENTIONED, NOWHERE, UNDEFINED
from ldtool.link.reading import Reader
from ldtool.link.sections import ALLOCATED, LOADED, READ_ONLY
from ldtool.script import syntax
from ldtool.script.reader import parse_script

# Makes the layout, for the inputs and the entry point if they are known.
LayoutSource = Callable[[Reader | None, str | None], BankFile]

_NAME = "the output of `ldtool script`"


class GeneratedLayout(Extension):
    def __init__(self, source: LayoutSource, settings: Settings) -> None:
        self._source = source
        self._file, self._settings = source(None, None), settings
        self._survey: Survey | None = None
        self._writer: ScriptWriter | None = None
        # Only while the inputs are read: each could be in a library, or be known only to the LTO plugin.
        self._candidates = syntax.Command("EXTERN", (*settings.entries, *settings.needed), NOWHERE)

    def opening(self) -> syntax.Script:
        """What the link must know before it reads its inputs."""
        regions = [
            syntax.Region(
                bank.name,
                "",
                syntax.Number(bank.origin),
                syntax.Number(bank.length),
                bank.span or NOWHERE,
                bank.page_size,
            )
            for bank in self._file.banks
        ]
        return syntax.Script((*regions, self._candidates), self._file.paths, self._file.warnings)

    def gnu_script(self) -> str:
        body = ScriptWriter(self._file, self._settings, self._survey, for_gnu=True).text()
        options = " ".join(removal_options(self._settings.removal))
        lines = [f"The layout of {self._file.origin.replace('*/', '* /')}, for GNU ld."]
        lines += [f"Link with {options} for the same result."] if options else []
        if self._survey is None:
            lines.append("It was written without the program's objects, so it goes by the usual names of sections:")
            lines.append("any other has contents if it is listed, and is left to GNU ld if not.")
            lines.append(f"Pointers are taken to be {self._settings.word_size} bytes wide.")
        if "__zero_table_start__" not in body:
            lines.append("It has no start-up tables; given objects that use them, `ldtool script` adds them.")
        memory = memory_text([region_line(bank) for bank in self._file.banks])
        return "/* " + "\n   ".join(lines) + f" */\n\n{memory}\n{body}"

    def after_reading(self, inputs: Reader) -> None:
        inputs.plan.commands.remove(self._candidates)
        entry = self._choose_entry(inputs)
        self._file = self._source(inputs, entry)
        self._settings = self._settings._replace(word_size=inputs.target.width.word_size)
        self._survey = _survey(inputs, entry)
        self._check(inputs, self._survey)
        self._writer = ScriptWriter(self._file, self._settings, self._survey, for_gnu=False)
        script = parse_script(self._writer.text(), _NAME)
        statements = [
            node._replace(body=tuple(map(self._traced, node.body))) if isinstance(node, syntax.Sections) else node
            for node in script.statements
        ]
        inputs.plan.statements += inputs.plan.read(syntax.Script(tuple(statements)))

    def _traced(self, node: Any) -> Any:
        """Messages and maps point to the bank file's lines."""
        assert self._writer
        if not isinstance(node, syntax.OutputSection) or node.name not in self._writer.placed:
            return node
        output, segment = self._writer.placed[node.name]
        return node._replace(span=output.span or segment.span or NOWHERE, bank_segment=segment.name)

    def _choose_entry(self, inputs: Reader) -> str | None:
        candidates = [inputs.symbols.mention(name) for name in self._settings.entries]
        for symbol in candidates if len(candidates) > 1 else ():
            if symbol.state == UNDEFINED and symbol.file is None:
                symbol.state = MENTIONED
        entry = next((symbol.name for symbol in candidates if symbol.is_defined), None)
        if entry or inputs.options.entry:
            return entry
        table = section_among(inputs, names.VECTOR_SECTIONS)
        wanted = self._settings.entries
        if len(wanted) > 1 and table:
            handlers = [table.file.symbol(index) for offset, _, index, _ in table.relocations() if offset == 4]
            return next((symbol.name for symbol in handlers if symbol.mode_bit and not symbol.is_local), None)
        known = [name for name, symbol in inputs.symbols.by_name.items() if symbol.is_defined]
        hint = did_you_mean(wanted[0], known, 0.75) or "name it with " + (
            "-e" if self._settings.fills_ram else "-start="
        )
        message = f"there is no entry point: {' or '.join(map(quoted, wanted))} is not defined"
        if len(wanted) == 1 or (inputs.options.gc_sections and not any(o.keep and o.span for o in self._file.listed)):
            raise LdtoolError(message, help=hint)  # everything would be removed as unused
        inputs.report.warn(message, help=hint)
        return None

    def _check(self, inputs: Reader, survey: Survey) -> None:
        limit = inputs.target.width.mask + 1
        places = [(bank.name, bank.end, bank.span) for bank in self._file.banks]
        places += [(segment.name, (segment.address or 0) + 1, segment.span) for segment in self._file.segments]
        for name, end, span in places:
            if end > limit:
                raise LdtoolError(f"{name} lies beyond the addresses that {inputs.target.name} has", span=span)
        listed = {output.name: output.span for output in self._file.listed if output.span}
        present = {ancestor for name in survey.traits for ancestor in ancestry(name)}
        usual = {family for output in names.STANDARD.values() for family in output.families} - {*names.VECTOR_SECTIONS}
        unlisted = [name for name in sorted(present) if name.count(".") < 3 and not family_of(name, listed)]
        for name in [name for name in listed if name not in present and name not in usual][:100]:
            # .data2 may well be empty, and is no misspelling of .data.
            alike = [other for other in unlisted[:1000] if not (other in usual and other in name)]
            tables = set(alike) & {*names.VECTOR_SECTIONS} if name in names.VECTOR_SECTIONS else ()
            if hint := did_you_mean(name, alike, 0.8) or did_you_mean(name, tables, 0):
                inputs.report.warn(f"no input has a section {name}", span=listed[name], help=hint)

    def after_layout(self, layout: Layout) -> None:
        """The script gives load addresses by AT(), which no region counts, so the stored copies are counted here."""
        assert self._writer
        ends = []
        for output in layout.present():
            _, segment = self._writer.placed.get(output.name, (None, None))
            if output.occupies_memory and output.size:
                ends.append((output.vma + output.size, output.region, output))
            if segment and segment.load_bank and output.traits & LOADED:
                output.load_region = layout.plan.regions[segment.load_bank.name]
                ends.append((output.lma + output.size, output.load_region, output))
        for end, region, output in sorted(ends, key=lambda entry: -entry[0]):
            if region and region.script:
                region.cursor = max(region.cursor, end)
                if end > region.origin + region.length:
                    region.overflowed_by, region.excess = output, region.cursor - region.origin - region.length


def _survey(inputs: Reader, entry: str | None) -> Survey:
    traits: dict[str, int] = {}
    for file in inputs.file_order:
        for section in file.sections:
            if section.traits & ALLOCATED and not (section.is_discarded or section.is_synthetic):
                name = section.name[:10] if section.name.startswith(names.UNWIND_TABLES) else section.name
                known = traits.get(name, READ_ONLY)
                traits[name] = (known | section.traits) & ~READ_ONLY | known & section.traits & READ_ONLY
    symbols = inputs.symbols
    start = symbols.get(entry or "")
    return Survey(
        traits,
        entry,
        start.section.name if start and start.section else "",
        wants_tables=any(wanted_symbols(symbols, table) for table in ("copy", "zero")),
    )
