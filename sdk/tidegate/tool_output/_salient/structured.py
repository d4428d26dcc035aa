"""Cuts JSON and JSON Lines so that they still parse."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from tidegate.projection._fit_json import NOTICE_KEY, fit_value
from tidegate.projection._json import dumps, parse
from tidegate.projection._values import size_up_to
from tidegate.tool_output._notices import omitted
from tidegate.tool_output._plan import Cut, Plan, with_notice
from tidegate.tool_output._salient.excerpt import excerpt
from tidegate.tool_output._salient.selection import Lines, select
from tidegate.tool_output._salient.survey import lines_on_offer

Shorten = Callable[[str, int], str]

MIN_JSON_BYTES = 64
MAX_JSON_BYTES = 64_000_000

_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*+[\[{"]')
_SAMPLE_LINES = 10


def read_json(data: bytes, text: str | None = None) -> Any:
    """The object, array or string that `data` spells, or None. `text` is the same, if it is at hand."""
    if len(data) > MAX_JSON_BYTES or not _OPENS_JSON.match(data):
        return None
    try:
        return parse(data.decode() if text is None else text)
    except ValueError:
        return None


def plan_json(tree: Any, ceiling: int, as_text: Cut, shorten: Shorten) -> Plan:
    """A tree that is above `ceiling`, in bytes or 0 for none, is never written out whole."""

    def cut(notice: str, max_bytes: int) -> str:
        if max_bytes < MIN_JSON_BYTES:
            return as_text(notice, max_bytes)
        # An empty result makes a search for a token ceiling move on to a size at which the notice has room.
        if max_bytes < len(_note(notice)) + 3:
            return ""
        return fit_value(tree, max_bytes, shorten=shorten, notice=notice)

    return Plan(cut, b"" if 0 < ceiling < size_up_to(tree, ceiling) else dumps(tree))


def is_json_lines(data: bytes) -> bool:
    """Whether most of some evenly spaced lines are JSON objects or arrays. Tools let a stray line in at times."""
    starts = {data.rfind(b"\n", 0, len(data) * step // _SAMPLE_LINES) + 1 for step in range(_SAMPLE_LINES)}
    starts.add(data.rfind(b"\n", 0, -1) + 1)
    lines = (data[start : data.find(b"\n", start) + 1 or len(data)] for start in starts)
    return len(starts) > 1 and sum(isinstance(read_json(line), dict | list) for line in lines) > 0.7 * len(starts)


def cut_json_lines(data: bytes, reach: int, max_lines: int, as_text: Cut, shorten: Shorten) -> Cut:
    """Chooses records like the lines of a log. Gap markers and the notice are records too."""

    @cache
    def ranked() -> tuple[Lines, Sequence[int]]:
        from tidegate.tool_output._salient.ranking import rank_records  # Imports numpy.

        lines = lines_on_offer(data, reach, max_lines)
        return lines, rank_records(lines.text)

    def shrink(line: bytes, max_bytes: int) -> bytes:
        tree = read_json(line)
        return excerpt(line, max_bytes) if tree is None else fit_value(tree, max_bytes, shorten=shorten).encode()

    def marker(count: int) -> bytes:
        return _note(omitted(count, "line"))

    def keep(room: int) -> bytes:
        lines, order = ranked()
        kept = select(lines, order, room, max_lines, marker=marker, excerpt=shrink, whole=True)
        return kept or shrink(lines.text[order[0]], room)

    def cut(notice: str, max_bytes: int) -> str:
        record = _note(notice).decode() if notice else ""
        if max_bytes < max(MIN_JSON_BYTES, len(record.encode()) + 8):
            return as_text(notice, max_bytes)
        return with_notice(keep)(record, max_bytes)

    return cut


def _note(text: str) -> bytes:
    return dumps({NOTICE_KEY: text})
