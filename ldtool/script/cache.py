"""What parsing makes, kept on disk.

An entry holds its whole key and a checksum, so a collision or a damaged file is only a miss, and so is a folder that
cannot be written. There is a fixed number of slots, which bounds the folder with no cleaning up.
"""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar
from zlib import crc32

from ldtool import __version__, files
from ldtool.diagnostics import Finding, LdtoolError, Span
from ldtool.script import syntax

_Value = TypeVar("_Value")
_SLOTS = 4096
_MAKERS = ("builder.py", "cache.py", "lalr.py", "parser.py", "scanner.py", "syntax.py", "tables.py")


@cache
def grammar(name: str = "gnu_script") -> str:
    return files.read_text(os.path.join(files.data_folder("grammars"), name + ".lark"))


@cache
def _edition() -> bytes:
    """Changes with the grammar or the code, even between releases."""
    stamps = []
    for name in _MAKERS:
        with suppress(OSError):
            status = os.stat(os.path.join(os.path.dirname(__file__), name))
            stamps.append((status.st_size, status.st_mtime_ns))
    return f"{__version__} {marshal.version} {crc32(grammar().encode())} {stamps}".encode()


def remembered(kind: str, text: str, make: Callable[[], _Value]) -> _Value:
    """What `make` returns for this text, which must be plain data that marshal can store."""
    key = b"\n".join([_edition(), kind.encode(), text.encode("utf-8", "surrogatepass")])
    path = os.path.join(files.cache_folder(), "scripts", f"{kind}-{crc32(key) % _SLOTS:03x}")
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


# A tree is stored as rows, children first: the node's class, its fields, and which of those are numbers of other rows.
# Row 0 stands for the file's path, so that one entry serves every copy of a script.
Rows = list[tuple[str, list[Any], tuple[int, ...]]]
_CLASSES: dict[str, Any] = {**vars(syntax), "tuple": tuple, "Span": Span, "Finding": Finding}


def flatten(tree: tuple[Any, ...]) -> Rows:
    nodes = [tree]
    for node in nodes:
        nodes += [field for field in node if isinstance(field, tuple) and field]
    rows: Rows = []
    numbers: dict[int, int] = {}
    for node in reversed(nodes):
        fields = list(node)
        links = [index for index, field in enumerate(node) if isinstance(field, tuple) and field]
        for index in links:
            fields[index] = numbers[id(node[index])]
        if type(node) is Span:
            fields[0], links = 0, [0]
        rows.append((type(node).__name__, fields, tuple(links)))
        numbers[id(node)] = len(rows)
    return rows


def rebuild(rows: Rows, path: str) -> Any:
    """The tree that was flattened. The rows are used up."""
    nodes: list[Any] = [path]
    new = tuple.__new__
    for name, fields, links in rows:
        for index in links:
            fields[index] = nodes[fields[index]]
        nodes.append(new(_CLASSES[name], fields))
    return nodes[-1]
