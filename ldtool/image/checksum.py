"""The checksums that can be stored in an image, and how one is asked for: PLACE=ALGORITHM[:START..END][:fill=BYTE].

The parts are divided by colons because gcc's -Wl splits its argument at commas.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.image.numbers import parse_plain_number
from ldtool.image.sparse import reversed_words

ERASED = 0xFF


def _crc32(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _stm32_crc(data: bytes) -> bytes:
    """The STM32's CRC unit has zlib's polynomial, but takes each word from its top bit, and inverts nothing."""
    mirrored_bytes = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
    crc = zlib.crc32(reversed_words(data, 4).translate(mirrored_bytes)) ^ 0xFFFFFFFF
    return crc.to_bytes(4, "big").translate(mirrored_bytes)


def _sha256(data: bytes) -> bytes:
    import hashlib

    return hashlib.sha256(data).digest()


def _lpc_sum(data: bytes) -> bytes:
    """The word that makes the first eight vectors add up to zero, without which the boot ROM starts nothing."""
    return struct.pack("<I", -sum(word for (word,) in struct.iter_unpack("<I", data)) & 0xFFFFFFFF)


class Algorithm(NamedTuple):
    compute: Callable[[bytes], bytes]
    size: int  # of its result
    word: int = 1  # it takes whole words of this size


ALGORITHMS = {
    "crc32": Algorithm(_crc32, 4),
    "stm32": Algorithm(_stm32_crc, 4, word=4),
    "sha256": Algorithm(_sha256, 32),
    "lpc": Algorithm(_lpc_sum, 4, word=4),
}


class Place(NamedTuple):
    """A load address: that of `symbol` plus `offset`, or with no symbol just `offset`."""

    symbol: str
    offset: int = 0


class ChecksumRequest(NamedTuple):
    text: str  # as the user wrote it
    place: Place
    algorithm: str
    start: Place | None = None  # by default, the image's first byte
    end: Place | None = None  # the first byte not covered; by default, `place`
    fill: int = ERASED

    @property
    def symbols(self) -> list[str]:
        """The symbols that it names, which a link must keep."""
        return [place.symbol for place in (self.place, self.start, self.end) if place and place.symbol]

    def error(self, cause: str, help: str = "") -> LdtoolError:
        return LdtoolError(f"--checksum {self.text}: {cause}", help=help)


def parse_checksum(text: str) -> ChecksumRequest:
    place, _, rest = text.partition("=")
    name, *settings = rest.split(":")
    request = ChecksumRequest(text, Place(""), name.lower().replace("-", ""))
    form = f"write SYMBOL=ALGORITHM[:START..END][:fill=BYTE], where ALGORITHM is one of {', '.join(ALGORITHMS)}"
    if not place or not name:
        raise request.error("it needs a symbol and an algorithm", form)
    if request.algorithm not in ALGORITHMS:
        raise request.error(f"unknown algorithm {name}", did_you_mean(name, ALGORITHMS, 0.7) or form)
    try:
        request = request._replace(place=_parse_place(place))
        for setting in settings:
            request = _with_setting(request, setting)
    except LdtoolError as error:
        raise request.error(error.findings[0].message, form) from None
    return request


def _with_setting(request: ChecksumRequest, setting: str) -> ChecksumRequest:
    if setting.startswith("fill="):
        fill = parse_plain_number(setting.removeprefix("fill="))
        if not 0 <= fill <= 0xFF:
            raise LdtoolError(f"{setting} is not a byte")
        return request._replace(fill=fill)
    start, dots, end = setting.partition("..")
    if not dots:
        raise LdtoolError(f"'{setting}' is neither a range nor a fill")
    if request.start or request.end:
        raise LdtoolError("it has more than one range")
    return request._replace(start=_parse_place(start) if start else None, end=_parse_place(end) if end else None)


def _parse_place(text: str) -> Place:
    base, sign, offset = text.partition("+" if "+" in text else "-")
    change = parse_plain_number(sign + offset) if sign else 0
    if not base:
        raise LdtoolError(f"{text} does not start with a symbol or an address")
    return Place("", parse_plain_number(base) + change) if base[0].isdigit() else Place(base, change)
