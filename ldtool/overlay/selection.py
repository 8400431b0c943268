"""Which input sections the plan gives to each segment."""

from __future__ import annotations

from ldtool.diagnostics import did_you_mean
from ldtool.link.objects import ObjectFile
from ldtool.link.reading import Reader
from ldtool.link.sections import CODE, LOADED, READ_ONLY, THREAD_LOCAL, InputSection
from ldtool.link.wildcards import SectionIndex, matcher
from ldtool.script import syntax
from ldtool.script.overlay_plan import OverlayPlan, Segment, Selection

Homes = dict[InputSection, Segment]


def is_code(section: InputSection) -> bool:
    return section.traits & (CODE | LOADED | READ_ONLY) == CODE | LOADED | READ_ONLY


def _is_constant(section: InputSection) -> bool:
    return section.traits & (CODE | LOADED | READ_ONLY | THREAD_LOCAL) == LOADED | READ_ONLY and not section.linked_to


def _is_ordinary_code(section: InputSection) -> bool:
    """Code with another name, such as .init or .ramfunc, has it so that the script can put it somewhere."""
    return is_code(section) and (section.name + ".").startswith((".text.", ".gnu.linkonce.t."))


def _has_wildcards(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def _endings(path: str) -> list[str]:
    """A file may be named by its whole path, or without any of its leading folders."""
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


class _Selector:
    def __init__(self, inputs: Reader) -> None:
        self.inputs = inputs
        self.report = inputs.report
        self.index = SectionIndex(inputs.files, inputs.file_named, "")
        self.named: dict[str, list[ObjectFile]] = {}  # an archive's name gives all its members
        for file in inputs.files:
            for name in _endings(file.archive or file.path):
                self.named.setdefault(name, []).append(file)
        for path in inputs.finder.opened:  # an archive may have given nothing
            for name in _endings(path):
                self.named.setdefault(name, [])

    def sections(self, selection: Selection) -> tuple[list[InputSection], int]:
        """What it selects, and how finely: where two selections meet, the finer wins."""
        is_exact = not _has_wildcards(selection.pattern)
        if selection.keyword != "INCLUDE":
            return self._by_section_name(selection), 4 + is_exact
        files = self._files(selection)
        if any(file.is_bitcode for file in files):
            message = f"{selection.pattern} was compiled with -flto, so its code is no longer in that file"
            hint = "compile it without -flto, or select its functions with INSERT .text.NAME"
            self.report.error(message, span=selection.span, help=hint)
        is_whole_archive = any(file.archive for file in files) and not selection.pattern.endswith(")")
        sections = [section for file in files for section in file.sections if _is_ordinary_code(section)]
        if files and not files[0].is_bitcode and not any(section.size for section in sections):
            hint = "INCLUDE takes .text and .text.*: name other code with INSERT, and constants with DATA"
            self.report.warn(f"{selection.pattern} has no code to overlay", span=selection.span, help=hint)
        return sections, 2 * (not is_whole_archive) + is_exact

    def _files(self, selection: Selection) -> list[ObjectFile]:
        pattern, member = selection.pattern.replace("\\", "/").removeprefix("./"), ""
        if pattern.endswith(")") and "(" in pattern:
            pattern, _, member = pattern[:-1].rpartition("(")
        names = list(filter(matcher(pattern), self.named) if _has_wildcards(pattern) else self.named.keys() & {pattern})
        files = list(dict.fromkeys(file for name in names for file in self.named[name]))
        if not names:
            archive = next((file.archive for file in self.inputs.files if file.archive and file.path == pattern), "")
            hint = f"write {_endings(archive)[-1]}({pattern})" if archive else did_you_mean(pattern, self.named)
            self.report.error(f"{pattern} is not among the link's inputs", span=selection.span, help=hint)
            return []
        chosen = [f for f in files if not member or (f.archive and any(map(matcher(member), _endings(f.path))))]
        if not chosen:
            hint = did_you_mean(member, [file.path for file in files], 0.8)
            self.report.warn(f"the link takes nothing from {selection.pattern}", span=selection.span, help=hint)
        return chosen

    def _by_section_name(self, selection: Selection) -> list[InputSection]:
        pattern, span = selection.pattern, selection.span
        found = self.index.match(syntax.InputRule(syntax.Pattern("*"), (syntax.Pattern(pattern),), span))
        suitable = list(filter(is_code if selection.keyword == "INSERT" else _is_constant, found))
        if not found:
            known = {section.name for file in self.inputs.files for section in file.sections}
            hint = did_you_mean(".text." + pattern if ".text." + pattern in known else pattern, known, 0.8)
            hint = hint or "-ffunction-sections and -fdata-sections give each function and constant its own section"
            self.report.error(f"no input has a section {pattern}", span=span, help=hint)
        elif not suitable and selection.keyword == "DATA":
            self.report.error(f"{pattern} is not read-only data, which is all that DATA can overlay", span=span)
        elif not suitable:
            hint = "to overlay it all the same, write DATA for INSERT" if any(map(_is_constant, found)) else ""
            reason = "a pointer to it might outlive its overlay" if hint else "it is not read-only code"
            self.report.warn(f"{pattern} stays resident: {reason}", span=span, help=hint)
        return suitable


def select(plan: OverlayPlan, inputs: Reader) -> dict[InputSection, tuple[Segment, Selection]]:
    """Each chosen section's segment, and the line that chose it, in the plan's order."""
    selector = _Selector(inputs)
    claims = [(*selector.sections(line), segment, line) for segment in plan.segments for line in segment.selections]
    finest: dict[InputSection, int] = {}
    for sections, fineness, _, _ in claims:
        finest |= {section: max(fineness, finest.get(section, 0)) for section in sections}
    chosen: dict[InputSection, tuple[Segment, Selection]] = {}
    for sections, fineness, segment, selection in claims:
        for section in sections:
            if finest[section] == fineness and section.size and not section.is_discarded:
                other, earlier = chosen.setdefault(section, (segment, selection))
                if other is not segment:
                    what = section.file if selection.keyword == "INCLUDE" else section.name
                    message = f"{what} is in both {other.name} and {segment.name}"
                    inputs.report.error(message, f"{earlier.span} puts it in {other.name}", span=selection.span)
    return chosen
