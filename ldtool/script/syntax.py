"""The syntax tree that every description of a layout becomes. INCLUDE is already spliced in."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.diagnostics import Finding, Span


class Number(NamedTuple):
    value: int
    hex_digits: int = 0  # of a bare 0x literal: a fill pattern keeps its digit count


class Name(NamedTuple):
    """A symbol, or "." for the location counter."""

    name: str


class Unary(NamedTuple):
    operator: str  # - ! ~
    operand: Expression


class Binary(NamedTuple):
    operator: str  # as in C
    left: Expression
    right: Expression


class Conditional(NamedTuple):
    condition: Expression
    then: Expression
    otherwise: Expression


class Call(NamedTuple):
    """ABSOLUTE, ALIGN (also spelt BLOCK), NEXT, LOG2CEIL, MAX, MIN or DATA_SEGMENT_ALIGN, _END and _RELRO_END."""

    function: str
    arguments: tuple[Expression, ...]


class Query(NamedTuple):
    """ADDR, ALIGNOF, CONSTANT, DEFINED, LENGTH, LOADADDR, ORIGIN or SIZEOF of a name; or SIZEOF_HEADERS, of none."""

    function: str
    name: str


class SegmentStart(NamedTuple):
    segment: str
    default: Expression


class Assert(NamedTuple):
    """Both an expression and a statement."""

    condition: Expression
    message: str
    span: Span


Expression = Number | Name | Unary | Binary | Conditional | Call | Query | SegmentStart | Assert


class Assignment(NamedTuple):
    """`a += b` is stored as `a = a + b`."""

    name: str
    value: Expression
    span: Span
    provide: bool = False
    hidden: bool = False


class Pattern(NamedTuple):
    """A glob over file or section names.

    `sort` holds the keys, outermost first: "name", "alignment", "init_priority", or "none" for SORT_NONE.
    """

    glob: str
    excluded_files: tuple[str, ...] = ()
    sort: tuple[str, ...] = ()
    reverse: bool = False


class InputRule(NamedTuple):
    """`file(sections)`. A bare file name has no `sections`, and takes them all."""

    file: Pattern
    sections: tuple[Pattern, ...]
    span: Span
    keep: bool = False
    with_flags: tuple[str, ...] = ()  # INPUT_SECTION_FLAGS, as written: "SHF_WRITE"
    without_flags: tuple[str, ...] = ()


class Data(NamedTuple):
    keyword: str  # BYTE, SHORT, LONG, QUAD or SQUAD
    value: Expression
    span: Span


class Fill(NamedTuple):
    value: Expression
    span: Span


class Constructors(NamedTuple):
    """CONSTRUCTORS, which places nothing in ELF."""

    span: Span


class Entry(NamedTuple):
    symbol: str
    span: Span


SectionStatement = Assignment | Assert | InputRule | Data | Fill | Constructors


class OutputSection(NamedTuple):
    name: str
    body: tuple[SectionStatement, ...]
    span: Span
    address: Expression | None = None
    type: str = ""  # NOLOAD, READONLY, or one that is not allocated: DSECT, COPY, INFO, OVERLAY
    elf_type: Expression | None = None  # (TYPE = ...)
    load_address: Expression | None = None
    align: Expression | None = None
    align_with_input: bool = False
    subalign: Expression | None = None
    constraint: str = ""  # ONLY_IF_RO, ONLY_IF_RW or SPECIAL
    region: str = ""
    load_region: str = ""
    segments: tuple[str, ...] = ()
    fill: Expression | None = None
    bank_segment: str = ""  # the bank file's segment that it belongs to; for maps only


class Overlay(NamedTuple):
    """Its sections carry only a name, a body, segments and a fill."""

    sections: tuple[OutputSection, ...]
    span: Span
    address: Expression | None = None
    no_cross_references: bool = False
    load_address: Expression | None = None
    subalign: Expression | None = None
    region: str = ""
    load_region: str = ""
    segments: tuple[str, ...] = ()
    fill: Expression | None = None


class Sections(NamedTuple):
    body: tuple[OutputSection | Overlay | Assignment | Assert | Entry, ...]
    span: Span


class Region(NamedTuple):
    """One line of MEMORY."""

    name: str
    attributes: str  # those wanted, then those not wanted: "rxai!w"
    origin: Expression
    length: Expression
    span: Span
    page_size: int = 0  # of a bank file's bank; for maps only


class RegionAlias(NamedTuple):
    alias: str
    region: str
    span: Span


class ProgramHeader(NamedTuple):
    """One line of PHDRS. A type such as PT_LOAD is already a Number."""

    name: str
    type: Expression
    span: Span
    has_file_header: bool = False
    has_program_headers: bool = False
    load_address: Expression | None = None
    flags: Expression | None = None


class Inputs(NamedTuple):
    """INPUT or GROUP, with AS_NEEDED flattened. A library is spelt "-lname"."""

    names: tuple[str, ...]
    is_group: bool
    span: Span


class Insert(NamedTuple):
    section: str
    after: bool
    span: Span


class Command(NamedTuple):
    """A command whose arguments are all names.

    EXTERN, FORCE_COMMON_ALLOCATION, FORCE_GROUP_ALLOCATION, INHIBIT_COMMON_ALLOCATION, LD_FEATURE, MAP, NOCROSSREFS,
    NOCROSSREFS_TO, OUTPUT, OUTPUT_ARCH, OUTPUT_FORMAT, SEARCH_DIR, STARTUP, TARGET or VERSION (with no names).
    """

    keyword: str
    names: tuple[str, ...]
    span: Span


class Include(NamedTuple):
    """Only the reader sees one."""

    name: str
    span: Span
    place: str = ""  # "regions" inside MEMORY, whose lines otherwise stand among the commands


Statement = Sections | Region | RegionAlias | ProgramHeader | Inputs | Insert | Command | Entry | Assignment | Assert


class Script(NamedTuple):
    statements: tuple[Statement, ...]
    paths: tuple[str, ...] = ()  # the file itself, then every file that it includes
    warnings: tuple[Finding, ...] = ()  # stray characters, which are skipped as GNU ld skips them
