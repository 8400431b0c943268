"""Reads a bank file, and checks that its parts fit together."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ldtool import files
from ldtool.banks.model import Bank, BankFile, Output, Segment
from ldtool.board import quantities
from ldtool.diagnostics import Finding, LdtoolError, Span, did_you_mean
from ldtool.script.small_language import SmallBuilder, parse_small

MAX_LINES = 2000  # banks, segments and sections together
_Thing = TypeVar("_Thing")


class _Word(NamedTuple):
    value: Any
    span: Span


class _Line(NamedTuple):
    kind: str  # bank, segment or section
    name: str
    span: Span
    clauses: dict[str, _Word]

    def need(self, keyword: str, example: str) -> _Word:
        if keyword not in self.clauses:
            hint = f"write it as `{self.name} : {example};`"
            raise LdtoolError(f"{self.kind} {self.name} has no `{keyword}`", span=self.span, help=hint)
        return self.clauses[keyword]


def read_number(text: str, span: Span | None = None, label: str = "") -> int:
    is_suffixed = text[-1:] in ("h", "H") and text[:1].isdigit()  # as assemblers write hexadecimal
    value = quantities.size("0x" + text[:-1] if is_suffixed else text)
    if value is None or value >> 64:
        hint = "write 4096, 0x1000, 4K or 1M; digits after a leading 0 need 0x, and 64 bits is the most"
        raise LdtoolError(f"{label}{text[:40]} is not an address or a size", span=span, help=hint)
    return value


class _Builder(SmallBuilder):
    def start(self, *lines: _Line) -> tuple[_Line, ...]:
        return lines

    def _line(self, kind: str, name: _Word, clauses: Sequence[tuple[str, _Word]]) -> _Line:
        line = _Line(kind, name.value, name.span, {})
        for keyword, word in clauses:
            if line.clauses.setdefault(keyword, word) is not word:
                raise LdtoolError(f"{kind} {line.name} has `{keyword}` twice", span=word.span)
        return line

    def bank(self, name: _Word, *clauses: tuple[str, _Word]) -> _Line:
        return self._line("bank", name, clauses)

    def segment(self, name: _Word, *clauses: tuple[str, _Word]) -> _Line:
        return self._line("segment", name, clauses)

    def listing(self, name: _Word, *clauses: tuple[str, _Word]) -> _Line:
        return self._line("section", name, clauses)

    def clause(self, keyword: str, *rest: Any) -> tuple[str, _Word]:
        return keyword, rest[-1] if rest else _Word(True, self.span())

    def name(self, text: str) -> _Word:
        if len(text) > 200 or not text.isprintable() or any(mark in text for mark in "*?[]\\"):
            hint = "a section's name already covers its dotted children: .text takes .text.*"
            raise LdtoolError(
                "a name has at most 200 printable characters, and no wildcards", span=self.span(), help=hint
            )
        return _Word(text, self.span())

    def number(self, text: str) -> _Word:
        return _Word(read_number(text, self.span()), self.span())


def read_bank_file(path: str, board_banks: Sequence[Bank] = ()) -> BankFile:
    """A file with no MEMORY uses `board_banks`."""
    return parse_bank_file(files.read_text(path), path, board_banks)


def parse_bank_file(text: str, path: str, board_banks: Sequence[Bank] = ()) -> BankFile:
    if re.search(r"^[^/#\n]*\bORIGIN\s*=", text, re.MULTILINE) and "SEGMENTS" not in text.upper():
        raise LdtoolError(f"{path} is a GNU ld script, not a bank file", help="give it with -T")
    lines: dict[str, dict[str, _Line]] = {"bank": {}, "segment": {}, "section": {}}
    warnings = []
    for count, line in enumerate(parse_small("bank_file", _Builder, text, path)):
        if count == MAX_LINES:
            raise LdtoolError(f"a bank file may have {MAX_LINES} banks, segments and sections", span=line.span)
        first = lines[line.kind].setdefault(line.name, line)
        if first is not line and line.kind != "section":
            raise LdtoolError(f"there already is a {line.kind} {line.name}, on line {first.span.line}", span=line.span)
        if first is not line:
            message = f"{line.name} is listed again; line {first.span.line} decides where it goes"
            warnings.append(Finding(message, span=line.span, severity="warning"))
    banks = {name: _bank(line) for name, line in lines["bank"].items()} or {bank.name: bank for bank in board_banks}
    segments = {name: _segment(line, banks) for name, line in lines["segment"].items()}
    listed = [_listing(line, segments, banks) for line in lines["section"].values()]
    if not segments:
        raise LdtoolError(f"{path} has no segments", help="add one, such as `SEGMENTS { code : in ROM; }`")
    _refuse_shared_addresses(list(segments.values()), {output.segment for output in listed})
    return BankFile(path, tuple(banks.values()), tuple(segments.values()), tuple(listed), tuple(warnings), (path,))


def _bank(line: _Line) -> Bank:
    origin, length = (line.need(keyword, "at 0x20000000, len = 0x8000") for keyword in ("at", "len"))
    if origin.value + length.value > 1 << 64:
        raise LdtoolError(f"bank {line.name} runs past the end of the address space", span=length.span)
    page = line.clauses.get("page")
    if page and not 0 < page.value <= length.value:
        raise LdtoolError(f"the page size of {line.name} must be from 1 to its length", span=page.span)
    return Bank(line.name, origin.value, length.value, page.value if page else 0, line.span)


def _look_up(word: _Word, known: Mapping[str, _Thing], kind: str, hint: str = "") -> _Thing:
    if word.value not in known:
        listing = f"the {kind}s are {', '.join(list(known)[:20])}" if known else f"the file has no {kind}s"
        hint = hint or did_you_mean(word.value, known) or listing
        raise LdtoolError(f"there is no {kind} {word.value}", span=word.span, help=hint)
    return known[word.value]


def _segment(line: _Line, banks: dict[str, Bank]) -> Segment:
    at, load = line.clauses.get("at"), line.clauses.get("load")
    if at and "in" not in line.clauses:
        bank = next((bank for bank in banks.values() if bank.origin <= at.value < bank.end), None)
    else:
        bank = _look_up(line.need("in", "in BANK;` or `" + line.name + " : at ADDRESS"), banks, "bank")
        if at and not bank.origin <= at.value < bank.end:
            where = f"{bank.name} is {bank.origin:#x} to {bank.end - 1:#x}"
            raise LdtoolError(f"{at.value:#x} is not in bank {bank.name}", where, span=at.span)
    load_bank = _look_up(load, banks, "bank") if load else None
    if load_bank is bank and not at:
        load_bank = None  # it is stored where it runs
    if at and load_bank and at.value % 4:
        raise LdtoolError(f"{line.name} is copied a word at a time, so it must start at a multiple of 4", span=at.span)
    return Segment(line.name, bank, at.value if at else None, load_bank, line.span)


def _listing(line: _Line, segments: dict[str, Segment], banks: dict[str, Bank]) -> Output:
    word = line.need("in", "in SEGMENT")
    hint = f"{word.value} is a bank: name a segment that is in it" if word.value in banks else ""
    segment = _look_up(word, segments, "segment", hint)
    return Output(line.name, (line.name,), segment.name, "keep" in line.clauses, span=line.span)


def _refuse_shared_addresses(segments: list[Segment], used: set[str]) -> None:
    starts: dict[int, Segment] = {}
    for segment in segments:
        if segment.address is not None and segment.name in used:
            other = starts.setdefault(segment.address, segment)
            if other is not segment:
                raise LdtoolError(f"segments {other.name} and {segment.name} start at one address", span=segment.span)
