"""One view of arrays and objects: members by index, what they cost, and the marks that stand for missing ones."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from tidegate.projection._json import dumps


class Members:
    """The members of a container, of which some are chosen to stay."""

    def __init__(self, container: dict[str, Any] | list[Any]) -> None:
        self.keys = list(container) if isinstance(container, dict) else None
        self.values = list(container.values()) if isinstance(container, dict) else container
        self._mark_key = "…"
        while isinstance(container, dict) and self._mark_key in container:
            self._mark_key += "…"
        self._chosen: list[int] = []
        self.frame = 1 + self._mark_size(len(container))
        """The bytes taken by everything but the chosen values: brackets, commas, keys and marks."""

    def cost(self, index: int) -> int:
        """What choosing a member adds to `frame`. It can be negative, when the member replaces a mark."""
        if self.keys is not None:
            missing = len(self.keys) - len(self._chosen)
            return len(dumps(self.keys[index])) + 2 + self._mark_size(missing - 1) - self._mark_size(missing)
        place = bisect_left(self._chosen, index)
        start = self._chosen[place - 1] + 1 if place else 0
        stop = self._chosen[place] if place < len(self._chosen) else len(self.values)
        return 1 + self._mark_size(index - start) + self._mark_size(stop - index - 1) - self._mark_size(stop - start)

    def choose(self, index: int) -> None:
        self.frame += self.cost(index)
        self._chosen.insert(bisect_left(self._chosen, index), index)

    def assemble(self, kept: Mapping[int, Any]) -> dict[str, Any] | list[Any]:
        """The container with `kept` as its chosen values. An array marks each gap, and an object its first."""
        items: list[Any] = []
        fields: dict[str, Any] = {}
        expected = 0
        for index in [*self._chosen, len(self.values)]:
            if index > expected:
                items.append(self._mark(index - expected))
                fields.setdefault(self._mark_key, self._mark(len(self.values) - len(kept)))
            if index in kept and self.keys is not None:
                fields[self.keys[index]] = kept[index]
            elif index in kept:
                items.append(kept[index])
            expected = index + 1
        return items if self.keys is None else fields

    def _mark(self, count: int) -> str:
        plural = "s" * (count != 1)
        return f"…{count} item{plural} omitted" if self.keys is None else f"{count} key{plural} omitted"

    def _mark_size(self, count: int) -> int:
        if not count:
            return 0
        size = len(self._mark(count).encode()) + 3
        return size if self.keys is None else size + len(self._mark_key.encode()) + 3


def stub_size(container: dict[str, Any] | list[Any]) -> int:
    """The size of the container with every member left out."""
    return Members(container).frame
