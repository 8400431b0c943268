"""ARM's static relocations, each with its formula from the ABI ("ELF for the Arm Architecture")."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from ldtool.elf import constants as c
from ldtool.link.objects import UNDEFINED, WEAK_UNDEFINED
from ldtool.link.target import (
    DynamicFacts,
    Field,
    Formula,
    OutOfRange,
    RelocationKind,
    Site,
    Unrelocatable,
    check_signed,
    signed,
)
from ldtool.targets.arm import fields
from ldtool.targets.arm.descriptors import descriptor_kinds
from ldtool.targets.arm.veneer_code import (
    BRANCHES,
    R_CALL,
    R_PC24,
    R_THM_CALL,
    R_XPC25,
    THUMB_BRANCHES,
    choose_veneer,
    runs_as_thumb,
)

if TYPE_CHECKING:
    from ldtool.targets.arm.target import Arm

_THUMB_BL_BIT: Final = 0x1000_0000  # set in BL, clear in BLX


def _nothing(_: Site) -> None:
    return None


def _absolute(site: Site) -> int:  # (S + A) | T
    return (site.S + site.A) | site.symbol.mode_bit


def _plain(site: Site) -> int:  # S + A
    return site.S + site.A


def _relative(site: Site) -> int:  # ((S + A) | T) - P
    return ((site.S + site.A) | site.symbol.mode_bit) - site.P


def _plain_relative(site: Site) -> int:  # S + A - P
    return site.S + site.A - site.P


def _literal(site: Site) -> int:  # S + A - Pa
    return site.S + site.A - (site.P & ~3)


def _prel31(site: Site) -> int:
    value = _plain_relative(site)
    if site.symbol.state != WEAK_UNDEFINED and (value ^ value >> 1) & 1 << 30:
        raise OutOfRange("±1 GB")
    return value | site.symbol.mode_bit


def _from_base(site: Site) -> int:  # S + A - B(S)
    home = site.symbol.section
    return site.S + site.A - (home.output.vma if home and home.output else 0)


def _shifted(formula: Callable[[Site], int], shift: int) -> Formula:
    return lambda site: formula(site) >> shift


def _with_mode(formula: Callable[[Site], int]) -> Callable[[Site], int]:
    return lambda site: formula(site) | site.symbol.mode_bit


def _halfword(site: Site) -> int:
    if not 0 <= site.S + site.A < 0x10000:
        raise OutOfRange("0 to 65535")
    return _absolute(site)


class _Branches:
    """A call also chooses between BL and BLX, goes through its veneer, and does nothing if its target is absent."""

    def __init__(self, arm: Arm) -> None:
        self.arm = arm

    def _destination(self, site: Site) -> tuple[int, bool | None]:
        core, veneers = self.arm.core, self.arm.veneers
        if self.arm.plt and site.symbol in self.arm.plt.offsets:
            return self.arm.plt.destination(site.symbol, site.type)
        if veneers and veneers.by_branch and site.type in BRANCHES:
            kind = choose_veneer(core, site.type, site.symbol, site.S - site.P, site.section.flags)
            if kind and (veneer := veneers.find(site.section, site.symbol, kind)):
                return veneer.vma, kind.is_thumb
        if site.symbol.state == UNDEFINED:  # GNU ld takes it for ARM code, where there is such a thing
            return site.S, core.is_thumb_only and site.type in THUMB_BRANCHES
        return site.S, runs_as_thumb(core, site.type, site.symbol) if site.symbol.section else None

    def from_arm(self, site: Site) -> int | None:
        if site.symbol.state == WEAK_UNDEFINED and not (self.arm.plt and site.symbol in self.arm.plt.offsets):
            site.word = site.word & 0xF000_0000 | (0x0320_F000 if self.arm.core.has_arm_nop else 0x01A0_0000)
            return None
        address, to_thumb = self._destination(site)
        value = address + site.A - site.P
        if site.type == R_XPC25 or (site.type == R_CALL and to_thumb):
            site.word = site.word & ~(1 << 24) | 1 << 28 | (value & 2) << 23
        elif site.type == R_CALL and (to_thumb is not None or site.symbol.type == c.STT_SECTION):
            site.word = site.word & ~(1 << 28) | 1 << 24
        elif to_thumb and site.type == R_PC24:
            if site.symbol not in self.arm.glue:
                raise Unrelocatable("it reaches Thumb code only from an object older than EABI 4, and by a global name")
            return self.arm.glue[site.symbol].vma - 8 - site.P
        return value

    def from_thumb(self, site: Site) -> int | None:
        core = self.arm.core
        if site.symbol.state == WEAK_UNDEFINED and not (self.arm.plt and site.symbol in self.arm.plt.offsets):
            site.word = 0x8000_F3AF if core.has_thumb2 else 0xBF00_E000  # nop.w, or a branch over a nop
            return None
        address, to_thumb = self._destination(site)
        if site.type == R_THM_CALL and core.has_blx and to_thumb is not None:
            site.word = site.word | _THUMB_BL_BIT if to_thumb else site.word & ~_THUMB_BL_BIT
        value = address + site.A - site.P
        if site.symbol.state == UNDEFINED:  # if that is allowed, GNU ld keeps the sign and what bits there is room for
            return value & 0xFF_FFFF | (-1 << 24 if value < 0 else 0)
        if not core.has_long_bl:
            check_signed(value, 23)
        return value

    def conditional(self, site: Site) -> int:
        value = self._destination(site)[0] + site.A - site.P
        return signed(value, 21) if site.symbol.state == UNDEFINED else value


def _static_base(_: Site) -> int:
    raise Unrelocatable("data that is found through a static base (-frwpi) is not supported, as in GNU ld")


def _without_bx(site: Site) -> None:
    site.word = site.word & 0xF000_000F | 0x01A0_F000  # mov pc, rN


def dynamic_facts(kinds: dict[int, RelocationKind]) -> DynamicFacts:
    words = frozenset(number for number, kind in kinds.items() if kind.sign) | {55}
    return DynamicFacts("/usr/lib/ld.so.1", words, BRANCHES | {R_PC24}, frozenset({43, 44, 47, 48}), 23, 2, 21, 22)


def relocation_kinds(arm: Arm) -> dict[int, RelocationKind]:
    kinds = descriptor_kinds(arm)
    branches, word = _Branches(arm), fields.WORD

    def add(number: int, name: str, formula: Formula, field: Field, got_entry: str = "") -> None:
        kinds[number] = RelocationKind("R_ARM_" + name, formula, field, got_entry)

    def through_got(number: int, name: str, entry: str, origin: Callable[[Site], int] = lambda site: site.P) -> None:
        add(number, name, lambda site: arm.got.address(site.symbol, entry) + site.A - origin(site), word, entry)

    for number, name in ((0, "NONE"), (100, "GNU_VTENTRY"), (101, "GNU_VTINHERIT")):
        add(number, name, _nothing, fields.NOTHING)
    add(40, "V4BX", _without_bx if "fix-v4bx" in arm.options.target_options else _nothing, fields.INSTRUCTION)

    kinds[2] = RelocationKind("R_ARM_ABS32", _absolute, word, sign=1)
    add(3, "REL32", _relative, word)
    add(5, "ABS16", _plain, fields.plain(2, range(-0x8000, 0x10000)))
    add(8, "ABS8", _plain, fields.plain(1, range(-0x80, 0x100)))
    add(42, "PREL31", _prel31, fields.PREL31)
    add(55, "ABS32_NOI", _plain, word)
    add(56, "REL32_NOI", _plain_relative, word)
    add(9, "SBREL32", _static_base, word)

    for number, name in ((R_PC24, "PC24"), (R_XPC25, "XPC25"), (27, "PLT32"), (28, "CALL"), (29, "JUMP24")):
        add(number, name, branches.from_arm, fields.ARM_BRANCH)
    for number, name in ((10, "THM_CALL"), (16, "THM_XPC22"), (30, "THM_JUMP24")):
        add(number, name, branches.from_thumb, fields.thumb_branch(25))
    add(51, "THM_JUMP19", branches.conditional, fields.THUMB_CONDITIONAL_BRANCH)
    add(52, "THM_JUMP6", _plain_relative, fields.THUMB_COMPARE_AND_BRANCH)
    add(102, "THM_JUMP11", _plain_relative, fields.offset(2, 11, 1))
    add(103, "THM_JUMP8", _plain_relative, fields.offset(2, 8, 1))
    for number, name, bits in ((136, "THM_BF16", 5), (137, "THM_BF12", 1), (138, "THM_BF18", 7)):
        add(number, name, _plain_relative, fields.future_branch(bits))

    add(6, "ABS12", _plain, fields.scaled(4, 12, 0, 0))
    add(7, "THM_ABS5", _plain, fields.scaled(2, 5, 6, 2))
    add(11, "THM_PC8", _literal, fields.scaled(2, 8, 0, 2, bias=4))
    add(53, "THM_ALU_PREL_11_0", _with_mode(_literal), fields.THUMB_ADR)
    add(54, "THM_PC12", _literal, fields.THUMB_LITERAL)
    for group in range(4):
        add(132 + group, f"THM_ALU_ABS_G{group}_NC", _shifted(_absolute, 8 * group), fields.THUMB_BYTE)
    for first, based, prefix, field in ((43, 84, "", fields.ARM_MOVE), (47, 87, "THM_", fields.THUMB_MOVE)):
        add(first, prefix + "MOVW_ABS_NC", _absolute, field)
        add(first + 1, prefix + "MOVT_ABS", _shifted(_plain, 16), field)
        add(first + 2, prefix + "MOVW_PREL_NC", _with_mode(_plain_relative), field)
        add(first + 3, prefix + "MOVT_PREL", _shifted(_plain_relative, 16), field)
        add(based, prefix + "MOVW_BREL_NC", _absolute, field)  # GNU ld takes the static base to be 0
        add(based + 1, prefix + "MOVT_BREL", _shifted(_plain, 16), field)
        add(based + 2, prefix + "MOVW_BREL", _halfword, field)

    for base, formula, numbers in (
        ("PC", _plain_relative, [*range(57, 62), 4, *range(62, 70)]),
        ("SB", _from_base, [*range(70, 84)]),
    ):
        for number, suffix in zip(numbers, ("0_NC", "0", "1_NC", "1", "2"), strict=False):
            add(
                number, f"ALU_{base}_G{suffix}", _with_mode(formula), fields.alu_group(int(suffix[0]), len(suffix) == 1)
            )
        for position, number in enumerate(numbers[5:]):
            load, group = ("LDR", "LDRS", "LDC")[position // 3], position % 3
            add(number, f"{load}_{base}_G{group}", formula, fields.load_group(group, load))

    add(24, "GOTOFF32", lambda site: _plain(site) + site.symbol.mode_bit - arm.got_origin(), word, "table")
    add(25, "BASE_PREL", lambda site: arm.got_origin() + site.A - site.P, word, "table")
    through_got(26, "GOT_BREL", "address", lambda _: arm.got_origin())
    through_got(96, "GOT_PREL", "address")
    through_got(104, "TLS_GD32", "module and offset")
    through_got(105, "TLS_LDM32", "module")
    through_got(107, "TLS_IE32", "thread offset")
    add(106, "TLS_LDO32", lambda site: arm.thread_offsets(site.S)[1] + site.A, word)
    add(108, "TLS_LE32", lambda site: arm.thread_offsets(site.S)[0] + site.A, word)

    given = arm.options.target_options
    kinds[38] = kinds[3 if given.get("target1") == "rel" else 2].alias("R_ARM_TARGET1")
    kinds[41] = kinds[{"rel": 3, "abs": 2, "got-rel": 96}[given.get("target2", "rel")]].alias("R_ARM_TARGET2")
    return kinds
