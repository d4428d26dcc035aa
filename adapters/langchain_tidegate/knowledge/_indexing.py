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
    """Make an account, or a named part of it, equal to `documents`. Only what changed is written and embedded.

    Give the whole corpus each time, with every version of a source that should stay. Each document becomes one chunk,
    and a source that is absent or blank is removed. A renamed file counts as one absent source and one new one, and is
    embedded again.

    A chunk's id comes from its source, version, `effective_from` and text, unless the document has a `chunk_id` or an
    `id`. So a new paragraph leaves the other chunks and their citation ids as they are. Pieces with one id get a suffix
    from their content. If several files share a `source`, as `ObsidianLoader`'s can, each one's path becomes its source
    id. A built-in store embeds a text once within a source, whatever happens to its id, page or version. It also
    rewrites a source that lacks a vector, or whose language or analysis has changed.

    A sync first updates sources, then removes, then adds, and raises last. In a built-in store each source changes
    atomically. If the process is killed, run the sync again. After any other fault, this much has been applied:

    | Fault | Applied |
    |---|---|
    | A document is refused | Every other source, but absent ones stay. The refused source keeps its text. |
    | Another part holds a source, or two sources have one chunk id | Everything else, removals too. |
    | The loader raises, or a refused document names no source | Only restrictions, as no source is surely whole. |
    | Most sources are absent or blank | Updates. Additions too, unless the absent would become a minority. |
    | The embedder fails | Updates and removals. A built-in store finds their new text by its words. |

    A source that can be neither replaced nor removed still takes on the restrictions that could be read. Access is only
    narrowed in this way, and the next clean sync sets it exactly. Until then, a chunk whose old and new
    `any_permissions` or `cases` have nothing in common is hidden by the tag `tidegate:awaiting-sync`.

    Treat a failed sync as urgent: a deleted file may still be found, and a restriction that could not be read is not in
    force. A loader that skips files in silence (`silent_errors=True`) makes them look deleted.

    Args:
        documents: A list or a loader's `lazy_load()`, in any order. Nothing is written until the input has ended. The
            documents wait in an unnamed temporary file, so `TMPDIR` needs room for them. Memory never holds them all,
            nor one large source unless a failure leaves it to be restricted.
        store: A built-in store, a `VectorStoreProvider` or a `VectorStore`.
        account_id: The tenant.
        part: A name such as `"wiki"`, for when several loaders feed one account. The sync then removes only this part's
            sources. It adopts a given source that is in no part, and refuses one that another part holds: to move that,
            first sync the other part without it. With None, the sync covers every part and removes whatever it is not
            given. The sources that remain keep their parts, as they do under any other write. Different parts of a
            built-in store can be synced at once, but run one sync of a part at a time, or the older listing may win.
        keep_metadata: Your own keys to store, for `where` and for the retriever's documents. Others are dropped. A
            value is text, a number, a boolean, a date or a list of these. Paths, UUIDs and decimals become text.
        map_metadata: Reads a key as a field, as in `{"acl": "any_permissions"}`, or dismisses it with None. Dismissing
            a restricting field such as `permissions` affects only the text: in the metadata it is still obeyed. An
            empty list under a key that is mapped to `any_permissions` is refused, since other systems use it for both
            nobody and everybody.
        defaults: Values for metadata that is missing or empty, such as
            `{"permissions": [], "sensitivity": "internal"}`.
        language: The text's BCP 47 tag, for the built-in stores' word search.
        progress: True for a bar on stderr, or a function of the chunks done and their total. The total grows while the
            documents are read.
        dry_run: Write and embed nothing, and list each source that would change in the result's `changes`. Refused
            documents raise as usual, and a mass removal logs a warning.
        allow_mass_removal: Allow the removal of more than half of the sources, which is usually the sign of a failed
            mount. Renaming a folder, or the only file, needs it too.

    Raises:
        KnowledgeMalformedError: Documents or sources were refused. The message names the first ten.
        KnowledgeOtherError: With the code `mass_removal`, more than half of the sources are absent or blank.
        KnowledgeUnavailableError: The embedder failed, and there was text to embed. A later sync embeds it.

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
    """As `sync_documents`.

    It also takes a loader's `alazy_load()`, and may call `progress` from a worker thread.
    """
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
    """Write each document that is not blank as one chunk, leave the other sources alone, and return the count.

    Give all of a source's pieces in one call. A document with no id gets one from its source, version,
    `effective_from`, page or `locator`, and position, so a later call overwrites the chunks with the same ids. A split
    document's later pieces get `#2`, `#3` and so on after its `chunk_id`. Files that share a `source` are taken for one
    source.

    The new chunks are written first, and then the others are deleted. In a built-in store, a call with one source is
    atomic. A chunk that stays keeps its old permissions, and a warning names its source if they differ from the new
    ones, which takes a read of the source. So when a source with ids, versions or dates becomes shorter or more
    restricted, sync it, or index all of its versions with `replace=True`.

    `sync_documents` can take over at any time, and then rewrites each source once, under new ids. `store`,
    `account_id`, `defaults`, `language`, `progress`, `keep_metadata` and `map_metadata` mean the same there.

    Args:
        documents: They are all read into memory before anything is written.
        replace: What becomes of a source's other chunks. By default they go if its documents have no ids, versions or
            dates, and otherwise stay, so that versions can coexist. With True they all go, those of other versions too,
            and a source with only blank documents is removed. With False they stay, which is the quickest for a first
            load of many small sources.

    Raises:
        KnowledgeMalformedError: A document was refused, or every one is blank. Nothing was written.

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
    """As `index_documents`.

    It also takes a loader's `alazy_load()`, and may call `progress` from a worker thread.
    """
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
    return ConfigurationError(
        f"A {type(store).__name__} is neither a knowledge store nor a vector store. Pass the documents, then the store."
    )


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
