"""A LangChain agent as a target for the eval runner."""

import asyncio
import inspect
import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast
from uuid import uuid4

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from langchain_tidegate._compat import map_clients, unwrap
from langchain_tidegate._runtime import account_to_export
from langchain_tidegate.reports._flow import Flow
from langchain_tidegate.reports._tracker import SCENARIO_KEY
from tidegate import ConfigurationError
from tidegate._telemetry import warn
from tidegate.evals import Observation, Scenario
from tidegate.evals._engine import Waiter, current_trial, in_thread, when_done


class ObservedAgent:
    """A LangChain agent, graph or other runnable as a target for `tidegate.evals.Runner`.

    Each trial has a new thread id, so a checkpointer carries nothing from one to the next. To find a sample in a
    tracing UI, filter by the run metadata `tidegate_report`, `tidegate_scenario` and `tidegate_trial`.

    For a graph, a scenario's input may be a question or a list of messages. A dict, and any input to another runnable,
    is passed as it is. Only a graph takes several `turns`, each of which may also be one message or a `Command`. If it
    has no checkpointer, the trial gets one in memory.

    Each of a scenario's answers is used once, so it does not matter whether the model makes its calls together or one
    by one. An interrupt takes the first unused answer that is `for` a tool, node or subagent that it is in, or else the
    first that names none. If there is none, the trial ends as a pause.

    - `interrupt()` gets the answer's value. Parallel ones choose in the order of the calls, or of their nodes' names.
    - `HumanInTheLoopMiddleware` takes one decision for each call: "approve", "reject", or LangChain's own, such as
      `{"type": "edit", "edited_action": ...}`, singly or as `{"decisions": [...]}`.
    - A breakpoint takes None, True or "approve".

    Args:
        agent: What to run.
        context: The graph's runtime context, such as a `Principal`, or a function of the scenario that gives it.
        config: Added to each trial's configuration: other callbacks, a recursion limit, configurable values.
        setup: A plain or async function of the scenario and the trial's thread id, called before the first turn. It
            counts towards the runner's timeout, and not towards the duration of a trial that finishes. A trial already
            gets the global overlays and those of its principal's account and user, and `setup` can put the thread's
            own, through `store.writer(account_id=..., thread_id=thread_id)`.

    Example:
        >>> from tidegate.evals import Runner, Scenario, required_text
        >>> runner = Runner(suite="smoke@1", target="agent@7", evaluators=[required_text("done")])
        >>> report = runner.run(ObservedAgent(create_agent(model)), [Scenario(id="tidy", input="Tidy up.")])
        >>> report.samples[0].observation.answer
        'Done.'
    """

    def __init__(
        self,
        agent: Runnable[Any, Any],
        *,
        context: Any = None,
        config: RunnableConfig | Mapping[str, Any] | None = None,
        setup: Callable[[Scenario, str], object] | None = None,
    ) -> None:
        if not isinstance(agent, Runnable):
            raise ConfigurationError(f"ObservedAgent takes a runnable, not a {type(agent).__name__}. Compile a graph.")
        if config and ("run_id" in config or "thread_id" in config.get("configurable", {})):
            raise ConfigurationError("Each trial gets its own run_id and thread_id. Leave them out of config.")
        if setup is not None:
            _check_setup(setup)
        self._agent = agent
        self._context = context
        self._config = cast("RunnableConfig | None", config)
        self._setup = setup
        self._graph = graph if isinstance(graph := unwrap(agent), Pregel) else None
        if context is not None and self._graph is None:
            raise ConfigurationError("Only a graph, such as create_agent makes, has a context. Leave context= out.")

    def observe(self, scenario: Scenario, *, stop: threading.Event | None = None) -> Observation:
        """Run one trial and return what the agent did. Once `stop` is set, it starts no further step."""
        agent, flow, thread_id = self._agent_for(scenario), Flow(scenario, stop), str(uuid4())
        if self._setup and inspect.isawaitable(pending := self._setup(scenario, thread_id)):
            Waiter().run(pending)
        for given, options in self._runs(scenario, flow, thread_id):
            agent.invoke(given, **options)
        return flow.observation()

    async def aobserve(self, scenario: Scenario) -> Observation:
        """`observe` on the event loop. Cancel it to stop the agent."""
        agent, flow, thread_id = self._agent_for(scenario), Flow(scenario, None), str(uuid4())
        if self._setup:
            # An async function only makes its coroutine there, which then runs on this loop.
            pending = (await when_done(in_thread(self._setup, scenario, thread_id))).result()
            if inspect.isawaitable(pending):
                await pending
        for given, options in self._runs(scenario, flow, thread_id):
            await agent.ainvoke(given, **options)
        return await asyncio.to_thread(flow.observation)

    def _agent_for(self, scenario: Scenario) -> Runnable[Any, Any]:
        if len(scenario.turns) < 2:
            return self._agent
        if self._graph is None:
            raise _refusal(scenario, "Only a graph keeps a thread from turn to turn. Wrap a model in create_agent.")
        saver = InMemorySaver(serde=_ByReference())

        def with_memory(part: Any) -> Any:
            forgets = isinstance(part, Pregel) and not isinstance(part.checkpointer, BaseCheckpointSaver)
            return part.copy({"checkpointer": saver}) if forgets else part

        agent: Runnable[Any, Any] = map_clients(self._agent, with_memory)
        if not isinstance(getattr(unwrap(agent), "checkpointer", None), BaseCheckpointSaver):
            raise _refusal(scenario, "A graph inside a wrapper of your own needs a checkpointer for several turns.")
        return agent

    def _runs(self, scenario: Scenario, flow: Flow, thread_id: str) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The input and the keyword arguments of each run."""
        options = {}
        if self._context is not None:
            options["context"] = self._context(scenario) if callable(self._context) else self._context
        metadata: dict[str, Any] = {SCENARIO_KEY: scenario.id}
        if trial := current_trial():
            trial.observe_so_far = flow.so_far
            trial.account = account_to_export(runtime=Runtime(**options))
            metadata.update(tidegate_report=trial.report_id, tidegate_trial=trial.number)
        for given, handlers in flow.steps(lambda turn: self._input(scenario, turn)):
            run: RunnableConfig = {
                "callbacks": handlers,
                "metadata": metadata,
                "configurable": {"thread_id": thread_id},
            }
            yield given, {"config": merge_configs(self._config, run), **options}

    def _input(self, scenario: Scenario, given: Any) -> Any:
        if self._graph is None:
            return given
        if scenario.turns and "messages" in self._graph.channels:
            given = _chat_turn(scenario, given, set(self._graph.channels))
        if isinstance(given, str | list):
            return {"messages": [{"role": "user", "content": given}] if isinstance(given, str) else given}
        return given


def _chat_turn(scenario: Scenario, turn: Any, state_keys: set[str]) -> Any:
    """A turn in a form that `input` takes. LangGraph drops keys that it does not know, and would run on no message."""
    if isinstance(turn, int | float):  # A file may give a reply such as an order's number, or true, without quotes.
        return json.dumps(turn)
    if isinstance(turn, BaseMessage | tuple):
        return [turn]
    if not isinstance(turn, dict) or not turn or turn.keys() & state_keys:
        return turn
    if "content" in turn:
        return [turn]
    raise _refusal(scenario, "A turn has no key of the graph's state. In YAML, put text that has a colon in quotes.")


def _refusal(scenario: Scenario, message: str) -> ConfigurationError:
    """An error that is also logged, since the runner logs only the type of what an agent raises."""
    warn("evals", "The scenario %r cannot be run. %s", scenario.id, message)
    return ConfigurationError(message)


def _check_setup(setup: Callable[..., object]) -> None:
    try:
        inspect.signature(setup).bind(None, None)
    except TypeError:
        raise ConfigurationError("setup must be a function of the scenario and the trial's thread id.") from None


class _ByReference:
    """A serializer that keeps the objects themselves: a graph without a checkpointer may have any in its state."""

    def __init__(self) -> None:
        self._objects: dict[bytes, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        key = uuid4().bytes
        self._objects[key] = _copy_containers(obj)
        return "reference", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return _copy_containers(self._objects[data[1]])


def _copy_containers(value: Any) -> Any:
    """LangGraph changes the dicts and lists of a checkpoint that it has saved or loaded."""
    if type(value) in (dict, defaultdict):
        copied = value.copy()
        copied.update({key: _copy_containers(item) for key, item in value.items()})
        return copied
    return type(value)(map(_copy_containers, value)) if type(value) in (list, set) else value
