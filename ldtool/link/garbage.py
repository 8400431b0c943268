"""--gc-sections: keeping only what the entry point, KEEP and the command line can reach."""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.link import eh_frame
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.options import LinkOptions
from ldtool.link.sections import ALLOCATED, ARRAY_TYPES, CODE, DEBUG, InputSection

_FIRST_PROCESSOR_TYPE: Final = 0x7000_0000
_OSABI_WITH_RETAIN: Final = (3, 9)  # GNU and FreeBSD

# For each section that stays: the section that needs it, or a root's own reason.
Reasons = dict[InputSection, InputSection | str]


class _Marker:
    def __init__(self, files: list[ObjectFile], bounded: dict[Symbol, list[InputSection]]) -> None:
        self.reasons: Reasons = {}
        self.bounded = bounded
        self.followers: dict[InputSection, list[InputSection]] = {}  # such as a function's unwind table
        self.takes_followers = False
        self.unwind_needs: dict[InputSection, list[int]] = {}  # the symbols that a function's .eh_frame entry names
        self.unwind_tables: set[InputSection] = set()
        for file in files:
            for section in file.sections:
                if section.linked_to and section.type >= _FIRST_PROCESSOR_TYPE:
                    self.followers.setdefault(section.linked_to, []).append(section)
                elif section.name == ".eh_frame" and (needs := eh_frame.needs_by_function(section)) is not None:
                    self.unwind_tables.add(section)
                    self.unwind_needs |= needs

    def mark(self, root: InputSection, reason: InputSection | str, only: int = 0) -> None:
        """`only` gives traits that a section must have to be followed."""
        reasons = self.reasons
        if root in reasons and not only:
            return
        reasons.setdefault(root, reason)
        queue = [root]
        for section in queue:  # breadth first, so that each reason lies on a shortest chain
            for other in self._needed_by(section):
                if other not in reasons and not other.is_discarded and other.traits & only == only:
                    reasons[other] = section
                    queue.append(other)

    def _needed_by(self, section: InputSection) -> list[InputSection]:
        file = section.file
        needed = list(section.group.members) if section.group else []
        if self.takes_followers:
            needed += self.followers.get(section, ())
        indexes = self.unwind_needs.get(section, [])
        if section.relocation_table and section not in self.unwind_tables:
            indexes = indexes + [relocation[2] for relocation in file.peek_at_relocations(section)]
        for index in indexes:
            symbol = file.symbol(index)
            if symbol.section:
                needed.append(symbol.section)
            if not symbol.is_used:
                symbol.is_used = True
                needed += self.bounded.get(symbol, ())
        return needed

    def mark_descriptions(self, file: ObjectFile) -> None:
        """Debug information and the like stay with any of their file's code or data, and keep none of it alive."""
        reasons = self.reasons
        has_live_contents = False
        for section in file.sections:
            if section in reasons:
                has_live_contents |= bool(section.traits & ALLOCATED) and section.type != c.SHT_NOTE
            elif section.linked_to and section.linked_to in reasons and not section.is_discarded:
                self.mark(section, section.linked_to)
        if not has_live_contents:
            return
        for section in file.sections:
            if not section.traits & ALLOCATED and not section.group and not section.linked_to and _describes(section):
                reasons.setdefault(section, "it describes its file")
        for group in file.groups:
            if all(_describes(member) for member in group.members):
                reasons |= dict.fromkeys(group.members, "it describes its file")
        self._mark_shared_debug_information(file)
        fragments = {
            s.name.removeprefix(".debug_line"): s
            for s in file.sections
            if s.traits & DEBUG and s.name.startswith(".debug_line.")
        }
        for section in file.sections if fragments else ():
            if section.traits & CODE and section not in reasons and section.name in fragments:
                reasons.pop(fragments[section.name], None)

    def _mark_shared_debug_information(self, file: ObjectFile) -> None:
        """After LTO, a file's debug information refers to that of files which have no code of their own."""
        if any(
            symbol and symbol.section and symbol.section.traits & DEBUG for symbol in file.symbols[file.first_global :]
        ):
            for section in [s for s in file.sections if s.traits & DEBUG and s in self.reasons]:
                self.mark(section, "", only=DEBUG)


def _describes(section: InputSection) -> bool:
    return bool(section.traits & DEBUG) or not (section.traits & ALLOCATED or section.relocation_table)


def _own_reason(section: InputSection, relocatable: bool) -> str:
    if section.is_kept:
        return "KEEP"
    if section.type == c.SHT_NOTE and not section.group and not section.linked_to:
        return "it is a note"
    if section.flags & c.SHF_GNU_RETAIN and section.file.elf and section.file.elf.data[7] in _OSABI_WITH_RETAIN:
        return "its retain attribute"
    return "it lists constructors" if relocatable and section.type in ARRAY_TYPES else ""


def collect_garbage(
    files: list[ObjectFile],
    roots: list[tuple[Symbol, str]],
    bounded: dict[Symbol, list[InputSection]],
    options: LinkOptions,
    log: list[str],
) -> Reasons:
    """`bounded` gives the sections that each __start_ or __stop_ symbol stands for."""
    files = [file for file in files if file.elf]
    marker = _Marker(files, bounded)
    is_partial, logs = options.relocatable, options.print_gc_sections
    for symbol, reason in roots:
        symbol.is_used = True
        if symbol.section and not symbol.section.is_discarded:
            symbol.section.is_kept = True
            marker.mark(symbol.section, reason)
    for file in files:
        for section in file.sections:
            if not section.is_discarded and (reason := _own_reason(section, is_partial)):
                marker.mark(section, reason)
    for file in files:
        marker.mark_descriptions(file)
    # What only an unwind table needs is found last, as in GNU ld, and may so be kept without its debug information.
    marker.takes_followers = True
    for section, followers in marker.followers.items():
        for follower in followers if section in marker.reasons else ():
            if not follower.is_discarded:
                marker.mark(follower, section)
    for file in files:
        for section in file.sections:
            if not (
                section in marker.reasons or section.is_discarded or section.is_synthetic or section.type == c.SHT_GROUP
            ):
                section.discard()
                if logs and section.size:
                    log.append(f"ldtool: removing unused section '{section.name}' in file '{file}'")
    return marker.reasons
