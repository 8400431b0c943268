"""Evaluating a script's expressions and assignments.

A value is a plain number, an absolute address, or an offset into a section, and operators treat them differently:
inside a section `. = 0x10` is an offset, and `. & ~3` masks the offset, not the address. A value can also be not
known yet. The script is walked several times while the layout takes shape, and each walk is stricter about that.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from ldtool.diagnostics import LdtoolError, Span, did_you_mean
from ldtool.link.objects import ABSOLUTE_SECTION, COMMON, MENTIONED, UNDEFINED, Symbol
from ldtool.link.plan import Plan
from ldtool.link.sections import InputSection, OutputSection
from ldtool.link.statements import Assign
from ldtool.link.symbols import SymbolTable
from ldtool.script import syntax
from ldtool.script.arithmetic import ALL_ONES, BINARY, UNARY

# The stages of a link, as expressions see them.
READING: Final = 0  # inputs are still being read, and no section has an address
TRIAL: Final = 1  # a first layout, which only finds out which sections are empty
SIZING: Final = 2
ASSIGNING: Final = 3  # sizes stand, and symbols catch up with them
FINAL: Final = 4

# A number and what it is an offset from: None for a plain number.
Value = tuple[int, InputSection | None]

_TESTS = ("==", "!=", "<", ">", "<=", ">=", "&&", "||")
_MAX_LOAD_ADDRESS_DEPTH: Final = 2000


def address_of(value: Value) -> int:
    return (value[0] + value[1].vma) & ALL_ONES if value[1] else value[0]


def _round_up(value: int, multiple: int) -> int:
    return value if multiple <= 1 else ((value + multiple - 1) & ALL_ONES) // multiple * multiple


class DataSegment:
    """DATA_SEGMENT_ALIGN starts the data on a page boundary if that makes it span one page fewer."""

    def __init__(self) -> None:
        self.start = self.end = self.page_size = 0
        self.is_page_aligned = False

    def would_save_a_page(self) -> bool:
        page = self.page_size
        if not page or self.is_page_aligned:
            return False
        head, tail = -self.start % page, self.end % page
        return bool(head and tail) and self.start // page != self.end // page and head + tail <= page


class Evaluator:
    def __init__(self, plan: Plan, symbols: SymbolTable, page_size: int) -> None:
        self.plan = plan
        self.symbols = symbols
        self.stage: int = READING
        self.walk = 0
        options = plan.options
        if (options.common_page_size or 0) > (options.max_page_size or ALL_ONES):
            raise LdtoolError("-z common-page-size is larger than -z max-page-size")
        largest = options.max_page_size or max(page_size, options.common_page_size or 0)
        self.page_sizes = {
            "MAXPAGESIZE": largest,
            "COMMONPAGESIZE": min(options.common_page_size or page_size, largest),
        }
        self.measure_headers: Callable[[], int] = lambda: 0
        self.uses_header_size = False
        self.used_segment_starts: set[str] = set()
        self.data_segment = DataSegment()
        self.follows_dot = False  # the last value came from dot, so it belongs near a section even if it is absolute
        self.unknown_because = ""
        self._keeps_numbers = "SANE_EXPR" in map(str.upper, plan.names_in("LD_FEATURE"))
        self._dot = 0
        self._section = ABSOLUTE_SECTION
        self._span: Span | None = None
        self._needs_symbols = False
        self._symbols_read: list[Symbol] = []
        self._load_addresses: dict[OutputSection, Value | None] = {}
        self._load_address_depth = 0
        self._assigned: dict[Symbol, None] = {}

    def evaluate(
        self,
        expression: syntax.Expression,
        span: Span | None,
        dot: int = 0,
        section: InputSection = ABSOLUTE_SECTION,
        moves_dot: bool = False,
    ) -> Value | None:
        self._dot, self._section, self._span = dot, section, span
        self._needs_symbols = self.stage == FINAL or (moves_dot and self.stage != TRIAL)
        self._symbols_read = []
        self.follows_dot = False
        return self._value(expression)

    def require(self, expression: syntax.Expression, what: str, span: Span | None, dot: int = 0) -> int | None:
        """An address or size that layout cannot go on without. Only a trial may find it unknown."""
        value = self.evaluate(expression, span, dot)
        if value is None and self.stage != TRIAL:
            raise self.unknown(what, span)
        return None if value is None else address_of(value)

    def alignment(self, expression: syntax.Expression | None, output: OutputSection) -> int:
        """Rounded up to a power of two; 0 if none is given."""
        value = None if expression is None else self.require(expression, f"the alignment of {output.name}", output.span)
        return 0 if value is None else 1 << min((max(value, 1) - 1).bit_length(), 62)

    def fill_pattern(self, expression: syntax.Expression, span: Span | None) -> bytes:
        """A bare hexadecimal number is as long as it is written; anything else is four bytes."""
        if isinstance(expression, syntax.Number) and expression.hex_digits:
            size = (expression.hex_digits + 1) // 2
            return (expression.value & (1 << 8 * size) - 1).to_bytes(size, "big")
        return ((self.require(expression, "the fill pattern", span) or 0) & 0xFFFFFFFF).to_bytes(4, "big")

    def unknown(self, what: str, span: Span | None) -> LdtoolError:
        return LdtoolError(f"{what} is not known at this point of the script", self.unknown_because, span=span)

    def assign(self, statement: Assign, dot: int = 0, section: InputSection = ABSOLUTE_SECTION) -> Symbol | None:
        """Carries out an assignment to a symbol, and returns the symbol if it was given a value."""
        node = statement.script
        symbol = self.symbols.get(node.name)
        if not statement.is_active and (symbol is None or symbol.state > UNDEFINED):
            return None
        value = self.evaluate(node.value, node.span, dot, section)
        symbol = self.symbols.mention(node.name)
        if symbol in self._symbols_read and self.stage != FINAL and not self._is_fresh_constant(symbol):
            return None  # `x = x + 1` must take effect once, not once for each walk
        statement.is_active = True
        if value is None:
            if symbol.state != MENTIONED:
                return None
            value = (0, None)
        symbol.define(value[1] or section, value[0])
        symbol.is_from_script, symbol.walk = True, self.walk
        self._assigned[symbol] = None
        statement.address = symbol.vma & ALL_ONES
        if node.hidden:
            symbol.hide()
        if len(self._symbols_read) == 1:  # an alias is a function if the original is
            original = self._symbols_read[0]
            symbol.type, symbol.mode_bit = original.type, original.mode_bit
            symbol.has_known_mode = original.has_known_mode
            if original.other & 3 and not 0 < symbol.other & 3 < original.other & 3:
                symbol.other = symbol.other & ~3 | original.other & 3
            original.is_seen_outside_bitcode = True
        return symbol

    def assigned_values(self) -> list[tuple[int, InputSection | None]]:
        return [(symbol.value, symbol.section) for symbol in self._assigned]

    def _is_fresh_constant(self, symbol: Symbol) -> bool:
        return symbol.section is ABSOLUTE_SECTION and symbol.walk == self.walk

    def is_zero(self, node: syntax.Expression) -> bool:
        """Whether it is a literal 0, or a name that the script has just given to 0."""
        if isinstance(node, syntax.Name):
            symbol = self.symbols.get(node.name)
            return symbol is not None and symbol.is_from_script and self._is_fresh_constant(symbol) and not symbol.value
        return _is_literal(node) and (self._value(node) or (1,))[0] == 0

    def _not_known(self, reason: str) -> Value | None:
        self.unknown_because = reason
        return None

    def _number(self, number: int) -> Value:
        is_absolute = self._section is ABSOLUTE_SECTION and not self._keeps_numbers
        return number & ALL_ONES, ABSOLUTE_SECTION if is_absolute else None

    def _near_dot(self, address: int) -> Value:
        self.follows_dot = True
        return (address - self._section.vma) & ALL_ONES, self._section

    def _absolute(self, value: Value) -> Value:
        self.follows_dot = False
        return address_of(value), ABSOLUTE_SECTION

    def _value(self, node: syntax.Expression) -> Value | None:
        match node:
            case syntax.Name():
                return self._near_dot(self._dot) if node.name == "." else self._symbol(node.name)
            case syntax.Number():
                return self._number(node.value)
            case syntax.Binary():
                return self._binary(node)
            case syntax.Call():
                return self._call(node)
            case syntax.Query():
                return self._query(node.function, node.name)
            case syntax.Unary():
                value = self._value(node.operand)
                return value and (UNARY[node.operator](value[0]) & ALL_ONES, value[1])
            case syntax.Conditional():
                count = len(self._symbols_read)
                condition = self._value(node.condition)
                del self._symbols_read[count:]
                return condition and self._value(node.then if condition[0] else node.otherwise)
            case syntax.SegmentStart():
                default = self._value(node.default)
                if node.segment in self.plan.options.segment_starts:
                    self.used_segment_starts.add(node.segment)
                return default and self._near_dot(self.plan.options.segment_starts.get(node.segment, default[0]))
            case syntax.Assert():
                value = self._value(node.condition)
                if self.stage == FINAL and not (value and value[0]):
                    self.plan.report.error(node.message, "an ASSERT in the linker script failed", span=node.span)
                return value

    def _symbol(self, name: str) -> Value | None:
        symbol = self.symbols.mention(self.symbols.wrapped.get(name, name))
        self._symbols_read.append(symbol)
        section = symbol.section
        if section is None:
            if self._needs_symbols:
                defined = [known for known, other in self.symbols.by_name.items() if other.is_defined]
                hint = did_you_mean(name, defined, 0.8)
                raise LdtoolError(f"undefined symbol {name} in an expression", span=self._span, help=hint)
            self.symbols.need(symbol.name)
            return self._not_known(f"{name} has no value yet")
        if section is ABSOLUTE_SECTION or section.is_discarded:
            return self._number(symbol.value)
        if section.output is None:
            return symbol.value, section
        return (symbol.vma - section.output.vma) & ALL_ONES, section.output.start

    def _operands(self, left: Value, right: Value) -> tuple[int, int, InputSection | None, bool]:
        """Two numbers on a common footing, that footing, and whether both stood on it."""
        if left[1] is right[1]:
            return left[0], right[0], left[1], True
        if left[1] and right[1]:
            return address_of(left), self._absolute(right)[0], ABSOLUTE_SECTION, True
        return left[0], right[0], left[1] or right[1], False

    def _binary(self, node: syntax.Binary) -> Value | None:
        left_value, right_value = self._value(node.left), self._value(node.right)
        if left_value is None or right_value is None:
            return None
        left, right, base, are_alike = self._operands(left_value, right_value)
        try:
            number = int(BINARY[node.operator](left, right))
        except ZeroDivisionError:
            if self.stage != TRIAL:
                raise LdtoolError("division by zero", span=self._span) from None
            number = 0
        if node.operator in _TESTS:
            return number, None
        return self._number(number) if are_alike else (number & ALL_ONES, base)

    def _call(self, node: syntax.Call) -> Value | None:
        function = node.function
        arguments = [value for value in [self._value(argument) for argument in node.arguments] if value]
        if len(arguments) < len(node.arguments):
            return None
        value = arguments[0]
        if function == "ABSOLUTE":
            return self._absolute(value)
        if function == "LOG2CEIL":
            return UNARY[function](value[0]), None
        if function in ("MAX", "MIN") or (function == "ALIGN" and len(arguments) == 2):
            combine = BINARY.get(function, _round_up)
            for other in arguments[1:]:
                left, right, base, _ = self._operands(value, other)
                value = combine(left, right), base
            return value
        if self.stage == READING:
            return self._not_known(f"{function} needs the location counter")
        if function == "ALIGN":
            return self._near_dot(_round_up(self._dot, value[0]))
        if function == "NEXT":
            return _round_up(self._dot, self._absolute(value)[0]), ABSOLUTE_SECTION
        if self._section is not ABSOLUTE_SECTION:
            return self._not_known(f"{function} cannot be used inside an output section")
        return self._data_segment(function, [address_of(argument) for argument in arguments]), ABSOLUTE_SECTION

    def _data_segment(self, function: str, arguments: list[int]) -> int:
        segment = self.data_segment
        if function == "DATA_SEGMENT_END":
            segment.end = arguments[0]
        if function != "DATA_SEGMENT_ALIGN":
            return arguments[-1]
        largest, segment.page_size = arguments
        start = _round_up(self._dot, largest)
        if not segment.is_page_aligned:
            start += self._dot & (largest - 1)
        elif segment.page_size < largest:
            start += (self._dot + segment.page_size - 1) & (largest - segment.page_size)
        segment.start = start
        return start

    def _query(self, function: str, name: str) -> Value | None:
        if function == "DEFINED":
            symbol = self.symbols.get(self.symbols.wrapped.get(name, name))
            if symbol is None or not (symbol.is_defined or symbol.state == COMMON):
                return 0, None
            return int(not symbol.is_from_script or symbol.is_from_object or symbol.walk == self.walk), None
        if function == "ORIGIN":
            return self._near_dot(self.plan.region(name, self._span).origin)
        if function == "LENGTH":
            return self.plan.region(name, self._span).length, None
        if function == "CONSTANT":
            if name not in self.page_sizes:
                raise LdtoolError(f"unknown constant {name}", span=self._span, help=did_you_mean(name, self.page_sizes))
            return self.page_sizes[name], None
        self.uses_header_size |= function == "SIZEOF_HEADERS"
        if self.stage == READING:
            return self._not_known(f"{function} needs the layout")
        if function == "SIZEOF_HEADERS":
            return 0 if self.stage == TRIAL else self.measure_headers(), None
        return self._section_query(function, name)

    def _section_query(self, function: str, name: str) -> Value | None:
        output = self.plan.named(name)
        if output is None and self.stage == FINAL:
            hint = did_you_mean(name, self.plan.section_names())
            raise LdtoolError(f"there is no output section {name}", span=self._span, help=hint)
        if function == "SIZEOF":
            return output.size if output else 0, None
        if function == "ALIGNOF":
            return output.align if output and output.exists else 0, None
        if output is None or not output.has_address:
            return self._not_known(f"{name} comes later in the script" if output else f"there is no section {name}")
        if function == "ADDR":
            return 0, output.start
        if output.script.load_address is None:
            return output.lma, ABSOLUTE_SECTION
        return self._load_address(output, output.script.load_address)

    def _load_address(self, output: OutputSection, expression: syntax.Expression) -> Value | None:
        """As in GNU ld, AT() is evaluated afresh, and so are those that it names: but each only once."""
        met, outer_depth = self._load_addresses, self._load_address_depth
        if output in met:  # given in terms of itself, it is unknown, not endless
            return met[output] or self._not_known(f"the load address of {output.name} is not known yet")
        self._load_address_depth += _depth(expression)
        if self._load_address_depth > _MAX_LOAD_ADDRESS_DEPTH:
            message = f"load addresses are given in terms of others more than {_MAX_LOAD_ADDRESS_DEPTH} operators deep"
            raise LdtoolError(message, span=self._span, help="use AT> REGION, or keep the address in a symbol")
        met[output] = None
        value = self._value(expression)
        met[output] = value = value and self._absolute(value)
        self._load_address_depth = outer_depth
        if not outer_depth:
            met.clear()
        return value


def _depth(node: object) -> int:
    if not isinstance(node, tuple):
        return 0
    return max([_depth(part) for part in node], default=0) + (type(node) is not tuple)


def _is_literal(node: syntax.Expression) -> bool:
    if isinstance(node, syntax.Binary):
        return _is_literal(node.left) and _is_literal(node.right)
    return isinstance(node, syntax.Number)
