"""Cuts a script into tokens, where GNU ld would cut it.

There is a mode for each kind of name in the grammar, with its own name characters, punctuation and keywords. The
longest token wins, and a keyword or number wins a tie with a name: in an expression `ffh` is 255 and `ffhx` a symbol.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Container
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from ldtool.diagnostics import Finding, LdtoolError, Span

WORD = "word"  # the kind of token that a name is, in every mode
END = "$END"


class Token(NamedTuple):
    kind: str  # WORD, "NUMBER", END, or the keyword or punctuation itself
    text: str
    start: int
    end: int


class _Mode(NamedTuple):
    word: str
    punctuation: str
    keywords: str
    number: str = "(?!)"


_SYMBOL = r"\w/.\\$~"
_PATH = _SYMBOL + r"\-+:\[\],="
_NAME = rf"[A-Za-z_/.\\$~][{_PATH}]*"
_HEX = "[0-9A-Fa-f]+"
_UPDATES = r"<<=|>>=|[-+*/&|^]="
_STATEMENTS = "ASSERT AT HIDDEN INCLUDE PROVIDE PROVIDE_HIDDEN "
_OPERANDS = """ABSOLUTE ADDR ALIGN ALIGNOF ALIGN_WITH_INPUT BIND BLOCK CONSTANT DATA_SEGMENT_ALIGN DATA_SEGMENT_END
    DATA_SEGMENT_RELRO_END DEFINED LENGTH LOADADDR LOG2CEIL MAX MIN NEXT NOCROSSREFS NOCROSSREFS_TO ONLY_IF_RO
    ONLY_IF_RW ORIGIN OVERLAY SEGMENT_START SIZEOF SIZEOF_HEADERS SPECIAL SUBALIGN """

MODES = {
    "NAME": _Mode(
        _NAME,
        _UPDATES + r"|[-+>,!={}():;]",
        _STATEMENTS
        + _OPERANDS
        + """AFTER BEFORE ENTRY EXTERN FLOAT FORCE_COMMON_ALLOCATION FORCE_GROUP_ALLOCATION GROUP HLL INPUT INSERT
        INHIBIT_COMMON_ALLOCATION LD_FEATURE MAP MEMORY NOFLOAT OUTPUT OUTPUT_ARCH OUTPUT_FORMAT PHDRS REGION_ALIAS
        SEARCH_DIR SECTIONS STARTUP SYSLIB TARGET VERSION o org l len ~ /=""",
        rf"(?:0[xX]{_HEX}|\d+)[KkMm]?|\${_HEX}[KkMm]?(?![{_PATH}])",
    ),
    "SYMBOL": _Mode(
        rf"[A-Za-z_.\\$][{_SYMBOL}]*|/DISCARD/",
        _UPDATES + r"|\|\||&&|<<|>>|[=!<>]=|[-+*/%<>&|^~!?,={}():;]",
        _STATEMENTS + _OPERANDS + "COPY DSECT INFO NOLOAD READONLY TYPE",
        rf"0[xX]{_HEX}[KkMm]?|(?=\d){_HEX}[HhXxBbOoDd]|\d+[KkMm]?|(?:{_HEX}[HhXxBbOoDd]|\${_HEX}[KkMm]?)(?![{_SYMBOL}])",
    ),
    "GLOB": _Mode(
        rf"[{_PATH}?*^!]+",
        _UPDATES + r"|[&{}();]",
        _STATEMENTS
        + """ASCIZ BYTE CONSTRUCTORS CREATE_OBJECT_SYMBOLS ENTRY EXCLUDE_FILE FILL INPUT_SECTION_FLAGS KEEP LONG QUAD
        REVERSE SHORT SORT SORT_BY_ALIGNMENT SORT_BY_INIT_PRIORITY SORT_BY_NAME SORT_NONE SQUAD [ ] = += -= *= /= ^=""",
    ),
    "FILE": _Mode(rf"=?{_NAME}|-l[{_PATH}]+", "[(),]", "AS_NEEDED"),
    "TEXT": _Mode(r'[^\s{}"#/]+', "[{}]", ""),
}
KEYWORDS = {word for mode in MODES.values() for word in mode.keywords.split()}
_SYNONYMS = {"o": "ORIGIN", "org": "ORIGIN", "l": "LENGTH", "len": "LENGTH", "SORT": "SORT_BY_NAME"}
_MOST_WARNINGS = 20
MAX_BRACKETS = 200


@cache
def _compile(mode: str) -> tuple[re.Pattern[str], dict[str, str]]:
    word, punctuation, keywords, number = MODES[mode]
    pattern = (
        r"(?:[ \t\r\n]+|#[^\n]*|/\*.*?\*/)*+"
        rf'(?:(?P<open>/\*)|(?P<NUMBER>{number})|(?P<bare>{word})|(?P<mark>{punctuation})|(?P<quoted>"[^"]*")'
        r"|(?P<stray>[^\0-\x7f]+|.)|(?P<end>))"
    )
    return re.compile(pattern, re.ASCII | re.DOTALL), {key: _SYNONYMS.get(key, key) for key in keywords.split()}


class Scanner:
    """Reads GNU ld's scripts. `small_language` has a subclass for ldtool's own formats."""

    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.path = path
        self.warnings: list[Finding] = []
        self._lines = text.replace("\r\n", " \n").split("\n")
        self._line_starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._lines = [line.rstrip() for line in self._lines]

    def span(self, position: int) -> Span:
        line = bisect_right(self._line_starts, position)
        return Span(self.path, line, position - self._line_starts[line - 1] + 1, self._lines[line - 1])

    def open_comment(self, position: int) -> LdtoolError:
        return LdtoolError("this comment is never closed", span=self.span(position), help="end it with */")

    def kind_of(self, token: Token, wanted: Container[str]) -> str:
        """What the token counts as, where the parser can take the kinds in `wanted`."""
        return token.kind

    def scan(self, position: int, mode: str) -> Token:
        pattern, keywords = _compile(mode)
        while True:
            match = pattern.match(self.text, position)
            assert match and match.lastgroup
            kind = match.lastgroup
            text = match[kind]
            start, position = match.span(kind)
            if len(text) > MAX_BRACKETS and text.count("[") > MAX_BRACKETS:  # the cost of a pattern is their square
                raise LdtoolError(f"a name may have at most {MAX_BRACKETS} [ in it", span=self.span(start))
            if kind == "bare":
                return Token(keywords.get(text, WORD), text, start, position)
            if kind == "mark":
                return Token(text, text, start, position)
            if kind == "NUMBER":
                return Token(kind, text, start, position)
            if kind == "quoted":
                if "\0" in text:
                    raise LdtoolError("a name cannot hold a NUL character", span=self.span(start))
                return Token(WORD, text[1:-1], start, position)
            if kind == "end":
                return Token(END, "", start, position)
            if kind == "open":
                raise self.open_comment(start)
            if len(self.warnings) < _MOST_WARNINGS:
                message = f"ignoring {text[:20]!a}, which means nothing here"
                self.warnings.append(Finding(message, span=self.span(start), severity="warning"))
