"""Reading overlay plans."""

from random import Random

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.script.overlay_plan import parse_overlay_plan, read_overlay_plan
from tests.tools import ROOT

PLAN = (ROOT / "examples/overlays/plan.ovl").read_text()


def outline(plan):
    return [
        (tree.region, tree.load_region, "/".join(s.name for s in segment.path), [s[:2] for s in segment.selections])
        for tree in plan.trees
        for segment in tree.segments
    ]


def test_indentation_gives_the_tree():
    plan = parse_overlay_plan(PLAN, "plan.ovl")
    assert outline(plan) == [
        ("OVL", "FLASH", "A", [("INCLUDE", "mod3.o")]),
        ("OVL", "FLASH", "A/AA", [("INCLUDE", "mod4.o"), ("INCLUDE", "mod5.o")]),
        ("OVL", "FLASH", "A/AB", [("INCLUDE", "mod6.o")]),
        ("OVL", "FLASH", "B", [("INCLUDE", "mod7.o")]),
    ]
    assert [(s.number, s.last_descendant) for s in plan.segments] == [(1, 3), (2, 2), (3, 3), (4, 4)]
    assert plan.depth == 8


def test_lists_quotes_and_names_that_are_keywords():
    text = """
        region DATA at AT
            overlay DATA
                overlay Region
                    include lib.a(x.o), "my files/#1.o" data.o
                insert .text.f
                data .rodata.*
        REGION TWO
        OVERLAY AT"""
    assert outline(parse_overlay_plan(text, "plan.ovl")) == [
        ("DATA", "AT", "DATA", [("INSERT", ".text.f"), ("DATA", ".rodata.*")]),
        ("DATA", "AT", "DATA/Region", [("INCLUDE", name) for name in ("lib.a(x.o)", "my files/#1.o", "data.o")]),
        ("TWO", "", "AT", []),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PLAN.encode(),
        PLAN.replace("\n", "\r\n").encode(),
        PLAN.replace("\n", "\r").encode(),
        PLAN.replace("  ", "\t").encode(),
        PLAN.replace("\n", "  \n\n   # note\n").encode(),
        PLAN.rstrip().encode(),
        "# 覆盖\n".encode("gbk") + PLAN.encode(),
    ],
)
def test_as_people_save_it(tmp_path, saved):
    (tmp_path / "plan.ovl").write_bytes(saved)
    assert outline(read_overlay_plan(str(tmp_path / "plan.ovl"))) == outline(parse_overlay_plan(PLAN, "plan.ovl"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("REGION R\nOVERLAI A", 2, "did you mean OVERLAY?"),
        ("REGION R\nOVERLAY", 2, "should read `OVERLAY name`"),
        ("REGION R\nOVERLAY a-b", 2, "letters, digits and underscores"),
        ("REGION R IN FLASH", 1, "should read `REGION name [AT name]`"),
        ("OVERLAY A", 1, "before any REGION"),
        ("REGION R\nOVERLAY A\nINCLUDE a.o", 3, "not inside an OVERLAY"),
        ("REGION R\nOVERLAY A\nREGION S\n  INCLUDE a.o", 4, "not inside an OVERLAY"),
        ("REGION R\nOVERLAY A\n    OVERLAY B\n  OVERLAY C", 4, "lines up with nothing"),
        ("REGION R\nOVERLAY A\n  OVERLAY B\n\tINCLUDE a.o", 4, "tabs and spaces"),
        ("REGION R\nOVERLAY A\nREGION S\nOVERLAY A", 4, "already is an overlay A"),
        ("REGION R\nREGION S\nOVERLAY A", 1, "has no OVERLAY"),
        ("DEPTH 0", 1, "from 1 to"),
        ("DEPTH 99999999999999999999", 1, "from 1 to"),
        ("DEPTH 1\nDEPTH 2", 2, "twice"),
        ("REGION R\n" + "".join(f"{' ' * n}OVERLAY A{n}\n" for n in range(40)), 34, "nested 32 deep"),
    ],
)
def test_mistakes_get_line_and_cause(text, line, words):
    with pytest.raises(LdtoolError) as error:
        parse_overlay_plan(text, "plan.ovl")
    assert error.value.findings[0].span.line == line
    assert words in str(error.value)


def test_damage_gives_a_plan_or_an_error():
    random, outcomes = Random(1), set()
    for _ in range(100):
        text = list(PLAN)
        for _ in range(random.randint(1, 3)):
            text[random.randrange(len(text))] = random.choice(["", *'\n\t "#,(\0\f\x85\u2028\udc80é9'])
        try:
            outcomes.add(bool(parse_overlay_plan("".join(text), "plan.ovl").segments))
        except LdtoolError as error:
            outcomes.add("plan.ovl" in str(error) and "refused")
    assert outcomes == {True, "refused"}
