"""Which Cortex-M exceptions are pending and active, and which one comes next."""

from __future__ import annotations

from typing import Final

NMI, HARD_FAULT, MEM_MANAGE, BUS_FAULT, USAGE_FAULT, SVCALL, PENDSV, SYSTICK, FIRST_IRQ = 2, 3, 4, 5, 6, 11, 14, 15, 16
EXCEPTIONS: Final = 512
THREAD_PRIORITY: Final = 256

_NAMES: Final = {
    NMI: "NMI",
    HARD_FAULT: "HardFault",
    MEM_MANAGE: "MemManage",
    BUS_FAULT: "BusFault",
    USAGE_FAULT: "UsageFault",
    SVCALL: "SVCall",
    PENDSV: "PendSV",
    SYSTICK: "SysTick",
}


def exception_name(number: int) -> str:
    return _NAMES.get(number) or f"IRQ {number - FIRST_IRQ}"


class Nvic:
    """Lower priorities are more urgent. Only the group part of a priority can pre-empt."""

    def __init__(self) -> None:
        self.priority = [0] * EXCEPTIONS
        self.priority[NMI], self.priority[HARD_FAULT] = -2, -1
        self.enabled = {NMI, HARD_FAULT, SVCALL, PENDSV, SYSTICK}
        self.pending: set[int] = set()
        self.active: set[int] = set()
        self.asserted: set[int] = set()  # lines that a device holds high
        self.group_shift = 1

    def group(self, priority: int) -> int:
        return priority if priority < 0 else priority >> self.group_shift << self.group_shift

    def next_pending(self) -> int:
        if not self.pending:
            return 0
        ready = self.pending & self.enabled
        if len(ready) > 1:
            return min(ready, key=lambda number: (self.priority[number], number))
        return ready.pop() if ready else 0

    def active_priority(self) -> int:
        return self.group(min([self.priority[number] for number in self.active])) if self.active else THREAD_PRIORITY

    def activate(self, number: int) -> None:
        self.pending.discard(number)
        self.active.add(number)

    def deactivate(self, number: int) -> None:
        self.active.discard(number)
        if number in self.asserted:
            self.pending.add(number)

    def clear_pending(self, number: int) -> None:
        if number not in self.asserted or number in self.active:
            self.pending.discard(number)
