"""Finding a board file, following `extends`, and checking what it says."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from ldtool.board.cpus import cpu_named
from ldtool.board.document import Node, read_document
from ldtool.board.model import BankSpec, Board, Bootstrap, DeviceSpec, Follow, RegisterSpec
from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.files import data_folder

DEFAULT_CLOCK = 25_000_000
MAX_EXTENDS = 16
MAX_BANKS = 64
MAX_BANK_LENGTH = 1 << 32
MAX_IRQ = 495
_WORD = 0xFFFFFFFF

_SETTINGS = ("name", "description", "cpu", "clock", "priority_bits", "start", "bootstrap")
_LISTS = {
    "memory": ("name", "kind", "origin", "length", "of", "fill", "writes", "enabled_by"),
    "devices": ("name", "type", "origin", "length", "irq", "clock", "console", "bank"),
    "registers": ("name", "address", "reset", "read_only", "self_clearing", "follows", "unmodelled", "unmodelled_bits"),
}


class _Entry(NamedTuple):
    """A mapping, with whatever it inherits from the board that it extends."""

    node: Node
    fields: dict[str, Node]

    def need(self, key: str) -> Node:
        if key not in self.fields:
            raise self.node.error(f"{self.node.label} needs `{key}`")
        return self.fields[key]

    def text(self, key: str) -> str:
        return self.fields[key].text() if key in self.fields else ""

    def word(self, key: str, default: int = 0) -> int:
        return self.fields[key].number(_WORD) if key in self.fields else default

    def reference(self, key: str, known: Collection[str], what: str) -> str:
        return _known(self.fields[key], self.text(key), known, what) if key in self.fields else ""


_Lists = dict[str, dict[str, _Entry]]


def built_in_boards() -> list[str]:
    return sorted(name.removesuffix(".yaml") for name in os.listdir(data_folder("boards")) if name.endswith(".yaml"))


def board_path(name: str, named_at: Node | None = None) -> str:
    """The file for a built-in board's name, or for a path, which is relative to the file that gives it."""
    if name.lower() in built_in_boards():
        return os.path.join(data_folder("boards"), name.lower() + ".yaml")
    path = os.path.join(os.path.dirname(named_at.path), name) if named_at else name
    if not os.path.exists(path):
        raise LdtoolError(
            f"{name} is neither a built-in board nor a file",
            span=named_at.span if named_at else None,
            help=did_you_mean(name, built_in_boards()) or "`ldtool boards` lists the built-in boards",
        )
    return path


def read_board(name: str) -> Board:
    path = board_path(name)
    top, lists = _flatten(path, 0)
    cpu = cpu_named(top.need("cpu").text(), top.need("cpu").span)
    limit = 1 << (40 if cpu.bits == 64 else 32)
    banks = _banks(top, lists, limit)
    start = top.fields.get("start")
    starts_at_entry = start is not None and start.text().lower() == "entry"
    priority_bits = 2 if cpu.architecture == "armv6-m" else 8
    return Board(
        name=top.text("name") or os.path.splitext(os.path.basename(path))[0],
        description=top.text("description"),
        cpu=cpu,
        clock=top.fields["clock"].frequency() if "clock" in top.fields else DEFAULT_CLOCK,
        priority_bits=top.fields["priority_bits"].number(8, 2) if "priority_bits" in top.fields else priority_bits,
        banks=banks,
        devices=tuple(_device(entry, lists, limit) for entry in lists["devices"].values()),
        registers=_registers(lists["registers"], banks, limit),
        bootstrap=_bootstrap(top.fields.get("bootstrap"), banks, limit),
        start=start.number(limit - 1) if start and not starts_at_entry else None,
        starts_at_entry=starts_at_entry,
    )


def _flatten(path: str, depth: int) -> tuple[_Entry, _Lists]:
    root = read_document(path)
    fields = root.fields((*_SETTINGS, *_LISTS, "extends", "remove"))
    inherited: dict[str, Node] = {}
    lists: _Lists = {key: {} for key in _LISTS}
    if parent := fields.get("extends"):
        if depth == MAX_EXTENDS:
            raise parent.error(f"boards extend each other in a circle, or more than {MAX_EXTENDS} deep")
        base, lists = _flatten(board_path(parent.text(), parent), depth + 1)
        inherited = {key: node for key, node in base.fields.items() if key not in ("name", "description")}
    for node in fields["remove"].one_or_more() if "remove" in fields else ():
        name = _known(node, node.text(), [name for entries in lists.values() for name in entries], "inherited entry")
        for entries in lists.values():
            entries.pop(name, None)
    for key, entries in lists.items():
        own: set[str] = set()
        for node in fields[key].items() if key in fields else ():
            entry = _Entry(node, node.fields(_LISTS[key]))
            name = entry.need("name").text()
            if name in own:
                raise entry.need("name").error(f"{key} has two entries named {name}")
            own.add(name)
            entries[name] = _Entry(node, entries[name].fields | entry.fields) if name in entries else entry
    return _Entry(root, inherited | fields), lists


def _known(node: Node, name: str, known: Collection[str], what: str) -> str:
    if name not in known:
        raise node.error(f"there is no {what} named {name}", help=did_you_mean(name, known))
    return name


def _banks(top: _Entry, lists: _Lists, limit: int) -> tuple[BankSpec, ...]:
    entries = lists["memory"]
    if len(entries) > MAX_BANKS:
        raise top.need("memory").error(f"a board can have at most {MAX_BANKS} banks of memory")
    kinds = {name: entry.need("kind").choice("rom", "ram", "mirror", "nand") for name, entry in entries.items()}
    real = [name for name, kind in kinds.items() if kind in ("rom", "ram")]
    if not real:
        raise top.need("memory").error("a board needs a bank of ROM or RAM")
    banks = []
    for name, entry in entries.items():
        kind = kinds[name]
        if "of" in entry.fields and kind != "mirror":
            raise entry.need("of").error("only a mirror has `of`", help="write `kind: mirror`")
        of = _known(entry.need("of"), entry.text("of"), real, "ROM or RAM") if kind == "mirror" else ""
        origin = 0 if kind == "nand" else entry.need("origin").number(limit - 1)
        length = (entries[of] if of and "length" not in entry.fields else entry).need("length")
        bank = BankSpec(
            name,
            kind,
            origin,
            length.number(min(limit - origin, MAX_BANK_LENGTH), 1),
            of,
            entry.fields["fill"].number(0xFF) if "fill" in entry.fields else None,
            "writes" in entry.fields and entry.fields["writes"].choice("fault", "ignore") == "ignore",
            entry.reference("enabled_by", [*lists["devices"], *lists["registers"]], "device or register"),
        )
        banks.append(bank)
    mapped = sorted((bank for bank in banks if bank.kind != "nand"), key=lambda bank: bank.origin)
    for low, high in pairwise(mapped):
        if high.origin < low.end:
            raise entries[high.name].node.error(f"{high} overlaps {low}")
    return tuple(banks)


def _device(entry: _Entry, lists: _Lists, limit: int) -> DeviceSpec:
    fields = entry.fields
    origin = entry.need("origin").number(limit - 1)
    return DeviceSpec(
        entry.text("name"),
        entry.need("type").text().lower(),
        origin,
        fields["length"].number(limit - origin, 1) if "length" in fields else None,
        tuple(node.number(MAX_IRQ) for node in fields["irq"].one_or_more()) if "irq" in fields else (),
        fields["clock"].frequency() if "clock" in fields else None,
        "console" in fields and fields["console"].flag(),
        entry.reference("bank", lists["memory"], "bank"),
        entry.need("type").span,
    )


def _registers(entries: dict[str, _Entry], banks: tuple[BankSpec, ...], limit: int) -> tuple[RegisterSpec, ...]:
    registers: dict[int, RegisterSpec] = {}
    for name, entry in entries.items():
        address = entry.need("address").number(limit - 4)
        if address % 4:
            raise entry.need("address").error(f"{name} is 32 bits wide, so its address must be a multiple of 4")
        inside = [bank.name for bank in banks if bank.kind != "nand" and bank.origin <= address < bank.end]
        if address in registers or inside:
            other = inside[0] if inside else registers[address].name
            raise entry.need("address").error(f"{name} is at an address that belongs to {other}")
        follows = entry.fields["follows"].pairs() if "follows" in entry.fields else []
        if len(follows) > 32:
            raise entry.need("follows").error(f"{name} has only 32 bits to follow others")
        registers[address] = RegisterSpec(
            name,
            address,
            entry.word("reset"),
            entry.word("read_only"),
            entry.word("self_clearing"),
            tuple(_follow(name, target, source, entries) for target, source in follows),
            entry.text("unmodelled"),
            entry.word("unmodelled_bits", _WORD),
        )
    return tuple(registers.values())


def _follow(register: str, target: Node, source: Node, known: Collection[str]) -> Follow:
    """Reads `17: 16`, `3..2: 1..0`, `1: CTRL.0` or `5: not 4`."""
    text = source.text().removeprefix("not ").strip()
    named = re.fullmatch(r"([A-Za-z_]\w*)\.(.*)", text)
    name = _known(source, named[1], known, "register") if named else register
    bit, width = _bits(target, target.text())
    source_bit, source_width = _bits(source, named[2] if named else text)
    if width != source_width:
        raise source.error(f"{width} bits cannot follow {source_width}")
    return Follow(bit, width, name, source_bit, source.text().startswith("not "))


def _bits(node: Node, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,2})(?:(?:\.\.|:|-)([0-9]{1,2}))?", text)
    ends = sorted((int(match[1]), int(match[2] or match[1]))) if match else None
    if not ends or ends[1] > 31:
        raise node.error(f"{text} is not a bit from 0 to 31, or a range such as 3..2")
    return ends[0], ends[1] - ends[0] + 1


def _bootstrap(node: Node | None, banks: tuple[BankSpec, ...], limit: int) -> Bootstrap | None:
    if node is None or node.tree[0] == "none":
        return None
    entry = _Entry(node, node.fields(("from", "length", "to")))
    sources = {bank.name: bank for bank in banks if bank.kind in ("rom", "nand")}
    source = sources[_known(entry.need("from"), entry.text("from"), sources, "ROM or NAND")]
    length, to = entry.need("length").number(source.length, 1), entry.need("to").number(limit - 1)
    if not any(bank.kind == "ram" and bank.origin <= to <= bank.end - length for bank in banks):
        raise entry.need("to").error(f"no RAM holds the {length} bytes that the boot ROM copies to {to:#x}")
    return Bootstrap(source.name, length, to)
