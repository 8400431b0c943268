"""The same firmware prints and exits the same under ldtool and under QEMU."""

import pytest

from ldtool.api.boot import boot
from tests.emulator import firmware
from tests.emulator.firmware import ARM9, M0, M3, M4, M7, M33, RV32, RV64, build, build_with_library, name_of


def check_same(target, elf, status, last_words, input=""):
    result = boot(target.board or firmware.rom_board(target), elf, input=input, timeout=60)
    assert (result.status, result.output) == firmware.qemu(target, elf, input)
    assert (result.status, result.findings) == (status, ())
    assert last_words in result.output


@pytest.mark.parametrize("target", [M0, M3, M4, M7, M33], ids=name_of)
def test_nesting_and_masking(target):
    check_same(target, build(target, "nesting.c"), 0, "SysTick")


@pytest.mark.parametrize("target", [M0, M3, M4, M7, M33], ids=name_of)
def test_preemption_and_fp_context(target):
    check_same(target, build(target, "threads.c"), 0, "pre-empted often 0x00000001")


@pytest.mark.parametrize("target", [M3, M4, M7], ids=name_of)
def test_faults_reach_the_firmware(target):
    check_same(target, build(target, "faults.c"), 0, "BFAR 0x70000124")


@pytest.mark.parametrize(
    ("target", "program", "status", "last_words"),
    [
        (M3, "cmsdk.c", 0, "bit-band 0x80020001"),
        (M0, "nrf51.c", 0, "flash 0x12045678"),
        (ARM9, "arm_modes.c", 0, "received 0x00616263"),
        (RV32, "riscv_traps.c", 5, "vectored 0x00000003"),
        (RV64, "riscv_traps.c", 5, "vectored 0x00000003"),
    ],
    ids=name_of,
)
def test_boards_and_their_interrupts(target, program, status, last_words):
    check_same(target, build(target, program), status, last_words, input="abc")


@pytest.mark.parametrize("target", [M0, M4, ARM9, RV32, RV64], ids=name_of)
def test_picolibc(target):
    check_same(target, build_with_library(target, "picolibc", "library.c"), 7, "42 0 2.500\n")


@pytest.mark.parametrize("flags", ["-marm", "-mthumb"])
def test_newlib_on_classic_arm(flags):
    check_same(ARM9, build_with_library(ARM9, "newlib", "library.c", flags), 7, "42 0 2.500\n")


def test_newlib_on_cortex_m():
    source = (firmware.PROGRAMS / "library.c").read_text()
    source += 'void _start(void); __attribute__((section(".vectors"))) void *table[] = {(void *)0x20001000, _start};'
    check_same(M3, build_with_library(M3, "newlib", source, "-Wl,--section-start=.vectors=0"), 7, "42 0 2.500\n")
