"""The corners of --host-dir. tests/emulator/test_semihosting.py reaches the same guards from firmware."""

import ntpath
import os

import pytest

from ldtool.emulator import console, host_files
from ldtool.emulator.host_files import HostFiles


@pytest.fixture
def host(tmp_path):
    folder = tmp_path / "tree/host"
    folder.mkdir(parents=True)
    (folder.parent / "kept").write_text("kept")
    (folder / "own").write_text("own")
    for name, target in {"link": "../kept", "dangling": "../new", "up": "..", "loop": "loop"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    return folder


@pytest.mark.parametrize(
    "name",
    [
        *("../kept", "{}/kept", "link", "dangling", "up/kept", "up/new", "none/../../kept", "own/../../kept"),
        *("loop/../link", "loop/../dangling", "loop/../up/kept", "loop/../up/new", "loop/../loop/../link"),
        *("", ".", "..", "pipe", "own\0", "./" * 3000 + "own"),
    ],
    ids=lambda name: ascii(name[:30]),
)
def test_no_operation_leaves_the_folder(host, name):
    files, name = HostFiles(str(host)), name.format(host.parent).encode()
    attempts = [lambda mode=mode: files.open(name, mode) for mode in ("rb", "wb", "a+b")]
    attempts += [lambda: files.remove(name), lambda: files.rename(name, b"b"), lambda: files.rename(b"own", name)]
    for attempt in attempts:
        with pytest.raises(OSError):
            attempt()
    assert sorted(os.listdir(host.parent)) == ["host", "kept"] and (host.parent / "kept").read_text() == "kept"
    assert (host / "own").read_text() == "own"


@pytest.mark.parametrize("name", [r"..\kept", r"\kept", r"D:kept", r"C:\host-too\a", r"\\server\share\a", r"\\.\COM1"])
def test_windows_paths(host, name, monkeypatch):
    resolved = []

    class Windows:
        class path:
            join, splitdrive = ntpath.join, ntpath.splitdrive
            isdir = isfile = bool

            @staticmethod
            def realpath(path):
                resolved.append(path)
                return ntpath.normpath(path)

    monkeypatch.setattr(host_files, "os", Windows)
    with pytest.raises(PermissionError):
        HostFiles(r"C:\host").open(name.encode(), "rb")
    assert all(path.startswith("C:") for path in resolved)


def test_holes_count_as_written(host, monkeypatch):
    monkeypatch.setattr(host_files, "MAX_BYTES_WRITTEN", 10_000)
    files = HostFiles(str(host))
    with files.open(b"a", "wb") as first, files.open(b"b", "wb") as second:
        first.seek(6000), second.seek(6000)
        assert files.write(first, b"x") == 1
        with pytest.raises(OSError, match="too much"):
            files.write(second, b"x")


def test_new_files_are_counted_even_if_they_are_removed(host):
    files = HostFiles(str(host))
    with pytest.raises(OSError, match="too many files"):
        for _ in range(host_files.MAX_FILES_CREATED + 1):
            files.open(b"a", "wb").close()
            files.remove(b"a")


def test_only_the_end_of_long_output_is_kept():
    captured = console.Console()
    for number in range(100):
        captured.write(bytes([number]) * (1 << 20))
    assert len(captured.output) <= console.MAX_CAPTURED and captured.output[-1] == 99
