"""Small programs, linked by GNU ld, and ways to run objcopy on them and look at the result."""

import contextlib
import io
import random
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from ldtool.cli.main import run as run_ldtool
from tests.tools import ARM, RISCV, run


class Machine(NamedTuple):
    prefix: str
    target: str
    assembler_options: tuple = ()
    linker_options: tuple = ()


MACHINES = {
    "arm": Machine(ARM, "elf32-littlearm"),
    "rv32": Machine(RISCV, "elf32-littleriscv", ("-march=rv32imac",), ("-melf32lriscv",)),
    "rv64": Machine(RISCV, "elf64-littleriscv"),
}


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def command(*arguments, check=True):
    """Runs ldtool in this process, which saves a start-up for each of many small cases."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = run_ldtool([str(argument) for argument in arguments])
    assert not (check and status), stdout.getvalue() + stderr.getvalue()
    return Outcome(status, stdout.getvalue(), stderr.getvalue())


def refusal(*arguments):
    outcome = command(*arguments, check=False)
    assert outcome.status == 1 and outcome.stderr.startswith("error"), outcome
    return outcome.stderr


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def section(name, size, flags="a", align=1, symbol=None):
    """Assembly for a section of bytes that depend on its name. A `symbol` covers all of it."""
    lines = [f'.section {name},"{flags}"', f".balign {align}"]
    if symbol:
        lines += [f".global {symbol}", f".type {symbol},%object", f".size {symbol},{size}", f"{symbol}:"]
    data = noise(size, name)
    lines += [".byte " + ",".join(map(str, data[start : start + 64])) for start in range(0, size, 64)]
    return "\n".join(lines) + "\n"


def assemble(path, source, machine="arm"):
    tools = MACHINES[machine]
    run(tools.prefix + "as", *tools.assembler_options, "-o", path, input=source)
    return Path(path)


def link(path, source, script, machine="arm", options=()):
    path, tools = Path(path), MACHINES[machine]
    path.with_suffix(".lds").write_text(script)
    unlinked = assemble(path.with_suffix(".o"), source, machine)
    run(tools.prefix + "ld", *tools.linker_options, *options, "-T", path.with_suffix(".lds"), unlinked, "-o", path)
    return path


def firmware(path, layout="", machine="arm", origin=0x08000000, source="", options=()):
    """The usual shape: vectors, code and constants in flash with gaps between them, then .data and .bss."""
    parts = (
        section(".vectors", 64, align=4, symbol="vectors")
        + section(".text", 1002, "ax", 4, "start")
        + section(".rodata", 38, align=16, symbol="table")
        + section(".data", 20, "aw", 4, "counter")
        + ".bss\n.global zeroed\nzeroed: .space 100\n"
        + section(".remark", 10, "")
    )
    script = f"""
        ENTRY(start)
        MEMORY {{ FLASH : ORIGIN = {origin}, LENGTH = 1M  RAM : ORIGIN = 0x20000000, LENGTH = 64K }}
        SECTIONS {{
          .vectors : {{ *(.vectors) }} > FLASH
          .text : {{ *(.text) }} > FLASH
          .rodata : {{ *(.rodata) }} > FLASH
          .data : ALIGN(4) {{ *(.data) }} > RAM AT> FLASH
          .bss : {{ *(.bss) }} > RAM
          {layout}
        }}"""
    return link(path, parts + source, script, machine, options)


def read_elf(path):
    return ELFFile(io.BytesIO(Path(path).read_bytes()))


def loaded_by_segments(path):
    """Each address that a segment-loading flasher writes, with its byte."""
    loads = read_elf(path).iter_segments("PT_LOAD")
    return {load["p_paddr"] + offset: byte for load in loads for offset, byte in enumerate(load.data())}
