"""What must come first in a board's image, where no section's name marks it: the vector table, or the entry point."""

from __future__ import annotations

from ldtool.banks import conventions as names
from ldtool.banks.globs import literal, quoted, rule
from ldtool.elf import constants as c
from ldtool.link.reading import Reader
from ldtool.link.sections import ALLOCATED, InputSection

_ENTER_THUMB = "LONG(0xE28FC001) LONG(0xE12FFF1C)  /* add ip, pc, #1; bx ip */"
# newlib's crt0 expects a loader to have put .data in place. This does that, from the four words that follow it.
_COPY_THEN_JUMP = (
    "SHORT(0xA403) SHORT(0xCC0F)  /* adr r4, words; ldmia r4!, {r0-r3} */",
    "SHORT(0x4291) SHORT(0xD202)  /* 1: cmp r1, r2; bhs 2f */",
    "SHORT(0xC810) SHORT(0xC110)  /* ldmia r0!, {r4}; stmia r1!, {r4} */",
    "SHORT(0xE7FA) SHORT(0x4718)  /* b 1b; 2: bx r3 */",
)


def section_among(inputs: Reader, families: tuple[str, ...]) -> InputSection | None:
    prefixes = tuple(name + "." for name in families)
    sections = (section for file in inputs.files for section in file.sections)
    return next((s for s in sections if (s.name + ".").startswith(prefixes) and s.size and s.traits & ALLOCATED), None)


def start_sections(family: str) -> tuple[str, ...]:
    """On RISC-V, reset runs the first instruction, and trap vectors may be anywhere."""
    if family == "riscv":
        return (*names.START_SECTIONS, ".init", *names.VECTOR_SECTIONS)
    return names.VECTOR_SECTIONS + (() if family == "cortex-m" else names.START_SECTIONS)


def first_lines(family: str, inputs: Reader, entry: str | None, has_copy: bool) -> tuple[str, ...]:
    """The script's lines that go before those for `start_sections`. `has_copy` is whether .data is stored apart."""

    def section_of(name: str) -> InputSection | None:
        symbol = inputs.symbols.get(name)
        return symbol.section if symbol and symbol.section and symbol.section.number else None

    if family != "riscv" and section_among(inputs, start_sections(family)):
        return ()
    if family == "cortex-m" and (table := next(filter(None, map(section_of, names.VECTOR_SYMBOLS)), None)):
        return (_rule_for(table),)
    section = section_of(entry or "")
    if not entry or not section:
        return ()
    symbol = inputs.symbols.by_name[entry]
    address = f"ABSOLUTE({quoted(entry)})" + " | 1" * (symbol.mode_bit or family == "cortex-m")
    is_newlib = section is section_of("_mainCRTStartup")  # its crt0 has no vectors, and starts with a helper
    if is_newlib and has_copy:
        enter = "LONG(__StackTop) LONG(__segment_code_start + 9)" if family == "cortex-m" else _ENTER_THUMB
        ranges = " ".join(f"LONG(__segment_vars_{edge})" for edge in ("load", "start", "contents_end"))
        return (enter, *_COPY_THEN_JUMP, f"{ranges} LONG({address})")
    if family == "cortex-m":
        return (f"LONG(__StackTop) LONG({address})",) if is_newlib else (_rule_for(section),)
    has_vectors = not (is_newlib or _starts_with_function(section))  # if anything precedes the entry point
    if has_vectors or not (symbol.value or symbol.mode_bit):
        return (_rule_for(section),)
    if family == "arm":
        return (f"LONG(0xE59FC000) LONG(0xE12FFF1C) LONG({address})  /* ldr ip, [pc]; bx ip */",)
    distance = f"({address} - __segment_code_start)"
    return (f"LONG(({distance} + 0x800) & 0xFFFFF000 | 0x297) LONG({distance} << 20 | 0x28067)  /* auipc; jr */",)


def _starts_with_function(section: InputSection) -> bool:
    return any(row[5] == section.number and row[1] < 2 and row[3] & 15 == c.STT_FUNC for row in section.file.rows)


def _rule_for(section: InputSection) -> str:
    file = section.file
    if file.archive:
        path = f"*{literal(file.archive.rpartition('/')[2])}:{literal(file.path)}"
    else:  # a name without a wildcard would make the linker open the file, so the last letter is put in brackets
        path = f"{literal(file.path[:-1]).replace(':', '?')}[{file.path[-1]}]"
    return rule([literal(section.name)], keep=True, file=path)
