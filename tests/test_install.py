"""The product as users get it: installed outside the checkout, with nothing else on PATH."""

import shutil
import sys

import pytest

from tests.tools import ROOT, run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_three_commands_work_once_installed(tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, timeout=600)
        package = next(tmp_path.glob("*.whl"))
    else:
        package = f"git+{ROOT.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "my env")
    tools = tmp_path / "my env" / "bin"
    run(tools / "python", "-m", "pip", "install", "--quiet", package, timeout=600)
    work = shutil.copytree(ROOT / "examples/hello", tmp_path / "work")
    alone = {"env": {"PATH": str(tools), "HOME": str(tmp_path)}, "cwd": work}

    run("ldtool", "link", "-T", "board.lds", "start.o", "main.o", "-o", "hello.elf", **alone)
    run("ldtool", "objcopy", "-O", "binary", "hello.elf", **alone)
    for board in ("board.yaml", "mps2-an385"):
        assert run("ldtool", "boot", board, "hello.bin", **alone).stdout == "Hello from RAM!\n"
    assert "ldtool" in run("ld.ldtool", "--version", **alone).stdout
