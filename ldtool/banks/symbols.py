"""The lines of a generated script that give start-up code and the C library their symbols."""

from __future__ import annotations

import re
from collections.abc import Container

from ldtool.banks import conventions as names
from ldtool.banks.globs import quoted
from ldtool.banks.model import Output, Settings, Survey


def always_defined(name: str, value: str) -> str:
    """Unlike PROVIDE, even if nothing refers to it. The program's own definition still wins."""
    return f"{name} = DEFINED({name}) ? {name} : {value};"


def entry_lines(settings: Settings, survey: Survey | None) -> list[str]:
    lines = [f"EXTERN({' '.join(settings.needed)})"] if settings.needed else []
    entry = settings.entries[0]
    if len(settings.entries) > 1:  # with a survey too, so that both kinds of script give one symbol table
        choices = "".join(f"DEFINED({name}) ? {name} : " for name in settings.entries)
        lines.append(f"HIDDEN(__entry_point = {choices}ADDR(.text));")
        entry = "__entry_point"
    return [*lines, f"ENTRY({quoted((survey and survey.entry) or entry)})"]


def _end(section: str) -> str:
    return f"ADDR({quoted(section)}) + SIZEOF({quoted(section)})"


def copy_symbol_lines(output: Output) -> list[str]:
    """As ST names them: _siccmram, _sccmram and _eccmram for .ccmram."""
    name = quoted(output.name)
    values = {"_si": f"LOADADDR({name})", "_s": f"ADDR({name})", "_e": _end(output.name)}
    stems = [family[1:] for family in output.families[:3] if re.fullmatch(r"\.\w+", family, re.ASCII)]
    return [" ".join(f"PROVIDE({edge}{stem} = {value});" for edge, value in values.items()) for stem in stems]


def symbol_lines(ranges: dict[str, str], sections: Container[str], settings: Settings) -> list[str]:
    """`ranges` has the values for the image's start, .data and .bss, by their roles in conventions.ALIASES."""
    heap_end = "ADDR(.stack)" if settings.fills_ram and ".heap" not in settings.heaps else _end(".heap")
    tls_start = "(SIZEOF(.tdata) ? ADDR(.tdata) : ADDR(.tbss))"
    tls_align = "MAX(MAX(ALIGNOF(.tdata), ALIGNOF(.tbss)), 1)"
    values = ranges | {
        "data_size": f"{ranges['data_end']} - {ranges['data_start']}",
        "bss_size": f"{ranges['bss_end']} - {ranges['bss_start']}",
        "heap_start": "ADDR(.heap)",
        "heap_end": heap_end,
        "heap_size": f"{heap_end} - ADDR(.heap)",
        "stack_limit": "__StackLimit",
        "stack_top": "__StackTop",
        "stack_size": "SIZEOF(.stack)",
        "tls_start": tls_start,
        "tdata_end": f"{tls_start} + SIZEOF(.tdata)",
        "tdata_source": "LOADADDR(.tdata)",
        "tdata_size": "SIZEOF(.tdata)",
        "tbss_start": "ADDR(.tbss)",
        "tbss_offset": f"ADDR(.tbss) - {tls_start}",
        "tbss_size": "SIZEOF(.tbss)",
        "tls_end": _end(".tbss"),
        "tls_size": f"{_end('.tbss')} - {tls_start}",
        "tls_align": tls_align,
        "tls_header_size": f"MAX(8, {tls_align})",
    }
    lines = [always_defined("__StackLimit", "ADDR(.stack)"), always_defined("__StackTop", _end(".stack"))]
    lines += [f"PROVIDE({name} = {values[role]});" for role, aliases in names.ALIASES.items() for name in aliases]
    bounds = [(section, f"__{stem}_start", f"__{stem}_end") for section, stem in names.BOUNDED.items()]
    bounds += [(f".{table}.table", f"__{table}_table_start__", f"__{table}_table_end__") for table in ("copy", "zero")]
    for section, start, end in bounds:
        if section in sections:
            lines += [f"PROVIDE({start} = ADDR({section}));", f"PROVIDE({end} = {_end(section)});"]
    return lines
