"""Rules that hold for one block of code, in one thread or task."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from tidegate._errors import ConfigurationError
from tidegate.tool_output._rule import Rule

_rules: ContextVar[Mapping[str, Rule] | None] = ContextVar("tidegate_rules", default=None)


@contextmanager
def with_rules(rules: Mapping[str, Rule]) -> Iterator[None]:
    """Set rules by tool name until the block ends. The map is copied, and an inner block replaces an outer one's."""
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
