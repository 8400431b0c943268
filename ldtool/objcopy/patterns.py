"""Lists of shell patterns, in which a leading ! makes an exception."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

Value = TypeVar("Value")


def _fits(name: str, pattern: str) -> bool:
    if "*" in pattern or "?" in pattern or "[" in pattern:
        return fnmatchcase(name, pattern.replace("[^", "[!"))
    return name == pattern


def last_match(name: str, patterns: Iterable[str]) -> str | None:
    found = None
    for pattern in patterns:
        if not pattern.startswith("!"):
            found = pattern if _fits(name, pattern) else found
        elif _fits(name, pattern[1:]):
            return None
    return found


def matches(name: str, patterns: Iterable[str]) -> bool:
    return last_match(name, patterns) is not None


def setting_for(name: str, settings: Sequence[tuple[str, Value]]) -> Value | None:
    by_pattern = dict(settings)
    pattern = last_match(name, by_pattern)
    return None if pattern is None else by_pattern[pattern]
