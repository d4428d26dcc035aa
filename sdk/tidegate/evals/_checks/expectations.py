"""What a built-in evaluator looks for: fixed values, or values that each scenario supplies."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tidegate import ConfigurationError
from tidegate.evals._evaluator import Verdict
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario

T = TypeVar("T")

FromScenario = Callable[[Scenario], Any]
"""Gives one value, a list of them, or None where the scenario expects nothing."""


def expecting(
    given: Sequence[object], parse: Callable[[object], T], judge: Callable[[Observation, list[T]], Verdict]
) -> Callable[[Observation], Verdict | None]:
    """A check that passes the expected values to `judge`, and skips a scenario that has none.

    `parse` raises `ConfigurationError` for a bad value. For fixed values that happens now.
    """
    sources = [item for item in given if callable(item)]
    fixed = [parse(value) for item in given if not callable(item) for value in _as_list(item)]
    if not fixed and not sources:
        raise ConfigurationError("Give the evaluator something to look for: values, or a function of the scenario.")

    def check(observation: Observation) -> Verdict | None:
        values = fixed if not sources else [parse(value) for item in given for value in resolve(item, observation)]
        return judge(observation, values) if values else None

    def resolve(item: object, observation: Observation) -> Sequence[object]:
        return _as_list(item(observation.scenario) if callable(item) else item)

    return check


def _as_list(value: object) -> Sequence[object]:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]
