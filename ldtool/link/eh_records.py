"""Splitting an .eh_frame section into its records."""

from __future__ import annotations

from bisect import bisect_left

from ldtool.link.sections import InputSection, Relocation

# The operands of each call-frame instruction: "u" a LEB128, "b" a counted block, "a" an address, or a size in bytes.
_OPERANDS = {
    **{0x01: "a", 0x02: "1", 0x03: "2", 0x04: "4", 0x1D: "8", 0x0F: "b", 0x10: "ub", 0x16: "ub"},
    **dict.fromkeys((0x00, 0x0A, 0x0B, 0x2D), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D, 0x0E, 0x13, 0x2E), "u"),
    **dict.fromkeys((0x05, 0x09, 0x0C, 0x11, 0x12, 0x14, 0x15, 0x2F), "uu"),
}


class _NotUnderstood(Exception):
    """Such a table is copied as it is."""


class Record:
    """A CIE, an FDE (which has a `cie`), or the terminator (which has no `body`)."""

    def __init__(self, section: InputSection, start: int, body: bytes, relocations: list[Relocation]) -> None:
        self.section = section
        self.start = start  # in the object file
        self.offset = 0  # once edited
        self.body = body  # all but the length
        self.relocations = relocations
        self.cie: Record | None = None
        self.align = 4
        self.is_kept = False
        self.covers_nothing = False
        self.address_size = 0  # in a CIE's FDEs
        self.has_augmentation_data = False

    def identity(self) -> object:
        """What two CIEs must share to be one."""
        return self.body, *((self.section.file.symbol(index), addend) for _, _, index, addend in self.relocations)

    def function_address(self) -> int:
        _, _, index, addend = self.relocations[0]
        assert self.section.file.elf
        if not self.section.file.relocation_table(self.section).has_addends:
            addend = int.from_bytes(self.body[4:8], "little", signed=True)
        return self.section.file.symbol(index).vma + addend


class _Cursor:
    def __init__(self, body: bytes, position: int) -> None:
        self.body = body
        self.position = position

    def take(self, size: int) -> bytes:
        self.position += size
        if self.position > len(self.body):
            raise _NotUnderstood
        return self.body[self.position - size : self.position]

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value
            if shift > 70:
                raise _NotUnderstood

    def without_padding(self, address_size: int) -> bytes:
        """The record, up to the end of its last instruction that is not a no-op."""
        end = self.position
        if self.body[-1]:
            return self.body
        while self.position < len(self.body):
            opcode = self.take(1)[0]
            operands = "u" if opcode >> 6 == 2 else "" if opcode >> 6 else _OPERANDS.get(opcode)
            if operands is None:
                raise _NotUnderstood
            for operand in operands:
                size = self.number() if operand in "ub" else address_size if operand == "a" else int(operand)
                self.take(0 if operand == "u" else size)
            end = self.position if opcode else end
        return self.body[:end]


def _pointer_size(encoding: int, word_size: int) -> int:
    size = {0: word_size, 2: 2, 3: 4, 4: 8}.get(encoding & 7)
    if size is None or encoding & 0x70 >= 0x50:
        raise _NotUnderstood
    return size


def _read_cie(record: Record, word_size: int) -> None:
    cursor = _Cursor(record.body, 4)
    version = cursor.take(1)[0]
    augmentation = cursor.take(record.body.find(0, 5) - 4)[:-1]
    if version not in (1, 3, 4):
        raise _NotUnderstood
    cursor.take(2 if version == 4 else 0)
    cursor.number(), cursor.number(), cursor.take(1) if version == 1 else cursor.number()
    record.address_size = word_size
    for letter in augmentation.decode("latin-1"):
        if letter == "z":
            record.has_augmentation_data = True
            cursor.number()
        elif letter in "LPR":
            size = _pointer_size(cursor.take(1)[0], word_size)
            cursor.take(size if letter == "P" else 0)
            record.address_size = size if letter == "R" else record.address_size
        elif letter not in "SB":
            raise _NotUnderstood
    record.body = cursor.without_padding(record.address_size)


def _read_fde(record: Record, cie: Record | None) -> None:
    if cie is None or not record.relocations or record.relocations[0][0] != record.start + 8:
        raise _NotUnderstood
    cursor, size = _Cursor(record.body, 4), cie.address_size
    record.cie, record.align = cie, max(size, 4)
    has_length = any(cursor.take(2 * size)[size:]) or any(r[0] == record.start + 8 + size for r in record.relocations)
    record.covers_nothing = not has_length
    cursor.take(cursor.number() if cie.has_augmentation_data else 0)
    record.body = cursor.without_padding(size)


def parse_records(section: InputSection) -> list[Record] | None:
    """None if the section is not a well-formed table."""
    if section.file.elf is None:
        return None
    data = bytes(section.contents())
    relocations = sorted((r for r in section.relocations() if r[1]), key=lambda relocation: relocation[0])
    offsets = [relocation[0] for relocation in relocations]
    records: list[Record] = []
    cies: dict[int, Record] = {}
    start = 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4], "little")
        own = relocations[bisect_left(offsets, start) : bisect_left(offsets, end)]
        records.append(record := Record(section, start, data[start + 4 : end], own))
        if end > len(data) or 0 < len(record.body) < 8:
            return None
        if not record.body:
            return None if any(data[end:]) or own else records
        try:
            if distance := int.from_bytes(record.body[:4], "little"):
                _read_fde(record, cies.get(start + 4 - distance))
            else:
                _read_cie(record, section.file.elf.width.word_size)
                cies[start] = record
        except _NotUnderstood:
            return None
        start = end
    return records
