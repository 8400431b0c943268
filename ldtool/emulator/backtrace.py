"""Walking the calls on a stack. It stops at the first return address that does not follow a call."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ldtool.emulator.cores.base import Context, Core
from ldtool.emulator.prologues import Call, Frame, call_before, frame_after
from ldtool.emulator.symbols import Symbols

_DEEPEST = 20_000
_LONGEST_FUNCTION = 1 << 16
_MOST_SHOWN = 7


class Activation(NamedTuple):
    pc: int  # for a caller, its call
    top: int  # the stack pointer when it was entered, as far as that is known
    is_dynamic: bool = False


class Unwinder:
    def __init__(self, core: Core, symbols: Symbols) -> None:
        self._bus, self._cpu, self._symbols = core.bus, core.cpu, symbols
        self._frames: dict[int, Frame | None] = {}

    def _instruction_set(self, address: int) -> str:
        if self._cpu.family == "riscv":
            return self._cpu.architecture
        return "thumb" if address & 1 or self._cpu.family == "cortex-m" else "arm"

    def call_before(self, link: int) -> Call | None:
        """`link` has bit 0 set in Thumb code."""
        address = link & ~1
        code = (self._bus.peek(address - 8, 4) or bytes(4)) + self._bus.peek(address - 4, 4)
        return call_before(address, code, self._instruction_set(link)) if len(code) == 8 else None

    def _frame_at(self, pc: int) -> Frame | None:
        if pc in self._frames:
            return self._frames[pc]
        location = self._symbols.locate(pc & ~1)
        if not location or location.place.offset > _LONGEST_FUNCTION:
            return None
        code = self._bus.peek((pc & ~1) - location.place.offset, location.place.offset)
        frame = frame_after(code, self._instruction_set(pc))
        if not location.is_overlay:
            self._frames[pc] = frame
        return frame

    def walk(self, context: Context) -> Iterator[Activation]:
        """From the innermost outwards."""
        pc, link, sp = context
        for depth in range(_DEEPEST):
            frame = self._frame_at(pc)
            if not frame or frame.is_dynamic:
                yield Activation(pc & ~1, sp, frame is not None)
                # After a wild jump the link register still tells who made it.
                if depth or frame or self._symbols.function_at(pc & ~1) == self._symbols.function_at((link & ~1) - 2):
                    return
            else:
                yield Activation(pc & ~1, sp + frame.size)
                if frame.link_at is not None:
                    link = self._bus.peek_number(sp + frame.link_at, self._cpu.bits // 8)
                elif depth:
                    return
                sp += frame.size
            if not (call := self.call_before(link)):
                return
            pc = link - call.length

    def callers(self, context: Context) -> list[str]:
        """A line for each, with recursion told once."""
        calls = [(pc, len(list(same))) for pc, same in groupby([each.pc for each in self.walk(context)][1:])]

        def lines(part: list[tuple[int, int]]) -> list[str]:
            return [f"called from {self._symbols.describe(pc)}{f', {n} deep' * (n > 1)}" for pc, n in part]

        if len(calls) <= _MOST_SHOWN:
            return lines(calls)
        inner, skipped, outer = calls[: _MOST_SHOWN - 3], calls[_MOST_SHOWN - 3 : -2], calls[-2:]
        return [*lines(inner), f"... {sum(n for _, n in skipped)} more calls", *lines(outer)]
