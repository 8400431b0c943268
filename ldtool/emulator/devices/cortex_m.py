"""The devices inside a Cortex-M: the System Control Space with the NVIC and SysTick, the debug units, bit-banding."""

from __future__ import annotations

from ldtool.board.model import Board, DeviceSpec
from ldtool.emulator.clock import Countdown, Counter
from ldtool.emulator.cores.cortex_m import CortexM
from ldtool.emulator.cores.nvic import (
    BUS_FAULT,
    EXCEPTIONS,
    FIRST_IRQ,
    MEM_MANAGE,
    NMI,
    PENDSV,
    SVCALL,
    SYSTICK,
    USAGE_FAULT,
)
from ldtool.emulator.devices.base import Device, Peripheral
from ldtool.emulator.engine import BusError

_ICTR, _ISER, _ICER, _ISPR, _IABR, _IPR = 0x004, 0x100, 0x180, 0x200, 0x300, 0x400
_CPUID, _ICSR, _VTOR, _AIRCR, _SCR, _CCR, _SHPR, _SHCSR = 0xD00, 0xD04, 0xD08, 0xD0C, 0xD10, 0xD14, 0xD18, 0xD24
_CFSR, _HFSR, _BFAR, _CPACR, _MPU_TYPE, _MPU_CTRL, _SAU_CTRL = 0xD28, 0xD2C, 0xD38, 0xD88, 0xD90, 0xD94, 0xDD0
_DHCSR, _STIR, _FPCCR, _MVFR0 = 0xDF0, 0xF00, 0xF34, 0xF40

_CPU_IDS = {
    "cortex-m0": 0x410CC200,
    "cortex-m0plus": 0x410CC601,
    "cortex-m1": 0x410CC210,
    "cortex-m3": 0x410FC231,
    "cortex-m4": 0x410FC240,
    "cortex-m7": 0x411FC272,
    "cortex-m33": 0x410FD213,
}
# SHCSR's bits, by exception
_ACTIVE_BITS = {MEM_MANAGE: 0, BUS_FAULT: 1, USAGE_FAULT: 3, SVCALL: 7, PENDSV: 10, SYSTICK: 11}
_PENDING_BITS = {USAGE_FAULT: 12, MEM_MANAGE: 13, BUS_FAULT: 14, SVCALL: 15}
_ENABLE_BITS = {MEM_MANAGE: 16, BUS_FAULT: 17, USAGE_FAULT: 18}
_ICSR_PENDING_BITS = {NMI: 31, PENDSV: 28, SYSTICK: 26}  # the bit below clears it
_UNALIGN_TRP, _DIV_0_TRP, _STKALIGN = 1 << 3, 1 << 4, 1 << 9


def core_devices(board: Board, core: CortexM) -> list[tuple[DeviceSpec, Device]]:
    devices: list[tuple[str, int, Device]] = [
        ("the debug units", 0xE0000000, DebugUnits()),
        ("the System Control Space", 0xE000E000, SystemControl(core, board.priority_bits)),
    ]
    if not any(device.type == "systick" for device in board.devices):
        devices.append(("SysTick", 0xE000E010, SysTick()))
    if board.cpu.name in ("cortex-m3", "cortex-m4"):
        devices += [("the bit-band alias", origin, BitBand()) for origin in (0x22000000, 0x42000000)]
    return [(DeviceSpec(name, "", origin), device) for name, origin, device in devices]


def _bits(members: set[int], bits: dict[int, int]) -> int:
    return sum(1 << bit for number, bit in bits.items() if number in members)


class SystemControl(Peripheral):
    length = 0x1000

    def __init__(self, core: CortexM, priority_bits: int) -> None:
        self._core = core
        self._priority_mask = 0xFF00 >> priority_bits & 0xFF

    def reset(self) -> None:
        cpu, is_baseline = self._core.cpu, self._core.is_baseline
        self._fixed = {_CPUID: _CPU_IDS[cpu.name], _ICTR: 7, _MPU_TYPE: 0 if is_baseline else 8 << 8, _DHCSR: 0}
        self._fixed[_MVFR0] = (0x10110221 if cpu.name == "cortex-m7" else 0x10110021) if cpu.fpu else 0
        if is_baseline:
            self._fixed[_CCR] = _STKALIGN | _UNALIGN_TRP
        if not cpu.fpu:
            self._fixed |= {_CPACR: 0, _FPCCR: 0}
        self.words |= {_CCR: _STKALIGN, _FPCCR: 0xC0000000}

    def is_inert(self, offset: int, value: int) -> bool:
        return offset == _ICSR  # an idle task that keeps yielding

    def _prioritised(self, offset: int) -> int:
        """The exception whose priority is the byte at `offset`, or 0."""
        if _IPR <= offset < _IPR + EXCEPTIONS - FIRST_IRQ:
            return FIRST_IRQ + offset - _IPR
        return MEM_MANAGE + offset - _SHPR if _SHPR <= offset < _SHCSR else 0

    def _check_privilege(self) -> None:
        if not self._core.is_privileged:
            raise BusError("in the System Control Space, from unprivileged code")

    def load(self, offset: int, size: int) -> int:
        self._check_privilege()
        if number := self._prioritised(offset):
            return int.from_bytes(self._core.nvic.priority[number : number + size], "little")
        return super().load(offset, size)

    def store(self, offset: int, size: int, value: int) -> None:
        if offset != _STIR or not self.word(_CCR) & 2:
            self._check_privilege()
        if number := self._prioritised(offset):
            self._core.nvic.priority[number : number + size] = [
                byte & self._priority_mask for byte in value.to_bytes(size, "little")
            ]
        else:
            super().store(offset, size, value)
        if self._core.nvic.pending:
            self._core.alert()

    def read(self, offset: int) -> int:
        core, nvic = self._core, self._core.nvic
        if offset == _ICSR:
            state = core.current | (len(nvic.active) <= 1 and not core.is_baseline) << 11
            if nvic.pending:
                has_irq = max(nvic.pending) >= FIRST_IRQ
                state |= nvic.next_pending() << 12 | has_irq << 22 | _bits(nvic.pending, _ICSR_PENDING_BITS)
            return state
        if _ISER <= offset < _IABR + 0x40:
            members = nvic.enabled if offset < _ISPR else nvic.pending if offset < _IABR else nvic.active
            first = FIRST_IRQ + 8 * (offset & 0x7C)
            return sum(1 << number - first for number in members if 0 <= number - first < 32)
        if offset == _SHCSR:
            return (
                _bits(nvic.active, _ACTIVE_BITS)
                | _bits(nvic.pending, _PENDING_BITS)
                | _bits(nvic.enabled, _ENABLE_BITS)
            )
        if offset == _AIRCR:
            return 0xFA050000 | nvic.group_shift - 1 << 8
        live = {_VTOR: core.vtor, _CFSR: core.cfsr, _HFSR: core.hfsr, _BFAR: core.bfar}
        return live.get(offset, self._fixed.get(offset, self.word(offset)))

    def write(self, offset: int, value: int) -> None:
        core = self._core
        if offset == _ICSR:
            for number, bit in _ICSR_PENDING_BITS.items():
                if value >> bit & 1:
                    core.nvic.pending.add(number)
                elif value >> bit - 1 & 1:
                    core.nvic.pending.discard(number)
        elif _ISER <= offset < _IABR:
            self._write_irq_bits(offset, value)
        elif offset == _STIR:
            core.pend(min(FIRST_IRQ + (value & 0x1FF), EXCEPTIONS - 1))
        elif offset == _VTOR:
            core.vtor, core.vector_base_written = value & ~0x7F, (value, core.pc)
        elif offset == _AIRCR:
            self._write_aircr(value)
        elif offset == _CFSR:
            core.cfsr &= ~value
        elif offset == _HFSR:
            core.hfsr &= ~value
        elif offset == _SHCSR:
            self._write_shcsr(value)
        elif offset not in self._fixed:
            self.words[offset] = value
            self._configure(offset, value)

    def _write_irq_bits(self, offset: int, value: int) -> None:
        nvic, first = self._core.nvic, FIRST_IRQ + 8 * (offset & 0x7C)
        changes = {_ISER: nvic.enabled.add, _ICER: nvic.enabled.discard, _ISPR: nvic.pending.add}
        change = changes.get(offset & ~0x7F, nvic.clear_pending)
        for bit in range(value.bit_length()):
            if value >> bit & 1 and first + bit < EXCEPTIONS:
                change(first + bit)

    def _write_aircr(self, value: int) -> None:
        if value >> 16 == 0x05FA:
            if not self._core.is_baseline:
                self._core.nvic.group_shift = (value >> 8 & 7) + 1
            if value & 4:
                self._core.host.reset()

    def _write_shcsr(self, value: int) -> None:
        nvic = self._core.nvic
        for members, bits in (
            (nvic.pending, _PENDING_BITS),
            (nvic.enabled, {} if self._core.is_baseline else _ENABLE_BITS),
        ):
            for number, bit in bits.items():
                (members.add if value >> bit & 1 else members.discard)(number)

    def _configure(self, offset: int, value: int) -> None:
        core = self._core
        was_strict = core.traps_division, not core.has_fpu_on
        if offset == _SCR:
            core.sleeps_on_exit = bool(value & 2)
        elif offset == _CCR:
            core.traps_division, core.aligns_stack = bool(value & _DIV_0_TRP), bool(value & _STKALIGN)
            core.trap_unaligned(bool(value & _UNALIGN_TRP))
        elif offset == _CPACR:
            core.has_fpu_on = bool(value >> 20 & 1)
        elif offset == _FPCCR:
            core.stacks_fp = bool(value >> 31)
        elif offset == _MPU_CTRL and value & 1:
            core.host.warn("the MPU")
        elif offset == _SAU_CTRL and value & 3:
            core.host.refuse("TrustZone")
        if core.traps_division > was_strict[0] or (not core.has_fpu_on) > was_strict[1]:
            core.between_blocks(core.engine.forget_all_code)  # so that each block is looked through again


class SysTick(Peripheral):
    """Its reference clock is the board's `clock` for this device, or else an eighth of the processor's."""

    length = 0x10
    _CSR, _RVR, _CVR = 0, 4, 8
    _ENABLE, _TICKINT, _PROCESSOR_CLOCK, _COUNTFLAG = 1, 2, 4, 1 << 16

    def set_up(self) -> None:
        self._core = self.need_core(CortexM)
        self._timer = Countdown(self.clock, self._expire)

    def reset(self) -> None:
        self._timer.reset()

    def _expire(self) -> None:
        self.words[self._CSR] |= self._COUNTFLAG
        if self._core.tick_interrupts:
            self._core.pend(SYSTICK)
            self._timer.arm()

    def read(self, offset: int) -> int:
        if offset == self._CVR:
            return self._timer.read()
        value = self.word(offset)
        if offset == self._CSR and value & self._COUNTFLAG:
            self.words[offset] &= ~self._COUNTFLAG
            self._timer.arm()
        return value

    def write(self, offset: int, value: int) -> None:
        if offset == self._CVR:
            self._timer.load(0)
            self.words[self._CSR] = self.word(self._CSR) & ~self._COUNTFLAG
        elif offset == self._CSR:
            self.words[offset] = self.word(offset) & self._COUNTFLAG | value & 7
        elif offset == self._RVR:
            self.words[offset] = value & 0xFFFFFF
        control, reload = self.word(self._CSR), self.word(self._RVR)
        rate = (1, 1) if control & self._PROCESSOR_CLOCK else self.rate(1 if self.spec.clock else 8)
        self._core.tick_interrupts = bool(control & self._TICKINT)
        self._timer.configure(bool(control & self._ENABLE), reload + 1 if reload else 0, rate)
        self._timer.arm()


class DebugUnits(Peripheral):
    """DWT's cycle counter, and ITM ports that are always ready and lead nowhere. The rest is storage."""

    length = 0x100000
    _ITM_PORTS, _DWT_CTRL, _DWT_CYCCNT = 0x400, 0x1000, 0x1004

    def reset(self) -> None:
        self._cycles = Counter(self.clock)

    def read(self, offset: int) -> int:
        if offset == self._DWT_CYCCNT:
            return self.read_counter(self._cycles, 1 << 32)
        return 1 if offset < self._ITM_PORTS else self.word(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if offset == self._DWT_CYCCNT:
            self._cycles.set(value)
        elif offset == self._DWT_CTRL:
            self._cycles.run(bool(value & 1))


class BitBand(Peripheral):
    """Each word here is one bit of the megabyte that lies 32 MiB below."""

    length = 0x2000000

    def _bit(self, offset: int, size: int) -> tuple[int, int]:
        address = self.origin - self.length + (offset >> 5) // size * size
        return address, offset >> 2 & 8 * size - 1

    def is_inert(self, offset: int, value: int) -> bool:
        return True  # the write that it turns into decides

    def load(self, offset: int, size: int) -> int:
        address, bit = self._bit(offset, size)
        return self.wiring.bus.load(address, size) >> bit & 1

    def store(self, offset: int, size: int, value: int) -> None:
        address, bit = self._bit(offset, size)
        self.wiring.bus.store(address, size, self.wiring.bus.load(address, size) & ~(1 << bit) | (value & 1) << bit)
