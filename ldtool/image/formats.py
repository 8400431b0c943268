"""Telling the image formats apart, and reading any of them. Each format's module is imported only when needed."""

from __future__ import annotations

import os
import re
from importlib import import_module
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError
from ldtool.elf.file import ElfFile, is_elf
from ldtool.files import read_bytes, refuse_utf16
from ldtool.image.from_elf import image_of
from ldtool.image.numbers import parse_plain_number
from ldtool.image.sparse import Contents, Image


class Format(NamedTuple):
    title: str
    suffixes: tuple[str, ...]  # the usual one first
    opening: bytes = b""  # a pattern for how its files start


_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
FORMATS = {
    "elf": Format("ELF", (".elf", ".axf", ".o")),
    "binary": Format("raw binary", (".bin",)),
    "uf2": Format("UF2", (".uf2",), rb"UF2\nWQ\]\x9e"),
    "ihex": Format("Intel HEX", (".hex", ".ihex", ".ihx"), _TEXT_START + rb":[0-9A-Fa-f]{10}"),
    "srec": Format("S-records", (".srec", ".s19", ".s28", ".s37", ".mot"), _TEXT_START + rb"[Ss]\d[0-9A-Fa-f]{8}"),
    "verilog": Format("Verilog hex", (".vh", ".vmem"), _TEXT_START + rb"@[0-9A-Fa-f]{8,16}\s"),
}


class ImageFile(NamedTuple):
    image: Image
    format: str  # a key of FORMATS
    elf: ElfFile | None = None
    family: int | None = None  # of a UF2 file


def format_named_by(path: str) -> str | None:
    suffix = os.path.splitext(path)[1].lower()
    return next((name for name, known in FORMATS.items() if suffix in known.suffixes), None)


def detect_format(path: str, data: bytes) -> str:
    """The contents decide. Failing that the name does, so that a damaged app.hex is not taken for raw bytes."""
    if is_elf(data):
        return "elf"
    if data.startswith((b"!<arch>\n", b"!<thin>\n")):
        raise LdtoolError(f"{path} is an archive, not an ELF file or an image", help="take its members out with `ar x`")
    opened = (name for name, known in FORMATS.items() if known.opening and re.match(known.opening, data))
    return next(opened, None) or format_named_by(path) or "binary"


def read_contents(path: str, data: bytes, format_name: str, family: int | None = None) -> Contents:
    """Reads any format but ELF."""
    if format_name == "binary":
        return Contents([(0, data)])
    if not data:
        raise LdtoolError(f"{path} is empty")
    refuse_utf16(path, data)
    reader = import_module(f"ldtool.image.{format_name}").read
    contents: Contents = reader(path, data, family) if format_name == "uf2" else reader(path, data)
    return contents


def read_image(path: str, raw_address: int = 0) -> ImageFile:
    """The image in a file. A raw binary has no addresses of its own, and is put at `raw_address`."""
    data = read_bytes(path)
    format_name = detect_format(path, data)
    if format_name == "elf":
        elf = ElfFile(path, data)
        return ImageFile(image_of(elf), "elf", elf)
    if format_name == "binary":
        return ImageFile(Image.of([(raw_address, data)]), "binary")
    contents = read_contents(path, data, format_name)
    return ImageFile(Image.of(contents.pieces, contents.entry), format_name, None, contents.family)


class Placed(NamedTuple):
    """A file named as FILE, or as FILE@ADDRESS, which says where a raw binary belongs."""

    path: str
    file: ImageFile
    has_addresses: bool


def read_placed(argument: str) -> Placed:
    path, at, address = argument.rpartition("@")
    if not at or not address[:1].isdigit() or os.path.exists(argument):
        file = read_image(argument)
        return Placed(argument, file, file.format != "binary")
    file = read_image(path, parse_plain_number(address))
    if file.format != "binary":
        raise LdtoolError(
            f"{path} is in {FORMATS[file.format].title} format and has its own addresses, so it takes no @{address}",
            help="move it with `ldtool objcopy --change-addresses`",
        )
    return Placed(path, file, True)
