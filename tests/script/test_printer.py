"""GNU ld's map shows how it grouped and folded each expression, so this tests the grammar as much as the printer."""

import random
import re

from ldtool.script.printer import format_assignment, format_rule
from ldtool.script.reader import parse_script
from tests.tools import ARM, run

NUMBERS = [*"0 1 7 010 08 0x1F 0X10k 4K 2m $ff $1K 10h ffH 10x 101b 17o 19d 12b add 0x".split(), "9" * 30]  # noqa: SIM905
OPERANDS = [
    *NUMBERS,
    "x",
    "x",
    '"x"',
    "x/y",
    ".",
    "SIZEOF_HEADERS",
    "SIZEOF(.t)",
    "DEFINED(x)",
    "CONSTANT(MAXPAGESIZE)",
]
OPERATORS = ["+", "-", "*", "&", "|", "<<", ">>", "==", "!=", "<", ">", "<=", ">=", "&&", "||"]
FORMS = [
    *("({})", "-{}", "~{}", "!{}", "+{}", "{} / 3", "{} % -5", "{} ? {} : {}", "MAX({}, {})", "MIN({}, {})"),
    *("LOG2CEIL({})", "ABSOLUTE({})", "ALIGN({}, 4)", "BLOCK({})", "NEXT({})", 'SEGMENT_START("a", {})'),
    'ASSERT(1 || ({}), "a b")',
    *(f"{{}} {operator} {{}}" for operator in OPERATORS * 2),
]
RULES = """*(.a .b) a.o * KEEP(*(SORT(.a*))) SORT(*)(.a) SORT_NONE(*)(SORT_NONE(.a)) [ .a .b ] *(.a, .b)
    EXCLUDE_FILE(x.o y.o) *(EXCLUDE_FILE(*z *w) .a SORT_BY_INIT_PRIORITY(EXCLUDE_FILE(v) .b))
    *(SORT(SORT_BY_ALIGNMENT(.a)) SORT_BY_ALIGNMENT(SORT(.b)) SORT(SORT(.c))) INPUT_SECTION_FLAGS(SHF_WRITE) *l.a:*(.a)
"""


def expression(chance, depth):
    if not depth:
        return chance.choice(OPERANDS)
    return chance.choice(FORMS).format(*(expression(chance, chance.randrange(depth)) for _ in range(3)))


def map_of(text, folder):
    run(ARM + "as", "-o", folder / "a.o", input="")
    (folder / "a.lds").write_text(text)
    return run(ARM + "ld", "-Ta.lds", "a.o", "-M", cwd=folder).stdout


def test_assignments(tmp_path):
    chance = random.Random(1)
    values = [*NUMBERS, *(expression(chance, 4) for _ in range(1500))]
    lines = [f"v{number} = {value};" for number, value in enumerate(values)]
    lines += ["v1 += 2;", "HIDDEN(v = 1);", "PROVIDE(v = 2);", "PROVIDE_HIDDEN(v = x);"]
    lines += [f"v = DATA_SEGMENT_{call};" for call in ("ALIGN(16, 8)", "RELRO_END(0, .)", "END(.)")]
    text = f"x = 3; x/y = 4; SECTIONS {{ .t : {{ LONG(0) }} {' '.join(lines)} }}"
    ours = [format_assignment(node) for node in parse_script(text, "a").statements[-1].body[1:]]
    assert ours == re.findall(r"(?:PROVIDE \()?v\d* = .*", map_of(text, tmp_path))


def test_rules(tmp_path):
    text = f"SECTIONS {{ .t : {{ {RULES} }} }}"
    ours = [format_rule(rule) for rule in parse_script(text, "a").statements[0].body[0].body]
    assert ours == re.findall(r"(?m)^ (\S.*\))$", map_of(text, tmp_path))
