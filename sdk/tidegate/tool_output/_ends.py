"""Keeps the beginning of a text, its end or both, reading only what is kept."""

from tidegate.tool_output._notices import ELLIPSIS, gap
from tidegate.tool_output._utf8 import after_first_lines, before_last_lines, character_end, character_start

_LF = ord("\n")
_SMALLEST_PART = 16
"""Fewer bytes of a line than this say nothing, and are not worth a marker."""


def keep_head(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The leading lines that fit in `room` bytes, without a final LF. 0 lines is no limit."""
    mark = ELLIPSIS if room >= _SMALLEST_PART else b""
    end = _head_end(data, room, max_lines, len(mark))
    return data[:end] + (b"" if _ends_line(data, end) else mark)


def keep_tail(data: bytes, room: int, max_lines: int = 0) -> bytes:
    """The trailing lines that fit in `room` bytes, without a final LF. 0 lines is no limit."""
    mark = ELLIPSIS if room >= _SMALLEST_PART else b""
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


def worth_splitting(length: int, left: int, room: int) -> bool:
    """Whether to fill the `left` bytes of `room` with part of a line: it could never fit, or much would be wasted."""
    return left >= _SMALLEST_PART and (length > room or left > max(room // 8, 128))


def _head_end(data: bytes, room: int, max_lines: int, mark: int, whole_up_to: int = 0) -> int:
    stop = _stop(data)
    if max_lines:
        stop = after_first_lines(data, max_lines, min(stop, room + 1))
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
        first = before_last_lines(data, max_lines, max(first, stop - room - 1), stop)
    if stop - first <= room:
        return first
    longest = max(room, whole_up_to)
    end = data.find(b"\n", stop - room - 1, stop)
    if 0 <= end < stop - 1:
        length = end - data.rfind(b"\n", max(end - longest - 1, 0), end) - 1
        if not worth_splitting(length, room - (stop - end), longest):
            return end + 1
    return character_end(data, stop - room + mark)


def _stop(data: bytes) -> int:
    return len(data) - data.endswith(b"\n")


def _ends_line(data: bytes, offset: int) -> bool:
    return offset == len(data) or data[offset] == _LF


def _starts_line(data: bytes, offset: int) -> bool:
    return offset == 0 or data[offset - 1] == _LF
