"""Turns a finished trace into the framework-free observation that evaluators read."""

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from langchain_tidegate.reports._trace import ModelUse, ToolUse, Trace, field_of, first_message
from tidegate.evals import ModelCall, Observation, Scenario, TokenUsage, ToolCall

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "ToolMessageChunk": "tool"}


def observe(trace: Trace, scenario: Scenario, *, conversation: bool = True) -> Observation:
    """What the run did. It may raise on values that are not what LangChain promises.

    Converting the conversation takes time in proportion to its length, so leave it out when nothing will read it.
    """
    output = trace.output
    messages = tuple([_chat_message(message) for message in _conversation(trace)]) if conversation else ()
    counts: dict[str, int] = {}
    for name, count in trace.counts:
        counts[name] = counts.get(name, 0) + count
    return Observation(
        scenario=scenario,
        output=output,
        answer=_answer(output, messages) if conversation else "",
        structured=_state_field(output, "structured_response"),
        messages=messages,
        model_calls=tuple([_model_call(model) for model in trace.models]),
        tool_calls=tuple([_tool_call(use, trace) for use in trace.tools if _happened(use, trace)]),
        waiting_tools=tuple([use.name for use in trace.tools if _is_waiting(use)]) if trace.interrupts else (),
        documents=tuple([_document(each) for found in trace.documents.values() for each in found]),
        duration=trace.duration,
        interrupts=len(trace.interrupts),
        counts=counts,
    )


def _document(document: Document) -> dict[str, Any]:
    return {"id": document.id, "text": document.page_content, "metadata": document.metadata}


def _state_field(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _conversation(trace: Trace) -> list[BaseMessage]:
    """The messages that the run returned, or else the last exchange with its outermost model."""
    returned = _state_field(trace.output, "messages")
    if isinstance(returned, list | tuple):
        try:
            return convert_to_messages(returned)
        except (ValueError, NotImplementedError):
            pass  # A graph of the user's own may keep anything under that key.
    reply = next((first_message(model.result) for model in reversed(trace.models) if not model.in_tool), None)
    replies = [] if reply is None else [AIMessage(reply) if isinstance(reply, str) else reply]
    return convert_to_messages([*trace.last_request, *replies])


def _chat_message(message: BaseMessage) -> dict[str, Any]:
    role = field_of(message, "role") or _ROLES.get(message.type, message.type)
    converted = {"role": role, "content": _text(message.content)}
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


def _text(content: Any) -> str:
    """The text in a message's content, without images or reasoning."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return "" if content is None else str(content)
    return "".join(
        block if isinstance(block, str) else str(block.get("text", ""))
        for block in content
        if isinstance(block, str) or (isinstance(block, dict) and block.get("type") == "text")
    )


def _answer(output: Any, messages: tuple[dict[str, Any], ...]) -> str:
    if isinstance(output, BaseMessage):
        return _text(output.content)
    if isinstance(output, str):
        return output
    # A tool with return_direct has the last word.
    if messages and messages[-1]["role"] in ("assistant", "tool"):
        return str(messages[-1]["content"])
    return ""


def _model_call(model: ModelUse) -> ModelCall:
    return ModelCall(model=model.name, usage=_usage(model), duration=model.duration, is_error=model.result is None)


def _usage(model: ModelUse) -> TokenUsage | None:
    try:
        if usage := field_of(first_message(model.result), "usage_metadata"):
            sent, generated = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
            return TokenUsage(
                input_tokens=usage["input_tokens"],
                output_tokens=usage["output_tokens"],
                cache_read_tokens=sent.get("cache_read"),
                cache_creation_tokens=sent.get("cache_creation"),
                reasoning_tokens=generated.get("reasoning"),
            )
        if model.result is not None and (usage := (model.result.llm_output or {}).get("token_usage")):
            return TokenUsage(input_tokens=usage["prompt_tokens"], output_tokens=usage["completion_tokens"])
    except (ValueError, KeyError, TypeError):
        pass  # Some providers send -1 or null for what they do not know.
    return None


def _happened(use: ToolUse, trace: Trace) -> bool:
    if use.reply is not None:
        return use.ran or not use.is_output
    # A guard may strike a request out or end the run. One that waits on an interrupt belongs to the resume.
    return use.ran or (use.in_state and not trace.interrupts)


def _is_waiting(use: ToolUse) -> bool:
    return use.in_state and not use.ran and use.reply is None


def _tool_call(use: ToolUse, trace: Trace) -> ToolCall:
    message = use.output if use.reply is None else use.reply
    call_id = field_of(message, "tool_call_id")
    is_error = use.raised or (call_id is not None and field_of(message, "status") == "error")
    name, arguments = use.name, use.arguments
    if not use.ran and use.asked_by is None and (request := _request(call_id, trace.output)):
        name, arguments = request["name"], request["args"]
    models = trace.models if use.asked_by is None else [use.asked_by]
    return ToolCall(
        name=name,
        arguments=arguments,
        result=_text(field_of(message, "content")) if call_id is not None else "" if message is None else str(message),
        is_error=is_error,
        refused=not use.ran and (is_error or use.reply is None),
        registered=use.ran or any(name in _tool_names(model.tools) for model in models),
    )


def _request(call_id: object, output: Any) -> Any:
    """The call with this id in the conversation that the run returned, or None."""
    messages = _state_field(output, "messages")
    for message in reversed(messages) if isinstance(messages, list) else ():
        for call in field_of(message, "tool_calls") or ():
            if call.get("id") == call_id and "args" in call:
                return call
    return None


def _tool_names(tools: Any) -> Iterator[object]:
    """The names in tool schemas, as OpenAI, Anthropic, Gemini and Bedrock spell them."""
    for tool in tools if isinstance(tools, list | tuple) else ():
        if isinstance(tool, dict):
            yield (tool.get("function") or tool.get("toolSpec") or tool).get("name")
            yield from _tool_names(tool.get("function_declarations"))
