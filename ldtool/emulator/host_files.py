"""The host's files, as semihosting sees them: those under one folder, or none."""

from __future__ import annotations

import errno
import os
from typing import BinaryIO

from ldtool.diagnostics import LdtoolError

MAX_BYTES_WRITTEN = 1 << 30
MAX_FILES_CREATED = 10_000


class HostFiles:
    """Every method raises OSError for what the firmware may not do."""

    def __init__(self, folder: str | None) -> None:
        if folder is not None and not os.path.isdir(folder):
            raise LdtoolError(f"{folder} is not a folder, so the firmware cannot have its files there")
        self._root = None if folder is None else os.path.realpath(folder)
        self._written = self._created = 0

    def _resolve(self, name: bytes) -> str:
        """The file's real path: neither `..` nor a link leads out of the folder."""
        if self._root is not None and b"\0" not in name:
            path = os.path.realpath(os.path.join(self._root, os.fsdecode(name)))
            is_plain = os.path.isfile(path) or not os.path.lexists(path)
            if is_plain and path.startswith(os.path.join(self._root, "")):
                return path
        raise OSError(errno.EACCES, "outside the host folder")

    def open(self, name: bytes, mode: str) -> BinaryIO:
        path = self._resolve(name)
        self._created += mode[0] != "r" and not os.path.exists(path)
        if self._created > MAX_FILES_CREATED:
            raise OSError(errno.ENOSPC, "too many files")
        return open(path, mode, buffering=0)  # type: ignore[return-value]

    def write(self, file: BinaryIO, data: bytes) -> int:
        self._written += len(data)
        if max(self._written, file.tell() + len(data)) > MAX_BYTES_WRITTEN:
            raise OSError(errno.ENOSPC, "too much written")
        return file.write(data)

    def remove(self, name: bytes) -> None:
        os.remove(self._resolve(name))

    def rename(self, old: bytes, new: bytes) -> None:
        os.replace(self._resolve(old), self._resolve(new))
