"""All that overlays need to know of a processor, beyond the link's `Target`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from ldtool.link.sections import InputSection, Relocation


class Processor(Protocol):
    has_vector_table: bool  # of addresses, at the start of the image
    special_helpers: tuple[str, ...]  # globs for the functions that cannot be entered through a stub

    def use_of(self, section: InputSection, relocation: Relocation) -> tuple[str, int | None]:
        """What a relocation does with its symbol, and how far past the symbol it points, or None if that is unknown.

        "call" and "jump" can go through a stub, but "branch" cannot. "address" takes the address. "" is the rest.
        """

    def inspect(self, code: bytes, start: int, end: int, state: str) -> Iterator[tuple[str, int, int]]:
        """What the instructions in a range show, given their mapping symbol's letter: (fact, offset, target).

        For a "call", an "address" or a "vector", the target holds only if the offset has no relocation. The other
        facts have none: "exception return", "frame pointer" (it sets one up), "stack move" (from a register, which
        with a frame pointer is routine), "stack switch", and any that `runtime` wants.
        """

    def stub_patterns(self) -> str:
        """The path of an object whose sections .stub and .landing are copied for each stub."""

    def runtime(self, facts: set[str], has_hooks: bool) -> list[str]:
        """The paths of the manager's objects, given the program's facts and whether it replaces any of it."""
