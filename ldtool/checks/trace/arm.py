"""The Arm-state instructions that start-up code, memcpy and memset are made of."""

from __future__ import annotations

from ldtool.checks.trace import arm_common as a
from ldtool.checks.trace.arm_common import PC
from ldtool.checks.trace.machine import Halted, Lost, Machine
from ldtool.elf.instructions import sign_extended

_MODE, _BANKED_STACKS = 20, 21  # spare registers: the mode, then each mode's sp
_BANKS = {0x10: 0, 0x1F: 0, 0x11: 1, 0x12: 2, 0x13: 3, 0x17: 4, 0x1B: 5}
_SUPERVISOR = 0x13


def execute(m: Machine) -> None:
    if m.program.is_cortex_m:
        raise Lost
    w = m.fetch(m.pc)
    m.r[PC] = m.pc + 8
    m.pc += 4
    if w >> 28 == 15:
        _unconditional(m, w)
    elif a.passes(m, w >> 28):
        _conditional(m, w)


def _unconditional(m: Machine, w: int) -> None:
    if w >> 25 & 7 == 5:
        m.call(m.pc + 5 + 4 * sign_extended(w & 0xFFFFFF, 24) + (w >> 23 & 2), m.pc)
    elif w & 0x0FF20020 == 0x01020000:
        _change_mode(m, w & 31)
    elif w >> 20 & 255 != 0x10 and w >> 26 & 3 != 1:  # those are interrupt masks, barriers and preloads
        raise Lost


def _change_mode(m: Machine, mode: int | None) -> None:
    m.r[_BANKED_STACKS + _BANKS.get(m.r[_MODE] or _SUPERVISOR, 6)] = m.r[a.SP]
    m.r[_MODE] = mode
    m.set_stack(None if mode is None else m.r[_BANKED_STACKS + _BANKS.get(mode, 6)])


def _conditional(m: Machine, w: int) -> None:
    r, group, rn, rd, is_load = m.r, w >> 25 & 7, w >> 16 & 15, w >> 12 & 15, w >> 20 & 1
    is_before, is_up, writes_back = w >> 24 & 1, w >> 23 & 1, w >> 21 & 1
    if group == 0 and w & 0x90 == 0x90:
        kind = w >> 5 & 3
        if not kind:  # multiplications, swaps and exclusives
            m.is_exact &= not is_before
            m.set(rd if is_before or is_up else rn, None)
            m.set(rd if is_before else rn, None)
            return
        offset = w >> 4 & 0xF0 | w & 15 if w & 1 << 22 else r[w & 15]
        address = a.indexed(m, rn, offset if is_up else offset and -offset, is_before, writes_back or not is_before)
        if is_load or kind == 1:
            a.transfer(m, is_load, rd, address, 1 if kind == 2 else 2, kind > 1)
        else:
            a.transfer_many(m, kind == 2, rn, [rd, rd + 1], address)
    elif group < 2:
        _data_processing(m, w)
    elif group == 3 and w & 16:
        raise Lost
    elif group < 4:
        offset = w & 0xFFF if group == 2 else a.shifted_by_constant(m, r[w & 15], w >> 5 & 3, w >> 7 & 31)[0]
        address = a.indexed(m, rn, offset if is_up else offset and -offset, is_before, writes_back or not is_before)
        a.transfer(m, is_load, rd, address, 1 if w & 1 << 22 else 4)
    elif group == 4:
        a.transfer_list(m, is_load, rn, w & 0xFFFF, is_up, is_before, writes_back)
    elif group == 5:
        target = m.pc + 4 + 4 * sign_extended(w & 0xFFFFFF, 24)
        m.call(target, m.pc) if is_before else m.jump(target)
    elif w >> 24 & 15 == 15:
        raise Lost
    else:
        a.coprocessor(m, w)


def _data_processing(m: Machine, w: int) -> None:
    r, rn, rd = m.r, w >> 16 & 15, w >> 12 & 15
    if w & 1 << 25:
        value, carry = a.shifted(m, w & 255, a.ROR, w >> 7 & 30)
    elif w & 16:
        value, carry = a.shifted(m, r[w & 15], w >> 5 & 3, r[w >> 8 & 15])
    else:
        value, carry = a.shifted_by_constant(m, r[w & 15], w >> 5 & 3, w >> 7 & 31)
    if w & 0x01900000 != 0x01000000:
        a.operate(m, w >> 21 & 15, rd, rn, value, w >> 20 & 1, carry)
    elif w & 0x0FFFFFD0 == 0x012FFF10:
        m.call(r[w & 15], m.pc) if w & 32 else m.jump(r[w & 15], m.sources[w & 15])
    elif w & 0x0FB00000 == 0x03000000:
        a.move_half(m, rd, rn << 12 | w & 0xFFF, w & 1 << 22)
    elif w & 0x0FFFFFFF == 0x0320F003:
        raise Halted
    elif w & 0x0DB0F000 == 0x0120F000:
        if w & 0x00410000 == 0x00010000:
            _change_mode(m, value and value & 31)
    elif w & 0x0FFF0FFF == 0x010F0000:
        m.set(rd, 0xC0 | (r[_MODE] or _SUPERVISOR))  # as after reset
    else:
        raise Lost
