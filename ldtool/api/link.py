"""Linking, from GNU ld's arguments to the files that they ask for."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ldtool import progress
from ldtool.api.check import check_link
from ldtool.banks.startup_tables import StartupTables
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.files import identity, replacing, write_text
from ldtool.link import driver
from ldtool.link.arguments import parse_arguments
from ldtool.link.extension import Extension
from ldtool.link.options import LinkOptions
from ldtool.link.report import Report
from ldtool.targets.choice import choose_target

_RECURSION_LIMIT = 20_000  # expressions are evaluated recursively, and the script reader bounds their depth


class LinkResult(NamedTuple):
    elf: bytes
    path: str
    findings: list[Finding]  # warnings
    printed: str  # what options such as --print-memory-usage asked for


def link(arguments: Sequence[str | os.PathLike[str]], write: bool = True) -> LinkResult:
    """Links as `ldtool link` does, and raises LdtoolError if that fails. With `write=False` no file is touched."""
    options = parse_arguments([os.fspath(argument) for argument in arguments])
    report = Report(options)
    image, path = run_link(options, report, write)
    return LinkResult(bytes(image), path, report.findings, "".join(line + "\n" for line in report.printed))


def run_link(options: LinkOptions, report: Report, write: bool = True) -> tuple[bytes | bytearray, str]:
    for warning in options.warnings:
        report.add(warning)
    try:
        with _room_to_link():
            checksums = _Checksums(options)
            linked = driver.link(
                options, report, choose_target, _extensions(options), _write_gnu_map if write else lambda _: None
            )
            outputs = _Outputs(linked)
            outputs.refuse_clashes()
            outputs.describe(write)
            if not report.has_failed:
                _check(linked, report)
                linked = linked._replace(image=checksums.apply(linked.image, outputs.path))
    except LdtoolError as error:
        raise LdtoolError.of(report.findings + error.findings) from None
    report.stop_on_error()
    if write:
        outputs.write(linked.image)
    return linked.image, outputs.path


def _write_gnu_map(linked: driver.Linked) -> None:
    """Even if the link is failing: a map shows why a region is full."""
    outputs = _Outputs(linked)
    if outputs.gnu_map and outputs.gnu_map != "-":
        outputs.refuse_clashes()
        with replacing(outputs.gnu_map) as file:
            outputs.write_gnu_text(lambda text: file.write(text.encode("utf-8", "surrogateescape")))


def _check(linked: driver.Linked, report: Report) -> None:
    """A check's warning is an error under --strict, and never because of --fatal-warnings."""
    progress.step("checking")
    found = check_link(linked)
    report.findings += [finding for finding in found if report.options.show_warnings or finding.severity == "error"]
    report.has_failed |= any(finding.severity == "error" for finding in found)


def _extensions(options: LinkOptions) -> list[Extension]:
    """Each feature is imported only when it is asked for."""
    extensions: list[Extension] = []
    if options.bank_options or options.board:
        from ldtool.api.banks import configure

        extensions += configure(options)
    if options.overlay_plan:
        from ldtool.api.overlays import overlay_tree

        extensions.append(overlay_tree(options))
    return [*extensions, StartupTables()]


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


class _Checksums:
    """They are worked out on the finished file, by symbol, so the symbols stay until then."""

    def __init__(self, options: LinkOptions) -> None:
        self.requests = []
        self.strip = options.strip
        if options.checksums:
            from ldtool.image.checksum import parse_checksum

            if options.relocatable:
                raise LdtoolError("--checksum needs a finished program, so it cannot be used with -r")
            self.requests = [parse_checksum(text) for text in options.checksums]
            options.undefined += [name for request in self.requests for name in request.symbols]
            options.strip = options.strip and "debug"

    def apply(self, image: bytearray, path: str) -> bytearray:
        if not self.requests:
            return image
        from ldtool.elf.file import ElfFile
        from ldtool.objcopy.checksums import apply_checksums

        return bytearray(apply_checksums(ElfFile(path, bytes(image)), self.requests, self.strip))


class _Outputs:
    def __init__(self, linked: driver.Linked) -> None:
        self.linked = linked
        self.options, plan = linked.layout.options, linked.layout.plan
        self.path = self.options.output or next(iter(plan.names_in("OUTPUT")), "a.out")
        self.gnu_map = self.options.map_path or next(iter(plan.names_in("MAP")), None)
        self.readable_map = self.options.readable_map
        if self.readable_map == "":
            self.readable_map = os.path.splitext(self.path)[0] + ".map"
        self.inputs = list(dict.fromkeys([*plan.script_paths, *linked.inputs.finder.opened]))

    def refuse_clashes(self) -> None:
        wanted = [("output", self.path), ("-Map", self.gnu_map), ("--map", self.readable_map)]
        written: dict[str, str] = {}
        for role, path in [*wanted, ("--dependency-file", self.options.dependency_file)]:
            if not path or path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                continue
            if (other := written.setdefault(os.path.realpath(path), role)) != role:
                raise LdtoolError(f"{path} is named as both the {other} and the {role} file")
            existing = identity(path)
            for source in self.inputs if existing else ():
                if identity(source) == existing:
                    raise LdtoolError(f"the {role} file would replace the input {source}", help="give it another name")

    def write_gnu_text(self, write: Callable[[str], object]) -> None:
        from ldtool.report import gnu_map

        if self.gnu_map:
            gnu_map.write_link_map(self.linked, self.path, write)
        if self.options.cross_references:
            write(gnu_map.cross_references(self.linked))

    def describe(self, write: bool) -> None:
        options, printed = self.options, self.linked.layout.report.printed
        if self.gnu_map == "-" or (options.cross_references and self.gnu_map is None):
            parts: list[str] = []
            self.write_gnu_text(parts.append)
            printed.append("".join(parts).removesuffix("\n"))
        if options.print_memory_usage:
            from ldtool.report.gnu_map import memory_usage

            printed.append(memory_usage(self.linked).removesuffix("\n"))
        if self.readable_map or options.why_live:
            from ldtool.api import maps

            printed += [maps.why_live(self.linked, name) for name in options.why_live]
            if write and self.readable_map:
                maps.write_map(self.linked, self.path, self.readable_map)

    def write(self, image: bytearray) -> None:
        with replacing(self.path, executable=not self.options.relocatable) as file:
            # With its blocks already found, ext4 does not stop to flush the file as it replaces the old one.
            with suppress(OSError, AttributeError):
                os.posix_fallocate(file.fileno(), 0, len(image))
            file.write(image)
        if self.options.dependency_file:
            names = [_for_make(name) for name in self.inputs if os.path.exists(name)]  # LTO's objects are gone
            rule = " \\\n  ".join([_for_make(self.path) + ":", *names]) + "\n"
            write_text(self.options.dependency_file, rule + "".join(f"\n{name}:\n" for name in names))


def _for_make(path: str) -> str:
    return path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")
