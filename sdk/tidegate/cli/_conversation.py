"""Reads a conversation that was saved as JSON in OpenAI's, Anthropic's or LangChain's notation.

The notations are not told apart, since LangChain's messages hold the others' blocks. Errors never quote the file.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from tidegate._errors import ConfigurationError
from tidegate.tool_output._engine import Part

Speaker = Literal["system", "user", "assistant", "tool"]

_UNKNOWN_TOOL = "(unknown)"
_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_HOLDERS = ("messages", "input", "values", "channel_values", "body", "inputs")
_SYSTEM_KEYS = ("system", "instructions")
_TEXT_TYPES = ("text", "input_text", "output_text", "text-plain")
_MEDIA_TYPE = re.compile(r"(?:input_)?(?:image|audio|video|file)(?:_url)?|document|media|computer_screenshot")
_PAYLOAD_KEYS = ("source", "url", "image_url", "base64", "data", "file_data", "file_id", "file_url", "file_uri")
_CALL_BLOCKS = ("tool_use", "tool_call", "invalid_tool_call", "function_call")
_ARGUMENT_KEYS = ("args", "arguments", "input", "action", "operation")
_PROVIDERS_ITEM = re.compile(r"reasoning|compaction|item_reference|mcp_\w+|tool_search_\w+|\w+_call")
_SPACE = re.compile(r"\s*")
_EXPECTED = "Give OpenAI, Anthropic or LangChain messages, as a list or under the key 'messages'"


class Call(NamedTuple):
    id: str
    tool: str
    arguments: Mapping[str, Any]


class Message(NamedTuple):
    """A message in any notation. Each result of a tool is a message of its own."""

    speaker: Speaker
    parts: list[Part]
    calls: tuple[Call, ...] = ()
    """Those that a reply makes, or the one that a result answers."""


class _UnreadableError(Exception):
    """Says what is wrong with a message, to follow its number."""


def read_conversation(data: bytes) -> list[Message]:
    """The messages in `data`, with each reply as one message and each result joined to its call."""
    system, items = _find_messages(_parse(data))
    messages = []
    for number, item in [*((0, each) for each in system), *enumerate(items, 1)]:
        try:
            messages += _read_item(item)
        except _UnreadableError as error:
            place = f"message {number:,}" if number else "the system prompt"
            raise ConfigurationError(f"{place} {error}. {_EXPECTED}") from None
    return _joined(messages)


# The file


def _parse(data: bytes) -> Any:
    """The JSON in `data`. Several values, as in JSON Lines, become a list."""
    if data.startswith(b"SQLite format 3\0"):
        raise ConfigurationError(
            "the input is a SQLite database. To replay a checkpointer's thread, save "
            "langchain_core.load.dumps(agent.get_state(config).values) to a file"
        )
    try:
        try:
            return json.loads(data)
        except json.JSONDecodeError as error:
            return list(_values(error.doc))
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno:,}, column {error.colno:,}"
    except UnicodeDecodeError as error:
        raise ConfigurationError(f"the input is not Unicode at byte {error.start:,}: save it as UTF-8") from None
    except ValueError:
        cause = "A number has too many digits"
    raise ConfigurationError(f"the input is not valid JSON or JSON Lines. {cause}")


def _values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = decoder.raw_decode(text, space.end())
        yield value


def _find_messages(value: Any) -> tuple[list[Any], list[Any]]:
    """The system messages that a request keeps apart, and the list of all the others."""
    system = []
    while not isinstance(value, list) or _conversations_in(value):
        if isinstance(value, list):
            value, *others = _conversations_in(value)
            if others:
                raise ConfigurationError(
                    f"the input holds {len(others) + 1:,} conversations or states: pipe one of them to tidegate replay"
                )
        elif key := _holder_key(value):
            system += [{"role": "system", "content": value[name]} for name in _SYSTEM_KEYS if value.get(name)]
            value = value[key]
        else:
            raise ConfigurationError(f"the input holds no list of messages. {_EXPECTED}")
    if not value:
        raise ConfigurationError(f"the input holds no messages. {_EXPECTED}")
    return system, value


def _conversations_in(items: list[Any]) -> list[Any]:
    """The items that hold messages, if these are not messages. A list that opens with a role is a message."""
    are_lists = all(isinstance(item, list) and not (item and isinstance(item[0], str)) for item in items)
    return items if are_lists else list(filter(_holder_key, items))


def _holder_key(value: Any) -> str | None:
    """The key that leads to the messages, if `value` is a request, a state, a thread or a traced run."""
    if not isinstance(value, dict) or "role" in value or "call_id" in value:
        return None
    key = next((key for key in _HOLDERS if isinstance(value.get(key), list | dict)), None)
    # A graph's run puts out the whole conversation, and a model's or a node's only what is new.
    return "outputs" if key == "inputs" and _message_count(value.get("outputs")) > _message_count(value[key]) else key


def _message_count(state: Any) -> int:
    messages = state.get("messages") if isinstance(state, dict) else None
    return len(messages) if isinstance(messages, list) else 0


def _joined(messages: list[Message]) -> list[Message]:
    """OpenAI's Responses API gives one reply as several items, and few notations name the tool in a result."""
    joined: list[Message] = []
    calls: dict[str, Call] = {}
    for message in messages:
        if message.speaker == "tool":
            message = message._replace(calls=(calls.get(message.calls[0].id, message.calls[0]),))
        elif message.speaker == "assistant":
            calls.update((call.id, call) for call in message.calls)
            if joined and joined[-1].speaker == "assistant":
                before = joined.pop()
                before.parts.extend(message.parts)
                message = before._replace(calls=before.calls + message.calls)
        joined.append(message)
    return joined


# A message


def _read_item(item: Any) -> list[Message]:
    fields = _fields(item)
    kind = _plain_name(fields.get("role") or fields.get("type"))
    if kind not in _SPEAKERS and _plain_name(fields.get("type")) == "chat":
        kind = "user"  # As the middleware counts a role that it does not know.
    if kind.endswith("_call_output"):
        return [_result(fields, fields.get("output"))]
    if _PROVIDERS_ITEM.fullmatch(kind):
        # A call without a `call_id` is of a tool that the provider runs, whose result no middleware sees.
        return [Message("assistant", [], (_call(fields),) if "call_id" in fields else ())]
    if (speaker := _SPEAKERS.get(kind)) is None:
        raise _UnreadableError("has no known role or type")
    if fields.keys().isdisjoint(("content", "tool_calls", "function_call")):
        raise _UnreadableError("has no 'content'")
    content = fields.get("content")
    if speaker == "tool":
        return [_result(fields, content)]
    blocks = _blocks(content)
    parts = [part for part in map(_part, blocks) if part.text is not None or part.is_media]
    if speaker == "assistant":
        return [Message(speaker, parts, _calls(fields, blocks))]
    if isinstance(extras := fields.get("additional_kwargs"), dict) and "lc_source" in extras:
        speaker = "system"  # Middleware wrote it, so it does not say what the user is looking for.
    results = [_result(block, block.get("content")) for block in blocks if block["type"] == "tool_result"]
    return results if results and not parts else [*results, Message(speaker, parts)]


def _plain_name(role_or_type: Any) -> str:
    return str(role_or_type).lower().removesuffix("chunk").removesuffix("message")


def _fields(item: Any) -> dict[str, Any]:
    """A message's own fields, out of the wrapping of LangChain's `dumps` or `messages_to_dict`, or of a log."""
    match item:
        case {"lc": _, "id": [*_, kind], "kwargs": dict(fields)} | {"type": kind, "data": dict(fields)}:
            return {"type": kind, **fields}
        case [str(role), content]:
            return {"role": role, "content": content}
        case {"message": dict(fields)} if "content" not in item:
            return fields
        case dict():
            return item
        case str() if item.startswith("content="):
            raise ConfigurationError(
                "the messages were saved as text, as by json.dumps(default=str): "
                "save them with langchain_core.load.dumps"
            )
    raise _UnreadableError("is not a JSON object")


def _blocks(content: Any) -> list[dict[str, Any]]:
    items = content if isinstance(content, list) else [] if content is None else [content]
    blocks = [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]
    if not all(isinstance(block, dict) and isinstance(block.get("type"), str) for block in blocks):
        raise _UnreadableError("has content that is neither text nor blocks with a 'type'")
    return blocks


def _calls(fields: dict[str, Any], blocks: list[dict[str, Any]]) -> tuple[Call, ...]:
    """LangChain lists a reply's calls, and may keep the provider's blocks for them too."""
    listed = fields.get("tool_calls") or [each for each in [fields.get("function_call")] if each]
    invalid = fields.get("invalid_tool_calls") or []
    if not isinstance(listed, list) or not isinstance(invalid, list):
        raise _UnreadableError("has tool calls that are not a list")
    return tuple(map(_call, [*listed, *invalid] or [block for block in blocks if block["type"] in _CALL_BLOCKS]))


def _call(call: Any) -> Call:
    match call:
        case {"function": dict(inner)} | {"custom": dict(inner)}:
            call = {**call, **inner}
        case {"type": "invalid_tool_call"} if not call.get("name"):
            call = {**call, "name": _UNKNOWN_TOOL}
    name = (call.get("name") or ("call_id" in call and call.get("type"))) if isinstance(call, dict) else None
    if not name or not isinstance(name, str):
        raise _UnreadableError("has a tool call without a name")
    arguments: Any = next((call[key] for key in _ARGUMENT_KEYS if call.get(key)), {})
    if isinstance(arguments, str):
        with suppress(ValueError):  # A custom tool takes plain text, and a model can write bad JSON.
            arguments = json.loads(arguments)
    call_id = call.get("call_id") or call.get("id") or name
    return Call(str(call_id), name, arguments if isinstance(arguments, dict) else {"input": arguments})


def _result(fields: dict[str, Any], content: Any) -> Message:
    # The results of OpenAI's old function calls have only the function's name.
    call_id = next(filter(None, map(fields.get, ("tool_call_id", "tool_use_id", "call_id", "name"))), None)
    if call_id is None:
        raise _UnreadableError("has a tool result without the id of its call")
    return Message("tool", _result_parts(content), (Call(str(call_id), str(fields.get("name") or _UNKNOWN_TOOL), {}),))


def _result_parts(content: Any) -> list[Part]:
    match content:
        case [{"type": "custom_tool_call_output", "output": output}]:
            return _result_parts(output)
        case list():
            return list(map(_part, content))
    return [_part("" if content is None else content)]


# A block


def _part(block: Any) -> Part:
    """Text, media, a source that Claude can cite, or else a value that the model would read as JSON."""
    match block:
        case str():
            return Part(block, block)
        case {"type": kind, "text": str(text)} if kind in _TEXT_TYPES:
            return Part(block, text)
        case {"type": "search_result", "source": str(source), "content": list(content)}:
            return _source(block, source, content)
        case {"type": "document", "source": {"type": "text", "data": text} | {"type": "content", "content": text}}:
            return _source(block, None, text if isinstance(text, list) else [text])
        case {"type": str(kind)} if _MEDIA_TYPE.fullmatch(kind) and block.keys() & {kind, *_PAYLOAD_KEYS}:
            return Part(block, is_media=True)
    return Part(block, may_be_record=True)


def _source(block: dict[str, Any], address: str | None, content: Sequence[Any]) -> Part:
    label = " ".join(str(each) for each in (block.get("title"), address, block.get("context")) if each)
    return Part(block, "\n".join(filter(None, (_part(each).text for each in content))), may_be_record=True, label=label)
