"""Retrieval for LangChain agents that shows the model only what the caller may read, with citations."""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports

if TYPE_CHECKING:
    from langchain_tidegate.knowledge._citations import check_citations, number_citations
    from langchain_tidegate.knowledge._guard import EvidenceGuardMiddleware
    from langchain_tidegate.knowledge._indexing import (
        aindex_documents,
        async_documents,
        index_documents,
        sync_documents,
    )
    from langchain_tidegate.knowledge._retriever import KnowledgeRetriever, knowledge_tool
    from langchain_tidegate.knowledge._vector_store import VectorStoreProvider
else:
    __getattr__ = lazy_exports(
        __name__,
        _citations=["check_citations", "number_citations"],
        _guard=["EvidenceGuardMiddleware"],
        _indexing=["aindex_documents", "async_documents", "index_documents", "sync_documents"],
        _retriever=["KnowledgeRetriever", "knowledge_tool"],
        _vector_store=["VectorStoreProvider"],
    )

__all__ = [
    "EvidenceGuardMiddleware",
    "KnowledgeRetriever",
    "VectorStoreProvider",
    "aindex_documents",
    "async_documents",
    "check_citations",
    "index_documents",
    "knowledge_tool",
    "number_citations",
    "sync_documents",
]
