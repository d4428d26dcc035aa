"""Shortens one string, at a word or a character, to a size in UTF-8 or inside JSON."""

from bisect import bisect_right
from collections.abc import Callable

from tidegate.projection._json import dumps

Shorten = Callable[[str, int], str]
"""Shortens a text to a number of UTF-8 bytes, and marks what it leaves out."""

_SHORT_TEXT_CHARS = 64
_IDENTIFIER_CHARS = 256
_BOTH_ENDS_BYTES = 160
_PASSAGES_BYTES = 400
_LONGEST_WORD_CHARS = 24


def truncate_on_word_boundary(text: str, max_bytes: int) -> tuple[str, bool]:
    """The whole words of `text` that fit `max_bytes` of UTF-8, and whether anything was cut.

    Only U+0020 separates words, and spaces at the cut are dropped. With no space before the cut, it falls between
    two characters. `max_bytes <= 0` gives "".

    Example:
        >>> truncate_on_word_boundary("one two three", 9)
        ('one two', True)
    """
    max_bytes = max(max_bytes, 0)
    encoded = text[: max_bytes + 1].encode(errors="surrogatepass")
    if len(encoded) <= max_bytes:
        return text, False
    while encoded[max_bytes] & 0xC0 == 0x80:
        max_bytes -= 1
    return whole_words(text, len(encoded[:max_bytes].decode(errors="surrogatepass"))), True


def whole_words(text: str, length: int) -> str:
    """At most `length` characters of a longer text, ending on a word if there is a space to end at."""
    space = text.rfind(" ", 0, length + 1)
    return text[: length if space < 0 else space].rstrip(" ")


def escaped_size(text: str) -> int:
    """The bytes that `text` takes between the quotes of a JSON string."""
    return len(dumps(text)) - 2


def fitting_length(text: str, max_bytes: int) -> int:
    """How many leading characters of `text` fit `max_bytes` between the quotes of a JSON string."""
    longest = min(len(text), max(max_bytes, 0))
    # Each character takes at least a byte, so giving up one for each byte of excess is always enough.
    shortest = max(longest - max(escaped_size(text[:longest]) - max_bytes, 0), 0)
    lengths = range(shortest + 1, longest + 1)
    return shortest + bisect_right(lengths, max_bytes, key=lambda length: escaped_size(text[:length]))


def is_atomic(text: str) -> bool:
    """Whether a part of `text` could be mistaken for another value: a short text, or an id, a path or a URL."""
    if len(text) <= _SHORT_TEXT_CHARS:
        return True
    return len(text) <= _IDENTIFIER_CHARS and text.isascii() and text.isprintable() and " " not in text


def omitted_chars(length: int) -> str:
    return f"…[{length} chars omitted]"


def fit_string(text: str, max_bytes: int, shorten: Shorten | None, *, at_any_size: bool = False) -> str:
    """A marked part of `text` that takes at most `max_bytes` as JSON, which must leave room for the mark."""
    room = max_bytes - 2
    least = _BOTH_ENDS_BYTES if text.find("\n", 0, -1) >= 0 else _PASSAGES_BYTES
    if shorten and (at_any_size or room >= least):
        lines = _fit_lines(text, room, shorten)
        if lines is not None:
            return lines
    room -= escaped_size(omitted_chars(len(text)))
    tail = _leading(text[: -room - 1 : -1], room // 4)[::-1] if room >= _BOTH_ENDS_BYTES else ""
    head = _leading(text, room - escaped_size(tail))
    return head + omitted_chars(len(text) - len(head) - len(tail)) + tail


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
