"""The overlay trees in a map, and the RAM that they save."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ldtool.elf.overlay_names import overlay_path
from ldtool.report.map_model import Section


class Overlay(NamedTuple):
    path: tuple[str, ...]
    vma: int
    section: Section | None  # None if it holds nothing, and only groups its children

    @property
    def size(self) -> int:
        return self.section.size if self.section else 0


class OverlayTree(NamedTuple):
    region: str
    overlays: list[Overlay]  # each before its children

    @property
    def vma(self) -> int:
        return self.overlays[0].vma

    @property
    def size(self) -> int:
        """Of its longest path."""
        return max(overlay.vma + overlay.size for overlay in self.overlays) - self.vma

    @property
    def stored_size(self) -> int:
        return sum(overlay.size for overlay in self.overlays)

    @property
    def saved(self) -> int:
        return self.stored_size - self.size

    @property
    def summary(self) -> str:
        return f"{self.stored_size:,} bytes run in {self.size:,}, which saves {self.saved:,} bytes of RAM"

    def branches(self) -> list[str]:
        """Each overlay's name, after the lines that join it to its parent."""
        last = {overlay.path[:-1]: overlay.path for overlay in self.overlays}
        drawn = []
        for path, _, _ in self.overlays:
            goes_on = [last[path[:depth]] != path[: depth + 1] for depth in range(len(path))]
            stem = "".join("|   " if more else "    " for more in goes_on[:-1])
            drawn.append(stem + ("|-- " if goes_on[-1] else "`-- ") + path[-1])
        return drawn


def overlay_trees(sections: Sequence[Section]) -> list[OverlayTree]:
    trees: list[OverlayTree] = []
    seen: set[tuple[str, ...]] = set()
    for section in sorted(sections, key=lambda section: section.lma):
        if section.size and (named := overlay_path(section.name)):
            region, path = named
            # Two trees may share a region, but then their tops are at different addresses.
            is_new_top = (path[0],) not in seen
            if not trees or trees[-1].region != region or (is_new_top and trees[-1].vma != section.vma):
                trees.append(OverlayTree(region, []))
            for depth in range(1, len(path) + 1):
                if (start := tuple(path[:depth])) not in seen:
                    seen.add(start)
                    trees[-1].overlays.append(Overlay(start, section.vma, section if depth == len(path) else None))
    return trees
