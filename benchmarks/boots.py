"""The same firmware under `ldtool boot` and under QEMU, on an MPS2 board with a Cortex-M3."""

import sys
from functools import cache, partial
from pathlib import Path

from benchmarks.measure import ARM, LDTOOL, PROGRAMS, ROOT, VERSUS, Job, Table, job, run, versus

BOARD = "mps2-an385"
_COMMON = ROOT / "examples" / "common"
_QEMU = f"qemu-system-arm -M {BOARD} -display none -monitor none -serial none -nic none -semihosting"
_COUNTING = ("-icount", "shift=5,sleep=off")
_TEST_COUNT = 30
_API = f"import sys; from ldtool.api.boot import boot; sys.exit(max(boot('{BOARD}', e).status for e in sys.argv[1:]))"


@cache
def firmware(load, seed=1):
    """`load` is one of the functions of programs/loads.c."""
    Path("board.lds").write_text(
        "MEMORY { FLASH : ORIGIN = 0, LENGTH = 256K RAM : ORIGIN = 0x20000000, LENGTH = 64K }\nINCLUDE sections.lds\n"
    )
    flags = f"-mcpu=cortex-m3 -mthumb -O2 -g -ffreestanding -nostdlib -DLOAD={load} -DSEED={seed} -Tboard.lds"
    sources = PROGRAMS / "loads.c", _COMMON / "cortex_m_start.c"
    run(ARM + "gcc", "-I", _COMMON, "-L", _COMMON, *flags.split(), *sources, "-o", f"{load}{seed}.elf")
    return f"{load}{seed}.elf"


def _qemu(images, *options):
    return Job([[*_QEMU.split(), *options, "-kernel", image] for image in images])


def _tests(count, limit=None, ldtool=(LDTOOL, "boot", BOARD)):
    images = [firmware("short_test", seed) for seed in range(1, count + 1)]
    return versus(job(*ldtool, *images), "QEMU", _qemu(images), limit)


def _in_simulated_time(load, limit=None):
    image = firmware(load)
    return versus(job(LDTOOL, "boot", BOARD, image), "QEMU `-icount`", _qemu([image], *_COUNTING), limit)


TABLE = Table(
    "Boots",
    VERSUS,
    {
        f"{_TEST_COUNT} short tests": partial(_tests, _TEST_COUNT, 0.2),
        f"{_TEST_COUNT} short tests, by the Python API": partial(
            _tests, _TEST_COUNT, None, (sys.executable, "-c", _API)
        ),
        "One short test": partial(_tests, 1, 2.5),
        "10 s of a spinning idle loop under a 1 kHz tick": partial(_in_simulated_time, "spin", 0.5),
        "60 s asleep between 1 kHz ticks": partial(_in_simulated_time, "sleep", 1.0),
        "Computation, no timer": partial(_in_simulated_time, "compute", 1.5),
        "Computation under a 1 kHz tick": partial(_in_simulated_time, "compute_under_tick"),
        "40,000 exceptions (SVC and PendSV)": partial(_in_simulated_time, "switch_often"),
    },
)
