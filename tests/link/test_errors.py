"""What a link says of bad input, and that it loses nothing by it."""

import pytest

from tests.tools import ARM, assemble, ldtool, run

SCRIPT = (
    "MEMORY { ROM : ORIGIN = 0, LENGTH = 1K }\nSECTIONS {\n  .text : { *(.text*) *(.rodata*) *(.data*) } > ROM\n}\n"
)


@pytest.fixture
def link(tmp_path):
    """Compiles C sources and links them. It checks that a failure leaves the last output and no litter."""

    def link(*options, script=SCRIPT, **sources):
        for name, text in sources.items():
            (tmp_path / f"{name}.c").write_text(text)
            run(ARM + "gcc", "-mcpu=cortex-m3", "-g", "-w", "-c", f"{name}.c", cwd=tmp_path)
        (tmp_path / "board.lds").write_text(script)
        (tmp_path / "out.elf").write_text("the last good build")
        before = set(tmp_path.iterdir())
        objects = [f"{name}.o" for name in sources]
        result = ldtool("link", "-T", "board.lds", "-o", "out.elf", *objects, *options, cwd=tmp_path, check=False)
        if result.returncode:
            assert result.returncode == 1
            assert (tmp_path / "out.elf").read_text() == "the last good build"
            assert set(tmp_path.iterdir()) == before
        return result

    return link


def test_script_error_gives_place_line_and_expectation(link):
    said = link(script="SECTIONS {\n  .text : { x = 1 + ; }\n}\n", a="").stderr
    assert "board.lds:2:21: .text : { x = 1 + ; }" in said
    assert "expected" in said


def test_undefined_symbol_gives_who_refers_to_it(link):
    said = link(
        a="int blink(void);\nint main(void)\n{\n  return blinc();\n}\n", b="int blink(void) { return 0; }"
    ).stderr
    assert "undefined reference to blinc" in said
    assert "main (a.c:4)" in said
    assert "did you mean blink" in said


@pytest.mark.parametrize("options", [[], ["--gc-sections"]])
@pytest.mark.parametrize("definition", ["int twice(void) { return 1; }", "int twice = 1;"])
def test_duplicate_symbol_gives_both_lines(link, definition, options):
    said = link(*options, a=definition, b="\n\n" + definition).stderr
    assert "multiple definition of twice" in said
    assert "a.c:1" in said
    assert "b.c:3" in said


def test_overflow_gives_the_amount_and_the_largest(link):
    said = link(a="const char table[1100] = {1};").stderr
    assert "region ROM overflowed by 76 bytes" in said
    assert "table" in said


def test_unknown_option_gives_the_nearest(link):
    assert "did you mean --gc-sections?" in link("--gc-sectoins", a="").stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["missing.o"], "cannot read missing.o"),
        (["-lmissing"], "cannot find library -lmissing"),
        (["-shared"], "-shared"),
        (["-Map", "a.o"], "would replace the input a.o"),
        (["-o", "board.lds"], "would replace the input board.lds"),
        (["-o", "no/such/folder"], "cannot write no/such/folder"),
        (["--oformat", "binary"], "ldtool objcopy"),
        (["--require-defined=absent"], "absent is required"),
        (["-m", "elf32lriscv"], "a.o is for 32-bit ARM"),
    ],
)
def test_refusals(link, options, words):
    result = link(*options, a="int x;")
    assert result.returncode == 1
    assert words in result.stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ('SECTIONS { .text : { *(.text) } }\nASSERT(SIZEOF(.text) > 999, "too small")', "too small"),
        ("SECTIONS { .text : { . = 8; . = 4; } }", "cannot move backwards"),
        ("SECTIONS { .text : { LONG(stack_tpo) } stack_top = 4; }", "did you mean stack_top?"),
        ("SECTIONS { .text ADDR(.data) : { *(.text) } .data : { *(.data) } }", ".data comes later"),
        ("SECTIONS { .text : { *(.text) } x = 4 / (SIZEOF(.text) & 0); }", "division by zero"),
        ("SECTIONS { .text : { *(.text) . += 3000M; } }", "the limit is"),
        ("SECTIONS { .text : { *(.text) .=ALIGN(4); } }", "put spaces around"),
    ],
)
def test_script_mistakes(link, script, words):
    result = link(script=script, a="int x = 1; int main(void) { return x; }")
    assert result.returncode == 1
    assert words in result.stderr
    assert "board.lds:" in result.stderr


def test_branch_out_of_range(link, tmp_path):
    assemble(tmp_path / "near.o", ".thumb\nb.n far")
    said = link("near.o", "--defsym=far=0x10000", a="").stderr
    assert "R_ARM_THM_JUMP11 cannot reach far" in said
    assert "±2 KB" in said


def test_missing_entry_is_a_warning_unless_fatal(link):
    assert "cannot find entry symbol strat" in link("-e", "strat", a="void start(void) {}").stderr
    assert link("-e", "strat", "--fatal-warnings", a="").returncode == 1


def test_rwx_segment_is_a_warning_when_asked_for(link):
    sources = {"a": "int x = 1; int main(void) { return x; }", "script": "SECTIONS { .all : { *(.text .data) } }"}
    assert "RWX" in link("--warn-rwx-segments", **sources).stderr
    assert "RWX" not in link(**sources).stderr


def test_reports_that_options_ask_for(link, tmp_path):
    options = ["--gc-sections", "--print-gc-sections", "-e", "main", "-y", "used", "--dependency-file=out.d"]
    said = link(*options, a="int main(void) { return used(); }", b="int used(void) { return 1; }", c="int dead = 1;")
    assert "removing unused section '.data' in file 'c.o'" in said.stderr
    assert "a.o: reference to used\nb.o: definition of used\n" in said.stderr
    assert (tmp_path / "out.d").read_text().startswith("out.elf: \\\n  board.lds \\\n  a.o \\\n  b.o \\\n  c.o\n")


def test_build_id_follows_the_contents(link, tmp_path):
    def build_id(value):
        link("--build-id", script="SECTIONS { .data : { *(.data) } }", a=f"int x = {value};")
        return run(ARM + "readelf", "-n", tmp_path / "out.elf").stdout.split()[-1]

    assert build_id(1) == build_id(1) != build_id(2)
