"""The cut that the kinds share. A kind lays its text out, and this ranks the units, fits them and outlines the rest.

A unit's worth is its kind's prior plus its relevance to the focus, each between 0 and about 1.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from tidegate.tool_output._arrays import Integers, closeness
from tidegate.tool_output._kinds.layout import MAX_RANKED_UNITS, Layout, Title, as_units, lines_of
from tidegate.tool_output._kinds.scoring import KEPT, Scales, best_mention, relevance, smoothed, units_to_keep
from tidegate.tool_output._lines import count_lines, encode, excerpt, keep_head
from tidegate.tool_output._output import Ends, Kind
from tidegate.tool_output._relevance import Matches
from tidegate.tool_output._select import Rendering, Units, name_lines, select

_TITLE_CHARS = 60
_MARK_BYTES = 40


class Ranked(Kind):
    """A kind whose cut is its worthiest units, in their own order."""

    scales: ClassVar[Scales] = {"unit": 1}
    needs_neighbours: ClassVar[bool] = False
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

    def excerpt(self, text: bytes, max_bytes: int, mention: int, line: int) -> bytes:
        """Part of a unit that starts on `line`, around the offset `mention`. Of several lines, the first ones."""
        last = line + text.count(b"\n")
        room = max_bytes - len(self.mark(f"lines {last}-{last} omitted")) - 1
        if last == line or room < _MARK_BYTES:
            return excerpt(text, max_bytes, mention)
        head = text[: max(text.rfind(b"\n", 0, room + 1), text.find(b"\n"))]
        first = line + head.count(b"\n") + 1
        return excerpt(head, room) + b"\n" + self.mark(f"{name_lines(first, last)} omitted")

    def keep(self, room: int) -> bytes:
        layout, units, matches, order = self._ranking = self._ranking or self._rank()
        max_lines = self.output.rule.max_lines
        if is_within(layout.data, room, max_lines):
            return layout.data.removesuffix(b"\n")

        counts: list[bytes] = []
        reserve = 0
        if self.output.has_notes(room):
            # Counts give way to the best unit.
            best = [order[0], *layout.needs(order[0])]
            needed = min(
                int((layout.stops[best] - layout.starts[best] + _MARK_BYTES).sum()) + _MARK_BYTES, room * 2 // 3
            )
            counts = list(map(self.mark, self.counts(min(int(room * self.counts_share), room - needed))))
            room -= sum(map(len, counts)) + len(counts)
            reserve = len(self._outline(layout.titles, units, int(room * self.outline_share)))

        def part(index: int, max_bytes: int) -> bytes:
            mention = best_mention(units, index, matches, self.output.rule.keep)
            return self.excerpt(units.text(index), max_bytes, mention, units.lines[index] + 1)

        rendering = Rendering(self.mark, part, layout.needs, self.longest)
        selection = select(units, order.data, room - reserve - bool(reserve), max_lines, rendering)
        body = selection.render() or self._beginning(layout.data, room - reserve - bool(reserve))
        missing = [title for title in layout.titles if title.unit not in selection.kept] if reserve else []
        parts = [*counts, body] if self.counts_first else [body, *counts]
        return b"\n".join(filter(None, [*parts, self._outline(missing, units, room - len(body) - 1)]))

    def _beginning(self, data: bytes, room: int) -> bytes:
        """What to show when no unit fits with those that it needs."""
        last, max_lines = count_lines(data), self.output.rule.max_lines
        head = keep_head(data, max(room - len(self.mark(f"lines {last}-{last} omitted")) - 1, 0), max_lines)
        first = head.count(b"\n") + 2
        if (len(head) < _MARK_BYTES and not max_lines) or not head or first > last:
            return keep_head(data, room, max_lines)
        return head + b"\n" + self.mark(f"{name_lines(first, last)} omitted")

    def _rank(self) -> tuple[Layout, Units, Matches, Integers]:
        output, layout = self.output, self.lay_out()
        matches = Matches(output.terms, layout.data, layout.starts, layout.stops)
        worth = layout.prior + relevance(layout, output.terms, matches, self.scales)
        if self.needs_neighbours:
            worth = smoothed(worth, layout, output.reach)
        worth += KEPT * units_to_keep(output.rule.keep, layout.data, layout.starts, layout.stops)
        return layout, as_units(output, layout), matches, np.argsort(-worth, kind="stable")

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
    """A sort key that takes positions far apart first: 0, then by the largest power of two that divides them."""
    return -(place & -place) if place else -MAX_RANKED_UNITS


def is_within(data: bytes, room: int, max_lines: int) -> bool:
    return len(data) <= room and not 0 < max_lines < count_lines(data)


def listed(lead: str, entries: Sequence[str], max_bytes: int, rest: Callable[[int], str]) -> list[str]:
    """A line of `lead` and the first entries that fit, then `rest(how many those are)` if not all do. Or no line."""
    room = max_bytes - len(encode(lead))
    sizes = np.cumsum([len(encode(entry)) + 2 for entry in entries[: max(room, 0)]])
    if sizes.searchsorted(room, "right") == len(entries):
        return [lead + ", ".join(entries)] if entries else []
    shown = int(sizes.searchsorted(room - len(rest(0)) - 2, "right"))
    return [lead + ", ".join([*entries[:shown], rest(shown)])] if shown else []


class MarkedEnds(Ranked, Ends):
    """Any output under `head`, `tail` or `head_tail` when the rule also names what to keep."""

    scales: ClassVar[Scales] = {}

    def lay_out(self) -> Layout:
        data = self.output.data
        starts, stops = lines_of(data)
        to_end = len(data) - stops
        distances = {"head": starts, "tail": to_end, "head_tail": np.minimum(starts, to_end)}
        return Layout(data, starts, stops, closeness(distances[self.output.rule.truncation], 1))
