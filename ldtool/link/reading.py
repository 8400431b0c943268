"""Reading the inputs in order: objects, the archive members that they need, and scripts given as inputs."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Final

from ldtool import progress
from ldtool.diagnostics import LdtoolError
from ldtool.elf import constants as c
from ldtool.elf import file as elf_file
from ldtool.elf.archive import Archive, Member
from ldtool.elf.file import ElfFile, is_elf
from ldtool.link.expressions import Evaluator
from ldtool.link.gnu_order import SectionIds
from ldtool.link.objects import COMMON, UNDEFINED, ObjectFile, Symbol
from ldtool.link.search import Finder
from ldtool.link.sections import DEBUG, InputSection, OutputSection
from ldtool.link.statements import Assign, Load, LoadGroup, Rule, Statement, loads_in
from ldtool.link.target import Target
from ldtool.link.wildcards import names_one_file
from ldtool.script.reader import read_script

if TYPE_CHECKING:
    from ldtool.link.lto import Bitcode

_MAX_SCRIPT_DEPTH: Final = 50
_MAX_SCRIPTS: Final = 2000
_LLVM_MAGICS: Final = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


class _Library:
    """An archive, and what has been taken from it."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.taken: set[int] = set()
        self.opened: dict[tuple[Load, int], tuple[ObjectFile, Member]] = {}
        self.needs_seen = 0
        self._last_entry: dict[str, int] = {}
        self._previous_entry: list[int] = []  # of the same name, or -1
        for entry, name in enumerate(archive.index_names):
            self._previous_entry.append(self._last_entry.get(name, -1))
            self._last_entry[name] = entry

    def entries(self, name: str) -> list[int]:
        """Where the index has a name."""
        found, entry = [], self._last_entry.get(name, -1)
        while entry >= 0:
            found.append(entry)
            entry = self._previous_entry[entry]
        return found


class Reader:
    def __init__(
        self, finder: Finder, evaluator: Evaluator, target: Target, on_first_object: Callable[[ObjectFile], None] | None
    ) -> None:
        self._on_first_object = on_first_object
        self.finder = finder
        self.evaluator = evaluator
        self.target = target
        self.plan, self.symbols = evaluator.plan, evaluator.symbols
        self.options, self.report = self.plan.options, self.plan.report
        self.files: list[ObjectFile] = []  # in the order read
        self.file_order = self.files  # as wildcards meet them, which differs only after LTO
        self.files_of: dict[Load, list[ObjectFile]] = {}
        self.last_on_first_visit: dict[Load, ObjectFile] = {}
        self.pulled: list[tuple[ObjectFile, Symbol | None, ObjectFile | None]] = []  # a member, for what, by whom
        self.reference_warnings: dict[str, str] = {}  # by symbol, from .gnu.warning sections
        self.bitcode: Bitcode | None = None
        self.kept_groups: dict[str, list[InputSection] | None] = {}  # None while only bitcode has it
        self._libraries: dict[str, _Library] = {}
        self._named_loads: dict[str, Load] = {}
        self._ids = SectionIds()
        self._commands_seen = 0
        self._position = 0
        self._script_depth = self._script_count = 0

    def read_all(self) -> None:
        if own := self.target.first_file():
            own.first_section_id = self._ids.take(len(own.sections))
            self.files.append(own)
        for name in (*self.options.undefined, *self.options.required):
            self.symbols.need(name).is_seen_outside_bitcode = True
        entry = self.plan.entry
        if entry and not entry[0].isdigit() and (self.options.entry or not self.options.relocatable):
            self.symbols.need(entry).is_seen_outside_bitcode = True
        for command in self.plan.commands:
            if command.keyword == "STARTUP":
                self.plan.statements.insert(0, Load(command.names[0], span=command.span))
        self._take_commands()
        for load in loads_in(self.plan.statements):
            self._named_loads.setdefault("-l" * load.is_library + load.name, load)
        self.evaluator.walk += 1
        while self._position < len(self.plan.statements):  # a script given as an input adds to them
            self.read(self.plan.statements[self._position])
            self._position += 1

    def _take_commands(self) -> None:
        for command in self.plan.commands[self._commands_seen :]:
            if command.keyword == "EXTERN":
                for name in command.names:
                    self.symbols.need(name).is_seen_outside_bitcode = True
        self._commands_seen = len(self.plan.commands)

    def read(self, statement: Statement) -> None:
        """Reads a statement's files. Read again, its archives are searched again."""
        if isinstance(statement, Load):
            self._load(statement)
        elif isinstance(statement, LoadGroup):
            needs = -1
            while needs != len(self.symbols.needed):
                needs = len(self.symbols.needed)
                for member in statement.loads:
                    self.read(member)
        elif isinstance(statement, Assign) and statement.script.name != ".":
            self.evaluator.assign(statement)
        elif isinstance(statement, OutputSection):
            for inner in statement.body:
                if isinstance(inner, Assign):
                    self.read(inner)
                elif isinstance(inner, Rule) and inner.script and names_one_file(inner.script.file.glob):
                    name = inner.script.file.glob
                    load = self._named_loads.setdefault(name, Load(name, span=inner.script.span))
                    if not load.path:
                        self._load(load)

    def file_named(self, name: str) -> ObjectFile | None:
        """The object that a script means by a name without wildcards."""
        load = self._named_loads.get(name)
        return next((file for file in self.files_of.get(load, ()) if not file.archive), None) if load else None

    def _load(self, load: Load) -> None:
        is_first_time = not load.path
        if is_first_time:
            load.path = self.finder.find(load, (self.target.machine, self.target.width.bits))
            self.files_of[load] = []
            self._named_loads.setdefault(load.name, load)
            if self.options.trace_files or self.options.verbose:
                self.report.printed.append(load.path)
        data = self.finder.open(load.path)
        if load.is_binary:
            if is_first_time:
                self._add_binary(load, bytes(data.data if isinstance(data, Archive) else data))
        elif isinstance(data, Archive):
            self._read_archive(load, data, is_first_time)
        elif not is_first_time:
            for statement in load.nested:
                self.read(statement)
        elif _is_object(data):
            member = Member(load.path, memoryview(data), load.path, 0)
            self._add(self._open_object(member, "", load.just_symbols), member, load)
        else:
            self._read_script(load, bytes(data[:4096]))
        if is_first_time and self.files_of[load]:
            self.last_on_first_visit[load] = self.files_of[load][-1]

    def _read_script(self, load: Load, start: bytes) -> None:
        if 0 in start:
            hint = "to link its bytes in as data, put `-b binary` before it"
            raise LdtoolError(f"{load.path} is not an ELF object, an archive or a linker script", help=hint)
        if self._script_depth >= _MAX_SCRIPT_DEPTH:
            raise LdtoolError(f"scripts name one another more than {_MAX_SCRIPT_DEPTH} deep", span=load.span)
        self._script_count += 1
        if self._script_count > _MAX_SCRIPTS:
            raise LdtoolError(f"more than {_MAX_SCRIPTS} scripts are named as inputs", span=load.span)
        options = self.options
        script = read_script(
            load.path, self.finder.search_paths(), options.sysroot, not options.only_command_line_paths
        )
        statements = self.plan.read(script)
        self._take_commands()
        load.nested = [s for s in statements if isinstance(s, Load | LoadGroup)]
        others = [s for s in statements if not isinstance(s, Load | LoadGroup)]
        if any(isinstance(statement, OutputSection) for statement in others):
            self.report.warn(f"{load.path} has output sections, which are added to the script", help="did you mean -T?")
            self.plan.statements += others
        else:
            self.plan.statements[self._position + 1 : self._position + 1] = others
        self._script_depth += 1
        for inner in loads_in(load.nested):
            inner.whole_archive = load.whole_archive
        for statement in load.nested:
            self.read(statement)
        self._script_depth -= 1

    def _read_archive(self, load: Load, archive: Archive, is_first_time: bool) -> None:
        library = self._libraries.get(archive.path) or self._libraries.setdefault(archive.path, _Library(archive))
        if is_first_time and (load.is_library or load.span) and not archive.is_empty:
            self._look_at(library, archive.first_position, load)  # as GNU ld does, to see what it is for
        if load.whole_archive:
            for position in archive.positions() if is_first_time else ():
                self._take(library, position, load, None)
        elif archive.has_index:
            self._search(library, load)
        elif not archive.is_empty:
            raise LdtoolError(f"{archive.path} has no symbol index", help=f"run ranlib on {archive.path}")

    def _search(self, library: _Library, load: Load) -> None:
        """Takes members as sweeps over the index would: each sweep in index order, until one takes nothing."""
        needed, archive = self.symbols.needed, library.archive
        pending: list[tuple[int, int]] = []  # (sweep, index entry)
        sweep, entry = 0, -1
        while True:
            for symbol in needed[library.needs_seen :]:
                if symbol.state in (UNDEFINED, COMMON):
                    for other in library.entries(symbol.name):
                        heappush(pending, (sweep + (other <= entry), other))
            library.needs_seen = len(needed)
            if not pending:
                return
            sweep, entry = heappop(pending)
            symbol, position = self.symbols.by_name[archive.index_names[entry]], archive.index_positions[entry]
            if position not in library.taken and (
                symbol.state == UNDEFINED
                or (symbol.state == COMMON and _defines_data(self._look_at(library, position, load), symbol.name))
            ):
                self._take(library, position, load, symbol)

    def _look_at(self, library: _Library, position: int, load: Load) -> ObjectFile | None:
        if (load, position) not in library.opened:
            member = library.archive.member(position)
            if not _is_object(member.data):
                return None
            library.opened[load, position] = self._open_object(member, library.archive.path), member
        return library.opened[load, position][0]

    def _take(self, library: _Library, position: int, load: Load, wanted: Symbol | None) -> None:
        if self._look_at(library, position, load) is None:
            raise LdtoolError(f"{library.archive.path}({library.archive.member(position).name}) is not an ELF object")
        file, member = library.opened.pop((load, position))
        library.taken.add(position)
        self.pulled.append((file, wanted, wanted.file if wanted else None))
        if self.options.trace_files > 1 or self.options.verbose:
            self.report.printed.append(f"({file.archive}){file.path}")
        self._add(file, member, load)

    def _open_object(self, member: Member, archive: str, gives_only_symbols: bool = False) -> ObjectFile:
        name = f"{archive}({member.name})" if archive and member.offset else member.name
        elf = ElfFile(name, member.data) if is_elf(member.data) else None
        file = ObjectFile(member.name, elf, archive, self.target.mode_mask)
        file.gives_only_symbols = gives_only_symbols
        file.first_section_id = self._ids.take(len(file.sections))
        return file

    def _add(self, file: ObjectFile, member: Member, load: Load) -> None:
        progress.step("reading objects", len(self.files))
        elf = file.elf
        if elf:
            self._check_kind(file, elf)
        if self._has_bitcode(file):
            from ldtool.link.lto import Bitcode

            self.bitcode = self.bitcode or Bitcode(self)
            file = self.bitcode.claim(file, member) or file
        if self.options.plugin and not self.symbols.replaces_bitcode:
            self._ids.offer_to_plugin(self.bitcode.claims[file] if self.bitcode and file.is_bitcode else None)
        self.files.append(file)
        self.files_of[load].append(file)
        if file.is_bitcode:
            return
        rows = file.global_rows()
        if file.gives_only_symbols and elf:
            file.sections, file.groups = [], []
            bases = [header.vma if elf.header.type == c.ET_REL else 0 for header in elf.section_headers]
            rows = [
                (row[0], row[1] + bases[row[5]], *row[2:5], elf_file.ABSOLUTE) if 0 < row[5] < len(bases) else row
                for row in rows
            ]
        self._drop_unwanted(file)
        count = len(file.sections)
        if self._on_first_object and not file.gives_only_symbols:
            self._on_first_object(file)
            self._on_first_object = None
        self.symbols.add(file, file.names(rows), rows)
        self._ids.take(len(file.sections) - count)

    def _has_bitcode(self, file: ObjectFile) -> bool:
        if file.elf and not any(name.startswith(".gnu.lto_") for name in file.elf.section_names):
            return False
        if self.options.plugin:
            return not self.symbols.replaces_bitcode
        if not file.elf or "__gnu_lto_slim" in file.names(file.global_rows()):
            hint = "link through the compiler, with -flto, or compile without -flto"
            raise LdtoolError(f"{file} holds only LTO bitcode, and no -plugin was given to compile it", help=hint)
        return False

    def _check_kind(self, file: ObjectFile, elf: ElfFile) -> None:
        if (elf.header.machine, elf.width.bits) != (self.target.machine, self.target.width.bits):
            kind = c.MACHINE_NAMES.get(elf.header.machine, f"ELF machine {elf.header.machine}")
            raise LdtoolError(f"{file} is for {elf.width.bits}-bit {kind}, but this link is for {self.target.name}")
        if elf.header.type != c.ET_REL and not file.gives_only_symbols:
            kind = "a shared library" if elf.header.type == c.ET_DYN else "an executable"
            hint = "to call into it at its own addresses, give it with --just-symbols"
            raise LdtoolError(f"{file} is {kind}, which ldtool cannot link in", help=hint)

    def _drop_unwanted(self, file: ObjectFile) -> None:
        """Drops second copies of COMDAT groups, and the sections that are only messages to the linker."""
        options, keeps_groups = self.options, bool(file.groups) and self.plan.keeps_groups
        strips = bool(options.strip)
        for group in file.groups:
            if (group.is_comdat and self._is_second_copy(group.signature, group.members)) or not keeps_groups:
                group.header.discard()
        for section in file.sections:
            if section.flags & c.SHF_EXCLUDE and not options.relocatable:
                section.discard()
            elif section.traits & DEBUG:
                if strips:
                    section.discard()
            elif section.name.startswith(".gnu.linkonce") and not section.group:
                self._is_second_copy(section.name, [section])
            elif section.name.startswith(".gnu.warning") and not options.relocatable:
                text = str(section.contents(), "utf-8", "replace").rstrip("\0")
                if section.name == ".gnu.warning":
                    self.report.warn(f"{file}: {text}")
                else:
                    self.reference_warnings[section.name.removeprefix(".gnu.warning.")] = text
                section.discard()

    def _is_second_copy(self, signature: str, sections: list[InputSection]) -> bool:
        if self.symbols.replaces_bitcode and not self.kept_groups.get(signature):
            self.kept_groups[signature] = sections
        kept = self.kept_groups.setdefault(signature, sections)
        if kept is sections:
            return False
        twins = {(section.name, section.original_size): section for section in kept or ()}
        for section in sections:
            section.discard()
            section.twin = twins.get((section.name, section.size))
        return True

    def _add_binary(self, load: Load, data: bytes) -> None:
        file = ObjectFile(load.path)
        section = file.add_section(".data", c.SHT_PROGBITS, c.SHF_ALLOC | c.SHF_WRITE, 1)
        section.replace(data)
        section.is_synthetic, section.original_size = False, len(data)
        file.numbered = [None, section]
        file.first_section_id = self._ids.take(1)
        name = load.path.encode("utf-8", "surrogateescape")
        stem = "".join(chr(byte) if chr(byte).isalnum() and byte < 128 else "_" for byte in name)
        kind = c.STB_GLOBAL << 4
        rows = [(0, 0, 0, kind, 0, 1), (0, len(data), 0, kind, 0, 1), (0, len(data), 0, kind, 0, elf_file.ABSOLUTE)]
        self.symbols.add(file, [f"_binary_{stem}_{end}" for end in ("start", "end", "size")], rows)
        self.files.append(file)
        self.files_of[load].append(file)


def _is_object(data: bytes | memoryview) -> bool:
    return is_elf(data) or bytes(data[:4]) in _LLVM_MAGICS


def _defines_data(file: ObjectFile | None, name: str) -> bool:
    """Only a real variable takes the place of a common one."""
    rows = file.global_rows() if file else []
    return file is not None and any(
        other == name
        and row[3] >> 4 == c.STB_GLOBAL
        and row[3] & 15 != c.STT_FUNC
        and row[5] not in (0, elf_file.COMMON)
        for other, row in zip(file.names(rows), rows, strict=True)
    )
