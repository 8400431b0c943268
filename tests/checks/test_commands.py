"""`ldtool check`, and the options that govern findings."""

import random
import re

import pytest

from ldtool.api.check import check
from ldtool.check_names import SUMMARIES
from ldtool.elf.file import ElfFile
from tests.faults.further import FURTHER
from tests.faults.runner import Case, board_of, build, command
from tests.faults.variants import CPUS, STACK, variant
from tests.tools import ROOT, run

# What an ELF file shows by itself, and what it shows with a board.
WITHOUT_A_BOARD = {
    "cpu-fpu-off": "fpu-off",
    "ctor-never-run": "constructors-not-run",
    "data-copy-length-in-bytes": "data-overwritten",
    "data-end-unaligned": "range-misaligned",
    "data-etext-before-exidx": "data-wrong-source",
    "data-lma-unaligned-arm9": "range-misaligned",
    "ramfunc-not-copied": "data-not-copied",
    "rv-entry-not-first": "entry-not-first",
    "rv-gp-never-set": "gp-not-set",
    "rv-mtvec-unaligned": "vector-base-misaligned",
    "stack-misaligned": "stack-misaligned",
    "vector-collected": "vector-table-missing",
    "vector-no-thumb-bit": "vector-not-thumb",
    "vector-not-first": "vector-table-misplaced",
}
WITH_A_BOARD = {
    "abi-m3-object-on-m0": "wrong-core",
    "bss-never-zeroed": "bss-not-zeroed",
    "data-writable-in-flash": "writable-in-rom",
    "image-flash-overflow-hidden": "image-too-large",
    "image-ram-section-loadable": "stored-in-ram",
}


def linked_by(linker, twin, folder):
    run(linker, *build(twin, folder), "-o", "fw.elf", cwd=folder)
    return folder / "fw.elf"


@pytest.mark.parametrize("name", WITHOUT_A_BOARD | WITH_A_BOARD)
def test_gnu_lds_output(name, tmp_path):
    case = Case.read(name)
    good, bad = (linked_by(case.prefix + "ld", case.twin(which), tmp_path / which) for which in ("good", "bad"))
    board = str(board_of(case))
    assert check(good) == check(good, board) == []
    found = check(bad, board if name in WITH_A_BOARD else None)
    assert [finding.name for finding in found] == [(WITHOUT_A_BOARD | WITH_A_BOARD)[name]]


@pytest.mark.parametrize("name", ["data-never-copied", "vector-handler-not-thumb", "stack-misaligned-rv32"])
def test_llds_output(name, tmp_path):
    case = FURTHER[name]
    good, bad = (linked_by("ld.lld-22", case.twin(which), tmp_path / which) for which in ("good", "bad"))
    assert check(good) == []
    assert [finding.name for finding in check(bad)] == case.config["names"][:1]


@pytest.mark.parametrize(
    ("edits", "board", "words"),
    [
        ({"ORIGIN = 0x00000000": "ORIGIN = 0x08000000"}, "cortex-m3", "[outside-memory]"),
        ({"LENGTH = 64K": "LENGTH = 128K"}, "cortex-m3", "[stack-outside-ram]: the stack grows down from _estack"),
        ({}, "cortex-m0", "Thumb-2 instructions, but"),
        ({}, "rv32", "is built for a Cortex-M"),
    ],
)
def test_against_a_board(edits, board, words, tmp_path):
    arguments = build(variant(script=edits), tmp_path)
    path = board_of(Case({"cpu": board}, {}))
    assert command(tmp_path, "link", *arguments, "-o", "fw.elf").stderr == ""
    assert words in command(tmp_path, "check", "fw.elf", "--board", path).stderr
    assert words in command(tmp_path, "link", *arguments, "--board", path).stderr


@pytest.fixture
def misaligned(tmp_path):
    return [*build(variant(script={STACK: STACK[:-1] + " - 4;"}), tmp_path), "-o", "fw.elf"]


def test_findings_neither_fail_a_link_nor_change_it(misaligned, tmp_path):
    warned = command(tmp_path, "link", *misaligned, "--fatal-warnings")
    assert (warned.returncode, warned.stderr[:25]) == (0, "warning[stack-misaligned]")
    image = (tmp_path / "fw.elf").read_bytes()
    for name in "stack-misaligned", "all", "fpu-off,stack-misaligned":
        silenced = command(tmp_path, "link", *misaligned, "--strict", "--silence", name)
        assert (silenced.returncode, silenced.stderr) == (0, "")
        assert (tmp_path / "fw.elf").read_bytes() == image


def test_strict(misaligned, tmp_path):
    failed = command(tmp_path, "link", *misaligned, "--strict")
    assert (failed.returncode, failed.stderr[:23]) == (1, "error[stack-misaligned]")
    assert not (tmp_path / "fw.elf").exists()
    command(tmp_path, "link", *misaligned)
    assert command(tmp_path, "check", "fw.elf").returncode == 0
    assert command(tmp_path, "check", "fw.elf", "--strict").returncode == 1
    assert command(tmp_path, "check", "fw.elf", "--strict", "--silence", "stack-misaligned").returncode == 0


def test_objcopy_takes_the_same_options(tmp_path):
    twin = Case.read("image-objcopy-drops-section").twin("bad")
    command(tmp_path, "link", *build(twin, tmp_path), "-o", "fw.elf")
    objcopy = ["objcopy", "-O", "binary", *twin.config["objcopy"], "fw.elf", "--strict"]
    failed = command(tmp_path, *objcopy)
    assert (failed.returncode, failed.stderr[:23]) == (1, "error[section-left-out]")
    assert not (tmp_path / "fw.bin").exists()
    assert command(tmp_path, *objcopy, "--silence", "section-left-out").stderr == ""
    assert (tmp_path / "fw.bin").exists()


def test_an_unknown_name_is_refused(misaligned, tmp_path):
    command(tmp_path, "link", *misaligned)
    for arguments in ["link", *misaligned], ["check", "fw.elf"], ["objcopy", "-O", "ihex", "fw.elf"]:
        result = command(tmp_path, *arguments, "--silence", "stack-misalined")
        assert (result.returncode, "did you mean stack-misaligned?" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("file", "words"), [("main.o", "is an object"), ("cm.lds", "not an ELF"), ("no.elf", "no.elf")]
)
def test_what_cannot_be_checked_is_refused(file, words, misaligned, tmp_path):
    result = command(tmp_path, "check", file)
    assert (result.returncode, words in result.stderr) == (1, True)


def test_every_name_is_registered_and_documented():
    sources = "".join(path.read_text() for path in (ROOT / "ldtool").rglob("*.py"))
    assert set(re.findall(r'(?:\b|_)warning\(\s*"([a-z0-9-]+)",', sources)) <= set(SUMMARIES)
    assert set(re.findall(r"^\| `(\w[\w-]+)` \|", (ROOT / "docs/checks.md").read_text(), re.M)) == set(SUMMARIES)


@pytest.mark.parametrize("cpu", CPUS)
def test_any_bytes_can_be_followed(cpu, tmp_path):
    command(tmp_path, "link", *build(variant(cpu=cpu), tmp_path), "--strip-debug", "-o", "fw.elf")
    elf = ElfFile.read(str(tmp_path / "fw.elf"))
    text = next(section.header for section in elf.sections() if section.name == ".text")
    chance = random.Random(cpu)
    for count in [1, 3, 10, 100] * 40:
        data = bytearray(elf.data)
        for _ in range(count):
            data[text.offset + chance.randrange(text.size)] = chance.randrange(256)
        (tmp_path / "odd.elf").write_bytes(data)
        assert {finding.name for finding in check(tmp_path / "odd.elf")} <= set(SUMMARIES)
