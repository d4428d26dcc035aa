"""What a LangChain message holds: who speaks, and which of its content blocks are text, media or something else.

No other module looks inside a content block.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import orjson
from langchain_core.messages import BaseMessage

Block = str | dict[str, Any]
Content = str | list[Block]
Speaker = Literal["system", "user", "assistant", "tool"]

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk", "FunctionMessageChunk"), "tool"),
}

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
_PAYLOAD_KEYS = frozenset({"url", "image_url", "file_id", "file_url", "file_uri", "source_type", "data"})
_ENCODED = re.compile(r"data:|[A-Za-z0-9+/]{76}")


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


def with_text(block: Block | None, text: str) -> Block:
    """A copy of a text block with other text, or a new block if there is none."""
    return text if isinstance(block, str) else {**(block or {"type": "text"}), "text": text}


def with_paragraphs(message: BaseMessage, texts: Sequence[str]) -> BaseMessage:
    """A copy of `message` that ends with `texts`, each a paragraph."""
    content = message.content
    if isinstance(content, str):
        content = "\n\n".join([content, *texts] if content else texts)
    else:
        # Some servers join blocks with nothing between them.
        content = [*content, with_text(None, "\n\n".join(["", *texts] if content else texts))]
    return message.model_copy(update={"content": content})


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
    """Whether a block carries or links to media. A link among fields that no provider knows belongs to a record."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_TYPES:
        return False
    if isinstance(source := block.get("source"), dict):
        return source.get("type") in ("base64", "url", "file")
    if "base64" in block or "file_data" in block:
        return True
    payload_keys = _PAYLOAD_KEYS | {block["type"]}
    payloads = [block[key] for key in payload_keys.intersection(block)]
    return any(map(_is_encoded, payloads)) or (bool(payloads) and _has_only(block, payload_keys | _MEDIA_KEYS))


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
