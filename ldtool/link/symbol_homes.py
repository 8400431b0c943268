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
    behind, ahead = _look_back(plan.statements), _look_ahead(plan.statements, end)
    for position, symbol in followers:
        previous, follows_move = behind[position]
        home = at_or_before[previous] or homes[0]
        if previous is None or follows_move:
            at, following = ahead[position]
            if previous is None or at <= end:  # sections past the program's end are not part of it
                chosen = at_or_before.get(following)
                if chosen is None:
                    continue
                home = chosen
        symbol.define(home.start, symbol.value - home.vma)


def _look_back(statements: list[Statement]) -> list[tuple[OutputSection | None, bool]]:
    """For each statement: the last allocated section before it, and whether dot has been set since."""
    views: list[tuple[OutputSection | None, bool]] = [(None, False)]
    for statement in statements:
        if isinstance(statement, OutputSection) and statement.traits & ALLOCATED and not statement.is_ignored:
            views.append((statement, False))
        else:
            views.append(
                (views[-1][0], views[-1][1] or (isinstance(statement, Assign) and statement.script.name == "."))
            )
    return views


def _look_ahead(statements: list[Statement], end: int) -> list[tuple[int, OutputSection | None]]:
    """For each statement: the next section that is present or lies past `end`, and its position."""
    views: list[tuple[int, OutputSection | None]] = [(0, None)]
    for at, statement in reversed(list(enumerate(statements))):
        if isinstance(statement, OutputSection) and (at > end or (statement.exists and not statement.is_removed)):
            views.append((at, statement))
        else:
            views.append(views[-1])
    return views[::-1]


def _assigns_end(statement: object) -> bool:
    if isinstance(statement, OutputSection):
        return any(map(_assigns_end, statement.body))
    return isinstance(statement, Assign) and statement.script.name.lstrip("_") == "end"


Neighbours = tuple[OutputSection | None, OutputSection | None]


def neighbours_of_removed(sections: list[OutputSection]) -> dict[OutputSection, Neighbours]:
    """The nearest sections on either side that are present."""
    present: list[OutputSection | None] = [None, *(output for output in sections if not output.is_removed), None]
    neighbours, passed = {}, 0
    for output in sections:
        if output.is_removed:
            neighbours[output] = present[passed], present[passed + 1]
        else:
            passed += 1
    return neighbours


def stand_in(removed: OutputSection, neighbours: Neighbours, address: int) -> OutputSection | None:
    """The neighbour that takes over the symbols of a section that was removed for being empty."""
    before, after = neighbours
    if before is None or after is None:
        return before or after
    differences, unlike_after = before.traits ^ after.traits, removed.traits ^ after.traits
    if differences & (ALLOCATED | THREAD_LOCAL | LOADED):
        return before if unlike_after & (ALLOCATED | THREAD_LOCAL) or before.traits & ~after.traits & LOADED else after
    for trait in (READ_ONLY, CODE):
        if differences & trait:
            return before if unlike_after & trait else after
    return before if address < after.vma else after
