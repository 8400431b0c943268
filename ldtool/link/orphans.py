"""Placing the sections that no rule took.

An orphan joins an output section of its own name if there is a compatible one. Otherwise it gets a new output
section, which follows the earlier orphans of its class, or else the class's anchor (.text for code, and so on), or
else the last section that resembles it. It takes the regions and program headers of the section that it follows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from ldtool.elf import constants as c
from ldtool.link.objects import NOWHERE, ObjectFile
from ldtool.link.placement import Placer, last_existing, slot_after
from ldtool.link.sections import (
    ALLOCATED,
    CODE,
    CONTENTS,
    DEBUG,
    DISCARD,
    LOADED,
    READ_ONLY,
    THREAD_LOCAL,
    InputSection,
    OutputSection,
)
from ldtool.link.statements import Rule
from ldtool.script import syntax

_STORED: Final = ALLOCATED | LOADED | CONTENTS
_RELOCATIONS: Final = ".rel"  # a class without an anchor of that name

# Each anchor, with the traits that it is taken to have while it is still empty.
_ANCHORS: Final = {
    ".text": _STORED | READ_ONLY | CODE,
    ".rodata": _STORED | READ_ONLY,
    ".tdata": _STORED | THREAD_LOCAL,
    ".data": _STORED,
    ".bss": ALLOCATED,
    ".interp": _STORED | READ_ONLY,
    ".comment": CONTENTS,
}


def _class_of(section: InputSection, traits: int) -> str | None:
    if not traits & ALLOCATED:
        return None if traits & DEBUG else ".comment"
    if traits & LOADED and section.type == c.SHT_NOTE:
        return ".interp"
    if traits & THREAD_LOCAL:
        return ".tdata"
    if not traits & CONTENTS:
        return ".bss"
    if not traits & READ_ONLY:
        return ".data"
    if section.type in (c.SHT_REL, c.SHT_RELA):
        return _RELOCATIONS
    return ".text" if traits & CODE else ".rodata"


class _Class:
    """Where the next orphan of one class goes."""

    def __init__(self, anchor: OutputSection | None) -> None:
        self.anchor = anchor
        self.latest: OutputSection | None = None
        # Where `latest` was put in the two lists. It only ever moves on, so looking for it from there is quick.
        self.statement_hint = self.header_hint = 0


class _OrphanPlacer:
    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        self.plan = placer.plan
        self.options = self.plan.options
        self.has_joined_notes = False
        self.classes = {name: _Class(self.plan.named(name)) for name in (*_ANCHORS, _RELOCATIONS)}
        self.assumed_traits = {kind.anchor: _ANCHORS.get(name, 0) for name, kind in self.classes.items() if kind.anchor}

    def place(self, section: InputSection, namesakes: list[InputSection]) -> None:
        handling = self.options.orphan_handling
        if section.name == "COMMON" and not section.number:
            self._join(self.plan.named_or_appended(".bss"), section)
        elif handling == "discard":
            section.discard()
        else:
            output = self._home_for(section, namesakes)
            if handling == "error":
                self.plan.report.error(f"no rule places orphan section {section.name} of {section.file}")
            elif handling == "warn":
                self.plan.report.warn(f"orphan section {section.name} of {section.file} goes in {output.name}")

    def _join(self, output: OutputSection, section: InputSection) -> OutputSection:
        if not (output.body and isinstance(output.body[-1], Rule) and output.body[-1].script is None):
            output.body.append(Rule(None))
        rule = output.body[-1]
        assert isinstance(rule, Rule)
        self.placer.add(output, rule, [section])
        return output

    def _home_for(self, section: InputSection, namesakes: list[InputSection]) -> OutputSection:
        name = section.name
        if section.type in (c.SHT_REL, c.SHT_RELA) and section.traits & ALLOCATED:
            name = ".rel.dyn" if section.type == c.SHT_REL else ".rela.dyn"
        stands_alone = self.options.unique_orphans or self.placer.stands_alone(section)
        candidates = [] if stands_alone or name == DISCARD else self.plan.all_named(name)
        for output in candidates:
            if output.exists and (not output.traits or self._is_compatible(section, output)):
                return self._join(output, section)
        if unused := [output for output in candidates if not output.exists]:
            return self._join(unused[-1], section)
        traits = section.traits
        for other in () if self.options.relocatable else namesakes:  # they will share the new section
            if (
                other.output is None
                and not (other.traits ^ traits) & (LOADED | ALLOCATED)
                and other.type == section.type
            ):
                traits = (traits | other.traits) & ~READ_ONLY | traits & other.traits & READ_ONLY
        return self._create(name, section, traits)

    def _is_compatible(self, section: InputSection, output: OutputSection) -> bool:
        first = output.first_input
        if self.options.relocatable and first:
            special = (first.flags ^ section.flags) & (c.SHF_MASKOS | c.SHF_MASKPROC)
            if special or self.placer.stands_alone(first):
                return False
        return not (section.traits ^ output.traits) & (LOADED | ALLOCATED) and section.declared_type == output.type

    def _create(self, name: str, section: InputSection, traits: int) -> OutputSection:
        anchor_name = _class_of(section, traits) or ""
        kind = self.classes.get(anchor_name)
        if kind and anchor_name != _RELOCATIONS:
            kind.anchor = kind.anchor or self.plan.named(anchor_name)  # an earlier orphan may have made it
        after = (kind.anchor or self._find_anchor(kind, section, traits)) if kind else None
        is_allocated = bool(section.traits & ALLOCATED)
        address = None if is_allocated and not self.options.relocatable else syntax.Number(0)
        segments = after.script.segments if after and is_allocated else ()
        output = self.plan.new_output(syntax.OutputSection(name, (), NOWHERE, address, segments=segments))
        output.is_orphan = True
        if after and is_allocated:
            output.region = after.region or self.plan.default_region
            output.load_region = after.load_region
            if output.load_region and output.region is self.plan.default_region:
                output.region = output.load_region
        self._join(output, section)
        if kind:
            self.plan.sections.pop()  # it was created last, but is listed beside its anchor
            self._insert(output, kind, after)
        else:
            self.plan.statements.append(output)
        return output

    def _insert(self, output: OutputSection, kind: _Class, after: OutputSection | None) -> None:
        statements, headers = self.plan.statements, self.plan.sections
        if kind.latest:
            slot = statements.index(kind.latest, kind.statement_hint) + 1
            header = headers.index(kind.latest, kind.header_hint) + 1
        else:
            position = statements.index(after) if after else -1
            predecessor = last_existing(statements, position)
            slot, header = slot_after(statements, position), headers.index(predecessor) + 1 if predecessor else 0
        if beside := self._place_among_notes(output, header):
            note, goes_after = beside
            position = statements.index(note)
            if not goes_after:
                earlier = [i for i in range(position) if isinstance(statements[i], OutputSection)]
                position = earlier[-1] if earlier else -1
            slot, header = slot_after(statements, position), headers.index(note) + goes_after
        statements.insert(slot, output)
        headers.insert(header, output)
        kind.latest, kind.statement_hint, kind.header_hint = output, slot, header

    def _place_among_notes(self, output: OutputSection, header: int) -> tuple[OutputSection, bool] | None:
        """Notes stay together, the most aligned first, so that few program headers cover them."""
        headers = self.plan.sections
        if not any(other.is_loaded_note for other in (output, *headers[header : header + 1])):
            return None
        notes = [other for other in headers if other.is_loaded_note]
        if not output.is_loaded_note:
            return (notes[-1], True) if self.has_joined_notes else None
        self.has_joined_notes = bool(notes)
        if not notes:
            return None
        start = headers.index(notes[0])
        run = [note for offset, note in enumerate(notes) if headers[start + offset] is note]
        as_aligned = [note for note in run if note.align >= output.align]
        return (as_aligned[-1], True) if as_aligned else (run[0], False)

    def _find_anchor(self, kind: _Class, section: InputSection, traits: int) -> OutputSection | None:
        outputs = self.plan.outputs()
        if kind is self.classes[_RELOCATIONS]:
            kind.anchor = _anchor_for_relocations(outputs)
            if kind.anchor:
                return kind.anchor

        def traits_of(output: OutputSection) -> int:
            return output.traits if output.exists else self.assumed_traits.get(output, 0)

        def last_alike(among: list[OutputSection], compared: int) -> OutputSection | None:
            return next((other for other in reversed(among) if not (traits_of(other) ^ traits) & compared), None)

        everything = _STORED | READ_ONLY | CODE | THREAD_LOCAL
        same_type = [output for output in outputs if not output.exists or output.type == section.declared_type]
        for among in (same_type, outputs):
            if exact := last_alike(among, everything):
                kind.anchor = exact if among is same_type else None
                return exact
            if not traits & ALLOCATED:
                return last_alike(outputs, DEBUG)
            if traits & THREAD_LOCAL and not traits & (CODE | READ_ONLY):
                return _anchor_for_thread_data(outputs, traits, traits_of)
            if traits & CODE:
                compared = everything & ~READ_ONLY
            elif traits & READ_ONLY:
                compared = _STORED | READ_ONLY
            else:
                compared = _STORED | THREAD_LOCAL if traits & CONTENTS else ALLOCATED
            if similar := last_alike(among, compared):
                return similar
        return None


def _anchor_for_thread_data(
    outputs: list[OutputSection], traits: int, traits_of: Callable[[OutputSection], int]
) -> OutputSection | None:
    """Thread-local sections must be neighbours, with the initialised ones first."""
    is_local = [traits_of(output) & (THREAD_LOCAL | ALLOCATED) == THREAD_LOCAL | ALLOCATED for output in outputs]
    end = is_local.index(True) if True in is_local else len(outputs)
    while end < len(outputs) and is_local[end] and (traits_of(outputs[end]) & LOADED or not traits & LOADED):
        end += 1
    fits = [i for i in range(end) if is_local[i] or traits_of(outputs[i]) & _STORED == _STORED]
    return outputs[fits[-1]] if fits else None


def _anchor_for_relocations(outputs: list[OutputSection]) -> OutputSection | None:
    """Dynamic relocations follow the read-only sections that come before any others."""
    end = next((i for i, o in enumerate(outputs) if o.is_enabled and o.name.startswith(".rel")), len(outputs))
    for wanted in (ALLOCATED | READ_ONLY, ALLOCATED, 0):
        if found := [output for output in outputs[:end] if output.traits & wanted == wanted]:
            return found[-1]
    return None


def place_orphans(placer: Placer, files: list[ObjectFile]) -> None:
    orphans = [s for file in files for s in file.sections if s.output is None and not s.is_discarded]
    namesakes: dict[str, dict[int, InputSection]] = {}  # the last of each kind, which is the last to be placed
    for section in orphans:
        namesakes.setdefault(section.name, {})[section.type << 16 | section.traits] = section
    orphan_placer = _OrphanPlacer(placer)
    for section in orphans:
        orphan_placer.place(section, list(namesakes[section.name].values()))
