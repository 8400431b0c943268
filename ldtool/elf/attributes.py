"""The encoding of a build attributes section, which ARM and RISC-V share.

After the letter A come subsections, each a length, a vendor's name and scopes. A scope is a tag, a length and
attributes, and only those of the whole file matter to a link. An attribute is a tag and then a number, a string, or
for one tag both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ldtool.diagnostics import LdtoolError
from ldtool.elf.leb128 import read_uleb, uleb

COMPATIBILITY = 32  # a flag, and the name of the toolchain that must handle the file
_WHOLE_FILE = 1

Value = int | bytes | tuple[int, bytes]


def odd_tags_are_text(tag: int) -> bool:
    """The rule for every tag that a vendor does not say otherwise of."""
    return tag % 2 == 1


def read_attributes(
    data: bytes, name: str, vendor: bytes, is_text: Callable[[int], bool] = odd_tags_are_text
) -> dict[int, Value]:
    """One vendor's attributes. `name` is the file's, for errors."""
    attributes: dict[int, Value] = {}
    if data[:1] != b"A":
        return attributes
    try:
        for _, subsection in _records(data[1:], 0):
            owner, _, scopes = subsection.partition(b"\0")
            for scope, contents in _records(scopes, 1) if owner == vendor else ():
                if scope[0] == _WHOLE_FILE:
                    attributes.update(_pairs(contents, is_text))
    except (IndexError, ValueError):
        raise LdtoolError(f"{name} is damaged: its build attributes are cut short") from None
    return attributes


def _records(data: bytes, tag_size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each record's tag and contents. Its length counts the whole record; zeros may pad the end."""
    offset, head = 0, tag_size + 4
    while length := int.from_bytes(data[offset + tag_size : offset + head], "little"):
        if length < head:
            raise ValueError
        yield data[offset : offset + tag_size], data[offset + head : offset + length]
        offset += length


def _pairs(data: bytes, is_text: Callable[[int], bool]) -> Iterator[tuple[int, Value]]:
    offset = 0
    while offset < len(data):
        tag, offset = read_uleb(data, offset)
        if not is_text(tag):
            number, offset = read_uleb(data, offset)
            if tag != COMPATIBILITY:
                yield tag, number
                continue
        end = data.index(0, offset)
        yield tag, (number, data[offset:end]) if tag == COMPATIBILITY else data[offset:end]
        offset = end + 1


def write_attributes(vendors: dict[bytes, dict[int, Value]]) -> bytes:
    """The section, with attributes in the order given. It is empty if there are none."""
    subsections = b""
    for vendor, attributes in vendors.items():
        if attributes:
            contents = b"".join(uleb(tag) + _encode(value) for tag, value in attributes.items())
            subsections += _record(b"", vendor + b"\0" + _record(bytes([_WHOLE_FILE]), contents))
    return subsections and b"A" + subsections


def _record(tag: bytes, contents: bytes) -> bytes:
    return tag + (len(tag) + 4 + len(contents)).to_bytes(4, "little") + contents


def _encode(value: Value) -> bytes:
    if isinstance(value, tuple):
        return _encode(value[0]) + _encode(value[1])
    return uleb(value) if isinstance(value, int) else value + b"\0"
