"""The kinds of ELF file, under GNU's names for them."""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ElfFile
from ldtool.elf.structs import ELF32, ELF64, MAGIC, FileHeader

_ANY_MACHINE = 0
_OSABI_ARM = 97

ELF_TARGETS = {
    "elf32-littlearm": (ELF32, c.EM_ARM),
    "elf32-littleriscv": (ELF32, c.EM_RISCV),
    "elf64-littleriscv": (ELF64, c.EM_RISCV),
    "elf32-little": (ELF32, _ANY_MACHINE),
    "elf64-little": (ELF64, _ANY_MACHINE),
}


def target_of(elf: ElfFile) -> str:
    kind = (elf.width, elf.header.machine)
    return next((name for name, known in ELF_TARGETS.items() if known == kind), f"elf{elf.width.bits}-little")


def require_target(elf: ElfFile, target: str | None) -> None:
    if target in ELF_TARGETS and target not in (target_of(elf), f"elf{elf.width.bits}-little"):
        raise LdtoolError(
            f"{elf.name} is {target_of(elf)}, not {target}, and ldtool does not turn one kind of ELF file into another"
        )


def empty_object(target: str) -> ElfFile:
    """A relocatable file with nothing in it, as the mould for one made from an image."""
    width, machine = ELF_TARGETS[target]
    ident = MAGIC + bytes([width.bits // 32, 1, 1, _OSABI_ARM if machine == c.EM_ARM else 0])
    return ElfFile(target, width.header.pack(*FileHeader(ident, c.ET_REL, machine, 1, *[0] * 10)))
