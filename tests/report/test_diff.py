import zlib
from pathlib import Path

import pytest

from tests.objcopy.programs import command, firmware, link, noise, refusal

SCRIPT = "SECTIONS { .text 0x1000 : { *(.text) } .data 0x20000000 : AT(LOADADDR(.text) + SIZEOF(.text)) { *(.data) } }"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(name, **symbols):
    """Each symbol has the given bytes. Those named in capitals are in .data."""
    source = "".join(
        f".{'data' if symbol.isupper() else 'text'}\n.global {symbol}\n.type {symbol},%object\n"
        f"{symbol}: .byte {','.join(map(str, data))}\n.size {symbol},.-{symbol}\n"
        for symbol, data in symbols.items()
    )
    return link(name, source, SCRIPT)


def difference(*arguments):
    outcome = command("diff", *arguments, check=False)
    assert (outcome.status, outcome.stderr) == (1, "")
    return [" ".join(line.split()) for line in outcome.stdout.splitlines()]


@pytest.mark.parametrize(
    "options", ["-S", "-Obinary", "-Oihex", "-Osrec", "-Overilog", "-Ouf2", "-Oihex --gap-fill=0xff", "--set-start=2"]
)
def test_a_file_flashes_the_same_as_its_conversions(options):
    command("objcopy", *options.split(), firmware("a.elf"), "b")
    assert "flash identical bytes (1,126 bytes)" in command("diff", "a.elf", "b").stdout
    assert command("diff", "-q", "b", "a.elf").stdout == ""


def test_what_fills_a_gap_is_mentioned():
    command("objcopy", "-Obinary", firmware("a.elf"))
    assert "a.bin holds 0x00 in 6 bytes that a.elf leaves unwritten" in command("diff", "a.elf", "a.bin").stdout


@pytest.mark.parametrize("options", ["-Oihex --gap-fill=0", "-Obinary --gap-fill=1", "-Obinary --pad-to=0x8001000"])
def test_other_fill_is_a_difference(options):
    command("objcopy", *options.split(), firmware("a.elf"), "b")
    assert any("only in b, all 0x0" in line for line in difference("a.elf", "b"))


def test_a_changed_byte_is_named_by_its_symbol_and_load_address():
    program("a.elf", one=b"abcd", GAIN=b"\1\2\3\4")
    program("b.elf", one=b"abcd", GAIN=b"\1\2\7\4")
    lines = difference("a.elf", "b.elf")
    assert lines[0] == "a.elf and b.elf differ in 1 byte"
    assert {".data changed in 1 of 4 bytes", "GAIN changed in 1 of 4 bytes"} <= set(lines)
    command("objcopy", "-Obinary", "a.elf")
    assert difference("a.bin", "b.elf")[-1] == lines[-1] == "0x00001006-0x00001006 GAIN+0x2 03 -> 07"


def test_what_grew_and_what_it_moved():
    program("a.elf", one=b"abcd", two=b"efgh", three=b"ijkl", four=b"mnop", old=b"1234", GAIN=b"\1")
    program("b.elf", one=b"abcdabcd", two=b"efgh", three=b"ijkl", four=b"mnop", new=b"1234", GAIN=b"\1")
    assert {
        ".text grew by 4 bytes (20 -> 24)",
        ".data load address moved by +0x4 (0x00001014 -> 0x00001018)",
        "one grew by 4 bytes (4 -> 8)",
        "new added at 0x00001014, 4 bytes",
        "old removed from 0x00001010, 4 bytes",
        "two and 2 others, up to four moved by +0x4 (0x00001004 -> 0x00001008)",
    } <= set(difference("a.elf", "b.elf"))


def test_the_same_bytes_elsewhere_are_different():
    command("objcopy", "-Obinary", firmware("a.elf"))
    assert ".text moved by +0x4000 (0x08000040 -> 0x08004040)" in difference(
        "a.elf", firmware("b.elf", origin=0x8004000)
    )
    assert difference("a.elf", "a.bin@0x8004000")


def test_long_lists_are_cut():
    Path("a").write_bytes(bytes(3000))
    Path("b").write_bytes((b"\1" + bytes(99)) * 30)
    assert difference("a", "b")[-1] == "and 10 more (--all lists them)"
    assert difference("--all", "a", "b")[-1] == "0x00000b54-0x00000b54 00 -> 01"


def test_objects_are_refused():
    firmware("a.elf")
    assert "a.o is not linked" in refusal("diff", "a.o", "a.elf")


def test_info_on_a_program():
    lines = [" ".join(line.split()) for line in command("info", firmware("a.elf")).stdout.splitlines()]
    assert lines[0] == "a.elf: ELF, 32-bit ARM"
    assert {
        "size 1,126 bytes in 3 ranges",
        "entry 0x08000040 (start)",
        f"0x08000430-0x08000455 38 {zlib.crc32(noise(38, '.rodata')):08x}",
        ".data 20 0x20000000 0x08000458 0x458",
        ".bss 100 0x20000014 not stored",
    } <= set(lines)


def test_info_on_images():
    command("objcopy", "-Ouf2", "--family=stm32f4", firmware("a.elf"))
    command("objcopy", "-Obinary", "a.elf")
    text = command("info", "a.uf2", "a.bin@0x100").stdout
    assert all(fact in text for fact in ("a.uf2: UF2", "stm32f4", "0x08000000-0x080004ff", "0x00000100-0x0000056b"))
