"""Checks text against a rule's limits, and finds the largest cut that stays within them."""

from collections.abc import Callable

from tidegate.tool_output._rule import Rule
from tidegate.tool_output._tokens import BYTES_PER_TOKEN, count_tokens, within_tokens
from tidegate.tool_output._utf8 import encode

_ENOUGH_TRIES = 16


def byte_ceiling(rule: Rule) -> int:
    """The ceiling that is known in bytes, which includes estimated tokens. 0 when there is none."""
    estimated = rule.max_tokens * BYTES_PER_TOKEN if rule.tokenizer is None else 0
    return min(filter(None, (rule.max_bytes, estimated)), default=0)


def fits(text: str, rule: Rule) -> bool:
    """Whether `text` is within every limit of `rule`. Text far above a ceiling is not read to its end."""
    if not within_share(text, rule, 1):
        return False
    return not rule.max_lines or text.count("\n", 0, len(text) - 1) < rule.max_lines


def within_share(text: str, rule: Rule, share: float) -> bool:
    """Whether `text` takes at most `share` of each byte and token ceiling."""
    if ceiling := byte_ceiling(rule):
        allowed = ceiling * share
        if len(text) > allowed or (not text.isascii() and len(encode(text)) > allowed):
            return False
    if rule.max_tokens and rule.tokenizer is not None:
        return within_tokens(text, int(rule.max_tokens * share), rule.tokenizer)
    return True


def largest_cut(cut: Callable[[int], str], rule: Rule, ample: int) -> str:
    """The fullest result within the ceilings, or "". `cut` takes a size in bytes, and `ample` would hold anything."""
    most = min(byte_ceiling(rule) or ample, ample)
    if not rule.max_tokens or rule.tokenizer is None:
        return cut(most)

    # Tokens grow almost in proportion to bytes, so scaling the size by the last miss lands close in a few tries.
    best, best_tokens = "", -1
    low, high = 0, most + 1
    size = min(most, rule.max_tokens * 3)
    tries = 0
    while high - low > 1 and not (best and tries >= _ENOUGH_TRIES):
        tries += 1
        result = cut(size)
        tokens = count_tokens(result, rule.tokenizer)
        if tokens > rule.max_tokens:
            high = size
        else:
            low = size
            if result and tokens >= best_tokens:
                best, best_tokens = result, tokens
            if best_tokens >= rule.max_tokens * 0.98:
                break
        size = int(size * rule.max_tokens * 0.99 / max(tokens, 1))
        if high > most:
            size = min(max(size, low + low // 32 + 1), most)
        elif not low < size < high or tries % 2 == 0:
            size = (low + high) // 2
    return best
