"""-Map, --cref and --print-memory-usage, as whole texts against GNU ld's."""

import difflib
import re
import shlex

import pytest

from tests.tools import ARM, RISCV, ldtool, run

CORES = {
    "arm": (ARM, ["-mcpu=cortex-m3", "-mthumb"], []),
    "rv32": (RISCV, ["-march=rv32imac", "-mabi=ilp32"], ["-melf32lriscv"]),
    "rv64": (RISCV, ["-march=rv64imac", "-mabi=lp64", "-mcmodel=medany"], []),
}

SOURCES = {
    "main.c": """
        int shared_common[3], a_common_with_a_long_name;
        int counter = 5;
        extern int from_library(const char *), missing(void) __attribute__((weak));
        __attribute__((weak)) int replaced(void) { return 1; }
        int twice(void) { return 2; }
        int alias_one(void) __attribute__((alias("twice")));
        int alias_two(void) __attribute__((alias("twice")));
        void never_called(void) {}
        __attribute__((section(".first"))) int first(void) { return 3; }
        __attribute__((section(".second"))) int second(void) { return counter * 7; }
        __attribute__((section(".an_orphan"))) const char orphan[3] = "ab";
        int start(void) { return from_library("the whole string") + replaced() + twice() + shared_common[1]; }
    """,
    "other.c": """
        int shared_common[8];
        char odd = 1;
        int replaced(void) { return odd; }
        __attribute__((weak)) int twice(void) { return 0; }
        const char *tail(void) { return "string"; }
        const char *same(void) { return "the whole string"; }
    """,
    "member.c": "int deeper(int); int from_library(const char *s) { return deeper(*s); }",
    "a_member_with_a_long_name.c": "int deeper(int x) { return x + 1; }",
}

SCRIPT = """
ENTRY(start)
MEMORY {
  ROM (rx) : ORIGIN = 0x1000, LENGTH = 64K
  RAM (w!x) : ORIGIN = 0x20000000, LENGTH = 1M
  A_REGION_WITH_A_LONG_NAME : ORIGIN = 0x30000000, LENGTH = 1000
  EMPTY (rwxai) : ORIGIN = 0x40000000, LENGTH = 0
}
stack_size = DEFINED(stack_size) ? stack_size : 0x400;
SECTIONS {
  .text : { LONG(stack_top) SHORT(0x1234) BYTE(1 + 2) FILL(0xdead) . = ALIGN(16);
            KEEP(*(.vectors)) *(SORT(.text.*)) *(EXCLUDE_FILE(*other.o) .text) *(.text) QUAD(-1) } > ROM =0xff
  .rodata : { . += 3; *(.rodata* .srodata*) } > ROM
  .nothing : { *(.nothing) } > ROM
  .a_section_with_a_long_name : { here = .; here = here + 4; } > ROM
  .data : { data_start = .; *(.data* .sdata*) . = ALIGN(8); PROVIDE(unwanted = .); } > RAM AT> ROM
  .bss : { *(.bss* .sbss*) *(COMMON) ASSERT(. > 0, "inside"); } > RAM
  OVERLAY 0x20008000 : AT(0x8000) { .first { KEEP(*(.first)) } .second { KEEP(*(.second)) } }
  PROVIDE(stack_top = ORIGIN(RAM) + LENGTH(RAM));
  ASSERT(stack_size, "there is no stack")
  /DISCARD/ : { *(.comment) }
}
"""


@pytest.fixture(scope="module", params=CORES)
def built(request, tmp_path_factory):
    prefix, flags, emulation = CORES[request.param]
    folder = tmp_path_factory.mktemp(request.param)
    for name, text in {**SOURCES, "board.lds": SCRIPT, "libs.ld": "GROUP(libparts.a)", "blob.bin": "abc"}.items():
        (folder / name).write_text(text)
    run(prefix + "gcc", *flags, "-Os", "-fcommon", "-ffunction-sections", "-c", *SOURCES, cwd=folder)
    run(prefix + "ar", "rcs", "libparts.a", "a_member_with_a_long_name.o", "member.o", cwd=folder)
    return prefix, folder, [*emulation, "-T", "board.lds", "main.o", "other.o"]


def comparable(text):
    """Less the deliberate differences: debug strings, stabs, and GNU's empty tables of dynamic relocations."""
    text = re.sub(r"(?m)^ \.stab(str)? .*\n(.*before relaxing.*\n)?", "", text)
    return re.sub(r"(?ms)^\.(debug_str|debug_line_str|stab|stabstr|rela\.dyn)\s.*?\n\n", "", text).splitlines()


def assert_same(prefix, folder, arguments):
    arguments = [*arguments, "-o", "app.elf", "--cref", "--print-memory-usage"]
    theirs = run(prefix + "ld", *arguments, "-Map=gnu.map", cwd=folder).stdout
    assert ldtool("link", *arguments, "-Map=ours.map", cwd=folder).stdout == theirs
    text = (folder / "ours.map").read_text()
    differences = difflib.unified_diff(comparable((folder / "gnu.map").read_text()), comparable(text), n=1)
    assert not (shown := "\n".join(differences)), shown
    return text


@pytest.mark.parametrize(
    "extra",
    [
        "libparts.a",
        "--gc-sections --start-group -L. -lparts --end-group --defsym stack_size=0x800",
        "--whole-archive libparts.a --no-whole-archive --section-start=.rodata=0x4000",
        "-u deeper ./libs.ld --gc-sections --no-print-map-discarded --wrap twice --sort-common",
        "libparts.a --sort-section=alignment",
    ],
)
def test_a_script_with_everything(built, extra):
    prefix, folder, arguments = built
    assert "Allocating common symbols" in assert_same(prefix, folder, [*arguments, *extra.split()])


@pytest.mark.parametrize("built", ["arm"], indirect=True)
def test_a_binary_input(built):
    prefix, folder, arguments = built
    extra = ["-b", "binary", "blob.bin", "-b", "elf32-littlearm", "libparts.a"]
    assert "_binary_blob_bin_end" in assert_same(prefix, folder, [*arguments, *extra])


def test_standard_output(built):
    prefix, folder, arguments = built
    arguments = [*arguments, "libparts.a", "--cref"]
    assert ldtool("link", *arguments, cwd=folder).stdout == run(prefix + "ld", *arguments, cwd=folder).stdout
    printed = [run(prefix + "ld", *arguments, "-M", cwd=folder), ldtool("link", *arguments, "-M", cwd=folder)]
    assert comparable(printed[1].stdout) == comparable(printed[0].stdout)


def test_a_full_region_still_gets_its_map_and_usage(built):
    prefix, folder, arguments = built
    (folder / "small.lds").write_text(SCRIPT.replace("LENGTH = 64K", "LENGTH = 64"))
    arguments = [*(word.replace("board", "small") for word in arguments), "libparts.a", "--print-memory-usage"]
    theirs = run(prefix + "ld", *arguments, cwd=folder, check=False)
    ours = ldtool("link", *arguments, "-Map=full.map", cwd=folder, check=False)
    assert (ours.returncode, ours.stdout) == (1, theirs.stdout)
    assert ".text.start" in (folder / "full.map").read_text()


CPP = """
#include <map>
#include <stdexcept>
#include <string>
#include <vector>
std::map<std::string, std::vector<int>> table;
int main() { try { table["a"].at(1); } catch (std::out_of_range &) { return 1; } }
"""
CPP_SCRIPT = """
SECTIONS {
  . = 0x8000;
  .text : { *(.text*) KEEP(*(.init .fini)) *(.rodata*) *(.ARM.extab*) KEEP(*(.eh_frame)) }
  .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }
  .init_array : { __init_array_start = .; KEEP(*(SORT(.init_array*))) __init_array_end = .; }
  .data : { *(.data*) }
  .bss : { __bss_start__ = .; *(.bss* COMMON) __bss_end__ = .; end = .; }
}
"""


def test_newlib_and_libstdcxx(tmp_path):
    (tmp_path / "main.cpp").write_text(CPP)
    (tmp_path / "app.lds").write_text(CPP_SCRIPT)
    compiler = [ARM + "g++", *CORES["arm"][1], "--specs=nosys.specs"]
    run(*compiler, "-c", "main.cpp", cwd=tmp_path)
    steps = run(*compiler, "-fno-use-linker-plugin", "-###", "main.o", "-T", "app.lds", cwd=tmp_path).stderr
    arguments = shlex.split(next(line for line in steps.splitlines() if "collect2" in line))[1:]
    assert "std::out_of_range::~out_of_range()" in assert_same(ARM, tmp_path, [*arguments, "--gc-sections"])
    assert "_ZNSt12out_of_rangeD1Ev" in assert_same(ARM, tmp_path, [*arguments, "--gc-sections", "--no-demangle"])
