"""The process that holds a linker plugin, and speaks the plugin API to it. `plugin` starts it and gives it orders.

It runs as a script, with only the standard library. Each order is a marshalled tuple on standard input: a method's
name, then its arguments. Each answer is a marshalled (succeeded, result, messages) on standard output.
"""

from __future__ import annotations

import marshal
import os
import re
import sys
from collections.abc import Callable
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    byref,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
    cast,
    create_string_buffer,
    string_at,
)
from typing import Any

_OK, _NO_SYMBOLS, _BAD_HANDLE, _FAILED = range(4)
_FATAL = 3
_PREEMPTED_BY_OBJECT, _PREVAILING, _PREVAILING_EXPORTED = 4, 2, 9

_API_VERSION, _LINKER_OUTPUT, _OPTION, _OUTPUT_NAME, _GNU_LD_VERSION = 1, 3, 4, 15, 17

# ctypes has no variadic callbacks. Words are passed as if declared, except that Apple's arm64 puts them on the stack,
# where they look like the arguments that follow six unused registers.
_SKIPPED_REGISTERS = 6 if sys.platform == "darwin" and os.uname().machine == "arm64" else 0
_MESSAGE_WORDS = [c_size_t] * (_SKIPPED_REGISTERS + 6)


class _Offer(Structure):
    _fields_ = (("tag", c_int), ("value", c_void_p))


class _File(Structure):
    _fields_ = (("name", c_char_p), ("fd", c_int), ("offset", c_int64), ("size", c_int64), ("handle", c_void_p))


class _Symbol(Structure):
    _fields_ = (
        *(("name", c_char_p), ("version", c_char_p), ("kind", c_int), ("visibility", c_int), ("size", c_uint64)),
        *(("comdat_key", c_char_p), ("resolution", c_int)),
    )


def _format(template: bytes, words: list[int]) -> bytes:
    def convert(match: re.Match[bytes]) -> bytes:
        if match[2] == b"%" or not words:
            return match[2]
        word = words.pop(0)
        if match[2] == b"s":
            return string_at(word) if word else b"(null)"
        number = word if match[1] else c_int(word).value
        return (b"%x" if match[2] in b"xXp" else b"%d") % number

    return re.sub(rb"%[-#0-9]*([lzj]*)([%sdiuxXp])", convert, template)


class _Host:
    def __init__(self) -> None:
        # The plugin and the compilers that it runs must not touch the pipes.
        self._orders = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._kept: list[object] = []  # everything that the plugin has a pointer to
        self._hooks: dict[str, int] = {}
        self._messages: list[tuple[int, bytes]] = []
        self._files: dict[int, _File] = {}
        self._views: dict[int, Any] = {}
        self._symbols: list[tuple[bytes, int, int, int, bytes | None]] = []
        self._resolutions: dict[int, list[int]] = {}
        self._added: list[tuple[str, bytes]] = []

    def serve(self) -> None:
        try:
            while self._orders.peek(1):
                name, *arguments = marshal.load(self._orders)
                try:
                    self._answer(*getattr(self, name)(*arguments))
                except OSError as error:
                    self._messages.append((_FATAL, os.fsencode(str(error))))
                    self._answer(False, None)
        except (KeyboardInterrupt, BrokenPipeError):
            pass  # the linker is stopping, and says why
        finally:
            self._clean_up()

    def _answer(self, succeeded: bool, result: Any) -> None:
        self._answers.write(marshal.dumps((succeeded, result, self._messages)))
        self._answers.flush()
        self._messages = []

    def _call(self, hook: str, *arguments: Any) -> bool:
        return hook not in self._hooks or not CFUNCTYPE(c_int, *[c_void_p] * len(arguments))(self._hooks[hook])(
            *arguments
        )

    def _clean_up(self) -> None:
        self._hooks = {"cleaning": self._hooks["cleanup"]} if "cleanup" in self._hooks else {}  # only ever once
        self._call("cleaning")

    # Orders

    def load(
        self, path: str, options: list[bytes], output: bytes, kind: int, wrapped: list[bytes]
    ) -> tuple[bool, None]:
        library = CDLL(path)
        if not hasattr(library, "onload"):
            raise OSError("it has no onload function, so it is not a linker plugin")
        self._wrapped = (c_char_p * len(wrapped))(*wrapped)
        offers = [
            *self._services(),
            *((_API_VERSION, 1), (_GNU_LD_VERSION, 240), (_LINKER_OUTPUT, kind)),
            (_OUTPUT_NAME, self._keep(create_string_buffer(output))),
            *((_OPTION, self._keep(create_string_buffer(option))) for option in options),
            (0, 0),
        ]
        return not library.onload(
            c_void_p(self._keep((_Offer * len(offers))(*(_Offer(*offer) for offer in offers))))
        ), None

    def claim(self, handle: int, path: bytes, offset: int, size: int) -> tuple[bool, Any]:
        self._files[handle] = file = _File(path, -1, offset, size, handle)
        self._symbols, claimed = [], c_int(0)
        self._open(file)
        succeeded = self._call("claim", byref(file), byref(claimed))
        self._release(handle)
        if not claimed.value:
            self._views.pop(handle, None)
        return succeeded, self._symbols if claimed.value else None

    def compile(self, resolutions: dict[int, list[int]]) -> tuple[bool, Any]:
        self._resolutions = resolutions
        return self._call("all symbols read"), self._added

    # What the plugin may call

    def _keep(self, thing: Any) -> int:
        self._kept.append(thing)
        return cast(thing, c_void_p).value or 0

    def _services(self) -> list[tuple[int, int]]:
        def hook(name: str) -> Callable[[int], None]:
            return lambda address: self._hooks.update({name: address})

        def add(kind: str) -> Callable[[bytes], None]:
            return lambda name: self._added.append((kind, name))

        def resolve(version: int) -> Callable[..., int]:
            return lambda handle, count, symbols: self._resolve(version, handle, symbols[:count])

        symbols = (c_void_p, c_int, POINTER(_Symbol))
        services: dict[int, tuple[Any, ...]] = {  # by the API's tag: the function, then its arguments' types
            11: (self._message, c_int, c_char_p, *_MESSAGE_WORDS),  # first, for errors in what follows
            5: (hook("claim"), c_void_p),
            6: (hook("all symbols read"), c_void_p),
            7: (hook("cleanup"), c_void_p),
            8: (self._add_symbols, *symbols),
            9: (resolve(1), *symbols),
            25: (resolve(2), *symbols),
            28: (resolve(3), *symbols),
            10: (add("file"), c_char_p),
            14: (add("library"), c_char_p),
            16: (add("folder"), c_char_p),
            12: (self._lend_file, c_void_p, POINTER(_File)),
            13: (self._release, c_void_p),
            18: (self._lend_view, c_void_p, POINTER(c_void_p)),
            32: (self._lend_wrapped, POINTER(c_uint64), POINTER(c_void_p)),
        }
        return [(tag, self._callback(*service)) for tag, service in services.items()]

    def _callback(self, function: Callable[..., int | None], *types: Any) -> int:
        def guarded(*arguments: Any) -> int:
            try:
                return function(*arguments) or _OK
            except KeyError:
                return _BAD_HANDLE
            except OSError:
                return _FAILED

        return self._keep(CFUNCTYPE(c_int, *types)(guarded))

    def _message(self, level: int, template: bytes, *words: int) -> None:
        self._messages.append((level, _format(template, list(words[_SKIPPED_REGISTERS:]))))
        if level == _FATAL:  # the plugin counts on this call never returning
            try:
                self._clean_up()
                self._answer(False, None)
            finally:
                os._exit(1)

    def _add_symbols(self, _: int, count: int, symbols: Any) -> None:
        for symbol in symbols[:count]:
            name = symbol.name + (b"@" + symbol.version if symbol.version else b"")
            self._symbols.append((name, symbol.kind & 0xFF, symbol.visibility, symbol.size, symbol.comdat_key))

    def _resolve(self, version: int, handle: int, symbols: list[_Symbol]) -> int:
        if handle not in self._resolutions and version >= 3:
            return _NO_SYMBOLS
        resolutions = self._resolutions.get(handle, [_PREEMPTED_BY_OBJECT] * len(symbols))
        for symbol, resolution in zip(symbols, resolutions, strict=False):
            symbol.resolution = _PREVAILING if version == 1 and resolution == _PREVAILING_EXPORTED else resolution
        return _OK

    def _open(self, file: _File) -> None:
        if file.fd < 0:
            file.fd = os.open(file.name, os.O_RDONLY | getattr(os, "O_BINARY", 0))

    def _lend_file(self, handle: int, result: Any) -> None:
        self._open(self._files[handle])
        result[0] = self._files[handle]

    def _release(self, handle: int) -> None:
        file = self._files[handle]
        if file.fd >= 0:
            os.close(file.fd)
            file.fd = -1

    def _lend_view(self, handle: int, result: Any) -> None:
        if handle not in self._views:
            file = self._files[handle]
            self._views[handle] = create_string_buffer(file.size)
            with open(file.name, "rb") as stream:
                stream.seek(file.offset)
                stream.readinto(self._views[handle])
        result[0] = addressof(self._views[handle])

    def _lend_wrapped(self, count: Any, names: Any) -> None:
        count[0], names[0] = len(self._wrapped), addressof(self._wrapped)


if __name__ == "__main__":
    _Host().serve()
