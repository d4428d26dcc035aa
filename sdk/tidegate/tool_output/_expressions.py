"""Evaluates a model's JMESPath expression in bounded time and memory.

The library shares values where an expression repeats them, so `[@,@]` doubles the data at no cost until something
compares, flattens or writes it. Each such step is therefore weighed first, as if nothing were shared.
"""

import json
import sys
import time
from decimal import Decimal
from typing import Any, NamedTuple

from jmespath import exceptions
from jmespath.functions import TYPES_MAP, Functions
from jmespath.parser import Parser
from jmespath.visitor import TreeInterpreter

from tidegate.tool_output._kinds import DataReader
from tidegate.tool_output._lines import counted
from tidegate.tool_output._pages import NoAnswerError

_MAX_CHARS = 2_000
_SECONDS = 2.0
_SECONDS_PER_BYTE = 2e-8
_PARSE_SECONDS_PER_CHAR = 2e-7
_SPARE_BYTES = 8 << 20
_GROWTH = 4
_VALUE_BYTES = 16
_VISITS_PER_CHECK = 256
_NAMED_FIELDS = 3
_FIELD_CHARS = 40

_QUOTING = "Write text as 'eu', numbers as `5`, and keys with spaces or signs as \"unit price\"."
_TOO_LARGE = "The jmespath builds too much data. Filter first, and select fewer fields."
_TOO_SLOW = "The jmespath takes too long. Filter first, and use fewer steps."

Node = dict[str, Any]


class QueryWarnings(NamedTuple):
    """JMESPath gives null for what it cannot find or compare, and so a wrong answer that looks right."""

    missing_fields: str
    passed_over: str
    added_nothing: bool


def evaluate(expression: str, data: Any, reader: DataReader) -> tuple[Any, QueryWarnings]:
    """The result, which is at most a few times as large as `data`. Raises `NoAnswerError` otherwise.

    There is one more function than in the standard: `parse(string)`.
    """
    if len(expression) > _MAX_CHARS:
        raise NoAnswerError(f"The jmespath is too long: the limit is {_MAX_CHARS} characters.")
    parser: Any = Parser()
    parser._CACHE = {}  # The class's own cache would keep hundreds of expressions for the life of the process.
    try:
        interpreter = _Interpreter(_weight(data, sys.maxsize), reader)
        result = interpreter.visit(parser.parse(expression).parsed, data)
        interpreter.check([result])
    except NoAnswerError:
        raise
    except Exception as error:  # The library lets TypeError, OverflowError and others through.
        raise NoAnswerError(_explain(error)) from None
    return result, interpreter.warnings()


def _explain(error: Exception) -> str:
    """The library's own messages quote the data, at any length."""
    if isinstance(error, exceptions.JMESPathTypeError):
        actual = TYPES_MAP.get(error.actual_type, error.actual_type)
        return f"In the jmespath, {error.function_name}() takes {' or '.join(error.expected_types)}, and got {actual}."
    if isinstance(error, exceptions.UnknownFunctionError):
        return f"The jmespath has an unknown function. There are: {', '.join(Functions.FUNCTION_TABLE)}, parse."
    if isinstance(error, exceptions.ArityError):
        return f"The jmespath is not valid. {error}."
    if isinstance(error, exceptions.ParseError):
        return f"The jmespath is not valid at character {error.lex_position}. {_QUOTING}"
    if isinstance(error, RecursionError):
        return "The jmespath or the data nests too deeply."
    return "The jmespath cannot be applied to these values. Check their types, and the numbers in it."


class _Interpreter(TreeInterpreter):
    def __init__(self, data_bytes: int, reader: DataReader) -> None:
        super().__init__()
        self._reader = reader
        self._library = Functions()
        self._max_bytes = self._bytes_left = _SPARE_BYTES + _GROWTH * data_bytes
        self._deadline = time.thread_time() + _SECONDS + _SECONDS_PER_BYTE * data_bytes
        self._visits = 0
        self._found: dict[str, bool] = {}
        self._passed_over = 0
        self._added_nothing = False

    def warnings(self) -> QueryWarnings:
        names = [json.dumps(name[:_FIELD_CHARS]) for name, found in self._found.items() if not found]
        return QueryWarnings(
            f"No such field: {', '.join(names[:_NAMED_FIELDS])}." if names else "",
            f"Passed over {counted(self._passed_over, 'text')} in place of a number." if self._passed_over else "",
            self._added_nothing,
        )

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._visits += 1
        if self._visits % _VISITS_PER_CHECK == 0:
            self._check_time()
        result = super().visit(node, *args)
        if node["type"] in ("multi_select_list", "multi_select_dict", "function_expression"):
            self._spend(sys.getsizeof(result) if isinstance(result, str | list | dict) else 0)
        return result

    def visit_field(self, node: Any, value: Any) -> Any:
        name = node["value"]
        is_here = isinstance(value, dict) and name in value
        if value is not None:
            self._found[name] = is_here or self._found.get(name, False)
        return value[name] if is_here else None

    def visit_index(self, node: Any, value: Any) -> Any:
        """A row that has no header can be indexed as the tuple that it was."""
        is_row = self._reader.has_table and isinstance(value, dict) and "column 1" in value
        return super().visit_index(node, list(value.values()) if is_row else value)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        base = self.visit(node["children"][0], value)
        if isinstance(base, list):
            self._spend(_VALUE_BYTES * sum(len(item) if isinstance(item, list) else 1 for item in base))
        return super().visit_flatten(_applied(node, base), None)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = sides = [self.visit(child, value) for child in node["children"]]
        if isinstance(left, list | dict) and isinstance(right, list | dict):
            self.check(sides)
        elif self._reader.has_table and (type(left) in (int, float) or type(right) in (int, float)):
            # A table's types are our guess, so the model need not know them.
            sides = list(map(self._figure, sides))
        try:
            return super().visit_comparator(_applied(node, *sides), None)
        except TypeError:  # Text has no order against a number. The specification says null.
            self._pass_over(*sides)
            return None

    def visit_function_expression(self, node: Any, value: Any) -> Any:
        name, arguments = node["value"], [self.visit(child, value) for child in node["children"]]
        if name != "length":
            self.check(arguments)
        match name, arguments:
            case "join", [str(separator), list(items)] if len(separator) * len(items) > self._max_bytes:
                raise NoAnswerError(_TOO_LARGE)
            case "parse", [text]:
                return self._parse(text) if isinstance(text, str) else None
            case "to_string", [other] if not isinstance(other, str):  # The library's would escape all but ASCII.
                return json.dumps(other, ensure_ascii=False, separators=(",", ":"))
            case "sum" | "avg", [list(items)]:
                # A Decimal is text in JSON, and so is every cell of a column in which one is no number.
                arguments = [list(map(self._figure, items))]
                self._added_nothing |= not items
            case "to_number", [str(text)]:
                arguments = [self._figure(text)]
        result = self._library.call_function(name, arguments)
        if name == "to_number" and result is None:
            self._pass_over(*arguments)
        if name in ("sum", "avg") and isinstance(result, float):  # Amounts must add up as they are written.
            total = sum(Decimal(repr(number)) for number in arguments[0])
            return float(total / len(arguments[0]) if name == "avg" else total)
        return result

    def check(self, values: list[Any]) -> None:
        """Refuse values that are too large to go through."""
        if (weight := _weight(values, self._max_bytes)) > self._max_bytes:
            raise NoAnswerError(_TOO_LARGE)
        if weight > _VALUE_BYTES * _VISITS_PER_CHECK:
            self._check_time()

    def _figure(self, value: Any) -> Any:
        return self._reader.figure(value) if isinstance(value, str) else value

    def _pass_over(self, *values: Any) -> None:
        self._passed_over += any(isinstance(value, str) and not self._reader.is_missing(value) for value in values)

    def _parse(self, text: str) -> Any:
        self._check_time()
        self._spend(len(text))
        self._deadline += _PARSE_SECONDS_PER_CHAR * len(text)
        return self._reader.parse(text)

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise NoAnswerError(_TOO_LARGE)

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise NoAnswerError(_TOO_SLOW)


def _applied(node: Node, *operands: Any) -> Any:
    """`node` with operands that are already evaluated."""
    return {**node, "children": [{"type": "literal", "value": operand} for operand in operands]}


def _weight(value: Any, limit: int) -> int:
    """About the bytes that `value` would take if nothing in it were shared, counted no further than `limit`."""
    weight, pending = 0, [value]
    while pending and weight <= limit:
        value = pending.pop()
        if isinstance(value, str):
            weight += len(value)
        elif isinstance(value, int):
            weight += value.bit_length() // 3
        elif isinstance(value, list):
            weight += _VALUE_BYTES * len(value)
            pending += value
        elif isinstance(value, dict):
            weight += _VALUE_BYTES * len(value) + sum(map(len, value))
            pending += value.values()
    return weight
