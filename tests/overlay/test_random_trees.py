"""Random call graphs over random trees print what GNU ld's flat link prints."""

import os
from random import Random

import pytest

from tests.overlay.machines import MACHINES, Firmware
from tests.overlay.random_programs import random_plan, random_program

FIRST_SEED = int(os.environ.get("OVERLAY_SEED", "0"))
FLAGS = ["-O2 -ffunction-sections -g", "-Os", "-Os -ffunction-sections -fPIC", "-O1 -funwind-tables"]
CASES = [(machine, seed) for seed in range(2) for machine in (("m0", "m4f", "arm9", "rv32") if seed else MACHINES)]

# It stands for a driver that is free to change every register that the calling convention allows.
LOADER = r"""
#include "ovly.h"
void ovly_copy(void *run, const void *stored, size_t size) {
    for (size_t at = 0; at < size; at++) ((volatile char *)run)[at] = ((const char *)stored)[at];
#ifdef __ARM_FP
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7\nvmov d\\n, %0, %0\n.endr" : : "r"(size));
#elif defined __riscv_flen
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7\nfmv.w.x fa\\n, %0\n.endr" : : "r"(size));
#endif
}
"""


@pytest.mark.parametrize(("machine", "seed"), CASES)
def test_same_output_as_the_flat_link(tmp_path, machine, seed):
    seed += FIRST_SEED
    random, flags = Random(f"{machine} {seed}"), FLAGS[(seed + list(MACHINES).index(machine)) % len(FLAGS)]
    firmware = Firmware(tmp_path, machine, random_program(random), flags)
    firmware.link(None)
    status, expected = firmware.qemu()
    assert (status, len(set(expected.split()))) == (0, 21)
    for trial in range(2):
        if trial:
            firmware.compile({"loader.c": LOADER}, "-O1")
        firmware.link(random_plan(random, "-ffunction-sections" in flags), *["-Wl,--gc-sections"] * trial)
        assert len(firmware.stubs()) > 5
        assert firmware.qemu() == (0, expected)
    if firmware.machine.board:
        result = firmware.boot()
        assert (result.returncode, result.stdout, result.stderr) == (0, expected, "")
