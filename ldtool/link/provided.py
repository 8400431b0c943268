"""Symbols that the linker defines when something refers to them, and the entry point."""

from __future__ import annotations

from ldtool.diagnostics import did_you_mean
from ldtool.elf import constants as c
from ldtool.link.layout import Layout
from ldtool.link.objects import ABSOLUTE_SECTION, MENTIONED, UNDEFINED, WEAK_UNDEFINED, ObjectFile, Symbol
from ldtool.link.plan import Plan
from ldtool.link.sections import InputSection
from ldtool.link.statements import Assign
from ldtool.link.symbols import SymbolTable

_BOUND_PREFIXES = ("__start_", "__stop_")


def _wanted(symbols: SymbolTable, prefixes: tuple[str, ...]) -> list[Symbol]:
    return [
        s for s in symbols.by_name.values() if WEAK_UNDEFINED <= s.state <= UNDEFINED and s.name.startswith(prefixes)
    ]


class SectionBounds:
    """__start_NAME and __stop_NAME, for sections whose names C can spell."""

    def __init__(self, symbols: SymbolTable, files: list[ObjectFile]) -> None:
        self.sections: dict[Symbol, list[InputSection]] = {}
        self._states: dict[Symbol, int] = {}
        wanted = _wanted(symbols, _BOUND_PREFIXES)
        by_name: dict[str, list[InputSection]] = {}
        for file in files if wanted else ():
            for section in file.sections:
                if section.name.replace("_", "a").isalnum():
                    by_name.setdefault(section.name, []).append(section)
        for symbol in wanted:
            if sections := by_name.get(symbol.name[2:].partition("_")[2]):
                self.sections[symbol], self._states[symbol] = sections, symbol.state
                symbol.define(sections[0], 0)
                symbol.other |= 0 if symbol.other & 3 else c.STV_PROTECTED

    def after_placement(self) -> None:
        """They exist only where the section has an output section of its own name."""
        for symbol, sections in self.sections.items():
            if not symbol.is_from_script:
                symbol.section = next((s for s in sections if s.output and s.output.name == s.name), None)
                symbol.state = symbol.state if symbol.section else self._states[symbol]

    def after_layout(self) -> None:
        for symbol in self.sections:
            if not symbol.is_from_script and symbol.section and (output := symbol.section.output):
                symbol.define(output.start, output.size if symbol.name.startswith("__stop_") else 0)


def define_section_measures(plan: Plan, symbols: SymbolTable) -> None:
    """.startof.NAME and .sizeof.NAME, which the assembler's operators of those names lead to."""
    for symbol in [
        s for name, s in symbols.by_name.items() if name[:1] == "." and not (s.is_from_object or s.is_from_script)
    ]:
        measure, _, name = symbol.name[1:].partition(".")
        if measure in ("startof", "sizeof") and (output := plan.present(name)):
            symbol.define(*((output.start, 0) if measure == "startof" else (ABSOLUTE_SECTION, output.size)))
            symbol.is_local = True


def define_header_start(layout: Layout, headers_vma: int | None) -> None:
    symbol = layout.symbols.get("__ehdr_start")
    if symbol and not symbol.is_defined and headers_vma is not None:
        first = next(output for segment in layout.segments if segment.type == c.PT_LOAD for output in segment.sections)
        symbol.define(first.start, headers_vma - first.vma).hide()


def promise_assignments(plan: Plan, symbols: SymbolTable) -> None:
    """From here on, what the script assigns is not undefined, even before it has a value."""
    statements = [*plan.statements, *(inner for output in plan.outputs() for inner in output.body)]
    for statement in statements:
        if isinstance(statement, Assign) and (symbol := symbols.get(statement.script.name)):
            if symbol.state <= UNDEFINED:
                symbol.state = MENTIONED
            if statement.script.hidden:
                symbol.hide()


def entry_point(layout: Layout) -> int:
    name, options = layout.plan.entry, layout.options
    symbols = layout.symbols.by_name
    symbol = symbols.get(name or "start")
    if symbol and symbol.is_defined:
        return layout.target.entry_address(symbols, symbol.vma | (symbol.mode_bit if name else 0))
    address = _number(name or "")
    if address is None:
        text = None if options.relocatable else layout.plan.named(".text")
        address = text.vma if text else 0
        if name and (options.entry or not options.relocatable) and "thumb-entry" not in options.target_options:
            outcome = f"it is the start of .text, {address:#010x}" if text else "none is set"
            hint = did_you_mean(name, [known for known, other in symbols.items() if other.is_defined], 0.8)
            layout.report.warn(f"cannot find entry symbol {name}, so {outcome}", help=hint)
    return layout.target.entry_address(symbols, address)


def _number(text: str) -> int | None:
    try:
        return int(text, 8 if text.startswith("0") and text.isdecimal() else 0)
    except ValueError:
        return None
