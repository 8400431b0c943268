import os
import sys

import pytest

from ldtool.api.ld_dir import ld_dir
from tests.tools import ARM, RISCV, ldtool, run


def linker_of(tools, folder, *flags):
    return run(tools + "gcc", f"-B{folder}", *flags, "-Wl,--version").stdout.splitlines()[0]


@pytest.mark.parametrize("tools", [ARM, RISCV])
@pytest.mark.parametrize("flags", [[], ["-flto"], ["-fuse-ld=bfd"]])
def test_gcc_runs_ldtool(tools, flags):
    assert "ldtool" in linker_of(tools, ldtool("ld-dir").stdout.rstrip("\n"), *flags)


def test_each_installation_has_its_own_folder_even_with_spaces(tmp_path, monkeypatch):
    usual = ld_dir()
    prefix = tmp_path / "my 'tools' é"
    prefix.symlink_to(sys.prefix)
    monkeypatch.setattr(sys, "executable", str(prefix / os.path.relpath(sys.executable, sys.prefix)))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "with space"))
    assert os.path.basename(ld_dir()) != os.path.basename(usual)
    assert "ldtool" in linker_of(ARM, ld_dir())


def test_an_installation_that_cannot_be_written_uses_the_cache_or_a_temporary_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "file"))
    assert ld_dir().startswith(os.environ["LDTOOL_CACHE"])
    monkeypatch.setenv("LDTOOL_CACHE", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert "ldtool" in linker_of(ARM, ld_dir())


def test_a_damaged_ld_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with open(os.path.join(ld_dir(), "ld"), "w") as file:
        file.write("damaged")
    assert "ldtool" in linker_of(ARM, ld_dir())
