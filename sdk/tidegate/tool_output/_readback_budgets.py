"""Shares one budget among the calls of a step, or among the text blocks of a result."""

from collections.abc import Sequence

from tidegate.tool_output._ceilings import byte_ceiling, fits
from tidegate.tool_output._readback_handles import utf8_size
from tidegate.tool_output._rule import Rule
from tidegate.tool_output._tokens import count_tokens

_LEAST_SHARE = {"max_bytes": 256, "max_tokens": 96, "max_lines": 1}


def capped(rule: Rule, max_bytes: int) -> Rule:
    """`rule` with a byte ceiling of at most `max_bytes`, where 0 leaves it as it is."""
    if not max_bytes or 0 < rule.max_bytes <= max_bytes:
        return rule
    return rule.model_copy(update={"max_bytes": max_bytes})


def step_share(max_step_bytes: int, calls: int) -> int:
    """Equal shares: calls run at once and may be resumed apart, so none can know what the others will need."""
    return max(max_step_bytes // max(calls, 1), 1)


def fit_together(texts: Sequence[str], rule: Rule) -> bool:
    """Whether the sizes of `texts` add up to no more than each limit of `rule`."""
    if len(texts) == 1:
        return fits(texts[0], rule)
    return all(sum(sizes) <= limit for limit, sizes in _demands(texts, rule).values())


def rules_for_parts(texts: Sequence[str], rule: Rule) -> list[Rule] | None:
    """A rule for each text, adding up to `rule`: short texts stay whole, and the others share the rest equally.

    None if a text would be cut too short for a notice and some content.
    """
    if len(texts) == 1:
        return [rule]
    limits: list[dict[str, int]] = [{"max_tokens": 0} for _ in texts]
    for field, (limit, sizes) in _demands(texts, rule).items():
        for part, size, share in zip(limits, sizes, _fair_shares(limit, sizes), strict=True):
            if share < min(size, _LEAST_SHARE[field]):
                return None
            part[field] = max(share, 1)
    return [rule.model_copy(update=part) for part in limits]


def _demands(texts: Sequence[str], rule: Rule) -> dict[str, tuple[int, list[int]]]:
    """Each limit that is set, and how much of it each text would take."""
    demands = {}
    if ceiling := byte_ceiling(rule):
        demands["max_bytes"] = ceiling, [utf8_size(text) for text in texts]
    if rule.max_lines:
        demands["max_lines"] = rule.max_lines, [text.count("\n", 0, -1) + bool(text) for text in texts]
    if rule.max_tokens and rule.tokenizer is not None:
        counts = [count_tokens(text, rule.tokenizer) if fits(text, rule) else rule.max_tokens + 1 for text in texts]
        demands["max_tokens"] = rule.max_tokens, counts
    return demands


def _fair_shares(budget: int, sizes: Sequence[int]) -> list[int]:
    shares = [0] * len(sizes)
    for place, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], budget // (len(sizes) - place))
        budget -= shares[index]
    return shares
