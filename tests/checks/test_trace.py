"""The trace finds exactly what start-up copies and clears, however that is written, and at a cost that has a bound."""

import pytest

from ldtool.checks.program import Program
from ldtool.checks.start_up import StartUp
from ldtool.elf.file import ElfFile
from tests.checks.test_silence import STYLES
from tests.faults.runner import try_twin
from tests.faults.variants import CPUS, variant

_LARGE = "volatile int table[5000] = {1}, counts[9000]; int main(void) { return table[0] + counts[0]; }"
PROGRAMS = {
    **{name: case for name, case in STYLES.items() if name.startswith((*CPUS, "memcpy", "bytes", "copy-tables"))},
    **{name: STYLES[name] for name in ("unrolled", "no-literal-pools", "waits-for-a-device")},
    **{f"large-{cpu}": variant(cpu=cpu, main=_LARGE) for cpu in ("cortex-m3", "arm926", "rv64")},
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_start_up_does(name, tmp_path):
    try_twin(PROGRAMS[name], "good", tmp_path, ("link",))
    program = Program(ElfFile.read(str(tmp_path / "good/fw.elf")), None)
    start = StartUp(program)
    value = {symbol.name: symbol.value for symbol in program.symbols}
    assert start.trace.stack_top == value["_estack"]
    copies = [(run.source, run.start, run.end) for run in start.copies]
    assert (value["_sidata"], value["_sdata"], value["_edata"]) in copies
    assert (value["_sbss"], value["_ebss"]) in [(run.start, run.end) for run in start.clears]
    assert start.trace.steps < 1000
