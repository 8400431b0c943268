"""Real programs with real C libraries: the same as GNU ld's, and the same when run."""

import re
from pathlib import Path

import pytest

from tests.differential.same import compare, differences, link_arguments
from tests.tools import ARM, LDTOOL, ldtool, run

PROGRAMS = Path(__file__).with_name("programs")
CORES = {
    "arm7tdmi": "-mcpu=arm7tdmi -marm",
    "arm7tdmi-thumb": "-mcpu=arm7tdmi -mthumb",
    "arm926": "-mcpu=arm926ej-s -marm",
    "arm1176": "-mcpu=arm1176jzf-s -mthumb",
    "m0": "-mcpu=cortex-m0 -mthumb",
    "m3": "-mcpu=cortex-m3 -mthumb",
    "m4f": "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard",
    "m7": "-mcpu=cortex-m7 -mthumb -mfloat-abi=hard",
    "m23": "-mcpu=cortex-m23 -mthumb",
    "m33": "-mcpu=cortex-m33 -mthumb -mfloat-abi=softfp",
    "r5": "-mcpu=cortex-r5 -marm -mfloat-abi=hard",
    "a9": "-mcpu=cortex-a9 -mthumb -mfloat-abi=hard",
}
LIBRARIES = {
    "newlib": "--specs=rdimon.specs",
    "nano": "--specs=nano.specs --specs=rdimon.specs",
    "picolibc": "--specs=picolibc.specs --oslib=semihost",
}
GC = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
NO_ENTROPY = "-Wl,--unresolved-symbols=ignore-all"  # unless it is collected, libstdc++ needs more than newlib has
VENDOR = f"-T {PROGRAMS}/vendor.lds"


def build(folder, core, library, source, flags, compiler=ARM + "gcc"):
    """Compiles, and returns the linker's arguments."""
    options = f"{CORES[core]} {LIBRARIES[library]} {flags}".split()
    sources = [source, *(["vendor_start.c"] if VENDOR in flags else [])]
    for name in sources:
        if compiler == ARM + "gcc":
            run(compiler, *options, "-c", PROGRAMS / name, cwd=folder)
        else:
            own = [option for option in options if not option.startswith(("--specs", "-Wl", "-T", "/"))]
            run(compiler, "--target=arm-none-eabi", "-I/usr/include/newlib", *own, "-c", PROGRAMS / name, cwd=folder)
    objects = [Path(name).stem + ".o" for name in sources]
    return link_arguments(ARM, [*options, *objects, *["-lstdc++"] * source.endswith("pp"), "-lm"], folder)


def assert_same(folder, *case, **options):
    assert differences(ARM, build(folder, *case, **options), folder, must_link=True) == []


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("core", CORES)
def test_c_on_every_core_and_library(tmp_path, core, library):
    flags = ["-O0", f"-O2 -g {GC}", f"-Os -g3 {GC}", "-O1 -fcommon" + " -funwind-tables" * (library != "picolibc")]
    assert_same(tmp_path, core, library, "report.c", flags[(len(core) + len(library)) % len(flags)])


@pytest.mark.parametrize(
    ("core", "library", "flags"),
    [
        ("m0", "nano", f"-Os {GC} {VENDOR}"),
        ("m4f", "newlib", f"-O2 -g {GC} {VENDOR}"),
        ("m33", "newlib", f"-O0 -g {VENDOR} {NO_ENTROPY}"),
        ("arm7tdmi-thumb", "newlib", f"-O1 {NO_ENTROPY}"),
        ("a9", "newlib", f"-O2 -g {GC}"),
    ],
)
def test_cpp(tmp_path, core, library, flags):
    assert_same(tmp_path, core, library, "shapes.cpp", flags)


@pytest.mark.parametrize(
    ("core", "library", "source", "flags"),
    [
        ("m3", "newlib", "report.c", f"-O2 -fPIC {VENDOR}"),
        ("m3", "newlib", "report.c", f"-O2 -fPIC -msingle-pic-base -mno-pic-data-is-text-relative {VENDOR}"),
        ("m7", "nano", "report.c", f"-O2 -mpure-code {GC} {VENDOR}"),
        ("m23", "nano", "report.c", f"-O2 -mpure-code {VENDOR}"),
        ("m0", "nano", "report.c", f"-O2 -mlong-calls {VENDOR}"),
        ("m3", "nano", "report.c", f"-O2 -g -gz {VENDOR} -Wl,--compress-debug-sections=zlib"),
        ("m3", "nano", "report.c", f"-O2 -gdwarf-2 {VENDOR} -Wl,--build-id,--emit-relocs"),
        ("m3", "nano", "report.c", f"-O2 -g {GC} {VENDOR} -Wl,--sort-section=alignment,--wrap=absent,-s"),
        ("arm926", "newlib", "report.c", "-O2 -g -Wl,-N,-Ttext=0x30000000,-S"),
        ("arm926", "newlib", "report.c", "-O2 -Wl,--section-start=.ramfunc=0x40000000,--eh-frame-hdr"),
        ("arm926", "newlib", "report.c", "-O2 -fPIE -Wl,-pie"),
        ("arm7tdmi-thumb", "newlib", "report.c", "-O2 -fPIE -Wl,-pie,--hash-style=both"),
        ("arm926", "newlib", "report.c", f"-O2 {GC} -Wl,-pie,--no-dynamic-linker"),
        ("m3", "picolibc", "threads.c", "-O2 -g"),
        ("a9", "picolibc", "threads.c", "-O2 -fPIC -ftls-model=initial-exec"),
    ],
)
def test_flags(tmp_path, core, library, source, flags):
    assert_same(tmp_path, core, library, source, flags)


@pytest.mark.parametrize(
    ("core", "flags"), [("m0", f"-Oz {GC} {VENDOR}"), ("m4f", f"-O2 -g {VENDOR}"), ("a9", "-O2 -g")]
)
def test_clang(tmp_path, core, flags):
    assert_same(tmp_path, core, "newlib", "report.c", flags + " -fshort-enums", compiler="clang-22")


@pytest.mark.parametrize(
    ("source", "flags"),
    [("report.c", f"-O2 -g {GC}"), ("report.c", "-Os -ffat-lto-objects -fcommon"), ("shapes.cpp", f"-O2 {GC}")],
)
def test_lto_through_gcc(tmp_path, source, flags):
    options = f"{CORES['m3']} {LIBRARIES['nano']} -flto {flags} {VENDOR}".split()
    run(ARM + "gcc", *options, "-c", PROGRAMS / source, PROGRAMS / "vendor_start.c", cwd=tmp_path)
    run(ARM + "gcc-ar", "rcs", "libapp.a", Path(source).stem + ".o", cwd=tmp_path)
    inputs = ["vendor_start.o", "-L.", "-lapp", "-lstdc++", "-lm"]
    run(ARM + "gcc", *options, *inputs, "-o", "gnu.elf", cwd=tmp_path)
    folder = ldtool("ld-dir").stdout.strip()
    run(ARM + "gcc", f"-B{folder}", *options, *inputs, "-Wl,--map", "-o", "ours.elf", cwd=tmp_path)
    assert (tmp_path / "ours.map").exists()  # so it was ldtool that ran
    assert compare(ARM, tmp_path / "ours.elf", tmp_path / "gnu.elf") == []


def test_clang_drives_ld_ldtool(tmp_path):
    hello = Path(__file__).parents[2] / "examples/hello"
    command = [
        "clang-22",
        "--target=arm-none-eabi",
        "-mcpu=cortex-m3",
        "-O1",
        "-ffreestanding",
        "-nostdlib",
        "-T",
        hello / "board.lds",
    ]
    command += [hello / "start.c", hello / "main.c"]
    run(*command, f"--ld-path={Path(LDTOOL).with_name('ld.ldtool')}", "-o", "ours.elf", cwd=tmp_path)
    assert ldtool("boot", hello / "board.yaml", "ours.elf", cwd=tmp_path).stdout == "Hello from RAM!\n"


def test_partial_link_then_final_link(tmp_path):
    arguments = build(tmp_path, "m3", "newlib", "shapes.cpp", f"-O1 -g -ffunction-sections {VENDOR}")
    assert differences(ARM, ["-r", "shapes.o", "vendor_start.o"], tmp_path, must_link=True) == []
    run(ARM + "ld", "-r", "shapes.o", "vendor_start.o", "-o", "gnu.o", cwd=tmp_path)
    ldtool("link", "-r", "shapes.o", "vendor_start.o", "-o", "ours.o", cwd=tmp_path)
    for name in ("gnu", "ours"):
        words = [f"{name}.o" if word == "shapes.o" else word for word in arguments if word != "vendor_start.o"]
        run(ARM + "ld", *words, "--gc-sections", "-o", f"{name}.elf", cwd=tmp_path)
    assert compare(ARM, tmp_path / "ours.elf", tmp_path / "gnu.elf") == []


M3_BOARD = """cpu: cortex-m3
memory:
  - {name: FLASH, kind: rom, origin: 0x00000000, length: 2M}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 256K}
"""
ARM926_BOARD = "cpu: arm926ej-s\nmemory:\n  - {name: RAM, kind: ram, origin: 0, length: 128M}\n"
REPORT = ("report.c", "hello: 2 11, 6, 1414\n", 3)


@pytest.mark.parametrize(
    ("core", "flags", "machine", "board", "image", "source", "output", "status"),
    [
        ("m3", f"{GC} {VENDOR}", "mps2-an385", M3_BOARD, "app.bin", *REPORT),
        ("m3", f"{GC} {VENDOR}", "mps2-an385", M3_BOARD, "app.hex", "shapes.cpp", "too large after 4\n", 0),
        ("arm926", "", "versatilepb", ARM926_BOARD, "app.elf", *REPORT),
    ],
    ids=["m3", "m3-cpp", "arm926"],
)
def test_links_converts_and_boots_as_under_qemu(tmp_path, core, flags, machine, board, image, source, output, status):
    arguments = build(tmp_path, core, "newlib", source, f"-O2 -g {flags}")
    assert differences(ARM, arguments, tmp_path, must_link=True) == []
    assert ldtool("link", *arguments, "-o", "app.elf", cwd=tmp_path).stderr == ""
    if image != "app.elf":
        ldtool("objcopy", "-O", "binary" if image == "app.bin" else "ihex", "app.elf", cwd=tmp_path)
    (tmp_path / "board.yaml").write_text(board)
    ours = ldtool("boot", "board.yaml", image, cwd=tmp_path, check=False)
    options = ["-M", machine, "-display", "none", "-nic", "none", "-audiodev", "none,id=silent", "-semihosting"]
    theirs = run("qemu-system-arm", *options, "-kernel", "app.elf", cwd=tmp_path, check=False)
    assert (ours.stdout, ours.stderr, ours.returncode) == (output, "", status)
    assert (theirs.stdout, theirs.returncode) == (output, status)


def test_gdb_breaks_by_line_and_prints_a_variable(tmp_path):
    ldtool("link", *build(tmp_path, "m3", "newlib", "report.c", f"-O0 -g {GC} {VENDOR}"), "-o", "app.elf", cwd=tmp_path)
    lines = (PROGRAMS / "report.c").read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "if (absent)" in text)
    qemu = "qemu-system-arm -M mps2-an385 -display none -nic none -semihosting -S -gdb stdio -kernel app.elf"
    commands = [f"target remote | {qemu}", f"break report.c:{line}", "continue", "print primes", "print copy", "kill"]
    session = run("gdb-multiarch", "-batch", *(f"-ex={c}" for c in commands), "app.elf", cwd=tmp_path, check=False)
    assert re.search(rf"Breakpoint 1, main \(\) at .*report.c:{line}\n", session.stdout)
    assert "$1 = {2, 3, 5, 7, 11}" in session.stdout
    assert re.search(r'\$2 = 0x2000\w+ "hello"', session.stdout)
