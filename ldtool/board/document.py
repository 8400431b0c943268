"""A YAML file as a tree of text that remembers its lines.

YAML's own typing would read 0x2000_0000, 010 and 3:2 in surprising ways, so every scalar stays text until the reader
knows what it stands for. Importing PyYAML takes longer than a short boot, so trees are cached by content.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from ldtool.board import quantities
from ldtool.cache import edition_of, kept
from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.files import read_text

MAX_FILE_SIZE = 1 << 20
MAX_NESTING = 32

T = TypeVar("T")
# (value, line, column). A value is text, a list of trees, or a tuple of (key tree, value tree) pairs.
Tree = tuple[Any, int, int]


class Node(NamedTuple):
    tree: Tree
    path: str
    lines: list[str]
    label: str  # what messages call it

    @property
    def span(self) -> Span:
        _, line, column = self.tree
        return _span(self.path, self.lines, line, column)

    def error(self, message: str, help: str = "") -> LdtoolError:
        return LdtoolError(message, span=self.span, help=help)

    def text(self) -> str:
        if not isinstance(self.tree[0], str) or not self.tree[0]:
            raise self.error(f"{self.label} needs one value")
        return self.tree[0]

    def items(self) -> list[Node]:
        if not isinstance(self.tree[0], list) and self.tree[0] != "":
            raise self.error(f"{self.label} must be a list", help="start each entry with `- `")
        return [Node(tree, self.path, self.lines, f"an entry of {self.label}") for tree in self.tree[0]]

    def one_or_more(self) -> list[Node]:
        return self.items() if isinstance(self.tree[0], list) else [self]

    def pairs(self) -> list[tuple[Node, Node]]:
        if not isinstance(self.tree[0], tuple):
            raise self.error(f"{self.label} must be made of `key: value` pairs")
        keys = [Node(key, self.path, self.lines, "a key") for key, _ in self.tree[0]]
        return [
            (key, Node(value, self.path, self.lines, key.text()))
            for key, (_, value) in zip(keys, self.tree[0], strict=True)
        ]

    def fields(self, known: Collection[str]) -> dict[str, Node]:
        fields = {}
        for key, value in self.pairs():
            name = key.text().lower().replace("-", "_")
            if name not in known:
                hint = did_you_mean(name, known) or f"the keys here are {', '.join(known)}"
                raise key.error(f"unknown key {key.text()}", help=hint)
            if name in fields:
                raise key.error(f"{name} is given twice")
            fields[name] = value
        return fields

    def choice(self, *known: str) -> str:
        if self.text().lower() not in known:
            raise self.error(f"{self.label} cannot be {self.text()}", help=f"write one of {', '.join(known)}")
        return self.text().lower()

    def flag(self) -> bool:
        return self.choice("true", "yes", "false", "no") in ("true", "yes")

    def number(self, limit: int, least: int = 0) -> int:
        value = self._parsed(quantities.size, "a number such as 4096, 0x1000 or 4K")
        if not least <= value <= limit:
            raise self.error(f"{self.label} must lie between {least} and {limit if limit < 1024 else hex(limit)}")
        return value

    def frequency(self) -> int:
        return self._parsed(quantities.frequency, "a frequency such as 72MHz")

    def _parsed(self, parse: Callable[[str], T | None], expected: str) -> T:
        value = parse(self.text())
        if value is None:
            raise self.error(f"{self.label} is {self.text()}, where {expected} was expected")
        return value


def read_document(path: str) -> Node:
    text = read_text(path)
    if len(text) > MAX_FILE_SIZE:
        raise LdtoolError(f"{path} is too large for a board file: the limit is 1 MiB")
    if "\t" in text or not text.isascii():
        text = "\n".join(map(_plain_line, text.split("\n")))
    tree = kept("boards/tree", edition_of(__file__), text, lambda: _parse(path, text))
    return Node(tree, path, text.split("\n"), "a board file")


def _plain_line(line: str) -> str:
    """PyYAML refuses a tab between words, and stray bytes even in a comment. A tab that indents stays an error."""
    words = line.lstrip(" \t")
    indent = line.removesuffix(words) if words.strip()[:1] not in ("", "#") else " " * (len(line) - len(words))
    return indent + "".join(" " if c in "\t\xa0" else c if c.isascii() or c.isprintable() else "?" for c in words)


def _span(path: str, lines: list[str], line: int, column: int) -> Span:
    return Span(path, line + 1, column + 1, lines[line] if line < len(lines) else "")


def _parse(path: str, text: str) -> Tree:
    import yaml

    lines = text.split("\n")
    seen: dict[int, Tree] = {}  # an alias shares its anchor's tree, so that aliases of aliases cannot multiply

    class Loader(yaml.SafeLoader):
        depth = 0

        def compose_node(self, parent: Any, index: Any) -> yaml.Node:
            self.depth += 1
            if self.depth > MAX_NESTING:
                raise RecursionError
            node = super().compose_node(parent, index)
            self.depth -= 1
            return node

    def convert(node: yaml.Node) -> Tree:
        if id(node) not in seen:
            place = node.start_mark.line, node.start_mark.column
            if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
                raise LdtoolError(
                    "a board file is plain data, and cannot use YAML tags", span=_span(path, lines, *place)
                )
            value = node.value
            if isinstance(value, str):
                value = value.encode("utf-8", "replace").decode()  # an escape can spell half a character
            elif isinstance(node, yaml.SequenceNode):
                value = [convert(item) for item in value]
            elif isinstance(node, yaml.MappingNode):
                value = tuple((convert(key), convert(item)) for key, item in value)
            seen[id(node)] = (value, *place)
        return seen[id(node)]

    try:
        root = yaml.compose(text, Loader)
        return convert(root) if root else ((), 0, 0)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        span = _span(path, lines, mark.line, mark.column) if mark else None
        hint = "indent with spaces, not tabs" if span and "\t" in span.text else ""
        raise LdtoolError(f"{path} is not valid YAML: {error.problem}", span=span, help=hint) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise LdtoolError(f"{path} is not a board file: it is not text", help="the board comes first") from None
    except RecursionError:
        raise LdtoolError(f"{path} nests too deeply for a board file") from None
