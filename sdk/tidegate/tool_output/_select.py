"""Fills a budget with parts of a text, and marks the gaps between them. Every kind of output is cut here.

Text is valid UTF-8, sizes are in bytes, and a `max_lines` of 0 is no limit. There are three ways to choose: `select`
takes lines in order of worth, the `keep_` functions take the ends, and `excerpt` takes parts of one line.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tidegate._vocabulary import FAILURE_LABELS

_ELLIPSIS = "…".encode()
"""Stands where a line was cut inside."""
_SMALLEST_PART = 16
"""Fewer bytes of a line than this say nothing, and are not worth a marker."""
_SMALLEST_EXCERPT = 48
_THREE_PARTS_BYTES = 96
_SCRAP_BYTES = 160
_MOST_MISSES = 64
_LF = ord("\n")
_SURROGATE = re.compile("[\ud800-\udfff]")
_BLOCK = 4096


def counted(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"


def omitted(count: int, unit: str) -> str:
    return f"{counted(count, unit)} omitted"


def gap(count: int, unit: str = "line") -> bytes:
    """The marker for `count` lines or bytes left out between two kept parts."""
    return f"[{omitted(count, unit)}]".encode()


# Parts of one line


def excerpt(line: bytes, max_bytes: int) -> bytes:
    """The start and the end of `line`, and between them its first report of a failure if that would be lost."""
    if len(line) <= max_bytes:
        return line
    room = max_bytes - len(_ELLIPSIS)
    head, tail = room - room // 4, room // 4
    middle = b""
    labels = FAILURE_LABELS if room >= _THREE_PARTS_BYTES else ()
    failure = min((found for label in labels if (found := line.find(label)) >= 0), default=-1)
    if head // 2 < failure < len(line) - tail:
        head, around = room // 4, room // 2 - len(_ELLIPSIS)
        start = max(head, min(failure - around // 4, len(line) - tail - around))
        middle = line[_character_end(line, start) : character_start(line, start + around)] + _ELLIPSIS
    return line[: character_start(line, head)] + _ELLIPSIS + middle + line[_character_end(line, len(line) - tail) :]


# Lines in order of worth


class Lines(NamedTuple):
    """The lines to choose from, which for a very large text are not all of them."""

    text: Sequence[bytes]
    numbers: Sequence[int]
    """The place of each in the whole text, from 0."""
    total: int
    """The lines in the whole text."""


def select(
    lines: Lines,
    order: Iterable[int],
    room: int,
    max_lines: int,
    *,
    marker: Callable[[int], bytes] = gap,
    excerpt: Callable[[bytes, int], bytes] = excerpt,
    whole: bool = False,
) -> bytes:
    """The earliest lines of `order` that fit, in their own order. Empty when there is no room for any.

    `excerpt` gives part of a line within so many bytes. It serves lines that would crowd out all the others,
    or if `whole` is set only those that could never fit.
    """
    selection = _Selection(lines, room, max_lines, marker)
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
        if index in selection.kept or (allowed >= _SMALLEST_EXCERPT and _worth_splitting(len(line), allowed, room)):
            selection.keep(index, line if len(line) <= allowed else excerpt(line, allowed))
    return selection.render() if selection.kept else b""


class _Selection:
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
        """The bytes that stand between two kept lines, and how many of the tool's own lines they are."""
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


def _size(parts: Sequence[bytes]) -> int:
    return sum(map(len, parts)) + len(parts)


def _worth_splitting(length: int, left: int, room: int) -> bool:
    """Whether to fill the `left` bytes of `room` with part of a line: it could never fit, or much would be wasted."""
    return left >= _SMALLEST_PART and (length > room or left > max(room // 8, 128))


# The ends of a text. These read only what they keep.


def keep_head(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The leading lines that fit in `room` bytes, without a final LF."""
    mark = _ELLIPSIS if room >= _SMALLEST_PART else b""
    end = _head_end(data, room, max_lines, len(mark))
    return data[:end] + (b"" if _ends_line(data, end) else mark)


def keep_tail(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The trailing lines that fit in `room` bytes, without a final LF."""
    mark = _ELLIPSIS if room >= _SMALLEST_PART else b""
    start = _tail_start(data, room, max_lines, len(mark), 0)
    return (b"" if _starts_line(data, start) else mark) + data[start : _stop(data)]


def keep_both(data: bytes, room: int, max_lines: int = 0, *, head_share: float = 0.5) -> bytes:
    """Both ends with the gap marked. The head gets `head_share` of each limit, rounded down, and the tail the rest."""
    head_lines = int(max_lines * head_share)
    content = room - len(gap(len(data), "byte")) - 2
    if content < _SMALLEST_PART or (max_lines and not head_lines):
        return (keep_head if head_share > 0.5 else keep_tail)(data, room, max_lines)

    stop = _stop(data)
    end = _head_end(data, int(content * head_share), head_lines, 0, whole_up_to=content - _SMALLEST_PART)
    start = _tail_start(data, content - end, max_lines - head_lines, 0, end, whole_up_to=content)
    if _ends_line(data, end):
        end = max(end, _head_end(data, min(content - (stop - start), start), head_lines, 0, whole_up_to=content))
    if start - end <= _ends_line(data, end):
        return data[:stop]
    if _ends_line(data, end) and _starts_line(data, start):
        marker = gap(data.count(b"\n", end + 1, start))
    else:
        marker = gap(start - end, "byte")
    return b"\n".join((data[:end], marker, data[start:stop]))


def _head_end(data: bytes, room: int, max_lines: int, mark: int, whole_up_to: int = 0) -> int:
    stop = _stop(data)
    if max_lines:
        stop = _after_first_lines(data, max_lines, min(stop, room + 1))
    if stop <= room:
        return stop
    longest = max(room, whole_up_to)
    end = data.rfind(b"\n", 0, room + 1)
    following = data.find(b"\n", end + 1, end + longest + 2)
    length = (following if following >= 0 else len(data)) - end - 1
    if end > 0 and not _worth_splitting(length, room - end - 1, longest):
        return end
    return character_start(data, room - mark)


def _tail_start(data: bytes, room: int, max_lines: int, mark: int, first: int, whole_up_to: int = 0) -> int:
    stop = _stop(data)
    if max_lines:
        first = _before_last_lines(data, max_lines, max(first, stop - room - 1), stop)
    if stop - first <= room:
        return first
    longest = max(room, whole_up_to)
    end = data.find(b"\n", stop - room - 1, stop)
    if 0 <= end < stop - 1:
        length = end - data.rfind(b"\n", max(end - longest - 1, 0), end) - 1
        if not _worth_splitting(length, room - (stop - end), longest):
            return end + 1
    return _character_end(data, stop - room + mark)


def _stop(data: bytes) -> int:
    return len(data) - data.endswith(b"\n")


def _ends_line(data: bytes, offset: int) -> bool:
    return offset == len(data) or data[offset] == _LF


def _starts_line(data: bytes, offset: int) -> bool:
    return offset == 0 or data[offset - 1] == _LF


def _after_first_lines(data: bytes, count: int, stop: int) -> int:
    """The offset of the LF that ends line `count`, or `stop` if there is none before it."""
    for start in range(0, stop, _BLOCK):
        block = data[start : min(start + _BLOCK, stop)]
        found = block.count(b"\n")
        if found >= count:
            return start + len(block) - len(block.split(b"\n", count)[-1]) - 1
        count -= found
    return stop


def _before_last_lines(data: bytes, count: int, start: int, stop: int) -> int:
    """The offset at which the last `count` lines of `data[start:stop]` begin."""
    for end in range(stop, start, -_BLOCK):
        block = data[max(end - _BLOCK, start) : end]
        found = block.count(b"\n")
        if found >= count:
            return end - len(block) + len(block.rsplit(b"\n", count)[0]) + 1
        count -= found
    return start


# Lines and characters in UTF-8


def encode(text: str) -> bytes:
    """Valid UTF-8. A lone surrogate becomes U+FFFD, which takes the three bytes that it would have taken."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()


def count_lines(data: bytes) -> int:
    """LF ends a line, and a final LF starts no new one."""
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def blocks(data: bytes, size: int) -> Iterator[tuple[int, int]]:
    """The start and stop of runs of whole lines that cover `data`, each as little over `size` bytes as can be."""
    start = 0
    while start < len(data):
        stop = data.find(b"\n", start + size) + 1 or len(data)
        yield start, stop
        start = stop


def character_start(data: bytes | bytearray, offset: int) -> int:
    """The last character boundary at or before `offset`."""
    while 0 < offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


def _character_end(data: bytes, offset: int) -> int:
    """The first character boundary at or after `offset`."""
    while offset < len(data) and data[offset] & 0xC0 == 0x80:
        offset += 1
    return offset
