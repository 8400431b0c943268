"""The source line for an address in a linked file."""

from __future__ import annotations

import io
import ntpath
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from ldtool.elf.file import ElfFile

# How pyelftools fails on DWARF that is damaged or too new for it. A message is then given without its line.
_UNREADABLE = (
    *(ELFError, DWARFError, ConstructError, struct.error, zlib.error, NotImplementedError),
    *(AssertionError, AttributeError, LookupError, ArithmeticError, TypeError, ValueError),
)


class SourceLine(NamedTuple):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{ntpath.basename(self.path)}:{self.line}"  # ntpath knows both kinds of slash


class DebugInfo:
    """Importing this module is slow. Import it when there is something to say."""

    def __init__(self, elf: ElfFile) -> None:
        self._dwarf: Any = None
        self._ranges: list[Any] = []
        if ".debug_line" in elf.section_names:
            with suppress(*_UNREADABLE):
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
        with suppress(*_UNREADABLE):
            for program in self._line_programs(address):
                for rows in _sequences(program):
                    if rows[0].address <= address < rows[-1].address:
                        row = next(row for row, after in pairwise(rows) if after.address > address)
                        line = SourceLine(_file_name(program, row.file), row.line)
                        if rows[0].address:
                            return line
                        if not function or function.stop <= rows[-1].address:
                            doubtful.append((rows[-1].address, line))
        return min(doubtful)[1] if doubtful else None

    def _line_programs(self, address: int) -> Iterator[Any]:
        if not self._dwarf:
            return
        likely = [entry for entry in self._ranges if 0 <= address - entry.begin_addr < entry.length]
        listed = {entry.info_offset for entry in self._ranges}
        offsets = dict.fromkeys(entry.info_offset for entry in sorted(likely, key=lambda entry: not entry.begin_addr))
        unlisted = (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in listed)
        for units in (map(self._dwarf.get_CU_at, offsets), unlisted):
            yield from filter(None, map(self._dwarf.line_program_for_CU, units))


def _sequences(program: Any) -> Iterator[list[Any]]:
    rows = []
    for entry in program.get_entries():
        if entry.state:
            rows.append(entry.state)
            if entry.state.end_sequence:
                yield rows
                rows = []


def _file_name(program: Any, number: int) -> str:
    name: bytes = program["file_entry"][number - (program["version"] < 5)].name
    return name.decode("utf-8", "replace")
