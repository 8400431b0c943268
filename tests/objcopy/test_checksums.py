import hashlib
import random
import struct
import zlib
from pathlib import Path

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.elf.file import ElfFile
from ldtool.image.checksum import ALGORITHMS, parse_checksum
from ldtool.image.formats import read_image
from ldtool.objcopy.checksums import apply_checksums
from tests.objcopy.programs import MACHINES, assemble, command, firmware, link, loaded_by_segments, read_elf, section
from tests.tools import ARM, ROOT, run

FLASH = 0x08000000
MEMORY = "MEMORY { F : o = 0x8000000, l = 1M  R : o = 0x20000000, l = 1M }"
SLOT = ".checksum : ALIGN(64) { crc = .; LONG(0) digest = .; . += 32; image_end = .; } > FLASH"


def stamped(program, *requests, **options):
    result = apply_checksums(ElfFile.read(str(program)), [parse_checksum(text) for text in requests], **options)
    Path("stamped.elf").write_bytes(result)
    return "stamped.elf"


def raw(path, prefix=ARM):
    run(prefix + "objcopy", "-O", "binary", path, "raw.bin")
    return Path("raw.bin").read_bytes()


def offset_of(name, path="a.elf"):
    return read_elf(path).get_section_by_name(".symtab").get_symbol_by_name(name)[0]["st_value"] - FLASH


def word(image, offset):
    return struct.unpack_from("<I", image, offset)[0]


def assert_flashes_alike(path, prefix=ARM):
    """GNU's .bin and .hex, and a loader of segments, agree on every byte, and none leaves a gap."""
    image = raw(path, prefix)
    run(prefix + "objcopy", "-O", "ihex", path, "raw.hex")
    [(start, from_hex)] = read_image("raw.hex").image.blocks
    assert from_hex == image
    assert loaded_by_segments(path) == dict(enumerate(image, start))
    assert not run(prefix + "readelf", "-a", path).stderr
    return image


@pytest.mark.parametrize("machine", MACHINES)
def test_crc32_covers_the_image_up_to_its_symbol(machine):
    prefix = MACHINES[machine].prefix
    before = raw(firmware("a.elf", SLOT, machine), prefix)
    image, end = assert_flashes_alike(stamped("a.elf", "crc=crc32"), prefix), offset_of("crc")
    assert word(image, end) == zlib.crc32(image[:end])
    changed = {(old, new) for old, new in zip(before[:end], image[:end], strict=True) if old != new}
    assert changed == {(0x00, 0xFF)}


LAYOUTS = {
    "a gap in a segment that runs in RAM": ".a : { *(.a) } > F .b : { *(.b) } > R AT> F "
    ".c : ALIGN_WITH_INPUT { *(.c) } > R AT> F",
    "a gap between segments": ".a : { *(.a) } > F .b 0x8021000 : { *(.b .c) } > F",
    "reserved space in a gap": ".a : { *(.a) } > F .n (NOLOAD) : { . += 99; } > F .b : { *(.b .c) } > F",
    "bss between two stored sections": ".a : { *(.a) } > F .b : { *(.b) } > R AT> F .n : { . += 64; } > R AT> F "
    ".c : { *(.c) } > R AT> F",
    "one segment's bytes inside another": ".a : { *(.a) } > F .c 0x8000400 : { *(.c) } > F "
    ".b : AT(0x8000300) { *(.b) } > R",
    "headers loaded before the image": ".a 0x8000200 : { *(.a) } > F .b : { *(.b .c) } > F",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_of_flashing_agrees(layout):
    source = section(".a", 33, "ax") + section(".b", 5, "aw", 4) + section(".c", 7, "aw", 32)
    program = link("a.elf", source, f"{MEMORY} SECTIONS {{ {LAYOUTS[layout]} .sum : {{ crc = .; LONG(0) }} > F }}")
    image = assert_flashes_alike(stamped(program, "crc=crc32"))
    assert word(image, len(image) - 4) == zlib.crc32(image[:-4])


@pytest.mark.parametrize("seed", range(15))
def test_random_layouts(seed):
    choose = random.Random(seed)
    machine = choose.choice(list(MACHINES))
    source, rules = section(".first", 8), ".first : { *(.first) } > F"
    for number in range(choose.randint(1, 7)):
        source += section(
            f".s{number}", choose.choice([0, 1, 6, 64]), choose.choice(["a", "aw"]), 1 << choose.randrange(7)
        )
        kind = choose.choice(["", "", "", "(NOLOAD)"])
        align = choose.choice(["", "ALIGN_WITH_INPUT", "ALIGN(0x2000)"])
        rules += f" .s{number} {kind} : {align} {{ *(.s{number}) }} {choose.choice(['> F', '> R AT> F'])}"
    script = f"{MEMORY} SECTIONS {{ {rules} .sum : {{ crc = .; LONG(0) }} > F /DISCARD/ : {{ *(*) }} }}"
    image = assert_flashes_alike(stamped(link("a.elf", source, script, machine), "crc=crc32"), MACHINES[machine].prefix)
    assert word(image, len(image) - 4) == zlib.crc32(image[:-4])


def test_a_slot_in_data_is_found_by_its_load_address():
    image = raw(stamped(firmware("a.elf"), "counter+16=crc32"))
    assert word(image, len(image) - 4) == zlib.crc32(image[:-4])


def test_a_range_and_a_fill():
    image = raw(stamped(firmware("a.elf", SLOT), "crc=CRC32:start+2..0x8001000:fill=0xa5"))
    slot = offset_of("crc")
    assert len(image) == 0x1000 and image.endswith(b"\xa5" * 0x800)
    assert word(image, slot) == zlib.crc32(image[66:slot] + image[slot + 4 :])


def test_a_header_may_come_before_what_it_covers():
    image = raw(stamped(firmware("a.elf", SLOT), "vectors+32=sha256:start..image_end"))
    assert image[32:64] == hashlib.sha256(image[64:]).digest()


def test_a_covered_checksum_is_worked_out_first():
    image = raw(stamped(firmware("a.elf", SLOT), "digest=sha256", "crc=crc32", "vectors+0x1c=lpc"))
    assert sum(struct.unpack_from("<8I", image)) % 2**32 == 0
    assert word(image, offset_of("crc")) == zlib.crc32(image[: offset_of("crc")])
    assert image[-32:] == hashlib.sha256(image[:-32]).digest()


def test_the_lpc_sum_of_an_arm7():
    before = raw(firmware("a.elf"))
    image = raw(stamped("a.elf", "0x8000014=lpc"))
    assert sum(struct.unpack_from("<8I", image)) % 2**32 == 0
    assert (image[:20], image[24:]) == (before[:20], before[24:])


def test_the_stm32_crc_is_that_of_the_hardware():
    def shift_register(data):
        crc = 0xFFFFFFFF
        for (value,) in struct.iter_unpack("<I", data):
            crc ^= value
            for _ in range(32):
                crc = (crc << 1 ^ (0x04C11DB7 if crc >> 31 else 0)) & 0xFFFFFFFF
        return crc

    assert ALGORITHMS["stm32"].compute(struct.pack("<I", 0x12345678)) == struct.pack("<I", 0xDF8A8A2B)
    image, end = raw(stamped(firmware("a.elf", SLOT), "crc=stm32")), offset_of("crc")
    assert word(image, end) == shift_register(image[:end])


def test_leaving_out_a_filled_gap_draws_a_warning():
    program = stamped(firmware("a.elf", SLOT), "crc=crc32")
    listed = [f"-j{name}" for name in (".vectors", ".text", ".rodata", ".data", ".checksum")]
    assert "a checksum covers it" in command("objcopy", "-Obinary", *listed, program).stderr
    assert command("objcopy", "-Obinary", *listed, "-j.fill.*", program).stderr == ""


def test_stripping_comes_afterwards():
    image = raw(stamped(firmware("a.elf", SLOT), "crc=crc32"))
    assert raw(stamped("a.elf", "crc=crc32", strip="all")) == image
    assert read_elf("stamped.elf").get_section_by_name(".symtab") is None


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ("crc", "needs a symbol and an algorithm"),
        ("crc=crc23", "did you mean crc32"),
        ("crc=crc32:start", "neither a range nor a fill"),
        ("crc=crc32:fill=256", "not a byte"),
        ("crc=crc32:00010000..", "could be octal"),
        ("image_crc=crc32", "image_crc is not defined"),
        ("zeroed=crc32", "no loaded section holds its 4 bytes"),
        ("image_end=crc32", "no loaded section holds"),
        ("counter+4=sha256", "no loaded section holds its 32 bytes"),
        ("in_text=crc32", "would overwrite start"),
        ("after_vectors=crc32", "would overwrite"),
        ("vectors=crc32", "nothing to cover"),
        ("vectors=lpc", "vectors+0x1c=lpc"),
        ("crc=stm32:start+1..", "whole words"),
        ("crc=crc32:0..", "gap of 128 MB"),
        ("crc=crc32 crc=stm32", "would overwrite crc=stm32"),
        ("crc=crc32:..image_end digest=sha256", "cover each other"),
    ],
)
def test_refusals(requests, cause):
    labels = ".section .vectors\nafter_vectors:\n.text\nin_text = start\n.size in_text,0\n"
    program = firmware("a.elf", SLOT, source=labels)
    with pytest.raises(LdtoolError) as error:
        stamped(program, *requests.split())
    assert cause in str(error.value)


def test_an_object_is_refused():
    with pytest.raises(LdtoolError, match="relocatable"):
        stamped(assemble("a.o", section(".a", 8, symbol="crc")), "crc=crc32")


@pytest.mark.parametrize("intact", [True, False])
def test_the_example_checks_itself_under_qemu(intact):
    example = ROOT / "examples/checksum"
    run(ARM + "gcc", "-mcpu=cortex-m3", "-Os", "-nostdlib", "-T", example / "board.lds", example / "main.c", "-oa.elf")
    program = stamped("a.elf", "image_crc=crc32") if intact else "a.elf"
    qemu = "qemu-system-arm", "-M", "netduino2", "-nographic", "-monitor", "none", "-semihosting", "-kernel"
    result = run(*qemu, program, check=False, timeout=30)
    assert (result.returncode == 0) == intact
    assert ("the image is intact" if intact else "the image is damaged") in result.stderr
