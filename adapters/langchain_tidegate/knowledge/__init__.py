"""Retrieval for LangChain agents that shows the model only what the caller may read, with citations.

**Metadata.** `sync_documents`, `index_documents` and `VectorStoreProvider` read a document's metadata in the same way.
Keys are the field names of `KnowledgeChunk`, in any case and spacing, such as `Effective from`.

| Key | Written as | When missing or empty |
|---|---|---|
| `permissions` | A list, `"hr, finance"`, `"hr; finance"` or a list as text; `[]` for none | **Refused** |
| `any_permissions` | Likewise | No such condition |
| `sensitivity` | A level in any case, such as `"Internal"` | **Refused** |
| `trust` | Likewise | `retrieved` |
| `effective_from`, `effective_to` | A date, a datetime, `2026-03-14`, `14/03/2026` or `14 March 2026` | Open-ended |
| `cases` | `CaseRef`s, or `"claims:7, appeals:8"` | None |
| `source_id` | Text or a number | `source`, or else **refused** |
| `source_version` | Text or a number | `version` |
| `label`, `uri`, `version`, or all in `citation` | Text | From `title`, `url` and `source` |
| `locator` | Text | From `page_label` or `page_number`, and from `row` or headings |
| `chunk_id` | Text | The document's `id`, or else one is made |
| `account_id` | Text, which must equal the argument | The argument |

A typo must not publish a document. So `None`, `NaN`, `N/A` and `-` are empty cells and do not mean "no tags". A date
that could be two days is refused. So is a key that looks like a misspelling of one that restricts access, even if there
is a default.

A sheet's rows are cited as `row 1`, `row 2` and so on, not counting the header. A header splitter's headings are cited
as `Leave > Parents`, and are searched, if you name them like `h1`, `Header 1` or `heading_1`. Blank documents and empty
rows are skipped. The file's path is kept in the chunk's `metadata` as `path`, unless it is the source id or the link.
It comes from `path` or `file_path`, or from `source` when there is a `title`.

**Restrictions that would be missed.** Indexing also looks for restrictions that it would not obey. These checks know
common English names and look at the start of each document, so they are only a safety net: read your loader's output
once, and prefer restrictive `defaults`.

- A key such as `acl`, `allowed_groups`, `roles`, `visibility`, `draft` or `valid_until` is refused by `sync_documents`,
  and `index_documents` warns of it. Map it or dismiss it with `map_metadata`.
- The same goes for such a key in front matter, in a row's text or within another key's dict, and for a sheet's header
  that was read with the wrong delimiter. Move the key to the metadata's top level, or dismiss it.
- YAML or TOML front matter with a field that is stricter than the metadata is refused, though `index_documents` only
  warns if the loader dropped the fences. Move it to the metadata before splitting. It is never obeyed from the text,
  because a splitter leaves it in one piece only.
- A `permissions`, `any_permissions`, `sensitivity` or effective date column in a row's text is refused. List it in
  `CSVLoader`'s `metadata_columns`.
"""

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
