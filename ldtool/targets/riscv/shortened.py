"""A section from which relaxation cuts bytes.

Nothing moves until the end. Symbols, relocations and instructions all keep the offsets that they have in the object
file, and a sorted list of cuts turns any of those into today's offset. So a cut costs nothing for each symbol or
relocation after it, and the bytes are copied once.
"""

from __future__ import annotations

from ldtool.elf.native import count_below, load, store
from ldtool.link.sections import Edit, InputSection, Relocation
from ldtool.targets.riscv.numbers import NONE, RELAX

Cut = tuple[int, int]  # offset and length


class Shortened(Edit):
    def __init__(self, section: InputSection) -> None:
        self.section = section
        self.code = bytearray(section.contents())
        self.relocations = section.relocations().copy()
        self.cuts: list[Cut] = []
        self.starts: list[int] = []  # of the cuts
        self.lost = [0]  # bytes, before each cut and after the last

    def offset(self, offset: int) -> int:
        return offset - self.lost[count_below(self.starts, offset)]

    def address(self, offset: int) -> int:
        if offset > len(self.code):  # a label beyond the section marks no instruction, and stays
            return self.section.vma + offset
        return self.section.vma + offset - self.lost[count_below(self.starts, offset)]

    def size(self, offset: int, size: int) -> int:
        if not size or offset + size > len(self.code):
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
        self.starts = [start for start, _ in self.cuts]
        self.lost = [0]
        for _, length in self.cuts:
            self.lost.append(self.lost[-1] + length)
        self.section.edit, self.section.size = self, len(self.code) - self.lost[-1]

    def install(self, keeps_markers: bool) -> None:
        """Gives the section its final bytes and relocations."""
        code, starts, lost = self.code, self.starts, self.lost
        resumes = [0, *(start + length for start, length in self.cuts)]
        contents = b"".join([code[start:end] for start, end in zip(resumes, [*starts, len(code)], strict=True)])
        if len(contents) != self.section.size:
            raise self.section.file.damaged(f"relaxable instructions overlap in {self.section.name}")
        relocations: list[Relocation] = [
            (offset - lost[count_below(starts, offset)], type, index, addend)
            for offset, type, index, addend in self.relocations
            if keeps_markers or type not in (NONE, RELAX)
        ]
        self.section.replace(contents, relocations)
