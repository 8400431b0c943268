"""The names of the sections that --overlays makes. They give the tree, so that it can be read from the ELF file."""

from __future__ import annotations

_PREFIX = ".ovly."


def overlay_section_name(region: str, path: list[str]) -> str:
    return _PREFIX + ".".join([region, *path])


def overlay_path(section_name: str) -> tuple[str, list[str]] | None:
    """The region, and the segments from the top of the tree down; or None for any other section."""
    region, *path = section_name.removeprefix(_PREFIX).split(".")
    return (region, path) if section_name.startswith(_PREFIX) and path else None
