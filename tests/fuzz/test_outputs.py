"""A command that fails or is stopped leaves the previous output whole, and nothing beside it."""

import os
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from ldtool import files
from tests.fuzz.samples import objects_of
from tests.objcopy.programs import refusal
from tests.tools import LDTOOL

LINK = f"link -T m3.lds {objects_of('m3')}"
WRITERS = [
    f"{LINK} -o old",
    f"{LINK} -o /dev/null -Map old",
    f"{LINK} -o /dev/null --map=old",
    f"{LINK} -o /dev/null --dependency-file old",
    "objcopy -O binary m3.elf old",
    "objcopy -O ihex m3.elf old",
    "objcopy -S m3.elf",
    "objcopy --dump-section .text=old m3.elf /dev/null",
    "objcopy -O binary --split m3.elf old",
    "merge -O srec app.hex -o old",
    "map m3.elf -o old",
    "script board.cfg -o old",
    "boot stm32f103 m3-overlays.elf --junit old",
]
PRINTERS = ["--help", "map --help", "boards", "info m3.elf", "map m3.elf --html", "diff m3.elf app.hex"]
PRINTERS += ["script board.cfg", "check --list", f"{LINK} -M -o /dev/null", "boot stm32f103 m3-overlays.elf"]
# The signal comes at the worst moment: the draft is written, and has not yet taken the output's place.
SIGNALLED = """
import os, signal, sys
from ldtool.cli.main import main
def on_event(event, arguments):
    if event == "os.rename" and os.path.dirname(arguments[1]) == os.getcwd():
        signal.raise_signal(number)
number = int(sys.argv.pop(1))
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
sys.addaudithook(on_event)
main()
"""


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture
def before():
    for name in ("old", "old-0x08000000"):
        Path(name).write_text("the previous output")
    return contents()


def start(*words, stdout=subprocess.PIPE, prepare=None):
    result = subprocess.run(
        words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE, preexec_fn=prepare, timeout=120
    )
    assert b"Traceback" not in result.stderr and b"Exception" not in result.stderr, result.stderr
    return result.returncode, result.stderr.decode()


def disk_of(size):
    def prepare():
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would leave its own files cut short
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return prepare


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk(line, before):
    status, messages = start(LDTOOL, *line.split(), prepare=disk_of(40))
    assert status == 1 and "error: cannot write " in messages and "File too large" in messages
    assert contents() == before


def test_no_output_is_replaced_until_all_are_written(before):
    line = "objcopy --dump-section .text=old -O binary -j .data m3.elf old-0x08000000"
    assert "cannot write old: " in start(LDTOOL, *line.split(), prepare=disk_of(100))[1]
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "number"),
    [*((line, signal.SIGTERM) for line in WRITERS), *((line, signal.SIGINT) for line in WRITERS)],
)
def test_a_signal(line, number, before):
    one_core = getattr(os, "sched_setaffinity", lambda *_: None)  # so that no second process writes the map
    words = [sys.executable, "-c", SIGNALLED, str(int(number)), *line.split()]
    status, _ = start(*words, prepare=lambda: one_core(0, {min(os.sched_getaffinity(0))}))
    assert status == (130 if number == signal.SIGINT else -number)
    assert contents() == before


@pytest.mark.parametrize(
    "line",
    [
        "link -T m3.lds m3-start.o -o old --dependency-file old-0x08000000",
        "objcopy -O ihex --change-addresses 0x100000000 rv64.elf old",
        "merge -O ihex app.hex board.cfg@0x08000000 -o old",
        "map app.hex -o old",
        "script plan.ovl -o old",
    ],
)
def test_a_refusal(line, before):
    refusal(*line.split())
    assert contents() == before


@pytest.mark.parametrize("line", PRINTERS)
def test_a_full_standard_output(line):
    with open("/dev/full", "wb") as full:
        status, messages = start(LDTOOL, *line.split(), stdout=full)
    assert status == 1 and messages.endswith("error: cannot write to standard output: No space left on device\n")


@pytest.mark.parametrize("line", ["boards", "map m3.elf --html", "boot stm32f103 m3-overlays.elf"])
def test_a_standard_output_that_is_closed_or_has_no_reader(line):
    closed = start(LDTOOL, *line.split(), prepare=lambda: os.close(1))
    assert closed == (1, "error: cannot write to standard output: it is closed\n")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert start(LDTOOL, *line.split(), stdout=pipe) == (1, "")


def test_a_command_with_nothing_to_print_needs_no_streams():
    assert start(LDTOOL, *LINK.split(), "-q", "-o", "new", prepare=lambda: os.closerange(0, 3))[0] == 0
    assert Path("new").read_bytes() == Path("m3.elf").read_bytes()


def test_running_out_of_memory_is_an_error(before):
    Path("large.lds").write_text("SECTIONS { .text : { *(.text*) . += 900M; } }")
    line = "link -T large.lds m3-library.o -o old"
    status, messages = start(
        LDTOOL, *line.split(), prepare=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 29,) * 2)
    )
    assert (status, messages) == (1, "error: there is not enough memory\n")
    assert Path("old").read_bytes() == before["old"]


def test_any_thread_can_write_and_handlers_are_put_back():
    handler = signal.getsignal(signal.SIGTERM)
    thread = threading.Thread(target=files.write_text, args=("new", "one"))
    thread.start()
    thread.join()
    files.write_text("other", "two")
    assert (Path("new").read_text(), signal.getsignal(signal.SIGTERM)) == ("one", handler)
