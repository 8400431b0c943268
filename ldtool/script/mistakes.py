"""Puts a syntax error in plain words, and recognises the usual causes."""

from __future__ import annotations

import re
from itertools import pairwise

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.script.scanner import END, KEYWORDS, WORD, Scanner, Token

_MARKS = {":": "a colon", ";": "a semicolon", ",": "a comma", WORD: "a name", "NUMBER": "a number"}
_PLACES = {
    "SECTIONS": "a command, such as MEMORY or SECTIONS, or an assignment",
    "OVERLAY": "an output section, an assignment or `}`",
    "KEEP": "an input section pattern, an assignment or `}`",
    "INCLUDE": "a region or `}`",
    "ONLY_IF_RO": "`{`",
}
_CLAUSE_ORDER = (
    "an output section reads: name address (type) : AT(...) ALIGN(...) SUBALIGN(...) "
    "{ ... } > region AT> region :segment =fill"
)
_CLAUSES = {"AT", "ALIGN", "ALIGN_WITH_INPUT", "SUBALIGN", "NOLOAD", "ONLY_IF_RO", "ONLY_IF_RW", ">", "("}
_OPERATORS = {*"+-*/%&|^<>?", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"}
_KEYWORDS = set(filter(str.isupper, KEYWORDS))


def explain(scanner: Scanner, taken: list[Token], found: Token, expected: set[str], mode: str) -> LdtoolError:
    """`taken` holds the tokens so far; `expected`, the kinds that could have come in place of `found`."""
    if "\0" in scanner.text:
        return LdtoolError(f"{scanner.path} is not a linker script", help="a script is text, saved as UTF-8 or ASCII")
    previous = taken[-1]
    what = "the end of the input" if found.kind == END else f"`{found.text[:60]}`"
    wanted = _describe(expected, found, mode)
    # A missing mark belongs just after what came before it, which may be lines above.
    is_missing = found.kind == END or wanted in ("a semicolon", "a colon")
    position = previous.end if is_missing and "\n" in scanner.text[previous.end : found.start] else found.start
    cause, hint = _diagnose(scanner, taken, found, expected, mode)
    notes = [f"{warning.span}: {warning.message}" for warning in scanner.warnings[-1:]]
    span = scanner.span(cause.start if cause else position)
    return LdtoolError(f"expected {wanted}, but found {what}", *notes, span=span, help=hint)


def _describe(expected: set[str], found: Token, mode: str) -> str:
    for keyword, description in _PLACES.items():
        if keyword in expected:
            return description
    if "+=" in expected:
        if ":" not in expected:
            return "`=`"
        return "a colon" if found.kind == "{" else "a colon or `=`"
    if "NUMBER" in expected:
        return "an expression"
    if "*" in expected:  # any expression might go on, which is rarely what was meant
        expected = expected - _OPERATORS
    if expected == {";", ","}:
        return "a semicolon"
    if ":" in expected and expected <= {":", "("}:
        return "a colon"
    if mode == "GLOB" and "EXCLUDE_FILE" in expected:
        return "a pattern or `)`" if ")" in expected else "a pattern"
    return either(expected)


def either(expected: set[str]) -> str:
    """Kinds of token, in words."""
    words = sorted(_MARKS.get(kind, f"`{kind}`") for kind in expected) or ["nothing more"]
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _diagnose(
    scanner: Scanner, taken: list[Token], found: Token, expected: set[str], mode: str
) -> tuple[Token | None, str]:
    """The token that is really at fault, if it is another, and what to do."""
    previous = taken[-1]
    recent = [token for token in [*taken[-12:], found] if scanner.text[token.start : token.start + 1] != '"']
    words = [token for token in recent if token.kind == WORD]
    for token in words:
        if token.text.startswith("//"):
            return token, "a script has no // comments: write /* ... */"
    for number, suffix in pairwise(recent[-3:]):
        if number.kind == "NUMBER" and suffix.kind in (WORD, "NUMBER") and number.end == suffix.start:
            return number, "write a number as 4096, 0x1000, 4K or 1M, with no other suffix or separator"
    for token in words:
        if token in (previous, found) and (hint := _joined_words(token.text, expected)):
            return token, hint
    if found.kind == END:
        return None, unclosed_bracket(scanner, taken)
    if found.kind == "{" and ":" in expected:
        return None, "an output section needs a colon before its brace: .text : { ... }"
    if found.kind == ";" and "OVERLAY" in expected:
        return None, "remove it: inside SECTIONS, only an assignment ends with a semicolon"
    if found.kind in _CLAUSES and ("OVERLAY" in expected or "{" in expected):
        return None, _CLAUSE_ORDER
    if previous.kind == "AT":
        return None, _CLAUSE_ORDER
    if found.kind in _KEYWORDS and WORD in expected:
        return None, f'{found.text} is a keyword, and out of place here; as a name it needs quotes: "{found.text}"'
    if found.kind == "}" and "SECTIONS" in expected:
        return None, "this brace closes nothing"
    if mode == "GLOB" and found.kind == "{":
        return None, "output sections do not nest: is a `}` missing above?"
    for token in reversed(words[-3:]):
        if token.text in _KEYWORDS:
            return token, f"{token.text} cannot be used here"
        if token.text.isidentifier() and (hint := did_you_mean(token.text, _KEYWORDS, 0.75)):
            return token, hint
    return None, ""


def _joined_words(name: str, expected: set[str]) -> str:
    """Outside expressions a name may hold : = and , so a missing space joins two tokens."""
    if name.endswith(":") and ":" in expected:
        return f"`{name}` reads as one name: put a space before the colon"
    if re.search(r".=|=.", name):
        return f"`{name}` reads as one name: put spaces around the ="
    if len(name) > 1 and "," in name and "," in expected:
        return f"`{name}` reads as one name: put a space before the comma"
    return ""


def unclosed_bracket(scanner: Scanner, tokens: list[Token]) -> str:
    openings = []
    for token in tokens:
        if token.kind in ("{", "("):
            openings.append(token)
        elif token.kind in ("}", ")"):
            openings.pop()
    if not openings:
        return ""
    return f"the `{openings[-1].text}` on line {scanner.span(openings[-1].start).line} is never closed"
