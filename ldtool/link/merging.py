"""Merging equal strings and constants.

Sections that go to one output section with the same entry size, alignment and kind form a pool. Each piece of a pool
is stored once, and a string that is the tail of another is not stored at all. As in GNU ld 2.40, a survivor stays in
the input section that first supplied it, and files count in the order in which they were read, not the script's.
"""

from __future__ import annotations

from bisect import bisect_right

from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import ALLOCATED, DEBUG, Edit, InputSection, OutputSection, align_up


class MergedSection(Edit):
    """An input section as pieces: constants, or strings less their terminators."""

    moves_addends = True

    def __init__(self, section: InputSection, pool: _Pool) -> None:
        self.section = section
        self.pool = pool
        data, width = bytes(section.contents()), section.entry_size
        if not pool.holds_strings:
            self.pieces = [data[start : start + width] for start in range(0, len(data), width)]
        elif width == 1:
            self.pieces = data.removesuffix(b"\0").split(b"\0")
        else:
            self.pieces = _wide_strings(data, width)
        terminator, start = len(pool.terminator), 0
        self.starts = [0]
        for piece in self.pieces:
            start += len(piece) + terminator
            self.starts.append(start)

    def locate(self, offset: int) -> tuple[InputSection, int]:
        if not 0 <= offset < self.section.original_size:
            return self.section, self.section.size
        index = bisect_right(self.starts, offset) - 1
        homes = self.pool.homes
        if home := homes.get(self.pieces[index]):
            return home[0], home[1] + offset - self.starts[index]
        # Padding between strings, in a pool with no empty string: any terminator will do.
        piece, (section, start) = next(iter(homes.items()))
        return section, start + len(piece)

    def address(self, offset: int) -> int:
        section, offset = self.locate(offset)
        return section.vma + offset

    def piece_addresses(self) -> dict[int, int]:
        """By offset in the object file. Nearly every reference is to the start of a piece."""
        homes, addresses = self.pool.homes, {}
        for index, piece in enumerate(self.pieces):
            if home := homes.get(piece):
                addresses[self.starts[index]] = home[0].vma + home[1]
        return addresses


def _wide_strings(data: bytes, width: int) -> list[bytes]:
    terminator = bytes(width)
    ends = [end for end in range(0, len(data), width) if data[end : end + width] == terminator]
    if not data.endswith(terminator):
        ends.append(len(data))
    return [data[previous + width : end] for previous, end in zip([-width, *ends], ends, strict=False)]


class _Pool:
    def __init__(self, output: OutputSection, entry_size: int, align: int, holds_strings: bool) -> None:
        self.entry_size = entry_size
        self.align = align
        self.holds_strings = holds_strings
        self.terminator = bytes(entry_size if holds_strings else 0)
        # Sharing tails costs a sort, which debug strings are too many for: they are no part of the image.
        self.shares_tails = holds_strings and output.traits & (DEBUG | ALLOCATED) != DEBUG
        self.members: list[MergedSection] = []
        self.homes: dict[bytes, tuple[InputSection, int]] = {}

    def merge(self) -> None:
        if self.shares_tails or self.align > self.entry_size:
            self._merge_carefully()
            return
        homes, terminator = self.homes, self.terminator
        for member in self.members:
            section = member.section
            fresh, offset = [], 0
            for piece in member.pieces:
                if piece not in homes:
                    homes[piece] = section, offset
                    offset += len(piece) + len(terminator)
                    fresh.append(piece)
            self._store(section, terminator.join([*fresh, b""]))

    def _merge_carefully(self) -> None:
        suppliers = self._first_suppliers()
        tails = find_tails({piece: align for piece, (_, align) in suppliers.items()}, self.entry_size)
        stored = {member.section: bytearray() for member in self.members}
        for piece, (section, align) in suppliers.items():
            if piece not in tails:
                contents = stored[section]
                contents += bytes(-len(contents) % align)
                self.homes[piece] = section, len(contents)
                contents += piece + self.terminator
        for piece, whole in tails.items():
            section, start = self.homes[whole]
            self.homes[piece] = section, start + len(whole) - len(piece)
        last = stored[next(reversed(suppliers.values()))[0]]
        if all(section.size % self.align == 0 for section in stored):
            last += bytes(align_up(len(last), self.align) - len(last))
        for section, contents in stored.items():
            self._store(section, contents)

    def _first_suppliers(self) -> dict[bytes, tuple[InputSection, int]]:
        """Each string's section and alignment. A string keeps the best alignment that it has in any input."""
        suppliers: dict[bytes, tuple[InputSection, int]] = {}
        for member in self.members:
            for piece, start in zip(member.pieces, member.starts, strict=False):
                align = min(start & -start or self.align, self.align)
                is_padding = not piece and align < self.align
                if not is_padding and suppliers.get(piece, (None, 0))[1] < align:
                    suppliers.pop(piece, None)
                    suppliers[piece] = member.section, align
        return suppliers

    def _store(self, section: InputSection, contents: bytes | bytearray) -> None:
        section.replace(contents)
        section.is_excluded = not contents


def find_tails(alignments: dict[bytes, int], width: int) -> dict[bytes, bytes]:
    """For each string that can be the tail of another, that other. Sorted backwards, they are neighbours."""
    distinct = set(alignments.values())
    align = max(distinct)
    phase = align - 1 if len(distinct) == 1 and align > width else 0  # lengths that keep a tail aligned sort together
    ordered = sorted(alignments, key=lambda piece: (len(piece) & phase, piece[::-1]), reverse=True)
    tails, whole = {}, ordered[0]
    for piece in ordered[1:]:
        align = alignments[piece]
        if whole.endswith(piece) and alignments[whole] >= align and (len(whole) - len(piece)) % align == 0:
            tails[piece] = whole
        else:
            whole = piece
    return tails


def _can_merge(section: InputSection) -> bool:
    size, width, align = section.size, section.entry_size, section.align
    if not size or not width or size % width or section.relocation_table or section.type == c.SHT_NOBITS:
        return False
    if width < align:
        return bool(section.flags & c.SHF_STRINGS) and width & (width - 1) == 0
    return width % align == 0


def merge_sections(files: list[ObjectFile]) -> None:
    pools: dict[tuple[OutputSection, int, int, bool], _Pool] = {}
    for file in files:
        for section in file.sections:
            if section.flags & c.SHF_MERGE and section.output and not section.is_excluded and _can_merge(section):
                key = (section.output, section.entry_size, section.align, bool(section.flags & c.SHF_STRINGS))
                pool = pools.get(key) or pools.setdefault(key, _Pool(*key))
                section.edit = member = MergedSection(section, pool)
                pool.members.append(member)
    for pool in pools.values():
        pool.merge()
