"""The cut that the kinds share. A kind lays its text out as units, and this scores them, fits them and outlines the rest.

A unit's worth is its kind's prior plus its relevance to the focus, each between 0 and about 1.
"""

import math
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import ClassVar, NamedTuple

import numpy as np

from tidegate.tool_output._arrays import Flags, Integers, Reals, closeness
from tidegate.tool_output._focus import Terms
from tidegate.tool_output._lines import LF, count_lines, encode, excerpt, keep_both
from tidegate.tool_output._output import LEAST_ROOM_FOR_NOTES, Kind, Output
from tidegate.tool_output._relevance import Matches
from tidegate.tool_output._select import Reading, Units, select

MAX_RANKED_BYTES = 16_000_000
MAX_RANKED_UNITS = 400_000
"""Past either, a text is cut as a log, of which only some stretches are ranked."""

KEPT = 100.0
"""The worth of what the rule says to keep."""

Scales = Mapping[str | int, float]
"""How much it counts that the focus is found in the unit itself, in its title, in a named block, or within so many bytes."""

_LONG_LINE_BYTES = 2000
_TITLE_CHARS = 60
_SMALL_BLOCK_SHARE = 0.12
_BEST_BLOCK_SHARE = 0.65
_AMPLE_COVERAGE = 0.5
_DOUBT = 0.4
_HOLE_UNITS = 4
_HOLE_BYTES = 200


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
    companions: Mapping[int, Sequence[int]] = MappingProxyType({})
    """Other units that must be shown with one, such as its closing tag."""
    blocks: Mapping[str, Integers] = MappingProxyType({})
    """Ways to group the units, such as by record. The groups of "whole", but for 0, are best not split."""
    titles: Sequence[Title] = ()
    emphasis: Reals | float = 1
    """How much of its relevance each unit gets."""

    def needs(self, index: int) -> Iterator[int]:
        while index >= 0:
            yield from self.companions.get(index, ())
            index = -1 if self.parents is None else int(self.parents[index])
            if index >= 0:
                yield index


class Ranked(Kind):
    """A kind whose cut is its worthiest units, in their own order."""

    scales: ClassVar[Scales] = {"unit": 1}
    reads_on: ClassVar[bool] = False
    """Whether a unit is of little use without its neighbours."""
    longest: ClassVar[int] = 0
    """If set, longer units are shown in part."""
    counts_share: ClassVar[float] = 0.15
    counts_first: ClassVar[bool] = False
    outline_share: ClassVar[float] = 0.1

    _ranking: tuple[Layout, Units, Matches, Integers] | None = None

    @abstractmethod
    def lay_out(self) -> Layout:
        """The units, of which there must be some."""

    def counts(self, max_bytes: int) -> list[str]:
        """Exact counts of the whole text, a line each. They are asked for after `lay_out`."""
        return []

    def keep(self, room: int) -> bytes:
        if self._ranking is None:
            layout = self.lay_out()
            matches = Matches(self.output.terms, layout.data, layout.starts, layout.stops)
            relevant = relevance(layout, self.output.terms, matches, self.scales)
            worth = layout.prior + relevant
            if self.reads_on:
                worth = _in_stretches(worth, layout, self.output.reach)
            worth += KEPT * holds(self.output.rule.keep, layout.data, layout.starts, layout.stops)
            units = as_units(self.output, layout.data, layout.starts, layout.stops)
            self._ranking = layout, units, matches, np.argsort(-worth, kind="stable")
        layout, units, matches, order = self._ranking
        max_lines = self.output.rule.max_lines
        if is_within(layout.data, room, max_lines):
            return layout.data.removesuffix(b"\n")

        noted = room >= LEAST_ROOM_FOR_NOTES
        counts = [self.mark(line) for line in self.counts(int(room * self.counts_share))] if noted else []
        room -= sum(map(len, counts)) + len(counts)
        reserve = len(self._outline(layout.titles, units, int(room * self.outline_share))) if noted else 0
        reading = Reading(self.mark, excerpts(units, matches, self.output.rule.keep), layout.needs, self.longest)
        selection = select(units, order.data, room - reserve - bool(reserve), max_lines, reading)
        body = selection.render() or keep_both(layout.data, room - reserve - bool(reserve), max_lines)
        missing = [title for title in layout.titles if title.unit not in selection.kept] if reserve else []
        parts = [*counts, body] if self.counts_first else [body, *counts]
        return b"\n".join(filter(None, [*parts, self._outline(missing, units, room - len(body) - 1)]))

    def _outline(self, titles: Sequence[Title], units: Units, max_bytes: int) -> bytes:
        """As many titles as fit, the outermost first, and of one level some from all over the text."""
        if not titles:
            return b""
        lead = f"tidegate's outline of the rest, by {'the numbers shown' if titles[0].line else 'line'}: "
        room = max_bytes - len(self.mark(f"{lead}; {len(titles)} more"))
        entries: dict[int, str] = {}
        for place in sorted(range(len(titles)), key=lambda place: (titles[place].level, _spread(place))):
            title = titles[place]
            entry = f"{title.line or units.lines[title.unit] + 1} {title.text[:_TITLE_CHARS]}"
            room -= len(encode(entry)) + 2
            if room < 0:
                break
            entries[place] = entry
        more = [f"{len(titles) - len(entries)} more"] * (len(entries) < len(titles))
        return self.mark(lead + "; ".join([*map(entries.__getitem__, sorted(entries)), *more])) if entries else b""


def _spread(place: int) -> int:
    """Sorts places so that those taken first lie far apart."""
    return -(place & -place) if place else -MAX_RANKED_UNITS


def is_rankable(data: bytes) -> bool:
    return len(data) <= MAX_RANKED_UNITS or (len(data) <= MAX_RANKED_BYTES and count_lines(data) <= MAX_RANKED_UNITS)


def is_within(data: bytes, room: int, max_lines: int) -> bool:
    return len(data) <= room and not 0 < max_lines < count_lines(data)


# Scoring


def relevance(layout: Layout, terms: Terms, matches: Matches, scales: Scales) -> Reals:
    """Each unit's relevance. The best has 1, or less if the focus matches nothing well."""
    total = np.zeros(len(layout.starts))
    if not matches:
        return total
    strength = 0.0
    for scale, weight in scales.items():
        scores = scores_at(layout, terms, matches, scale)
        strength = max(strength, scores.max() / matches.of_one_rare_word())
        total += weight * scores / max(scores.max(), 1e-9)
    total *= layout.emphasis
    # In doubt, only the best matches count, and what the kind itself would show gets the rest of the room.
    trust = min(strength, 1) * min(matches.coverage() / _AMPLE_COVERAGE, 1)
    scaled: Reals = (total / max(total.max(), 1e-9) * math.sqrt(trust) - (1 - trust) * _DOUBT).clip(0)
    return scaled


def scores_at(layout: Layout, terms: Terms, matches: Matches, scale: str | int) -> Reals:
    if isinstance(scale, int):
        return matches.of_windows(scale)
    if scale in ("title", "outer titles"):
        return _scores_of_titles(layout, terms, outer=scale != "title")
    return matches.of_units() if scale == "unit" else matches.of_groups(layout.blocks[scale])


def _scores_of_titles(layout: Layout, terms: Terms, *, outer: bool) -> Reals:
    """For each unit, the score of the title that it lies under, or the best of the titles above that one."""
    if not layout.titles or layout.parents is None:
        return np.zeros(len(layout.starts))
    text = encode("".join(title.text + "\n" for title in layout.titles))
    units = [title.unit for title in layout.titles]
    own, above = np.zeros((2, len(layout.starts) + 1))
    own[units] = Matches(terms, text, *lines_of(text)).of_units()
    for unit, parent in zip(units, layout.parents[units].tolist(), strict=True):
        above[unit] = max(own[parent], above[parent]) if parent >= 0 else own[unit]
    nearest = layout.parents.copy()
    nearest[units] = units
    return (above if outer else own)[nearest]


def _in_stretches(worth: Reals, layout: Layout, reach: int) -> Reals:
    """`worth` evened out, so that what is kept reads on.

    A small block goes whole, and so does the best if it fits. A few units between two good ones go with them.
    """
    if "whole" in layout.blocks:
        blocks = layout.blocks["whole"]
        best = np.zeros(blocks.max() + 1)
        np.maximum.at(best, blocks, worth)
        sizes = np.bincount(blocks, layout.stops - layout.starts + 1)
        is_whole = (sizes <= reach * _SMALL_BLOCK_SHARE) | (
            (best == best[1:].max(initial=0)) & (sizes <= reach * _BEST_BLOCK_SHARE)
        )
        worth = np.where(is_whole[blocks] & (blocks > 0), best[blocks], worth)
    filled = worth.copy()
    for width in range(1, _HOLE_UNITS + 1):
        is_small = layout.starts[width + 1 :] - layout.stops[: -width - 1] <= _HOLE_BYTES
        edges = np.minimum(worth[: -width - 1], worth[width + 1 :]) * is_small
        for place in range(1, width + 1):
            inside = filled[place : place + len(edges)]
            np.maximum(inside, edges, out=inside)
    return filled


def from_the_top(starts: Integers, stops: Integers, reach: int, *, end: bool = True) -> Reals:
    """The prior of a text that is read from the top: its beginning, and a little of its end."""
    distance = np.minimum(starts - starts[0], 8 * (stops[-1] - starts)) if end else starts - starts[0]
    return closeness(distance, reach / 16 + 1) / 2


def holds(keep: Sequence[str | re.Pattern[str]], data: bytes, starts: Integers, stops: Integers) -> Flags:
    """The units that hold one of a rule's `keep`, or a part of it."""
    edges = np.zeros(len(starts) + 1, np.intp)
    for start, stop in mentions(keep, data):
        edges[stops.searchsorted(start, "right")] += 1
        edges[starts.searchsorted(stop)] -= 1
    flags: Flags = np.cumsum(edges[:-1]) > 0
    return flags


def mentions(keep: Sequence[str | re.Pattern[str]], data: bytes) -> Iterator[tuple[int, int]]:
    """The bytes that each match covers. `^` and `$` match at each line."""
    text = data.decode() if keep else ""
    for each in keep:
        pattern = re.compile(re.escape(each)) if isinstance(each, str) else re.compile(each.pattern, each.flags | re.M)
        offset = done = 0
        for match in filter(lambda match: match[0], pattern.finditer(text)):
            offset += len(text[done : match.start()].encode())
            done = match.start()
            yield offset, offset + len(match[0].encode())


# Units


def lines_of(data: bytes) -> tuple[Integers, Integers]:
    """The start and stop of each line."""
    stops = np.flatnonzero(np.frombuffer(data, np.uint8) == LF)
    if not data.endswith(b"\n"):
        stops = np.append(stops, len(data))
    return np.append(0, stops[:-1] + 1), stops


def as_units(output: Output, data: bytes, starts: Integers, stops: Integers) -> Units:
    breaks = lines_of(data)[1]
    has_offsets = len(data) > _LONG_LINE_BYTES * len(breaks) and data == output.data
    has_offsets &= output.outer is None or output.in_string
    lines = breaks.searchsorted(starts)
    return Units(data, starts.data, stops.data, lines.data, _characters(data) if has_offsets else None)


def _characters(data: bytes) -> Callable[[int], int]:
    continuations = np.flatnonzero(np.frombuffer(data, np.uint8) >> 6 == 2)
    return lambda offset: offset - int(continuations.searchsorted(offset))


def excerpts(
    units: Units, matches: Matches | None, keep: Sequence[str | re.Pattern[str]]
) -> Callable[[int, int], bytes]:
    """Shows part of a unit, around what it was chosen for."""

    def part(index: int, max_bytes: int) -> bytes:
        text = units.text(index)
        mention = matches.best_mention(index) - units.starts[index] if matches else -1
        return excerpt(text, max_bytes, next(mentions(keep, text), (mention,))[0])

    return part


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


def listed(lead: str, entries: Sequence[str], max_bytes: int, rest: Callable[[int], str]) -> str:
    """`lead` and the first entries that fit, then `rest(how many those are)` if not all do. "" if none fits."""
    room = max_bytes - len(encode(lead))
    sizes = np.cumsum([len(encode(entry)) + 2 for entry in entries[: max(room, 0)]])
    if sizes.searchsorted(room, "right") == len(entries):
        return lead + ", ".join(entries)
    shown = int(sizes.searchsorted(room - len(rest(0)) - 2, "right"))
    return lead + ", ".join([*entries[:shown], rest(shown)]) if shown else ""


class MarkedEnds(Ranked):
    """Any output under `head`, `tail` or `head_tail` when the rule also names what to keep."""

    scales: ClassVar[Scales] = {}

    def lay_out(self) -> Layout:
        data = self.output.data
        starts, stops = lines_of(data)
        to_end = len(data) - stops
        distance = {"head": starts, "tail": to_end, "head_tail": np.minimum(starts, to_end)}[
            self.output.rule.truncation
        ]
        return Layout(data, starts, stops, closeness(distance, 1))

    def removed(self) -> str:
        return ""

    def view(self) -> None:
        return None

    def compact(self) -> bytes:
        return b""
