"""C++ and Rust symbols as their authors wrote them.

GNU's C++ runtime holds the demangler that GNU ld uses, so where it is installed the spelling is GNU's to the letter.
Elsewhere, and for Rust's v0 scheme, LLVM's serves; it writes `>>` for `> >`, and differs in a few rarer ways.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

_GNU_RUNTIME = "libstdc++.so.6"
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


def demangle(name: str) -> str:
    """A name that is not mangled, or not correctly, comes back as it is."""
    if not name.startswith(("_Z", "_R")) or not name.isascii():
        return name
    stem, at, version = name.partition("@")
    if stem[1] == "R":
        text = _with_llvm(stem)
    elif "17h" in stem and (path := re.fullmatch(r"(_ZN.+)17h[0-9a-f]{16}E(\..*)?", stem)):
        text = _unescape_rust(_for_cpp()(path[1] + "E") or "")
    else:
        text = _for_cpp()(stem)
    return (text or stem) + at + version


def _unescape_rust(path: str) -> str:
    """Rust's older scheme is a C++ name with a hash at its end, and escapes for punctuation."""

    def character(match: re.Match[str]) -> str:
        return chr(int(match[2], 16)) if match[2] else _RUST_ESCAPES.get(match[1], match[0])

    path = re.sub(r"(^|::)_\$", r"\1$", path).replace("..", "::")
    return re.sub(r"\$(?:([A-Z]+)|u([2-7][0-9a-f]))\$", character, path)


def _with_llvm(name: str) -> str | None:
    import pycxxfilt

    try:
        return pycxxfilt.demangle(name)
    except ValueError:
        return None


@cache
def _for_cpp() -> Callable[[str], str | None]:
    import ctypes

    try:
        runtime = ctypes.CDLL(_GNU_RUNTIME)
    except OSError:
        return _with_llvm
    convert, free = runtime["__cxa_demangle"], runtime["free"]
    convert.restype, free.restype = ctypes.c_void_p, None
    free.argtypes = [ctypes.c_void_p]

    def with_gnu(name: str) -> str | None:
        pointer = convert(name.encode(), None, None, None)
        text = ctypes.string_at(pointer).decode() if pointer else None
        free(pointer)
        return text

    return with_gnu
