"""Reads an overlay plan: trees of segments, and what each is to hold."""

from __future__ import annotations

import os
from typing import NamedTuple

from ldtool import files
from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.script.cache import remembered

MAX_CHARACTERS = 1 << 20
MAX_SEGMENTS = 4096
MAX_NESTING = 32
MAX_DEPTH = 1 << 20
DEFAULT_DEPTH = 128

_FORMS = {
    "REGION": "REGION name [AT name]",
    "OVERLAY": "OVERLAY name",
    "INCLUDE": "INCLUDE file ...",
    "INSERT": "INSERT section ...",
    "DATA": "DATA section ...",
    "DEPTH": "DEPTH number",
}

# A statement's line number, and each of its words with its column.
_Line = tuple[int, list[tuple[str, int]]]


class Selection(NamedTuple):
    keyword: str  # INCLUDE, INSERT or DATA
    pattern: str
    span: Span


class Segment:
    """Segments count from 1 in the plan's order, so each subtree is a range of numbers."""

    def __init__(self, name: str, number: int, parent: Segment | None, span: Span) -> None:
        self.name = name
        self.number = self.last_descendant = number
        self.parent = parent
        self.span = span
        self.path: list[Segment] = [*(parent.path if parent else ()), self]
        self.selections: list[Selection] = []
        for ancestor in self.path:
            ancestor.last_descendant = number

    def is_loaded_with(self, other: Segment | None) -> bool:
        """Whether it is on the other's path. None stands for the root."""
        return other is not None and self.number <= other.number <= self.last_descendant


class Tree(NamedTuple):
    region: str
    load_region: str  # "" for wherever the resident code is stored
    span: Span
    segments: list[Segment]


class OverlayPlan(NamedTuple):
    trees: list[Tree]
    depth: int  # how many calls between overlays may be unfinished at once

    @property
    def segments(self) -> list[Segment]:
        return [segment for tree in self.trees for segment in tree.segments]


def read_overlay_plan(path: str) -> OverlayPlan:
    return parse_overlay_plan(files.read_text(path), path)


def parse_overlay_plan(text: str, path: str) -> OverlayPlan:
    if len(text) > MAX_CHARACTERS:
        raise LdtoolError(f"{path} is longer than {MAX_CHARACTERS >> 20} MB, which is too long for an overlay plan")
    if "\0" in text:
        raise LdtoolError(f"{path} is not an overlay plan", help="it must be text, saved as ASCII or UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    grammar = files.read_text(os.path.join(files.data_folder("grammars"), "overlay_plan.lark"))
    lines = text.split("\n")
    builder = _Builder()
    for number, words in remembered("overlays", grammar + text, lambda: _parse(grammar, text, path)):
        builder.add([(word, Span(path, number, column, lines[number - 1])) for word, column in words])
    return builder.finish(path)


def _parse(grammar: str, text: str, path: str) -> list[_Line]:
    from lark import Lark, UnexpectedInput

    try:
        tree = Lark(grammar, parser="lalr").parse(text + "\n")
    except UnexpectedInput as error:
        line = text.split("\n")[error.line - 1]
        span, keyword = Span(path, error.line, error.column, line), (line.split() or [""])[0]
        if form := _FORMS.get(keyword.upper()):
            hint = "a name is letters, digits and underscores, and starts with no digit" if "name" in form else ""
            raise LdtoolError(f"this line should read `{form}`", span=span, help=hint) from None
        hint = did_you_mean(keyword, _FORMS) or f"a line starts with one of {', '.join(_FORMS)}, or # for a comment"
        raise LdtoolError(f"{keyword[:40]!r} is not a statement of an overlay plan", span=span, help=hint) from None
    statements = [getattr(statement, "children", []) for statement in tree.children]
    return [(tokens[0].line, [(str(token), token.column) for token in tokens]) for tokens in statements]


class _Builder:
    def __init__(self) -> None:
        self.trees: list[Tree] = []
        self.depth: tuple[int, Span] | None = None
        self.named: dict[str, Segment] = {}
        self.open: list[Segment] = []  # the path to the last OVERLAY

    def add(self, words: list[tuple[str, Span]]) -> None:
        (keyword, span), *arguments = words
        keyword = keyword.upper()
        if keyword == "REGION":
            self.trees.append(Tree(arguments[0][0], arguments[1][0] if arguments[1:] else "", span, []))
            self.open = []
        elif keyword == "DEPTH":
            self._set_depth(int(arguments[0][0]), span)
        elif keyword == "OVERLAY":
            self._add_segment(arguments[0][0], span)
        elif enclosing := self._enclosing(span):
            enclosing[-1].selections += [Selection(keyword, word.strip('"'), place) for word, place in arguments]
            self.open = enclosing
        else:
            raise LdtoolError(f"{keyword} is not inside an OVERLAY", span=span, help="indent it under one")

    def _set_depth(self, depth: int, span: Span) -> None:
        if self.depth:
            raise LdtoolError("DEPTH is given twice", f"it was first given at {self.depth[1]}", span=span)
        if not 1 <= depth <= MAX_DEPTH:
            raise LdtoolError(f"DEPTH must be from 1 to {MAX_DEPTH}", span=span)
        self.depth = depth, span

    def _enclosing(self, span: Span) -> list[Segment]:
        """The open segments that a line is indented under."""
        indent, enclosing = _indent(span), []
        for segment in self.open:
            theirs = _indent(segment.span)
            if not indent.startswith(theirs) and not theirs.startswith(indent):
                message = f"tabs and spaces are mixed, so it is unclear whether this line is inside {segment.name}"
                raise LdtoolError(message, span=span, help="indent with one or the other")
            if len(indent) <= len(theirs):
                if indent != theirs:
                    message = f"this line is indented less than OVERLAY {segment.name}, but lines up with nothing"
                    raise LdtoolError(message, span=span)
                break
            enclosing.append(segment)
        return enclosing

    def _add_segment(self, name: str, span: Span) -> None:
        if not self.trees:
            raise LdtoolError("OVERLAY comes before any REGION", span=span, help="start with `REGION OVL AT FLASH`")
        if name in self.named:
            raise LdtoolError(f"there already is an overlay {name}", f"it is at {self.named[name].span}", span=span)
        enclosing = self._enclosing(span)
        if len(self.named) >= MAX_SEGMENTS or len(enclosing) >= MAX_NESTING:
            raise LdtoolError(f"a plan may have {MAX_SEGMENTS} overlays, nested {MAX_NESTING} deep", span=span)
        segment = self.named[name] = Segment(name, len(self.named) + 1, enclosing[-1] if enclosing else None, span)
        self.trees[-1].segments.append(segment)
        self.open = segment.path

    def finish(self, path: str) -> OverlayPlan:
        if not self.trees:
            raise LdtoolError(f"{path} has no REGION", help="start with `REGION OVL AT FLASH`")
        for tree in self.trees:
            if not tree.segments:
                raise LdtoolError(f"REGION {tree.region} has no OVERLAY", span=tree.span)
        return OverlayPlan(self.trees, self.depth[0] if self.depth else DEFAULT_DEPTH)


def _indent(span: Span) -> str:
    return span.text[: span.column - 1]
