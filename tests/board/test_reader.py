from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldtool.api.boot import Session
from ldtool.board.reader import board_path, built_in_boards, read_board
from ldtool.diagnostics import LdtoolError

CLEAN = """cpu: cortex-m3
memory:
  - {name: FLASH, kind: rom, origin: 0x00000000, length: 256K}
  - {name: RAM, kind: ram, origin: 0x20000000, length: 64K}
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="board.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_board(str(tmp_path / name))

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("256K", "256 KiB").replace("64K", "64KB"),
        CLEAN.replace("256K", "0.25M").replace("64K", "65536").replace("0x20000000", "0x2000_0000"),
        CLEAN.replace("cortex-m3", "Cortex-M3")
        .replace("rom", "ROM")
        .replace("origin", "Origin")
        .replace("64K", "'64k'"),
        "\ufeff---\n" + CLEAN.replace("\n", "\r\n\r\n"),
        "# 闪存\n".encode("gbk") + CLEAN.encode(),
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CLEAN.replace("length: 64K", "lenght: 64K"), ["board.yaml:4:", "unknown key lenght", "did you mean length"]),
        (CLEAN.replace("cortex-m3", "cortex-m5"), ["board.yaml:1:", "no model of the processor cortex-m5"]),
        (CLEAN.replace("cortex-m3", "rv32imac_zba"), ["extension zba"]),
        (CLEAN.replace("0x20000000", "0x3F000"), ["board.yaml:4:", "RAM (0x0003f000", "overlaps FLASH"]),
        (CLEAN.replace("0x20000000", "08000000"), ["origin is 08000000"]),
        (CLEAN.replace("0x20000000", "0xFFFFF000"), ["length must lie between"]),
        (CLEAN.replace(", length: 64K", ""), ["board.yaml:4:", "needs `length`"]),
        (CLEAN.replace("kind: ram", "kind: sram"), ["rom, ram, mirror"]),
        (CLEAN.replace("RAM", "FLASH"), ["two entries named FLASH"]),
        (CLEAN + "cpu: cortex-m0", ["board.yaml:5:", "given twice"]),
        (CLEAN + "\tclock: 1", ["board.yaml:5:", "not valid YAML"]),
        (CLEAN + "clock: !!python/object/apply:os.getpid []", ["cannot use YAML tags"]),
        (CLEAN + "extends: board.yaml", ["in a circle"]),
        (CLEAN + "registers: [{name: CR, address: 0x40000000, follows: {1: SR.0}}]", ["no register named SR"]),
        (CLEAN + "registers: [{name: CR, address: 0x40000000, follows: {3..2: 0}}]", ["2 bits cannot follow 1"]),
        (CLEAN + "registers: [{name: CR, address: 0x20000000}]", ["belongs to RAM"]),
        (CLEAN + "devices: [{name: U, type: pl012, origin: 0x40000000}]", ["board.yaml:5:", "did you mean pl011"]),
        (CLEAN + "devices: [{name: U, type: clint, origin: 0x40000000}]", ["does not fit the processor"]),
        (CLEAN + "devices: [{name: U, type: stm32f1-flash, origin: 0x40000000}]", ["needs `bank`"]),
        ("", ["needs `cpu`"]),
        ("cpu: cortex-m3", ["needs `memory`"]),
        ("a: " + "[" * 1500, ["nests too deeply"]),
        ("memory: &a [*a]", ["nests too deeply"]),
        (b"\x7fELF\x01\x00", ["not a board file"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_mistakes_are_named_with_their_line(read, text, words):
    with pytest.raises(LdtoolError) as error:
        Session(read(text), b"\0" * 8)
    assert all(word in str(error.value) for word in words), str(error.value)


def test_aliases_cannot_multiply(read):
    text = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))
    with pytest.raises(LdtoolError, match="unknown key a0"):
        read(text)


def test_a_board_extends_another(read):
    read("extends: stm32f103\nmemory: [{name: RAM, length: 64K}]\nremove: [USB]", "base.yaml")
    board = read("extends: base.yaml\nclock: 72 MHz\nmemory: [{name: EXT, kind: ram, origin: 0x60000000, length: 1M}]")
    assert (board.name, board.cpu.name, board.clock) == ("board", "cortex-m3", 72_000_000)
    assert (board.bank("RAM").origin, board.bank("RAM").length, board.banks[-1].name) == (0x20000000, 0x10000, "EXT")
    assert {device.name for device in read_board("stm32f103").devices} - {device.name for device in board.devices} == {
        "USB"
    }


def test_a_damaged_or_unusable_cache_changes_nothing(read, tmp_path, monkeypatch):
    monkeypatch.setenv("LDTOOL_CACHE", str(tmp_path / "cache"))
    board = read(CLEAN)
    (entry,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    entry.write_bytes(entry.read_bytes()[:-60] + entry.read_bytes()[-60:].replace(b"64K", b"32K"))
    assert read(CLEAN) == board
    monkeypatch.setenv("LDTOOL_CACHE", str(entry))
    assert read(CLEAN) == board


@pytest.mark.parametrize("name", built_in_boards())
def test_each_built_in_board_powers_up(name):
    with Session(name, bytes(8)) as session:
        assert session.machine.board.description


WORDS = [
    "",
    "0",
    "-1",
    "4G",
    "0xFFFFFFFF",
    "[]",
    "{}",
    "RAM",
    "FLASH",
    "mirror",
    "nand",
    "rom",
    "plic",
    "rv32i",
    "*a",
    "~",
]


@settings(max_examples=40)
@given(st.sampled_from(["microbit", "s3c2440", "hifive1"]), st.randoms(use_true_random=False))
def test_a_damaged_board_is_read_or_refused(tmp_path_factory, name, random):
    words = Path(board_path(name)).read_text().split(" ")
    for _ in range(random.randint(1, 2)):
        at = random.choice([index + 1 for index, word in enumerate(words[:-1]) if word.endswith(":")])
        words[at] = random.choice(WORDS) + ("," if words[at].endswith(",") else "}\n" if "}" in words[at] else "\n")
    path = tmp_path_factory.mktemp("board") / "board.yaml"
    path.write_text(" ".join(words))
    with suppress(LdtoolError), Session(path, bytes(range(256))) as session:
        assert session.run(run_for=0.001, timeout=5).status in (0, 125)
