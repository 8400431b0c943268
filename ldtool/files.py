"""Reading inputs and replacing outputs, with the system's errors turned into ours."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

from ldtool.diagnostics import LdtoolError

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same without its enums, which take a millisecond to make

MAX_FILE_SIZE = 1 << 32
MAX_STREAM_SIZE = 256 << 20  # of a pipe or device, which may never end
MAX_TEXT_SIZE = 64 << 20

_drafts: set[str] = set()


def read_bytes(path: str, limit: int = MAX_FILE_SIZE) -> bytes:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            limit = limit if size else min(limit, MAX_STREAM_SIZE)
            data = b"" if size > limit else file.read(-1 if size else limit + 1)
    except OSError as error:
        raise LdtoolError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise LdtoolError(f"cannot read {path!a}: no file can have that name") from None
    if max(size, len(data)) > limit:
        raise LdtoolError(f"{path} is too large: the limit is {limit >> 20:,} MB")
    return data


def read_text(path: str) -> str:
    """The text of a file, less any BOM. Bytes that are not UTF-8, as in old comments, are carried along."""
    data = read_bytes(path, MAX_TEXT_SIZE)
    refuse_utf16(path, data)
    return data.decode("utf-8-sig", "surrogateescape")


def refuse_utf16(path: str, data: bytes) -> None:
    """It is what `>` writes in Windows PowerShell."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise LdtoolError(f"{path} is saved as UTF-16", help="save it as UTF-8 or ASCII")


@contextmanager
def replacing(path: str, executable: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well. A device or pipe is written in place."""
    if "\0" in path:
        raise LdtoolError(f"cannot write {path!a}: no file can have that name")
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:
                yield device
            return
        target = os.path.realpath(path)
        mode = 0o777 if executable else 0o666
        with _draft_beside(target) as draft:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
            os.replace(draft, target)
    except OSError as error:
        raise LdtoolError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _draft_beside(target: str) -> Iterator[str]:
    """A name that no file has once the block ends, even if a signal ends the process."""

    def clear_up(number: int, _: object) -> None:
        for path in _drafts:
            with suppress(OSError):
                os.unlink(path)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    # Only while a draft exists: a handler must wait for compiled code to return, and the default need not.
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handled = []
    with suppress(ValueError):  # only the main thread may set a handler
        for number in fatal:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, clear_up)
                handled.append(number)
    draft = os.path.join(os.path.dirname(target), f".ldtool-{os.urandom(6).hex()}")
    try:
        _drafts.add(draft)
        yield draft
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        _drafts.discard(draft)
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def write_text(path: str, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "surrogateescape"))


def identity(path: str) -> object:
    """Equal for any two names of one file, and None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if status.st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))  # some of Windows' network drives do not number their files


def is_same_file(path: str, other: str) -> bool:
    return (found := identity(path)) is not None and found == identity(other)


def data_folder(name: str) -> str:
    """Where `grammars` or `boards` is: inside an installed package, or beside a checked-out one."""
    package = os.path.dirname(__file__)
    installed = os.path.join(package, "data", name)
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(package), name)


def cache_folder() -> str:
    """Where ldtool keeps what it can make again. The folder may not exist."""
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.environ.get("LDTOOL_CACHE") or os.path.join(home, "ldtool")
