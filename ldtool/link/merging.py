"""Merging equal strings and constants.

Sections that go to one output section with the same entry size, alignment and kind form a pool. Each piece of a pool
is stored once, and a string that is the tail of another is not stored at all. As in GNU ld 2.40, a survivor stays in
the input section that first supplied it, and files count in the order in which they were read, not the script's.
"""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.elf.native import Numbers
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import ALLOCATED, DEBUG, Edit, InputSection, OutputSection, align_up

# A piece's home is one number: above these bits, which of its pool's members stores it, and in them, at what offset.
_OFFSET_BITS: Final = 36
_NO_HOME: Final = -1
_NO_NUMBERS: Final = Numbers().seal()


class MergedSection(Edit):
    """An input section as pieces: constants, or strings less their terminators."""

    def __init__(self, section: InputSection, pool: _Pool) -> None:
        self.section = section
        self.pool = pool
        self.first_home = len(pool.members) << _OFFSET_BITS
        self._original = section.contents()
        self._starts = self._homes = _NO_NUMBERS

    @property
    def moves_addends(self) -> bool:
        return True

    def pieces(self) -> list[bytes]:
        data, width = bytes(self._original), self.pool.entry_size
        if not self.pool.holds_strings:
            return [data[start : start + width] for start in range(0, len(data), width)]
        return data.removesuffix(b"\0").split(b"\0") if width == 1 else _wide_strings(data, width)

    def starts(self, pieces: list[bytes]) -> Numbers:
        starts, start, terminator = Numbers(), 0, len(self.pool.terminator)
        for piece in pieces:
            starts.append(start)
            start += len(piece) + terminator
        return starts.seal()

    def settle(self, pieces: list[bytes], homes: Numbers, contents: bytes | bytearray) -> None:
        self._starts, self._homes = self.starts(pieces), homes.seal()
        self.section.replace(contents)
        self.section.is_excluded = not contents

    def address(self, offset: int) -> int:
        if not 0 <= offset < self.section.original_size:
            return self.section.vma + self.section.size
        index = self._starts.count_below(offset + 1) - 1
        home = self._homes.at(index)
        home = self.pool.any_terminator if home == _NO_HOME else home + offset - self._starts.at(index)
        return self.pool.members[home >> _OFFSET_BITS].section.vma + (home & (1 << _OFFSET_BITS) - 1)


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
        self.any_terminator = 0  # the home of padding between strings, in a pool with no empty string

    def merge(self) -> None:
        if self.shares_tails or self.align > self.entry_size:
            self._merge_carefully()
            return
        known: dict[bytes, int] = {}
        for member in self.members:
            pieces, free = member.pieces(), member.first_home
            fresh, homes = [], Numbers()
            for piece in pieces:
                home = known.get(piece)
                if home is None:
                    home = known[piece] = free
                    free += len(piece) + len(self.terminator)
                    fresh.append(piece)
                homes.append(home)
            member.settle(pieces, homes, self.terminator.join([*fresh, b""]))

    def _merge_carefully(self) -> None:
        pieces = {member: member.pieces() for member in self.members}
        suppliers = self._first_suppliers(pieces)
        tails = find_tails({piece: align for piece, (_, align) in suppliers.items()}, self.entry_size)
        stored = {member: bytearray() for member in self.members}
        homes: dict[bytes, int] = {}
        for piece, (member, align) in suppliers.items():
            if piece not in tails:
                contents = stored[member]
                contents += bytes(-len(contents) % align)
                if not homes:
                    self.any_terminator = member.first_home + len(piece)
                homes[piece] = member.first_home + len(contents)
                contents += piece + self.terminator
        for piece, whole in tails.items():
            homes[piece] = homes[whole] + len(whole) - len(piece)
        last = stored[next(reversed(suppliers.values()))[0]]
        if all(member.section.size % self.align == 0 for member in stored):
            last += bytes(align_up(len(last), self.align) - len(last))
        for member, contents in stored.items():
            own = Numbers()
            for piece in pieces[member]:
                own.append(homes.get(piece, _NO_HOME))
            member.settle(pieces[member], own, contents)

    def _first_suppliers(self, all_pieces: dict[MergedSection, list[bytes]]) -> dict[bytes, tuple[MergedSection, int]]:
        """Each string's section and alignment. A string keeps the best alignment that it has in any input."""
        suppliers: dict[bytes, tuple[MergedSection, int]] = {}
        for member, pieces in all_pieces.items():
            starts = member.starts(pieces)
            for index, piece in enumerate(pieces):
                start = starts.at(index)
                align = min(start & -start or self.align, self.align)
                is_padding = not piece and align < self.align
                if not is_padding and (piece not in suppliers or suppliers[piece][1] < align):
                    suppliers.pop(piece, None)
                    suppliers[piece] = member, align
        return suppliers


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
