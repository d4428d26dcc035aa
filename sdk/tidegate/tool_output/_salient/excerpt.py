"""Shortens one line that is too long to keep whole."""

from tidegate.tool_output._notices import ELLIPSIS
from tidegate.tool_output._utf8 import character_end, character_start

_STEMS = (b"ERROR", b"FAIL", b"FATAL", b"Traceback", b"Error: ", b"Exception: ", b"error: ", b"fatal: ", b"panic: ")
_THREE_PARTS_BYTES = 96


def excerpt(line: bytes, max_bytes: int) -> bytes:
    """The start and the end of `line`, and between them its first report of a failure if that would be lost."""
    if len(line) <= max_bytes:
        return line
    room = max_bytes - len(ELLIPSIS)
    head, tail = room - room // 4, room // 4
    middle = b""
    failure = _first_failure(line) if room >= _THREE_PARTS_BYTES else -1
    if head // 2 < failure < len(line) - tail:
        head, around = room // 4, room // 2 - len(ELLIPSIS)
        start = max(head, min(failure - around // 4, len(line) - tail - around))
        middle = line[character_end(line, start) : character_start(line, start + around)] + ELLIPSIS
    return line[: character_start(line, head)] + ELLIPSIS + middle + line[character_end(line, len(line) - tail) :]


def _first_failure(line: bytes) -> int:
    return min((found for stem in _STEMS if (found := line.find(stem)) >= 0), default=-1)
