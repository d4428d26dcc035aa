"""Which values of a JSON tree stand out, by being odd among their like or by matching the focus."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any, ClassVar

import numpy as np

from tidegate.projection._fit import is_collection, reserve
from tidegate.projection._json import MAX_DEPTH, dumps
from tidegate.tool_output._arrays import Integers
from tidegate.tool_output._kinds.columns import Nodes
from tidegate.tool_output._kinds.layout import MAX_RANKED_UNITS, Layout
from tidegate.tool_output._kinds.scoring import KEPT, Scales, holds, relevance
from tidegate.tool_output._lines import encode
from tidegate.tool_output._output import Output
from tidegate.tool_output._relevance import Matches

_LEAST_WORTH = 0.12
_RESERVED_SHARE = 0.75
_BYTES_PER_VALUE = 6
_FEW_VALUES = 20_000
_MOST_CELLS = 64
_VALUE_CHARS = 200

Path = list[tuple[Any, int, Any]]


class Values:
    """Every value in a tree as a node, whose worth is how odd it is and how well it and its record match the focus."""

    scales: ClassVar[Scales] = {"unit": 0.6, "record": 1, "outer": 0.5}

    def __init__(self, output: Output, tree: Any) -> None:
        self._nodes = Nodes()
        self._values: list[Any] = []
        self._keys: list[str | None] = []
        self._places = array("q")
        self._tree = tree
        self._text, self._stops = bytearray(), array("q")
        self._headers: list[int] = []
        self._add_members(tree, -1, 0, is_row=False)

        data, stops = bytes(self._text), np.array(self._stops)
        del self._text
        starts = np.append(0, stops[:-1] + 1)
        self.survey = self._nodes.survey()
        self.worth = self._nodes.prior(self.survey) + KEPT * holds(output.rule.keep, data, starts, stops)
        if matches := Matches(output.terms, data, starts, stops):
            self.worth += relevance(
                Layout(data, starts, stops, self.worth, blocks=self._nodes.blocks()), output.terms, matches, self.scales
            )
        self.parents: Integers = np.array(self._nodes.parents)
        self.worth[np.isin(self.parents, self._headers)] += 1

    @classmethod
    def of(cls, output: Output, tree: Any, data: bytes) -> "Values | None":
        """None where the values of `data`, which spells `tree`, are too many or too small to be worth a node each."""
        count = data.count(b",") + data.count(b"[") + data.count(b"{")
        is_dear = count > min(MAX_RANKED_UNITS, max(_FEW_VALUES, len(data) // _BYTES_PER_VALUE))
        if is_dear and len(data) < 200 * count:  # Or else most of these lie in strings.
            return None
        return cls(output, tree) if tree and isinstance(tree, dict | list) else None

    def _add_members(self, container: Any, parent: int, depth: int, *, is_row: bool) -> None:
        is_list = isinstance(container, list)
        names: Iterable[str] = repeat("") if is_list or is_collection(container) else container
        if is_list and is_row and len(container) <= _MOST_CELLS:
            names = (f"column {place + 1}" for place in range(len(container)))
        members = zip(repeat(None), container) if is_list else container.items()
        for place, (name, (key, value)) in enumerate(zip(names, members, strict=False)):
            holds_others = isinstance(value, dict | list)
            text = "" if holds_others else value if isinstance(value, str) else dumps(value).decode()
            index = self._nodes.add(parent, name, text[:_VALUE_CHARS])
            self._values.append(value)
            self._keys.append(key)
            self._places.append(place)
            self._text += encode(f"{key}: {text}\n" if key else f"{text}\n")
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

    def reserved(self, max_bytes: int, top: int = -1, stop: int | None = None) -> dict[int, dict[int, int]]:
        """Room for what stands out in the whole tree, or in the node `top`, whose own nodes end at `stop`."""
        return reserve(self._paths(self.worthy(max(top, 0), stop), top), int(max_bytes * _RESERVED_SHARE))

    def _paths(self, nodes: Iterable[int], top: int) -> Iterator[Path]:
        """The way up to `top` from each node, and then from those that name the records on the way."""
        seen: set[int] = set()
        for node in nodes:
            above = list(self._up(node, top))
            names = chain.from_iterable(self._nodes.names.get(each, ()) for each in [*above, top])
            for each in (node, *names):
                if each not in seen and each != top:
                    seen.add(each)
                    yield list(map(self._step, self._up(each, top)))

    def _step(self, node: int) -> tuple[Any, int, str | None]:
        parent = self._nodes.parents[node]
        return self._values[parent] if parent >= 0 else self._tree, self._places[node], self._keys[node]

    def value(self, node: int) -> Any:
        return self._values[node]

    def _up(self, node: int, top: int) -> Iterator[int]:
        while node > top:
            yield node
            node = self._nodes.parents[node]


def _is_header(first_row: Any) -> bool:
    """A spreadsheet's cells come as a list of rows, the first of which names the columns."""
    return isinstance(first_row, list) and all(type(cell) is str for cell in first_row)
