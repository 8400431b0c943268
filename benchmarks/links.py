"""Links of Debian's libraries, with the arguments that gcc would give the linker."""

import itertools
import os
import shlex
import shutil
import sys
from functools import cache, partial
from pathlib import Path

from benchmarks.measure import (
    ARM,
    LDTOOL,
    PROGRAMS,
    RISCV,
    VERSUS,
    Table,
    job,
    measure,
    require_same_image,
    run,
    verdict,
    versus,
)

_M3, _RV32, _RV64 = "-mcpu=cortex-m3 -mthumb", "-march=rv32imac -mabi=ilp32", "-march=rv64imac -mabi=lp64"
_NEWLIB = "--specs=rdimon.specs -Wl,--gc-sections"
_PICOLIBC = "--specs=picolibc.specs --oslib=semihost"
_ALL_OF_PICOLIBC = (
    f"{_PICOLIBC} -Wl,--no-gc-sections,--unresolved-symbols=ignore-all,-z,muldefs"
    " -Wl,--defsym=__flash_size=8M,--defsym=__ram_size=1M,--whole-archive,-lc,--no-whole-archive"
)
_PROGRAMS = {
    "hello": (ARM, "gcc", "hello.c", f"{_M3} {_NEWLIB}"),
    "hello-rv32": (RISCV, "gcc", "hello.c", f"{_RV32} {_PICOLIBC}"),
    "iostream": (ARM, "g++", "iostream.cc", f"{_M3} {_NEWLIB}"),
    "picolibc": (ARM, "gcc", "hello.c", f"{_M3} {_ALL_OF_PICOLIBC}"),
    "picolibc-rv32": (RISCV, "gcc", "hello.c", f"{_RV32} {_ALL_OF_PICOLIBC}"),
    "picolibc-rv64": (RISCV, "gcc", "hello.c", f"{_RV64} -mcmodel=medany {_ALL_OF_PICOLIBC}"),
}
_API = "import sys; from ldtool.api.link import link; link(sys.argv[1:])"


@cache
def arguments(name):
    prefix, compiler, source, flags = _PROGRAMS[name]
    command = [prefix + compiler, *flags.split(), "-fno-use-linker-plugin"]
    run(*command, "-g", "-O2", "-c", PROGRAMS / source, "-o", name + ".o")
    lines = run(*command, "-###", name + ".o").stderr.splitlines()
    return shlex.split(next(line for line in lines if "collect2" in line))[1:]


@cache
def linked(name):
    run(LDTOOL, "link", *arguments(name), "-o", name + ".elf")
    return name + ".elf"


def _against_gnu(name, ldtool=(LDTOOL, "link"), under=(), limits=()):
    prefix = _PROGRAMS[name][0]
    ours = job(*under, *ldtool, *arguments(name), "-o", "ours.elf", "-Map=ours.map")
    peer = job(*under, prefix + "ld", *arguments(name), "-o", "peer.elf", "-Map=peer.map")
    cells = versus(ours, "GNU ld", peer, *limits)
    require_same_image(prefix, "ours.elf", "peer.elf")
    return cells


def _against_lld(name):
    """lld has no default script, so it is told where newlib's heap starts, and to bear with what else is missing."""
    peer = job(
        "ld.lld-22", *arguments(name), "--target2=rel", "--defsym=__end__=end", "--noinhibit-exec", "-o", "peer.elf"
    )
    return versus(job(LDTOOL, "link", *arguments(name), "-o", "ours.elf"), "lld", peer, 2)


def _first_link(with_empty_cache):
    """Each time, picolibc's script gets a comment that makes it new."""
    words = arguments("hello-rv32")
    folders = [Path(word[2:]) for word in words if word.startswith("-L")]
    text = next(folder / "picolibc.ld" for folder in folders if (folder / "picolibc.ld").exists()).read_text()
    editions = itertools.count()

    def renew():
        Path("new.ld").write_text(f"/* {next(editions)} */\n{text}")
        if with_empty_cache:
            shutil.rmtree(os.environ["LDTOOL_CACHE"], ignore_errors=True)

    again = job(LDTOOL, "link", *["-Tnew.ld" if word == "-Tpicolibc.ld" else word for word in words], "-o", "ours.elf")
    first, second = measure(again._replace(prepare=renew), again)
    extra = (first.seconds - second.seconds) * 1000
    return [str(first), str(second), f"{extra:+.0f} ms", verdict("+120 ms", extra <= 120)]


_large = partial(_against_gnu, limits=(1.0, 2))
_on_one_core = partial(_against_gnu, under=("taskset", "--cpu-list", min(os.sched_getaffinity(0))))
_through_api = partial(_against_gnu, ldtool=(sys.executable, "-c", _API))

TABLE = Table(
    "Links",
    VERSUS,
    {
        "C++ iostream, ARM": partial(_large, "iostream"),
        "All of picolibc, ARM": partial(_large, "picolibc"),
        "All of picolibc, RV32": partial(_large, "picolibc-rv32"),
        "All of picolibc, RV64": partial(_large, "picolibc-rv64"),
        "C++ iostream, ARM, on one core": partial(_on_one_core, "iostream"),
        "All of picolibc, RV32, on one core": partial(_on_one_core, "picolibc-rv32"),
        "C++ iostream, ARM, by the Python API": partial(_through_api, "iostream"),
        "Hello world, ARM, no map": partial(_against_lld, "hello"),
        "Hello world, ARM": partial(_against_gnu, "hello"),
        "Hello world, RV32": partial(_against_gnu, "hello-rv32"),
        "Hello world, ARM, by the Python API": partial(_through_api, "hello"),
    },
)

FIRST_LINKS = Table(
    "First links",
    ("First link", "Next link", "Extra", "Limit"),
    {"A new script": partial(_first_link, False), "A new script and an empty cache": partial(_first_link, True)},
)
