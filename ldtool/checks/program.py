"""A finished program, as the checks see it. This much comes from any linker's ELF file; `linked` adds to it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from operator import attrgetter
from typing import TYPE_CHECKING

from ldtool.diagnostics import Finding, Span
from ldtool.elf import constants as c
from ldtool.elf.attributes import Value, read_attributes
from ldtool.elf.file import ABSOLUTE, ElfFile, Section, Symbol

if TYPE_CHECKING:
    from ldtool.board.model import Board
    from ldtool.checks.trace.machine import Machine
    from ldtool.elf.debug_info import DebugInfo
    from ldtool.elf.symbol_index import SymbolIndex

ARCH, PROFILE, ARM_ISA_USE, RISCV_ARCH = 6, 7, 8, 5  # build attributes
NEARBY = 1 << 20  # addresses further apart than this are taken to be in different memories
ALIAS_STEP = 1 << 16  # a memory's aliases, and an MMU's views of it, are a multiple of this apart
BANK_STEP = 1 << 24  # a memory that a core boots from starts at a multiple of this
CONSTRUCTOR_SECTIONS = (".init_array", ".preinit_array")
_FOR_A_LOADER = (".resource_table", ".tohost")  # Linux's remoteproc and RISC-V simulators look for these
_VMA, _LMA = attrgetter("vma"), attrgetter("lma")


class Area:
    """An allocated output section."""

    __slots__ = (
        "data", "end", "is_code", "is_overlay", "is_writable", "lma", "name", "needs_copy", "number", "size", "vma",
    )  # fmt: skip

    def __init__(self, section: Section, data: bytes) -> None:
        self.number, self.name, header, self.lma = section
        self.vma, self.size = header.vma, header.size
        self.end = self.vma + self.size
        self.data = data  # empty unless it is stored
        self.is_code = bool(header.flags & c.SHF_EXECINSTR)
        self.is_writable = bool(header.flags & c.SHF_WRITE)
        self.needs_copy = self.is_overlay = False


Piece = tuple[int, int, Area]  # some run addresses of a section


class Mark:
    """A symbol that a script defines. `home` names the section that it belongs to."""

    __slots__ = ("address", "home", "name", "span")

    def __init__(self, name: str, address: int, home: str, span: Span | None = None) -> None:
        self.name, self.address, self.home, self.span = name, address, home, span


class Memory:
    """A script's region or a board's bank."""

    __slots__ = ("end", "is_rom", "name", "span", "start")

    def __init__(self, name: str, start: int, end: int, is_rom: bool, span: Span | None = None) -> None:
        self.name, self.start, self.end, self.is_rom, self.span = name, start, end, is_rom, span

    def __str__(self) -> str:
        return f"{self.name} ({extent(self.start, self.end)})"


def extent(start: int, end: int) -> str:
    return f"{start:#010x} to {end - 1:#010x}"


def warning(name: str, message: str, *notes: str, span: Span | None = None, help: str) -> Finding:
    return Finding(message, tuple(filter(None, notes)), span, help, "warning", name)


def attributes_of(elf: ElfFile) -> dict[int, Value]:
    number = elf.find_type(c.SHT_ATTRIBUTES)
    data = bytes(elf.stored(number)) if number else b""
    if elf.header.machine == c.EM_RISCV:
        return read_attributes(data, elf.name, b"riscv")
    return read_attributes(data, elf.name, b"aeabi", lambda tag: tag in (4, 5) or (tag > 32 and tag % 2 == 1))


class Program:
    knows_inputs = False

    def __init__(self, elf: ElfFile, board: Board | None) -> None:
        self.elf, self.board = elf, board
        self.is_arm = elf.header.machine == c.EM_ARM
        self.word_size, self.mask = elf.width.word_size, elf.width.mask
        self.entry = elf.header.entry
        self.areas = [
            Area(section, bytes(elf.stored(section.number)))
            for section in elf.sections()
            if section.header.flags & c.SHF_ALLOC and section.header.size
            if not section.header.flags & c.SHF_TLS or section.is_loaded
        ]
        self.areas.sort(key=attrgetter("vma", "size"))
        for one, other in pairwise(self.areas):
            if other.vma < one.end:
                one.is_overlay = other.is_overlay = True
        self.stored = sorted((area for area in self.areas if area.data), key=_LMA)
        self.code = [area for area in self.areas if area.data and area.is_code]
        self.boot_area = self.code_at(self.entry) or next(iter(self.code), None)
        shift = self.boot_area.vma - self.boot_area.lma if self.boot_area else 0
        for area in self.stored:
            area.needs_copy = bool((area.vma - area.lma) % ALIAS_STEP) and area.vma - area.lma != shift
        self.banks = [
            Memory(bank.name, bank.origin, bank.end, (board.bank(bank.of) if bank.of else bank).kind == "rom")
            for bank in board.banks
            if bank.kind != "nand"
        ] if board else []  # fmt: skip
        self.regions: list[Memory] = []

    # Bytes

    def area_at(self, vma: int) -> Area | None:
        return _at(self.areas, vma, _VMA)

    def code_at(self, vma: int) -> Area | None:
        return _at(self.code, vma, _VMA)

    def stored_at(self, lma: int) -> Area | None:
        return _at(self.stored, lma, _LMA)

    def image_bytes(self, lma: int, size: int) -> bytes:
        """Fewer than `size`, if the section there ends sooner."""
        area = self.stored_at(lma)
        return area.data[lma - area.lma : lma - area.lma + size] if area else b""

    def places_of_word(self, value: int) -> Iterator[tuple[Area, int]]:
        word = (value & 0xFFFFFFFF).to_bytes(4, "little")
        for area in self.stored:
            offset = area.data.find(word)
            while offset >= 0:
                if not (area.vma + offset) % 4:
                    yield area, offset
                offset = area.data.find(word, offset + 1)

    # What kind of program it is

    @cached_property
    def attributes(self) -> dict[int, Value]:
        return attributes_of(self.elf)

    @property
    def is_cortex_m(self) -> bool:
        return self.is_arm and self.attributes.get(PROFILE) == ord("M")

    @cached_property
    def first_stored(self) -> Area | None:
        """The start of the image that holds the reset code."""
        first = self.boot_area
        for area in reversed(self.stored):
            if first and 0 < first.lma - area.lma < area.size + ALIAS_STEP:
                first = area
        return first

    @cached_property
    def runs_from_rom(self) -> bool:
        """If not, a debugger or loader may put every section in place, clear the rest and start at the entry point."""
        bank = self.boot_area and holder(self.banks, self.boot_area.lma)
        if any(area.name in _FOR_A_LOADER for area in self.areas):
            return False
        return bank.is_rom if bank else self.stores_data_apart()

    def stores_data_apart(self) -> bool:
        return any(area.needs_copy and not area.is_overlay for area in self.stored)

    # What its code refers to

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self.elf.symbols()

    @cached_property
    def marks(self) -> list[Mark]:
        """An ELF file does not say which symbols are the script's, so every plain global label counts."""
        names = self.elf.section_names
        return [
            Mark(symbol.name, symbol.value, names[symbol.section] if 0 < symbol.section < len(names) else "")
            for symbol in self.symbols
            if symbol.type == c.STT_NOTYPE and symbol.binding != c.STB_LOCAL
            if symbol.section > 0 or symbol.section == ABSOLUTE
        ]

    @cached_property
    def _built_addresses(self) -> set[int]:
        from ldtool.checks.sweep import built_addresses

        return built_addresses(self)

    def mentions(self, address: int) -> bool:
        """Whether anything in the program may hold this address. It errs towards yes."""
        return any(self.places_of_word(address)) or address in self._built_addresses

    def uses_bound(self, address: int) -> bool:
        """Likewise, but as the edge of a section, and not as the variable that happens to be there."""
        return self.mentions(address)

    def is_used(self, mark: Mark) -> bool:
        return self.mentions(mark.address)

    def constructor_ranges(self) -> list[Piece]:
        """Where the pointers to constructors are."""
        return [(area.vma, area.end, area) for area in self.stored if area.name.startswith(CONSTRUCTOR_SECTIONS)]

    def zeroed_ranges(self) -> list[Piece]:
        """Where the variables are that C promises to be zero."""
        return [(area.vma, area.end, area) for area in self.areas if not area.data and area.name in (".bss", ".sbss")]

    def traces_that_use(self, area: Area, start_up: Machine) -> Iterator[Machine]:
        yield start_up

    def is_orphan(self, area: Area) -> bool:
        return False

    def is_plain_function(self, vma: int, name: str) -> bool:
        """Whether it is known that a compiler made it, and that nobody chose its section."""
        return False

    def lost_table(self) -> Finding | None:
        """A vector table that was among the inputs."""
        return None

    # Words for messages

    def span_of(self, area: Area) -> Span | None:
        return None

    def input_at(self, vma: int) -> tuple[str, str] | None:
        """The name and file of the input section there."""
        return None

    def section_name(self, vma: int) -> str:
        """The input section's, if that is known."""
        origin, area = self.input_at(vma), self.area_at(vma)
        return origin[0] if origin else area.name if area else ""

    @cached_property
    def _marks_by_address(self) -> dict[int, list[Mark]]:
        found: dict[int, list[Mark]] = {}
        for mark in self.marks:
            found.setdefault(mark.address, []).append(mark)
        return found

    def marks_at(self, address: int) -> list[Mark]:
        return self._marks_by_address.get(address, [])

    def mark_at(self, address: int, home: Area | None = None) -> Mark | None:
        marks = self.marks_at(address)
        return next((mark for mark in marks if home and mark.home == home.name), marks[0] if marks else None)

    def bound(self, address: int, home: Area | None = None) -> str:
        """Such as "_edata (0x20000010)"."""
        mark = self.mark_at(address, home)
        return f"{mark.name} ({address:#010x})" if mark else f"{address:#010x}"

    @cached_property
    def index(self) -> SymbolIndex:
        from ldtool.elf.symbol_index import SymbolIndex

        return SymbolIndex(self.elf)

    @cached_property
    def _debug_info(self) -> DebugInfo:
        from ldtool.elf.debug_info import DebugInfo

        return DebugInfo(self.elf)

    def name_at(self, vma: int) -> str:
        place = self.index.at(vma)
        return place.symbol.name if place else f"{vma:#010x}"

    def code_place(self, pc: int) -> str:
        """Such as "main (main.c:12)"."""
        place = self.index.at(pc)
        function = range(place.symbol.value, place.symbol.value + place.symbol.size) if place else None
        line = ".debug_line" in self.elf.section_names and self._debug_info.line_at(pc, function)
        return f"{self.name_at(pc)} ({line})" if line else self.name_at(pc)

    def occupants(self, start: int, end: int) -> str:
        """A note that lists the first variables and functions in a range."""
        names = [s.name for s in self.symbols if s.size and start - s.size < s.value - self.thumb_bit(s) < end]
        origin = " of ".join(self.input_at(start) or ())
        listed = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
        return f"it holds {', from '.join(filter(None, (listed, origin)))}" if listed or origin else ""

    def thumb_bit(self, symbol: Symbol) -> int:
        return symbol.value & 1 if self.is_arm and symbol.type == c.STT_FUNC else 0

    def memory_name(self, address: int) -> str:
        memory = holder(self.regions, address) or holder(self.banks, address)
        return f"in {memory.name}" if memory else f"at {address:#010x}"


def _at(areas: list[Area], address: int, start: Callable[[Area], int]) -> Area | None:
    position = bisect_right(areas, address, key=start)
    return areas[position - 1] if position and address - start(areas[position - 1]) < areas[position - 1].size else None


def holder(memories: list[Memory], address: int) -> Memory | None:
    """The innermost."""
    holders = [memory for memory in memories if memory.start <= address < memory.end]
    return min(holders, key=lambda memory: memory.end - memory.start) if holders else None
