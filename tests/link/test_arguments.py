import re
import shlex
import sys
from pathlib import Path

import pytest

from ldtool.diagnostics import LdtoolError
from ldtool.link import option_table
from ldtool.link.arguments import help_text, parse_arguments, version_text
from ldtool.link.options import Group, InputFile, LinkOptions, SectionStart
from ldtool.script.syntax import Assignment, Script
from tests.tools import ARM, RISCV, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib").mkdir()
    Path("test.lds").write_text("a = 1;")


def parse(line):
    return parse_arguments(shlex.split(line))


def changes(line):
    defaults = vars(LinkOptions())
    return {name: value for name, value in vars(parse(line)).items() if value != defaults[name]}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("-o a|-oa|--output=a|--output a|-o b -o a", {"output": "a"}),
        ("-output", {"output": "utput"}),
        ("-omagic", {"output": "magic"}),
        ("--gc-sections|-gc-sections|--gc-s", {"gc_sections": True}),
        ("-e go|-ego|--entry=go|-entry go|--ent go", {"entry": "go"}),
        ("-umain|--undefined=main|-undefined main", {"undefined": ["main"]}),
        ("-Map a|-Map=a|--Map=a", {"map_path": "a"}),
        ("-Map=%", {"map_path": "a.out.map"}),
        ("-Map=lib -o x/a", {"map_path": "lib/a.map", "output": "x/a"}),
        (
            "-Ttext 100|-Ttext=0x100|--Ttext=100",
            {"inputs": [SectionStart(".text", 256, "text")], "segment_starts": {"text": 256}},
        ),
        ("-Ttext-segment=8000", {"segment_starts": {"text-segment": 0x8000}}),
        ("--section-start=.a=ff|--section-start .a=0XFF", {"inputs": [SectionStart(".a", 255)]}),
        ("-z max-page-size=16|-zmax-page-size=0x10|-z max-page-size=020", {"max_page_size": 16}),
        ("-z now -z text -z notext", {"z_keywords": {"now"}}),
        ("-melf32lriscv|-m elf32lriscv", {"emulation": "elf32lriscv"}),
        ("-N|--omagic", {"paged": False, "writable_text": True}),
        ("-N -n", {"paged": False}),
        ("-sx", {"strip": "all", "discard_locals": "all"}),
        ("-r -s", {"relocatable": True, "check_sections": False, "strip": "debug", "discard_locals": "all"}),
        ("--build-id|--build-id=sha1", {"build_id": "sha1"}),
        ("--build-id=0xAB-cd", {"build_id": "0xabcd"}),
        ("--sort-common", {"sort_common": "descending"}),
        ("--unique --unique=.a*", {"unique_orphans": True, "unique_sections": [".a*"]}),
        ("--orphan-lma=vma", {"orphan_lma": "vma"}),
        ("--orphan=warn", {"orphan_handling": "warn"}),
        ("--fatal-warnings -w", {"show_warnings": False}),
        ("--unresolved-symbols=ignore-all|-z undefs", {"report_unresolved": False}),
        ("-t -t", {"trace_files": 2}),
        ("-v|-V", {"show": "banner"}),
        ("--version --nonsense", {"show": "version"}),
        ("--target1-abs --target1-rel --target2=abs", {"target_options": {"target1": "rel", "target2": "abs"}}),
        ("--fix-cortex-a8 --no-fix-cortex-a8", {"target_options": {"fix-cortex-a8": "no"}}),
        ("--stub-group-size=-0x10", {"target_options": {"stub-group-size": "-16"}}),
        ("-plugin p -plugin-opt=-a=b -plugin-opt c", {"plugin": "p", "plugin_options": ["-a=b", "c"]}),
        ("-L=/a -L $SYSROOT/b -Lc --sysroot=/s", {"sysroot": "/s", "search_paths": ["/s/a", "/s/b", "c"]}),
        ("-Bstatic -O1 -flto=4 -flavor gnu -G 8 -EL --as-needed -rpath a -R lib --build-id=none -z norelro", {}),
    ],
)
def test_spellings(lines, expected):
    for line in lines.split("|"):
        assert changes(line) == expected, line


def test_inputs_keep_their_order_and_state():
    inputs = parse(
        "a.o -Ttest.lds --defsym x=1 --push-state --whole-archive -( -lc -( -l:b.a -) -) --pop-state "
        "-b binary c -b default -library -R test.lds"
    ).inputs
    assert [type(item) for item in inputs[1:3]] == [Script, Assignment]
    assert [inputs[0], *inputs[3:]] == [
        InputFile("a.o"),
        Group([InputFile("c", True, True), Group([InputFile(":b.a", True, True)])]),
        InputFile("c", is_binary=True),
        InputFile("ibrary", is_library=True),
        InputFile("test.lds", just_symbols=True),
    ]


def test_scripts_are_found_in_earlier_folders():
    Path("lib/board.lds").write_text("SEARCH_DIR(more)")
    Path("more").mkdir()
    Path("more/extra.lds").write_text("")
    options = parse("-Llib -T board.lds -Llast -T extra.lds -dT unused.lds")
    assert [script.paths for script in options.inputs] == [("lib/board.lds",), ("more/extra.lds",)]
    assert (options.search_paths, options.default_script) == (["lib", "more", "last"], None)
    assert parse("-dT board.lds -Llib -nostdlib").default_script.paths == ("lib/board.lds",)
    with pytest.raises(LdtoolError, match="that come before it"):
        parse("-T board.lds -Llib")


def test_response_files_split_as_in_gnu_ld():
    Path("outer").write_text("""a "b c"\r\n'd "e' f\\ g h"i j"k @inner "l\\"m" 'n\\\\o' é @missing""")
    Path("inner").write_text("p\tq")
    names = [file.name for file in parse("@outer").inputs]
    assert names == ["a", "b c", 'd "e', "f g", "hi jk", "p", "q", 'l"m', "n\\o", "é", "@missing"]
    assert re.findall("cannot find (.*): No such", run(ARM + "ld", "@outer", check=False).stderr) == names


def test_a_response_file_may_have_a_bom_but_not_name_itself():
    Path("words").write_text("-o a", encoding="utf-8-sig")
    assert parse("@words").output == "a"
    Path("words").write_text("@words")
    with pytest.raises(LdtoolError, match="name itself"):
        parse("@words")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--gc-sectons", "unknown option --gc-sectons\n  help: did you mean --gc-sections?"),
        ("-nostartfiles", "option of the compiler"),
        ("-mcpu=cortex-m3", "option of the compiler"),
        ("--no-warn", "ambiguous"),
        ("-o", "-o needs a value"),
        ("--cref=yes", "takes no value"),
        ("-Ttext=1K", "hex number"),
        ("-z max-page-size=3", "power of two"),
        ("--orphan-lma=lma", "use gnu or vma"),
        ("-m elf_i386", "armelf"),
        ("-b ihex", "does not support 'ihex'"),
        ("-shared", "-shared is not supported"),
        ("--be8", "little-endian"),
        ("--fix-stm32l4xx-629360", "not supported"),
        ("-z start-stop-gc", "-z start-stop-gc is not supported"),
        ("--version-script=v -pie", "--version-script is not supported together with -pie"),
        ("-r -pie", "together"),
        ("-)", "no --start-group"),
        ("--pop-state", "no --push-state"),
        ("-Ttest.lds -Ttest.lds", "twice"),
        ("--defsym a", "expected `=`"),
        ("--", "unknown option"),
    ],
)
def test_refusals(line, message):
    with pytest.raises(LdtoolError, match=re.escape(message)):
        parse(line)


@pytest.mark.parametrize("line", ["-z relro", "-( a.o", "-Map=", "--just-symbols=missing.elf"])
def test_what_gnu_ld_lets_pass_is_a_warning(line):
    assert [finding.severity for finding in parse(line).warnings] == ["warning"]


@pytest.mark.parametrize("tools", [ARM, RISCV])
def test_every_option_of_gnu_ld_is_known(tools):
    listed = run(tools + "ld", "--help").stdout.replace("[no-]", "")
    usages = re.findall(r"(?m)^  (-\S.*?)(?:  |$)", listed)
    options = {option for usage in usages for option in re.findall(r"(?:^|, )(-z [\w-]+|-[\w()-]+)", usage)}
    assert len(options) > 200
    for option in options:
        try:
            assert "-z" not in str(parse_arguments([*option.split(), "1"]).warnings) or option == "-z relro"
        except LdtoolError as error:
            assert "unknown option" not in str(error) and "ambiguous" not in str(error)


def test_every_row_sets_a_field_that_exists():
    rows = [row[3:] for rows in option_table.OPTIONS.values() for row in rows] + [
        r[1:] for r in option_table.Z_KEYWORDS
    ]
    assert {row[1] for row in rows if row[0] in ("set", "store", "append", "choose")} <= set(vars(LinkOptions()))


@pytest.mark.parametrize(
    "compiler",
    [
        f"{ARM}gcc -mcpu=cortex-m4 -flto -static -s",
        f"{ARM}gcc -march=armv4 -pie -specs=nano.specs",
        f"{RISCV}gcc -march=rv32imac -mabi=ilp32 -mno-relax -r",
        "clang-22 --target=arm-none-eabi -static-pie",
        "clang-22 --target=riscv64-unknown-elf -mno-relax",
    ],
)
def test_what_compilers_pass(compiler):
    Path("a.o").touch()
    line = [line for line in run(*compiler.split(), "-###", "a.o").stderr.splitlines() if line.startswith(" ")][-1]
    options = parse_arguments(shlex.split(line)[1:])
    assert InputFile("a.o") in options.inputs
    assert options.warnings == []


def test_the_probes_of_build_systems():
    banner = version_text(False)
    assert version_text(True).splitlines()[0] == banner
    assert "ldtool" in banner
    assert (banner.split()[:2], banner.split()[-1]) == (["GNU", "ld"], "2.40")  # Kbuild
    assert re.match(r"GNU ld \([^)]+\) ([0-9.]+)", banner)[1] == "2.40"  # CMake and Zephyr
    assert re.search(r"\d+(\.\d+)+", version_text(True))[0] == "2.40"  # Meson
    assert not re.search("LLD|gold|mold", version_text(True))
    assert re.search(": supported targets:.* elf", help_text())  # libtool
    assert all(option in help_text() for option in ("no-whole-archive", "--dependency-file", "--push-state"))
    assert max(map(len, help_text().splitlines())) <= 110


def test_nothing_heavy_is_imported():
    program = "import sys; before = set(sys.modules); import ldtool.link.arguments; print(*set(sys.modules) - before)"
    imported = set(run(sys.executable, "-c", program).stdout.split())
    assert not imported & {"argparse", "dataclasses", "hashlib", "lark", "pathlib", "ldtool.script.parser"}
