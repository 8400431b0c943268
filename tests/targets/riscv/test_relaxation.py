import pytest

from tests.differential.same import differences
from tests.targets.riscv.assembly import assemble, instructions, refusal
from tests.tools import RISCV, run

NEAR = ".data\n.p2align 2\n.skip 0x100\nnear: .word 1"
LOAD = "lui a0, %hi({0})\nlw a0, %lo({0})(a0)\n"
THREAD_LOAD = "lui a0, %tprel_hi(t)\nadd a0, a0, tp, %tprel_add(t)\nlw a0, %tprel_lo(t)(a0)\n"

# The source, how it is built, and how the linked code begins.
CASES = {
    "call": ("call f\nf: ret", {}, ["c.jal 10002"]),
    "RV64 has no c.jal": ("call f\nf: ret", {"isa": "rv64imac"}, ["jal ra,10004"]),
    "tail": ("tail f\nf: ret", {"isa": "rv64imac"}, ["c.j 10002"]),
    "no compressed instructions": ("tail f\nf: ret", {"isa": "rv32i"}, ["jal zero,10004"]),
    "last within c.jal's margin": ("call f\n.skip 2036\nf: ret", {}, ["c.jal 107f6"]),
    "jal stays jal": ("call f\n.skip 2038\nf: ret", {}, ["jal ra,107fa"]),
    "too far": ("call f\n.skip 0x100000\nf: ret", {}, ["auipc ra,0x100", "jalr ra,8(ra)"]),
    "near zero": ("call f", {"origin": 0x8000_0000, "between": "f = 0x100;"}, ["jalr ra,256(zero)"]),
    "absent function": (".weak f\ncall f", {}, ["auipc ra,0x0", "jalr ra,0(zero)"]),
    "gp": (LOAD.format("near") + NEAR, {}, ["lw a0,-1792(gp)"]),
    "gp from auipc": ("lw a0, near\n" + NEAR, {}, ["lw a0,-1792(gp)"]),
    "gp must reach the whole object": (
        LOAD.format("near") + NEAR + "\n.size near, 0x100",
        {},
        ["lui a0,0x200", "lw a0,256(a0)"],
    ),
    "c.lui": (LOAD.format("x"), {"between": "x = 0x1e000;"}, ["c.lui a0,0x1e"]),
    "c.lui leaves a page spare": (LOAD.format("x"), {"between": "x = 0x1f000;"}, ["lui a0,0x1f"]),
    "absent variable": (".weak x\nlla a0, x", {}, ["addi a0,zero,0"]),
    "tp": (THREAD_LOAD + '.section .tdata,"awT"\n.word 0\nt: .word 1', {}, ["lw a0,4(tp)"]),
    "too far for tp": (THREAD_LOAD + '.section .tdata,"awT"\n.skip 0x800\nt: .word 1', {}, ["lui a0,0x1"]),
    "padding": ("call f\n" * 5 + ".p2align 4\nf: ret", {}, ["c.jal 10010"] * 5 + ["addi zero,zero,0", "c.addi zero,0"]),
    "low half first": ("addi a0, a0, %pcrel_lo(1f)\n1: auipc a0, %pcrel_hi(near)\n" + NEAR, {}, ["addi a0,a0,252"]),
    "auipc becomes lui": (
        ".option norelax\n.weak x\nlla a0, x + 4",
        {"isa": "rv64i", "origin": 0x9000_0000, "data": ""},
        ["lui a0,0x0", "addi a0,a0,4"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_form_is_chosen_as_gnu_ld_chooses_it(tmp_path, case):
    source, build, expected = CASES[case]
    arguments = assemble(tmp_path, source, **build)
    assert instructions(tmp_path, arguments)[: len(expected)] == expected
    assert differences(RISCV, arguments, tmp_path, must_link=True) == []


def test_no_relax_still_aligns(tmp_path):
    arguments = [*assemble(tmp_path, "call f\n.p2align 3\nf: ret"), "--no-relax"]
    assert instructions(tmp_path, arguments) == ["auipc ra,0x0", "jalr ra,8(ra)", "c.jr ra"]


def test_no_relax_gp_leaves_gp_alone(tmp_path):
    arguments = [*assemble(tmp_path, "call _start\n" + LOAD.format("near") + NEAR), "--no-relax-gp"]
    assert instructions(tmp_path, arguments) == ["c.jal 10000", "lui a0,0x200", "lw a0,256(a0)"]


@pytest.mark.parametrize(("size", "first"), [(4, "addi a1,gp,4"), (0x7FC, "lui a1,0x201")])
def test_a_global_function_borrows_the_size_of_the_symbol_before(tmp_path, size, first):
    source = f"""lui a0, %hi(object)
        lui a1, %hi(f)
        addi a1, a1, %lo(f)
        .section .rodata
        object: .skip {size}
        .size object, {size}
        .data
        .skip 0x804
        .globl f
        .type f, @function
        f: ret"""
    arguments = assemble(tmp_path, source, isa="rv32i")
    assert instructions(tmp_path, arguments)[1] == first
    assert differences(RISCV, arguments, tmp_path, must_link=True) == []


def test_symbols_keep_their_places_and_sizes(tmp_path):
    source = "call g\n.size _start, . - _start\nf: call g\ncall g\n.p2align 4\n.size f, . - f\ng: ret\n.size g, 2\nend:"
    instructions(tmp_path, assemble(tmp_path, source))
    rows = run(RISCV + "nm", "-nS", "a.elf", cwd=tmp_path).stdout.splitlines()
    assert rows[:4] == [
        "00010000 00000002 T _start",
        "00010002 0000000e t f",
        "00010010 00000002 t g",
        "00010012 t end",
    ]


def test_too_little_padding_is_named(tmp_path):
    arguments = assemble(tmp_path, "c.nop\n.option norvc\n.p2align 3\nret")
    assert "a.o:(.text)+0x2: aligning to 8 bytes takes 6 of padding, but there are 4" in refusal(tmp_path, arguments)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (".reloc ., R_RISCV_CALL, _start\n.reloc ., R_RISCV_RELAX\n.word 0", "lies outside .text"),
        (".reloc ., R_RISCV_ALIGN, 62\n.word 0", "the padding at 0x0 lies outside .text"),
        (".reloc ., R_RISCV_CALL, _start\n.reloc ., R_RISCV_RELAX\n" * 2 + ".word 0x97, 0x80e7", "overlap in .text"),
    ],
)
def test_damaged_objects_are_named(tmp_path, source, complaint):
    message = refusal(tmp_path, assemble(tmp_path, source))
    assert "a.o is damaged" in message
    assert complaint in message
