"""Reads a text as data to query: JSON, a value as Python writes it, or tables. It notes what it could not read."""

import ast
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any

from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, Verbatim, parse
from tidegate.tool_output._kinds.json import Json, read_json
from tidegate.tool_output._kinds.json_lines import JsonLines
from tidegate.tool_output._kinds.layout import is_rankable
from tidegate.tool_output._kinds.table import Table, find_tables
from tidegate.tool_output._lines import counted
from tidegate.tool_output._output import Output
from tidegate.tool_output._rule import Rule

# JSON's own numbers, so 007 and +4930 stay text. Python converts no more than 4,300 digits.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(?P<real>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")
# Without a sign or a point, 1,200 may be a decimal. kubectl writes restarts as "5 (2m ago)".
_FIGURE = re.compile(r"(-?)(?:[$£]|€?(?=[\d,]*\.|\d*+(?: |$)))(\d{1,3}(?:,\d{3})++|\d++)(\.\d++)?(?: \([^()]*\))?")
_MISSING = frozenset({"", "-", "none", "<none>", "null", "na", "n/a", "nan"})
_BETWEEN_VALUES = re.compile(r"(?<=\n[\]}])\s*\n(?=[\[{])")


class Reader:
    """Turns text into data to compute with, and gives a number that was only selected its spelling back."""

    def __init__(self) -> None:
        self.has_table = False
        self.caveat = ""
        """What the data lacks of the text, so that a sum or a count may be short."""
        self._spellings: dict[int, tuple[float, Verbatim]] = {}  # By identity, so each float is kept alive here.

    def parse(self, text: str) -> Any:
        """The data in `text`, or None."""
        output = Output(text, Rule())
        if (tree := self._json(output)) is not None:
            return mapped(tree, self._computable)
        if not is_rankable(output.cleaned):
            return None
        data = self._python(text := output.cleaned.decode()) or self._tables(text.split("\n"))
        self.has_table |= bool(data)
        return data or None

    def figure(self, text: str) -> Any:
        """The number that a text such as `1.10` or `$1,200` stands for, or else the text."""
        found = _FIGURE.fullmatch(text)
        return _number("".join(found.groups("")).replace(",", "") if found else text, text)

    def is_missing(self, text: str) -> bool:
        return text.strip().lower() in _MISSING

    def written(self, value: Any) -> Any:
        if id(value) in self._spellings:
            return self._spellings[id(value)][1]
        if isinstance(value, float) and not math.isfinite(value):
            return str(value)
        return value if isinstance(value, str | int | float) else None  # An expression such as &a has no value.

    def _json(self, output: Output) -> Any:
        if found := Json.recognise(output):
            return found.tree
        if JsonLines.recognise(output):
            lines = {number: line for number, line in enumerate(output.cleaned.split(b"\n")) if line.strip()}
            records = {number: read_json(line) for number, line in lines.items()}
            self._note_unread([number for number in lines if records[number] is None and b'"' in lines[number]])
            return [record for record in records.values() if record is not None]
        # `jq` prints one indented value after another.
        joined, joints = _BETWEEN_VALUES.subn(",", output.cleaned.decode())
        with suppress(ValueError):
            return parse(f"[{joined}]") if joints else None
        return None

    def _python(self, text: str) -> Any:
        if (found := _python_value(text)) is None:
            return None
        tree, end = found
        if any(sign in text[end:] for sign in ",'"):
            line = text.count("\n", 0, len(text) - len(text[end:].lstrip())) + 1
            self.caveat = f"The text after the last record, from line {line} on, could not be read."
        if isinstance(tree, list) and all(isinstance(row, list) for row in tree):
            tree = [{f"column {place}": cell for place, cell in enumerate(row, 1)} for row in tree]
        data = mapped(tree, self._computable)
        if isinstance(data, list) and all(isinstance(row, dict) for row in data):
            self._make_numeric(data)
        return data

    def _tables(self, lines: list[str]) -> list[dict[str, Any]]:
        numbers, tables = _tables_in(lines)
        self._note_unread(sorted(set(_doubtful_lines(lines, numbers, tables))))
        records: list[dict[str, Any]] = []
        names: list[str] = []
        for table in tables:
            # Rows of numbers after a break go on under the header above.
            names = names if not table.header_lines and len(names) == len(table.names) else table.names
            rows = zip(table.rows, table._replace(names=names).records(), strict=True)
            header = lines[numbers[table.top]] if table.header_lines else None
            records += ({k: v.strip() for k, v in row.items()} for line, row in rows if lines[numbers[line]] != header)
        self._make_numeric(records)
        return records

    def _note_unread(self, lines: list[int]) -> None:
        if lines:
            self.caveat = (
                f"{counted(len(lines), 'line')} could not be read as whole records: the first is line {lines[0] + 1}."
            )

    def _computable(self, leaf: Any) -> Any:
        if not isinstance(leaf, Verbatim):
            return leaf
        number = _number(leaf.text, leaf.text)
        if isinstance(number, float) and repr(number) != leaf.text:
            self._spellings[id(number)] = number, leaf
        return number

    def _make_numeric(self, records: list[dict[str, Any]]) -> None:
        """A column of text that spells numbers becomes numbers, with null where one is missing."""
        columns: dict[str, list[dict[str, Any]]] = {}
        for record in records:
            for name in record:
                if isinstance(record[name], str):
                    columns.setdefault(name, []).append(record)
        for name, holders in columns.items():
            present = [cell for cell in {record[name] for record in holders} if not self.is_missing(cell)]
            if present and all(map(_NUMBER.fullmatch, present)):
                numbers = {cell: self._computable(Verbatim(cell)) for cell in present}
                for record in holders:
                    record[name] = numbers.get(record[name])


def mapped(tree: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of `tree` with `change` applied to each key and scalar. Of a repeated key, the last value stays."""
    if not isinstance(tree, dict | list):
        return change(tree)
    if depth >= 2 * MAX_DEPTH:
        return TOO_DEEP
    if isinstance(tree, list):
        return [mapped(item, change, depth + 1) for item in tree]
    return {change(str(key)): mapped(item, change, depth + 1) for key, item in tree.items()}


def _number(text: str, otherwise: str) -> int | float | str:
    if not (spelled := _NUMBER.fullmatch(text)):
        return otherwise
    return float(text) if spelled["real"] else int(text)


# Tables

_FOOTER_LINES = 3
_NO_DATA = re.compile(r"[-=+|:,;\s─-╿]*|(?i:\W*+(?:grand |sub)?totals?\b.*)")
"""A border, a spacer or a row of totals."""


def _tables_in(lines: list[str]) -> tuple[list[int], list[Table]]:
    """The places of the lines that were read, and the tables among those lines."""
    numbers = list(range(len(lines)))
    tables = find_tables(lines)
    # Blank lines, comments or warnings end a table that has no rule. One blank line in their place does not.
    if tables and tables[0].header_lines == 1 and len(lines) - tables[0].stop > _FOOTER_LINES:
        sign, stop = _separator(lines[tables[0].top]), tables[0].stop
        numbers, blanked, in_quotes = numbers[:stop], lines[:stop], False
        for number, line in enumerate(lines[stop:], stop):
            is_stray = not in_quotes and sign not in line.strip() and '"' not in line
            in_quotes ^= line.count('"') % 2 == 1
            if not is_stray or blanked[-1]:
                numbers.append(number)
                blanked.append("" if is_stray else line)
        if blanked != lines:
            tables = find_tables(blanked)
    if 2 * sum(table.stop - table.top for table in tables) < len(numbers):
        return list(range(len(lines))), find_tables(lines, ruled_only=True)
    return numbers, tables


def _separator(header: str) -> str:
    return next((sign for sign in ("|", "│", "┃", "\t", ",", ";", "  ") if sign in header.strip()), " ")


def _doubtful_lines(lines: list[str], numbers: list[int], tables: list[Table]) -> Iterator[int]:
    """Lines that look like rows and are in no table, and rows with more or fewer cells than their header."""
    read: set[int] = set()
    signs: set[str] = set()
    for table in tables:
        header = lines[numbers[table.top]]
        signs.add(sign := _separator(header))
        read.update(numbers[line] for line in (table.top, *table.rows, *table.continued))
        for number in (numbers[line] for line in table.rows) if sign.strip(" ") else ():
            row = lines[number].replace("\\|", "")
            if '"' not in row + header and header.count(sign) != row.count(sign) > 0:
                yield number
    top = numbers[tables[0].top] if tables else len(lines)
    for number, line in enumerate(lines if tables else ()):
        # Above the first header, only a line with as many cells is more than a title.
        least = 1 if number > top else min(lines[top].count(_separator(lines[top])), len(tables[0].names) - 1)
        if number not in read and any(line.strip().count(s) >= least for s in signs) and not _NO_DATA.fullmatch(line):
            yield number


# Values as Python writes them, which is how LangChain hands on a result that holds a date or a Decimal

_PREAMBLE_CHARS = 2048
_TRIED_OPENINGS = 4
_KEY_CHARS = 200
_OPENING = re.compile(r"(?:^|(?<=>)|(?<=: ))(?=(?:[A-Z][\w.]{0,60}+)?\(|\{'|\[\s*+(?:['\d(\[{]|[\w.]++\())", re.M)
_STRING = re.compile(r"""b?(?:'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")""")
_TOKEN = re.compile(
    r"""[\s,]*+(?:(?P<call>[\w.]*+[(\[{])|(?P<close>[)\]}])|(?P<key>[:=])|"""
    rf"(?P<text>{_STRING.pattern}(?:\s++{_STRING.pattern})*+)|"  # `pprint` breaks a long string into several.
    r"""(?P<word><(?:[^<>\n]++|<[^<>\n]*+>)*+>|[\w.+-]++))"""
)
_CONSTANTS = {"True": True, "False": False, "None": None}
_ZONES = dict.fromkeys((" datetime.timezone.utc", " tzutc()", " UTC"), "+00:00")
_KEY = object()


def _python_value(text: str) -> tuple[Any, int] | None:
    """The value that most of `text` spells, or a list if there are several, and where it ends.

    Python's own parser would take a hundred times the text's size, and refuses an object's `<…>`.
    """
    for opening in islice(_OPENING.finditer(text, 0, _PREAMBLE_CHARS), _TRIED_OPENINGS):
        with suppress(ValueError):
            values, end = _values_from(text, opening.end())
            if 2 * (end - opening.end()) > len(text):
                return values[0] if len(values) == 1 else values, end
    return None


def _values_from(text: str, position: int) -> tuple[list[Any], int]:
    """The whole values that follow one another from `position`, and where the last ends."""
    items: list[Any] = []
    outer: list[tuple[str, list[Any]]] = []
    end = position
    while (token := _TOKEN.match(text, position)) and (outer or token["call"]):
        position = token.end()
        if token["call"]:
            outer.append((token["call"], items))
            items = []
        elif token["close"]:
            (call, items), inner = outer.pop(), items
            items.append(_built(call, inner))
            end = end if outer else position
        else:
            items.append(_KEY if token["key"] else _scalar(token))
    return outer[0][1] if outer else items, end


def _scalar(token: re.Match[str]) -> Any:
    if word := token["word"]:
        return Verbatim(word) if _NUMBER.fullmatch(word) else _CONSTANTS.get(word, word)
    return "".join(map(_unquoted, _STRING.findall(token["text"])))


def _unquoted(string: str) -> str:
    string = string.removeprefix("b")
    with suppress(SyntaxError, ValueError):
        if "\\" in string:
            return str(ast.literal_eval(string))
    return string[1:-1]


def _built(call: str, items: list[Any]) -> Any:
    """What stands between brackets, as JSON would hold it. `call` is the opening bracket with any name before it."""
    if call in ("datetime.date(", "datetime.datetime("):
        with suppress(TypeError, ValueError, OverflowError):
            numbers: list[Any] = [int(item.text) for item in items if isinstance(item, Verbatim)][:7]
            if call == "datetime.date(":
                return date(*numbers).isoformat()
            zone = f" {items[-1]}" if _KEY in items and isinstance(items[-1], str) else ""
            return datetime(*numbers).isoformat() + _ZONES.get(zone, zone)  # noqa: DTZ001
    if not items:
        return {} if call == "{" else [] if len(call) == 1 else f"{call})"
    if len(items) % 3 == 0 and all((item is _KEY) == (place % 3 == 1) for place, item in enumerate(items)):
        keys = (key if isinstance(key, str) else str(mapped(key, _spelled))[:_KEY_CHARS] for key in items[::3])
        return dict(zip(keys, items[2::3], strict=True))
    if len(call) == 1 and _KEY in items:
        raise ValueError("The keys and values do not pair up.")
    if len(call) > 1 and len(items) == 1 and items[0] is not _KEY:
        [only] = items
        return Verbatim(only) if call == "Decimal(" and isinstance(only, str) and _NUMBER.fullmatch(only) else only
    return [item for item in items if item is not _KEY]


def _spelled(leaf: Any) -> Any:
    return leaf.text if isinstance(leaf, Verbatim) else leaf
