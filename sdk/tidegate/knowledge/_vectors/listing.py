"""What a vector store holds, read with its own listing call: `sources`, `explain`, and the parts of sources."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Protocol

from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._access import Unreadable, Viewer
from tidegate.knowledge._documents import Document
from tidegate.knowledge._inspection import (
    MAX_REASONS,
    Explanation,
    Reason,
    SourcePage,
    check_listing,
    explain,
    page_of,
    summarise,
)
from tidegate.knowledge._metadata import Fields
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.knowledge._vectors.filters import Condition, all_of, any_of, none_of, one_of
from tidegate.knowledge._vectors.format import NOT_OURS, belongs_to, id_of, part_of, unflatten

_IDS_AT_ONCE = 256


class Lister(Protocol):
    def each_page(self, condition: Condition, keep: Callable[[Sequence[Document]], None]) -> Steps[None]:
        """Pass every document that meets `condition` to `keep`, a page at a time and in any order. `keep` blocks."""


def list_sources(
    store: Lister, defaults: Fields, account_id: str, part: str | None, cursor: str | None, limit: int
) -> Steps[SourcePage]:
    """No store lists in order of source, so a page reads the whole account. It holds only its own sources."""
    check_listing(account_id, part, cursor, limit)
    sources: dict[str, list[KnowledgeChunk]] = {}
    parts: dict[str, str | None] = {}
    faults: Counter[str] = Counter()

    def keep(documents: Sequence[Document]) -> None:
        for document in documents:
            chunk = unflatten(document, defaults)
            if isinstance(chunk, Unreadable):
                faults[chunk.cause] += 1
            elif chunk.source_id > (cursor or ""):
                sources.setdefault(chunk.source_id, []).append(chunk.model_copy(update={"text": ""}))
                parts[chunk.source_id] = part_of(document) or parts.get(chunk.source_id)
        for source_id in sorted(sources)[limit + 1 :]:
            del sources[source_id], parts[source_id]

    def page() -> SourcePage:
        summaries = (
            summarise(sorted(sources[source_id], key=lambda chunk: chunk.chunk_id), parts[source_id])
            for source_id in sorted(sources)[:limit]
        )
        return page_of(summaries, has_more=len(sources) > limit)

    in_part = [] if part is None else [one_of("tidegate_format", "2"), one_of("tidegate_part", part)]
    yield from store.each_page(all_of(belongs_to(account_id), *in_part), keep)
    for cause, count in faults.items():
        warn("knowledge", "Left %d documents out of the listing, and searches withhold them: %s", count, cause)
    listed: SourcePage = yield Call("Summing up", page)
    return listed


def explain_source(store: Lister, defaults: Fields, source_id: str, viewer: Viewer) -> Steps[Explanation]:
    checked_key(source_id, "source_id")
    chunks: list[KnowledgeChunk] = []
    faults: Counter[str] = Counter()

    def keep(documents: Sequence[Document]) -> None:
        for document in documents:
            chunk = unflatten(document, defaults, [key for key, _ in viewer.where])
            if source_of(document, chunk) != source_id:
                continue
            if isinstance(chunk, Unreadable):
                faults[chunk.cause] += 1
            else:
                chunks.append(chunk)

    # A document that we did not write may name its source under another key.
    named = any_of(one_of("source_id", source_id), NOT_OURS)
    yield from store.each_page(all_of(one_of("account_id", *viewer.accounts), named), keep)
    found: Explanation = yield Call("Explaining", explain, args=(source_id, chunks, viewer))
    if not faults:
        return found
    withheld = (
        Reason(condition="unreadable", detail=f"They are withheld from everyone: {cause}", chunks=count)
        for cause, count in faults.items()
    )
    reasons = sorted([*withheld, *(found.reasons if chunks else ())], key=lambda reason: -reason.chunks)
    return found.model_copy(update={"chunks": found.chunks + faults.total(), "reasons": tuple(reasons[:MAX_REASONS])})


def source_of(document: Document, chunk: KnowledgeChunk | Unreadable) -> str:
    """The source of the chunk that `document` was read as, or else the one that it names."""
    if isinstance(chunk, KnowledgeChunk):
        return chunk.source_id
    return str(document.metadata.get("source_id") or document.metadata.get("source") or id_of(document))


def parts_of(store: Lister, account_id: str, source_ids: Collection[str]) -> Steps[dict[str, str | None]]:
    """The part that each source was synced as, if any."""
    parts: dict[str, str | None] = dict.fromkeys(source_ids)

    def keep(documents: Sequence[Document]) -> None:
        parts.update((str(document.metadata["source_id"]), part_of(document)) for document in documents)

    for some in batches(parts):
        has_part = all_of(one_of("tidegate_format", "2"), none_of("tidegate_part", ""))
        yield from store.each_page(all_of(belongs_to(account_id, *some), has_part), keep)
    return parts


def batches(keys: Collection[str]) -> Iterator[list[str]]:
    """Source or document ids, as many at a time as every store takes in a filter or a write."""
    ordered = sorted(keys)
    return (ordered[start : start + _IDS_AT_ONCE] for start in range(0, len(ordered), _IDS_AT_ONCE))
