"""Stripping, renaming and rebinding symbols."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.file import ABSOLUTE, Symbol
from ldtool.objcopy.document import Document
from ldtool.objcopy.options import Options
from ldtool.objcopy.patterns import matches

_LABEL_PREFIXES = (".L", "..", "_.L_")
_ARM_MAPPING_SYMBOL = r"\$[atd](\.|$)"


def symbols_of(document: Document) -> list[Symbol]:
    """The input's symbol table, with its null first entry. A raw file's symbols are named after its path."""
    if document.elf:
        return document.elf.symbols()
    if document.format != "binary":
        return []
    stem = "_binary_" + re.sub(rb"\W", b"_", os.fsencode(document.path)).decode()
    size = document.parts[0].size
    places = ("start", 0, 1), ("end", size, 1), ("size", size, ABSOLUTE)
    null = Symbol("", 0, 0, c.STT_NOTYPE, c.STB_LOCAL, 0, c.SHN_UNDEF)
    return [null] + [
        null._replace(name=f"{stem}_{suffix}", value=value, binding=c.STB_GLOBAL, section=section)
        for suffix, value, section in places
    ]


class SymbolEditor:
    """Decides the fate of each symbol. Apart from --redefine-sym, options name a symbol by its new name."""

    def __init__(self, options: Options, relocatable: bool, machine: int) -> None:
        self._options = options
        self._relocatable = relocatable
        # A linker tells ARM code from Thumb code and data by these.
        self._needs_mapping_symbols = relocatable and machine == c.EM_ARM
        self._new_names = dict(options.redefine_symbols)
        self.is_kept_by_name = self._test(options.keep_symbols)
        self._is_stripped = self._test(options.strip_symbols)
        self._is_stripped_if_unneeded = self._test(options.strip_unneeded_symbols)
        self._is_localized = self._test(options.localize_symbols)
        self._stays_global = self._test(options.keep_global_symbols)
        self._is_globalized = self._test(options.globalize_symbols)
        self._is_weakened = self._test(options.weaken_symbols)

    def _test(self, names: Sequence[str]) -> Callable[[str], bool]:
        return (lambda name: matches(name, names)) if self._options.wildcard else frozenset(names).__contains__

    def edit(self, symbols: list[Symbol], needed: Collection[int], sections: Collection[int]) -> dict[int, Symbol]:
        """The symbols that stay, by their index in the input. `needed` are in use; `sections` are those that stay."""
        result = {}
        for index, symbol in enumerate(symbols[1:], 1):
            if symbol.type != c.STT_SECTION and (self._new_names or self._options.prefix_symbols):
                name = self._options.prefix_symbols + self._new_names.get(symbol.name, symbol.name)
                symbol = symbol._replace(name=name)
            if (symbol.section <= 0 or symbol.section in sections) and self._stays(symbol, index in needed):
                binding = self._binding(symbol)
                result[index] = symbol if binding == symbol.binding else symbol._replace(binding=binding)
        return result

    def _stays(self, symbol: Symbol, needed: bool) -> bool:
        options, name = self._options, symbol.name
        if self.is_kept_by_name(name) or (options.keep_file_symbols and symbol.type == c.STT_FILE):
            return True
        if options.strip == "all":
            return False
        if self._is_stripped(name):
            if needed:
                raise LdtoolError(f"cannot strip {name}: a relocation refers to it")
            return False
        if needed or (self._needs_mapping_symbols and re.match(_ARM_MAPPING_SYMBOL, name)):
            return True
        if self._is_stripped_if_unneeded(name) or (symbol.section <= 0 and options.only_sections):
            return False
        if symbol.binding != c.STB_LOCAL:
            defined = symbol.section != c.SHN_UNDEF or symbol.binding == c.STB_WEAK
            return options.strip != "unneeded" or (self._relocatable and defined)
        if symbol.type in (c.STT_FILE, c.STT_SECTION):
            return options.strip not in ("debug", "unneeded")
        discarded = options.discard == "all" or (options.discard == "labels" and name.startswith(_LABEL_PREFIXES))
        return options.strip != "unneeded" and not discarded

    def _binding(self, symbol: Symbol) -> int:
        options, name = self._options, symbol.name
        if symbol.binding == c.STB_LOCAL:
            return c.STB_GLOBAL if symbol.type != c.STT_SECTION and self._is_globalized(name) else c.STB_LOCAL
        if symbol.section != c.SHN_UNDEF and (
            self._is_localized(name)
            or (options.keep_global_symbols and not self._stays_global(name))
            or (options.localize_hidden and symbol.other & 3 in (c.STV_HIDDEN, c.STV_INTERNAL))
        ):
            return c.STB_LOCAL if symbol.section > 0 or symbol.section == ABSOLUTE else symbol.binding
        return c.STB_WEAK if options.weaken or self._is_weakened(name) else symbol.binding
