"""What "Semihosting for AArch32 and AArch64" requires of a host."""

import pytest

from ldtool.api.boot import boot
from tests.emulator.firmware import ARM7, ARM9, M3, RV64, build, name_of, rom_board

CALL = """static intptr_t call(int number, uintptr_t a, uintptr_t b, uintptr_t c) {
    uintptr_t block[] = {a, b, c};
    return semihost(number, block);
}
"""


@pytest.mark.parametrize(("target", "trap"), [(ARM9, 0xE10F_0070), (ARM7, 0xBABC)], ids=["ARM", "Thumb"])
def test_hlt_calls_the_host_even_on_cores_that_lack_it(target, trap):
    source = f"""int main(void) {{
        static const int status = -1;
        register int r0 __asm__("r0") = 8; /* SYS_ISERROR */
        register const void *r1 __asm__("r1") = &status;
        __asm__ volatile(".inst {trap}" : "+r"(r0) : "r"(r1) : "memory");
        return 40 + r0; }}"""
    assert boot(rom_board(target), build(target, source), timeout=30).status == 41


@pytest.mark.parametrize("target", [M3, RV64], ids=name_of)
def test_the_features_file(target, tmp_path):
    source = """#define OPEN(mode) call(1, (uintptr_t)":semihosting-features", mode, 21)
    int main(void) {
        for (int mode = 2; mode < 12; mode++)
            if (OPEN(mode) != -1) return mode;
        intptr_t one = OPEN(0), other = OPEN(1);
        char bytes[8];
        if (one <= 0 || other <= 0 || one == other) return 20;
        if (call(0x0C, one, 0, 0) != 5 || call(0x09, one, 0, 0)) return 21;
        if (call(0x0A, one, 4, 0) || call(6, one, (uintptr_t)bytes, 8) != 7 || bytes[0] != 3) return 22;
        if (call(6, other, (uintptr_t)bytes, 4) || bytes[0] != 'S' || bytes[3] != 'B') return 23;
        return call(2, one, 0, 0) || call(2, one, 0, 0) != -1; }"""
    assert boot(rom_board(target), build(target, CALL + source), host_dir=tmp_path, timeout=30).status == 0
    assert not list(tmp_path.iterdir())
