"""Makes the syntax tree: one method for each rule of grammars/gnu_script.lark, given that rule's children."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.script import syntax
from ldtool.script.arithmetic import ALL_ONES, leading_number
from ldtool.script.scanner import Scanner
from ldtool.script.syntax import Assignment, Expression, InputRule, Name, Number, OutputSection, Pattern

MAX_DEPTH = 2000

_Node = TypeVar("_Node", bound=Expression)
_Fields = dict[str, Any]  # some of a node's fields, from one optional clause

_SCALES = {"k": 1 << 10, "m": 1 << 20}
_BASES = {"h": 16, "x": 16, "o": 8, "b": 2, "d": 10}
_ARGUMENT_COUNTS = {
    "ALIGN": (1, 2),
    "MAX": (2,),
    "MIN": (2,),
    "DATA_SEGMENT_ALIGN": (2,),
    "DATA_SEGMENT_RELRO_END": (2,),
}
_SEGMENT_TYPES = {
    **{f"PT_{name}": n for n, name in enumerate(["NULL", "LOAD", "DYNAMIC", "INTERP", "NOTE", "SHLIB", "PHDR", "TLS"])},
    **{f"PT_GNU_{name}": n for n, name in enumerate(["EH_FRAME", "STACK", "RELRO", "PROPERTY"], 0x6474E550)},
}
_SECTION_TYPES = {
    **{"SHT_PROGBITS": 1, "SHT_STRTAB": 3, "SHT_NOTE": 7, "SHT_NOBITS": 8},
    **{"SHT_INIT_ARRAY": 14, "SHT_FINI_ARRAY": 15, "SHT_PREINIT_ARRAY": 16},
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def _statements(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """A rule that stands for no statement, or for several, gives a plain tuple."""
    return tuple(statement for item in items for statement in (item if type(item) is tuple else (item,)))


def _merged(clauses: tuple[_Fields, ...]) -> _Fields:
    return {name: value for clause in clauses for name, value in clause.items()}


def _clause(field: str) -> Any:
    """The method for an optional clause that sets one field."""
    return staticmethod(lambda *values: {field: values[0]} if values else {})


class Builder:
    def __init__(self, scanner: Scanner) -> None:
        self.position = 0  # where the rule being built starts
        self._scanner = scanner
        self._depths: dict[int, tuple[int, Expression]] = {}
        self._last_literal = 0

    def _span(self) -> Span:
        return self._scanner.span(self.position)

    def _error(self, message: str, help: str = "") -> LdtoolError:
        return LdtoolError(message, span=self._span(), help=help)

    def script(self, *items: Any) -> tuple[Any, ...]:
        return _statements(items)

    layout = body = defsym = script

    def regions(self, *items: Any) -> tuple[Any, ...]:
        return tuple(item._replace(place="regions") if type(item) is syntax.Include else item for item in items)

    # Commands

    def command(self, keyword: str, *names: str) -> syntax.Command:
        if keyword == "NOCROSSREFS_TO" and not names:
            raise self._error("NOCROSSREFS_TO needs the name of a section")
        return syntax.Command(keyword, names, self._span())

    def inputs(self, keyword: str, *names: str) -> syntax.Inputs:
        return syntax.Inputs(names, keyword == "GROUP", self._span())

    def insert(self, _: str, side: str, section: str) -> syntax.Insert:
        return syntax.Insert(section, side == "AFTER", self._span())

    def region_alias(self, alias: str, region: str) -> syntax.RegionAlias:
        return syntax.RegionAlias(alias, region, self._span())

    def version(self, *_: str) -> syntax.Command:
        return self.command("VERSION")

    def obsolete(self, *_: str) -> tuple[()]:
        return ()

    def include(self, name: str) -> syntax.Include:
        return syntax.Include(name, self._span())

    def entry(self, symbol: str) -> syntax.Entry:
        return syntax.Entry(symbol, self._span())

    def assignment(self, name: str, value: Expression) -> Assignment:
        return Assignment(name, value, self._span())

    def compound_assignment(self, name: str, operator: str, value: Expression) -> Assignment:
        return self.assignment(name, self.binary(Name(name), operator[:-1], value))

    def qualified_assignment(self, keyword: str, name: str, value: Expression) -> Assignment:
        return Assignment(name, value, self._span(), "PROVIDE" in keyword, "HIDDEN" in keyword)

    # MEMORY and PHDRS

    def region(self, name: str, attributes: str, origin: Expression, length: Expression) -> syntax.Region:
        return syntax.Region(name, attributes, origin, length, self._span())

    def attributes(self, *words: list[str]) -> str:
        wanted = "".join(letters for word in words for letters in word[::2])
        unwanted = "".join(letters for word in words for letters in word[1::2])
        return f"{wanted}!{unwanted}" if unwanted else wanted

    def attribute(self, *tokens: str) -> list[str]:
        """Runs of letters, wanted and unwanted by turns: each ! reverses the sense, up to the end of its word."""
        word = "".join(tokens)
        for letter in word:
            if letter not in "!rwxailRWXAIL":
                raise self._error(f"{letter!r} is not an attribute of a region", "use r, w, x, a, i, l and !")
        return word.split("!")

    def program_header(self, name: str, kind: Expression, *options: _Fields) -> syntax.ProgramHeader:
        kind = self._named_number(kind, _SEGMENT_TYPES, "program header")
        return syntax.ProgramHeader(name, kind, self._span(), **_merged(options[::-1]))

    def header_option(self, name: str, value: Expression | None = None) -> _Fields:
        if name == "FLAGS" and value is not None:
            return {"flags": value}
        if name in ("FILEHDR", "PHDRS") and value is None:
            return {"has_file_header" if name == "FILEHDR" else "has_program_headers": True}
        raise self._error(f"expected FILEHDR, PHDRS, AT(address), FLAGS(flags) or a semicolon, but found {name}")

    def _named_number(self, value: Expression, known: dict[str, int], what: str) -> Expression:
        if not isinstance(value, Name):
            return value
        if value.name not in known:
            hint = did_you_mean(value.name, known, 0.8) or "give its number"
            raise self._error(f"unknown {what} type {value.name}", hint)
        return Number(known[value.name])

    # SECTIONS

    def sections(self, body: tuple[Any, ...]) -> syntax.Sections:
        return syntax.Sections(body, self._span())

    def output_section(self, heading: _Fields, body: tuple[Any, ...], *clauses: _Fields) -> OutputSection:
        return OutputSection(body=body, span=self._span(), **heading, **_merged(clauses))

    def heading(self, name: str, *clauses: _Fields) -> _Fields:
        return {"name": name, **_merged(clauses)}

    def section_type(self, *clauses: _Fields) -> _Fields:
        return _merged(clauses)

    overlay_heading = section_type
    address = _clause("address")
    type_name = _clause("type")
    load_address = _clause("load_address")
    align = _clause("align")
    subalign = _clause("subalign")
    constraint = _clause("constraint")
    region_name = _clause("region")
    load_region = _clause("load_region")

    def elf_type(self, value: Expression) -> _Fields:
        return {"elf_type": self._named_number(value, _SECTION_TYPES, "section")}

    def align_with_input(self, *keyword: str) -> _Fields:
        return {"align_with_input": bool(keyword)}

    def no_cross_references(self, *keyword: str) -> _Fields:
        return {"no_cross_references": bool(keyword)}

    def segments(self, *names: str) -> _Fields:
        return {"segments": names}

    def fill_pattern(self, value: Expression | None = None) -> _Fields:
        """Only here may a literal be wider than an address."""
        if isinstance(value, Number) and value.hex_digits:
            value = Number(self._last_literal, value.hex_digits)
        return {"fill": value}

    def overlay(self, *parts: Any) -> syntax.Overlay:
        sections = tuple(part for part in parts if isinstance(part, OutputSection))
        clauses = tuple(part for part in parts if isinstance(part, dict))
        return syntax.Overlay(sections, self._span(), **_merged(clauses))

    def overlay_section(self, name: str, body: tuple[Any, ...], *clauses: _Fields) -> OutputSection:
        return self.output_section({"name": name}, body, *clauses)

    def group(self, address: _Fields, *rest: Any) -> tuple[Any, ...]:
        return (self.assignment(".", address["address"]), *rest[-1])

    # Inside an output section

    def data(self, keyword: str, value: Expression) -> syntax.Data:
        return syntax.Data(keyword, value, self._span())

    def fill(self, value: Expression) -> syntax.Fill:
        return syntax.Fill(self.fill_pattern(value)["fill"], self._span())

    def string(self, text: str) -> tuple[syntax.Data, ...]:
        def unescape(match: re.Match[bytes]) -> bytes:
            escape = match[1].decode()
            return _ESCAPES[escape].encode() if escape in _ESCAPES else bytes([int(escape, 8)])

        data = re.sub(rb"\\([nrt]|[0-3][0-7]{2}|[0-7]{1,2})", unescape, text.encode("utf-8", "surrogateescape"))
        return tuple(self.data("BYTE", Number(byte)) for byte in data + b"\0")

    def constructors(self, sort: str = "SORT_BY_NAME") -> syntax.Constructors:
        if sort != "SORT_BY_NAME":
            raise self._error("CONSTRUCTORS can be sorted only by name")
        return syntax.Constructors(self._span())

    def kept(self, rule: InputRule) -> InputRule:
        return rule._replace(keep=True)

    def input_rule(self, *clauses: _Fields) -> InputRule:
        return InputRule(span=self._span(), **_merged(clauses))

    def flags(self, *names: str) -> _Fields:
        return {
            "with_flags": tuple(name for name in names if not name.startswith("!")),
            "without_flags": tuple(name[1:] for name in names if name.startswith("!")),
        }

    def selection(self, file: Pattern, *sections: Pattern) -> _Fields:
        if file.sort not in ((), ("name",), ("none",)):
            raise self._error("files can be sorted only by name", "sort the sections: *(SORT_BY_ALIGNMENT(.data.*))")
        return {"file": file, "sections": sections}

    def whole_file(self, glob: str) -> _Fields:
        return self.selection(Pattern(glob))

    def any_file(self, *sections: Pattern) -> _Fields:
        return self.selection(Pattern("*"), *sections)

    def pattern(self, *globs: str) -> Pattern:
        return Pattern(globs[-1], globs[:-1])

    def sorted_pattern(self, keyword: str, inner: Pattern) -> Pattern:
        if keyword == "REVERSE":
            return inner._replace(reverse=True, sort=inner.sort or ("name",))
        key = keyword.removeprefix("SORT_").removeprefix("BY_").lower()
        inner_keys = () if inner.reverse and inner.sort == ("name",) else inner.sort
        if len(inner_keys) > 1 or (inner_keys and not {key, *inner_keys} <= {"name", "alignment"}):
            raise self._error("only SORT_BY_NAME and SORT_BY_ALIGNMENT can be nested, and only once")
        return inner._replace(sort=tuple(dict.fromkeys((key, *inner_keys))))

    # Expressions

    def _nested(self, node: _Node, *operands: Expression) -> _Node:
        depth = 1 + max(self._depths.get(id(operand), (0,))[0] for operand in operands)
        if depth > MAX_DEPTH:
            raise self._error(f"this expression is more than {MAX_DEPTH} operators deep", "split it with symbols")
        self._depths[id(node)] = depth, node
        return node

    def conditional(self, *operands: Expression) -> Expression:
        return self._nested(syntax.Conditional(*operands), *operands)

    def binary(self, left: Expression, operator: str, right: Expression) -> Expression:
        return self._nested(syntax.Binary(operator, left, right), left, right)

    def unary(self, operator: str, operand: Expression) -> Expression:
        return operand if operator == "+" else self._nested(syntax.Unary(operator, operand), operand)

    def number(self, text: str) -> Number:
        text = text.lower()
        scale = _SCALES.get(text[-1], 1)
        if text.startswith("0x") and len(text) > 2 and scale == 1:
            self._last_literal = int(text, 16)
            return Number(min(self._last_literal, ALL_ONES), len(text) - 2)
        base = 16 if text.startswith(("$", "0x")) else _BASES.get(text[-1], 8 if text[0] == "0" else 10)
        return Number(leading_number(text.removeprefix("$").removeprefix("0x"), base) * scale & ALL_ONES)

    def name(self, name: str) -> Name:
        return Name(name)

    def call(self, function: str, *arguments: Expression) -> Expression:
        if len(arguments) not in _ARGUMENT_COUNTS.get(function, (1,)):
            raise self._error(f"{function} takes {'two arguments' if len(arguments) == 1 else 'one argument'}")
        return self._nested(syntax.Call("ALIGN" if function == "BLOCK" else function, arguments), *arguments)

    def query(self, function: str, name: str) -> syntax.Query:
        return syntax.Query(function, name)

    def size_of_headers(self) -> syntax.Query:
        return syntax.Query("SIZEOF_HEADERS", "")

    def segment_start(self, segment: str, default: Expression) -> Expression:
        return self._nested(syntax.SegmentStart(segment, default), default)

    def assertion(self, condition: Expression, message: str) -> syntax.Assert:
        return self._nested(syntax.Assert(condition, message, self._span()), condition)
