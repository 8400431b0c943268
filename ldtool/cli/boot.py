"""ldtool boot"""

from __future__ import annotations

import argparse
import signal
import time
from collections.abc import Callable
from typing import TypeVar

from ldtool.api.boot import Session
from ldtool.board import quantities
from ldtool.board.model import Board
from ldtool.board.reader import read_board
from ldtool.cli.console import say
from ldtool.cli.parser import Parser
from ldtool.diagnostics import Finding, LdtoolError
from ldtool.emulator.console import Console, HostConsole
from ldtool.emulator.outcome import INTERRUPTED

T = TypeVar("T")

_USAGE = """\
ldtool boot BOARD IMAGE [options] [-- ARGUMENTS]
       ldtool boot BOARD TEST.elf... [--junit FILE]
       ldtool boot BOARD -T SCRIPT OBJECT... [linker options]"""

_DESCRIPTION = """\
Program an image (ELF, .bin, .hex, .srec or .uf2) into an emulated board, and run it from reset. The terminal is the
firmware's console, by UART or by semihosting. Arguments after -- reach main. Several images are run as tests."""

_EPILOG = """\
examples:
  ldtool boot stm32f407 app.bin --run-for 10s
  ldtool boot board.yaml app.hex --expect "self-test passed" --timeout 30
  ldtool boot stm32f103 bootloader.elf --load app.bin@0x08004000
  ldtool boot mps2-an385 build/test_*.elf --junit results.xml

exit status:
  the firmware's own, if it exits; otherwise
  0    the expected text came, --run-for passed, or the firmware came to rest
  1    ldtool refused, or a test failed
  124  --timeout passed
  125  ldtool found a fault in the firmware, or the expected text never came"""


def _typed(parse: Callable[[str], T | None], example: str) -> Callable[[str], T]:
    def convert(text: str) -> T:
        value = parse(text)
        if value is None:
            raise argparse.ArgumentTypeError(f"{text} is not {example}")
        return value

    return convert


def _parser() -> Parser:
    address = _typed(quantities.size, "an address such as 0x08004000")
    duration = _typed(quantities.seconds, "a time such as 10, 1.5s or 200ms")
    parser = Parser("boot", _DESCRIPTION, _EPILOG, _USAGE)
    parser.add_argument("board", metavar="BOARD", help="a board file, or a name that `ldtool boards` lists")
    parser.add_argument("images", metavar="IMAGE", nargs="*", default=[], help="what to run")
    add = parser.add_argument_group("loading").add_argument
    add("--address", type=address, help="where a raw image goes (default: the start of the first ROM)")
    add("--load", metavar="FILE[@ADDRESS]", action="append", default=[], help="program this file as well")
    add("--relocate", metavar="ADDRESS", type=address, help="move an ELF linked with -pie or --emit-relocs there")
    add("--elf", metavar="FILE", help="take symbols from here (default: a matching ELF beside the image)")
    add("-T", "--script", help="link in memory first: objects, and options not listed here, go to the linker")
    add = parser.add_argument_group("running").add_argument
    add("--run-for", metavar="TIME", type=duration, help="stop after this much simulated time, with status 0")
    add("--timeout", metavar="SECONDS", type=duration, help="stop after this much real time, with status 124")
    add("--expect", metavar="TEXT", action="append", default=[], help="stop, with status 0, once this is printed")
    add("--host-dir", metavar="FOLDER", help="let the firmware use the files under this folder (default: none)")
    add = parser.add_argument_group("finding mistakes").add_argument
    add("--thorough", action="store_true", help="watch every access from the start, and not only in a replay (slow)")
    add("--silence", metavar="NAME", action="append", default=[], help="leave out a check (see `ldtool check --list`)")
    add("--overlay-loads", action="store_true", help="count how often each overlay is loaded, to show thrashing")
    add = parser.add_argument_group("testing and debugging").add_argument
    add("--junit", metavar="FILE", help="run the images as tests, and write the results here")
    add("--trace", action="store_true", help="tell the story of start-up: reset, copies, the jump to RAM, main")
    add("--gdb", metavar="PORT", type=int, help="wait at reset for GDB on this port of 127.0.0.1 (0: any free one)")
    return parser


def run(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser, words, for_main = _parser(), arguments[:split], arguments[split + 1 :]
    for_linker: list[str] = []
    if any(word.startswith(("-T", "--script")) for word in words):
        words, for_linker = _split_for_linker(parser, words)
    options = parser.parse(words)
    options.arguments = for_main
    if "" in options.expect:
        parser.error("--expect needs some text")
    board = read_board(options.board)
    if for_linker:
        if options.junit:
            parser.error("--junit takes linked images, and cannot go with -T")
        return _run_one(board, _link([*for_linker, *(f"--silence={name}" for name in options.silence)]), options)
    if not options.images and (options.junit or not options.load):
        parser.error("give an image to run, after the board")
    if len(options.images) < 2 and not options.junit:
        return _run_one(board, options.images[0] if options.images else None, options)
    for option in ("elf", "gdb", "trace", "overlay_loads"):
        if getattr(options, option) not in (None, False) or (option == "gdb" and options.gdb == 0):
            parser.error(f"--{option.replace('_', '-')} goes with one image, and not with a run of tests")
    return _run_tests(board, options)


def _split_for_linker(parser: Parser, words: list[str]) -> tuple[list[str], list[str]]:
    """The board and our own options, then all the rest in its order, which matters to a linker."""
    ours: list[str] = []
    theirs: list[str] = []
    has_board = False
    rest = iter(words)
    for word in rest:
        action = parser._option_string_actions.get(word.partition("=")[0])
        if action and action.dest != "script":
            ours += [word] if action.nargs == 0 or "=" in word else [word, next(rest, "")]
        elif word in ("-T", "--script"):
            theirs += [word, next(rest, "")]
        elif has_board or word.startswith("-"):
            theirs.append(word)
        else:
            ours.append(word)
            has_board = True
    return ours, theirs


def _link(arguments: list[str]) -> bytes:
    from ldtool.api.link import link

    result = link(arguments, write=False)
    say(result.findings)
    return bytes(result.elf)


def _session(board: Board, image: str | bytes | None, options: argparse.Namespace, console: Console) -> Session:
    names = ("load", "address", "elf", "relocate", "arguments", "host_dir", "thorough", "silence")
    session = Session(board, image, console=console, **{name: getattr(options, name) for name in names})
    # Python cannot raise KeyboardInterrupt through the engine.
    signal.signal(signal.SIGINT, lambda *_: session.examiner.interrupt())
    return session


def _run_one(board: Board, image: str | bytes | None, options: argparse.Namespace) -> int:
    console = HostConsole()

    def tell(finding: Finding) -> None:
        console.flush()
        say([finding])

    with _session(board, image, options, console) as session:
        machine = session.machine
        machine.on_warning = tell
        session.set_limits(expect=options.expect, run_for=options.run_for, timeout=options.timeout)
        if options.trace:
            from ldtool.emulator.trace import Tracer

            tracer = Tracer(machine, lambda line: tell(Finding(line, severity="note")))
        if options.overlay_loads:
            from ldtool.emulator.watch.overlay_loads import LoadCounter

            counter = LoadCounter(machine, session.examiner.layouts)
        if options.gdb is None:
            outcome = session.runner.run()
        else:
            from ldtool.emulator.gdb import serve

            session.examiner.forgo_replay()
            outcome = serve(session.runner, options.gdb, tell)
        outcome = session.examiner.judge(outcome)
        if outcome.reason == "expected":
            session.runner.finish_line()
        if options.trace:
            tracer.end()
        if options.overlay_loads:
            tell(counter.summary())
        if outcome.reason == "interrupted":
            tell(Finding(f"interrupted {machine.reporter.here()}", tuple(machine.reporter.callers()), severity="note"))
    say(outcome.findings)
    return outcome.status


def _run_tests(board: Board, options: argparse.Namespace) -> int:
    from ldtool.emulator.results import Result, junit_xml, summary
    from ldtool.files import write_text

    results = []
    for image in options.images:
        began = time.monotonic()
        try:
            with _session(board, image, options, Console()) as session:
                run = session.run(expect=options.expect, run_for=options.run_for, timeout=options.timeout)
            result = Result(image, run.status, run.reason, run.output, run.findings, time.monotonic() - began)
        except LdtoolError as error:
            result = Result(image, 1, "refused", "", tuple(error.findings), time.monotonic() - began)
        if result.reason == "interrupted":
            return INTERRUPTED
        results.append(result)
        print(result.render(), flush=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print(summary(results))
    if options.junit:
        write_text(options.junit, junit_xml(board.name, results))
    return int(any(result.status for result in results))
