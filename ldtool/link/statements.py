"""A script's statements, each with what this link makes of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from ldtool.diagnostics import Span
from ldtool.link.options import SectionStart
from ldtool.link.sections import ALLOCATED, CODE, DATA, LOADED, READ_ONLY, InputSection, OutputSection
from ldtool.script import syntax
from ldtool.script.arithmetic import ALL_ONES

_ATTRIBUTES: Final = {"a": ALLOCATED, "r": READ_ONLY, "w": DATA, "x": CODE, "l": LOADED, "i": LOADED}


class Region:
    """A MEMORY region. One that no MEMORY line declares spans every address."""

    def __init__(self, name: str, script: syntax.Region | None = None) -> None:
        self.name = name
        self.script = script
        self.origin = 0
        self.length = ALL_ONES
        self.cursor = 0
        self.last: OutputSection | None = None  # whose load offset the next section keeps
        self.overflowed_by: OutputSection | None = None  # the first section that did not fit
        self.excess = 0
        self.wanted_traits = self.refused_traits = 0
        for position, letters in enumerate(script.attributes.lower().split("!") if script else ()):
            traits = sum({_ATTRIBUTES[letter] for letter in letters})
            if position % 2:
                self.refused_traits |= traits
            else:
                self.wanted_traits |= traits

    @property
    def span(self) -> Span | None:
        return self.script.span if self.script else None

    def attracts(self, traits: int) -> bool:
        if traits & (ALLOCATED | READ_ONLY | CODE) == ALLOCATED:
            traits |= DATA
        return bool(traits & self.wanted_traits) and not traits & self.refused_traits


class SectionStatement:
    """Anything that can stand in an output section's braces."""

    def __init__(self) -> None:
        self.sections: list[InputSection] = []  # only a rule has any
        self.offset = 0  # of dot in its output section, when the statement is reached


class Assign(SectionStatement):
    def __init__(self, script: syntax.Assignment) -> None:
        super().__init__()
        self.script = script
        self.is_active = not script.provide  # a PROVIDE becomes active, for good, once something needs it
        self.address: int | None = None  # what it last gave


class Check(SectionStatement):
    def __init__(self, script: syntax.Assert) -> None:
        super().__init__()
        self.script = script


class Rule(SectionStatement):
    """Input sections: those that a pattern took, or, with no `script`, orphans."""

    def __init__(self, script: syntax.InputRule | None) -> None:
        super().__init__()
        self.script = script
        self.settled: tuple[int, int] | None = None  # its start and end, if placing it there again would change nothing


class Datum(SectionStatement):
    def __init__(self, script: syntax.Data) -> None:
        super().__init__()
        self.script = script
        self.size = {"BYTE": 1, "SHORT": 2, "LONG": 4, "QUAD": 8, "SQUAD": 8}[script.keyword]
        self.value = 0


class SetFill(SectionStatement):
    def __init__(self, script: syntax.Fill) -> None:
        super().__init__()
        self.script = script
        self.pattern = b""


class Load:
    """A file to read, at its place among the statements."""

    def __init__(self, name: str, is_library: bool = False, span: Span | None = None) -> None:
        self.name = name
        self.is_library = is_library
        self.span = span  # if a script names it; then it is also looked for along the search path
        self.whole_archive = False
        self.is_binary = False
        self.just_symbols = False
        self.path = ""  # once found
        self.nested: list[Statement] = []  # if the file is a script


class LoadGroup:
    def __init__(self, loads: list[Load | LoadGroup]) -> None:
        self.loads = loads


Statement = OutputSection | Assign | Check | Load | LoadGroup | SectionStart | syntax.Insert


def loads_in(statements: Sequence[Statement]) -> Iterator[Load]:
    for statement in statements:
        if isinstance(statement, Load):
            yield statement
            yield from loads_in(statement.nested)
        elif isinstance(statement, LoadGroup):
            yield from loads_in(statement.loads)
