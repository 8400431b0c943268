import random
import re
from pathlib import Path

import pytest

from ldtool.diagnostics import LdtoolError, Span
from ldtool.script import syntax as s
from ldtool.script.reader import parse_defsym, parse_script, read_script
from tests.tools import ARM, run

EVERYTHING = Path(__file__).with_name("everything.lds").read_text()
HERE = Span("", 0)


def plain(node):
    """The tree with every place the same."""
    if isinstance(node, Span):
        return HERE
    return tuple.__new__(type(node), map(plain, node)) if isinstance(node, tuple) else node


def statements(text):
    return plain(parse_script(text, "test.lds").statements)


def section(text):
    return statements(f"SECTIONS {{ {text} }}")[0].body[-1]


def body(text):
    return section(f".a : {{ {text} }}").body


def error(text):
    with pytest.raises(LdtoolError) as caught:
        parse_script(text, "test.lds")
    return caught.value.findings[0]


def test_commands():
    assert statements('INPUT(a.o -lc AS_NEEDED(=/b.o)) GROUP("c d.a") INSERT BEFORE .x EXTERN(a, b c) HLL() FLOAT') == (
        s.Inputs(("a.o", "-lc", "=/b.o"), False, HERE),
        s.Inputs(("c d.a",), True, HERE),
        s.Insert(".x", False, HERE),
        s.Command("EXTERN", ("a", "b", "c"), HERE),
    )


def test_regions_and_program_headers():
    text = "MEMORY { RAM-1 (!w x r!a) : o = 1, l = 2K } PHDRS { a PT_TLS FILEHDR AT(3) FLAGS(4); }"
    assert statements(text) == (
        s.Region("RAM-1", "xr!wa", s.Number(1), s.Number(2048), HERE),
        s.ProgramHeader("a", s.Number(7), HERE, True, False, s.Number(3), s.Number(4)),
    )


def test_every_clause_of_an_output_section():
    one, two, three, four = map(s.Number, range(1, 5))
    assert section(".a 1 (NOLOAD) : AT(2) ALIGN(3) SUBALIGN(4) ONLY_IF_RW { } > R AT> L :p :q =0x0090") == (
        s.OutputSection(".a", (), HERE, one, "NOLOAD", None, two, three, False, four, "ONLY_IF_RW", "R", "L")._replace(
            segments=("p", "q"), fill=s.Number(0x90, 4)
        )
    )
    typed = section(".a (READONLY (TYPE = SHT_NOTE)) : ALIGN_WITH_INPUT { }")
    assert (typed.type, typed.elf_type, typed.align_with_input) == ("READONLY", s.Number(7), True)


def test_an_overlay():
    members = (s.OutputSection(".a", (), HERE, segments=("p",)), s.OutputSection(".b-1", (), HERE))
    assert section("OVERLAY 1 : NOCROSSREFS AT(2) { .a { } :p .b-1 { } } > R") == (
        s.Overlay(members, HERE, s.Number(1), True, s.Number(2), region="R")
    )


def test_input_rules():
    every = s.Pattern("*")
    text = "a.o KEEP(*(SORT(SORT_BY_ALIGNMENT(EXCLUDE_FILE(x y) .a)) REVERSE(.b))) INPUT_SECTION_FLAGS(A & !B) [ .c ]"
    patterns = (s.Pattern(".a", ("x", "y"), ("name", "alignment")), s.Pattern(".b", (), ("name",), True))
    assert body(text) == (
        s.InputRule(s.Pattern("a.o"), (), HERE),
        s.InputRule(every, patterns, HERE, keep=True),
        s.InputRule(every, (s.Pattern(".c"),), HERE, False, ("A",), ("B",)),
    )


def test_assignments():
    assert body("a ^= 1; PROVIDE_HIDDEN(b = a/c); HIDDEN(c = 2);") == (
        s.Assignment("a", s.Binary("^", s.Name("a"), s.Number(1)), HERE),
        s.Assignment("b", s.Name("a/c"), HERE, True, True),
        s.Assignment("c", s.Number(2), HERE, False, True),
    )
    assert plain(parse_defsym("a=b-1")) == s.Assignment("a", s.Binary("-", s.Name("b"), s.Number(1)), HERE)


def test_exclusive_or_binds_between_and_and_or():
    a, b, c, d = map(s.Name, "wxyz")
    assert parse_defsym("v=w|x^y&z").value == s.Binary("|", a, s.Binary("^", b, s.Binary("&", c, d)))


def test_a_string_is_bytes():
    assert bytes(datum.value.value for datum in body(r'ASCIZ "é\n\101"')) == "é\nA\0".encode()


def test_only_a_fill_is_wider_than_an_address():
    fill, data = body("FILL(0x112233445566778899) QUAD(0x112233445566778899)")
    assert (fill.value, data.value.value) == (s.Number(0x112233445566778899, 18), 2**64 - 1)


def test_entry_is_hoisted_from_a_section():
    assert statements("SECTIONS { .a : { ENTRY(go) } }")[0].body == (
        s.Entry("go", HERE),
        s.OutputSection(".a", (), HERE),
    )


def test_places():
    assert parse_script("/* a\n b */ x = 1;\r\n", "p.lds").statements[0].span == Span("p.lds", 2, 7, " b */ x = 1;")


def test_a_stray_character_is_a_warning():
    script = parse_script("a = 1;\n@ b = 2;", "test.lds")
    assert len(script.statements) == 2
    assert [(w.severity, w.span.line, w.message) for w in script.warnings] == [
        ("warning", 2, "ignoring '@', which means nothing here")
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("/* 中文 */" + text).encode("gbk"),
        lambda text: ("/* é */" + text).encode("latin-1"),
        lambda text: text.replace("  ", "\t").rstrip().encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    (tmp_path / "é a.lds").write_bytes(save(EVERYTHING))
    script = read_script(str(tmp_path / "é a.lds"), [])
    assert (plain(script.statements), script.warnings) == (statements(EVERYTHING), ())


def test_utf16_is_named(tmp_path):
    (tmp_path / "a.lds").write_text(EVERYTHING, encoding="utf-16")
    with pytest.raises(LdtoolError, match="saved as UTF-16"):
        read_script(str(tmp_path / "a.lds"), [])


@pytest.mark.parametrize(
    ("text", "place", "message", "hint"),
    [
        ("SECTIONS {\n  .text { } }", (2, 9), "expected a colon, but found `{`", "needs a colon"),
        ("SECTIONS { .text: { } }", (1, 12), "expected a colon", "space before the colon"),
        ("a = 1\nb = 2;", (1, 6), "expected a semicolon, but found `b`", ""),
        ("a=1;", (1, 1), "expected `=`", "spaces around the ="),
        ("MEMORY { A : ORIGIN=0, LENGTH = 1 }", (1, 14), "expected `ORIGIN`", "spaces around the ="),
        ("MEMORY { A : ORIGIN = 0, LENGTH = 64KB }", (1, 35), "expected", "4K"),
        ("MEMORY { A : ORIGIN = 0x2000_0000, LENGTH = 1 }", (1, 23), "expected", "no other suffix or separator"),
        ("MEMORY { A (rq) : o = 0, l = 1 }", (1, 13), "'q' is not an attribute", "r, w, x"),
        ("// the board\nENTRY(a)", (1, 1), "expected", "no // comments"),
        ("SECTION { }", (1, 1), "expected", "did you mean SECTIONS?"),
        ("SECTIONS {\n .a : { *(.a)\n}\n", (3, 2), "the end of the input", "`{` on line 1 is never closed"),
        ("SECTIONS { .a : { } ; }", (1, 21), "an output section", "remove it"),
        ("SECTIONS { .a : { } AT> ROM > RAM }", (1, 29), "found `>`", "> region AT> region"),
        ("SECTIONS { .a : { *(.a) .b : { } } }", (1, 30), "input section pattern", "do not nest"),
        ("SECTIONS { .a : (NOLOAD) { } }", (1, 17), "expected `{`", "(type) :"),
        ("SECTIONS { .a : { KEPP(*(.a)) } }", (1, 19), "expected a pattern", "did you mean KEEP?"),
        ("MEMORY { A : o = 0, l = 1; }", (1, 26), "expected a region or `}`", ""),
        ("a = 1 +;", (1, 8), "expected an expression", ""),
        ("len = 1;", (1, 1), "expected a command", "is a keyword"),
        ("a = MAX(1);", (1, 5), "MAX takes two arguments", ""),
        ("PHDRS { a PT_LOD; }", (1, 9), "unknown program header type", "PT_LOAD"),
        ("a = 1; /* b", (1, 8), "never closed", "*/"),
    ],
)
def test_mistakes(text, place, message, hint):
    finding = error(text)
    assert message in finding.message
    assert hint in finding.help
    assert finding.span[1:] == (*place, text.split("\n")[place[0] - 1])


def test_depth_is_limited_and_deep_trees_survive_the_cache():
    for _ in range(2):
        assert parse_defsym("a=" + "b+" * 2000 + "1").value.right == s.Number(1)
    assert "operators deep" in error("a = " + "b+" * 2001 + "1;").message
    assert "operators deep" in error("a = " + "-" * 2001 + "1;").message
    assert "nested too deeply" in error("a = " + "(" * 50_000).message


class TestInclude:
    @pytest.fixture(autouse=True)
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)

    def write(self, **texts):
        for name, text in texts.items():
            path = Path(name.replace("_", "/"))
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)

    def test_in_every_place(self):
        self.write(
            main="INCLUDE top MEMORY { INCLUDE region } SECTIONS { INCLUDE layout OVERLAY : { .b { INCLUDE rule } } }",
            top="SEARCH_DIR(later) a = 1;",
            first_region="R : o = 0, l = 1 INCLUDE more",
            later_region="wrong",
            more="S : o = 1, l = 1",
            later_layout=".a : { INCLUDE rule }",
            rule="*(.a)",
        )
        script = read_script("main", ["first"])
        assert plain(script.statements) == statements(
            "SEARCH_DIR(later) a = 1; MEMORY { R : o = 0, l = 1 S : o = 1, l = 1 }"
            "SECTIONS { .a : { *(.a) } OVERLAY : { .b { *(.a) } } }"
        )
        assert script.paths == ("main", "top", "first/region", "more", "later/layout", "rule")
        assert script.statements[2].span.path == "first/region"

    def test_a_changed_file_is_read_again(self):
        for value in 1, 2:
            self.write(main="INCLUDE part", part=f"a = {value};")
            assert read_script("main", []).statements[0].value == s.Number(value)

    @pytest.mark.parametrize(
        ("texts", "message"),
        [
            ({"a_main": "INCLUDE part", "a_part": ""}, r"cannot find part to include(?s:.*)-La"),
            ({"a_main": "INCLUDE b", "b": "INCLUDE ./a/main"}, "includes itself"),
            ({"a_main": "INCLUDE f0"} | {f"f{n}": f"INCLUDE f{n + 1}" for n in range(12)}, "10 files deep"),
            ({"a_main": "INCLUDE b " * 101, "b": "INCLUDE c " * 101, "c": ""}, "more than 10000 files"),
        ],
    )
    def test_errors(self, texts, message):
        self.write(**texts)
        with pytest.raises(LdtoolError, match=message):
            read_script("a/main", [])


def test_damaged_scripts_are_accepted_just_when_gnu_ld_accepts_them(tmp_path):
    """Leaves out what GNU ld checks while parsing and ldtool later, and VERSION, whose contents ldtool skips."""
    text = re.sub(r"VERSION.*|OUTPUT_ARCH\S*|LD_FEATURE\S*|REGION_ALIAS.*|TYPE = SHT_NOTE", "", EVERYTHING)
    text = text.replace("READONLY ()", "READONLY").replace("ORIGIN(ROM), len", "ORIGIN(ROM), LENGTH")
    parts = re.findall(r"\w+|\s+|.", text)
    verdicts = set()
    for index in [0, *random.Random(1).sample(range(len(parts)), 500)]:
        damaged = "".join(parts[:index] + parts[index + 1 :]) if index else text
        (tmp_path / "a.lds").write_text(damaged)
        theirs = run(ARM + "ld", "-T", tmp_path / "a.lds", "--version", check=False)
        try:
            accepted = bool(parse_script(damaged, "a.lds"))
        except LdtoolError:
            accepted = False
        verdicts.add(accepted)
        if "nonconstant" not in theirs.stderr and "4, l" in damaged:
            assert accepted == (not theirs.returncode and not re.search("error|unknown", theirs.stderr)), (
                damaged,
                theirs.stderr,
            )
    assert verdicts == {True, False}


def test_noise_gives_a_tree_or_an_error():
    chance = random.Random(2)
    parts = re.findall(r"\w+|\s+|.", EVERYTHING)
    for _ in range(300):
        damaged = list(parts)
        for _ in range(3):
            damaged[chance.randrange(len(parts))] = chance.choice([*parts, "\0", "\udcff", '"', "9" * 5000])
        try:
            assert parse_script("".join(damaged), "a.lds").statements
        except LdtoolError as refusal:
            assert "a.lds" in str(refusal)
