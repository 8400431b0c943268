"""What the manual of GDB's remote protocol requires of a stub."""

import socket
from contextlib import contextmanager

import pytest

from ldtool.api.boot import Session
from ldtool.emulator.gdb import Debugger
from ldtool.emulator.gdb_link import Link
from tests.emulator.firmware import ARM9, M3, RV32, build, name_of, rom_board
from tests.emulator.test_gdb import debug

SPINNING = "int main(void) { for (volatile unsigned n = 0;; n++) {} }"


@contextmanager
def connected():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.settimeout(10)
        yield Link(ours), theirs


@pytest.fixture
def answer():
    with connected() as (link, _), Session(rom_board(M3), build(M3, SPINNING)) as session:
        yield Debugger(session.runner, link).answer


def program_counter(answer):
    return int.from_bytes(bytes.fromhex(answer("pf")), "little")


def test_an_interrupt_sent_while_stopped_waits_for_the_next_run():
    with connected() as (link, gdb):
        gdb.sendall(b"\x03$c#63")
        assert link.receive(10) == "c"
        assert link.is_interrupted()
        assert not link.is_interrupted()


def test_the_last_reply_is_sent_again_after_an_earlier_one_was_accepted():
    with connected() as (link, gdb):
        link.send("OK")
        assert gdb.recv(100) == b"$OK#9a"
        gdb.sendall(b"+-")
        assert link.receive(10) is None
        assert gdb.recv(100) == b"$OK#9a"


@pytest.mark.parametrize("packet", ["s{:x}", "S05;{:x}"])
def test_resuming_at_an_address(answer, packet):
    assert answer("M20000100,4:00bf00bf") == "OK"  # nop; nop
    assert answer(packet.format(0x20000100)) == "T05"
    assert program_counter(answer) == 0x20000102


def test_each_kind_of_breakpoint_is_removed_alone(answer):
    assert answer("M20000100,8:00bf00bf00bffee7") == "OK"  # three nops, and a branch to itself
    for packet in ("Z0,20000102,2", "Z1,20000102,2", "z0,20000102,2", "Z0,20000104,2", "Pf=00010020"):
        assert answer(packet) == "OK"
    assert answer("c") == "T05"
    assert program_counter(answer) == 0x20000102


def test_an_unknown_annex_is_an_error_and_an_unknown_object_is_unsupported(answer):
    assert answer("qXfer:features:read:other.xml:0,100") == "E00"
    assert answer("qXfer:auxv:read::0,100") == ""


@pytest.mark.parametrize("target", [M3, ARM9, RV32], ids=name_of)
def test_a_watchpoint_stops_just_after_the_store(target):
    source = 'volatile int watched;\nint main(void) { watched = 5; __asm__(".global after; after: nop"); return 0; }'
    commands = ["break main", "continue", "watch watched", "continue", "print (int)$pc - (int)&after", "kill"]
    transcript, _, _ = debug(target, source, *commands)
    assert "New value = 5" in transcript
    assert "$1 = 0" in transcript
