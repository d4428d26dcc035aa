"""All that an adapter needs of knowledge beyond its public names.

A search has three steps. `RequestSettings` builds the request, `CheckedSearch` asks a provider and keeps what the
caller may see, and for a tool, `Pager` fits that into a reply.
"""

from tidegate.knowledge._access import Viewer
from tidegate.knowledge._checked_search import DEFAULT_CHUNKS, MAX_CANDIDATES, CheckedSearch, attempt
from tidegate.knowledge._citations import (
    Retrieved,
    artifact_entry_of,
    document_id_of,
    document_metadata_of,
    records_in_reply,
    sort_citations,
)
from tidegate.knowledge._documents import DocumentReader
from tidegate.knowledge._errors import content_free
from tidegate.knowledge._filter_arguments import FilterArgument, FilterBy, filter_arguments
from tidegate.knowledge._guard import Mark, is_authorized, mark_of, unknown_names
from tidegate.knowledge._indexing import (
    Progress,
    checked_chunks,
    progress_reporter,
    read_documents,
    warn_of_leftovers,
    with_progress,
    write_chunks,
)
from tidegate.knowledge._inspection import DEFAULT_SOURCES, viewer_to_explain
from tidegate.knowledge._metadata import read_defaults
from tidegate.knowledge._numbering import number_sources
from tidegate.knowledge._paging import TOOL_USAGE, Pager, Refusal
from tidegate.knowledge._reranking import Passage, Reranker
from tidegate.knowledge._settings import Accounts, AsOf, Cases, Filter, RequestSettings, Sources
from tidegate.knowledge._sync import Parts, Target, sync, target_of
from tidegate.knowledge._types import MAX_CHUNKS, AnyProvider, Profile
from tidegate.knowledge._vectors import filters
from tidegate.knowledge._vectors import format as vector_format
from tidegate.knowledge._vectors import listing as vector_listing
from tidegate.knowledge._vectors.search import Quotas, search_vector_store
from tidegate.knowledge._vectors.sync import VectorTarget

__all__ = [
    "DEFAULT_CHUNKS",
    "DEFAULT_SOURCES",
    "MAX_CANDIDATES",
    "MAX_CHUNKS",
    "TOOL_USAGE",
    "Accounts",
    "AnyProvider",
    "AsOf",
    "Cases",
    "CheckedSearch",
    "DocumentReader",
    "Filter",
    "FilterArgument",
    "FilterBy",
    "Mark",
    "Pager",
    "Parts",
    "Passage",
    "Profile",
    "Progress",
    "Quotas",
    "Refusal",
    "RequestSettings",
    "Reranker",
    "Retrieved",
    "Sources",
    "Target",
    "VectorTarget",
    "Viewer",
    "artifact_entry_of",
    "attempt",
    "checked_chunks",
    "content_free",
    "document_id_of",
    "document_metadata_of",
    "filter_arguments",
    "filters",
    "is_authorized",
    "mark_of",
    "number_sources",
    "progress_reporter",
    "read_defaults",
    "read_documents",
    "records_in_reply",
    "search_vector_store",
    "sort_citations",
    "sync",
    "target_of",
    "unknown_names",
    "vector_format",
    "vector_listing",
    "viewer_to_explain",
    "warn_of_leftovers",
    "with_progress",
    "write_chunks",
]
