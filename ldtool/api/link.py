"""Linking, from GNU ld's arguments to the files that they ask for."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ldtool.diagnostics import Finding, LdtoolError
from ldtool.files import replacing, write_text
from ldtool.link import driver
from ldtool.link.arguments import parse_arguments
from ldtool.link.options import LinkOptions
from ldtool.link.report import Report
from ldtool.targets.choice import choose_target

_RECURSION_LIMIT = 20_000  # expressions are evaluated recursively, and the script reader bounds their depth


class LinkResult(NamedTuple):
    elf: bytes
    path: str
    findings: list[Finding]  # warnings
    printed: str  # what options such as --print-memory-usage asked for


def link(arguments: list[str], write: bool = True) -> LinkResult:
    """Links as `ldtool link` does, and raises LdtoolError if that fails. With `write=False` no file is touched."""
    options = parse_arguments([str(argument) for argument in arguments])
    report = Report(options)
    image, path = run_link(options, report, write)
    return LinkResult(bytes(image), path, report.findings, "".join(line + "\n" for line in report.printed))


def run_link(options: LinkOptions, report: Report, write: bool = True) -> tuple[bytearray, str]:
    for warning in options.warnings:
        report.add(warning)
    try:
        with _room_to_link():
            linked = driver.link(options, report, choose_target)
            path = options.output or next(iter(linked.layout.plan.names_in("OUTPUT")), "a.out")
            _refuse_to_overwrite_input(path, linked)
            _describe(linked, path, write)  # even if the link has failed: a map shows why a region is full
    except LdtoolError as error:
        raise LdtoolError.of(report.findings + error.findings) from None
    report.stop_on_error()
    if write:
        with replacing(path, executable=not options.relocatable) as file:
            file.write(linked.image)
        if options.dependency_file:
            write_text(options.dependency_file, _dependencies(path, linked))
    return linked.image, path


@contextmanager
def _room_to_link() -> Iterator[None]:
    """A link makes many objects and frees none, so the cycle collector would only slow it down."""
    was_collecting, limit = gc.isenabled(), sys.getrecursionlimit()
    gc.disable()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()


def _files_read(linked: driver.Linked) -> list[str]:
    return list(dict.fromkeys([*linked.layout.plan.script_paths, *linked.inputs.finder.opened]))


def _refuse_to_overwrite_input(path: str, linked: driver.Linked) -> None:
    if os.path.isfile(path):
        for source in _files_read(linked):
            if os.path.exists(source) and os.path.samefile(source, path):
                raise LdtoolError(f"the output would replace the input {source}", help="give another name with -o")


def _describe(linked: driver.Linked, path: str, write: bool) -> None:
    options, report = linked.layout.options, linked.layout.report
    map_path = options.map_path or next(iter(linked.layout.plan.names_in("MAP")), None)
    if not (map_path or options.cross_references or options.print_memory_usage):
        return
    from ldtool.report import gnu_map

    text = gnu_map.link_map(linked, path) if map_path else ""
    text += gnu_map.cross_references(linked) if options.cross_references else ""
    if map_path not in (None, "-"):
        if write and map_path:
            write_text(map_path, text)
    elif text:
        report.printed.append(text.removesuffix("\n"))
    if options.print_memory_usage:
        report.printed.append(gnu_map.memory_usage(linked).removesuffix("\n"))


def _dependencies(path: str, linked: driver.Linked) -> str:
    """A Makefile rule. LTO's temporary objects, which are gone by now, are left out."""

    def escaped(name: str) -> str:
        return name.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")

    names = [escaped(name) for name in _files_read(linked) if os.path.exists(name)]
    return " \\\n  ".join([escaped(path) + ":", *names]) + "\n" + "".join(f"\n{name}:\n" for name in names)
