"""Link-time optimisation, through the compiler's own linker plugin.

A plugin is a shared library that keeps its state in globals, can serve only one link, and expects a fatal message to
end the process. So it gets a process of its own, `plugin_host`, and a crash in it is just another error here.
"""

from __future__ import annotations

import marshal
import os
import subprocess
import sys
from contextlib import suppress
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from ldtool.diagnostics import Finding, LdtoolError

_OUTPUT_KINDS = {"relocatable": 0, "executable": 1, "pie": 3}
_SYMBOL_KINDS = ("defined", "weak defined", "undefined", "weak undefined", "common")
_VISIBILITIES = (0, 3, 1, 2)  # ELF's numbers for the API's default, protected, internal and hidden
_SEVERITIES = {0: "note", 1: "warning"}


class Resolution(IntEnum):
    """What became of a symbol. "IR" is the compiler's bitcode, and "REG" an ordinary object."""

    UNKNOWN = 0
    UNDEF = 1
    PREVAILING_DEF = 2
    PREVAILING_DEF_IRONLY = 3
    PREEMPTED_REG = 4
    PREEMPTED_IR = 5
    RESOLVED_IR = 6
    RESOLVED_EXEC = 7
    RESOLVED_DYN = 8
    PREVAILING_DEF_IRONLY_EXP = 9


class PluginSymbol(NamedTuple):
    name: str
    kind: str  # "defined", "weak defined", "undefined", "weak undefined" or "common"
    visibility: int  # STV_*
    size: int  # LLVM gives 0, even for a common symbol
    comdat_key: str  # "" if it is in no group


class Claim:
    """A file that the plugin will compile."""

    __slots__ = ("handle", "symbols")

    def __init__(self, handle: int, symbols: list[PluginSymbol]) -> None:
        self.handle = handle
        self.symbols = symbols


class Compiled(NamedTuple):
    files: list[tuple[str, str]]  # "file" and a path, or "library" and what follows -l. They last until `close`.
    search_paths: list[str]


class Plugin:
    """Errors are raised, with the plugin closed. Its warnings and notes gather in `findings`."""

    def __init__(
        self,
        path: str,
        plugin_options: list[str],
        output_name: str,
        output_kind: Literal["executable", "relocatable", "pie"],
        wrapped: list[str],
    ) -> None:
        self.findings: list[Finding] = []
        self._path = path
        self._handles = 0
        host = os.path.join(os.path.dirname(__file__), "plugin_host.py")
        # Descriptors stay open so that the compiler can reach make's job server.
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", host], stdin=subprocess.PIPE, stdout=subprocess.PIPE, close_fds=False
        )
        # These ask for libraries to be searched again, which GNU ld does anyway, in an order of its own.
        options = [option for option in plugin_options if not option.startswith(("-pass-through=", "--pass-through="))]
        self._order(
            "be loaded",
            "load",
            path,
            [os.fsencode(option) for option in options],
            os.fsencode(output_name),
            _OUTPUT_KINDS[output_kind],
            [name.encode("utf-8", "surrogateescape") for name in wrapped],
        )

    def claim(self, path: str, offset: int, size: int) -> Claim | None:
        """Offers the plugin a file, or a member of an archive."""
        self._handles += 1
        rows = self._order(f"read {path}", "claim", self._handles, os.fsencode(path), offset, size)
        if rows is None:
            return None
        symbols = [
            PluginSymbol(_text(name), _SYMBOL_KINDS[kind], _VISIBILITIES[visibility], size, _text(key or b""))
            for name, kind, visibility, size, key in rows
        ]
        return Claim(self._handles, symbols)

    def compile(self, resolutions: dict[Claim, list[Resolution]]) -> Compiled:
        """Takes a resolution for each symbol of each claim that is in the link."""
        numbers = {claim.handle: [int(each) for each in resolved] for claim, resolved in resolutions.items()}
        added = [(kind, os.fsdecode(name)) for kind, name in self._order("compile the program", "compile", numbers)]
        return Compiled(
            [(kind, name) for kind, name in added if kind != "folder"],
            [name for kind, name in added if kind == "folder"],
        )

    def close(self) -> None:
        """Lets the plugin delete its temporary files. It may be called again."""
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):
            self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()

    def _order(self, purpose: str, *order: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(marshal.dumps(order))
            self._process.stdin.flush()
            succeeded, result, messages = marshal.load(self._process.stdout)
        except (OSError, EOFError):
            self.close()
            succeeded, result, messages = False, None, [(3, b"it stopped with status %d" % self._process.returncode)]
        errors = [_text(text) for level, text in messages if level not in _SEVERITIES]
        self.findings += [
            Finding(_text(text), severity=_SEVERITIES[level]) for level, text in messages if level in _SEVERITIES
        ]
        if errors or not succeeded:
            self.close()
            raise LdtoolError(f"the plugin {self._path} could not {purpose}", *errors)
        return result


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")
