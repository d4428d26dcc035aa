"""What LangChain's `VectorStore` lacks and each store has a call of its own for: listing, and changing metadata alone.

Nothing here imports a store's package until that store is used.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from langchain_core.documents import Document

from langchain_tidegate._compat import chroma_collection, pgvector_clause
from tidegate._steps import Call, Steps
from tidegate.knowledge._engine import attempt, filters

PAGE = 300
"""Chroma Cloud returns no more at a time."""

Listing = tuple[list[Document], Any]
"""Some documents, and where the next ones start, or None."""


class Backend(NamedTuple):
    page: Callable[[Any, filters.Condition, Any], Steps[Listing]]
    """Takes the store, a condition, and None or where the last page ended. It may give documents that fail it."""
    relabel: Callable[[Any, Mapping[str, Document]], Steps[None]]
    """Gives stored documents, by id, the metadata of these. Their text and vectors stay."""


def call(store: Any, method: str, /, *args: Any, **kwargs: Any) -> Steps[Any]:
    return _attempt(store, Call.method(store, method, *args, **kwargs))


def _attempt(store: Any, step: Call) -> Steps[Any]:
    # A PGVector works in the one mode that it was built for.
    match getattr(store, "async_mode", None):
        case True:
            step = replace(step, blocking=None)
        case False:
            step = replace(step, awaitable=None)
    return attempt(step, type(store).__name__)


# InMemoryVectorStore


def _memory_page(store: Any, condition: filters.Condition, start: None) -> Steps[Listing]:
    def read() -> Listing:
        entries = [entry for entry in list(store.store.values()) if filters.holds(condition, entry["metadata"])]
        return [Document(entry["text"], id=entry["id"], metadata=entry["metadata"]) for entry in entries], None

    return _attempt(store, Call("Listing", read))


def _memory_relabel(store: Any, documents: Mapping[str, Document]) -> Steps[None]:
    def write() -> None:
        for document_id, document in documents.items():
            store.store[document_id]["metadata"] = document.metadata

    return _attempt(store, Call("Changing metadata", write))


# Chroma


def _chroma_page(store: Any, condition: filters.Condition, start: int | None) -> Steps[Listing]:
    where = filters.as_operators(condition, nin_passes_missing=True)
    found = yield from call(store, "get", where=where, limit=PAGE, offset=start)
    rows = zip(found["ids"], found["documents"], found["metadatas"], strict=True)
    documents = [Document(text or "", id=document_id, metadata=metadata or {}) for document_id, text, metadata in rows]
    return documents, (start or 0) + PAGE if len(documents) == PAGE else None


def _chroma_relabel(store: Any, documents: Mapping[str, Document]) -> Steps[None]:
    metadatas = [document.metadata for document in documents.values()]
    return _attempt(store, Call.method(chroma_collection(store), "update", ids=list(documents), metadatas=metadatas))


# Qdrant


def qdrant_filter(condition: filters.Condition, payload_key: str) -> Any:
    from qdrant_client import models

    def field(key: str, **test: Any) -> models.FieldCondition:
        return models.FieldCondition(key=f"{payload_key}.{key}", **test)

    match condition:
        case filters.OneOf(key, values):
            return models.Filter(must=[field(key, match=models.MatchAny(any=sorted(values)))])
        case filters.NoneOf(key, values):
            return models.Filter(must_not=[field(key, match=models.MatchAny(any=sorted(values)))])
        case filters.Bound(key, operator, limit):
            return models.Filter(must=[field(key, range=models.Range(**{operator: limit}))])
        case filters.Group(joiner, parts):
            inner = [qdrant_filter(part, payload_key) for part in parts]
            return models.Filter(must=inner) if joiner == "and" else models.Filter(should=inner)


def _qdrant_page(store: Any, condition: filters.Condition, start: Any) -> Steps[Listing]:
    text, metadata = store.content_payload_key, store.metadata_payload_key
    options = {"scroll_filter": qdrant_filter(condition, metadata), "limit": PAGE, "offset": start}
    points, following = yield from _attempt(
        store, Call.method(store.client, "scroll", store.collection_name, **options)
    )
    documents = [
        Document(point.payload.get(text) or "", id=str(point.id), metadata=point.payload.get(metadata) or {})
        for point in points
    ]
    return documents, following


def _qdrant_relabel(store: Any, documents: Mapping[str, Document]) -> Steps[None]:
    from qdrant_client import models

    changes = [
        models.SetPayloadOperation(
            set_payload=models.SetPayload(payload={store.metadata_payload_key: document.metadata}, points=[point_id])
        )
        for point_id, document in documents.items()
    ]
    return _attempt(store, Call.method(store.client, "batch_update_points", store.collection_name, changes))


# PGVector, which has no call for either, but gives its sessions and tables


def _pgvector_page(store: Any, condition: filters.Condition, start: str | None) -> Steps[Listing]:
    from sqlalchemy import select

    def read(session: Any, collection_id: object) -> Listing:
        table = store.EmbeddingStore
        meets = pgvector_clause(store, filters.as_operators(condition, nin_passes_missing=False))
        rows = select(table.id, table.document, table.cmetadata).where(table.collection_id == collection_id, meets)
        found = session.execute(rows.where(table.id > (start or "")).order_by(table.id).limit(PAGE))
        documents = [Document(text or "", id=row_id, metadata=metadata or {}) for row_id, text, metadata in found]
        return documents, documents[-1].id if len(documents) == PAGE else None

    return _in_session(store, read)


def _pgvector_relabel(store: Any, documents: Mapping[str, Document]) -> Steps[None]:
    from sqlalchemy import update

    def write(session: Any, collection_id: object) -> None:
        rows = [{"id": row_id, "cmetadata": document.metadata} for row_id, document in documents.items()]
        session.execute(update(store.EmbeddingStore), rows)
        session.commit()

    return _in_session(store, write)


def _in_session(store: Any, work: Callable[[Any, object], Any]) -> Steps[Any]:
    def blocking() -> Any:
        with store.session_maker() as session:
            return work(session, store.get_collection(session).uuid)

    async def awaitable() -> Any:
        async with store.session_maker() as session:
            return await session.run_sync(work, (await store.aget_collection(session)).uuid)

    return _attempt(store, Call(type(store).__name__, blocking, awaitable))


# PGVectorStore


def _pgvectorstore_page(store: Any, condition: filters.Condition, start: list[str] | None) -> Steps[Listing]:
    # Its `get` has no order, so an offset could skip rows. The ids are therefore read at once.
    where = filters.as_operators(condition, nin_passes_missing=False)
    ids = start or (yield from call(store, "get", where=where, include=[]))["ids"]
    documents = (yield from call(store, "get_by_ids", ids[-PAGE:])) if ids else []
    del ids[-PAGE:]
    return documents, ids or None


def _pgvectorstore_relabel(store: Any, documents: Mapping[str, Document]) -> Steps[None]:
    found = yield from call(store, "get", ids=list(documents), include=["embeddings"])
    kept: Sequence[Document] = [documents[row_id] for row_id in found["ids"]]
    texts, metadatas = [each.page_content for each in kept], [each.metadata for each in kept]
    vectors = [orjson.loads(each) if isinstance(each, str) else list(each) for each in found["embeddings"]]
    yield from call(store, "add_embeddings", texts, vectors, metadatas, found["ids"])


BACKENDS = {
    "callable": Backend(_memory_page, _memory_relabel),
    "chroma": Backend(_chroma_page, _chroma_relabel),
    "qdrant": Backend(_qdrant_page, _qdrant_relabel),
    "pgvector": Backend(_pgvector_page, _pgvector_relabel),
    "pgvectorstore": Backend(_pgvectorstore_page, _pgvectorstore_relabel),
}
