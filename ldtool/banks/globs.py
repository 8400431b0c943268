"""Names and families of sections, spelt in the script's language."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from ldtool.script.scanner import KEYWORDS

_PLAIN = re.compile(r"(?![0-9A-Fa-f]+[HhXxBbOoDd]$)[A-Za-z_.][A-Za-z0-9_.]*")  # `ab` is a number


def quoted(name: str) -> str:
    return name if _PLAIN.fullmatch(name) and name not in KEYWORDS and name != "." else f'"{name}"'


def literal(name: str) -> str:
    """A glob that matches only this name."""
    return re.sub(r'["\\]', "?", re.sub(r"[*?[]", r"[\g<0>]", name))


def rule(globs: list[str], keep: bool, file: str = "*") -> str:
    def spelt(glob: str) -> str:
        return glob if re.fullmatch(r"[\w.*?!\[\]-]+", glob, re.ASCII) and glob not in KEYWORDS else f'"{glob}"'

    text = f"{spelt(file)}({' '.join(map(spelt, globs))})"
    return f"KEEP({text})" if keep else text


def ancestry(name: str) -> Iterator[str]:
    """The name, then each name whose dotted child it is, nearest first."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def family_of(name: str, families: Container[str]) -> str | None:
    return next((ancestor for ancestor in ancestry(name) if ancestor in families), None)


def family_globs(name: str, later_families: list[str]) -> list[str]:
    """The first rule that matches a section takes it, so a family must leave out those of its own that come later."""
    if not later_families:
        return [name, name + ".*"]
    return [name, *_all_but(name + ".", [family[len(name) + 1 :] for family in later_families])]


def _all_but(prefix: str, endings: list[str]) -> Iterator[str]:
    """Globs for what starts with `prefix`, less the families that `endings` complete."""
    letters = {ending[:1] or "." for ending in endings}
    if "" not in endings:
        yield prefix
    yield f"{prefix}[!{''.join(sorted(letters, key=lambda letter: (letter == '-', letter)))}]*"
    for letter in sorted(letters - ({"."} if "" in endings else set())):
        yield from _all_but(prefix + letter, [ending[1:] for ending in endings if ending[:1] == letter])
