"""Tells apart what a message's content list can hold: text, media, and records that only look like blocks.

LangChain passes on any list of dicts whose `type` is a block type, so a directory listing can arrive as "file" blocks.
"""

import re
from collections.abc import Sequence
from typing import Any

from tidegate.projection._json import dumps
from tidegate.projection._values import to_tree

Block = str | dict[str, Any]
Content = str | list[Block]

_TEXT_TYPES = ("text", "text-plain", "input_text", "output_text")
_MEDIA_TYPES = (
    *("image", "audio", "video", "file", "document", "media", "image_url", "video_url", "computer_screenshot"),
    *("input_image", "input_audio", "input_file"),
)
_COMMON_KEYS = frozenset({"type", "id", "index", "extras", "cache_control"})
_TEXT_KEYS = _COMMON_KEYS | {"text", "annotations", "citations"}
_PLAIN_TEXT_KEYS = _TEXT_KEYS | {"mime_type", "title", "context"}
_MEDIA_KEYS = _COMMON_KEYS | {"mime_type", "mimeType", "media_type", "filename", "detail", "metadata"}
_PAYLOAD_KEYS = frozenset({"url", "image_url", "file_id", "file_url", "file_uri", "source_type", "data"})
_ENCODED = re.compile(r"data:|[A-Za-z0-9+/]{76}")


def blocks_of(content: Content) -> Sequence[Block]:
    return [content] if isinstance(content, str) else content


def is_text(block: object) -> bool:
    if not isinstance(block, dict):
        return isinstance(block, str)
    keys = _PLAIN_TEXT_KEYS if block.get("type") == "text-plain" else _TEXT_KEYS
    return block.get("type") in _TEXT_TYPES and isinstance(block.get("text"), str) and _has_only(block, keys)


def is_media(block: object) -> bool:
    """Whether a block carries or links to media. A link among fields that no provider knows is a record's."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_TYPES:
        return False
    if isinstance(source := block.get("source"), dict):
        return source.get("type") in ("base64", "url", "file")
    if "base64" in block or "file_data" in block:
        return True
    payload_keys = _PAYLOAD_KEYS | {block["type"]}
    payloads = [block[key] for key in payload_keys.intersection(block)]
    return any(map(_is_encoded, payloads)) or (bool(payloads) and _has_only(block, payload_keys | _MEDIA_KEYS))


def are_blocks(items: Sequence[object]) -> bool:
    """Whether a list is content and not records. An id that LangChain did not make up marks a record."""
    return all(
        (is_text(item) or is_media(item)) and (not isinstance(item, dict) or str(item.get("id", "lc_"))[:3] == "lc_")
        for item in items
    )


def are_records(items: Sequence[object]) -> bool:
    return all(isinstance(item, dict) for item in items) and not are_blocks(items)


def text_of(block: Block) -> str:
    """What a model would read of a block that is not media."""
    if isinstance(block, str):
        return block
    text: str = block["text"] if is_text(block) else dumps(to_tree(block)).decode()
    return text


def texts_of(content: Content) -> list[str]:
    return [text_of(block) for block in blocks_of(content) if not is_media(block)]


def with_text(block: Block, text: str) -> Block:
    if isinstance(block, str):
        return text
    return {**block, "text": text} if is_text(block) else {"type": "text", "text": text}


def with_one_text(content: Content, text: str, *, keep_media: bool) -> Content:
    """`text` in place of all that is not media."""
    if isinstance(content, str):
        return text
    media = [block for block in content if keep_media and is_media(block)]
    if not media and not any(map(is_text, content)):
        return text
    place = next((index for index, block in enumerate(content) if not is_media(block)), 0) if media else 0
    return [*media[:place], {"type": "text", "text": text}, *media[place:]]


def _has_only(block: dict[str, Any], keys: frozenset[str]) -> bool:
    """A block's id is text, so a numeric one is a record's field."""
    return block.keys() <= keys and isinstance(block.get("id"), str | None)


def _is_encoded(payload: object) -> bool:
    """Whether the media itself is there, as bytes, base64 or a data URL. Some providers nest it one level down."""
    parts = payload.values() if isinstance(payload, dict) else [payload]
    return any(isinstance(part, bytes) or (isinstance(part, str) and _ENCODED.match(part)) for part in parts)
