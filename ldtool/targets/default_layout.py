"""The layout that a link gets when it names no script, as script text. It places everything as GNU ld's does.

Each processor supplies a `Machine`: its facts, and its own lines for a few places in the common order. With -r,
nothing is gathered under another name, no symbol is defined and every address is zero, so that the final link still
has every choice.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ldtool.link.options import LinkOptions

NEXT_PAGE = "ALIGN(CONSTANT(MAXPAGESIZE)) + (. & (CONSTANT(MAXPAGESIZE) - 1))"

# What older compilers call a one-only piece of each section: .gnu.linkonce.t.NAME is code.
_LINK_ONCE = {
    **{".text": "t", ".rodata": "r", ".data.rel.ro": "d.rel.ro", ".data": "d", ".tdata": "td", ".tbss": "tb"},
    **{".sdata": "s", ".sbss": "sb", ".sdata2": "s2", ".sbss2": "sb2", ".bss": "b", ".persistent": "p", ".noinit": "n"},
}
_DYNAMIC_TABLES = (
    ".interp .note.gnu.build-id .hash .gnu.hash .dynsym .dynstr .gnu.version .gnu.version_d .gnu.version_r"
)
_RELOCATED = ".init .text .fini .rodata .data.rel.ro .data .tdata .tbss .ctors .dtors .got"
_STABS = ".stab .stabstr .stab.excl .stab.exclstr .stab.index .stab.indexstr .comment"
_DWARF = """srcinfo sfnames aranges pubnames info abbrev line frame str loc macinfo weaknames funcnames typenames
    varnames pubtypes ranges addr line_str loclists macro names rnglists str_offsets sup"""
_DWARF_PIECES = {"info": " .gnu.linkonce.wi.*", "line": " .debug_line.* .debug_line_end"}


class Machine(NamedTuple):
    output_format: str
    architecture: str
    library_folder: str
    word_size: int
    start: int
    headers_are_loaded: bool
    separate_code: bool
    # The script's lines for each place.
    relocations: list[str]
    stubs: list[str]
    text_extras: str
    read_only: list[str]
    data: list[str]
    bss: list[str]
    end: list[str]
    trailer: list[str]
    data_start: str
    attributes: list[str]


class Writer:
    """Makes lines of script for one kind of link."""

    def __init__(self, options: LinkOptions) -> None:
        self.options = options
        self.is_final = not options.relocatable
        self.is_pie = options.pie and options.paged

    def final(self, text: str) -> str:
        """What -r leaves out."""
        return text if self.is_final else ""

    def family(self, name: str, prefix: str = "") -> str:
        """The patterns for a section and the pieces that -ffunction-sections and the like split from it."""
        if name not in _LINK_ONCE or not self.is_final:
            return prefix + name
        return f"{prefix}{name} {prefix}{name}.* {prefix}.gnu.linkonce.{_LINK_ONCE[name]}.*"

    def section(self, name: str, body: str = "", constraint: str = "") -> str:
        return f"{name} {'' if self.is_final else '0 '}: {constraint}{{ {body or f'*({self.family(name)})'} }}"

    def bounded(self, stem: str, body: str) -> str:
        return (
            self.final(f"PROVIDE_HIDDEN({stem}_start = .); ") + body + self.final(f" PROVIDE_HIDDEN({stem}_end = .);")
        )

    def indirect_relocations(self, prefix: str) -> str:
        rule = f"*({prefix}.iplt)"
        return rule if self.is_pie else self.bounded(f"__{prefix[1:]}_iplt", rule)

    def relocations(self, prefixes: list[str], last: list[str], combine: bool = True) -> Iterator[str]:
        """Dynamic relocations: one section of each kind, or one for each section that they apply to."""
        names = [*_RELOCATED.split(), *last]

        def rule(prefix: str, name: str) -> str:
            return self.indirect_relocations(prefix) if name == ".iplt" else f"*({self.family(name, prefix)})"

        if self.is_final and self.options.paged and combine:
            for prefix in prefixes:
                # GNU's .rela.dyn has no rule of its own for .data.rel.ro, which falls in with .data.
                kept = [name for name in names if (prefix, name) != (".rela", ".data.rel.ro")]
                yield self.section(f"{prefix}.dyn", " ".join(rule(prefix, name) for name in kept))
        else:
            yield from (self.section(prefix + name, rule(prefix, name)) for name in names for prefix in prefixes)

    def got(self) -> str:
        return self.section(".got", self.final("*(.got.plt) *(.igot.plt) *(.got) *(.igot)"))

    def data(self, start_symbol: str) -> list[str]:
        body = f"{start_symbol} = .; *({self.family('.data')}) SORT(CONSTRUCTORS)"
        return [self.section(".data", self.final(body)), self.section(".data1")]


def write_script(writer: Writer, machine: Machine) -> str:
    final, section = writer.final, writer.section
    align = f". = ALIGN({machine.word_size});"
    bss = f"*(.dynbss) *({writer.family('.bss')}) *(COMMON) . = ALIGN(. != 0 ? {machine.word_size} : 1);"
    layout = [
        *_code(writer, machine),
        *map(section, [".rodata", ".rodata1"]),
        *machine.read_only,
        section(".eh_frame_hdr", final("*(.eh_frame_hdr) *(.eh_frame_entry .eh_frame_entry.*)")),
        *_unwind_tables(writer, writable=False),
        final(f". = {machine.data_start};"),
        *_unwind_tables(writer, writable=True),
        *_start_up_data(writer),
        *machine.data,
        section(".bss", final(bss)),
        *machine.bss,
        final(f'{align} . = SEGMENT_START("ldata-segment", .); {align}'),
        *machine.end,
        final("_end = .; PROVIDE(end = .);"),
        *machine.trailer,
        *_notes(writer),
        *machine.attributes,
        final("/DISCARD/ : { *(.note.GNU-stack) *(.gnu_debuglink) *(.gnu.lto_*) }"),
    ]
    commands = [
        f'OUTPUT_FORMAT("{machine.output_format}")',
        f"OUTPUT_ARCH({machine.architecture})",
        final(f'ENTRY(_start) SEARCH_DIR("{machine.library_folder}")'),
    ]
    return "\n".join(filter(None, [*commands, "SECTIONS {", *(f"  {line}" for line in layout if line), "}\n"]))


def _code(writer: Writer, machine: Machine) -> Iterator[str]:
    final, section = writer.final, writer.section
    start = f'SEGMENT_START("text-segment", {machine.start:#x})'
    new_page = final(". = ALIGN(CONSTANT(MAXPAGESIZE));") if machine.separate_code else ""
    by_use = " ".join(f"*(.text.{use} .text.{use}.*)" for use in ("exit", "startup", "hot"))
    text = (
        f"*(.text.unlikely .text.*_unlikely .text.unlikely.*) {by_use} *(SORT(.text.sorted.*)) "
        f"*(.text .stub .text.* .gnu.linkonce.t.*) *(.gnu.warning) {machine.text_extras}"
    )
    yield final(f"PROVIDE(__executable_start = {start});")
    yield final(f". = {start}{' + SIZEOF_HEADERS' * machine.headers_are_loaded};")
    yield from map(section, _DYNAMIC_TABLES.split())
    yield from machine.relocations
    yield new_page
    yield section(".init", "KEEP(*(SORT_NONE(.init)))")
    yield from machine.stubs
    yield section(".text", final(text) or "*(.text .stub) *(.gnu.warning)")
    yield section(".fini", "KEEP(*(SORT_NONE(.fini)))")
    yield final(" ".join(f"PROVIDE({name} = .);" for name in ("__etext", "_etext", "etext")))
    yield new_page and f'{new_page} . = SEGMENT_START("rodata-segment", {NEXT_PAGE});'


def _unwind_tables(writer: Writer, writable: bool) -> Iterator[str]:
    """These go with the code unless some input has made them writable."""
    final = writer.final
    exceptions = [
        (".gcc_except_table", final("*(.gcc_except_table .gcc_except_table.*)")),
        (".gnu_extab", "" if writable else "*(.gnu_extab*)"),
    ]
    for name, body in [
        (".eh_frame", "KEEP(*(.eh_frame))" + final(" *(.eh_frame.*)")),
        (".sframe", final("*(.sframe) *(.sframe.*)")),
        *(reversed(exceptions) if writable else exceptions),
        (".exception_ranges", final("*(.exception_ranges*)")),
    ]:
        yield writer.section(name, body, "ONLY_IF_RW " if writable else "ONLY_IF_RO ")


def _start_up_data(writer: Writer) -> Iterator[str]:
    final, section, family = writer.final, writer.section, writer.family
    yield section(".tdata", final(f"PROVIDE_HIDDEN(__tdata_start = .); *({family('.tdata')})"))
    yield section(".tbss", final(f"*({family('.tbss')}) *(.tcommon)"))
    yield final(section(".preinit_array", writer.bounded("__preinit_array", "KEEP(*(.preinit_array))")))
    # The compiler's start files open and close .ctors and .dtors. Every other file's entries join the newer arrays.
    first, last = "*crtbegin.o *crtbegin?.o", "*crtend.o *crtend?.o"
    for array, old in (".init_array", ".ctors"), (".fini_array", ".dtors"):
        ranked = f"KEEP(*(SORT_BY_INIT_PRIORITY({array}.*) SORT_BY_INIT_PRIORITY({old}.*)))"
        others = f"KEEP(*({array} EXCLUDE_FILE({first} {last}) {old}))"
        yield final(section(array, writer.bounded(f"__{array[1:]}", f"{ranked} {others}")))
    for old in ".ctors", ".dtors":
        rules = [f"{file}({old})" for file in first.split()]
        rules += [f"*(EXCLUDE_FILE({last}) {old})", f"*(SORT({old}.*))", f"*({old})"]
        yield final(section(old, " ".join(f"KEEP({rule})" for rule in rules)))
    yield section(".jcr", "KEEP(*(.jcr))")
    local = "*(.data.rel.ro.local* .gnu.linkonce.d.rel.ro.local.*)"
    yield final(section(".data.rel.ro", f"{local} *({family('.data.rel.ro')})"))
    yield section(".dynamic")


def _notes(writer: Writer) -> Iterator[str]:
    """What is not loaded. Offsets into debug sections are symbols' values, so each section starts at zero."""
    yield from (f"{name} 0 : {{ *({name}) }}" for name in _STABS.split())
    yield f".gnu.build.attributes : {{ *(.gnu.build.attributes{writer.final(' .gnu.build.attributes.*')}) }}"
    yield from (f"{name} 0 : {{ *({name}) }}" for name in (".debug", ".line"))
    for kind in _DWARF.split():
        yield f".debug_{kind} 0 : {{ *(.debug_{kind}{writer.final(_DWARF_PIECES.get(kind, ''))}) }}"
