"""Reading inputs and replacing outputs, with the system's errors turned into ours."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ldtool.diagnostics import LdtoolError


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise LdtoolError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: str) -> str:
    """The text of a file, less any BOM. Bytes that are not UTF-8, as in old comments, are carried along."""
    return read_bytes(path).decode("utf-8-sig", "surrogateescape")


@contextmanager
def replacing(path: str, executable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. A device or pipe is written in place."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:
                yield device
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".ldtool-{os.urandom(6).hex()}")
        mode = 0o777 if executable else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise LdtoolError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: str, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "surrogateescape"))


def data_folder(name: str) -> str:
    """Where `grammars` or `boards` is: inside an installed package, or beside a checked-out one."""
    package = os.path.dirname(__file__)
    installed = os.path.join(package, "data", name)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), name)


def cache_folder() -> str:
    """Where ldtool keeps what it can make again. The folder may not exist."""
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.environ.get("LDTOOL_CACHE") or os.path.join(home, "ldtool")
