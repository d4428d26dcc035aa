"""Reads a reranker's reply as a choice among the chunks that it was given."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from tidegate._steps import Steps
from tidegate._telemetry import warn
from tidegate.knowledge._citations import citation_id_of
from tidegate.knowledge._types import KnowledgeChunk

_MIN_POOL = 50
_POOL_PER_CHUNK = 4
_MAX_POOL = 1_000
_ELLIPSIS = re.compile(r"\.{3,}|…")
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # from Thai to Chinese
_WORD = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_UNSPACED}]+|\S")
"""A number, a word, or any other character alone. Part of one is no excerpt: 5 is not from 150 or 2.5."""


class Passage(NamedTuple):
    """One item of a reranker's reply. Neither field is trusted."""

    citation_id: str | None
    text: str


Reranker = Callable[[Sequence[KnowledgeChunk], str, Sequence[str]], Steps[Sequence[Passage]]]
"""Takes the chunks, the query and the accounts searched, and gives what to keep, best first."""


def pool_size(k: int) -> int:
    """How many chunks a reranker chooses `k` from."""
    return max(k, _MIN_POOL, min(k * _POOL_PER_CHUNK, _MAX_POOL))


def reranked(chunks: Sequence[KnowledgeChunk], passages: Sequence[Passage]) -> list[KnowledgeChunk]:
    """The chunks that `passages` came from, each once and in that order, cut down to what was kept of them."""
    with_id = defaultdict(list)
    for chunk in chunks:
        with_id[citation_id_of(chunk)].append(chunk)
    kept: dict[KnowledgeChunk, list[str]] = defaultdict(list)
    unknown = 0
    for citation_id, text in passages:
        if not _ELLIPSIS.sub("", text).strip():
            continue
        named = with_id.get(citation_id or "", [])
        origin = _holding(text, named or chunks, kept) or next(iter(named), None)
        if origin is None:
            unknown += 1
        else:
            kept[origin].append(text)
    excerpts = {chunk: _excerpt(chunk.text, texts) for chunk, texts in kept.items()}
    if unknown:
        warn("knowledge", "Left out %d of the reranker's documents, which match no chunk that it was given.", unknown)
    if rewritten := list(excerpts.values()).count(None):
        warn("knowledge", "The reranker rewrote %d of the chunks. It may only shorten, so they stay whole.", rewritten)
    return [chunk.model_copy(update={"text": text or chunk.text}) for chunk, text in excerpts.items()]


def _holding(text: str, chunks: Sequence[KnowledgeChunk], used: Container[KnowledgeChunk]) -> KnowledgeChunk | None:
    """The chunk that `text` was most likely taken from. Equal texts stand for different chunks while any are left."""
    holding = (chunk for chunk in chunks if text in chunk.text)
    return min(holding, key=lambda chunk: (chunk.text != text, chunk.text == text and chunk in used), default=None)


def _excerpt(whole: str, texts: Sequence[str]) -> str | None:
    """`texts` joined in the order of `whole`, or None if one is not from it. A splitter gives several for a chunk."""
    starts = {text: _start_in(whole, text) for text in texts}
    if min(starts.values()) < 0:
        return None
    joined = " … ".join(sorted(starts, key=starts.__getitem__))
    return joined if len(joined) < len(whole) else whole


def _start_in(whole: str, text: str) -> int:
    """Where `text` starts in `whole` if its words are all there in order, or else -1."""
    bare = _ELLIPSIS.sub(" ", text).strip()
    if (start := max(whole.find(text), whole.find(bare))) >= 0:  # One unbroken piece may be cut anywhere.
        return start
    remaining = _WORD.finditer(whole)
    return min(next((each.start() for each in remaining if each[0] == word), -1) for word in _WORD.findall(bare))
