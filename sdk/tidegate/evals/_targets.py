"""The agent under test, as the runner sees it."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from tidegate import ConfigurationError
from tidegate.evals._observation import Observation
from tidegate.evals._scenarios import Scenario
from tidegate.evals._threads import Awaiter, in_thread
from tidegate.reports import DecodedTargetError, TargetErrorClass


@runtime_checkable
class Target(Protocol):
    """An agent that can say what it did. `langchain_tidegate.reports.ObservedAgent` is one."""

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        """Run one trial, or raise. `stop` is set when nobody is waiting for the result any more."""

    async def aobserve(self, scenario: Scenario) -> Observation:
        """Run one trial, or raise. It is cancelled when nobody is waiting for the result any more."""


Agent = Target | Callable[[Scenario], Any]


def as_target(agent: Agent, awaiter: Awaiter) -> Target:
    """`agent` itself if it is a target, or a target that calls it."""
    if isinstance(agent, Target):
        return agent
    if hasattr(agent, "invoke"):
        raise ConfigurationError("Wrap a LangChain agent in langchain_tidegate.reports.ObservedAgent(agent).")
    if not callable(agent):
        raise ConfigurationError(f"The agent is a {type(agent).__name__}. Pass a function of the scenario or a Target.")
    return _FunctionTarget(agent, awaiter)


class _FunctionTarget:
    """A plain or async function that returns the answer, a structured response or an `Observation`."""

    def __init__(self, function: Callable[[Scenario], Any], awaiter: Awaiter) -> None:
        self._function = function
        self._awaiter = awaiter

    def observe(self, scenario: Scenario, *, stop: threading.Event) -> Observation:
        started = time.perf_counter()
        result = self._function(scenario)
        if inspect.isawaitable(result):
            result = self._awaiter.wait(result)
        return _observation(result, scenario, time.perf_counter() - started)

    async def aobserve(self, scenario: Scenario) -> Observation:
        started = time.perf_counter()
        if inspect.iscoroutinefunction(self._function):
            result = self._function(scenario)
        else:
            result = await asyncio.wrap_future(in_thread(self._function, scenario))
        if inspect.isawaitable(result):
            result = await result
        return _observation(result, scenario, time.perf_counter() - started)


def _observation(result: object, scenario: Scenario, duration: float) -> Observation:
    if result is None:
        raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)
    if isinstance(result, Observation):
        return result if "duration" in result.model_fields_set else result.model_copy(update={"duration": duration})
    if not isinstance(result, str):
        return Observation(output=result, structured=result, duration=duration)
    asked = [{"role": "user", "content": scenario.input}] if isinstance(scenario.input, str) else []
    messages = (*asked, {"role": "assistant", "content": result})
    return Observation(output=result, answer=result, messages=messages, duration=duration)
