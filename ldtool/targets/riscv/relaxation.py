"""Relaxation: shortening calls and address loads once their targets are known to be near.

The compiler writes the long form of each, and marks it with R_RISCV_RELAX. Every cut brings other targets nearer, so
the linker makes trips over all the code until one cuts nothing. Alignment comes last: the assembler wrote the most
padding that could be needed, and the excess goes.

The aim is GNU ld 2.40's image, which is not the smallest one. So the same things are known at each decision:

- A section is visited during a sizing walk, just before it is placed. It and all later ones have their old addresses.
- A visit's cuts take effect when it ends.
- Padding may yet grow, so each range test leaves a margin of the largest alignment in between, or else in the program.
  A test against gp also leaves room for the rest of the object, so that all its fields get the same answer.
- A choice is never revisited: a call that became `jal` does not go on to become `c.jal`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.layout import Layout
from ldtool.link.objects import ABSOLUTE_SECTION, DEFINED, WEAK_UNDEFINED, Symbol
from ldtool.link.sections import CODE, DEBUG, InputSection, OutputSection, Relocation
from ldtool.targets.riscv import fields
from ldtool.targets.riscv import numbers as r
from ldtool.targets.riscv.fields import as_signed, destination, fits_compressed_lui, fits_low, high_part
from ldtool.targets.riscv.relocations import target_address
from ldtool.targets.riscv.shortened import Cut, Shortened

if TYPE_CHECKING:
    from ldtool.targets.riscv.target import RiscV

_HAS_COMPRESSED: Final = 0x1  # in an object's ELF flags
_JAL_REACH, _C_J_REACH = 1 << 20, 1 << 11
_PAGE: Final = 0x1000  # how far the data segment's alignment may yet push an address
_NOP, _C_NOP = b"\x13\0\0\0", b"\x01\0"
_SHORT_FORMS: Final = {
    r.LO12_I: r.GPREL_I, r.PCREL_LO12_I: r.GPREL_I, r.TPREL_LO12_I: r.TPREL_I,
    r.LO12_S: r.GPREL_S, r.PCREL_LO12_S: r.GPREL_S, r.TPREL_LO12_S: r.TPREL_S,
}  # fmt: skip
_RELAXABLE: Final = frozenset({r.CALL, r.CALL_PLT, r.HI20, r.PCREL_HI20, r.TPREL_HI20, r.TPREL_ADD, *_SHORT_FORMS})
_LOADS: Final = (r.HI20, r.LO12_I, r.LO12_S, r.PCREL_HI20)  # these can take an absent weak symbol for 0


class _Candidate:
    """An instruction that is marked as relaxable, and still has its long form."""

    __slots__ = ("addend", "has_own_extent", "offset", "position", "symbol", "type")

    def __init__(self, code: Shortened, position: int) -> None:
        file = code.section.file
        self.position = position  # among the section's relocations; its marker is next
        self.offset, self.type, index, self.addend = code.relocations[position]
        if self.offset + (8 if self.type in (r.CALL, r.CALL_PLT) else 4) > code.length:
            raise file.damaged(f"a relocation at {self.offset:#x} lies outside {code.section.name}")
        # GNU ld takes a bare number, as in `call 0x100`, for a distance from the instruction.
        self.symbol = file.symbol(index) if index else Symbol("").define(code.section, self.offset)
        self.has_own_extent = index < file.first_global

    def extent(self) -> int:
        """How much of the object lies beyond the byte that is referred to."""
        symbol, home = self.symbol, self.symbol.section
        size = home.edit.size(symbol.value, symbol.size) if home and home.edit else symbol.size
        return size - self.addend if 0 <= self.addend <= size else 0


class Relaxation:
    def __init__(self, riscv: RiscV, layout: Layout) -> None:
        self.riscv = riscv
        self.layout = layout
        self.uses_gp = layout.options.target_options.get("relax-gp") != "no"
        self.is_rv32 = riscv.width.bits == 32
        self.gp: Symbol | None = None
        self.widest_alignment = 1
        self._code: dict[InputSection, Shortened] = {}
        self._candidates: dict[InputSection, list[_Candidate]] = {}
        self._paddings: dict[InputSection, list[int]] = {}  # positions among the relocations

    def prepare(self) -> None:
        """Finds what may be shortened, once it is known which sections stay."""
        self.gp = self.layout.symbols.get("__global_pointer$")
        outputs = self.layout.present()
        self.widest_alignment = max((output.align for output in outputs), default=1)
        for output in outputs:
            for section in output.inputs():
                if section.relocation_table and not section.traits & DEBUG and not section.edit:
                    self._read(section)

    def global_pointer(self) -> int:
        """Its present value, or 0 if the program has none."""
        return self.gp.vma if self.gp and self.gp.state == DEFINED else 0

    def _read(self, section: InputSection) -> None:
        relocations = section.relocations()
        markers = [at for at, relocation in enumerate(relocations) if relocation[1] in (r.RELAX, r.ALIGN)]
        if not markers:
            return
        code = self._code[section] = Shortened(section)
        if paddings := [at for at in markers if relocations[at][1] == r.ALIGN]:
            self._paddings[section] = sorted(paddings, key=lambda at: relocations[at][0])
        if self.layout.options.relax is not False:
            self._candidates[section] = [
                _Candidate(code, at - 1) for at in markers if at and _marks(relocations[at], relocations[at - 1])
            ]

    def shorten(self, section: InputSection) -> bool:
        candidates = self._candidates.get(section)
        if not candidates:
            return False
        visit = _Visit(self, self._code[section])
        self._candidates[section] = visit.run(candidates)
        if visit.cuts:
            visit.code.cut(visit.cuts)
        return bool(visit.cuts)

    def align(self, section: InputSection) -> bool:
        """Trims each padding to what its address needs. Nothing before it may move after that."""
        paddings = self._paddings.pop(section, None)
        if paddings:
            self._candidates.pop(section, None)
            _trim(self._code[section], paddings)
        return False

    def finish(self) -> None:
        for code in self._code.values():
            code.install(keeps_markers=self.layout.options.emit_relocations)


def _marks(marker: Relocation, previous: Relocation) -> bool:
    return marker[1] == r.RELAX and marker[0] == previous[0] and previous[1] in _RELAXABLE


def _trim(code: Shortened, paddings: list[int]) -> None:
    section, cuts, lost = code.section, [], 0
    for position in paddings:
        offset, _, _, size = code.relocations[position]
        if not 0 <= size <= len(code.code) - offset:
            raise section.file.damaged(f"the padding at {offset:#x} lies outside {section.name}")
        alignment = 1 << size.bit_length()
        needed = (lost - code.address(offset)) % alignment
        if needed > size:
            raise LdtoolError(
                f"{section}+{offset:#x}: aligning to {alignment} bytes takes {needed} of padding, but there are {size}",
                help="align before `.option norvc`, not after it, and pad any data among the code to 4 bytes",
            )
        code.drop(position)
        if needed < size:
            filler = _NOP * (needed // 4) + _C_NOP[: needed % 4]
            code.code[offset : offset + len(filler)] = filler
            cuts.append((offset + needed, size - needed))
            lost += size - needed
    code.cut(cuts)


class _Visit:
    """One look at one section. Each rule says whether it is done with its candidate."""

    def __init__(self, relaxation: Relaxation, code: Shortened) -> None:
        self.relaxation = relaxation
        self.riscv = relaxation.riscv
        self.code = code
        self.cuts: list[Cut] = []
        self.gp_home = relaxation.gp.section if relaxation.gp else None
        self.gp = relaxation.global_pointer() if relaxation.uses_gp else 0
        elf = code.section.file.elf
        self.may_compress = bool(elf and elf.header.flags & _HAS_COMPRESSED)
        self.measured: _Candidate | None = None  # whose extent a test against gp allows for
        self.gone_auipcs: dict[int, tuple[int, int]] = {}  # by offset: the symbol index and addend
        self.needed_auipcs: set[int] = set()  # an earlier instruction has already kept its long form

    def run(self, candidates: list[_Candidate]) -> list[_Candidate]:
        remaining = []
        for candidate in candidates:
            symbol = candidate.symbol
            if symbol.section or (symbol.state == WEAK_UNDEFINED and candidate.type in _LOADS):
                # GNU ld measures no global function, and goes on with the extent of the candidate before.
                if symbol.type != c.STT_FUNC or candidate.has_own_extent:
                    self.measured = candidate
                if self._follow_rule(candidate):
                    continue
            remaining.append(candidate)
        return remaining

    def _follow_rule(self, candidate: _Candidate) -> bool:
        type = candidate.type
        if type in (r.CALL, r.CALL_PLT):
            return self.call(candidate)
        if type == r.HI20:
            return self.lui(candidate)
        if type in (r.LO12_I, r.LO12_S):
            return self.after_lui(candidate)
        if type == r.PCREL_HI20:
            return self.auipc(candidate)
        if type in (r.PCREL_LO12_I, r.PCREL_LO12_S):
            return self.after_auipc(candidate)
        return self.thread_local(candidate)

    def _margin(self, one: InputSection | None, other: InputSection | None) -> int:
        """How much the padding between two sections may yet grow."""
        output = one.output if one else None
        if output and other and output is other.output and one is not ABSOLUTE_SECTION:
            return output.align
        return self.relaxation.widest_alignment

    def _needs_no_high_part(self, symbol: Symbol, address: int) -> bool:
        if symbol.section is None or fits_low(address):
            return True
        distance = address - self.gp
        if not self.gp or not fits_low(distance):
            return False
        slack = self._margin(symbol.section, self.gp_home)
        slack += self.measured.extent() if self.measured else 0
        return fits_low(distance + slack if as_signed(distance) >= 0 else distance - slack)

    def _remove(self, candidate: _Candidate) -> None:
        self.code.drop(candidate.position)
        self.cuts.append((candidate.offset, 4))

    def _replace(self, candidate: _Candidate, type: int, instruction: int, old_size: int) -> None:
        size = 4 if instruction & 3 == 3 else 2
        self.code.write(candidate.offset, instruction, size)
        self.code.retype(candidate.position, type)
        self.code.drop(candidate.position + 1)
        self.cuts.append((candidate.offset + size, old_size - size))

    def _base_on_zero(self, candidate: _Candidate) -> None:
        self.code.write(candidate.offset, fields.with_base(self.code.instruction(candidate.offset), fields.ZERO))

    def call(self, candidate: _Candidate) -> bool:
        code, symbol = self.code, candidate.symbol
        address = target_address(symbol, candidate.addend)
        distance = as_signed(address - code.address(candidate.offset))
        if _reaches(distance, _JAL_REACH):
            margin = self._margin(symbol.section, code.section)
            distance += -margin if distance < 0 else margin
        link = destination(code.instruction(candidate.offset + 4))
        has_compressed_form = link == fields.ZERO or (link == fields.RA and self.relaxation.is_rv32)
        if self.may_compress and has_compressed_form and _reaches(distance, _C_J_REACH):
            self._replace(candidate, r.RVC_JUMP, fields.C_JAL if link else fields.C_J, 8)
        elif _reaches(distance, _JAL_REACH):
            self._replace(candidate, r.JAL, fields.JAL | link << 7, 8)
        elif fits_low(address):
            self._replace(candidate, r.LO12_I, fields.JALR | link << 7, 8)
        else:
            return False
        return True

    def lui(self, candidate: _Candidate) -> bool:
        address = target_address(candidate.symbol, candidate.addend)
        if self._needs_no_high_part(candidate.symbol, address):
            self._remove(candidate)
            return True
        high = high_part(address)
        if self.may_compress and fits_compressed_lui(high) and fits_compressed_lui(high + _PAGE):
            register = destination(self.code.instruction(candidate.offset))
            if register not in (fields.ZERO, fields.SP):
                self._replace(candidate, r.RVC_LUI, fields.C_LUI | register << 7, 4)
                return True
        return False

    def after_lui(self, candidate: _Candidate) -> bool:
        if candidate.symbol.section is None:
            self._base_on_zero(candidate)
        elif self._needs_no_high_part(candidate.symbol, target_address(candidate.symbol, candidate.addend)):
            self.code.retype(candidate.position, _SHORT_FORMS[candidate.type])
            return True
        return False

    def auipc(self, candidate: _Candidate) -> bool:
        symbol = candidate.symbol
        if (symbol.section and _may_move(symbol.section)) or candidate.offset in self.needed_auipcs:
            return False
        if not self._needs_no_high_part(symbol, target_address(symbol, candidate.addend)):
            return False
        self.gone_auipcs[candidate.offset] = self.code.relocations[candidate.position][2:]
        self._remove(candidate)
        return True

    def after_auipc(self, candidate: _Candidate) -> bool:
        label, code = candidate.symbol, self.code
        if label.value not in self.gone_auipcs or label.section is not code.section:
            self.needed_auipcs.add(label.value)
            return False
        index, addend = self.gone_auipcs[label.value]
        type = _SHORT_FORMS[candidate.type]
        if code.section.file.symbol(index).section:
            code.relocations[candidate.position] = candidate.offset, type, index, addend + candidate.addend
            return True
        self._base_on_zero(candidate)
        code.relocations[candidate.position] = candidate.offset, type - r.GPREL_I + r.LO12_I, index, addend
        return False

    def thread_local(self, candidate: _Candidate) -> bool:
        if not fits_low(self.riscv.thread_offsets(target_address(candidate.symbol, candidate.addend))[0]):
            return False
        if candidate.type in _SHORT_FORMS:
            self.code.retype(candidate.position, _SHORT_FORMS[candidate.type])
        else:
            self._remove(candidate)
        return True


def _reaches(distance: int, reach: int) -> bool:
    return -reach <= distance < reach and not distance & 1


def _may_move(section: InputSection) -> bool:
    """GNU ld keeps a PC-relative reference to code or to a merged constant, however near it is."""
    output: OutputSection | None = section.output
    if output and section is output.start:  # a script's symbol
        return bool(output.traits & CODE or output.merge_flags)
    return bool(section.flags & (c.SHF_EXECINSTR | c.SHF_MERGE))
