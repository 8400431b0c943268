"""The plan of a link: the command line and its scripts as one list of statements, with regions and outputs."""

from __future__ import annotations

from collections.abc import Iterator

from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.link import options as given
from ldtool.link.objects import NOWHERE, new_output_section
from ldtool.link.report import Report
from ldtool.link.sections import OutputSection
from ldtool.link.statements import Assign, Check, Datum, Load, LoadGroup, Region, Rule, SetFill, Statement
from ldtool.script import syntax


class Plan:
    def __init__(self, options: given.LinkOptions, report: Report) -> None:
        self.options = options
        self.report = report
        self.statements: list[Statement] = []
        self.sections: list[OutputSection] = []  # those that exist, in the order of the section header table
        self.regions: dict[str, Region] = {}  # aliases too
        self.default_region = Region("*default*")
        self.program_headers: list[syntax.ProgramHeader] = []
        self.commands: list[syntax.Command] = []
        self.script_paths: list[str] = []
        self.entry = options.entry
        self._named: dict[str, list[OutputSection]] = {}
        for item in options.inputs:
            self.statements += self._from_command_line(item)

    @property
    def replaces_default_script(self) -> bool:
        scripts = [item for item in self.options.inputs if isinstance(item, syntax.Script)]
        # INSERT takes its own script, and every script before it, out of the running.
        return bool(scripts) and not any(isinstance(s, syntax.Insert) for s in scripts[-1].statements)

    @property
    def keeps_groups(self) -> bool:
        is_forced = self.options.force_group_allocation or self.has_command("FORCE_GROUP_ALLOCATION")
        return self.options.relocatable and not is_forced

    def names_in(self, keyword: str) -> list[str]:
        return [name for command in self.commands if command.keyword == keyword for name in command.names]

    def has_command(self, keyword: str) -> bool:
        return any(command.keyword == keyword for command in self.commands)

    def outputs(self) -> list[OutputSection]:
        """Every output section statement, in script order."""
        return [statement for statement in self.statements if isinstance(statement, OutputSection)]

    def all_named(self, name: str) -> list[OutputSection]:
        return [output for output in self._named.get(name, ()) if output.is_enabled]

    def named(self, name: str) -> OutputSection | None:
        return next((output for output in self._named.get(name, ()) if output.is_enabled), None)

    def present(self, name: str) -> OutputSection | None:
        """The first section of that name that the output file has."""
        return next((output for output in self._named.get(name, ()) if output.exists and not output.is_removed), None)

    def section_names(self) -> list[str]:
        return list(self._named)

    def memory(self) -> list[Region]:
        return list(dict.fromkeys(self.regions.values()))

    def region(self, name: str, span: Span | None) -> Region:
        if name not in self.regions:
            hint = did_you_mean(name, [known for known, region in self.regions.items() if region.script])
            self.report.warn(f"memory region {name} is not declared, so it starts at 0", span=span, help=hint)
            self.regions[name] = Region(name)
        return self.regions[name]

    def new_output(self, script: syntax.OutputSection) -> OutputSection:
        output = new_output_section(script)
        output.region = self.default_region
        self._named.setdefault(script.name, []).append(output)
        return output

    def named_or_appended(self, name: str) -> OutputSection:
        output = self.named(name)
        if output is None:
            output = self.new_output(syntax.OutputSection(name, (), NOWHERE))
            output.region = None
            self.statements.append(output)
        return output

    def _from_command_line(
        self, item: given.InputFile | given.Group | given.SectionStart | syntax.Script | syntax.Assignment
    ) -> list[Statement]:
        if isinstance(item, given.InputFile | given.Group):
            return [_load_of(item)]
        if isinstance(item, given.SectionStart):
            return [item]
        if isinstance(item, syntax.Assignment):
            return [Assign(item)]
        return self.read(item)

    def read(self, script: syntax.Script) -> list[Statement]:
        """Takes in a script's declarations, and returns the statements whose place matters."""
        self.script_paths += script.paths
        for warning in script.warnings:
            self.report.add(warning)
        statements: list[Statement] = []
        for node in script.statements:
            for inner in node.body if isinstance(node, syntax.Sections) else (node,):
                statements += self._read_statement(inner)
        return statements

    def _read_statement(self, node: syntax.Statement | syntax.OutputSection | syntax.Overlay) -> Iterator[Statement]:
        match node:
            case syntax.OutputSection():
                output = self._read_output(node)
                self._give_regions(output, node, node.address is not None)
                yield output
            case syntax.Overlay():
                yield from self._read_overlay(node)
            case syntax.Assignment():
                yield Assign(node)
            case syntax.Assert():
                yield Check(node)
            case syntax.Insert():
                yield node
            case syntax.Inputs():
                loads = [Load(name.removeprefix("-l"), name.startswith("-l"), node.span) for name in node.names]
                yield from [LoadGroup([*loads])] if node.is_group else loads
            case syntax.Entry():
                self.entry = self.options.entry or node.symbol
            case syntax.Region():
                self._declare_region(node)
            case syntax.RegionAlias():
                self._declare_alias(node)
            case syntax.ProgramHeader():
                self.program_headers.append(node)
            case syntax.Command():
                self.commands.append(node)

    def _declare_region(self, node: syntax.Region) -> None:
        region = Region(node.name, node)
        earlier = self.regions.setdefault(node.name, region)
        if earlier is not region:
            where = f"it was first declared at {earlier.span}" if earlier.span else "it was used before this line"
            self.report.warn(f"memory region {node.name} is declared again", where, span=node.span)
            earlier.script = node
            earlier.wanted_traits |= region.wanted_traits
            earlier.refused_traits |= region.refused_traits

    def _declare_alias(self, node: syntax.RegionAlias) -> None:
        if node.alias in self.regions or node.alias == self.default_region.name:
            raise LdtoolError(f"there already is a memory region called {node.alias}", span=node.span)
        if node.region not in self.regions:
            hint = did_you_mean(node.region, self.regions)
            raise LdtoolError(f"there is no memory region {node.region} to give an alias", span=node.span, help=hint)
        self.regions[node.alias] = self.regions[node.region]

    def _read_output(self, node: syntax.OutputSection) -> OutputSection:
        if node.align_with_input and node.align:
            raise LdtoolError(f"{node.name} has both ALIGN and ALIGN_WITH_INPUT", span=node.span)
        output = self.new_output(node)
        for inner in node.body:
            match inner:
                case syntax.InputRule():
                    output.body.append(Rule(inner))
                case syntax.Assignment():
                    output.body.append(Assign(inner))
                case syntax.Assert():
                    output.body.append(Check(inner))
                case syntax.Data():
                    output.body.append(Datum(inner))
                case syntax.Fill():
                    output.body.append(SetFill(inner))
        return output

    def _give_regions(
        self, output: OutputSection, node: syntax.OutputSection | syntax.Overlay, has_address: bool
    ) -> None:
        if node.load_region:
            output.load_region = self.region(node.load_region, node.span)
            if node.load_address:
                self.report.error(f"{output.name} has both AT() and AT>", span=node.span, help="keep one of them")
        if node.region:
            output.region = self.region(node.region, node.span)
        elif output.load_region and not has_address:
            output.region = output.load_region

    def _read_overlay(self, node: syntax.Overlay) -> Iterator[Statement]:
        """OVERLAY is shorthand for sections that share a run address and follow one another in the image."""
        address = node.address
        for position, inner in enumerate(node.sections, 1):
            output = self._read_output(
                inner._replace(
                    address=address,
                    load_address=node.load_address if position == 1 else None,
                    subalign=node.subalign,
                    segments=inner.segments or node.segments,
                    fill=inner.fill or node.fill,
                )
            )
            output.overlay_position = position
            self._give_regions(output, node, has_address=False)
            address = syntax.Query("ADDR", node.sections[0].name)
            if position == len(node.sections):
                sizes = tuple(syntax.Query("SIZEOF", section.name) for section in node.sections)
                output.end_of_overlay = syntax.Binary("+", address, syntax.Call("MAX", (*sizes, syntax.Number(0))))
            yield output
            word = "".join(letter for letter in inner.name if letter.isalnum() or letter == "_")
            start = syntax.Query("LOADADDR", inner.name)
            stop = syntax.Binary("+", start, syntax.Query("SIZEOF", inner.name))
            yield Assign(syntax.Assignment("__load_start_" + word, start, inner.span, provide=True))
            yield Assign(syntax.Assignment("__load_stop_" + word, stop, inner.span, provide=True))
        if node.no_cross_references:
            names = tuple(section.name for section in node.sections)
            self.commands.append(syntax.Command("NOCROSSREFS", names, node.span))


def _load_of(file: given.InputFile | given.Group) -> Load | LoadGroup:
    if isinstance(file, given.Group):
        return LoadGroup([_load_of(inner) for inner in file.files])
    load = Load(file.name, file.is_library)
    load.whole_archive, load.is_binary, load.just_symbols = file.whole_archive, file.is_binary, file.just_symbols
    return load
