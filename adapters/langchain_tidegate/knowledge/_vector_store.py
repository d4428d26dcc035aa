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

    The rule, `where` and shared accounts are pushed down as one filter if the store's dialect is known. Every result is
    checked again, since stores ignore filters silently, and another account's document logs a warning. No write is
    atomic, and each is safe to repeat after a failure. A document's id is a UUID made from the account and the chunk
    id, so one account never overwrites another's. Its metadata is flat text and integers, and NUL in its text becomes a
    space.

    | Store, or a subclass of it | `dialect` | Note |
    |---|---|---|
    | `InMemoryVectorStore` | `"callable"` | |
    | `langchain_chroma.Chroma` | `"chroma"` | |
    | `langchain_qdrant.QdrantVectorStore` | `"qdrant"` | |
    | `langchain_postgres.PGVector` | `"pgvector"` | One built in async mode serves only async calls. |
    | `langchain_postgres.PGVectorStore` | `"pgvectorstore"` | The table needs its JSON metadata column. |
    | Any other | `"none"` | It is safe, but meets `max_candidates` once many accounts share it. |

    **Syncing.** `sync_documents`, `sources` and `explain` work on the five named stores, each in its own dialect, and
    raise `ConfigurationError` on any other. A sync reads the whole account once, and embeds only new text. It takes
    access away before it embeds anything, so a search meanwhile may miss a passage, or find both its old and its new
    text. Nothing locks the account, so give it one writer at a time. Chunks that `index_documents` numbered get new
    ids, so their first sync embeds them again.

    **Approximate indexes.** No hidden chunk is returned, but hidden ones can make an index miss a visible chunk, which
    cannot be detected. pgvector's HNSW filters after a short scan, and so misses most of a small account: add
    `?options=-chnsw.iterative_scan%3Dstrict_order` to a psycopg URL, or set that parameter on the role (pgvector 0.8 or
    later). Chroma's index misses some of a group of near-identical texts, even in a small collection: create that with
    `collection_configuration={"hnsw": {"max_neighbors": 128}}`, or more for larger groups.

    **Documents that are already there.** Their metadata is read as indexing reads it, and only `account_id` is pushed
    down. `where` applies to their own keys, and only the keys that it names are returned.

    - One that lacks `account_id`, `permissions` or `sensitivity`, or is unreadable, is withheld with a warning. So is a
      piece whose front matter is stricter than its metadata, but not the other pieces of its file.
    - Keys such as `acl` or `valid_until` restrict nothing. The first search that meets one logs a warning.
    - `sync_documents` counts them as the account's, outside any part, and replaces or removes them.
    - Other writes match only the key `source_id`. A document that has just `source`, as loaders write it, stays
      readable after `delete_source` or `index_documents`.

    **Chroma.** Requests keep within Chroma Cloud's quotas of 8 predicates, 300 results, 300 records in a write and 32
    metadata keys, which is tested on a local Chroma and not on the service. If a chunk's `metadata` has more than seven
    keys, only the re-check applies `where` to it. A wide search is made in pages, and stops early and says so if it
    cannot page past others' documents or several accounts. It is up to you to keep a text within 16,384 bytes, and a
    chunk's `metadata`, its citation and each list of tags within 4,096 bytes of JSON.

    **Qdrant.** On a server, add payload indexes for the keys that are filtered on. In strict mode, searches and writes
    fail without them.

    - Integers: `tidegate_from`, `tidegate_to` and `tidegate_citable`.
    - Keywords: `account_id`, `source_id`, `sensitivity`, `trust`, `tidegate_format`, `tidegate_write`, `tidegate_case`,
      and `tidegate_tag_1` to `tidegate_tag_3`.
    - Keywords that are new in format 2, which you must add before upgrading: `tidegate_kind`, `tidegate_part`, and
      `tidegate_any_0` to `tidegate_any_8`.
    - Keywords for `where`: `tidegate_where`, and `tidegate_0_<key>` to `tidegate_8_<key>` for each key. A key is
      written as a digest unless it is up to 25 ASCII letters, digits and inner underscores.

    **Upgrading.** Chunks in format 1 need no migration, but have no `metadata` and so meet no `where`. A release that
    knows only format 1 withholds format 2 with a warning, so upgrade the workers that search before those that write.

    Args:
        vector_store: The store to search and write.
        dialect: It is detected by default. Name one for a wrapper, or for a store that speaks the same. For any other
            store, give a function of the request and the principal that returns keyword arguments for
            `similarity_search`. Filtering by account does most of the work. A function cannot serve `shared_accounts`:
            `search` raises `ConfigurationError`, which the tool and the retriever report as `unavailable`.
        max_candidates: A search that falls short is repeated four times as wide, up to this many candidates, and embeds
            the query each time. A store that returns fewer than it was asked for may have filtered after ranking, so it
            is asked once more, for this many. Stopping at the bound logs a warning, and sets `hit_bound` and the tool's
            `_nexus.truncated`. Above 1,000, a Chroma search is not paged, which suits a server of your own.
        defaults: Values for the metadata that is missing from documents that tidegate did not write, such as
            `{"permissions": [], "sensitivity": "internal"}`. Nothing can stand in for `account_id`.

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
        """Return the nearest chunks that `principal` may see: `request.max_chunks` of them, or four."""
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
        """As `retrieve`, and also say how many candidates were withheld and whether the search stopped at its bound.

        Args:
            request: The query and its restrictions.
            principal: The caller.
            profile: It makes no difference to a vector store.
            shared_accounts: Accounts whose public chunks with no tags and no cases are ranked with the caller's own.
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
        """List an account's sources for an operator, with the arguments of `SqliteKnowledgeStore.sources`.

        Each page reads the whole account or part, so ask for large pages. Nothing is embedded. Documents whose metadata
        is unreadable are left out with a warning, and `explain` gives the cause.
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
        """Tell an operator what hides a source from a caller, with the arguments of `SqliteKnowledgeStore.explain`."""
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
        """Add chunks to an account, 256 at a time, overwriting those with the same `chunk_id`.

        Use it to change a chunk's permissions. A source that was synced stays in its part.
        """
        run(self._client.upsert(chunks, account_id))

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `upsert`."""
        await arun(self._client.upsert(chunks, account_id))

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """Write `chunks`, then delete the source's others as `delete_source` would.

        Two writers at once must write the same chunk ids.
        """
        run(self._client.replace_source(source_id, chunks, account_id))

    async def areplace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str) -> None:
        """As `replace_source`."""
        await arun(self._client.replace_source(source_id, chunks, account_id))

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete the documents with this `account_id` and `source_id`, in every version.

        Deleting needs a named dialect. Without one it raises `ConfigurationError`, and `index_documents` warns that it
        cannot drop a source's old chunks. Chroma, Qdrant and both PostgreSQL stores delete by filter. In any other
        store the documents are found by searching, so an approximate index may leave some: delete with the store's own
        client there.
        """
        run(self._client.delete_source(source_id, account_id))

    async def adelete_source(self, source_id: str, *, account_id: str) -> None:
        """As `delete_source`."""
        await arun(self._client.delete_source(source_id, account_id))

    def erase_account(self, account_id: str) -> None:
        """Delete every document with this `account_id`, as `delete_source` does for one source."""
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
