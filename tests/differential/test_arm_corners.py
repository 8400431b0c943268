"""Small links, each about one feature of the script language, the options or the ARM target."""

import pytest

from tests.differential.same import differences
from tests.tools import ARM, assemble, run

START = ".global _start\n.type _start, %function\n_start:"
PLAIN = {
    "a": f"{START} bl work\n.data\nvalue: .word work\n.bss\n.space 8",
    "b": ".global work\nwork: bx lr\n.data\n.word 2",
}
NAMED = {"a": f'{START} nop\n.section .one,"ax"\n.word 1\n.section .two,"ax"\n.space 20\n.section .three,"aw"\n.word 3'}


def function(name, section=".text", state="thumb", body="bx lr"):
    return f'.section {section},"ax"\n.{state}\n.global {name}\n.type {name}, %function\n{name}: {body}\n'


def assert_same(folder, sources, script, options="", cpu="cortex-a9", inputs=None, must_link=True):
    for name, text in sources.items():
        assemble(folder / f"{name}.o", text, cpu)
    (folder / "link.lds").write_text(script)
    arguments = [*["-T", "link.lds"] * bool(script), *options.split()]
    arguments += [f"{name}.o" for name in sources] if inputs is None else inputs.split()
    assert differences(ARM, arguments, folder, must_link) == []


@pytest.mark.parametrize(
    "script",
    [
        "SECTIONS { .text : { *(.text) } OVERLAY 0x1000 : NOCROSSREFS AT(0x4000) { .o1 { *(.one) } .o2 { *(.two) } }"
        " .three : { *(.three) LONG(__load_start_o2) LONG(__load_stop_o2) } }",
        "MEMORY { ROM : o = 0, l = 4K  RAM : o = 0x8000, l = 4K } REGION_ALIAS(CODE , ROM);"
        " SECTIONS { .text : { *(.text) } >CODE"
        " OVERLAY : { .o1 { *(.one) } .o2 { *(.two) } } >RAM AT>ROM }",
        "PHDRS { head PT_PHDR PHDRS; code PT_LOAD FILEHDR PHDRS; data PT_LOAD AT(0x9000) FLAGS(6); }"
        " SECTIONS { . = 0x8000 + SIZEOF_HEADERS; .text : { *(.text .one .two) } :code"
        " .three 0x9000 : { *(.three) } :data }",
        "SECTIONS { .extra : { *(.two) } } INSERT AFTER .text;",
        "SECTIONS { .extra : { *(.three) } } INSERT BEFORE .bss;",
        "SECTIONS { .code : SUBALIGN(32) { INPUT_SECTION_FLAGS(SHF_EXECINSTR & !SHF_WRITE) *(*) } }",
        "SECTIONS { .ro : ONLY_IF_RO { *(.three) } .rw 0x100 : ONLY_IF_RW { *(.three) } }",
        "SECTIONS { .all 0x100 : { a.o } }",
        "SECTIONS { .text : { *(.text) . = 0x40; } =0x11223344 .one : { FILL(0xAB) . += 5; *(.one) } }",
        "x = 1; x += 2; SECTIONS { y = DEFINED(z) ? z : later; .text : { LONG(x) LONG(y) } later = . + x; }",
        'LD_FEATURE("SANE_EXPR") n = 0x10; SECTIONS { .text 0x100 : { *(.text) . = n; a = n; b = . - n; } c = b - a; }',
        "SECTIONS { .text : { *(.text) } . = DATA_SEGMENT_ALIGN(0x10000, 0x1000); .three : { *(.three) . += 0xFF0; }"
        " . = DATA_SEGMENT_END(.); }",
        "MEMORY { ROM : o = 0x100, l = 4K } SECTIONS { .text : { *(.text) } }",
        "SECTIONS { . = a; .text : { *(.text) }"
        " a = b + 4; b = c + 4; c = d + 4; d = e + 4; e = f + 4; f = SIZEOF(.text); }",
        "SECTIONS { .three 0x2000 : AT(ADDR(.three) - 0x1000) { *(.three) } stored = LOADADDR(.three); }",
        "EXTERN(kept) PROVIDE(kept = 5); PROVIDE(unwanted = 6); SECTIONS { .text : { *(.text) } }",
        "SECTIONS { .note.mine (TYPE = SHT_NOTE) : { LONG(0) LONG(0) LONG(1) } .text : { *(.text) } }",
    ],
)
def test_script(tmp_path, script):
    assert_same(tmp_path, NAMED, script)


@pytest.mark.parametrize(
    "options",
    [
        "-Ttext=0x1000 -Tdata=0x4000 -Tbss=0x5000",
        "-Ttext-segment=0x20000 -z max-page-size=0x10000",
        "-z separate-code",
        "-n -e work",
        "-e 0x1234 --defsym=alias=work+4",
        "--wrap=work --defsym=__wrap_work=0x100",
        "--build-id=md5",
        "--build-id=0x010203",
        "--unique --orphan-handling=warn",
        "-r",
        "-r -d -x",
        "--gc-sections -u work --gc-keep-exported",
        "-z muldefs b.o",
        "-q --thumb-entry=work",
    ],
)
def test_options(tmp_path, options):
    assert_same(tmp_path, PLAIN, "", options)


@pytest.mark.parametrize(
    "options", ["--unresolved-symbols=ignore-all", "--noinhibit-exec", "--warn-unresolved-symbols"]
)
def test_links_despite_an_undefined_symbol(tmp_path, options):
    assert_same(tmp_path, {"a": PLAIN["a"]}, "", options)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ("SECTIONS { .text : { *(.text) } }", "--orphan-handling=error"),
        ("ENTRY(missing) SECTIONS { .text : { *(.text) } }", "--fatal-warnings"),
        ("SECTIONS { .text : { *(.text) } .data : { *(.data) } } NOCROSSREFS(.text .data)", ""),
        ("SECTIONS { .text 0 : { *(.text) } .data 4 : { *(.data) } }", ""),
        ("SECTIONS { /DISCARD/ : { b.o(.text) } }", ""),
        ("MEMORY { ROM : o = 0, l = 4 } SECTIONS { .text : { *(.text) } >ROM }", ""),
    ],
)
def test_both_refuse(tmp_path, script, options):
    assert_same(tmp_path, PLAIN, script, options, must_link=False)
    assert run(ARM + "ld", "-T", "link.lds", *options.split(), "a.o", "b.o", cwd=tmp_path, check=False).returncode


@pytest.mark.parametrize(
    "inputs",
    [
        "a.o libx.a liby.a libx.a",
        "a.o -L. --start-group -lx -ly --end-group",
        "a.o -L. -( -lx -( -ly -) -)",
        "a.o group.ld -L.",
        "a.o --whole-archive thin.a --no-whole-archive",
        "a.o -b binary group.ld -b default outer.a outer.a",
        "a.o --just-symbols=rom.elf",
    ],
)
def test_inputs(tmp_path, inputs):
    chain = {"x1": ("work", "b second"), "y1": ("second", "b third"), "x2": ("third", "bx lr"), "x3": ("unused", "nop")}
    for name, (symbol, body) in chain.items():
        assemble(tmp_path / f"{name}.o", function(symbol, body=body) + ".comm shared, 4", "cortex-a9")
    run(ARM + "ar", "rcs", "libx.a", "x2.o", "x3.o", "x1.o", cwd=tmp_path)
    run(ARM + "ar", "rcs", "liby.a", "y1.o", cwd=tmp_path)
    run(ARM + "ar", "rcsT", "thin.a", "x1.o", "y1.o", "x2.o", cwd=tmp_path)
    run(ARM + "ar", "rcsT", "outer.a", "libx.a", "liby.a", cwd=tmp_path)
    run(ARM + "ld", "-Ttext=0x10000000", "-e", "work", "thin.a", "-o", "rom.elf", cwd=tmp_path)
    (tmp_path / "group.ld").write_text("GROUP(-lx liby.a)\nfrom_script = 1;")
    assert_same(tmp_path, {"a": PLAIN["a"]}, "", inputs=inputs)


FAR = "SECTIONS { .text 0 : { *(.text) } .far 0x20000000 : { *(.far) } }"


@pytest.mark.parametrize("options", ["", "--pic-veneer", "--stub-group-size=-64"])
@pytest.mark.parametrize("cpu", ["arm7tdmi", "arm926ej-s", "cortex-a9", "cortex-m0", "cortex-m3"])
def test_many_veneers_in_gnu_order(tmp_path, cpu, options):
    states = ["thumb"] if cpu.startswith("cortex-m") else ["thumb", "arm"]
    names = [(f"{where}_{state}_{n}", where, state) for where in ("text", "far") for state in states for n in range(4)]
    calls = "".join(f"bl {name}\n" for name, _, _ in names)
    sources = {
        name: function(name, f".{where}", state, calls + f"b {names[0][0]}" * (state == "arm") + "\n.balign 4")
        for name, where, state in names
    }
    assert_same(tmp_path, sources, FAR, options, cpu)


@pytest.mark.parametrize("plugin", [False, True])
def test_veneer_order_counts_the_sections_of_archives_looked_at(tmp_path, plugin):
    for n in range(6):
        assemble(tmp_path / f"f{n}.o", function(f"f{n}", ".far") + function(f"g{n}"), "cortex-m3")
    run(ARM + "ar", "rcs", "libf.a", *(f"f{n}.o" for n in range(6)), cwd=tmp_path)
    caller = function("_start", body="".join(f"bl f{n}\n" for n in range(1, 6))) + ".comm shared, 4"
    options = "-plugin " + run(ARM + "gcc", "-print-file-name=liblto_plugin.so").stdout if plugin else ""
    assert_same(tmp_path, {"a": caller}, FAR, options, "cortex-m3", inputs="-L. -lf a.o -lf libf.a")


@pytest.mark.parametrize("count", [3, 5000])
def test_commons_in_hash_order(tmp_path, count):
    commons = "".join(f".comm common_{n}, {n % 7 + 1}, {1 << n % 4}\n" for n in range(count))
    assert_same(tmp_path, {"a": f"{START} nop\n{commons}"}, "")


def test_secure_gateways(tmp_path):
    source = "".join(
        f".global __acle_se_{n}\n.type __acle_se_{n}, %function\n"
        + function(n, body=f"\n__acle_se_{n}: nop\n.size {n}, 2")
        for n in ("open", "close", "seal")
    )
    assert_same(tmp_path, {"a": source}, "", "-e open --gc-sections --section-start=.gnu.sgstubs=0x20000", "cortex-m33")


def test_eh_frame_is_edited_and_indexed(tmp_path):
    def unwound(name, depth):
        steps = "".join(f"nop\n.cfi_def_cfa_offset {8 * n}\n" for n in range(depth))
        return function(name, f".text.{name}", body=f".cfi_startproc\n{steps}bl f2\n.cfi_endproc")

    sources = {"a": unwound("_start", 1) + unwound("unused", 2), "b": unwound("dead", 3) + unwound("f2", 4)}
    assert_same(tmp_path, sources, "", "--gc-sections --eh-frame-hdr")


def test_wide_strings_and_constants_merge(tmp_path):
    def pools(words, constants):
        text = '.section .rodata.str4.4,"aMS",%progbits,4\n'
        text += "".join(f'.L{n}: .string32 "{word}"\n' for n, word in enumerate(words))
        text += '.section .rodata.cst8,"aM",%progbits,8\n.balign 8\n' + "".join(
            f".Lc{n}: .quad {n}\n" for n in constants
        )
        return text + f".text\n.word .L0, .L1 + 4, .Lc{constants[0]}, .Lc{constants[1]} + 4\n"

    assert_same(tmp_path, {"a": START + pools(["wide", "side"], [1, 2]), "b": pools(["aside", "wide"], [3, 1])}, "")


def test_ctors_are_reversed_into_init_array(tmp_path):
    source = f'{START} nop\n.section .ctors.00100,"aw"\n.word 1, 2\n.section .init_array.200,"aw"\n.word 3\n'
    assert_same(tmp_path, {"a": source + '.section table,"a"\n.word __start_table, __stop_table'}, "", "--gc-sections")
