"""Indexes LangChain documents into a knowledge store or a vector store."""

from collections.abc import AsyncIterable, AsyncIterator, Collection, Iterable, Iterator, Mapping

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._vector_client import VectorClient
from langchain_tidegate.knowledge._vector_store import VectorStoreProvider, client_of
from tidegate import ConfigurationError
from tidegate._steps import Call, Steps, arun, run
from tidegate._telemetry import warn
from tidegate.knowledge import SyncResult
from tidegate.knowledge._engine import (
    DocumentReader,
    Progress,
    progress_reporter,
    read_documents,
    sync,
    target_of,
    warn_of_leftovers,
    write_chunks,
)


def sync_documents(
    documents: Iterable[Document],
    store: object,
    *,
    account_id: str,
    part: str | None = None,
    keep_metadata: Collection[str] = (),
    map_metadata: Mapping[str, str | None] | None = None,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    progress: bool | Progress = False,
    dry_run: bool = False,
    allow_mass_removal: bool = False,
) -> SyncResult:
    """Make an account, or its named `part`, equal to `documents`. Only what changed is written and embedded.

    Give the whole corpus each time, in any order: a source that is absent or blank is removed. Removing more than half
    of the sources takes `allow_mass_removal`. A refused document raises `KnowledgeMalformedError` once the other
    sources are synced. A sync that failed or was killed can be run again.

    Metadata keys are the chunk's field names, and `defaults` fills those that are missing. `keep_metadata` names other
    keys to store. `map_metadata` reads a key as a field, or dismisses it with None; a key like `acl` needs one or the
    other. `dry_run` writes nothing and lists the changes. `store`, `language` and `progress` are as for
    `index_documents`.

    Example:
        >>> from langchain_core.documents import Document
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> metadata = {"source": "refunds.md", "permissions": [], "sensitivity": "public"}
        >>> with SqliteKnowledgeStore("synced.db") as store:
        ...     sync_documents([Document("Refunds take 5 days.", metadata=metadata)], store, account_id="acme")
        SyncResult(added=1, updated=0, unchanged=0, removed=0)
    """
    reader = DocumentReader(account_id, defaults, keep_metadata, map_metadata)
    return run(_sync(_only_documents(documents), store, reader, language, progress, part, dry_run, allow_mass_removal))


async def async_documents(
    documents: Iterable[Document] | AsyncIterable[Document],
    store: object,
    *,
    account_id: str,
    part: str | None = None,
    keep_metadata: Collection[str] = (),
    map_metadata: Mapping[str, str | None] | None = None,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    progress: bool | Progress = False,
    dry_run: bool = False,
    allow_mass_removal: bool = False,
) -> SyncResult:
    """As `sync_documents`. It also takes a loader's `alazy_load()`, and may call `progress` from a worker thread."""
    reader = DocumentReader(account_id, defaults, keep_metadata, map_metadata)
    checked = _only_documents_async(documents) if isinstance(documents, AsyncIterable) else _only_documents(documents)
    return await arun(_sync(checked, store, reader, language, progress, part, dry_run, allow_mass_removal))


def index_documents(
    documents: Iterable[Document],
    store: object,
    *,
    account_id: str,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    replace: bool | None = None,
    progress: bool | Progress = False,
    keep_metadata: Collection[str] = (),
    map_metadata: Mapping[str, str | None] | None = None,
) -> int:
    """Write each document that is not blank as one chunk of `account_id`, and give their number.

    `store` is a knowledge store, a `VectorStoreProvider` or a `VectorStore`. Metadata keys are the chunk's field names,
    and `defaults` fills those that are missing or empty. `permissions` and `sensitivity` must come from one or the
    other. Every document is read first: on a `KnowledgeMalformedError`, nothing was written.

    A source that comes with no ids, versions or dates replaces all that it had, so give all of its pieces in one call.
    `replace=True` does that for every source, other versions included, and False for none. `language` is for the
    knowledge stores' analysis. `progress` is True for a bar on stderr, or a function of chunks done and their total.
    `keep_metadata` and `map_metadata` are as for `sync_documents`, which also removes the sources that are absent.

    Example:
        >>> from langchain_core.documents import Document
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> metadata = {"source": "refunds.md", "permissions": [], "sensitivity": "public"}
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     index_documents([Document("Refunds take 5 days.", metadata=metadata)], store, account_id="acme")
        1
    """
    reader = DocumentReader(account_id, defaults, keep_metadata, map_metadata)
    return run(_index(documents, store, reader, language, replace, progress))


async def aindex_documents(
    documents: Iterable[Document] | AsyncIterable[Document],
    store: object,
    *,
    account_id: str,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    replace: bool | None = None,
    progress: bool | Progress = False,
    keep_metadata: Collection[str] = (),
    map_metadata: Mapping[str, str | None] | None = None,
) -> int:
    """As `index_documents`. It also takes a loader's `alazy_load()`, and may call `progress` from a worker thread."""
    reader = DocumentReader(account_id, defaults, keep_metadata, map_metadata)
    if isinstance(documents, AsyncIterable):
        documents = [document async for document in documents]
    return await arun(_index(documents, store, reader, language, replace, progress))


def _sync(
    documents: Iterable[Document] | AsyncIterable[Document],
    store: object,
    reader: DocumentReader,
    language: str,
    progress: bool | Progress,
    part: str | None,
    dry_run: bool,
    allow_mass_removal: bool,
) -> Steps[SyncResult]:
    vectors = _vector_client(store)
    target = vectors.sync_target(reader.account_id) if vectors else target_of(store, reader.account_id, language)
    if target is None:
        raise _not_a_store(store)
    options = {"dry_run": dry_run, "allow_mass_removal": allow_mass_removal}
    with progress_reporter(progress) as report:
        return (yield from sync(documents, target, reader, report, part=part, **options))


def _index(
    documents: Iterable[Document],
    store: object,
    reader: DocumentReader,
    language: str,
    replace: bool | None,
    progress: bool | Progress,
) -> Steps[int]:
    vectors, account_id = _vector_client(store), reader.account_id
    if not vectors and not all(hasattr(store, method) for method in ("upsert", "replace_source")):
        raise _not_a_store(store)
    given = yield Call("Reading", read_documents, args=(_only_documents(documents), reader, replace))
    chunks, replacing = given.chunks, given.replacing
    if replace is None and replacing and vectors and not vectors.dialect:
        warn(
            "knowledge",
            "Nothing can be deleted from a %s, so a source that has become shorter keeps its last chunks and their "
            "old permissions. Give VectorStoreProvider a dialect=, or pass replace=False.",
            type(vectors.store).__name__,
        )
        replacing = set()
    target = vectors.sync_target(account_id) if vectors and vectors.can_list else target_of(store, account_id, language)
    if target is not None:
        yield from warn_of_leftovers(target.read, given)
    with progress_reporter(progress) as report:
        if vectors:
            yield from vectors.write(chunks, account_id, replacing, report)
        else:
            yield from write_chunks(store, chunks, replacing, report, account_id=account_id, language=language)
        report(len(chunks), len(chunks))
    return len(chunks)


def _vector_client(store: object) -> VectorClient | None:
    provider = VectorStoreProvider(store) if isinstance(store, VectorStore) else store
    return client_of(provider) if isinstance(provider, VectorStoreProvider) else None


def _not_a_store(store: object) -> ConfigurationError:
    return ConfigurationError(f"A {type(store).__name__} is neither a knowledge store nor a vector store.")


def _only_documents(documents: Iterable[Document]) -> Iterator[Document]:
    """A generator, so that a loader starts where it is read, off the event loop."""
    yield from map(_checked, documents if isinstance(documents, Iterable) else [documents])


def _only_documents_async(documents: AsyncIterable[Document]) -> AsyncIterator[Document]:
    return (_checked(document) async for document in documents)


def _checked(document: object) -> Document:
    if not isinstance(document, Document):
        raise ConfigurationError(
            f"Expected a list of Documents, such as a loader's load() gives, and found a {type(document).__name__}."
        )
    return document
