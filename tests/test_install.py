"""The product as users get it: installed outside the checkout, with nothing else on PATH."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.tools import ROOT, run


def wheel(folder):
    """`make test` has already built one."""
    if given := os.environ.get("LDTOOL_WHEEL"):
        return Path(given)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, timeout=900)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(("source", "state"), [("wheel", "compiled"), ("git, with no compiler", "not compiled")])
def test_three_commands_work_once_installed(tmp_path, source, state):
    package = wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "my env")
    tools = tmp_path / "my env" / "bin"
    no_compiler = os.environ | {"CC": str(tmp_path / "absent"), "LDTOOL_COMPILE": ""}
    run(tools / "python", "-m", "pip", "install", "--quiet", package, timeout=600, env=no_compiler)
    description = next(tools.parent.glob("lib/*/site-packages/ldtool-*/WHEEL")).read_text()
    assert ("Tag: py3-none-any" in description) == (state == "not compiled")
    work = shutil.copytree(ROOT / "examples/hello", tmp_path / "work")
    alone = {"env": {"PATH": str(tools), "HOME": str(tmp_path)}, "cwd": work}

    assert run("ldtool", "--version", **alone).stdout.endswith(f" ({state})\n")
    run("ldtool", "link", "-T", "board.lds", "start.o", "main.o", "-o", "hello.elf", **alone)
    assert not list(tmp_path.glob(".cache/ldtool/scripts/tables-*")), "the parser's tables come with the package"
    run("ldtool", "objcopy", "-O", "binary", "hello.elf", **alone)
    for board in ("board.yaml", "mps2-an385"):
        assert run("ldtool", "boot", board, "hello.bin", **alone).stdout == "Hello from RAM!\n"
    assert "ldtool" in run("ld.ldtool", "--version", **alone).stdout
