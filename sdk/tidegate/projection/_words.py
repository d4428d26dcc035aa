"""Cuts text at a word or a character, by its size in UTF-8 or inside a JSON string."""

from bisect import bisect_right

from tidegate.projection._json import dumps


def truncate_on_word_boundary(text: str, max_bytes: int) -> tuple[str, bool]:
    """The whole words of `text` that fit `max_bytes` of UTF-8, and whether anything was cut.

    Only U+0020 separates words, and spaces at the cut are dropped. With no space before the cut, it falls between
    two characters. `max_bytes <= 0` gives "".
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
