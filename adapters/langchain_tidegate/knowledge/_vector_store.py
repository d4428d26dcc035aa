"""The knowledge contract over a LangChain vector store that the user already has."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any, Literal, get_args

from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._vector_backends import PAGE
from langchain_tidegate.knowledge._vector_client import VectorClient, dialect_of
from tidegate import ConfigurationError, Principal
from tidegate._steps import Steps, arun, run
from tidegate.knowledge import (
    CaseRef,
    Explanation,
    KnowledgeChunk,
    KnowledgeRequest,
    SearchResult,
    SourcePage,
    SourcePolicy,
)
from tidegate.knowledge._engine import (
    DEFAULT_SOURCES,
    MAX_CANDIDATES,
    Profile,
    Quotas,
    Viewer,
    content_free,
    read_defaults,
    search_vector_store,
    vector_listing,
    viewer_to_explain,
)

DialectName = Literal["callable", "chroma", "qdrant", "pgvector", "pgvectorstore", "none"]
SearchArguments = Callable[[KnowledgeRequest, Principal], Mapping[str, Any]]

_CHROMA_PREDICATES = 8


class VectorStoreProvider:
    """Serves a LangChain `VectorStore` under the access rule.

    The rule is pushed down as a filter where the store's dialect is known, and every result is checked again, since
    stores ignore filters silently. A search that falls short is widened, up to `max_candidates`.

    `dialect` names one for a store that is not recognised, or is a function of the request and the principal that
    gives keyword arguments for `similarity_search`. `defaults` fills the gaps in documents that tidegate did not
    write; without it, one that lacks `permissions` or `sensitivity` is withheld. Nothing can stand in for `account_id`.

    Example:
        >>> from langchain_core.embeddings import DeterministicFakeEmbedding
        >>> from langchain_core.vectorstores import InMemoryVectorStore
        >>> provider = VectorStoreProvider(InMemoryVectorStore(DeterministicFakeEmbedding(size=8)))
        >>> agent = create_agent(model, [knowledge_tool(provider)])
    """

    def __init__(
        self,
        vector_store: VectorStore,
        *,
        dialect: DialectName | SearchArguments | None = None,
        max_candidates: int = MAX_CANDIDATES,
        defaults: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(vector_store, VectorStore):
            raise ConfigurationError(f"A {type(vector_store).__name__} is not a LangChain VectorStore.")
        if type(max_candidates) is not int or max_candidates < 1:
            raise ConfigurationError("max_candidates must be a whole number of at least 1.")
        name = dialect_of(vector_store) if dialect is None or callable(dialect) else dialect
        if not isinstance(name, str) or name not in get_args(DialectName):
            names = ", ".join(get_args(DialectName))
            raise ConfigurationError(f"dialect= takes one of {names}, or a function that gives arguments.")
        self._arguments = dialect if callable(dialect) else None
        self._client = VectorClient(vector_store, None if name == "none" else name, read_defaults(defaults))
        self._max_candidates = max_candidates
        self._reported_keys: set[str] = set()
        self._quotas = Quotas()
        if "chroma" in (name, dialect_of(vector_store)):
            # Chroma Cloud's. Whoever raises the bound above its default has a server that gives that many.
            self._quotas = Quotas(_CHROMA_PREDICATES, PAGE if max_candidates <= MAX_CANDIDATES else max_candidates)

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The nearest chunks that `principal` may see: four, unless the request says otherwise."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def search(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        shared_accounts: Collection[str] = (),
    ) -> SearchResult:
        """As `retrieve`, and says whether the bound was hit. `profile` makes no difference to a vector store.

        The chunks of `shared_accounts` that are public, with no tags and no cases, are ranked with the caller's own.
        """
        return run(self._search(request, principal, shared_accounts))

    async def asearch(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        shared_accounts: Collection[str] = (),
    ) -> SearchResult:
        """As `search`."""
        return await arun(self._search(request, principal, shared_accounts))

    def sources(
        self, account_id: str, *, part: str | None = None, cursor: str | None = None, limit: int = DEFAULT_SOURCES
    ) -> SourcePage:
        """For an operator: up to `limit` of the account's sources, or of one synced `part`, whoever may read them.

        `cursor` is an earlier page's `next_cursor`. Each page reads the whole account or part, and embeds nothing.
        """
        return run(vector_listing.list_sources(self._client, self._client.defaults, account_id, part, cursor, limit))

    async def asources(
        self, account_id: str, *, part: str | None = None, cursor: str | None = None, limit: int = DEFAULT_SOURCES
    ) -> SourcePage:
        """As `sources`."""
        client = self._client
        return await arun(vector_listing.list_sources(client, client.defaults, account_id, part, cursor, limit))

    def explain(
        self,
        source_id: str,
        *,
        principal: Principal,
        as_of: date | str | None = "today",
        case_refs: Sequence[CaseRef] = (),
        source_policy: SourcePolicy | str = "any_source",
        where: Mapping[str, object] | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Explanation:
        """For an operator: which conditions hide a source from a tool or retriever with this caller and settings."""
        viewer = viewer_to_explain(principal, as_of, case_refs, source_policy, where, shared_accounts)
        return run(vector_listing.explain_source(self._client, self._client.defaults, source_id, viewer))

    async def aexplain(
        self,
        source_id: str,
        *,
        principal: Principal,
        as_of: date | str | None = "today",
        case_refs: Sequence[CaseRef] = (),
        source_policy: SourcePolicy | str = "any_source",
        where: Mapping[str, object] | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Explanation:
        """As `explain`."""
        viewer = viewer_to_explain(principal, as_of, case_refs, source_policy, where, shared_accounts)
        return await arun(vector_listing.explain_source(self._client, self._client.defaults, source_id, viewer))

    def upsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """Add chunks, or overwrite those of the same account and chunk id. Not atomic, but safe to repeat."""
        run(self._client.upsert(chunks, account_id))

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `upsert`."""
        await arun(self._client.upsert(chunks, account_id))

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """Write `chunks`, then delete the source's others. Not atomic, but safe to repeat."""
        run(self._client.replace_source(source_id, chunks, account_id))

    async def areplace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `replace_source`."""
        await arun(self._client.replace_source(source_id, chunks, account_id))

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete every version of one source of one account."""
        run(self._client.delete_source(source_id, account_id))

    async def adelete_source(self, source_id: str, *, account_id: str) -> None:
        """As `delete_source`."""
        await arun(self._client.delete_source(source_id, account_id))

    def erase_account(self, account_id: str) -> None:
        """Delete every document of an account."""
        run(self._client.erase_account(account_id))

    async def aerase_account(self, account_id: str) -> None:
        """As `erase_account`."""
        await arun(self._client.erase_account(account_id))

    def _search(self, request: KnowledgeRequest, principal: Principal, shared: Collection[str]) -> Steps[SearchResult]:
        client, function, viewer = self._client, self._arguments, Viewer.of(request, principal, shared)
        if function and viewer.shared_accounts:
            message = "A dialect= function filters for one account, so it cannot serve shared_accounts. Name a dialect."
            raise content_free(ConfigurationError(message))

        @cache
        def own_arguments() -> Mapping[str, Any]:
            arguments = function(request, principal) if function else {}
            if not isinstance(arguments, Mapping):
                message = "The dialect= function must return keyword arguments, such as {'filter': ...}."
                raise content_free(ConfigurationError(message))
            return arguments

        return search_vector_store(
            request,
            viewer,
            (lambda condition: own_arguments()) if function else client.filter,
            client.search,
            name=type(client.store).__name__,
            bound=self._max_candidates,
            defaults=client.defaults,
            quotas=self._quotas,
            is_filtered=bool(function or client.dialect),
            reported_keys=self._reported_keys,
        )


def client_of(provider: VectorStoreProvider) -> VectorClient:
    return provider._client
