"""ARM's relocations, type by type, against GNU ld; and against the ABI where GNU ld writes wrong code."""

import re
import struct

import pytest

from tests.differential.same import compare, differences
from tests.tools import ARM, assemble, ldtool, run

BASE = 0x4000_0000
SCRIPT = (
    f"SECTIONS {{ .anchor 0 : {{ *(.anchor) }} .text {BASE} : {{ *(.text) }} .glue : {{ *(.glue_7) }}"
    " .data : { *(.data) } }"
)
LINK = ["-T", "a.lds", "a.o", "b.o"]
STRIDE = 8


def thumb(first, second):
    return first | second << 16


def reach(bits, bias, step):
    """Distances at which a signed field is 0, small, and at each of its limits."""
    return [bias + distance for distance in (0, step, -step, (1 << bits - 1) - step, -(1 << bits - 1))]


def beyond(bits, bias):
    """The same for a branch, and then distances that need a veneer."""
    return [*reach(bits, bias, 4), bias + (1 << bits - 1), bias - (1 << bits - 1) - 4]


def write_sites(folder, sites, cpu="cortex-a9"):
    """A site is a relocation's name, the word that it applies to, a kind of symbol, and the distance to that."""
    users, definitions = [".global _start\n_start:"], ['.section .anchor, "ax"\nanchor: .word 0']
    for number, (name, word, kind, distance) in enumerate(sites):
        symbol = ".data" if kind == "section" else f"s{number}"
        users.append(f".reloc ., R_ARM_{name}, {symbol}\n.4byte {word}, 0")
        value = number * STRIDE + distance + ("thumb" in kind)
        if kind == "weak":
            users.append(f".weak {symbol}")
        elif kind != "section":
            origin = BASE if "absolute" in kind else -number * STRIDE if kind == "number" else f"anchor + {BASE}"
            definitions.append(f".global {symbol}\n.set {symbol}, {origin} + {value}")
            definitions += [f".type {symbol}, %function"] * ("thumb" in kind or "arm" in kind)
    assemble(folder / "a.o", "\n".join([*users, ".data\n.word 0"]), cpu)
    assemble(folder / "b.o", "\n".join(definitions), cpu)
    (folder / "a.lds").write_text(SCRIPT)


def every(names, words, kinds, distances):
    return [(n, w, k, d) for n in names.split() for w in words for k in kinds for d in distances]


PLACED = ["label", "arm", "thumb"]
NEAR = [*PLACED, "absolute", "absolute thumb"]
ANY = [*NEAR, "weak", "section"]
SPREAD = [0, 4, -4, 0x7FFC, 0x8000, -0x8000, 0x12345678, -0x12345678]
WORDS = [0, 1, 4, 0xFFFF_FFFC]
MOVES = "MOVW_ABS_NC MOVT_ABS MOVW_PREL_NC MOVT_PREL MOVW_BREL_NC MOVT_BREL"
BL, BLX, B, BLNE = 0xEBFF_FFFE, 0xFAFF_FFFE, 0xEAFF_FFFE, 0x1BFF_FFFE
THUMB_BL, THUMB_BLX, THUMB_B = thumb(0xF7FF, 0xFFFE), thumb(0xF7FF, 0xEFFE), thumb(0xF7FF, 0xBFFE)
ADD_PC, SUB_PC_8 = 0xE28F_0000, 0xE24F_0008

FAMILIES = {
    "data": every("ABS32 REL32 ABS32_NOI REL32_NOI TARGET1 TARGET2 NONE", WORDS, ANY, SPREAD[:3])
    + every("PREL31", [0, 0x8000_0000], [*NEAR, "weak"], reach(31, 0, 4))
    + every("ABS8", [0, 1], ["number"], [0, 1, 254])
    + every("ABS16", [0, 1], ["number"], [0, 1, 0xFFFE])
    + every("ABS12", [0xE590_0000, 0xE590_0004], ["number"], [0, 0xFFB]),
    "GOT": every("GOTOFF32 GOTPC GOT32 GOT_PREL", WORDS, ANY, [0, -4]),
    "moves": every(MOVES, [0xE300_0000, 0xE30F_0FFC], ANY, SPREAD)
    + every(MOVES.replace("MOV", "THM_MOV"), [thumb(0xF240, 0), thumb(0xF6CF, 0x70FC)], ANY, SPREAD)
    + every(" ".join(f"THM_ALU_ABS_G{group}_NC" for group in range(4)), [0x2000, 0x30FC], ANY, SPREAD),
    "groups": every("ALU_PC_G0_NC ALU_PC_G1_NC ALU_SB_G0_NC ALU_SB_G1_NC", [ADD_PC, SUB_PC_8], ANY, SPREAD)
    + every("ALU_PC_G0", [ADD_PC], ["label"], [0, 0xFF, -0xFF, 0x3FC, 0xFF000])
    + every("ALU_PC_G1 ALU_PC_G2", [ADD_PC, SUB_PC_8], NEAR, [0, 0xFFFC, -0xFF00])
    + every("LDR_PC_G0 LDR_PC_G1 LDR_PC_G2", [0xE59F_0000], NEAR, [0, 0xFFE, -0xFFE])
    + every("LDRS_PC_G0 LDRS_PC_G1 LDRS_PC_G2", [0xE1DF_00B0], NEAR, [0, 0xFE, -0xFE])
    + every("LDC_PC_G0 LDC_PC_G1 LDC_PC_G2", [0xED9F_0A00], NEAR, [0, 0x3FC, -0x3FC]),
    "short Thumb": every("THM_JUMP11", [0xE7FE], NEAR, reach(12, 4, 2))
    + every("THM_JUMP8", [0xD0FE], NEAR, reach(9, 4, 2))
    + every("THM_JUMP6", [0xB100], NEAR, [0, 2, 62])
    + every("THM_PC8", [0x48FF], NEAR, [4, 8, 1024])
    + every("THM_PC12", [thumb(0xF85F, 4)], NEAR, [4, 8, 4098])
    + every("THM_ALU_PREL_11_0", [thumb(0xF2AF, 4)], NEAR, [4, 4098])
    + every("THM_ALU_PREL_11_0", [thumb(0xF2AF, 4)], ["label", "arm"], [0, -4090])
    + every("THM_BF16", [thumb(0xF0C0, 0xE001)], NEAR, reach(17, 0, 2))
    + every("THM_BF12", [thumb(0xF080, 0xE001)], NEAR, reach(13, 0, 2))
    + every("THM_BF18", [thumb(0xF080, 0xC001)], NEAR, reach(19, 0, 2)),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_values(tmp_path, family):
    write_sites(tmp_path, FAMILIES[family])
    assert differences(ARM, LINK, tmp_path, must_link=True) == []


@pytest.mark.parametrize(
    ("cpu", "options"), [("arm7tdmi", []), ("cortex-a9", []), ("cortex-a9", ["--pic-veneer", "--gc-sections"])]
)
def test_branches(tmp_path, cpu, options):
    others = ["weak", "section"]
    sites = (
        every("CALL", [BL, BLX], [*PLACED, "absolute thumb", *others], beyond(26, 8))
        + every("JUMP24 PLT32", [B, BLNE], [*PLACED, *others], beyond(26, 8))
        + every("PC24", [B, BLNE], ["label", "arm", "absolute", *others], reach(26, 8, 4))
        + every("XPC25", [BLX], ["thumb", "absolute thumb"], reach(26, 8, 4))
        + every("THM_XPC22", [THUMB_BLX], ["arm", "weak"], reach(23, 4, 4))
        + every("THM_CALL", [THUMB_BL, THUMB_BLX], [*PLACED, *others], beyond(23, 4) + beyond(25, 4))
        + every("THM_JUMP24", [THUMB_B], [*PLACED, *others], beyond(25, 4))
    )
    write_sites(tmp_path, sites, cpu)
    assert differences(ARM, [*LINK, "-e_start", "--no-fix-cortex-a8", *options], tmp_path, must_link=True) == []


def test_static_base_words_are_refused(tmp_path):
    write_sites(tmp_path, [("SBREL32", 0, "section", 0)])
    assert differences(ARM, LINK, tmp_path) == []
    assert "-frwpi" in ldtool("link", *LINK, cwd=tmp_path, check=False).stderr


def test_the_abi_decides_where_gnu_ld_writes_wrong_code(tmp_path):
    expected = {
        ("THM_ABS5", 0x6840, "number", 120): 0x6FC0,  # ldr r0, [r0, #124]
        ("THM_JUMP6", 0xB3F0, "label", 130): 0xB3F8,  # cbz r0, .+130
        ("THM_PC12", thumb(0xF85F, 4), "label", -8): thumb(0xF85F, 12),
        ("THM_ALU_PREL_11_0", thumb(0xF2AF, 4), "thumb", -8): thumb(0xF2AF, 11),
        ("ALU_PC_G0", 0xE28F_0C01, "label", 0x100): 0xE28F_0F80,  # add r0, pc, #0x200
        ("XPC25", BLX, "thumb", 10): 0xFB00_0000,
        ("ABS8", 0xFC, "number", 0x20): 0x1C,
    }
    write_sites(tmp_path, list(expected))
    ldtool("link", *LINK, "-o", "a.elf", cwd=tmp_path)
    run(ARM + "objcopy", "-O", "binary", "-j", ".text", "a.elf", "a.bin", cwd=tmp_path)
    assert [word for word, _ in struct.iter_unpack("<II", (tmp_path / "a.bin").read_bytes())] == [*expected.values()]


def write_old_objects(folder, addend, *flags):
    sources = {
        "a.o": f".global _start\n_start: bl two + {addend}\nblne one + {addend}\nb two + {addend}\n",
        "b.o": ".thumb\n.global one, two\n.thumb_func\none: nop\n.thumb_func\ntwo: bx lr\n",
    }
    for name, text in sources.items():
        run(ARM + "as", "-meabi=gnu", "-mcpu=arm7tdmi", *flags, "-o", name, input=text, cwd=folder)
    return list(sources)


@pytest.mark.parametrize("options", [[], ["--use-blx"], ["--pic-veneer", "--gc-sections"]])
def test_glue_for_objects_older_than_the_eabi(tmp_path, options):
    objects = write_old_objects(tmp_path, 8)  # the one addend with which GNU ld's branches hit their glue
    assert differences(ARM, [*objects, *options], tmp_path, must_link=True) == []


@pytest.mark.parametrize("flags", [[], ["-mthumb-interwork"]])
def test_branches_hit_the_start_of_their_glue(tmp_path, flags):
    objects = write_old_objects(tmp_path, 0, *flags)
    warns = "-mthumb-interwork" in ldtool("link", *objects, cwd=tmp_path).stderr
    listing = run(ARM + "objdump", "-d", "a.out", cwd=tmp_path).stdout
    assert re.findall(r"<(.*)>$", listing, re.M)[:3] == ["__two_from_arm", "__one_from_arm", "__two_from_arm"]
    assert warns == ("interworking not enabled" in run(ARM + "ld", *objects, cwd=tmp_path).stderr) == (not flags)


THREAD_LOCAL = """
static __thread int own[4] = {1, 2};
void *__aeabi_read_tp(void) { return 0; }
int *_start(int i) { return own + i; }
#ifdef GLOBALS
__thread int shared = 5, zeroed;
__thread int direct __attribute__((tls_model("initial-exec")));
int sum(void) { return shared + zeroed + direct; }
#endif
"""


@pytest.mark.parametrize("scope", ["LOCALS", "GLOBALS"])
@pytest.mark.parametrize("core", ["-mcpu=cortex-m0", "-mcpu=cortex-m4", "-mcpu=cortex-r5 -marm"])
def test_tls_descriptors(tmp_path, core, scope):
    flags = [*core.split(), "-O2", "-fPIC", "-mtls-dialect=gnu2", f"-D{scope}"]
    run(ARM + "gcc", *flags, "-c", "-xc", "-", "-o", "a.o", input=THREAD_LOCAL, cwd=tmp_path)
    assert "TLS_GOTDESC" in run(ARM + "readelf", "-r", "a.o", cwd=tmp_path).stdout
    assert differences(ARM, ["a.o"], tmp_path, must_link=True) == []


def test_tls_descriptor_calls_written_out(tmp_path):
    source = '.section .tdata, "awT"\n.global shared\n.word 0\nown: .word 1\nshared: .word 2\n.text\n'
    for state, add in (("arm", "add r0, pc, r0"), ("thumb", "add r0, pc")):
        for name in ("own", "shared"):
            mark = f".reloc ., R_ARM_{'THM_' * (state == 'thumb')}TLS_DESCSEQ, {name}"
            steps = "".join(f"{mark}\n{step}\n" for step in (f"1: {add}", "ldr r1, [r0, #4]", "blx r1"))
            source += f".{state}\n{steps}.balign 4\n.word {name}(tlsdesc) + (. - 1b + {int(state == 'thumb')})\n"
    assemble(tmp_path / "a.o", source, "cortex-a9")
    assert differences(ARM, ["a.o"], tmp_path, must_link=True) == []


@pytest.mark.parametrize("binding", ["local", "global"])
def test_an_indirect_function_is_refused(tmp_path, binding):
    assemble(tmp_path / "a.o", f".{binding} pick\n.type pick, %gnu_indirect_function\npick: bx lr\nbl pick")
    result = ldtool("link", "a.o", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "pick is an indirect function" in result.stderr


@pytest.mark.parametrize("model", ["-fPIE", "-fPIC", "-fPIC -mtls-dialect=gnu2", "-fPIC -ftls-model=initial-exec"])
@pytest.mark.parametrize("data", ["", "void *pointer = &pointer;"])
def test_thread_local_entries_under_pie(tmp_path, model, data):
    source = THREAD_LOCAL + "void *__tls_get_addr(void *p) { return p; }" + data
    flags = ["-mcpu=cortex-m4", "-O2", "-DGLOBALS", *model.split()]
    run(ARM + "gcc", *flags, "-c", "-xc", "-", "-o", "a.o", input=source, cwd=tmp_path)
    assert differences(ARM, ["-pie", "a.o"], tmp_path, must_link=True) == []


@pytest.mark.parametrize(
    ("name", "word", "size", "is_kept"),
    [
        ("THM_MOVW_ABS_NC", thumb(0xF240, 0), 0x7FFC, True),
        ("THM_MOVT_ABS", thumb(0xF2C0, 0), 0x8000, False),
        ("THM_JUMP19", thumb(0xF43F, 0xAFFE), 8, True),
        ("LDR_PC_G0", 0xE51F_0008, 4, True),
        ("LDR_PC_G1", 0xE59F_0000, 8, False),
        ("THM_ALU_ABS_G1_NC", 0x2000, 0x100, False),
    ],
)
def test_a_partial_link_keeps_a_section_symbol_s_addend_or_refuses(tmp_path, name, word, size, is_kept):
    write_sites(tmp_path, [(name, word, "section", 0)])
    assemble(tmp_path / "b.o", f".data\n.space {size}", "cortex-a9")
    partial = ldtool("link", "-r", "b.o", "a.o", "-o", "both.o", cwd=tmp_path, check=False)
    assert partial.returncode == (not is_kept)
    if is_kept:
        for inputs, output in ((["both.o"], "twice.elf"), (["b.o", "a.o"], "once.elf")):
            run(ARM + "ld", "-T", "a.lds", *inputs, "-o", output, cwd=tmp_path)
        assert compare(ARM, tmp_path / "twice.elf", tmp_path / "once.elf") == []
    else:
        assert name in partial.stderr
