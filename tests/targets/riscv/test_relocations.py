import pytest

from tests.differential.same import differences
from tests.targets.riscv.assembly import assemble, instructions, refusal
from tests.tools import RISCV, ldtool, run

# Instructions with an empty immediate, and how far each reaches.
JUMPS = {"BRANCH": (".word 0x63", 12), "JAL": (".word 0x6f", 20), "RVC_BRANCH": (".half 0xc001", 8)}
JUMPS["RVC_JUMP"] = (".half 0xa001", 11)
SUMS = ["32", "64", "32_PCREL", "SUB6", "SET6", "SET8", "SET16", "SET32"]
SUMS += [f"{sign}{bits}" for sign in ("ADD", "SUB") for bits in (8, 16, 32, 64)]
THREAD_DATA = '.section .tdata,"awT"\n.globl shared\n.word 0\nshared: .word 1\nown: .word 2'


def jump(kind, distance):
    return f"1: .reloc ., R_RISCV_{kind}, 1b + {distance}\n{JUMPS[kind][0]}\n"


@pytest.mark.parametrize("isa", ["rv32imac", "rv64imac"])
def test_every_bit_of_every_field(tmp_path, isa):
    source = "".join(
        jump(kind, distance)
        for kind, (_, bits) in JUMPS.items()
        for distance in (*(1 << bit for bit in range(1, bits)), -(1 << bits))
    )
    for bit in range(31):
        source += f"lui a0, %hi(zero + {1 << bit})\nlw a0, %lo(zero + {1 << bit})(a0)\n"
        source += f"sw a0, %lo(zero + {1 << bit})(a0)\ncall _start + {1 << bit}\n"
    source += ".data\n" + "".join(f".reloc ., R_RISCV_{kind}, odd\n.quad 0xfedcba98765432d0\n" for kind in SUMS)
    source += f".dtprelword own\n.dtpreldword shared + 4\n{THREAD_DATA}"
    arguments = assemble(tmp_path, source, isa, between="zero = 0; odd = 0x12345677;")
    for extra in ([], ["--no-relax"]):
        assert differences(RISCV, arguments + extra, tmp_path, must_link=True) == []


@pytest.mark.parametrize("kind", JUMPS)
def test_a_jump_that_is_too_far_is_named(tmp_path, kind):
    assert f"R_RISCV_{kind} cannot reach" in refusal(tmp_path, assemble(tmp_path, jump(kind, 1 << JUMPS[kind][1])))


def test_medlow_code_at_a_high_address_is_told_of_medany(tmp_path):
    message = refusal(tmp_path, assemble(tmp_path, "lui a0, %hi(_start)", "rv64i", 0x8000_0000))
    assert "R_RISCV_HI20 cannot reach _start" in message
    assert "-mcmodel=medany" in message


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("addi a0, a0, %pcrel_lo(_start)", "must name the label of an auipc"),
        ("1: auipc a0, %pcrel_hi(_start + 0x7fc)\nlw a0, %pcrel_lo(1b + 4)(a0)", "carries into the auipc"),
        ("auipc a0, %got_pcrel_hi(_start + 4)", "a GOT entry cannot have an addend"),
    ],
)
def test_broken_pairs_are_named(tmp_path, source, complaint):
    arguments = assemble(tmp_path, source)
    assert complaint in refusal(tmp_path, arguments)
    assert differences(RISCV, arguments, tmp_path) == []


@pytest.mark.parametrize("isa", ["rv32imac", "rv64imac"])
@pytest.mark.parametrize("has_script", [True, False])
def test_got_entries(tmp_path, isa, has_script):
    source = ".option pic\n.weak absent\nla a0, _start\nla a0, absent\nla a0, 1f\n1: la.tls.ie a0, own\n"
    source += f"la.tls.gd a0, shared\nla.tls.ie a0, shared\n{THREAD_DATA}"
    emulation, *script, object_file = assemble(tmp_path, source, isa)
    assert differences(RISCV, [emulation, *script * has_script, object_file], tmp_path, must_link=True) == []


def test_a_weak_reference_aligns_an_empty_rela_dyn(tmp_path):
    source = ".weak absent\nlui a0, %hi(absent)\n.section .rodata\n.byte 1\n.data\n.byte 2"
    arguments = assemble(tmp_path, source, data="", between=".rela.dyn : { start = .; *(.rela*) }")
    assert differences(RISCV, arguments, tmp_path, must_link=True) == []


@pytest.mark.parametrize("option", ["--warn-unresolved-symbols", "--unresolved-symbols=ignore-all"])
def test_tolerated_undefined_symbols(tmp_path, option):
    arguments = assemble(tmp_path, "call missing\nlla a0, missing\nlui a0, %hi(missing)\n.data\n.word missing")
    assert differences(RISCV, [*arguments, option], tmp_path, must_link=True) == []


def test_program_header_flags_may_name_what_is_never_defined(tmp_path):
    assemble(tmp_path, "ret")
    (tmp_path / "a.lds").write_text("PHDRS { all PT_LOAD FLAGS(NEVER); } SECTIONS { .text : { *(.text) } :all }")
    assert differences(RISCV, ["-melf32lriscv", "-T", "a.lds", "a.o"], tmp_path, must_link=True) == []


def test_separate_code_is_ignored_aloud(tmp_path):
    assemble(tmp_path, "ret\n.section .rodata\n.word 1")
    arguments = ["-melf32lriscv", "-z", "separate-code", "a.o"]
    assert "-z separate-code is ignored" in ldtool("link", *arguments, cwd=tmp_path).stderr
    assert differences(RISCV, arguments, tmp_path, must_link=True) == []


def test_the_width_comes_from_the_inputs_unless_it_is_given(tmp_path):
    assemble(tmp_path, "call _start")
    assert "a.o is for 32-bit RISC-V, but this link is for 64-bit" in refusal(tmp_path, ["-melf64lriscv", "a.o"])
    assert "-pie" in refusal(tmp_path, ["-pie", "a.o"])
    assert instructions(tmp_path, ["a.o"])[0].startswith("c.jal")


def test_an_abi_conflict_names_both_objects(tmp_path):
    arguments = assemble(tmp_path, "ret")
    run(RISCV + "as", "-march=rv32imafc", "-mabi=ilp32f", "-o", "float.o", cwd=tmp_path, input="ret\n")
    message = refusal(tmp_path, [*arguments, "float.o"])
    assert all(word in message for word in ("a.o", "float.o", "single-float", "soft-float"))
