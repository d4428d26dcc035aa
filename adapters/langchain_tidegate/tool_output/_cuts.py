"""Cuts a message's content to a rule, and keeps account of what was cut."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from langchain_tidegate.tool_output._blocks import (
    Content,
    are_records,
    blocks_of,
    is_media,
    is_text,
    texts_of,
    with_one_text,
    with_text,
)
from tidegate.projection._json import dumps, parse
from tidegate.projection._values import to_tree
from tidegate.tool_output import Rule
from tidegate.tool_output._process import Shortened, fits, shorten
from tidegate.tool_output._readback_budgets import fit_together, rules_for_parts
from tidegate.tool_output._readback_handles import Scope, handle_for, pack


@dataclass
class Cuts:
    """What was cut from one result. Without a scope, notices name no handle."""

    scope: Scope | None
    originals: dict[str, bytes] = field(default_factory=dict)
    """Packed, by handle. They must be saved before the model sees the result."""
    made: bool = False
    bytes_removed: int = 0

    def cut(self, text: str, shortener: Callable[..., Shortened]) -> str:
        """What `shortener(handle=...)` makes of `text`, which is set aside if the notice had room for its handle."""
        handle = handle_for(self.scope, text) if self.scope else None
        shortened = shortener(handle=handle)
        self.made |= shortened.cut
        if handle and shortened.cut and handle in shortened.text:
            self.originals[handle] = pack(text)
        return shortened.text


def cut_content(content: Content, rule: Rule, cuts: Cuts) -> Content:
    """`content` itself if its text fits `rule`. Blocks keep their places unless there are too many to cut apart."""
    texts = texts_of(content)
    if fit_together(texts, rule):
        return content
    blocks = blocks_of(content)
    rules = rules_for_parts(texts, rule) if all(is_text(block) or is_media(block) for block in blocks) else None
    if rules is None:
        others = [block for block in blocks if not is_media(block)]
        whole = dumps(to_tree(others)).decode() if are_records(others) else _joined(texts)
        return with_one_text(content, _cut_text(whole, rule, cuts), keep_media=True)
    parts = (_cut_text(text, share, cuts) for text, share in zip(texts, rules, strict=True))
    if isinstance(content, str):
        return next(parts)
    return [block if is_media(block) else with_text(block, next(parts)) for block in content]


def _cut_text(text: str, rule: Rule, cuts: Cuts) -> str:
    return text if fits(text, rule) else cuts.cut(text, partial(shorten, text, rule))


def _joined(texts: list[str]) -> str:
    """An MCP server sends a list as one JSON block for each item, and that is best cut as the array that it was."""
    if len(texts) == 1:
        return texts[0]
    try:
        for text in texts:
            parse(text)
    except ValueError:
        return "\n".join(texts)
    return "[" + ",\n".join(texts) + "]"
