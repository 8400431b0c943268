"""The other commands, on a small program and on a large one."""

import random
import sys
from functools import cache, partial
from pathlib import Path

from benchmarks.boots import BOARD, firmware
from benchmarks.links import linked
from benchmarks.measure import ARM, LDTOOL, ROOT, VERSUS, Table, alone, job, run, versus

_EXAMPLES = ROOT / "examples"
_SIZES = {"small": lambda: firmware("short_test"), "large": lambda: linked("iostream")}
_API = "import sys; from ldtool.api.convert import convert; convert(sys.argv[1], 'ours.out')"


def _objcopy(source, options):
    ours, peer = (job(*tool, *options.split(), source(), name) for tool, name in _COPIERS)
    return versus(ours, "objcopy", peer)


_COPIERS = ((LDTOOL, "objcopy"), "ours.out"), ((ARM + "objcopy",), "peer.out")


@cache
def _large_hex():
    run(ARM + "objcopy", "-O", "ihex", "--change-addresses=0x100000", linked("iostream"), "large.hex")
    return "large.hex"


@cache
def _image(megabytes, suffix):
    Path(f"{megabytes}.bin").write_bytes(random.Random(0).randbytes(megabytes << 20))
    run(ARM + "objcopy", "-I", "binary", "-O", "ihex", f"{megabytes}.bin", f"{megabytes}.hex")
    return f"{megabytes}.{suffix}"


@cache
def _objects(example):
    sources = sorted((_EXAMPLES / example).glob("*.c"))
    sources += [] if example == "banks" else [_EXAMPLES / "common" / "cortex_m_start.c"]
    flags = "-mcpu=cortex-m3 -mthumb -Os -g -ffreestanding -ffunction-sections -fdata-sections"
    run(ARM + "gcc", *flags.split(), "-I", _EXAMPLES / "common", "-c", *sources)
    return [source.stem + ".o" for source in sources]


def _ldtool(*words):
    """A word that is a function stands for the file or files that it makes."""
    made = [word() if callable(word) else word for word in words]
    return alone(job(LDTOOL, *(word for part in made for word in (part if isinstance(part, list) else [part]))))


def _diff(elf):
    return alone(job(LDTOOL, "diff", elf(), linked("hello"))._replace(status=1))


def _rows():
    for size, elf in _SIZES.items():
        for options in ("-O binary", "-O ihex", "-O srec", "--strip-debug"):
            yield f"`objcopy {options}`, {size}", partial(_objcopy, elf, options)
        yield f"`map`, {size}", partial(_ldtool, "map", elf)
        yield f"`map --html`, {size}", partial(_ldtool, "map", elf, "-o", "map.html")
        yield f"`diff` with another program, {size}", partial(_diff, elf)
        yield f"`check`, {size}", partial(_ldtool, "check", elf)
        yield f"`info`, {size}", partial(_ldtool, "info", elf)
    yield "`objcopy` from Intel HEX, large", partial(_objcopy, _large_hex, "-I ihex -O binary")
    for megabytes in (2, 16):
        for way, suffix, options in (("to", "bin", "-I binary -O ihex"), ("from", "hex", "-I ihex -O binary")):
            image = partial(_image, megabytes, suffix)
            yield f"`objcopy`, a {megabytes} MB image {way} HEX", partial(_objcopy, image, options)
    yield "`objcopy` by the Python API, large", lambda: alone(job(sys.executable, "-c", _API, linked("iostream")))
    yield "`merge`, small and large", partial(_ldtool, "merge", _SIZES["small"], _large_hex, "-o", "merged.hex")
    banks, overlays = partial(_objects, "banks"), _EXAMPLES / "overlays"
    yield "`link` with a bank file", partial(_ldtool, "link", "-c", _EXAMPLES / "banks" / "board.cfg", banks)
    yield "`link --board`", partial(_ldtool, "link", "--board", "stm32f407", banks)
    plan = "-L", _EXAMPLES / "common", "-T", overlays / "board.lds", "--overlays", overlays / "plan.ovl"
    yield "`link --overlays`", partial(_ldtool, "link", *plan, partial(_objects, "overlays"))
    yield "`script`", partial(_ldtool, "script", "--board", BOARD)
    for command in ("boards", "ld-dir", "--version"):
        yield f"`{command}`", partial(_ldtool, command)


TABLE = Table("Commands", VERSUS, dict(_rows()))
