"""Finding input files, and telling which processor they are for."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf.archive import Archive, is_archive
from ldtool.elf.file import is_elf
from ldtool.files import read_bytes
from ldtool.link.plan import Plan
from ldtool.link.statements import Load, Rule, loads_in
from ldtool.link.wildcards import names_one_file
from ldtool.script.reader import under_sysroot

Machine = tuple[int, int]  # ELF's machine number, and 32 or 64


def machine_of(data: bytes | memoryview) -> Machine | None:
    return (data[18] | data[19] << 8, 32 * data[4]) if is_elf(data) and len(data) >= 20 else None


class Finder:
    """Reads each file once, however often it is named."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.opened: dict[str, bytes | memoryview | Archive] = {}

    def search_paths(self) -> list[str]:
        options = self.plan.options
        from_scripts = [] if options.only_command_line_paths else self.plan.names_in("SEARCH_DIR")
        return list(dict.fromkeys([*options.search_paths, *map(self._in_sysroot, from_scripts)]))

    def _in_sysroot(self, path: str) -> str:
        return under_sysroot(path, self.plan.options.sysroot)

    def open(self, path: str) -> bytes | memoryview | Archive:
        if path not in self.opened:
            data = map_file(path)
            self.opened[path] = Archive(path, data) if is_archive(data) else data
        return self.opened[path]

    def _candidates(self, load: Load) -> Iterator[str]:
        name = self._in_sysroot(load.name)
        if load.is_library:
            name = name[1:] if name.startswith(":") else f"lib{name}.a"
        else:
            if load.span and not os.path.isabs(name) and load.span.path in self.opened:
                yield os.path.join(os.path.dirname(load.span.path) or ".", name)
            yield name
        if load.is_library or (load.span and not os.path.isabs(name)):
            yield from (f"{folder}/{name}" for folder in self.search_paths())

    def _machine(self, path: str) -> Machine | None:
        opened = self.open(path)
        if isinstance(opened, Archive):
            return None if opened.is_empty else machine_of(opened.member(opened.first_position).data)
        return machine_of(opened)

    def find(self, load: Load, machine: Machine) -> str:
        """The file's path. A search passes over files for another processor."""
        if not (load.is_library or load.span):
            return self._in_sysroot(load.name)
        passed_over = []
        for path in filter(os.path.isfile, self._candidates(load)):
            if load.is_binary or (self._machine(path) or machine)[0] == machine[0]:  # an archive may mix widths
                return path
            passed_over.append(f"{path} is for another processor")
        if not load.is_library:
            hint = ""
            if "=" in load.name or load.name.startswith("//"):
                hint = (
                    "inside a section this reads as a file's name: put spaces around `=`, and write comments as /* */"
                )
            raise LdtoolError(f"cannot find {load.name}", *passed_over, span=load.span, help=hint)
        folders = self.search_paths()
        found = [name for folder in folders for name in _names_in(folder)]
        hint = did_you_mean("-l" + load.name, ["-l" + n[3:-2] for n in found if n[:3] + n[-2:] == "lib.a"], 0.75)
        where = f"looked in {', '.join(folders)}" if folders else "there is no search path: give -L"
        raise LdtoolError(f"cannot find library -l{load.name}", where, *passed_over, span=load.span, help=hint)

    def first_machine(self) -> Machine | None:
        """That of the first input that has one."""
        loads = list(loads_in(self.plan.statements))
        for output in self.plan.outputs():
            rules = [rule.script for rule in output.body if isinstance(rule, Rule) and rule.script]
            loads += [Load(rule.file.glob, span=rule.span) for rule in rules if names_one_file(rule.file.glob)]
        for load in sorted(loads, key=lambda load: load.is_library):
            path = next(filter(os.path.isfile, self._candidates(load)), None)
            if path and not load.is_binary and (machine := self._machine(path)):
                return machine
        return None


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def map_file(path: str) -> bytes | memoryview:
    """A link reads little of a large library, so those are mapped, not read. Windows would lock a mapped file."""
    if sys.platform == "win32" or not os.path.isfile(path) or os.path.getsize(path) < 1 << 20:
        return read_bytes(path)
    import mmap

    try:
        with open(path, "rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError:  # some shared folders cannot map
        return read_bytes(path)
