"""What goes where: selection, addresses, scripts of every shape, and the maps."""

import json
import struct

import pytest

from tests.overlay.machines import SECTIONS, Firmware
from tests.tools import ARM, ldtool, run

SOURCES = {
    "main.c": "int a(int); extern char end[]; char *volatile heap; int main(void) { heap = end; show(a(1)); }\n"
    "int root(int x) { return x + 1; }",
    "a.c": """int aa(int), ab(int), b(int), root(int); int variable = 5; const int constant[] = {1, 2, 3};
        __attribute__((noinline)) int only_from_below(int x) { return constant[x & 1] + variable++; }
        int a(int x) { return root(aa(x) + ab(x) + b(x)); }
        __attribute__((section(".ramfunc"))) int special(void) { return 0; }""",
    "aa.c": "int only_from_below(int); int aa(int x) { return only_from_below(x) * 3; }",
    "ab.c": "__attribute__((aligned(32))) int ab(int x) { return x * 16; }",
    "b.c": 'int b(int x) { __asm__(".fill 100, 2, 0x46c0"); return x * 256; }',
}
PLAN = """REGION OVL AT FLASH
OVERLAY A
  INCLUDE a.o
  OVERLAY AA
    INCLUDE aa.o
  OVERLAY AB
    INCLUDE ab.o
OVERLAY B
  INCLUDE b.o
"""
PASSED = (0, "00000126\n")
A, AA, AB, B = (".ovly.OVL." + path for path in ("A", "A.AA", "A.AB", "B"))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return Firmware(tmp_path_factory.mktemp("layout"), "m4f", SOURCES, "-O2 -g -ffunction-sections -fdata-sections")


@pytest.fixture
def firmware(compiled, monkeypatch):
    for name in ("sections", "lengths", "objects"):
        monkeypatch.setattr(compiled, name, getattr(compiled, name))
    return compiled


def test_siblings_share_an_address_and_children_follow(firmware):
    assert firmware.link(PLAN) == ""
    layout, homes = firmware.layout(), firmware.homes()
    assert layout[A][0] == layout[B][0] == 0x2010_0000
    assert layout[AA][0] == layout[AB][0] == layout[A][0] + layout[A][2]
    assert layout[AB][0] % 32 == 0
    assert [homes[name] for name in ("a", "aa", "ab", "b")] == [A, AA, AB, B]
    assert [homes[name] for name in ("variable", "constant", "special")] == [".data", ".rodata", ".ramfunc"]
    assert firmware.stubs() == {"a", "aa", "ab", "b"}
    assert firmware.qemu() == PASSED


def test_gdb_table_and_unchanged_attributes(firmware):
    def attributes():
        return run(ARM + "readelf", "-A", "app.elf", cwd=firmware.folder).stdout

    firmware.link(None)
    flat = attributes()
    firmware.link(PLAN)
    assert attributes() == flat
    run(ARM + "objcopy", "-Obinary", "-j.data", "app.elf", "data.bin", cwd=firmware.folder)
    data, layout, symbols = (firmware.folder / "data.bin").read_bytes(), firmware.layout(), firmware.symbols()
    assert struct.unpack_from("<I", data, symbols["_novlys"][0] - layout[".data"][0]) == (4,)
    rows = struct.unpack_from("<16I", data, symbols["_ovly_table"][0] - layout[".data"][0])
    assert list(rows) == [word for vma, lma, size in map(layout.get, (A, AA, AB, B)) for word in (vma, size, lma, 0)]
    assert symbols["_ovly_debug_event"][2] == ".text"


def test_a_path_that_does_not_fit_is_named(firmware):
    firmware.lengths = (0x4_0000, 0x1_0000, 200, 0)
    message = firmware.refusal(PLAN)
    assert "the overlay path B does not fit in region OVL: it needs 208 bytes, and there are 200" in message
    assert message.count("error: ") == 2  # ldtool's and gcc's
    firmware.lengths = (0x4_0000, 0x1_0000, 100, 0)
    assert "the overlay path A > AA does not fit" in firmware.refusal(PLAN)


def test_a_full_flash_is_an_error(firmware):
    firmware.link(PLAN)
    firmware.lengths = (firmware.layout()[B][1], *firmware.lengths[1:])
    assert f"{B} does not fit" in firmware.refusal(PLAN)


def test_the_finer_selection_wins(firmware):
    run(ARM + "ar", "rcs", "libparts.a", "aa.o", "ab.o", "b.o", cwd=firmware.folder)
    firmware.objects = ["start.o", "main.o", str(firmware.folder / "a.o"), "-L.", "-lparts"]
    plan = """REGION OVL
        OVERLAY EMPTY
          OVERLAY LIBRARY
            INCLUDE libparts.a a.o
          OVERLAY MEMBER
            INCLUDE libparts.a(ab.o)
        OVERLAY NOTHING
        OVERLAY SECTIONS
          INSERT .text.only_* .ramfunc
        REGION OVL AT FLASH
        OVERLAY SECOND
          INSERT .text.b
    """
    assert firmware.link(plan, "-Wl,--map=app.json") == ""
    homes, layout = firmware.homes(), firmware.layout()
    names = [homes[name].rpartition(".")[2] for name in ("a", "aa", "ab", "only_from_below", "special", "b")]
    assert names == ["LIBRARY", "LIBRARY", "MEMBER", "SECTIONS", "SECTIONS", "SECOND"]
    assert layout[homes["b"]][0] == 0x2010_0000 + layout[homes["a"]][2]
    assert firmware.qemu() == PASSED
    trees = json.loads((firmware.folder / "app.json").read_text())["overlay_trees"]
    assert [[(overlay["name"], overlay["parent"]) for overlay in tree["overlays"]] for tree in trees] == [
        [("EMPTY", None), ("LIBRARY", "EMPTY"), ("MEMBER", "EMPTY"), ("SECTIONS", None)],
        [("SECOND", None)],
    ]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("INCLUDE mian.o", "did you mean main.o?"),
        ("INCLUDE a.o", "a.o is in both A and B"),
        ("INSERT root", "did you mean .text.root?"),
        ("DATA .data.variable", "is not read-only data"),
        ("REGION OVLL\nOVERLAY C", "did you mean OVL"),
        ("REGION FLASH AT FLASH\nOVERLAY C", "need another region to be stored in"),
    ],
)
def test_mistakes_in_a_selection(firmware, line, words):
    message = firmware.refusal(f"{PLAN}  {line}\n")
    assert words in message
    assert "plan.ovl:10" in message


def test_data_stays_resident_unless_asked_for(firmware):
    plan = PLAN.replace("INCLUDE a.o", "INCLUDE a.o\n  INSERT .rodata.constant .data.variable")
    warnings = firmware.link(plan)
    assert ".rodata.constant stays resident: a pointer to it might outlive its overlay" in warnings
    assert ".data.variable stays resident" in warnings
    assert [firmware.homes()[name] for name in ("constant", "variable")] == [".rodata", ".data"]
    assert firmware.link(PLAN.replace("INCLUDE a.o", "INCLUDE a.o\n  DATA .rodata.constant")) == ""
    assert firmware.homes()["constant"] == A
    assert firmware.qemu() == PASSED


EXPLICIT = SECTIONS.replace(".data : ALIGN(8)", ".data : AT(ALIGN(__exidx_end, 8))").replace("RAM AT> FLASH", "RAM")
HEADERS = "PHDRS { text PT_LOAD; data PT_LOAD; }" + SECTIONS.replace(".*) } > FLASH", ".*) } > FLASH :text").replace(
    "AT> FLASH", "AT> FLASH :data"
)


@pytest.mark.parametrize(("sections", "comes_last"), [(SECTIONS, False), (EXPLICIT, True), (HEADERS, True)])
def test_scripts_of_each_shape(firmware, sections, comes_last):
    firmware.sections = sections
    firmware.link(PLAN)
    layout = firmware.layout()
    assert (layout[A][1] > layout[".data"][1]) == comes_last
    assert firmware.qemu() == PASSED


def test_a_region_that_the_script_uses_too(firmware):
    plan = PLAN.replace("OVL AT", "RAM AT")
    firmware.link(plan)
    layout = firmware.layout()
    assert layout[".data"][0] == layout[".ovly.RAM.B"][0] + layout[".ovly.RAM.B"][2]
    assert firmware.qemu() == PASSED
    firmware.sections = EXPLICIT
    assert "the heap starts at end, and would grow over the overlays in RAM" in firmware.refusal(plan)


def test_a_region_on_top_of_another(firmware):
    firmware.sections = "MEMORY { SAME : ORIGIN = 0x20000000, LENGTH = 1K }" + SECTIONS
    assert "loading the overlays of SAME would overwrite .data" in firmware.refusal(PLAN.replace("OVL AT", "SAME AT"))


def test_other_options(firmware):
    options = "-Wl,--emit-relocs,-Map=gnu.map,--cref,--gc-sections,--why-live=aa,--dependency-file=app.d,--strict"
    assert firmware.link(PLAN, options) == ""
    assert firmware.qemu() == PASSED
    assert AA in (firmware.folder / "gnu.map").read_text()
    assert "plan.ovl" in (firmware.folder / "app.d").read_text()
    assert ldtool("check", "app.elf", cwd=firmware.folder).stderr == ""
    assert "cannot be used with -r" in ldtool("link", "-r", "a.o", "--overlays", "plan.ovl", check=False).stderr


def test_aliases_and_addresses_in_the_script(firmware):
    firmware.sections += "SECTIONS { .table : { LONG(aa) } > FLASH } other_name = __real_b;"
    firmware.compile({"alias.c": "int other_name(int); int __wrap_b(int x) { return other_name(x); }"}, "-O2")
    assert "the script stores the address of aa" in firmware.link(PLAN, "-Wl,--wrap=b")
    assert firmware.homes()["b"] == B
    assert firmware.qemu() == PASSED


def test_with_a_board_and_with_a_bank_file(firmware):
    folder = firmware.folder
    start = """extern struct { int *from, *to, words; } __copy_table_start__[], __copy_table_end__[];
        extern struct { int *to, words; } __zero_table_start__[], __zero_table_end__[];
        extern char __StackTop[]; int a(int);
        int root(int x) { return x + 1; }
        void Reset_Handler(void) {
            for (typeof(&*__copy_table_start__) row = __copy_table_start__; row < __copy_table_end__; row++)
                for (int at = 0; at < row->words; at++) ((volatile int *)row->to)[at] = row->from[at];
            for (typeof(&*__zero_table_start__) row = __zero_table_start__; row < __zero_table_end__; row++)
                for (int at = 0; at < row->words; at++) ((volatile int *)row->to)[at] = 0;
            int block[] = {0x20026, a(1) & 255};
            __asm__ volatile("mov r1, %0; movs r0, #0x20; bkpt 0xab" : : "r"(block) : "r0", "r1", "memory");
        }
        __attribute__((section(".vectors"), used)) void *const vectors[] = {__StackTop, Reset_Handler};"""
    firmware.compile({"bare.c": start}, "-O2")
    (folder / "plan.ovl").write_text(PLAN.replace("OVL AT FLASH", "CCM"))
    (folder / "board.cfg").write_text("""
        MEMORY { FLASH : at 0x08000000, len = 0x20000; RAM : at 0x20000000, len = 0x5000;
                 CCM : at 0x10000000, len = 0x1000; }
        SEGMENTS { code : in FLASH; vars : in RAM, load FLASH; }
        SECTIONS { .vectors : in code, keep; .text : in code; .data : in vars; .bss : in vars; .stack : in vars; }""")
    for mode in (["--board", "stm32f407"], ["-c", "board.cfg"]):
        objects = ["bare.o", "a.o", "aa.o", "ab.o", "b.o"]
        assert ldtool("link", *mode, *objects, "--overlays", "plan.ovl", "-o", "app.elf", cwd=folder).stderr == ""
        assert ldtool("boot", "stm32f407", "app.elf", cwd=folder, check=False).returncode == 0x26


def test_maps_draw_the_tree_from_the_elf_file(firmware):
    firmware.link(PLAN, "-Wl,--map=app.html")
    sizes = {name: size for name, (_, _, size) in firmware.layout().items()}
    stored = sum(sizes[name] for name in (A, AA, AB, B))
    summary = f"{stored} bytes run in {sizes[B]}, which saves {stored - sizes[B]} bytes of RAM"
    lines = ldtool("map", "app.elf", cwd=firmware.folder).stdout.splitlines()
    at = lines.index("Overlays in OVL: " + summary)
    assert [line[2:13].rstrip() for line in lines[at + 2 : at + 6]] == ["|-- A", "|   |-- AA", "|   `-- AB", "`-- B"]
    assert summary in (firmware.folder / "app.html").read_text()


def test_lto_objects_are_selected_by_function(tmp_path):
    firmware = Firmware(tmp_path, "m4f", {})
    firmware.compile({**SOURCES, "b.c": "__attribute__((noipa)) " + SOURCES["b.c"]}, "-O2 -flto -ffunction-sections")
    assert "b.o was compiled with -flto" in firmware.refusal(PLAN, "-flto")
    firmware.link("REGION OVL\nOVERLAY B\n INSERT .text.b", "-flto", "-ffunction-sections")
    assert firmware.homes()["b"] == B
    assert firmware.qemu() == PASSED
