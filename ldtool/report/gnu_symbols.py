"""Symbols as GNU ld's map lists them: their spelling, their order within a section, and the --cref table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from ldtool.elf import constants as c
from ldtool.elf.demangle import demangle
from ldtool.elf.file import COMMON
from ldtool.link.driver import Linked
from ldtool.link.gnu_order import in_hash_order
from ldtool.link.objects import ABSOLUTE_SECTION, ObjectFile, Symbol
from ldtool.link.reading import Reader
from ldtool.link.sections import InputSection
from ldtool.link.symbols import SymbolTable

# What a file does with a symbol, in the order of the cross-reference table.
_DEFINES, _DECLARES_COMMON, _USES = range(3)


def speller(linked: Linked) -> Callable[[str], str]:
    return demangle if linked.layout.options.demangle else str


def file_label(file: ObjectFile) -> str:
    return f"{file.path} (symbol from plugin)" if file.is_bitcode else str(file)


def symbols_by_section(table: SymbolTable) -> dict[InputSection, list[Symbol]]:
    """Each input section's global symbols, by address. Aliases come in hash order."""
    found: dict[InputSection, list[Symbol]] = {}
    for symbol in table.by_name.values():
        section = symbol.section
        if section and not (section.is_discarded or symbol.is_from_script or section is ABSOLUTE_SECTION):
            found.setdefault(section, []).append(symbol)
    shared = [symbols for symbols in found.values() if len(symbols) > 1]
    places = Counter((symbol.section, symbol.value) for symbols in shared for symbol in symbols)
    aliases = [symbol for symbols in shared for symbol in symbols if places[symbol.section, symbol.value] > 1]
    ranks = {symbol: rank for rank, symbol in enumerate(table.in_gnu_order(aliases))}
    for symbols in shared:
        symbols.sort(key=lambda symbol: (symbol.value, ranks.get(symbol, 0)))
    return found


def cross_references(linked: Linked) -> str:
    mentions = _mentions(linked.inputs)
    names = dict(zip(mentions, map(speller(linked), mentions), strict=True))
    counts = Counter(names.values())  # a constructor's variants, for one, are spelt alike
    order = [name for name, text in names.items() if counts[text] == 1]
    order += in_hash_order([name for name, text in names.items() if counts[text] > 1], names)
    lines = ["", "Cross Reference Table", "", f"{'Symbol':50}File"]
    indent = "\n" + " " * 50
    for name in sorted(order, key=names.__getitem__):
        roles = mentions[name]
        latest_first = [*reversed(roles)]
        lines.append(f"{names[name]:49} " + indent.join(sorted(latest_first, key=roles.__getitem__)))
    return "\n".join([*lines, *([] if order else ["No symbols"]), ""])


def _mentions(inputs: Reader) -> dict[str, dict[str, int]]:
    """For each name, the files that mention it and how, in the order read."""
    mentions: dict[str, dict[str, int]] = {}
    defined: dict[Symbol, ObjectFile] = {}
    for file in inputs.files:
        label = file_label(file)
        for symbol, role, is_weak in _roles(file, inputs):
            if role == _DEFINES:
                earlier = defined.get(symbol)
                if is_weak and earlier and (file.is_bitcode or not earlier.is_bitcode):
                    continue  # a weak definition that comes too late is not listed
                defined[symbol] = file
            roles = mentions.setdefault(symbol.name, {})
            if roles.setdefault(label, role) > role:  # with --wrap, one file can both use and define a name
                roles[label] = role
    for name in ("_DYNAMIC", "_GLOBAL_OFFSET_TABLE_"):  # the linker's own count as defined by the file that holds them
        own = inputs.symbols.get(name)
        if own and own.section and own.section.is_synthetic:
            mentions.setdefault(name, {})[file_label(own.section.file)] = _DEFINES
    return mentions


def _roles(file: ObjectFile, inputs: Reader) -> Iterator[tuple[Symbol, int, bool]]:
    symbols = file.symbols[file.first_global :]
    if file.is_bitcode and inputs.bitcode:
        for symbol, claimed in zip(symbols, inputs.bitcode.claims[file].symbols, strict=False):
            kind = claimed.kind
            role = _USES if kind.endswith("undefined") else _DECLARES_COMMON if kind == "common" else _DEFINES
            if symbol:
                yield symbol, role, kind.startswith("weak")
    elif not file.elf:  # -b binary
        yield from ((symbol, _DEFINES, False) for symbol in symbols if symbol and file.numbered)
    else:
        copies = {
            section.number
            for group in file.groups
            if group.is_comdat and inputs.kept_groups.get(group.signature) is not group.members
            for section in group.members
        }
        for symbol, row in zip(symbols, file.global_rows(), strict=False):
            if symbol:
                number = row[5]
                role = _USES if not number or number in copies else _DECLARES_COMMON if number == COMMON else _DEFINES
                yield symbol, role, row[3] >> 4 == c.STB_WEAK
