"""Shortens one string of a JSON value."""

from collections.abc import Callable

from tidegate.projection._words import escaped_size, fitting_length

Shorten = Callable[[str, int], str]
"""Shortens a text of several lines to a number of UTF-8 bytes, and marks what it leaves out."""

_SHORT_TEXT_CHARS = 64
_IDENTIFIER_CHARS = 256
_BOTH_ENDS_BYTES = 160
_LONGEST_WORD_CHARS = 24


def is_atomic(text: str) -> bool:
    """Whether a part of `text` could be mistaken for another value: a short text, or an id, a path or a URL."""
    if len(text) <= _SHORT_TEXT_CHARS:
        return True
    return len(text) <= _IDENTIFIER_CHARS and text.isascii() and text.isprintable() and " " not in text


def gap(length: int) -> str:
    return f"…[{length} chars omitted]"


def fit_string(text: str, max_bytes: int, shorten: Shorten | None) -> str:
    """A marked part of `text` that takes at most `max_bytes` as JSON, which must leave room for the mark."""
    room = max_bytes - 2
    if shorten and room >= _BOTH_ENDS_BYTES and text.find("\n", 0, -1) >= 0:
        lines = _fit_lines(text, room, shorten)
        if lines is not None:
            return lines
    room -= escaped_size(gap(len(text)))
    tail = _leading(text[: -room - 1 : -1], room // 4)[::-1] if room >= _BOTH_ENDS_BYTES else ""
    head = _leading(text, room - escaped_size(tail))
    return head + gap(len(text) - len(head) - len(tail)) + tail


def _leading(text: str, room: int) -> str:
    length = fitting_length(text, room)
    space = text.rfind(" ", max(length - _LONGEST_WORD_CHARS, 0), length + 1)
    return text[: length if space <= 0 else space]


def _fit_lines(text: str, room: int, shorten: Shorten) -> str | None:
    """`shorten` counts raw bytes, so its budget is corrected by what escaping adds to the lines that it chose."""
    budget = room * _raw_size(text[:room]) // escaped_size(text[:room])
    best = None
    for attempt in range(4):
        lines = shorten(text, max(budget, 1))
        size = escaped_size(lines)
        if size <= room:
            best = lines
            if attempt or size >= 0.95 * room or _raw_size(lines) < 0.8 * budget:
                break
        elif best is not None:
            break
        budget = int(_raw_size(lines) * room / max(size, 1) * (0.99 - 0.04 * attempt))
    return best


def _raw_size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))
