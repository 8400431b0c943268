"""Images that are not what, or not where, their ELF file says."""

from __future__ import annotations

from ldtool.diagnostics import Finding
from ldtool.elf.file import Section
from ldtool.emulator.watch.layout import Layout


def is_left_out(layout: Layout, section: Section) -> bool:
    """The image ends before it, or has only filling in its place."""
    held = layout.in_image(section.lma, section.size)
    is_blank = held in (bytes(len(held)), b"\xff" * len(held))
    return is_blank and len(set(layout.promised(section))) > 1 and layout.is_trusted


def left_out(layout: Layout, section: Section) -> Finding:
    return Finding(
        f"{layout.program.path} lacks {section.name}, which {layout.elf.name} stores at {section.lma:#010x}",
        help=f"add -j {section.name} to the command that made it, or use no -j at all",
        name="section-left-out",
    )


def misplaced(layout: Layout) -> Finding:
    actual = layout.program.image.start
    linked, entry = actual - layout.shift, layout.index.at(layout.elf.header.entry & ~1)
    notes = []
    if entry:
        expected = entry.symbol.value
        notes.append(
            f"it expects {entry.symbol.name} at {expected:#010x}, but that is at {expected + layout.shift:#010x}"
        )
    return Finding(
        f"{layout.program.path} was linked for {linked:#x}, but is programmed at {actual:#x}",
        tuple(notes),
        help=f"link it with ORIGIN = {actual:#x}; or --load it at {linked:#x}, with the bootloader that it expects",
        name="wrong-load-address",
    )
