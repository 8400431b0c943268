"""What the Arm and Thumb instruction sets share."""

from __future__ import annotations

from ldtool.checks.trace.machine import AT_MOST, BELOW, EQUAL, LESS, NOT_GREATER, Machine, Number

SP, LR, PC = 13, 14, 15
# The flags are kept as what set them, so that a loop's test can be carried forward like any register: LEFT - RIGHT if
# CARRY is SUBTRACTED, and otherwise a result in LEFT. BLOCK is the state of a Thumb IT block.
LEFT, RIGHT, CARRY, BLOCK = 16, 17, 18, 19
SUBTRACTED = 2
AND, EOR, SUB, RSB, ADD, ADC, SBC, RSC, TST, TEQ, CMP, CMN, ORR, MOV, BIC, MVN, ORN, MUL = range(18)
LSL, LSR, ASR, ROR = range(4)
_ALL = 0xFFFFFFFF
# For each pair of conditions: the relation, and whether the first of the pair is its opposite.
_CONDITIONS = ((EQUAL, 0), (BELOW, 1), (LESS, 0), (LESS, 0), (AT_MOST, 1), (LESS, 1), (NOT_GREATER, 1))


def passes(m: Machine, condition: int) -> bool:
    pair = condition >> 1
    if pair == 7:
        return True
    left, right, carry = m.r[LEFT], m.r[RIGHT], m.r[CARRY]
    relation, is_opposite = _CONDITIONS[pair]
    if pair == 2:
        left, right = None if left is None or right is None else left - right & _ALL, 0
    elif pair == 3 or (pair == 4 and carry != SUBTRACTED):
        left = None
    elif pair == 1 and carry != SUBTRACTED:
        left, right = carry, 1
    is_negated = bool(is_opposite ^ condition & 1)
    return m.test(relation, left, right, is_negated) != is_negated


def plus(value: Number, offset: Number) -> Number:
    return None if value is None or offset is None else value + offset


def shifted(m: Machine, value: Number, kind: int, amount: Number) -> tuple[Number, Number]:
    """The result, and the carry."""
    if value is None or amount is None or not amount:
        return value if amount == 0 else None, None
    amount &= 255
    if kind == LSL:
        return value << amount & _ALL, value << amount >> 32 & 1
    wide = m.signed(value) if kind == ASR else value << 32 | value if kind == ROR else value
    return wide >> amount & _ALL, wide << 1 >> amount & 1


def shifted_by_constant(m: Machine, value: Number, kind: int, amount: int) -> tuple[Number, Number]:
    return shifted(m, value, kind, amount or (0, 32, 32, None)[kind])


def operate(m: Machine, op: int, rd: int, rn: int, b: Number, sets_flags: int, carry: Number = None) -> None:
    a = 0 if op in (MOV, MVN) else m.r[rn]
    result = None
    if a is not None and b is not None:
        if op in (ADD, CMN):
            b = -b & _ALL
        elif op == RSB:
            a, b = b, a
        if op in (ADD, CMN, SUB, CMP, RSB):
            result, carry = a - b, SUBTRACTED
        elif op not in (ADC, SBC, RSC):
            b = b ^ _ALL if op in (BIC, MVN, ORN) else b
            result = a & b if op in (AND, TST, BIC) else a ^ b if op in (EOR, TEQ) else a * b if op == MUL else a | b
    if sets_flags:
        m.r[LEFT : CARRY + 1] = (a, b, carry) if carry == SUBTRACTED else (result and result & _ALL, 0, carry)
    if TST <= op <= CMN:
        return
    if rd == SP and rn == SP and op in (ADD, SUB) and result is not None:
        m.use_stack()
        m.set(SP, result)
    elif rd == SP:
        m.set_stack(result)
    elif rd == PC:
        m.jump(result and result | m.pc & 1)
    else:
        m.set(rd, result)


def transfer(m: Machine, is_load: int, rt: int, address: Number, width: int, signed: bool = False) -> None:
    if not is_load:
        m.store(rt, address, width)
        return
    m.load(rt, address, width, signed)
    if rt == SP:
        m.set_stack(m.r[SP])
    elif rt == PC:
        m.jump(m.r[PC], address)


def indexed(m: Machine, rn: int, offset: Number, is_before: int, writes_back: int) -> Number:
    """The address of a single transfer."""
    base = m.r[rn]
    if rn == SP:
        m.use_stack()
    if writes_back:
        m.set(rn, plus(base, offset))
    return plus(base, offset) if is_before else base


def transfer_many(m: Machine, is_load: int, rn: int, registers: list[int], first: Number, change: int = 0) -> None:
    """`first` is the lowest address, and `change` is added to the base."""
    if rn == SP:
        m.use_stack()
    if change:
        m.set(rn, plus(m.r[rn], change))
    for position, register in enumerate(registers):
        if is_load:
            m.load(register, plus(first, 4 * position), 4, strict=True)
        else:
            m.store(register, plus(first, 4 * position), 4, strict=True)
    if is_load and PC in registers:
        m.jump(m.r[PC], m.sources[PC])


def transfer_list(m: Machine, is_load: int, rn: int, bits: int, is_up: int, is_before: int, writes_back: int) -> None:
    registers = [register for register in range(16) if bits >> register & 1]
    size = 4 * len(registers)
    first = plus(m.r[rn], (4 if is_before else 0) if is_up else -size + (0 if is_before else 4))
    transfer_many(m, is_load, rn, registers, first, (size if is_up else -size) if writes_back else 0)


def coprocessor(m: Machine, word: int) -> None:
    """Both instruction sets encode these alike."""
    is_float, rn = word >> 9 & 7 == 5, word >> 16 & 15
    if is_float:
        m.use_float()
    if word & 0x0F100010 == 0x0E100010:  # to a core register, or to the flags
        m.set(LEFT if word >> 12 & 15 == PC else word >> 12 & 15, None)
    elif word & 0x0FF00000 == 0x0C500000:
        m.set(word >> 12 & 15, None)
        m.set(rn, None)
    elif word & 0x0E000000 == 0x0C000000 and word & 0x01A00000:
        m.is_exact &= bool(word & 1 << 20) or rn == SP
        if word & 1 << 21:
            m.set(rn, plus(m.r[rn], (word & 255) * (4 if word & 1 << 23 else -4)))


def move_half(m: Machine, rd: int, half: int, is_top: int) -> None:
    low = m.r[rd] if is_top else half
    operate(m, MOV, rd, 0, None if low is None else low & 0xFFFF | (half << 16 if is_top else 0), False)
