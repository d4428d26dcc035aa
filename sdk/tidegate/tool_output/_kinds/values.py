"""Which values of a JSON tree stand out, by being odd among their like or by matching the focus."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any, ClassVar

import numpy as np

from tidegate.projection._fit import is_collection, reserve
from tidegate.projection._json import MAX_DEPTH, dumps, most_values
from tidegate.tool_output._kinds.layout import MAX_RANKED_UNITS, Layout
from tidegate.tool_output._kinds.nodes import Nodes
from tidegate.tool_output._kinds.scoring import KEPT, Scales, relevance, units_to_keep
from tidegate.tool_output._lines import encode
from tidegate.tool_output._output import Output
from tidegate.tool_output._relevance import Matches

_LEAST_WORTH = 0.12
_PLAINLY_ODD = 0.45
_RESERVED_SHARE = 0.75
_MOST_NUMBERS = 40_000
_LEAST_COLUMN = 16
_MOST_COLUMNS = 12
_NEIGHBOUR_NODES = 18
_MOST_CELLS = 64
_VALUE_CHARS = 200
_SHORT_CHARS = 64
_JSON_SYNTAX = re.compile(r'["\\]|^[: ]')
"""A text without any of this lies within one key or value, so the fields need not be written as JSON to find it."""

Path = list[tuple[Any, int, Any]]


class Values:
    """Every value in a tree as a node, whose worth is how odd it is and how well it and its record match the focus."""

    scales: ClassVar[Scales] = {"unit": 0.6, "record": 1, "outer": 0.5}

    def __init__(self, output: Output, tree: Any) -> None:
        self._tree = tree
        self._is_brief = output.is_brief
        self._is_quoted = any(not isinstance(each, str) or _JSON_SYNTAX.search(each) for each in output.rule.keep)
        self._nodes = Nodes()
        self._places = array("i")
        """Each node's place in its container."""
        self._is_short = bytearray()
        self._headers: list[int] = []
        self._keys: dict[int, list[str]] = {}
        self._text, self._stops = bytearray(), array("q")
        """A line of text for each node, in which to look for the focus."""
        self._add_members(tree, -1, 0, is_row=False)

        self.parents = np.frombuffer(self._nodes.parents, np.intc)
        self.survey = self._nodes.survey(lambda value: _spelled(value)[:_VALUE_CHARS])
        self.worth = self._nodes.prior(self.survey)
        self.worth[np.isin(self.parents, self._headers)] += 1
        data, stops = bytes(self._text), np.frombuffer(self._stops, np.intp)
        del self._text, self._stops
        starts = np.append(0, stops[:-1] + 1)
        self.worth[units_to_keep(output.rule.keep, data, starts, stops)] += KEPT
        if output.terms.weights and (matches := Matches(output.terms, data, starts, stops)):
            layout = Layout(data, starts, stops, self.worth, blocks=self._nodes.blocks())
            relevant = relevance(layout, output.terms, matches, self.scales)
            # Where the focus finds its answer, lesser oddities would only be clutter.
            self.worth[self.worth < _PLAINLY_ODD * relevant.max()] = 0
            self.worth += relevant
        self._add_neighbours()

    def _add_neighbours(self) -> None:
        """A small record with no name, such as a spreadsheet's cell, means little without those next to it."""
        for node in self.worthy()[:_MOST_COLUMNS]:
            record = max(int(self.parents[node]), 0)
            if (
                not self._nodes.names(record)
                and np.count_nonzero(self.parents[record : record + _NEIGHBOUR_NODES] == self.parents[record]) > 4
            ):
                near = self.worth[max(record - _NEIGHBOUR_NODES, 0) : record + _NEIGHBOUR_NODES]
                np.maximum(near, min(self.worth[node], 1) / 4, out=near)

    @staticmethod
    def are_too_many(data: bytes) -> bool:
        """Whether the JSON in `data` has too many values to give each a node."""
        # Where commas and brackets are far apart, most of them lie in strings.
        return most_values(data) > max(MAX_RANKED_UNITS if b'"' in data else _MOST_NUMBERS, len(data) // 100)

    def _add_members(self, container: Any, parent: int, depth: int, *, is_row: bool) -> None:
        is_list = isinstance(container, list)
        names: Iterable[str] = repeat("") if is_list or is_collection(container) else container
        if is_list and is_row and len(container) <= _MOST_CELLS:
            names = (f"column {place + 1}" for place in range(len(container)))
        members = zip(repeat(None), container) if is_list else container.items()
        for place, (name, (key, value)) in enumerate(zip(names, members, strict=False)):
            holds_others = isinstance(value, dict | list)
            index = self._nodes.add(parent, name, "" if holds_others else value)
            self._places.append(place)
            text = "" if holds_others else _spelled(value)
            self._is_short.append(not holds_others and len(text) <= _SHORT_CHARS)
            self._text += encode(f"{key}: {text}\n" if key else f"{text}\n")
            if self._is_quoted and not holds_others:  # What a rule keeps may be written as it stands in the JSON.
                self._text += b"".join(b"%b%b%b\n" % (dumps(key or ""), colon, dumps(value)) for colon in (b": ", b":"))
            self._stops.append(len(self._text) - 1)
            if holds_others and value and depth < MAX_DEPTH // 4:
                if is_list and not place and len(container) > 2 and _is_header(value):
                    self._headers.append(index)
                self._add_members(value, index, depth + 1, is_row=is_list)

    def worthy(self, start: int = 0, stop: int | None = None) -> list[int]:
        """The nodes among these that stand out, the best first."""
        worth = self.worth[start:stop]
        best = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth >= _LEAST_WORTH)]
        found: list[int] = (start + best).tolist()
        return found

    def worthy_members(self) -> list[int]:
        """The places in the root of the members that hold those nodes."""
        members = np.flatnonzero(self.parents < 0).searchsorted(self.worthy(), "right") - 1
        return list(dict.fromkeys(members.tolist()))

    def reserved(self, max_bytes: int, top: int = -1, stop: int | None = None) -> dict[int, dict[int, int]]:
        """Room for what stands out in the whole tree, or in the node `top`, whose own nodes end at `stop`."""
        return reserve(self._paths(self.worthy(max(top, 0), stop), top), int(max_bytes * _RESERVED_SHARE))

    def _paths(self, nodes: Iterable[int], top: int) -> Iterator[Path]:
        """The way up to `top` from each node, and then from those that name the records on the way."""
        seen = {top}
        for node in nodes:
            names = map(self._nodes.names, [*self._up(node, top), *[top] * (top >= 0)])
            for each in chain([node], *names, self._fields_beside(node)):
                if each not in seen:
                    seen.add(each)
                    path = self._path(each, top)
                    yield from (path, *_beside(path))

    def _fields_beside(self, node: int) -> list[int]:
        """A brief cut has no room to spare for them, and an id alone would not say what it is the id of."""
        if not self._is_brief:
            return []
        near = range(max(node - 1, 0), min(node + 2, len(self.parents)))
        return [each for each in near if self.parents[each] == self.parents[node] and self._is_short[each]]

    def _path(self, node: int, top: int) -> Path:
        path: Path = []
        container = self._tree if top < 0 else self._tree[self._places[top]]
        for step in reversed(list(self._up(node, top))):
            place, key = self._places[step], None
            if isinstance(container, dict):
                if id(container) not in self._keys:
                    self._keys[id(container)] = list(container)
                key = self._keys[id(container)][place]
            path.append((container, place, key))
            container = container[place if key is None else key]
        return path[::-1]

    def _up(self, node: int, top: int) -> Iterator[int]:
        while node > top:
            yield node
            node = self._nodes.parents[node]


def _beside(path: Path) -> Iterator[Path]:
    """Where a table is stored by column, the same row in the other columns."""
    (column, place, key), *above = path
    if (
        above
        and len(column) >= _LEAST_COLUMN
        and isinstance(table := above[0][0], dict)
        and len(table) <= _MOST_COLUMNS
    ):
        for number, (name, other) in enumerate(table.items()):
            if (
                type(other) is type(column)
                and len(other) == len(column)
                and (key is None or list(islice(other, place, place + 1)) == [key])
            ):
                yield [(other, place, key), (table, number, name), *above[1:]]


def _is_header(first_row: Any) -> bool:
    """A spreadsheet's cells come as a list of rows, the first of which names the columns."""
    return isinstance(first_row, list) and all(type(cell) is str for cell in first_row)


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if type(value) is int else dumps(value).decode()
