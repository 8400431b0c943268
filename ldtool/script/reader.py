"""Reads GNU ld scripts: each file is parsed or taken from the cache, and what it includes is spliced in."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ldtool import files
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.script import cache
from ldtool.script.syntax import Assignment, Command, Entry, Include, OutputSection, Overlay, Script, Sections

MAX_INCLUDE_DEPTH = 10  # files open at once, as in GNU ld
MAX_FILES = 10_000
MAX_CHARACTERS = 16 << 20


def read_script(path: str, search_paths: list[str], sysroot: str = "", use_search_dirs: bool = True) -> Script:
    """`use_search_dirs` is whether SEARCH_DIR adds to the places where INCLUDE looks, which -nostdlib forbids."""
    reader = _Reader(search_paths, sysroot, use_search_dirs)
    return reader.finish(reader.read(path, "script"))


def parse_script(text: str, name: str) -> Script:
    reader = _Reader([], "", True)
    return reader.finish(reader.splice_text(text, name, "script"))


def parse_defsym(text: str) -> Assignment:
    (assignment,), warnings = _parse(text, "--defsym", "defsym")
    if warnings:
        raise LdtoolError("--defsym holds a character that means nothing in an expression", span=warnings[0].span)
    return assignment  # type: ignore[no-any-return]


def find_script(name: str, search_paths: list[str]) -> str | None:
    """Where -T or INCLUDE finds a script: under its own name, then in each folder."""
    for path in [name, *(f"{folder}/{name}" for folder in search_paths)]:
        if os.path.exists(path) and not os.path.isdir(path):
            return path
    return None


def under_sysroot(path: str, sysroot: str) -> str:
    """A path that starts with = or $SYSROOT is inside the sysroot."""
    for prefix in ("=", "$SYSROOT"):
        if path.startswith(prefix):
            return sysroot + path.removeprefix(prefix)
    return path


def _parse(text: str, path: str, start: str) -> Any:
    def make() -> cache.Rows:
        from ldtool.script.parser import parse

        return cache.flatten(parse(text, path, start))

    return cache.rebuild(cache.remembered(start, text, make), path)


class _Reader:
    def __init__(self, search_paths: list[str], sysroot: str, use_search_dirs: bool) -> None:
        self._search_paths = list(search_paths)
        self._sysroot = sysroot
        self._use_search_dirs = use_search_dirs
        self._paths: list[str] = []
        self._open: list[str] = []
        self._characters = 0
        self._warnings: list[Finding] = []

    def finish(self, statements: list[Any]) -> Script:
        return Script(tuple(statements), tuple(dict.fromkeys(self._paths)), tuple(self._warnings))

    def read(self, path: str, start: str) -> list[Any]:
        self._paths.append(path)
        self._open.append(path)
        statements = self.splice_text(files.read_text(path), path, start)
        self._open.pop()
        return statements

    def splice_text(self, text: str, path: str, start: str) -> list[Any]:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise LdtoolError(f"{path} makes the linker script longer than {MAX_CHARACTERS >> 20} MB")
        statements, warnings = _parse(text, path, start)
        self._warnings += warnings
        return list(self._splice(statements, start))

    def _splice(self, statements: tuple[Any, ...], start: str) -> Iterator[Any]:
        for statement in statements:
            kind = type(statement)
            if kind is Include:
                yield from self.read(self._find(statement), statement.place or start)
            elif kind is Sections:
                yield statement._replace(body=tuple(self._splice(statement.body, "layout")))
            elif kind is OutputSection:
                yield from self._splice_section(statement)
            elif kind is Overlay:
                parts = list(self._splice(statement.sections, start))
                yield from (part for part in parts if type(part) is Entry)
                yield statement._replace(sections=tuple(part for part in parts if type(part) is not Entry))
            else:
                if kind is Command and statement.keyword == "SEARCH_DIR" and self._use_search_dirs:
                    self._search_paths.append(under_sysroot(statement.names[0], self._sysroot))
                yield statement

    def _splice_section(self, section: OutputSection) -> list[Any]:
        """The section, after any ENTRY that it held."""
        if {Include, Entry}.isdisjoint(map(type, section.body)):
            return [section]
        body = list(self._splice(section.body, "body"))
        entries = [statement for statement in body if type(statement) is Entry]
        return [*entries, section._replace(body=tuple(statement for statement in body if type(statement) is not Entry))]

    def _find(self, include: Include) -> str:
        name, span = include.name, include.span
        path = find_script(name, self._search_paths)
        if path is None:
            folder = os.path.dirname(span.path)
            hint = (
                f"INCLUDE does not look beside the script: put -L{folder} before -T"
                if find_script(name, [folder])
                else ""
            )
            places = ", ".join(["the current folder", *self._search_paths])
            raise LdtoolError(f"cannot find {name} to include", f"looked in {places}", span=span, help=hint)
        if os.path.realpath(path) in map(os.path.realpath, self._open):
            raise LdtoolError(f"{name} includes itself", " includes ".join([*self._open, path]), span=span)
        if len(self._open) >= MAX_INCLUDE_DEPTH:
            raise LdtoolError(f"INCLUDE is nested more than {MAX_INCLUDE_DEPTH} files deep", span=span)
        if len(self._paths) >= MAX_FILES:
            raise LdtoolError(f"the script includes more than {MAX_FILES} files", span=span)
        return path
