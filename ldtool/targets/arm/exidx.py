"""The exception index, .ARM.exidx.

An entry covers everything from its address up to the next entry's. So an entry that says what the one before it said
can go, and code with no entry needs a CANTUNWIND one, or it would be unwound as the function before it.
"""

from __future__ import annotations

from struct import pack
from typing import Final

from ldtool.elf import constants as c
from ldtool.link.objects import ObjectFile
from ldtool.link.sections import InputSection
from ldtool.targets.arm.veneer_code import R_PREL31
from ldtool.targets.arm.veneers import label

_CANNOT_UNWIND: Final = 1
_IS_INLINE: Final = 0x8000_0000


def edit_index(files: list[ObjectFile], merges: bool, relocatable: bool) -> bool:
    """Says whether any table changed size."""
    sections = [section for file in files for section in file.sections]
    tables = {s.linked_to: s for s in sections if s.type == c.SHT_ARM_EXIDX and s.linked_to}
    if all(table.is_discarded for table in tables.values()) and not any(not code.is_excluded for code in tables):
        return False
    is_code = [s for s in sections if s.flags & c.SHF_EXECINSTR and s.type == c.SHT_PROGBITS and not s.is_excluded]
    in_force: int | None = None  # the second word of the last entry; 0 if it points at a table of its own
    last: InputSection | None = None
    for code in sorted(is_code, key=lambda section: section.vma):
        table = tables.get(code)
        if table is None:
            if code.size and last and in_force != _CANNOT_UNWIND:
                in_force = _close(last)
        elif not table.is_discarded:
            words = memoryview(bytes(table.contents())[: table.size & ~7]).cast("I")
            if last and in_force not in (None, _CANNOT_UNWIND) and words and words[0]:  # it starts with a gap
                in_force = _close(last)
            kept = []
            for entry, action in enumerate(words[1::2]):
                is_repeat = action == in_force and (action == _CANNOT_UNWIND or (merges and action & _IS_INLINE))
                if relocatable or not is_repeat:
                    kept.append(entry)
                in_force = action if action == _CANNOT_UNWIND or action & _IS_INLINE else 0
            if len(kept) * 8 < table.size:
                _keep_entries(table, kept)
            last = table
    if last and in_force != _CANNOT_UNWIND and not relocatable:
        _close(last)
    return True


def _keep_entries(table: InputSection, entries: list[int]) -> None:
    contents = table.contents()
    positions = {entry: position for position, entry in enumerate(entries)}
    relocations = [
        (positions[offset // 8] * 8 + offset % 8, number, index, addend)
        for offset, number, index, addend in table.relocations()
        if offset // 8 in positions
    ]
    table.replace(b"".join([contents[entry * 8 : entry * 8 + 8] for entry in entries]), relocations)


def _close(table: InputSection) -> int:
    """Adds an entry for the end of the table's code."""
    code = table.linked_to
    assert code
    end = (table.size, R_PREL31, table.file.add_symbol(label(code, code.size, None)), 0)
    table.replace(bytes(table.contents()) + pack("<II", 0, _CANNOT_UNWIND), [*table.relocations(), end])
    return _CANNOT_UNWIND
