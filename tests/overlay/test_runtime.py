"""The checked-in objects are what their sources give, and cost what the manual says."""

import pytest

from tests.overlay.machines import TREE, Firmware
from tests.tools import ROOT, run

MANUAL = ROOT / "docs/overlays.md"


@pytest.mark.parametrize("processor", ["arm", "riscv"])
def test_the_objects_are_up_to_date(tmp_path, processor):
    folder = ROOT / "ldtool/targets" / processor / "overlay_runtime"
    run("make", "-s", "-C", folder, f"OUT={tmp_path}")
    built, stored = ({path.name: path.read_bytes() for path in place.glob("*.o")} for place in (tmp_path, folder))
    assert sorted(built) == sorted(stored)
    assert [name for name in built if built[name] != stored[name]] == [], f"run make in {folder}"


def _instructions_between_marks(firmware):
    """QEMU logs each instruction as it runs it."""
    assert firmware.qemu("-singlestep", "-d", "exec,nochain", "-D", "trace.log")[0] == 0
    mark = firmware.symbols()["mark"][0] & ~1
    lines = (firmware.folder / "trace.log").read_text().splitlines()
    addresses = [int(line.split("/")[1], 16) for line in lines if line.startswith("Trace")]
    marks = [at for at, address in enumerate(addresses) if address == mark]
    return [end - start for start, end in zip(marks[::2], marks[1::2], strict=True)]


def _costs(folder, machine):
    sources = {
        "main.c": """void a(void), b(void), c(void), own(void (*)(void));
            __attribute__((noipa)) void mark(void) {}
            #define TIME(call) mark(), call, mark()
            int main(void) { TIME(a()); TIME(a()); TIME(b()); own(a); return 0; }""",
        "a.c": """void mark(void); void a(void) {}
            void own(void (*f)(void)) { mark(); f(); mark(); __asm__ volatile(""); }""",
        "b.c": 'void b(void) {} __asm__(".text; .space 1024");',
    }
    firmware = Firmware(folder, machine, sources, "-O2")
    firmware.link(None)
    flat = _instructions_between_marks(firmware)
    firmware.link(TREE)
    small, hit, large, inside = (
        count - plain for count, plain in zip(_instructions_between_marks(firmware), flat, strict=True)
    )
    layout, symbols = firmware.layout(), firmware.symbols()
    per_eight = (large - small) // ((layout[".ovly.OVL.B"][2] - layout[".ovly.OVL.A"][2]) // 8)
    load = small - hit - per_eight * layout[".ovly.OVL.A"][2] // 8
    is_ours = lambda name: "ovly_" in name and "_stub_" not in name and "veneer" not in name  # noqa: E731
    manager = sum(size for name, (_, size, home) in symbols.items() if is_ours(name) and home == ".text")
    manager -= symbols["ovly_fault"][1]  # the test's own
    return [hit, inside, f"{load} + {per_eight} for each 8 bytes", symbols["__ovly_stub_a"][1], manager]


def test_the_manual_gives_the_measured_costs(tmp_path_factory):
    names = {"m0": "Cortex-M0", "m4f": "Cortex-M4", "arm9": "ARM926, ARM state", "rv32": "RV32IMAC", "rv64": "RV64GC"}
    rows = [[name, *_costs(tmp_path_factory.mktemp("costs"), machine)] for machine, name in names.items()]
    table = "".join("| " + " | ".join(map(str, row)) + " |\n" for row in rows)
    assert table in MANUAL.read_text(), table
