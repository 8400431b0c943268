import os
import shutil
from pathlib import Path

import pytest

from tests.tools import ARM, LDTOOL, ROOT, ldtool, run

EXAMPLES = ROOT / "examples"
ENVIRONMENT = {"PATH": f"{Path(LDTOOL).parent}{os.pathsep}{os.environ['PATH']}"}


def make(example, *arguments):
    return run("make", "-C", EXAMPLES / example, *arguments, env=os.environ | ENVIRONMENT, timeout=300)


@pytest.mark.parametrize("example", sorted(path.parent.name for path in EXAMPLES.glob("*/Makefile")))
def test_example_runs(tmp_path, example):
    make(example, "run", f"BUILD={tmp_path}")
    assert list(tmp_path.iterdir())


def test_demo_needs_no_compiler_and_shows_both_addresses(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for tool in ("make", "mkdir"):
        (tools / tool).symlink_to(shutil.which(tool))
    (tools / "ldtool").symlink_to(LDTOOL)
    said = run("make", "-C", EXAMPLES / "hello", f"BUILD={tmp_path}", env=os.environ | {"PATH": str(tools)})
    assert "stored here, runs at 0x20000000" in said.stdout
    assert "Hello from RAM!\n" in said.stdout
    assert said.stderr == ""


def test_checked_in_objects_match_their_sources(tmp_path):
    make("hello", "objects", f"OBJECTS={tmp_path}")
    for name in ("start.o", "main.o"):
        assert (tmp_path / name).read_bytes() == (EXAMPLES / "hello" / name).read_bytes()


@pytest.mark.parametrize(
    ("script", "options", "a_at", "b_at", "size"),
    [
        ("1-no-load-address", [], 0, 0x100, 0x300),
        ("2-load-at-zero", [], 0, 0x100, 0x300),
        ("2-load-at-zero", ["--orphan-lma=vma"], 0, 0x30000100, 0x30000300),
        ("3-two-load-addresses", [], 0x20000000, 0, 0x20000100),
        ("4-one-section", [], 0, 0x100, 0x300),
    ],
)
def test_worked_load_addresses(tmp_path, script, options, a_at, b_at, size):
    make("load-addresses", f"BUILD={tmp_path}", tmp_path / "a.o", tmp_path / "b.o")
    assert run(ARM + "objdump", "-h", tmp_path / "a.o").stdout.count("2**") == 1  # only .text
    shutil.copy(EXAMPLES / "load-addresses" / f"{script}.lds", tmp_path / "test.lds")
    ldtool("link", "-Ttest.lds", *options, "a.o", "b.o", cwd=tmp_path)
    ldtool("objcopy", "-O", "binary", "a.out", cwd=tmp_path)
    image = tmp_path / "a.bin"
    assert image.stat().st_size == size
    assert image.stat().st_blocks * 512 <= 1 << 20
    with image.open("rb") as file:
        for position, contents in ((a_at, b"\xaa" * 256), (b_at, b"\xbb" * 512)):
            file.seek(position)
            assert file.read(len(contents)) == contents
