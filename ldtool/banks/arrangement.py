"""Which output sections each segment holds, and in what order.

A bank file lists some; the standard ones and the program's others are added. Those others are put where GNU ld would
put them as orphans, whenever the format's rules allow it: just after .text, .rodata, .data or .bss. So a script that
was written without seeing the program gives the same layout as one that was.
"""

from __future__ import annotations

from ldtool.banks import conventions as names
from ldtool.banks.globs import family_of
from ldtool.banks.model import BankFile, Kind, Output, Settings, Survey
from ldtool.banks.startup_tables import is_left_alone
from ldtool.diagnostics import LdtoolError
from ldtool.link.sections import CODE, CONTENTS, READ_ONLY, THREAD_LOCAL

_THREAD_DATA = (".tdata", ".tbss")
_WITH_BSS = (".noinit", *names.HEAPS, ".stack")
_ZEROED_BY_GCC = (".bss", ".sbss", "COMMON")


def arrange(file: BankFile, settings: Settings, survey: Survey | None) -> dict[str, list[Output]]:
    """The sections of each segment that has any, in the order of the segments."""
    listed, added = _with_standard_sections(file)
    others, traits = _sort_inputs([*listed.values(), *added.values()], settings, survey)
    outputs = list(listed.values())

    def take(*wanted: str) -> list[Output]:
        return [added.pop(name) for name in wanted if name in added]

    def put(group: list[Output], *beside: str) -> None:
        """After the first section of `beside`, or at the end of the segment of another, or of the first segment."""
        homes = [listed[name].segment for name in beside if name in listed]
        position = outputs.index(listed[beside[0]]) + 1 if beside and beside[0] in listed else len(outputs)
        outputs[position:position] = [output._replace(segment=[*homes, file.segments[0].name][0]) for output in group]

    data, thread_data = take(".data") + others[".data"], take(*_THREAD_DATA)
    bss = take(".bss") + others[".bss"] + take(*_WITH_BSS)
    code = take(".vectors", ".text") + others[".text"]
    rest = list(added.values())
    put(code + (others[".rodata"] + rest if ".rodata" in listed else rest + others[".rodata"]))
    put(data, ".data", ".bss")
    put(thread_data, *_THREAD_DATA, ".data", ".bss")
    put(bss, ".bss", ".data")

    segments: dict[str, list[Output]] = {segment.name: [] for segment in file.segments}
    for output in sorted((o._replace(kind=o.kind or _kind(o.name, traits.get(o.name))) for o in outputs), key=_rank):
        segments[output.segment].append(output)
    return {name: members for name, members in segments.items() if members}


def _with_standard_sections(file: BankFile) -> tuple[dict[str, Output], dict[str, Output]]:
    """The listed sections, each with what goes with its name, and the standard ones that are not listed."""
    claimed = {family for output in file.listed for family in output.families}
    added = {
        name: output._replace(families=tuple(f for f in output.families if not family_of(f, claimed)))
        for name, output in names.STANDARD.items()
    }
    listed = {output.name: output for output in file.listed}
    if ".text" in listed or ".vectors" in listed:  # then the file says what comes first, and what to keep
        del added[".vectors"]
    for name in listed.keys() & added.keys():
        output, standard = listed[name], added.pop(name)
        order = names.STANDARD[name].families
        families = [family for family in output.families if family not in order]
        families += [family for family in order if family in output.families + standard.families]
        listed[name] = output._replace(
            families=tuple(families),
            keep=output.keep or standard.keep,
            kind=standard.kind or output.kind,
            first_lines=output.first_lines + standard.first_lines,
        )
    if len({listed[name].segment for name in _THREAD_DATA if name in listed}) > 1:
        raise LdtoolError(".tdata and .tbss form one block, so they must share a segment", span=listed[".tbss"].span)
    return listed, added


def _sort_inputs(
    outputs: list[Output], settings: Settings, survey: Survey | None
) -> tuple[dict[str, list[Output]], dict[str, int]]:
    """A section for each name that nothing takes, by the section that it goes with; and what each section holds."""
    parents = {family: output.name for output in outputs if output.takes_children for family in output.families}
    exact = {family: output.name for output in outputs for family in output.families}
    others: dict[str, list[Output]] = {".text": [], ".rodata": [], ".data": [], ".bss": []}
    held: dict[str, int] = {}
    for name, traits in survey.traits.items() if survey else ():
        owner = exact.get(name) or parents.get(family_of(name, parents) or "")
        if traits & THREAD_LOCAL and owner not in _THREAD_DATA:
            hint = "name it .tdata.NAME, and do not list it"
            raise LdtoolError(f"{name} is thread-local, so it must be part of .tdata or .tbss", help=hint)
        held[owner or name] = held.get(owner or name, 0) | traits
        if owner is None and '"' not in name:  # a script cannot spell such a name, so it stays an orphan
            stored = ".data" if not traits & READ_ONLY else ".text" if traits & CODE else ".rodata"
            output = Output(name, (name,), keep=settings.keeps_unlisted, takes_children=False)
            others[stored if traits & CONTENTS else ".bss"].append(output)
    return others, held


def _kind(name: str, traits: int | None) -> Kind:
    if family_of(name, names.STANDARD[".noinit"].families):
        return "untouched"
    has_contents = not family_of(name, _ZEROED_BY_GCC) if traits is None else traits & CONTENTS
    return "contents" if has_contents else "untouched" if is_left_alone(name) else "zeroed"


def _rank(output: Output) -> int:
    """Sections with contents come first. The two parts of the thread-local block meet in the middle."""
    return 1 + _THREAD_DATA.index(output.name) if output.name in _THREAD_DATA else 0 if output.kind == "contents" else 3
