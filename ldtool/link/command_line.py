"""Cuts GNU ld's command line into options and their values.

A long option takes one dash or two, and any unambiguous start of its name. Only a word that fits no long option is
read as a one-letter option with its value attached, so `-Ttext=0` sets an address and `-Ttest.lds` names a script.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from ldtool import files
from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.link import option_table as table
from ldtool.link.option_table import Row

MAX_RESPONSE_FILES = 2000
MAX_RESPONSE_SIZE = 16 << 20

_ROWS = {
    spelling: row
    for rows in (*table.OPTIONS.values(), table.NO_EFFECT, table.DYNAMIC_ONLY, table.REFUSED)
    for row in rows
    for spelling in row[0].split()
}
_LONG: dict[str, str] = {spelling.lstrip("-"): spelling for spelling in _ROWS if len(spelling) > 2}
_FILE: Row = ("", "FILE", "", "file")


def expand_response_files(arguments: list[str]) -> list[str]:
    """Replaces each @FILE by the words in it. One that names no file stays as it is."""
    words: list[str] = []
    pending = arguments[::-1]
    count = size = 0
    while pending:
        word = pending.pop()
        if not word.startswith("@") or not os.path.exists(word[1:]):
            words.append(word)
            continue
        count += 1
        if count > MAX_RESPONSE_FILES:
            raise LdtoolError(f"more than {MAX_RESPONSE_FILES} response files", help=f"does {word[1:]} name itself?")
        text = files.read_text(word[1:])
        size += len(text)
        if size > MAX_RESPONSE_SIZE:
            message = f"the response files hold more than {MAX_RESPONSE_SIZE >> 20} MB"
            raise LdtoolError(message, help=f"does {word[1:]} name itself?")
        if "\0" in text:
            raise LdtoolError(f"{word[1:]} is not a response file", help="save it as text, in UTF-8 or ASCII")
        pending += reversed(_split(text))
    return words


def _split(text: str) -> list[str]:
    """Both kinds of quote hold spaces together, and a backslash escapes anything, even inside them."""
    import re

    quoted = r""""((?:\\.|[^"\\])*+)"?|'((?:\\.|[^'\\])*+)'?"""

    def unquote(match: re.Match[str]) -> str:
        return match[3] or re.sub(r"(?s)\\(.)", r"\1", match[1] or match[2] or "")

    words = re.finditer(rf"""(?sa)(?:[^\s"'\\]+|\\.|{quoted})++""", text)
    return [re.sub(rf"(?s){quoted}|\\(.)", unquote, word[0]) for word in words]


def cut(arguments: list[str]) -> Iterator[tuple[str, Row, str | None]]:
    """Each option's spelling, row and value. A file counts as an option with no spelling."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word == "-":
            yield "", _FILE, word
            continue
        for spelling, value in _options_in(word):
            row = _ROWS[spelling]
            if value is None and _needs_value(row):
                value = next(words, None)
                if value is None:
                    raise LdtoolError(f"{spelling} needs a value", help=f"write {spelling} {row[1]}")
            elif value is not None and not row[1]:
                raise LdtoolError(f"{spelling} takes no value, but was given {value!r}")
            yield spelling, row, value


def _needs_value(row: Row) -> bool:
    return row[1][:1] not in ("", "[")


def _options_in(word: str) -> list[tuple[str, str | None]]:
    if word in _ROWS:
        return [(word, None)]
    if (stem := word[: word.find("=") + 1]) in _ROWS:  # such as -stack=, which is no abbreviation
        return [(stem, word.removeprefix(stem))]
    two_dashes = word.startswith("--")
    name, equals, value = word[1 + two_dashes :].partition("=")
    if name and not word.startswith(("-l", "-L")) and (spelling := _long_option(word, name, two_dashes)):
        return [(spelling, value if equals else None)]
    row = _ROWS.get(word[:2])
    if row and _needs_value(row):
        return [(word[:2], word[2:])]
    letters = [f"-{letter}" for letter in word[1:]]
    if all(letter in _ROWS and not _ROWS[letter][1] for letter in letters):
        return [(letter, None) for letter in letters]
    option = word.partition("=")[0]
    raise LdtoolError(f"unknown option {option}", help=_hint(option))


def _long_option(word: str, name: str, two_dashes: bool) -> str | None:
    if name in _LONG and (two_dashes or name not in table.TWO_DASHES_ONLY):
        return _LONG[name]
    matches = [known for known in _LONG if known.startswith(name) and known not in table.NEVER_ABBREVIATED]
    matches = [known for known in matches if known not in table.TWO_DASHES_ONLY] or (matches if two_dashes else [])
    if len(matches) > 1:
        raise LdtoolError(f"{word} is ambiguous", help=f"it could be {', '.join(_LONG[known] for known in matches)}")
    return _LONG[matches[0]] if matches else None


def _hint(option: str) -> str:
    if option.startswith(("-Wl,", "-nostartfiles", "-nodefaultlibs", "-specs", "--specs", "-Xlinker")):
        return "that is an option of the compiler: link through gcc, or leave it out"
    return did_you_mean(option, _LONG.values(), 0.7) or "see `ldtool link --help`"
