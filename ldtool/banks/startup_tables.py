"""CMSIS's start-up tables, for a link whose script does not make them.

Every link runs this, so it does nothing unless live code needs a table's symbol that nothing defines: a link that
GNU ld refuses. The tables go beside that code, since whatever else start-up can read that early, it can read itself.
"""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.link.extension import Extension
from ldtool.link.layout import Layout
from ldtool.link.objects import UNDEFINED, WEAK_UNDEFINED, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, CONTENTS, LOADED, READ_ONLY, InputSection, OutputSection, align_up
from ldtool.link.statements import Rule
from ldtool.link.symbols import SymbolTable
from ldtool.script import syntax

_FIELDS = {"copy": 3, "zero": 2}
_SURVIVORS = ("noinit", "no_init", "uninit", "noclear", "no_clear", "nozero", "preserve", "persist", "retain", "backup")


def wanted_symbols(symbols: SymbolTable, table: str) -> list[Symbol]:
    """Those of the "copy" or "zero" table, if the program refers to it and nothing defines either end."""
    found = [symbol for edge in ("start", "end") if (symbol := symbols.get(f"__{table}_table_{edge}__"))]
    return found if all(symbol.state in (WEAK_UNDEFINED, UNDEFINED) for symbol in found) else []


def is_left_alone(name: str) -> bool:
    """Whether a section's name says that start-up must not clear it: it outlives a reset, or is a stack or heap."""
    name = name.lower()
    if any(word in name for word in _SURVIVORS):
        return True
    return any(word in name.rpartition("bss")[2] for word in ("stack", "heap"))


def _needs_clearing(output: OutputSection) -> bool:
    inputs = [section for section in output.inputs() if section.size]
    if output.traits & LOADED or output.is_tbss or is_left_alone(output.name):
        return False
    if "bss" in output.name or "zero" in output.name:  # gcc gives contents to any section that it does not know
        return bool(inputs)
    return any(
        not is_left_alone(section.name) and (not section.traits & CONTENTS or "bss" in section.name)
        for section in inputs
    )


def _user_of(wanted: list[Symbol], files: list[ObjectFile]) -> InputSection | None:
    for file in files:
        indexes = {index for index, symbol in enumerate(file.symbols) if symbol in wanted}
        for section in file.sections if indexes else ():
            is_live = section.output and not section.is_excluded and section.output.traits & LOADED
            if is_live and indexes & file.referenced_indexes(section):
                return section
    return None


class StartupTables(Extension):
    def __init__(self) -> None:
        self._tables: list[tuple[str, InputSection, list[OutputSection], list[Symbol]]] = []

    def before_layout(self, layout: Layout) -> None:
        options = layout.options
        wanted = {table: symbols for table in _FIELDS if (symbols := wanted_symbols(layout.symbols, table))}
        missing = [s for symbols in wanted.values() for s in symbols if s.state == UNDEFINED]
        missing = [symbol for symbol in missing if symbol.name not in options.ignored_unresolved]
        is_tolerated = options.relocatable or not options.report_unresolved or options.unresolved_is_warning
        user = _user_of(missing, layout.files) if missing and not (is_tolerated or options.pie) else None
        if user is None or user.output is None:
            return
        outputs = [output for output in layout.plan.outputs() if output.is_enabled and output.traits & ALLOCATED]
        candidates = {"copy": _may_move(outputs), "zero": list(filter(_needs_clearing, outputs))}
        for output in outputs:
            if output in candidates["copy"] or not output.traits & READ_ONLY:
                _align_to_words(output)
        rule = next(rule for rule in user.output.body if isinstance(rule, Rule) and user in rule.sections)
        holder, word_size = ObjectFile("the start-up tables"), layout.target.width.word_size
        layout.files.append(holder)
        for table, symbols in wanted.items():
            section = holder.add_section(f".{table}.table", c.SHT_PROGBITS, c.SHF_ALLOC, word_size)
            section.replace(bytes(max(len(candidates[table]) * _FIELDS[table], 1) * word_size))
            layout.placer.add(user.output, rule, [section])
            self._tables.append((table, section, candidates[table], symbols))
            for symbol in symbols:
                symbol.define(section, section.size if symbol.name.endswith("_end__") else 0)

    def after_layout(self, layout: Layout) -> None:
        width = layout.target.width
        for table, section, candidates, symbols in self._tables:
            outputs = [output for output in candidates if output.size and not output.is_removed]
            if table == "copy":
                outputs = _really_moved(outputs, section)
            fields = []
            for output in sorted(outputs, key=lambda output: output.vma):
                _check_whole_words(layout, output, table)
                fields += [output.lma] * (table == "copy") + [output.vma, align_up(output.size, 4) // 4]
            entries = b"".join((field & width.mask).to_bytes(width.word_size, "little") for field in fields)
            section.replace(entries.ljust(section.size, b"\0"))
            for symbol in symbols:
                symbol.value = len(entries) if symbol.name.endswith("_end__") else 0


def _may_move(outputs: list[OutputSection]) -> list[OutputSection]:
    """The sections that could get a load address of their own, if only by following one that has."""
    regions, found = set(), []
    for output in outputs:
        if output.script.load_address is not None or output.load_region not in (None, output.region):
            regions.add(output.region)
        if output.region in regions and output.traits & LOADED and not output.overlay_position:
            found.append(output)
    return found


def _really_moved(outputs: list[OutputSection], table: InputSection) -> list[OutputSection]:
    """Not overlays, which share addresses, nor what is already in place if the start-up code itself is."""
    starts = [output.vma for output in outputs]
    return [
        output
        for output in outputs
        if output.lma != output.vma
        and starts.count(output.vma) == 1
        and not (output.lma - output.vma == table.lma - table.vma and output.traits & READ_ONLY)
    ]


def _align_to_words(output: OutputSection) -> None:
    output.align = max(output.align, 4)
    if output.script.align is None and not output.script.align_with_input and output.address is None:
        output.script = output.script._replace(align=syntax.Number(4))  # only this aligns a load address


def _check_whole_words(layout: Layout, output: OutputSection, table: str) -> None:
    about = f"the {table} table counts in words, but"
    end = output.vma + output.size
    neighbour = next(
        (o for o in layout.present() if o.occupies_memory and o.size and 0 <= o.vma - end < -end % 4), None
    )
    if output.vma % 4 or neighbour:
        problem = f"{output.name} shares one with {neighbour.name}" if neighbour else f"{output.name} is not aligned"
        layout.report.error(f"{about} {problem}", span=output.span, help="start each at a multiple of 4")
    elif table == "copy" and output.lma % 4:
        message = f"{about} {output.name} is stored at {output.lma:#010x}"
        layout.report.warn(message, span=output.span, help="some processors fault there: align its AT() to 4")
