"""Retrieval that shows a caller only what they may read on a given day, with citations."""

from typing import TYPE_CHECKING

from tidegate._imports import lazy_exports
from tidegate._principal import DataSensitivity
from tidegate.knowledge._citations import CitationCheck
from tidegate.knowledge._errors import (
    KnowledgeError,
    KnowledgeMalformedError,
    KnowledgeOtherError,
    KnowledgeTimeoutError,
    KnowledgeUnauthorizedError,
    KnowledgeUnavailableError,
)
from tidegate.knowledge._inspection import Explanation, Reason, SourcePage, StoredSource
from tidegate.knowledge._numbering import NumberedAnswer, NumberedSource
from tidegate.knowledge._sync import SyncResult
from tidegate.knowledge._types import (
    MAX_CHUNK_CHARS,
    MAX_QUERY_CHARS,
    Authorizer,
    CaseRef,
    Citation,
    Decay,
    KnowledgeChunk,
    KnowledgeProvider,
    KnowledgeRequest,
    Page,
    SearchResult,
    SourcePolicy,
    TrustLevel,
)

if TYPE_CHECKING:
    from tidegate.knowledge._store import PostgresKnowledgeStore, SqliteKnowledgeStore
else:
    __getattr__ = lazy_exports(__name__, _store=["PostgresKnowledgeStore", "SqliteKnowledgeStore"])

__all__ = [
    "MAX_CHUNK_CHARS",
    "MAX_QUERY_CHARS",
    "Authorizer",
    "CaseRef",
    "Citation",
    "CitationCheck",
    "DataSensitivity",
    "Decay",
    "Explanation",
    "KnowledgeChunk",
    "KnowledgeError",
    "KnowledgeMalformedError",
    "KnowledgeOtherError",
    "KnowledgeProvider",
    "KnowledgeRequest",
    "KnowledgeTimeoutError",
    "KnowledgeUnauthorizedError",
    "KnowledgeUnavailableError",
    "NumberedAnswer",
    "NumberedSource",
    "Page",
    "PostgresKnowledgeStore",
    "Reason",
    "SearchResult",
    "SourcePage",
    "SourcePolicy",
    "SqliteKnowledgeStore",
    "StoredSource",
    "SyncResult",
    "TrustLevel",
]
