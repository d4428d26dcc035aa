"""Stored samples, and ways to fill and read a vector store, for the tests of `VectorStoreProvider`."""

import json
from pathlib import Path
from uuid import uuid4

from langchain_core.documents import Document

from tests.knowledge.helpers import OAK, request


def sample(version):
    """A chunk as the release that introduced this format stored it."""
    return Document(**json.loads(Path(__file__).with_name(f"version_{version}.json").read_text()))


def texts(provider, principal=OAK, shared_accounts=(), **fields):
    asked = request(**{"account_id": principal.account_id, "max_chunks": 50, **fields})
    found = provider.search(asked, principal=principal, shared_accounts=shared_accounts)
    return sorted(each.text for each in found.chunks)


def add_directly(vector_store, **metadata_by_text):
    documents = [Document(text, metadata=metadata) for text, metadata in metadata_by_text.items()]
    vector_store.add_documents(documents, ids=[str(uuid4()) for _ in documents])


def record_embedding(vector_store, monkeypatch):
    """A list that gains each text that the store embeds from now on, queries included."""
    embedded, embed = [], vector_store.embeddings.embed_documents
    monkeypatch.setattr(
        vector_store.embeddings, "embed_documents", lambda texts: embedded.extend(texts) or embed(texts)
    )
    return embedded
