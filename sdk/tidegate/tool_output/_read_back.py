"""Pages through an original, or searches it. Offsets count characters, and every reply ends in a line of its own."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tidegate._errors import StoreError
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.tool_output._budget import byte_ceiling, largest_cut, utf8_size
from tidegate.tool_output._originals import unpack
from tidegate.tool_output._process import READ_TOOL
from tidegate.tool_output._rule import Rule

PAGE_BYTES = 16_000
"""The size of a page under a rule that has no byte or token ceiling."""

_EXPIRED = "[No output has that handle here: it is mistyped or has expired. Call the original tool again.]"
_UNAVAILABLE = "[The stored output cannot be read just now. Try again, or call the original tool again.]"

_CONTEXT_CHARS = 240
_CONTEXT_LINES = 2
_PIECE_CHARS = 1 << 20


class Query(NamedTuple):
    """What the model asks of an original."""

    search: str | None = None
    offset: int = 0


def read_original(loading: Steps[bytes | None], query: Query, rule: Rule, redact: Callable[[str], str] | None = None) -> Steps[str]:
    """The reply of the read-back tool, for the original that `loading` gives."""
    try:
        packed = yield from loading
    except StoreError as error:
        warn("tool_output", "The original of a cut tool result could not be read. %s", error)
        return _UNAVAILABLE
    reply: str = yield Call.function(READ_TOOL, _page, packed, query.search, query.offset, rule)
    return reply


def _page(packed: bytes | None, search: str | None, offset: int, rule: Rule) -> str:
    text = None if packed is None else unpack(packed)
    if text is None:
        return _EXPIRED
    return search_page(text, search, offset, rule) if search else read_page(text, offset, rule)


def read_page(text: str, offset: int, rule: Rule) -> str:
    """The text from `offset` (from the end if negative) that fits the rule's ceilings, and at least one character."""
    start = _start(text, offset)
    if start >= len(text):
        return f"[Nothing at that offset: the output has {len(text)} characters.]"

    def page(max_bytes: int) -> str:
        footer_size = 1 + max(len(_footer(start, stop, len(text))) for stop in (len(text) - 1, len(text)))
        body = _leading(text, start, max_bytes - footer_size)
        return body and f"{body}\n{_footer(start, start + len(body), len(text))}"

    return _within(page, rule, text) or f"{text[start]}\n{_footer(start, start + 1, len(text))}"


def search_page(text: str, needle: str, offset: int, rule: Rule) -> str:
    """The places from `offset` on that hold `needle`, with the lines around each. A lower-case needle ignores case."""
    haystack = text
    if needle.islower():
        pieces = (text[start : start + _PIECE_CHARS] for start in range(0, len(text), _PIECE_CHARS))
        haystack, needle = "".join(map(_folded, pieces)), _folded(needle)
    start = _start(text, offset)
    first = haystack.find(needle, start)
    if first < 0:
        return f"[No match{' from that offset on' if start else ''}. The search is for literal text.]"
    matches = partial(_matches, text, haystack, needle, first, haystack.count(needle))
    return _within(matches, rule, text) or f"[match at offset {first}; next offset={first + len(needle)}]"


def _within(reply: Callable[[int], str], rule: Rule, text: str) -> str:
    if not byte_ceiling(rule) and not rule.max_tokens:
        return reply(PAGE_BYTES)
    return largest_cut(reply, rule, 32 * len(text) + PAGE_BYTES)


def _start(text: str, offset: int) -> int:
    return max(len(text) + offset, 0) if offset < 0 else offset


def _footer(start: int, stop: int, length: int) -> str:
    return f"[characters {start}-{stop} of {length}; {f'next offset={stop}' if stop < length else 'end'}]"


def _leading(text: str, start: int, max_bytes: int) -> str:
    """Ends after a line when that gives up little of the page."""
    if max_bytes <= 0:
        return ""
    encoded = text[start : start + max_bytes + 1].encode(errors="surrogatepass")
    if len(encoded) > max_bytes:
        while encoded[max_bytes] & 0xC0 == 0x80:
            max_bytes -= 1
        encoded = encoded[: encoded.rfind(b"\n", max_bytes * 9 // 10, max_bytes) + 1 or max_bytes]
    return encoded.decode(errors="surrogatepass")


def _folded(text: str) -> str:
    # İ is the one letter that grows when lowered, which would shift offsets, and how Σ lowers depends on its place.
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _matches(text: str, haystack: str, needle: str, first: int, total: int, max_bytes: int) -> str:
    count = f"{total} match{'es' * (total != 1)} in all"
    room = max_bytes - len(f"[{count}; next offset={len(text)}]")
    context = min(_CONTEXT_CHARS, max_bytes // 16)
    excerpts: list[str] = []
    found, shown, counted, line = first, 0, 0, 1
    while found >= 0:
        start, stop = _surroundings(text, found, found + len(needle), context)
        start = max(start, min(shown, found))
        line += text.count("\n", counted, start)
        counted = start
        excerpt = f"[line {line}, offset {start}]\n{text[start:stop]}\n"
        room -= utf8_size(excerpt)
        if room < 0:
            break
        excerpts.append(excerpt)
        shown = stop + text.startswith("\n", stop)
        # A match that the excerpt shows only in part is still to be reported.
        found = haystack.find(needle, stop - len(needle) + 1)
    if not excerpts:
        return ""
    return f"{''.join(excerpts)}[{count}; {'end' if found < 0 else f'next offset={found}'}]"


def _surroundings(text: str, start: int, stop: int, context: int) -> tuple[int, int]:
    before = text[max(start - context, 0) : start].split("\n")[-_CONTEXT_LINES - 1 :]
    after = text[stop : stop + context].split("\n")[: _CONTEXT_LINES + 1]
    return start - len("\n".join(before)), stop + len("\n".join(after))
