"""The assumptions about vector stores' private names, checked against the installed libraries."""

from sqlalchemy import select

from langchain_tidegate import _compat
from tests.adapters.knowledge.conftest import chroma, pgvector


def test_chromas_collection_changes_metadata_without_embedding(request, monkeypatch):
    with chroma(request) as store:
        store.add_texts(["rates"], [{"n": 1}], ids=["a"])
        monkeypatch.setattr(store.embeddings, "embed_documents", None)
        _compat.chroma_collection(store).update(ids=["a"], metadatas=[{"n": 2}])
        assert [(each.page_content, each.metadata) for each in store.get_by_ids(["a"])] == [("rates", {"n": 2})]


def test_pgvector_turns_a_filter_into_a_clause_on_its_table(request):
    with pgvector(request) as store, store.session_maker() as session:
        store.add_texts(["a", "b"], [{"key": "x"}, {"key": "y"}])
        clause = _compat.pgvector_clause(store, {"key": {"$in": ["y"]}})
        assert session.scalars(select(store.EmbeddingStore.document).where(clause)).all() == ["b"]
