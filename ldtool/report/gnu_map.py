"""-Map, --cref and --print-memory-usage, column for column as GNU ld 2.40 prints them, since tools parse them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from ldtool.elf import constants as c
from ldtool.link.addresses import dot_after
from ldtool.link.driver import Linked
from ldtool.link.expressions import address_of
from ldtool.link.merging import MergedSection
from ldtool.link.objects import ABSOLUTE_SECTION, NOWHERE, Symbol
from ldtool.link.options import SectionStart
from ldtool.link.sections import ALLOCATED, CODE, DATA, DEBUG, LOADED, READ_ONLY, InputSection, OutputSection
from ldtool.link.statements import Assign, Check, Datum, Load, LoadGroup, Rule, SetFill, Statement, loads_in
from ldtool.link.wildcards import also_sorted_by
from ldtool.report.gnu_symbols import cross_references, file_label, speller, symbols_by_section
from ldtool.script import syntax
from ldtool.script.printer import format_assignment, format_expression, format_rule

__all__ = ["cross_references", "memory_usage", "write_link_map"]

_LINES_AT_A_TIME: Final = 500
_INDENT: Final = " " * 16
_ATTRIBUTE_LETTERS: Final = {"a": ALLOCATED, "x": CODE, "r": READ_ONLY, "w": DATA, "l": LOADED}


def write_link_map(linked: Linked, output_path: str, write: Callable[[str], object]) -> None:
    """The text comes a little at a time, since a large map would cost more to hold than to make."""
    page = _Map(linked, write)
    page.list_members()
    page.list_commons()
    page.list_discarded()
    page.list_memory()
    page.list_script(output_path)
    page.flush()


def memory_usage(linked: Linked) -> str:
    lines = ["Memory region         Used Size  Region Size  %age Used"]
    for region in linked.layout.plan.memory():
        used = (region.cursor - region.origin) % (1 << 64)
        share = f"    {used * 100 / region.length:6.2f}%" if region.length else ""
        lines.append(f"{region.name:>16}: {_in_whole_units(used)}{_in_whole_units(region.length)}{share}")
    return "\n".join([*lines, ""])


def _in_whole_units(size: int) -> str:
    for unit, shift in (("GB", 30), ("MB", 20), ("KB", 10)):
        if not size % (1 << shift):
            return f"{size >> shift:10} {unit}"
    return f" {size:10} B"


def _column(text: str, width: int) -> str:
    """Text that would leave less than two spaces in its column gets a line to itself."""
    return text.ljust(width) if len(text) < width - 1 else text + "\n" + " " * width


def _input_line(name: str, address: str, size: int, label: str) -> str:
    heading = name.ljust(15) if len(name) < 14 else f"{name}\n{_INDENT}"
    return f" {heading}{address} {hex(size).rjust(10)} {label}"


def _letters(traits: int) -> str:
    return "".join(letter for letter, trait in _ATTRIBUTE_LETTERS.items() if traits & trait)


def _mentions(node: object, name: str) -> bool:
    if isinstance(node, syntax.Name):
        return node.name == name
    return isinstance(node, tuple) and any(_mentions(part, name) for part in node)


def _sorted_by(key: str, rule: syntax.InputRule) -> syntax.InputRule:
    return rule._replace(sections=tuple([also_sorted_by(key, pattern) for pattern in rule.sections]))


def _stale_sizes(members: list[MergedSection]) -> dict[InputSection, int]:
    """GNU's accident: a merged section that is left with nothing is listed with its old size or, if it brought a
    string that became another's tail, with the size of the section before it."""
    sizes, size = {}, 0
    seen: set[bytes] = set()
    for member in members:
        section, own = member.section, member.pieces()
        pieces = set(own) - seen
        starts = member.starts(own)
        if b"" in pieces and all(piece or starts.at(index) % section.align for index, piece in enumerate(own)):
            pieces.remove(b"")  # mere padding
        if not section.is_excluded:
            size = section.size
        else:
            sizes[section] = size if pieces else section.original_size
        seen |= pieces
    return sizes


class _Map:
    def __init__(self, linked: Linked, write: Callable[[str], object]) -> None:
        self.write = write
        self.inputs, self.layout, self.plan = linked.inputs, linked.layout, linked.layout.plan
        self.lines: list[str] = []
        self.spell = speller(linked)
        bits = self.layout.target.width.bits
        self.mask = (1 << bits) - 1
        self.address_form = f"0x%0{bits // 4}x"
        self.labels = {file: file_label(file) for file in self.inputs.files}
        self.symbols_in = symbols_by_section(self.layout.symbols)
        self.dot = 0
        self.reads_binary = False
        self.assigned: set[Symbol] = set()
        self.stale_sizes: dict[InputSection, int] = {}
        self.compiled_after: dict[Load, list[Load]] = {}
        self.gaps: list[tuple[int, int, bytes]] = []  # of the output section being listed, last first

    def flush(self) -> None:
        self.write("\n".join([*self.lines, ""]))
        self.lines = []

    def add(self, line: str) -> None:
        self.lines.append(line)
        if len(self.lines) > _LINES_AT_A_TIME:
            self.flush()

    def address(self, value: int) -> str:
        return self.address_form % (value & self.mask)

    def list_members(self) -> None:
        if pulled := self.inputs.pulled:
            self.lines += ["Archive member included to satisfy reference by file (symbol)", ""]
        for member, symbol, needer in pulled:
            why = self.spell(symbol.name) if symbol else "--whole-archive"
            self.add(f"{_column(str(member), 30)}{file_label(needer) + ' ' if needer else ''}({why})")

    def list_commons(self) -> None:
        if commons := self.layout.symbols.commons:
            self.lines += ["", "Allocating common symbols", "Common symbol       size              file", ""]
        for symbol in commons:
            owner = file_label(symbol.file) if symbol.file else ""
            self.add(f"{_column(self.spell(symbol.name), 20)}{symbol.size:<#18x}{owner}")

    def list_discarded(self) -> None:
        zero = self.address(0)
        files = self.inputs.files if self.layout.options.map_discarded else []
        listed = [s for file in files for s in file.sections if s.is_discarded and not s.is_synthetic and not s.is_kept]
        if listed:
            self.lines += ["", "Discarded input sections", ""]
        for section in listed:
            self.add(_input_line(section.name, zero, section.size, self.labels[section.file]))

    def list_memory(self) -> None:
        self.lines += ["", "Memory Configuration", "", f"{'Name':16} {'Origin':18} {'Length':18} Attributes"]
        for region in (*self.plan.memory(), self.plan.default_region):
            letters = _letters(region.wanted_traits) + "!" * bool(region.refused_traits)
            letters += _letters(region.refused_traits)
            line = f"{region.name:16} {self.address(region.origin):18} {self.address(region.length):18} {letters}"
            self.add(line.rstrip())

    def list_script(self, output_path: str) -> None:
        self.lines += ["", "Linker script and memory map", ""]
        statements, files_of = self.plan.statements, self.inputs.files_of
        listed = set(loads_in(statements))
        self._place_compiled([load for load in files_of if load.span is NOWHERE and not load.is_library])
        end = len(statements)  # of the script's own: what the link has added since comes after OUTPUT
        while end and isinstance(last := statements[end - 1], OutputSection) and not last.span:
            end -= 1
        self._list_statements(statements[:end])
        self.add(f"OUTPUT({output_path} {self.layout.target.formats[0]})")
        self.lines += [f"LOAD {file}" for file in self.inputs.files[:1] if not (file.elf or file.numbered)]
        self._list_statements(load for load in files_of if load not in listed and load.span is not NOWHERE)
        self._list_statements(statements[end:])

    def _place_compiled(self, compiled: list[Load]) -> None:
        """LTO's objects are listed where wildcards meet them."""
        order, files_of = self.inputs.file_order, self.inputs.files_of
        if compiled and files_of[compiled[0]]:
            previous = order[order.index(files_of[compiled[0]][0]) - 1]
            anchor = next((load for load, files in files_of.items() if previous in files), next(iter(files_of)))
            self.compiled_after[anchor] = compiled

    def _list_statements(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            match statement:
                case OutputSection():
                    self._list_output(statement)
                case Assign() | Check():
                    self._list_assignment(statement, ABSOLUTE_SECTION)
                case Load():
                    self._list_load(statement)
                case LoadGroup():
                    self.add("START GROUP")
                    self._list_statements(statement.loads)
                    self.add("END GROUP")
                case SectionStart():
                    self.add(f"Address of section {statement.section} set to {statement.address:#x}")

    def _list_load(self, load: Load) -> None:
        if load.is_binary != self.reads_binary and not load.span:
            self.reads_binary = load.is_binary
            self.add(f"TARGET({'binary' if load.is_binary else self.layout.target.formats[0]})")
        self.add(f"LOAD {load.path}")
        self._list_statements([*load.nested, *self.compiled_after.get(load, ())])

    def _list_assignment(self, statement: Assign | Check, base: InputSection) -> None:
        if isinstance(statement, Check):
            node = statement.script
            outcome = self.layout.evaluator.evaluate(node.condition, node.span, self.dot, base)
            value, text = self.address(address_of(outcome)) if outcome else "*undef*", format_expression(node)
        else:
            value, text = self._assigned_value(statement), format_assignment(statement.script)
        self.add(f"{_INDENT}{value:34}{text}")

    def _assigned_value(self, statement: Assign) -> str:
        node = statement.script
        if not statement.is_active:
            return "[!provide]"
        if node.name == "." and statement.address is not None:
            self.dot = statement.address
            return self.address(self.dot)
        symbol = self.layout.symbols.get(node.name)
        if not (symbol and symbol.is_defined):
            return "*undef*"
        # Every assignment shows the final value: in brackets if it reads its own symbol, and that is no constant.
        is_movable = symbol.section is not ABSOLUTE_SECTION if symbol in self.assigned else symbol.is_from_object
        self.assigned.add(symbol)
        value = self.address(symbol.vma)
        return f"[{value}]" if is_movable and _mentions(node.value, node.name) else value

    def _list_output(self, output: OutputSection) -> None:
        heading, dot = output.name, self.dot
        if output.exists:
            heading = f"{_column(heading, 16)}{self.address(output.vma)} {output.size:#10x}"
            if output.lma != output.vma:
                heading += f" load address {self.address(output.lma)}"
        self.lines += ["", heading]
        self.gaps = output.gaps[::-1]
        for statement in output.body:
            self.dot = output.vma + statement.offset
            match statement:
                case Rule():
                    if statement.script:
                        self.add(" " + format_rule(_sorted_by(self.layout.options.sort_section, statement.script)))
                    self._list_inputs(output, statement.sections)
                case Assign() | Check():
                    self._list_assignment(statement, output.start)
                    self._list_gap(output, self.dot - output.vma)
                case Datum():
                    node = statement.script
                    text = f"{self.address(self.dot)} {statement.size:#10x} {node.keyword} {statement.value:#x}"
                    how = format_expression(node.value)
                    self.add(_INDENT + text + ("" if how == hex(statement.value) else " " + how))
                case SetFill():
                    self.add(f" FILL mask 0x{statement.pattern.hex()}")
        self.dot = dot_after(self.layout.evaluator, output) if output.exists and not output.is_ignored else dot

    def _list_gap(self, output: OutputSection, end: int) -> None:
        if self.gaps and self.gaps[-1][0] < end:
            offset, size, pattern = self.gaps.pop()
            self.add(f" *fill*         {self.address(output.vma + offset)} {size:#10x} {pattern.hex()}")

    def _list_inputs(self, output: OutputSection, sections: list[InputSection]) -> None:
        spell, gaps, labels = self.spell, self.gaps, self.labels
        symbols_in = {} if output.is_removed else self.symbols_in  # a neighbour has taken them over
        for section in sections:
            if gaps and gaps[-1][0] < section.offset:
                self._list_gap(output, section.offset)
            address = self.address(output.vma + section.offset)
            size = self._listed_size(section) if section.is_excluded else section.size
            label = labels.get(section.file) or str(section.file)
            self.add(_input_line(section.name, address, size, label))
            if size != section.original_size and _remembers_size(section):
                self.add(f"{_INDENT}{hex(section.original_size).rjust(len(address) + 11)} (size before relaxing)")
            for symbol in symbols_in.get(section) or []:
                self.add(f"{_INDENT}{self.address(symbol.vma)}{_INDENT}{spell(symbol.name)}")

    def _listed_size(self, section: InputSection) -> int:
        if not isinstance(section.edit, MergedSection):
            return section.size
        if section.traits & DEBUG:  # where no string is a tail
            return section.original_size
        if section not in self.stale_sizes:
            self.stale_sizes |= _stale_sizes(section.edit.pool.members)
        return self.stale_sizes[section]


def _remembers_size(section: InputSection) -> bool:
    """Despite its wording, "size before relaxing" is for merged and edited tables, and not for relaxed code."""
    return bool(section.original_size) and not section.flags & c.SHF_EXECINSTR
