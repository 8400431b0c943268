"""What an image holds."""

from __future__ import annotations

import zlib

from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.image.formats import FORMATS, Placed
from ldtool.image.numbers import address_range, counted, rough_size
from ldtool.image.uf2 import family_name
from ldtool.report.columns import columns

_MACHINES = {c.EM_ARM: "ARM", c.EM_RISCV: "RISC-V"}


def describe(placed: Placed) -> list[str]:
    image, format_name, elf, family = placed.file
    title = FORMATS[format_name].title
    if elf:
        machine = _MACHINES.get(elf.header.machine, f"machine {elf.header.machine}")
        title += f", {elf.width.bits}-bit {machine}" + (", not linked" if elf.header.type == c.ET_REL else "")
    facts = [("size", f"{counted(image.size)} in {counted(len(image.blocks), 'range')}")]
    if len(image.blocks) > 1:
        facts.append(("span", f"{address_range(image.start, image.end)}, {rough_size(image.end - image.start)}"))
    facts.append(("entry", "none" if image.entry is None else f"{image.entry:#010x}{_entry_name(elf)}"))
    if format_name == "uf2":
        facts.append(("family", family_name(family)))
    lines = [f"{placed.path}: {title}", *columns(facts)]
    if image.blocks:
        ranges = [
            (address_range(address, address + len(data)), f"{len(data):,}", f"{zlib.crc32(data):08x}")
            for address, data in image.blocks
        ]
        heading = ("load addresses" if placed.has_addresses else "offsets", "bytes", "CRC-32")
        lines += ["", *columns([heading, *ranges], right={1})]
    if elf and (sections := _sections(elf, image.start)):
        lines += ["", *columns([("section", "bytes", "run address", "load address", "in a .bin"), *sections], {1, 4})]
    return lines


def _entry_name(elf: ElfFile | None) -> str:
    if elf is None or elf.header.type == c.ET_REL:
        return ""
    there = [symbol for symbol in elf.symbols() if symbol.value == elf.header.entry and symbol.section > 0]
    named = [symbol for symbol in there if symbol.type == c.STT_FUNC or symbol.binding != c.STB_LOCAL]
    return f" ({max(named, key=lambda symbol: symbol.type == c.STT_FUNC).name})" if named else ""


def _sections(elf: ElfFile, start: int) -> list[tuple[str, ...]]:
    return [
        (section.name, f"{section.size:,}", f"{section.vma:#010x}")
        + ((f"{section.lma:#010x}", f"{section.lma - start:#x}") if section.is_loaded else ("not stored",))
        for section in elf.sections()
        if section.is_allocated and section.size
    ]
