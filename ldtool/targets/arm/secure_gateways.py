"""Armv8-M's secure gateways: the SG instructions through which non-secure code enters secure functions.

The compiler marks an entry function `f` with a second symbol, `__acle_se_f`. The linker then moves `f` to a gateway.
"""

from __future__ import annotations

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.link.layout import Layout
from ldtool.link.objects import Symbol
from ldtool.link.sections import align_up
from ldtool.link.statements import Rule
from ldtool.targets.arm.veneer_code import SECURE_GATEWAY
from ldtool.targets.arm.veneers import Veneer, Veneers

ENTRY_PREFIX = "__acle_se_"
_SECTION = ".gnu.sgstubs"
_GRANULE = 32  # of the security attribution unit


class SecureGateways:
    def __init__(self) -> None:
        self.veneers: list[Veneer] = []
        self._entries: list[Symbol] = []

    def keep_section(self, layout: Layout) -> None:
        if output := layout.plan.present(_SECTION):
            output.is_kept = True

    def add(self, veneers: Veneers) -> bool:
        layout = veneers.layout
        symbols = layout.symbols.by_name
        marks = [s for name, s in symbols.items() if name.startswith(ENTRY_PREFIX) and s.is_live]
        pairs = [(mark, entry) for mark in marks if (entry := self._entry_of(mark, veneers)) and entry.vma == mark.vma]
        if not pairs:
            return False
        output = layout.plan.present(_SECTION)
        if output is None:
            hint = f"give the script a section {_SECTION}, or use --section-start={_SECTION}=ADDRESS"
            raise LdtoolError(f"the secure gateway for {pairs[0][1].name} has no address", help=hint)
        pool = veneers.new_pool(_SECTION, _GRANULE)
        pool.size = align_up(SECURE_GATEWAY.size * len(pairs), _GRANULE)
        output.body.append(rule := Rule(None))
        layout.placer.add(output, rule, [pool])
        self._entries = [entry for _, entry in pairs]
        self.veneers = [Veneer(entry.name, SECURE_GATEWAY, "", pool, [mark]) for mark, entry in pairs]
        return True

    def _entry_of(self, mark: Symbol, veneers: Veneers) -> Symbol | None:
        if not veneers.core.is_thumb_only:
            return None
        entry = veneers.layout.symbols.get(mark.name.removeprefix(ENTRY_PREFIX))
        if not veneers.core.has_security_extension:
            cause = "the objects are not built for Armv8-M"
        elif entry is None or entry.type != c.STT_FUNC or mark.type != c.STT_FUNC or entry.section is not mark.section:
            cause = "its section has no global function of the plain name"
        else:
            return entry
        veneers.layout.report.error(f"{mark.name} in {mark.file} marks a secure entry function, but {cause}")
        return None

    def list_gateways(self, symbols: dict[str, Symbol]) -> None:
        """Only the symbol table gives the gateway's address: secure code goes on calling the function itself."""
        for entry, veneer in zip(self._entries, self.veneers, strict=True):
            listed = symbols[entry.name] = Symbol(entry.name).define(veneer.pool, veneer.offset)
            listed.state, listed.file, listed.other = entry.state, entry.file, entry.other
            listed.type, listed.size, listed.mode_bit = c.STT_FUNC, veneer.kind.size, 1

    def behind(self, address: int) -> int:
        """The function that a gateway at `address` leads to; any other address is left as it is."""
        pairs = zip(self._entries, self.veneers, strict=True)
        return next((entry.vma | 1 for entry, veneer in pairs if veneer.vma | 1 == address), address)
