"""The two stores. Each method checks its arguments and runs one transaction."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import date
from functools import partial
from itertools import islice

from tidegate._errors import ConfigurationError, StoreError
from tidegate._principal import Principal, checked_key
from tidegate._sql.database import Database
from tidegate._sql.postgres import PostgresDatabase, PostgresSource
from tidegate._sql.sqlite import SqliteDatabase
from tidegate._steps import Closing
from tidegate._telemetry import warn
from tidegate._text import language_of
from tidegate.knowledge._errors import KnowledgeUnavailableError, as_search_error, content_free
from tidegate.knowledge._indexing import checked_chunks
from tidegate.knowledge._inspection import (
    DEFAULT_SOURCES,
    Explanation,
    SourcePage,
    check_listing,
    explain,
    page_of,
    summarise,
    viewer_to_explain,
)
from tidegate.knowledge._store.analysis import Analyser
from tidegate.knowledge._store.cache import Cache
from tidegate.knowledge._store.schema import POSTGRES_FORMAT, SQLITE_FORMAT
from tidegate.knowledge._store.search import Hits, Query, checked_decay, checked_floor, find
from tidegate.knowledge._store.tables import Tables
from tidegate.knowledge._store.target import StoreTarget
from tidegate.knowledge._store.vectors import (
    BlobVectorTable,
    CheckedEmbedder,
    Embedder,
    PgVectorTable,
    QueryEmbedding,
    VectorTable,
)
from tidegate.knowledge._store.write import (
    Batch,
    IndexWriter,
    KnownVectors,
    Read,
    analysed,
    embedded,
    spooled,
    stored_chunks,
)
from tidegate.knowledge._types import CaseRef, Decay, KnowledgeChunk, KnowledgeRequest, Page, Profile, SourcePolicy

_CACHE_BYTES = 256 * 2**20
_LARGEST_VACUUMED_BYTES = 256 * 2**20  # rewriting a larger file would keep every account's writers waiting too long
_FILE_BYTES = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_LEXICAL_ONLY = "A search went on without vectors. %s"


class _KnowledgeStore(Closing):
    """Safe to share between threads and tasks. Every write is atomic, and holds from the next search in any process."""

    _IS_REPLICA = "FALSE"  # an SQL expression
    _database: Database
    _vectors: VectorTable

    def __init__(
        self, embedder: Embedder | None, decay: Decay | None, cache_bytes: int, min_similarity: float | None
    ) -> None:
        self._embedder = None if embedder is None else CheckedEmbedder(embedder)
        self._decay = checked_decay(decay)
        self._min_similarity = checked_floor(min_similarity)
        self._cache = Cache(cache_bytes)

    def search(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        cursor: str | None = None,
        decay: Decay | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Page:
        """The best chunks that `principal` may see: `request.max_chunks` of them, or 10.

        `fast` is lexical. With an embedder, `balanced` fuses the best 100 lexical and vector matches, and `deep` the
        best 1,000. `cursor` is an earlier page's `nexus.next_cursor`. `decay` overrides the store's. The open
        chunks of `shared_accounts` are ranked with the caller's own: those that are public, with no tags and no cases.
        """
        decay = self._decay if decay is None else decay
        query = Query.of(request, principal, shared_accounts, profile, decay, self._min_similarity, cursor)
        embedding = None
        if self._embedder is not None and query.wants_vectors:
            try:
                embedding = self._embedder.query(query.text)
            except KnowledgeUnavailableError as error:
                warn("knowledge", _LEXICAL_ONLY, str(error))
        return self._search(query, embedding)

    async def asearch(
        self,
        request: KnowledgeRequest,
        *,
        principal: Principal,
        profile: Profile = "balanced",
        cursor: str | None = None,
        decay: Decay | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Page:
        """As `search`."""
        decay = self._decay if decay is None else decay
        query = Query.of(request, principal, shared_accounts, profile, decay, self._min_similarity, cursor)
        embedding = None
        if self._embedder is not None and query.wants_vectors:
            try:
                embedding = await self._embedder.aquery(query.text)
            except KnowledgeUnavailableError as error:
                warn("knowledge", _LEXICAL_ONLY, str(error))
        return await self._database.offload(self._search, query, embedding)

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The chunks of a `balanced` search's first page."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def sources(
        self, account_id: str, *, part: str | None = None, cursor: str | None = None, limit: int = DEFAULT_SOURCES
    ) -> SourcePage:
        """For an operator: up to `limit` of the account's sources, or of one synced `part`, whoever may read them.

        `cursor` is an earlier page's `next_cursor`.
        """
        check_listing(account_id, part, cursor, limit)
        with self._read(account_id) as tables:
            listed = tables.sources(part, cursor or "", limit + 1) if tables.account() else []
            chunks = tables.each_chunk([serial for _, _, serials in listed[:limit] for serial in serials])
            sources = [summarise(islice(chunks, len(serials)), its_part) for _, its_part, serials in listed[:limit]]
        return page_of(sources, has_more=len(listed) > limit)

    async def asources(
        self, account_id: str, *, part: str | None = None, cursor: str | None = None, limit: int = DEFAULT_SOURCES
    ) -> SourcePage:
        """As `sources`."""
        return await self._database.offload(self.sources, account_id, part=part, cursor=cursor, limit=limit)

    def explain(
        self,
        source_id: str,
        *,
        principal: Principal,
        as_of: date | str | None = "today",
        case_refs: Sequence[CaseRef] = (),
        source_policy: SourcePolicy | str = "any_source",
        where: Mapping[str, object] | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Explanation:
        """For an operator: which conditions hide a source from a tool or retriever with this caller and settings."""
        viewer = viewer_to_explain(principal, as_of, case_refs, source_policy, where, shared_accounts)
        checked_key(source_id, "source_id")
        with self._read(viewer.account_id) as tables:
            accounts, _ = tables.accounts_and(viewer.accounts, "NULL")
            chunks = (chunk for account_id in accounts for chunk in tables.of(account_id).chunks_of_source(source_id))
            return explain(source_id, chunks, viewer)

    async def aexplain(
        self,
        source_id: str,
        *,
        principal: Principal,
        as_of: date | str | None = "today",
        case_refs: Sequence[CaseRef] = (),
        source_policy: SourcePolicy | str = "any_source",
        where: Mapping[str, object] | None = None,
        shared_accounts: Collection[str] = (),
    ) -> Explanation:
        """As `explain`."""
        return await self._database.offload(
            self.explain,
            source_id,
            principal=principal,
            as_of=as_of,
            case_refs=case_refs,
            source_policy=source_policy,
            where=where,
            shared_accounts=shared_accounts,
        )

    def upsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en") -> None:
        """Add chunks, replacing those with the same id. Of two with one id, the later wins.

        `language` is the BCP 47 tag of their text. An iterator of any length is read in bounded memory, and to its end
        before anything is locked or written. Unchanged chunks are not rewritten, nor unchanged texts embedded again.
        """
        self._put(chunks, account_id, language, replacing=None)

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en") -> None:
        """As `upsert`."""
        await self._database.offload_write(account_id, self.upsert, chunks, account_id=account_id, language=language)

    def replace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """Make `chunks` the only chunks of a source, in all its versions. Each must have that `source_id`."""
        self._put(chunks, account_id, language, replacing=checked_key(source_id, "source_id"))

    async def areplace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """As `replace_source`."""
        await self._database.offload_write(
            account_id, self.replace_source, source_id, chunks, account_id=account_id, language=language
        )

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete every chunk of a source. An unknown source is no error."""
        checked_key(source_id, "source_id")
        with self._write(checked_key(account_id, "account_id")) as writer:
            writer.remove(writer.tables.serials_of_source(source_id))
        if writer.removed:
            self._scrub()

    async def adelete_source(self, source_id: str, *, account_id: str) -> None:
        """As `delete_source`."""
        await self._database.offload_write(account_id, self.delete_source, source_id, account_id=account_id)

    def reindex(self, account_id: str) -> None:
        """Rebuild an account's index from its chunks, with this installation's analysis and this store's embedder.

        It also drops the last traces of deleted chunks. Searches go on meanwhile, and so do writes until the last step.
        """
        read = partial(self._read, checked_key(account_id, "account_id"))
        fingerprint = None
        if self._embedder is not None:
            self._vectors.prepare()
            fingerprint = self._embedder.fingerprint()
        # The slow work is done before taking the lock, except for chunks that are written in the meantime.
        with spooled(self._stored_batches(read)) as ready, self._write(account_id) as writer:
            before = writer.next_serial
            writer.drop_index(fingerprint)
            for batch in ready:
                writer.refresh(batch)
            for batch in self._stored_batches(lambda: nullcontext(writer.tables), before):
                writer.put(batch)
        self._scrub(thoroughly=before > 0)

    async def areindex(self, account_id: str) -> None:
        """As `reindex`."""
        await self._database.offload_write(account_id, self.reindex, account_id)

    def erase_account(self, account_id: str) -> None:
        """Delete all that is stored for an account. An unknown account is no error."""
        with self._database.write(checked_key(account_id, "account_id")) as session:
            tables = Tables(session, account_id, self._cache)
            existed = tables.account() is not None
            tables.erase()
        self._cache.forget(account_id)
        self._scrub(thoroughly=existed)

    async def aerase_account(self, account_id: str) -> None:
        """As `erase_account`."""
        await self._database.offload_write(account_id, self.erase_account, account_id)

    def close(self) -> None:
        """Release connections and caches. Closing twice is harmless."""
        self._database.close()
        self._cache.clear()

    def _sync_target(self, account_id: str, language: str) -> StoreTarget:
        read, write = partial(self._read, account_id), partial(self._write, account_id)
        return StoreTarget(
            account_id, language_of(language), self._database, self._embedder, self._vectors, read, write, self._scrub
        )

    def _search(self, query: Query, embedding: QueryEmbedding | None) -> Page:
        if not query.is_allowed:
            return Hits([], [], stage="none").page(query, embedding_failed=False, consistency=1)
        try:
            with self._read(query.viewer.account_id) as tables, self._cache.watch():
                accounts, may_lag = tables.accounts_and(query.viewer.accounts, self._IS_REPLICA)
                hits = find(tables, accounts, self._vectors, query, embedding)
        except StoreError as error:
            raise as_search_error(error) from None
        except ConfigurationError as error:
            content_free(error)
            raise
        failed = embedding is None and self._embedder is not None and query.wants_vectors
        return hits.page(query, embedding_failed=failed, consistency=0 if may_lag else 1)

    def _put(self, chunks: Iterable[KnowledgeChunk], account_id: str, language: str, replacing: str | None) -> None:
        """Upsert, and delete the other chunks of the source named by `replacing`."""
        account_id, language = checked_key(account_id, "account_id"), language_of(language)
        if self._embedder is not None:
            self._vectors.prepare()
        read = partial(self._read, account_id)
        batches = self._batches(checked_chunks(chunks, account_id, replacing), language, read)
        with spooled(batches) as ready, self._write(account_id) as writer:
            leftovers = set(writer.tables.serials_of_source(replacing)) if replacing else set()
            for batch in ready:
                leftovers.difference_update(writer.put(batch))
            writer.remove(sorted(leftovers))
        if replacing and writer.removed:
            self._scrub()

    def _batches(
        self, chunks: Iterable[KnowledgeChunk], language: str, read: Read, *, switching: bool = False
    ) -> Iterator[Batch]:
        embedder = self._embedder
        known = KnownVectors(self._vectors)
        for batch in analysed(chunks, Analyser(language), language, for_embedding=embedder is not None):
            yield batch if embedder is None else embedded(batch, embedder, known, read, switching=switching)

    def _stored_batches(self, read: Read, before: int | None = None) -> Iterator[Batch]:
        """The stored chunks with serials below `before`, or all that are there now, analysed and embedded again."""
        with read() as tables:
            account, languages = tables.account(), tables.languages()
        if account is not None:
            for language in languages:
                chunks = stored_chunks(read, language, account.next_serial if before is None else before)
                yield from self._batches(chunks, language, read, switching=True)

    @contextmanager
    def _read(self, account_id: str) -> Iterator[Tables]:
        with self._database.read() as session:
            yield Tables(session, account_id, self._cache)

    @contextmanager
    def _write(self, account_id: str) -> Iterator[IndexWriter]:
        with self._database.write(account_id) as session:
            writer = IndexWriter(Tables(session, account_id, self._cache), self._vectors)
            yield writer
            writer.finish()

    def _scrub(self, *, thoroughly: bool = False) -> None:
        """Remove the copies of deleted rows that the database keeps, where it allows that."""


class SqliteKnowledgeStore(_KnowledgeStore):
    """Knowledge in one file, which many processes on one machine can share. It needs no server and no model.

    With an `embedder`, searches are hybrid, and a vector whose cosine is below `min_similarity` is no match. `decay`
    applies to every search. `timeout` is how many seconds a write waits for another. `cache_bytes` bounds
    the memory kept between searches, 256 MiB by default.

    Example:
        >>> from tidegate import Principal
        >>> chunk = KnowledgeChunk(
        ...     chunk_id="refunds#1", source_id="refunds", text="Refunds take 5 days.", trust="retrieved",
        ...     sensitivity="public", citation=Citation(source_id="refunds", label="Refund policy"),
        ... )
        >>> with SqliteKnowledgeStore("knowledge.db") as store:
        ...     store.upsert([chunk], account_id="acme")
        ...     request = KnowledgeRequest(account_id="acme", query="refund")
        ...     store.search(request, principal=Principal(account_id="acme")).chunks[0].text
        'Refunds take 5 days.'
    """

    _database: SqliteDatabase

    def __init__(
        self,
        path: str | os.PathLike[str],
        embedder: Embedder | None = None,
        *,
        decay: Decay | None = None,
        timeout: float = 30.0,
        cache_bytes: int = _CACHE_BYTES,
        min_similarity: float | None = None,
    ) -> None:
        super().__init__(embedder, decay, cache_bytes, min_similarity)
        self._database = SqliteDatabase(path, SQLITE_FORMAT, timeout=timeout)
        self._vectors = BlobVectorTable()

    def _scrub(self, *, thoroughly: bool = False) -> None:
        # secure_delete zeroes a row, but not a stray copy from when SQLite once moved it to another page.
        with suppress(StoreError):
            if thoroughly and self._database.query(_FILE_BYTES)[0][0] <= _LARGEST_VACUUMED_BYTES:
                self._database.query("VACUUM")
        self._database.empty_log()


class PostgresKnowledgeStore(_KnowledgeStore):
    """Knowledge in a PostgreSQL schema, with the same methods and the same ranking as `SqliteKnowledgeStore`.

    `url` may also be a psycopg pool, sync or async, which stays yours to close. Only an `embedder` needs pgvector.
    `timeout` is the longest wait, in seconds, for a connection, a lock or an answer.

    Example:
        >>> import os
        >>> with PostgresKnowledgeStore(os.environ["TIDEGATE_POSTGRES_URL"], schema="docstring_example") as store:
        ...     store.erase_account("acme")
    """

    _IS_REPLICA = "pg_is_in_recovery()"

    def __init__(
        self,
        url: PostgresSource,
        embedder: Embedder | None = None,
        *,
        schema: str = "tidegate",
        decay: Decay | None = None,
        timeout: float = 30.0,
        cache_bytes: int = _CACHE_BYTES,
        min_similarity: float | None = None,
    ) -> None:
        super().__init__(embedder, decay, cache_bytes, min_similarity)
        self._database = PostgresDatabase(url, POSTGRES_FORMAT, schema=schema, timeout=timeout)
        self._vectors = PgVectorTable(self._database)
