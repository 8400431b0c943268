"""Writes a layout as a GNU ld script. The link reads that same text, so there is one layout engine.

A region's own cursor cannot be aligned to a page, or moved at all, without a section to carry it, and any section may
turn out to be empty. So the script keeps its cursors in symbols, and gives each section its address: the location
counter, aligned for that section. A segment that is stored elsewhere has one distance between its load and run
addresses, so a single loop can copy the whole of it.
"""

from __future__ import annotations

from itertools import groupby

from ldtool.banks import conventions as names
from ldtool.banks.arrangement import arrange
from ldtool.banks.globs import ancestry, family_globs, literal, quoted, rule
from ldtool.banks.model import Bank, BankFile, Output, Segment, Settings, Survey
from ldtool.banks.symbols import always_defined, copy_symbol_lines, entry_lines, symbol_lines

_COPY_ALIGNMENT = 8  # the widest step of any start-up loop
_OLD_ARRAYS = {".init_array": ".ctors", ".fini_array": ".dtors"}
# GNU ld puts writable orphans after .data, and stores them with it only if it is not empty.
_ORPHAN_GUARD = """. = .; ASSERT(SIZEOF(.data) || . == ADDR(.data),
  "a writable section needs a rule of its own: give the program's objects to `ldtool script`")"""
_TABLES = (names.COPY_TABLE, names.ZERO_TABLE)


def region_line(bank: Bank, attributes: str = "") -> str:
    return f"  {quoted(bank.name)}{attributes} : ORIGIN = {bank.origin:#010x}, LENGTH = {bank.length:#x}"


def memory_text(lines: list[str]) -> str:
    return "\n".join(["MEMORY", "{", *lines, "}", ""]) if lines else ""


def _symbol(segment: Segment, what: str) -> str:
    return quoted(f"__segment_{segment.name}_{what}")


class ScriptWriter:
    """`for_gnu` adds ASSERTs for what ldtool's link finds out, and explains, by itself."""

    def __init__(self, file: BankFile, settings: Settings, survey: Survey | None, for_gnu: bool) -> None:
        self.file, self.settings, self.survey, self.for_gnu = file, settings, survey, for_gnu
        self.members = arrange(file, settings, survey)
        self.segments = [segment for segment in file.segments if segment.name in self.members]
        self.placed: dict[str, tuple[Output, Segment]] = {}
        self._cursors = {bank: f"ORIGIN({quoted(bank.name)})" for bank in file.banks}
        self._copies: list[tuple[str, ...]] = []  # source, start and end
        self._zeroes: list[tuple[str, ...]] = []
        self._values: dict[str, str] = {}  # by role: see conventions.ALIASES
        self._lines: list[str] = []
        self._table_lines: dict[str, int] = {}
        self._children: dict[str, list[str]] = {}  # of each family: the families inside it that are yet to be written
        for family in (f for outputs in self.members.values() for output in outputs for f in output.families):
            for ancestor in list(ancestry(family))[1:]:
                self._children.setdefault(ancestor, []).append(family)
        self._written: set[str] = set()
        self._copied = [segment for segment in self.segments if segment.load_bank]

    def text(self) -> str:
        """All but MEMORY."""
        self._discard()
        for segment in self.segments:
            self._segment(segment)
        self._fill_tables()
        self._lines += ["", *symbol_lines(self._values, self.placed, self.settings), ""]
        self._lines.append(".comment 0 : { *(.comment) }  /* what is not loaded follows this */")
        body = [line and "  " + line for lines in self._lines for line in lines.split("\n")]
        return "\n".join(["SECTIONS", "{", *body, "}", "", *entry_lines(self.settings, self.survey), ""])

    def _discard(self) -> None:
        globs = [".note.GNU-stack", ".gnu.lto_*", *[".comment"] * (self.settings.removal == 4)]
        if self.settings.drops_constructors:
            globs += [g for name in names.ARRAYS for f in names.STANDARD[name].families for g in family_globs(f, [])]
            if self.survey:
                globs += [name for name in names.CONSTRUCTOR_CODE if name != self.survey.entry_section]
        self._lines.append(f"/DISCARD/ : {{ {rule(globs, keep=False)} }}")

    def _next_in(self, bank: Bank, alignment: int) -> str:
        cursor = self._cursors[bank]
        if bank.page_size:
            cursor = f"ALIGN({cursor}, {bank.page_size:#x})"
        return cursor if max(bank.page_size, 1) % alignment == 0 else f"ALIGN({cursor}, {alignment})"

    def _segment(self, segment: Segment) -> None:
        start, end = _symbol(segment, "start"), _symbol(segment, "end")
        if segment.address is None:
            assert segment.bank
            address = self._next_in(segment.bank, _COPY_ALIGNMENT if segment.load_bank else 1)
        else:
            address = f"{segment.address:#010x}"
        self._lines += ["", f". = {address};", f"{start} = .;"]
        self._values.setdefault("image_start", start)
        if segment.load_bank:
            self._lines.append(f"{_symbol(segment, 'load')} = {self._next_in(segment.load_bank, _COPY_ALIGNMENT)};")
        members = self.members[segment.name]
        rest = self._contents(segment, members)
        for number, (kind, run) in enumerate(groupby(rest, lambda output: output.kind)):
            if kind == "zeroed":
                self._zeroed(segment, list(run), number)
            else:
                for output in run:
                    self._untouched(segment, output)
        self._lines.append(f". = .; {end} = .;")  # GNU ld puts an orphan before a move of the location counter
        if segment.bank and segment.address is None:
            self._cursors[segment.bank] = end
        if self._copied and segment is self._copied[-1] and segment.load_bank:
            self._tables_after_copies(segment.load_bank)

    def _contents(self, segment: Segment, members: list[Output]) -> list[Output]:
        """Writes what the image holds, and returns the other sections."""
        start, load, end = (_symbol(segment, what) for what in ("start", "load", "contents_end"))
        held = {output.name for output in members}
        rest = [output for output in members if output.kind != "contents"]
        needs_tables = self.settings.has_tables or (self.survey and self.survey.wants_tables)
        contents = members[: len(members) - len(rest)]
        if needs_tables and not self._copied and segment is self.segments[0]:
            position = len(contents) - (".tdata" in held)  # nothing may part that from .tbss
            contents[position:position] = self._unlisted_tables()
        for output in contents:
            if output.name == ".data" and not segment.load_bank:
                self._lines.append(". = ALIGN(4);")
            self._section(segment, output)
            if segment.load_bank and output.name not in names.STANDARD:
                self._lines += copy_symbol_lines(output)
            elif segment.load_bank and output.name == ".data" and not self.survey:
                self._lines.append(_ORPHAN_GUARD)
        if ".tbss" in held and ".bss" not in held and self.survey and any(".tbss" in n for n in self.survey.traits):
            # Most start-up code clears one range only, so these zeroes come with .data instead.
            self._section(segment, rest.pop(0))
            self._section(segment, Output(".tbss.image", (), kind="contents"), "LONG(0) . = MAX(., SIZEOF(.tbss));")
        if segment.load_bank or ".data" in held:
            self._lines += [". = ALIGN(4);", f"{end} = .;"]
        if ".data" in held:
            source, first = (load, start) if segment.load_bank else ("ADDR(.data)", "ADDR(.data)")
            self._values |= {"data_source": source, "data_start": first, "data_end": end}
        if segment.load_bank:
            self._copies.append((load, start, end))
            stored_end = self._cursors[segment.load_bank] = f"{load} + ({end} - {start})"
            if self.for_gnu:
                message = f"the stored copy of segment {segment.name} does not fit in {segment.load_bank.name}"
                self._lines.append(f'ASSERT({stored_end} <= {segment.load_bank.end:#x}, "{message}")')
        if self.settings.stored_limit and ".data" in held:
            message = "the image is longer than the part that the boot ROM loads"
            self._lines.append(f'ASSERT({end} <= {self.settings.stored_limit:#x}, "{message}")')
        return rest

    def _zeroed(self, segment: Segment, run: list[Output], number: int) -> None:
        start, end = (_symbol(segment, f"zero{number or ''}_{edge}") for edge in ("start", "end"))
        self._lines += [". = ALIGN(4);", f"{start} = .;"]
        for output in run:
            self._section(segment, output)
            if output.name == ".tbss":  # the linker gives it no room, but the first thread uses it where it is
                self._lines.append(". = ADDR(.tbss) + SIZEOF(.tbss);")
            elif output.name == ".bss":
                self._values |= {"bss_start": start, "bss_end": end}
        self._lines += [". = ALIGN(4);", f"{end} = .;"]
        self._zeroes.append((start, end))

    def _untouched(self, segment: Segment, output: Output) -> None:
        name, settings = output.name, self.settings
        if name == ".stack":
            top = f"ALIGN(. + {settings.stack:#x}, 16)"
            if settings.fills_ram and segment.bank:
                top = f"MAX({top}, {segment.bank.end & -16:#x})"
            self._lines.append(f". = {top} - {settings.stack:#x};")
            self._section(segment, output, f". = MAX(., {settings.stack:#x});")
        elif name in settings.heaps:
            self._lines.append(". = ALIGN(8);")
            self._section(segment, output, f". = MAX(., {settings.heaps[name]:#x});")
            self._lines.append(always_defined(f"__{name[1:]}_start", f"ADDR({name})"))
            self._lines.append(always_defined(f"__{name[1:]}_end", f"ADDR({name}) + SIZEOF({name})"))
        elif name == ".heap":  # in this form, the section goes if it stays empty
            allocates = " || ".join(f"DEFINED({allocator})" for allocator in names.ALLOCATORS)
            self._lines += [f"__heap_reserved =\n  {allocates} ? {settings.default_heap:#x} : 0;", ". = ALIGN(8);"]
            self._section(segment, output, ". += __heap_reserved;")
        elif name not in names.HEAPS or output.span or (self.survey and name in self.survey.traits):
            self._section(segment, output)

    def _section(self, segment: Segment, output: Output, *last_lines: str) -> None:
        name = quoted(output.name)
        self.placed[output.name] = output, segment
        alignment = str(self.settings.word_size) if output.name in _TABLES else f"ALIGNOF({name})"
        is_bare = output.kind != "contents" and output.name != ".tbss"
        heading = f"{name} ALIGN({alignment}){' (NOLOAD)' * is_bare} :"
        if segment.load_bank and output.kind == "contents":
            heading += f" AT({_symbol(segment, 'load')} + (ADDR({name}) - {_symbol(segment, 'start')}))"
        elif any(other.bank is segment.bank for other in self._copied):  # or it would inherit their distance
            heading += f" AT(ADDR({name}))"
        region = f" > {quoted(segment.bank.name)}" if segment.bank else ""
        body = [*output.first_lines, *self._rules(output), *last_lines]
        if output.name in _TABLES:
            self._table_lines[output.name] = len(self._lines) + 1
            self._lines += [f"{heading}\n{{", "", f"}}{region}"]
        elif len(body) > 1:
            self._lines.append("\n  ".join([f"{heading}\n{{", *body]) + f"\n}}{region}")
        else:
            self._lines.append(f"{heading} {{ {''.join(body)} }}{region}")

    def _rules(self, output: Output) -> list[str]:
        self._written.update(output.families)
        keep = output.keep and not (self.settings.drops_constructors and output.name in names.CONSTRUCTOR_CODE)
        if (old := _OLD_ARRAYS.get(output.name)) and output.families:
            by_priority = " ".join(f"SORT_BY_INIT_PRIORITY({family}.*)" for family in output.families)
            plain = [f"EXCLUDE_FILE(*crtbegin*.o *crtend*.o) {f}" if f == old else f for f in output.families]
            return [f"KEEP(*({by_priority}))", f"KEEP(*({' '.join(plain)}))"]
        rules = []
        for family in output.families:
            if family == ".sdata":  # RISC-V reaches 2K to either side of it in one instruction
                rules.append("PROVIDE(__global_pointer$ = . + 0x800);")
            if family in names.UNWIND_TABLES:
                rules.append(rule([family + "*"], keep))
                continue
            later = [child for child in self._children.get(family, ()) if child not in self._written]
            rules.append(rule(family_globs(family, later) if output.takes_children else [literal(family)], keep))
        return rules

    def _tables_after_copies(self, bank: Bank) -> None:
        """A script cannot ask whether the program uses them, so they go where they move nothing else."""
        self._lines += ["", f". = {self._cursors[bank]};"]
        for table in self._unlisted_tables():
            self._section(Segment("tables", bank), table)
        self._cursors[bank] = "__tables_end"
        self._lines.append("__tables_end = .;")

    def _unlisted_tables(self) -> list[Output]:
        listed = {output.name for output in self.file.listed}
        return [Output(name, (), kind="contents") for name in _TABLES if name not in listed]

    def _fill_tables(self) -> None:
        word = "LONG" if self.settings.word_size == 4 else "QUAD"
        for name, entries in zip(_TABLES, (self._copies, self._zeroes), strict=True):
            if name in self._table_lines:
                rows = [[*entry[:-1], f"({entry[-1]} - {entry[-2]}) / 4"] for entry in entries]
                lines = ["  " + " ".join(f"{word}({field})" for field in row) for row in rows]
                self._lines[self._table_lines[name]] = "\n".join(lines)
