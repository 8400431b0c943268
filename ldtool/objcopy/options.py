"""What one run of objcopy is asked to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

# The words of --set-section-flags.
MARKS = "alloc load noload readonly debug code data rom exclude share contents merge strings".split()  # noqa: SIM905
Marks = frozenset[str]


class Move(NamedTuple):
    """A change of address: to `amount`, or by it if `relative`."""

    amount: int
    relative: bool

    def applied_to(self, address: int) -> int:
        return (self.amount + (address if self.relative else 0)) % (1 << 64)


class NewSymbol(NamedTuple):
    name: str
    section: str  # empty for an absolute symbol
    value: int
    type: int
    binding: int


class Bank(NamedTuple):
    name: str
    start: int
    end: int


class Options(NamedTuple):
    """A sequence of pairs starts each with a section's name or pattern, or a symbol's name."""

    input_format: str | None = None  # GNU's names, such as ihex or elf32-littlearm
    output_format: str | None = None
    preserve_dates: bool = False
    verbose: bool = False
    strict: bool = False
    silenced: Sequence[str] = ()

    only_sections: Sequence[str] = ()
    remove_sections: Sequence[str] = ()
    keep_sections: Sequence[str] = ()
    remove_relocations: Sequence[str] = ()
    rename_sections: Sequence[tuple[str, tuple[str, Marks | None]]] = ()
    prefix_sections: str = ""
    prefix_alloc_sections: str = ""
    section_marks: Sequence[tuple[str, Marks]] = ()
    section_alignments: Sequence[tuple[str, int]] = ()
    add_sections: Sequence[tuple[str, str]] = ()  # with a file
    update_sections: Sequence[tuple[str, str]] = ()
    dump_sections: Sequence[tuple[str, str]] = ()
    debug_link: str | None = None
    reverse_bytes: int = 0

    change_addresses: int = 0
    vma_moves: Sequence[tuple[str, Move]] = ()
    lma_moves: Sequence[tuple[str, Move]] = ()
    change_warnings: bool = True
    set_start: int | None = None
    change_start: int = 0
    gap_fill: int | None = None
    pad_to: int | None = None

    strip: str = ""  # all, unneeded, debug, or all-but-debug
    discard: str = ""  # local symbols: all, or labels
    wildcard: bool = False
    strip_symbols: Sequence[str] = ()
    strip_unneeded_symbols: Sequence[str] = ()
    keep_symbols: Sequence[str] = ()
    keep_file_symbols: bool = False
    localize_symbols: Sequence[str] = ()
    localize_hidden: bool = False
    keep_global_symbols: Sequence[str] = ()
    globalize_symbols: Sequence[str] = ()
    weaken_symbols: Sequence[str] = ()
    weaken: bool = False
    redefine_symbols: Sequence[tuple[str, str]] = ()
    prefix_symbols: str = ""
    add_symbols: Sequence[NewSymbol] = ()

    srec_length: int = 16
    srec_force_s3: bool = False
    verilog_width: int = 1
    linear_hex: bool = False
    family: int | None = None
    split: bool = False
    banks: Sequence[Bank] = ()  # for `split`; without them, every large gap starts a bank
