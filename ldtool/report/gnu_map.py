"""-Map, --cref and --print-memory-usage, column for column as GNU ld 2.40 prints them, since tools parse them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ldtool.elf import file as elf_file
from ldtool.link.driver import Linked
from ldtool.link.objects import DEFINED, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, CODE, DATA, LOADED, READ_ONLY, InputSection, OutputSection
from ldtool.link.statements import Assign, Check, Datum, Load, LoadGroup, Rule, SectionStart, SetFill, Statement
from ldtool.script import syntax
from ldtool.script.printer import format_assignment, format_expression, format_rule

_INDENT = " " * 16
_ATTRIBUTE_LETTERS = {"a": ALLOCATED, "x": CODE, "r": READ_ONLY, "w": DATA, "l": LOADED}


def _speller(linked: Linked) -> Callable[[str], str]:
    return str


def _column(text: str, width: int) -> str:
    """Text that would leave less than two spaces in its column gets a line to itself."""
    return text.ljust(width) if len(text) < width - 1 else text + "\n" + " " * width


def _letters(traits: int) -> str:
    return "".join(letter for letter, trait in _ATTRIBUTE_LETTERS.items() if traits & trait)


class _Map:
    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self.layout, self.plan = linked.layout, linked.layout.plan
        self.lines: list[str] = []
        self.spell = _speller(linked)
        bits = self.layout.target.width.bits
        self.mask = (1 << bits) - 1
        self.address_form = f"0x%0{bits // 4}x"
        self.dot = 0
        self.symbols_in: dict[InputSection, list[Symbol]] = {}
        for symbol in self.layout.symbols.by_name.values():
            if symbol.section and not symbol.is_from_script:
                self.symbols_in.setdefault(symbol.section, []).append(symbol)

    def address(self, value: int) -> str:
        return self.address_form % (value & self.mask)

    def list_members(self) -> None:
        if pulled := self.linked.inputs.pulled:
            self.lines += ["Archive member included to satisfy reference by file (symbol)", ""]
        for member, symbol, needer in pulled:
            why = self.spell(symbol.name) if symbol else "--whole-archive"
            self.lines.append(f"{_column(str(member), 30)}{f'{needer} ' if needer else ''}({why})")

    def list_commons(self) -> None:
        if commons := self.layout.symbols.commons:
            self.lines += ["", "Allocating common symbols", "Common symbol       size              file", ""]
        self.lines += [f"{_column(self.spell(s.name), 20)}{s.size:<#18x}{s.file}" for s in commons]

    def list_discarded(self) -> None:
        sections = [
            section
            for file in self.linked.inputs.files
            for section in file.sections
            if section.is_discarded and not section.is_synthetic and not section.is_kept
        ]
        if sections and self.layout.options.map_discarded:
            zero = self.address(0)
            self.lines += ["", "Discarded input sections", ""]
            self.lines += [f"{_column(' ' + s.name, 16)}{zero} {s.size:#10x} {s.file}" for s in sections]

    def list_memory(self) -> None:
        self.lines += ["", "Memory Configuration", "", f"{'Name':16} {'Origin':18} {'Length':18} Attributes"]
        for region in (*self.plan.memory(), self.plan.default_region):
            letters = _letters(region.wanted_traits) + "!" * bool(region.refused_traits)
            letters += _letters(region.refused_traits)
            line = f"{region.name:16} {self.address(region.origin):18} {self.address(region.length):18} {letters}"
            self.lines.append(line.rstrip())

    def list_statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            match statement:
                case OutputSection():
                    self._list_output(statement)
                case Assign() | Check():
                    self._list_assignment(statement)
                case Load():
                    self.lines.append(f"LOAD {statement.path}")
                    self.list_statements(statement.nested)
                case LoadGroup():
                    self.lines.append("START GROUP")
                    self.list_statements(statement.loads)
                    self.lines.append("END GROUP")
                case SectionStart():
                    self.lines.append(f"Address of section {statement.section} set to {statement.address:#x}")

    def _list_assignment(self, statement: Assign | Check) -> None:
        if isinstance(statement, Check):
            value, text = self.address(1), format_expression(statement.script)
        else:
            value = self.address(statement.address or 0) if statement.is_active else "[!provide]"
            text = format_assignment(statement.script)
        self.lines.append(f"{_INDENT}{value:34}{text}")

    def _list_output(self, output: OutputSection) -> None:
        heading = output.name
        if output.exists and not output.is_ignored:
            heading = f"{_column(heading, 16)}{self.address(output.vma)} {output.size:#10x}"
            if output.lma != output.vma:
                heading += f" load address {self.address(output.lma)}"
        self.lines += ["", heading]
        gaps = output.gaps[::-1]
        for statement in output.body:
            match statement:
                case Rule():
                    if statement.script:
                        self.lines.append(" " + format_rule(statement.script))
                    self._list_inputs(output, statement.sections, gaps)
                case Assign() | Check():
                    self._list_assignment(statement)
                    if isinstance(statement, Assign) and statement.script.name == "." and gaps:
                        if output.vma + gaps[-1][0] + gaps[-1][1] == statement.address:
                            self._list_gap(output, *gaps.pop())
                case Datum():
                    node = statement.script
                    text = f"{self.address(output.vma + statement.offset)} {statement.size:#10x} {node.keyword}"
                    how = "" if isinstance(node.value, syntax.Number) else " " + format_expression(node.value)
                    self.lines.append(f"{_INDENT}{text} {statement.value:#x}{how}")
                case SetFill():
                    self.lines.append(f" FILL mask 0x{statement.pattern.hex()}")

    def _list_gap(self, output: OutputSection, offset: int, size: int, pattern: bytes) -> None:
        self.lines.append(f" *fill*         {self.address(output.vma + offset)} {size:#10x} {pattern.hex()}")

    def _list_inputs(
        self, output: OutputSection, sections: Iterable[InputSection], gaps: list[tuple[int, int, bytes]]
    ) -> None:
        add = self.lines.append
        for section in sections:
            if gaps and gaps[-1][0] < section.offset:
                self._list_gap(output, *gaps.pop())
            if not (section.size or section.original_size) or output.is_ignored:
                continue
            address = self.address(output.vma + section.offset)
            add(f"{_column(' ' + section.name, 16)}{address} {section.size:#10x} {section.file}")
            if section.size != section.original_size and section.original_size:
                add(f"{_INDENT}{' ' * len(address)} {section.original_size:#10x} (size before relaxing)")
            for symbol in sorted(self.symbols_in.get(section, ()), key=lambda symbol: symbol.value):
                add(f"{_INDENT}{self.address(symbol.vma)}{_INDENT}{self.spell(symbol.name)}")


def link_map(linked: Linked, output_path: str) -> str:
    page = _Map(linked)
    page.list_members()
    page.list_commons()
    page.list_discarded()
    page.list_memory()
    page.lines += ["", "Linker script and memory map", ""]
    page.list_statements(linked.layout.plan.statements)
    page.lines.append(f"OUTPUT({output_path} elf32-littlearm)")
    return "\n".join(page.lines) + "\n"


def cross_references(linked: Linked) -> str:
    mentions: dict[Symbol, list[tuple[int, ObjectFile]]] = {}
    for file in reversed(linked.inputs.files):
        first = file.first_global
        for symbol, row in zip(file.symbols[first:], file.rows[first:], strict=False):
            if symbol:
                mentions.setdefault(symbol, []).append((1 if row[5] == elf_file.COMMON else 0 if row[5] else 2, file))
    spell = _speller(linked)
    lines = ["", "Cross Reference Table", "", f"{'Symbol':50}File"]
    for symbol in sorted(mentions, key=lambda symbol: spell(symbol.name)):
        if symbol.state != DEFINED or symbol.is_live:
            label = spell(symbol.name)
            for _, file in sorted(mentions[symbol], key=lambda mention: mention[0]):
                lines.append(f"{label:49} {file}")
                label = ""
    return "\n".join(lines) + "\n"


def memory_usage(linked: Linked) -> str:
    lines = ["Memory region         Used Size  Region Size  %age Used"]
    for region in linked.layout.plan.memory():
        used = region.cursor - region.origin
        share = f"    {used * 100 / region.length:6.2f}%" if region.length else ""
        lines.append(f"{region.name:>16}: {_in_whole_units(used)}{_in_whole_units(region.length)}{share}")
    return "\n".join(lines) + "\n"


def _in_whole_units(size: int) -> str:
    for unit, shift in (("GB", 30), ("MB", 20), ("KB", 10)):
        if not size % (1 << shift):
            return f"{size >> shift:10} {unit}"
    return f"{size:11} B"
