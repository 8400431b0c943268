"""Choosing, renaming, moving and replacing sections. Options always name a section as the input does."""

from __future__ import annotations

import os

from ldtool.diagnostics import LdtoolError, did_you_mean
from ldtool.elf import constants as c
from ldtool.files import read_bytes
from ldtool.image.numbers import rough_size
from ldtool.image.sparse import Bytes, reversed_words
from ldtool.objcopy.document import Document, Part
from ldtool.objcopy.options import Marks, Move, Options
from ldtool.objcopy.patterns import matches, setting_for

LARGEST_FILL = 1 << 30

_FLAG_OF_MARK = {
    "alloc": c.SHF_ALLOC,
    "code": c.SHF_EXECINSTR,
    "merge": c.SHF_MERGE,
    "strings": c.SHF_STRINGS,
    "exclude": c.SHF_EXCLUDE,
}
_FLAGS_WITHOUT_MARKS = c.SHF_MASKOS | c.SHF_MASKPROC | c.SHF_GROUP | c.SHF_LINK_ORDER | c.SHF_COMPRESSED


def edit_sections(document: Document, options: Options, to_elf: bool) -> Document:
    updates = {_updatable(document, name, options).number: read_bytes(path) for name, path in options.update_sections}
    parts = []
    for part in document.parts:
        if _is_dropped(part, options):
            continue
        edited = _moved(_relabelled(part, options), part.name, options, options.change_addresses)
        if part.number in updates:
            edited = edited._replace(data=updates[part.number], size=len(updates[part.number]), updated=True)
        elif options.reverse_bytes and edited.data and (to_elf or edited.is_allocated) and part.type != c.SHT_GROUP:
            edited = edited._replace(data=_reversed(part.name, edited.data, options.reverse_bytes))
        parts.append(edited)
    for added in _added(options):
        if any(part.name == added.name for part in parts):
            raise LdtoolError(
                f"cannot add {added.name}: {document.path} has one already",
                help=f"replace it with --update-section, or remove it with -R {added.name}",
            )
        parts.append(added)
    entry = document.entry if options.set_start is None else options.set_start
    return document._replace(parts=parts, entry=Move(options.change_start, relative=True).applied_to(entry))


def contents_named(document: Document, name: str) -> tuple[Part, Bytes]:
    part = next((part for part in document.parts if part.name == name), None)
    if part is None:
        hint = did_you_mean(name, [part.name for part in document.parts])
        raise LdtoolError(f"{document.path} has no section {name}", help=hint)
    if part.data is None:
        raise LdtoolError(f"{name} has no contents: it only reserves space")
    return part, part.data


def _updatable(document: Document, name: str, options: Options) -> Part:
    part, _ = contents_named(document, name)
    if _is_dropped(part, options):
        raise LdtoolError(f"{name} cannot be both updated and left out")
    if part.flags & c.SHF_COMPRESSED:
        raise LdtoolError(f"{name} is compressed, so it cannot be updated")
    return part


def _is_dropped(part: Part, options: Options) -> bool:
    if matches(part.name, options.keep_sections):
        return False
    removed, chosen = matches(part.name, options.remove_sections), matches(part.name, options.only_sections)
    if removed and chosen:
        raise LdtoolError(f"{part.name} matches both --only-section and --remove-section")
    if removed or (options.only_sections and not chosen):
        return True
    return part.is_debug and (options.strip in ("all", "unneeded", "debug") or options.discard == "all")


def _relabelled(part: Part, options: Options) -> Part:
    name, marks = dict(options.rename_sections).get(part.name, (part.name, None))
    prefix = (part.is_allocated and options.prefix_alloc_sections) or options.prefix_sections
    align = setting_for(part.name, options.section_alignments) or part.align
    edited = part._replace(name=prefix + name, align=align)
    if marks := setting_for(part.name, options.section_marks) or marks:
        return _marked(edited, marks)
    if options.strip == "all-but-debug" and part.is_allocated and part.type != c.SHT_NOTE:
        return edited._replace(data=None, type=c.SHT_NOBITS)
    return edited


def _marked(part: Part, marks: Marks) -> Part:
    flags = part.flags & _FLAGS_WITHOUT_MARKS | (0 if "readonly" in marks else c.SHF_WRITE)
    for mark in marks:
        flags |= _FLAG_OF_MARK.get(mark, 0)
    if part.data is None and "contents" in marks:
        if part.size > LARGEST_FILL:
            raise LdtoolError(f"{part.name} is too large to be given contents: the limit is {rough_size(LARGEST_FILL)}")
        part = part._replace(data=bytes(part.size), type=c.SHT_PROGBITS)
    return part._replace(flags=flags, marks=marks)


def _moved(part: Part, name: str, options: Options, otherwise: int) -> Part:
    default = Move(otherwise, relative=True)
    vma = (setting_for(name, options.vma_moves) or default).applied_to(part.vma)
    lma = (setting_for(name, options.lma_moves) or default).applied_to(part.lma)
    return part._replace(vma=vma, lma=lma)


def _reversed(name: str, data: Bytes, width: int) -> Bytes:
    if len(data) % width:
        raise LdtoolError(f"cannot reverse the bytes of {name}: its size, {len(data)}, is not a multiple of {width}")
    return reversed_words(data, width)


def _added(options: Options) -> list[Part]:
    parts = []
    for name, path in reversed(options.add_sections):  # GNU objcopy's order
        data = read_bytes(path)
        kind = c.SHT_NOTE if name.startswith(".note") and name != ".note.GNU-stack" else c.SHT_PROGBITS
        part = Part(name, 0, 0, len(data), data, kind, 0, setting_for(name, options.section_alignments) or 1)
        part = _marked(part, setting_for(name, options.section_marks) or frozenset({"readonly"}))
        parts.append(_moved(part, name, options, 0))
    if options.debug_link is not None:
        parts.append(_debug_link(options.debug_link))
    return parts


def _debug_link(path: str) -> Part:
    """The name and CRC by which a debugger finds, and checks, a separate file of debug information."""
    import zlib

    name = os.fsencode(os.path.basename(path))
    data = name + bytes(4 - len(name) % 4) + zlib.crc32(read_bytes(path)).to_bytes(4, "little")
    return Part(".gnu_debuglink", 0, 0, len(data), data, flags=0, align=4)
