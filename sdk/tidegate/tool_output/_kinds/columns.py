"""What stands out among records, and what there is to count, whether they are rows of a table or nodes of a tree.

A *column* is one field over all the records: a table's column, or every node at one path.
"""

import heapq
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np

from tidegate._vocabulary import FAILED_STATUSES, FAILED_VALUE, STATUS_KEYS
from tidegate.tool_output._arrays import Reals, closeness, log2
from tidegate.tool_output._lines import encode

_LEAST_RECORDS = 6
_FEW_VALUES = 8
_MOST_STATES = 32
_MOST_ODD_VALUES = 64
_MOST_REPEATS = 64
_VALUE_CHARS = 40
_PATH_PARTS = 3

# In bits: how much rarer than is usual for its column a value must be, and what a failure and a number add to that.
_LEAST_SURPRISE = 2.0
_FAILURE_BITS = 8.0
_MAGNITUDE_BITS = -2.0

_FAILED = re.compile(FAILED_VALUE)
_FAILED_STATUS = re.compile("|".join(FAILED_STATUSES), re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d[\d.,]{0,30}+\w{0,3}")
_FIGURE = re.compile(r"[$€£]?(-?\d{1,30}(?:,\d{3})*+(?:\.\d{1,30})?) ?[^\d\s]{0,3}")
_DIGITS = str.maketrans("123456789", "0" * 9)


class Column:
    """The values of one field, each with the unit that holds it."""

    __slots__ = ("children", "name", "parent", "units", "values")

    def __init__(self, name: str, parent: "Column | None" = None) -> None:
        self.name = name
        self.parent = parent
        self.children: dict[str, Column] = {}
        self.units = array("i")
        self.values: list[Any] = []
        """Texts, by the time that they are surveyed."""

    def path(self) -> str:
        names: list[str] = []
        column: Column | None = self
        while column is not None and len(names) < _PATH_PARTS:
            names += filter(None, [column.name[:_VALUE_CHARS]])
            column = column.parent
        return ".".join(reversed(names))


def columns_of(names: Sequence[str], units: Sequence[int], cells: list[str]) -> list[Column]:
    """The columns of a table, whose `cells` are given row after row."""
    columns, shared = list(map(Column, names)), array("i", units)
    for place, column in enumerate(columns):
        column.units, column.values = shared, cells[place :: len(columns)]
    return columns


def extremes(column: Column, count: int) -> Reals:
    """For a column of figures, a worth for each row that is among the `count` greatest or least: 1, and then less."""
    worth = np.zeros(len(column.values))
    if _FIGURE.fullmatch(column.values[len(column.values) // 2]):
        matches = filter(None, map(_FIGURE.fullmatch, dict.fromkeys(column.values)))
        figures = {figure[0]: float(figure[1].replace(",", "")) for figure in matches}
        for pick in (heapq.nsmallest, heapq.nlargest) if len(figures) > _FEW_VALUES else ():
            for rank, value in enumerate(pick(count, figures, key=figures.__getitem__)):
                worth[column.values.index(value)] = 4 / (4 + rank)
    return worth


class Survey:
    """The odd values among some columns, and the columns that have few enough values to count."""

    def __init__(self, columns: Iterable[Column], count: int) -> None:
        found: list[tuple[float, Sequence[int]]] = []
        self._countable: list[tuple[float, Column, Counter[str]]] = []
        for column in columns:
            found += _rare_fields(column)
            if len(column.values) >= _LEAST_RECORDS:
                counts = Counter(column.values)
                odd = sorted(_odd_values(column, counts), key=lambda each: -each[0])[:_FEW_VALUES]
                found += ((bits, list(compress(column.units, flags))) for bits, flags in odd)
                if 1 < len(counts) <= min(_FEW_VALUES * (1 + bool(odd)), len(column.values) // 3):
                    is_status = column.name.lower().rstrip("s").endswith(tuple(key.rstrip("s") for key in STATUS_KEYS))
                    self._countable.append((max((bits for bits, _ in odd), default=0) + 4 * is_status, column, counts))

        self.oddness: Reals = np.zeros(count)
        """For each unit, a prior: above 1 for the oddest few, then fading, and 0 for what is usual."""
        found.sort(key=lambda each: -each[0])
        for rank, (bits, units) in enumerate(found[:_MOST_ODD_VALUES]):
            own = np.array(units[:_MOST_REPEATS])
            is_failure = bits >= _FAILURE_BITS + _LEAST_SURPRISE
            worth = (
                (1.5 if is_failure else 0.6) * 4 / (4 + rank) * closeness(np.arange(len(own)), 8 if is_failure else 3)
            )
            self.oddness[own] = np.maximum(self.oddness[own], worth)

    def counts(self, max_bytes: int) -> str:
        """The counts that fit, for the most telling columns first."""
        parts = []
        for _, column, counts in sorted(self._countable, key=lambda each: -each[0]):
            if all(len(value) <= _VALUE_CHARS and value.isprintable() for value in counts):
                values = ", ".join(f"{value or '(empty)'} ×{count}" for value, count in counts.most_common())
                part = f"{' '.join(column.path().split()) or 'items'}: {values}"
                if len(encode(part)) + 2 <= max_bytes:
                    parts.append(part)
                    max_bytes -= len(encode(part)) + 2
        return "; ".join(parts)


def _odd_values(column: Column, counts: Counter[str]) -> Iterator[tuple[float, Iterator[bool]]]:
    """The surprise of each odd value, and where it stands."""
    values = column.values
    if len(counts) > _FEW_VALUES and _NUMBER.fullmatch(values[len(values) // 2]):
        # Among measurements, what is odd is another magnitude or sign, or something that is no number.
        magnitudes = {value: value.partition(".")[0].translate(_DIGITS) for value in counts}
        sizes = Counter(map(magnitudes.__getitem__, values))
        usual = sizes.most_common(1)[0][0]
        for size, bits in _surprises(sizes):
            if size.strip("0") or not size or len(size) > len(usual) + 1:
                yield bits + _MAGNITUDE_BITS, map(size.__eq__, map(magnitudes.__getitem__, values))
    surprises = dict(_surprises(counts))
    # Among free text and ids, only a value that is nothing but a failure's word counts.
    reports = _FAILED.search if len(counts) <= _MOST_STATES else _FAILED_STATUS.fullmatch
    for value in filter(reports, counts):
        if 2 * counts[value] <= len(values):
            surprises[value] = surprises.get(value, _LEAST_SURPRISE) + _FAILURE_BITS
    for value, bits in surprises.items():
        yield bits, map(value.__eq__, values)


def _surprises(counts: Counter[str]) -> Iterator[tuple[str, float]]:
    """The values whose information is well above twice their column's entropy. A column of ids has none."""
    sizes = np.fromiter(counts.values(), np.intp, len(counts))
    if 4 * sizes.min() > sizes.max():
        return
    information = log2(np.array(sizes.sum())) - log2(sizes)
    bits = (information - 2 * (information * sizes).sum() / sizes.sum()).clip(max=_FAILURE_BITS)
    yield from compress(zip(counts, bits.tolist(), strict=True), (bits >= _LEAST_SURPRISE).tolist())


def _rare_fields(column: Column) -> Iterator[tuple[float, Sequence[int]]]:
    """Fields that few of a column's nodes have, such as a test's `failure`. The more such fields, the less odd each."""
    if len(column.units) >= _LEAST_RECORDS:
        rare = [child for child in column.children.values() if 4 * len(child.units) <= len(column.units)]
        for child in rare:
            bits = min(float(log2(np.array(len(column.units) / len(child.units) / len(rare) ** 2))), _FAILURE_BITS)
            if _FAILED.search(child.name, 0, 80):
                yield max(bits, _LEAST_SURPRISE) + _FAILURE_BITS, child.units
            elif bits >= _LEAST_SURPRISE:
                yield bits, child.units
