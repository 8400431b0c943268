from pathlib import Path

import pytest

from ldtool.image.formats import read_image
from tests.objcopy.programs import command, firmware, refusal


@pytest.mark.parametrize("output", ["all.hex", "ALL.HEX", "all.s19"])
def test_a_bootloader_and_its_application(output):
    command("objcopy", "-O", "ihex", firmware("boot.elf"))
    Path("key.bin").write_bytes(b"key")
    command("merge", "boot.hex", firmware("app.elf", origin=0x8004000), "key.bin@0x1fff0000", "-o", output)
    boot, app, whole = (read_image(path).image for path in ("boot.elf", "app.elf", output))
    assert whole.blocks == [*boot.blocks, *app.blocks, (0x1FFF0000, b"key")]
    assert whole.entry == boot.entry


@pytest.mark.parametrize(("options", "gap"), [([], b"\0\0"), (["--gap-fill", "0xff"], b"\xff\xff")])
def test_raw_files(options, gap):
    Path("a@2.bin").write_bytes(b"one")
    Path("b.bin").write_bytes(b"two")
    command("merge", "b.bin@0x105", "a@2.bin@0x100", *options, "-O", "binary", "--output", "all")
    assert Path("all").read_bytes() == b"one" + gap + b"two"


def test_the_family_is_kept_and_must_agree():
    for name, origin, family in ("a", 0, "nrf52840"), ("b", 0x4000, "nrf52840"), ("c", 0x8000, "samd21"):
        command("objcopy", "-O", "uf2", "--family", family, firmware(f"{name}.elf", origin=origin))
    command("merge", "a.uf2", "b.uf2", "-o", "all.uf2")
    assert read_image("all.uf2").family == 0xADA52840
    assert "c.uf2 is for samd21" in refusal("merge", "a.uf2", "c.uf2", "-o", "all.uf2")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.elf b.bin@0x7fffffe -o all.hex", "b.bin and a.elf overlap by 2 bytes, at 0x08000000-0x08000001"),
        ("a.elf a.elf -o all.hex", "overlap"),
        ("a.elf b.bin -o all.hex", "b.bin@0x"),
        ("a.elf@0x100 -o all.hex", "has its own addresses"),
        ("a.elf -o all", "give -O"),
        ("a.elf -o all.elf", "not ELF files"),
    ],
)
def test_refusals(arguments, cause):
    firmware("a.elf")
    Path("b.bin").write_bytes(b"four")
    assert cause in refusal("merge", *arguments.split())
    assert not list(Path().glob("all*"))
