"""Whatever is done to an input, the outcome is a result or an error of ours."""

import random
from pathlib import Path

import pytest

from tests.objcopy.programs import assemble, command, firmware

GROUPED = '.section .text.f,"axG",%progbits,f,comdat\n.global f\nf: .word far, near\n.data\nnear: .word f\n'
USES = [
    "objcopy -O binary bad out",
    "objcopy -O ihex -j .text -j .data bad out",
    "objcopy -O uf2 bad out",
    "objcopy --strip-unneeded -R .rodata bad out.elf",
    "objcopy --change-addresses 16 bad out.elf",
    "info bad",
    "diff good bad",
]


def damage(data, choose):
    data = bytearray(data)
    if choose.random() < 0.1:
        return data[: choose.randrange(len(data))]
    for _ in range(choose.randint(1, 4)):
        # An ELF file's tables are at its two ends.
        place = choose.choice([choose.randrange(min(200, len(data))), -choose.randrange(min(900, len(data)))])
        data[place] = choose.choice([0, 1, 2, 0xFF, 0x80, ord("0"), ord("\n"), choose.randrange(256)])
    return data


@pytest.mark.parametrize("kind", ["arm", "rv64", "object", "ihex", "srec", "verilog", "uf2"])
def test_damage(kind, rounds=40):
    if kind == "object":
        assemble("good", GROUPED)
    elif kind in ("arm", "rv64"):
        firmware("good.elf", machine=kind).rename("good")
    else:
        command("objcopy", "-O", kind, firmware("a.elf"), "good")
    choose = random.Random(kind)
    for _ in range(rounds):
        Path("bad").write_bytes(damage(Path("good").read_bytes(), choose))
        for use in USES:
            outcome = command(*use.split(), check=False)
            assert outcome.status == 0 or outcome.stderr.startswith("error: ") or " differ in " in outcome.stdout
