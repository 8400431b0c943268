"""Link-time optimisation: bitcode stands in for its symbols until the compiler's plugin has turned it into objects."""

from __future__ import annotations

from itertools import groupby
from typing import Literal

from ldtool.elf import constants as c
from ldtool.elf.archive import Member
from ldtool.elf.file import COMMON as COMMON_INDEX
from ldtool.link.objects import COMMON, NOWHERE, ObjectFile, Symbol
from ldtool.link.plugin import Claim, Plugin, PluginSymbol, Resolution
from ldtool.link.reading import Reader
from ldtool.link.statements import Load, LoadGroup, loads_in


class Bitcode:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.symbols, self.options = reader.symbols, reader.options
        options = self.options
        kind: Literal["executable", "relocatable", "pie"] = (
            "relocatable" if options.relocatable else "pie" if options.pie else "executable"
        )
        assert options.plugin
        self.plugin = Plugin(options.plugin, options.plugin_options, options.output or "a.out", kind, options.wrapped)
        self.claims: dict[ObjectFile, Claim] = {}

    def claim(self, original: ObjectFile, member: Member) -> ObjectFile | None:
        claim = self.plugin.claim(member.path, member.offset, len(member.data))
        if claim is None:
            return None
        file = ObjectFile(original.path, None, original.archive)
        file.is_bitcode = True
        self.claims[file] = claim
        # Section 1 holds its definitions; section 2, its copies of COMDAT groups that another file has supplied.
        file.numbered = [None, *(file.add_section(".text", c.SHT_PROGBITS, 0, 1) for _ in range(2))]
        file.sections.pop().discard()
        groups = self.reader.kept_groups
        supplied = {symbol.comdat_key for symbol in claim.symbols if symbol.comdat_key in groups}
        rows = []
        for symbol in claim.symbols:
            if symbol.kind.endswith("undefined"):
                number = c.SHN_UNDEF
            else:
                number = COMMON_INDEX if symbol.kind == "common" else 2 if symbol.comdat_key in supplied else 1
                if symbol.comdat_key:
                    groups.setdefault(symbol.comdat_key, None)
            binding = c.STB_WEAK if symbol.kind.startswith("weak") else c.STB_GLOBAL
            rows.append((0, 0, symbol.size, binding << 4, symbol.visibility, number))
        self.symbols.add(file, [symbol.name for symbol in claim.symbols], rows)
        return file

    def compile(self) -> None:
        reader = self.reader
        self._note_outside_references()
        resolutions = {
            claim: [
                self._resolve(file, ours, theirs) for ours, theirs in zip(file.symbols[1:], claim.symbols, strict=True)
            ]
            for file, claim in self.claims.items()
        }
        compiled = self.plugin.compile(resolutions)
        self.options.search_paths += compiled.search_paths
        self.symbols.replaces_bitcode = True
        order, count = list(reader.files), len(reader.files)
        first = next(iter(self.claims))
        # The compiled objects take the place of the first bitcode file, or of the object before its archive.
        anchor = next(f for f in reversed(order[: order.index(first) + 1]) if not f.archive or f is order[0])
        for kind, name in compiled.files:
            reader.read(Load(name, kind == "library", NOWHERE))
        at = order.index(anchor) + 1
        order[at:at] = reader.files[count:]
        self._search_again(order, anchor)
        reader.file_order = order
        for file in self.claims:
            file.sections.pop().discard()

    def close(self) -> None:
        self.plugin.close()
        for finding in self.plugin.findings:
            self.reader.report.add(finding)

    def _note_outside_references(self) -> None:
        for file in self.reader.files:
            if file.elf:
                named = {index for section in file.sections for index in file.referenced_indexes(section)}
                for index in range(file.first_global, len(file.rows)):
                    if (index in named or file.rows[index][5] in (c.SHN_UNDEF, COMMON_INDEX)) and (
                        symbol := file.symbols[index]
                    ):
                        symbol.is_seen_outside_bitcode = True

    def _resolve(self, file: ObjectFile, symbol: Symbol | None, seen_as: PluginSymbol) -> Resolution:
        assert symbol
        if not symbol.is_defined and symbol.state != COMMON:
            return Resolution.UNDEF
        owner = None if symbol.is_from_script else symbol.file
        is_bitcode = owner is not None and owner.is_bitcode
        if owner is not file or seen_as.kind.endswith("undefined"):
            if seen_as.kind.endswith("undefined") or seen_as.kind == "common":
                return Resolution.RESOLVED_IR if is_bitcode else Resolution.RESOLVED_EXEC
            return Resolution.PREEMPTED_IR if is_bitcode else Resolution.PREEMPTED_REG
        if symbol.is_seen_outside_bitcode or symbol.name in self.symbols.wrapped.values():
            return Resolution.PREVAILING_DEF
        return Resolution.PREVAILING_DEF_IRONLY_EXP if self.options.relocatable else Resolution.PREVAILING_DEF_IRONLY

    def _search_again(self, order: list[ObjectFile], anchor: ObjectFile) -> None:
        """The compiled code may call what the bitcode did not, so the archives after it get another turn."""
        reader = self.reader
        statements = [s for s in reader.plan.statements if isinstance(s, Load | LoadGroup)]
        loads = [load for load in loads_in(statements) if load in reader.files_of]
        count = len(reader.files)
        holds_anchor = [any(anchor in reader.files_of[load] for load in loads_in([s])) for s in statements]
        for statement in statements[holds_anchor.index(True) if True in holds_anchor else 0 :]:
            reader.read(statement)
        # Each run of new members follows what its archive gave on the first visit; a group's later rounds do not count.
        tails = reader.last_on_first_visit
        position_of = {file: position for position, load in enumerate(loads) for file in reader.files_of[load]}
        for position, run in groupby(reader.files[count:], lambda file: position_of.get(file, len(loads) - 1)):
            load = loads[position]
            previous = next(
                (tails[earlier] for earlier in reversed(loads[: position + 1]) if earlier in tails), order[0]
            )
            at = order.index(previous) + 1
            while load not in tails and at < len(order) and order[at].archive:
                at += 1
            order[at:at] = members = list(run)
            tails[load] = members[-1]
