"""What a board gives a link: a whole layout, or only the MEMORY of a script that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ldtool.banks import conventions as names
from ldtool.banks.globs import literal
from ldtool.banks.image_start import first_lines, section_among, start_sections
from ldtool.banks.model import Bank, BankFile, Output, Segment, Settings
from ldtool.banks.settings import DEFAULT_SIZE
from ldtool.diagnostics import LdtoolError
from ldtool.link.reading import Reader

if TYPE_CHECKING:
    from ldtool.board.model import Board

_CORTEX_M_ENTRIES = ("Reset_Handler", "reset_handler", "ResetISR", "_start", "start")
_OTHER_ENTRIES = ("_start", "start", "Reset_Handler", "reset_handler", "_enter", "_reset")


def banks_of(board: Board) -> list[Bank]:
    return [Bank(bank.name, bank.origin, bank.length) for bank in board.banks if bank.kind != "nand"]


def main_banks(board: Board) -> tuple[Bank, Bank]:
    """Where the image goes, from the address at which reset begins; and the largest RAM that works from reset.

    Where the image goes into RAM the two are one bank, so that start-up code has nothing to copy.
    """
    start = board.bootstrap.to if board.bootstrap else board.boot_bank.origin if board.start is None else board.start
    home = board.bank_at(start)
    if home and home.kind == "mirror":
        shown = board.bank(home.of)
        start, home = shown.origin + (start - home.origin) % shown.length, shown
    rams = [bank for bank in board.banks if bank.kind == "ram"]
    if home is None or not rams:
        lack = "no RAM" if home else f"no memory at {start:#x}, where it starts"
        raise LdtoolError(f"board {board.name} has {lack}, so it has no default layout", help="give a script")
    code = Bank(home.name, start, home.end - start)
    ram = max(rams, key=lambda bank: (not bank.enabled_by, bank.length))
    return code, code if home.kind == "ram" else Bank(ram.name, ram.origin, ram.length)


def board_settings(board: Board, given: Settings, has_stack_size: bool, removes_unused: bool) -> Settings:
    """`removes_unused` is whether the user asked for that. If not, sections of unknown purpose stay."""
    ram, is_cortex_m = main_banks(board)[1], board.cpu.family == "cortex-m"
    share = min(DEFAULT_SIZE, ram.length // 4 & -16)
    return given._replace(
        entries=given.entries if len(given.entries) == 1 else _CORTEX_M_ENTRIES if is_cortex_m else _OTHER_ENTRIES,
        stack=given.stack if has_stack_size else share,
        default_heap=min(DEFAULT_SIZE, ram.length // 8 & -16),
        removal=1,
        word_size=board.cpu.bits // 8,
        needed=("vector_table",) if is_cortex_m else (),  # libopencm3 has it in its library
        fills_ram=True,
        has_tables=True,
        keeps_unlisted=not removes_unused,
        stored_limit=board.bootstrap.to + board.bootstrap.length if board.bootstrap else None,
    )


def board_layout(board: Board, inputs: Reader | None = None, entry: str | None = None) -> BankFile:
    code, ram = main_banks(board)
    others = [bank for bank in banks_of(board) if bank.name not in (code.name, ram.name)]
    others = [bank for bank in others if board.bank(bank.name).kind != "mirror"]
    first = first_lines(board.cpu.family, inputs, entry, ram is not code) if inputs else ()
    start = ".init" if board.cpu.family == "riscv" else ".isr_vector"
    is_marked = inputs and section_among(inputs, start_sections(board.cpu.family))
    listed = [
        Output(
            start,
            start_sections(board.cpu.family),
            "code",
            keep=True,
            kind="contents",
            first_lines=first if is_marked else (),
        ),
        Output(".text", (".text",), "code", first_lines=() if is_marked else first),
        Output(".data", (*names.RAM_CODE_SECTIONS, ".data"), "vars"),
        Output(".bss", (".bss",), "vars"),
        Output(".noinit", (".noinit",), "vars"),
        Output(".stack_dummy", (".stack",), "vars", keep=True, kind="untouched"),  # a start-up file's own stack
        Output(".heap", (".heap",), "vars"),
        Output(".stack", (), "vars"),
    ]
    segments = [Segment("code", code)]
    taken = {family for output in (*listed, *names.STANDARD.values()) for family in (output.name, *output.families)}
    for bank in others:
        is_ram = board.bank(bank.name).kind == "ram"
        segments.append(Segment("bank_" + bank.name, bank, load_bank=code if is_ram else None))
        for output in _sections_named_after(bank.name, is_ram):
            families = tuple(family for family in dict.fromkeys(output.families) if family not in taken)
            listed += (
                [output._replace(name=families[0], families=families, segment=segments[-1].name)] if families else []
            )
            taken.update(families)
    segments.append(Segment("vars", ram, load_bank=None if ram is code else code))
    return BankFile(f"board {board.name}", (*dict.fromkeys((code, ram)), *others), tuple(segments), tuple(listed))


def _sections_named_after(bank: str, is_ram: bool) -> Iterator[Output]:
    stems = [bank.lower(), bank, *[bank.lower() + "ram"] * is_ram]  # ST's .ccmram is for the bank CCM

    def spelt(*kinds: str) -> tuple[str, ...]:
        forms = (".{0}.{1}", ".{0}_{1}", ".{1}_{0}")
        return tuple(
            form.format(literal(stem), kind) for kind in kinds for stem in stems[:1] + stems[2:] for form in forms
        )

    plain = tuple("." + literal(stem) for stem in stems)
    yield Output("", plain + tuple(n for n in spelt("data", "text") if "_" in n), keep=not is_ram, kind="contents")
    if is_ram:
        yield Output("", spelt("bss"), kind="zeroed")
        yield Output("", spelt("noinit"), kind="untouched")
