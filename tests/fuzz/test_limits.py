"""Each limit in docs/limits.md that no other test covers, and odd inputs that once crashed ldtool."""

import os
import struct
from pathlib import Path

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.elf import debug_info
from ldtool.elf.attributes import write_attributes
from ldtool.elf.file import ElfFile
from ldtool.elf.structs import ELF32, Segment
from ldtool.elf.writer import add_headers, new_header
from tests.fuzz.samples import OVERLAY_OBJECTS, objects_of
from tests.objcopy.programs import assemble, command, refusal

LONG_NUMBER = "9" * 5000  # more digits than Python converts
LINK = "link m3-library.o -o out"
PLAN = f"link -T overlays.lds {OVERLAY_OBJECTS} --overlays a"
BOARD = "cpu: cortex-m3\nmemory:\n"


def chain(count, text):
    """Files named 0, 1, 2 and so on, each of which names the next."""
    return {**{str(number): text.format(number + 1) for number in range(count)}, str(count): ""}


def thin_archive(path):
    header = "{:48}{:<10}`\n".format
    return "!<thin>\n" + header("//", 16) + f"{path}/".ljust(16, "\n") + header("/0:84", 0)


def load_chain(count, form):
    """Each section's load address is `form`, filled in with that of the one before."""
    addresses = ["0", *(form.format(f"LOADADDR(.s{n})") for n in range(count))]
    sections = "".join(f".s{n} : AT({address}) {{ BYTE({n}) }}" for n, address in enumerate(addresses))
    return f"SECTIONS {{ {sections} /DISCARD/ : {{ *(*) }} }}"


def banks(count, length=1):
    return "".join(f"  - {{name: B{n}, kind: ram, origin: {n << 12}, length: {length}}}\n" for n in range(count))


# The files, as text or as a size; the command; and the refusal.
REFUSALS = {
    "file": ({"a": (4 << 30) + 1}, "info a", "the limit is 4,096 MB"),
    "device": ({}, "info /dev/zero", "the limit is 256 MB"),
    "text": ({"a": (64 << 20) + 1}, f"{LINK} -T a", "the limit is 64 MB"),
    "endless include": ({"a": "INCLUDE /dev/zero"}, f"{LINK} -T a", "the limit is 64 MB"),
    "response files": ({"a": "@a"}, "link @a", "more than 2000 response files"),
    "response text": ({"a": "@a " + "x" * 100_000}, "link @a", "more than 16 MB"),
    "script text": ({"a": " " * (17 << 20)}, f"{LINK} -T a", "longer than 16 MB"),
    "include depth": (chain(10, 'INCLUDE "{0}"'), f"{LINK} -T 0", "more than 10 files deep"),
    "brackets in a name": ({"a": "SECTIONS { .a : { *(" + "[" * 50_000 + ") } }"}, f"{LINK} -T a", "at most 200 ["),
    "load addresses": ({"a": load_chain(5, "{0}" + " + 1" * 600)}, f"{LINK} -T a", "more than 2000 operators deep"),
    "input script depth": (chain(50, 'INPUT("{0}")'), f"{LINK} 0", "more than 50 deep"),
    "input scripts": (chain(40, 'INPUT("{0}" "{0}")'), f"{LINK} 0", "more than 2000 scripts"),
    "thin archives": ({"a": thin_archive("a")}, f"{LINK} --whole-archive a", "nested more than 16 deep"),
    "unwind alignment": (
        {"a": "SECTIONS { .eh_frame : ALIGN(1 << 60) { *(.eh_frame) } }"},
        f"link -T a {objects_of('rv32')}",
        "the limit is 65,536",
    ),
    "bank file": ({"a": " " * (2 << 20)}, "script -c a", "1 MB"),
    "bank entries": (
        {"a": "SEGMENTS {" + "".join(f"s{n} : at {n};" for n in range(2001)) + "}"},
        "script -c a",
        "2000 banks, segments and sections",
    ),
    "bank name": ({"a": f"MEMORY {{ {'A' * 201} : at 0, len 1; }}"}, "script -c a", "at most 200"),
    "checksum gaps": (
        {},
        f"link -T m3.lds {objects_of('m3')} --silence all --checksum factor_address=crc32:0x08000000..0x18000000",
        "it covers a gap of",
    ),
    "plan": ({"a": " " * (2 << 20)}, PLAN, "at most 1 MB"),
    "overlays": ({"a": "REGION OVL\n" + "".join(f"OVERLAY A{n}\n" for n in range(4097))}, PLAN, "4096 overlays"),
    "DEPTH": ({"a": "DEPTH 1048577"}, PLAN, "from 1 to 1048576"),
    "board": ({"a": " " * (2 << 20)}, "boards ./a", "1 MiB"),
    "board nesting": ({"a": "a: " + "[" * 1500 + "]" * 1500}, f"{LINK} --board ./a", "nests too deeply"),
    "extends": ({"a.yaml": "extends: a.yaml"}, "boards a.yaml", "more than 16 deep"),
    "banks": ({"a": BOARD + banks(65)}, "boards ./a", "at most 64 banks"),
    "bank length": ({"a": BOARD.replace("cortex-m3", "rv64gc") + banks(1, "5G")}, "boards ./a", "0x100000000"),
    "fill": ({}, "objcopy -O binary --pad-to 0xf0000000 m3.elf out", "the limit is 1 GB"),
    "span": ({}, "merge plan.ovl@0 board.cfg@0x100000000 -o out.bin", "the limit is 4 GB"),
    "Verilog address": ({"a.vh": f"@{LONG_NUMBER}\n00"}, "info a.vh", "does not fit in 64 bits"),
    "NUL in a board's name": ({"a": 'extends: "x\\0.yaml"'}, "boards ./a", "x\0.yaml"),
    "NUL in a member's name": (
        {"a": "!<thin>\n" + "x\0/".ljust(48) + "0".ljust(10) + "`\n"},
        f"{LINK} --whole-archive a",
        "no file can have",
    ),
    "NUL in an output's name": ({"a": 'OUTPUT("x\0")'}, "link m3-library.o -T a", "cannot hold a NUL"),
    "half a character": ({"a": BOARD + banks(1) + 'clock: "\\ud800"'}, "boards ./a", "clock is ?"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(name):
    files, line, expected = REFUSALS[name]
    for path, contents in files.items():
        Path(path).write_text(contents if isinstance(contents, str) else "")
        if isinstance(contents, int):
            os.truncate(path, contents)
    assert expected in refusal(*line.split())


def test_program_headers_are_limited():
    with pytest.raises(LdtoolError, match="the limit is 65,534"):
        add_headers(bytearray(), ELF32, new_header(ELF32, 2, 40, 0, 0), [Segment(*[0] * 8)] * 65535, [])


def test_a_load_address_that_is_named_twice_is_worked_out_once():
    Path("a").write_text(load_chain(60, "MAX({0}, {0}) + 1"))
    command(*LINK.split(), "-T", "a")
    command("objcopy", "-O", "binary", "out", "a.bin")
    assert Path("a.bin").read_bytes() == bytes(range(61))


def test_objcopy_takes_thousands_of_options():
    command(
        "objcopy", *(f"-Rs{n}" for n in range(20_000)), "-R", ".data", "--remove-section=.bss", "m3-astray.elf", "a.elf"
    )
    assert {".text", ".data", ".bss"}.intersection(ElfFile.read("a.elf").section_names) == {".text"}


def test_a_partial_link_names_a_relocation_that_does_not_suit_its_instruction():
    assemble("a.o", ".data\n.word 1")
    assemble("b.o", ".reloc ., R_ARM_ALU_PC_G0, .data\n.word 0\n.data\n.word 2")
    assert "not ADD or SUB" in refusal("link", "-r", "a.o", "b.o")


def set_field(path, section, field, value):
    elf = ElfFile.read(path)
    data = bytearray(elf.data)
    struct.pack_into("<I", data, elf.header.sections_offset + elf.section_names.index(section) * 40 + field * 4, value)
    Path(path).write_bytes(data)


def test_a_section_larger_than_its_file_is_refused_before_room_is_made_for_it():
    set_field("m3-library.o", ".comment", 5, 0x7000_0000)
    assert "m3-library.o is damaged: section .comment is larger than the file" in refusal(*LINK.split())


def test_relocations_with_no_symbol_table():
    assemble("a.o", '.section .debug_info,""\n.word far')
    set_field("a.o", ".symtab", 1, 0)
    assert "a.o is damaged: a relocation refers to symbol" in refusal(*LINK.split(), "a.o", "-e0")


def test_a_common_symbol_whose_alignment_rounds_up_past_32_bits():
    assemble("a.o", ".comm shared, 4, 0x1000")
    Path("a.o").write_bytes(Path("a.o").read_bytes().replace(struct.pack("<II", 0x1000, 4), b"\xff" * 4 + b"\4\0\0\0"))
    command("link", "-r", "a.o", "-o", "b.o")
    assert ElfFile.read("b.o").symbols()[-1].name == "shared"


def test_long_numbers_in_names():
    assemble("a.o", "".join(f'.section .init_array.{n}{LONG_NUMBER},"aw"\n.word _Z{LONG_NUMBER}\n' for n in (1, 2)))
    assert "undefined reference to _Z999" in refusal("link", "a.o", "-e0")


def test_a_long_version_of_a_riscv_extension():
    Path("a").write_bytes(write_attributes({b"riscv": {5: f"rv32i{LONG_NUMBER}p0".encode()}}))
    command("objcopy", "--update-section", ".riscv.attributes=a", "rv32-library.o")
    assert "rv32-library.o" in refusal("link", "-T", "rv32.lds", *objects_of("rv32").split())


@pytest.mark.parametrize(
    ("machine", "options", "script"),
    [
        ("arm9", "-pie --no-dynamic-linker", "SECTIONS { . = -0x100000000; .text : { *(.text*) } }"),
        (
            "rv32",
            "",
            "PHDRS { one PT_TLS; } SECTIONS { .a : SUBALIGN(1 << 62) { *(.srodata*) } :one /DISCARD/ : { *(*) } }",
        ),
    ],
)
def test_values_beyond_32_bits_wrap_in_the_tables_of_a_32_bit_file(machine, options, script):
    Path("a.lds").write_text(script)
    command("link", *options.split(), "-T", "a.lds", f"{machine}-library.o", "--noinhibit-exec", "-o", "a.elf")
    assert ElfFile.read("a.elf").segments()


def test_a_mistake_of_our_own_is_not_taken_for_damaged_debug_information(monkeypatch):
    elf = ElfFile.read("m3.elf")
    main = next(symbol.value for symbol in elf.symbols() if symbol.name == "main")
    assert str(debug_info.DebugInfo(elf).line_at(main)).startswith("extra.cc:")
    monkeypatch.setattr(debug_info, "_file_name", lambda *_: [][0])
    with pytest.raises(IndexError):
        debug_info.DebugInfo(elf).line_at(main)
