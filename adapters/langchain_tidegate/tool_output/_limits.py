"""Chooses the limit for a tool."""

import warnings
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from langchain_core.tools import BaseTool

from langchain_tidegate._runtime import PAGES_ITSELF
from tidegate import ConfigurationError
from tidegate.projection import Policy
from tidegate.tool_output import Rule, rules_from_context
from tidegate.tool_output._readback_budgets import capped

DEFAULT_RULE = Rule(max_bytes=16_000, truncation="salient")


class Limit(NamedTuple):
    """Everything that applies to one call."""

    rule: Rule
    """The size of the result, whether or not there is a policy."""
    policy: Policy | None
    argument_errors: Rule
    """The size of a complaint about the model's arguments, under a policy."""

    def capped(self, max_bytes: int) -> "Limit":
        return Limit(capped(self.rule, max_bytes), self.policy, capped(self.argument_errors, max_bytes))

    def resized(self, rule: Rule) -> "Limit":
        return Limit(rule, self.policy, rule)


def limit_of(choice: Rule | Policy, default: Rule) -> Limit:
    if isinstance(choice, Rule):
        return Limit(choice, None, choice)
    budget = choice.max_response_bytes
    return Limit(Rule(max_bytes=budget, truncation="salient") if budget else default, choice, default)


# The mode matters once a share of a step caps it.
_UNLIMITED = limit_of(Rule(truncation="salient"), DEFAULT_RULE)


class LimitTable:
    """Limits by tool name: a rule in context, then the exact name, then the first matching glob, then the default."""

    def __init__(self, rules: Mapping[str, Rule | Policy] | None, default: Rule | Policy) -> None:
        rules = {} if rules is None else rules
        if not isinstance(default, Rule | Policy):
            raise ConfigurationError(
                f"default= takes a Rule or a Policy, not a {type(default).__name__}. Rule() sets no limit."
            )
        if not isinstance(rules, Mapping) or not all(isinstance(name, str) for name in rules):
            raise ConfigurationError(
                'rules takes a map of tool names, such as {"bash": Rule(max_lines=50)}. Pass one rule for all tools '
                "as default=."
            )
        for name, choice in rules.items():
            if not isinstance(choice, Rule | Policy):
                raise ConfigurationError(f"The rule for {name!r} is a {type(choice).__name__}. Use a Rule or a Policy.")
        self._default = limit_of(default, DEFAULT_RULE)
        self._named = {name: limit_of(choice, self._default.rule) for name, choice in rules.items()}
        self._globs = [name for name in rules if not set("*?[").isdisjoint(name)]
        self.unchecked = list(rules)
        """The names that have not yet been compared with an agent's tools."""

    def pick(self, name: str, tool: BaseTool | None = None) -> Limit:
        key = name if name in self._named else next((glob for glob in self._globs if fnmatchcase(name, glob)), None)
        if key is not None:
            limit = self._named[key]
        else:
            limit = _UNLIMITED if tool is not None and _pages_itself(tool) else self._default
        in_context = (rules_from_context() or {}).get(name)
        return limit if in_context is None else limit.resized(in_context)

    def warn_of_unmatched(self, tool_names: Collection[str]) -> None:
        """A misspelled name would silently leave a tool without its allowlist."""
        names, self.unchecked = self.unchecked, []
        for name in names:
            if name not in tool_names and not any(fnmatchcase(tool, name) for tool in tool_names):
                warnings.warn(
                    f"ToolOutputMiddleware has a rule for {name!r}, which matches none of the agent's tools "
                    f"({', '.join(sorted(tool_names))}). Check its spelling.",
                    stacklevel=2,
                )


def _pages_itself(tool: BaseTool) -> bool:
    if tool.metadata and tool.metadata.get(PAGES_ITSELF):
        return True
    # Anyone may call a tool read_file; only deepagents' is known to page.
    module = getattr(getattr(tool, "func", None), "__module__", None) or ""
    return tool.name == "read_file" and module.partition(".")[0] == "deepagents"
