"""Merges the inputs' .riscv.attributes and ELF flags, and says which objects cannot work together."""

from __future__ import annotations

import re
from typing import NamedTuple

from ldtool.link.options import LinkOptions
from ldtool.targets.attribute_merging import AttributeInput, Attributes, MergedAttributes, Merger

__all__ = ["AttributeInput", "MergedAttributes", "merge_attributes"]

STACK_ALIGN, ARCH, UNALIGNED_ACCESS = 4, 5, 6
ATOMIC_ABI, X3_USE = 14, 16  # newer than GNU ld 2.40, so merged as the psABI says
_PRIVILEGED_VERSION = (8, 10, 12)
_PRIVILEGED_VERSIONS = {(1, 9, 1), (1, 10, 0), (1, 11, 0), (1, 12, 0)}
_ATOMICS_FOR_BOTH = 2
_ATOMIC_ABIS = {1: "the A6C atomics", 3: "the A7 atomics"}

_COMPRESSED, _FLOAT_ABI, _EMBEDDED, _TOTAL_STORE_ORDER = 0x1, 0x6, 0x8, 0x10
_FLOAT_ABIS = {0: "soft-float", 2: "single-float", 4: "double-float", 6: "quad-float"}
_SAME_ABI = "compile and link everything with the same -march and -mabi"

_LETTERS = "eigmafdqlcbkjtpvnh"  # in their canonical order
_EXTENSION = r"_*(?:([szx][a-z0-9]*?[a-z])(?=\d{1,9}(?:p\d+)?(?:_|$))|([a-rt-wy]))(\d{1,9})(?:p(\d{1,9}))?"


class _Isa(NamedTuple):
    bits: int
    extensions: dict[str, tuple[int, int]]  # with their versions

    @property
    def base(self) -> str:
        return f"RV{self.bits}{'E' if 'e' in self.extensions else 'I'}"


def merge_attributes(inputs: list[AttributeInput], options: LinkOptions, bits: int) -> MergedAttributes:
    return _RiscvMerger(options, bits).run(inputs)


def _parse_isa(text: str) -> _Isa | None:
    """Compilers write every extension out with its version: rv32i2p1_m2p0_zicsr2p0."""
    if not re.match("rv(32|64)[ie]", text):
        return None
    pattern = re.compile(_EXTENSION)
    extensions: dict[str, tuple[int, int]] = {}
    position = 4
    while match := pattern.match(text, position):
        extensions.setdefault(match[1] or match[2], (int(match[3]), int(match[4] or 0)))
        position = match.end()
    return _Isa(int(text[2:4]), extensions) if position == len(text) else None


def _place(extension: str) -> tuple[int, int, str]:
    """Single letters, then z by the letter that each extends, then s, then x."""
    if len(extension) == 1:
        return 0, _LETTERS.find(extension), extension
    if extension[0] == "z" and not extension.startswith("zxm"):
        return 1, _LETTERS.find(extension[1]), extension[2:]
    return 2, "szx".index(extension[0]), extension


class _RiscvMerger(Merger):
    vendor = b"riscv"
    known_tags = (STACK_ALIGN, ARCH, UNALIGNED_ACCESS, *_PRIVILEGED_VERSION, ATOMIC_ABI, X3_USE)

    def __init__(self, options: LinkOptions, bits: int) -> None:
        super().__init__(options)
        self._bits = bits

    def merge_values(self, new: Attributes) -> None:
        self._merge_exclusive(STACK_ALIGN, new.get(STACK_ALIGN, 0), "aligns the stack to", "{} bytes")
        self._merge_exclusive(X3_USE, new.get(X3_USE, 0), "gives x3", "purpose {}")
        if new.get(ARCH):
            self.put(ARCH, self._merged_isa(new[ARCH]) if ARCH in self.values else new[ARCH])
        self.put(UNALIGNED_ACCESS, self.get(UNALIGNED_ACCESS) | new.get(UNALIGNED_ACCESS, 0))
        self._merge_privileged_version(tuple(new.get(tag, 0) for tag in _PRIVILEGED_VERSION))
        self._merge_atomics(new.get(ATOMIC_ABI, 0))
        self.merge_others(new)

    def _merge_exclusive(self, tag: int, theirs: int, verb: str, form: str) -> None:
        if not self.get(tag):
            self.put(tag, theirs)
        elif theirs not in (0, self.get(tag)):
            self.conflict(tag, verb, form.format(theirs), form.format(self.get(tag)), _SAME_ABI)

    def _merge_atomics(self, theirs: int) -> None:
        ours = self.get(ATOMIC_ABI)
        if theirs and ours in (0, _ATOMICS_FOR_BOTH):
            self.put(ATOMIC_ABI, theirs)
        elif theirs not in (0, _ATOMICS_FOR_BOTH, ours):
            self.conflict(ATOMIC_ABI, "uses", *(_ATOMIC_ABIS.get(abi, f"atomic ABI {abi}") for abi in (theirs, ours)))

    def _merged_isa(self, new: bytes) -> bytes:
        """Every extension of either, at the later version. Empty after a conflict."""
        texts = [value.decode(errors="replace") for value in (new, self.values[ARCH])]
        theirs, ours = isas = [_parse_isa(text) for text in texts]
        for isa, text, name in zip(isas, texts, (self.name, self.source(ARCH)), strict=True):
            if isa is None and not text:
                self.complain("no ISA", "")  # the conflict that emptied it has been reported
            elif isa is None:
                self.complain(f"ISA {text}", f"{name} has an ISA string that makes no sense: {text[:200]!r}")
        if theirs is None or ours is None:
            return b""
        if theirs.base != ours.base:
            self.conflict(ARCH, "is built for", theirs.base, ours.base, _SAME_ABI)
        elif theirs.bits != self._bits:
            self.complain("bits", f"{self.name} is built for {theirs.base}, but the link is for RV{self._bits}")
        elif {"f", "zfinx"} <= ours.extensions.keys():
            message = f"{self.source(ARCH)} and the objects before it keep floats both in f and in x registers"
            self.complain("zfinx", message, _SAME_ABI)
        else:
            versions = {
                name: max(version, ours.extensions.get(name, version)) for name, version in theirs.extensions.items()
            }
            versions = ours.extensions | versions
            parts = ["{}{}p{}".format(name, *versions[name]) for name in sorted(versions, key=_place)]
            return f"rv{self._bits}{'_'.join(parts)}".encode()
        return b""

    def _merge_privileged_version(self, theirs: tuple[int, ...]) -> None:
        ours = tuple(map(self.get, _PRIVILEGED_VERSION))
        if ours in _PRIVILEGED_VERSIONS:
            if theirs not in _PRIVILEGED_VERSIONS or theirs == ours:
                return
            theirs_text, ours_text = (".".join(map(str, version)) for version in (theirs, ours))
            hint = "some control registers moved after version 1.9.1" if (1, 9, 1) in (theirs, ours) else ""
            self.conflict(
                _PRIVILEGED_VERSION[1], "follows privileged specification", theirs_text, ours_text, hint, "warning"
            )
            theirs = max(theirs, ours)
        for tag, number in zip(_PRIVILEGED_VERSION, theirs, strict=True):
            self.put(tag, number)

    def merge_flags(self, file: AttributeInput) -> None:
        if not file.has_code:
            return
        if self.flags is None:
            self.flags, self.flags_source = file.e_flags, file.name
        elif (self.flags ^ file.e_flags) & _FLOAT_ABI:
            theirs, ours = (f"the {_FLOAT_ABIS[flags & _FLOAT_ABI]} ABI" for flags in (file.e_flags, self.flags))
            self.conflict(None, "uses", theirs, ours, _SAME_ABI)
        elif (self.flags ^ file.e_flags) & _EMBEDDED:
            theirs, ours = ("RVE" if flags & _EMBEDDED else "RVI" for flags in (file.e_flags, self.flags))
            self.conflict(None, "uses the registers of", theirs, ours, _SAME_ABI)
        else:
            self.flags |= file.e_flags & (_COMPRESSED | _TOTAL_STORE_ORDER)
