"""SET_ULEB128 and SUB_ULEB128: the distance between two labels, in as many bytes as the assembler left for it.

GNU ld 2.40 predates them. Clang and newer assemblers use them in debug information and exception tables.
"""

from __future__ import annotations

from ldtool.elf.leb128 import read_uleb
from ldtool.link.report import Report
from ldtool.link.sections import InputSection
from ldtool.targets.riscv.numbers import SET_ULEB128, SUB_ULEB128
from ldtool.targets.riscv.relocations import target_address

PAIR = bytes([SET_ULEB128, SUB_ULEB128])


def fill_in_distances(section: InputSection, report: Report) -> None:
    file = section.file
    halves = [relocation for relocation in file.peek_at_relocations(section) if relocation[1] in PAIR]
    ends, starts = halves[::2], halves[1::2]
    if [(e[0], e[1], SUB_ULEB128) for e in ends] != [(s[0], SET_ULEB128, s[1]) for s in starts]:
        raise file.damaged(f"the SET_ULEB128 and SUB_ULEB128 relocations of {section.name} are not in pairs")
    contents = bytearray(section.contents())
    for (offset, _, end_index, end_addend), (_, _, start_index, start_addend) in zip(ends, starts, strict=True):
        try:
            after = read_uleb(contents, offset)[1]
        except IndexError:
            raise file.damaged(f"a relocation at {offset:#x} lies outside {section.name}") from None
        end, start = file.symbol(end_index), file.symbol(start_index)
        distance = 0
        if end.is_live and start.is_live:
            distance = target_address(end, end_addend) - target_address(start, start_addend)
        if distance >> 7 * (after - offset):
            report.error(
                f"{section}+{offset:#x}: a distance of {distance} does not fit its {after - offset}-byte ULEB128"
            )
        for position in range(offset, after):
            contents[position] = contents[position] & 0x80 | distance & 0x7F
            distance >>= 7
    section.replace(contents)
