"""A text as units, each with its parents and a prior worth, and what kinds share in laying one out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals, closeness
from tidegate.tool_output._lines import LF, count_lines
from tidegate.tool_output._output import Output
from tidegate.tool_output._select import LONG_LINE_BYTES, Units

MAX_RANKED_BYTES = 16_000_000
MAX_RANKED_UNITS = 400_000
"""Past either, a text is cut as a log, of which only some stretches are ranked."""


class Title(NamedTuple):
    """A heading or a definition, as an outline names it."""

    unit: int
    level: int
    text: str
    line: int = 0
    """The number that the text itself gives the line, if it does."""


class Layout(NamedTuple):
    """A text as units. Each array has an element for each."""

    data: bytes
    starts: Integers
    stops: Integers
    prior: Reals
    parents: Integers | None = None
    """The unit that must be shown with each, such as its heading, or -1."""
    companions: Callable[[int], Sequence[int] | None] = lambda _: None
    """Other units that must be shown with one, such as its closing tag."""
    blocks: Mapping[str, Integers] = MappingProxyType({})
    """Ways to group the units, such as by record. The groups of "whole", but for 0, are best not split."""
    titles: Sequence[Title] = ()
    emphasis: Reals | float = 1
    """How much of its relevance each unit gets."""

    def needs(self, index: int) -> list[int]:
        """The units that must be shown with one, and those that they need in turn."""
        found = [index]
        for unit in found:
            parent = -1 if self.parents is None else int(self.parents[unit])
            found += [each for each in (parent, *(self.companions(unit) or ())) if each >= 0 and each not in found]
        return found[1:]


def is_rankable(data: bytes) -> bool:
    return len(data) <= MAX_RANKED_UNITS or (len(data) <= MAX_RANKED_BYTES and count_lines(data) <= MAX_RANKED_UNITS)


def lines_of(data: bytes) -> tuple[Integers, Integers]:
    """The start and stop of each line."""
    stops = np.flatnonzero(np.frombuffer(data, np.uint8) == LF)
    if not data.endswith(b"\n"):
        stops = np.append(stops, len(data))
    return np.append(0, stops[:-1] + 1), stops


def as_units(output: Output, layout: Layout) -> Units:
    data, starts, stops = layout[:3]
    breaks = lines_of(data)[1]
    has_offsets = np.diff(breaks, prepend=0).max() > LONG_LINE_BYTES and data == output.data
    has_offsets &= not output.is_derived
    lines = breaks.searchsorted(starts)
    return Units(data, starts.data, stops.data, lines.data, _characters(data) if has_offsets else None)


def _characters(data: bytes) -> Callable[[int], int]:
    continuations = np.flatnonzero(np.frombuffer(data, np.uint8) >> 6 == 2)
    return lambda offset: offset - int(continuations.searchsorted(offset))


def from_the_top(starts: Integers, stops: Integers, reach: int, *, end: bool = True) -> Reals:
    """The prior of a text that is read from the top: its beginning, and a little of its end."""
    distance = np.minimum(starts - starts[0], 8 * (stops[-1] - starts)) if end else starts - starts[0]
    return closeness(distance, reach / 16 + 1) / 2


def nest(count: int, headings: Iterable[tuple[int, int]]) -> Integers:
    """The parent of each of `count` units, given the index and level of the headings among them."""
    latest = np.full(count, -1)
    above: dict[int, int] = {}
    stack = [(-1, -1)]
    for index, level in headings:
        while stack[-1][1] >= level:
            stack.pop()
        above[index], latest[index] = stack[-1][0], index
        stack.append((index, level))
    parents = np.maximum.accumulate(latest)
    parents[list(above)] = list(above.values())
    return parents
