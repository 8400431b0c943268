"""The NeuroMatrix linker's options: which are allowed when, and what they mean."""

from __future__ import annotations

from ldtool.banks.conventions import HEAPS
from ldtool.banks.model import Bank, BankFile, Segment, Settings
from ldtool.banks.reader import read_number
from ldtool.diagnostics import LdtoolError
from ldtool.link.options import LinkOptions, SectionStart

DEFAULT_SIZE = 0x1000
_LEVELS = ("-d0", "-d1", "-d2", "-d3", "-d4")


def refuse_misplaced_options(options: LinkOptions, has_script: bool) -> None:
    given = options.bank_options
    if has_script and given:
        raise LdtoolError(
            f"{next(iter(given))} cannot be used with a linker script",
            help="a bank file or a board takes the place of a script: leave out one or the other",
        )
    if "-c" in given and "-addr" in given:
        raise LdtoolError("-addr= is for a link with no bank file, so it cannot be used with -c")
    if "-c" not in given and "-addr" not in given:
        for option in given:
            is_size = option in ("-stack", "-heap")
            if not (options.board and is_size):
                sources = "-c FILE, -addr=ADDRESS or --board BOARD" if is_size else "-c FILE or -addr=ADDRESS"
                raise LdtoolError(f"{option} works only with {sources}")
    if has_script:
        return
    moved = next((item.section for item in options.inputs if isinstance(item, SectionStart)), None)
    if moved:
        hint = "give it a segment of its own, with `at ADDRESS`, in a bank file"
        raise LdtoolError(f"the command line cannot move {moved} in a layout from a bank file or a board", help=hint)
    if options.relocatable or options.pie:
        raise LdtoolError(f"{'-pie' if options.pie else '-r'} cannot be used with a layout from a bank file or a board")


def _number(options: LinkOptions, option: str) -> int:
    return read_number(options.bank_options[option], label=option + "=")


def _size(options: LinkOptions, option: str) -> int:
    if (size := _number(options, option)) >> 40:
        raise LdtoolError(f"{option}={options.bank_options[option]} is more than any board's memory")
    return size


def settings_of(options: LinkOptions) -> Settings:
    given = options.bank_options
    levels = [level for level in _LEVELS if level in given]
    if len(levels) > 1:
        raise LdtoolError(f"{levels[0]} and {levels[1]} contradict each other", help="give one of them")
    if given.get("-start") == "" or '"' in given.get("-start", ""):
        raise LdtoolError("-start= needs the name of a symbol")
    entry = given.get("-start") or options.entry
    if options.entry and entry != options.entry:
        raise LdtoolError(f"-start={entry} and -e {options.entry} contradict each other", help="give one of them")
    stack = _size(options, "-stack") if "-stack" in given else DEFAULT_SIZE
    return Settings(
        entries=(entry,) if entry else ("start", "_start", "Reset_Handler"),
        stack=stack + -stack % 8,
        heaps={name: _size(options, "-" + name[1:]) for name in HEAPS if "-" + name[1:] in given},
        default_heap=DEFAULT_SIZE,
        removal=int(levels[0][2]) if levels else 4,
        drops_constructors="-asm" in given,
        word_size=8 if "64" in options.emulation else 4,
    )


def single_segment(options: LinkOptions) -> BankFile:
    """The layout of -addr=. Its bank is all the rest of the address space."""
    address = _number(options, "-addr")
    bank = Bank("ALL", address, (1 << (64 if address >> 32 else 32)) - address - (address >> 32 > 0))
    return BankFile(f"-addr={address:#x}", (bank,), (Segment("all", bank),), ())


def removal_options(level: int) -> list[str]:
    """GNU ld's options for -dN. The script sees to level 4, which also drops the compiler's .comment."""
    return ["--gc-sections", "--strip-debug", "--discard-all"][:level]


def apply_removal(options: LinkOptions, level: int) -> None:
    wanted = removal_options(level)
    if options.gc_sections is None:
        options.gc_sections = "--gc-sections" in wanted
    options.strip = options.strip or "debug" * ("--strip-debug" in wanted)
    if "--discard-all" in wanted and options.discard_locals != "none":
        options.discard_locals = "all"
