"""What ldtool says when something is wrong: what, where, then what to do about it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """A place in a text file. Lines and columns count from 1; column 0 means the whole line."""

    path: str
    line: int
    column: int = 0
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Finding(NamedTuple):
    """One message. `name` is the stable name of the check that found it, if there is one."""

    message: str
    notes: tuple[str, ...] = ()
    span: Span | None = None
    help: str = ""
    severity: str = "error"
    name: str = ""

    def render(self, colour: bool = False) -> str:
        label = self.severity + (f"[{self.name}]" if self.name else "")
        if colour:
            label = f"\x1b[1;{_COLOURS[self.severity]}m{label}\x1b[0m"
        lines = [*self.notes, *_quote(self.span)]
        if self.help:
            lines.append(f"help: {self.help}")
        return "\n  ".join([f"{label}: {self.message}", *lines])


_COLOURS = {"error": 31, "warning": 33, "note": 36}
_QUOTED_WIDTH = 160


def _quote(span: Span | None) -> list[str]:
    if span is None:
        return []
    text = span.text.rstrip().replace("\t", " ")
    start = max(len(text) - len(text.lstrip()), span.column - _QUOTED_WIDTH // 2 if len(text) > _QUOTED_WIDTH else 0)
    text = text[start : start + _QUOTED_WIDTH]
    if not span.column:
        return [f"{span}: {text}" if text else str(span)]
    place = f"{span}:{span.column}: "
    return [place + text, " " * (len(place) + span.column - 1 - start) + "^"]


class LdtoolError(Exception):
    """The one error type: ldtool refused or failed, for the reasons in `findings`."""

    def __init__(self, message: str, *notes: str, span: Span | None = None, help: str = "") -> None:
        super().__init__(message)
        self.findings = [Finding(message, notes, span, help)]

    @classmethod
    def of(cls, findings: list[Finding]) -> LdtoolError:
        error = cls(findings[0].message)
        error.findings = findings
        return error

    def __str__(self) -> str:
        return "\n".join(finding.render() for finding in self.findings)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    import difflib

    spellings = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A `help` line with the nearest known word, or nothing."""
    match = nearest(word, known, cutoff)
    return f"did you mean {match}?" if match else ""
