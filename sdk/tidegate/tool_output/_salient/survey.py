"""Narrows a very large log to the stretches worth scoring, so that time and memory stay bounded."""

from collections.abc import Iterator

from tidegate.tool_output._salient.selection import Lines
from tidegate.tool_output._salient.shape import shape
from tidegate.tool_output._utf8 import blocks, count_lines

MAX_SCORED_BYTES = 4_000_000
MAX_SCORED_LINES = 60_000

_STRETCH = 4096
_STEMS = (b"error", b"fail", b"fatal", b"panic", b"exception", b"traceback")
_KIND_BYTES = 48
_MOST_KINDS = 100_000


def lines_on_offer(data: bytes, least_bytes: int, least_lines: int) -> Lines:
    """All lines of `data`, or past the limits its two ends and the stretches where a new kind of failure appears.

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
    for index in _by_promise(data, stretches):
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


def _by_promise(data: bytes, stretches: list[tuple[int, int]]) -> Iterator[int]:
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
    kinds = set()
    for stem in _STEMS:
        found = lowered.find(stem)
        while found >= 0:
            start, stop = lowered.rfind(b"\n", 0, found) + 1, lowered.find(b"\n", found) + 1 or len(lowered)
            kinds.add(
                shape(lowered[max(start, found - _KIND_BYTES) : min(stop, found + 4 * _KIND_BYTES)])[:_KIND_BYTES]
            )
            found = lowered.find(stem, stop)
    if kinds <= seen:
        return False
    if len(seen) < _MOST_KINDS:
        seen |= kinds
    return True
