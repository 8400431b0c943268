from contextlib import suppress
from fnmatch import fnmatchcase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldtool.banks.globs import family_globs, family_of
from ldtool.banks.linking import GeneratedLayout
from ldtool.banks.reader import parse_bank_file, read_bank_file
from ldtool.banks.settings import settings_of
from ldtool.diagnostics import LdtoolError
from ldtool.link.options import LinkOptions
from ldtool.script.reader import parse_script

CLEAN = """MEMORY {
  ROM : at 0x0, len = 0x40000;
  RAM : at 0x20000000, len = 0x8000, page = 0x400;
}
SEGMENTS {
  code : in ROM;
  vars : in RAM, load ROM;
  boot : at 0x3F000;
}
SECTIONS {
  .vectors : in code, keep;
  .data : in vars;
}
"""


def meaning(file):
    return (
        [bank[:4] for bank in file.banks],
        [(s.name, s.bank and s.bank.name, s.address, s.load_bank and s.load_bank.name) for s in file.segments],
        [(output.name, output.segment, output.keep) for output in file.listed],
    )


EXPECTED = (
    [("ROM", 0, 0x40000, 0), ("RAM", 0x20000000, 0x8000, 0x400)],
    [("code", "ROM", None, None), ("vars", "RAM", None, "ROM"), ("boot", "ROM", 0x3F000, None)],
    [(".vectors", "code", True), (".data", "vars", False)],
)


@pytest.mark.parametrize(
    "old, new",
    [
        (b"", b""),
        (b" : ", b" "),
        (b" : ", b":"),
        (b" : ", b"\t:"),
        (b"\n", b"\r\n"),
        (b"\n", b"\r"),
        (b"\n", b" "),
        (b";\n", b";// \xef\xe0\xec\xff\xf2\xfc (128*7)kB; at 5\n\n"),
        (b"{\n", b"{ /* a\n b */\n"),
        (b"}\n", b"};\n"),
        (b"MEMORY", b'\xef\xbb\xbf# 1 "board.cfg"\nmemory'),
        (b"len = ", b"LEN "),
        (b"0x40000", b"256K"),
        (b"0x40000", b"262144"),
        (b"0x20000000", b"0X2000_0000"),
        (b"0x3F000", b"3f000h"),
        (b"in RAM, load ROM", b"load ROM in RAM"),
        (b".data", b'".data"'),
    ],
)
def test_spellings_of_one_file(tmp_path, old, new):
    (tmp_path / "a.cfg").write_bytes(CLEAN.encode().replace(old, new))
    assert meaning(read_bank_file(str(tmp_path / "a.cfg"))) == EXPECTED


def test_forms_that_neuromatrix_files_have():
    file = parse_bank_file(
        """SECTIONS { .a.bss: in load; .a in in; .b.__c_r : in page; .a.bss : in in; }
        SEGMENTS { in at 0x080; load :in keep; page in keep; unused in keep; }
        MEMORY { keep at 0x00008000, len = 0x18000; C0_IMU2: at 0x10000, len = 0x8000; }""",
        "a.cfg",
    )
    assert meaning(file)[2] == [(".a.bss", "load", False), (".a", "in", False), (".b.__c_r", "page", False)]
    assert meaning(file)[1][0] == ("in", None, 0x80, None)
    assert [warning.message for warning in file.warnings] == [".a.bss is listed again; line 1 decides where it goes"]


@pytest.mark.parametrize(
    "old, new, line, words",
    [
        ("in ROM", "in RMO", 6, ["there is no bank RMO", "did you mean ROM?"]),
        ("load ROM", "load rom", 7, ["there is no bank rom", "did you mean ROM?"]),
        ("in vars", "in var", 12, ["there is no segment var", "did you mean vars?"]),
        ("in vars", "in RAM", 12, ["RAM is a bank"]),
        ("in vars", "in zzz", 12, ["the segments are code, vars, boot"]),
        ("len = 0x8000", "lenght = 0x8000", 3, ["but found `lenght`", "did you mean len?"]),
        ("keep", "kep", 11, ["did you mean keep?"]),
        ("SEGMENTS", "SEGMENT", 5, ["did you mean segments?"]),
        ("0x40000;", "0x40000", 2, ["expected a semicolon, but found `RAM`"]),
        ("in vars;", "in vars", 12, ["expected a semicolon, but found `}`"]),
        ("vars;\n}", "vars;", 12, ["the `{` on line 10 is never closed"]),
        (", len = 0x40000", "", 2, ["bank ROM has no `len`"]),
        ("in code, keep", "keep", 11, ["section .vectors has no `in`"]),
        ("in RAM, ", "", 7, ["segment vars has no `in`"]),
        ("in ROM", "in ROM, in RAM", 6, ["has `in` twice"]),
        ("0x8000", "0x80G0", 3, ["0x80G0 is not an address or a size"]),
        ("0x20000000", "020000000", 3, ["leading 0"]),
        ("0x400;", "0;", 3, ["the page size of RAM"]),
        ("  RAM :", "  ROM :", 3, ["there already is a bank ROM, on line 2"]),
        ("at 0x3F000", "in RAM, at 0x3F000", 8, ["0x3f000 is not in bank RAM"]),
        ("at 0x3F000", "at 0x20000002, load ROM", 8, ["multiple of 4"]),
        ("in ROM;\n  vars : in RAM, load ROM", "at 8;\n  vars at 8", 7, ["code and vars start at one address"]),
        (".data", '".data*"', 12, ["no wildcards"]),
        ("SECTIONS", "/* SECTIONS", 10, ["never closed"]),
    ],
)
def test_mistakes_get_line_cause_and_nearest_name(old, new, line, words):
    with pytest.raises(LdtoolError) as caught:
        parse_bank_file(CLEAN.replace(old, new), "a.cfg")
    assert caught.value.findings[0].span.line == line
    assert all(word in str(caught.value) for word in words), caught.value


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "has no segments"),
        ("M\0E\0", "is not text"),
        (" " * (2 << 20), "larger than"),
        ("SEGMENTS {" + "".join(f"s{n} at {n};" for n in range(2001)) + "}", "may have 2000"),
        ("MEMORY { ROM (rx) : ORIGIN = 0, LENGTH = 4K }", "give it with -T"),
    ],
    ids=range(5),
)
def test_files_that_are_no_bank_files(text, words):
    with pytest.raises(LdtoolError, match=words):
        parse_bank_file(text, "a.cfg")


WORDS = [*CLEAN.split(), '"a b"', "ab", "MAX", "l", ".", "a$b", '"/*"', '"é"', "COMMON", ".text", ".tbss", "9" * 30]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN.split()) - 1), st.sampled_from(WORDS)), max_size=3))
def test_a_damaged_file_gives_an_error_or_a_valid_script(edits):
    words = CLEAN.split()
    for position, word in edits:
        words[position] = word
    text = ""
    with suppress(LdtoolError):
        file = parse_bank_file(" ".join(words), "a.cfg")
        text = GeneratedLayout(lambda *_: file, settings_of(LinkOptions())).gnu_script()
    assert not parse_script(text, "a").warnings


ENDINGS = st.text("ab.-", max_size=4).map(".x.".__add__)


@given(st.lists(ENDINGS.filter(lambda name: name != ".x."), max_size=3), st.lists(ENDINGS, min_size=20))
def test_a_family_leaves_out_exactly_the_later_ones(later, names):
    globs = family_globs(".x", later)
    for name in [".x", *names, *later]:
        assert any(fnmatchcase(name, glob) for glob in globs) == (family_of(name, later) is None), (name, globs)
