"""A section from which relaxation cuts bytes.

Nothing moves until the end. Symbols, relocations and instructions all keep the offsets that they have in the object
file, and a sorted list of cuts turns any of those into today's offset. So a cut costs nothing for each symbol or
relocation after it, and the bytes are copied once.
"""

from __future__ import annotations

from typing import Final

from ldtool.elf.native import Numbers, load, store
from ldtool.link.sections import Edit, InputSection, Relocation
from ldtool.targets.riscv.numbers import NONE, RELAX

Cut = tuple[int, int]  # offset and length

_NO_CUTS: Final = Numbers().seal()


class Shortened(Edit):
    def __init__(self, section: InputSection) -> None:
        self.section = section
        self.code = bytearray(section.contents())
        self.length = len(self.code)
        self.relocations = section.relocations().copy()
        self.cuts: list[Cut] = []
        self.starts = self.lost = _NO_CUTS  # of each cut: where it is, and the bytes lost by its end

    def offset(self, offset: int) -> int:
        count = self.starts.count_below(offset)
        return offset - self.lost.at(count - 1) if count else offset

    def address(self, offset: int) -> int:
        # A label beyond the section marks no instruction, and stays.
        return self.section.vma + (offset if offset > self.length else self.offset(offset))

    def size(self, offset: int, size: int) -> int:
        if not size or offset + size > self.length:
            return size
        return self.offset(offset + size) - self.offset(offset)

    def instruction(self, offset: int) -> int:
        return load(self.code, offset, 4)

    def write(self, offset: int, instruction: int, size: int = 4) -> None:
        store(self.code, offset, size, instruction)

    def retype(self, position: int, type: int) -> None:
        offset, _, index, addend = self.relocations[position]
        self.relocations[position] = offset, type, index, addend

    def drop(self, position: int) -> None:
        self.relocations[position] = self.relocations[position][0], NONE, 0, 0

    def cut(self, cuts: list[Cut]) -> None:
        self.cuts = sorted(self.cuts + cuts)
        starts, lost, total = Numbers(), Numbers(), 0
        for start, length in self.cuts:
            total += length
            starts.append(start)
            lost.append(total)
        self.starts, self.lost = starts.seal(), lost.seal()
        self.section.edit, self.section.size = self, self.length - total

    def install(self, keeps_markers: bool) -> None:
        """Gives the section its final bytes and relocations."""
        contents, resume = bytearray(), 0
        for start, length in self.cuts:
            contents += self.code[resume:start]
            resume = start + length
        contents += self.code[resume:]
        if len(contents) != self.section.size:
            raise self.section.file.damaged(f"relaxable instructions overlap in {self.section.name}")
        relocations: list[Relocation] = [
            (self.offset(offset), type, index, addend)
            for offset, type, index, addend in self.relocations
            if keeps_markers or type not in (NONE, RELAX)
        ]
        self.section.replace(contents, relocations)
        self.relocations = []  # their memory is soon needed again
