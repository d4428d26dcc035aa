"""The knowledge contract over a LangChain vector store that the user already has."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal, get_args
from uuid import UUID, uuid5

import orjson
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from tidegate import ConfigurationError, Principal
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps, arun, run
from tidegate.knowledge import KnowledgeChunk, KnowledgeOtherError, KnowledgeRequest, SearchResult
from tidegate.knowledge._engine import (
    MAX_CANDIDATES,
    Profile,
    Progress,
    attempt,
    checked_chunks,
    content_free,
    filters,
    read_defaults,
    search_vector_store,
    with_progress,
)

DialectName = Literal["callable", "chroma", "qdrant", "pgvector", "pgvectorstore", "none"]
SearchArguments = Callable[[KnowledgeRequest, Principal], Mapping[str, Any]]

# By name, so that none of these packages has to be installed.
_KNOWN_STORES = {
    ("langchain_core", "InMemoryVectorStore"): "callable",
    ("langchain_chroma", "Chroma"): "chroma",
    ("langchain_qdrant", "QdrantVectorStore"): "qdrant",
    ("langchain_postgres", "PGVector"): "pgvector",
    ("langchain_postgres", "PGVectorStore"): "pgvectorstore",
    ("langchain_postgres", "AsyncPGVectorStore"): "pgvectorstore",
}
_DELETE_KEYWORDS = {"chroma": "where", "qdrant": "ids", "pgvectorstore": "filter"}
"""The argument of each store's `delete` that takes a filter, where there is one."""

_ID_NAMESPACE = UUID("6f0c1d0e-7b53-4c59-9a43-5d1f3c8e2a70")
_WRITE_BATCH = 256
_SOURCES_PER_FILTER = 256
_DELETE_BATCH = 1_000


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
        name = _dialect_of(vector_store) if dialect is None or callable(dialect) else dialect
        if not isinstance(name, str) or name not in get_args(DialectName):
            names = ", ".join(get_args(DialectName))
            raise ConfigurationError(f"dialect= takes one of {names}, or a function that gives arguments.")
        self._arguments = dialect if callable(dialect) else None
        self._client = VectorClient(vector_store, None if name == "none" else name)
        self._max_candidates = max_candidates
        self._defaults = read_defaults(defaults)

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The nearest chunks that `principal` may see: four, unless the request says otherwise."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def search(self, request: KnowledgeRequest, *, principal: Principal, profile: Profile = "balanced") -> SearchResult:
        """As `retrieve`, and says whether the bound was hit. `profile` makes no difference to a vector store."""
        return run(self._search(request, principal))

    async def asearch(
        self, request: KnowledgeRequest, *, principal: Principal, profile: Profile = "balanced"
    ) -> SearchResult:
        """As `search`."""
        return await arun(self._search(request, principal))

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

    def _search(self, request: KnowledgeRequest, principal: Principal) -> Steps[SearchResult]:
        client = self._client

        def filter_for(condition: filters.Condition) -> Mapping[str, Any]:
            arguments = self._arguments(request, principal) if self._arguments else client.filter(condition)
            if not isinstance(arguments, Mapping):
                message = "The dialect= function must return keyword arguments, such as {'filter': ...}."
                raise content_free(ConfigurationError(message))
            return arguments

        name, bound = type(client.store).__name__, self._max_candidates
        return search_vector_store(
            request, principal, filter_for, client.search, name=name, bound=bound, defaults=self._defaults
        )


def client_of(provider: VectorStoreProvider) -> "VectorClient":
    return provider._client


@dataclass(frozen=True)
class VectorClient:
    """The searches, writes and deletions that tidegate makes in a vector store."""

    store: VectorStore
    dialect: str | None

    def filter(self, condition: filters.Condition) -> dict[str, Any]:
        """The keyword arguments that narrow a search to `condition`. Without a dialect there are none."""
        match self.dialect:
            case None:
                return {}
            case "callable":
                return {"filter": lambda document: filters.holds(condition, document.metadata)}
            case "qdrant":
                return {"filter": _qdrant_filter(condition, getattr(self.store, "metadata_payload_key", "metadata"))}
            case _:
                return {"filter": filters.as_operators(condition, ne_passes_missing=self.dialect == "chroma")}

    def search(self, query: str, k: int, arguments: Mapping[str, Any]) -> Steps[list[Document]]:
        return list((yield from self._call("similarity_search", _without_nul(query), k=k, **arguments)))

    def upsert(self, chunks: Iterable[KnowledgeChunk], account_id: str) -> Steps[None]:
        """A list is checked whole before any of it is written. An iterator is read a batch at a time."""
        checked = checked_chunks(chunks, checked_key(account_id, "account_id"))
        if isinstance(chunks, Sequence):
            checked = iter((yield Call("Checking chunks", list, args=(checked,))))
        yield from self._add(checked, account_id, "upsert")

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], account_id: str) -> Steps[None]:
        checked = checked_chunks(chunks, checked_key(account_id, "account_id"), checked_key(source_id, "source_id"))
        whole = yield Call("Checking chunks", list, args=(checked,))
        yield from self.write(whole, account_id, [source_id], lambda done, total: None)

    def write(
        self, chunks: Sequence[KnowledgeChunk], account_id: str, replacing: Collection[str], progress: Progress
    ) -> Steps[None]:
        """Add checked chunks, then delete the others of the sources in `replacing`. A failure loses nothing."""
        if replacing:
            self._require_dialect()
        write_id = yield Call("Naming the write", filters.write_id_of, args=(chunks,))
        yield from self._add(with_progress(chunks, progress), account_id, write_id)
        sources = iter(sorted(replacing))
        while some := tuple(islice(sources, _SOURCES_PER_FILTER)):
            yield from self._delete(filters.belongs_to(account_id, *some, unless_written_by=write_id))

    def delete_source(self, source_id: str, account_id: str) -> Steps[None]:
        return self._delete(
            filters.belongs_to(checked_key(account_id, "account_id"), checked_key(source_id, "source_id"))
        )

    def erase_account(self, account_id: str) -> Steps[None]:
        return self._delete(filters.belongs_to(checked_key(account_id, "account_id")))

    def _add(self, chunks: Iterator[KnowledgeChunk], account_id: str, write_id: str) -> Steps[None]:
        def next_batch() -> dict[str, Document]:
            return {
                self._id(account_id, chunk.chunk_id): Document(
                    _without_nul(chunk.text), metadata=filters.flatten(chunk, account_id, write_id)
                )
                for chunk in islice(chunks, _WRITE_BATCH)
            }

        while batch := (yield Call("Reading chunks", next_batch)):
            yield from self._call("add_documents", list(batch.values()), ids=list(batch))

    def _delete(self, condition: filters.Condition) -> Steps[None]:
        self._require_dialect()
        # A store that only speaks the dialect may ignore the keyword, and `delete` without ids can mean everything.
        if self.dialect in _DELETE_KEYWORDS and self.dialect == _dialect_of(self.store):
            yield from self._call("delete", **{_DELETE_KEYWORDS[self.dialect]: self.filter(condition)["filter"]})
            return
        deleted: set[str] = set()
        while True:
            documents = yield from self.search("any", _DELETE_BATCH, self.filter(condition))
            ids = {each.id for each in documents if each.id and filters.holds(condition, each.metadata)} - deleted
            if ids:
                yield from self._call("delete", sorted(ids))
                deleted |= ids
            elif len(documents) == _DELETE_BATCH or any(filters.holds(condition, each.metadata) for each in documents):
                raise KnowledgeOtherError(
                    f"{type(self.store).__name__} ignores filters or deletions, so chunks may remain. "
                    "Delete them with the store's own client.",
                    code="incomplete_deletion",
                )
            else:
                return

    def _require_dialect(self) -> None:
        if self.dialect is None:
            raise ConfigurationError(
                f"Finding what to delete takes a filter, and {type(self.store).__name__} has no named dialect. "
                "Pass dialect=, or delete by account_id and source_id with the store's own client."
            )

    def _id(self, account_id: str, chunk_id: str) -> str:
        """A UUID, as Qdrant demands. PGVector's collections share one space of ids, so the collection is part of it."""
        collection = getattr(self.store, "collection_name", None) if _dialect_of(self.store) == "pgvector" else None
        return str(uuid5(_ID_NAMESPACE, orjson.dumps([collection, account_id, chunk_id]).decode()))

    def _call(self, method: str, /, *args: Any, **kwargs: Any) -> Steps[Any]:
        call = Call.method(self.store, method, *args, **kwargs)
        # A PGVector works in the one mode that it was built for.
        match getattr(self.store, "async_mode", None):
            case True:
                call = replace(call, blocking=None)
            case False:
                call = replace(call, awaitable=None)
        return attempt(call, type(self.store).__name__)


def _dialect_of(store: VectorStore) -> str:
    ancestors = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(store).__mro__)
    return next((_KNOWN_STORES[ancestor] for ancestor in ancestors if ancestor in _KNOWN_STORES), "none")


def _qdrant_filter(condition: filters.Condition, payload_key: str) -> Any:
    from qdrant_client import models

    def field(key: str, **test: Any) -> models.FieldCondition:
        return models.FieldCondition(key=f"{payload_key}.{key}", **test)

    match condition:
        case filters.OneOf(key, values):
            return models.Filter(must=[field(key, match=models.MatchAny(any=list(values)))])
        case filters.Bound(key, operator, limit):
            return models.Filter(must=[field(key, range=models.Range(**{operator: limit}))])
        case filters.Differs(key, value):
            return models.Filter(must_not=[field(key, match=models.MatchValue(value=value))])
        case filters.Group(joiner, parts):
            inner = [_qdrant_filter(part, payload_key) for part in parts]
            return models.Filter(must=inner) if joiner == "and" else models.Filter(should=inner)


def _without_nul(text: str) -> str:
    """PostgreSQL cannot hold NUL in text."""
    return text.replace("\0", " ")
