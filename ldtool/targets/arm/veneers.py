"""Veneers: stepping stones for branches that cannot reach their target, or cannot change state on the way.

Code sections are divided into groups small enough that any branch in one reaches its end, where its veneers go.
Adding veneers moves code, which may put more branches out of reach, so this repeats until no new one is needed.
"""

from __future__ import annotations

from typing import Final

from ldtool.elf import constants as c
from ldtool.link.gnu_order import in_hash_order, section_id
from ldtool.link.layout import Layout
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, CODE, CONTENTS, LOADED, InputSection, Relocation, align_up
from ldtool.targets.arm.core import Core
from ldtool.targets.arm.veneer_code import BRANCHES, THUMB_BRANCHES, VeneerKind, choose_veneer, runs_as_thumb

_GROUP_SIZE: Final = 4_170_000  # Thumb-1's reach, less room for the veneers themselves


class Veneer:
    def __init__(self, key: str, kind: VeneerKind, name: str, pool: InputSection, destinations: list[Symbol]) -> None:
        self.key = key
        self.kind = kind
        self.name = name
        self.pool = pool
        self.destinations = destinations  # one for all its relocations, or one for each
        self.arrives_in_thumb = True
        self.offset = 0

    @property
    def vma(self) -> int:
        return self.pool.vma + self.offset


def label(section: InputSection, offset: int, is_thumb: bool | None, name: str = "") -> Symbol:
    symbol = Symbol(name).define(section, offset)
    symbol.is_local, symbol.has_known_mode, symbol.mode_bit = True, is_thumb is not None, int(bool(is_thumb))
    return symbol


class Veneers:
    def __init__(self, layout: Layout, core: Core, holder: ObjectFile) -> None:
        self.layout = layout
        self.core = core
        self.holder = holder
        self.group_end: dict[InputSection, InputSection] = {}
        self.pools: dict[InputSection, InputSection] = {}  # by the section that they follow
        self.by_branch: dict[tuple[InputSection, Symbol, int], Veneer] = {}
        self.section_ids: dict[InputSection, int] = {}
        self._unplaced: dict[InputSection, InputSection] = {}  # the pools that are in no rule yet
        size = int(layout.options.target_options.get("stub-group-size", "1"), 0)
        for output in layout.present():
            code = [section for section in output.inputs() if section.traits & CODE]
            self._group(code, _GROUP_SIZE if abs(size) == 1 else abs(size), size < 0 or core.needs_a8_fix)
        self._branches = [
            (section, branches)
            for file in layout.files
            for section in file.sections
            if section in self.group_end and (branches := [r for r in section.relocations() if r[1] in BRANCHES])
        ]

    def _group(self, code: list[InputSection], size: int, only_forwards: bool) -> None:
        def run_from(first: int, start: int) -> int:
            while first < len(code) and code[first].offset + code[first].size - start < size:
                first += 1
            return first

        first = 0
        while first < len(code):
            end = run_from(first + 1, code[first].offset)
            last = code[end - 1]
            if not only_forwards:
                end = run_from(end, last.offset + last.size)
            self.group_end |= dict.fromkeys(code[first:end], last)
            first = end

    def pool_for(self, caller: InputSection) -> InputSection:
        last = self.group_end[caller]
        if last not in self.pools:
            output = last.output
            assert output
            pool = self.pools[last] = self._unplaced[last] = self.new_pool(last.name, 8)
            pool.output, output.align = output, max(output.align, 8)
            output.traits |= ALLOCATED | LOADED | CONTENTS
        return self.pools[last]

    def new_pool(self, name: str, align: int) -> InputSection:
        return self.holder.add_section(name + ".__stub", c.SHT_PROGBITS, c.SHF_ALLOC | c.SHF_EXECINSTR, align)

    def find(self, caller: InputSection, symbol: Symbol, kind: VeneerKind) -> Veneer | None:
        last = self.group_end.get(caller)
        return self.by_branch.get((last, symbol, kind.number)) if last else None

    def add_needed(self) -> bool:
        """Says whether any veneer was new."""
        count, core = len(self.by_branch), self.core
        for section, branches in self._branches:
            symbol_at, base = section.file.symbol, section.vma
            for offset, number, index, _ in branches:
                symbol = symbol_at(index)
                home = symbol.section
                if home is None or home.is_discarded:
                    continue
                kind = choose_veneer(core, number, symbol, home.vma + symbol.value - base - offset, section.flags)
                if kind and not self.find(section, symbol, kind):
                    self._add(section, number, index, kind)
        return len(self.by_branch) > count

    def _add(self, caller: InputSection, relocation: int, index: int, kind: VeneerKind) -> None:
        symbol, last = caller.file.symbol(index), self.group_end[caller]
        assert symbol.section
        destination = symbol.name or f"{section_id(symbol.section, self.section_ids):x}:{index:x}"
        key = f"{section_id(last, self.section_ids):08x}_{destination}+0_{kind.number}"
        to_thumb = runs_as_thumb(self.core, relocation, symbol)
        from_thumb = relocation in THUMB_BRANCHES
        purpose = "veneer" if to_thumb in (None, from_thumb) else "from_thumb" if from_thumb else "from_arm"
        name = f"__{symbol.name or caller.file.symbol_name(index)}_{purpose}"
        veneer = self.by_branch[last, symbol, kind.number] = Veneer(key, kind, name, self.pool_for(caller), [symbol])
        veneer.arrives_in_thumb = bool(to_thumb)
        if caller.flags & c.SHF_ARM_PURECODE and any(step.state == "d" for step in kind.steps):
            message = f"{caller} is execute-only, but on this core the veneer {name} has to read its own bytes"
            self.layout.report.warn(message)

    def _place_new_pools(self) -> None:
        for output in {pool.output for pool in self._unplaced.values() if pool.output}:
            for rule in output.body:
                rule.sections = [s for old in rule.sections for s in (old, self._unplaced.get(old)) if s]
        self._unplaced = {}

    def size_pools(self, extra: list[Veneer]) -> None:
        self._place_new_pools()
        for pool in self.pools.values():
            pool.size = 0
        for veneer in self.by_branch.values():
            veneer.pool.size += align_up(veneer.kind.size, 8)
        for veneer in extra:
            veneer.pool.size += veneer.kind.size

    def build(self, extra: list[Veneer], gateways: list[Veneer]) -> None:
        """Packs each pool's veneers, those that need only halfword alignment last, and writes them."""
        veneers = {veneer.key: veneer for veneer in (*gateways, *self.by_branch.values(), *extra)}
        ordered = [veneers[key] for key in in_hash_order(veneers, veneers)]
        halfword_aligned = {veneer for veneer in extra if veneer.kind.is_thumb}
        ordered.sort(key=lambda veneer: veneer in halfword_aligned)
        pools: dict[InputSection, tuple[bytearray, list[Relocation]]] = {}
        for veneer in ordered:
            if veneer.pool not in pools:
                pools[veneer.pool] = (bytearray(), [])
            self._write(veneer, *pools[veneer.pool])
        for pool, (code, relocations) in pools.items():
            pool.replace(code.ljust(pool.size, b"\0"), relocations)

    def _write(self, veneer: Veneer, code: bytearray, relocations: list[Relocation]) -> None:
        veneer.offset = len(code)
        if veneer.name:
            symbol = label(veneer.pool, veneer.offset, veneer.kind.is_thumb, veneer.name)
            symbol.type, symbol.size = c.STT_FUNC, veneer.kind.size
            self.holder.own_symbols.append(symbol)
        state, destinations = (
            "",
            [
                self.holder.add_symbol(label(symbol.section, symbol.value, veneer.arrives_in_thumb))
                for symbol in reversed(veneer.destinations)
                if symbol.section
            ],
        )
        for step in veneer.kind.steps:
            if step.state != state:
                state = step.state
                self.holder.own_symbols.append(label(veneer.pool, len(code), None, "$" + state))
            if step.relocation:
                relocations.append((len(code), step.relocation, destinations[-1], 0))
                destinations = destinations[:-1] or destinations
            code += step.bits.to_bytes(step.size, "little")
