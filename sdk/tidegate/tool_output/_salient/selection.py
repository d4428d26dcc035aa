"""Fills a budget with lines in order of priority, and marks the gaps between them."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from tidegate.tool_output._ends import worth_splitting

_MOST_MISSES = 64
_SCRAP_BYTES = 160
_SMALLEST_EXCERPT = 48


@dataclass(frozen=True)
class Lines:
    """The lines on offer, which for a very large text are not all of them."""

    text: Sequence[bytes]
    numbers: Sequence[int]
    """The place of each in the whole text, from 0."""
    total: int
    """The lines in the whole text."""


class Selection:
    """The lines chosen so far. `left` is the exact room that remains, gap markers counted."""

    def __init__(self, lines: Lines, room: int, max_lines: int, marker: Callable[[int], bytes]) -> None:
        self._lines = lines
        self._marker = cache(marker)
        self._order = [-1, len(lines.text)]
        self.kept: dict[int, bytes] = {}
        self._gaps: dict[tuple[int, int], tuple[int, int]] = {}
        self.left = room + 1 - self._gap(-1, len(lines.text))[0]
        self._lines_left = max_lines or lines.total

    def room_for(self, index: int) -> int:
        """How long the line at `index` may be if it is to be kept. Negative when there is no room for it."""
        if index in self.kept:
            return self.left + len(self.kept[index])
        size, count = self._overhead(index)
        return self.left - size if count <= self._lines_left else -1

    def keep(self, index: int, text: bytes) -> None:
        """Show `text`, which `room_for` has allowed, for the line at `index`."""
        if index in self.kept:
            self.left += len(self.kept[index])
        else:
            size, count = self._overhead(index)
            self.left -= size
            self._lines_left -= count
            self._order.insert(bisect_left(self._order, index), index)
        self.left -= len(text)
        self.kept[index] = text

    def adjoins(self, index: int) -> bool:
        return any(index + step in self.kept for step in (-2, -1, 1, 2))

    def render(self) -> bytes:
        parts: list[bytes] = []
        for above, below in zip(self._order, self._order[1:], strict=False):
            parts += self._between(above, below)[0]
            if below in self.kept:
                parts.append(self.kept[below])
        return b"\n".join(parts)

    def _overhead(self, index: int) -> tuple[int, int]:
        place = bisect_left(self._order, index)
        above, below = self._order[place - 1 : place + 1]
        old, old_count = self._gap(above, below)
        upper, upper_count = self._gap(above, index)
        lower, lower_count = self._gap(index, below)
        return upper + lower - old + 1, upper_count + lower_count - old_count + 1

    def _gap(self, above: int, below: int) -> tuple[int, int]:
        """The bytes and the lines that `_between` takes."""
        known = self._gaps.get((above, below))
        if known is None:
            parts, count = self._between(above, below)
            known = self._gaps[above, below] = _size(parts) if parts else 0, count
        return known

    def _between(self, above: int, below: int) -> tuple[Sequence[bytes], int]:
        """What stands between two kept lines, and how many of the tool's own lines that is."""
        lines = self._lines
        first = lines.numbers[above] + 1 if above >= 0 else 0
        missing = (lines.numbers[below] if below < len(lines.text) else lines.total) - first
        if not missing:
            return (), 0
        marker = self._marker(missing)
        if missing == below - above - 1 <= len(marker):
            hidden = lines.text[above + 1 : below]
            # Lines that are shorter than the marker for them may as well be shown.
            if _size(hidden) <= len(marker) + 1 and missing < lines.total:
                return hidden, missing
        return (marker,), 0


def select(
    lines: Lines,
    order: Iterable[int],
    room: int,
    max_lines: int,
    *,
    marker: Callable[[int], bytes],
    excerpt: Callable[[bytes, int], bytes],
    whole: bool = False,
) -> bytes:
    """The earliest lines of `order` that fit, in their own order. Empty when there is no room for any.

    `excerpt` gives part of a line within so many bytes. It serves lines that would crowd out all the others,
    or if `whole` is set only those that could never fit.
    """
    selection = Selection(lines, room, max_lines, marker)
    too_long = selection.left - len(marker(lines.total)) if whole else room // 2
    excerpted: list[int] = []
    passed_over: list[int] = []
    for index in order:
        if index in selection.kept:
            continue
        line, allowed = lines.text[index], selection.room_for(index)
        if len(line) <= allowed:
            # The last scraps of room go to context: a short line from anywhere would only be a puzzle.
            if not passed_over or allowed > min(room // 12, _SCRAP_BYTES) or selection.adjoins(index):
                selection.keep(index, line)
                continue
        elif len(line) > too_long and allowed >= _SMALLEST_EXCERPT:
            selection.keep(index, excerpt(line, min(allowed, max(room // 4, _SMALLEST_EXCERPT))))
            excerpted.append(index)
            continue
        passed_over.append(index)
        if len(passed_over) > _MOST_MISSES:
            break

    for index in excerpted if whole else excerpted + passed_over[:1]:
        line, allowed = lines.text[index], selection.room_for(index)
        if index in selection.kept or (allowed >= _SMALLEST_EXCERPT and worth_splitting(len(line), allowed, room)):
            selection.keep(index, line if len(line) <= allowed else excerpt(line, allowed))
    return selection.render() if selection.kept else b""


def _size(parts: Sequence[bytes]) -> int:
    return sum(map(len, parts)) + len(parts)
