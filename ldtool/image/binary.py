"""Raw images: byte N of the file belongs N bytes after the lowest load address."""

from __future__ import annotations

from typing import BinaryIO

from ldtool.image.sparse import Piece

_ZEROS = bytes(1 << 16)


def write(file: BinaryIO, pieces: list[Piece], start: int) -> None:
    """`pieces` are in order and do not overlap. Gaps become holes, which take no space on most file systems."""
    position = start
    for address, data in pieces:
        if address - position > len(_ZEROS) and file.seekable():
            file.seek(address - start)
        else:
            for offset in range(position, address, len(_ZEROS)):
                file.write(_ZEROS[: address - offset])
        file.write(data)
        position = address + len(data)
