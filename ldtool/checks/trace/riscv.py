"""The RISC-V instructions that start-up code, memcpy and memset are made of."""

from __future__ import annotations

from ldtool.checks.trace.machine import BELOW, EQUAL, LESS, Halted, Lost, Machine, Number
from ldtool.elf.instructions import sign_extended

RA, SP, GP = 1, 2, 3
SCRATCH = (RA, 5, 6, 7, *range(10, 18), *range(28, 32))
_ADD, _SLL, _SLT, _SLTU, _XOR, _SRL, _OR, _AND, _SUB, _SRA = 0, 1, 2, 3, 4, 5, 6, 7, 8, 13
_MHARTID = 0xF14
_WFI, _EBREAK = 0x10500073, 0x00100073


def execute(m: Machine) -> None:
    w = m.fetch(m.pc)
    m.set(0, 0)
    if w & 3 == 3:
        m.pc += 4
        _full(m, w)
    else:
        m.pc += 2
        _compressed(m, w & 0xFFFF)


def _set(m: Machine, rd: int, value: Number) -> None:
    m.set_stack(value) if rd == SP else m.set(rd, value)


def _operate(m: Machine, op: int, rd: int, rs: int, b: Number, is_word: bool = False) -> None:
    a, source, result = m.r[rs], m.sources[rs], None
    if a is not None and b is not None:
        bits = 32 if is_word else m.mask.bit_length()
        if op in (_ADD, _SUB):
            result = a + b if op == _ADD else a - b
        elif op in (_SLL, _SRL, _SRA):
            a, b = a & (1 << bits) - 1, b & bits - 1
            result = a << b if op == _SLL else (a if op == _SRL else sign_extended(a, bits)) >> b
        elif op in (_SLT, _SLTU):
            result = int(m.signed(a) < m.signed(b) if op == _SLT else a < b & m.mask)
        elif op in (_XOR, _OR, _AND):
            result = a ^ b if op == _XOR else a | b if op == _OR else a & b
        if is_word and result is not None:
            result = sign_extended(result & 0xFFFFFFFF, 32)
    _set(m, rd, result)
    if (op, b) in ((_ADD, 0), (_AND, 255)):  # an extension leaves the bytes that were loaded
        m.sources[rd] = source


def _add_constant(m: Machine, rd: int, rs: int, constant: int) -> None:
    """An addition to sp makes a frame, unless it is the second half of loading an address."""
    if rd == rs == SP and m.stack_step != m.steps - 1:
        m.use_stack()
        m.set(SP, (m.r[SP] or 0) + constant)
    else:
        _operate(m, _ADD, rd, rs, constant)


def _access(m: Machine, is_load: bool, register: int, base: int, offset: int, width: int, signed: bool = True) -> None:
    address = None if (value := m.r[base]) is None else value + offset
    if not is_load:
        m.store(register, address, width)
        return
    m.load(register, address, width, signed)
    if register == SP:
        m.set_stack(m.r[SP])


def _jump(m: Machine, rd: int, target: Number, source: Number = None) -> None:
    if rd == RA:
        m.call(target, m.pc)
    else:
        m.set(rd, m.pc)
        m.jump(target, source)


def _branch(m: Machine, relation: int, rs1: int, rs2: int, is_negated: bool, offset: int) -> None:
    if m.test(relation, m.r[rs1], m.r[rs2], is_negated) != is_negated:
        m.jump(m.at + offset)


def _full(m: Machine, w: int) -> None:
    opcode, rd, kind, rs1, rs2 = w & 127, w >> 7 & 31, w >> 12 & 7, w >> 15 & 31, w >> 20 & 31
    constant = sign_extended(w >> 20, 12)
    if opcode == 0x13 and kind == _ADD:
        _add_constant(m, rd, rs1, constant)
    elif opcode in (0x13, 0x1B):
        is_other = kind & 3 == 1 and w >> 26 & 0x2F
        op = _SRA if kind == _SRL and w >> 30 & 1 else kind
        _operate(m, op, rd, rs1, None if is_other else constant, opcode == 0x1B)
    elif opcode in (0x33, 0x3B):
        _operate(m, kind | w >> 27 & 8, rd, rs1, None if w >> 25 & 0x5F else m.r[rs2], opcode == 0x3B)
    elif opcode in (0x37, 0x17):
        _set(m, rd, sign_extended(w & 0xFFFFF000, 32) + (m.at if opcode == 0x17 else 0))
    elif opcode == 0x03:
        _access(m, True, rd, rs1, constant, 1 << (kind & 3), kind < 4)
    elif opcode == 0x23:
        _access(m, False, rs2, rs1, constant & -32 | rd, 1 << (kind & 3))
    elif opcode == 0x63:
        offset = sign_extended(w >> 19 & 0x1000 | w << 4 & 0x800 | w >> 20 & 0x7E0 | w >> 7 & 30, 13)
        _branch(m, (EQUAL, EQUAL, LESS, BELOW)[kind >> 1], rs1, rs2, bool(kind & 1), offset)
    elif opcode == 0x6F:
        _jump(m, rd, m.at + sign_extended(w >> 11 & 0x100000 | w & 0xFF000 | w >> 9 & 0x800 | w >> 20 & 0x7FE, 21))
    elif opcode == 0x67:
        _jump(m, rd, None if (base := m.r[rs1]) is None else base + constant, m.sources[rs1])
    elif opcode == 0x73 and kind:
        if kind & 3 == 1 or rs1:
            m.control_writes.append((m.at, w >> 20, m.r[rs1] if kind == 1 else None))
        _set(m, rd, 0 if w >> 20 == _MHARTID else None)
    elif opcode in (0x07, 0x27, 0x43, 0x47, 0x4B, 0x4F, 0x53):
        m.use_float()
        m.is_exact &= opcode != 0x27
        m.set(rd if opcode == 0x53 and w >> 28 in (10, 12, 14) else 0, None)
    elif w == _WFI:
        raise Halted
    elif w == _EBREAK:
        m.call_host(10)
    elif opcode != 0x0F:
        raise Lost


def _compressed(m: Machine, h: int) -> None:
    code, is_wide = (h & 3) << 3 | h >> 13, m.mask >> 32 > 0  # in octal, the quadrant and then the function
    rd, rs2, near, far = h >> 7 & 31, h >> 2 & 31, 8 + (h >> 7 & 7), 8 + (h >> 2 & 7)
    constant = sign_extended(h >> 7 & 32 | rs2, 6)
    if code == 0o00 and h:
        _operate(m, _ADD, far, SP, h >> 7 & 0x30 | h >> 1 & 0x3C0 | h >> 4 & 4 | h >> 2 & 8)
    elif code in (0o02, 0o06):
        _access(m, code == 0o02, far, near, h >> 7 & 0x38 | h >> 4 & 4 | h << 1 & 0x40, 4)
    elif code in (0o03, 0o07) and is_wide:
        _access(m, code == 0o03, far, near, h >> 7 & 0x38 | h << 1 & 0xC0, 8)
    elif code == 0o10:
        _add_constant(m, rd, rd, constant)
    elif code == 0o11 and is_wide:
        _operate(m, _ADD, rd, rd, constant, True)
    elif code in (0o11, 0o15):
        offset = h >> 1 & 0xB40 | h >> 7 & 16 | h << 2 & 0x400 | h << 1 & 0x80 | h >> 2 & 14 | h << 3 & 32
        _jump(m, RA if code == 0o11 else 0, m.at + sign_extended(offset, 12))
    elif code == 0o12:
        _set(m, rd, constant)
    elif code == 0o13 and rd == SP:
        _add_constant(
            m, SP, SP, sign_extended(h >> 3 & 0x200 | h >> 2 & 16 | h << 1 & 64 | h << 4 & 0x180 | h << 3 & 32, 10)
        )
    elif code == 0o13:
        m.set(rd, constant << 12)
    elif code == 0o14 and h >> 10 & 3 < 3:
        _operate(m, (_SRL, _SRA, _AND)[h >> 10 & 3], near, near, constant)
    elif code == 0o14:
        op = (_SUB, _XOR, _OR, _AND, _SUB, _ADD, -1, -1)[h >> 10 & 4 | h >> 5 & 3]
        _operate(m, op, near, near, m.r[far], bool(h & 0x1000))
    elif code in (0o16, 0o17):
        offset = sign_extended(h >> 4 & 0x100 | h >> 7 & 0x18 | h << 1 & 0xC0 | h >> 2 & 6 | h << 3 & 32, 9)
        _branch(m, EQUAL, near, 0, code == 0o17, offset)
    elif code == 0o20:
        _operate(m, _SLL, rd, rd, constant)
    elif code == 0o22:
        _access(m, True, rd, SP, h >> 7 & 32 | h >> 2 & 28 | h << 4 & 0xC0, 4)
    elif code == 0o23 and is_wide:
        _access(m, True, rd, SP, h >> 7 & 32 | h >> 2 & 24 | h << 4 & 0x1C0, 8)
    elif code == 0o24 and rs2:
        _operate(m, _ADD, rd, rd if h & 0x1000 else 0, m.r[rs2])
    elif code == 0o24 and rd:
        _jump(m, RA if h & 0x1000 else 0, m.r[rd], m.sources[rd])
    elif code == 0o26:
        _access(m, False, rs2, SP, h >> 7 & 0x3C | h >> 1 & 0xC0, 4)
    elif code == 0o27 and is_wide:
        _access(m, False, rs2, SP, h >> 7 & 0x38 | h >> 1 & 0x1C0, 8)
    else:
        raise Lost
