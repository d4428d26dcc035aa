"""Takes the model's input out of `astream_events`, for servers that forward it to clients."""

from collections.abc import AsyncIterable, AsyncIterator, Mapping
from typing import Any, TypeVar, cast

from langchain_tidegate._compat import MODEL_NODE, is_graph_step, nodes_of
from tidegate import ConfigurationError

Event = TypeVar("Event", bound=Mapping[str, Any])

_REPLIES = ("on_chat_model_", "on_llm_", "on_parser_")
_ACTIONS = ("on_tool_", "on_retriever_")


async def hide_overlays(events: AsyncIterable[Event]) -> AsyncIterator[Event]:
    """Filter a graph's `astream_events` so that it shows no overlay.

    The filter goes by where an event comes from, and never searches for text.

    - Events of the graph, its nodes, tools and retrievers pass unchanged, as do custom events.
    - Events of models and output parsers lose their `input`. Tokens still stream.
    - Other runs inside a node, the steps of a chain outside any graph, and tools, retrievers and graphs beneath the
      model node keep only their start and end events, with empty `data`.

    Args:
        events: A stream of version v1 or v2. Version v3 needs no filter. The given events are not changed.

    Example:
        >>> async def forward(agent, question, config, send):
        ...     async for event in hide_overlays(agent.astream_events({"messages": [question]}, config)):
        ...         await send(event)
    """
    if not isinstance(events, AsyncIterable):
        raise _wrong_stream()
    root = None
    try:
        async for event in events:
            if not isinstance(event, Mapping) or not {"event", "data", "metadata"} <= event.keys():
                raise _wrong_stream()
            root = root or event.get("run_id")
            if (shown := _shown(event, root)) is not None:
                yield cast("Event", shown)
    finally:
        # A client that hangs up should end the run now, not when the source is collected.
        if close := getattr(events, "aclose", None):
            await close()


def _wrong_stream() -> ConfigurationError:
    return ConfigurationError(
        'hide_overlays takes astream_events with version "v1" or "v2". Version "v3" and astream() need no filter.'
    )


def _shown(event: Mapping[str, Any], root: object) -> Mapping[str, Any] | None:
    kind = event["event"]
    if kind.startswith(_REPLIES):
        return {**event, "data": {key: event["data"][key] for key in ("chunk", "output") if key in event["data"]}}
    if kind == "on_custom_event" or not _may_hold_request(event, root):
        return event
    return None if kind.endswith("_stream") else {**event, "data": {}}


def _may_hold_request(event: Mapping[str, Any], root: object) -> bool:
    nodes = nodes_of(event["metadata"])
    if not nodes:
        is_root = event.get("run_id") == root and event["event"].startswith("on_chain_")
        return not is_root and not event["event"].startswith(_ACTIONS)
    *outer, node = nodes
    if MODEL_NODE in outer:
        return True
    if event["name"] == node and is_graph_step(event["tags"]):
        return False
    # A graph built by hand can call the model from a node of any name.
    return node == MODEL_NODE or not event["event"].startswith(_ACTIONS)
