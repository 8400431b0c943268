"""Input and output sections.

ELF's flags and types say too little for layout: a script can turn contents into mere space, and an output section
can be both code and data. So each section also has traits, and an output section gathers those of its inputs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from ldtool.diagnostics import Span
from ldtool.elf import constants as c
from ldtool.script import syntax

if TYPE_CHECKING:
    from ldtool.link.objects import ObjectFile
    from ldtool.link.statements import Region, SectionStatement

ALLOCATED: Final = 1  # takes up run addresses
LOADED: Final = 2  # takes up load addresses
CONTENTS: Final = 4
READ_ONLY: Final = 8
CODE: Final = 16
DATA: Final = 32
THREAD_LOCAL: Final = 64
DEBUG: Final = 128

_DEBUG_PREFIXES: Final = (
    ".debug",
    ".zdebug",
    ".stab",
    ".line",
    ".gdb_index",
    ".gnu.debuglto_.debug_",
    ".gnu.linkonce.wi.",
)

# (offset, type, symbol index, addend). The addend is 0 where the target keeps it in the section's bytes.
Relocation = tuple[int, int, int, int]


def traits_of(section_type: int, flags: int) -> int:
    traits = 0 if section_type == c.SHT_NOBITS else CONTENTS
    if flags & c.SHF_ALLOC:
        traits |= ALLOCATED | (LOADED if traits else 0)
    if flags & c.SHF_EXECINSTR:
        traits |= CODE
    elif traits & LOADED:
        traits |= DATA
    return traits | (0 if flags & c.SHF_WRITE else READ_ONLY) | (THREAD_LOCAL if flags & c.SHF_TLS else 0)


def align_up(value: int, alignment: int) -> int:
    """For a power of two."""
    return (value + alignment - 1) & -alignment


_WRITABLE: Final = c.SHF_ALLOC | c.SHF_WRITE
_CONVENTIONS: Final = {
    **dict.fromkeys(("text", "init", "fini", "plt"), (c.SHT_PROGBITS, c.SHF_ALLOC | c.SHF_EXECINSTR)),
    **dict.fromkeys(("data", "data1", "persistent", "got"), (c.SHT_PROGBITS, _WRITABLE)),
    **dict.fromkeys(("rodata", "rodata1"), (c.SHT_PROGBITS, c.SHF_ALLOC)),
    **dict.fromkeys(("bss", "noinit"), (c.SHT_NOBITS, _WRITABLE)),
    **dict.fromkeys(("comment", "interp"), (c.SHT_PROGBITS, 0)),
    "tdata": (c.SHT_PROGBITS, _WRITABLE | c.SHF_TLS),
    "tbss": (c.SHT_NOBITS, _WRITABLE | c.SHF_TLS),
    "note": (c.SHT_NOTE, 0),
    "init_array": (c.SHT_INIT_ARRAY, _WRITABLE),
    "fini_array": (c.SHT_FINI_ARRAY, _WRITABLE),
    "preinit_array": (c.SHT_PREINIT_ARRAY, _WRITABLE),
}
_WITHOUT_CHILDREN: Final = ("init", "fini", "plt", "data1", "got", "rodata1", "comment", "interp")
ARRAY_TYPES: Final = (c.SHT_INIT_ARRAY, c.SHT_FINI_ARRAY, c.SHT_PREINIT_ARRAY)


def conventional_header(name: str) -> tuple[int, int]:
    """The type and flags that an output section's name implies, until an input section says otherwise."""
    stem, dot, _ = name[1:].partition(".")
    is_known = name.startswith(".") and not (dot and stem in _WITHOUT_CHILDREN)
    return _CONVENTIONS.get(stem, (0, 0)) if is_known else (0, 0)


class Edit:
    """Where the bytes of an input section went, once the linker has merged, dropped or shortened some of them."""

    @property
    def moves_addends(self) -> bool:
        """Whether "section + addend" names a piece that moves on its own, and not a distance from the start."""
        return False

    def address(self, offset: int) -> int:
        """The run address of what was at `offset` in the object file."""
        raise AssertionError("each kind of edit has its own")

    def size(self, offset: int, size: int) -> int:
        """What is left of a symbol's size."""
        return size


class InputSection:
    __slots__ = (
        "_contents", "_relocations", "align", "edit", "entry_size", "file", "flags", "group", "heads",
        "is_discarded", "is_excluded", "is_kept", "is_synthetic", "linked_to", "name", "number", "offset", "order",
        "original_size", "output", "relocation_table", "size", "traits", "twin", "type",
    )  # fmt: skip

    def __init__(
        self, file: ObjectFile, number: int, name: str, type: int, flags: int, size: int, align: int, entry_size: int
    ) -> None:
        self.file = file
        self.number = number  # in its file; 0 for one that the linker made
        self.name = name
        self.type = type
        self.flags = flags
        self.size = self.original_size = size
        self.align = align & -align or 1
        self.entry_size = entry_size
        traits = traits_of(type, flags)
        self.traits = traits | DEBUG if not traits & ALLOCATED and name.startswith(_DEBUG_PREFIXES) else traits
        self.relocation_table = 0
        self.linked_to: InputSection | None = None
        self.group: Group | None = None
        self.heads: Group | None = None  # of a group's own section
        self.twin: InputSection | None = None  # of a dropped COMDAT copy: the copy that stayed
        self.order = 0  # among all input sections, as wildcards meet them
        self.output: OutputSection | None = None
        self.offset = 0  # in the output section
        self.edit: Edit | None = None
        self.is_synthetic = False
        self.is_kept = False  # by KEEP
        self.is_excluded = False  # takes no room, though it may still have a place
        self.is_discarded = False  # excluded, and has no place
        self._contents: bytes | bytearray | None = None
        self._relocations: list[Relocation] | None = None

    def __str__(self) -> str:
        return f"{self.file}:({self.name})"

    @property
    def vma(self) -> int:
        return self.output.vma + self.offset if self.output else 0

    @property
    def lma(self) -> int:
        return self.output.lma + self.offset if self.output else 0

    @property
    def file_offset(self) -> int:
        return self.output.file_offset + self.offset if self.output else 0

    @property
    def declared_type(self) -> int:
        """Orphans join and follow sections of their own type. The linker's have one only if their name does."""
        is_untyped = not self.number and self.type in (c.SHT_PROGBITS, c.SHT_NOBITS)
        return conventional_header(self.name)[0] if is_untyped else self.type

    def address(self, offset: int) -> int:
        return self.edit.address(offset) if self.edit else self.vma + offset

    def discard(self) -> None:
        self.is_excluded = self.is_discarded = True

    def contents(self) -> bytes | bytearray | memoryview:
        return self.file.read_contents(self) if self._contents is None else self._contents

    def relocations(self) -> list[Relocation]:
        if self._relocations is None:
            self._relocations = self.file.read_relocations(self) if self.relocation_table else []
        return self._relocations

    @property
    def has_decoded_relocations(self) -> bool:
        """If not, the table in the file is still the truth, and a caller in a hurry may read that."""
        return self._relocations is not None

    def replace(self, contents: bytes | bytearray, relocations: list[Relocation] | None = None) -> None:
        self._contents, self.size = contents, len(contents)
        if relocations is not None:
            self._relocations = relocations


class Group:
    """Sections that stay or go together."""

    __slots__ = ("header", "is_comdat", "members", "signature", "symbol_index")

    def __init__(self, header: InputSection, signature: str, symbol_index: int, is_comdat: bool) -> None:
        self.header = header
        self.signature = signature
        self.symbol_index = symbol_index
        self.is_comdat = is_comdat
        self.members: list[InputSection] = []


DISCARD: Final = "/DISCARD/"
NOT_ALLOCATED_TYPES: Final = ("DSECT", "COPY", "INFO", "OVERLAY")


class OutputSection:
    """One output section statement, whether the script's or an orphan's, and what layout makes of it."""

    def __init__(self, script: syntax.OutputSection, start: InputSection) -> None:
        self.script = script
        self.name = script.name
        self.body: list[SectionStatement] = []
        self.address = script.address
        self.region: Region | None = None
        self.load_region: Region | None = None
        self.fill = b""
        self.overlay_position = 0  # counting from 1 within an OVERLAY
        self.end_of_overlay: syntax.Expression | None = None  # on an overlay's last section: where dot goes next
        self.is_orphan = False
        self.is_enabled = True  # off if its ONLY_IF_RO or ONLY_IF_RW fails

        self.exists = False  # something was put in it, or refers to it
        self.first_input: InputSection | None = None
        self.traits = 0
        self.type = c.SHT_NULL
        self.merge_flags = 0
        self.align = 1
        self.is_kept = False  # even if empty
        self.defines_symbols = False
        self.is_removed = False  # for being empty
        self.is_ignored = False  # removed, and dot stays where it was

        self.vma = self.lma = self.size = 0
        self.has_address = False  # in the walk under way
        self.gaps: list[tuple[int, int, bytes]] = []  # offset, size and pattern of each filled gap
        self.number = 0  # in the section header table
        self.info = 0  # its header's sh_info
        self.file_offset = 0
        self.start = start  # stands for offset 0, so that any symbol can be an offset into an input section
        start.output = self

    @property
    def span(self) -> Span | None:
        return self.script.span if self.script.span.line else None

    @property
    def is_tbss(self) -> bool:
        """Zeroed thread-local data is a template, which takes no addresses of its own."""
        return self.traits & (LOADED | THREAD_LOCAL) == THREAD_LOCAL

    @property
    def occupies_memory(self) -> bool:
        return bool(self.traits & ALLOCATED) and not self.is_tbss

    @property
    def is_loaded_note(self) -> bool:
        return self.type == c.SHT_NOTE and bool(self.traits & LOADED)

    def inputs(self) -> list[InputSection]:
        """What it holds, in order."""
        return [section for statement in self.body for section in statement.sections if not section.is_excluded]
