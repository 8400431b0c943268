"""UF2: 512-byte blocks that each carry an address and a page of flash, for bootloaders that pose as a USB drive."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.image import records
from ldtool.image.numbers import parse_number
from ldtool.image.sparse import Contents, Image, Piece

MAGIC = b"UF2\nWQ]\x9e"
PAGE = 256
RP2_FLASH = range(0x10000000, 0x15000000)

_END_MAGIC = 0x0AB16F30
_BLOCK = struct.Struct("<8s6I476sI")
_NOT_FOR_FLASH, _FILE_CONTAINER, _HAS_FAMILY = 0x1, 0x1000, 0x2000
_RP2_SECTOR = 4096

FAMILIES = {
    "at32f415": 0xA0C97B8E,
    "bl602": 0xDE1270B7,
    "ch32v": 0x699B62EC,
    "csk4": 0x4F6ACE52,
    "csk6": 0x6E7348A8,
    "esp32c2": 0x2B88D29C,
    "esp32c3": 0xD42BA06C,
    "esp32c5": 0xF71C0343,
    "esp32c6": 0x540DDF62,
    "esp32c61": 0x77D850C4,
    "esp32h2": 0x332726F6,
    "esp32h21": 0xB6DD00AF,
    "esp32h4": 0x9E0BAA8A,
    "esp32p4": 0x3D308E94,
    "gd32f350": 0x31D228C6,
    "gd32vf103": 0x9AF03E33,
    "kl32l2": 0x7F83E793,
    "lpc55": 0x2ABC77EC,
    "max32650": 0xD63F8632,
    "max32666": 0xF0C30D71,
    "max32690": 0x7410520A,
    "max78002": 0x91D3FD18,
    "mimxrt10xx": 0x4FB2D5BD,
    "nrf52": 0x1B57745F,
    "nrf52820": 0x820D9A5F,
    "nrf52832xxaa": 0x72721D4E,
    "nrf52832xxab": 0x6F752678,
    "nrf52833": 0x621E937A,
    "nrf52840": 0xADA52840,
    "ra4m1": 0x7BE8976D,
    "rp2040": 0xE48BFF56,
    "rp2xxx-absolute": 0xE48BFF57,
    "rp2xxx-data": 0xE48BFF58,
    "rp2350-arm-s": 0xE48BFF59,
    "rp2350-riscv": 0xE48BFF5A,
    "rp2350-arm-ns": 0xE48BFF5B,
    "rza1lu": 0x9517422F,
    "samd21": 0x68ED2B88,
    "samd51": 0x55114460,
    "saml21": 0x1851780A,
    "stm32f0": 0x647824B6,
    "stm32f1": 0x5EE21072,
    "stm32f2": 0x5D1A0A2E,
    "stm32f3": 0x6B846188,
    "stm32f4": 0x57755A57,
    "stm32f407": 0x6D0922FA,
    "stm32f407vg": 0x8FB060FE,
    "stm32f411xc": 0x06D1097B,
    "stm32f411xe": 0x2DC309C5,
    "stm32f7": 0x53B80F00,
    "stm32g0": 0x300F5633,
    "stm32g4": 0x4C71240A,
    "stm32h5": 0x4E8F1C5D,
    "stm32h7": 0x6DB66082,
    "stm32l0": 0x202E3A91,
    "stm32l1": 0x1E1F432D,
    "stm32l4": 0x00FF6919,
    "stm32l5": 0x04240BDF,
    "stm32wb": 0x70D16653,
    "stm32wl": 0x21460FF0,
}


def parse_family(text: str) -> int:
    family = parse_number(text) if text[:1].isdigit() else FAMILIES.get(text.lower().replace("_", "-"))
    if family is None or family >> 32:
        raise LdtoolError(
            f"unknown UF2 family {text}",
            help=did_you_mean(text, FAMILIES) or f"give its 32-bit number, or one of {', '.join(FAMILIES)}",
        )
    return family


def family_name(family: int | None) -> str:
    if family is None:
        return "none"
    return next((name for name, number in FAMILIES.items() if number == family), f"{family:#010x}")


class _Block(NamedTuple):
    place: int
    flags: int
    address: int
    payload: bytes
    number: int
    total: int


def read(path: str, data: bytes, family: int | None = None) -> Contents:
    """A file may hold images for several chips; `family` then chooses one."""
    families = _blocks_by_family(path, data)
    # Comments need not name a family, but may be counted among its blocks.
    comments = families.pop(None, []) if all(block.flags & _NOT_FOR_FLASH for block in families.get(None, ())) else []
    if len(families) > 1 and family not in families:
        # picotool starts an RP2350's file with one such block, to get round an erratum; it is no part of the image.
        if len(families.get(FAMILIES["rp2xxx-absolute"], ())) == 1:
            del families[FAMILIES["rp2xxx-absolute"]]
        if len(families) > 1:
            raise LdtoolError(
                f"{path} holds images for several chips: {', '.join(map(family_name, families))}",
                help="take one out with `ldtool objcopy --family NAME`",
            )
    family = family if family in families else next(iter(families), None)
    blocks = families.get(family, [])
    _refuse_missing_blocks(path, blocks + comments)
    blocks = [block for block in blocks if not block.flags & _NOT_FOR_FLASH]
    pieces: list[Piece] = [(block.address, block.payload) for block in blocks]
    records.refuse_conflicts(path, pieces, [block.place for block in blocks], "block")
    return Contents(list(Image.of(pieces).blocks), None, family)


def _blocks_by_family(path: str, data: bytes) -> dict[int | None, list[_Block]]:
    if len(data) % _BLOCK.size:
        raise LdtoolError(f"{path} is damaged: it is not made of whole UF2 blocks of {_BLOCK.size} bytes")
    families: dict[int | None, list[_Block]] = {}
    for place, row in enumerate(_BLOCK.iter_unpack(data)):
        magic, flags, address, size, number, total, family, payload, end_magic = row
        if (magic, end_magic) != (MAGIC, _END_MAGIC):
            raise LdtoolError(f"{path} is damaged: block {place} lacks UF2's magic numbers")
        if size > len(payload):
            raise LdtoolError(f"{path} is damaged: block {place} claims {size} bytes, but has room for {len(payload)}")
        if flags & _FILE_CONTAINER:
            raise LdtoolError(f"{path} is a UF2 container of files, not a flash image")
        block = _Block(place, flags, address, payload[:size], number, total)
        families.setdefault(family if flags & _HAS_FAMILY else None, []).append(block)
    return families


def _refuse_missing_blocks(path: str, blocks: list[_Block]) -> None:
    """A bootloader waits for ever for a block that never comes."""
    numbers: dict[int, set[int]] = {}
    for block in blocks:
        numbers.setdefault(block.total, set()).add(block.number)
    for total, present in numbers.items():
        if (missing := next((number for number in range(total) if number not in present), None)) is not None:
            raise LdtoolError(f"{path} is damaged: block {missing} of its {total} is missing")


def write(image: Image, family: int | None, fill: int = 0) -> Iterator[bytes]:
    """Bootloaders take only whole, aligned pages, so partly used ones are completed with `fill`."""
    image = Image.of(records.within_32_bits(list(image.blocks), "UF2"))
    pages = {page for start, data in image.blocks for page in range(start - start % PAGE, start + len(data), PAGE)}
    if family == FAMILIES["rp2040"]:
        # Its boot ROM tells which sectors it has erased from block numbers, so all but the last must be whole.
        sectors = sorted({page - page % _RP2_SECTOR for page in pages if page in RP2_FLASH})
        pages.update(page for sector in sectors[:-1] for page in range(sector, sector + _RP2_SECTOR, PAGE))
    flags = 0 if family is None else _HAS_FAMILY
    for number, page in enumerate(sorted(pages)):
        payload = bytearray([fill]) * PAGE
        for address, data in image.between(page, page + PAGE):
            payload[address - page : address - page + len(data)] = data
        yield _BLOCK.pack(MAGIC, flags, page, PAGE, number, len(pages), family or 0, payload, _END_MAGIC)
