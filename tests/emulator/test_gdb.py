"""Real GDB sessions, and damaged packets."""

import socket
import subprocess
from contextlib import contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldtool.api.boot import Session
from ldtool.emulator.gdb import Debugger
from ldtool.emulator.gdb_link import Link
from tests.emulator.firmware import ARM7, ARM9, M0, M3, M4, RV32, RV64, build, name_of, rom_board
from tests.tools import LDTOOL, run

PROGRAM = """volatile int total = 100, watched;
int add(int amount) {
    total += amount;
    return total;
}
int main(void) {
    for (int i = 1; i < 4; i++)
        add(i);
    watched = 5;
    print("done\\n");
    return total;
}"""


@contextmanager
def server(target, elf):
    command = [LDTOOL, "boot", rom_board(target), elf, "--gdb", "0", "--timeout", "60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().split()[-1]
        finally:
            process.kill()


def debug(target, source, *commands):
    elf = build(target, source, "-O0")
    with server(target, elf) as (process, address):
        words = [word for command in (f"target remote {address}", *commands) for word in ("-ex", command)]
        session = run("gdb-multiarch", "-nx", "-batch", *words, elf, check=False)
        output, _ = process.communicate(timeout=60)
    return session.stdout + session.stderr, process.returncode, output


@pytest.mark.parametrize("target", [M0, M4, ARM7, ARM9, RV32, RV64], ids=name_of)
def test_a_session(target):
    commands = ["break add", "continue", "continue", "backtrace", "next", "print total", "set var total = 10", "finish"]
    commands += [
        "delete",
        "set $before = $pc",
        "stepi",
        "print $pc != $before",
        "watch watched",
        "continue",
        "continue",
    ]
    transcript, status, output = debug(target, PROGRAM, *commands)
    for words in ("add (amount=2)", "in main ()", "$1 = 103", "is $2 = 10\n", "$3 = 1", "New value = 5", "code 015"):
        assert words in transcript
    assert (status, output) == (13, "done\n")


def test_registers_calls_reset_and_detaching():
    commands = ["break main", "continue", "set $s3 = 1.5", "print $s3", "print add(5)", "print/x *(int *)0xE000ED00"]
    commands += ["print *(int *)0x70000000", "monitor reset", "maintenance flush register-cache", "frame", "detach"]
    transcript, status, _ = debug(M4, PROGRAM, *commands)
    for words in ("$1 = 1.5", "$2 = 105", "$3 = 0x410fc240", "Cannot access memory", "#0  Reset_Handler"):
        assert words in transcript
    assert status == 106


def test_a_fault_stops_where_it_can_be_looked_at():
    transcript, status, _ = debug(M3, "int main(void) { return REG(0x70000004); }", "continue", "backtrace", "continue")
    assert all(words in transcript for words in ("read from 0x70000004", "SIGSEGV", "signal handler called", "main ()"))
    assert status == 125


def test_interrupting_and_damaged_packets():
    with server(M3, build(M3, "int main(void) { for (volatile unsigned n = 0;; n++) {} }")) as (process, address):
        port = int(address.split(":")[1])
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            stream = connection.makefile("rb")
            connection.sendall(b"junk$g#00")
            assert stream.read(1) == b"-"
            connection.sendall(b"$c#63\x03")
            assert stream.read(8) == b"+$T02#b6"
            connection.sendall(b"$k#6b")
            assert process.wait(30) == 0


@settings(max_examples=15)
@given(
    st.lists(
        st.from_regex(
            r"([gGpPmMHT?]|[Zz][0-5],|qRcmd,|qXfer:features:read:target.xml:)[0-9a-fz,:=]{0,20}", fullmatch=True
        )
    )
)
def test_any_packet_gets_a_reply(packets):
    ours, theirs = socket.socketpair()
    with ours, theirs, Session(rom_board(M3), build(M3, PROGRAM)) as session:
        debugger = Debugger(session.runner, Link(ours))
        assert all(isinstance(debugger.answer(packet), str) for packet in packets)
