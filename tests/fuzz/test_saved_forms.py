"""Files as people save them give the clean file's result."""

import shutil
from pathlib import Path

import pytest

from tests.fuzz.samples import OVERLAY_OBJECTS, objects_of
from tests.objcopy.programs import command, refusal

OBJECTS = objects_of("m3")
# For each text file, its comment, and a command that reads it and writes `out`.
USES = {
    "m3.lds": (b"/* %s */", f"link -T m3.lds {OBJECTS} -o out"),
    "sections.lds": (b"/* %s */", f"link -T m3.lds {OBJECTS} -o out"),
    "board.cfg": (b"// %s", f"link -c board.cfg {OBJECTS} --unresolved-symbols=ignore-all -o out"),
    "plan.ovl": (b"# %s", f"link -T overlays.lds {OVERLAY_OBJECTS} --overlays plan.ovl -o out"),
    "board.yaml": (b"# %s", "script --board board.yaml -o out"),
    "names.txt": (b"# %s", "objcopy --localize-symbols names.txt m3.elf out"),
    "words.rsp": (None, "link @words.rsp"),
    **{name: (None, f"objcopy -O binary {name} out") for name in ("app.hex", "app.srec", "app.vh")},
}
FORMS = {
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "blank lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n") + b"  \n",
    "trailing spaces": lambda text: text.replace(b"\n", b" \t\n"),
    "no final newline": bytes.rstrip,
}
# The second byte of 表 in Shift JIS, and of 淺 in GBK, is a backslash.
COMMENTS = ["链接脚本 淺".encode("gbk"), "Größe … µC".encode("cp1252"), "表".encode("shift_jis"), "à…°±".encode()]
COMMENTS += [bytes(range(0x80, 0x100)), b"\xc2\x85 by chance UTF-8 controls \xc2\x9a"]


@pytest.fixture(autouse=True)
def more_samples(samples):
    Path("names.txt").write_text("main\nnames\n")
    Path("words.rsp").write_text("\n".join(f"-T m3.lds {OBJECTS} -o out\n".split(" ")))


def result(line):
    Path("out").unlink(missing_ok=True)
    warnings = command(*(line.split() if isinstance(line, str) else line)).stderr.count("warning")
    return warnings, Path("out").read_bytes()


def assert_same(name, *changes):
    line, clean = USES[name][1], Path(name).read_bytes().replace(b"\r\n", b"\n")
    expected = result(line)
    for change in changes:
        assert change(clean) != clean
        Path(name).write_bytes(change(clean))
        assert result(line) == expected, change(clean)


@pytest.mark.parametrize("name", USES)
def test_line_endings_and_spacing(name):
    assert_same(name, *FORMS.values())


@pytest.mark.parametrize("name", [name for name, (comment, _) in USES.items() if comment])
def test_comments_in_any_encoding(name):
    assert_same(name, *(lambda text, words=words: USES[name][0] % words + b"\n" + text for words in COMMENTS))


@pytest.mark.parametrize("name", ["m3.lds", "sections.lds", "board.cfg", "plan.ovl"])
def test_line_marks(name):
    marks = b'# 1 "C:\\\\work\\\\board.S"\n# 1 "<built-in>" 1 3\n#line 7 "a.h"\n'
    assert_same(name, lambda text: marks + text.replace(b"\n", b"\n" + marks))


@pytest.mark.parametrize("name", USES)
def test_utf16_is_named(name):
    Path(name).write_text(Path(name).read_text(), "utf-16")
    assert f"{name} is saved as UTF-16" in refusal(*USES[name][1].split())


def test_numbers_and_names_in_a_board_file():
    spellings = [(b"256K", b"256 KiB"), (b"256K", b"0x40000"), (b"64K", b"64KB"), (b"64K", b"64 kb")]
    spellings += [(b"0x20000000", b"0x2000_0000"), (b"0x20000000", b"'0X20000000'"), (b"cortex-m3", b"Cortex-M3")]
    assert_same("board.yaml", *(lambda text, pair=pair: text.replace(*pair) for pair in spellings))


def test_tabs_in_a_board_file():
    assert_same("board.yaml", lambda text: text.replace(b": ", b":\t").replace(b"\n", b"\t# one\n\t# two\n"))
    Path("board.yaml").write_text("cpu: cortex-m3\nmemory:\n\t- name: RAM\n")
    assert "indent with spaces" in refusal("boards", "board.yaml")


def test_a_misspelt_key_in_a_board_file():
    Path("board.yaml").write_text(Path("board.yaml").read_text().replace("length: 64K", "lenght: 64K"))
    message = refusal("boards", "board.yaml")
    assert "board.yaml:4" in message and "did you mean length?" in message


@pytest.mark.parametrize("name", ["app.hex", "app.srec"])
def test_letter_case_in_records_and_their_suffix(name):
    assert_same(name, bytes.lower)
    shutil.copy(name, name.upper())
    assert result(f"objcopy -O binary {name.upper()} out")[1] == Path("app.bin").read_bytes()
    command("merge", "app.uf2", "-o", "NEW" + name.upper())
    assert Path("NEW" + name.upper()).read_bytes()[:1] == Path(name).read_bytes()[:1].upper()


@pytest.mark.parametrize("folder", ["My Project (2)", "Größe", "固件", "it's #1, $x", "\udcb9\udccc"])
def test_paths_and_quotes(folder):
    Path(folder).mkdir()
    for name in ("sections.lds", "m3-start.o", "plain.a", "board.yaml"):
        shutil.move(name, folder)
    script = Path("m3.lds").read_text().replace("sections.lds", f'"{folder}/sections.lds"')
    Path(folder, "a b.lds").write_text(script, errors="surrogateescape")
    escaped = "".join("\\" + letter for letter in folder)
    words = f"""-T "{folder}/a b.lds" {escaped}/m3-start.o -L"{folder}" '-l:plain.a' -o "{folder}"/'a b.elf'"""
    Path(folder, "a b.rsp").write_text(words, errors="surrogateescape")
    command("link", f"@{folder}/a b.rsp", "-Map", f"{folder}/a.map", f"--map={folder}/a.html")
    command("map", f"{folder}/a b.elf", "--board", f"{folder}/board.yaml", "-o", f"{folder}/a.json")
    command("link", "-r", "-marmelf", "-b", "binary", f"{folder}/board.yaml", "-o", "data.o")
    command("objcopy", "-I", "binary", "-O", "elf32-littlearm", f"{folder}/board.yaml", "data.o")
    command("objcopy", "-O", "srec", f"{folder}/a b.elf")
    assert result(["objcopy", "-O", "binary", f"{folder}/a b.srec", "out"])[1] == Path("app.bin").read_bytes()
