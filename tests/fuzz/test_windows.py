"""What ldtool does differently on Windows, against stand-ins for that system."""

import ctypes
import os
import shutil
import sys
from types import SimpleNamespace

import pytest

from ldtool.cli import streams
from ldtool.emulator import console
from ldtool.link.search import map_file
from tests.objcopy.programs import command, refusal


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    return monkeypatch


def test_files_with_no_numbers_are_told_apart_by_name(monkeypatch):
    shutil.copy("m3.elf", "old.elf")
    stat = os.stat
    monkeypatch.setattr(os, "stat", lambda *a, **k: os.stat_result((stat(*a, **k)[0], 0, *stat(*a, **k)[2:])))
    command("map", "m3.elf", "-o", "old.elf")
    command("link", "m3-library.o", "-o", "old.elf")
    assert "would replace the input" in refusal("map", "m3.elf", "-o", "./m3.elf")
    assert "would replace the input" in refusal("link", "m3-library.o", "-e0", "-o", "./m3-library.o")


def test_no_input_is_left_locked_by_a_mapping(windows):
    os.truncate("plain.a", 2 << 20)
    assert type(map_file("plain.a")) is bytes


@pytest.mark.parametrize("is_modern", [True, False])
def test_escape_codes_are_turned_on_or_left_out(is_modern, monkeypatch):
    modes = []
    system = SimpleNamespace(GetStdHandle=lambda _: 7, GetConsoleMode=lambda *_: True)
    system.SetConsoleMode = lambda _, mode: modes.append(mode) or is_modern
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=system), raising=False)
    monkeypatch.setattr(os, "environ", {})
    streams._enable_escape_codes()
    assert modes == [4] and ("NO_COLOR" in os.environ) != is_modern


@pytest.mark.parametrize(("waiting", "is_ready"), [(0, False), (3, True), (None, True)])
def test_a_silent_pipe_does_not_stop_the_firmware(waiting, is_ready, windows):
    def peek(handle):
        if waiting is None:
            raise OSError("a file, or a pipe that has ended")
        return waiting, 0

    windows.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle=lambda _: 7))
    windows.setitem(sys.modules, "_winapi", SimpleNamespace(PeekNamedPipe=peek))
    windows.setattr(os, "isatty", lambda _: False)
    assert console._input_is_ready(0) == is_ready
