"""One view of arrays and objects: members by index, what they cost, and the marks that stand for missing ones."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from tidegate.projection._json import dumps

Container = dict[str, Any] | list[Any]


class Members:
    """The members of a container, of which some are chosen to stay."""

    def __init__(self, container: Container) -> None:
        self.keys = list(container) if isinstance(container, dict) else None
        self.values = list(container.values()) if isinstance(container, dict) else container
        self.frame = stub_size(container)
        """The bytes taken by everything but the chosen values: brackets, commas, keys and marks."""
        self._mark_key = _mark_key(container)
        self._missing = len(container)
        self._gaps = [(0, len(container))]

    def full_frame(self) -> int:
        """What `frame` would be with every member chosen."""
        return len(self.values) + (1 if self.keys is None else len(dumps(self.keys)))

    def cost(self, index: int) -> int:
        """What choosing a member adds to `frame`. It can be negative, when the member replaces a mark."""
        key = self._mark_key
        if self.keys is not None:
            marks = _mark_size(self._missing - 1, key) - _mark_size(self._missing, key)
            return len(dumps(self.keys[index])) + 2 + marks
        start, stop = self._gaps[self._gap_at(index)]
        return 1 + _mark_size(index - start, key) + _mark_size(stop - index - 1, key) - _mark_size(stop - start, key)

    def choose(self, index: int) -> None:
        self.frame += self.cost(index)
        self._missing -= 1
        place = self._gap_at(index)
        start, stop = self._gaps[place]
        self._gaps[place : place + 1] = [gap for gap in ((start, index), (index + 1, stop)) if gap[0] < gap[1]]

    def assemble(self, kept: Mapping[int, Any], *, mark_last: bool) -> Container:
        """The container with `kept` as its chosen values. An array marks each gap, and an object has one mark."""
        if self.keys is None or self._mark_key is None:
            items = {**kept, **{start: _mark(stop - start, None) for start, stop in self._gaps}}
            return [items[index] for index in sorted(items)]
        fields = {index: (self.keys[index], value) for index, value in kept.items()}
        if self._gaps:
            place = len(self.keys) if mark_last else self._gaps[0][0]
            fields[place] = (self._mark_key, _mark(self._missing, self._mark_key))
        return dict(fields[index] for index in sorted(fields))

    def _gap_at(self, index: int) -> int:
        return bisect_right(self._gaps, (index, len(self.values))) - 1


def stub_size(container: Container) -> int:
    """The size of the container with every member left out."""
    return max(1 + _mark_size(len(container), _mark_key(container)), 2)


def _mark_key(container: Container) -> str | None:
    if isinstance(container, list):
        return None
    key = "…"
    while key in container:
        key += "…"
    return key


def _mark(count: int, key: str | None) -> str:
    plural = "s" * (count != 1)
    return f"…{count} item{plural} omitted" if key is None else f"{count} key{plural} omitted"


def _mark_size(count: int, key: str | None) -> int:
    """With its quotes and comma, and its key if it has one."""
    if not count:
        return 0
    return len(_mark(count, key).encode()) + 3 + (0 if key is None else len(key.encode()) + 3)
