"""A tree whose nodes are units: its records, what names each, and its values as columns."""

from array import array
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tidegate._vocabulary import NAMING_KEYS
from tidegate.tool_output._arrays import Integers, Reals, closeness
from tidegate.tool_output._kinds.columns import Column, Survey

_MOST_NAMES = 2
_NAME_WITHIN_NODES = 500
_FEW_FIELDS = 16


class Nodes:
    """Nodes are added in order. The items of a list have the key "", and a node that only holds others the value ""."""

    def __init__(self) -> None:
        self.parents = array("i")
        self._columns = [Column("")]
        self._column_of: list[Column] = []
        self._has_twin = bytearray()
        self._is_name = bytearray()
        self._names: dict[int, list[int]] = {}

    def add(self, parent: int, key: str, value: Any) -> int:
        """Add a node under `parent`, or at the top for -1, and give its index."""
        index = len(self.parents)
        self.parents.append(parent)
        column = self._note(self._column_of[parent] if parent >= 0 else self._columns[0], index, key, value)
        self._column_of.append(column)
        self._is_name.append(value != "" and key.lower().lstrip("_") in NAMING_KEYS)
        self._has_twin.append(len(column.units) > 1 and self.parents[column.units[-2]] == parent)
        if self._has_twin[index]:
            self._has_twin[column.units[-2]] = True
        return index

    def describe(self, index: int, key: str, value: str) -> None:
        """Give a node a value that has no unit of its own, such as an attribute."""
        self._note(self._column_of[index], index, key, value)

    def _note(self, above: Column, index: int, key: str, value: Any) -> Column:
        if (column := above.children.get(key)) is None:
            column = above.children[key] = Column(key, above)
            self._columns.append(column)
        column.units.append(index)
        column.values.append(value)
        return column

    def names(self, node: int) -> list[int]:
        """The nodes that say which record `node` is: its own fields, or those one level down like `metadata.name`."""
        if node not in self._names:
            parents, own, inner = self.parents, [], []
            for below in range(node + 1, min(node + _NAME_WITHIN_NODES, len(parents))):
                if (parent := parents[below]) < node:
                    break
                if self._is_name[below] and parent == node:
                    own.append(below)
                elif self._is_name[below] and parents[parent] == node and self._column_of[parent].name:
                    inner.append(below)
            self._names[node] = (own + inner)[:_MOST_NAMES]
        return self._names[node]

    def survey(self, spell: Callable[[Any], str] | None = None) -> Survey:
        """Find the odd values. `spell` makes text of one. The values are then freed, so call it only once."""

        def spelled() -> Iterator[Column]:
            for column in self._columns:
                column.values = list(map(spell, column.values)) if spell else column.values
                yield column
                column.values = []

        return Survey(spelled(), len(self.parents))

    def blocks(self) -> dict[str, Integers]:
        """For each node, the nearest and the outermost record that it lies in. A record is one of several alike."""
        parents = np.frombuffer(self.parents, np.intc)
        own = np.arange(len(parents), dtype=np.intc)
        has_twin, is_parent = np.frombuffer(self._has_twin, np.bool_), np.append(parents[1:] == own[:-1], False)
        is_record = has_twin & is_parent
        nearest = _roots(np.where(is_record | (parents < 0), own, parents))
        above = nearest[parents]
        outermost = _roots(np.where((parents >= 0) & is_record[above], above, own))
        # Outside any record, a node goes with its siblings.
        siblings = np.where(is_parent | has_twin | (parents < 0), own, parents)
        in_record = is_record[nearest]
        return {"record": np.where(in_record, nearest, siblings), "outer": np.where(in_record, outermost, siblings)}

    def prior(self, survey: Survey) -> Reals:
        """The odd nodes first, then their first children and their siblings. It overwrites `survey.oddness`."""
        parents, prior = np.frombuffer(self.parents, np.intc), survey.oddness
        odd = np.flatnonzero(prior)
        near = np.flatnonzero(np.isin(parents, np.append(odd, parents[odd])) & (parents >= 0))
        above = parents[near]
        of_children = np.zeros(len(prior) + 1)
        np.maximum.at(of_children, parents[odd], prior[odd])
        beside = 0.5 * of_children[above] * (np.bincount(above)[above] <= _FEW_FIELDS)
        prior[near] = np.maximum(prior[near], np.maximum(beside, 0.7 * prior[above] * closeness(near - above, 16)))
        return prior


def _roots(links: Integers) -> Integers:
    """Where following `links` from each node ends, at a node that links to itself."""
    while not np.array_equal(further := links[links], links):
        links = further
    return links
