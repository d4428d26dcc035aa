"""Decides what kind of output a text is, and so how to cut it."""

from functools import cache

from tidegate.tool_output._ceilings import byte_ceiling
from tidegate.tool_output._ends import keep_both, keep_tail
from tidegate.tool_output._notices import gap
from tidegate.tool_output._plan import Keep, Plan, with_notice
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._salient import structured
from tidegate.tool_output._salient.clean import clean, has_ci_timestamps
from tidegate.tool_output._salient.excerpt import excerpt
from tidegate.tool_output._salient.kinds import is_document
from tidegate.tool_output._salient.selection import select
from tidegate.tool_output._salient.survey import lines_on_offer
from tidegate.tool_output._utf8 import encode

_DOCUMENT_HEAD_SHARE = 0.85
_MOST_BYTES_PER_TOKEN = 8


def plan_salient(text: str, data: bytes, rule: Rule) -> Plan:
    """How to cut `text`, which `data` encodes. Lines are not ranked until a cut is asked for."""
    ceiling = byte_ceiling(rule)
    reach = ceiling or rule.max_tokens * _MOST_BYTES_PER_TOKEN
    tree = structured.read_json(data, text)
    cleaned = (clean(data) or data) if tree is None else data
    if tree is None and cleaned != data:
        tree = structured.read_json(cleaned)

    keep = cache(lambda: _keeper(data, cleaned, reach, rule.max_lines))
    as_text = with_notice(lambda room: keep()(room))
    if tree is not None:
        return structured.plan_json(tree, ceiling, as_text, _string_shortener(reach))
    tidied = cleaned if cleaned != data and not 0 < ceiling < len(cleaned) else b""
    if structured.is_json_lines(cleaned):
        return Plan(
            structured.cut_json_lines(cleaned, reach, rule.max_lines, as_text, _string_shortener(reach)), tidied
        )
    return Plan(as_text, tidied)


def _keeper(raw: bytes, data: bytes, reach: int, max_lines: int) -> Keep:
    """Cuts `data`, which is `raw` cleaned, as a document or as a log. `reach` is about the most bytes it will keep."""
    if is_document(data, from_a_run=b"\x1b[" in raw or has_ci_timestamps(raw)):
        return lambda room: keep_both(data, room, max_lines, head_share=_DOCUMENT_HEAD_SHARE)

    from tidegate.tool_output._salient.ranking import rank_lines  # Imports numpy.

    lines = lines_on_offer(data, reach, max_lines)
    order = rank_lines(lines.text)
    if order is None:
        return lambda room: keep_both(data, room, max_lines)

    def keep(room: int) -> bytes:
        kept = select(lines, order, room, max_lines, marker=gap, excerpt=excerpt)
        return kept or keep_tail(data, room, max_lines)

    return keep


def _string_shortener(reach: int) -> structured.Shorten:
    """Shortens the strings inside JSON. Each is ranked once, however many sizes are tried."""

    @cache
    def read(text: str) -> tuple[bytes, Keep]:
        data = encode(text)
        cleaned = clean(data) or data
        return cleaned, _keeper(data, cleaned, reach, 0)

    def shorten(text: str, max_bytes: int) -> str:
        cleaned, keep = read(text)
        return (cleaned if len(cleaned) <= max_bytes else keep(max_bytes)).decode()

    return shorten
