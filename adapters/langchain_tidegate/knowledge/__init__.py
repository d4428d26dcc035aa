"""Retrieval for LangChain agents that shows the model only what the caller may read, with citations."""

from langchain_tidegate.knowledge._citations import check_citations
from langchain_tidegate.knowledge._retriever import KnowledgeRetriever
from langchain_tidegate.knowledge._tool import knowledge_tool

__all__ = ["KnowledgeRetriever", "check_citations", "knowledge_tool"]
