"""Reads a text as data to query: JSON, a value as Python writes it, or tables. It notes what it could not read.

A table loses its blank lines, warnings, repeated headers, footer and `Total` row. The cells of a tuple are named
"column 1" and so on. A column that holds `007`, `$5` or `1,200` stays text. Integers of up to 4,000 digits are exact.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tidegate.projection._json import Verbatim, parse
from tidegate.tool_output._kinds.json import Json, read_json
from tidegate.tool_output._kinds.json_lines import JsonLines
from tidegate.tool_output._kinds.layout import is_rankable
from tidegate.tool_output._kinds.literals import NUMBER, map_leaves, python_value
from tidegate.tool_output._kinds.quoted import Quoted
from tidegate.tool_output._kinds.table import Table, find_tables
from tidegate.tool_output._lines import counted
from tidegate.tool_output._output import Output
from tidegate.tool_output._rule import Rule

# Without a sign or a point, 1,200 may be a decimal. kubectl writes restarts as "5 (2m ago)".
_FIGURE = re.compile(r"(-?)(?:[$£]|€?(?=[\d,]*\.|\d*+(?: |$)))(\d{1,3}(?:,\d{3})++|\d++)(\.\d++)?(?: \([^()]*\))?")
_MISSING = frozenset({"", "-", "none", "<none>", "null", "na", "n/a", "nan"})
_BETWEEN_VALUES = re.compile(r"(?<=\n[\]}])\s*\n(?=[\[{])")


class DataReader:
    """Turns text into data to compute with, and remembers how each number was spelled, to write it back so."""

    def __init__(self) -> None:
        self.has_table = False
        self.caveat = ""
        """What the data lacks of the text, so that a sum or a count may be short."""
        self._spellings: dict[int, tuple[float, Verbatim]] = {}  # By identity, so each float is kept alive here.

    def parse(self, text: str) -> Any:
        """The data in `text`, or None."""
        output = Output(text, Rule())
        if quoted := Quoted.recognise(output):
            output = quoted.output
        if (tree := self._json(output)) is not None:
            return map_leaves(tree, self._computable)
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
        """A scalar of a query's result as it is written in the reply."""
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
        if (found := python_value(text)) is None:
            return None
        tree, end = found
        if any(sign in text[end:] for sign in ",'"):
            line = text.count("\n", 0, len(text) - len(text[end:].lstrip())) + 1
            self.caveat = f"The text after the last record, from line {line} on, could not be read."
        if isinstance(tree, list) and all(isinstance(row, list) for row in tree):
            tree = [{f"column {place}": cell for place, cell in enumerate(row, 1)} for row in tree]
        data = map_leaves(tree, self._computable)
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
            if present and all(map(NUMBER.fullmatch, present)):
                numbers = {cell: self._computable(Verbatim(cell)) for cell in present}
                for record in holders:
                    record[name] = numbers.get(record[name])


def _number(text: str, otherwise: str) -> int | float | str:
    if not (spelled := NUMBER.fullmatch(text)):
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
