"""Storing checksums in a linked program.

A gap between sections is 0x00 in a .bin, but is absent from a .hex and stays 0xFF in flash; a debugger may do either.
A checksum over a gap would then hold for only some ways of flashing. So each covered gap becomes a section of the ELF
file itself, and every image made from that file has the same bytes there.
"""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ldtool.diagnostics import did_you_mean
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile, Symbol
from ldtool.elf.segment_finder import SegmentFinder
from ldtool.image.checksum import ALGORITHMS, ChecksumRequest, Place
from ldtool.image.from_elf import image_of, symbol_lma, symbol_vma
from ldtool.image.numbers import address_range, counted, rough_size
from ldtool.image.sparse import Image
from ldtool.objcopy.document import FILLER_PREFIX, Part, document_of
from ldtool.objcopy.elf_writer import write_elf
from ldtool.objcopy.options import Options
from ldtool.objcopy.sections import edit_sections
from ldtool.objcopy.segments import home_of

LARGEST_GAPS = 32 << 20  # for one checksum; more than that is the void between two banks

_LPC_TABLE = 32
_LPC_SLOTS = (0x1C, 0x14)  # on a Cortex-M, and on an ARM7


class _Job(NamedTuple):
    """A request in load addresses."""

    request: ChecksumRequest
    slot: range
    covered: range


def apply_checksums(elf: ElfFile, requests: list[ChecksumRequest], strip: str = "") -> bytes:
    """The file with the covered gaps filled and the values stored.

    It must still have its symbols, so a link that strips them leaves that to `strip`, which is "all" or "debug".
    """
    if requests and elf.header.type == c.ET_REL:
        raise requests[0].error("a relocatable file has no addresses yet")
    source = document_of(elf)
    resolver = _Resolver(elf)
    jobs = [resolver.resolve(request) for request in requests]
    parts = list(source.parts)
    for job in jobs:
        parts += _fillers(elf, parts, job)
    for job in _in_dependency_order(jobs):
        _store(parts, job)
    options = Options(strip=strip)
    edited = edit_sections(source._replace(parts=parts), options, to_elf=True)
    return write_elf(elf, source, edited, options, load_headers=False)


class _Resolver:
    def __init__(self, elf: ElfFile) -> None:
        self._elf = elf
        self._sections = elf.sections()
        self._symbols = [symbol for symbol in elf.symbols() if symbol.section != c.SHN_UNDEF]
        self._image = image_of(elf)

    def resolve(self, request: ChecksumRequest) -> _Job:
        algorithm = ALGORITHMS[request.algorithm]
        address = self._address(request, request.place)
        slot = range(address, address + algorithm.size)
        self._check_slot(request, slot)
        start = self._address(request, request.start) if request.start else self._image.start
        default_end = start + _LPC_TABLE if request.algorithm == "lpc" else slot.start
        end = self._address(request, request.end) if request.end else default_end
        job = _Job(request, slot, range(start, end))
        if request.algorithm == "lpc" and (end - start != _LPC_TABLE or slot.start - start not in _LPC_SLOTS):
            raise request.error(
                f"{slot.start:#010x} is not the reserved word of a vector table at {start:#010x}",
                "give the table's symbol plus 0x1c on a Cortex-M, or plus 0x14 on an ARM7, as in vectors+0x1c=lpc",
            )
        size = sum(stop - first for first, stop in _stretches(job))
        if not size:
            raise request.error(
                f"there is nothing to cover from {start:#010x} up to {end:#010x}",
                "put the checksum after what it covers, or give a range as :START..END",
            )
        if size % algorithm.word:
            raise request.error(
                f"it takes whole words, but {address_range(start, end)} gives it {counted(size)}",
                f"align both ends with ALIGN({algorithm.word})",
            )
        return job

    def _symbol(self, request: ChecksumRequest, name: str) -> Symbol:
        found = [symbol for symbol in self._symbols if symbol.name == name]
        found = [symbol for symbol in found if symbol.binding != c.STB_LOCAL] or found
        if not found:
            hint = did_you_mean(name, {symbol.name for symbol in self._symbols}, 0.8)
            raise request.error(
                f"{name} is not defined", hint or _how_to_reserve(request) * (name == request.place.symbol)
            )
        if len({symbol.value for symbol in found}) > 1:
            raise request.error(f"{len(found)} local symbols are named {name}", "make one of them global")
        return found[0]

    def _address(self, request: ChecksumRequest, place: Place) -> int:
        if not place.symbol:
            return place.offset
        symbol = self._symbol(request, place.symbol)
        lma = symbol_lma(self._elf, self._sections, symbol)
        return (symbol_vma(self._elf, symbol) if lma is None else lma) + place.offset

    def _check_slot(self, request: ChecksumRequest, slot: range) -> None:
        """The value must land on bytes that were set aside for it, and never on their neighbours."""
        size = slot.stop - slot.start
        hint = _how_to_reserve(request)
        loaded = [section for section in self._sections if section.is_loaded]
        host = next((one for one in loaded if one.lma <= slot.start and slot.stop <= one.lma + one.size), None)
        if host is None:
            raise request.error(f"no loaded section holds its {size} bytes at {slot.start:#010x}", hint)
        if not request.place.symbol:
            return
        own = self._symbol(request, request.place.symbol)
        if own.size and not 0 <= request.place.offset <= own.size - size:
            raise request.error(f"it needs {size} bytes, which do not fit in {own.name} ({counted(own.size)})")
        if own.size:
            return
        if own.section > 0 and own.section != host.number and host.size != size:
            raise request.error(f"it would overwrite the start of {host.name}", hint)
        is_blank = not bytes(self._elf.stored(host.number)[slot.start - host.lma :][:size]).strip(b"\0\xff")
        for other in (other for other in self._symbols if other.size and other.section == host.number):
            start = symbol_lma(self._elf, self._sections, other) or 0
            end = start + other.size
            is_placeholder = other.type == c.STT_OBJECT and slot.stop <= end and (start < slot.start or is_blank)
            if start < slot.stop and slot.start < end and not is_placeholder:
                raise request.error(f"it would overwrite {other.name}", hint)


def _how_to_reserve(request: ChecksumRequest) -> str:
    rest = ALGORITHMS[request.algorithm].size - 4
    body = f"{request.place.symbol or 'checksum'} = .; LONG(0)" + (f" . += {rest};" if rest else "")
    return f"reserve its bytes in a loaded section, as in `.checksum : {{ {body} }} > FLASH`"


def _stretches(job: _Job) -> list[tuple[int, int]]:
    """What is covered: the range, less the checksum's own bytes."""
    covered, slot = job.covered, job.slot
    around = [(covered.start, min(covered.stop, slot.start)), (max(covered.start, slot.stop), covered.stop)]
    return [(start, end) for start, end in around if start < end]


def _image(parts: list[Part]) -> Image:
    return Image.of((part.lma, part.data) for part in parts if part.is_loaded and part.data)


def _fillers(elf: ElfFile, parts: list[Part], job: _Job) -> list[Part]:
    gaps = _image(parts).gaps(job.covered.start, job.covered.stop)
    if job.covered.start < 0 or job.covered.stop > elf.width.mask + 1:
        raise job.request.error("its range runs outside the address space")
    if sum(end - start for start, end in gaps) > LARGEST_GAPS:
        start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
        edges = [part.name for part in parts if part.data and part.is_loaded and (part.end == start or part.lma == end)]
        raise job.request.error(
            f"it covers a gap of {rough_size(end - start)} at {address_range(start, end)}"
            + (f", next to {' and '.join(edges)}" if edges else ""),
            "give a range within one bank, as :START..END",
        )
    return [_filler(elf, parts, start, end, job.request.fill) for start, end in gaps]


def _filler(elf: ElfFile, parts: list[Part], start: int, end: int, fill: int) -> Part:
    """A gap inside a segment stays in it. Any other runs where it is stored, and so takes no RAM."""
    name = f"{FILLER_PREFIX}{start:08x}"
    filler = Part(name, start, start, end - start, bytes([fill]) * (end - start), flags=c.SHF_ALLOC)
    stored = [part for part in parts if part.number and part.is_loaded and part.data]
    before = next((part for part in stored if part.end == start), None)
    after = next((part for part in stored if part.lma == end), None)
    segments = SegmentFinder(elf.segments())
    if not before or not after or home_of(elf, segments, before.number) != home_of(elf, segments, after.number):
        return filler
    vma = before.vma + before.size
    if any(part.is_allocated and part.size and vma <= part.vma < after.vma for part in parts):
        return filler
    return filler._replace(vma=vma, follows=before.number)


def _in_dependency_order(jobs: list[_Job]) -> list[_Job]:
    """A checksum that another one covers is worked out first."""

    def meets(one: range, other: range) -> bool:
        return one.start < other.stop and other.start < one.stop

    needs: dict[int, list[int]] = {}
    for index, job in enumerate(jobs):
        others = [(position, other) for position, other in enumerate(jobs) if position != index]
        for _, other in others:
            if meets(job.slot, other.slot):
                raise job.request.error(f"it would overwrite {other.request.text}")
        needs[index] = [position for position, other in others if meets(job.covered, other.slot)]
    try:
        return [jobs[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        one, other = (jobs[index].request for index in error.args[1][:2])
        raise one.error(f"it and {other.text} cover each other, so neither can be worked out first") from None


def _store(parts: list[Part], job: _Job) -> None:
    image = _image(parts)
    covered = b"".join(data for start, end in _stretches(job) for _, data in image.between(start, end))
    value = ALGORITHMS[job.request.algorithm].compute(covered)
    for index, part in enumerate(parts):
        if part.is_loaded and part.data and part.lma <= job.slot.start and job.slot.stop <= part.end:
            data = bytearray(part.data)
            data[job.slot.start - part.lma : job.slot.stop - part.lma] = value
            parts[index] = part._replace(data=data)
