"""The mistakes that show only in the inputs and the script, because the link leaves no sign of them."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.checks.linked import LinkedProgram, is_compiled, is_toolchains
from ldtool.checks.processor import features
from ldtool.checks.program import CONSTRUCTOR_SECTIONS, attributes_of, extent, holder, warning
from ldtool.checks.start_up import StartUp
from ldtool.diagnostics import Finding
from ldtool.elf import constants as c
from ldtool.elf.archive import Archive
from ldtool.elf.file import ElfFile, is_elf
from ldtool.link.objects import DEFINED, WEAK, ObjectFile, Symbol
from ldtool.link.sections import CODE, DISCARD, READ_ONLY
from ldtool.link.statements import Rule
from ldtool.script import syntax

_FIRST_PAGE = 4096  # a number below this, in the flash that the image starts, is no address of anything else
_NEAR_THE_TOP = 256


def initialisers(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """Code and constants in a NOLOAD section are a way to name what is in a ROM, so only variables count."""
    for output in (output for output in program.scripted if output.script.type == "NOLOAD"):
        region = holder(program.regions, output.vma)
        for section in output.inputs() if (region and not region.is_rom) or not program.regions else ():
            if section.type == c.SHT_NOBITS or section.traits & (READ_ONLY | CODE):
                continue
            data, pointers = section.contents(), [relocation[0] for relocation in section.relocations()]
            rows = [
                row
                for row in (section.file.rows if pointers or bytes(data).strip(b"\0") else ())
                if row[5] == section.number and row[3] & 15 == c.STT_OBJECT
                if any(data[row[1] : row[1] + row[2]]) or any(0 <= offset - row[1] < row[2] for offset in pointers)
            ]
            if rows:
                yield warning(
                    "initialiser-discarded",
                    f"{section.file.names(rows)[0]} has an initial value, but {output.name} is NOLOAD, which drops it",
                    f"it is in {section.name} of {section.file}",
                    span=output.span,
                    help=f"put `*({section.name})` in a section that start-up copies, or remove the initialiser",
                )
                break


def collected_constructors(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    rules = [
        (output, rule.script)
        for output in program.scripted
        for rule in output.body
        if isinstance(rule, Rule) and rule.script and any("init_array" in p.glob for p in rule.script.sections)
    ]
    if not program.linked.reasons or not start.is_reset_code or any(output.name == DISCARD for output, _ in rules):
        return
    for file in program.files:
        if not file.elf or not file.elf.find_type(c.SHT_INIT_ARRAY) or is_toolchains(file):
            continue
        for section in file.sections:
            is_dropped = section.is_discarded and section not in program.linked.reasons and not section.group
            is_lost = is_dropped and section.size and section.name.startswith(CONSTRUCTOR_SECTIONS)
            if is_lost and any(other.traits & CODE and other.size and not other.is_excluded for other in file.sections):
                yield warning(
                    "constructors-not-run",
                    f"--gc-sections dropped the constructors in {section.name} of {file}",
                    span=rules[0][1].span if rules else None,
                    help="write `KEEP(*(SORT(.init_array.*))) KEEP(*(.init_array))`, and have start-up call them",
                )
                return


def handlers(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """The defaults are the weak functions that the vector table, or the file with the reset code, refers to."""
    section = (
        program.section_at(start.table.vma if start.table else program.entry & -2) if start.is_reset_code else None
    )
    if not section or not section.file.elf:
        return
    file = section.file
    named = map(file.symbol, file.referenced_indexes(section)) if start.table else file.symbols[file.first_global :]
    defaults = {
        symbol.name: symbol
        for symbol in named
        if symbol and symbol.section and symbol.section.traits & CODE and symbol.name
        if (symbol.state == WEAK and (start.table or symbol.file is file))
        or (symbol.is_from_script and symbol.mode_bit)
    }
    if defaults:
        yield from _misspelt(program, defaults)
        yield from _left_in_library(program, defaults)


def _folded(name: str) -> str:
    """Without C++'s mangling, and the ways in which vendors' names for one handler differ."""
    if name.startswith("_Z") and name.endswith("v"):
        name = name[2:-1].lstrip("0123456789")
    return name.lower().replace("_", "").replace("irq", "")


def _misspelt(program: LinkedProgram, defaults: dict[str, Symbol]) -> Iterator[Finding]:
    wanted = {_folded(name): name for name in sorted(defaults)}
    endings = {folded[-4:] for folded in wanted} | {folded[:5] for folded in wanted}
    for symbol in program.layout.symbols.by_name.values():
        if symbol.is_used or symbol.state != DEFINED or symbol.type != c.STT_FUNC or not symbol.file:
            continue
        folded = _folded(symbol.name)
        if not (folded in wanted or folded[-4:] in endings or folded[:5] in endings) or symbol.is_from_script:
            continue
        meant = wanted.get(folded) or next((name for other, name in wanted.items() if _is_slip(folded, other)), None)
        if meant and not is_toolchains(symbol.file) and not _is_called(program, symbol):
            is_mangled = symbol.name.startswith("_Z")
            yield warning(
                "handler-not-installed",
                f"{symbol.name} is never used, and {meant} is still the default handler",
                f"{symbol.file} defines {symbol.name}, "
                + ("as C++" if is_mangled else "which is nearly the same name"),
                help=f'declare it `extern "C" void {meant}(void)`' if is_mangled else f"rename it {meant}",
            )


def _is_slip(one: str, other: str) -> bool:
    """One letter more or fewer, or two changed round. Another letter or digit in its place names another device."""
    if abs(len(one) - len(other)) > 1 or len(one) < 8:
        return False
    short, long = sorted((one, other), key=len)
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if not at:
        return False  # SPI and QSPI, ADC and DAC
    if len(short) < len(long):
        return long[at].isalpha() and short[at:] == long[at + 1 :]
    return short[at : at + 2].isalpha() and short[at:] == long[at : at + 2][::-1] + long[at + 2 :]


def _is_called(program: LinkedProgram, symbol: Symbol) -> bool:
    return not program.linked.reasons and any(
        file.symbol(index) is symbol
        for file in program.files_naming({symbol})
        for section in file.sections
        if section.output and section.output.occupies_memory
        for index in file.referenced_indexes(section)
    )


def _left_in_library(program: LinkedProgram, defaults: dict[str, Symbol]) -> Iterator[Finding]:
    """A driver's handler is meant to come only with the driver. A member that has nothing but handlers never comes."""
    for archive in program.linked.inputs.finder.opened.values():
        if not isinstance(archive, Archive) or defaults.keys().isdisjoint(archive.index_names):
            continue
        entries = list(zip(archive.index_names, archive.index_positions, strict=True))
        for position in dict.fromkeys(position for name, position in entries if name in defaults):
            member = archive.member(position)
            if not is_elf(member.data) or any(
                f.path == member.name and f.archive == archive.path for f in program.files
            ):
                continue
            symbols = [
                s for s in ElfFile(member.name, member.data).symbols() if s.section and s.binding == c.STB_GLOBAL
            ]
            names = [symbol.name for symbol in symbols if symbol.type == c.STT_FUNC]
            if names and all(name in defaults for name in names):
                yield warning(
                    "handler-not-installed",
                    f"{names[0]} in {archive.path}({member.name}) is not linked, so the default handler is used",
                    f"{defaults[names[0]].file} defines it weakly, and libraries supply only what is undefined",
                    help=f"link {member.name} itself, or name {archive.path} after --whole-archive",
                )


def mixed_cores(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """The core is the one that the reset code and most other files are built for. Less than it can do is fine."""
    boot = program.section_at(program.entry & -2)
    if not boot or not boot.file.elf or not start.is_reset_code or is_toolchains(boot.file):
        return
    core = features(attributes_of(boot.file.elf), program.is_arm)
    if features(program.attributes, program.is_arm) <= core:
        return
    known: dict[bytes, set[str]] = {}
    needs: dict[ObjectFile, set[str]] = {}
    for file in program.files:
        assert file.elf
        number = file.elf.find_type(c.SHT_ATTRIBUTES)
        if number and any(s.traits & CODE and s.size and not s.is_excluded for s in file.sections):
            key = bytes(file.elf.stored(number))
            if key not in known:
                known[key] = features(attributes_of(file.elf), program.is_arm) - core
            needs[file] = known[key]
    own = [file for file in needs if is_compiled(file) and not is_toolchains(file)]
    greedy = [file for file in needs if needs[file]]
    if greedy and 2 * sum(bool(needs[file]) for file in own) < len(own):
        yield warning(
            "wrong-core",
            f"{greedy[0]} is built for {' and '.join(sorted(needs[greedy[0]]))}, but the rest of the program is not",
            f"the reset code in {boot.file} is for a core without them",
            f"{len(greedy) - 1} more files are like it" if len(greedy) > 1 else "",
            help=f"compile and link everything with the same {'-mcpu' if program.is_arm else '-march'}",
        )


def overlapping_regions(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """Regions often overlap on purpose, so it takes one's stack on top of the other's variables."""
    top = start.trace.stack_top
    if not top:
        return
    for area in (area for area in program.areas if area.vma < top < area.end + _NEAR_THE_TOP and area.is_writable):
        output = program.outputs[area]
        inner = next((one for one in program.regions if output.region and one.name == output.region.name), None)
        if not inner:
            continue
        names = {
            name
            for node in program.assignments
            if any(mark.name == node.name for mark in program.marks_at(top) if program.is_used(mark))
            for name in _queried(node.value)
        }
        outer = next((region for region in program.regions if region.name in names and region.end == top), None)
        if not outer or inner.name in names or not (outer.start < inner.end and inner.start < outer.end):
            continue
        sections = set(output.inputs())
        variables: set[Symbol | None] = {
            symbol for section in sections for symbol in section.file.symbols if symbol and symbol.section in sections
        }
        owners = list(dict.fromkeys([*(section.file for section in sections), *program.files_naming(variables)]))
        if any(program.users_of(variables, owners)):
            yield warning(
                "region-overlap",
                f"regions {outer.name} and {inner.name} overlap, so the stack grows down over {area.name}",
                f"the stack starts at {program.bound(top)}, the end of {outer}",
                f"{area.name} is at {extent(area.vma, area.end)}; {program.occupants(area.vma, area.end)}",
                span=inner.span,
                help=f"shorten {outer.name} so that it ends at {inner.start:#010x}",
            )


def _parts(node: object) -> Iterator[object]:
    yield node
    for part in node if isinstance(node, tuple) and not isinstance(node, syntax.Assert) else ():
        if isinstance(part, tuple):
            yield from _parts(part)


def _queried(node: syntax.Expression) -> list[str]:
    return [part.name for part in _parts(node) if isinstance(part, syntax.Query)]


def sizes_read_as_variables(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """A script also gives names to registers and to data in a ROM, so the symbol must be known for a size."""
    values = {node.name: node.value for node in program.assignments}
    first = program.first_stored
    flash = holder(program.regions, first.lma) if first else None
    for mark, symbol in program.script_symbols.items():
        if not program.is_referred_to(symbol) or not _is_size(program, mark.name, values):
            is_small = isinstance(values[mark.name], syntax.Number) and 0 < mark.address <= _FIRST_PAGE
            if not (is_small and program.is_referred_to(symbol) and flash and flash.start < mark.address < flash.end):
                continue
        for trace in program.users_of({symbol}, program.files_naming({symbol})):
            pc = next((pc for pc, address in trace.reads if address == mark.address), None)
            if pc is not None and not any(s.value == mark.address and s.type == c.STT_OBJECT for s in program.symbols):
                yield warning(
                    "symbol-read-as-value",
                    f"{program.code_place(pc)} reads memory at {mark.name}, which is the number {mark.address:#x}",
                    "a script's symbol has an address and no contents: the number is its address",
                    span=mark.span,
                    help=f"declare it `extern char {mark.name}[];` and use `(size_t){mark.name}`",
                )
                break


def bounds_read_as_variables(program: LinkedProgram, start: StartUp) -> Iterator[Finding]:
    """Start-up that takes what is at a bound for the bound reads memory that nothing has set, and then sets none."""
    unset = [area for area in program.stored if area.needs_copy and start.uncopied(area) == [(area.vma, area.end)]]
    unset += [area for _, _, area in start.uncleared[:1]]
    for pc, address in start.trace.early_uses if start.trace.doubts else ():
        section = program.section_at(pc) if any(address == area.vma for area in unset) else None
        named = set(map(section.file.symbol, section.file.referenced_indexes(section))) if section else set()
        there = [symbol for symbol in named if symbol.is_defined and symbol.vma == address]
        if there and all(symbol.is_from_script for symbol in there):
            mark = program.mark_at(address, program.area_at(address))
            assert mark
            name = mark.name
            yield warning(
                "symbol-read-as-value",
                f"{program.code_place(pc)} reads memory at {name}, where it needs the address of {name}",
                "a script's symbol has an address and no contents",
                span=mark.span,
                help=f"declare it `extern char {name}[];`, or write `&{name}`",
            )
            return


def _is_size(program: LinkedProgram, name: str, values: dict[str, syntax.Expression]) -> bool:
    node = values[name]
    if isinstance(node, syntax.Query):
        return node.function in ("SIZEOF", "LENGTH")
    if isinstance(node, syntax.Binary) and node.operator == "-":
        sides = [side.name for side in (node.left, node.right) if isinstance(side, syntax.Name)]
        return len(sides) == 2 and all(side == "." or values.get(side) == syntax.Name(".") for side in sides)
    # A number is a size if the script reserves that much room.
    steps = (assignment.value for assignment in program.assignments if assignment.name == ".")
    return isinstance(node, syntax.Number) and syntax.Binary("+", syntax.Name("."), syntax.Name(name)) in steps


CHECKS = (
    mixed_cores,
    overlapping_regions,
    initialisers,
    collected_constructors,
    handlers,
    sizes_read_as_variables,
    bounds_read_as_variables,
)
