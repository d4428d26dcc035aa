"""The kind for logs, which keeps what a person diagnosing a run would want.

Of a very large log only some stretches are ranked, so that time and memory stay bounded.
"""

from collections.abc import Iterator

from tidegate._vocabulary import FAILURE_STEMS
from tidegate.tool_output._kinds.output import Kind, shape
from tidegate.tool_output._select import Lines, blocks, count_lines, keep_both, keep_tail, select

MAX_SCORED_BYTES = 4_000_000
MAX_SCORED_LINES = 60_000

_STRETCH = 4096
_SHAPE_BYTES = 48
_MOST_SHAPES = 100_000


class Log(Kind):
    """Lines are kept by rank. A log in which nothing failed and little repeats keeps both ends."""

    _ranked: tuple[Lines, list[int] | None] | None = None

    def keep(self, room: int) -> bytes:
        data, max_lines = self.output.cleaned, self.output.rule.max_lines
        if self._ranked is None:
            from tidegate.tool_output._kinds.log.ranking import rank_lines  # Imports numpy.

            lines = candidate_lines(data, self.output.reach, max_lines)
            self._ranked = lines, rank_lines(lines.text)
        lines, order = self._ranked
        if order is None:
            return keep_both(data, room, max_lines)
        return select(lines, order, room, max_lines) or keep_tail(data, room, max_lines)


def candidate_lines(data: bytes, least_bytes: int, least_lines: int) -> Lines:
    """All lines of `data`, or past the limits its two ends and the stretches where a new failure appears.

    The limits rise to what the caller needs to fill its budget.
    """
    total = count_lines(data)
    most_bytes = max(MAX_SCORED_BYTES, 2 * least_bytes)
    most_lines = max(MAX_SCORED_LINES, 2 * least_lines, 2 * least_bytes * total // len(data))
    if len(data) <= most_bytes and total <= most_lines:
        return Lines(data.split(b"\n")[:total], range(total), total)

    stretches = list(blocks(data, _STRETCH))
    counts = [data.count(b"\n", start, stop - 1) + 1 for start, stop in stretches]
    chosen: set[int] = set()
    for index in _best_first(data, stretches):
        if index not in chosen:
            chosen.add(index)
            # Of a giant line, only an excerpt is ever scored.
            most_bytes -= min(stretches[index][1] - stretches[index][0], 16 * _STRETCH)
            most_lines -= counts[index]
            if most_bytes <= 0 or most_lines <= 0:
                break

    text: list[bytes] = []
    numbers: list[int] = []
    first = 0
    for index, ((start, stop), count) in enumerate(zip(stretches, counts, strict=True)):
        if index in chosen:
            text += data[start:stop].split(b"\n")[:count]
            numbers += range(first, first + count)
        first += count
    return Lines(text, numbers, total)


def _best_first(data: bytes, stretches: list[tuple[int, int]]) -> Iterator[int]:
    """Both ends, new failures from the first and the last inwards, each with its neighbours, and then the end."""
    last = len(stretches) - 1
    yield from (last, 0)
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
