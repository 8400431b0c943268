"""The same inputs give the same bytes: in any folder, locale, time zone and hash seed, and without Linux."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.fuzz.samples import IMAGES, MACHINES, OVERLAY_OBJECTS, objects_of
from tests.tools import run

REPORTS = "--cref --print-memory-usage --print-gc-sections --why-live main -Map {0}.map --dependency-file {0}.d -o {0}"
LINKS = [
    *(f"-T {name}.lds {objects_of(name)} --gc-sections --build-id --eh-frame-hdr" for name in MACHINES),
    *(f"-r {objects_of(name)}" for name in ("m3", "rv64")),
    f"-T arm9.lds {objects_of('arm9')} -pie --no-dynamic-linker -q --hash-style=both",
    f"-T overlays.lds {OVERLAY_OBJECTS} --overlays plan.ovl",
    f"-c board.cfg {objects_of('m3')} --unresolved-symbols=ignore-all",
    "-T größe.lds m3-start.o 库.a m3-extra.o --compress-debug-sections=zlib",
    "-T m3.lds m3-extra.o m3-extra.o mod1.o mod2.o mod7.o",  # which fails, in several ways
]
LINES = [
    *(f"link {words} {REPORTS.format(n)} --map={n}.{('json', 'html', 'txt')[n % 3]}" for n, words in enumerate(LINKS)),
    *(f"objcopy -O {name} m3.elf é-{path}" for name, path in IMAGES.items()),
    "objcopy --strip-unneeded --add-section .x=plan.ovl rv32.elf stripped.elf",
    "objcopy -I binary -O elf32-littlearm größe.lds data.o",
    "objcopy --info --pure --impure --debugging m3.elf",
    "merge app.hex plan.ovl@0x100 -o merged.srec",
    *(f"map m3-overlays.elf --board stm32f103 {form}" for form in ("", "--text", "--json", "--html")),
    f"script --board stm32f407 {objects_of('m3')}",
    "check m3.elf --board microbit",
    "diff m3.elf m3-overlays.elf",
    "info m3.elf é-app.uf2",
    "boot stm32f103 m3-overlays.elf --trace",
    "boot stm32f103 app.bin --run-for 1ms",
]
# One process runs every line, through the real `main`. Its first argument prepares the surroundings.
DRIVER = """
import os, sys
exec(sys.argv[1])
from ldtool.cli import main
run_one = main.run
def run_all(lines):
    for line in lines[1:]:
        print(line, run_one(line.split()), flush=True)
    return 0
main.run = run_all
main.main()
"""
SHUFFLED_HEAP = """
import random
litter = [bytes(random.randrange(400)) for _ in range(200_000)]
random.shuffle(litter)
del litter[::2]
"""
NOT_LINUX = """
import ctypes, mmap, signal, _signal
for name in "fork sched_getaffinity tcgetpgrp getpgrp symlink fchmod uname".split():
    delattr(os, name)
del signal.SIGHUP, _signal.SIGHUP
sys.modules.update(termios=None, fcntl=None, resource=None, pwd=None)
sys.stdout.reconfigure(encoding="cp1252", newline="\\r\\n")
sys.stderr.reconfigure(encoding="cp437", newline="\\r\\n")
def refuse(event, arguments):
    maps_a_file = event == "mmap.__new__" and arguments[0] >= 0
    if maps_a_file or (event == "ctypes.dlopen" and arguments[0] == "libstdc++.so.6"):
        raise OSError(19, "not on this system")
sys.addaudithook(refuse)
"""
OLD_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "TZ": "Asia/Kathmandu", "COLUMNS": "40"}
SURROUNDINGS = {
    "another folder, locale, time zone and seed": (SHUFFLED_HEAP, {**OLD_LOCALE, "PYTHONHASHSEED": "2"}),
    "another allocator and an unusable cache": ("", {"PYTHONMALLOC": "malloc", "LDTOOL_CACHE": os.devnull}),
    "not Linux": (NOT_LINUX, {"PYTHONHASHSEED": "3"}),
}


def outcome(sample_folder, folder, preparation, environment):
    shutil.copytree(sample_folder, folder)
    shutil.copy(folder / "m3.lds", folder / "größe.lds")
    (folder / "large").write_bytes(bytes(1 << 20))  # so that the archive is mapped
    run("arm-none-eabi-ar", "rcsD", "库.a", "m3-library.o", "large", cwd=folder)
    script = '"$@" > printed 2> messages'
    words = ["sh", "-c", script, "sh", sys.executable, "-c", DRIVER, preparation, *LINES]
    run(*words, cwd=folder, env=os.environ | environment, check=False)
    assert b"Traceback" not in (messages := (folder / "messages").read_bytes()), messages.decode()
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture(scope="module")
def usual(sample_folder, tmp_path_factory):
    files = outcome(sample_folder, tmp_path_factory.mktemp("usual") / "a", "", {"PYTHONHASHSEED": "1", "TZ": "UTC"})
    assert all(str(number) in files for number in range(len(LINKS) - 1)), files["messages"].decode()
    return files


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_every_output_is_the_same(name, usual, sample_folder, tmp_path):
    files = outcome(sample_folder, tmp_path / f"{name} ü", *SURROUNDINGS[name])
    for path in sorted({*usual, *files}):
        assert files[path].splitlines(keepends=True) == usual[path].splitlines(keepends=True), path
