"""Motorola S-records.

A record is its type, then in hexadecimal a count, an address, data and a checksum. Records of one length are written
as the rows of a table, a column at a time, so that no Python code runs for each of them.
"""

from __future__ import annotations

import struct
from binascii import hexlify, unhexlify
from collections.abc import Iterator, Sequence

from ldtool.image import records
from ldtool.image.sparse import Contents, Piece

_DATA = {"S1": 2, "S2": 3, "S3": 4}  # the size of each type's address
_END = {"S9": 2, "S8": 3, "S7": 4}
_COUNT = {"S5": 2, "S6": 3}
_ADDRESS_SIZES = {"S0": 2, **_DATA, **_END, **_COUNT}
_LONGEST_NAME = 40
_ROWS = 8192


def read(path: str, data: bytes) -> Contents:
    pieces: list[Piece] = []
    places: list[int] = []
    block, next_address, count = bytearray(), -1, 0
    entry, counted_at = None, -1
    lines = records.numbered_lines(data)
    for number, line in lines:
        if not line:
            continue
        kind = line[:2].upper()
        try:
            start, record = 1 + _ADDRESS_SIZES[kind], unhexlify(line[2:])
        except (KeyError, ValueError):
            cause = "it is not a type from S0 to S9 followed by pairs of hexadecimal digits"
            raise records.damaged(path, number, line, cause) from None
        if len(record) <= start or record[0] != len(record) - 1:
            raise records.damaged(path, number, line, "its length is not the one that it states")
        if sum(record) & 0xFF != 0xFF:
            raise records.damaged(path, number, line, "its checksum is wrong")
        address = int.from_bytes(record[1:start])
        if kind in _DATA:
            if address != next_address:
                block = bytearray()
                pieces.append((address, block))
                places.append(number)
            block += record[start:-1]
            next_address = address + len(record) - start - 1
            count += 1
            continue
        next_address = -1
        if kind in _COUNT:
            if address != count % 256 ** _COUNT[kind]:
                raise records.damaged(path, number, line, f"it counts {address} data records, but there are {count}")
            counted_at = count
        elif kind in _END:
            entry = address
            records.refuse_later_records(path, lines, line[0])
    if entry is None and counted_at != count:  # with no entry point, srec_cat ends on the count
        raise records.cut_short(path)
    records.refuse_conflicts(path, pieces, places)
    return Contents(pieces, entry)


def write(pieces: list[Piece], entry: int, name: bytes, length: int = 16, force_s3: bool = False) -> Iterator[bytes]:
    end = max((address + len(data) for address, data in pieces), default=0)
    size = 4 if end > 1 << 24 or (force_s3 and pieces) else 3 if end > 1 << 16 else 2
    length = min(max(length, 1), 254 - size)
    yield _table(0, 2, [0], name[:_LONGEST_NAME])
    for address, data in records.within_32_bits(pieces, "S-records"):
        whole = len(data) - len(data) % length
        for start in range(0, whole, _ROWS * length):
            stop = min(start + _ROWS * length, whole)
            yield _table(size - 1, size, range(address + start, address + stop, length), bytes(data[start:stop]))
        if whole < len(data):
            yield _table(size - 1, size, [address + whole], bytes(data[whole:]))
    yield _table(11 - size, size, [entry & 0xFFFFFFFF], b"")


def _table(kind: int, address_size: int, addresses: Sequence[int], data: bytes) -> bytes:
    """A record for each address, with equal shares of the data."""
    rows = len(addresses)
    length = len(data) // rows
    packed = struct.pack(f">{rows}I", *addresses)
    columns = [bytes([address_size + length + 1]) * rows]
    columns += [packed[index::4] for index in range(4 - address_size, 4)]
    columns += [data[index::length] for index in range(length)]
    columns.append(_checksums(columns, rows))
    table = bytearray(rows * len(columns))
    for index, column in enumerate(columns):
        table[index :: len(columns)] = column
    mark = b"S%d" % kind
    return mark + hexlify(table, b"\n", len(columns)).upper().replace(b"\n", b"\r\n" + mark) + b"\r\n"


def _checksums(columns: list[bytes], rows: int) -> bytes:
    """The complement of each row's sum. A column is one long number, added with no carry from byte to byte."""
    low, high = int.from_bytes(b"\x7f" * rows), int.from_bytes(b"\x80" * rows)
    total = 0
    for column in map(int.from_bytes, columns):
        total = ((total & low) + (column & low)) ^ ((total ^ column) & high)
    return (total ^ low ^ high).to_bytes(rows)
