"""Small programs for the tests of generated layouts, and what a linked one looks like."""

import io
import struct
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from ldtool.api.link import link
from tests.tools import ARM, run

MEMORY = "MEMORY { ROM : at 0x1000, len = 0x40000; RAM : at 0x20000000, len = 0x8000; RAM2 : at 0x10000000, len = 4K; }"
USUAL = f"""{MEMORY}
SEGMENTS {{ code : in ROM; vars : in RAM, load ROM; }}
SECTIONS {{ .text : in code; .data : in vars; .bss : in vars; .stack : in vars; }}"""
TABLE_SYMBOLS = "__copy_table_start__, __copy_table_end__, __zero_table_start__, __zero_table_end__"


def part(name, flags="a", size=4, align=4, label="", words=""):
    """The source of one section. The flag `0` is for one without contents."""
    kind = "nobits" if "0" in flags else "progbits"
    source = f'.section "{name}","{flags.replace("0", "")}",%{kind}\n.balign {align}\n'
    source += f".globl {label}\n{label}:\n" if label else ""
    return source + (f".long {words}\n" if words else f".space {size}, {0 if '0' in flags else 0x5A}\n")


def entry(words="0", name="_start", has_code=False):
    return part(".text", "ax", label=name, words=words) + "nop\n" * has_code


def assemble(folder, *parts, name="a", prefix=ARM, flags=()):
    run(prefix + "as", *flags, "-o", folder / f"{name}.o", input="".join(parts))
    return folder / f"{name}.o"


class Place(NamedTuple):
    vma: int
    size: int
    lma: int | None

    @property
    def end(self):
        return self.vma + self.size


class Program:
    def __init__(self, *arguments):
        result = link(arguments, write=False)
        self.findings, self.printed = result.findings, result.printed
        self.elf = ELFFile(io.BytesIO(result.elf))
        self.entry = self.elf["e_entry"]
        self.names = [section.name for section in self.elf.iter_sections()]
        self.symbols = {s.name: s["st_value"] for s in self.elf.get_section_by_name(".symtab").iter_symbols()}
        self.sections = {
            s.name: Place(s["sh_addr"], s["sh_size"], self._lma(s))
            for s in self.elf.iter_sections()
            if s["sh_flags"] & 2 and s["sh_size"]
        }

    def _lma(self, section):
        for segment in self.elf.iter_segments("PT_LOAD") if section["sh_type"] != "SHT_NOBITS" else ():
            if segment.section_in_segment(section):
                return segment["p_paddr"] + section["sh_addr"] - segment["p_vaddr"]
        return None

    def __getitem__(self, name):
        return self.sections[name]

    def read(self, start, end):
        name = next(name for name, place in self.sections.items() if place.vma <= start and end <= place.end)
        return self.elf.get_section_by_name(name).data()[start - self[name].vma : end - self[name].vma]

    def table(self, kind):
        data = self.read(self.symbols[f"__{kind}_table_start__"], self.symbols[f"__{kind}_table_end__"])
        return list(struct.iter_unpack("<" + "IQ"[self.elf.elfclass == 64] * (3 if kind == "copy" else 2), data))


def by_banks(folder, text, *parts, options=("-d0",)):
    (folder / "a.cfg").write_text(text)
    return Program(assemble(folder, *parts), "-c", folder / "a.cfg", *options)
