"""The kind for logs, which keeps what a person diagnosing a run would want. It takes whatever no other kind does.

Of a very large text only some stretches are ranked, so that time and memory stay bounded.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from tidegate._vocabulary import FAILURE_STEMS
from tidegate.tool_output._arrays import Integers
from tidegate.tool_output._clues import NamedLines, named_lines
from tidegate.tool_output._kinds.columns import Survey
from tidegate.tool_output._kinds.layout import lines_of
from tidegate.tool_output._kinds.log import standouts
from tidegate.tool_output._kinds.log.lines import LogLines, shape
from tidegate.tool_output._kinds.log.ranking import has_trouble, rank_lines, read_lines
from tidegate.tool_output._kinds.log.signs import has_ci_times, without_ci_times
from tidegate.tool_output._kinds.ranked import is_within
from tidegate.tool_output._kinds.scoring import best_mention, mentions, units_to_keep
from tidegate.tool_output._lines import blocks, count_lines, excerpt, keep_both, keep_tail
from tidegate.tool_output._output import COUNTS, Kind, Output
from tidegate.tool_output._relevance import Matches
from tidegate.tool_output._select import LONG_LINE_BYTES, Rendering, Units, select

MAX_SCORED_BYTES = 4_000_000
MAX_SCORED_LINES = 60_000

_STRETCH = 4096
_SHAPE_BYTES = 48
_MOST_SHAPES = 100_000
_MOST_WANTED_STRETCHES = 64
_BYTES_PER_TIME = 3000
_MOST_TIMES = 8
_MARK_BYTES = 12
"""What gap marks add to a line, on average."""
_HINT_SHARE = 0.03
_SMALLEST_MARKED_PART = 32
_LEADING_LINES = 4
"""The best line and the landmarks, which go before whatever else stands out."""


class Candidates(NamedTuple):
    """The lines to choose from, which for a very large text are not all of them."""

    data: bytes
    text: list[bytes]
    starts: Integers
    stops: Integers
    numbers: Integers

    @property
    def is_whole(self) -> bool:
        return bool(self.numbers[-1] == len(self.numbers) - 1)

    def as_units(self) -> Units:
        return Units(self.data, self.starts.data, self.stops.data, self.numbers.data)


class Ranking(NamedTuple):
    units: Units
    order: Sequence[int]
    failed: bool = False
    standouts: Sequence[Sequence[int]] = ()
    """Lines that matter whether or not they explain a failure, a list for each reason."""
    named: NamedLines = NamedLines()
    """What the focus's clues find, where something failed."""
    matches: Matches | None = None
    """Where the focus's terms are, where nothing did."""
    survey: Survey | None = None


class Log(Kind):
    """Lines are kept by rank. A log in which nothing failed and little repeats keeps both ends."""

    standout_share: ClassVar[float] = 0.6
    """How much of the room each list of standouts may take."""
    standout_share_beside_failure: ClassVar[float] = 0.2

    _ranking: tuple[Ranking, list[int]] | None = None

    def changes(self, cut: str) -> set[str]:
        keeps_times = not has_ci_times(self.output) or cut.encode().startswith(self.output.cleaned.removesuffix(b"\n"))
        return super().changes(cut) if keeps_times else {*super().changes(cut), "without most times"}

    def keep(self, room: int) -> bytes:
        data, max_lines = self.output.cleaned, self.output.rule.max_lines
        if is_within(data, room, max_lines):
            return data.removesuffix(b"\n")
        ranking, held = self._ranking = self._ranking or self._rank_and_find_kept()
        counts = b""
        if ranking.survey and self.output.has_notes(room) and (found := ranking.survey.counts(room // 8)):
            counts = b"\n" + self.mark(f"{COUNTS} over all of it: {found}")
            room -= len(counts)

        if ranking.failed:
            first, share = [*held, *ranking.order[:_LEADING_LINES]], self.standout_share_beside_failure
        else:
            first, share = [*held], self.standout_share
        for lines in ranking.standouts:
            first += _within(ranking.units, lines, room * share) or lines[:1]
        first += _within(ranking.units, ranking.named.hints, room * _HINT_SHARE - _MARK_BYTES)
        kept = select(ranking.units, [*first, *ranking.order], room, max_lines, self.rendering(ranking)).render()
        return (kept or self.last_resort(ranking, room)) + counts

    def _rank_and_find_kept(self) -> tuple[Ranking, list[int]]:
        output = self.output
        is_timed = has_ci_times(output)
        lines = candidate_lines(without_ci_times(output.cleaned) if is_timed else output.cleaned, output)
        held = np.flatnonzero(units_to_keep(output.rule.keep, lines.data, lines.starts, lines.stops)).tolist()
        return self.rank(lines), held

    def rank(self, lines: Candidates) -> Ranking:
        output, units = self.output, lines.as_units()
        if not any(map(bytes.strip, lines.text)):
            return Ranking(units, ())

        log = read_lines(lines.text)
        failed = has_trouble(log)
        order = rank_lines(log) if failed or 2 * log.novel.sum() < len(log) else from_both_ends(lines)
        if failed:
            named = named_lines(output.clues, lines.data if lines.is_whole else b"\n".join(lines.text))
            matches, wanted = None, standouts.named(named, len(lines.text))
        else:
            matches = Matches(output.terms, lines.data, lines.starts, lines.stops) if output.terms.weights else None
            named, wanted = NamedLines(), standouts.relevant(matches)
        survey = standouts.survey_of_fields(lines.text)
        found = [wanted, standouts.odd(survey), standouts.unlike(log, lines.text, failed=failed)]
        if has_ci_times(output):
            count = min(1 + output.reach // _BYTES_PER_TIME, _MOST_TIMES)
            units = _with_times(lines, output.cleaned, _first_alarms(log, order, count))
        return Ranking(units, order, failed, found, named, matches, survey if lines.is_whole else None)

    def rendering(self, ranking: Ranking) -> Rendering:
        def part(index: int, max_bytes: int) -> bytes:
            mention = best_mention(ranking.units, index, ranking.matches, self.output.rule.keep)
            line = ranking.units.text(index)
            if mention < 0:
                mention = ranking.named.mention(index, line)
            if len(line) > LONG_LINE_BYTES:
                gap = self._gap_marks(ranking.units, index)
                if max_bytes >= len(gap(len(line) - 1, len(line))) + _SMALLEST_MARKED_PART:
                    return excerpt(line, max_bytes, mention, gap)
            return excerpt(line, max_bytes, mention)

        return Rendering(self.mark, part)

    def _gap_marks(self, units: Units, index: int) -> Callable[[int, int], bytes]:
        """Marks for the gaps in a long line: by characters if read-back's text has the line as it is shown."""
        line, output = units.text(index), self.output
        # Clean-up only removes, so the line starts no earlier in the original.
        at = -1 if output.in_string and self.view() else output.data.find(line, units.starts[index])
        before = at if at < 0 or output.text.isascii() else len(output.data[:at].decode())

        def gap(start: int, stop: int) -> bytes:
            first, last = (before + len(line[:offset].decode(errors="ignore")) for offset in (start, stop))
            words = f"characters {first}-{last}" if at >= 0 else f"part of line {units.lines[index] + 1}"
            return b" %b " % self.mark(f"{words} omitted") if start < stop else b""

        return gap

    def last_resort(self, ranking: Ranking, room: int) -> bytes:
        """What to show when there is no room for a line between two gap marks."""
        return (keep_tail if ranking.order else keep_both)(ranking.units.data, room, self.output.rule.max_lines)


def from_both_ends(lines: Candidates) -> list[int]:
    order: list[int] = np.argsort(np.minimum(lines.starts, lines.stops[-1] - lines.stops), kind="stable").tolist()
    return order


def _within(units: Units, lines: Sequence[int], room: float) -> Sequence[int]:
    """The first of `lines` that fit."""
    sizes = np.cumsum([units.stops[line] - units.starts[line] + _MARK_BYTES for line in lines])
    return lines[: int(sizes.searchsorted(room))]


def _first_alarms(log: LogLines, order: Sequence[int], count: int) -> list[int]:
    alarms = set(log.index[log.alarms].tolist())
    return list(islice(dict.fromkeys(filter(alarms.__contains__, order)), count)) or list(order[:1])


def _with_times(lines: Candidates, timed: bytes, indexes: list[int]) -> Units:
    """The lines as units, some of them as they stand in `timed`."""
    data, starts, stops = lines.data, lines.starts.copy(), lines.stops.copy()
    timed_starts, timed_stops = lines_of(timed)
    for index in indexes:
        line = timed[timed_starts[lines.numbers[index]] : timed_stops[lines.numbers[index]]]
        data = data[: starts[index]] + line + data[stops[index] :]
        growth = len(line) - (stops[index] - starts[index])
        starts[index + 1 :] += growth
        stops[index:] += growth
    return Units(data, starts.data, stops.data, lines.numbers.data)


# Very large logs


def candidate_lines(data: bytes, output: Output) -> Candidates:
    """All lines of `data`, or past the limits its two ends and the stretches with something wanted or a new failure.

    The limits rise to what is needed to fill the budget.
    """
    total = count_lines(data)
    most_bytes = max(MAX_SCORED_BYTES, 2 * output.reach)
    most_lines = max(MAX_SCORED_LINES, 2 * output.rule.max_lines, 2 * output.reach * total // len(data))
    if len(data) <= most_bytes and total <= most_lines:
        return Candidates(data, data.split(b"\n")[:total], *lines_of(data), np.arange(total))

    stretches = list(blocks(data, _STRETCH))
    counts = [data.count(b"\n", start, stop - 1) + 1 for start, stop in stretches]
    chosen: set[int] = set()
    for index in _best_first(data, stretches, output):
        if index not in chosen:
            chosen.add(index)
            # Of a giant line, only an excerpt is ever scored.
            most_bytes -= min(stretches[index][1] - stretches[index][0], 16 * _STRETCH)
            most_lines -= counts[index]
            if most_bytes <= 0 or most_lines <= 0:
                break

    text: list[bytes] = []
    places = []
    firsts = np.cumsum([0, *counts])
    for index in sorted(chosen):
        start, stop = stretches[index]
        text += data[start:stop].split(b"\n")[: counts[index]]
        places.append([*np.add(lines_of(data[start:stop]), start), firsts[index] + np.arange(counts[index])])
    return Candidates(data, text, *np.concatenate(places, axis=1))


def _best_first(data: bytes, stretches: list[tuple[int, int]], output: Output) -> Iterator[int]:
    """Both ends, what the rule and the focus name, new failures from both ends inwards, and then the end."""
    last = len(stretches) - 1
    yield from (last, 0)
    starts, stops = np.array(stretches).T
    for start, _ in islice(mentions(output.rule.keep, data), output.reach):
        yield int(starts.searchsorted(start, "right")) - 1
    if output.terms.weights and (matches := Matches(output.terms, data, starts, stops)):
        yield from np.argsort(-matches.of_units(), kind="stable")[:_MOST_WANTED_STRETCHES].tolist()
    seen: set[bytes] = set()
    news = [index for index, (start, stop) in enumerate(stretches) if _has_new_failure(data[start:stop], seen)]
    for step in range(last + 1):
        if step < len(news):
            middle = news[step // 2 if step % 2 == 0 else -1 - step // 2]
            yield from (middle, min(middle + 1, last), max(middle - 1, 0))
        yield last - step


def _has_new_failure(stretch: bytes, seen: set[bytes]) -> bool:
    lowered = stretch.lower()
    shapes = set()
    for stem in FAILURE_STEMS:
        found = lowered.find(stem)
        while found >= 0:
            start, stop = lowered.rfind(b"\n", 0, found) + 1, lowered.find(b"\n", found) + 1 or len(lowered)
            around = lowered[max(start, found - _SHAPE_BYTES) : min(stop, found + 4 * _SHAPE_BYTES)]
            shapes.add(shape(around)[:_SHAPE_BYTES])
            found = lowered.find(stem, stop)
    if shapes <= seen:
        return False
    if len(seen) < _MOST_SHAPES:
        seen |= shapes
    return True
