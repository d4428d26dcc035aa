"""A LangChain agent as a target for the eval runner."""

import asyncio
import threading
from typing import Any
from uuid import UUID, uuid4

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel

from langchain_tidegate._compat import unwrap
from langchain_tidegate.reports._trace import Trace, observe
from langchain_tidegate.reports._tracker import SCENARIO_KEY, RunTracker, Span
from tidegate import ConfigurationError
from tidegate.evals import Observation, Scenario
from tidegate.reports import DecodedTargetError, TargetErrorClass


class ObservedAgent:
    """A LangChain agent, graph or other runnable as a target for `tidegate.evals.Runner`.

    Each trial has a new thread id, so a checkpointer carries nothing from one to the next. For a graph, a scenario's
    input may be a question or a list of messages; a dict, and any input to another runnable, is passed as it is.

    Args:
        agent: What to run.
        context: The graph's runtime context, such as a `Principal`, or a function of the scenario that gives it.
        config: Added to each trial's configuration: other callbacks, a recursion limit, configurable values.

    Example:
        >>> from tidegate.evals import Runner, Scenario, required_text
        >>> runner = Runner(suite="smoke@1", target="agent@7", evaluators=[required_text("done")])
        >>> report = runner.run(ObservedAgent(create_agent(model)), [Scenario(id="tidy", input="Tidy up.")])
        >>> report.samples[0].observation.answer
        'Done.'
    """

    def __init__(self, agent: Runnable[Any, Any], *, context: Any = None, config: RunnableConfig | None = None) -> None:
        if not isinstance(agent, Runnable):
            raise ConfigurationError(f"ObservedAgent takes a runnable, not a {type(agent).__name__}. Compile a graph.")
        if config and ("run_id" in config or "thread_id" in config.get("configurable", {})):
            raise ConfigurationError("Each trial gets its own run_id and thread_id. Leave them out of config.")
        self._agent = agent
        self._context = context
        self._config = config
        self._is_graph = isinstance(unwrap(agent), Pregel)
        if context is not None and not self._is_graph:
            raise ConfigurationError("Only a graph, such as create_agent makes, has a context. Leave context= out.")

    def observe(self, scenario: Scenario, *, stop: threading.Event | None = None) -> Observation:
        """Run one trial and return what the agent did. Once `stop` is set, it starts no further step."""
        tracker = _TrialTracker(stop)
        self._agent.invoke(self._input(scenario), **self._options(scenario, tracker))
        return tracker.observation(scenario)

    async def aobserve(self, scenario: Scenario) -> Observation:
        """`observe` on the event loop. Cancel it to stop the agent."""
        tracker = _TrialTracker(None)
        await self._agent.ainvoke(self._input(scenario), **self._options(scenario, tracker))
        return await asyncio.to_thread(tracker.observation, scenario)

    def _input(self, scenario: Scenario) -> Any:
        given = scenario.input
        if self._is_graph and isinstance(given, str | list):
            return {"messages": [{"role": "user", "content": given}] if isinstance(given, str) else given}
        return given

    def _options(self, scenario: Scenario, tracker: RunTracker) -> dict[str, Any]:
        trial: RunnableConfig = {
            "callbacks": [tracker],
            "metadata": {SCENARIO_KEY: scenario.id},
            "configurable": {"thread_id": str(uuid4())},
        }
        options: dict[str, Any] = {"config": merge_configs(self._config, trial)}
        if self._context is not None:
            options["context"] = self._context(scenario) if callable(self._context) else self._context
        return options


class _Stopped(GeneratorExit):
    """Ends a trial that nobody waits for. Like a closed stream, it counts as a cancellation and is never retried."""


class _TrialTracker(RunTracker):
    def __init__(self, stop: threading.Event | None) -> None:
        super().__init__(max_open_runs=4096)
        self._stop = stop
        self._trace: Trace | None = None

    def observation(self, scenario: Scenario) -> Observation:
        if self._trace is not None and self._trace.error is None:
            try:
                return observe(self._trace, scenario)
            except Exception:
                pass  # Not chained to the error below, because its text may quote the run.
        raise DecodedTargetError(TargetErrorClass.INVALID_OBSERVATION)

    def _enter(self, run_id: UUID, inputs: Any, details: dict[str, Any]) -> Span | None:
        # A thread cannot be killed, but each step of the agent begins by coming through here.
        if self._stop is not None and self._stop.is_set():
            raise _Stopped
        return super()._enter(run_id, inputs, details)

    def _finished(self, trace: Trace) -> None:
        self._trace = trace
