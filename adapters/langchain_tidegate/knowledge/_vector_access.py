"""The searches, writes and deletions that tidegate makes in a LangChain vector store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from uuid import UUID, uuid4, uuid5

import orjson
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._dialects import Dialect, dialect_name
from tidegate import ConfigurationError
from tidegate._principal import checked_key
from tidegate.knowledge import KnowledgeChunk, KnowledgeOtherError, KnowledgeUnauthorizedError
from tidegate.knowledge._failures import attempt
from tidegate.knowledge._flat import Condition, belongs_to, flatten, holds
from tidegate.knowledge._recheck import Unreadable, revalidated
from tidegate.knowledge._steps import Call, Steps

_ID_NAMESPACE = UUID("6f0c1d0e-7b53-4c59-9a43-5d1f3c8e2a70")
_WRITE_BATCH = 256
_DELETE_BATCH = 1_000


@dataclass(frozen=True)
class VectorAccess:
    store: VectorStore
    dialect: Dialect | None

    def filter(self, condition: Condition) -> dict[str, Any]:
        return {"filter": self.dialect.write(condition, self.store)} if self.dialect else {}

    def search(self, query: str, k: int, arguments: Mapping[str, Any]) -> Steps[list[Document]]:
        return list((yield from self._call("similarity_search", _without_nul(query), k=k, **arguments)))

    def upsert(self, chunks: Iterable[KnowledgeChunk], account_id: str, source_id: str | None = None) -> Steps[str]:
        """Gives the id that marks what this call wrote. A list is checked whole before any of it is written."""
        checked_key(account_id, "account_id")
        checked: Iterable[KnowledgeChunk] = (_checked(chunk, account_id, source_id) for chunk in chunks)
        remaining = iter(list(checked) if isinstance(chunks, Sequence) else checked)
        write_id = uuid4().hex

        def next_batch() -> dict[str, Document]:
            return {
                self._id(account_id, chunk.chunk_id): Document(
                    _without_nul(chunk.text), metadata=flatten(chunk, account_id, write_id)
                )
                for chunk in islice(remaining, _WRITE_BATCH)
            }

        while batch := (yield Call("Reading chunks", next_batch)):
            yield from self._call("add_documents", list(batch.values()), ids=list(batch))
        return write_id

    def replace_source(self, source_id: str, chunks: Iterable[KnowledgeChunk], account_id: str) -> Steps[None]:
        """Writes before it deletes, so that a failed embedding loses nothing."""
        self._deleting_dialect()
        write_id = yield from self.upsert(chunks, account_id, checked_key(source_id, "source_id"))
        yield from self._delete(belongs_to(account_id, source_id, unless_written_by=write_id))

    def delete_source(self, source_id: str, account_id: str) -> Steps[None]:
        return self._delete(belongs_to(checked_key(account_id, "account_id"), checked_key(source_id, "source_id")))

    def erase_account(self, account_id: str) -> Steps[None]:
        return self._delete(belongs_to(checked_key(account_id, "account_id")))

    def _delete(self, condition: Condition) -> Steps[None]:
        dialect = self._deleting_dialect()
        if dialect.delete_keyword:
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


def _checked(given: object, account_id: str, source_id: str | None) -> KnowledgeChunk:
    chunk = revalidated(given)
    if isinstance(chunk, Unreadable):
        raise ConfigurationError(f"A chunk cannot be written: {chunk.cause} For documents, use index_documents.")
    if chunk.account_id not in (None, account_id):
        raise KnowledgeUnauthorizedError(f"Chunk {chunk.chunk_id!r} is stamped with another account.")
    if source_id not in (None, chunk.source_id):
        raise ConfigurationError(f"Chunk {chunk.chunk_id!r} is not part of the source being replaced.")
    return chunk


def _without_nul(text: str) -> str:
    """PostgreSQL cannot hold NUL in text."""
    return text.replace("\0", " ")
