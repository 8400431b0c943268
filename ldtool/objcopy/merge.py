"""Joining images that do not overlap."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.image.formats import Placed
from ldtool.image.numbers import address_range, counted
from ldtool.image.sparse import overlaps
from ldtool.image.uf2 import family_name
from ldtool.objcopy.document import Document, Part
from ldtool.objcopy.options import Options


def merged(inputs: list[Placed], options: Options) -> Document:
    """Each part is named after its file. The entry point is that of the first input that has one."""
    for path, _, has_addresses in inputs:
        if not has_addresses:
            raise LdtoolError(
                f"{path} is a raw binary, which does not say where it belongs",
                help=f"give its load address, as in {path}@0x08000000",
            )
    parts = [
        Part(path, address, address, len(data), data) for path, file, _ in inputs for address, data in file.image.blocks
    ]
    for pair in overlaps([(part.lma, part.size) for part in parts]):
        one, other = (parts[index] for index in pair)
        end = min(one.end, other.end)
        raise LdtoolError(
            f"{one.name} and {other.name} overlap by {counted(end - other.lma)}, at {address_range(other.lma, end)}",
            *(f"{part.name} holds {address_range(part.lma, part.end)}" for part in (one, other)),
        )
    entries = [options.set_start, *(file.image.entry or None for _, file, _ in inputs)]
    entry = next((entry for entry in entries if entry is not None), 0)
    return Document("", "merged", parts, entry, None, _family(inputs, options))


def _family(inputs: list[Placed], options: Options) -> int | None:
    if options.family is not None:
        return options.family
    families = {file.family: path for path, file, _ in inputs if file.family is not None}
    if len(families) > 1:
        raise LdtoolError(
            "the inputs are for different chips",
            *(f"{path} is for {family_name(family)}" for family, path in families.items()),
            help="if that is meant, choose one with --family",
        )
    return next(iter(families), None)
