"""How large a result may be: which limit applies to a tool, whether a text fits it, and how parts share it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase
from types import MappingProxyType
from typing import NamedTuple

from tidegate._errors import ConfigurationError
from tidegate.projection._policy import Policy, hides_fields
from tidegate.tool_output._lines import line_count
from tidegate.tool_output._redaction import Redactor
from tidegate.tool_output._rule import BYTES_PER_TOKEN, Rule, count_tokens, within_tokens

DEFAULT_RULE = Rule(max_bytes=16_000, truncation="salient")

_LEAST_SHARE = {"max_bytes": 256, "max_tokens": 96, "max_lines": 1}
_ENOUGH_TRIES = 16
_PIECE_CHARS = 1 << 20

# Which limit applies


_rules: ContextVar[Mapping[str, Rule] | None] = ContextVar("tidegate_rules", default=None)


@contextmanager
def with_rules(rules: Mapping[str, Rule]) -> Iterator[None]:
    """Set rules by exact tool name for the length of a `with` block.

    `ToolOutputMiddleware` and `limit_tool` prefer these rules to their own, but keep any allowlist and redaction. The
    map is copied, and an inner block replaces an outer one's. Concurrent threads and tasks do not see each other's.

    Example:
        >>> with with_rules({"bash": Rule(max_lines=50)}):
        ...     rule_for_tool("bash").max_lines
        50
    """
    if not isinstance(rules, Mapping) or not all(isinstance(k, str) and isinstance(v, Rule) for k, v in rules.items()):
        raise ConfigurationError('with_rules takes a map of tool names to rules, such as {"bash": Rule(max_lines=50)}')
    token = _rules.set(MappingProxyType(dict(rules)))
    try:
        yield
    finally:
        _rules.reset(token)


def rules_from_context() -> Mapping[str, Rule] | None:
    """The read-only map of the innermost `with_rules` block, or `None` outside any."""
    return _rules.get()


def rule_for_tool(name: str) -> Rule:
    """The rule in context for the tool called exactly `name`, or `Rule()`, which changes nothing."""
    return (_rules.get() or {}).get(name) or Rule()


class Limit(NamedTuple):
    """Everything that applies to one call."""

    rule: Rule
    """The size of the result, whether or not there is a policy."""
    policy: Policy | None
    argument_errors: Rule
    """The size of an error about the model's arguments, under a policy."""
    redact: Redactor | None = None

    @classmethod
    def of(cls, choice: Rule | Policy, default: Rule = DEFAULT_RULE) -> "Limit":
        """A policy that has no budget of its own takes `default`."""
        if isinstance(choice, Rule):
            return cls(choice, None, choice)
        budget = choice.max_response_bytes
        return cls(Rule(max_bytes=budget, truncation="salient") if budget else default, choice, default)

    def projects_first(self, outcome: str) -> bool:
        """Whether fields are removed from a result before it is redacted, so that the function never reads them."""
        return outcome == "result" and hides_fields(self.policy)

    def in_context(self, tool_name: str) -> "Limit":
        """A rule from `with_rules` replaces the size. It never lifts an allowlist or redaction."""
        rule = (_rules.get() or {}).get(tool_name)
        return self if rule is None else self._replace(rule=rule, argument_errors=rule)

    def shared(self, max_step_bytes: int, calls: int) -> "Limit":
        """This limit for one of a step's calls. Shares are equal, since no call can know what the others will need."""
        share = max(max_step_bytes // max(calls, 1), 1)
        return self._replace(rule=capped(self.rule, share), argument_errors=capped(self.argument_errors, share))


# The mode matters once a share of a step caps it.
_UNLIMITED = Limit.of(Rule(truncation="salient"))


class LimitTable:
    """Limits by tool name: a rule in context, then the exact name, then the first matching glob, then the default.

    `max_bytes` resizes `DEFAULT_RULE`, and is the ceiling of any rule that limits only lines.
    """

    def __init__(
        self, rules: Mapping[str, Rule | Policy] | None, default: Rule | Policy, max_bytes: int | None
    ) -> None:
        rules = {} if rules is None else rules
        if max_bytes is not None:
            if default is not DEFAULT_RULE:
                raise ConfigurationError(
                    "Pass max_bytes= or default=, not both. max_bytes= is the default cut at another size, and a "
                    "default of your own carries its own size."
                )
            default = DEFAULT_RULE.model_copy(update={"max_bytes": max_bytes})
        if not isinstance(default, Rule | Policy):
            raise ConfigurationError(
                f"default= takes a Rule or a Policy, not a {type(default).__name__}. Rule() sets no limit."
            )
        if not isinstance(rules, Mapping) or not all(isinstance(name, str) for name in rules):
            raise ConfigurationError(
                'rules takes a map of tool names, such as {"bash": Rule(max_lines=50)}. For all tools, pass a size '
                "as max_bytes= or a rule as default=."
            )
        for name, choice in rules.items():
            if not isinstance(choice, Rule | Policy):
                raise ConfigurationError(
                    f"The rule for {name!r} has the type {type(choice).__name__}. Use a Rule or a Policy, such as "
                    'Rule(max_bytes=8000, truncation="salient").'
                )
        self._max_bytes = max_bytes or 0
        self._default = Limit.of(default)
        self._named = {name: Limit.of(choice, self._default.rule) for name, choice in rules.items()}
        self._globs = [name for name in rules if not set("*?[").isdisjoint(name)]

    def pick(self, name: str, *, pages_itself: bool = False) -> Limit:
        """A tool that pages its own replies is limited only by a rule that names it."""
        key = name if name in self._named else next((glob for glob in self._globs if fnmatchcase(name, glob)), None)
        limit = self._named[key] if key is not None else _UNLIMITED if pages_itself else self._default
        limit = limit.in_context(name)
        if self._max_bytes and limit.rule.max_lines and not (limit.rule.max_bytes or limit.rule.max_tokens):
            return limit.shared(self._max_bytes, 1)
        return limit


def matches_any(tool: str, names: Collection[str]) -> bool:
    """Whether one of `names`, each of which may be a glob, names the tool."""
    return any(fnmatchcase(tool, name) for name in names)


# Measuring a text


def byte_ceiling(rule: Rule) -> int:
    """The ceiling that is known in bytes, which includes estimated tokens. 0 when there is none."""
    estimated = rule.max_tokens * BYTES_PER_TOKEN if rule.tokenizer is None else 0
    return min(filter(None, (rule.max_bytes, estimated)), default=0)


def fits(text: str, rule: Rule) -> bool:
    """Whether `text` is within every limit of `rule`. Text far above a ceiling is not read to its end."""
    if not within_share(text, rule, 1):
        return False
    return not rule.max_lines or line_count(text) <= rule.max_lines


def within_share(text: str, rule: Rule, share: float) -> bool:
    """Whether `text` takes at most `share` of each byte and token ceiling."""
    if ceiling := byte_ceiling(rule):
        allowed = ceiling * share
        if len(text) > allowed or utf8_size(text) > allowed:
            return False
    if rule.max_tokens and rule.tokenizer is not None:
        return within_tokens(text, int(rule.max_tokens * share), rule.tokenizer)
    return True


def largest_cut(cut: Callable[[int], str], rule: Rule, upper_bound: int) -> str:
    """The fullest result within the ceilings, or "". `cut` takes a size in bytes, at most `upper_bound`."""
    most = min(byte_ceiling(rule) or upper_bound, upper_bound)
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


def utf8_size(text: str) -> int:
    """The size of `text` in bytes. A lone surrogate counts as three."""
    return len(text) if text.isascii() else sum(map(len, utf8_pieces(text)))


def utf8_pieces(text: str) -> Iterator[bytes]:
    """`text` encoded piece by piece, so that a long one never keeps other threads waiting for the interpreter."""
    for start in range(0, len(text), _PIECE_CHARS):
        yield text[start : start + _PIECE_CHARS].encode(errors="surrogatepass")


# Sharing a budget among the calls of a step, or the parts of a result


def capped(rule: Rule, max_bytes: int) -> Rule:
    """`rule` with a byte ceiling of at most `max_bytes`, where 0 leaves it as it is."""
    if not max_bytes or 0 < rule.max_bytes <= max_bytes:
        return rule
    return rule.model_copy(update={"max_bytes": max_bytes})


def remaining_rule(text: str, rule: Rule) -> Rule | None:
    """What the ceilings of `rule` leave beside `text`, or None if it takes more than half of one."""
    if not text:
        return rule
    if not within_share(text, rule, 0.5):
        return None
    size = utf8_size(text)
    tokens = -(-size // BYTES_PER_TOKEN) if rule.tokenizer is None else count_tokens(text, rule.tokenizer)
    taken = {"max_bytes": size, "max_tokens": tokens}
    left = {field: max(limit - used, 1) for field, used in taken.items() if (limit := getattr(rule, field))}
    return rule.model_copy(update=left)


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
        for part, size, share in zip(limits, sizes, fair_shares(limit, sizes), strict=True):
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
        demands["max_lines"] = rule.max_lines, list(map(line_count, texts))
    if rule.max_tokens and rule.tokenizer is not None:
        counts = [count_tokens(text, rule.tokenizer) if fits(text, rule) else rule.max_tokens + 1 for text in texts]
        demands["max_tokens"] = rule.max_tokens, counts
    return demands


def fair_shares(budget: int, sizes: Sequence[int]) -> list[int]:
    """Small sizes whole, and equal shares of the rest for the others."""
    shares = [0] * len(sizes)
    for place, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], budget // (len(sizes) - place))
        budget -= shares[index]
    return shares
