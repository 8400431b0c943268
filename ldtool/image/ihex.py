"""Intel HEX.

The intelhex package encodes, checks and decodes the records. Its `IntelHex` class holds a dictionary entry for each
byte, so it is handed one run of consecutive records at a time, which is never much more than 64 KB.
"""

from __future__ import annotations

import io
from collections.abc import Iterator

import intelhex

from ldtool import progress
from ldtool.image import records
from ldtool.image.sparse import Contents, Piece

_DATA, _END, _SEGMENT, _SEGMENT_START, _LINEAR, _LINEAR_START = range(6)
_RECORD_SIZE = 16
_WINDOW = 0x10000  # what a record's own address can reach
_SEGMENT_REACH = 0x100000

_CAUSES = {
    intelhex.HexRecordError: "it is not a colon followed by pairs of hexadecimal digits",
    intelhex.RecordLengthError: "its length is not the one that it states",
    intelhex.RecordTypeError: "its type is not one of 00 to 05",
    intelhex.RecordChecksumError: "its checksum is wrong",
}


def read(path: str, data: bytes) -> Contents:
    pieces: list[Piece] = []
    places: list[int] = []
    bases = {_SEGMENT: 0, _LINEAR: 0}
    entry = None
    run: list[str] = []
    first_number = next_offset = 0

    def finish_run() -> None:
        if run and (block := _decode(path, first_number, run)):
            pieces.append((sum(bases.values()) + int(run[0][3:7], 16), block))
            places.append(first_number)
        run.clear()

    lines = records.numbered_lines(data)
    for number, line in lines:
        try:
            head = int(line[1:9], 16)  # length, offset and type
        except ValueError:
            if not line:
                if run:
                    run.append(line)  # to keep the line numbers right
                continue
            head = 0xFF
        kind, offset = head & 0xFF, head >> 8 & 0xFFFF
        if kind == _DATA:
            if offset != next_offset or not run:
                finish_run()
                first_number = number
            run.append(line)
            next_offset = offset + (head >> 24)
            continue
        finish_run()
        _decode(path, number, [line])
        if kind == _END:
            records.refuse_later_records(path, lines, ":")
            records.refuse_conflicts(path, pieces, places)
            return Contents(pieces, entry or offset or entry)
        value = int(line[9:-2], 16)
        if kind in bases:
            bases[kind] = value << (4 if kind == _SEGMENT else 16)
        else:
            entry = value if kind == _LINEAR_START else (value >> 16 << 4) + (value & 0xFFFF)
    finish_run()
    raise records.cut_short(path)


def _decode(path: str, first_number: int, lines: list[str]) -> bytes:
    decoder = intelhex.IntelHex()
    try:
        decoder.loadhex(io.StringIO("\n".join(lines)))
    except intelhex.HexReaderError as error:
        index = getattr(error, "line", 1) - 1
        cause = _CAUSES.get(type(error), "its length or address does not suit its type")
        raise records.damaged(path, first_number + index, lines[index], cause) from None
    decoder.start_addr = None
    return bytes(decoder.todict().values())


def write(pieces: list[Piece], entry: int, linear_only: bool = False) -> Iterator[bytes]:
    """Like GNU objcopy, this uses segment records in the first megabyte, unless `linear_only`."""
    record = intelhex.Record
    segment_reach = 0 if linear_only else _SEGMENT_REACH
    segment = linear = 0
    for address, data in records.within_32_bits(pieces, "Intel HEX"):
        while data:
            progress.step(f"writing records at {address:#010x}")
            lines = []
            offset, base = address % _WINDOW, address - address % _WINDOW
            if base != segment + linear:
                if not linear and base < segment_reach:
                    segment = base
                    lines.append(record.extended_segment_address(base >> 4))
                else:
                    if segment:  # some readers add the two kinds of base
                        lines.append(record.extended_segment_address(0))
                    segment, linear = 0, base
                    lines.append(record.extended_linear_address(base >> 16))
            values = list(data[: _WINDOW - offset])
            starts = range(0, len(values), _RECORD_SIZE)
            lines += [record.data(offset + start, values[start : start + _RECORD_SIZE]) for start in starts]
            yield _text(lines)
            address, data = address + len(values), memoryview(data)[len(values) :]
    if 0 < entry < segment_reach:
        yield _text([record.start_segment_address(entry >> 16 << 12, entry % _WINDOW)])
    elif entry:
        yield _text([record.start_linear_address(entry)])
    yield _text([record.eof()])


def _text(lines: list[str]) -> bytes:
    return ("\r\n".join(lines) + "\r\n").encode()
