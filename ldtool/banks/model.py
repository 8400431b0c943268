"""What a bank file says, and what the command line and the program add to it."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ldtool.diagnostics import Finding, Span

# What start-up owes a section: its contents (if it is stored elsewhere), zeroes, or nothing.
Kind = Literal["contents", "zeroed", "untouched"]


class Bank(NamedTuple):
    name: str
    origin: int
    length: int
    page_size: int = 0
    span: Span | None = None

    @property
    def end(self) -> int:
        return self.origin + self.length


class Segment(NamedTuple):
    name: str
    bank: Bank | None  # None at an address outside every bank
    address: int | None = None
    load_bank: Bank | None = None
    span: Span | None = None


class Output(NamedTuple):
    """An output section. It takes the input sections that `families` name, with their dotted children."""

    name: str
    families: tuple[str, ...]
    segment: str = ""
    keep: bool = False
    kind: Kind | None = None  # None until the program or the name has told
    span: Span | None = None
    takes_children: bool = True
    first_lines: tuple[str, ...] = ()  # of its body, in the script's language


class BankFile(NamedTuple):
    origin: str  # where it came from, for people
    banks: tuple[Bank, ...]
    segments: tuple[Segment, ...]
    listed: tuple[Output, ...]
    warnings: tuple[Finding, ...] = ()
    paths: tuple[str, ...] = ()  # the files that the link depends on for it


class Settings(NamedTuple):
    entries: tuple[str, ...]  # the first that is defined is the entry point
    stack: int
    heaps: dict[str, int]  # the sizes that were asked for, by section name
    default_heap: int
    removal: int  # the N of -dN
    drops_constructors: bool = False
    word_size: int = 4
    needed: tuple[str, ...] = ()  # taken from libraries even if nothing refers to them
    fills_ram: bool = False  # the stack is at the top of its bank, and a heap of no given size reaches up to it
    has_tables: bool = False  # the start-up tables, even if nothing is copied and nothing refers to them
    keeps_unlisted: bool = False
    stored_limit: int | None = None  # the address up to which a boot ROM loads the image


class Survey(NamedTuple):
    """What the layout needs to know about the program. A script written without one goes by conventions."""

    traits: dict[str, int]  # of each name's allocated input sections, in the order first seen
    entry: str | None
    entry_section: str
    wants_tables: bool
