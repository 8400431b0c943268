"""An ELF file edited by ldtool means the same as one edited by GNU objcopy. Only its layout in the file may differ."""

import shlex
from pathlib import Path

import pytest

from tests.objcopy.programs import MACHINES, assemble, command, firmware, loaded_by_segments, noise, read_elf, section
from tests.tools import ARM, RISCV, run

SOURCE = """
    static int counter = 3;
    int shared[4], initialised = 7;
    __thread int own = 1, blank;
    __attribute__((visibility("hidden"))) int hidden(void) { return counter++ + own + blank; }
    __attribute__((weak)) int fallback(void) { return 2; }
    inline int in_group(int x) { return x + shared[1]; }
    static __attribute__((used)) int unused(void) { return 9; }
    extern "C" int outside(const char *);
    extern "C" int main() { return outside("text") + in_group(hidden()) + fallback(); }
"""
COMPILERS = {
    "arm": [ARM + "g++", "-mcpu=cortex-m3"],
    "rv32": [RISCV + "g++", "-march=rv32imac", "-mabi=ilp32"],
    "rv64": [RISCV + "g++"],
}
EDITS = [
    "",
    "-S",
    "-g",
    "--strip-unneeded",
    "-x",
    "-X",
    "-S -K main",
    "-g --keep-file-symbols",
    "-R .comment -R '.debug*'",
    "--remove-section=.comment --strip-debug",
    "--only-keep-debug",
    "--add-gnu-debuglink=blob",
    "--add-section .one=blob --add-section .note.two=blob",
    "--update-section .comment=blob",
    "--rename-section .data=.fast",
    "--rename-section .data=.rodata.fixed,alloc,load,readonly,data,contents",
    "--set-section-flags .data=alloc,load,code",
    "--prefix-alloc-sections=.boot",
    "--prefix-symbols=app_",
    "--redefine-sym main=app_main -W app_main",
    "--redefine-syms pairs",
    "-N _ZL6unusedv",
    "-L main --localize-hidden",
    "-G main",
    "--keep-global-symbols=names",
    "--globalize-symbol=_ZL7counter",
    "-w -W '_Z*' -W '!_Z6hiddenv'",
    "--weaken",
    "--add-symbol version=0x102 --add-symbol inner=.text:4,function,local",
    "--set-start 0x1235",
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("blob").write_bytes(noise(30))
    Path("names").write_text("# what the application may call\nmain\n\ninitialised\n")
    Path("pairs").write_text("main first # the entry\nshared second\n")


def meaning(path):
    """Everything but file offsets, numbering, and the section symbols that nothing refers to."""
    elf = read_elf(path)
    sections = list(elf.iter_sections())
    table = elf.get_section_by_name(".symtab")
    symbols = list(table.iter_symbols()) if table else []

    def place(index):
        return sections[index].name if isinstance(index, int) else index

    def identity(symbol):
        info = symbol["st_info"]
        name = "" if info["type"] == "STT_SECTION" else symbol.name
        details = symbol["st_value"], symbol["st_size"], symbol["st_other"]["visibility"]
        return name, place(symbol["st_shndx"]), info["type"], info["bind"], *details

    def contents(one):
        if one["sh_type"] in ("SHT_REL", "SHT_RELA") and one["sh_info"]:
            rows = [(row["r_offset"], row["r_info_type"], row.entry.get("r_addend")) for row in one.iter_relocations()]
            return place(one["sh_info"]), rows, [identity(symbols[row["r_info_sym"]]) for row in one.iter_relocations()]
        if one["sh_type"] == "SHT_GROUP":
            return symbols[one["sh_info"]].name, [place(number) for number in memoryview(one.data()).cast("I")[1:]]
        return one["sh_size"], one.data()

    fields = "sh_type", "sh_flags", "sh_addr", "sh_addralign", "sh_entsize"
    return {
        "header": [elf[field] for field in ("e_type", "e_machine", "e_entry", "e_flags", "e_ident")],
        "sections": [
            (one.name, *(one[field] for field in fields), place(one["sh_link"]), contents(one))
            for one in sections
            if one.name not in (".symtab", ".strtab", ".shstrtab")
        ],
        "symbols": [identity(symbol) for symbol in symbols[1:] if symbol["st_info"]["type"] != "STT_SECTION"],
    }


def load_addresses(prefix, path):
    rows = [line.split() for line in run(prefix + "objdump", "-hw", path).stdout.splitlines() if "LOAD" in line]
    return [(row[1], row[4]) for row in rows if int(row[2], 16)]


def assert_same(prefix, *arguments):
    run(prefix + "objcopy", *arguments, "gnu")
    command("objcopy", *arguments, "ours")
    ours, theirs = meaning("ours"), meaning("gnu")
    for aspect in theirs:
        assert ours[aspect] == theirs[aspect]
    assert load_addresses(prefix, "ours") == load_addresses(prefix, "gnu")
    complaints = [run(prefix + "readelf", "-lSsrg", path).stderr for path in ("ours", "gnu")]
    assert not complaints[0] or complaints[1]


@pytest.fixture(scope="module", params=MACHINES)
def built(request, tmp_path_factory):
    folder, compiler = tmp_path_factory.mktemp("built"), COMPILERS[request.param]
    (folder / "a.cc").write_text(SOURCE)
    run(*compiler, "-g", "-fno-exceptions", "-c", "a.cc", cwd=folder)
    linking = "-nostdlib", "-Wl,-emain,--unresolved-symbols=ignore-all,--defsym=outside=main"
    run(*compiler, *linking, "a.o", "-o", "a.elf", cwd=folder)
    return MACHINES[request.param].prefix, folder


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("name", ["a.o", "a.elf"])
def test_edits(built, name, edit):
    prefix, folder = built
    assert_same(prefix, *shlex.split(edit), folder / name)


@pytest.mark.parametrize(
    "edit",
    [
        "",
        "-R .rodata",
        "-R .vectors",
        "-j .text -j .data",
        "--update-section .text=blob",
        "--update-section .data=short",
        "--change-section-lma .data=0x8010000",
        "--change-section-address .rodata+0x2000",
        "--change-section-lma '*+0x4000'",
        "--change-addresses 0x10000",
        "--gap-fill 0xff",
        "-j .vectors -j .data --reverse-bytes=4",
    ],
)
@pytest.mark.parametrize("machine", MACHINES)
def test_edits_to_firmware(machine, edit):
    Path("short").write_bytes(noise(8))
    prefix = MACHINES[machine].prefix
    assert_same(prefix, *shlex.split(edit), firmware("a.elf", machine=machine))
    run(prefix + "objcopy", "-O", "binary", "ours", "ours.bin")
    by_segments, image = loaded_by_segments("ours"), Path("ours.bin").read_bytes()
    start = min(by_segments)
    assert bytes(by_segments.get(start + offset, 0) for offset in range(max(by_segments) + 1 - start)) == image


def segments(path):
    return [{**segment.header, "p_offset": 0} for segment in read_elf(path).iter_segments()]


@pytest.mark.parametrize("options", [[], ["-pie"]])
def test_segments_that_hold_the_headers_are_kept(options):
    run("ld.lld-22", *options, "-e0", assemble("a.o", ".word 1\n.data\n.word 2\n"), "-o", "a.elf")
    command("objcopy", "-S", "a.elf", "copy")
    assert segments("copy") == segments("a.elf")


def test_a_plain_copy_keeps_its_segments(built):
    command("objcopy", built[1] / "a.elf", "copy")
    assert segments("copy") == segments(built[1] / "a.elf")


def test_relocations_kept_in_a_program_move_with_it():
    program = firmware("a.elf", source=".data\n.word table\n", options=["--emit-relocs"])
    assert_same(ARM, "--change-addresses=0x100", program)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--rename-section .data=.rodata,alloc,load,readonly,data,contents",
        "--rename-section .data=.font --set-section-alignment .data=8",
        "--redefine-sym _binary_my_assets_f___1_dat_start=font -N _binary_my_assets_f___1_dat_size",
    ],
)
@pytest.mark.parametrize("machine", MACHINES)
def test_embedding_a_file(machine, options):
    prefix, target, _, linker_options = MACHINES[machine]
    Path("my assets").mkdir()
    Path("my assets/fé-1.dat").write_bytes(noise(301))
    architecture = "arm" if machine == "arm" else "riscv"
    assert_same(prefix, "-I", "binary", "-O", target, "-B", architecture, *options.split(), "my assets/fé-1.dat")
    run(prefix + "ld", *linker_options, "-e0", assemble("a.o", section(".text", 4, "ax"), machine), "ours", "-o", "a")
    assert noise(301) in Path("a").read_bytes()


def test_hex_to_elf():
    run(ARM + "objcopy", "-O", "ihex", firmware("a.elf"), "a.hex")
    assert_same(ARM, "-I", "ihex", "-O", "elf32-littlearm", "a.hex")


def test_more_sections_than_a_header_can_count():
    source = (
        "".join(f'.section .s{number},"a"\n.byte 1\n' for number in range(65300)) + ".global last\nlast: .word last\n"
    )
    command("objcopy", "-R", ".s5", assemble("a.o", source, "rv32"), "ours")
    listing = run(RISCV + "objdump", "-t", "-r", "-j", ".s65299", "ours").stdout
    assert "00000001 g       .s65299\t00000000 last" in listing
    assert "R_RISCV_32        last" in listing
