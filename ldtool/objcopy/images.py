"""Writing a document's loaded sections as an image."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import BinaryIO

from ldtool.diagnostics import LdtoolError
from ldtool.image import binary
from ldtool.image.numbers import rough_size
from ldtool.image.sparse import Image, Piece, overlaps
from ldtool.objcopy.advice import explain_gaps
from ldtool.objcopy.document import Document, Part
from ldtool.objcopy.gaps import padded
from ldtool.objcopy.options import Options
from ldtool.objcopy.sections import LARGEST_FILL

LARGEST_RAW = 1 << 32
LARGEST_RECORD_FILL = 1 << 28

_FILL_STEP = 8192  # GNU objcopy fills in pieces of this size, and each starts a new record


def stored_parts(parts: list[Part], format_name: str) -> list[Part]:
    """The sections that go into an image. Given flags by hand, GNU's raw format asks less than the others."""
    if format_name != "binary":
        return [part for part in parts if part.is_loaded and part.end > part.lma]
    return [
        part
        for part in parts
        if part.data is not None and part.end > part.lma
        if (part.is_allocated if part.marks is None else part.marks & {"alloc", "load"} and "noload" not in part.marks)
    ]


def write_image(file: BinaryIO, path: str, document: Document, format_name: str, options: Options) -> None:
    parts = stored_parts(padded(document.parts, options), format_name)
    start = min((part.lma for part in parts if part.is_loaded), default=0)
    if format_name == "binary":
        if early := next((part for part in parts if part.lma < start), None):
            raise LdtoolError(f"{early.name} lies before the image's first byte", help="give it the flags alloc,load")
        _refuse_above(
            LARGEST_RAW, max((part.end for part in parts), default=0) - start, "bytes", path, document, options
        )
    limit = LARGEST_FILL if format_name == "binary" else LARGEST_RECORD_FILL
    _refuse_above(limit, sum(part.padding for part in parts), "fill", path, document, options)
    pieces = _pieces(parts, options.gap_fill or 0)
    if format_name != "binary":
        file.writelines(_records(pieces, path, document, format_name, options))
    elif next(overlaps([(address, len(data)) for address, data in pieces]), None):
        binary.write(file, list(Image.of(pieces).blocks), start)
    else:
        binary.write(file, _by_address(pieces), start)


def _refuse_above(limit: int, size: int, what: str, path: str, document: Document, options: Options) -> None:
    if size > limit:
        error = LdtoolError(f"{path} would hold {rough_size(size)} of {what}, and the limit is {rough_size(limit)}")
        error.findings += [finding._replace(severity="note") for finding in explain_gaps(document, options)]
        raise error


def _pieces(parts: list[Part], fill: int) -> list[Piece]:
    """In the order that GNU objcopy stores them, which decides what wins where sections overlap."""
    in_turn = sorted(parts, key=lambda part: (part.updated, not part.number))
    pieces: list[Piece] = [(part.lma, part.data) for part in in_turn if part.data]
    step = bytes([fill]) * _FILL_STEP
    for part in sorted(parts, key=lambda part: part.lma):
        pieces += [(start, step[: part.end - start]) for start in range(part.lma + part.size, part.end, _FILL_STEP)]
    return pieces


def _by_address(pieces: list[Piece]) -> list[Piece]:
    """Sorted as GNU objcopy does it: of two pieces at one address, the later is first unless none so far is higher."""
    keys, highest = [], 0
    for index, (address, _) in enumerate(pieces):
        keys.append((address, index if address >= highest else -index))
        highest = max(highest, address)
    return [pieces[abs(index)] for _, index in sorted(keys)]


def _records(pieces: list[Piece], path: str, document: Document, format_name: str, options: Options) -> Iterable[bytes]:
    if format_name == "ihex":
        from ldtool.image import ihex

        return ihex.write(_by_address(pieces), document.entry, options.linear_hex)
    if format_name == "srec":
        from ldtool.image import srec

        name = os.fsencode(path)
        return srec.write(_by_address(pieces), document.entry, name, options.srec_length, options.srec_force_s3)
    if format_name == "verilog":
        from ldtool.image import verilog

        little_endian = document.format not in ("binary", "ihex", "srec")  # for those, GNU objcopy takes big-endian
        return verilog.write(_by_address(pieces), options.verilog_width, little_endian)
    from ldtool.image import uf2

    return uf2.write(Image.of(pieces), document.family, options.gap_fill or 0)
