"""The processors that a board can have, under gcc's names."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldtool.diagnostics import LdtoolError, Span, did_you_mean


class Cpu(NamedTuple):
    name: str
    family: str  # cortex-m, arm or riscv
    architecture: str  # for example armv6-m, armv4t, rv32
    fpu: bool = False
    extensions: str = ""  # RISC-V's single letters

    @property
    def bits(self) -> int:
        return 64 if self.architecture == "rv64" else 32


_ARM = {
    ("cortex-m", "armv6-m", False): "cortex-m0 cortex-m0plus cortex-m1",
    ("cortex-m", "armv7-m", False): "cortex-m3",
    ("cortex-m", "armv7e-m", True): "cortex-m4 cortex-m7",
    ("cortex-m", "armv8-m.main", True): "cortex-m33",
    ("arm", "armv4t", False): "arm7tdmi arm7tdmi-s arm710t arm720t arm740t arm9 arm9tdmi arm920t arm922t arm940t",
    ("arm", "armv5te", False): "arm9e arm946e-s arm966e-s arm968e-s",
    ("arm", "armv5te", True): "arm926ej-s",
}
_KNOWN = {name: Cpu(name, *facts) for facts, names in _ARM.items() for name in names.split()}
_SPELLINGS = {"cortex-m0+": "cortex-m0plus", "cortex-m4f": "cortex-m4", "cortex-m7f": "cortex-m7"}
_ALWAYS_PRESENT = ("zicsr", "zifencei", "zicntr")


def cpu_named(text: str, span: Span | None = None) -> Cpu:
    name = text.lower()
    name = _SPELLINGS.get(name, name)
    if name in _KNOWN:
        return _KNOWN[name]
    if name.removesuffix("+nofp") in _KNOWN:
        return _KNOWN[name.removesuffix("+nofp")]._replace(fpu=False)
    match = re.fullmatch(r"(rv32|rv64)([ieg][a-y]*)_?(.*)", name)
    if not match:
        hint = did_you_mean(name, [*_KNOWN, "rv32imac", "rv64gc"])
        raise LdtoolError(f"ldtool has no model of the processor {text}", span=span, help=hint)
    letters = match[2].replace("g", "imafd")
    for extension in [*letters, *filter(None, match[3].split("_"))]:
        if extension not in (*"iemafdc", *_ALWAYS_PRESENT):
            raise LdtoolError(f"ldtool has no model of the RISC-V extension {extension}", span=span)
    return Cpu(name, "riscv", match[1], "f" in letters, letters)
