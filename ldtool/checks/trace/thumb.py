"""The Thumb instructions that start-up code, memcpy and memset are made of."""

from __future__ import annotations

from ldtool.checks.trace import arm_common as a
from ldtool.checks.trace.arm_common import BLOCK, LR, PC, SP, operate, plus, transfer
from ldtool.checks.trace.machine import EQUAL, Halted, Lost, Machine
from ldtool.elf.instructions import sign_extended

SCRATCH = (0, 1, 2, 3, 12, LR, a.LEFT, BLOCK)
_SHORT_OPERATIONS = (a.AND, a.EOR, 0, 0, 0, a.ADC, a.SBC, 0, a.TST, a.RSB, a.CMP, a.CMN, a.ORR, a.MUL, a.BIC, a.MVN)
_SHORT_SHIFTS = {2: a.LSL, 3: a.LSR, 4: a.ASR, 7: a.ROR}
_LONG_OPERATIONS = {0: a.AND, 1: a.BIC, 2: a.ORR, 3: a.ORN, 4: a.EOR, 8: a.ADD, 13: a.SUB, 14: a.RSB}
_WITHOUT_RESULT = {a.AND: a.TST, a.EOR: a.TEQ, a.ADD: a.CMN, a.SUB: a.CMP}
_MSP, _PSP = 8, 9


def execute(m: Machine) -> None:
    if not m.pc & 1:
        from ldtool.checks.trace import arm

        return arm.execute(m)
    word = m.fetch(m.pc - 1)
    half = word & 0xFFFF
    m.r[PC] = m.pc + 3
    m.pc += 4 if half >= 0xE800 else 2
    if block := m.r[BLOCK]:
        is_skipped = not a.passes(m, block >> 4)
        m.r[BLOCK] = block & 0xE0 | block << 1 & 0x1F if block & 7 else 0
        if is_skipped:
            return None
    return _long(m, half, word >> 16) if half >= 0xE800 else _short(m, half, not block)


def _short(m: Machine, h: int, sets_flags: bool) -> None:
    r, group, low, middle, high = m.r, h >> 11, h & 7, h >> 3 & 7, h >> 8 & 7
    if group < 3:
        value, carry = a.shifted_by_constant(m, r[middle], group, h >> 6 & 31)
        operate(m, a.MOV, low, 0, value, sets_flags, carry)
    elif group == 3:
        operate(m, a.SUB if h & 0x200 else a.ADD, low, middle, h >> 6 & 7 if h & 0x400 else r[h >> 6 & 7], sets_flags)
    elif group < 8:
        operate(m, (a.MOV, a.CMP, a.ADD, a.SUB)[group - 4], high, high, h & 255, sets_flags or group == 5)
    elif h < 0x4400:
        code = h >> 6 & 15
        if code in _SHORT_SHIFTS:
            value, carry = a.shifted(m, r[low], _SHORT_SHIFTS[code], r[middle])
            operate(m, a.MOV, low, 0, value, sets_flags, carry)
        elif code == 9:
            operate(m, a.RSB, low, middle, 0, sets_flags)
        else:
            operate(m, _SHORT_OPERATIONS[code], low, low, r[middle], sets_flags or code in (8, 10, 11))
    elif h < 0x4700:
        rd = low | h >> 4 & 8
        operate(m, (a.ADD, a.CMP, a.MOV)[high & 3], rd, rd, r[h >> 3 & 15], high & 3 == 1)
    elif group == 8:
        m.call(r[h >> 3 & 15], m.pc) if h & 0x80 else m.jump(r[h >> 3 & 15], m.sources[h >> 3 & 15])
    elif group == 9:
        m.load(high, (m.at + 4 & -4) + 4 * (h & 255), 4, is_literal=True)
    elif group < 12:
        code = h >> 9 & 7
        transfer(m, code > 2, low, plus(r[middle], r[h >> 6 & 7]), (4, 2, 1, 1, 4, 2, 1, 2)[code], code & 3 == 3)
    elif group < 18:
        width = (4, 1, 2)[group - 12 >> 1]
        transfer(m, group & 1, low, plus(r[middle], width * (h >> 6 & 31)), width)
    elif group < 20:
        transfer(m, group & 1, high, plus(r[SP], 4 * (h & 255)), 4)
    elif group < 22:
        m.set(high, plus(r[SP] if group & 1 else m.at + 4 & -4, 4 * (h & 255)))
    elif group < 24:
        _miscellaneous(m, h)
    elif group < 26:
        a.transfer_list(m, group & 1, high, h & 255, True, False, True)
    elif group == 28:
        m.jump(m.pc + 2 + 2 * sign_extended(h & 0x7FF, 11))
    elif h >= 0xDE00:
        raise Lost
    elif a.passes(m, h >> 8 & 15):
        m.jump(m.pc + 2 + 2 * sign_extended(h & 255, 8))


def _miscellaneous(m: Machine, h: int) -> None:
    code = h >> 8 & 15
    if code == 0:
        operate(m, a.SUB if h & 0x80 else a.ADD, SP, SP, 4 * (h & 127), False)
    elif code & 5 == 1:
        if m.test(EQUAL, m.r[h & 7], 0, code > 7) != (code > 7):
            m.jump(m.pc + 2 + (h >> 2 & 62 | h >> 3 & 64))
    elif code == 2:
        bits, value, source = 8 if h & 0x40 else 16, m.r[h >> 3 & 7], m.sources[h >> 3 & 7]
        value = value and value & (1 << bits) - 1
        m.set(h & 7, value if h & 0x80 or value is None else sign_extended(value, bits))
        m.sources[h & 7] = source
    elif code & 6 == 4:
        is_pop = code > 7
        a.transfer_list(m, is_pop, SP, h & 255 | (code & 1) << (PC if is_pop else LR), is_pop, not is_pop, True)
    elif code == 10:
        m.set(h & 7, None)
    elif code == 14:
        m.call_host(0)
    elif code == 15 and h & 15:
        m.r[BLOCK] = h & 255
    elif h == 0xBF30:
        raise Halted
    elif code not in (6, 15):
        raise Lost


def _long(m: Machine, h: int, g: int) -> None:
    rn, rt, rd = h & 15, g >> 12, g >> 8 & 15
    if h & 0xFE40 == 0xE800:
        a.transfer_list(m, h & 16, rn, g, h & 0x80, h & 0x100, h & 32)
    elif h & 0xFE40 == 0xE840 and h & 0x120:
        address = a.indexed(m, rn, (g & 255) * (4 if h & 0x80 else -4), h & 0x100, h & 32)
        a.transfer_many(m, h & 16, rn, [rt, rd], address and address & (-4 if rn == PC else -1))
    elif h & 0xFE00 == 0xEA00:
        _operate(m, h, rd, *a.shifted_by_constant(m, m.r[g & 15], g >> 4 & 3, g >> 10 & 28 | g >> 6 & 3))
    elif h & 0xEC00 == 0xEC00:
        a.coprocessor(m, h << 16 | g)
    elif h & 0xF800 == 0xF000:
        _control(m, h, g) if g & 0x8000 else _with_constant(m, h, g)
    elif h & 0xFE00 == 0xF800:
        if rn == PC:
            address = plus(m.at + 4 & -4, (g & 0xFFF) * (1 if h & 0x80 else -1))
        elif h & 0x80:
            address = plus(m.r[rn], g & 0xFFF)
        elif g & 0x800:
            address = a.indexed(m, rn, (g & 255) * (1 if g & 0x200 else -1), g & 0x400, g & 0x100)
        else:
            address = plus(m.r[rn], a.shifted(m, m.r[g & 15], a.LSL, g >> 4 & 3)[0])
        if rt != PC or h & 0x40:  # else a preload
            transfer(m, h & 16, rt, address, 1 << (h >> 5 & 3), bool(h & 0x100))
    elif h & 0xFF80 == 0xFA00 and not g & 0xF0:
        value, carry = a.shifted(m, m.r[rn], h >> 5 & 3, m.r[g & 15])
        operate(m, a.MOV, rd, 0, value, h & 16, carry)
    elif h & 0xFE00 == 0xFA00:  # extensions, multiplications and divisions
        m.set(rd, None)
        m.set(rt if h & 0x180 == 0x180 else rd, None)
    else:
        raise Lost


def _operate(m: Machine, h: int, rd: int, value: int | None, carry: int | None) -> None:
    op = _LONG_OPERATIONS.get(h >> 5 & 15, a.ADC)
    if h & 15 == PC and op in (a.ORR, a.ORN):
        op = a.MOV if op == a.ORR else a.MVN
    operate(m, _WITHOUT_RESULT.get(op, op) if rd == PC else op, rd, h & 15, value, h & 16, carry)


def _with_constant(m: Machine, h: int, g: int) -> None:
    rn, rd, byte = h & 15, g >> 8 & 15, g & 255
    constant = h << 1 & 0x800 | g >> 4 & 0x700 | byte
    if not h & 0x200:
        spread = byte * (1, 0x10001, 0x1000100, 0x1010101)[constant >> 8 & 3]
        _operate(m, h, rd, spread if constant < 0x400 else (byte | 128) << 32 - (constant >> 7), None)
    elif h & 0x170 == 0x40:
        a.move_half(m, rd, rn << 12 | constant, h & 0x80)
    elif h & 0x1F0 in (0, 0xA0):
        m.r[PC] = m.at + 4 & -4
        operate(m, a.SUB if h & 0x80 else a.ADD, rd, rn, constant, False)
    else:
        m.set(rd, None)


def _control(m: Machine, h: int, g: int) -> None:
    sign, j1, j2 = h >> 10 & 1, g >> 13 & 1, g >> 11 & 1
    if g & 0x5000:
        high = sign << 2 | (j1 ^ sign ^ 1) << 1 | j2 ^ sign ^ 1
        target = m.pc + sign_extended(high << 22 | (h & 0x3FF) << 12 | (g & 0x7FF) << 1, 25)
        m.call(target if g & 0x1000 else target & -4, m.pc) if g & 0x4000 else m.jump(target)
    elif h & 0x380 != 0x380:
        if a.passes(m, h >> 6 & 15):
            m.jump(m.pc + sign_extended(sign << 20 | j2 << 19 | j1 << 18 | (h & 63) << 12 | (g & 0x7FF) << 1, 21))
    elif h & 0xFFF0 == 0xF380 and g & 255 in (_MSP, _PSP):
        m.set_stack(m.r[h & 15])
    elif h & 0xFFE0 == 0xF3E0:
        m.set(g >> 8 & 15, None)
    elif h & 0xFFC0 != 0xF380:  # those are hints, barriers and writes to special registers
        raise Lost
