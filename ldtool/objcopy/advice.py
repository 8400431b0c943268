"""The mistakes that GNU objcopy turns into a bad image without a word."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, pairwise

from ldtool.diagnostics import Finding, did_you_mean
from ldtool.elf import constants as c
from ldtool.image.formats import FORMATS, format_named_by
from ldtool.image.numbers import address_range, counted, rough_size
from ldtool.image.sparse import overlaps
from ldtool.objcopy.document import FILLER_PREFIX, Document, Part
from ldtool.objcopy.gaps import clusters, in_load_order
from ldtool.objcopy.options import Options
from ldtool.objcopy.patterns import matches

_MOST = 5  # findings of one kind
_APART = "--split writes one file for each bank"
_CONSTRUCTORS = (c.SHT_INIT_ARRAY, c.SHT_PREINIT_ARRAY)
# Firmware runs without these unless it unwinds or is loaded dynamically, and builds leave them out on purpose.
_OPTIONAL = (".ARM.ex", ".eh_frame", ".gcc_except_table", ".got.plt", ".interp", ".note", ".plt", ".gnu.")


def _warning(name: str, message: str, *notes: str, help: str = "") -> Finding:
    return Finding(message, notes, None, help, "warning", name)


def _extent(part: Part) -> str:
    return f"{part.name} ({counted(part.size)})"


def explain_gaps(document: Document, options: Options) -> list[Finding]:
    """Each gap over a megabyte, blamed on the section at its edge that lies away from the code."""
    filling = options.gap_fill is not None
    groups = clusters([part for part in in_load_order(document.parts) if part.size or filling])

    def weight(group: list[Part]) -> tuple[int, int]:
        return sum(part.size for part in group if part.flags & c.SHF_EXECINSTR), sum(part.size for part in group)

    main = max(range(len(groups)), key=lambda index: weight(groups[index]), default=0)
    findings = []
    for index, (below, above) in enumerate(islice(pairwise(groups), _MOST)):
        before, after = max(below, key=lambda part: part.end), above[0]
        stray = before if index < main else after
        findings.append(
            _warning(
                "image-gap",
                f"{stray.name} is stored far from the rest, which leaves a gap of "
                f"{rough_size(after.lma - before.end)} in the image",
                f"{_extent(before)} ends at load address {before.end:#010x}",
                f"{_extent(after)} starts at load address {after.lma:#010x}",
                help=_gap_help(stray) if document.elf else _APART,
            )
        )
    return findings


def _gap_help(stray: Part) -> str:
    if not stray.size:
        return f"--gap-fill reaches even an empty section: leave it out with -R {stray.name}"
    if stray.vma != stray.lma:
        return f"check the AT() of {stray.name} in the linker script; if it is right, {_APART}"
    return (
        f"if {stray.name} is in RAM, store it in flash with AT> FLASH, or mark it (NOLOAD) if it needs no contents; "
        f"if it is in a second flash, {_APART}"
    )


def overlapping(stored: list[Part], document: Document) -> Iterator[Finding]:
    unlinked = document.elf is not None and document.elf.header.type == c.ET_REL
    for pair in islice(overlaps([(part.lma, part.size) for part in stored]), 1 if unlinked else _MOST):
        one, other = (stored[index] for index in pair)
        yield _warning(
            "image-overlap",
            f"{one.name} and {other.name} overlap in the image",
            *(f"{part.name} is stored at {address_range(part.lma, part.end)}" for part in (one, other)),
            help=f"every section of an object starts at 0: link {document.path}, or choose one with -j" * unlinked,
        )


def left_out(source: Document, stored: list[Part], options: Options) -> Iterator[Finding]:
    """Sections missing from a list of -j options, although they sit in the midst of the image or belong to it.

    Taking out a single section, or one of several images, is what -j is for, and draws nothing.
    """
    kept = {part.number for part in stored}
    if not options.only_sections or len(kept) < 2 or source.elf is None or source.elf.header.type == c.ET_REL:
        return
    loaded = [part for part in in_load_order(source.parts) if part.size]
    last = max((part.lma for part in loaded if part.number in kept), default=0)
    exceptions = [pattern[1:] for pattern in options.only_sections if pattern.startswith("!")]
    reach = None  # the end of the unbroken run of sections that started with a kept one
    for part in loaded:
        if part.number not in kept and (reach is None or part.lma - reach >= max(part.align, 8)):
            continue
        reach = part.end
        if part.number in kept or matches(part.name, [*options.remove_sections, *exceptions]):
            continue
        if part.name.startswith(FILLER_PREFIX) and part.lma < last:
            message = f"{_extent(part)} is left out of the image, but a checksum covers it"
            yield _warning("section-left-out", message, help=f"add -j '{FILLER_PREFIX}*'")
        if part.name.startswith(FILLER_PREFIX) or _is_optional(part):
            continue
        for_start_up = part.type in _CONSTRUCTORS or part.name == ".data"
        if part.lma < last or for_start_up:
            yield _warning(
                "section-left-out",
                f"{_extent(part)} is left out of the image, because no -j option names it",
                f"it is stored at {address_range(part.lma, part.end)}, "
                + ("between sections that are kept" if part.lma < last else "and start-up code reads it"),
                help=f"add -j {part.name}, or -R {part.name} if that is meant",
            )


def _is_optional(part: Part) -> bool:
    if part.type not in (c.SHT_PROGBITS, *_CONSTRUCTORS) or part.name.startswith(_OPTIONAL):
        return True
    return part.lma == part.vma and not bytes(part.data or b"").strip(b"\0\xff")  # it only keeps a place free


def empty_image(source: Document, options: Options) -> Iterator[Finding]:
    """For an image with no bytes. A section that exists but is empty, such as an unused .eeprom, is no mistake."""
    chosen = [part for part in source.parts if matches(part.name, options.only_sections)]
    unloaded = [part for part in chosen if part.data]
    if not options.change_warnings or (chosen and not unloaded):
        return
    if unloaded:
        cause, hint = f"{unloaded[0].name} is not a loaded section", f"use --dump-section {unloaded[0].name}=FILE"
    elif options.only_sections:
        cause = f"{source.path} has no section {' or '.join(options.only_sections)}"
        hint = did_you_mean(options.only_sections[0], [part.name for part in source.parts])
    else:
        cause, hint = f"no section of {source.path} that is left has contents to load", ""
    yield _warning("image-empty", f"the image is empty: {cause}", help=hint)


def unused_moves(source: Document, options: Options) -> Iterator[Finding]:
    names = [part.name for part in source.parts] + [name for name, _ in options.add_sections]
    patterns = dict.fromkeys(pattern for pattern, _ in (*options.vma_moves, *options.lma_moves))
    for pattern in patterns if options.change_warnings else ():
        if not any(matches(name, [pattern.removeprefix("!")]) for name in names):
            message = f"no section of {source.path} matches {pattern}, so that change of address has no effect"
            yield _warning("section-not-found", message, help=did_you_mean(pattern, names))


def missing_family(stored: list[Part], document: Document) -> Iterator[Finding]:
    from ldtool.image.uf2 import RP2_FLASH

    if document.family is None and any(part.lma == RP2_FLASH.start for part in stored):
        message = "the UF2 file has no family id, and the boot ROM of an RP2040 or RP2350 ignores such a file"
        yield _warning("uf2-no-family", message, help="add --family rp2040, or the chip's own")


def misleading_name(path: str, format_name: str) -> Iterator[Finding]:
    """For an output with no -O: its name does not choose its format."""
    named = format_named_by(path)
    if named not in (None, format_name, "elf"):
        message = f"{path} is in {FORMATS[format_name].title} format, like the input, in spite of its name"
        yield _warning("format-not-given", message, help=f"add -O {named}")
