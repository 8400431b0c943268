"""Merging equal strings and constants.

Sections that go to one output section with the same entry size, alignment and kind form a pool. Each piece of a pool
is stored once, and a string that is the tail of another is not stored at all. As in GNU ld 2.40, a survivor stays in
the input section that first supplied it, and files count in the order in which they were read, not the script's.
"""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.elf.native import count_below
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import ALLOCATED, DEBUG, Edit, InputSection, OutputSection, align_up


class Piece:
    """A constant, or a string less its terminator, and where its one copy is."""

    __slots__ = ("data", "offset", "section")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.section: InputSection | None = None
        self.offset = 0


class MergedSection(Edit):
    """An input section as pieces."""

    def __init__(self, section: InputSection, pool: _Pool) -> None:
        self.section = section
        self.pool = pool
        self.pieces: list[Piece] = []
        self.starts = [0]
        known, terminator, start = pool.pieces, len(pool.terminator), 0
        for data in pool.split(bytes(section.contents())):
            piece = known.get(data)
            if piece is None:
                piece = known[data] = Piece(data)
            self.pieces.append(piece)
            start += len(data) + terminator
            self.starts.append(start)

    @property
    def moves_addends(self) -> bool:
        return True

    def address(self, offset: int) -> int:
        if not 0 <= offset < self.section.original_size:
            return self.section.vma + self.section.size
        index = count_below(self.starts, offset + 1) - 1
        piece = self.pieces[index]
        if piece.section:
            return piece.section.vma + piece.offset + offset - self.starts[index]
        return self.pool.any_terminator()  # padding between strings, in a pool with no empty string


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
        self.pieces: dict[bytes, Piece] = {}
        self._first: Piece | None = None

    def split(self, data: bytes) -> list[bytes]:
        width = self.entry_size
        if not self.holds_strings:
            return [data[start : start + width] for start in range(0, len(data), width)]
        return data.removesuffix(b"\0").split(b"\0") if width == 1 else _wide_strings(data, width)

    def any_terminator(self) -> int:
        assert self._first and self._first.section
        return self._first.section.vma + self._first.offset + len(self._first.data)

    def merge(self) -> None:
        if self.shares_tails or self.align > self.entry_size:
            self._merge_carefully()
            return
        terminator = self.terminator
        for member in self.members:
            fresh, offset = [], 0
            for piece in member.pieces:
                if piece.section is None:
                    piece.section, piece.offset = member.section, offset
                    offset += len(piece.data) + len(terminator)
                    fresh.append(piece.data)
            self._store(member.section, terminator.join([*fresh, b""]))

    def _merge_carefully(self) -> None:
        suppliers = self._first_suppliers()
        tails = find_tails({piece: align for piece, (_, align) in suppliers.items()}, self.entry_size)
        stored = {member.section: bytearray() for member in self.members}
        for data, (section, align) in suppliers.items():
            if data not in tails:
                contents, piece = stored[section], self.pieces[data]
                contents += bytes(-len(contents) % align)
                piece.section, piece.offset = section, len(contents)
                contents += data + self.terminator
                self._first = self._first or piece
        for data, whole_data in tails.items():
            piece, whole = self.pieces[data], self.pieces[whole_data]
            piece.section, piece.offset = whole.section, whole.offset + len(whole_data) - len(data)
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
                is_padding = not piece.data and align < self.align
                if not is_padding and (piece.data not in suppliers or suppliers[piece.data][1] < align):
                    suppliers.pop(piece.data, None)
                    suppliers[piece.data] = member.section, align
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
