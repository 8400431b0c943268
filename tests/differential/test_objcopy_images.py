"""ldtool objcopy writes the same images as GNU objcopy."""

import random
import shlex
import shutil
from pathlib import Path

import pytest

from tests.objcopy.programs import MACHINES, assemble, command, firmware, link, noise, section
from tests.tools import ARM, run

FORMATS = ["binary", "ihex", "srec", "verilog"]
THREE = section(".a", 300, "ax") + section(".b", 70, "aw") + section(".c", 9) + ".bss\n.space 40\n"
LAYOUTS = {
    "low": ".a 0 : { *(.a) } .b : { *(.b) } .c 0x3000 : { *(.c) }",
    "across 64K": ".a 0xfff9 : { *(.a) } .b 0x1ffe0 : { *(.b) } .c 0x2fff7 : { *(.c) }",
    "across 1M": ".a 0xeff00 : { *(.a) } .b 0xffff3 : { *(.b) } .c 0x110000 : { *(.c) }",
    "across 16M": ".a 0xfffe00 : { *(.a) } .b 0xffffba : { *(.b) } .c : { *(.c) }",
    "backwards": ".a 0x30000000 : AT(0x9000) { *(.a) } "
    ".b 0x30001000 : AT(0x100) { *(.b) } .c 0x10 : AT(0x5001) { *(.c) }",
    "top": ".a 0xfffff000 : { *(.a) } .b : { *(.b) } .c 0xfffffff0 : { *(.c) }",
    "bss inside": ".a 0x1000 : { *(.a) } .bss : { *(.bss) } .b : { *(.b) } .c (NOLOAD) : { *(.c) }",
    "empty sections": ".e 0x100 : { e = .; KEEP(*(.e)) } .a 0x200 : { *(.a) } "
    ".b : { *(.b) *(.c) } .f 0x900 : { f = .; KEEP(*(.f)) }",
    "overlay": ".a 0x8000 : { *(.a) } OVERLAY 0x20000 : AT(0x9000) { .b { *(.b) } .c { *(.c) } }",
}
OPTIONS = [
    "",
    "-S",
    "-j .text",
    "-j.vectors --only-section=.data",
    "-j '.*a*' -j !.data",
    "-j .nothing",
    "-R .rodata -R .comment",
    "--remove-section='.[vt]e*' -R !.text",
    "-R '*' --keep-section .text",
    "--gap-fill 0xff",
    "--gap-fill=0 -R .text",
    "--gap-fill 0252 --pad-to 0x8005003",
    "--pad-to=0x8000800",
    "--pad-to 0x100",
    "--change-addresses 0x1000",
    "--change-addresses -0x8000000",
    "--adjust-vma=-0x7ff0010 --change-start 6",
    "--change-section-lma .data=0x8002000",
    "--change-section-lma '*-0x8000000'",
    "--change-section-lma '*+0x20' --change-section-lma .data+0x400 --gap-fill 1",
    "--change-section-address .text+0x4000 --change-section-vma .data=0",
    "--change-section-lma .rodata=0x8000010",
    "--set-start 0x1234",
    "--set-start 0",
    "--set-start 0xfffff --change-addresses 1",
    "-R .remark -R '*.attributes' --reverse-bytes=2",
    "-j .vectors -j .data --reverse-bytes 4",
    "--set-section-flags .bss=alloc,load,contents --change-section-lma .bss=0x8001000",
    "--set-section-flags .rodata=noload",
    "--set-section-flags .rodata=alloc",
    "-j .remark --set-section-flags=.remark=alloc,load --no-change-warnings --change-section-lma .remark=0",
    "-j .remark --set-section-flags .remark=alloc",
    "--update-section .rodata=blob",
    "--add-section .extra=blob --set-section-flags .extra=alloc,load --change-section-address .extra=0x8001000",
    "--rename-section .data=.other -j .data",
    "--srec-len 7 --verilog-data-width 2",
    "--srec-len=300 --verilog-data-width 4",
    "--srec-forceS3 --change-addresses -0x8000000 --srec-len 0",
    "-j .vectors -j .text --verilog-data-width=16",
    "--only-sect .text --gap 0xff --pad 0x8000500",
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("blob").write_bytes(noise(30))


def assert_same(prefix, *arguments):
    run(prefix + "objcopy", *arguments, "out")  # the one name, since S-records hold it
    expected = Path("out").read_bytes()
    Path("out").unlink()
    command("objcopy", *arguments, "out")
    assert Path("out").read_bytes() == expected, arguments


@pytest.fixture(scope="module", params=MACHINES)
def usual(request, tmp_path_factory):
    return MACHINES[request.param].prefix, firmware(tmp_path_factory.mktemp("usual") / "a.elf", machine=request.param)


@pytest.mark.parametrize("options", OPTIONS)
def test_options(usual, options):
    prefix, program = usual
    for format_name in FORMATS:
        assert_same(prefix, f"-O{format_name}", *shlex.split(options), program)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(machine, layout):
    source = THREE + section(".e", 0) + section(".f", 0)
    script = f"SECTIONS {{ {LAYOUTS[layout]} /DISCARD/ : {{ *(.text .data .bss .e .f) }} }}"
    program = link("a.elf", source, script, machine, ["-N"])
    for format_name in FORMATS:
        for options in [], ["--gap-fill=0x5a"]:
            assert_same(MACHINES[machine].prefix, "-O", format_name, *options, program)


@pytest.mark.parametrize("origin", [0xFFFFFFFF80000000, 0x1_0000_0000])
def test_64_bit_addresses(origin):
    program = link("a.elf", THREE, f"SECTIONS {{ .a {origin:#x} : {{ *(.a) }} .b : {{ *(.b .c) }} }}", "rv64")
    for format_name in FORMATS if origin >> 63 else ["binary", "verilog"]:
        assert_same(MACHINES["rv64"].prefix, "-O", format_name, program)


@pytest.mark.parametrize("machine", MACHINES)
def test_relocatable_objects(machine):
    source = THREE + section(".d", 300) + ".text\n.word elsewhere\n"
    for format_name in FORMATS:
        for options in [], ["-j", ".a"], ["--change-section-lma", ".b=0x200"], ["--gap-fill=1", "--pad-to=0x400"]:
            assert_same(MACHINES[machine].prefix, "-O", format_name, *options, assemble("a.o", source, machine))


@pytest.mark.parametrize("source", ["binary", "ihex", "srec"])
@pytest.mark.parametrize("layout", ["low", "across 64K", "across 1M", "backwards"])
def test_images_as_input(source, layout):
    program = link("a.elf", THREE, f"SECTIONS {{ {LAYOUTS[layout]} }}", options=["-N", "-e", "0x1235"])
    run(ARM + "objcopy", "-O", source, program, "in")
    for format_name in FORMATS:
        for options in [], ["--change-addresses=0x80000f8"], ["--gap-fill=0xff", "-R", ".sec2"]:
            assert_same(ARM, "-I", source, "-O", format_name, *options, "in")


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16])
def test_verilog_words_of_a_raw_file(width):
    for size in 3, 16, 37, 48:
        Path("in").write_bytes(noise(size))
        assert_same(ARM, "-I", "binary", "-O", "verilog", f"--verilog-data-width={width}", "in")


def test_a_file_of_many_records():
    Path("in").write_bytes(noise(300_001))
    for format_name in FORMATS:
        assert_same(ARM, "-I", "binary", "-O", format_name, "--change-addresses=0xe0003", "in")


@pytest.mark.parametrize("seed", range(20))
def test_random_layouts(seed):
    choose = random.Random(seed)
    machine = choose.choice(list(MACHINES))
    lma = choose.choice([0, 0xFF00, 0xFFF00, 0xFFFF00, 0x08000000])
    source, rules = "", []
    for number in range(choose.randint(1, 8)):
        size = choose.choice([1, 15, 16, 17, 255, 1000])
        source += section(f".s{number}", size, choose.choice(["a", "aw", "ax"]))
        vma = choose.choice([lma, 0x20000000 + number * 0x1000])
        kind = "(NOLOAD)" if number > 1 and choose.random() < 0.3 else ""
        rules.append(f".s{number} {vma} {kind} : AT({lma}) {{ *(.s{number}) }}")
        lma += size + choose.choice([0, 0, 1, 7, 9000, 70000])
    choose.shuffle(rules)
    program = link("a.elf", source, f"SECTIONS {{ {' '.join(rules)} /DISCARD/ : {{ *(*) }} }}", machine)
    options = choose.sample(["--gap-fill=0xff", f"--pad-to={lma + 77}", "-R.s1", "--change-addresses=0x33"], 2)
    for format_name in FORMATS:
        assert_same(MACHINES[machine].prefix, "-O", format_name, *options, program)


def test_a_newlib_program():
    Path("main.c").write_text('#include <stdio.h>\nint main(void) { return printf("%f", 1.5); }')
    run(ARM + "gcc", "-g", "-mcpu=cortex-m3", "--specs=nosys.specs", "main.c", "-o", "linked")
    shutil.copy("linked", "stripped")
    command("objcopy", "-S", "stripped")
    for format_name in FORMATS:
        assert_same(ARM, "-O", format_name, "-S", "linked")
        expected = Path("out").read_bytes()
        run(ARM + "objcopy", "-O", format_name, "stripped", "out")
        assert Path("out").read_bytes() == expected
