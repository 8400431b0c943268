"""RISC-V's relocations, type by type, against GNU ld; and those of newer compilers against lld."""

import pytest

from tests.differential.same import differences
from tests.tools import RISCV, ldtool, run

BASE = 0x4000_0000
SCRIPT = f"SECTIONS {{ .text {BASE} : {{ *(.text) }} .tdata : {{ *(.tdata) }} .tbss : {{ *(.tbss) }} }}"
SPREAD = [0, 2, -2, 0x7FE, 0x800, -0x800, -0x802, 0x12345678, -0x12345678]
AUIPC, LUI, JALR = 0x517, 0x537, 0x80E7 << 32


def reach(bits):
    return [0, 2, -2, (1 << bits - 1) - 2, -(1 << bits - 1)]


# Names, the bytes that they apply to, the distances to the target, and the addends.
SITES = [
    ("32 64 32_PCREL ADD8 ADD16 ADD32 ADD64 SET6 SET8 SET16 SET32", 0x1122_3344_5566_7788, SPREAD, [0, 5, -7]),
    ("SUB6 SUB8 SUB16 SUB32 SUB64", 0x1122_3344_5566_7788, SPREAD, [0]),
    ("BRANCH", 0x63, reach(13), [0]),
    ("JAL", 0xEF, reach(21), [0]),
    ("RVC_BRANCH", 0xC101, reach(9), [0]),
    ("RVC_JUMP", 0xA001, reach(12), [0]),
    ("CALL CALL_PLT", 0x97 | JALR, SPREAD, [0, 4, -8]),
    ("HI20", LUI, SPREAD, [0, 5, -7]),
    ("PCREL_HI20", AUIPC, SPREAD, [0, 5, -7]),
    ("GOT_HI20", AUIPC, [0], [0]),
    ("LO12_I", 0x50513, SPREAD, [0, 5, -7]),
    ("LO12_S", 0xA52023, SPREAD, [0, 5, -7]),
]


@pytest.mark.parametrize("bits", [32, 64])
def test_values(tmp_path, bits):
    users, definitions = [".global _start\n_start:\n.weak absent"], []
    for names, word, distances, addends in SITES:
        for name, distance, addend in ((n, d, a) for n in names.split() for d in distances for a in addends):
            symbol = f"s{len(users)}"
            definitions.append(f".global {symbol}\n.set {symbol}, {BASE + 8 * (len(users) - 1) + distance}")
            users.append(f".reloc ., R_RISCV_{name}, {symbol} + {addend}\n.8byte {word}")
            if distances is SPREAD and not distance:
                users.append(f".reloc ., R_RISCV_{name}, absent + {addend}\n.8byte {word}")
    for name, lines in (("a.o", users), ("b.o", definitions)):
        run(RISCV + "as", f"-march=rv{bits}imac", "-o", name, input="\n".join([*lines, ""]), cwd=tmp_path)
    (tmp_path / "a.lds").write_text(SCRIPT)
    assert differences(RISCV, [f"-melf{bits}lriscv", "-T", "a.lds", "a.o", "b.o"], tmp_path, must_link=True) == []


def compile_with_clang(folder, source, *flags):
    run("clang-22", "-O2", *flags, "-c", "-xc", "-", "-o", "a.o", input=source, cwd=folder)
    (folder / "a.lds").write_text(SCRIPT)
    return ["-T", "a.lds", "a.o"]


@pytest.mark.parametrize("bits", [32, 64])
def test_tls_descriptors_become_what_lld_makes_of_them(tmp_path, bits):
    source = """__thread int first = 1, gap[0x1FF] = {1}, middle = 2, wide[0x1000] = {1}; static __thread int last;
    int _start(int i) { return first + gap[i] + middle + wide[i] + last++; }"""
    flags = [f"--target=riscv{bits}", f"-march=rv{bits}imac", "-fPIC", "-mtls-dialect=desc", "-mno-relax"]
    arguments = compile_with_clang(tmp_path, source, *flags)
    assert "unrecognized: 41" in run(RISCV + "readelf", "-r", "a.o", cwd=tmp_path).stdout  # TLSDESC_CALL
    ldtool("link", *arguments, "-o", "ours.elf", cwd=tmp_path)
    run("ld.lld-22", *arguments, "-o", "lld.elf", cwd=tmp_path)
    ours, theirs = (run(RISCV + "readelf", "-x.text", elf, cwd=tmp_path).stdout for elf in ("ours.elf", "lld.elf"))
    assert "Hex dump" in ours
    assert ours == theirs


@pytest.mark.parametrize("target", ["riscv32", "thumbv7m-none-eabi"])
def test_compact_relocations_are_refused_not_skipped(tmp_path, target):
    flags = [f"--target={target}", "-Wa,--crel,--allow-experimental-crel"]
    arguments = compile_with_clang(tmp_path, "int x; int *_start(void) { return &x; }", *flags)
    result = ldtool("link", *arguments, cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "--crel" in result.stderr
