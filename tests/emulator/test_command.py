"""`ldtool boot` as its users see it: output, messages and exit statuses."""

import os
import pty
import shutil
import signal
import subprocess
import termios
from xml.etree import ElementTree

import pytest

from tests.emulator.firmware import ARM9, COMMON, F1, M3, RV32, build, convert, rom_board, script, start_object
from tests.tools import ARM, LDTOOL, ldtool, run

HELLO = 'int seven = 7; int main(void) { print("hello\\n"); return seven; }'
PASSES = 'int main(void) { print("fine\\n"); return 0; }'
COUNTS = 'int main(void) { print("count: one two\\nmore\\n"); for (volatile unsigned n = 0;; n++) {} }'
RESTS = "int main(void) { for (;;) {} }"
FAULTS = "__attribute__((noipa)) int probe(void) {\n return REG(0x70000004); }\nint main(void) { return probe() + 1; }"
ECHOES = """int main(void) { REG(0x4001380C) = 0x202C; print("ready"); __asm__ volatile("cpsid i");
    for (;;) { while (!(REG(0x40013800) & 0x20)) {} int c = REG(0x40013804);
    if (c == 13) return 3; REG(0x40013804) = c + 1; } }"""


def boot(*arguments, **options):
    result = ldtool("boot", *arguments, check=False, **options)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(("format_name", "name"), [("binary", "a.bin"), ("ihex", "ä b.HEX"), ("elf32-littlearm", "a")])
def test_a_run_that_ends_by_itself_says_only_what_the_firmware_does(tmp_path, format_name, name):
    image = convert(build(M3, HELLO), format_name, tmp_path / name)
    assert boot(rom_board(M3), image) == (7, "hello\n", "")


def test_a_fault_has_its_address_function_and_line():
    status, output, message = boot(rom_board(M3), build(M3, FAULTS))
    assert (status, output) == (125, "")
    assert message.startswith("error[bad-access]: read from 0x70000004, where the board has no memory or device\n")
    assert all(word in message for word in ("in probe (0x", "main.c:3", "called from main", "Default_Handler"))


def test_symbols_come_from_a_matching_elf_or_the_option(tmp_path):
    image = convert(build(M3, FAULTS), "binary", tmp_path / "app.bin")
    shutil.copy(build(M3, HELLO), tmp_path / "app.elf")
    assert "give --elf" in boot(rom_board(M3), image)[2]
    assert "in probe" in boot(rom_board(M3), image, "--elf", build(M3, FAULTS))[2]
    assert "may be wrong" in boot(rom_board(M3), image, "--elf", tmp_path / "app.elf")[2]
    shutil.copy(build(M3, FAULTS), tmp_path / "other.axf")
    assert "in probe" in boot(rom_board(M3), image)[2]


def test_the_ways_to_end_a_run_that_never_exits():
    board, elf = rom_board(M3), build(M3, COUNTS)
    status, _, message = boot(board, elf, "--timeout", "0.2")
    assert status == 124 and "timed out in main" in message
    assert boot(board, elf, "--run-for", "10ms") == (0, "count: one two\nmore\n", "")
    status, _, message = boot(board, elf, "--run-for", "10ms", "--expect", "two", "--expect", "one")
    assert status == 125 and "never printed 'one'" in message
    assert boot(board, elf, "--expect", "one", "--expect", "two")[::2] == (0, "")


def test_resting_says_where():
    status, _, message = boot(rom_board(M3), build(M3, RESTS))
    assert (
        status == 0 and message.startswith("note: the firmware has come to rest in main (") and message.count("\n") == 1
    )
    assert boot(rom_board(M3), build(M3, RESTS), "--expect", "ready")[0] == 125


def test_piped_input_reaches_the_uart():
    assert boot("stm32f103", build(F1, ECHOES), input="HAL\r") == (3, "readyIBM", "")
    status, output, message = boot("stm32f103", build(F1, ECHOES), input="HAL")
    assert (status, output) == (0, "readyIBM") and "waits for input" in message


def test_keys_reach_the_uart_unedited_and_the_terminal_is_restored():
    ours, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    command = [LDTOOL, "boot", "stm32f103", build(F1, ECHOES), "--timeout", "60"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(5) == b"ready"
        while termios.tcgetattr(theirs) == before and process.poll() is None:
            os.sched_yield()
        os.write(ours, b"a")
        assert process.stdout.read(1) == b"b"
        os.write(ours, b"\r")
    assert (process.returncode, termios.tcgetattr(theirs)) == (3, before)


def test_the_terminal_is_restored_when_the_run_is_terminated():
    _, theirs = pty.openpty()
    before = termios.tcgetattr(theirs)
    command = [LDTOOL, "boot", "stm32f103", build(F1, ECHOES), "--timeout", "60"]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as process:
        while termios.tcgetattr(theirs) == before and process.poll() is None:
            os.sched_yield()
        process.terminate()
    assert (process.returncode, termios.tcgetattr(theirs)) == (-signal.SIGTERM, before)


def test_control_c_says_where():
    command = [LDTOOL, "boot", rom_board(M3), build(M3, COUNTS), "--timeout", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "interrupted in main" in process.communicate()[1]
    assert process.returncode == 130


def test_several_images_are_tests(tmp_path):
    noisy = build(M3, 'int main(void) { print("<a> & \\x01\\xff\\n"); return 2; }')
    images = [build(M3, PASSES), noisy, build(M3, FAULTS), build(M3, COUNTS), tmp_path / "missing.elf"]
    status, output, _ = boot(rom_board(M3), *images, "--timeout", "0.3", "--junit", tmp_path / "out.xml")
    assert status == 1 and output.endswith("1 passed, 4 failed\n") and "fine" not in output and "in probe" in output
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["5", "3", "1"]
    assert [case[0].get("message") for case in suite] == [None, "status 2", "fault", "timed out", "could not be run"]
    assert suite[1].find("system-out").text.startswith("<a> & ")
    assert boot(rom_board(M3), images[0], images[0])[0] == 0


def test_linking_in_memory_leaves_no_file(tmp_path):
    (tmp_path / "main.c").write_text(f'#include "semihost.h"\n{HELLO}')
    run(ARM + "gcc", *M3.flags.split(), "-I", COMMON, "-c", "main.c", cwd=tmp_path)
    arguments = [rom_board(M3), "--gc-sections", "-T", script(M3), start_object(M3), "--timeout", "9", "main.o"]
    assert boot(*arguments, cwd=tmp_path) == (7, "hello\n", "")
    assert sorted(os.listdir(tmp_path)) == ["main.c", "main.o"]
    status, _, message = boot(*arguments[:-1], cwd=tmp_path)
    assert status == 1 and "main" in message


@pytest.mark.parametrize("format_name", ["elf32-littlearm", "binary"])
def test_trace_tells_the_story(tmp_path, format_name):
    source = """int data[8] = {1, 2, 3, 4, 5, 6, 7, 8}, zeroes[100];
        __attribute__((section(".data.code"), noipa, long_call)) int in_ram(void) { return data[1] + zeroes[1]; }
        int main(void) { return in_ram(); }"""
    image = convert(build(M3, source), format_name, tmp_path / "app")
    status, _, story = boot(rom_board(M3), image, "--trace")
    steps = [
        "reset: cortex-m3",
        "copied ",
        "cleared 40",
        *(["reached main"] if format_name != "binary" else []),
        "jump to RAM",
    ]
    lines = story.splitlines()
    assert status == 2 and len(lines) == len(steps) and all(map(str.__contains__, lines, steps))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stm32f104", "a.bin"], "did you mean stm32f10"),
        (["stm32f103"], "give an image"),
        (["stm32f103", "none.bin"], "cannot read none.bin"),
        (["stm32f103", "a.bin", "--timeot", "3"], "did you mean --timeout"),
        (["stm32f103", "a.bin", "--run-for", "soon"], "soon is not a time"),
        (["stm32f103", "a.bin", "b.bin", "--gdb", "0"], "--gdb goes with one image"),
    ],
)
def test_bad_arguments(arguments, words):
    status, output, message = boot(*arguments)
    assert (status, output) == (1, "") and words in message


def test_an_image_for_another_processor_is_refused():
    status, _, message = boot(rom_board(ARM9), build(RV32, PASSES))
    assert status == 1 and "built for RV32" in message


def test_boards_are_listed_and_shown():
    listed = [line.split()[0] for line in ldtool("boards").stdout.splitlines()]
    wanted = "mps2-an385 mps2-an386 microbit versatilepb riscv32-virt riscv64-virt hifive1 stm32f103 stm32f407 s3c2440"
    assert set(wanted.split()) <= set(listed)
    assert "0x08000000  1 MB" in ldtool("boards", "stm32f407").stdout
