"""Giving an edited executable its segments, and its sections their places in the file.

ELF keeps a section's load address only in the segment around it, and flashers load either sections or segments. So
after an edit the segments must say just what the sections do. Each stays as it was for as long as its sections still
lie together; it is divided where one has moved, or where another's bytes now come between them.
"""

from __future__ import annotations

from typing import NamedTuple

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.elf.segment_finder import SegmentFinder
from ldtool.elf.structs import SectionHeader, Segment
from ldtool.objcopy.document import Part

_LARGEST_ALIGNMENT = 1 << 21  # of a file offset


class Layout(NamedTuple):
    segments: list[Segment]
    offsets: dict[int, int]  # by index in the list of parts, for those in a loadable segment
    end: int


class _Bond(NamedTuple):
    """What sections must have in common to share a loadable segment."""

    home: int | None  # the input's segment
    moved: int
    lma_offset: int


class _Load(NamedTuple):
    bond: _Bond
    members: list[int]


def aligned(offset: int, align: int, like: int = 0) -> int:
    """The first offset from `offset` on that is as far past a multiple of `align` as `like` is."""
    return offset + (like - offset) % min(max(align, 1), _LARGEST_ALIGNMENT)


def holds(segment: Segment, header: SectionHeader) -> bool:
    allocated, reserved = header.flags & c.SHF_ALLOC, header.type == c.SHT_NOBITS
    if header.flags & c.SHF_TLS and reserved:
        if segment.type != c.PT_TLS:
            return False
    elif (segment.type == c.PT_TLS and not header.flags & c.SHF_TLS) or (segment.type == c.PT_LOAD and not allocated):
        return False
    if segment.type != c.PT_LOAD and not header.size:
        return False
    in_memory = segment.vma <= header.vma <= segment.vma + segment.memory_size - header.size
    in_file = segment.offset <= header.offset <= segment.offset + segment.file_size - header.size
    return bool(in_memory or not allocated) and (in_file or bool(reserved and allocated))


def lay_out(elf: ElfFile, parts: list[Part], load_headers: bool) -> Layout:
    """With `load_headers`, a segment that held the file's own headers goes on doing so, if they still fit."""
    old = elf.segments()
    loads = _loads(elf, SegmentFinder(old), parts)
    others = [segment for segment in old if segment.type != c.PT_LOAD]
    segments = [segment for segment in old if load_headers and _holds_only_headers(elf, segment)][:1]
    count = len(segments) + len(loads) + len(others)
    headers_end = position = elf.width.header.size + count * elf.width.segment.size
    segments = [segment._replace(file_size=headers_end, memory_size=headers_end) for segment in segments]
    offsets: dict[int, int] = {}
    for load in loads:
        members = [parts[index] for index in load.members]
        first = min(members, key=lambda part: part.vma)
        home = _new_segment(members) if load.bond.home is None else old[load.bond.home]
        align = min(home.align, _LARGEST_ALIGNMENT)
        lead = first.vma - load.bond.moved - home.vma
        held_headers = load.bond.home is not None and home.offset == 0 and home.file_size and not segments
        if load_headers and held_headers and headers_end <= lead <= min(first.vma, first.lma, home.file_size):
            offset = 0
        else:
            lead, offset = 0, aligned(position, align, first.vma)
        vma = first.vma - lead
        file_size = max((part.vma + part.size - vma for part in members if part.data), default=lead)
        memory_size = max(part.vma + part.size - vma for part in members)
        segments.append(Segment(c.PT_LOAD, offset, vma, first.lma - lead, file_size, memory_size, home.flags, align))
        for index, part in zip(load.members, members, strict=True):
            offsets[index] = offset + min(part.vma - vma, file_size)
        if any(part.data is not None for part in members):
            position = max(position, offset + file_size)
    return Layout(segments, offsets, position)


def _holds_only_headers(elf: ElfFile, segment: Segment) -> bool:
    is_at_start = segment.type == c.PT_LOAD and segment.offset == 0 and segment.file_size > 0
    return is_at_start and not any(holds(segment, header) for header in elf.section_headers)


def _new_segment(members: list[Part]) -> Segment:
    flags = c.PF_R
    for part in members:
        flags |= (c.PF_W if part.flags & c.SHF_WRITE else 0) | (c.PF_X if part.flags & c.SHF_EXECINSTR else 0)
    return Segment(c.PT_LOAD, 0, 0, 0, 0, 0, flags, max(part.align for part in members))


def _loads(elf: ElfFile, old: SegmentFinder, parts: list[Part]) -> list[_Load]:
    bonds = {
        index: _bond(elf, old, part)
        for index, part in enumerate(parts)
        if part.is_allocated and not (part.flags & c.SHF_TLS and part.data is None)
    }
    in_order = sorted(bonds, key=lambda index: parts[index].lma)
    loads: list[_Load] = []
    end = 0
    for index in (index for index in in_order if parts[index].data):
        bond, part = bonds[index], parts[index]
        if not loads or loads[-1].bond != bond or part.lma < end or (bond.home is None and part.lma > end):
            loads.append(_Load(bond, []))
        loads[-1].members.append(index)
        end = part.end
    for index in (index for index in in_order if not parts[index].data):
        bond, part = bonds[index], parts[index]
        fitting = [load for load in loads if load.bond == bond and parts[load.members[0]].vma <= part.vma]
        if bond.home is None:
            loads += [_Load(bond, [index])] if part.size else []
        elif fitting:
            max(fitting, key=lambda load: parts[load.members[0]].vma).members.append(index)
        else:
            loads.append(_Load(bond, [index]))
    # The input's order is kept, and a new segment comes after the one that is stored before it.
    ranked, rank = [], -1
    for load in sorted(loads, key=lambda load: (parts[load.members[0]].lma, not parts[load.members[0]].data)):
        rank = rank if load.bond.home is None else load.bond.home
        ranked.append((rank, load))
    return [load for _, load in sorted(ranked, key=lambda pair: pair[0])]


def home_of(elf: ElfFile, finder: SegmentFinder, number: int) -> int | None:
    """The index of the loadable segment that holds a section."""
    header = elf.section_headers[number]
    loads = (index for index in finder.near(header) if finder.segments[index].type == c.PT_LOAD)
    return next((index for index in loads if holds(finder.segments[index], header)), None)


def _bond(elf: ElfFile, old: SegmentFinder, part: Part) -> _Bond:
    home = home_of(elf, old, part.number or part.follows)
    moved = part.vma - elf.section_headers[part.number].vma if part.number and home is not None else 0
    return _Bond(home, moved, part.lma - part.vma)


def program_headers(elf: ElfFile, parts: list[Part], offsets: dict[int, int], loads: list[Segment]) -> list[Segment]:
    """The loadable segments, among those that only describe sections, which now follow them or go with them."""
    result: list[Segment] = []
    for old in elf.segments():
        if old.type == c.PT_LOAD:
            result, loads = result + loads, []
        elif old.type == c.PT_PHDR:
            result += [old] if loads and loads[0].offset == 0 else []
        elif not any(holds(old, header) for header in elf.section_headers[1:]):
            result.append(old._replace(offset=0, file_size=0))
        elif members := [
            (offsets[index], part)
            for index, part in enumerate(parts)
            if part.number and holds(old, elf.section_headers[part.number])
        ]:
            result.append(_around(old, members))
    result += loads
    if result and result[0].type == c.PT_PHDR:
        start, size = elf.width.header.size, len(result) * elf.width.segment.size
        first = next(segment for segment in result if segment.type == c.PT_LOAD)
        result[0] = Segment(c.PT_PHDR, start, first.vma + start, first.lma + start, size, size, *result[0][6:])
    return result


def _around(old: Segment, members: list[tuple[int, Part]]) -> Segment:
    offset, first = min(members, key=lambda member: (member[1].vma, member[0]))
    file_size = max((start + part.size - offset for start, part in members if part.data), default=0)
    if not first.is_allocated:
        return old._replace(offset=offset, file_size=file_size)
    memory_size = max(part.vma + part.size - first.vma for _, part in members)
    return Segment(old.type, offset, first.vma, first.lma, max(file_size, 0), memory_size, old.flags, old.align)
