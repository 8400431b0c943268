"""The MEMORY that a board supplies to scripts."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.banks.boards import banks_of, main_banks
from ldtool.banks.writer import memory_text, region_line
from ldtool.board.model import Board
from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.script import syntax


def _walk(statements: tuple[object, ...]) -> Iterator[tuple[object, Span | None]]:
    """Every node, with the place of its statement."""
    stack: list[tuple[object, Span | None]] = [(statements, None)]
    while stack:
        node, span = stack.pop()
        if isinstance(node, tuple) and not isinstance(node, Span | syntax.InputRule):
            span = getattr(node, "span", span)
            yield node, span
            stack += [(part, span) for part in reversed(node)]


def _regions_in(node: object) -> tuple[str, ...]:
    if isinstance(node, syntax.OutputSection | syntax.Overlay):
        return node.region, node.load_region
    if isinstance(node, syntax.RegionAlias):
        return (node.region,)
    return (node.name,) if isinstance(node, syntax.Query) and node.function in ("ORIGIN", "LENGTH") else ()


def _sets_addresses(script: syntax.Script) -> bool:
    return any(
        inner.name == "."
        if isinstance(inner, syntax.Assignment)
        else isinstance(inner, syntax.OutputSection) and inner.address not in (None, syntax.Number(0))
        for node in script.statements
        if isinstance(node, syntax.Sections)
        for inner in node.body
        if not (isinstance(inner, syntax.Assignment) and isinstance(inner.value, syntax.Call))
    )


def memory_for(board: Board, scripts: list[syntax.Script]) -> str:
    """The text of a script to read before these. It is empty where they describe the memory themselves."""
    nodes = [pair for script in scripts for pair in _walk(script.statements)]
    regions = [node for node, _ in nodes if isinstance(node, syntax.Region)]
    if regions:
        asks = any(node == syntax.Query("DEFINED", "__flash") for node, _ in _walk(tuple(regions)))
        return _for_picolibc(board) if asks else ""
    used = {name: span for node, span in reversed(nodes) for name in _regions_in(node) if name}
    if not used and any(map(_sets_addresses, scripts)):
        return ""  # regions would draw its sections away from the addresses that it gives
    code, ram = main_banks(board)
    banks = {bank.name: bank for bank in (code, ram)}
    lines = [region_line(bank, " (rwx)" if bank is ram else " (rx)") for bank in banks.values()]
    lines += [region_line(bank) for bank in banks_of(board) if bank.name not in banks]
    known = [bank.name for bank in banks_of(board)]
    meanings = {"rom": code.name, "flash": code.name, "ram": ram.name, "sram": ram.name}
    meanings |= {name.lower(): name for name in known}
    text = memory_text(lines)
    for name in sorted(used.keys() - {*known, *(n.alias for n, _ in nodes if isinstance(n, syntax.RegionAlias))}):
        if name.lower() not in meanings:
            hint = did_you_mean(name, known) or f"its banks are {', '.join(known)}"
            raise LdtoolError(f"board {board.name} has no bank {name}", span=used[name], help=hint)
        text += f'REGION_ALIAS("{name}", "{meanings[name.lower()]}")\n'
    return text


def _for_picolibc(board: Board) -> str:
    """Its own script, which its specs file always passes, takes the memory from four symbols."""
    code, ram = main_banks(board)
    if code is ram:
        half = code.length // 2 & -16
        code, ram = code._replace(length=half), ram._replace(origin=ram.origin + half, length=ram.length - half)
    return "".join(
        f"__{name} = {bank.origin:#x}; __{name}_size = {bank.length:#x};\n"
        for name, bank in (("flash", code), ("ram", ram))
    )
