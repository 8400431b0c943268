"""The replay of a run that fails, backtraces, and overlays as boot sees them."""

import pytest

from ldtool.api.boot import Session, boot
from tests.emulator.firmware import (
    ARM7,
    ARM9,
    F1,
    M0,
    M3,
    M4,
    RV32,
    RV64,
    build,
    build_with_library,
    name_of,
    rom_board,
)
from tests.test_examples import make
from tests.tools import ldtool

LIBRARY = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static int ready;
__attribute__((constructor)) static void prepare(void) { ready = 3; }
static int order(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
int main(void)
{
    char *text = calloc(1, 100);
    snprintf(text, 100, "%d %s", ready, "zyx");
    text = realloc(text, 900);
    qsort(text, strlen(text), 1, order);
    puts(text);
    free(text);
    return ready;
}"""
# Reads a word at an odd address with LDRD, which only a replay notices, if its input is "y".
ON_INPUT = """#include <stdio.h>
char bytes[16];
int main(void)
{
    FILE *log = fopen("log.txt", "a"), *in = FROM;
    fputs("once\\n", log), fclose(log), puts("said");
    if (fgetc(in) == 'y' && remove("stale.txt") == 0)
        __asm__ volatile("ldrd r0, r1, [%0]" :: "r"(bytes + 1) : "r0", "r1");
    return 4;
}"""
CALLS = """#define KEPT __attribute__((noipa))
KEPT int inner(volatile int *p) { volatile int pad[600]; pad[0] = REG(0x70000000); return pad[0] + *p; }
KEPT int middle(int n) { volatile int here = n; if (n > 9) return 0; return (n ? middle(n - 1) : inner(&here)) ^ here; }
int main(void) { return middle(3) + 1; }"""


def notes_of(result):
    return [note.partition(" (")[0] for note in result.findings[0].notes]


@pytest.mark.parametrize(
    ("target", "library"),
    [(M0, "picolibc"), (M4, "picolibc"), (RV32, "picolibc"), (RV64, "picolibc"), (ARM9, "newlib")],
    ids=name_of,
)
def test_a_program_that_fails_for_its_own_reasons_draws_nothing(target, library):
    board = rom_board(target) if library == "picolibc" else target.board
    for thorough in False, True:
        result = boot(board, build_with_library(target, library, LIBRARY), thorough=thorough)
        assert (result.status, result.output, result.findings) == (3, " 3xyz\n", ())


@pytest.mark.parametrize("source", ["stdin", 'fopen("in.txt", "r")'], ids=["console", "file"])
@pytest.mark.parametrize(("answer", "status"), [("y", 125), ("n", 4)])
def test_a_replay_repeats_input_and_leaves_the_host_alone(source, answer, status, tmp_path):
    (tmp_path / "in.txt").write_text(answer)
    (tmp_path / "stale.txt").touch()
    elf = build_with_library(M3, "picolibc", ON_INPUT.replace("FROM", source))
    result = ldtool("boot", rom_board(M3), elf, "--host-dir", tmp_path, input=answer, check=False)
    assert (result.returncode, result.stdout) == (status, "said\n")
    assert result.stderr.startswith("error[unaligned-access]") if status == 125 else not result.stderr
    assert (tmp_path / "log.txt").read_text() == "once\n"


def test_a_replay_repeats_what_came_through_a_uart():
    source = """char bytes[16]; int main(void) { REG(0x40004008) = 3; print("up");
        while (!(REG(0x40004004) & 2)) {}
        if (REG(0x40004000) == 'y') __asm__ volatile("ldrd r0, r1, [%0]" :: "r"(bytes + 1) : "r0", "r1");
        return 4; }"""
    with Session("mps2-an385", build(M3, source)) as session:
        assert session.run(run_for=0.01).status == 0
        session.send("y")
        assert [finding.name for finding in session.run().findings] == ["unaligned-access"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", [M0, M4, ARM7, ARM9, RV32, RV64], ids=name_of)
def test_a_fault_has_a_backtrace(target, level):
    calls = CALLS.replace("600", "60") if target in (M0, ARM7, RV32, RV64) else CALLS
    result = boot(rom_board(target), build(target, calls, level))
    notes = notes_of(result)
    assert notes[0] == "in inner" and notes[1] == "called from middle" and "called from main" in notes
    assert "main.c:3" in result.findings[0].notes[0] and "main.c:5" in result.findings[0].render()


def test_a_time_out_has_a_backtrace_through_the_handler():
    source = """void SVC_Handler(void) { for (volatile unsigned n = 0;; n++) {} }
        __attribute__((noipa)) void ask(void) { __asm__("svc 0"); } int main(void) { ask(); return 0; }"""
    result = boot(rom_board(M3), build(M3, source), timeout=0.05)
    assert result.status == 124 and "in SVC_Handler" in result.findings[0].message
    assert notes_of(result)[:2] == ["SVCall was taken in ask", "called from main"]


def test_a_silenced_fault_still_ends_the_run_and_an_unknown_name_is_refused():
    elf = build(M3, CALLS)
    result = ldtool("boot", rom_board(M3), elf, "--silence", "bad-access", check=False)
    assert (result.returncode, result.stderr) == (125, "")
    result = ldtool("boot", rom_board(M3), elf, "--silence", "bad-acess", check=False)
    assert result.returncode == 1 and "did you mean bad-access" in result.stderr


def test_overlays_are_named_and_their_loads_counted(tmp_path):
    source = """extern char run[], __load_start_one[], __load_stop_one[], __load_start_two[], __load_stop_two[];
        #define LOAD(name) for (int i = 0; i < __load_stop_##name - __load_start_##name; i++) \\
            ((volatile char *)run)[i] = __load_start_##name[i]
        __attribute__((section(".one"), noipa)) int quiet(int x) { return x + 1; }
        __attribute__((section(".two"), noipa)) int wild(int x) { return x ? REG(0x70000000) : 0; }
        int main(void) { for (int n = 0; n < 5; n++) { LOAD(one); quiet(n); LOAD(two); wild(0); }
            LOAD(two); return wild(1); }"""
    script = tmp_path / "overlays.lds"
    script.write_text(
        "SECTIONS { run = 0x20001000; OVERLAY run : AT(0x08004000) { .one { *(.one) } .two { *(.two) } } }"
    )
    result = ldtool("boot", "stm32f103", build(F1, source, "-T", script), "--overlay-loads", check=False)
    rows = [line.split()[:2] for line in result.stderr.splitlines()[1:3]]
    assert rows == [[".two", "6"], [".one", "5"]]
    assert "in wild (0x200010" in result.stderr and "main.c:6) in overlay .two" in result.stderr


@pytest.mark.parametrize(("example", "errors"), [("overlays", 0), ("absolute-loader", 0), ("bootstrap-loader", 1)])
def test_the_examples_stand_a_thorough_watch(example, errors, tmp_path):
    """The last ends by showing a jump that is made too early."""
    result = make(example, f"BUILD={tmp_path}", "BOOT=ldtool boot --thorough --timeout 60")
    assert result.stderr.count("error[") == 2 * errors and result.stderr.count("run-before-copy") == errors
