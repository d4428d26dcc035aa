"""Helpers for testing an agent with no key and no network, under any test framework.

| To check | Use |
|---|---|
| What your agent sends to the model, and what it does with a reply | `ScriptedChatModel` and `call_tool` |
| That an overlay reaches the model and no client | `check_overlay_hidden` |
| That a knowledge provider of your own enforces access | `tidegate.knowledge.testing` |
| How a real model behaves, release after release | `tidegate.evals` |
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, cast, get_args

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.types import StreamMode
from pydantic import BaseModel

from langchain_tidegate._scripted_model import ScriptedChatModel, call_tool
from langchain_tidegate.steering._filter import hide_overlays
from tidegate import ConfigurationError

__all__ = ["ScriptedChatModel", "acheck_overlay_hidden", "call_tool", "check_overlay_hidden"]

_MODES = list(get_args(StreamMode))


def check_overlay_hidden(
    agent: Pregel[Any, Any, Any, Any], input: Any, config: Mapping[str, Any], *, text: str, context: Any = None
) -> None:
    """Run `agent` once, and raise `AssertionError` unless `text` reached the model and no client could see it.

    Middleware of your own can leak an overlay by saving or streaming the request. Put an overlay first, then run this
    check on the agent as you deploy it, with only the model swapped.

    It reads every `stream()` mode, subgraphs included, which covers the result, and every checkpoint of the thread.
    `acheck_overlay_hidden` also reads `astream_events`, filtered by `hide_overlays`.

    Args:
        agent: The agent, or any compiled graph.
        input: The run's input.
        config: The run's config, with its thread id.
        text: A distinctive part of the overlay's text.
        context: The run's context, usually the `Principal`.

    Raises:
        AssertionError: The text showed in the places that the error lists, or it never reached the model.
        ConfigurationError: `text` is blank.

    Example:
        >>> from langchain_tidegate import Principal, SteeringMiddleware
        >>> from tidegate.steering import MemorySteeringStore, Message, PutRequest
        >>> store = MemorySteeringStore()
        >>> writer = store.writer(account_id="acme", thread_id="t1")
        >>> _ = writer.put(PutRequest(overlay_id="tone", message=Message(text="Be brief."), reason="support.tone"))
        >>> agent = create_agent(model, middleware=[SteeringMiddleware(store, principal=Principal(account_id="acme"))])
        >>> check_overlay_hidden(agent, {"messages": ["Hi"]}, {"configurable": {"thread_id": "t1"}}, text="Be brief.")
    """
    search = _Search(text)
    for _, mode, part in agent.stream(input, search.watch(config), context=context, stream_mode=_MODES, subgraphs=True):
        search.look(f"stream mode {mode}", part)
    if isinstance(agent.checkpointer, BaseCheckpointSaver):
        search.look("checkpoints", list(agent.checkpointer.list(_whole_thread(config))))
    search.conclude()


async def acheck_overlay_hidden(
    agent: Pregel[Any, Any, Any, Any], input: Any, config: Mapping[str, Any], *, text: str, context: Any = None
) -> None:
    """The async twin of `check_overlay_hidden`. It also reads `astream_events` through `hide_overlays`."""
    search = _Search(text)
    events = agent.astream_events(input, search.watch(config), context=context, stream_mode=_MODES, subgraphs=True)
    async for event in hide_overlays(events):
        if event["event"] == "on_chain_stream" and not event["parent_ids"]:
            _, mode, part = event["data"]["chunk"]
            search.look(f"stream mode {mode}", part)
        else:
            search.look("astream_events", event)
    if isinstance(agent.checkpointer, BaseCheckpointSaver):
        search.look("checkpoints", [saved async for saved in agent.checkpointer.alist(_whole_thread(config))])
    search.conclude()


class _Search(BaseCallbackHandler):
    """Notes whether a text was sent to the model, and each other place where it shows."""

    run_inline = True

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise ConfigurationError("text= takes a distinctive part of an overlay's text.")
        self._text = text
        self._sent = False
        self._leaks: set[str] = set()

    def watch(self, config: Mapping[str, Any]) -> RunnableConfig:
        return merge_configs(cast("RunnableConfig", config), {"callbacks": [self]})

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self._sent = self._sent or self._is_in(messages)

    def look(self, place: str, value: object) -> None:
        if place not in self._leaks and self._is_in(value):
            self._leaks.add(place)

    def conclude(self) -> None:
        if self._leaks:
            raise AssertionError(f"The overlay's text shows in: {', '.join(sorted(self._leaks))}.")
        if not self._sent:
            raise AssertionError(
                "The overlay's text never reached the model. Put it under this run's account and thread id, and give "
                "the agent SteeringMiddleware."
            )

    def _is_in(self, value: object) -> bool:
        return any(self._text in string for string in _strings(value))


def _whole_thread(config: Mapping[str, Any]) -> RunnableConfig:
    return {"configurable": {"thread_id": str(config.get("configurable", {}).get("thread_id"))}}


def _strings(value: object) -> Iterator[str]:
    """Every string inside `value`. Its repr alone would escape line breaks and leave out some fields."""
    pending, seen = [value], {}
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value  # held, so that its id is not given to another object
        if isinstance(value, Mapping):
            pending += [*value.keys(), *value.values()]
        elif isinstance(value, list | tuple | set | frozenset | BaseModel):
            pending += value
        elif dataclasses.is_dataclass(value):
            pending += (getattr(value, field.name, None) for field in dataclasses.fields(value))
        else:
            yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)
