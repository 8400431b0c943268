"""What `ldtool objcopy` does beyond GNU objcopy, says, and refuses."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ldtool.image.formats import read_image
from tests.objcopy.programs import assemble, command, firmware, link, noise, read_elf, refusal, section
from tests.tools import ARM, LDTOOL, ldtool, run

A, B = section(".a", 256), section(".b", 512)
IN_RAM = {"layout": ".dma 0x20001000 : { *(.dma) }", "source": section(".dma", 16, "aw")}
IN_SECOND_FLASH = {"layout": ".qspi 0x90000000 : { *(.qspi) }", "source": section(".qspi", 16)}
CONSTRUCTORS = '.section .init_array,"aw",%init_array\n.word 1\n'


def image(path):
    return read_image(str(path)).image


@pytest.mark.parametrize(
    ("sections", "offsets", "size"),
    [
        ("first 0x30000000 : { *(.a) *(.b) }", (0, 0x100), 0x300),
        ("first 0x30000000 : AT(0) { *(.a) } second : AT(0x30000100) { *(.b) }", (0, 0x30000100), 0x30000300),
        ("first 0x30000000 : { *(.a) } second : AT(0x10000000) { *(.b) }", (0x20000000, 0), 0x20000100),
    ],
)
def test_a_raw_image_starts_at_the_lowest_load_address_and_is_sparse(sections, offsets, size):
    outcome = command("objcopy", "-O", "binary", "-S", link("a.elf", A + B, f"SECTIONS {{ {sections} }}"))
    assert os.stat("a.bin").st_size == size and os.stat("a.bin").st_blocks * 512 <= 1 << 20
    with open("a.bin", "rb") as file:
        for offset, data in zip(offsets, [noise(256, ".a"), noise(512, ".b")], strict=True):
            file.seek(offset)
            assert file.read(len(data)) == data
    assert ("first" in outcome.stderr and "second" in outcome.stderr) == (size > 0x300)


def test_a_large_gap_is_blamed_on_the_stray_section():
    message = command("objcopy", "-O", "binary", firmware("a.elf", **IN_RAM)).stderr
    assert message.startswith("warning[image-gap]: .dma is stored far from the rest, which leaves a gap of 384 MB")
    assert "(NOLOAD)" in message and "AT> FLASH" in message
    assert command("objcopy", "-O", "ihex", "a.elf").stderr == ""


def test_a_stray_section_below_the_code_is_blamed_too():
    program = firmware("a.elf", ".itcm 0 : { *(.itcm) }", source=section(".itcm", 8, "ax"))
    assert ": .itcm is stored far" in command("objcopy", "-O", "binary", program).stderr


def test_a_gap_of_one_megabyte_draws_nothing():
    program = link("a.elf", A + B, "SECTIONS { .a 0 : { *(.a) } .b 0x100100 : { *(.b) } }")
    assert command("objcopy", "-O", "binary", program).stderr == ""


def test_a_pipe_gets_its_gaps_written_out():
    program = link("a.elf", A + B, "SECTIONS { .a 0 : { *(.a) } .b 0x30000 : { *(.b) } }")
    piped = subprocess.run([LDTOOL, "objcopy", "-Obinary", program, "/dev/stdout"], capture_output=True, check=True)
    assert piped.stdout == noise(256, ".a").ljust(0x30000, b"\0") + noise(512, ".b")


@pytest.mark.parametrize(
    ("name", "format_name", "output"),
    [
        ("app.elf", "binary", "app.bin"),
        ("app.axf", "ihex", "app.hex"),
        ("app", "srec", "app.srec"),
        ("app-1.2", "uf2", "app-1.2.uf2"),
        ("my app é.out", "verilog", "my app é.vh"),
    ],
)
def test_the_default_output_name(name, format_name, output):
    shutil.copy(firmware("a.elf"), name)
    command("objcopy", "-O", format_name, name)
    assert read_image(output).format == format_name
    assert Path(name).read_bytes() == Path("a.elf").read_bytes()


@pytest.mark.parametrize("files", [["a.bin"], ["a.elf"], ["a.elf", "a.elf"], ["a.bin", "a.bin"], ["a.bin", "a.elf"]])
def test_an_elf_file_is_never_replaced_by_an_image(files):
    program = firmware("a.elf").read_bytes()
    Path("a.bin").write_bytes(program)
    assert "is an ELF file" in refusal("objcopy", "-O", "binary", *files)
    assert Path("a.bin").read_bytes() == Path("a.elf").read_bytes() == program


def test_what_a_forgotten_format_left_behind_can_be_replaced():
    command("objcopy", firmware("a.elf"), "a.bin")
    command("objcopy", "-O", "binary", "a.elf", "a.bin")
    assert read_image("a.bin").format == "binary"


def test_an_edit_with_no_output_replaces_the_input():
    before = image(firmware("a.elf"))
    os.utime("a.elf", (1000, 2000))
    ldtool("objcopy", "-Sp", "a.elf")
    assert os.stat("a.elf").st_mtime == 2000 and os.access("a.elf", os.X_OK)
    assert image("a.elf") == before and read_elf("a.elf").get_section_by_name(".symtab") is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--gap-fil1=1 a.elf", "did you mean --gap-fill?"),
        ("--interleave=4 a.elf", "does not support --interleave"),
        ("-O hex a.elf", "did you mean ihex?"),
        ("-O elf32-bigarm a.elf", "does not support the format elf32-bigarm"),
        ("-O elf32-littleriscv a.elf", "a.elf is elf32-littlearm"),
        ("-O ihex missing.elf", "cannot read missing.elf"),
        ("-O ihex blob", "-I binary"),
        ("-O ihex lib.a", "is an archive"),
        ("-O ihex --gap-fill 0x100 a.elf", "--gap-fill: 0x100 does not fit in a byte"),
        ("-O ihex --pad-to end a.elf", "'end' is not a number"),
        ("-O ihex --change-addresses 0xf8000000 a.elf", "does not fit in Intel HEX"),
        ("-O ihex --pad-to 0xf0000000 a.elf", "the limit is 256 MB"),
        ("-O binary --change-section-lma .data=0x10000000000 a.elf", ".data is stored far"),
        ("-O binary --reverse-bytes 4 a.elf", ".rodata: its size, 38, is not a multiple of 4"),
        ("-O binary -j .text -R .t* a.elf", "both"),
        ("-O verilog --verilog-data-width 3 a.elf", "not one of 1, 2, 4, 8, 16"),
        ("-O uf2 --family rp2004 a.elf", "did you mean rp2040?"),
        ("--set-section-flags .text=aloc a.elf", "did you mean alloc?"),
        ("--update-section .txt=blob a.elf", "did you mean .text?"),
        ("--update-section .bss=blob a.elf", "has no contents"),
        ("--update-section .vectors=blob a.elf", "are 100 bytes, but it has room for only 64"),
        ("--add-section .text=blob a.elf", "has one already"),
        ("--split a.elf", "not an ELF file"),
        ("-R .data refers.o", "cannot leave out .data"),
        ("-N far refers.o", "a relocation refers to it"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_output_alone(arguments, cause):
    firmware("a.elf")
    assemble("refers.o", ".word far, near\n.data\nnear: .word 1\n")
    Path("blob").write_bytes(noise(100))
    Path("lib.a").write_bytes(b"!<arch>\n")
    Path("out").write_text("before")
    files = set(os.listdir())
    assert cause in refusal("objcopy", *arguments.split(), "out")
    assert Path("out").read_text() == "before" and set(os.listdir()) == files


@pytest.mark.parametrize(
    ("sections", "named"),
    [
        (".vectors .text .data .init_array", ".rodata"),
        (".vectors .text .rodata .data", ".init_array"),
        (".vectors .text .rodata .init_array", ".data"),
        (".vectors .text .rodata .data .init_array", None),
        (".text .rodata .data .init_array", None),  # the vectors go in an image of their own
        (".text", None),
    ],
)
def test_a_section_missing_from_a_list_is_named(sections, named):
    program = firmware("a.elf", ".init_array : { *(.init_array) } > FLASH", source=CONSTRUCTORS)
    message = command("objcopy", "-O", "binary", *(f"-j{name}" for name in sections.split()), program).stderr
    assert message.startswith(f"warning[section-left-out]: {named} ") if named else not message
    assert message.count("warning") <= 1


def test_leaving_out_on_purpose_draws_nothing():
    program = firmware("a.elf")
    assert command("objcopy", "-O", "binary", "-R", ".rodata", program).stderr == ""
    assert command("objcopy", "-Obinary", "-j.vectors", "-j.text", "-j.data", "-R.rodata", program).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-O binary -j .txet a.elf", "did you mean .text?"),
        ("-O binary -j .remark a.elf", "--dump-section .remark=FILE"),
        ("-O ihex --change-section-lma .dta=0 a.elf", "did you mean .data?"),
        ("-O binary a.o", "link a.o"),
        ("a.elf a.hex", "add -O ihex"),
        ("-O uf2 --change-addresses 0x8000000 a.elf", "--family rp2040"),
        ("-O ihex -j .eeprom --no-change-warnings --change-section-lma .eeprom=0 a.elf", None),
    ],
)
def test_warnings(arguments, expected):
    firmware("a.elf")
    message = command("objcopy", *arguments.split()).stderr
    assert message.startswith("warning[") and expected in message if expected else not message


def test_one_file_for_each_bank():
    program = firmware("a.elf", **IN_SECOND_FLASH)
    assert command("objcopy", "-O", "binary", "--split", "--gap-fill=0xff", "--pad-to=0x8000800", program).stderr == ""
    run(ARM + "objcopy", "-O", "binary", "-R", ".qspi", "--gap-fill=0xff", "--pad-to=0x8000800", program, "gnu")
    assert sorted(map(str, Path().glob("*.bin"))) == ["a-0x08000000.bin", "a-0x90000000.bin"]
    assert Path("a-0x08000000.bin").read_bytes() == Path("gnu").read_bytes()
    assert Path("a-0x90000000.bin").read_bytes() == noise(16, ".qspi")


def test_a_board_names_the_banks_and_divides_a_section_between_them():
    Path("board.yaml").write_text(
        "cpu: cortex-m3\nmemory:\n"
        "  - {name: BOOT, kind: rom, origin: 0x08000000, length: 1K}\n"
        "  - {name: APP, kind: rom, origin: 0x08000400, length: 63K}\n"
        "  - {name: RAM, kind: ram, origin: 0x20000000, length: 64K}\n"
    )
    command("objcopy", "-O", "binary", firmware("a.elf"), "whole")
    command("objcopy", "-O", "binary", "--board", "board.yaml", "a.elf")
    whole = Path("whole").read_bytes()
    assert (Path("a-BOOT.bin").read_bytes(), Path("a-APP.bin").read_bytes()) == (whole[:1024], whole[1024:])
    assert ".qspi" in refusal("objcopy", "-Obinary", "--board=board.yaml", firmware("b.elf", **IN_SECOND_FLASH))


def test_hex_with_linear_records_only():
    command("objcopy", "-O", "ihex", "--ihex-linear", firmware("a.elf", origin=0x1FF00))
    assert {line[7:9] for line in Path("a.hex").read_text().split()} == {"00", "01", "04", "05"}
    assert image("a.hex") == image("a.elf")


def test_a_section_can_be_dumped_and_put_back():
    command("objcopy", "--dump-section", ".remark=notes", "--dump-section=.rodata=table", firmware("a.elf"), os.devnull)
    assert (Path("notes").read_bytes(), Path("table").read_bytes()) == (noise(10, ".remark"), noise(38, ".rodata"))
    command("objcopy", "--update-section", ".rodata=table", "a.elf", "b.elf")
    assert image("b.elf") == image("a.elf")


def test_an_added_section_keeps_its_load_address():
    Path("blob").write_bytes(b"signed")
    placing = "--set-section-flags=.sig=alloc,load", "--change-section-lma=.sig=0x8008000"
    command("objcopy", "--add-section=.sig=blob", *placing, firmware("a.elf"))
    assert image("a.elf").blocks[-1] == (0x8008000, b"signed")


def test_renaming_never_loses_the_contents():
    Path("blob").write_bytes(b"font")
    command("objcopy", "-Ibinary", "-Oelf32-littlearm", "--rename-section=.data=.rodata,alloc,load,readonly", "blob")
    assert read_elf("blob.o").get_section_by_name(".rodata").data() == b"font"


def test_a_file_with_segments_only():
    data = bytearray(firmware("a.elf").read_bytes())
    data[32:36], data[48:52] = bytes(4), bytes(4)
    Path("bare.elf").write_bytes(data)
    for name in "a", "bare":
        command("objcopy", "-O", "binary", f"{name}.elf")
    assert Path("bare.bin").read_bytes() == Path("a.bin").read_bytes()


def test_verbose_names_what_is_written():
    assert command("objcopy", "-v", "-O", "ihex", firmware("a.elf")).stderr == "note: wrote a.hex (Intel HEX)\n"


def test_a_response_file():
    Path("options").write_text("-O binary\n-j .rodata 'my table'\n")
    command("objcopy", firmware("a.elf"), "@options")
    assert Path("my table").read_bytes() == noise(38, ".rodata")


@pytest.mark.parametrize("name", ["objcopy", "merge", "info", "diff"])
def test_help(name):
    assert ldtool(name, "--help").stdout.startswith(f"usage: ldtool {name}")
