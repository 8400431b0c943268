"""What DWARF says of a linked file: source lines, and which function a call is meant for."""

from __future__ import annotations

import io
import ntpath
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from ldtool.elf.file import ElfFile

_DW_OP_ADDR = 3
_CALL_SITES = {  # the attributes that give the return address and the callee
    "DW_TAG_call_site": ("DW_AT_call_return_pc", "DW_AT_call_origin"),
    "DW_TAG_GNU_call_site": ("DW_AT_low_pc", "DW_AT_abstract_origin"),
}


class SourceLine(NamedTuple):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{ntpath.basename(self.path)}:{self.line}"  # ntpath knows both kinds of slash


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """pyelftools fails in every way on DWARF that is damaged or too new, and a message then goes without its line.

    Only what is raised inside it is passed over, so a mistake in this module still shows.
    """
    try:
        yield
    except Exception as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        if not any(module.startswith("elftools.") for module in modules):
            raise


class DebugInfo:
    """Importing this module is slow. Import it when there is something to say."""

    def __init__(self, elf: ElfFile) -> None:
        self._elf = elf
        self._dwarf: Any = None
        self._ranges: list[Any] = []
        if ".debug_line" in elf.section_names:
            with _unless_unreadable():
                self._dwarf = ELFFile(io.BytesIO(elf.data)).get_dwarf_info(
                    relocate_dwarf_sections=False, follow_links=False
                )
                table = self._dwarf.get_aranges()
                self._ranges = table.entries if table else []

    def line_at(self, address: int, function: range | None = None) -> SourceLine | None:
        """`function` is the extent of the function there, if that is known.

        Code that the linker discarded is described as if it were at address 0, on top of whatever really is. So a
        sequence of lines that starts there counts only if no other has the address, and it holds the whole function.
        """
        doubtful: list[tuple[int, SourceLine]] = []
        with _unless_unreadable():
            for unit in self._units(address):
                for rows, line in self._lines(unit, address):
                    if rows[0].address:
                        return line
                    if not function or function.stop <= rows[-1].address:
                        doubtful.append((rows[-1].address, line))
        return min(doubtful)[1] if doubtful else None

    def line_in(self, name: str, function: range, address: int) -> SourceLine | None:
        """For overlays, where several functions have the address: the line nearest below the named one's heading."""
        with _unless_unreadable():
            for unit in self._units(address):
                for entry in unit.get_top_DIE().iter_children():
                    start = entry.attributes.get("DW_AT_low_pc")
                    if start and start.value == function.start and _name_of(facts := _facts(entry)) == name:
                        heading = _number(facts, "DW_AT_decl_line")
                        lines = [line for _, line in self._lines(unit, address)]
                        return min(
                            lines, key=lambda line: (line.line < heading, abs(line.line - heading)), default=None
                        )
        return None

    def variable_line(self, unit_offset: int, name: str) -> SourceLine | None:
        """`unit_offset` is where the compilation unit starts in .debug_info."""
        if not self._dwarf:
            return None
        with _unless_unreadable():
            unit = self._dwarf.get_CU_at(unit_offset)
            for entry in unit.get_top_DIE().iter_children():
                is_defined = entry.tag == "DW_TAG_variable" and "DW_AT_location" in entry.attributes
                if is_defined and _name_of(facts := _facts(entry)) == name:
                    file = _file_name(self._dwarf.line_program_for_CU(unit), _number(facts, "DW_AT_decl_file"))
                    line = _number(facts, "DW_AT_decl_line")
                    return SourceLine(file, line) if file and line else None
        return None

    def variable_line_at(self, address: int, name: str) -> SourceLine | None:
        """Reading every unit is slow, so this looks for the bytes of the variable's location first."""
        location = bytes([self._elf.width.word_size + 1, _DW_OP_ADDR]) + self._elf.width.pack_words([address])
        section = self._dwarf and self._dwarf.debug_info_sec
        if not section or (at := section.stream.getvalue().find(location)) < 0:
            return None
        with _unless_unreadable():
            return self.variable_line(self._dwarf.get_CU_containing(at).cu_offset, name)
        return None

    def callees(self, return_address: int) -> set[str]:
        """The functions that the source calls just before an address. Only optimised code records its calls."""
        names = set()
        with _unless_unreadable():
            for unit in self._units(return_address - 1):
                for entry in unit.iter_DIEs():
                    place, callee = _CALL_SITES.get(entry.tag, ("", ""))
                    if callee in entry.attributes and _number(entry.attributes, place) == return_address:
                        names.add(_name_of(_facts(entry.get_DIE_from_attribute(callee))))
        return names

    def _lines(self, unit: Any, address: int) -> Iterator[tuple[list[Any], SourceLine]]:
        program = self._dwarf.line_program_for_CU(unit)
        for rows in _sequences(program) if program else ():
            if rows[0].address <= address < rows[-1].address:
                row = next(row for row, after in pairwise(rows) if after.address > address)
                if file := _file_name(program, row.file):
                    yield rows, SourceLine(file, row.line)

    def _units(self, address: int) -> Iterator[Any]:
        if not self._dwarf:
            return
        likely = [entry for entry in self._ranges if 0 <= address - entry.begin_addr < entry.length]
        listed = {entry.info_offset for entry in self._ranges}
        offsets = dict.fromkeys(entry.info_offset for entry in sorted(likely, key=lambda entry: not entry.begin_addr))
        yield from map(self._dwarf.get_CU_at, offsets)
        yield from (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in listed)


def _facts(entry: Any) -> Any:
    """An entry's attributes, with those that it leaves to an earlier declaration."""
    for link in "DW_AT_specification", "DW_AT_abstract_origin":
        if link in entry.attributes:
            return entry.get_DIE_from_attribute(link).attributes | entry.attributes
    return entry.attributes


def _name_of(facts: Any) -> str:
    name = facts.get("DW_AT_linkage_name") or facts.get("DW_AT_name")
    return name.value.decode("utf-8", "surrogateescape") if name and isinstance(name.value, bytes) else ""


def _number(facts: Any, name: str) -> int:
    fact = facts.get(name)
    return fact.value if fact and isinstance(fact.value, int) else 0


def _sequences(program: Any) -> Iterator[list[Any]]:
    rows = []
    for entry in program.get_entries():
        if entry.state:
            rows.append(entry.state)
            if entry.state.end_sequence:
                yield rows
                rows = []


def _file_name(program: Any, number: int) -> str:
    files = program and program["file_entry"]
    if not files or not 0 <= (index := number - (program["version"] < 5)) < len(files):
        return ""
    name = files[index].name
    return name.decode("utf-8", "replace") if isinstance(name, bytes) else ""
