"""Keeps user and tool messages from passing for an overlay."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_tidegate.steering._history import speaker_of, text_of
from tidegate.steering._blocks import defused, defused_together


def defuse(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A new list, in which each user's or tool's message that imitates an overlay's block is a harmless copy."""
    results = list(messages)
    for index, message in enumerate(messages):
        content = message.content
        safe = defused(content) if isinstance(content, str) else _defused_blocks(content)
        if safe != content and speaker_of(message) in ("user", "tool"):
            results[index] = message.model_copy(update={"content": safe})
    return results


def _defused_blocks(blocks: list[Any]) -> list[Any]:
    texts = [text_of(block) for block in blocks]
    safe = iter(defused_together([text for text in texts if text is not None]))
    return [
        _defused_value(block)
        if text is None
        else next(safe)
        if isinstance(block, str)
        else {**block, "text": next(safe)}
        for block, text in zip(blocks, texts, strict=True)
    ]


def _defused_value(value: Any) -> Any:
    """Documents, search results and providers' own blocks each keep their text under other keys."""
    if isinstance(value, str):
        return defused(value)
    if isinstance(value, dict):
        return {key: _defused_value(item) for key, item in value.items()}
    return _defused_blocks(value) if isinstance(value, list) else value
