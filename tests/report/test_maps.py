import json
import re

import pytest
from elftools.elf.elffile import ELFFile

from ldtool.api.link import run_link
from ldtool.api.maps import read_map, render_map
from ldtool.diagnostics import LdtoolError
from ldtool.link.arguments import parse_arguments
from ldtool.link.report import Report
from ldtool.script import syntax
from tests.report.firmware import ARGUMENTS, SCRIPT, link
from tests.tools import ARM, RISCV, ldtool, run


def named(records):
    return {record["name"]: record for record in records}


def map_of(folder, *extra, **options):
    link(folder, "--map=app.json", *extra, **options)
    return json.loads((folder / "app.json").read_text())


def map_of_elf(folder, *arguments):
    return json.loads(ldtool("map", "--json", *arguments, cwd=folder).stdout)


@pytest.fixture(scope="module")
def document(firmware):
    return map_of(firmware)


def test_the_json_format_keeps_its_keys(document):
    def keys(record):
        return " ".join(record)

    assert keys(document) == "format version output bits entry banks segments sections overlay_trees symbols"
    assert (document["format"], document["version"], document["output"]) == ("ldtool-map", 1, "app.elf")
    assert keys(document["banks"][0]) == "name kind address size page_size used"
    assert keys(document["segments"][0]) == "name bank load_bank run_address load_address size stored_size"
    assert keys(document["sections"][0]) == (
        "name kind segment bank load_bank run_address load_address actual_load_address size alignment overlay parts"
    )
    assert keys(document["sections"][0]["parts"][0]) == "kind name address size file library"
    assert keys(document["symbols"][0]) == "name demangled address size kind binding section file library"


def test_sections_and_symbols_agree_with_binutils(firmware, document):
    link(firmware)
    listed = re.findall(
        r"\d (\S+) +(\w{8}) +(\w{8}) +(\w{8}) .*\n.*ALLOC", run(ARM + "objdump", "-h", firmware / "app.elf").stdout
    )
    ours = [(s["name"], s["size"], s["run_address"], s["load_address"]) for s in document["sections"]]
    assert ours == [(name, *(int(number, 16) for number in numbers)) for name, *numbers in listed]
    lines = run(ARM + "nm", "-g", firmware / "app.elf").stdout.splitlines()
    ours = {s["name"]: s["address"] for s in document["symbols"] if s["binding"] != "local"}
    assert ours == {line.split()[2]: int(line[:8], 16) for line in lines}
    assert document["entry"] == {"address": ours["reset"] + 1, "symbol": "reset"}


def test_banks_count_stored_copies_and_overlays_once(document):
    size = {section["name"]: section["size"] for section in document["sections"]}
    assert [(b["name"], b["kind"], b["size"], b["used"]) for b in document["banks"]] == [
        ("FLASH", "rom", 16384, sum(size[name] for name in (".text", ".data", ".fast", ".one", ".two"))),
        ("RAM", "ram", 8192, sum(size[name] for name in (".data", ".two", ".bss", ".stack"))),
        ("CCM", "ram", 1024, 4),
    ]
    assert [s["name"] for s in document["sections"] if s["overlay"]] == [".one", ".two"]


def test_each_section_is_in_the_segment_that_loads_it(document):
    segments = named(document["segments"])
    for section in document["sections"]:
        segment = segments[section["segment"]]
        assert segment["bank"] == section["bank"]
        if section["kind"] == "zeroed":
            assert (section["actual_load_address"], section["load_bank"]) == (None, None)
        else:
            offset = section["run_address"] - segment["run_address"]
            assert (section["actual_load_address"], section["load_bank"]) == (segment["load_address"] + offset, "FLASH")


def test_parts_tile_their_section(document):
    for section in document["sections"]:
        cursor = section["run_address"]
        for part in section["parts"]:
            assert part["address"] == cursor
            cursor += part["size"]
        assert cursor == section["run_address"] + section["size"]
    parts = document["sections"][0]["parts"]
    assert [(p["kind"], p["name"], p["size"]) for p in parts[:3]] == [
        ("input", ".vectors", 12),
        ("data", "LONG", 4),
        ("hole", None, 16),
    ]
    assert (parts[-1]["library"], parts[-1]["file"]) == ("libsum.a", "mix.o")


def test_room_reserved_before_an_orphan_is_a_hole(tmp_path):
    (tmp_path / "a.lds").write_text("SECTIONS { .data : { . += 6; } }")
    run(ARM + "as", "-o", "a.o", input=".data\n.align 2\n.word 1\n", cwd=tmp_path)
    ldtool("link", "-T", "a.lds", "a.o", "--map=a.json", cwd=tmp_path)
    parts = named(json.loads((tmp_path / "a.json").read_text())["sections"])[".data"]["parts"]
    assert [(part["kind"], part["size"]) for part in parts] == [("hole", 8), ("input", 4)]


def test_a_stripped_link_still_has_its_symbols(firmware, document):
    assert map_of(firmware, "-s")["symbols"] == document["symbols"]
    symbols = {symbol["demangled"]: symbol for symbol in document["symbols"]}
    assert (symbols["buffer"]["binding"], symbols["buffer"]["size"]) == ("local", 1000)
    assert symbols["motor::table"]["name"] == "_ZN5motor5tableE"
    assert "motor::speed(int, int)" not in symbols


def test_the_text_map_is_named_after_the_output(firmware):
    link(firmware, "--map")
    lines = [" ".join(line.split()) for line in (firmware / "app.map").read_text().splitlines()]
    assert lines[0] == "Output app.elf"
    for line in (
        "CCM 0x10000000 0x400 - 0x4 0.4%",
        "0x08000000 0xc .vectors main.o",
        "0x08000010 0x10 (hole)",
        "0x20000000 0x190 global .data motor::table main.o",
    ):
        assert line in lines
    assert any(re.fullmatch(r"0x2\w+ 0x\w+ - 0x3e8 \.bss", line) for line in lines)
    assert any(line.endswith(" .text mix libsum.a(mix.o)") for line in lines)


def test_a_full_bank_is_mapped_though_the_link_fails(firmware):
    (firmware / "small.lds").write_text(SCRIPT.replace("16K", "64"))
    arguments = [word.replace("board", "small") for word in ARGUMENTS]
    assert ldtool("link", *arguments, "--map=full.JSON", cwd=firmware, check=False).returncode == 1
    banks = json.loads((firmware / "full.JSON").read_text())["banks"]
    assert [bank["name"] for bank in banks] == ["FLASH", "RAM", "CCM"]
    assert banks[0]["used"] > 400 > banks[0]["size"]


@pytest.mark.parametrize("linker", [ARM + "ld", "ld.lld-22"])
def test_another_linkers_output(firmware, linker):
    script = SCRIPT.replace("OVERLAY :", "OVERLAY 0x20001000 : AT(0x08002000)").replace(
        "} } > RAM AT> FLASH", "} } > RAM"
    )
    (firmware / "other.lds").write_text(script)  # lld's OVERLAY takes no load region
    run(linker, *(word.replace("board", "other") for word in ARGUMENTS), "-o", "other.elf", cwd=firmware)
    document = map_of_elf(firmware, "other.elf")
    assert [(bank["name"], bank["size"]) for bank in document["banks"]] == [
        ("rom@0x08000000", None),
        ("ram@0x10000000", None),
        ("ram@0x20000000", None),
    ]
    sections, symbols = named(document["sections"]), named(document["symbols"])
    assert (sections[".fast"]["load_bank"], sections[".one"]["overlay"]) == ("rom@0x08000000", True)
    assert [symbols[name]["file"] for name in ("mix", "checksum", "reset")] == ["mix.c", "checksum.c", "main.cpp"]


def test_the_summary(firmware):
    link(firmware)
    text = ldtool("map", "app.elf", "--board", "stm32f407", "--top", "2", cwd=firmware).stdout
    assert re.search(r"0x08000000 +\d+ +1 MB +0\.1% +\[#\.+\]", text)
    assert re.search(r"0x10000000 +4 +\.fast +data, copied from 0x080", text)
    assert [line.split()[3] for line in text.partition("Largest symbols\n")[2].splitlines()[1:]] == [
        "buffer",
        "motor::table",
    ]
    plain = ldtool("map", "app.elf", "--no-demangle", cwd=firmware).stdout
    assert "_ZN5motor5tableE" in plain and "give --board" in plain


def test_sections_outside_the_boards_banks_are_not_lost(firmware):
    link(firmware)
    banks = map_of_elf(firmware, "app.elf", "--board", "stm32f103")["banks"]
    assert (banks[-1]["name"], banks[-1]["used"]) == ("ram@0x10000000", 4)


def test_a_board_that_boots_from_nand(tmp_path):
    script = "SECTIONS { .text 0 : { *(.text) } .data 0x30000000 : AT(0x800) { *(.data) } }"
    (tmp_path / "a.lds").write_text(script)
    run(ARM + "as", "-o", "a.o", input="nop\n.data\n.space 0x8000\n", cwd=tmp_path)
    ldtool("link", "-T", "a.lds", "a.o", cwd=tmp_path)
    banks = map_of_elf(tmp_path, "a.out", "--board", "s3c2440")["banks"]
    assert {bank["name"]: bank["used"] for bank in banks} == {"NAND": 0x8000, "SRAM": 4, "SDRAM": 0x8000}


def test_a_bank_files_segments_and_page_sizes(firmware, monkeypatch):
    segment_of = {".text": "code", ".data": "vars", ".fast": "fast", ".bss": "rest"}

    def marked(node):
        match node:
            case syntax.Region(name="RAM"):
                return node._replace(page_size=0x400)
            case syntax.Sections():
                return node._replace(body=tuple(map(marked, node.body)))
            case syntax.OutputSection():
                return node._replace(bank_segment=segment_of.get(node.name, ""))
        return node

    monkeypatch.chdir(firmware)
    options = parse_arguments([*ARGUMENTS, "--map=banks.json"])
    script = options.inputs[0]
    options.inputs[0] = script._replace(statements=tuple(map(marked, script.statements)))
    run_link(options, Report(options))
    document = json.loads((firmware / "banks.json").read_text())
    assert [bank["page_size"] for bank in document["banks"]] == [None, 0x400, None]
    segments, sections = named(document["segments"]), named(document["sections"])
    assert list(segments) == list(segment_of.values())
    assert segments["vars"] == {
        "name": "vars",
        "bank": "RAM",
        "load_bank": "FLASH",
        "run_address": 0x20000000,
        "load_address": sections[".data"]["load_address"],
        "size": 400,
        "stored_size": 400,
    }
    assert (sections[".stack"]["segment"], segments["rest"]["stored_size"]) == ("rest", 0)


def test_a_file_with_no_section_table(firmware, document):
    link(firmware)
    data = bytearray((firmware / "app.elf").read_bytes())
    data[32:36], data[48:52] = bytes(4), bytes(4)
    (firmware / "bare.elf").write_bytes(data)
    assert map_of_elf(firmware, "bare.elf")["banks"][0]["used"] == document["banks"][0]["used"]


def test_rv64_with_thread_local_data_and_relaxation(tmp_path):
    source = """__thread int counter = 1, zeroed[50];
        __attribute__((noinline)) int leaf(void) { return counter++ + zeroed[1]; }
        int _start(void) { return leaf() + leaf(); }"""
    script = "SECTIONS { . = 0xffffffff80000000; .text : { *(.text) } .tdata : { *(.tdata) } .tbss : { *(.tbss) } }"
    (tmp_path / "a.lds").write_text(script)
    run(RISCV + "gcc", "-O1", "-mcmodel=medany", "-xc", "-c", "-", "-o", "a.o", input=source, cwd=tmp_path)
    ldtool("link", "-T", "a.lds", "a.o", "--map=a.json", cwd=tmp_path)
    with open(tmp_path / "a.out", "rb") as file:
        elf = ELFFile(file)
        size = elf.get_section_by_name(".symtab").get_symbol_by_name("_start")[0]["st_size"]
        start = elf.get_section_by_name(".tdata")["sh_addr"]
    for document in (json.loads((tmp_path / "a.json").read_text()), map_of_elf(tmp_path, "a.out")):
        symbols = named(document["symbols"])
        assert (document["bits"], symbols["_start"]["size"], symbols["counter"]["address"]) == (64, size, start)
        assert document["banks"][0]["used"] <= start + 4 - 0xFFFFFFFF80000000  # .tbss takes no memory


def test_a_name_cannot_steer_the_terminal(firmware):
    link(firmware)
    run(ARM + "objcopy", "--redefine-sym", "mix=\x1b[2Jmix", "app.elf", "odd.elf", cwd=firmware)
    assert "\\x1b[2Jmix" in ldtool("map", "odd.elf", cwd=firmware).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("main.o", "main.o is an object file"),
        ("board.lds", "board.lds is not an ELF file"),
        ("app.elf -o app.elf", "would replace the input"),
        ("app.elf --board stm32f470", "did you mean stm32f407?"),
        ("app.elf --top -1", "cannot be negative"),
    ],
)
def test_refusals(firmware, arguments, message):
    link(firmware)
    result = ldtool("map", *arguments.split(), cwd=firmware, check=False)
    assert result.returncode == 1 and message in result.stderr


def test_damaged_headers_give_a_map_or_a_message(firmware, tmp_path):
    link(firmware)
    data = (firmware / "app.elf").read_bytes()
    table = int.from_bytes(data[32:36], "little")
    mapped = 0
    for at in (*range(19, 212, 4), *range(table + 43, table + 320, 4)):
        (tmp_path / "bad.elf").write_bytes(data[:at] + b"\xff" + data[at + 1 :])
        try:
            memory = read_map(tmp_path / "bad.elf")
        except LdtoolError as error:
            assert "bad.elf" in str(error)
        else:
            mapped += all(render_map(memory, format) for format in ("summary", "text", "json", "html"))
    assert mapped
