"""Answers a JMESPath query over JSON, JSON Lines or a table's records, with JSON that fits a page."""

import re
from collections.abc import Callable
from itertools import islice, takewhile
from typing import Any, NamedTuple

from tidegate.projection._fit import fit_value
from tidegate.projection._json import dumps, parse
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._lines import counted
from tidegate.tool_output._pages import NoAnswerError, largest_reply, remark, without_surrogates
from tidegate.tool_output._rule import Rule

MAX_QUERY_CHARS = 32_000_000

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
    """What the data looks like, if the result is empty or the query may have missed its mark."""
    caveat: str
    """Why the result may be short or wrong. No reply gives the result without it."""
    is_empty: bool

    def as_text(self) -> str:
        """A string as it is, and anything else as JSON with a line for each item."""
        if isinstance(self.tree, str):
            return without_surrogates(self.tree)
        return b"\n".join(map(dumps, self.tree if isinstance(self.tree, list) else [self.tree])).decode()

    def as_json(self, rule: Rule) -> str:
        """The result within the rule's ceilings. A notice of a cut goes inside it, and help goes after it."""
        advice = "Add start_line or search to read it" if isinstance(self.tree, str) else "Narrow or slice the jmespath"

        def reply(max_bytes: int) -> str:
            room = max_bytes - min(utf8_size(self.help) + 3 * bool(self.help), max_bytes // 2)
            room = max(min(room, _EMPTY_JSON_BYTES) if self.is_empty else room, _LEAST_JSON_BYTES)
            text = fit_value(self.tree, room, notice=f"[Cut by tidegate. {advice}.]")
            briefly = self.help.partition(" The data")[0]
            choices = [f"{text}\n[{self.help}]", f"{text}\n[{briefly}]", text] if self.help else [text]
            return next((choice for choice in choices if utf8_size(choice) <= max_bytes), "")

        return largest_reply(reply, rule, MAX_QUERY_CHARS) or remark("Too large.", rule)


def run_query(texts: list[str], expression: str, redact: Callable[[str], str]) -> Answer:
    """The answer from the first of `texts` that is JSON or a table. Raises `NoAnswerError` if there is none."""
    # These import jmespath and numpy.
    from tidegate.tool_output._expressions import evaluate
    from tidegate.tool_output._kinds import DataReader, map_leaves

    if len(texts[0]) > MAX_QUERY_CHARS:
        raise NoAnswerError("The output is too large for jmespath. Use search or regex.")
    reader = DataReader()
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
        result, warnings = evaluate(expression, data, reader)
    except NoAnswerError as error:
        raise NoAnswerError(" ".join(filter(None, [str(error), reader.caveat, outline()]))) from None

    tree = map_leaves(result, reader.written)
    # In an array, even a lone number is JSON to the redactor, which then keeps it so.
    written = dumps([tree]).decode()
    if (redacted := redact(written)) != written:
        [tree] = parse(redacted)
    is_empty = _is_empty(result)
    caveat = " ".join(filter(None, [reader.caveat, warnings.passed_over]))
    advice = "Nothing matched." if is_empty else warnings.missing_fields or "Nothing matched." * warnings.added_nothing
    return Answer(tree, advice and f"{advice} {outline()}", caveat, is_empty)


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
