"""Lines and characters of UTF-8 text, and the cuts that need no ranking: its two ends, or parts of one line.

Sizes are in bytes, and a `max_lines` of 0 is no limit.
"""

import re
import sys
from collections.abc import Callable, Iterator

from tidegate._vocabulary import FAILURE_LABELS

ELLIPSIS = "…".encode()
"""Stands where a line was cut inside."""
LF = ord("\n")
TO_LOWER = bytes(range(256)).lower()
"""A table for `bytes.translate`."""

_SMALLEST_PART = 16
"""Fewer bytes of a line than this say nothing, and are not worth a marker."""
_SMALLEST_MIDDLE = 45
_SURROGATE = re.compile("[\ud800-\udfff]")
_BLOCK = 4096
_LEAST_ARRAY_BYTES, _MOST_ARRAY_BYTES = 1 << 13, 1 << 18


def counted(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"


def _gap(count: int, unit: str = "line") -> bytes:
    return f"[{counted(count, unit)} omitted]".encode()


# Parts of one line


def excerpt(
    line: bytes, max_bytes: int, mention: int = -1, gap: Callable[[int, int], bytes] = lambda _start, _stop: ELLIPSIS
) -> bytes:
    """The start and the end of `line`, and between them the offset `mention` or else its first report of a failure.

    `gap` writes the mark for the bytes between two offsets. No mark may be longer than that for the last byte.
    """
    if len(line) <= max_bytes:
        return line
    mark = len(gap(len(line) - 1, len(line)))
    room = max_bytes - mark
    head, tail, around = room - room // 4, room // 4, room // 2 - mark
    if mention < 0:
        mention = min((found for label in FAILURE_LABELS if (found := line.find(label)) >= 0), default=-1)
    last = _character_end(line, len(line) - tail)
    if around < _SMALLEST_MIDDLE or not head // 2 < mention < len(line) - tail:
        first = character_start(line, head)
        return line[:first] + gap(first, last) + line[last:]
    at = max(room // 4, min(mention - around // 4, len(line) - tail - around))
    first, start, stop = character_start(line, room // 4), _character_end(line, at), character_start(line, at + around)
    return line[:first] + gap(first, start) + line[start:stop] + gap(stop, last) + line[last:]


def worth_splitting(length: int, left: int, room: int) -> bool:
    """Whether to fill the `left` bytes of `room` with part of a line: it could never fit, or much would be wasted."""
    return left >= _SMALLEST_PART and (length > room or left > max(room // 8, 128))


# The ends of a text. These read only what they keep.


def keep_head(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The leading lines that fit in `room` bytes, without a final LF."""
    mark = ELLIPSIS if room >= _SMALLEST_PART else b""
    end = _head_end(data, room, max_lines, len(mark))
    return data[:end] + (b"" if ends_line(data, end) else mark)


def keep_tail(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The trailing lines that fit in `room` bytes, without a final LF."""
    mark = ELLIPSIS if room >= _SMALLEST_PART else b""
    start = _tail_start(data, room, max_lines, len(mark), 0)
    return (b"" if starts_line(data, start) else mark) + data[start : _stop(data)]


def keep_both(data: bytes, room: int, max_lines: int = 0, *, head_share: float = 0.5) -> bytes:
    """Both ends with the gap marked. The head gets `head_share` of each limit, rounded down, and the tail the rest."""
    head_lines = int(max_lines * head_share)
    content = room - len(_gap(len(data), "byte")) - 2
    if content < _SMALLEST_PART or (max_lines and not head_lines):
        return (keep_head if head_share > 0.5 else keep_tail)(data, room, max_lines)

    stop = _stop(data)
    end = _head_end(data, int(content * head_share), head_lines, 0, whole_up_to=content - _SMALLEST_PART)
    start = _tail_start(data, content - end, max_lines - head_lines, 0, end, whole_up_to=content)
    if ends_line(data, end):
        end = max(end, _head_end(data, min(content - (stop - start), start), head_lines, 0, whole_up_to=content))
    if start - end <= ends_line(data, end):
        return data[:stop]
    if ends_line(data, end) and starts_line(data, start):
        marker = _gap(data.count(b"\n", end + 1, start))
    else:
        marker = _gap(start - end, "byte")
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
    if end > 0 and not worth_splitting(length, room - end - 1, longest):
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
        if not worth_splitting(length, room - (stop - end), longest):
            return end + 1
    return _character_end(data, stop - room + mark)


def _stop(data: bytes) -> int:
    return len(data) - data.endswith(b"\n")


def ends_line(data: bytes, offset: int) -> bool:
    return offset == len(data) or data[offset] == LF


def starts_line(data: bytes, offset: int) -> bool:
    return offset == 0 or data[offset - 1] == LF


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


def line_count(text: str) -> int:
    """LF ends a line, and a final LF starts no new one."""
    return text.count("\n", 0, -1) + bool(text)


def count_lines(data: bytes) -> int:
    """`line_count` for bytes."""
    unended = data[-1:] not in (b"", b"\n")
    # numpy counts in a third of the time, but a cut that needs nothing else of it should not wait for its import.
    if len(data) < _LEAST_ARRAY_BYTES or "numpy" not in sys.modules:
        return data.count(b"\n") + unended
    import numpy as np

    text = np.frombuffer(data, np.uint8)
    parts = (text[start : start + _MOST_ARRAY_BYTES] for start in range(0, len(text), _MOST_ARRAY_BYTES))
    return sum(int(np.count_nonzero(part == LF)) for part in parts) + unended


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
