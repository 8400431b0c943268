"""Calls and returns into an overlay that is not resident.

Overlays share addresses, so the machine code does not say which one a call is meant for. DWARF's record of the call
does. Without that, a call is still known to be wrong if only an absent overlay has a function at its target.
"""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.file import Section, Symbol
from ldtool.emulator.engine import CodeHook
from ldtool.emulator.machine import Machine
from ldtool.emulator.watch.layout import Layout, end_of

_VENEER_SIZE = 16


class OverlayWatch:
    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._machine, self._layout, self._unwinder = machine, layout, machine.reporter.unwinder
        self._functions: dict[int, list[tuple[Symbol, Section]]] = {}
        for section in layout.overlays:
            for symbol in layout.index.symbols_in(section):
                if symbol.type == c.STT_FUNC and symbol.size:
                    self._functions.setdefault(symbol.value, []).append((symbol, section))
        for address in self._functions:
            machine.engine.hook_code(address, self._on_entry)
        self._meant: dict[int, set[str]] = {}  # by return address
        self._unreturned: set[tuple[int, int]] = set()  # a second entry for one of these is a tail call
        self._returns: dict[int, int] = {}  # by call
        self._callers: dict[tuple[int, int], tuple[Symbol, Section]] = {}  # by return address and stack pointer
        self._inspect, machine.engine.inspect = machine.engine.inspect, self._on_new_block

    def _is_resident(self, function: Symbol, section: Section) -> bool:
        offset = function.value - section.vma
        stored = self._layout.elf.stored(section.number)[offset : offset + function.size]
        return self._machine.bus.peek(function.value, function.size) == stored

    def _resident_at(self, address: int) -> tuple[Symbol, Section] | None:
        location = self._machine.symbols.locate(address)
        found = (location.place.symbol, location.section) if location and location.place.symbol.size else None
        return found if found and self._is_resident(*found) else None

    def _on_entry(self, address: int) -> None:
        absent = [each for each in self._functions[address] if not self._is_resident(*each)]
        _, link, sp = self._machine.core.context
        # This function may run through an awaited return address by chance, if that call has no frame above its own.
        self._callers = {
            awaited: caller
            for awaited, caller in self._callers.items()
            if awaited[1] > sp or self._is_resident(*caller)
        }
        if (link & ~1, sp) in self._unreturned or not (call := self._unwinder.call_before(link)):
            return
        self._unreturned.add((link & ~1, sp))
        if self._machine.engine.hook_code(link & ~1, self._on_return):
            self._machine.engine.forget_code(link & ~1, 2)
        if not absent:
            return
        if link not in self._meant:
            debug_info = self._layout.program.debug_info
            self._meant[link] = debug_info.callees(link & ~1) if debug_info else set()
        named = [each for each in self._functions[address] if each[0].name in self._meant[link]]
        if named:
            wanted = named if all(each in absent for each in named) else []
        else:
            is_vacant = len(absent) == len(self._functions[address]) and self._leads_to(call.target, address)
            caller = self._machine.symbols.locate(link & ~1)
            wanted = absent if is_vacant and caller and not caller.is_overlay else []
        if wanted:
            what = " or ".join(f"{function.name} in {section.name}" for function, section in wanted[:3])
            caller_line = f"called from {self._machine.symbols.describe((link & ~1) - call.length)}"
            self._report(f"a call was made to {what}", wanted[0][1], address, caller_line)

    def _leads_to(self, target: int | None, address: int) -> bool:
        """Directly, or by a veneer that holds the address."""
        veneer = self._machine.bus.peek(target, _VENEER_SIZE) if target is not None else b""
        return target == address or any((address | bit).to_bytes(8, "little")[:4] in veneer for bit in (0, 1))

    def _on_new_block(self, start: int, size: int) -> Iterator[tuple[int, CodeHook]]:
        end = start + size
        is_inside = any(section.vma <= start and end <= end_of(section) for section in self._layout.overlays)
        if is_inside and (call := self._unwinder.call_before(end | self._machine.core.resume_address() & 1)):
            self._returns[end - call.length] = end
            yield end - call.length, self._on_call
            yield end, self._on_return
        yield from self._inspect(start, size)

    def _on_call(self, address: int) -> None:
        context, end = self._machine.core.context, self._returns[address]
        if self._unwinder.call_before(end | context.pc & 1) and (caller := self._resident_at(address)):
            self._callers[end, context.sp] = caller
        else:
            self._callers.pop((end, context.sp), None)

    def _on_return(self, address: int) -> None:
        context = self._machine.core.context
        self._unreturned.discard((address, context.sp))
        caller = self._callers.pop((address, context.sp), None)
        if caller and not self._is_resident(*caller) and address < caller[0].value + caller[0].size:
            message = f"a call returned to {caller[0].name} in {caller[1].name}"
            self._report(message, caller[1], address, "what it called has loaded another overlay in its place")

    def _report(self, what: str, section: Section, address: int, note: str) -> None:
        resident = self._resident_at(address)
        there = f"{resident[0].name}, from {resident[1].name}" if resident else "no overlay's code"
        self._machine.report(
            Finding(
                f"{what}, which is not resident",
                (f"{address:#010x} holds {there}", note),
                help=f"load {section.name} first: {section.size} bytes from {section.lma:#010x} to {section.vma:#010x}",
                name="overlay-not-resident",
            )
        )
