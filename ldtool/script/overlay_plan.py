"""Reads an overlay plan: trees of segments, and what each is to hold."""

from __future__ import annotations

import re
from collections.abc import Container
from typing import NamedTuple

from ldtool import files
from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.script.lalr import run_tables, tables_of
from ldtool.script.scanner import END, WORD, Scanner, Token
from ldtool.script.small_language import MAX_CHARACTERS, SmallBuilder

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

_TOKEN = re.compile(r'(?:[^\S\n]|\x1a|#.*)*+(?:(?P<NEWLINE>\n)|(?P<comma>,)|(?P<word>"[^"\n]+"|[^\s#,]+)|(?P<end>))')
_Word = tuple[str, Span]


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
    if "\0" in text or len(text) > MAX_CHARACTERS:
        hint = f"a plan is at most {MAX_CHARACTERS >> 20} MB of text, saved as UTF-8 or ASCII"
        raise LdtoolError(f"{path} is not an overlay plan", help=hint)
    scanner = _Scanner(text.replace("\r\n", "\n").replace("\r", "\n") + "\n", path)
    builder = _Builder(scanner)
    run_tables(tables_of("overlay_plan"), "start", scanner, builder, _explain)
    return builder.finish(path)


class _Scanner(Scanner):
    """Lines matter here, and a word may be any file name."""

    def kind_of(self, token: Token, wanted: Container[str]) -> str:
        keyword = self.text[token.start : token.end].lower()
        return keyword if token.kind == WORD != keyword and keyword in wanted else token.kind

    def scan(self, position: int, mode: str) -> Token:
        match = _TOKEN.match(self.text, position)
        assert match
        assert match.lastgroup
        kind = {"comma": ",", "word": WORD, "end": END}.get(match.lastgroup, match.lastgroup)
        return Token(kind, match[match.lastgroup].strip('"'), match.start(match.lastgroup), match.end())


def _explain(scanner: Scanner, taken: list[Token], found: Token, *_: object) -> LdtoolError:
    span = scanner.span(found.start)
    keyword = (span.text.split() or [found.text])[0]
    if form := _FORMS.get(keyword.upper()):
        return LdtoolError(f"this line should read `{form}`", span=span)
    hint = did_you_mean(keyword, _FORMS) or f"a line starts with one of {', '.join(_FORMS)}, or # for a comment"
    return LdtoolError(f"{keyword[:40]!r} is not a statement of an overlay plan", span=span, help=hint)


def _name(word: _Word) -> str:
    """It becomes part of a section's name and of a symbol's."""
    if not re.fullmatch(r"\w+", word[0], re.ASCII):
        raise LdtoolError("a name is letters, digits and underscores", span=word[1])
    return word[0]


class _Builder(SmallBuilder):
    def __init__(self, scanner: Scanner) -> None:
        super().__init__(scanner)
        self.trees: list[Tree] = []
        self.given_depth: tuple[int, Span] | None = None
        self.named: dict[str, Segment] = {}
        self.open: list[Segment] = []  # the path to the last OVERLAY

    def word(self, text: str) -> _Word:
        return text, self.span()

    def selector(self, keyword: str) -> str:
        return keyword.upper()

    def region(self, region: _Word, load_region: _Word | None = None) -> None:
        self.trees.append(Tree(_name(region), load_region[0] if load_region else "", self.span(), []))
        self.open = []

    def selection(self, keyword: str, *patterns: _Word) -> None:
        self.open = self._enclosing(self.span())
        if not self.open:
            raise LdtoolError(f"{keyword} is not inside an OVERLAY", span=self.span(), help="indent it under one")
        self.open[-1].selections += [Selection(keyword, pattern, span) for pattern, span in patterns]

    def depth(self, number: _Word) -> None:
        text, span = number
        if self.given_depth:
            raise LdtoolError("DEPTH is given twice", f"it was first given at {self.given_depth[1]}", span=span)
        if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= MAX_DEPTH:
            raise LdtoolError(f"DEPTH must be a decimal number from 1 to {MAX_DEPTH}", span=span)
        self.given_depth = int(text), span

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

    def overlay(self, word: _Word) -> None:
        name, span = _name(word), self.span()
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

    def start(self, *_: object) -> None:
        """This comes before any complaint about what follows, so `finish` does the checking."""

    def finish(self, path: str) -> OverlayPlan:
        if not self.trees:
            raise LdtoolError(f"{path} has no REGION", help="start with `REGION OVL AT FLASH`")
        for tree in self.trees:
            if not tree.segments:
                raise LdtoolError(f"REGION {tree.region} has no OVERLAY", span=tree.span)
        return OverlayPlan(self.trees, self.given_depth[0] if self.given_depth else DEFAULT_DEPTH)


def _indent(span: Span) -> str:
    return span.text[: span.column - 1]
