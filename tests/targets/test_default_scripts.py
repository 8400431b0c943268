"""The built-in scripts against GNU ld's own: statement by statement, and by what GNU ld makes of them."""

import pytest

from ldtool.link.arguments import parse_arguments
from ldtool.script import syntax
from ldtool.script.printer import format_expression
from ldtool.script.reader import parse_script
from ldtool.targets.arm import default_script as arm
from ldtool.targets.riscv import default_script as riscv
from tests.tools import ARM, RISCV, run

COMMON = ["", "-r", "-N", "-n", "-z separate-code", "-z nocombreloc"]
PIE = ["-pie", "-pie -z separate-code", "-pie -z nocombreloc", "-pie -N", "-pie -n", "-N -z separate-code"]
LINKS = [(ARM, "armelf", flags) for flags in COMMON + PIE]
LINKS += [(RISCV, f"elf{bits}lriscv", flags) for bits in (32, 64) for flags in COMMON]
COMPILE = {
    "armelf": ["-mcpu=cortex-m3", "-mthumb"],
    "elf32lriscv": ["-march=rv32imac", "-mabi=ilp32"],
    "elf64lriscv": [],
}
PROGRAM = """
int common, small = 1, zero = 0, large[40] = {1};
__thread int local = 3;
const char *text = "text";
const double ratio = 1.5;
__attribute__((section(".noinit"))) int kept;
__attribute__((section(".orphan"))) int orphan = 2;
__attribute__((constructor(200))) void early(void) { small++; }
__attribute__((cold, destructor)) void late(void) { zero++; }
int _start(void) { return common + small + large[zero] + *text; }
"""


def ours(emulation, flags):
    options = parse_arguments(flags.split())
    return arm.default_script(options) if emulation == "armelf" else riscv.default_script(options, int(emulation[3:5]))


def meaning(node):
    """A tree without its places, and with its constants worked out."""
    if isinstance(node, syntax.Expression):
        return format_expression(node)
    if isinstance(node, syntax.Command):
        return node.keyword, node.names[0]
    if isinstance(node, tuple):
        return [meaning(field) for field in node if not isinstance(field, syntax.Span)]
    return node


def statements(text):
    *commands, sections = parse_script(text, "default").statements
    return [meaning(statement) for statement in [*commands, *sections.body]]


@pytest.mark.parametrize(("tools", "emulation", "flags"), LINKS)
def test_every_statement_is_gnus(tools, emulation, flags):
    theirs = run(tools + "ld", "-m", emulation, "--verbose", *flags.split()).stdout.split("=" * 50)[1]
    assert statements(ours(emulation, flags)) == statements(theirs)


@pytest.mark.parametrize(("tools", "emulation", "flags"), [link for link in LINKS if "-pie -n" not in link[2].lower()])
def test_gnu_ld_links_the_same_with_it(tmp_path, tools, emulation, flags):
    options = [*COMPILE[emulation], "-O2", "-g", "-fcommon", "-fdata-sections", "-funwind-tables"]
    run(tools + "gcc", *options, "-c", "-xc", "-", "-o", "a.o", input=PROGRAM, cwd=tmp_path)
    (tmp_path / "ours.lds").write_text(ours(emulation, flags))
    link = [tools + "ld", "-m", emulation, *flags.split(), "a.o", "--defsym=__aeabi_unwind_cpp_pr0=0"]
    run(*link, "-o", "theirs", cwd=tmp_path)
    run(*link, "-T", "ours.lds", "-o", "ours", cwd=tmp_path)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
