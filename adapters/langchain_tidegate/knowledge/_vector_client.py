"""The searches, listings, writes and deletions that tidegate makes in a vector store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID, uuid5

import orjson
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._vector_backends import BACKENDS, PAGE, Backend, call, qdrant_filter
from tidegate import ConfigurationError
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate.knowledge import KnowledgeChunk, KnowledgeOtherError
from tidegate.knowledge._engine import (
    Parts,
    Progress,
    Target,
    VectorTarget,
    checked_chunks,
    filters,
    vector_format,
    vector_listing,
    with_progress,
)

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
_MAX_KEYS = {None: 0, "chroma": 32}
"""Of a document's metadata, where that is not 128. Without a dialect, keys for filters would be of no use."""

_ID_NAMESPACE = UUID("6f0c1d0e-7b53-4c59-9a43-5d1f3c8e2a70")
_WRITE_BATCH = 256
_DELETE_BATCH = 1_000


@dataclass(frozen=True)
class VectorClient:
    store: VectorStore
    dialect: str | None
    defaults: dict[str, Any]

    # Reading

    def filter(self, condition: filters.Condition) -> dict[str, Any]:
        """The keyword arguments that narrow a search to `condition`. Without a dialect there are none."""
        match self.dialect:
            case None:
                return {}
            case "callable":
                return {"filter": lambda document: filters.holds(condition, document.metadata)}
            case "qdrant":
                return {"filter": qdrant_filter(condition, getattr(self.store, "metadata_payload_key", "metadata"))}
            case _:
                return {"filter": filters.as_operators(condition, nin_passes_missing=self.dialect == "chroma")}

    def search(self, query: str, k: int, arguments: Mapping[str, Any]) -> Steps[Sequence[Document]]:
        return call(self.store, "similarity_search", vector_format.without_nul(query), k=k, **arguments)

    @property
    def can_list(self) -> bool:
        """A store that only speaks a dialect lacks the other calls of the store that the dialect is named for."""
        # Early releases of PGVectorStore have no `get`.
        return self.dialect == self._kind and (self.dialect != "pgvectorstore" or hasattr(self.store, "get"))

    def each_page(self, condition: filters.Condition, keep: Callable[[Sequence[Document]], None]) -> Steps[None]:
        def keep_matching(documents: Sequence[Document]) -> None:
            keep([document for document in documents if filters.holds(condition, document.metadata)])

        start = None
        while True:
            documents, start = yield from self._backend().page(self.store, condition, start)
            yield Call("Reading a listing", keep_matching, args=(documents,))
            if start is None:
                return

    def sync_target(self, account_id: str) -> Target:
        self._backend()  # Refuses a store that cannot be listed, before any document is read.
        return VectorTarget(self, checked_key(account_id, "account_id"), self.defaults)

    # Writing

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
        write_id = yield Call("Naming the write", vector_format.write_id_of, args=(chunks,))
        yield from self._add(with_progress(chunks, progress), account_id, write_id)
        for some in vector_listing.batches(replacing):
            yield from self._delete(vector_format.belongs_to(account_id, *some, unless_written_by=write_id))

    def put(self, chunks: Iterable[KnowledgeChunk], parts: Parts, *, embed: bool) -> Steps[None]:
        rest = iter(chunks)
        while batch := (yield _next_batch(rest)):
            yield from self._put(batch, "sync", parts, embed=embed)

    def _add(self, chunks: Iterator[KnowledgeChunk], account_id: str, write_id: str) -> Steps[None]:
        """A source that was synced stays in its part."""
        parts: dict[str, str | None] = {}
        while batch := (yield _next_batch(chunks)):
            if self.can_list:
                unknown = {chunk.source_id for chunk in batch if chunk.source_id not in parts}
                parts |= yield from vector_listing.parts_of(self, account_id, unknown)
            yield from self._put(batch, write_id, parts, embed=True)

    def _put(self, chunks: Sequence[KnowledgeChunk], write_id: str, parts: Parts, *, embed: bool) -> Steps[None]:
        def flattened() -> dict[str, Document]:
            max_keys = _MAX_KEYS.get(self.dialect, 128)
            return {
                self.document_id(str(chunk.account_id), chunk.chunk_id): Document(
                    vector_format.without_nul(chunk.text),
                    metadata=vector_format.flatten(chunk, write_id, parts.get(chunk.source_id), max_keys),
                )
                for chunk in chunks
            }

        documents = yield Call("Preparing documents", flattened)
        if embed:
            yield from call(self.store, "add_documents", [*documents.values()], ids=[*documents])
        else:
            yield from self._backend().relabel(self.store, documents)

    def document_id(self, account_id: str, chunk_id: str) -> str:
        """A UUID, as Qdrant demands. PGVector's collections share one space of ids, so the collection is part of it."""
        collection = getattr(self.store, "collection_name", None) if self._kind == "pgvector" else None
        return str(uuid5(_ID_NAMESPACE, orjson.dumps([collection, account_id, chunk_id]).decode()))

    # Deleting

    def delete_source(self, source_id: str, account_id: str) -> Steps[None]:
        return self._delete(
            vector_format.belongs_to(checked_key(account_id, "account_id"), checked_key(source_id, "source_id"))
        )

    def erase_account(self, account_id: str) -> Steps[None]:
        return self._delete(vector_format.belongs_to(checked_key(account_id, "account_id")))

    def delete_ids(self, document_ids: Collection[str]) -> Steps[None]:
        for some in vector_listing.batches(document_ids):
            # Qdrant's ids are UUIDs or integers, and a Document's are text.
            ids = [int(each) if self.dialect == "qdrant" and each.isdecimal() else each for each in some]
            yield from call(self.store, "delete", ids)

    def _delete(self, condition: filters.Condition) -> Steps[None]:
        self._require_dialect()
        # A store that only speaks the dialect may ignore the keyword, and `delete` without ids can mean everything.
        if self.dialect == self._kind and self.dialect in _DELETE_KEYWORDS:
            yield from call(self.store, "delete", **{_DELETE_KEYWORDS[self.dialect]: self.filter(condition)["filter"]})
        elif self.dialect == self._kind == "pgvector":
            ids: set[str] = set()
            yield from self.each_page(condition, lambda documents: ids.update(map(vector_format.id_of, documents)))
            yield from self.delete_ids(ids)
        else:
            yield from self._delete_by_searching(condition)

    def _delete_by_searching(self, condition: filters.Condition) -> Steps[None]:
        batch = PAGE if self.dialect == "chroma" else _DELETE_BATCH
        deleted: set[str] = set()
        while True:
            documents = yield from self.search("any", batch, self.filter(condition))
            ids = {each.id for each in documents if each.id and filters.holds(condition, each.metadata)} - deleted
            if ids:
                yield from self.delete_ids(ids)
                deleted |= ids
            elif len(documents) == batch or any(filters.holds(condition, each.metadata) for each in documents):
                raise KnowledgeOtherError(
                    f"{type(self.store).__name__} ignores filters or deletions, so chunks may remain. "
                    "Delete them with the store's own client.",
                    code="incomplete_deletion",
                )
            else:
                return

    # What the store allows

    @cached_property
    def _kind(self) -> str:
        return dialect_of(self.store)

    def _require_dialect(self) -> None:
        if self.dialect is None:
            raise ConfigurationError(
                f"Finding what to delete takes a filter, and {type(self.store).__name__} has no named dialect. "
                "Pass dialect=, or delete by account_id and source_id with the store's own client."
            )

    def _backend(self) -> Backend:
        if not self.can_list:
            raise ConfigurationError(
                f"tidegate cannot list what this {type(self.store).__name__} holds, which sync_documents, sources and "
                "explain need. They work on InMemoryVectorStore, Chroma, QdrantVectorStore, PGVector and a current "
                "PGVectorStore, each in its own dialect. Otherwise use index_documents and delete_source."
            )
        return BACKENDS[self._kind]


def dialect_of(store: VectorStore) -> str:
    ancestors = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(store).__mro__)
    return next((_KNOWN_STORES[ancestor] for ancestor in ancestors if ancestor in _KNOWN_STORES), "none")


def _next_batch(chunks: Iterator[KnowledgeChunk]) -> Call:
    return Call("Reading chunks", list, args=(islice(chunks, _WRITE_BATCH),))
