"""Which section a symbol is listed in, where that is not plain. This changes no address, but debuggers and loaders
treat absolute symbols apart, and a position-independent image moves only those that belong to a section."""

from __future__ import annotations

from ldtool.link.objects import Symbol
from ldtool.link.plan import Plan
from ldtool.link.sections import ALLOCATED, CODE, LOADED, READ_ONLY, THREAD_LOCAL, OutputSection
from ldtool.link.statements import Assign, Statement


def attach_to_sections(plan: Plan, followers: list[tuple[int, Symbol]]) -> None:
    """`name = .` between sections belongs to the section before it, or after a `. =` to the one after it."""
    homes = [o for o in plan.sections if not o.is_removed and o.traits & (ALLOCATED | THREAD_LOCAL) == ALLOCATED]
    if not homes or not followers:
        return
    at_or_before: dict[OutputSection | None, OutputSection | None] = {None: homes[-1]}
    candidates, latest = set(homes), None
    for output in plan.sections:
        at_or_before[output] = latest = output if output in candidates else latest
    end = next((position for position, s in enumerate(plan.statements) if _assigns_end(s)), len(plan.statements))
    for position, symbol in followers:
        previous, follows_move = _look_back(plan.statements, position)
        home = at_or_before[previous] or homes[0]
        if previous is None or follows_move:
            later = enumerate(plan.statements[position:], position)
            at, following = next(
                (
                    (at, s)
                    for at, s in later
                    if isinstance(s, OutputSection) and (at > end or (s.exists and not s.is_removed))
                ),
                (0, None),
            )
            if previous is None or at <= end:  # sections past the program's end are not part of it
                chosen = at_or_before.get(following)
                if chosen is None:
                    continue
                home = chosen
        symbol.define(home.start, symbol.value - home.vma)


def _look_back(statements: list[Statement], position: int) -> tuple[OutputSection | None, bool]:
    """The last allocated section before `position`, and whether dot has been set since."""
    follows_move = False
    for earlier in range(position - 1, -1, -1):
        statement = statements[earlier]
        if isinstance(statement, OutputSection) and statement.traits & ALLOCATED and not statement.is_ignored:
            return statement, follows_move
        follows_move |= isinstance(statement, Assign) and statement.script.name == "."
    return None, follows_move


def _assigns_end(statement: object) -> bool:
    if isinstance(statement, OutputSection):
        return any(map(_assigns_end, statement.body))
    return isinstance(statement, Assign) and statement.script.name.lstrip("_") == "end"


def stand_in(sections: list[OutputSection], removed: OutputSection, address: int) -> OutputSection | None:
    """The neighbour that takes over the symbols of a section that was removed for being empty."""
    at = sections.index(removed)
    before = next((sections[i] for i in range(at, -1, -1) if not sections[i].is_removed), None)
    after = next((sections[i] for i in range(at, len(sections)) if not sections[i].is_removed), None)
    if before is None or after is None:
        return before or after
    differences, unlike_after = before.traits ^ after.traits, removed.traits ^ after.traits
    if differences & (ALLOCATED | THREAD_LOCAL | LOADED):
        return before if unlike_after & (ALLOCATED | THREAD_LOCAL) or before.traits & ~after.traits & LOADED else after
    for trait in (READ_ONLY, CODE):
        if differences & trait:
            return before if unlike_after & trait else after
    return before if address < after.vma else after
