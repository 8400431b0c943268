"""GNU ld's accidents of order.

Common symbols, GOT entries and veneers are laid out in the order in which GNU ld walks a hash table, so the same
bytes need the same hash, the same growth of the table, and, in veneers' keys, the same serial numbers for sections.
Nothing else in ldtool knows any of this.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Final

from ldtool.link.sections import InputSection

if TYPE_CHECKING:
    from ldtool.link.plugin import Claim

_BUCKET_COUNTS: Final = (
    4051,
    4093,
    8191,
    16381,
    32749,
    65521,
    131071,
    262139,
    524287,
    1048573,
    2097143,
    4194301,
    8388593,
)


def _hash(name: str) -> int:
    encoded = name.encode("utf-8", "surrogateescape")
    value = 0
    for unit in (*encoded, len(encoded)):
        value = (value + (unit * 131073 & 0xFFFFFFFF)) & 0xFFFFFFFFFFFFFFFF
        value ^= value >> 2
    return value


def in_hash_order(wanted: Iterable[str], table: Iterable[str]) -> list[str]:
    """`wanted`, as a walk meets them in a table that was given the names of `table` one after another."""
    hashes = {name: _hash(name) for name in wanted}
    if len(hashes) < 2:
        return list(hashes)
    sizes = iter(_BUCKET_COUNTS)
    size = next(sizes)
    buckets: dict[int, list[str]] = {}  # each oldest first; a walk meets the newest first

    def walk() -> list[str]:
        return [name for bucket in sorted(buckets) for name in reversed(buckets[bucket])]

    for count, name in enumerate(table, 1):
        if name in hashes:
            buckets.setdefault(hashes[name] % size, []).append(name)
        if count == size * 3 // 4 + 1:
            moving, size, buckets = walk(), next(sizes, size), {}
            for value, run in groupby(moving, hashes.__getitem__):  # neighbours of equal hash keep their order
                buckets.setdefault(value % size, []).extend(reversed(list(run)))
    return walk()


class SectionIds:
    """GNU ld numbers the sections of every file that it opens, including files that it only looks at."""

    def __init__(self) -> None:
        self._next = 0x10

    def take(self, count: int) -> int:
        self._next += count
        return self._next - count

    def offer_to_plugin(self, claim: Claim | None) -> None:
        """Each file that the plugin sees gets a stand-in with one section. A claimed file gets two, each with a
        section more for every COMDAT group."""
        if claim is None:
            self.take(1)
        else:
            groups = {symbol.comdat_key for symbol in claim.symbols if symbol.comdat_key}
            self.take(2 * (1 + len(groups)) + any(symbol.kind == "common" for symbol in claim.symbols))


def section_id(section: InputSection, known: dict[InputSection, int]) -> int:
    """`known` is the caller's memory of earlier answers."""
    file = section.file
    if not file.first_section_id:
        return 2  # the absolute section
    if section not in known:
        known.update({other: number for number, other in enumerate(file.sections, file.first_section_id)})
    return known[section]
