"""The relocations that GNU ld 2.40 cannot read, against lld."""

import pytest

from tests.targets.riscv.assembly import SCRIPT, refusal
from tests.tools import RISCV, ldtool, run

SOURCE = """.globl _start
_start: call f
1: .rept 50
call f
.endr
.p2align 3
2:
f: ret
.section .rodata
.uleb128 1b - _start, 2b - 1b, 2b - _start + 300
.word %pltpcrel(f)
.section .debug_rnglists
.uleb128 2b - 1b
.word f
.uleb128 1b - _start
"""

C_SOURCE = """
__attribute__((noinline)) int twice(volatile int *p) { return *p + *p; }
int _start(int n) {
    int sum = 0;
    for (volatile int i = 0; i < n; i++) { int t = twice(&i); sum += t * twice(&i); }
    return sum;
}
"""


def compile_with_clang(folder, name, source, bits=32):
    (folder / name).write_text(source)
    (folder / "a.lds").write_text(SCRIPT.format(origin=0x10000, data="", between=""))
    debug = ["-O2", "-gdwarf-5"] * name.endswith(".c")
    run("clang-22", f"--target=riscv{bits}", f"-march=rv{bits}imac", *debug, "-c", name, "-o", "a.o", cwd=folder)
    return ["-T", "a.lds", "a.o"]


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize(
    ("name", "source", "sections"),
    [("a.s", SOURCE, [".rodata", ".debug_rnglists"]), ("a.c", C_SOURCE, [".debug_loclists", ".debug_line"])],
    ids=["assembly", "C"],
)
def test_distances_are_lld_s(tmp_path, bits, name, source, sections):
    arguments = compile_with_clang(tmp_path, name, source, bits)
    assert "unrecognized: 3d" in run(RISCV + "readelf", "-r", "a.o", cwd=tmp_path).stdout  # SUB_ULEB128
    ldtool("link", *arguments, "-o", "ours.elf", cwd=tmp_path)
    run("ld.lld-22", "-O0", *arguments, "-o", "lld.elf", cwd=tmp_path)
    dumps = [f"-x{section}" for section in (".text", *sections)]
    ours, theirs = (run(RISCV + "readelf", *dumps, elf, cwd=tmp_path).stdout for elf in ("ours.elf", "lld.elf"))
    assert ours.count("Hex dump") == len(dumps)
    assert ours == theirs


@pytest.mark.parametrize(
    ("relocations", "complaint"),
    [
        (["SET_ULEB128, _start + 128", "SUB_ULEB128, _start"], "a distance of 128 does not fit its 1-byte ULEB128"),
        (["SET_ULEB128, _start"], "are not in pairs"),
    ],
)
def test_bad_distances_are_named(tmp_path, relocations, complaint):
    source = ".globl _start\n_start: ret\n.data\n" + "".join(f".reloc ., R_RISCV_{text}\n" for text in relocations)
    assert complaint in refusal(tmp_path, compile_with_clang(tmp_path, "a.s", source + ".byte 0\n"))
