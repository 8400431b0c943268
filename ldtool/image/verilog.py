"""The hexadecimal memory files that Verilog's $readmemh loads: `@address` lines, which count words, and words."""

from __future__ import annotations

from binascii import hexlify, unhexlify
from collections.abc import Iterator

from ldtool.diagnostics import LdtoolError, Span
from ldtool.image import records
from ldtool.image.sparse import Bytes, Contents, Piece, reversed_words

WIDTHS = (1, 2, 4, 8, 16)
_LINE = 16
_BATCH = 0x20000


def read(path: str, data: bytes) -> Contents:
    """The file does not state its words' width or order: they are taken as little-endian, as wide as the widest."""
    runs: list[tuple[int, bytearray]] = [(0, bytearray())]
    places = [1]
    width = 1
    for number, line in records.numbered_lines(data):
        for word in line.partition("//")[0].split():
            try:
                if word[0] == "@":
                    runs.append((int.from_bytes(unhexlify(word[1:].zfill(16))), bytearray()))
                    places.append(number)
                else:
                    runs[-1][1].extend(unhexlify(word)[::-1])
                    width = max(width, len(word) // 2)
            except ValueError:
                raise records.damaged(path, number, line, "it is not an @address or hexadecimal words") from None
    pieces: list[Piece] = [(address * width, block) for address, block in runs]
    for (address, block), number in zip(pieces, places, strict=True):
        if address + len(block) > 1 << 64:
            raise LdtoolError(f"{path} has an address that does not fit in 64 bits", span=Span(path, number))
    records.refuse_conflicts(path, pieces, places)
    return Contents(pieces)


def write(pieces: list[Piece], width: int, little_endian: bool) -> Iterator[bytes]:
    for address, data in pieces:
        if address % width:
            raise LdtoolError(f"the bytes at {address:#010x} do not start on a word of --verilog-data-width {width}")
        yield b"@%0*X\r\n" % (16 if address // width >> 32 else 8, address // width)
        for start in range(0, len(data), _BATCH):
            yield _lines(data[start : start + _BATCH], width, little_endian)


def _lines(data: Bytes, width: int, little_endian: bool) -> bytes:
    text = hexlify(reversed_words(data, width) if little_endian else data, b" ", -width).upper()
    stride = _LINE * 2 + _LINE // width
    kept = stride - 1
    if width > 1 and not little_endian:  # GNU objcopy then leaves a space after every whole word
        text += b"" if len(data) % width else b" "
        kept = stride
    return b"\r\n".join([text[start : start + kept] for start in range(0, len(text), stride)]) + b"\r\n"
