"""Answers a JMESPath query over JSON, JSON Lines or a table's records, with JSON that fits a page."""

import math
import re
from collections.abc import Callable
from itertools import islice, takewhile
from typing import Any, NamedTuple

from tidegate.projection._fit import fit_value
from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, Verbatim, dumps, parse
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._kinds import json_in, table_records
from tidegate.tool_output._lines import counted
from tidegate.tool_output._pages import NoAnswerError, remark, valid, within
from tidegate.tool_output._rule import Rule

MAX_QUERY_CHARS = 32_000_000

# JSON's own numbers, so 007 and +4930 stay text. Python converts no more than 4,300 digits.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(?P<real>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")
_MISSING = frozenset({"", "-", "none", "<none>", "null", "na", "n/a", "nan"})
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OUTLINE_KEYS = 40
_OUTLINE_KEY_CHARS = 60
_OUTLINE_CHARS = 800
_OUTLINE_DEPTH = 3
_LEAST_JSON_BYTES = 24
_EMPTY_JSON_BYTES = 400
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


class Answer(NamedTuple):
    """The result of a query, redacted."""

    tree: Any
    help: str
    """What the data looks like, if the result is empty."""

    def as_text(self) -> str:
        """A string as it is, and anything else as JSON with a line for each item."""
        if isinstance(self.tree, str):
            return valid(self.tree)
        return b"\n".join(map(dumps, self.tree if isinstance(self.tree, list) else [self.tree])).decode()

    def as_json(self, rule: Rule) -> str:
        """The result within the rule's ceilings. A notice of a cut goes inside it, and help goes after it."""
        advice = "Add start_line or search to read it" if isinstance(self.tree, str) else "Narrow or slice the jmespath"

        def reply(max_bytes: int) -> str:
            room = max(min(max_bytes, _EMPTY_JSON_BYTES) if self.help else max_bytes, _LEAST_JSON_BYTES)
            text = fit_value(self.tree, room, notice=f"[Cut by tidegate. {advice}.]")
            choices = [f"{text}\n[{self.help}]", text] if self.help else [text]
            return next((choice for choice in choices if utf8_size(choice) <= max_bytes), "")

        return within(reply, rule, MAX_QUERY_CHARS) or remark("Too large.", rule)


def run_query(texts: list[str], expression: str, redact: Callable[[str], str]) -> Answer:
    """The answer from the first of `texts` that is JSON or a table. Raises `NoAnswerError` if there is none."""
    from tidegate.tool_output._expressions import evaluate  # Imports jmespath.

    if len(texts[0]) > MAX_QUERY_CHARS:
        raise NoAnswerError("The output is too large for jmespath. Use search or regex.")
    reader = _Reader()
    data = next((found for found in map(reader.parse, texts) if found is not None), None)
    if data is None:
        raise NoAnswerError("The output is neither JSON nor a table small enough for jmespath. Use search or regex.")
    unit = "row" if reader.has_table else "item"

    def outline() -> str:
        shapes = (_outline(data, depth, redact) for depth in range(1, _OUTLINE_DEPTH + 1))
        fitting = list(takewhile(lambda shape: len(shape) <= _OUTLINE_CHARS, shapes))
        size = f" has {counted(len(data), unit)} and" if isinstance(data, list) else ""
        return f"The data{size} looks like {fitting[-1] if fitting else _outline(data, 1, redact)}"

    try:
        result = evaluate(expression, data, reader)
    except NoAnswerError as error:
        raise NoAnswerError(f"{error} {outline()}") from None

    tree = _mapped(result, reader.written)
    # In an array, even a lone number is JSON to the redactor, which then keeps it so.
    written = dumps([tree]).decode()
    if (redacted := redact(written)) != written:
        [tree] = parse(redacted)
    return Answer(tree, f"Nothing matched. {outline()}" if _is_empty(result) else "")


class _Reader:
    """Turns text into data to compute with, and gives a number that was only selected its spelling back."""

    def __init__(self) -> None:
        self.has_table = False
        self._spellings: dict[int, tuple[float, Verbatim]] = {}  # By identity, so each float is kept alive here.

    def parse(self, text: str) -> Any:
        if (tree := json_in(text)) is not None:
            return _mapped(tree, lambda leaf: self._number(leaf.text) if isinstance(leaf, Verbatim) else leaf)
        if (records := table_records(text)) is not None:
            self.has_table = True
            for column in {column for record in records for column in record}:
                self._make_numeric([record for record in records if column in record], column)
        return records

    def beside_a_number(self, text: str) -> Any:
        """A table's types are our guess, so the model need not know them."""
        return _number(text) if self.has_table else text

    def written(self, value: Any) -> Any:
        if id(value) in self._spellings:
            return self._spellings[id(value)][1]
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return value if isinstance(value, str | int | float) else None  # An expression such as &a has no value.

    def _number(self, text: str) -> int | float | str:
        number = _number(text)
        if isinstance(number, float) and repr(number) != text:
            self._spellings[id(number)] = number, Verbatim(text)
        return number

    def _make_numeric(self, records: list[dict[str, Any]], column: str) -> None:
        """A column of numbers becomes numbers, with null where one is missing."""
        present = {cell for cell in {record[column] for record in records} if cell.strip().lower() not in _MISSING}
        if present and all(_NUMBER.fullmatch(cell.strip()) for cell in present):
            numbers = {cell: self._number(cell.strip()) for cell in present}
            for record in records:
                record[column] = numbers.get(record[column])


def _number(text: str) -> int | float | str:
    """`text` itself if it is no number."""
    if not (spelled := _NUMBER.fullmatch(text)):
        return text
    return float(text) if spelled["real"] else int(text)


def _mapped(tree: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of `tree` with `change` applied to each key and scalar. Of a repeated key, the last value stays."""
    if not isinstance(tree, dict | list):
        return change(tree)
    if depth >= 2 * MAX_DEPTH:
        return TOO_DEEP
    if isinstance(tree, list):
        return [_mapped(item, change, depth + 1) for item in tree]
    return {change(str(key)): _mapped(item, change, depth + 1) for key, item in tree.items()}


def _is_empty(result: Any) -> bool:
    """Whether there is nothing but nulls, as when a selected field is misspelt."""
    pending = [result]
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif value is not None:
            return False
    return True


def _outline(data: Any, depth: int, redact: Callable[[str], str]) -> str:
    """Keys and types, as in `{items: [{name: string}]}`. An array is told by its first item."""
    if isinstance(data, str) and data.startswith(("{", "[")) and data.rstrip().endswith(("}", "]")):
        return "string for parse()"
    if not depth or not data or not isinstance(data, dict | list):
        return _TYPES.get(type(data), "null")
    if isinstance(data, list):
        return f"[{_outline(data[0], depth - isinstance(data[0], list), redact)}]"
    fields = []
    for key, value in islice(data.items(), _OUTLINE_KEYS):
        name = redact(key)[:_OUTLINE_KEY_CHARS]
        name = name if _PLAIN_KEY.fullmatch(name) else dumps(name).decode()
        fields.append(f"{name}: {_outline(value, depth - 1, redact)}")
    return "{" + ", ".join(fields + ["…"] * (len(data) > _OUTLINE_KEYS)) + "}"
