import sys

import pytest

from ldtool import progress
from ldtool.cli import link, main
from tests.tools import ROOT

HELLO = ROOT / "examples" / "hello"


@pytest.fixture
def link_hello(tmp_path, monkeypatch, capsys):
    def shown(is_terminal, patience):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
        monkeypatch.setattr(progress, "PATIENCE", patience)
        monkeypatch.setattr(link.gc, "disable", lambda: None)
        inputs = [str(HELLO / name) for name in ("board.lds", "start.o", "main.o")]
        assert link.run(["-T", *inputs, "-o", str(tmp_path / "a.elf")]) == 0
        return capsys.readouterr().err

    return shown


def test_a_long_link_says_what_it_is_doing_and_leaves_no_trace(link_hello):
    text = link_hello(is_terminal=True, patience=0)
    assert text.startswith("\x1b[Kldtool: reading objects")
    assert text.endswith("\r\x1b[K\r")
    assert "\n" not in text


@pytest.mark.parametrize(("is_terminal", "patience"), [(False, 0), (True, 1e6)])
def test_a_log_or_a_short_link_gets_nothing(link_hello, is_terminal, patience):
    assert link_hello(is_terminal, patience) == ""


@pytest.mark.parametrize(
    ("command", "doing"),
    [
        ("objcopy -I binary -O ihex a.bin b.hex", "writing records at 0x00000000"),
        ("objcopy -O binary a.hex b.bin", "reading records 2"),
        ("merge a.hex -o b.bin", "reading records 2"),
        ("info a.hex", "reading records 2"),
        ("diff a.hex a.bin", "reading records 2"),
    ],
)
def test_long_work_on_an_image_says_what_it_is_doing(command, doing, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.bin").write_bytes(b"\x01")
    (tmp_path / "a.hex").write_text(":0100000001FE\n:00000001FF\n")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    assert main.run(command.split()) == 0
    text = capsys.readouterr().err
    assert text.startswith(f"\x1b[Kldtool: {doing} (")
    assert text.endswith("\r\x1b[K\r")
