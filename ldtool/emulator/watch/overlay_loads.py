"""Counting how often each overlay is loaded, whoever loads it.

An overlay has been loaded when both of its ends have been written, and memory then holds its bytes.
"""

from __future__ import annotations

from collections import Counter

from ldtool.diagnostics import Finding, LdtoolError
from ldtool.emulator.machine import Machine
from ldtool.emulator.watch.layout import Layout, end_of
from ldtool.image.numbers import counted


class LoadCounter:
    def __init__(self, machine: Machine, layouts: list[Layout]) -> None:
        self._bus = machine.bus
        self._overlays = [(section, layout.promised(section)) for layout in layouts for section in layout.overlays]
        if not self._overlays:
            reason = "its sections share no addresses" if layouts else "there is no ELF file: give --elf FILE"
            raise LdtoolError(f"--overlay-loads finds no overlays in {machine.symbols.programs[0].path}: {reason}")
        self._ends: dict[int, list[int]] = {}  # the overlays that have an end in each word
        for number, (section, _) in enumerate(self._overlays):
            for address in {section.vma & ~3, end_of(section) - 1 & ~3}:
                self._ends.setdefault(address, []).append(number)
        self._written: list[set[int]] = [set() for _ in self._overlays]
        self._loads: Counter[int] = Counter()
        machine.engine.hook_accesses(self._on_store, False, True, range(min(self._ends), max(self._ends) + 4))

    def _on_store(self, access: int, address: int, size: int, value: int) -> None:
        for word in range(address & ~3, address + size, 4):
            for number in self._ends.get(word, ()):
                self._on_end(number, address, value.to_bytes(8, "little")[:size])

    def _on_end(self, number: int, address: int, data: bytes) -> None:
        (section, stored), written = self._overlays[number], self._written[number]
        ends = {section.vma, end_of(section) - 1}
        touched = {end for end in ends if 0 <= end - address < len(data)}
        written |= touched
        if touched and written == ends:
            start = min(address, section.vma)
            held = bytearray(self._bus.peek(start, end_of(section) - start))
            held[address - start : address - start + len(data)] = data
            if held.startswith(stored, section.vma - start):
                self._loads[number] += 1
                written.clear()

    def summary(self) -> Finding:
        rows = sorted(
            ((self._loads[n], section) for n, (section, _) in enumerate(self._overlays)), key=lambda row: -row[0]
        )
        width = max(len(section.name) for _, section in rows)
        notes = [
            f"{each.name:{width}}  {counted(loads, 'load'):>14}  {counted(loads * each.size):>18}"
            for loads, each in rows
        ]
        total = sum(loads * section.size for loads, section in rows)
        message = f"overlays were loaded {counted(self._loads.total(), 'time')}, {counted(total)} in all"
        return Finding(message, tuple(notes), severity="note")
