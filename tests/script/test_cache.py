import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ldtool.script.reader import parse_script
from tests.tools import run

TEXT = Path(__file__).with_name("everything.lds").read_text()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LDTOOL_CACHE", str(tmp_path))
    return tmp_path / "scripts"


def modules_for(text):
    program = (
        "import sys; from ldtool.script.reader import parse_script; parse_script(sys.stdin.read(), 'a');"
        "print(*{'lark', 'ldtool.script.parser'} & set(sys.modules))"
    )
    return set(run(sys.executable, "-c", program, input=text).stdout.split())


def test_lark_is_needed_once_and_the_parser_once_for_each_text(folder):
    assert modules_for(TEXT) == {"lark", "ldtool.script.parser"}
    assert modules_for(TEXT) == set()
    assert modules_for(TEXT + "a = 1;") == {"ldtool.script.parser"}


def test_a_hit_has_the_same_classes_and_its_own_path(folder):
    miss = repr(parse_script(TEXT, "first"))
    assert repr(parse_script(TEXT, "second")) == miss.replace("'first'", "'second'")


def test_damage_changes_nothing(folder):
    expected = parse_script(TEXT, "a")
    (entry,) = folder.glob("script-*")
    good = entry.read_bytes()
    for bad in b"", good[:-1], good[:4], good.replace(b"COMMON", b"COMMOM"), bytes(len(good)):
        entry.write_bytes(bad)
        assert parse_script(TEXT, "a") == expected


def test_texts_that_share_a_slot_are_told_apart(folder, monkeypatch):
    monkeypatch.setattr("ldtool.cache._SLOTS", 1)
    assert [parse_script(f"a = {n};", "a").statements[0].value.value for n in (1, 2, 1)] == [1, 2, 1]


def test_a_cache_that_cannot_be_written_changes_nothing(folder):
    folder.touch()
    assert modules_for(TEXT) == modules_for(TEXT) == {"lark", "ldtool.script.parser"}


def test_parallel_builds_leave_only_whole_entries(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(modules_for, [TEXT] * 4))
    assert sorted(name.split("-")[0] for name in os.listdir(folder)) == ["script", "tables"]
    assert modules_for(TEXT) == set()
