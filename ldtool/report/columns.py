"""Rows of text in aligned columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import zip_longest

_WIDEST = 44  # a longer cell, such as a C++ name, pushes only its own row to the right


def columns(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """Indented lines. The columns whose indexes are in `right` are aligned to the right."""
    widths = [min(max(map(len, column)), _WIDEST) for column in zip_longest(*rows, fillvalue="")]
    pads = [str.rjust if index in right else str.ljust for index in range(len(widths))]
    return ["  " + "  ".join(pads[at](cell, widths[at]) for at, cell in enumerate(row)).rstrip() for row in rows]
