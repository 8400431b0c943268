"""All that the linker knows of a processor."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ldtool.elf.structs import Width
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.sections import InputSection, OutputSection

if TYPE_CHECKING:
    from ldtool.link.layout import Layout
    from ldtool.link.segments import SegmentPlan


class OutOfRange(Exception):
    """A relocation's value does not fit its field. The argument says what would, such as "±16 MB"."""


class Unrelocatable(Exception):
    """A relocation cannot be applied, for the reason given."""


def signed(value: int, bits: int) -> int:
    """The low `bits` of a value, as a signed number."""
    sign = 1 << bits - 1
    return (value & 2 * sign - 1 ^ sign) - sign


def check_signed(value: int, bits: int) -> None:
    reach = 1 << bits - 1
    if not -reach <= value < reach:
        unit, name = next(
            (u, n) for u, n in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB"), (1, "bytes")) if reach >= u
        )
        raise OutOfRange(f"±{reach // unit} {name}")


class Site:
    """The relocation being applied, with the ABIs' letters. One object serves a whole link."""

    __slots__ = ("A", "P", "S", "offset", "section", "symbol", "type", "word")
    section: InputSection
    offset: int
    type: int
    symbol: Symbol
    S: int  # the symbol's address, without its mode bit
    A: int  # the addend
    P: int  # the address of the place
    word: int  # the bytes at the place, little-endian; a formula may change the instruction here


class Field:
    """How a value is encoded in `size` bytes."""

    def __init__(
        self, size: int, mask: int, encode: Callable[[int, int], int], decode: Callable[[int], int] | None = None
    ) -> None:
        self.size = size
        self.mask = mask  # the bits that hold it
        self.encode = encode  # (word, value) -> word; raises OutOfRange
        self.decode = decode  # the addend in a word, for targets that keep it there


Formula = Callable[[Site], int | None]


class RelocationKind:
    """What a relocation computes, apart from how that is encoded. A formula that gives None leaves `site.word`."""

    def __init__(self, name: str, formula: Formula, field: Field, got_entry: str = "", sign: int = 0) -> None:
        self.name = name
        self.formula = formula
        self.field = field
        self.got_entry = got_entry  # what it needs in the GOT: see got.ENTRY_WORDS; "table" if only that there is one
        # For a plain sum, which has a fast path: 1 stores S + A, and with `adds_to_place`, ±1 adds or subtracts it.
        self.sign = sign
        self.adds_to_place = False
        self.spares_locals = False  # only a global symbol needs the GOT entry

    def alias(self, name: str) -> RelocationKind:
        return RelocationKind(name, self.formula, self.field, self.got_entry, self.sign)


class Attributes(NamedTuple):
    """What the inputs' build attributes come to."""

    flags: int  # the ELF header's
    contents: bytes  # the attribute section's


class DynamicFacts(NamedTuple):
    """What -pie needs to know."""

    interpreter: str
    address_types: frozenset[int]  # relocations that store a whole address in a word
    call_types: frozenset[int]
    fixed_address_types: frozenset[int]  # those that build an address into instructions, where nothing can move it
    # The dynamic relocations: for a word that moves with the image, and for a word, GOT entry or PLT slot that imports.
    relative_type: int
    word_type: int
    got_type: int
    slot_type: int


class Target(Protocol):
    """One is made for each link, and may keep what it learns from one call to the next."""

    name: str
    machine: int
    width: Width
    formats: tuple[str, ...]  # as OUTPUT_FORMAT spells them; the first is the one it writes
    architectures: tuple[str, ...]  # as OUTPUT_ARCH does, up to any colon
    page_size: int
    has_addends: bool  # RELA, not REL
    mode_mask: int  # the bit of a function symbol's value that is not address
    attributes_section: str
    kinds: dict[int, RelocationKind]
    paired_types: bytes  # relocations that have no fixed field, and so are applied apart
    dynamic: DynamicFacts | None  # None if it has no -pie
    range_help: dict[str, str]  # what to do about a relocation that is out of range, by its name; "" for any other
    drops_temporary_symbols: bool  # as if -X were given
    stack_is_executable_by_default: bool
    warns_of_rwx_segments: bool  # unless told otherwise

    def default_script(self) -> str: ...

    def first_file(self) -> ObjectFile | None:
        """Sections of its own that come before every input's."""

    def merge_attributes(self, files: list[ObjectFile]) -> Attributes: ...

    def gc_roots(self, symbols: dict[str, Symbol]) -> list[Symbol]:
        """Symbols that stay although nothing refers to them."""

    def add_sections(self, owner: ObjectFile) -> None:
        """Adds the sections that GNU ld makes as soon as `owner` shows it a relocation."""

    def before_layout(self, layout: Layout) -> None:
        """Every section has its output section, and none has an address."""

    def edit_layout(self, layout: Layout) -> None:
        """Given a first layout, adds veneers, relaxes and so on, and has the layout settle."""

    def extra_segments(self, layout: Layout, segments: list[SegmentPlan]) -> None:
        """Adds its own program headers."""

    def after_layout(self, layout: Layout) -> None:
        """Addresses are final, and relocation comes next."""

    def fill_in_pairs(self, section: InputSection) -> None:
        """Applies the relocations of `paired_types` to a section's own contents."""

    def got_headers(self, dynamic_address: int) -> tuple[list[int], list[int]]:
        """The words reserved at the start of .got and of .got.plt."""

    def thread_offsets(self, address: int) -> tuple[int, int]:
        """A thread-local variable's offset from the thread pointer, and from the start of its module's block."""

    def entry_address(self, symbols: dict[str, Symbol], address: int) -> int:
        """The entry point, given the one that the script or -e leads to."""

    def section_header(self, output: OutputSection, type: int, flags: int) -> tuple[int, int]:
        """An output section's final type and flags."""

    def is_mapping_symbol(self, name: str) -> bool: ...
