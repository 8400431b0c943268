"""Spells parts of a script as GNU ld's map file does, with constant parts already worked out."""

from __future__ import annotations

from ldtool.script import syntax
from ldtool.script.arithmetic import ALL_ONES, BINARY, UNARY


def format_expression(expression: syntax.Expression) -> str:
    return _spell(_fold(expression))


def format_assignment(assignment: syntax.Assignment) -> str:
    text = f"{assignment.name} = {format_expression(assignment.value)}"
    return f"PROVIDE ({text})" if assignment.provide else text


def format_rule(rule: syntax.InputRule) -> str:
    """Without the space that starts its line. The map shows neither KEEP nor INPUT_SECTION_FLAGS."""
    file = f"SORT_BY_NAME({rule.file.glob})" if rule.file.sort == ("name",) else rule.file.glob
    return f"{_exclusions(rule.file)}{file}({' '.join(map(_format_pattern, rule.sections))})"


def _format_pattern(pattern: syntax.Pattern) -> str:
    text = _exclusions(pattern) + pattern.glob
    if pattern.reverse:
        text = f"REVERSE({text})"
    for key in reversed(pattern.sort):
        text = f"SORT_NONE({text})" if key == "none" else f"SORT_BY_{key.upper()}({text})"
    return text


def _exclusions(pattern: syntax.Pattern) -> str:
    return f"EXCLUDE_FILE({' '.join(reversed(pattern.excluded_files))}) " if pattern.excluded_files else ""


def _spell(part: int | str) -> str:
    return part if isinstance(part, str) else f"{part & ALL_ONES:#x}"


def _fold(expression: syntax.Expression) -> int | str:
    """The value of a constant expression, and the spelling of any other."""
    match expression:
        case syntax.Number(value):
            return value
        case syntax.Name(name):
            return name
        case syntax.Query(function, name):
            return f"{function} ({name})" if name else function
        case syntax.Unary(operator, operand):
            return _apply(operator, [_fold(operand)], operator + " ({})")
        case syntax.Binary(operator, left, right):
            return _apply(operator, [_fold(left), _fold(right)], f"({{}} {operator} {{}})")
        case syntax.Call(function, arguments):
            parts = [_fold(argument) for argument in arguments]
            if function == "DATA_SEGMENT_RELRO_END":
                parts.reverse()
            return _apply(function, parts, f"{function} ({', '.join(['{}'] * len(parts))})")
        case syntax.Conditional():
            condition, then, otherwise = parts = [_fold(part) for part in expression]
            if all(isinstance(part, int) for part in parts):
                return then if condition else otherwise
            return "{}?{}:{}".format(*map(_spell, parts))
        case syntax.SegmentStart(segment, default):
            return f'SEGMENT_START ("{segment}", {format_expression(default)})'
        case syntax.Assert(condition_expression, message):
            return f"ASSERT ({format_expression(condition_expression)}, {message})"


def _apply(operator: str, parts: list[int | str], form: str) -> int | str:
    numbers = [part for part in parts if isinstance(part, int)]
    if len(numbers) == len(parts) == 1 and operator in UNARY:
        return UNARY[operator](*numbers) & ALL_ONES
    if len(numbers) == 2 and operator in BINARY and (numbers[1] or operator not in "/%"):
        return BINARY[operator](*numbers) & ALL_ONES
    return form.format(*map(_spell, parts))
