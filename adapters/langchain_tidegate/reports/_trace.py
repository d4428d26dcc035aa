"""The record of one root run, and its conversion to the framework-free `Observation` that evaluators read.

Recording happens on the agent's path, so it only keeps references. `observe` does the costly work afterwards.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from langchain_tidegate._compat import is_cache_hit, refused_dispatch, token_detail, tool_names, was_dispatched
from langchain_tidegate._messages import readable_text, unedited
from tidegate._telemetry import SpanRef
from tidegate.evals import ModelCall, Observation, Scenario, TokenUsage, ToolCall
from tidegate.reports import TargetErrorClass

_NO_ID = object()  # An invalid call may lack an id, and None stands for a call from code.
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "ToolMessageChunk": "tool"}


@dataclass(slots=True, repr=False, eq=False)
class ModelUse:
    name: str
    agent_node: UUID | None
    """The run of `create_agent`'s model node, if the call was made there."""
    tools: Any
    """The schemas of the tools that it was offered."""
    in_tool: bool
    provider: object = None
    started: float = field(default_factory=perf_counter)
    duration: float = 0.0
    result: LLMResult | None = None
    reply: Any = None
    """Its message, or the part that came before an error. An LLM cache swaps the one in `result` at a later hit."""
    kept_invalid_calls: bool = False
    """Whether its reply entered the agent's state with calls that could not be parsed."""
    finished: bool = False
    """Whether it answered or failed, rather than being left in mid-stream."""


@dataclass(slots=True, repr=False, eq=False)
class ToolUse:
    name: str
    arguments: Any
    asked_by: ModelUse | None = None
    """None for a call from code, a retry, and a call that was asked for before the run resumed."""
    call_id: object = None
    request: Any = None
    """The message that asked for it in the agent's state. None for a reply that middleware read or threw away."""
    parse_error: str | None = None
    """Why the request could not be read, if it is among the reply's `invalid_tool_calls`."""
    ran: bool = False
    raised: bool = False
    output: Any = None
    reply: Any = None
    """The message that answered the call in the graph's state, after any changes by middleware."""
    is_output: bool = False
    """Whether the model's own node answered it. Structured output is sent that way, and no tool runs."""

    def was_asked_in(self, node: UUID) -> bool:
        return self.asked_by is not None and self.asked_by.agent_node == node

    def is_unanswered(self) -> bool:
        return self.request is not None and not self.ran and self.reply is None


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
    exception: BaseException | None = None
    """What the root raised. It holds the run's frames, so an observation never refers to it."""
    span: SpanRef | None = None
    """OpenTelemetry's span when the root began."""
    account: str | None = None
    """The caller's account, if telemetry asks for it."""
    run_ids: list[UUID] = field(default_factory=list)
    models: list[ModelUse] = field(default_factory=list)
    last_request: Any = ()
    """What the outermost model was last sent, for runs whose output holds no conversation."""
    checkpoint: tuple[Any, int] | None = None
    """The messages that a graph's latest step was given, and how many model calls had started by then."""
    tools: list[ToolUse] = field(default_factory=list)
    calls: dict[tuple[UUID | None, object], ToolUse] = field(default_factory=dict)
    """The latest use under each tool call id. Subagents may repeat ids, so the enclosing tool is part of the key."""
    documents: dict[UUID, list[Any]] = field(default_factory=dict)
    counts: list[tuple[str, int]] = field(default_factory=list)
    interrupts: set[object] = field(default_factory=set)

    def note_requests(self, model: ModelUse, scope: UUID | None) -> None:
        """Note the tool calls in a model's reply now, since one to a tool that does not exist gives no event."""
        fields = _fields(model.reply)
        for call in fields.get("tool_calls") or ():
            use = ToolUse(call["name"], call["args"], model, call["id"])
            self.tools.append(use)
            self.calls[scope, call["id"]] = use
        for call in fields.get("invalid_tool_calls") or ():
            error = call.get("error") or "The arguments could not be parsed."
            use = ToolUse(call.get("name") or "", call.get("args"), model, parse_error=error)
            self.tools.append(use)
            key = scope, call.get("id") or _NO_ID
            if key not in self.calls or self.calls[key].asked_by is not model:
                self.calls[key] = use

    def start_tool(self, name: str, arguments: Any, call_id: object, scope: UUID | None) -> ToolUse:
        """The use that a model asked for, or a new one for a retry, a resumed call or a call from code."""
        use = self.calls.get((scope, call_id))
        if use is None or use.ran or use.name != name:
            use = self.calls[scope, call_id] = ToolUse(name, arguments)
            self.tools.append(use)
        use.arguments, use.ran, use.parse_error = arguments, True, None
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
                fields = _fields(message)
                if (call_id := fields.get("tool_call_id")) is None:
                    self._note_requests_in_state(message, node, scope)
                elif isinstance(call_id, str) and (use := self.calls.get((scope, call_id))):
                    if not use.ran and use.was_asked_in(node):
                        use.is_output = fields.get("status") != "error"
                    use.reply = message

    def _note_requests_in_state(self, message: Any, node: UUID, scope: UUID | None) -> None:
        fields = _fields(message)
        for call in fields.get("tool_calls") or ():
            if (use := self.calls.get((scope, call.get("id")))) and use.was_asked_in(node):
                use.request, use.parse_error = message, None
                if not use.ran:  # Middleware may have rewritten it, as a dispatcher does to name the real tool.
                    use.name, use.arguments = call.get("name", use.name), call.get("args", use.arguments)
        for call in fields.get("invalid_tool_calls") or ():
            if (use := self.calls.get((scope, call.get("id") or _NO_ID))) and use.asked_by and use.was_asked_in(node):
                use.asked_by.kept_invalid_calls = True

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
    return _fields(message).get(name)


def _fields(message: Any) -> dict[str, Any]:
    return message if isinstance(message, dict) else getattr(message, "__dict__", {})


def first_message(result: LLMResult | None) -> Any:
    """The reply in a result: a message from a chat model, text from any other, or None."""
    if result is None or not result.generations or not result.generations[0]:
        return None
    generation = result.generations[0][0]
    return getattr(generation, "message", generation.text)


def observe(trace: Trace, scenario: Scenario, *, conversation: bool = True) -> Observation:
    """What the run did, or has done so far. It may raise on values that are not what LangChain promises.

    The run may have crashed, or still be going on another thread.
    Converting the conversation takes time in proportion to its length, so leave it out when nothing will read it.
    """
    messages = tuple([_chat_message(message) for message in _conversation(trace)]) if conversation else ()
    documents = [each for found in list(trace.documents.values()) for each in found]
    counts: dict[str, int] = {}
    for name, count in trace.counts:
        counts[name] = counts.get(name, 0) + count
    return Observation(
        scenario=scenario,
        output=trace.output,
        answer=_answer(trace, messages) if conversation else "",
        structured=_state_field(trace.output, "structured_response"),
        messages=messages,
        model_calls=tuple([_model_call(model, trace) for model in trace.models]),
        tool_calls=tuple([_tool_call(use, trace) for use in trace.tools if _happened(use, trace)]),
        waiting_tools=tuple([use.name for use in trace.tools if use.is_unanswered()]) if trace.interrupts else (),
        documents=tuple([{"id": each.id, "text": each.page_content, "metadata": each.metadata} for each in documents]),
        duration=trace.duration or perf_counter() - trace.started,
        interrupts=len(trace.interrupts),
        counts=counts,
        run_ids=(str(trace.root),),
    )


def _state_field(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _conversation(trace: Trace) -> list[BaseMessage]:
    """The messages that the run returned or had when it stopped, or else the last exchange with its outermost model."""
    if (returned := _as_messages(_state_field(trace.output, "messages"))) is not None:
        return returned
    stopped = not _completed(trace)
    state, start = trace.checkpoint if stopped and trace.checkpoint else (None, 0)
    if (earlier := _as_messages(state)) is None:
        earlier, start = convert_to_messages(trace.last_request), 0
    # A request may hold overlays and results that have shrunk.
    messages = [original for each in earlier if (original := unedited(each)) is not None]
    last = next((model for model in reversed(trace.models[start:]) if not model.in_tool), None)
    if last is not None and last.result is not None and last.reply is not None:
        messages.append(AIMessage(last.reply) if isinstance(last.reply, str) else last.reply)
    return [*messages, *_late_results(messages, trace)] if stopped else messages


def _completed(trace: Trace) -> bool:
    return trace.ended and trace.error is None


def _as_messages(value: Any) -> list[BaseMessage] | None:
    if isinstance(value, list | tuple):
        with suppress(ValueError, NotImplementedError):  # A graph of the user's own may keep anything under that key.
            return convert_to_messages(value)
    return None


def _late_results(messages: list[BaseMessage], trace: Trace) -> Iterator[BaseMessage]:
    """The results of the last reply's calls that no later step got to see."""
    answered = set()
    for message in reversed(messages):
        if message.type != "tool":
            break
        answered.add(field_of(message, "tool_call_id"))
    else:
        return
    for call in field_of(message, "tool_calls") or ():
        if call["id"] not in answered and (use := trace.calls.get((None, call["id"]))):
            result = use.output if use.reply is None else use.reply
            if field_of(result, "tool_call_id") is not None:
                yield ToolMessage(_text(result), tool_call_id=call["id"], name=call["name"])


def _chat_message(message: BaseMessage) -> dict[str, Any]:
    role = field_of(message, "role") or _ROLES.get(message.type, message.type)
    converted = {"role": role, "content": _text(message)}
    if role == "tool":
        converted.update(tool_call_id=field_of(message, "tool_call_id"), name=message.name)
    elif calls := field_of(message, "tool_calls"):
        converted["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.dumps(call["args"], default=str, skipkeys=True)},
            }
            for call in calls
        ]
    return converted


def _text(message: Any) -> str:
    """The text of a message. One that a `Command` holds as a dict can have any value as its content."""
    content = field_of(message, "content")
    if isinstance(content, str | list):
        return readable_text(content, field_of(message, "additional_kwargs"))
    return "" if content is None else str(content)


def _answer(trace: Trace, messages: tuple[dict[str, Any], ...]) -> str:
    if not _completed(trace):
        return ""
    output = trace.output
    if isinstance(output, BaseMessage):
        return _text(output)
    if isinstance(output, str):
        return output
    # After a tool with return_direct, the answer is the tool's message.
    if messages and messages[-1]["role"] in ("assistant", "tool"):
        return str(messages[-1]["content"])
    return ""


def _model_call(model: ModelUse, trace: Trace) -> ModelCall:
    duration = model.duration or (trace.started + trace.duration if trace.duration else perf_counter()) - model.started
    return ModelCall(
        model=model.name,
        provider=model.provider if isinstance(model.provider, str) else "",
        usage=_usage(model),
        duration=max(duration, 0),
        is_error=model.result is None,
        cached=model.result is not None and is_cache_hit(field_of(model.reply, "usage_metadata"), model.result),
    )


def _usage(model: ModelUse) -> TokenUsage | None:
    try:
        if usage := field_of(model.reply, "usage_metadata"):
            sent, generated = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
            return TokenUsage(
                input_tokens=usage["input_tokens"],
                output_tokens=usage["output_tokens"],
                cache_read_tokens=token_detail(sent, "cache_read"),
                cache_creation_tokens=token_detail(sent, "cache_creation"),
                reasoning_tokens=token_detail(generated, "reasoning"),
            )
        if model.result is not None and (usage := (model.result.llm_output or {}).get("token_usage")):
            return TokenUsage(input_tokens=usage["prompt_tokens"], output_tokens=usage["completion_tokens"])
    except (ValueError, KeyError, TypeError):
        pass  # Some providers send -1 or null for what they do not know.
    return None


def _happened(use: ToolUse, trace: Trace) -> bool:
    if use.parse_error is not None and use.asked_by is not None:
        # Outside `create_agent` there is no telling whether the reply was used.
        return use.asked_by.kept_invalid_calls or use.asked_by.agent_node is None
    if use.reply is not None:
        return use.ran or not use.is_output
    # A guard may remove a request or end the run. A request that waits on an interrupt is counted on resume.
    return use.ran or (use.request is not None and not trace.interrupts)


def _tool_call(use: ToolUse, trace: Trace) -> ToolCall:
    message = use.output if use.reply is None else use.reply
    reply_id = field_of(message, "tool_call_id")
    result = _text(message) if reply_id is not None else (use.parse_error or "") if message is None else str(message)
    is_error = use.raised or bool(use.parse_error) or (reply_id is not None and field_of(message, "status") == "error")
    name, arguments, request, call_id, ran = use.name, use.arguments, use.request, use.call_id or reply_id, use.ran
    if not ran and use.asked_by is None and (earlier := _earlier_request(call_id, trace.output)):
        request, name, arguments = earlier
    metadata = field_of(request, "response_metadata") or {}
    if meant := refused_dispatch(metadata, call_id, arguments):
        (name, arguments), ran = meant, False
    models = trace.models if use.asked_by is None else [use.asked_by]
    return ToolCall(
        name=name,
        arguments=arguments,
        result=result,
        is_error=is_error,
        refused=not ran and (is_error or use.reply is None),
        registered=ran or was_dispatched(metadata, call_id) or any(name in tool_names(each.tools) for each in models),
    )


def _earlier_request(call_id: object, output: Any) -> tuple[Any, str, Any] | None:
    """The message, name and arguments of the call with this id in the conversation that the run returned."""
    messages = _state_field(output, "messages")
    for message in reversed(messages) if isinstance(messages, list) else ():
        for call in field_of(message, "tool_calls") or ():
            if call.get("id") == call_id and "args" in call:
                return message, call["name"], call["args"]
    return None
