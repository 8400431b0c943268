"""A folder for gcc's -B option, holding an `ld` that is this installation of ldtool."""

from __future__ import annotations

import hashlib
import os
import shlex
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import suppress

import ldtool
from ldtool import files
from ldtool.diagnostics import LdtoolError

_NAMES = ("ld", "ld.bfd")  # gcc looks for the second after -fuse-ld=bfd
_LONGEST_INTERPRETER = 120  # that every kernel reads from a #! line


def ld_dir() -> str:
    """Makes the folder if need be. Its name follows from its contents, so installations never share one."""
    program = _program()
    for home in _homes():
        folder = os.path.abspath(os.path.join(home, f"ld-{hashlib.sha256(program).hexdigest()[:12]}"))
        with suppress(OSError, LdtoolError):
            if all(_provide(os.path.join(folder, name + ".exe" * (os.name == "nt")), program) for name in _NAMES):
                return folder
    raise LdtoolError("there is no folder that can hold an `ld`", help="set LDTOOL_CACHE to one that can be written")


def _homes() -> Iterator[str]:
    """The most lasting first: build files keep the path, and if it goes gcc quietly uses GNU ld."""
    if sys.prefix != sys.base_prefix:
        yield os.path.join(sys.prefix, "libexec", "ldtool")
    yield files.cache_folder()
    with suppress(OSError):
        yield tempfile.mkdtemp(prefix="ldtool-")


def _provide(path: str, program: bytes) -> bool:
    if not (os.access(path, os.X_OK) and files.read_bytes(path) == program):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with files.replacing(path, executable=True) as file:
            file.write(program)
    return os.access(path, os.X_OK)


def _program() -> bytes:
    if os.name == "nt":
        return files.read_bytes(os.path.join(sysconfig.get_path("scripts"), "ld.ldtool.exe"))
    home = os.path.dirname(os.path.dirname(os.path.abspath(ldtool.__file__)))
    code = (
        f"import sys\nif {home!a} not in sys.path:\n    sys.path.insert(0, {home!a})\n"
        "from ldtool.cli.main import main_as_ld\nmain_as_ld()\n"
    )
    python = sys.executable
    if python.isascii() and len(python) <= _LONGEST_INTERPRETER and len(python.split()) == 1:
        return f"#!{python}\n{code}".encode()
    return os.fsencode(f'#!/bin/sh\nexec {shlex.quote(python)} -P -c {shlex.quote(code)} "$@"\n')
