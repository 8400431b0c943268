import itertools
import random
from functools import partial

import pytest

from ldtool.elf.attributes import write_attributes
from ldtool.link.options import LinkOptions
from ldtool.targets.riscv.attributes import AttributeInput, merge_attributes
from tests.targets.attribute_peer import compare, read
from tests.tools import RISCV, run

BUILDS = {
    32: [
        *("rv32i ilp32", "rv32imac ilp32", "rv32e ilp32e", "rv32emc ilp32e", "rv32imafc ilp32f", "rv32gc ilp32d"),
        *("rv32imafc ilp32", "rv32i_zicsr_zba_zbb ilp32", "rv32i_zfinx ilp32", "rv32im ilp32 -misa-spec=2.2"),
        "rv32i_zicsr_svinval_xtheadba ilp32",
        *(f"rv32i_zicsr ilp32 -mpriv-spec={version}" for version in ("1.9.1", "1.10", "1.12")),
    ],
    64: ["rv64imac lp64", "rv64gc lp64d", "rv64gcv lp64d", "rv64i_zk lp64", "rv64i_ztso lp64", "rv64ima_zicbom lp64"],
}


@pytest.fixture(scope="module", params=[32, 64])
def objects(request, tmp_path_factory):
    bits, folder = request.param, tmp_path_factory.mktemp("attributes")
    for number, build in enumerate(BUILDS[bits]):
        march, mabi, *more = build.split()
        source = "csrr a0, mstatus\n" if "priv" in build else "nop\n"
        run(RISCV + "as", f"-march={march}", f"-mabi={mabi}", *more, "-o", folder / f"{number}.o", input=source)
    target = [f"-march=rv{bits}imac", "-mabi=" + ("ilp32" if bits == 32 else "lp64")]
    source = "static void __attribute__((used)) f(void) {}"
    run(RISCV + "gcc", *target, "-mno-strict-align", "-Os", "-c", "-xc", "-", "-o", folder / "gcc.o", input=source)
    run("clang-22", f"--target=riscv{bits}", *target, "-c", "-xc", "-", "-o", folder / "clang.o", input=source)
    run(RISCV + "as", *target, "-o", folder / "stack.o", input=".attribute stack_align, 8\nnop\n")
    run(RISCV + "objcopy", "-R", ".riscv.attributes", folder / "0.o", folder / "stripped.o")
    (folder / "raw").write_text("data")
    run(RISCV + "objcopy", "-Ibinary", f"-Oelf{bits}-littleriscv", "raw", "raw.o", cwd=folder)
    return bits, sorted(folder.glob("*.o"))


def test_builds_merge_as_in_gnu_ld(objects, tmp_path):
    bits, paths = objects
    chance = random.Random(1)
    links = [(pair, []) for pair in itertools.permutations(paths, 2)]
    links += [(chance.choices(paths, k=4), chance.choice([[], ["-r"], ["--no-warn-mismatch"]])) for _ in range(100)]
    for inputs, flags in links:
        linker = [RISCV + "ld", f"-melf{bits}lriscv", "-zmuldefs"]
        compare(linker, partial(merge_attributes, bits=bits), inputs, flags, tmp_path)


def test_a_conflict_names_both_objects(objects):
    bits, paths = objects
    soft = read(paths[0])
    (finding,) = merge_attributes([soft, soft._replace(name="hard.o", e_flags=4)], LinkOptions(), bits).findings
    assert finding.message == "hard.o uses the double-float ABI, but 0.o uses the soft-float ABI"


def merged(*attributes):
    inputs = [AttributeInput(f"{n}.o", 0, write_attributes({b"riscv": one}), True) for n, one in enumerate(attributes)]
    return merge_attributes(inputs, LinkOptions(), 32)


def test_a_nonsensical_isa_string_is_an_error():
    (finding,) = merged({5: b"rv32i2p0"}, {5: b"rv32i2p0_?"}).findings
    assert finding.message == "1.o has an ISA string that makes no sense: 'rv32i2p0_?'"


def test_atomic_abis():
    assert merged({14: 2}, {4: 16}, {14: 3}, {14: 2}).number(14) == 3
    assert merged({14: 1}, {14: 3}).findings[0].message == "1.o uses the A7 atomics, but 0.o uses the A6C atomics"
