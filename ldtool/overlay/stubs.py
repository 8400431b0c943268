"""Stubs: the resident stand-ins through which overlaid functions are called, and by which they are pointed at.

A function's symbol stays on its code, for debuggers and maps. It is the relocations that are led to the stub.
"""

from __future__ import annotations

from ldtool.elf import constants as c
from ldtool.link.got import Got
from ldtool.link.objects import ObjectFile, Symbol
from ldtool.link.reading import Reader
from ldtool.link.sections import InputSection, Relocation
from ldtool.overlay.manager import open_object
from ldtool.overlay.residents import SETJMP
from ldtool.overlay.routines import Program, Reference, Routine
from ldtool.overlay.selection import Homes


def _label(name: str, section: InputSection, offset: int, mode_bit: int | None = None) -> Symbol:
    """With a mode bit, even 0, it is a function."""
    symbol = Symbol(name).define(section, offset)
    symbol.is_local, symbol.has_known_mode = True, mode_bit is not None
    if mode_bit is not None:
        symbol.type, symbol.mode_bit = c.STT_FUNC, mode_bit
    return symbol


class _Pattern:
    """A section of the processor's stub.S."""

    def __init__(self, file: ObjectFile, name: str) -> None:
        section = next(section for section in file.sections if section.name == name)
        self.code = bytes(section.contents())
        self.relocations = [(at, type, file.symbol_name(index)) for at, type, index, _ in section.relocations()]
        rows = [row for row in file.rows if row[5] == section.number]
        self.marks = [(row[1], name[:2]) for row, name in zip(rows, file.names(rows), strict=True) if name[:1] == "$"]
        self.mode_bit = int((0, "$t") in self.marks)


class Stubs:
    def __init__(self, holder: ObjectFile, patterns_path: str, inputs: Reader) -> None:
        patterns = open_object(patterns_path, inputs)
        self.stub, self.landing = _Pattern(patterns, ".stub"), _Pattern(patterns, ".landing")
        self.holder = holder
        self.inputs = inputs
        self.word_size = inputs.target.width.word_size
        self.section = holder.add_section(".text", c.SHT_PROGBITS, c.SHF_ALLOC | c.SHF_EXECINSTR, self.word_size)
        self._code = bytearray()
        self._relocations: list[Relocation] = []
        self._of_routine: dict[Routine, Symbol] = {}
        self._name_counts: dict[str, int] = {}
        self._stand_ins: dict[Symbol, Symbol] = {}
        self._indexes: dict[tuple[ObjectFile, Symbol], int] = {}

    def add(self, program: Program, homes: Homes) -> None:
        setjmps = set(program.named(*SETJMP))
        jumps = [reference for reference in program.references if reference.use == "jump"]
        setjmps |= {source for r in jumps if r.target in setjmps and (source := program.source_of(r))}
        for reference in program.references:
            segment = homes.get(reference.target.section)
            if reference.target in setjmps:
                self._watch_setjmp(reference, program)
            elif segment and reference.is_to_entry:
                is_direct = reference.use != "address" and segment.is_loaded_with(homes.get(reference.section))
                if not is_direct:
                    self._lead_to_stub(reference, segment.number)
        self.section.replace(self._code, self._relocations)

    def lead_table_to_stubs(self, got: Got) -> None:
        """The GOT's entries were counted before there were stubs."""
        entries = got.entries.items()
        got.entries = {(symbol and self._stand_ins.get(symbol, symbol), kind): at for (symbol, kind), at in entries}

    def _lead_to_stub(self, reference: Reference, number: int) -> None:
        routine, symbol = reference.target, reference.symbol
        if routine not in self._of_routine:
            target = _label("", routine.section, routine.start, routine.mode_bit)
            self._of_routine[routine] = self._copy(self.stub, "__ovly_stub_" + routine.name, {"target": target})
            self._code[-self.word_size - 2 : -self.word_size] = number.to_bytes(2, "little")
        stub = self._of_routine[routine]
        if symbol.type == c.STT_FUNC:  # each alias has its own stand-in, since each has its own GOT entry
            stand_in = _label(stub.name, self.section, stub.value, stub.mode_bit)
            self._lead(reference, self._stand_ins.setdefault(symbol, stand_in))
        else:
            self._lead(reference, stub, symbol.value - routine.start)

    def _watch_setjmp(self, reference: Reference, program: Program) -> None:
        """Has setjmp record a resident return address, so that longjmp arrives by way of the manager."""
        section, caller = reference.section, program.source_of(reference)
        if reference.use == "address" and reference.is_to_entry:
            self.inputs.report.error(
                f"{caller or section} calls {reference.target.name} through a pointer, so a longjmp to it could not "
                "reload its overlay",
                help="compile that file without -mlong-calls: ldtool adds veneers where they are needed",
            )
        elif reference.use == "call" and caller:
            size = self.inputs.target.kinds[section.relocations()[reference.position][1]].field.size
            is_thumb = program.code[section].state_at(reference.offset) == "t" or caller.mode_bit
            symbols = {
                "setjmp": reference.symbol,
                "target": _label("", section, reference.offset + size, int(is_thumb)),
            }
            self._lead(reference, self._copy(self.landing, "__ovly_setjmp_in_" + caller.name, symbols))

    def _copy(self, pattern: _Pattern, name: str, symbols: dict[str, Symbol]) -> Symbol:
        start, count = len(self._code), self._name_counts.get(name, 0)
        self._name_counts[name] = count + 1  # veneers tell their targets apart by name
        stub = _label(f"{name}.{count}" if count else name, self.section, start, pattern.mode_bit)
        stub.size = len(pattern.code)
        self._code += pattern.code
        for offset, type, wanted in pattern.relocations:
            symbol = symbols.get(wanted) or self.inputs.symbols.mention(wanted)
            self._relocations.append((start + offset, type, self._index(self.holder, symbol), 0))
        self.holder.own_symbols += [stub, *(_label(mark, self.section, start + at) for at, mark in pattern.marks)]
        return stub

    def _index(self, file: ObjectFile, symbol: Symbol) -> int:
        if (file, symbol) not in self._indexes:
            self._indexes[file, symbol] = file.add_symbol(symbol)
        return self._indexes[file, symbol]

    def _lead(self, reference: Reference, symbol: Symbol, correction: int = 0) -> None:
        relocations = reference.section.relocations()
        offset, type, _, addend = relocations[reference.position]
        relocations[reference.position] = offset, type, self._index(reference.section.file, symbol), addend + correction


def drop_unwind_entries(files: list[ObjectFile], homes: Homes, holder: ObjectFile) -> None:
    """An unwinder looks code up by address, and would find a sibling's entry. With none, it stops."""
    gone = holder.add_section(".ovly.unwound", c.SHT_PROGBITS, 0, 1)
    gone.discard()
    for file in files:
        for section in file.sections:
            if section.type == c.SHT_ARM_EXIDX and section.linked_to in homes:
                section.linked_to = None
                section.discard()
            elif section.name == ".eh_frame":
                relocations, nothing = section.relocations(), file.add_symbol(_label("", gone, 0))
                for position, (offset, type, index, addend) in enumerate(relocations):
                    if file.symbol(index).section in homes:
                        relocations[position] = offset, type, nothing, addend
