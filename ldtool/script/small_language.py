"""Parses ldtool's own small formats, such as bank files, which share their words, comments and error messages.

A grammar for one declares the terminals NAME and NUMBER, and spells its keywords in lower case. No word is reserved:
it is a keyword, in any letter case, only where the grammar can take that keyword. So a segment may be called `page`.
"""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Any

from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.script.lalr import run_tables, tables_of
from ldtool.script.scanner import END, WORD, Scanner, Token

MAX_CHARACTERS = 1 << 20

_TOKEN = re.compile(
    r"(?:[\s\x1a\ufeff]+|(?://|#)[^\r\n]*|/\*.*?\*/)*+"
    r'(?:(?P<open>/\*)|(?P<NUMBER>[0-9]\w*)|(?P<bare>[A-Za-z_.$][\w.$]*)|"(?P<quoted>[^"\r\n]+)"|(?P<mark>.)|(?P<end>))',
    re.DOTALL,
)


class _SmallScanner(Scanner):
    def kind_of(self, token: Token, wanted: Container[str]) -> str:
        is_bare = token.kind == WORD and self.text[token.start] != '"'
        return token.text.lower() if is_bare and token.text.lower() in wanted else token.kind

    def scan(self, position: int, mode: str) -> Token:
        match = _TOKEN.match(self.text, position)
        assert match and match.lastgroup
        kind = match.lastgroup
        text, start = match[kind], match.start(kind) - (kind == "quoted")
        if kind == "open":
            raise self.open_comment(start)
        kind = {"bare": WORD, "quoted": WORD, "mark": text, "end": END}.get(kind, kind)
        return Token(kind, text, start, match.end())


class SmallBuilder:
    """A subclass has a method for each rule of its grammar, which is given that rule's children."""

    def __init__(self, scanner: Scanner) -> None:
        self.position = 0  # where the rule being built starts
        self._scanner = scanner

    def span(self) -> Span:
        return self._scanner.span(self.position)


def parse_small(grammar: str, builder: type[SmallBuilder], text: str, path: str) -> Any:
    """What the rule `start` of grammars/GRAMMAR.lark builds. A keyword or mark reaches the builder only in a ! rule."""
    what = grammar.replace("_", " ")
    if "\0" in text:
        raise LdtoolError(f"{path} is not text, so it is no {what}", help="save it as UTF-8 or ASCII")
    if len(text) > MAX_CHARACTERS:
        raise LdtoolError(f"{path} is larger than the {MAX_CHARACTERS >> 20} MB that any {what} may be")
    scanner = _SmallScanner(text, path)
    return run_tables(tables_of(grammar), "start", scanner, builder(scanner), _explain)


def _explain(scanner: Scanner, taken: list[Token], found: Token, expected: set[str], _: str) -> LdtoolError:
    from ldtool.script.mistakes import either, unclosed_bracket

    previous = taken[-1]
    hint = did_you_mean(found.text, filter(str.isalpha, expected - {WORD, "NUMBER"})) if found.kind == WORD else ""
    is_on_later_line = "\n" in scanner.text[previous.end : found.start]
    if ";" in expected and previous.kind != "}" and (found.kind == "}" or is_on_later_line):
        expected, hint = {";"}, ""
    if found.kind == END:
        hint = unclosed_bracket(scanner, taken)
    # A missing mark belongs just after what came before it, which may be lines above.
    position = previous.end if found.kind == END or expected == {";"} else found.start
    what = "the end of the input" if found.kind == END else f"`{found.text[:60]}`"
    return LdtoolError(f"expected {either(expected)}, but found {what}", span=scanner.span(position), help=hint)
