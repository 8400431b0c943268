"""The host's files, as semihosting sees them: those under one folder, or none."""

from __future__ import annotations

import errno
import os
import sys
from typing import BinaryIO

from ldtool.diagnostics import LdtoolError

MAX_BYTES_WRITTEN = 1 << 30
MAX_FILES_CREATED = 10_000
MAX_NAME_LENGTH = 4096


class HostFiles:
    """Every method raises OSError for what the firmware may not do."""

    def __init__(self, folder: str | None) -> None:
        if folder is not None and not os.path.isdir(folder):
            raise LdtoolError(f"{folder} is not a folder, so the firmware cannot have its files there")
        self._root = None if folder is None else os.path.realpath(folder)
        self._written = self._created = 0

    def _resolve(self, name: bytes) -> str:
        """The file's real path: neither `..` nor a link leads out of the folder."""
        if self._root is not None and b"\0" not in name and len(name) <= MAX_NAME_LENGTH:
            path = os.path.join(self._root, name.decode(sys.getfilesystemencoding(), "surrogateescape"))
            if os.path.splitdrive(path)[0] == os.path.splitdrive(self._root)[0]:  # resolving a share would contact it
                path = os.path.realpath(path)
                is_plain = os.path.isfile(path) or not os.path.lexists(path)
                is_resolved = os.path.realpath(path) == path  # realpath stops following links at a loop
                if is_plain and is_resolved and path.startswith(os.path.join(self._root, "")):
                    return path
        raise OSError(errno.EACCES, "outside the host folder")

    def open(self, name: bytes, mode: str) -> BinaryIO:
        path = self._resolve(name)
        self._created += mode[0] != "r" and not os.path.exists(path)
        if self._created > MAX_FILES_CREATED:
            raise OSError(errno.ENOSPC, "too many files")
        return open(path, mode, buffering=0)  # type: ignore[return-value]

    def write(self, file: BinaryIO, data: bytes) -> int:
        """A hole counts as written, since not every file system leaves it out."""
        cost = len(data) + max(file.tell() - os.fstat(file.fileno()).st_size, 0)
        if self._written + cost > MAX_BYTES_WRITTEN:
            raise OSError(errno.ENOSPC, "too much written")
        self._written += cost
        return file.write(data)

    def remove(self, name: bytes) -> None:
        os.remove(self._resolve(name))

    def rename(self, old: bytes, new: bytes) -> None:
        os.replace(self._resolve(old), self._resolve(new))
