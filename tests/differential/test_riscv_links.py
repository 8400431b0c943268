"""Whole RISC-V links, against GNU ld."""

import pytest

from tests.differential.binutils_suite import cases, try_case
from tests.differential.random_riscv import random_link
from tests.differential.same import compare, differences, link_arguments
from tests.tools import LDTOOL, RISCV, ldtool, run

MAIN = r"""
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
extern int counter, sort(int *, int);
extern void hook(void) __attribute__((weak));
static __thread int depth = 3;
static int values[40] = {5, 3, 9};
__attribute__((constructor)) static void start(void) { counter = 7; }
int main(int argc, char **argv) {
    if (hook) hook();
    switch (argc) { case 1: depth++; case 2: counter++; case 3: puts("three"); case 5: errno = 0; case 6: depth *= 2; }
    printf("%d %ld %f\n", sort(values, 40) + depth, strtol(argv[0], 0, 0), sin(counter));
    return errno;
}
"""
OTHER = """
#include <stdlib.h>
int counter;
__thread int comparisons;
static int order(const void *a, const void *b) { comparisons++; return *(const int *)a - *(const int *)b; }
int sort(int *values, int count) { qsort(values, count, sizeof *values, order); return comparisons + !malloc(counter); }
int unused(void) { return counter++; }
"""
EXCEPTIONS = """
struct Guard { ~Guard(); };
void risky(int);
template <int N> inline int attempt() { Guard guard; try { risky(N); } catch (int e) { return e; } return N; }
int NAME() { static int once = attempt<1>(); return once + attempt<2>(); }
"""
ABIS = {
    "rv32e": "ilp32e",
    "rv32emac": "ilp32e",
    "rv32i": "ilp32",
    "rv32imac": "ilp32",
    "rv32imafc": "ilp32f",
    "rv64imac": "lp64",
    "rv64imafdc": "lp64d",
}
HIGH_MEMORY = "-Wl,--defsym=__flash=0x80000000,--defsym=__ram=0x80200000"


def build(folder, isa, *flags):
    """Compiles the program, and returns the driver's arguments for linking it."""
    (folder / "main.c").write_text(MAIN)
    (folder / "other.c").write_text(OTHER)
    flags = ["--specs=picolibc.specs", "--oslib=semihost", f"-march={isa}", f"-mabi={ABIS[isa]}", "-g", *flags]
    run(RISCV + "gcc", *flags, "-c", "main.c", "other.c", cwd=folder)
    return [*flags, "main.o", "other.o", "-lm"]


def assert_same(folder, driver_arguments):
    assert differences(RISCV, link_arguments(RISCV, driver_arguments, folder), folder, must_link=True) == []


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
@pytest.mark.parametrize("model", ["medlow", "medany"])
@pytest.mark.parametrize("isa", ABIS)
def test_picolibc(tmp_path, isa, model, level):
    assert_same(tmp_path, build(tmp_path, isa, f"-mcmodel={model}", level, *[HIGH_MEMORY] * (model == "medany")))


@pytest.mark.parametrize(
    "flags",
    [
        "-fPIC",
        "-fPIC -ftls-model=initial-exec",
        "-ffunction-sections -fdata-sections -msave-restore",
        "-fasynchronous-unwind-tables -falign-functions=16 -falign-loops=8",
        "-Wl,--no-gc-sections,--emit-relocs",
        "-Wl,--no-relax",
        "-mno-relax -fcommon",
    ],
)
@pytest.mark.parametrize("isa", ["rv32imac", "rv64imafdc"])
def test_picolibc_with_other_flags(tmp_path, isa, flags):
    stub = "-Wl,--defsym=__tls_get_addr=main"
    assert_same(tmp_path, build(tmp_path, isa, "-O2", stub, *flags.split()))


@pytest.mark.parametrize("flags", [[], ["-flto"]])
def test_the_compiler_drives_the_link(tmp_path, flags):
    arguments = build(tmp_path, "rv32imac", "-Os", *flags)
    run(RISCV + "gcc", *arguments, "-o", "gnu.elf", cwd=tmp_path)
    folder = ldtool("ld-dir").stdout.rstrip("\n")
    assert "ldtool" in run(RISCV + "gcc", f"-B{folder}", *arguments, "-Wl,-v", "-o", "ours.elf", cwd=tmp_path).stdout
    assert compare(RISCV, tmp_path / "ours.elf", tmp_path / "gnu.elf") == []


@pytest.mark.parametrize("isa", ["rv32imac", "rv64imafdc"])
def test_a_partial_link_relaxes_later(tmp_path, isa):
    *flags, main, other, library = build(tmp_path, isa, "-O2", "-fasynchronous-unwind-tables", "-falign-functions=8")
    for name, linker in (("gnu", [RISCV + "ld"]), ("ours", [LDTOOL, "link"])):
        run(*linker, f"-melf{isa[2:4]}lriscv", "-r", main, other, "-o", f"{name}.o", cwd=tmp_path)
        run(RISCV + "gcc", *flags, f"{name}.o", library, "-o", f"{name}.elf", cwd=tmp_path)
    assert compare(RISCV, tmp_path / "ours.elf", tmp_path / "gnu.elf") == []
    assert_same(tmp_path, [*flags, "ours.o", library])


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-inline -ffunction-sections", "-Os -fPIC -fno-inline"])
@pytest.mark.parametrize("isa", ["rv32imac", "rv64imafdc"])
def test_exception_tables_of_shared_inline_functions(tmp_path, isa, flags):
    (tmp_path / "a.cpp").write_text(EXCEPTIONS)
    for name in ("first", "second"):
        options = [f"-march={isa}", f"-mabi={ABIS[isa]}", "-g", *flags.split(), f"-DNAME={name}"]
        run(RISCV + "g++", *options, "-c", "a.cpp", "-o", f"{name}.o", cwd=tmp_path)
    arguments = [f"-melf{isa[2:4]}lriscv", "-e_Z5firstv", "--unresolved-symbols=ignore-all", "first.o", "second.o"]
    for extra in ([], ["--gc-sections"]):
        assert differences(RISCV, arguments + extra, tmp_path, must_link=True) == []


def test_debug_information_and_local_symbols_follow_the_code(tmp_path):
    arguments = link_arguments(RISCV, build(tmp_path, "rv32imac", "-O2"), tmp_path)
    run(RISCV + "ld", *arguments, "-o", "gnu.elf", cwd=tmp_path)
    ldtool("link", *arguments, "-o", "ours.elf", cwd=tmp_path)
    for tool in (
        ["nm", "-nS", "--defined-only"],
        ["readelf", "--debug-dump=decodedline,frames,loc,Ranges,aranges", "-A"],
    ):
        ours, theirs = (run(RISCV + tool[0], *tool[1:], elf, cwd=tmp_path).stdout for elf in ("ours.elf", "gnu.elf"))
        assert ours.splitlines() == theirs.splitlines()


@pytest.mark.parametrize("seed", range(25))
def test_random_programs(tmp_path, seed):
    assert differences(RISCV, random_link(seed, tmp_path), tmp_path, must_link=True) == []


def test_gnu_ld_s_own_cases(binutils_suite, tmp_path):
    results = {case.stem: try_case(RISCV, case, tmp_path) for case in cases(binutils_suite, "ld-riscv-elf")}
    assert len(results) > 40
    assert {name: found for name, found in results.items() if found != []} == {}


@pytest.mark.parametrize(("name", "bits"), [("weakref32", 32), ("weakref64", 64), ("gp-test", 32), ("gp-test", 64)])
def test_gnu_ld_s_cases_that_have_no_d_file(binutils_suite, tmp_path, name, bits):
    folder = binutils_suite / "ld-riscv-elf"
    run(RISCV + "as", f"-march=rv{bits}i", folder / f"{name}.s", "-o", "a.o", cwd=tmp_path)
    script = ["-T", folder / "weakref.ld"] * name.startswith("weakref")
    assert differences(RISCV, [f"-melf{bits}lriscv", *script, "a.o"], tmp_path, must_link=True) == []
