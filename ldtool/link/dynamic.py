"""-pie: the tables from which a program, or its loader, moves it to another address.

There are no shared libraries here, so nearly every entry is a relative relocation: a word to which the load address
is added. The exception is an undefined weak symbol, which is left for a dynamic linker to fill in, if there is one.
"""

from __future__ import annotations

from struct import pack
from typing import TYPE_CHECKING, Final

from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf.structs import SymbolRow
from ldtool.elf.writer import encode_symbols
from ldtool.link.got import Got, add_relocation_section, define_table_symbol
from ldtool.link.merging import find_tails
from ldtool.link.objects import WEAK_UNDEFINED, ObjectFile, Symbol
from ldtool.link.sections import ALLOCATED, READ_ONLY, THREAD_LOCAL, InputSection, OutputSection

if TYPE_CHECKING:
    from ldtool.link.layout import Layout

_BUCKET_COUNTS: Final = (1, 3, 17, 37, 67, 97, 131, 197, 263, 521, 1031, 2053, 4099, 8209, 16411, 32771)
_SPARE_TAGS: Final = 6
_TAGS: Final = {
    "PLTRELSZ": 2, "PLTGOT": 3, "HASH": 4, "STRTAB": 5, "SYMTAB": 6, "RELA": 7, "RELASZ": 8, "RELAENT": 9, "STRSZ": 10,
    "SYMENT": 11, "INIT": 12, "FINI": 13, "REL": 17, "RELSZ": 18, "RELENT": 19, "PLTREL": 20, "DEBUG": 21,
    "TEXTREL": 22, "JMPREL": 23, "BIND_NOW": 24, "INIT_ARRAY": 25, "FINI_ARRAY": 26, "INIT_ARRAYSZ": 27,
    "FINI_ARRAYSZ": 28, "PREINIT_ARRAY": 32, "PREINIT_ARRAYSZ": 33, "GNU_HASH": 0x6FFFFEF5, "RELCOUNT": 0x6FFFFFFA,
    "FLAGS_1": 0x6FFFFFFB,
}  # fmt: skip
_FLAG_NOW, _FLAG_PIE = 1, 0x0800_0000
_BLANK: Final = Symbol("")


class Dynamic:
    def __init__(self, got: Got) -> None:
        self.got, self.target, self.symbols = got, got.target, got.symbols
        self.options = self.symbols.options
        if self.target.dynamic is None:
            raise LdtoolError(f"-pie is not supported for {self.target.name}")
        if self.options.export_dynamic:
            raise LdtoolError("--export-dynamic is not supported together with -pie")
        self.facts = self.target.dynamic
        self._symbol_shift = self.target.width.symbol_shift
        self._prefix = self.target.width.relocation_format(self.target.has_addends)[0]
        self.sections: dict[str, InputSection] = {}
        self.imports: dict[Symbol, int] = {}  # each to its index in .dynsym
        self.calls: dict[Symbol, set[int]] = {}  # the imports that go through the PLT, and by what relocations
        self._words: dict[InputSection, list[tuple[InputSection, int, Symbol]]] = {}  # by their table
        self._listed_sections: list[OutputSection] = []
        self._name_offsets: dict[str, int] = {}

    def create_sections(self, owner: ObjectFile) -> None:
        """In GNU ld's order, and with those that always stay empty, since orphans are placed in that order."""
        word, read, write = self.target.width.word_size, c.SHF_ALLOC, c.SHF_ALLOC | c.SHF_WRITE
        style, known = self.options.hash_style, len(owner.sections)
        self.got.owner = owner
        if self.options.dynamic_linker != "":
            interpreter = (self.options.dynamic_linker or self.facts.interpreter).encode("utf-8", "surrogateescape")
            owner.add_section(".interp", c.SHT_PROGBITS, read, 1).replace(interpreter + b"\0")
        for name, kind, align in (("_d", 0x6FFFFFFD, word), ("", 0x6FFFFFFF, 2), ("_r", 0x6FFFFFFE, word)):
            owner.add_section(".gnu.version" + name, kind, read, align)
        owner.add_section(".dynsym", c.SHT_DYNSYM, read, word, self.target.width.symbol.size).size = 1
        owner.add_section(".dynstr", c.SHT_STRTAB, read, 1).size = 1
        owner.add_section(".dynamic", c.SHT_DYNAMIC, write, word, 2 * word).size = 1
        define_table_symbol(self.symbols, "_DYNAMIC", owner.sections[-1])
        if style != "gnu":
            owner.add_section(".hash", c.SHT_HASH, read, word, 4).size = 1
        if style != "sysv":
            owner.add_section(".gnu.hash", c.SHT_GNU_HASH, read, word, 4).replace(
                pack("<3I", 1, 1, 1) + bytes(8 + word)
            )
        self.got.create(owner)
        owner.add_section(".plt", c.SHT_PROGBITS, read | c.SHF_EXECINSTR, 4, 4)
        add_relocation_section(owner, ".plt", self.target)
        owner.add_section(".dynbss", c.SHT_NOBITS, write, 1)
        owner.add_section(".data.rel.ro", c.SHT_PROGBITS, write, 1)
        for name in (".bss", ".data.rel.ro"):
            add_relocation_section(owner, name, self.target)
        self.sections = {section.name: section for section in owner.sections[known:]}

    def _table_for(self, name: str) -> InputSection:
        assert self.got.owner
        full_name = self._prefix + name
        if full_name not in self.sections:
            self.sections[full_name] = add_relocation_section(self.got.owner, name, self.target)
        return self.sections[full_name]

    def _is_import(self, symbol: Symbol) -> bool:
        return symbol.state == WEAK_UNDEFINED and not symbol.other & 3 and self.options.dynamic_linker != ""

    def scan(self, files: list[ObjectFile]) -> None:
        """Notes every word that holds an address. Which of them stay is known only once sections are placed."""
        address_types, call_types = self.facts.address_types, self.facts.call_types
        for section in [s for file in files for s in file.sections if s.traits & ALLOCATED and not s.is_discarded]:
            words = []
            for offset, number, index, _ in section.relocations():
                symbol = section.file.symbol(index)
                if number in address_types:
                    words.append((section, offset, symbol))
                elif number in call_types:
                    if symbol.state == WEAK_UNDEFINED:
                        self.calls.setdefault(symbol, set()).add(number)
                    elif symbol.other & 3 in (c.STV_HIDDEN, c.STV_INTERNAL):
                        symbol.is_local = True  # GNU ld notices that a symbol is hidden only when it is called
                elif number in self.facts.fixed_address_types:
                    raise LdtoolError(
                        f"{section} has a fixed address in an instruction, so it cannot be linked with -pie",
                        f"{self.target.kinds[number].name} against {section.file.symbol_name(index)}, at {offset:#x}",
                        help="compile it with -fPIE or -mword-relocations",
                    )
            if words:
                self._words.setdefault(self._table_for(section.name), []).extend(words)

    def size_relocations(self) -> None:
        if self.got.table:
            slots = [(symbol, offset) for (symbol, entry), offset in self.got.entries.items() if entry == "address"]
            # A thread-local entry needs no relocation, but GNU ld leaves a blank one for each symbol.
            threads = {s for s, entry in self.got.entries if entry != "address" and (s is None or s.is_defined)}
            slots += [(_BLANK, 0)] * len(threads)
            self._words[self._table_for(".got")] = [(self.got.table, at, symbol) for symbol, at in slots if symbol]
        self.calls = {s: self.calls[s] for s in self.symbols.in_gnu_order(list(filter(self._is_import, self.calls)))}
        imports = set(self.calls)
        for table, words in self._words.items():
            words[:] = [
                w for w in words if not w[0].is_discarded and (w[2].state != WEAK_UNDEFINED or self._is_import(w[2]))
            ]
            table.size = table.entry_size * len(words)
            imports.update(filter(self._is_import, [symbol for _, _, symbol in words]))
        self.imports = dict.fromkeys(self.symbols.in_gnu_order(list(imports)), 0)
        if self.sections:
            plt_relocations = self._table_for(".plt")
            plt_relocations.size = plt_relocations.entry_size * len(self.calls)
            self.got.add_plt_slots(len(self.calls))

    def size_tables(self, layout: Layout) -> None:
        """Once the empty sections have gone."""
        if not self.sections:
            return
        if any(self._words.values()):
            own = {
                section.output
                for section in self.sections.values()
                if section.output and section.output.name == section.name
            }
            plain = [
                output
                for output in layout.present()
                if output.traits & ALLOCATED and output.type in (0, c.SHT_PROGBITS, c.SHT_NOBITS) and output not in own
            ]
            writable = [output for output in plain if not output.traits & READ_ONLY]
            chosen = [output for output in writable if not output.traits & THREAD_LOCAL][:1] or writable[-1:]
            chosen += [output for output in plain if output.traits & READ_ONLY][:1]
            self._listed_sections = [output for output in plain if output in chosen]
        first = 1 + len(self._listed_sections)
        self.imports = {symbol: index for index, symbol in enumerate(self.imports, first)}
        self.sections[".dynsym"].size = (first + len(self.imports)) * self.target.width.symbol.size
        self.sections[".dynstr"].replace(self._names())
        if ".hash" in self.sections:
            self.sections[".hash"].replace(self._hash_table(first + len(self.imports)))
        self.sections[".dynamic"].size = (len(self._tags(layout)) + _SPARE_TAGS) * 2 * self.target.width.word_size
        if "TEXTREL" in self._tags(layout) and "text" in self.options.z_keywords:
            layout.report.error("a read-only section needs dynamic relocations, which -z text forbids")

    def _names(self) -> bytearray:
        names = [symbol.name.encode("utf-8", "surrogateescape") for symbol in self.imports]
        tails = find_tails(dict.fromkeys(names, 1), 1) if names else {}
        table, offsets = bytearray(1), {}
        for name in names:
            if name not in tails:
                offsets[name] = len(table)
                table += name + b"\0"
        for symbol, name in zip(self.imports, names, strict=True):
            whole = tails.get(name, name)
            self._name_offsets[symbol.name] = offsets[whole] + len(whole) - len(name)
        return table

    def _hash_table(self, count: int) -> bytes:
        buckets = [0] * max(size for size in _BUCKET_COUNTS if size <= max(len(self.imports), 1))
        chains = [0] * count
        for symbol, index in self.imports.items():
            value = 0
            for byte in symbol.name.encode("utf-8", "surrogateescape"):  # the ELF specification's hash
                value = (value << 4) + byte
                value = (value ^ value >> 24 & 0xF0) & 0x0FFF_FFFF
            chains[index], buckets[value % len(buckets)] = buckets[value % len(buckets)], index
        return pack(f"<{2 + len(buckets) + count}I", len(buckets), count, *buckets, *chains)

    def _tags(self, layout: Layout) -> dict[str, int]:
        sections, tags = self.sections, {}
        for name in ("INIT", "FINI"):
            symbol = self.symbols.get("_" + name.lower())
            if symbol and symbol.file:
                tags[name] = symbol.vma | symbol.mode_bit
        for name in ("PREINIT_ARRAY", "INIT_ARRAY", "FINI_ARRAY"):
            output = layout.plan.named("." + name.lower())
            if output and output.first_input:
                tags[name], tags[name + "SZ"] = output.vma, output.size
        tags |= {
            tag: sections[name].vma for tag, name in (("HASH", ".hash"), ("GNU_HASH", ".gnu.hash")) if name in sections
        }
        tags |= {
            "STRTAB": sections[".dynstr"].vma,
            "SYMTAB": sections[".dynsym"].vma,
            "STRSZ": sections[".dynstr"].size,
        }
        tags |= {"SYMENT": self.target.width.symbol.size, "DEBUG": 0}
        kind, plt = "RELA" if self.target.has_addends else "REL", self._table_for(".plt")
        if self.calls:
            tags |= {"PLTGOT": sections[".got.plt"].vma, "PLTRELSZ": plt.size, "PLTREL": _TAGS[kind], "JMPREL": plt.vma}
        if any(self._words.values()):
            outputs = {table.output for table in self._words if table.output and table.size}
            size = sum(output.size for output in outputs) - (plt.size if plt.output in outputs else 0)
            tags |= {
                kind: min((output.vma for output in outputs), default=0),
                kind + "SZ": size,
                kind + "ENT": plt.entry_size,
            }
            if any(s.output and s.output.traits & READ_ONLY for words in self._words.values() for s, _, _ in words):
                tags["TEXTREL"] = 0
        if "now" in self.options.z_keywords:
            tags["BIND_NOW"] = 0
        return tags | {"FLAGS_1": _FLAG_PIE | _FLAG_NOW * ("BIND_NOW" in tags)}

    def _entry(self, section: InputSection, offset: int, symbol: Symbol) -> tuple[int, int]:
        facts, shift = self.facts, self._symbol_shift
        if symbol is _BLANK:
            return 0, 0
        if symbol in self.imports:
            number = facts.got_type if section is self.got.table else facts.word_type
            return section.vma + offset, self.imports[symbol] << shift | number
        return (section.vma + offset, facts.relative_type) if not symbol.section or symbol.is_live else (0, 0)

    def _sort(self, entries: list[tuple[int, int]]) -> None:
        """Relative relocations come first, and then each symbol's together."""
        shift, relative = self._symbol_shift, self.facts.relative_type
        first_use = {info >> shift: vma for vma, info in sorted([e for e in entries if e[1] != relative], reverse=True)}
        entries.sort(key=lambda entry: entry[0])
        entries.sort(key=lambda entry: -1 if entry[1] == relative else first_use[entry[1] >> shift])

    def finish(self, layout: Layout) -> None:
        if not self.sections:
            return
        width, tags = self.target.width, self._tags(layout)
        # Unless they are sorted, entries follow their files, in the order in which those first appear in the output.
        files = dict.fromkeys([section.file for section in layout.sections()])
        rank = {file: position for position, file in enumerate(files)}
        entries = {
            table: [
                self._entry(section, offset, symbol)
                for section, offset, symbol in sorted(words, key=lambda word: rank.get(word[0].file, 0))
            ]
            for table, words in self._words.items()
        }
        combined = layout.plan.present(self._prefix + ".dyn")
        tables = [table for table in combined.inputs() if table in entries] if combined else []
        if (
            combined
            and combined.size == sum(s.size for s in combined.inputs())
            and "nocombreloc" not in self.options.z_keywords
        ):
            merged = [entry for table in tables for entry in entries[table]]
            self._sort(merged)
            if count := sum(info == self.facts.relative_type for _, info in merged):
                tags["RELCOUNT"] = count
            rest = iter(merged)
            for table in tables:
                entries[table] = [next(rest) for _ in entries[table]]
        entries[self._table_for(".plt")] = [
            (self.got.plt_slot(position), self.imports[symbol] << width.symbol_shift | self.facts.slot_type)
            for position, symbol in enumerate(self.calls)
        ]
        for table, rows in entries.items():
            table.replace(width.pack_words([word for row in rows for word in row]))
        dynamic = self.sections[".dynamic"]
        dynamic.replace(
            width.pack_words([w for tag, value in tags.items() for w in (_TAGS[tag], value)]).ljust(dynamic.size, b"\0")
        )
        self._write_symbols()

    def _write_symbols(self) -> None:
        mask = self.target.width.mask
        rows: list[SymbolRow] = [(0, 0, 0, 0, 0, 0)]
        rows += [(0, output.vma & mask, 0, c.STT_SECTION, 0, output.number) for output in self._listed_sections]
        table = self.sections[".dynsym"]
        if table.output:
            table.output.info = len(rows)
        rows += [(self._name_offsets[s.name], 0, 0, c.STB_WEAK << 4 | s.type, 0, 0) for s in self.imports]
        table.replace(encode_symbols(self.target.width, rows)[0])
