"""Which bank each section is in, how full the banks are, and what stands in for banks that nothing declares."""

from __future__ import annotations

from ldtool.board.model import Board
from ldtool.report.map_model import Bank, Section, Stay, runs_of, stays_by_bank

_GAP_BETWEEN_BANKS = 1 << 20  # undeclared memory is taken to be one bank unless it has a gap this wide


def banks_of_board(board: Board, sections: list[Section]) -> list[Bank]:
    """A mirror is listed only if the program uses it."""
    starts = {address for section in sections if section.takes_memory for address in (section.vma, section.actual_lma)}
    return [
        Bank(spec.name, "ram" if board.bank(spec.of or spec.name).kind == "ram" else "rom", spec.origin, spec.length)
        for spec in board.banks
        if spec.kind != "mirror" or any(at is not None and spec.origin <= at < spec.end for at in starts)
    ]


def stored_in_nand(board: Board, sections: list[Section]) -> list[Section]:
    """Where a board boots from NAND, a load address is an offset into that, though RAM may have the same address."""
    if board.bootstrap is None:
        return sections
    nand = board.boot_bank
    return [
        s._replace(load_bank=nand.name) if s.copied_from is not None and s.copied_from < nand.end else s
        for s in sections
    ]


def fill_banks(declared: list[Bank], sections: list[Section]) -> tuple[list[Bank], list[Section]]:
    """Gives every section its banks, unless it has them, and every bank its use and, unless it has one, its kind."""
    sections = [_with_banks(section, declared) for section in sections]
    inferred = []
    for run in runs_of(stays_by_bank(sections).get("", ()), _GAP_BETWEEN_BANKS):
        kind = _kind_by_use(run.stays, sections)
        inferred.append(Bank(f"{kind}@{run.start:#010x}", kind, run.start, run.end - run.start))
    sections = [_with_banks(section, inferred) for section in sections]
    stays = stays_by_bank(sections)
    banks = []
    for bank in [*declared, *(bank._replace(size=None) for bank in inferred)]:
        runs = runs_of(stays.get(bank.name, ()))
        kind = bank.kind or _kind_by_name(bank.name) or _kind_by_use(stays.get(bank.name, []), sections)
        banks.append(bank._replace(kind=kind, used=sum(run.end - run.start for run in runs)))
        for run in runs:
            sharers = [stay.section for stay in run.stays if not stay.is_stored_copy]
            for index in sharers if len(sharers) > 1 else ():
                sections[index] = sections[index]._replace(is_overlay=True)
    return banks, sections


def _with_banks(section: Section, banks: list[Bank]) -> Section:
    bank = section.bank or _bank_at(section.vma, banks)
    source = section.copied_from
    if source is None:
        return section._replace(bank=bank, load_bank="" if section.actual_lma is None else bank)
    return section._replace(bank=bank, load_bank=section.load_bank or _bank_at(source, banks))


def _bank_at(address: int, banks: list[Bank]) -> str:
    """Scripts often declare a region inside another, and then the inner one is meant."""
    holders = [(bank.size, bank.name) for bank in banks if bank.size and 0 <= address - bank.origin < bank.size]
    return min(holders, key=lambda holder: holder[0])[1] if holders else ""


def _kind_by_name(name: str) -> str:
    """A region's attributes would be no better guide: many scripts call flash rwx."""
    name = name.lower().replace("program", "").replace("param", "")
    if any(word in name for word in ("flash", "rom")):
        return "rom"
    return "ram" if any(word in name for word in ("ram", "tcm", "ccm", "ddr", "scratch")) else ""


def _kind_by_use(stays: list[Stay], sections: list[Section]) -> str:
    running = [sections[stay.section] for stay in stays if not stay.is_stored_copy]
    if any(section.copied_from is not None for section in running):
        return "ram"
    if len(running) < len(stays):
        return "rom"
    kinds = {section.kind for section in running}
    return "ram" if "zeroed" in kinds or kinds == {"data"} else "rom"  # flash holds "data" too: .init_array is writable
