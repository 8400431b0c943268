"""What parsing makes, kept on disk.

An entry holds its whole key and a checksum, so a collision or a damaged file is only a miss, and so is a folder that
cannot be written. There is a fixed number of slots, which bounds the folder with no cleaning up.
"""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from zlib import crc32

from ldtool import __version__, files
from ldtool.diagnostics import LdtoolError

_Value = TypeVar("_Value")
_SLOTS = 4096


def edition_of(*makers: str) -> str:
    """Changes with any of these files, even between releases."""
    stamps = []
    for path in makers:
        with suppress(OSError):
            status = os.stat(path)
            stamps.append((status.st_size, status.st_mtime_ns))
    return f"{__version__} {marshal.version} {stamps}"


def kept(kind: str, edition: str, text: str, make: Callable[[], _Value]) -> _Value:
    """What `make` returns for this text, which must be plain data that marshal can store. `kind` is FOLDER/NAME."""
    key = f"{edition}\n{kind}\n{text}".encode("utf-8", "surrogatepass")
    path = os.path.join(files.cache_folder(), f"{kind}-{crc32(key) % _SLOTS:03x}")
    with suppress(LdtoolError):
        entry = files.read_bytes(path)
        if entry[:4] == _checksum(entry[4:]):
            stored_key, stored = marshal.loads(entry[4:])
            if stored_key == key:
                return stored  # type: ignore[no-any-return]
    value = make()
    with suppress(LdtoolError, OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        entry = marshal.dumps((key, value))  # type: ignore[arg-type]
        with files.replacing(path) as file:
            file.write(_checksum(entry) + entry)
    return value


def _checksum(data: bytes) -> bytes:
    return crc32(data, 1).to_bytes(4, "little")
