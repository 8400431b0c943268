"""RISC-V's static relocations, each with its formula from the psABI."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from ldtool.elf import constants as c
from ldtool.link.objects import UNDEFINED, WEAK_UNDEFINED, Symbol
from ldtool.link.sections import InputSection, Relocation
from ldtool.link.target import Field, Formula, OutOfRange, RelocationKind, Site, Unrelocatable
from ldtool.targets.riscv import fields
from ldtool.targets.riscv import numbers as r
from ldtool.targets.riscv.fields import fits_high, fits_low, high_part, with_base

if TYPE_CHECKING:
    from ldtool.targets.riscv.target import RiscV

_GOT_ENTRIES: Final = {r.GOT_HI20: "address", r.TLS_GOT_HI20: "thread offset", r.TLS_GD_HI20: "module and offset"}
_AUIPC_TYPES: Final = frozenset({r.PCREL_HI20, r.TLSDESC_HI20, *_GOT_ENTRIES})
_MAY_BECOME_LUI: Final = (r.PCREL_HI20, r.GOT_HI20)


def target_address(symbol: Symbol, addend: int) -> int:
    """S + A."""
    home = symbol.section
    if home and home.edit and home.edit.moves_addends and symbol.type == c.STT_SECTION:
        return home.edit.address(symbol.value + addend)
    return symbol.vma + addend


def _unresolved_address(symbol: Symbol, section: InputSection) -> int:
    """Where it only warns of an undefined symbol, GNU ld puts it at the start of the section that refers to it."""
    return section.output.vma if symbol.state == UNDEFINED and section.output else 0


def _tolerating_unresolved(formula: Formula) -> Formula:
    def tolerant(site: Site) -> int | None:
        site.S += _unresolved_address(site.symbol, site.section)
        return formula(site)

    return tolerant


def _nothing(_: Site) -> None:
    return None


def _absolute(site: Site) -> int:  # S + A
    return site.S + site.A


def _relative(site: Site) -> int:  # S + A - P
    return site.S + site.A - site.P


def _added(site: Site) -> int:  # V + S + A
    return site.word + site.S + site.A


def _subtracted(site: Site) -> int:  # V - S - A
    return site.word - site.S - site.A


def _call(site: Site) -> int:
    if site.symbol.state == WEAK_UNDEFINED:  # address 0 may be beyond auipc's reach, but never beyond x0's
        site.word &= ~(31 << 47)
        return site.A
    return site.S + site.A - site.P


class _Pairs:
    """`auipc`, and the instructions that complete it. Those name not their target, but a label on the `auipc`."""

    def __init__(self, riscv: RiscV) -> None:
        self.riscv = riscv
        self.is_wide = riscv.width.bits == 64
        self._section: InputSection | None = None
        self._by_address: dict[int, Relocation] = {}

    def _is_absolute(self, type: int, address: int, place: int) -> bool:
        """What is too far from the code but near 0, as an absent weak symbol is, is loaded by `lui` instead."""
        return self.is_wide and not fits_high(address - place) and fits_high(address) and type in _MAY_BECOME_LUI

    def high(self, site: Site) -> int:
        address = site.S
        if site.type != r.PCREL_HI20:
            if site.A:
                raise Unrelocatable("a GOT entry cannot have an addend")
            address = self.riscv.got.address(site.symbol, _GOT_ENTRIES[site.type])
        if self._is_absolute(site.type, address, site.P):
            site.word = site.word & ~fields.OPCODE | fields.LUI
            return address + site.A
        return address + site.A - site.P

    def _partner(self, site: Site) -> Relocation:
        section = site.section
        if section is not self._section:
            base, self._section = section.vma, section
            self._by_address = {base + high[0]: high for high in section.relocations() if high[1] in _AUIPC_TYPES}
        if site.A and site.symbol.type == c.STT_SECTION:
            raise Unrelocatable("%pcrel_lo needs a label on its auipc, not a section and an offset")
        if site.S not in self._by_address:
            raise Unrelocatable("%pcrel_lo must name the label of an auipc with %pcrel_hi, in the same section")
        return self._by_address[site.S]

    def descriptor(self, site: Site) -> int:
        """A static program has no TLS resolver. The call's last two instructions load the offset instead."""
        _, type, index, addend = self._partner(site)
        if type != r.TLSDESC_HI20:
            raise Unrelocatable("it must name the label of an auipc with %tlsdesc_hi")
        offset = self.riscv.thread_offsets(target_address(site.section.file.symbol(index), addend))[0]
        high = high_part(offset) & 0xFFFF_F000
        if site.type == r.TLSDESC_CALL:
            return with_base(fields.ADDI | fields.A0 << 7 | (offset & 0xFFF) << 20, fields.A0 if high else fields.ZERO)
        return fields.LUI | fields.A0 << 7 | high if high else fields.ADDI

    def low(self, site: Site) -> int:
        section = site.section
        _, type, index, addend = self._partner(site)
        if type == r.TLSDESC_HI20:
            raise Unrelocatable("%pcrel_lo cannot complete %tlsdesc_hi")
        symbol = section.file.symbol(index)
        if type == r.PCREL_HI20:
            value = target_address(symbol, addend)
            value += _unresolved_address(symbol, section) if self.riscv.options.report_unresolved else 0
        else:
            value = self.riscv.got.address(symbol, _GOT_ENTRIES[type])
        if not self._is_absolute(type, value - addend, site.S):
            value -= site.S
        if site.A and type == r.GOT_HI20:
            raise Unrelocatable("a GOT entry cannot have an addend")
        if site.A and high_part(value) != high_part(value + site.A):
            raise Unrelocatable(f"adding {site.A} here carries into the auipc: put the addend in %pcrel_hi instead")
        return value + site.A


def relocation_kinds(riscv: RiscV) -> dict[int, RelocationKind]:
    kinds: dict[int, RelocationKind] = {}
    pairs, upper, word = _Pairs(riscv), fields.upper(riscv.width.bits), fields.data(32)

    def add(number: int, name: str, formula: Formula, field: Field, got_entry: str = "") -> None:
        kinds[number] = RelocationKind("R_RISCV_" + name, formula, field, got_entry)

    def add_sum(number: int, name: str, bits: int, direction: int = 0) -> None:
        formula = _subtracted if direction < 0 else _added if direction else _absolute
        kinds[number] = RelocationKind("R_RISCV_" + name, formula, fields.data(bits), sign=direction or 1)
        kinds[number].adds_to_place = bool(direction)

    def add_low(number: int, name: str, formula: Formula) -> None:
        add(number, name + "_I", formula, fields.I_TYPE)
        add(number + 1, name + "_S", formula, fields.S_TYPE)

    def from_thread(site: Site) -> int:  # S + A - TP
        return riscv.thread_offsets(site.S)[0] + site.A

    def through_tp(site: Site) -> int:
        if not fits_low(value := from_thread(site)):
            raise OutOfRange("±2 KB of tp")
        site.word = with_base(site.word, fields.TP)
        return value

    def through_gp(site: Site) -> int:  # S + A - GP
        value, base = site.S + site.A, fields.ZERO
        if not fits_low(value):
            value, base = value - riscv.global_pointer(), fields.GP
        if not fits_low(value):
            raise OutOfRange("±2 KB of __global_pointer$")
        site.word = with_base(site.word, base)
        return value

    for number, name in ((r.NONE, "NONE"), (r.TPREL_ADD, "TPREL_ADD"), (r.ALIGN, "ALIGN"), (r.RELAX, "RELAX")):
        add(number, name, _nothing, fields.NOTHING)
    for number, name in ((r.SET_ULEB128, "SET_ULEB128"), (r.SUB_ULEB128, "SUB_ULEB128")):
        add(number, name, _nothing, fields.NOTHING)  # their size varies: see leb_pairs

    add_sum(1, "32", 32)
    add_sum(2, "64", 64)
    for step, bits in enumerate((8, 16, 32, 64)):
        add_sum(33 + step, f"ADD{bits}", bits, +1)
        add_sum(37 + step, f"SUB{bits}", bits, -1)
    add_sum(52, "SUB6", 6, -1)
    for number, bits in enumerate((6, 8, 16, 32), 53):
        add_sum(number, f"SET{bits}", bits)
    add(57, "32_PCREL", _relative, word)
    add(59, "PLT32", _relative, word)
    add(41, "GOT32_PCREL", lambda site: riscv.got.address(site.symbol, "address") + site.A - site.P, word, "address")

    add(16, "BRANCH", _relative, fields.B_TYPE)
    add(r.JAL, "JAL", _relative, fields.J_TYPE)
    add(44, "RVC_BRANCH", _relative, fields.CB_TYPE)
    add(r.RVC_JUMP, "RVC_JUMP", _relative, fields.CJ_TYPE)
    add(r.CALL, "CALL", _call, fields.call(riscv.width.bits))
    kinds[r.CALL_PLT] = kinds[r.CALL].alias("R_RISCV_CALL_PLT")

    add(r.HI20, "HI20", _absolute, upper)
    add(r.RVC_LUI, "RVC_LUI", _absolute, fields.CI_LUI)
    add_low(r.LO12_I, "LO12", _absolute)
    add_low(r.GPREL_I, "GPREL", through_gp)
    for number, name in enumerate(("GOT_HI20", "TLS_GOT_HI20", "TLS_GD_HI20", "PCREL_HI20"), r.GOT_HI20):
        add(number, name, pairs.high, upper, _GOT_ENTRIES.get(number, ""))
    add_low(r.PCREL_LO12_I, "PCREL_LO12", pairs.low)

    add(r.TPREL_HI20, "TPREL_HI20", from_thread, upper)
    add_low(r.TPREL_LO12_I, "TPREL_LO12", from_thread)
    add_low(r.TPREL_I, "TPREL", through_tp)
    for number, name in ((r.TLSDESC_HI20, "TLSDESC_HI20"), (r.TLSDESC_LOAD_LO12, "TLSDESC_LOAD_LO12")):
        add(number, name, lambda _: fields.ADDI, fields.INSTRUCTION)  # nop
    for number, name in ((r.TLSDESC_ADD_LO12, "TLSDESC_ADD_LO12"), (r.TLSDESC_CALL, "TLSDESC_CALL")):
        add(number, name, pairs.descriptor, fields.INSTRUCTION)
    for number, bits in ((8, 32), (9, 64)):
        add(number, f"TLS_DTPREL{bits}", lambda site: riscv.thread_offsets(site.S)[1] + site.A, fields.data(bits))
    options = riscv.options
    if options.report_unresolved and (options.unresolved_is_warning or options.keep_output_on_error):
        for kind in kinds.values():
            kind.formula = _tolerating_unresolved(kind.formula)
    return kinds
