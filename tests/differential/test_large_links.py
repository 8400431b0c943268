"""The paths that only large links take: a second process, and indexes in place of searches."""

import contextlib
from pathlib import Path

import pytest

from benchmarks import links, scaling
from ldtool.api.link import link
from tests.differential.same import differences
from tests.tools import ARM, LDTOOL, RISCV, assemble, run

_ALWAYS_FORKING = """
import os
from ldtool.cli.main import main
from ldtool.link import second_process
second_process._has_idle_core = lambda: True
os.register_at_fork(after_in_parent=lambda: print("forked"))
main("link")
"""


def _link_with_an_idle_core(*arguments, **options):
    """The other tests keep every core busy, and then the command itself would not fork."""
    return run(Path(LDTOOL).with_name("python"), "-c", _ALWAYS_FORKING, *arguments, **options)


@pytest.mark.parametrize("name", scaling.CASES)
def test_each_scaling_case_matches_gnu_ld(tmp_path, name):
    case, _ = scaling.CASES[name]
    with contextlib.chdir(tmp_path):
        arguments = case(150)
    assert differences(RISCV if "RISC-V" in name else ARM, arguments, tmp_path) == []


@pytest.mark.parametrize("address", ["0x8000", "0x08000000", "0x11a47000", "0xc0000000"])
@pytest.mark.parametrize(
    ("cpu", "code"),
    [
        ("cortex-m3", ".thumb\nbl absent\nb.w absent\nbeq.w absent"),
        ("arm7tdmi", ".thumb\nbl absent\n.align\n.arm\nbl absent\nb absent"),
        ("cortex-a7", ".thumb\nbl absent\nblx absent\n.arm\nbl absent\nblx absent"),
    ],
)
def test_calls_that_a_whole_library_leaves_unresolved(tmp_path, address, cpu, code):
    assemble(tmp_path / "a.o", f".globl _start\n_start:\n{code}", cpu)
    assert differences(ARM, ["a.o", f"-Ttext={address}", "--unresolved-symbols=ignore-all"], tmp_path) == []


@pytest.mark.parametrize("program", ["iostream", "picolibc-rv32"])
def test_a_second_process_changes_nothing(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    arguments = [*links.arguments(program), "-Map=a.map", "--cref"]
    assert "forked" in _link_with_an_idle_core(*arguments).stdout
    shared = [(tmp_path / name).read_bytes() for name in ("a.out", "a.map")]
    link(arguments)  # which never forks
    assert [(tmp_path / name).read_bytes() for name in ("a.out", "a.map")] == shared


def test_a_map_that_cannot_be_written_is_reported_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = _link_with_an_idle_core(*links.arguments("picolibc"), "-Map=absent/a.map", check=False)
    assert (result.returncode, result.stderr.count("cannot write absent/a.map")) == (1, 1)
    assert not (tmp_path / "a.out").exists()
