"""Grammars, and parsed scripts in a form that can be kept on disk."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar
from zlib import crc32

from ldtool import files
from ldtool.cache import edition_of, kept
from ldtool.diagnostics import Finding, Span
from ldtool.script import syntax

_Value = TypeVar("_Value")
_MAKERS = ("builder.py", "cache.py", "lalr.py", "parser.py", "scanner.py", "syntax.py", "tables.py")


@cache
def grammar(name: str = "gnu_script") -> str:
    return files.read_text(os.path.join(files.data_folder("grammars"), name + ".lark"))


@cache
def _edition() -> str:
    makers = (os.path.join(os.path.dirname(__file__), name) for name in _MAKERS)
    return f"{edition_of(*makers)} {crc32(grammar().encode())}"


def remembered(kind: str, text: str, make: Callable[[], _Value]) -> _Value:
    return kept(f"scripts/{kind}", _edition(), text, make)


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
