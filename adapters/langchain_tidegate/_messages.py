"""What a LangChain message holds: who speaks, and which of its content blocks are text, media or something else.

No other module looks inside a content block.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

import orjson
from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages

from tidegate import ConfigurationError

Block = str | dict[str, Any]
Content = str | list[Block]
Speaker = Literal["system", "user", "assistant", "tool"]

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk", "FunctionMessageChunk"), "tool"),
}

# pydantic copies such a key of `__dict__` with the message, and neither serialises nor compares it. A private attribute
# would be compared, and an edited message would not equal one that says the same.
_ORIGINAL = "_tidegate_original"
_POSTSCRIPT = "_tidegate_postscript"

# Stored anchors depend on these four through `fingerprint`, so they cannot change.
_TEXT_TYPES = ("text", "input_text", "output_text")
_FILE_TYPES = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
_SOURCE_KEYS = ("image_url", "input_audio", "file", "source", "url", "base64", "data", "file_data", "file_id")
_INCIDENTAL_KEYS = ("id", "index", "cache_control")

_MEDIA_TYPES = (*_FILE_TYPES, "media", "video_url", "computer_screenshot")
_COMMON_KEYS = frozenset({*_INCIDENTAL_KEYS, "type", "extras"})
_TEXT_KEYS = _COMMON_KEYS | {"text", "annotations", "citations"}
_TEXT_FILE_KEYS = _TEXT_KEYS | {"mime_type", "title", "context"}
_MEDIA_KEYS = _COMMON_KEYS | {"mime_type", "mimeType", "media_type", "filename", "detail", "metadata"}
# What providers and MCP servers put beside media that is itself in the block.
_DESCRIBING_KEYS = _MEDIA_KEYS | {
    *("name", "title", "context", "description", "caption", "alt", "alt_text", "format", "width", "height"),
    *("annotations", "_meta", "citations", "transformations", "prompt_cache_breakpoint"),
    *("video_metadata", "media_resolution", "media_processing"),
}
_CITABLE_KEYS = _COMMON_KEYS | {"source", "title", "context", "content", "citations"}
_STRUCTURAL_KEYS = ("type", "source_type", "mime_type", "mimeType", "media_type", "cache_control")
_DETAILS = ("low", "high", "auto", "original")
_DOCUMENT_TEXT = {"text": "data", "content": "content"}
_CUSTOM_OUTPUT = "custom_tool_call_output"
_COMPUTER_OUTPUT = "computer_call_output"
# Where other blocks keep their text. Bedrock's own have no type.
_READABLE_KEYS = {"refusal": "refusal", "text-plain": "text", "untyped": "text", _CUSTOM_OUTPUT: "output"}
_UNMIXED_TYPES = ("search_result", "tool_reference", "tool_result", _CUSTOM_OUTPUT, _COMPUTER_OUTPUT)
_BLANK_IMAGE = (  # one white pixel
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)
_PAYLOAD_KEYS = frozenset({"url", "image_url", "file_id", "file_url", "file_uri", "source_type", "data"})
_ENCODED = re.compile(r"data:[\w.+/-]*[;,]|[A-Za-z0-9+/]{76}")


def checked_messages(messages: Iterable[MessageLikeRepresentation]) -> list[BaseMessage]:
    """What a user gave to a plain function, as a new list of messages."""
    if not isinstance(messages, str | dict | BaseMessage):
        # LangChain's own error would quote the message.
        with suppress(ValueError, TypeError, KeyError, NotImplementedError):
            return convert_to_messages(messages)
    raise ConfigurationError("messages must be a list of messages, (role, text) pairs or dicts with role and content.")


def speaker_of(message: BaseMessage) -> Speaker:
    """Who a message is from. An unknown role counts as the user's, which is the least trusted."""
    kind = message.type
    if kind in ("chat", "ChatMessageChunk"):
        kind = getattr(message, "role", kind)
    return _SPEAKERS.get(kind, "user")


def text_of(block: object) -> str | None:
    """The text of a text block, or None for any other block."""
    if isinstance(block, dict) and block.get("type") in _TEXT_TYPES:
        block = block.get("text")
    return block if isinstance(block, str) else None


def text_in(content: str | Sequence[object], separator: str = "") -> str:
    """The text of a message's content, without its media or reasoning."""
    return content if isinstance(content, str) else separator.join(filter(None, map(text_of, content)))


def readable_text(content: str | Sequence[object], extras: object = None) -> str:
    """`text_in`, and the text of refusals, attached texts, search results and providers' wrappers, for evaluators.

    `extras` is the message's `additional_kwargs`, where OpenAI's client puts a refusal and the words of a spoken reply.
    """
    text = content if isinstance(content, str) else "".join(map(_readable_block, content))
    if text or not extras:
        return text
    fields = _standard(extras)
    return text_of(fields.get("refusal")) or text_of(_standard(fields.get("audio")).get("transcript")) or ""


def _readable_block(block: object) -> str:
    fields = _standard(block)
    if (text := text_of(fields or block)) is not None:
        return text
    if (cited := citable(fields)) is not None:
        return f"{cited[1]}\n"
    inner = fields.get(_READABLE_KEYS.get(str(fields.get("type", "untyped")), ""))
    return readable_text(inner) if isinstance(inner, str | list) else ""


def with_text(block: Block | None, text: str) -> Block:
    """A copy of a text block with other text, or a new block if there is none."""
    return text if isinstance(block, str) else {**(block or {"type": "text"}), "text": text}


def edited(message: BaseMessage, content: Content) -> BaseMessage:
    """A copy of `message` with other content, for one request. `unedited` leads back from it and from its copies."""
    copy = message.model_copy(update={"content": content})
    vars(copy).setdefault(_ORIGINAL, message)
    return copy


def added(message: BaseMessage) -> BaseMessage:
    """Mark a new message as one that tidegate put in a request, and return it."""
    vars(message)[_ORIGINAL] = None
    return message


def unedited(message: BaseMessage) -> BaseMessage | None:
    """The message as it was before tidegate first edited it, or None if tidegate added it."""
    original: BaseMessage | None = message.__dict__.get(_ORIGINAL, message)
    return original


def with_paragraphs(message: BaseMessage, texts: Sequence[str]) -> BaseMessage:
    """A copy of `message` that ends with `texts`, each a paragraph."""
    content = message.content
    if isinstance(content, str):
        content = "\n\n".join([content, *texts] if content else texts)
    else:
        # Some servers join blocks with nothing between them.
        content = [*content, with_text(None, "\n\n".join(["", *texts] if content else texts))]
    return edited(message, content)


def map_texts(value: Any, change: Callable[[list[str]], list[str]]) -> Any:
    """A copy of some content with every string changed. `change` gets together the texts that a provider will join.

    It looks under every key, because documents, search results and providers' own blocks each use different ones.
    """
    if isinstance(value, str):
        return change([value])[0]
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    texts = [text_of(block) for block in value]
    changed = iter(change([text for text in texts if text is not None]))
    return [
        map_texts(block, change) if text is None else with_text(block, next(changed))
        for block, text in zip(value, texts, strict=True)
    ]


# Tool results. LangChain passes on any list of dicts whose `type` is a block type, so a directory listing can arrive
# as "file" blocks. These checks tell real blocks from such records by their other fields.


def result_text(block: object) -> str | None:
    """The text of a text block or an attached text file, or None for any other block and for a record."""
    if not isinstance(block, dict):
        return text_of(block)
    is_file = block.get("type") == "text-plain"
    text = text_of({**block, "type": "text"} if is_file else block)
    return text if _has_only(block, _TEXT_FILE_KEYS if is_file else _TEXT_KEYS) else None


def is_media(block: object) -> bool:
    """Whether a block carries or links to media. Among fields that no provider knows, that belongs to a record."""
    if _standard(block).get("type") == _COMPUTER_OUTPUT:
        return is_media(_standard(block).get("output"))
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_TYPES:
        return False
    if isinstance(source := block.get("source"), dict):
        return source.get("type") in ("base64", "url", "file") and _has_only(block, _DESCRIBING_KEYS | {"source"})
    payload_keys = _PAYLOAD_KEYS | {block["type"], "base64", "file_data"}
    payloads = [block[key] for key in payload_keys.intersection(block)]
    is_here = "base64" in block or "file_data" in block or any(map(_is_encoded, payloads))
    return bool(payloads) and _has_only(block, payload_keys | (_DESCRIBING_KEYS if is_here else _MEDIA_KEYS))


def citable(block: object) -> tuple[str, str] | None:
    """The label and the text of a search result or a text document, which Claude can cite. None for anything else."""
    if not isinstance(block, dict) or not _has_only(block, _CITABLE_KEYS):
        return None
    source, content = block.get("source"), None
    if block.get("type") == "search_result" and isinstance(source, str) and isinstance(block.get("content"), list):
        content = block["content"]
    elif block.get("type") == "document" and isinstance(source, dict) and "content" not in block:
        content, source = source.get(_DOCUMENT_TEXT.get(str(source.get("type")))), None
    blocks = content if isinstance(content, list) else [content]
    if not all(result_text(each) is not None or is_media(each) for each in blocks):
        return None
    label = " ".join(str(each) for each in (block.get("title"), source, block.get("context")) if each)
    return label, "\n".join(filter(None, map(result_text, blocks)))


def with_result_text(block: Any, text: str) -> Block:
    """`with_text`, also for a block that is `citable`. If its text changes, the passages in it become one."""
    if (cited := citable(block)) is None:
        return with_text(block, text)
    if cited[1] == text:
        return dict(block)
    holder = block if block["type"] == "search_result" else block["source"]
    key = _DOCUMENT_TEXT.get(holder["type"], "content")
    old = holder[key]
    changed = {**holder, key: text if isinstance(old, str) else [with_text(None, text), *filter(is_media, old)]}
    return changed if holder is block else {**block, "source": changed}


def new_source(label: str, text: str, beside: Content) -> Block:
    """A block for a text that tidegate put together, labelled "source: title". Beside search results, it is one too."""
    source, _, title = label.partition(": ")
    for block in beside:
        if isinstance(block, dict) and block.get("type") == "search_result":
            ours = {"type": "search_result", "source": source, "title": title, "content": [with_text(None, text)]}
            return ours | {key: block[key] for key in block.keys() & {"citations"}}
    return with_text(None, text)


def redacted(content: Content, text: Callable[[str], str], value: Callable[[Any], Any]) -> Content:
    """A result with `text` applied to each text in its blocks, and `value` to each record. Media itself is left."""

    def within(item: Any, in_media: bool) -> Any:
        if isinstance(item, list):
            return [within(each, in_media) for each in item]
        if not isinstance(item, dict):
            return text(item) if isinstance(item, str) else item
        in_media = in_media or is_media(item)
        return {key: field(key, each, in_media) for key, each in item.items()}

    def field(key: str, item: Any, in_media: bool) -> Any:
        if key in ("extras", "metadata", "_meta", "annotations"):
            return value(item)
        is_payload = key in ("base64", "file_data") or (
            key in _SOURCE_KEYS and isinstance(item, str) and _is_encoded(item)
        )
        is_structure = key in _STRUCTURAL_KEYS or (key == "detail" and item in _DETAILS)
        return item if is_structure or (in_media and is_payload) else within(item, in_media)

    if isinstance(content, str):
        return text(content)
    return [within(block, False) if is_block(block) else value(block) for block in content]


def is_block(block: object) -> bool:
    """Whether an item of a result is text, media or something to cite, and not a record."""
    return result_text(block) is not None or is_media(block) or citable(block) is not None


def result_content(message: BaseMessage) -> Content:
    """What a tool's answer holds, without a postscript or the wrapping of OpenAI's custom and computer tools."""
    content = _without_postscript(message)
    if (wrapper := custom_output(content)) is not None:
        output = wrapper["output"] or ""
        return output if isinstance(output, str | list) else [output]
    is_screenshot = message.additional_kwargs.get("type") == _COMPUTER_OUTPUT and isinstance(content, str)
    if is_screenshot and str(content).startswith(("data:", "https://", "http://")):
        return [{"type": "input_image", "image_url": content}]
    return content


def custom_output(content: object) -> dict[str, Any] | None:
    """The block that wraps the answer of one of OpenAI's custom tools, if `content` is such an answer."""
    block = _standard(content[0]) if isinstance(content, list) and len(content) == 1 else {}
    is_wrapper = block.get("type") == _CUSTOM_OUTPUT and "output" in block
    return block if is_wrapper and block.keys() <= _COMMON_KEYS | {"output", "call_id"} else None


def wrapped_like(original: object, content: Any) -> Any:
    """`content` in the wrapping of a custom tool's answer, if `original` is one."""
    if (wrapper := custom_output(original)) is None:
        return content
    if isinstance(content, list):
        content = [
            each if (text := text_of(each)) is None else {"type": "input_text", "text": text} for each in content
        ]
    return [{**wrapper, "output": content}]


def loads_tools(content: Content) -> bool:
    """Whether a result makes tools known to Claude. Without it, they could no longer be called."""
    return isinstance(content, list) and any(_standard(block).get("type") == "tool_reference" for block in content)


def with_result(message: BaseMessage, text: str, *, keep_media: bool) -> BaseMessage:
    """A tool's answer with one text in place of all that it held, in a form that its provider accepts."""
    content = result_content(message)
    media = [block for block in content if is_media(block)] if isinstance(content, list) else []
    wrapper = next((block for block in map(_standard, media) if block.get("type") == _COMPUTER_OUTPUT), None)
    if not keep_media:
        # OpenAI takes only a screenshot as the answer to a computer call, and its client leaves any text out.
        is_screenshot = media and message.additional_kwargs.get("type") == _COMPUTER_OUTPUT
        media = [{"type": "input_image", "image_url": _BLANK_IMAGE}] if is_screenshot else []
        if wrapper is not None:
            output = {"type": wrapper["output"]["type"], "image_url": _BLANK_IMAGE}
            media = [{"type": "non_standard", "value": {**wrapper, "output": output}}]
    result = edited(message, wrapped_like(message.content, [with_text(None, text), *media] if media else text))
    return with_paragraphs(result, [postscript]) if (postscript := vars(message).get(_POSTSCRIPT)) else result


def with_postscript(message: BaseMessage, text: str) -> BaseMessage:
    """A tool's answer that ends with a text of ours, which `result_content` leaves out and `with_result` keeps."""
    text = "\n\n".join(filter(None, [vars(message).get(_POSTSCRIPT), text]))
    copy = with_paragraphs(edited(message, _without_postscript(message)), [text])
    vars(copy)[_POSTSCRIPT] = text
    return copy


def _without_postscript(message: BaseMessage) -> Content:
    content, text = message.content, vars(message).get(_POSTSCRIPT)
    if not text or not text_in(content[-1:] if isinstance(content, list) else content).endswith(text):
        return content
    return content.removesuffix(text).removesuffix("\n\n") if isinstance(content, str) else content[:-1]


def takes_text(message: BaseMessage) -> bool:
    """Whether providers accept a text block at the end of a tool's answer."""
    unmixed = any(block.get("type") in _UNMIXED_TYPES or "searchResult" in block for block in _blocks(message))
    return not unmixed and message.additional_kwargs.get("type") != _COMPUTER_OUTPUT


def only_results(message: BaseMessage) -> bool:
    """Whether a message is a tool's answer, or a user turn made of answers in Anthropic's or Bedrock's notation."""
    if (speaker := speaker_of(message)) != "user" or not (blocks := _blocks(message)):
        return speaker == "tool"
    return all(block.get("type") == "tool_result" or "toolResult" in block for block in blocks)


def without_source_citations(message: BaseMessage) -> BaseMessage:
    """A reply without its citations of documents and search results, which Claude numbers by their place."""

    def uncited(block: Block) -> Block:
        if not isinstance(block, dict):
            return block
        lists = {key: block[key] for key in ("citations", "annotations") if isinstance(block.get(key), list)}
        kept = {key: [each for each in cited if not _cites_by_place(each)] for key, cited in lists.items()}
        return {key: kept.get(key, value) for key, value in block.items() if kept.get(key, True) or not value}

    content = message.content if isinstance(message.content, str) else list(map(uncited, message.content))
    return message if content == message.content else edited(message, content)


def _cites_by_place(citation: object) -> bool:
    fields = {**citation, **(citation.get("extras") or {})} if isinstance(citation, dict) else {}
    return "document_index" in fields or "search_result_index" in fields


def _standard(block: object) -> dict[str, Any]:
    """A block without the wrapper in which LangChain keeps a provider's own. Empty for what is not a dict."""
    if isinstance(block, dict) and block.get("type") == "non_standard":
        block = block.get("value")
    return block if isinstance(block, dict) else {}


def has_own_id(block: object) -> bool:
    """Whether a block has an id that LangChain did not make up, which suggests that it is a record."""
    return isinstance(block, dict) and not str(block.get("id", "lc_")).startswith("lc_")


def _has_only(block: dict[str, Any], keys: frozenset[str]) -> bool:
    """A block's id is text, so a numeric one is a record's field."""
    return block.keys() <= keys and isinstance(block.get("id"), str | None)


def _is_encoded(payload: object) -> bool:
    """Whether the media itself is there, as bytes, base64 or a data URL. Some providers nest it one level down."""
    parts = payload.values() if isinstance(payload, dict) else [payload]
    return any(isinstance(part, bytes) or (isinstance(part, str) and _ENCODED.match(part)) for part in parts)


# Tools that Anthropic runs itself


def open_server_calls(reply: BaseMessage, earlier: set[object]) -> set[object]:
    """The ids of the server tools' calls that have no result after `reply`, given those that had none before it."""
    called, answered = set(earlier), set()
    # Other providers' tools have the same standard blocks, and never wait.
    is_claude = reply.response_metadata.get("model_provider", "anthropic") in ("anthropic", "bedrock")
    for block in _blocks(reply):
        kind = str(block.get("type"))
        if kind in ("server_tool_use", "mcp_tool_use") or (kind == "server_tool_call" and is_claude):
            called.add(block.get("id"))
        elif kind.endswith("_tool_result"):
            answered.add(block.get("tool_use_id") or block.get("tool_call_id"))
    return called - answered


def calls_from_code(reply: BaseMessage) -> set[str | None]:
    """The ids of a reply's programmatic calls, whose answers go to code that Claude wrote and not to Claude."""
    return {block.get("id") for block in _blocks(reply) if _caller(block).startswith("code_execution")}


def _caller(block: dict[str, Any]) -> str:
    caller = block.get("caller") or _standard(block.get("extras")).get("caller")
    return str(_standard(caller).get("type"))


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    return [] if isinstance(message.content, str) else list(map(_standard, message.content))


# Thinking

_THINKING_TYPES = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


def holds_thinking(content: Content) -> bool:
    """Whether a message's content has a thinking block, in the notation of any of Claude's clients."""
    return isinstance(content, list) and any(map(_is_thinking, content))


def without_thinking(message: BaseMessage) -> BaseMessage:
    """`message` without its thinking blocks. One that held nothing else stays, empty, since it may be an anchor."""
    if not holds_thinking(message.content):
        return message
    return edited(message, [block for block in message.content if not _is_thinking(block)] or "")


def _is_thinking(block: object) -> bool:
    # OpenAI's reasoning has an id, and its tool calls are refused without it.
    return _standard(block).get("type") in _THINKING_TYPES and not has_own_id(block)


# Anchors


def fingerprint(message: BaseMessage) -> bytes:
    """What a message says, without whatever changes when a client resends it. Stored anchors are digests of this."""
    speaker, content = speaker_of(message), message.content
    extras: list[Any] = []
    if speaker == "assistant":
        # Clients drop a reply's reasoning and provider blocks when they resend it, but keep users' attachments.
        extras = [(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
    elif not isinstance(content, str):
        extras = [_essentials(block) for block in content if text_of(block) is None]
    # Clients trim a message, and join its blocks with or without line breaks.
    text = text_in(content).strip().replace("\n", "")
    return f"{speaker}\n{text}".encode("utf-8", "surrogatepass") + (b"\xff" + _sorted_json(extras) if extras else b"")


def _essentials(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    if block.get("type") in _FILE_TYPES and (source := _source(block)):
        return source
    return {key: block[key] for key in block if key not in _INCIDENTAL_KEYS}


def _source(value: object) -> str | None:
    """An attachment's address, id or data, which is the same in LangChain's notation, OpenAI's and Anthropic's."""
    if isinstance(value, dict):
        return next(filter(None, (_source(value.get(key)) for key in _SOURCE_KEYS)), None)
    if isinstance(value, str):
        return value.partition(",")[2] if value.startswith("data:") else value
    return None


def _sorted_json(value: object) -> bytes:
    try:
        return orjson.dumps(value, str, orjson.OPT_SORT_KEYS)
    except TypeError:  # lone surrogates, huge integers, or keys that are not text
        return ascii(value).encode()
