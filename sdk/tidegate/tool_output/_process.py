"""Applies a rule to a text."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tidegate._errors import ConfigurationError
from tidegate.tool_output._ceilings import fits, largest_cut
from tidegate.tool_output._ends import keep_both, keep_head, keep_tail
from tidegate.tool_output._notices import close, closing_notice, room_beside
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._utf8 import encode

__all__ = ["Shortened", "fits", "process", "shorten"]

_ENDS: dict[str, Callable[[bytes, int, int], bytes]] = {
    "head": keep_head,
    "tail": keep_tail,
    "head_tail": keep_both,
    "salient": keep_both,
}


class Shortened(NamedTuple):
    text: str
    cut: bool
    """False when nothing was left out: the text is unchanged, or was only cleaned or made compact."""


def process(text: str, rule: Rule) -> str:
    """`text` within the limits of `rule`: unchanged if it already is, and otherwise cut, with a closing notice."""
    return shorten(text, rule).text


def shorten(text: str, rule: Rule, *, handle: str | None = None) -> Shortened:
    """`process`, saying whether anything was left out. The notice offers `handle` for `read_tool_output`."""
    if not isinstance(text, str):
        raise ConfigurationError(f"process takes a str, not {type(text).__name__}: decode or serialise it first")
    if not text or fits(text, rule):
        return Shortened(text, cut=False)
    data = encode(text)

    def cut(notice: str, max_bytes: int) -> str:
        room = room_beside(notice, max_bytes)
        return close(_ENDS[rule.truncation](data, room, rule.max_lines), notice) if room > 0 else ""

    notice = closing_notice(text, data, rule, handle)
    whole = 2 * len(data) + len(notice.encode()) + 256
    result = largest_cut(partial(cut, notice), rule, whole) or largest_cut(partial(cut, ""), rule, whole)
    return Shortened(result or encode(text[0]).decode(), cut=True)
