"""Fills a budget with the units of a text, in order of worth, and marks the gaps between them.

Text is valid UTF-8, sizes are in bytes, and a `max_lines` of 0 is no limit.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tidegate.tool_output._lines import ELLIPSIS, count_lines, ends_line, starts_line, worth_splitting

LONG_LINE_BYTES = 2000

_SMALLEST_EXCERPT = 48
_SMALLEST_MARK = 16
_SCRAP_BYTES = 160
_MOST_MISSES = 32


class Units(NamedTuple):
    """The parts of a text to choose from, in order: lines, sentences, rows or tags. They need not cover all of it."""

    data: bytes
    starts: Sequence[int]
    stops: Sequence[int]
    """Before any LF that ends the unit."""
    lines: Sequence[int]
    """The line on which each starts, from 0."""
    characters: Callable[[int], int] | None = None
    """The character at an offset, for lines that are too long for their numbers to tell a reader where to look."""

    def text(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.stops[index]]


class Rendering(NamedTuple):
    """How a kind of output is shown."""

    mark: Callable[[str], bytes]
    """Writes words of ours, such as "lines 4-9 omitted", so that they cannot be taken for the tool's."""
    excerpt: Callable[[int, int], bytes]
    """Part of a unit, within so many bytes."""
    needs: Callable[[int], Iterable[int]] = lambda _: ()
    """The units without which one would be misread, such as its headings."""
    longest: int = 0
    """If set, a longer unit is excerpted to this size, and grows again only if room is left."""
    whole: bool = False
    """Whether to excerpt only units that could never fit, and not also those that would crowd out the others."""


def select(units: Units, order: Iterable[int], room: int, max_lines: int, rendering: Rendering) -> "Selection":
    """The earliest units of `order` that fit."""
    selection = Selection(units, room, max_lines, rendering.mark)
    too_long = 2 * selection.left - room if rendering.whole else room // 2
    excerpt_bytes = max(room // 4, _SMALLEST_EXCERPT)
    excerpted: list[int] = []
    passed_over: list[int] = []
    for index in order:
        if index in selection.kept:
            continue
        context = selection.keep_all(rendering.needs(index), rendering.excerpt, excerpt_bytes)
        if context is not None and index in context:
            continue
        size = units.stops[index] - units.starts[index]
        allowed = -1 if context is None else selection.room_for(index)
        if 0 < rendering.longest < size and rendering.longest <= allowed:
            selection.keep(index, rendering.excerpt(index, rendering.longest))
            excerpted.append(index)
            continue
        if size <= allowed:
            # The last scraps of room go to context: a short line from anywhere would only be a puzzle.
            if not passed_over or allowed > min(room // 12, _SCRAP_BYTES) or (not context and selection.adjoins(index)):
                selection.keep(index, units.text(index))
                continue
        elif size > too_long and allowed >= _SMALLEST_EXCERPT:
            selection.keep(index, rendering.excerpt(index, min(allowed, excerpt_bytes)))
            excerpted.append(index)
            continue
        selection.drop(context or ())
        passed_over.append(index)
        if len(passed_over) > _MOST_MISSES:
            break

    for index in excerpted if rendering.whole else excerpted + passed_over[:1]:
        size, allowed = units.stops[index] - units.starts[index], selection.room_for(index)
        splits = allowed >= _SMALLEST_EXCERPT and worth_splitting(size, allowed, room)
        if index in selection.kept or (splits and all(each in selection.kept for each in rendering.needs(index))):
            selection.keep(index, units.text(index) if size <= allowed else rendering.excerpt(index, allowed))
    return selection


def _in_long_line(data: bytes, *offsets: int) -> bool:
    return any(data.find(b"\n", max(at - LONG_LINE_BYTES // 2, 0), at + LONG_LINE_BYTES // 2) < 0 for at in offsets)


def name_lines(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


class Selection:
    """The units chosen so far. `left` is the exact room that remains, gap marks counted."""

    def __init__(self, units: Units, room: int, max_lines: int, mark: Callable[[str], bytes]) -> None:
        self._units = units
        self._mark = mark
        self._end = len(units.starts)
        self._order = [-1, self._end]
        self._gaps: dict[tuple[int, int], tuple[bytes, int]] = {}
        self._asked, self._answer = (0, 0, 0), (0, 0)
        self._line_count = units.lines[-1] + max(count_lines(units.data[units.starts[-1] :]), 1)
        self.kept: dict[int, bytes] = {}
        self.left = room - len(self._gap(-1, self._end)[0])
        self._lines_left = max_lines or len(units.data) + 1

    def room_for(self, index: int) -> int:
        """How long the unit at `index` may be if it is to be kept. Negative when there is no room for it."""
        if index in self.kept:
            return self.left + len(self.kept[index])
        size, count = self._overhead(index)
        return self.left - size if count <= self._lines_left else -1

    def keep(self, index: int, text: bytes) -> None:
        """Show `text`, which `room_for` has allowed, for the unit at `index`."""
        if index in self.kept:
            self.left += len(self.kept[index])
        else:
            size, count = self._overhead(index)
            self.left -= size
            self._lines_left -= count
            self._order.insert(bisect_left(self._order, index), index)
        self.left -= len(text)
        self.kept[index] = text

    def keep_all(self, indexes: Iterable[int], excerpt: Callable[[int, int], bytes], most: int) -> list[int] | None:
        """Keep all of these, each within `most` bytes, and give those that are new. None if they do not fit."""
        new: list[int] = []
        for index in indexes:
            if index not in self.kept:
                text = self._units.text(index)
                if len(text) > 2 * most:
                    text = excerpt(index, most)
                if len(text) > self.room_for(index):
                    self.drop(new)
                    return None
                self.keep(index, text)
                new.append(index)
        return new

    def drop(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            del self._order[bisect_left(self._order, index)]
            size, count = self._overhead(index)
            self.left += size + len(self.kept.pop(index))
            self._lines_left += count

    def adjoins(self, index: int) -> bool:
        """Whether keeping the unit at `index` would need no further gap mark."""
        return self._overhead(index)[0] < _SMALLEST_MARK

    def render(self) -> bytes:
        """The chosen units in their own order, without a final LF. Empty if there are none."""
        pairs = zip(self._order, self._order[1:], strict=False) if self.kept else ()
        return b"".join(self._gap(above, below)[0] + self.kept.get(below, b"") for above, below in pairs)

    def _overhead(self, index: int) -> tuple[int, int]:
        """The bytes of gaps, and the lines, that keeping a unit adds. Each unit is asked about twice in a row."""
        place = bisect_left(self._order, index)
        key = self._order[place - 1], index, self._order[place]
        if key != self._asked:
            old, old_count = self._gap(key[0], key[2])
            upper, upper_count = self._gap(key[0], index)
            lower, lower_count = self._gap(index, key[2])
            count = upper_count + lower_count - old_count + self._breaks(index) + 1
            self._asked, self._answer = key, (len(upper) + len(lower) - len(old), count)
        return self._answer

    def _breaks(self, index: int) -> int:
        return self._units.data.count(b"\n", self._units.starts[index], self._units.stops[index])

    def _gap(self, above: int, below: int) -> tuple[bytes, int]:
        """What stands between two kept units, and what that adds to the count of the tool's own lines."""
        if (known := self._gaps.get((above, below))) is None:
            known = self._gaps[above, below] = self._between(above, below)
        return known

    def _between(self, above: int, below: int) -> tuple[bytes, int]:
        units, data = self._units, self._units.data
        is_first, is_last = above < 0, below == self._end
        start = 0 if is_first else units.stops[above]
        stop = len(data) - data.endswith(b"\n") if is_last else units.starts[below]
        if stop - start > 1 or (is_first and is_last):
            closed, opened = is_first or ends_line(data, start), is_last or starts_line(data, stop)
            first = 1 if is_first else units.lines[above] + self._breaks(above) + 1 + closed
            last = self._line_count if is_last else units.lines[below] + (not opened)
            if closed and opened:
                before, words, after = b"\n", name_lines(first, last), b"\n"
            elif units.characters and _in_long_line(data, start, stop):
                before, after = b"\n" if closed else b" ", b"\n" if opened else b" "
                words = f"characters {units.characters(start)}-{units.characters(stop)}"
            elif first >= last:
                before, words, after = b"\n" if closed else b" ", f"part of line {last}", b"\n" if opened else b" "
            else:
                before, after = b"\n" if closed else ELLIPSIS + b"\n", b"\n" if opened else b"\n" + ELLIPSIS
                words = name_lines(first, last)
            mark = before * (not is_first) + self._mark(f"{words} omitted") + after * (not is_last)
            # What is shorter than the mark for it may as well be shown.
            if stop - start > len(mark) or (is_first and is_last):
                return mark, 0
        return data[start:stop], data.count(b"\n", start, stop) - (not is_first and not is_last)
