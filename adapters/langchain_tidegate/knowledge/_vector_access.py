"""The searches, writes and deletions that tidegate makes in a LangChain vector store."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from uuid import UUID, uuid5

import orjson
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._dialects import Dialect, dialect_name, find_dialect
from tidegate import ConfigurationError
from tidegate._principal import checked_key
from tidegate._steps import Call, Steps
from tidegate.knowledge import KnowledgeChunk, KnowledgeOtherError
from tidegate.knowledge._failures import attempt
from tidegate.knowledge._flat import Condition, belongs_to, flatten, holds
from tidegate.knowledge._indexing import Progress, paced
from tidegate.knowledge._writable import writable

_ID_NAMESPACE = UUID("6f0c1d0e-7b53-4c59-9a43-5d1f3c8e2a70")
_WRITE_BATCH = 256
_SOURCES_PER_FILTER = 256
_DELETE_BATCH = 1_000


@dataclass(frozen=True)
class VectorAccess:
    store: VectorStore
    dialect: Dialect | None

    def filter(self, condition: Condition) -> dict[str, Any]:
        return {"filter": self.dialect.write(condition, self.store)} if self.dialect else {}

    def search(self, query: str, k: int, arguments: Mapping[str, Any]) -> Steps[list[Document]]:
        return list((yield from self._call("similarity_search", _without_nul(query), k=k, **arguments)))

    def upsert(self, chunks: Iterable[KnowledgeChunk], account_id: str) -> Steps[None]:
        """A list is checked whole before any of it is written. An iterator is read a batch at a time."""
        checked = writable(chunks, checked_key(account_id, "account_id"))
        if isinstance(chunks, Sequence):
            checked = iter((yield Call("Checking chunks", list, args=(checked,))))
        yield from self._add(checked, account_id, "upsert")

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], account_id: str) -> Steps[None]:
        checked = writable(chunks, checked_key(account_id, "account_id"), checked_key(source_id, "source_id"))
        whole = yield Call("Checking chunks", list, args=(checked,))
        yield from self.write(whole, account_id, [source_id], lambda done, total: None)

    def write(
        self, chunks: Sequence[KnowledgeChunk], account_id: str, replacing: Collection[str], progress: Progress
    ) -> Steps[None]:
        """Add checked chunks, then delete the others of the sources in `replacing`. A failure loses nothing."""
        if replacing:
            self._deleting_dialect()
        write_id = yield Call("Naming the write", _write_id, args=(chunks,))
        yield from self._add(paced(chunks, progress), account_id, write_id)
        sources = iter(sorted(replacing))
        while some := tuple(islice(sources, _SOURCES_PER_FILTER)):
            yield from self._delete(belongs_to(account_id, *some, unless_written_by=write_id))

    def delete_source(self, source_id: str, account_id: str) -> Steps[None]:
        return self._delete(belongs_to(checked_key(account_id, "account_id"), checked_key(source_id, "source_id")))

    def erase_account(self, account_id: str) -> Steps[None]:
        return self._delete(belongs_to(checked_key(account_id, "account_id")))

    def _add(self, chunks: Iterator[KnowledgeChunk], account_id: str, write_id: str) -> Steps[None]:
        def next_batch() -> dict[str, Document]:
            return {
                self._id(account_id, chunk.chunk_id): Document(
                    _without_nul(chunk.text), metadata=flatten(chunk, account_id, write_id)
                )
                for chunk in islice(chunks, _WRITE_BATCH)
            }

        while batch := (yield Call("Reading chunks", next_batch)):
            yield from self._call("add_documents", list(batch.values()), ids=list(batch))

    def _delete(self, condition: Condition) -> Steps[None]:
        dialect = self._deleting_dialect()
        # A store that only speaks the dialect may ignore the keyword, and `delete` without ids can mean everything.
        if dialect.delete_keyword and dialect is find_dialect(self.store, None):
            yield from self._call("delete", **{dialect.delete_keyword: dialect.write(condition, self.store)})
            return
        deleted: set[str] = set()
        while True:
            documents = yield from self.search("any", _DELETE_BATCH, self.filter(condition))
            ids = {each.id for each in documents if each.id and holds(condition, each.metadata)} - deleted
            if ids:
                yield from self._call("delete", sorted(ids))
                deleted |= ids
            elif len(documents) == _DELETE_BATCH or any(holds(condition, each.metadata) for each in documents):
                raise KnowledgeOtherError(
                    f"{type(self.store).__name__} ignores filters or deletions, so chunks may remain. "
                    "Delete them with the store's own client.",
                    code="incomplete_deletion",
                )
            else:
                return

    def _deleting_dialect(self) -> Dialect:
        if self.dialect is None:
            raise ConfigurationError(
                f"Finding what to delete takes a filter, and {type(self.store).__name__} has no named dialect. "
                "Pass dialect=, or delete by account_id and source_id with the store's own client."
            )
        return self.dialect

    def _id(self, account_id: str, chunk_id: str) -> str:
        """A UUID, as Qdrant demands. PGVector's collections share one space of ids, so the collection is part of it."""
        collection = getattr(self.store, "collection_name", None) if dialect_name(self.store) == "pgvector" else None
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


def _write_id(chunks: Iterable[KnowledgeChunk]) -> str:
    """The same for the same chunk ids, so that workers which index the same files at once spare each other's work."""
    return hashlib.blake2b(orjson.dumps(sorted({chunk.chunk_id for chunk in chunks})), digest_size=16).hexdigest()


def _without_nul(text: str) -> str:
    """PostgreSQL cannot hold NUL in text."""
    return text.replace("\0", " ")
