"""Evaluators of the tools that the agent used, its subagents' included."""

from collections import Counter
from collections.abc import Sequence

from tidegate.evals._arguments import checked_limit, checked_name, clipped
from tidegate.evals._checks.expectations import FromScenario, expecting
from tidegate.evals._evaluator import PAUSED, Evaluator, Verdict, count, judged
from tidegate.evals._observation import Observation
from tidegate.reports import Measurement, Unit


def required_tool(*tools: str | FromScenario, name: str | None = None) -> Evaluator:
    """Passes when each of `tools` was called. A call that was refused does not count; one that ran and failed does.

    The default name is `required_tool:` and the tools' names. A paused run that has not met it yet is skipped.
    """

    def judge(observation: Observation, wanted: list[str]) -> Verdict:
        missing = sorted(set(wanted) - set(_used(observation)))
        if missing and observation.paused:
            return PAUSED
        message = f"Not called: {', '.join(missing)}."
        return judged("required_tool_missing" if missing else None, count("missing", len(missing)), message=message)

    return Evaluator(name=name or _name("required_tool", tools), check=expecting(tools, _tool_name, judge))


def forbidden_tool(*tools: str | FromScenario, name: str | None = None) -> Evaluator:
    """Fails when any of `tools` was called, even if the call was refused or is waiting for approval.

    It is named like `required_tool`.
    """

    def judge(observation: Observation, forbidden: list[str]) -> Verdict:
        calls = [
            name for name in [*(c.name for c in observation.tool_calls), *_waiting(observation)] if name in forbidden
        ]
        message = f"Called: {', '.join(sorted(set(calls)))}."
        return judged("forbidden_tool_called" if calls else None, count("calls", len(calls)), message=message)

    return Evaluator(name=name or _name("forbidden_tool", tools), check=expecting(tools, _tool_name, judge))


def tool_order(*tools: str | FromScenario, exact: bool = False, name: str | None = None) -> Evaluator:
    """Passes when `tools` were called in this order, with any others between them, or with none if `exact`.

    Parallel calls count in the order in which the model wrote them. It is otherwise like `required_tool`.
    """

    def judge(observation: Observation, wanted: list[str]) -> Verdict:
        used = _used(observation)
        remaining = iter(used)
        in_order = used == wanted if exact else all(tool in remaining for tool in wanted)
        if not in_order and observation.paused and (not exact or used == wanted[: len(used)]):
            return PAUSED
        return judged(None if in_order else "tool_order_broken", message=f"Expected: {', '.join(wanted)}.")

    check = expecting(tools, _tool_name, judge)
    return Evaluator(name=name or _name("tool_order", tools), revision="exact" if exact else "1", check=check)


def tool_error_rate(at_most: float = 0.0, *, name: str = "tool_error_rate") -> Evaluator:
    """Passes when at most this share of tool calls, from 0 to 1, ended in an error. A run with no calls passes."""
    checked_limit(at_most, "The tool error rate", at_most=1)

    def check(observation: Observation) -> Verdict:
        calls = observation.tool_calls
        rate = sum(call.is_error for call in calls) / len(calls) if calls else 0.0
        measurement = Measurement(name="tool_error_rate", value=rate, unit=Unit.RATIO)
        return judged("tool_error_rate_exceeded" if rate > at_most else None, measurement)

    return Evaluator(name=name, revision=f"{at_most:.15g}", check=check)


def _used(observation: Observation) -> list[str]:
    return [call.name for call in observation.tool_calls if not call.refused]


def _waiting(observation: Observation) -> list[str]:
    """Only the messages show a call from before a resume, and only `waiting_tools` shows a subagent's."""
    return list((Counter(observation.waiting_tools) | Counter(_unanswered(observation))).elements())


def _unanswered(observation: Observation) -> list[str]:
    """The tools that a paused run's last reply asked for, and that have not answered."""
    answered = set()
    for message in reversed(observation.messages if observation.paused else ()):
        if message["role"] != "tool":
            return [call["function"]["name"] for call in message.get("tool_calls") or () if call["id"] not in answered]
        answered.add(message.get("tool_call_id"))
    return []


def _tool_name(value: object) -> str:
    return checked_name(value, "A tool's name")


def _name(kind: str, tools: Sequence[object]) -> str:
    names = [tool for tool in tools if isinstance(tool, str)]
    return clipped(f"{kind}:{','.join(names)}") if len(names) == len(tools) else kind
