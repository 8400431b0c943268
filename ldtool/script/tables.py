"""Has Lark turn the grammar into LALR tables, and boils them down to plain data for the cache."""

from __future__ import annotations

import marshal
import os
from collections import Counter
from typing import Any

from lark import Lark

from ldtool import files
from ldtool.script.cache import grammar
from ldtool.script.scanner import MODES, WORD

_START_RULES = {"gnu_script": ["script", "regions", "layout", "body", "defsym"]}
_MARSHAL_FORMAT = 4  # which every supported Python reads


def write_tables(folder: str) -> None:
    """Those of every grammar, for a wheel."""
    os.mkdir(folder)
    for file_name in os.listdir(files.data_folder("grammars")):
        name, suffix = os.path.splitext(file_name)
        if suffix == ".lark":
            with files.replacing(os.path.join(folder, name)) as file:
                marshal.dump(make_tables(name), file, _MARSHAL_FORMAT)


def make_tables(grammar_name: str) -> Any:
    """The three things that `lalr.Tables` describes."""
    start_rules = _START_RULES.get(grammar_name, ["start"])
    lark = Lark(grammar(grammar_name), parser="lalr", lexer="basic", start=start_rules, maybe_placeholders=False)
    table = lark.parse_interactive("", start_rules[0]).parser_state.parse_conf.parse_table
    spellings = {terminal.name: terminal.pattern.value for terminal in lark.terminals} | dict.fromkeys(MODES, WORD)
    rule_numbers = {rule: number for number, rule in enumerate(lark.rules)}
    states = []
    for number in range(len(table.states)):
        shifts, reductions = {}, {}
        for symbol, (_, target) in table.states[number].items():
            if isinstance(target, int):
                shifts[str(symbol)] = target
            else:
                reductions[spellings.get(symbol, str(symbol))] = ~rule_numbers[target]
        # The commonest reduction is made whatever comes next, so a finished phrase reads nothing in the wrong mode.
        default = max(sorted(Counter(reductions.values()).items()), key=lambda item: item[1], default=(0, 0))[0]
        actions = {token: action for token, action in reductions.items() if action != default}
        actions |= {spellings.get(name, name): target for name, target in shifts.items() if name.isupper()}
        gotos = {name: target for name, target in shifts.items() if not name.isupper()}
        states.append((actions, default, gotos, _mode(shifts, actions)))
    starts = {name: (table.start_states[name], table.end_states[name]) for name in start_rules}
    return states, [_describe(rule) for rule in lark.rules], starts


def _mode(shifts: dict[str, int], actions: dict[str, int]) -> str:
    if "+=" in actions:  # after a name that may yet be assigned to, GNU ld has not begun to read an address
        return ""
    if "*" in actions or "TYPE" in actions:  # operators and section types are read as in an expression
        return "SYMBOL"
    return next((mode for mode in MODES if mode in shifts), "")


def _describe(rule: Any) -> tuple[str, int, str, tuple[tuple[int, bool], ...]]:
    name = str(rule.origin.name)
    kept = tuple(
        (index, not symbol.is_term and symbol.name.startswith("_"))
        for index, symbol in enumerate(rule.expansion)
        if rule.options.keep_all_tokens or not (symbol.is_term and symbol.filter_out)
    )
    if name.startswith("_"):
        method = "_spliced"
    elif rule.options.expand1 and not rule.alias:
        method = ""
    else:
        method = str(rule.alias or rule.options.template_source or name)
    return name, len(rule.expansion), method, kept
