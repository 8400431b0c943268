"""LEB128: seven bits a byte, lowest first. Reading past the end of the data raises IndexError."""

from __future__ import annotations

_MOST_BITS = 70  # padding beyond this is skipped, so that a damaged number costs no more than its length


def read_uleb(data: bytes | bytearray | memoryview, offset: int) -> tuple[int, int]:
    """The value, and the offset after it."""
    value = shift = 0
    while True:
        byte = data[offset]
        offset += 1
        if shift < _MOST_BITS:
            value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, offset
        shift += 7


def read_sleb(data: bytes | bytearray | memoryview, offset: int) -> tuple[int, int]:
    value, end = read_uleb(data, offset)
    bits = min(7 * (end - offset), _MOST_BITS)
    return value - (value >> (bits - 1) << bits), end


def uleb(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
