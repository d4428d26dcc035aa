"""What a conversation says about its tool calls: what each was made for, and which were made together."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_tidegate._compat import is_from_middleware, is_summary
from langchain_tidegate._messages import loads_tools, result_content, result_text, speaker_of, text_in, unedited
from langchain_tidegate.tool_output._results import parts_of
from tidegate.tool_output._engine import MOST_TURNS, Focus, Result, Step, as_one_text, join_blocks


def focus_of(state: Any, call_id: str | None, tool: str, arguments: Mapping[str, Any]) -> Focus:
    """The focus of a call. Overlays are never in a graph's state, so they cannot reach it."""
    reply, earlier = _split_at_call(state, call_id)
    turns = (_said(message) for message in reversed(earlier) if _is_users_own(message))
    return Focus(tuple(islice(filter(None, turns), MOST_TURNS)), _said(reply) if reply else "", tool, arguments)


def calls_in_step(state: Any, call_id: str | None) -> int:
    reply, _ = _split_at_call(state, call_id)
    return len(reply.tool_calls) if reply else 1


def steps_in(messages: Sequence[object], is_exempt: Callable[[str], bool]) -> tuple[list[Step], list[int]]:
    """The steps of a history, without its overlays, and the place of each result among the messages."""
    steps: list[Step] = []
    places: list[int] = []
    turns: list[str] = []
    results: list[Result] = []
    calls: dict[str | None, Any] = {}
    reply = ""
    for place, message in enumerate([*messages, None]):
        if isinstance(message, ToolMessage):
            call: Mapping[str, Any] = calls.get(message.tool_call_id) or {"name": message.name or "", "args": {}}
            if not is_exempt(call["name"]) and not loads_tools(message.content):
                text, media = _contents(message)
                failed = message.status == "error"
                results.append(Result(message.tool_call_id, call["name"], call["args"], text, media, failed))
                places.append(place)
            continue
        if results:
            steps.append(Step(tuple(turns), reply, tuple(results)))
            turns, results = [], []
        own = unedited(message) if isinstance(message, BaseMessage) else None
        if isinstance(own, AIMessage):
            reply, calls = _said(own), {call["id"]: call for call in own.tool_calls}
        elif own is not None and _is_users_own(own) and (said := _said(own)):
            turns.append(said)
    return steps, places


def _contents(message: ToolMessage) -> tuple[str, int]:
    """The text of a result, and how many images and files it has."""
    content = result_content(message)
    if isinstance(content, str):
        return content, 0
    if len(texts := [text for text in map(result_text, content) if text is not None]) == len(content):
        return join_blocks(texts), 0
    parts = list(parts_of(content))
    return as_one_text(parts), sum(part.is_media for part in parts)


def messages_in(state: Any) -> list[Any]:
    """The messages of a graph's state, which is a mapping, an object or the list itself."""
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return list(messages) if isinstance(messages, list | tuple) else []


def _split_at_call(state: Any, call_id: str | None) -> tuple[AIMessage | None, list[Any]]:
    """The reply that made a call, and the messages before it. Without such a reply, all of them."""
    messages = messages_in(state)
    for index in reversed(range(len(messages))):
        message = messages[index]
        if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
            return message, messages[:index]
    return None, messages


def _is_users_own(message: object) -> bool:
    if not isinstance(message, BaseMessage) or speaker_of(message) != "user":
        return False
    return not is_from_middleware(message) and not is_summary(message)


def _said(message: BaseMessage) -> str:
    return text_in(message.content, "\n").strip()
