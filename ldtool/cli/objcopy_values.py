"""The values that objcopy's options take."""

from __future__ import annotations

import re

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.files import read_text
from ldtool.image.numbers import parse_number
from ldtool.objcopy.options import MARKS, Bank, Marks, Move, NewSymbol

_SYMBOL_TYPES = {"function": c.STT_FUNC, "object": c.STT_OBJECT, "file": c.STT_FILE}
_SYMBOL_BINDINGS = {"local": c.STB_LOCAL, "global": c.STB_GLOBAL, "export": c.STB_GLOBAL, "weak": c.STB_WEAK}


def address(text: str) -> int:
    return parse_number(text) % (1 << 64)


def byte(text: str) -> int:
    if not -0x80 <= (value := parse_number(text)) <= 0xFF:
        raise LdtoolError(f"{text} does not fit in a byte")
    return value & 0xFF


def even_count(text: str) -> int:
    if (count := parse_number(text)) <= 0 or count % 2:
        raise LdtoolError(f"{text} is not a positive, even number")
    return count


def verilog_width(text: str) -> int:
    from ldtool.image.verilog import WIDTHS

    if (width := parse_number(text)) not in WIDTHS:
        raise LdtoolError(f"{text} is not one of {', '.join(map(str, WIDTHS))}")
    return width


def family(text: str) -> int:
    from ldtool.image.uf2 import parse_family

    return parse_family(text)


def architecture(text: str) -> None:
    """The output's format settles the processor, so this is only checked."""
    if not text.lower().startswith(("arm", "riscv", "xscale", "iwmmxt")):
        raise LdtoolError(f"{text} is neither ARM nor RISC-V")


def pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise LdtoolError(f"'{text}' needs a name, = and a value")
    return name, value


def move(text: str) -> tuple[str, Move]:
    sign = next((sign for sign in "=+-" if sign in text), None)
    if sign is None:
        raise LdtoolError(f"'{text}' needs a section, then =, + or -, and a number")
    pattern, _, amount = text.partition(sign)
    return pattern, Move(parse_number(amount) * (-1 if sign == "-" else 1), relative=sign != "=")


def _marks(text: str) -> Marks:
    words = text.lower().split(",")
    marks = [next((mark for mark in MARKS if mark.startswith(word)), None) for word in words]
    if None in marks:
        word = words[marks.index(None)]
        raise LdtoolError(f"unknown flag {word}", help=did_you_mean(word, MARKS) or f"the flags are {', '.join(MARKS)}")
    return frozenset(filter(None, marks))


def section_marks(text: str) -> tuple[str, Marks]:
    pattern, words = pair(text)
    return pattern, _marks(words)


def rename(text: str) -> tuple[str, tuple[str, Marks | None]]:
    old, rest = pair(text)
    new, _, words = rest.partition(",")
    return old, (new, _marks(words) if words else None)


def alignment(text: str) -> tuple[str, int]:
    pattern, number = pair(text)
    if (align := parse_number(number)) <= 0 or align & (align - 1) or align >> 32:
        raise LdtoolError(f"{number} is not a 32-bit power of two")
    return pattern, align


def new_symbol(text: str) -> NewSymbol:
    name, rest = pair(text)
    place, *words = rest.lower().split(",")
    section, _, value = rest[: len(place)].rpartition(":")
    kind, binding = c.STT_NOTYPE, c.STB_GLOBAL
    for word in words:
        if word not in (known := [*_SYMBOL_TYPES, *_SYMBOL_BINDINGS]):
            raise LdtoolError(f"ldtool does not support the symbol flag {word}", help=f"it has {', '.join(known)}")
        kind, binding = _SYMBOL_TYPES.get(word, kind), _SYMBOL_BINDINGS.get(word, binding)
    return NewSymbol(name, section, address(value), kind, binding)


def _rows(path: str, width: int, what: str) -> list[list[str]]:
    rows = [line.partition("#")[0].split() for line in re.split("\r\n?|\n", read_text(path))]
    for number, row in enumerate(rows, 1):
        if row and len(row) != width:
            raise LdtoolError(f"{path}:{number}: a line must hold {what}")
    return [row for row in rows if row]


def names_in(path: str) -> list[str]:
    return [name for (name,) in _rows(path, 1, "one name")]


def pairs_in(path: str) -> list[tuple[str, str]]:
    return [(old, new) for old, new in _rows(path, 2, "an old name and a new one")]


def banks_of(board: str) -> list[Bank]:
    from ldtool.board.reader import read_board

    return [Bank(bank.name, bank.origin, bank.end) for bank in read_board(board).banks if bank.kind != "nand"]
