"""All that an adapter needs of knowledge beyond its public names.

A search has three steps. `RequestSettings` builds the request, `CheckedSearch` asks a provider and keeps what the
caller may see, and for a tool, `Pager` fits that into a reply.
"""

from tidegate.knowledge import _filters as filters
from tidegate.knowledge import _indexing as indexing
from tidegate.knowledge import _sync as sync
from tidegate.knowledge._access import Mark, is_authorized, mark_of, unknown_names
from tidegate.knowledge._checked_search import DEFAULT_CHUNKS, MAX_CANDIDATES, CheckedSearch, attempt, check_provider
from tidegate.knowledge._citations import citation_id_of, ids_in_reply, sort_citations
from tidegate.knowledge._errors import content_free
from tidegate.knowledge._indexing import (
    Progress,
    checked_chunks,
    progress_reporter,
    read_documents,
    with_progress,
    write_chunks,
)
from tidegate.knowledge._metadata import read_defaults
from tidegate.knowledge._paging import TOOL_USAGE, BadCursorError, Pager
from tidegate.knowledge._settings import AsOf, Cases, RequestSettings, Sources
from tidegate.knowledge._sync import Held, Target
from tidegate.knowledge._types import MAX_CHUNKS, AnyProvider, Profile
from tidegate.knowledge._vector_search import search_vector_store

__all__ = [
    "DEFAULT_CHUNKS",
    "MAX_CANDIDATES",
    "MAX_CHUNKS",
    "TOOL_USAGE",
    "AnyProvider",
    "AsOf",
    "BadCursorError",
    "Cases",
    "CheckedSearch",
    "Held",
    "Mark",
    "Pager",
    "Profile",
    "Progress",
    "RequestSettings",
    "Sources",
    "Target",
    "attempt",
    "check_provider",
    "checked_chunks",
    "citation_id_of",
    "content_free",
    "filters",
    "ids_in_reply",
    "indexing",
    "is_authorized",
    "mark_of",
    "progress_reporter",
    "read_defaults",
    "read_documents",
    "search_vector_store",
    "sort_citations",
    "sync",
    "unknown_names",
    "with_progress",
    "write_chunks",
]
