import pytest

from ldtool.board.reader import built_in_boards, read_board
from ldtool.diagnostics import LdtoolError
from tests.banks.building import TABLE_SYMBOLS, Program, assemble, entry, part
from tests.tools import ARM, RISCV, ROOT, ldtool, run

HANDLER = ".syntax unified\n.thumb\n.text\n.globl {0}\n.thumb_func\n{0}: bx lr\n.balign 4\n.long {1}\n"
DATA = part(".data", "aw", 8, label="datum") + part(".bss", "aw0", 12, label="zero")
# Source, start and end of .data; start and end of .bss; the top of the stack.
VENDORS = {
    "ST": (".isr_vector", "Reset_Handler", "_sidata _sdata _edata _sbss _ebss _estack"),
    "CMSIS": (".vectors", "Reset_Handler", "__etext __data_start__ __data_end__ __bss_start__ __bss_end__ __StackTop"),
    "libopencm3": (".vectors", "reset_handler", "_data_loadaddr _data _edata _bss _ebss _stack"),
    "Microchip": (".vectors", "Reset_Handler", "_etext _srelocate _erelocate _szero _ezero _estack"),
    "NXP": (".interrupts", "ResetISR", "__DATA_ROM __DATA_RAM __data_end__ __START_BSS __END_BSS _vStackTop"),
    "picolibc": (".data.init.enter", "_start", "__data_source __data_start __data_end __bss_start __bss_end __stack"),
    "another": (".vector_table", "on_reset", "_data_lma _data_vma _edata _sbss _ebss _stack_top"),
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_vendors_start_up_files(tmp_path, vendor):
    section, handler, names = VENDORS[vendor]
    code = HANDLER.format(handler, ", ".join([*names.split(), "datum", "zero"]))
    source = code, DATA, part(section, words=f"{names.split()[-1]}, {handler}"), part(".debug_info", "")
    program = Program(assemble(tmp_path, *source), "--board", "stm32f103")
    values = [program[".data"].lma, 0x20000000, 0x20000008, 0x20000008, 0x20000014, 0x20005000]
    assert [program.symbols[name] for name in names.split()] == values
    assert program.read(0x08000000, 0x08000008) == (0x20005000 | program.entry << 32).to_bytes(8, "little")
    assert program.entry == program.symbols[handler]
    assert ".debug_info" in program.names


def test_a_vector_table_known_only_by_its_symbol_comes_first(tmp_path):
    source = HANDLER.format("Reset_Handler", 0), part(".rodata.t", label="g_pfnVectors", words="_estack, Reset_Handler")
    assert Program(assemble(tmp_path, *source), "--board", "microbit").symbols["g_pfnVectors"] == 0


@pytest.mark.parametrize("name", [name for name in built_in_boards() if read_board(name).cpu.family != "cortex-m"])
def test_the_entry_point_is_where_reset_begins(tmp_path, name):
    board = read_board(name)
    how = (
        {"prefix": RISCV, "flags": [f"-march=rv{board.cpu.bits}i"]} if board.cpu.family == "riscv" else {"prefix": ARM}
    )
    main = assemble(tmp_path, entry("datum, zero", "main"), part(".text.init", "ax"), DATA, name="main", **how)
    program = Program(main, assemble(tmp_path, entry("main"), **how), "--board", name)
    assert program.entry == (board.bootstrap.to if board.bootstrap else board.boot_bank.origin)
    assert board.bank_at(program[".data"].vma).kind == "ram"
    assert (program[".data"].lma != program[".data"].vma) == (board.boot_bank.kind == "rom")
    assert program.symbols["__StackTop"] == board.bank_at(program[".data"].vma).end


def test_other_banks_and_code_in_ram(tmp_path):
    names = [".ccmram", ".ccm.bss", ".bkpsram.noinit", ".RamFunc", ".options", ".version"]
    parts = [part(name, "aw" if "ram" in name else "a", label=f"s{n}") for n, name in enumerate(names)]
    code = HANDLER.format("Reset_Handler", f"s0, s1, s2, s3, _siccmram, _eccmram, {TABLE_SYMBOLS}")
    program = Program(assemble(tmp_path, code, *parts), "--board", "stm32f407")
    places = [0x10000000, 0x10000004, 0x40024000, 0x20000000, 0x1FFFC000]
    assert [program.symbols[f"s{n}"] for n in range(5)] == places
    assert (program.symbols["_siccmram"], program.symbols["_eccmram"]) == (program[".ccm"].lma, 0x10000004)
    assert [row[1:] for row in program.table("copy") if row[2]] == [(0x10000000, 1), (0x20000000, 1)]
    assert [row for row in program.table("zero") if row[1]] == [(0x10000004, 1)]
    assert ".version" in program.sections
    assert ".version" not in Program(tmp_path / "a.o", "--board", "stm32f407", "--gc-sections").sections


def test_stack_and_heap(tmp_path):
    source = assemble(tmp_path, HANDLER.format("Reset_Handler", "__heap_start, __heap_end"), entry(name="malloc"))
    program = Program(source, "--board", "microbit", "-stack=512")
    assert program[".stack"] == (0x20003E00, 512, None)
    assert (program.symbols["__heap_start"], program.symbols["__heap_end"]) == (0x20000000, 0x20003E00)
    assert Program(source, "--board", "microbit", "-heap=256").symbols["__heap_end"] == 0x20000100


def with_script(folder, text, board="stm32f407"):
    (folder / "a.lds").write_text(text)
    return Program(assemble(folder, entry(), DATA), "--board", board, "-T", folder / "a.lds")


def test_a_script_gets_the_boards_memory(tmp_path):
    text = """SECTIONS { .text : { *(.text) } > rom .data : { *(.data) } > CCM AT> FLASH
        .bss : { *(.bss) } top = ORIGIN(ram); }"""
    program = with_script(tmp_path, text)
    assert program[".data"] == (0x10000000, 8, 0x08000004)
    assert program[".bss"].vma == program.symbols["top"] == 0x20000000
    assert with_script(tmp_path, "SECTIONS { .text : { *(.text) } }")[".text"].vma == 0x08000000
    with pytest.raises(LdtoolError, match=r"(?s)has no bank FLSH.*a.lds:1.*did you mean FLASH"):
        with_script(tmp_path, text.replace("FLASH", "FLSH"))


@pytest.mark.parametrize(
    "text",
    [
        "MEMORY { FLASH : o = 0x08004000, l = 4K } SECTIONS { .text : { *(.text) } > FLASH }",
        "SECTIONS { . = 0x08004000; .text : { *(.text) } }",
    ],
)
def test_a_scripts_own_addresses_stand(tmp_path, text):
    assert with_script(tmp_path, text)[".text"].vma == 0x08004000


def test_a_bank_file_gets_the_boards_memory(tmp_path):
    (tmp_path / "a.cfg").write_text("SEGMENTS { code in FLASH; vars in CCM, load FLASH; } SECTIONS { .data in vars; }")
    program = Program(assemble(tmp_path, entry("datum"), DATA), "--board", "stm32f407", "-c", tmp_path / "a.cfg")
    assert program[".data"] == (0x10000000, 8, 0x08000008)


@pytest.mark.parametrize("board", ["versatilepb", "riscv32-virt"])
def test_reset_jumps_to_an_entry_point_that_follows_another_function(tmp_path, board):
    source = """#include <semihost.h>
        void other(void) { for (;;) {} }
        void _start(void) { print("up"); for (;;) {} }"""
    prefix, *flags = (ARM, "-mthumb") if board == "versatilepb" else (RISCV, "-march=rv32imac", "-mabi=ilp32")
    flags += ["-Os", "-ffreestanding", "-fno-toplevel-reorder", f"-I{ROOT}/examples/common"]
    run(prefix + "gcc", *flags, "-c", "-xc", "-", "-o", tmp_path / "a.o", input=source)
    ldtool("link", "a.o", "--board", board, "-o", "a.elf", cwd=tmp_path)
    ldtool("objcopy", "-O", "binary", "a.elf", "a.bin", cwd=tmp_path)
    assert "up" in ldtool("boot", board, "a.bin", "--expect", "up", "--timeout", "10", cwd=tmp_path).stdout


def test_a_script_without_a_layout_adds_to_the_boards(tmp_path):
    program = with_script(tmp_path, "ENTRY(in_rom) in_rom = 0x1FFF0004;")
    assert (program.entry, program[".stack"].end) == (0x1FFF0004, 0x20020000)
    with pytest.raises(LdtoolError, match="INSERT cannot add"):
        with_script(tmp_path, "SECTIONS { .x : { *(.x) } } INSERT AFTER .text")
