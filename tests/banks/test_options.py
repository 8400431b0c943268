import pytest

from ldtool.diagnostics import LdtoolError
from tests.banks.building import USUAL, Program, assemble, by_banks, entry, part
from tests.tools import ARM, ldtool, run

MALLOC = part(".text.malloc", "ax", label="malloc", words="end, __heap_start, __heap_end")


def test_the_stack(tmp_path):
    for options, size in ([], 0x1000), (["-stack=0x208"], 0x208), (["-stack=2K"], 2048):
        program = by_banks(tmp_path, USUAL, entry(), options=options)
        stack = program[".stack"]
        assert (stack.size, stack.end % 16) == (size, 0)
        assert (program.symbols["__StackLimit"], program.symbols["__StackTop"]) == (stack.vma, stack.end)


def test_the_programs_own_symbols_win(tmp_path):
    program = by_banks(tmp_path, USUAL, entry("_estack"), ".globl __StackTop\n__StackTop = 0x20001230\n")
    assert program.symbols["__StackTop"] == program.symbols["_estack"] == 0x20001230


def test_a_heap_is_made_for_an_allocator_or_on_request(tmp_path):
    assert ".heap" not in by_banks(tmp_path, USUAL, entry()).names
    for parts, options, size in ([MALLOC], [], 0x1000), ([MALLOC], ["-heap=64"], 64), ([], ["-heap=64"], 64):
        program = by_banks(tmp_path, USUAL, entry(), *parts, options=["-d0", *options])
        heap = program[".heap"]
        assert (heap.size, program.symbols["__heap_start"], program.symbols["__heap_end"]) == (size, heap.vma, heap.end)
        assert heap.end <= program[".stack"].vma


def test_further_heaps(tmp_path):
    text = USUAL + "SEGMENTS { more in RAM2; } SECTIONS { .heap1 in more; .heap2 in more; }"
    program = by_banks(tmp_path, text, entry(), options=["-heap1=256", "-heap3=32"])
    assert program[".heap1"] == (0x10000000, 256, None)
    assert program.symbols["__heap1_end"] == 0x10000100
    assert (program[".heap3"].size, program[".heap3"].vma >> 28, ".heap2" in program.sections) == (32, 2, False)


@pytest.mark.parametrize(
    "labels, options, chosen",
    [
        ("Reset_Handler _start start", [], "start"),
        ("Reset_Handler _start", [], "_start"),
        ("other Reset_Handler", [], "Reset_Handler"),
        ("start other", ["-start=other"], "other"),
        ("start other", ["-e", "other"], "other"),
    ],
)
def test_the_entry_point_is_the_one_root(tmp_path, labels, options, chosen):
    parts = [part(f".text.{label}", "ax", label=label) for label in labels.split()]
    program = by_banks(tmp_path, USUAL, *parts, options=options)
    assert {"start", "_start", "Reset_Handler", "other"} & program.symbols.keys() == {chosen}
    assert program.entry == program.symbols[chosen]


def test_the_entry_point_may_be_in_a_library(tmp_path):
    run(ARM + "ar", "rcs", tmp_path / "libstart.a", assemble(tmp_path, entry("main"), name="start"))
    main = assemble(tmp_path, entry(name="main"))
    program = Program(main, "-L", tmp_path, "-lstart", "-addr=0x100", "-m", "armelf")
    assert program.entry == program.symbols["_start"] == 0x104


def test_a_missing_entry_point_is_an_error(tmp_path):
    with pytest.raises(LdtoolError, match=r"(?s)mian is not defined.*did you mean main"):
        by_banks(tmp_path, USUAL, entry(name="main"), options=["-start=mian"])
    with pytest.raises(LdtoolError, match="there is no entry point"):
        by_banks(tmp_path, USUAL, entry(name="main"), options=[])


def test_each_level_removes_more(tmp_path):
    (tmp_path / "a.cfg").write_text(USUAL + "SECTIONS { .id in code, keep; .spare in code; }")
    parts = entry("used"), "local: .long 0\n", part(".rodata", label="used"), part(".id"), part(".spare")
    parts += part(".debug_info", ""), part(".comment", ""), part(".init_array", "aw"), part(".init", "ax")
    arguments = assemble(tmp_path, *parts), "-c", tmp_path / "a.cfg"
    removable = [".spare", ".debug_info", "local", ".comment"]
    for level, options in [*((n, [f"-d{n}"]) for n in range(5)), (4, [])]:
        program = Program(*arguments, *options)
        left = {*program.names, *program.symbols}
        assert [name for name in removable if name in left] == removable[level:]
        assert {".id", ".init_array", ".init", "used", "_start"} <= left
    assert ".spare" in Program(*arguments, "--no-gc-sections").sections
    for level in "-d0", "-d4":
        assert not {".init_array", ".init"} & Program(*arguments, level, "-asm").sections.keys()


def test_asm_spares_an_entry_point_in_init(tmp_path):
    assert by_banks(tmp_path, USUAL, part(".init", "ax", label="_start"), options=["-asm"])[".init"].size == 4


@pytest.mark.parametrize(
    "options, words",
    [
        *((f"-T a.lds {option}", "cannot be used with a linker script") for option in ("-c a.cfg", "-addr=0", "-d2")),
        ("-T a.lds --board microbit -stack=64", "-stack cannot be used with a linker script"),
        ("-stack=64", "works only with -c FILE, -addr=ADDRESS or --board"),
        ("-asm", "works only with -c FILE or -addr=ADDRESS"),
        ("--board microbit -d0", "works only with -c FILE or -addr=ADDRESS"),
        ("-c a.cfg -addr=0", "cannot be used with -c"),
        ("-c a.cfg -d1 -d3", "contradict"),
        ("-c a.cfg -start=a -e b", "contradict"),
        ("-c a.cfg -stack=big", "-stack=big is not an address or a size"),
        ("-c a.cfg -heap=-1", "is not an address or a size"),
        ("-c a.cfg -heap=0xFFFFFFFFFFFFFFFF", "more than any board's memory"),
        ("-c a.cfg -Ttext=0x100", "cannot move .text"),
        ("-c a.cfg -r", "-r cannot be used"),
        ("-c missing.cfg", "cannot read missing.cfg"),
        ("--board microbt", "did you mean microbit"),
    ],
)
def test_refusals(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cfg").write_text(USUAL)
    (tmp_path / "a.lds").write_text("SECTIONS { .text : { *(.text) } }")
    with pytest.raises(LdtoolError, match=words):
        Program("a.o", *options.split())


def test_the_script_command(tmp_path):
    (tmp_path / "a.cfg").write_text(USUAL)
    printed = ldtool("script", "a.cfg", "-heap=0x234", cwd=tmp_path).stdout
    assert "RAM2 : ORIGIN = 0x10000000, LENGTH = 0x1000" in printed and "0x234" in printed
    ldtool("script", "-heap=0x234", "-c", "a.cfg", "-o", "a.lds", cwd=tmp_path)
    assert (tmp_path / "a.lds").read_text() == printed
    assert "would replace the input" in ldtool("script", "a.cfg", "-o", "a.cfg", cwd=tmp_path, check=False).stderr
    assert "usage: ldtool script" in ldtool("script", "--help").stdout
