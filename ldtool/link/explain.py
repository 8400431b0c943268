"""Putting undefined symbols, duplicates and failed relocations into words, with their source lines."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from ldtool.diagnostics import Finding, nearest
from ldtool.elf import constants as c
from ldtool.elf.archive import Archive
from ldtool.elf.file import ElfFile
from ldtool.link.layout import Layout
from ldtool.link.objects import ABSOLUTE_SECTION, ObjectFile, Symbol
from ldtool.link.reading import Reader
from ldtool.link.relocating import Problem
from ldtool.link.sections import ALLOCATED, CODE, DISCARD, InputSection

if TYPE_CHECKING:
    from ldtool.elf.debug_info import DebugInfo

_PLACES_SHOWN = 3
_MESSAGES_SHOWN = 20
# Names that the compiler or a library asks for, and the program's author never wrote.
_USUAL_SOURCES = {
    r"_ZTV(?!N10__cxxabiv1)\w+": (
        "a class's vtable comes with its first virtual function that is not inline: define that function"
    ),
    r"_Z(n[wa][jm]|d[la]Pv|N?K?St|TVN10__cxxabiv1)\w*|__cxa_\w+|__gxx_personality_v0": (
        "it is in the C++ library: link with g++, or add -lstdc++"
    ),
    r"(__aeabi_)?mem(cpy|set|move|cmp|clr)[48]?": (
        "the compiler calls it even in freestanding code: add -lc, or define it"
    ),
    r"__aeabi_unwind_cpp_pr\d": "unwind tables need it: add -lgcc, or compile with -fno-exceptions -fno-unwind-tables",
    r"__aeabi_(u?[il]|[df]|c[df])\w+|__gnu_thumb1_case_\w+|__[a-z]+([sdt][if]){1,2}\d?": (
        "it is one of the compiler's helper functions: add -lgcc last"
    ),
    r"_(exit|sbrk|write|read|open|close|lseek|fstat|isatty|kill|getpid|gettimeofday)": (
        "the C library leaves this system call to you: define it, or give gcc --specs=nosys.specs"
    ),
    r"(a?sin|a?cos|a?tan|atan2|sqrt|pow|exp|log|log2|log10|floor|ceil|round|fmod)f?": (
        "it is in the maths library: add -lm"
    ),
}


class _Explainer:
    def __init__(self, layout: Layout, inputs: Reader, image: bytearray) -> None:
        self.layout = layout
        self.inputs = inputs
        self.image = image
        self.options, self.report = layout.options, layout.report

    @cached_property
    def debug_info(self) -> DebugInfo:
        from ldtool.elf.debug_info import DebugInfo

        return DebugInfo(ElfFile("the output", bytes(self.image)))

    def shown(self, name: str) -> str:
        if not self.options.demangle or not name.startswith(("_Z", "_R")):
            return name
        from ldtool.elf.demangle import demangle

        return demangle(name)

    def source_line(self, section: InputSection, offset: int, name: str) -> str:
        """It comes from the output, which is complete even though the link has failed."""
        units = [other for other in section.file.sections if other.name == ".debug_info" and other.output]
        if not units or not section.output or self.options.relocatable:
            return ""
        if section.traits & CODE:
            line = self.debug_info.line_at(section.vma + offset, range(section.vma, section.vma + section.size))
        else:
            line = self.debug_info.variable_line(units[0].offset, name)
        return str(line or "")

    def place(self, section: InputSection, offset: int) -> str:
        """Such as "main (main.c:12), in a.o:(.text+0x8)"."""
        file = section.file
        rows = [
            row
            for row in file.rows
            if row[5] == section.number and row[3] & 15 in (c.STT_FUNC, c.STT_OBJECT) and section.number
            if 0 <= section.vma + offset - section.address(row[1] & ~file.mode_mask) < max(row[2], 1)
        ]
        holder = file.names(rows)[-1] if rows else ""
        line = self.source_line(section, offset, holder)
        holder = self.shown(holder)
        words = f"{holder} ({line})" if holder and line else holder or line
        return (f"{words}, in " if words else "") + f"{file}:({section.name}+{offset:#x})"

    def places(self, verb: str, problems: list[Problem]) -> list[str]:
        problems = sorted(problems, key=lambda problem: not problem.section.traits & ALLOCATED)
        lines = [f"{verb} {self.place(problem.section, problem.offset)}" for problem in problems[:_PLACES_SHOWN]]
        return lines + [f"and in {len(problems) - _PLACES_SHOWN} more places"] * (len(problems) > _PLACES_SHOWN)

    def duplicate(self, symbol: Symbol, file: ObjectFile, section: InputSection, offset: int) -> Finding:
        def where(owner: ObjectFile | None, home: InputSection | None, value: int) -> str:
            if home is None or home is ABSOLUTE_SECTION or not home.number:
                return f"defined in {owner}"
            return "defined as " + self.place(home, home.address(value) - home.vma)

        hint = "make one of them static or weak; in a header, declare it extern"
        notes = (where(symbol.file, symbol.section, symbol.value), where(file, section, offset))
        return Finding(f"multiple definition of {self.shown(symbol.name)}", notes, help=hint)

    def undefined(self, name: str, problems: list[Problem]) -> Finding:
        severity = "warning" if self.options.unresolved_is_warning else "error"
        notes = tuple(self.places("referred to by", problems))
        return Finding(
            f"undefined reference to {self.shown(name)}",
            notes,
            None,
            self.cure(name, problems[0].section.file),
            severity,
        )

    @cached_property
    def defined(self) -> dict[str, Symbol]:
        return {name: symbol for name, symbol in self.layout.symbols.by_name.items() if symbol.is_defined}

    def cure(self, name: str, user: ObjectFile) -> str:
        for archive in self.inputs.finder.opened.values():
            if isinstance(archive, Archive) and name in archive.index_names:
                return (
                    f"{archive.path} defines it, but was searched before {user.archive or user.path} needed it: "
                    "name it later, or put both between --start-group and --end-group"
                )
        mangled = next((known for known in self.defined if known.startswith(f"_Z{len(name)}{name}")), None)
        if mangled:
            return f'{self.defined[mangled].file} defines it as C++, {self.shown(mangled)}: declare it extern "C" there'
        digits = len(name[2:]) - len(name[2:].lstrip("0123456789"))
        plain = name[2 + digits :][: int(name[2 : 2 + digits])] if name.startswith("_Z") and 0 < digits < 5 else ""
        if plain in self.defined:
            return f'{self.defined[plain].file} defines {plain} as C: declare it extern "C" where it is called'
        for file in self.inputs.files:
            if not file.archive and name in file.names([row for row in file.rows[: file.first_global] if row[5] > 0]):
                return f"{file} defines it, but as static, or in assembly without .global"
        if hint := _usual_source(name):
            return hint
        stem = _qualified_name(name)
        if other := next((known for known in self.defined if stem and _qualified_name(known) == stem), None):
            return f"{self.defined[other].file} defines {self.shown(other)}: make the declarations agree"
        match = nearest(name, self.defined, 0.8)
        return f"did you mean {match}, which {self.defined[match].file or 'the script'} defines?" if match else ""

    def finding(self, name: str, problems: list[Problem]) -> Finding:
        first = problems[0]
        if first.cause == "undefined":
            return self.undefined(name, problems)
        notes = self.places("referred to by", problems)
        symbol = first.section.file.symbol(first.symbol_index)
        if first.cause == "warning":
            return Finding(first.detail, tuple(notes), severity="warning")
        if first.cause == "discarded":
            hint = f"a {DISCARD} rule in the script, or another copy of its group, removed it"
            return Finding(f"{name} is used, but is in discarded section {symbol.section}", tuple(notes), help=hint)
        if first.cause == "range":
            notes.append(
                f"{name} is at {symbol.vma:#010x}, and the reference at {first.section.vma + first.offset:#010x}"
            )
            message = f"{first.kind} cannot reach {name}: {first.value:#x} is outside {first.detail}"
            return Finding(
                message,
                tuple(notes),
                help=self.layout.target.range_help.get(first.kind, self.layout.target.range_help[""]),
            )
        subject = " against ".join(filter(None, (first.kind, name)))
        return Finding(f"{subject}: {first.detail}" if subject else first.detail, tuple(notes))

    def is_tolerated(self, problem: Problem) -> bool:
        symbol = problem.section.file.symbol(problem.symbol_index)
        is_excused = not self.options.report_unresolved or symbol.name in self.options.ignored_unresolved
        return problem.cause == "undefined" and is_excused and not symbol.other & 3 and not symbol.is_local


def _usual_source(name: str) -> str:
    return next((hint for pattern, hint in _USUAL_SOURCES.items() if re.fullmatch(pattern, name)), "")


def _qualified_name(mangled: str) -> str:
    """A C++ function's name with its scopes, which is all that its overloads share."""
    head = re.match(r"_Z(NK?)?", mangled)
    at, parts = head.end() if head else len(mangled), []
    while digits := re.match(r"\d{1,4}", mangled[at:]):
        at += digits.end() + int(digits[0])
        parts.append(mangled[at - int(digits[0]) : at])
        if head and not head[1]:
            return parts[0]
    return "::".join(parts) if mangled[at : at + 1] == "E" else ""


def explain(layout: Layout, inputs: Reader, image: bytearray, problems: list[Problem]) -> None:
    explainer, report = _Explainer(layout, inputs, image), layout.report
    duplicates = layout.symbols.duplicates
    for duplicate in duplicates[:_MESSAGES_SHOWN]:
        report.add(explainer.duplicate(*duplicate))
    if len(duplicates) > _MESSAGES_SHOWN:
        report.error(f"{len(duplicates) - _MESSAGES_SHOWN} more symbols have multiple definitions")
    if duplicates and layout.options.gc_sections and not layout.options.keep_output_on_error:
        return  # nothing was collected, so the rest may be about code that would have gone
    groups: dict[tuple[str, str, str], list[Problem]] = {}
    for problem in problems:
        if not explainer.is_tolerated(problem):
            file = problem.section.file
            name = file.symbol(problem.symbol_index).name or file.symbol_name(problem.symbol_index)
            groups.setdefault((problem.cause, name, problem.detail), []).append(problem)
    rest = list(groups)[_MESSAGES_SHOWN:]
    for (_, name, _), group in list(groups.items())[:_MESSAGES_SHOWN]:
        report.add(explainer.finding(name, group))
    if rest:
        is_mild = ("warning", "undefined") if layout.options.unresolved_is_warning else ("warning",)
        say = report.warn if all(cause in is_mild for cause, _, _ in rest) else report.error
        say(f"there are problems with {len(rest)} more symbols", ", ".join(name for _, name, _ in rest[:100]))
