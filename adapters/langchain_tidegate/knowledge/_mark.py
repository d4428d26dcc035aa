"""Keeps the evidence guard's mark in an agent's state, where nothing can lower it."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.channels import LastValue
from langgraph.types import Command

from langchain_tidegate.knowledge._history import is_summary
from tidegate.knowledge._evidence import Mark

KEY = "tidegate_evidence"


class _Ratchet(LastValue[int]):
    """Keeps the highest value written. A reducer would not do, since an update can bypass one with `Overwrite`."""

    def update(self, values: Sequence[int]) -> bool:
        current = self.get() if self.is_available() else Mark.UNKNOWN
        highest = max((value for value in values if type(value) is int), default=current)
        return highest > current and super().update([highest])


class MarkedState(AgentState[Any]):
    tidegate_evidence: NotRequired[Annotated[int, _Ratchet, PrivateStateAttr]]


def with_mark(result: Any) -> Any:
    """A tool's result together with the mark, so that both reach the state in one write."""
    mark = {KEY: Mark.MARKED.value}
    if isinstance(result, ToolMessage):
        return Command(update={"messages": [result], **mark})
    if isinstance(result, Command) and result.graph is None and isinstance(result.update, dict):
        return Command(update={**result.update, **mark}, goto=result.goto, resume=result.resume)
    return [*(result if isinstance(result, list) else [result]), Command(update=mark)]


def calls_any(messages: Sequence[BaseMessage], tools: Collection[str]) -> bool:
    replies = (message for message in messages if isinstance(message, AIMessage))
    return any(call["name"] in tools for reply in replies for call in reply.tool_calls)


def has_evidence(messages: Sequence[BaseMessage], sources: Collection[str]) -> bool:
    """Whether the history holds a result of one of `sources`. A result need not carry its tool's name."""
    names: dict[str | None, str] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            names.update((call["id"], call["name"]) for call in message.tool_calls)
        elif isinstance(message, ToolMessage) and (
            message.name in sources or names.get(message.tool_call_id) in sources
        ):
            return True
    return False


def has_past(messages: Sequence[BaseMessage]) -> bool:
    return any(isinstance(message, AIMessage | ToolMessage) or is_summary(message) for message in messages)
