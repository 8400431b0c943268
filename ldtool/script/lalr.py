"""Runs a grammar's LALR tables over one file.

Lark makes the tables, but importing it takes longer than most links. They are cached as plain data and run here, so
a new script costs a few milliseconds. Running them here also lets each state choose how the next token is read.
"""

from __future__ import annotations

import marshal
import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ldtool import files
from ldtool.diagnostics import LdtoolError
from ldtool.script.cache import grammar, remembered
from ldtool.script.scanner import END, WORD, Scanner, Token

MAX_OPEN = 10_000  # unfinished phrases: a bracket takes one, a function call two


class Tables(NamedTuple):
    # The action for each token (a state to enter, or ~rule to reduce by), the action for any other (0 for none), the
    # state that follows each rule, and the scanner's mode ("" to keep that of the state beneath).
    states: list[tuple[dict[str, int], int, dict[str, int], str]]
    # Its name and length, the builder's method ("" to pass the one child on), and the children that the method gets,
    # each with whether it is a list to splice in.
    rules: list[tuple[str, int, str, tuple[tuple[int, bool], ...]]]
    starts: dict[str, tuple[int, int]]  # the first and last state


@cache
def tables_of(name: str) -> Tables:
    """`name` is that of a file in grammars/, less its suffix. A wheel brings the tables ready made."""
    shipped = os.path.join(files.data_folder("tables"), name)
    if os.path.isfile(shipped):
        return Tables(*marshal.loads(files.read_bytes(shipped)))

    def make() -> Any:
        from ldtool.script.tables import make_tables

        return make_tables(name)

    return Tables(*remembered("tables", grammar(name), make))


# Given the scanner, the tokens so far, the one that does not fit, the kinds that would have, and the scanner's mode.
Explainer = Callable[[Scanner, list[Token], Token, set[str], str], LdtoolError]


def run_tables(tables: Tables, start: str, scanner: Scanner, builder: Any, explain: Explainer) -> Any:
    """What the rule `start` builds. `builder` has a method for each rule, and is told the rule's `position`."""
    states, rules, starts = tables
    state, final = starts[start]
    # State, mode, value, and where the value's text starts.
    stack: list[tuple[int, str, Any, int]] = [(state, states[state][3] or "NAME", None, 0)]
    taken = [Token("", "", 0, 0)]
    token, token_mode = None, ""
    passed: list[dict[str, int]] = []  # the actions of the states that had no use for the token
    while True:
        state, mode, value, _ = stack[-1]
        actions, action, _, _ = states[state]
        if actions or not action:
            if token is None:
                token, token_mode = scanner.scan(taken[-1].end, mode), mode
            elif token.kind == WORD and token_mode != mode:  # it ended an expression, and was read as a symbol
                token, token_mode = scanner.scan(token.start, mode), mode
            if state == final and token.kind == END:
                return value
            kind = scanner.kind_of(token, actions)
            if kind in actions and (action := actions[kind]) >= 0:
                value = token.text if kind in (WORD, "NUMBER") else kind
                stack.append((action, states[action][3] or mode, value, token.start))
                taken.append(token)
                if len(stack) > MAX_OPEN:
                    raise LdtoolError("the script is nested too deeply here", span=scanner.span(token.start))
                token = None
                passed.clear()
                continue
            passed.append(actions)
            if not action:
                raise explain(scanner, taken, token, set().union(*passed), mode)
        name, length, method, kept = rules[~action]
        children = stack[len(stack) - length :]
        del stack[len(stack) - length :]
        builder.position = position = children[0][3] if children else taken[-1].end
        value = _build(builder, method, kept, children) if method else children[kept[0][0]][2]
        beneath, mode, _, _ = stack[-1]
        state = states[beneath][2][name]
        stack.append((state, states[state][3] or mode, value, position))


def _build(builder: Any, method: str, kept: tuple[tuple[int, bool], ...], children: list[Any]) -> Any:
    values: list[Any] = []
    for index, is_spliced in kept:
        value = children[index][2]
        if not is_spliced:
            values.append(value)
        elif values:
            values += value
        else:
            values = value  # growing a repetition in place keeps it linear
    return values if method == "_spliced" else getattr(builder, method)(*values)
