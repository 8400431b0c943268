"""Reading an image of any format."""

from __future__ import annotations

from typing import NamedTuple

from ldtool.elf.file import ElfFile, is_elf
from ldtool.files import read_bytes
from ldtool.image.from_elf import image_of
from ldtool.image.sparse import Image


class ImageFile(NamedTuple):
    image: Image
    format: str  # elf, binary, ihex, srec or uf2
    elf: ElfFile | None = None


def read_image(path: str, raw_address: int = 0) -> ImageFile:
    """The image in a file. A raw binary has no addresses of its own, and is put at `raw_address`."""
    data = read_bytes(path)
    if is_elf(data):
        elf = ElfFile(path, data)
        return ImageFile(image_of(elf), "elf", elf)
    return ImageFile(Image.of([(raw_address, data)]), "binary")
