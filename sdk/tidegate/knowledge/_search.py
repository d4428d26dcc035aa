"""A search of any provider that gives only what the caller may see, and asks again for more when it falls short."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._steps import Call, Steps
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._errors import KnowledgeMalformedError, KnowledgeUnavailableError
from tidegate.knowledge._failures import attempt, logger
from tidegate.knowledge._provider import AnyProvider, Authorizer, check_provider, reports_on_its_search
from tidegate.knowledge._recheck import Sifted, recheck
from tidegate.knowledge._types import KnowledgeChunk, KnowledgeRequest, Profile, SourcePolicy, check_profile
from tidegate.projection import NexusMetadata

DEFAULT_CHUNKS = 4
MAX_CANDIDATES = 1_000
_GROWTH = 4
_QUICK_TO_CHECK = 64


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The visible chunks of one search, and what is known about it."""

    chunks: list[KnowledgeChunk] = field(default_factory=list, repr=False)
    """Best first."""
    nexus: NexusMetadata = field(default_factory=lambda: NexusMetadata(stage="external"))
    """How they were found. `truncated` is set along with `hit_bound`."""
    withheld: int = 0
    """How many candidates the caller may not see. It is for operators: do not show it to the caller."""
    hit_bound: bool = False
    """The search fell short and stopped at its bound, so more visible chunks may exist."""


Fetch = Callable[[int], Steps[tuple[Sifted, SearchResult]]]
"""Gets the best so many candidates, re-checked, with what their source said about its own search."""


def widen(
    fetch: Fetch, wanted: int, bound: int, provider: str, *, may_filter_late: bool = False
) -> Steps[SearchResult]:
    """Ask for ever more candidates until `wanted` are visible, the source runs out, or `bound` were asked for.

    A source that filters after taking the best so many seems to run out early, so it gets one more try, at the bound.
    """
    width = min(wanted, bound)
    while True:
        sifted, source = yield from fetch(width)
        ran_out = sifted.fetched < width
        short = len(sifted.chunks) < wanted and not source.hit_bound
        if not short or width >= bound or (ran_out and not may_filter_late):
            break
        width = bound if ran_out else min(sifted.fetched * _GROWTH, bound)
    stopped = short and not ran_out
    sifted.warn(provider)
    chunks = sifted.chunks[:wanted]
    if stopped:
        logger.warning(
            "A search of %s stopped at its bound of %d candidates with %d of %d chunks. Filter more at the source.",
            *(provider, bound, len(chunks), wanted),
        )
    hit_bound = stopped or (source.hit_bound and len(chunks) < wanted)
    nexus = source.nexus.model_copy(
        update={"result_count": len(chunks), "truncated": hit_bound, "has_more": False, "next_cursor": None}
    )
    return SearchResult(chunks=chunks, nexus=nexus, withheld=sifted.withheld + source.withheld, hit_bound=hit_bound)


@dataclass(frozen=True)
class CheckedSearch:
    """A provider behind the access rule and, optionally, a user's authorizer."""

    provider: AnyProvider
    authorizer: Authorizer | None = None
    profile: Profile = "balanced"

    def __post_init__(self) -> None:
        check_provider(self.provider)
        if self.authorizer is not None and not callable(self.authorizer):
            raise ConfigurationError("authorizer= takes a function of the chunks and the principal.")
        check_profile(self.profile)

    def find(
        self, request: KnowledgeRequest, principal: Principal, within: KnowledgeRequest | None = None
    ) -> Steps[SearchResult]:
        """Search for `request`. With `within`, a chunk must be visible to that request as well."""
        viewers = [Viewer.of(each, principal) for each in (request, within) if each is not None]
        if any(viewer.source_policy == SourcePolicy.NO_RETRIEVAL for viewer in viewers):
            return SearchResult()
        verdicts: dict[KnowledgeChunk, bool] = {}

        def fetch(width: int) -> Steps[tuple[Sifted, SearchResult]]:
            source = yield from self._ask(request.model_copy(update={"max_chunks": width}), principal)
            check = Call("The re-check", recheck, args=(source.chunks, viewers))
            sifted = check.run() if len(source.chunks) <= _QUICK_TO_CHECK else (yield check)
            if self.authorizer is not None:
                if undecided := tuple(chunk for chunk in sifted.chunks if chunk not in verdicts):
                    verdicts.update((yield from _authorized(self.authorizer, undecided, principal)))
                allowed = [chunk for chunk in sifted.chunks if verdicts[chunk]]
                sifted.withheld += len(sifted.chunks) - len(allowed)
                sifted.chunks = allowed
            return sifted, source

        wanted = request.max_chunks or DEFAULT_CHUNKS
        return (yield from widen(fetch, wanted, max(wanted, MAX_CANDIDATES), type(self.provider).__name__))

    def _ask(self, request: KnowledgeRequest, principal: Principal) -> Steps[SearchResult]:
        kind: type = type(self.provider)
        if reports_on_its_search(kind):
            call = Call.method(self.provider, "search", request, principal=principal, profile=self.profile)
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
        raise KnowledgeMalformedError(f"{call.name} returned something other than a list or a page of chunks.")


def _authorized(
    authorizer: Authorizer, chunks: Sequence[KnowledgeChunk], principal: Principal
) -> Steps[dict[KnowledgeChunk, bool]]:
    reply = yield from attempt(Call.function("The authorizer", authorizer, chunks, principal), "authorizer")
    # A set or a mapping has no order to match the chunks by, and any text or object would count as a yes.
    ordered = isinstance(reply, Iterable) and hasattr(reply, "__getitem__") and not isinstance(reply, Mapping)
    verdicts = list(reply) if ordered else []
    if len(verdicts) != len(chunks) or any(verdict not in (True, False) for verdict in verdicts):
        raise KnowledgeUnavailableError(
            "The authorizer must return a list with one True or False for each chunk.", source_id="authorizer"
        )
    return dict(zip(chunks, map(bool, verdicts), strict=True))
