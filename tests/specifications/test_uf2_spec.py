"""UF2 files as the format's description allows them."""

import struct

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.image import uf2

NOT_MAIN_FLASH, HAS_FAMILY, HAS_MD5, HAS_TAGS = 0x1, 0x2000, 0x4000, 0x8000
SAMD21 = 0x68ED2B88


def block(flags, address, payload, number, total, rest=b""):
    family = SAMD21 if flags & HAS_FAMILY else 0
    head = struct.pack("<8I", 0x0A324655, 0x9E5D5157, flags, address, len(payload), number, total, family)
    return head + (payload + rest).ljust(476, b"\0") + struct.pack("<I", 0x0AB16F30)


def contents(*blocks):
    pieces, _, family = uf2.read("a.uf2", b"".join(blocks))[:3]
    return [(address, bytes(data)) for address, data in pieces], family


@pytest.mark.parametrize("flags", [NOT_MAIN_FLASH, NOT_MAIN_FLASH | HAS_FAMILY])
def test_a_comment_block_is_counted_but_not_flashed(flags):
    code, comment = block(HAS_FAMILY, 0x2000, b"code", 0, 2), block(flags, 0, b"note", 1, 2)
    assert contents(code, comment) == contents(comment, code) == ([(0x2000, b"code")], SAMD21)
    with pytest.raises(LdtoolError, match="block 1 of its 2 is missing"):
        contents(code)


def test_blocks_may_repeat_come_in_any_order_and_carry_more_than_their_payload():
    first = block(HAS_FAMILY | HAS_TAGS, 0, b"a" * 384, 0, 2, b"\x09\xbc\xc7\x9f0.1.2")
    second = block(HAS_FAMILY | HAS_MD5, 384, b"bbbb", 1, 2, b"\xff" * 472)
    assert contents(second, first, second) == ([(0, b"a" * 384 + b"bbbb")], SAMD21)
