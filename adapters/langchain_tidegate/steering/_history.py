"""Presents LangChain messages to the placement rules."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from tidegate.steering._placement import Speaker

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk", "FunctionMessageChunk"), "tool"),
}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_INCIDENTAL_KEYS = ("id", "index", "cache_control")
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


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

    def fingerprint(self, index: int) -> bytes:
        """Stored anchors are digests of this, so a change here loses them."""
        message = self._messages[index]
        speaker, content = speaker_of(message), message.content
        extras: list[Any] = []
        if not isinstance(content, str):
            # Clients drop a reply's reasoning and provider blocks when they resend it, but keep users' attachments.
            if speaker != "assistant":
                extras = [_essentials(block) for block in content if text_of(block) is None]
            content = "".join(text_of(block) or "" for block in content)
        if speaker == "assistant" and isinstance(message, AIMessage):
            extras = [(call["name"], call["args"]) for call in message.tool_calls]
        return f"{speaker}\n{_encoded(extras) if extras else ''}\n{content}".encode(errors="surrogatepass")

    def omits(self, message_id: str) -> bool:
        return any(message.id == message_id for message in self._conversation) and not any(
            message.id == message_id for message in self._messages
        )


def _essentials(block: Any) -> Any:
    return {key: block[key] for key in block if key not in _INCIDENTAL_KEYS} if isinstance(block, dict) else block


def _encoded(value: object) -> str:
    try:
        return _canonical(value)
    except TypeError:  # keys that JSON cannot hold or sort
        return ascii(value)
