"""Asks a provider, and keeps what the caller may see."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate._principal import DataSensitivity, Principal
from tidegate._steps import Call, Steps
from tidegate._telemetry import warn
from tidegate.knowledge._access import Candidates, Viewer, recheck
from tidegate.knowledge._errors import (
    KnowledgeError,
    KnowledgeMalformedError,
    KnowledgeTimeoutError,
    KnowledgeUnavailableError,
    content_free,
    describe,
)
from tidegate.knowledge._reranking import Reranker, pool_size, reranked
from tidegate.knowledge._types import (
    AnyProvider,
    Authorizer,
    KnowledgeChunk,
    KnowledgeRequest,
    Profile,
    SearchResult,
    SourcePolicy,
    check_profile,
)
from tidegate.projection import NexusMetadata

DEFAULT_CHUNKS = 4
MAX_CANDIDATES = 1_000
_GROWTH = 4
_CHECKED_INLINE = 64  # For so few chunks, a thread hop costs more than the check.


@dataclass(frozen=True)
class CheckedSearch:
    """A provider behind the access rule and, optionally, a user's authorizer and reranker."""

    provider: AnyProvider
    authorizer: Authorizer | None = None
    profile: Profile = "balanced"
    reranker: Reranker | None = None

    def __post_init__(self) -> None:
        check_provider(self.provider)
        if self.authorizer is not None and not callable(self.authorizer):
            raise ConfigurationError("authorizer= takes a function of the chunks and the principal.")
        check_profile(self.profile)

    def find(
        self,
        request: KnowledgeRequest,
        principal: Principal,
        within: KnowledgeRequest | None = None,
        shared_accounts: Sequence[str] = (),
        page_size: int | None = None,
    ) -> Steps[SearchResult]:
        """Search for `request`. With `within`, a chunk must be visible to that request as well.

        Searches of one `page_size` give the reranker the same pool however deep they go, so that their pages join up.
        """
        viewers = [Viewer.of(each, principal, shared_accounts) for each in (request, within) if each is not None]
        if any(viewer.source_policy == SourcePolicy.NO_RETRIEVAL for viewer in viewers):
            return SearchResult()
        if self.reranker is None:
            return (yield from self._in_every_account(request, principal, viewers))
        wanted = request.max_chunks or DEFAULT_CHUNKS
        wider = request.model_copy(update={"max_chunks": pool_size(page_size or wanted)})
        pool = yield from self._in_every_account(wider, principal, viewers)
        if not pool.chunks:
            return pool
        passages = yield from self.reranker(pool.chunks, request.query, viewers[0].accounts)
        chunks = (yield Call("Reading the reranker's reply", reranked, args=(pool.chunks, passages)))[:wanted]
        hit_bound = pool.hit_bound and len(chunks) < wanted
        shortened = not set(chunks) <= set(pool.chunks)
        nexus = pool.nexus.model_copy(update={"result_count": len(chunks), "truncated": hit_bound or shortened})
        return replace(pool, chunks=chunks, nexus=nexus, hit_bound=hit_bound)

    def _in_every_account(
        self, request: KnowledgeRequest, principal: Principal, viewers: Sequence[Viewer]
    ) -> Steps[SearchResult]:
        wanted, shared = request.max_chunks or DEFAULT_CHUNKS, viewers[0].accounts[1:]
        if not shared or _takes_shared_accounts(type(self.provider)):
            ask = partial(self._ask, request, principal, shared)
            return (yield from self._visible(ask, wanted, principal, viewers))
        results = []
        for asked, asker in [(request, principal), *(_as_visitor(request, principal, account) for account in shared)]:
            ask = partial(self._ask, asked, asker, ())
            results.append((yield from self._visible(ask, wanted, principal, viewers)))
        return _merged_by_rank(results, wanted)

    def _visible(
        self, ask: Callable[[int], Steps[SearchResult]], wanted: int, principal: Principal, viewers: Sequence[Viewer]
    ) -> Steps[SearchResult]:
        """The best `wanted` chunks from `ask` that pass the rule and the authorizer."""
        verdicts: dict[KnowledgeChunk, bool] = {}

        def fetch(width: int) -> Steps[tuple[Candidates, SearchResult]]:
            source = yield from ask(width)
            check = Call("The re-check", recheck, args=(source.chunks, viewers))
            candidates = check.run() if len(source.chunks) <= _CHECKED_INLINE else (yield check)
            if self.authorizer is not None:
                if undecided := tuple(chunk for chunk in candidates.chunks if chunk not in verdicts):
                    verdicts.update((yield from _authorized(self.authorizer, undecided, principal)))
                allowed = [chunk for chunk in candidates.chunks if verdicts[chunk]]
                candidates.withheld += len(candidates.chunks) - len(allowed)
                candidates.chunks = allowed
            return candidates, source

        return (yield from widen(fetch, wanted, max(wanted, MAX_CANDIDATES), type(self.provider).__name__))

    def _ask(
        self, request: KnowledgeRequest, principal: Principal, shared_accounts: Sequence[str], width: int
    ) -> Steps[SearchResult]:
        kind: type = type(self.provider)
        request = request.model_copy(update={"max_chunks": width})
        if _has_search(kind):
            shared = {"shared_accounts": shared_accounts} if shared_accounts else {}
            call = Call.method(self.provider, "search", request, principal=principal, profile=self.profile, **shared)
            page = yield from attempt(call, kind.__name__)
            if isinstance(page, SearchResult):
                return page
            if isinstance(getattr(page, "nexus", None), NexusMetadata):
                return SearchResult(chunks=list(page.chunks), nexus=page.nexus)
        else:
            call = Call.method(self.provider, "retrieve", request, principal=principal)
            chunks = yield from attempt(call, kind.__name__)
            if isinstance(chunks, list | tuple):
                return SearchResult(chunks=list(chunks))
        message = f"{call.name} returned something other than a list or a page of chunks."
        raise content_free(KnowledgeMalformedError(message))


def _as_visitor(request: KnowledgeRequest, principal: Principal, account_id: str) -> tuple[KnowledgeRequest, Principal]:
    """The request and principal for a shared account, in which the caller has no user id and no rights."""
    visitor = Principal(account_id=account_id, clearance=DataSensitivity.PUBLIC, locale=principal.locale)
    return request.model_copy(update={"account_id": account_id, "case_refs": ()}), visitor


def _merged_by_rank(results: Sequence[SearchResult], wanted: int) -> SearchResult:
    """The best of each search, then the second best, and so on. Scores of separate searches cannot be compared."""
    ranks = zip_longest(*(result.chunks for result in results))
    chunks = list(dict.fromkeys(chunk for rank in ranks for chunk in rank if chunk is not None))[:wanted]
    hit_bound = any(result.hit_bound for result in results)
    weakest = min((result.nexus for result in results), key=lambda n: (not n.semantic_unavailable, n.consistency_score))
    nexus = weakest.model_copy(update={"result_count": len(chunks), "truncated": hit_bound})
    return SearchResult(
        chunks=chunks, nexus=nexus, withheld=sum(each.withheld for each in results), hit_bound=hit_bound
    )


def widen(
    fetch: Callable[[int], Steps[tuple[Candidates, SearchResult]]],
    wanted: int,
    bound: int,
    provider: str,
    *,
    may_filter_late: bool = False,
) -> Steps[SearchResult]:
    """Ask for ever more candidates until `wanted` are visible, the source runs out, or `bound` were asked for.

    `fetch(n)` gives the best n candidates, checked, and what their source said of its own search. A source that
    filters after taking its best n seems to run out early, so it gets one more try, at the bound.
    """
    width = min(wanted, bound)
    while True:
        candidates, source = yield from fetch(width)
        ran_out = candidates.fetched < width
        short = len(candidates.chunks) < wanted and not source.hit_bound
        if not short or width >= bound or (ran_out and not may_filter_late):
            break
        width = bound if ran_out else min(candidates.fetched * _GROWTH, bound)
    stopped = short and not ran_out
    for cause, count in candidates.faults.items():
        warn("knowledge", "Withheld %d of the chunks from %s: %s", count, provider, cause)
    chunks = candidates.chunks[:wanted]
    if stopped:
        warn(
            "knowledge",
            "A search of %s stopped at its bound of %d candidates with %d of %d chunks. Filter more at the source.",
            *(provider, bound, len(chunks), wanted),
        )
    hit_bound = stopped or (source.hit_bound and len(chunks) < wanted)
    nexus = source.nexus.model_copy(
        update={"result_count": len(chunks), "truncated": hit_bound, "has_more": False, "next_cursor": None}
    )
    return SearchResult(chunks=chunks, nexus=nexus, withheld=candidates.withheld + source.withheld, hit_bound=hit_bound)


def _authorized(
    authorizer: Authorizer, chunks: Sequence[KnowledgeChunk], principal: Principal
) -> Steps[dict[KnowledgeChunk, bool]]:
    reply = yield from attempt(Call.function("The authorizer", authorizer, chunks, principal), "authorizer")
    # A set or a mapping has no order to match the chunks by, and any text or object would count as a yes.
    ordered = isinstance(reply, Iterable) and hasattr(reply, "__getitem__") and not isinstance(reply, Mapping)
    verdicts = list(reply) if ordered else []
    if len(verdicts) != len(chunks) or any(verdict not in (True, False) for verdict in verdicts):
        message = "The authorizer must return a list with one True or False for each chunk."
        raise content_free(KnowledgeUnavailableError(message, source_id="authorizer"))
    return dict(zip(chunks, map(bool, verdicts), strict=True))


def attempt(call: Call, source_id: str) -> Steps[Any]:
    """The result of `call`, with any failure turned into a `KnowledgeError` that quotes no content."""
    failure: KnowledgeError
    try:
        return (yield call)
    except KnowledgeError:
        raise
    except TimeoutError:
        failure = KnowledgeTimeoutError(f"{call.name} timed out.")
    except Exception as error:
        failure = KnowledgeUnavailableError(f"{call.name} failed: {describe(error)}", source_id=source_id)
    # Raised out here so that the original is not kept as its __context__.
    raise content_free(failure)


def check_provider(provider: object) -> None:
    """Refuse what is not a provider when an adapter is built, not in the middle of a run."""
    if isinstance(provider, type) or not any(hasattr(provider, name) for name in ("retrieve", "aretrieve")):
        raise ConfigurationError(
            f"A knowledge provider is an object with a retrieve or aretrieve method, not a {type(provider).__name__}. "
            "Wrap a LangChain vector store in VectorStoreProvider."
        )


@lru_cache(maxsize=256)
def _has_search(kind: type) -> bool:
    """Whether providers of this class have the stores' `search`, whose pages say how the chunks were found.

    A subclass that overrides only `retrieve` does not count, since `search` would go round its override.
    """
    for ancestor in kind.__mro__:
        if callable(search := vars(ancestor).get("search")):
            return {"request", "principal", "profile"} <= inspect.signature(search).parameters.keys()
        if vars(ancestor).keys() & {"retrieve", "aretrieve"}:
            break
    return False


@lru_cache(maxsize=256)
def _takes_shared_accounts(kind: type) -> bool:
    """Whether providers of this class rank shared accounts with the caller's own, in sync and async calls alike."""
    twins = (getattr(kind, name) for name in ("search", "asearch") if hasattr(kind, name))
    return _has_search(kind) and all("shared_accounts" in inspect.signature(twin).parameters for twin in twins)
