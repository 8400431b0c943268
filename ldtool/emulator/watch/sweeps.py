"""Telling a loop that copies or fills memory from stores that merely happen to be near each other."""

from __future__ import annotations

from ldtool.emulator.backtrace import Unwinder

_LOOP_SIZE = 256  # bytes of code
_LONGEST_PAUSE = 64  # other stores between two of its own


class Sweep:
    """Stores to rising addresses with no gap, from one loop in one call."""

    __slots__ = ("end", "is_paint", "last", "link", "pc", "sp", "start", "stores")

    def __init__(self, start: int, pc: int, link: int, sp: int) -> None:
        self.start = self.end = start
        self.pc, self.link, self.sp = pc, link, sp
        self.stores = self.last = 0
        self.is_paint = False  # it fills a stack up to the stack pointer, to measure its use


class Sweeps:
    def __init__(self, unwinder: Unwinder) -> None:
        self._unwinder = unwinder
        self._by_end: dict[int, Sweep] = {}
        self._stores = 0

    def extend(self, address: int, size: int, pc: int, link: int, sp: int) -> Sweep:
        self._stores += 1
        sweep = self._by_end.pop(address, None)
        if (
            not sweep
            or sweep.sp != sp
            or (sweep.link != link and self._unwinder.call_before(link))  # else it is a loop's spare register
            or abs(pc - sweep.pc) > _LOOP_SIZE
            or self._stores - sweep.last > _LONGEST_PAUSE
        ):
            sweep = Sweep(address, pc, link, sp)
        sweep.end, sweep.last = address + size, self._stores
        sweep.stores += 1
        self._by_end[sweep.end] = sweep
        return sweep

    def ending_at(self, address: int) -> Sweep | None:
        """The one that was stopped by a fault there, whether or not its last store was seen."""
        near = [self._by_end[end] for end in range(address, address + 9) if end in self._by_end]
        return max(near, key=lambda sweep: sweep.last, default=None)
