"""--why-live: the chain of references that kept a symbol in the program."""

from __future__ import annotations

import os

from ldtool.diagnostics import did_you_mean
from ldtool.elf import constants as c
from ldtool.elf.demangle import demangle
from ldtool.link.driver import Linked
from ldtool.link.objects import ABSOLUTE_SECTION, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, InputSection
from ldtool.link.statements import Rule
from ldtool.report.gnu_symbols import speller
from ldtool.report.map_from_link import sized_locals


def explain_symbol(linked: Linked, wanted: str) -> str:
    """`wanted` may be mangled, demangled, or demangled without its parameters, and may name several symbols."""
    symbols = list(linked.layout.symbols.by_name.items())
    symbols += [(name, file.symbol(index)) for file in linked.inputs.files for index, name in sized_locals(file)]
    found = [(name, symbol) for name, symbol in symbols if _answers_to(name, symbol, wanted)]
    if not found:
        hint = did_you_mean(wanted, {demangle(name).partition("(")[0] for name, _ in symbols}, 0.8)
        return f"{wanted} is in none of the files that were linked" + (f"; {hint}" if hint else "")
    tracer = _Tracer(linked)
    return "\n".join(line for name, symbol in found for line in tracer.explain(tracer.spell(name), symbol))


def _answers_to(name: str, symbol: Symbol, wanted: str) -> bool:
    """The compiler adds a suffix to static variables inside functions, and to its copies of functions."""
    text = demangle(name)
    is_copy = text.startswith(wanted + ".") and symbol.section is not None and symbol.section.traits & ALLOCATED
    return wanted in (name, text) or text.startswith(wanted + "(") or bool(is_copy)


def _is_in(symbol: Symbol, section: InputSection) -> bool:
    """A script's alias ends up as an offset into an output section."""
    if symbol.is_from_script and symbol.section and symbol.section.output is section.output:
        return 0 <= symbol.vma - section.vma < section.size
    return symbol.section is section


class _Tracer:
    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self.spell = speller(linked)

    def explain(self, name: str, symbol: Symbol) -> list[str]:
        section = symbol.section
        if symbol.is_from_script:
            lines = [f"{name} is defined by the linker script or the command line"]
            if original := self._original_of(symbol):
                lines[0] += f", as another name for {self.spell(original.name)}"
                lines += self.explain(self.spell(original.name), original)
            return lines
        if section is None or section.file.is_bitcode:
            return [f"{name} was removed or inlined by link-time optimisation" if section else f"{name} is not defined"]
        if section is ABSOLUTE_SECTION or (section.output and section is section.output.start):
            return [f"{name} is only an address, and takes no room"]
        subject = f"{name} ({_place(section)})"
        collects = self.linked.layout.options.gc_sections
        if section.is_discarded:
            cause = "the script discards it"
            if section.twin:
                cause = f"{section.twin.file} has the same definition"
            elif collects and section not in self.linked.reasons:
                cause = "nothing that stays refers to it"
            return [f"{subject} was removed: {cause}"]
        if section in self.linked.reasons:
            return [f"{subject} stays because", *self._chain(section, name)]
        cause = "the linker made it" if collects else "nothing is removed without --gc-sections"
        return [f"{subject} stays because {cause}", *self._archive_chain(section.file)]

    def _original_of(self, alias: Symbol) -> Symbol | None:
        output = alias.section.output if alias.section else None
        for symbol in self.linked.layout.symbols.by_name.values():
            is_near = symbol.section and symbol.section.output is output and symbol.size and not symbol.is_from_script
            if is_near and (symbol.vma, symbol.type) == (alias.vma, alias.type):
                return symbol
        return None

    def _chain(self, section: InputSection, name: str) -> list[str]:
        lines = []
        while not isinstance(reason := self.linked.reasons[section], str):
            user, used, relation = self._link(reason, section)
            if used and used != name:  # a section stays or goes as a whole
                lines.append(f"  {name} shares its section with {used}")
            lines.append(f"  {used or name} {relation} {user} ({_place(reason)})")
            section, name = reason, user
        roots = [] if reason == "KEEP" else self._named_roots(section)
        if roots and name not in roots:
            lines.append(f"  {name} shares its section with {roots[0]}")
            name = roots[0]
        return [*lines, f"  {name} is a root: {self._root_reason(section, reason)}"]

    def _named_roots(self, section: InputSection) -> list[str]:
        layout = self.linked.layout
        names = [layout.plan.entry or "start", *layout.options.undefined, *layout.options.required]
        symbols = map(layout.symbols.get, names + layout.plan.names_in("EXTERN"))
        return [self.spell(symbol.name) for symbol in symbols if symbol and _is_in(symbol, section)]

    def _root_reason(self, section: InputSection, reason: str) -> str:
        rules = [r for r in section.output.body if isinstance(r, Rule)] if section.output and reason == "KEEP" else []
        node = next((rule.script for rule in rules if section in rule.sections), None)
        return f"KEEP at {node.span}" if node and node.keep else reason

    def _link(self, user: InputSection, section: InputSection) -> tuple[str, str, str]:
        """What in `user` needs `section`, what in `section` it names, if anything, and how the two are related."""
        file = user.file
        # The object's own relocations, whose offsets agree with its symbols whatever has been relaxed since.
        for offset, _, index, _ in file.read_relocations(user) if user.relocation_table else ():
            target = file.symbol(index)
            if _is_in(target, section):
                used = target.name or file.symbol_name(index)
                is_named = target.type != c.STT_SECTION and not used.startswith(".L")
                return self._name_at(user, offset), self.spell(used) if is_named else "", "is used by"
        if section.linked_to is user:
            relation = "describes"
        elif section.group and section.group is user.group:
            relation = "is in one section group with"
        else:
            relation = "is reached, through unwind data or a __start_ or __stop_ symbol, from"
        return self._name_at(user, 0), "", relation

    def _name_at(self, section: InputSection, offset: int) -> str:
        """The function or variable at an offset, or else the label before it, or else the section's name."""
        file = section.file
        rows = [row for row in file.rows if row[5] == section.number and row[3] & 15 != c.STT_SECTION]
        candidates = [
            (bool(row[2]), start, row[3] >> 4 == c.STB_GLOBAL, name)
            for row, name in zip(rows, file.names(rows), strict=True)
            if (start := row[1] & ~file.mode_mask if row[3] & 15 == c.STT_FUNC else row[1]) <= offset
            and (offset < start + row[2] if row[2] else name and not name.startswith(("$", ".L")))
        ]
        return self.spell(max(candidates)[3]) if candidates else section.name

    def _archive_chain(self, file: ObjectFile | None) -> list[str]:
        pulled = {str(member): (symbol, needer) for member, symbol, needer in self.linked.inputs.pulled}
        lines = []
        while file and str(file) in pulled:
            symbol, needer = pulled.pop(str(file))
            if symbol:
                lines.append(f"  {_short(file)} was taken for {self.spell(symbol.name)}, which {_short(needer)} needs")
            else:
                lines.append(f"  {_short(file)} was taken by --whole-archive")
            file = needer
        return lines


def _short(file: ObjectFile | None) -> str:
    if file is None:
        return "the script or the command line"
    name = os.path.basename(file.path)
    return f"{os.path.basename(file.archive)}({name})" if file.archive else name


def _place(section: InputSection) -> str:
    return f"{section.name} in {_short(section.file)}"
