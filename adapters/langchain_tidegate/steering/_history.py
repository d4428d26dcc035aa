"""Presents LangChain messages to the placement rules."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from langchain_core.messages import BaseMessage

from tidegate.steering._placement import Speaker

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk", "FunctionMessageChunk"), "tool"),
}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "input_file", "document")
_SOURCE_KEYS = ("image_url", "input_audio", "file", "source", "url", "base64", "data", "file_data", "file_id")
_INCIDENTAL_KEYS = ("id", "index", "cache_control")


def speaker_of(message: BaseMessage) -> Speaker:
    """Who a message is from. A role that we do not know counts as the user's, which is the least trusted."""
    kind = message.type
    if kind in ("chat", "ChatMessageChunk"):
        kind = getattr(message, "role", kind)
    return _SPEAKERS.get(kind, "user")


def text_of(block: object) -> str | None:
    """The text of a content block, or None if it is another kind of block."""
    if isinstance(block, dict) and block.get("type") in _TEXT_BLOCKS:
        block = block.get("text")
    return block if isinstance(block, str) else None


class MessageHistory:
    """The `History` of a request. `conversation` is the whole of it, when the request may hold only a part."""

    def __init__(self, messages: Sequence[BaseMessage], conversation: Sequence[BaseMessage]) -> None:
        self._messages = messages
        self._conversation = conversation

    def __len__(self) -> int:
        return len(self._messages)

    def message_id(self, index: int) -> str | None:
        return self._messages[index].id

    def speaker(self, index: int) -> Speaker:
        return speaker_of(self._messages[index])

    def find(self, message_id: str) -> list[int]:
        return [index for index, message in enumerate(self._messages) if message.id == message_id]

    def fingerprints(self, start: int, stop: int) -> Iterable[bytes]:
        return map(_fingerprint, self._messages[start:stop])

    def omits(self, message_id: str) -> bool:
        if len(self._conversation) <= len(self._messages):
            return False
        return message_id in [message.id for message in self._conversation] and not self.find(message_id)


def _fingerprint(message: BaseMessage) -> bytes:
    """Stored anchors are digests of these bytes, so they are part of the stored format."""
    speaker, content = speaker_of(message), message.content
    extras: list[Any] = []
    if speaker == "assistant":
        # Clients drop a reply's reasoning and provider blocks when they resend it, but keep users' attachments.
        extras = [(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
    elif not isinstance(content, str):
        extras = [_essentials(block) for block in content if text_of(block) is None]
    text = content if isinstance(content, str) else "".join(text_of(block) or "" for block in content)
    # Clients trim a message, and join its blocks with or without line breaks.
    text = text.strip().replace("\n", "")
    return f"{speaker}\n{text}".encode("utf-8", "surrogatepass") + (b"\xff" + _encoded(extras) if extras else b"")


def _essentials(block: Any) -> Any:
    if not isinstance(block, dict):
        return block
    if block.get("type") in _MEDIA_BLOCKS and (source := _source(block)):
        return source
    return {key: block[key] for key in block if key not in _INCIDENTAL_KEYS}


def _source(value: object) -> str | None:
    """An attachment's address, id or data, which is the same in LangChain's notation, OpenAI's and Anthropic's."""
    if isinstance(value, dict):
        return next(filter(None, (_source(value.get(key)) for key in _SOURCE_KEYS)), None)
    if isinstance(value, str):
        return value.partition(",")[2] if value.startswith("data:") else value
    return None


def _encoded(value: object) -> bytes:
    try:
        return orjson.dumps(value, str, orjson.OPT_SORT_KEYS)
    except TypeError:  # lone surrogates, huge integers, or keys that are not text
        return ascii(value).encode()
