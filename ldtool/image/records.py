"""What the formats made of addressed records have in common."""

from __future__ import annotations

import io
from collections.abc import Iterator
from itertools import chain

from ldtool import progress
from ldtool.diagnostics import LdtoolError, Span
from ldtool.image.sparse import Piece, overlaps

_BATCH = 0x10000  # characters


def numbered_lines(data: bytes) -> Iterator[tuple[int, str]]:
    """Each line with its number, less the space around it."""
    return enumerate(map(str.strip, chain.from_iterable(_batches_of_lines(data))), 1)


def _batches_of_lines(data: bytes) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace")
    count = 0
    while lines := text.readlines(_BATCH):
        count += len(lines)
        progress.step("reading records", count)
        yield lines


def damaged(path: str, number: int, line: str, cause: str) -> LdtoolError:
    shown = "".join(letter if letter.isprintable() else "?" for letter in line[:200])
    return LdtoolError(f"{path} has a damaged record: {cause}", span=Span(path, number, 0, shown))


def cut_short(path: str) -> LdtoolError:
    return LdtoolError(f"{path} has no end record, so it seems to have been cut short")


def refuse_later_records(path: str, rest: Iterator[tuple[int, str]], mark: str) -> None:
    """Flashers stop at the end record, so whatever was appended after it would be lost."""
    for number, line in rest:
        if line.startswith(mark):
            raise LdtoolError(
                f"{path} has records after its end record",
                span=Span(path, number),
                help="join images with `ldtool merge`",
            )


def refuse_conflicts(path: str, pieces: list[Piece], places: list[int], unit: str = "line") -> None:
    """An address may be given twice only with the same byte. `places` says where in the file each piece starts."""
    for earlier, later in overlaps([(address, len(data)) for address, data in pieces]):
        (base, first), (address, second) = pieces[earlier], pieces[later]
        shared = first[address - base : address - base + len(second)]
        if shared != second[: len(shared)]:
            address += next(index for index, byte in enumerate(shared) if byte != second[index])
            one, other = sorted((places[earlier], places[later]))
            raise LdtoolError(
                f"{path} gives two different bytes for address {address:#010x}",
                f"the records that start at {unit} {one} and at {unit} {other} overlap",
            )


def within_32_bits(pieces: list[Piece], format_name: str) -> list[Piece]:
    """The pieces at 32-bit addresses. As in GNU objcopy, a sign-extended address counts as one."""
    narrowed = [(address & 0xFFFFFFFF if address >> 31 == (1 << 33) - 1 else address, data) for address, data in pieces]
    for address, data in narrowed:
        if address + len(data) > 1 << 32:
            raise LdtoolError(
                f"address {max(address, 1 << 32):#x} does not fit in {format_name}, which has 32-bit addresses",
                help="move the image with --change-addresses",
            )
    return narrowed
