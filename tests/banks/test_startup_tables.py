import pytest

from ldtool.diagnostics import LdtoolError
from tests.banks.building import TABLE_SYMBOLS, Program, assemble, entry, part
from tests.differential.same import differences
from tests.tools import ARM, RISCV

MEMORY = "MEMORY { ROM : o = 0x1000, l = 64K  RAM : o = 0x20000000, l = 8K  RAM2 : o = 0x10000000, l = 8K }"
SCRIPT = """ENTRY(_start) SECTIONS {
  .text : { *(.text*) _etext = .; } > ROM
  .rodata : { *(.rodata) } > ROM
  .data : { *(.data) } > RAM AT> ROM
  .follower : { *(.follower) } > RAM
  .bss (NOLOAD) : { *(.bss) } > RAM
  .noinit : { *(.noinit) } > RAM
  .reserved : { . += 64; } > RAM
  .stack : { *(.stack) } > RAM
  .fast : { *(.fast) } > RAM2 AT> ROM
  .fast_bss (NOLOAD) : { *(.fast_bss) } > RAM2
  .dma (NOLOAD) : { *(.dma) } > RAM2
  OVERLAY : { .one { *(.one) } .two { *(.two) } } > RAM2 AT> ROM
}"""
PARTS = [
    *(part(".rodata", size=3), part(".data", "aw", 5, 1), part(".follower", "aw", 1, 1), part(".bss", "aw0", 6, 1)),
    *(part(".noinit", "aw0", 1, 1), part(".stack", "aw0"), part(".fast", "ax", 8), part(".fast_bss", "aw")),
    *(part(".dma", "aw"), part(".one", "ax"), part(".two", "ax")),
]


def arguments(folder, *parts, script=MEMORY + SCRIPT, **how):
    (folder / "a.lds").write_text(script)
    return [assemble(folder, *parts, **how), "-T", folder / "a.lds"]


@pytest.mark.parametrize("prefix, flags", [(ARM, []), (RISCV, ["-march=rv32i"]), (RISCV, ["-march=rv64i"])])
def test_every_section_that_needs_it_and_no_other(tmp_path, prefix, flags):
    program = Program(*arguments(tmp_path, entry(TABLE_SYMBOLS + ", _etext"), *PARTS, prefix=prefix, flags=flags))
    copied = [(".fast", 2), (".data", 2), (".follower", 1)]
    assert program.table("copy") == [(program[name].lma, program[name].vma, words) for name, words in copied]
    assert program.table("zero") == [(program[".fast_bss"].vma, 1), (program[".bss"].vma, 2)]
    assert all(address % 4 == 0 for row in program.table("copy") for address in row[:2])
    assert program[".noinit"].vma == program[".bss"].vma + 8
    assert program.symbols["__zero_table_end__"] <= program.symbols["_etext"]


def test_with_the_default_script_there_is_nothing_to_copy(tmp_path):
    program = Program(assemble(tmp_path, entry(TABLE_SYMBOLS), part(".data", "aw"), part(".bss", "aw0", 8)))
    assert (program.table("copy"), program.table("zero")) == ([], [(program[".bss"].vma, 2)])


def test_flash_that_is_seen_at_two_addresses_is_not_copied(tmp_path):
    script = """SECTIONS { .text 0 : AT(0x08000000) { *(.text) } .rodata : { *(.rodata) }
        .data 0x20000000 : AT(0x08001000) { *(.data) } }"""
    program = Program(*arguments(tmp_path, entry(TABLE_SYMBOLS), part(".rodata"), part(".data", "aw"), script=script))
    assert program.table("copy") == [(0x08001000, 0x20000000, 1)]


def test_a_section_that_words_cannot_describe_is_refused(tmp_path):
    script = "SECTIONS { .text 0 : { *(.text) } .data 0x20000002 : AT(0x1000) { *(.data) } }"
    with pytest.raises(LdtoolError, match=r"counts in words, but \.data is not aligned"):
        Program(*arguments(tmp_path, entry(TABLE_SYMBOLS), part(".data", "aw", 4, 1), script=script))


@pytest.mark.parametrize(
    "source, options",
    [
        (f".weak {TABLE_SYMBOLS}\n" + entry(TABLE_SYMBOLS), []),
        (entry() + part(".text.unused", "ax", words=TABLE_SYMBOLS), ["--gc-sections"]),
        (entry(), ["-u", "__copy_table_start__"]),
        (entry(TABLE_SYMBOLS), ["--unresolved-symbols=ignore-all"]),
        (entry(TABLE_SYMBOLS), [f"--defsym={name}=8" for name in TABLE_SYMBOLS.split(", ")]),
    ],
    ids=["weak", "unused", "only named", "ignored", "defined"],
)
def test_a_link_that_gnu_ld_completes_keeps_its_bytes(tmp_path, source, options):
    assert differences(ARM, [*arguments(tmp_path, source, *PARTS), *options], tmp_path, must_link=True) == []
