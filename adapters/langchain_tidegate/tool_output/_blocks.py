"""Tells apart what a message's content list can hold: text, media, and records that only look like blocks.

LangChain passes on any list of dicts whose `type` is a block type, so a directory listing can arrive as "file" blocks.
"""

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
_COMMON_KEYS = frozenset({"type", "id", "index", "extras", "cache_control", "mime_type", "title", "context"})
_TEXT_KEYS = _COMMON_KEYS | {"text", "annotations", "citations"}
_MEDIA_KEYS = _COMMON_KEYS | {"filename", "detail", "metadata"}
_LINK_KEYS = frozenset({"url", "image_url", "file_id", "file_url", "file_uri", "source_type", "data"})
_FORMAT_KEYS = frozenset({"mime_type", "mimeType", "media_type", "source_type"})


def blocks_of(content: Content) -> Sequence[Block]:
    return [content] if isinstance(content, str) else content


def is_text(block: object) -> bool:
    if not isinstance(block, dict):
        return isinstance(block, str)
    return block.get("type") in _TEXT_TYPES and isinstance(block.get("text"), str) and block.keys() <= _TEXT_KEYS


def is_media(block: object) -> bool:
    """Whether a block carries or links to media. A link among fields that no provider knows is a record's."""
    if not isinstance(block, dict) or block.get("type") not in _MEDIA_TYPES:
        return False
    if isinstance(source := block.get("source"), dict):
        return source.get("type") in ("base64", "url", "file")
    if "base64" in block or "file_data" in block or ("data" in block and not _FORMAT_KEYS.isdisjoint(block)):
        return True
    payload_keys = _LINK_KEYS | {block["type"]}
    return not payload_keys.isdisjoint(block) and block.keys() <= payload_keys | _MEDIA_KEYS


def are_blocks(items: Sequence[object]) -> bool:
    """Whether a list is content and not records. An id that LangChain did not make up marks a record."""
    return all(
        (is_text(item) or is_media(item)) and (not isinstance(item, dict) or str(item.get("id", "lc_"))[:3] == "lc_")
        for item in items
    )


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
