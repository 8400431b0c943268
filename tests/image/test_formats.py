import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldtool.diagnostics import LdtoolError
from ldtool.image import ihex, srec, uf2, verilog
from ldtool.image.formats import detect_format, read_contents, read_image
from ldtool.image.numbers import parse_number
from ldtool.image.sparse import Image

EDGES = [0, 0x10000, 0x100000, 0x1000000, 0x8000000, 0xFFFFF000]
addresses = st.builds(lambda edge, offset: max(edge + offset, 0), st.sampled_from(EDGES), st.integers(-300, 300))
pieces = st.lists(st.tuples(addresses, st.binary(max_size=400)), max_size=6)
images = st.builds(Image.of, pieces, st.integers(1, 0xFFFFFFFF))

HEX = ":020000040800F2\n:0400000001020304F2\n:02000400AABB95\n:0400000508000001EE\n:00000001FF\n"
SREC = "S0030000FC\nS3090800000001020304E4\nS30708000004AABB87\nS70508000001F1\n"
SAMPLE = Image([(0x8000000, bytes([1, 2, 3, 4, 0xAA, 0xBB]))], 0x8000001)


def read(chunks, name="image"):
    data = b"".join(chunks)
    contents = read_contents(name, data, detect_format(name, data))
    return Image.of(contents.pieces, contents.entry)


def by_address(blocks):
    return {address: byte for start, data in blocks for address, byte in enumerate(data, start)}


@given(pieces, addresses, st.integers(0, 700))
def test_an_image_is_its_pieces_laid_over_each_other(pieces, start, size):
    image, expected = Image.of(pieces), by_address(pieces)
    assert by_address(image.blocks) == expected
    assert len(image.gaps(image.start, image.end)) == max(len(image.blocks) - 1, 0)
    window = range(start, start + size)
    assert by_address(image.between(start, start + size)) == {at: expected[at] for at in window if at in expected}
    assert [at for gap in image.gaps(start, start + size) for at in range(*gap)] == [
        at for at in window if at not in expected
    ]


@given(images, st.booleans())
def test_hex_round_trip(image, linear_only):
    assert read(ihex.write(image.blocks, image.entry, linear_only)) == image


@given(images.filter(lambda image: image.blocks), st.integers(1, 300), st.booleans())
def test_srec_round_trip(image, length, force_s3):
    result = read(srec.write(image.blocks, image.entry, b"name", length, force_s3))
    assert result == image if force_s3 else result.blocks == image.blocks


@given(images.filter(lambda image: image.blocks), st.sampled_from(verilog.WIDTHS))
def test_verilog_round_trip(image, width):
    blocks = [(address * width, data * width) for address, data in image.blocks]
    assert read(verilog.write(blocks, width, little_endian=True), "a.vh").blocks == blocks


@given(images.filter(lambda image: image.blocks), st.sampled_from([0, 0xFF]))
def test_uf2_round_trip(image, fill):
    expected = by_address(image.blocks)
    pages = {address & ~0xFF for address in expected}
    padded = {address: expected.get(address, fill) for page in pages for address in range(page, page + 256)}
    assert by_address(read(uf2.write(image, 0x68ED2B88, fill), "a.uf2").blocks) == padded


@pytest.mark.parametrize("text", [HEX, SREC])
@pytest.mark.parametrize(
    "save",
    [
        str.lower,
        str.rstrip,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", " \n\n\t"),
        lambda text: text + "\x1a",
    ],
)
def test_files_as_people_save_them(text, save):
    assert read([save(text).encode()]) == SAMPLE


def test_a_record_may_be_repeated():
    assert read([HEX.replace(":02000400", ":0400000001020304F2\n:02000400").encode()]) == SAMPLE


def test_s_records_may_end_on_their_count():
    assert read([SREC.replace("S70508000001F1", "S5030002FA").encode()]).blocks == SAMPLE.blocks


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        (HEX.replace("AABB95", "AABB96"), "checksum is wrong", 3),
        (HEX.replace("\n:02000400AABB95", "\n\n\n:02000400AABC95"), "checksum is wrong", 5),
        (HEX.replace("AABB95", "AA95"), "length", 3),
        (HEX.replace("AABB", "AAXB"), "hexadecimal digits", 3),
        (HEX.replace(":02000400", "02000400"), "colon", 3),
        (HEX.replace(":0400000508000001EE", ":0400000608000001ED"), "type", 4),
        (HEX.replace(":020000040800F2", ":0100000408F3"), "does not suit its type", 1),
        (HEX.replace(":02000400AABB95", ":02000300AABB96"), "two different bytes for address 0x08000003", None),
        (HEX.replace(":00000001FF\n", ""), "cut short", None),
        (HEX + HEX, "ldtool merge", 6),
        (SREC.replace("BB87", "BB88"), "checksum is wrong", 3),
        (SREC.replace("AABB87", "AA87"), "length", 3),
        (SREC.replace("S307", "S407"), "type", 3),
        (SREC.replace("S70508000001F1", "S5030003F9"), "counts 3 data records", 4),
        (SREC.replace("S70508000001F1", ""), "cut short", None),
        (SREC + SREC, "ldtool merge", 5),
        ("@00000000\n01 0x\n", "hexadecimal words", 2),
    ],
)
def test_damage_is_refused_with_its_line_and_cause(text, cause, line):
    with pytest.raises(LdtoolError) as error:
        read([text.encode()])
    assert cause in str(error.value)
    span = error.value.findings[0].span
    assert (span and span.line) == line


def test_a_damaged_hex_file_is_not_taken_for_raw_bytes(tmp_path):
    (tmp_path / "APP.HEX").write_text(HEX, encoding="utf-16-le")
    with pytest.raises(LdtoolError, match="damaged record"):
        read_image(str(tmp_path / "APP.HEX"))


def test_a_raw_file_goes_where_it_is_told(tmp_path):
    (tmp_path / "app").write_bytes(b":raw")
    assert read_image(str(tmp_path / "app"), 0x100)[:2] == (Image([(0x100, b":raw")]), "binary")


def test_a_uf2_block():
    [block] = uf2.write(Image([(0x2004, b"data")]), uf2.parse_family("SAMD21"))
    assert struct.unpack_from("<8I", block) == (0x0A324655, 0x9E5D5157, 0x2000, 0x2000, 256, 0, 1, 0x68ED2B88)
    assert block[32:] == b"\0\0\0\0data".ljust(476, b"\0") + struct.pack("<I", 0x0AB16F30)


def test_an_rp2040_gets_whole_sectors_but_for_the_last():
    image = Image([(0x10000000, b"a"), (0x10003100, b"b")])
    blocks = read(uf2.write(image, uf2.FAMILIES["rp2040"])).blocks
    assert [(address, len(data)) for address, data in blocks] == [(0x10000000, 4096), (0x10003100, 256)]


def test_a_uf2_file_for_several_chips():
    one, two, erratum = (
        b"".join(uf2.write(Image([(address, b"x" * 256)]), uf2.FAMILIES[name]))
        for address, name in [(0x100, "samd21"), (0x200, "rp2350-arm-s"), (0x10FFFF00, "rp2xxx-absolute")]
    )
    assert read([erratum, two]).start == 0x200
    assert uf2.read("a", one + two, uf2.FAMILIES["samd21"]).pieces == [(0x100, b"x" * 256)]
    with pytest.raises(LdtoolError, match="samd21, rp2350-arm-s"):
        read([one, two])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-1], "whole UF2 blocks"),
        (lambda data: data[:512] + data[1024:], "block 1 of its 3 is missing"),
        (lambda data: data[:-1] + b"\0", "block 2 lacks"),
        (lambda data: data[:17] + b"\2" + data[18:], "claims 512 bytes"),
    ],
)
def test_a_damaged_uf2_file(damage, cause):
    with pytest.raises(LdtoolError, match=cause):
        read([damage(b"".join(uf2.write(Image([(0, bytes(700))]), None)))])


@pytest.mark.parametrize(
    ("text", "number"), [("0", 0), ("010", 8), ("-0X1f", -31), ("0x800_0000", 1 << 27), ("64k", 65536), ("1M", 1 << 20)]
)
def test_numbers(text, number):
    assert parse_number(text) == number
