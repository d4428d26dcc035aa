"""Applies a rule to a text."""

from functools import partial
from typing import NamedTuple

from tidegate._errors import ConfigurationError
from tidegate.tool_output._ceilings import fits, largest_cut
from tidegate.tool_output._ends import keep_both, keep_head, keep_tail
from tidegate.tool_output._notices import closing_notice
from tidegate.tool_output._plan import Plan, with_notice
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._salient import plan_salient
from tidegate.tool_output._utf8 import encode

__all__ = ["Shortened", "fits", "process", "shorten"]


class Shortened(NamedTuple):
    text: str
    cut: bool
    """False when nothing was left out: the text is unchanged, or was only cleaned or made compact."""


def process(text: str, rule: Rule) -> str:
    """`text` within the limits of `rule`: unchanged if it already is, and otherwise cut, with a closing notice.

    Only an empty text gives an empty result, so a ceiling too small for one character yields one.
    """
    return shorten(text, rule).text


def shorten(text: str, rule: Rule, *, handle: str | None = None) -> Shortened:
    """`process`, saying whether anything was left out. The notice offers `handle` for `read_tool_output`."""
    if not isinstance(text, str):
        raise ConfigurationError(f"process takes a str, not {type(text).__name__}: decode or serialise it first")
    if not isinstance(rule, Rule):
        raise ConfigurationError(f"process takes a Rule, such as Rule(max_bytes=8000), not {type(rule).__name__}")
    if not text or fits(text, rule):
        return Shortened(text, cut=False)

    data = encode(text)
    plan = _plan(text, data, rule)
    if plan.tidied and fits(tidied := plan.tidied.decode(), rule):
        return Shortened(tidied, cut=False)

    notice = closing_notice(text, data, rule, handle)
    # Gap markers and JSON escapes can make the parts of a text larger than they were.
    ample = 8 * (len(data) + len(notice) + 32)
    result = largest_cut(partial(plan.cut, notice), rule, ample) or largest_cut(partial(plan.cut, ""), rule, ample)
    return Shortened(result or _one_character(text, rule), cut=True)


def _plan(text: str, data: bytes, rule: Rule) -> Plan:
    if rule.truncation == "salient":
        return plan_salient(text, data, rule)
    keep = {"head": keep_head, "tail": keep_tail, "head_tail": keep_both}[rule.truncation]
    return Plan(with_notice(lambda room: keep(data, room, rule.max_lines)))


def _one_character(text: str, rule: Rule) -> str:
    return encode(text[0] if rule.truncation == "head" else text[-2:].removesuffix("\n")[-1:] or "\n").decode()
