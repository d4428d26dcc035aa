"""Searches a vector store, whose documents hold chunks as flat metadata."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tidegate._principal import Principal
from tidegate._steps import Call, Steps
from tidegate.knowledge import _filters as filters
from tidegate.knowledge._access import (
    Candidates,
    Unreadable,
    Viewer,
    recheck,
)
from tidegate.knowledge._checked_search import DEFAULT_CHUNKS, widen
from tidegate.knowledge._indexing import (
    Document,
)
from tidegate.knowledge._metadata import Fields
from tidegate.knowledge._types import (
    KnowledgeChunk,
    KnowledgeRequest,
    SearchResult,
    SourcePolicy,
)


def search_vector_store(
    request: KnowledgeRequest,
    principal: Principal,
    filter_for: Callable[[filters.Condition], Mapping[str, Any]],
    nearest: Callable[[str, int, Mapping[str, Any]], Steps[Sequence[Document]]],
    *,
    name: str,
    bound: int,
    defaults: Fields,
) -> Steps[SearchResult]:
    """Search a store of flat metadata. `nearest` takes the query, a count, and the arguments from `filter_for`."""
    viewer = Viewer.of(request, principal)
    if request.source_policy == SourcePolicy.NO_RETRIEVAL or not request.query.strip():
        return SearchResult()
    arguments = filter_for(filters.could_be_visible(viewer))

    def read(document: Document) -> KnowledgeChunk | Unreadable:
        found = document.id or document.metadata.get("_id")  # Qdrant gives the id in the metadata.
        document_id = None if found is None else str(found)
        return filters.unflatten(document.page_content, document.metadata, document_id, defaults)

    def fetch(width: int) -> Steps[tuple[Candidates, SearchResult]]:
        documents = yield from nearest(request.query, width, arguments)
        return (yield Call("The re-check", recheck, args=(map(read, documents), [viewer]))), SearchResult()

    return (yield from widen(fetch, request.max_chunks or DEFAULT_CHUNKS, bound, name, may_filter_late=bool(arguments)))
