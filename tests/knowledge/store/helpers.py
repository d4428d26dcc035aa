"""Chunks, searches and embedders for the store tests."""

import hashlib

import numpy as np

from tidegate import Principal
from tidegate.knowledge import Citation, KnowledgeChunk, KnowledgeRequest, PostgresKnowledgeStore, SqliteKnowledgeStore


def open_at(location, embedder=None, **options):
    """`location` is a path, or a URL and a schema."""
    if isinstance(location, tuple):
        return PostgresKnowledgeStore(location[0], embedder, schema=location[1], **options)
    return SqliteKnowledgeStore(location, embedder, **options)


def chunk(chunk_id, text, *, source_id=None, uri=None, **fields):
    source_id = source_id or chunk_id
    citation = Citation(source_id=source_id, label="Handbook", uri=uri)
    fields = {"trust": "retrieved", "sensitivity": "internal"} | fields
    return KnowledgeChunk(chunk_id=chunk_id, source_id=source_id, citation=citation, text=text, **fields)


def arguments(query, *, account_id="oak", permissions=(), clearance="internal", user_id=None, **rest):
    request = {name: rest.pop(name) for name in KnowledgeRequest.model_fields if name in rest}
    return {
        "request": KnowledgeRequest(account_id=account_id, query=query, **request),
        "principal": Principal(account_id=account_id, permissions=permissions, clearance=clearance, user_id=user_id),
        **rest,
    }


def search(store, query, **options):
    return store.search(**arguments(query, **options))


def ids(store, query, **options):
    return [found.chunk_id for found in search(store, query, **options).chunks]


def all_pages(store, query, **options):
    pages = [search(store, query, **options)]
    while pages[-1].nexus.has_more:
        pages.append(search(store, query, cursor=pages[-1].nexus.next_cursor, **options))
    return pages


class WordEmbedder:
    """Sums a pseudo-random vector for each word. It reads `automobile` as `car`, and notes what it is asked."""

    def __init__(self, model="first", dimensions=24):
        self.model, self.dimensions = model, dimensions
        self.documents, self.queries, self.failing = [], [], False

    def embed_documents(self, texts):
        self.documents += texts
        return [self.vector(text) for text in texts]

    def embed_query(self, text):
        self.queries.append(text)
        return self.vector(text)

    def vector(self, text):
        if self.failing:
            raise RuntimeError(f"cannot embed {text}")
        words = text.replace("automobile", "car").split()
        digests = [hashlib.shake_128(f"{self.model} {word}".encode()).digest(self.dimensions) for word in words]
        return sum(np.frombuffer(digest, np.int8) / 127 for digest in digests).tolist()
