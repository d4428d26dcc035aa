"""What is noted about a root run while it goes on. It holds references and does no work, for it runs inline."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.types import Command

from tidegate.reports import TargetErrorClass


@dataclass(slots=True, repr=False, eq=False)
class ModelUse:
    name: str
    agent_node: UUID | None
    """The run of `create_agent`'s model node, if the call was made there."""
    tools: Any
    """The schemas of the tools that it was offered."""
    in_tool: bool
    started: float = field(default_factory=perf_counter)
    duration: float = 0.0
    result: LLMResult | None = None
    finished: bool = False
    """Whether it answered or failed, rather than being left in mid-stream."""


@dataclass(slots=True, repr=False, eq=False)
class ToolUse:
    name: str
    arguments: Any
    asked_by: ModelUse | None = None
    """None for a call from code, a retry, and a call that was asked for before the run resumed."""
    in_state: bool = False
    """Whether the request entered the agent's state, unlike one in a reply that middleware read or threw away."""
    ran: bool = False
    raised: bool = False
    output: Any = None
    reply: Any = None
    """The message that answered the call in the graph's state, after middleware had its say."""
    is_output: bool = False
    """Whether the model's own node answered it. That is how structured output travels, and no tool is involved."""

    def was_asked_in(self, node: UUID) -> bool:
        return self.asked_by is not None and self.asked_by.agent_node == node


@dataclass(slots=True, repr=False, eq=False)
class Trace:
    root: UUID
    scenario: object
    input: Any = None
    inherited_model_name: object = None
    started: float = field(default_factory=perf_counter)
    resumed: bool = False
    ended: bool = False
    duration: float = 0.0
    output: Any = None
    error: TargetErrorClass | None = None
    run_ids: list[UUID] = field(default_factory=list)
    models: list[ModelUse] = field(default_factory=list)
    last_request: Any = ()
    """What the outermost model was last sent, for runs whose output holds no conversation."""
    tools: list[ToolUse] = field(default_factory=list)
    calls: dict[tuple[UUID | None, object], ToolUse] = field(default_factory=dict)
    """The latest use under each tool call id. Subagents may repeat ids, so the enclosing tool is part of the key."""
    documents: dict[UUID, list[Any]] = field(default_factory=dict)
    counts: list[tuple[str, int]] = field(default_factory=list)
    interrupts: set[object] = field(default_factory=set)

    def note_requests(self, model: ModelUse, result: LLMResult, scope: UUID | None) -> None:
        """Note the tool calls in a model's reply now, since one to a tool that does not exist gives no event."""
        for call in field_of(first_message(result), "tool_calls") or ():
            use = ToolUse(call["name"], call["args"], model)
            self.tools.append(use)
            self.calls[scope, call["id"]] = use

    def start_tool(self, name: str, arguments: Any, call_id: object, scope: UUID | None) -> ToolUse:
        """The use that a model asked for, or a new one for a retry, a resumed call or a call from code."""
        use = self.calls.get((scope, call_id))
        if use is None or use.ran or use.name != name:
            use = self.calls[scope, call_id] = ToolUse(name, arguments)
            self.tools.append(use)
        use.arguments, use.ran = arguments, True
        return use

    def note_replies(self, update: Any, node: UUID, scope: UUID | None) -> None:
        """Pair the tool messages in a node's update with their calls, and note the requests that it holds."""
        for item in update if isinstance(update, list) else (update,):
            state = item.update if isinstance(item, Command) else item
            messages = state.get("messages") if isinstance(state, dict) else state
            messages = messages if isinstance(messages, (list, tuple)) else (messages,)
            if self.resumed:
                self._note_earlier_requests(messages, scope)
            for message in messages:
                call_id = field_of(message, "tool_call_id")
                if isinstance(call_id, str) and (use := self.calls.get((scope, call_id))):
                    if not use.ran and use.was_asked_in(node):
                        use.is_output = field_of(message, "status") != "error"
                    use.reply = message
            if messages:
                self._note_requests_in_state(messages[0], node, scope)

    def _note_requests_in_state(self, message: Any, node: UUID, scope: UUID | None) -> None:
        for call in field_of(message, "tool_calls") or ():
            if (use := self.calls.get((scope, call.get("id")))) and use.was_asked_in(node):
                use.in_state = True

    def _note_earlier_requests(self, messages: Sequence[Any], scope: UUID | None) -> None:
        """Note calls from before the interrupt that are answered without running, as when a person rejects one."""
        answers = messages[1:] if messages and field_of(messages[0], "tool_calls") else messages
        if not all(isinstance(field_of(answer, "tool_call_id"), str) for answer in answers):
            return  # A whole conversation, whose earlier calls belong to earlier runs.
        for answer in answers:
            if (key := (scope, field_of(answer, "tool_call_id"))) not in self.calls:
                self.calls[key] = ToolUse(str(field_of(answer, "name") or ""), None)
                self.tools.append(self.calls[key])


def field_of(message: Any, name: str) -> Any:
    """A field of a message, which a `Command` may hold as a plain dict. None if it has none."""
    # Both isinstance and a missing attribute are slow on a pydantic model.
    return (message if isinstance(message, dict) else getattr(message, "__dict__", {})).get(name)


def first_message(result: LLMResult | None) -> Any:
    """The reply in a result: a message from a chat model, text from any other, or None."""
    if result is None or not result.generations or not result.generations[0]:
        return None
    generation = result.generations[0][0]
    return getattr(generation, "message", generation.text)


def snapshot(value: Any) -> Any:
    """A copy deep enough that a caller who goes on appending to its messages does not change what was seen."""
    if isinstance(value, dict):
        return {key: list(item) if isinstance(item, list) else item for key, item in value.items()}
    return list(value) if isinstance(value, list) else value


def model_name(serialized: dict[str, Any], options: dict[str, Any], metadata: dict[str, Any], trace: Trace) -> str:
    """The name in the model's configuration, or else the name of its class."""
    # A model puts its own name in the metadata, but one that has none lets the caller's value show through.
    own = metadata.get("ls_model_name")
    for name in (options.get("model"), options.get("model_name"), own != trace.inherited_model_name and own):
        if name and isinstance(name, str):
            return name
    return str(serialized.get("id", [""])[-1])
