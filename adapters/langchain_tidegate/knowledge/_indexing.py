"""Indexes LangChain documents into a knowledge store or a vector store."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_tidegate.knowledge._vector_store import VectorStoreProvider, client_of
from tidegate import ConfigurationError
from tidegate._steps import Call, Steps, arun, run
from tidegate._telemetry import warn
from tidegate.knowledge._engine import Progress, progress_reporter, read_documents, write_chunks


def index_documents(
    documents: Iterable[Document],
    store: object,
    *,
    account_id: str,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    replace: bool | None = None,
    progress: bool | Progress = False,
) -> int:
    """Write each document that is not blank as one chunk of `account_id`, and give their number.

    `store` is a knowledge store, a `VectorStoreProvider` or a `VectorStore`. Metadata keys are the chunk's field names,
    and `defaults` fills those that are missing or empty. `permissions` and `sensitivity` must come from one or the
    other. Every document is read first: on a `KnowledgeMalformedError`, nothing was written.

    A source that comes with no ids, versions or dates replaces all that it had, so give all of its pieces in one call.
    `replace=True` does that for every source, other versions included, and False for none. `language` is for the
    knowledge stores' analysis. `progress` is True for a bar on stderr, or a function of chunks done and their total.

    Example:
        >>> from langchain_core.documents import Document
        >>> from tidegate.knowledge import SqliteKnowledgeStore
        >>> metadata = {"source": "refunds.md", "permissions": [], "sensitivity": "public"}
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     index_documents([Document("Refunds take 5 days.", metadata=metadata)], store, account_id="acme")
        1
    """
    return run(_index(documents, store, account_id, defaults, language, replace, progress))


async def aindex_documents(
    documents: Iterable[Document] | AsyncIterable[Document],
    store: object,
    *,
    account_id: str,
    defaults: Mapping[str, object] | None = None,
    language: str = "en",
    replace: bool | None = None,
    progress: bool | Progress = False,
) -> int:
    """As `index_documents`. It also takes a loader's `alazy_load()`, and may call `progress` from a worker thread."""
    if isinstance(documents, AsyncIterable):
        documents = [document async for document in documents]
    return await arun(_index(documents, store, account_id, defaults, language, replace, progress))


def _index(
    documents: Iterable[Document],
    store: object,
    account_id: str,
    defaults: Mapping[str, object] | None,
    language: str,
    replace: bool | None,
    progress: bool | Progress,
) -> Steps[int]:
    if isinstance(store, VectorStore):
        store = VectorStoreProvider(store)
    vectors = client_of(store) if isinstance(store, VectorStoreProvider) else None
    if not all(hasattr(store, method) for method in ("upsert", "replace_source")):
        raise ConfigurationError(f"A {type(store).__name__} is neither a knowledge store nor a vector store.")
    arguments = (_only_documents(documents), account_id, defaults, replace)
    chunks, replacing = yield Call("Reading", read_documents, args=arguments)
    if replace is None and replacing and vectors and not vectors.dialect:
        warn(
            "knowledge",
            "Nothing can be deleted from a %s, so a source that has become shorter keeps its last chunks and their "
            "old permissions. Give VectorStoreProvider a dialect=, or pass replace=False.",
            type(vectors.store).__name__,
        )
        replacing = set()
    with progress_reporter(progress) as report:
        if vectors:
            yield from vectors.write(chunks, account_id, replacing, report)
        else:
            yield from write_chunks(store, chunks, replacing, report, account_id=account_id, language=language)
        report(len(chunks), len(chunks))
    return len(chunks)


def _only_documents(documents: Iterable[Document]) -> Iterator[Document]:
    for document in documents if isinstance(documents, Iterable) else [documents]:
        if not isinstance(document, Document):
            raise ConfigurationError(
                f"Expected a list of Documents, such as a loader's load() gives, and found a {type(document).__name__}."
            )
        yield document
