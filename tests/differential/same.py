"""What "the same as GNU ld" means: both fail, or both succeed with the same loadable bytes, allocated sections,
entry point, global symbols and source lines. Only binutils reads the results.

A build id hashes the whole file, so its place and size are compared, not its value.
"""

import re
import shlex
import tempfile
from functools import partial
from pathlib import Path

from tests.tools import LDTOOL, run

_run = partial(run, check=False)

SECTION_ROW = re.compile(r"^ *\d+ (\S+) +(\w+) +(\w+) +(\w+) +\w+ +\S+ +(.*)$", re.M)
BUILD_ID = re.compile(rb"(\x04\0\0\0(.)\0\0\0\x03\0\0\0GNU\0)", re.S)


def blank_build_id(elf: Path) -> None:
    data = bytearray(elf.read_bytes())
    if note := BUILD_ID.search(data):
        size = note[2][0]
        data[note.end() : note.end() + size] = bytes(size)
        elf.write_bytes(data)


def describe(prefix: str, elf: Path) -> dict[str, list[str]]:
    """What a firmware engineer can observe of a linked file, as comparable lines."""
    blank_build_id(elf)
    headers = _run(prefix + "objdump", "-fhw", elf).stdout
    sections = [
        f"{name} size {size} vma {vma}" + (f" lma {lma}" if "LOAD" in flags else "")
        for name, size, vma, lma, flags in SECTION_ROW.findall(headers)
        if "ALLOC" in flags and int(size, 16)
    ]
    records = elf.with_suffix(".srec")
    _run(prefix + "objcopy", "-O", "srec", "--srec-forceS3", elf, records)
    symbols = [row.split() for row in _run(prefix + "nm", "-g", "--defined-only", elf).stdout.splitlines()]
    code = sorted({row[0] for row in symbols if row[1] == "T"})[:200]
    return {
        "sections": sections,
        "bytes": [row for row in records.read_text().split() if row.startswith("S3")] if records.exists() else [],
        "entry": re.findall(r"start address \w+", headers),
        "symbols": sorted(f"{row[-1]} = {row[0]}" for row in symbols),
        "source lines": _run(prefix + "addr2line", "-e", elf, *code).stdout.splitlines() if code else [],
    }


def compare(prefix: str, ours: Path, theirs: Path) -> list[str]:
    """The first difference of each kind between two linked files."""
    found = []
    expected = describe(prefix, theirs)
    for kind, got in describe(prefix, ours).items():
        want = expected[kind]
        if got != want:
            extra = next((row for row in got if row not in want), "-")
            missing = next((row for row in want if row not in got), "-")
            found.append(f"{kind}: ldtool has [{extra}], GNU ld has [{missing}]")
    return found


def differences(prefix, arguments, cwd, must_link=False):
    """Links with both. `must_link` guards a test against passing only because its input is broken."""
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ldtool.elf"), Path(folder, "gnu.elf")
        gnu = _run(prefix + "ld", *arguments, "-o", theirs, cwd=cwd)
        mine = _run(LDTOOL, "link", *arguments, "-o", ours, cwd=cwd)
        if "Traceback" in mine.stderr:
            return ["ldtool crashed: " + mine.stderr.strip()[-600:]]
        if gnu.returncode and mine.returncode:
            return ["both refuse: " + gnu.stderr.strip()[:300]] if must_link else []
        if gnu.returncode:
            return ["only GNU ld refuses: " + gnu.stderr.strip()[:300]]
        if mine.returncode:
            return ["only ldtool refuses: " + mine.stderr.strip()[:300]]
        return compare(prefix, ours, theirs)


def link_arguments(prefix, driver_arguments, cwd):
    """What gcc would pass to ld for these arguments, less the output's name."""
    commands = run(prefix + "gcc", "-###", *driver_arguments, cwd=cwd).stderr.splitlines()
    words = shlex.split(next(line for line in commands if "collect2" in line))[1:]
    if "-o" in words:
        del words[words.index("-o") : words.index("-o") + 2]
    return words
