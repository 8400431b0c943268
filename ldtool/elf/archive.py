"""Reading `ar` archives, ordinary and thin, with GNU or BSD member names."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from struct import unpack_from
from typing import Final

from ldtool.diagnostics import LdtoolError
from ldtool.files import read_bytes

_MAGIC: Final = b"!<arch>\n"
_THIN_MAGIC: Final = b"!<thin>\n"
_HEADER_SIZE: Final = 60
_INDEX_WORDS: Final = {"/": "I", "/SYM64/": "Q"}
_MAX_NESTING: Final = 16


class Member:
    def __init__(self, name: str, data: memoryview, path: str, offset: int) -> None:
        self.name = name
        self.data = data
        self.path = path  # the file that holds the data, which for a thin archive is not the archive
        self.offset = offset


class _Header:
    def __init__(self, name: str, start: int, size: int) -> None:
        self.name = name
        self.start = start
        self.size = size


def is_archive(data: bytes | memoryview) -> bool:
    return data[:8] in (_MAGIC, _THIN_MAGIC)


class Archive:
    """A member is known by its position, the offset of its header."""

    def __init__(self, path: str, data: bytes | memoryview, nesting: int = 0) -> None:
        self.path = path
        self.data = memoryview(data)
        self.is_thin = data[:8] == _THIN_MAGIC
        self.has_index = False
        self.index_names: list[str] = []
        self.index_positions: tuple[int, ...] = ()
        self._nesting = nesting
        self._long_names = b""
        self._nested: dict[str, Archive] = {}
        position = len(_MAGIC)
        while position < len(self.data):
            header = self._header(position)
            if header.name in _INDEX_WORDS:
                self._read_index(self._body(header), _INDEX_WORDS[header.name])
            elif header.name.startswith("__.SYMDEF"):
                self._read_bsd_index(self._body(header))
            elif header.name == "//":
                self._long_names = bytes(self._body(header))
            else:
                break
            position = _even(header.start + header.size)
        self.first_position = position

    @property
    def is_empty(self) -> bool:
        return self.first_position >= len(self.data)

    def positions(self) -> Iterator[int]:
        position = self.first_position
        while position < len(self.data):
            yield position
            header = self._header(position)
            position = _even(header.start + (0 if self.is_thin else header.size))

    def member(self, position: int) -> Member:
        header = self._header(position)
        name, nested_position = self._full_name(header.name)
        if not self.is_thin:
            return Member(name, self._body(header), self.path, header.start)
        path = os.path.join(os.path.dirname(self.path), name)
        if not nested_position:
            return Member(path, memoryview(read_bytes(path)), path, 0)
        if self._nesting >= _MAX_NESTING:
            raise self._damaged(f"thin archives are nested more than {_MAX_NESTING} deep")
        if path not in self._nested:
            self._nested[path] = Archive(path, read_bytes(path), self._nesting + 1)
        return self._nested[path].member(nested_position)

    def _damaged(self, cause: str) -> LdtoolError:
        return LdtoolError(f"{self.path} is damaged: {cause}")

    def _header(self, position: int) -> _Header:
        raw = self.data[position : position + _HEADER_SIZE].tobytes()
        if raw[58:] != b"`\n" or not raw[48:58].strip().isdigit():
            raise self._damaged(f"there is no member header at offset {position:#x}")
        name, start, size = raw[:16].rstrip(), position + _HEADER_SIZE, int(raw[48:58])
        if name.startswith(b"#1/") and name[3:].isdigit():
            length = min(int(name[3:]), size)
            name, start, size = bytes(self.data[start : start + length]).rstrip(b"\0"), start + length, size - length
        return _Header(_file_name(name), start, size)

    def _body(self, header: _Header) -> memoryview:
        if header.start + header.size > len(self.data):
            raise self._damaged(f"the member at offset {header.start:#x} runs past the end of the file")
        return self.data[header.start : header.start + header.size]

    def _full_name(self, name: str) -> tuple[str, int]:
        """A member's name and, if it is itself in another archive, its position there."""
        offset, _, nested = name[1:].partition(" ")[0].partition(":")
        if not (name.startswith("/") and offset.isdecimal()):
            return name.removesuffix("/"), 0
        end = self._long_names.find(b"\n", int(offset))
        if end < 0 or 0 in self._long_names[int(offset) : end]:
            raise self._damaged(f"the member name {name} lies outside the name table")
        full_name = _file_name(self._long_names[int(offset) : end]).removesuffix("/")
        return full_name, int(nested) if nested.isdecimal() else 0

    def _read_index(self, body: memoryview, word: str) -> None:
        size = 4 if word == "I" else 8
        count = int.from_bytes(body[:size], "big")
        names = str(body[size * (count + 1) :], "utf-8", "surrogateescape").split("\0")[:count]
        if size * (count + 1) > len(body) or len(names) < count:
            raise self._damaged("its symbol index is cut short")
        self.has_index, self.index_names = True, names
        self.index_positions = unpack_from(f">{count}{word}", body, size)

    def _read_bsd_index(self, body: memoryview) -> None:
        size = int.from_bytes(body[:4], "little")
        if size % 8 or size + 8 > len(body):
            raise self._damaged("its symbol index is cut short")
        words, names = unpack_from(f"<{size // 4}I", body, 4), bytes(body[size + 8 :]) + b"\0"
        self.has_index, self.index_positions = True, words[1::2]
        self.index_names = [names[at : names.find(0, at)].decode("utf-8", "surrogateescape") for at in words[::2]]


def _file_name(name: bytes) -> str:
    return name.decode(sys.getfilesystemencoding(), "surrogateescape")  # unlike fsdecode on Windows, it never fails


def _even(position: int) -> int:
    return position + (position & 1)
