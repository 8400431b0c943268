import json

import pytest

from ldtool.diagnostics import LdtoolError
from tests.banks.building import MEMORY, TABLE_SYMBOLS, USUAL, Program, assemble, by_banks, entry, part
from tests.tools import ldtool


def order(program, *names):
    return sorted(names, key=lambda name: program[name].vma)


def test_segments_fill_their_bank_in_order_on_page_boundaries(tmp_path):
    program = by_banks(
        tmp_path,
        """MEMORY { ROM at 0x1010, len = 64K, page = 0x100; RAM at 0x20000000, len = 32K, page = 0x300; }
        SEGMENTS { code in ROM; far at 0x8000; vars in RAM, load ROM; more in RAM; last in ROM; out at 0x70000000; }
        SECTIONS { .d in last; .text in code; .b in far; .data in vars; .absent in more; .c in more; .e in out; }""",
        entry(),
        *(part(name, "aw") for name in (".data", ".c")),
        *(part(name) for name in (".b", ".d", ".e")),
        options=["-d0", "-stack=16"],
    )
    first_page = -(-0x20000000 // 0x300) * 0x300
    assert program[".text"] == (0x1100, 4, 0x1100)
    assert program[".b"] == (0x8000, 4, 0x8000)
    assert program[".data"] == (first_page, 4, 0x1200)
    assert program[".c"] == (first_page + 0x300, 4, first_page + 0x300)
    assert program[".d"] == (0x1300, 4, 0x1300)
    assert program[".e"] == (0x70000000, 4, 0x70000000)


def test_contents_come_first_and_each_kind_keeps_the_files_order(tmp_path):
    text = MEMORY + "SEGMENTS { s in RAM; } SECTIONS { .z in s; .stack in s; .y in s; .bss in s; .x in s; .text in s; }"
    program = by_banks(tmp_path, text, entry(), part(".x"), part(".y", "aw"), part(".z", "aw0"), part(".bss", "aw0"))
    assert order(program, *program.sections) == [".y", ".x", ".text", ".z", ".stack", ".bss"]


def test_a_name_covers_its_dotted_children_unless_they_are_listed(tmp_path):
    text = MEMORY + "SEGMENTS { a in ROM; b in RAM2; } SECTIONS { .text in a; .text.fast in b; .sdata in b; }"
    names = [".text.f", ".text.faster", ".text.fast", ".text.fast.x", ".textual"]
    program = by_banks(tmp_path, text, entry(), *(part(name, "ax") for name in names), part(".sdata", "aw"))
    assert [program[name].size for name in (".text", ".text.fast", ".textual")] == [12, 8, 4]
    assert (program[".text.fast"].vma, program[".sdata"].vma) == (0x10000000, 0x10000008)


def test_unlisted_sections(tmp_path):
    program = by_banks(
        tmp_path,
        USUAL.replace(".text :", ".text : in code; .last :"),
        entry("__start_commands, __stop_commands"),
        *(part(".extra", "ax"), part("commands"), part(".rodata.x"), part(".last")),
        *(part(".mine", "aw", align=32), part(".data", "aw"), part(".bss", "aw0"), part(".pool", "aw0")),
    )
    assert order(program, *program.sections) == [
        *(".text", ".last", ".extra", ".rodata", "commands", ".copy.table", ".zero.table"),
        *(".data", ".mine", ".bss", ".pool", ".stack"),
    ]
    assert program[".mine"].lma - program[".data"].lma == program[".mine"].vma - program[".data"].vma == 32
    assert program.symbols["__stop_commands"] == program["commands"].end


def test_tables_cover_every_bank_and_spare_what_must_survive(tmp_path):
    program = by_banks(
        tmp_path,
        MEMORY
        + """SEGMENTS { code in ROM; vars in RAM, load ROM; fast in RAM2, load ROM; }
        SECTIONS { .data in vars; .bss in vars; .stack in vars; .late in vars; .fast in fast; .pool in fast; }""",
        entry(TABLE_SYMBOLS),
        *(part(".rodata", size=3), part(".data", "aw", 5), part(".fast", "ax", 8), part(".bss", "aw0", 9)),
        *(part(".late", "aw0"), part(".pool", "aw0", 16), part(".noinit", "aw0"), part(".irq_stack", "aw0")),
    )
    assert program.table("copy") == [(program[".data"].lma, 0x20000000, 2), (program[".fast"].lma, 0x10000000, 2)]
    assert program.table("zero") == [(0x20000008, 3), (program[".late"].vma, 1), (0x10000008, 4)]
    assert program[".data"].lma % 4 == 0


def test_one_segment_at_an_address(tmp_path):
    parts = entry(), part(".data", "aw"), part(".bss", "aw0", 1 << 24), part(".isr_vector"), part(".rodata")
    program = Program(assemble(tmp_path, *parts), "-addr=0x8000", "-d0")
    assert order(program, *program.sections) == [".vectors", ".text", ".rodata", ".data", ".bss", ".stack"]
    assert (program[".vectors"].vma, program[".data"].lma, program.entry) == (0x8000, 0x800C, 0x8004)
    threads = part(".tdata", "awT"), part(".tbss", "awT0")
    wanting = Program(assemble(tmp_path, entry(TABLE_SYMBOLS), parts[2], *threads), "-addr=0x8000", "-d0")
    assert (wanting.table("copy"), wanting.table("zero")) == ([], [(wanting[".tbss"].vma, 1 + (1 << 22))])


def test_thread_data_is_copied_whole_when_bss_is_elsewhere(tmp_path):
    text = MEMORY + "SEGMENTS { c in ROM; v in RAM, load ROM; z in RAM2; } SECTIONS { .data in v; .bss in z; }"
    parts = entry("_sidata, _edata"), part(".data", "aw"), part(".tbss", "awT0", 12, label="counter")
    program = by_banks(tmp_path, text, *parts, options=["-d0", "-stack=64"])
    assert program.symbols["_edata"] == program[".tbss"].end == 0x20000010
    assert program[".tbss.image"] == (0x20000004, 12, program.symbols["_sidata"] + 4)
    assert program.read(0x20000004, 0x20000010) == bytes(12)


@pytest.mark.parametrize(
    "big, words",
    [
        (part(".data", "aw", 0x7800), "region RAM overflowed by 2048 bytes: .stack does not fit"),
        (part(".rodata", size=0x3FF00) + part(".data", "aw", 0x200), "region ROM overflowed by .* .data does not fit"),
    ],
    ids=["run", "stored"],
)
def test_a_full_bank_is_explained_at_the_bank_files_line(tmp_path, big, words):
    with pytest.raises(LdtoolError, match=words) as caught:
        by_banks(tmp_path, USUAL, entry(), big)
    assert [str(finding.span) for finding in caught.value.findings] == [f"{tmp_path / 'a.cfg'}:3"]


def test_a_segment_that_runs_into_a_fixed_one_is_refused(tmp_path):
    text = MEMORY + "SEGMENTS { a in ROM; b at 0x1008; } SECTIONS { .boot in b; }"
    with pytest.raises(LdtoolError, match="overlap"):
        by_banks(tmp_path, text, entry("0, 0, 0"), part(".boot"))


def test_a_bank_beyond_the_processors_addresses_is_refused(tmp_path):
    with pytest.raises(LdtoolError, match="RAM lies beyond"):
        by_banks(tmp_path, USUAL.replace("0x20000000", "0x200000000"), entry())


def test_a_misspelt_section_is_named_but_an_absent_one_is_not(tmp_path):
    text = (
        MEMORY
        + "SEGMENTS { a in ROM; } SECTIONS { .txet in a; .fastdat in a; .data2 in a; .heap1 in a; .vectors in a; }"
    )
    program = by_banks(tmp_path, text, entry(), part(".fastdata"), part(".isr_vector"))
    assert [(finding.message, finding.help) for finding in program.findings if not finding.name] == [
        ("no input has a section .txet", "did you mean .text?"),
        ("no input has a section .fastdat", "did you mean .fastdata?"),
        ("no input has a section .vectors", "did you mean .isr_vector?"),
    ]


def test_reports_know_the_banks_and_segments(tmp_path):
    (tmp_path / "a.cfg").write_text(USUAL.replace("len = 0x8000", "len = 0x8000, page = 0x400"))
    assemble(tmp_path, entry(), part(".data", "aw", 1000))
    options = "--map=a.json", "--print-memory-usage", "--dependency-file=a.d"
    usage = ldtool("link", "a.o", "-c", "a.cfg", "-d0", *options, cwd=tmp_path).stdout
    found = json.loads((tmp_path / "a.json").read_text())
    assert [bank["page_size"] for bank in found["banks"] if bank["name"] == "RAM"] == [0x400]
    assert {"code", "vars"} <= {segment["name"] for segment in found["segments"]}
    assert usage.splitlines()[1].split()[:3] == ["ROM:", "1028", "B"]
    assert "a.cfg" in (tmp_path / "a.d").read_text()
