"""Searches a vector store, whose documents hold chunks as flat metadata."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._access import Candidates, Viewer, recheck
from tidegate.knowledge._checked_search import DEFAULT_CHUNKS, widen
from tidegate.knowledge._documents import Document, quoted
from tidegate.knowledge._metadata import Fields
from tidegate.knowledge._types import KnowledgeRequest, SearchResult, SourcePolicy
from tidegate.knowledge._vectors.filters import Condition, all_of, any_of, fitted, holds, none_of, one_of
from tidegate.knowledge._vectors.format import NOT_OURS, clauses_for, id_of, unflatten, unread_keys

_UNREAD_KEYS = (
    "Documents in %s have the key %s, which looks like a restriction and is ignored. "
    "If it is one, index them with sync_documents and map_metadata=."
)


class Quotas(NamedTuple):
    """What a store takes in one request."""

    predicates: float = math.inf
    """In a filter."""
    results: float = math.inf
    """Of a search."""


def search_vector_store(
    request: KnowledgeRequest,
    viewer: Viewer,
    filter_for: Callable[[Condition], Mapping[str, Any]],
    nearest: Callable[[str, int, Mapping[str, Any]], Steps[Sequence[Document]]],
    *,
    name: str,
    bound: int,
    defaults: Fields,
    quotas: Quotas,
    is_filtered: bool,
    reported_keys: set[str],
) -> Steps[SearchResult]:
    """Search a store of flat metadata. `nearest` takes the query, a count, and the arguments from `filter_for`.

    If the whole rule does not fit in a filter, each round chooses the clauses that would have spared the earlier ones
    the most documents. Every choice passes all that is visible, so the ranking is the same.

    `reported_keys` gains each key that was warned of, so that a provider warns of it once.
    """
    if request.source_policy == SourcePolicy.NO_RETRIEVAL or not request.query.strip():
        return SearchResult()
    wanted = request.max_chunks or DEFAULT_CHUNKS
    is_limited = quotas.predicates < math.inf
    met: dict[str, Mapping[str, object]] = {}

    def plan(found: Collection[Document]) -> Condition:
        required = all_of(one_of("account_id", *viewer.accounts), *_other_than(found, viewer))
        return fitted(required, clauses_for(viewer, is_limited=is_limited), quotas.predicates, list(met.values()))

    def check(documents: Sequence[Document]) -> Candidates:
        if unread := {key for document in documents for key in unread_keys(document)} - reported_keys:
            reported_keys.update(unread)
            warn("knowledge", _UNREAD_KEYS, name, quoted(sorted(unread)))
        keys = [key for key, _ in viewer.where]
        return recheck((unflatten(document, defaults, keys) for document in documents), [viewer])

    def fetch(width: int) -> Steps[tuple[Candidates, SearchResult]]:
        found: list[Document] = []
        size = int(min(width, quotas.results))
        for _ in range(0, width, size):
            condition = yield Call("Planning the filter", plan, args=(found,))
            page = yield from nearest(request.query, size, filter_for(condition))
            known = set(map(id_of, found))
            new = [document for document in page if id_of(document) not in known]
            found += new
            if is_limited:
                met.update((id_of(document), document.metadata) for document in new)
            if len(page) < size or not new:
                break
        candidates = yield Call("The re-check", check, args=(found[:width],))
        is_stuck = len(page) >= size and len(found) < width and len(candidates.chunks) < wanted
        if is_stuck:
            message = "A search of %s stopped at %d candidates, since it gives %d at a time. Raise max_candidates."
            warn("knowledge", message, name, len(found), size)
        return candidates, SearchResult(hit_bound=is_stuck)

    return (yield from widen(fetch, wanted, bound, name, may_filter_late=is_filtered))


def _other_than(found: Collection[Document], viewer: Viewer) -> list[Condition]:
    """A search has no offset, so a later page leaves out what was found, as far as three predicates can say it.

    A chunk id is unique only among the chunks that we wrote to one account.
    """
    ours = [document.metadata for document in found if not holds(NOT_OURS, document.metadata)]
    if not ours:
        return []
    [(account_id, _)] = Counter(str(metadata.get("account_id")) for metadata in ours).most_common(1)
    chunk_ids = (str(metadata.get("chunk_id")) for metadata in ours if metadata.get("account_id") == account_id)
    elsewhere = [none_of("account_id", account_id)] if viewer.shared_accounts else []
    return [any_of(NOT_OURS, none_of("chunk_id", *chunk_ids), *elsewhere)]
