"""Rows as Python writes them, which is how LangChain hands on a result that holds a date or a Decimal."""

import re
from itertools import islice
from typing import ClassVar, Self

from tidegate.tool_output._kinds.layout import MAX_RANKED_UNITS, is_rankable
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._kinds.tree import Tree
from tidegate.tool_output._output import Output

_TOP_BYTES = 2048


def _nested(depth: int) -> bytes:
    """What may stand between brackets, to some depth."""
    inner = rb"|[(\[{]%b[)\]}]" % _nested(depth - 1) if depth else b""
    return rb"(?:[^'\"()\[\]{}]++|%b%b)*+" % (_STRING, inner)


_STRING = rb"'(?:[^'\\\n]++|\\.)*+'|\"(?:[^\"\\\n]++|\\.)*+\""
_ROW = re.compile(rb"(?:[A-Za-z_][\w.]{0,60}+)?[(\[{](%b)[)\]}],?" % _nested(6))
_CELL = re.compile(
    rb"\s*+(?:(%b|\w++)(?:: |=))?((?:[^'\"()\[\]{},]++|%b|[(\[{]%b[)\]}])++)" % (_STRING, _STRING, _nested(5))
)
_FIRST_ROW = re.compile(rb"(?:\[\s*+|(?m:^))(?=(?:[A-Z][\w.]{0,60}+)?\(|\{'|\[['\d])")
_SPACE = re.compile(rb"\s*+")
_QUOTED = re.compile(rb"(?:Decimal\()?['\"](.*)['\"]\)?", re.DOTALL)
_LEAST_ROWS = 4
_TRIED_OPENINGS = 4


class Rows(Tree):
    """A list of tuples, dicts or objects, on one line or many, as `str` writes what a query returned."""

    scales: ClassVar[Scales] = {"unit": 1}

    def __init__(self, output: Output, rows: list[tuple[int, int]]) -> None:
        super().__init__(output)
        self._rows = rows

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        for opening in islice(_FIRST_ROW.finditer(data, 0, _TOP_BYTES), _TRIED_OPENINGS):
            rows: list[tuple[int, int]] = []
            position = opening.end()
            while len(rows) <= MAX_RANKED_UNITS and (row := _ROW.match(data, position)):
                rows.append(row.span())
                position = space.end() if (space := _SPACE.match(data, row.end())) else len(data)
            if _LEAST_ROWS <= len(rows) <= MAX_RANKED_UNITS and position - opening.end() > 0.75 * len(data):
                return cls(output, rows) if is_rankable(data) else None
        return None

    def read(self, data: bytes) -> None:
        above = data[: self._rows[0][0]].rstrip()
        top = self.add(0, len(above), -1, b"", b"") if above else -1
        for start, stop in self._rows:
            index = self.add(start, stop, top, b"", b"")
            for key, value in self._cells(start, stop):
                self.describe(index, key, value)
        if below := data[self._rows[-1][1] :].strip():
            start = data.index(below[:1], self._rows[-1][1])
            self.companions[0] = [self.add(start, start + len(below), -1, b"end", b"")]

    def counts_scope(self) -> str:
        return f"of all {len(self._rows)} rows"

    def _cells(self, start: int, stop: int) -> list[tuple[bytes, bytes]]:
        row = _ROW.match(self.output.cleaned, start, stop)
        cells = enumerate(_CELL.findall(row[1]) if row else [], 1)
        return [(_unquoted(key) or b"column %d" % place, _unquoted(value.strip())) for place, (key, value) in cells]


def _unquoted(value: bytes) -> bytes:
    return quoted[1] if (quoted := _QUOTED.fullmatch(value)) else value
