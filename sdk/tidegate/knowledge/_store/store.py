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
        """Return a page of the best chunks that `principal` may see.

        Hidden chunks have no influence. The results, their order, their scores and any corrected spelling equal those
        of a store that holds only what this caller may see and `where` keeps. So a score cannot reveal how often a word
        occurs in documents that the caller cannot read. Ties break by `chunk_id`.

        A hybrid search fuses the lexical ranking and an exact cosine ranking by reciprocal rank. Chunks beyond the
        fused ones follow in order of their better rank. If embedding the query fails, the search goes on lexically and
        says so in the page's `nexus`.

        Args:
            request: The query and its restrictions. A page holds `max_chunks` chunks, or 10, whenever that many visible
                chunks match.
            principal: The caller.
            profile: `fast` is lexical, and never calls the embedder. With an embedder, `balanced` fuses the best 100 of
                each ranking, and `deep` the best 1,000.
            cursor: An earlier page's `nexus.next_cursor`. It works in any process, but only with the same query,
                caller, filters, shared accounts, profile and decay. Access is checked again for each page, and writes
                between pages may shift chunks.
            decay: Overrides the store's `decay` for this search.
            shared_accounts: Up to 32 accounts whose open chunks are ranked as if they were the caller's own. A chunk is
                open if it is `public` and has no tags and no cases. A shared account needs the same embedder as the
                caller's, or no vectors.

        Raises:
            KnowledgeUnauthorizedError: The request is for another account than the principal's.
            KnowledgeMalformedError: The cursor is damaged or belongs to another search.
            KnowledgeOtherError: With the code `embedder_mismatch`, the account's vectors came from another embedder.
            StoreError: The database failed. Such an error is a `KnowledgeError` too.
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
        """Return the chunks of a `balanced` search's first page."""
        return self.search(request, principal=principal).chunks

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return (await self.asearch(request, principal=principal)).chunks

    def sources(
        self, account_id: str, *, part: str | None = None, cursor: str | None = None, limit: int = DEFAULT_SOURCES
    ) -> SourcePage:
        """List an account's sources, whoever may read them.

        This is for operators. It names sources and tags that a caller may not know of, so keep it from callers and
        models.

        Args:
            account_id: The tenant.
            part: List only the sources that were synced as this part.
            cursor: An earlier page's `next_cursor`.
            limit: The size of a page, up to 10,000.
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
        """Say which conditions hide a source from a caller.

        This is for operators, like `sources`. `as_of`, `case_refs`, `source_policy`, `where` and `shared_accounts` are
        the settings of `knowledge_tool`, with the same defaults. It does not know what an authorizer would say. If a
        visible source is not found by a search, the query's words are the cause.

        Args:
            source_id: The source, as `sources` lists it.
            principal: The caller who cannot see it.
        """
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
        """Add chunks, replacing those with the same `chunk_id`.

        To revoke access, upsert the chunk with its new `permissions` and the `language` that it had. Unchanged chunks
        are not rewritten, so it is cheap to load a whole source again. A chunk keeps its vector while its text stays
        the same, so access can be revoked while the embedder is down, or from a store that has none.

        Args:
            chunks: A list, or an iterator of any length. Of two with one id, the later wins. They are checked, analysed
                and embedded before the write lock is taken, and what exceeds about 32 MB waits in an unnamed file in
                the system's temporary folder.
            account_id: The tenant, which is stamped on each chunk.
            language: The BCP 47 tag of their text.

        Raises:
            ConfigurationError: A chunk is invalid. The message names its place and field.
            KnowledgeUnauthorizedError: A chunk is stamped with another account.
            KnowledgeUnavailableError: The embedder failed.
            KnowledgeOtherError: With the code `embedder_mismatch`, the account's vectors came from another embedder.
            StoreError: The database is busy, unavailable, damaged or of the wrong format.
        """
        self._put(chunks, account_id, language, replacing=None)

    async def aupsert(self, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en") -> None:
        """As `upsert`."""
        await self._database.offload_write(account_id, self.upsert, chunks, account_id=account_id, language=language)

    def replace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """Make `chunks` the only chunks of a source, across all its versions.

        Each must have that `source_id`. The other arguments and the errors are those of `upsert`.
        """
        self._put(chunks, account_id, language, replacing=checked_key(source_id, "source_id"))

    async def areplace_source(
        self, source_id: str, chunks: Iterable[KnowledgeChunk], *, account_id: str, language: str = "en"
    ) -> None:
        """As `replace_source`."""
        await self._database.offload_write(
            account_id, self.replace_source, source_id, chunks, account_id=account_id, language=language
        )

    def delete_source(self, source_id: str, *, account_id: str) -> None:
        """Delete every chunk of a source. An unknown source is no error.

        Its text, ids, citation, metadata and vectors go at once, as they do when a write replaces a chunk. Its access
        fields, and 48-bit hashes of its stems, headings and metadata values, remain until that part of the index is
        merged or a quarter of it is deleted. They affect no result, but someone with the database could test whether a
        guessed word was there. `reindex` removes them.
        """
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

        It changes only what a query matches: access, filters and deletion never depend on it. Searches go on meanwhile,
        and so do writes until the last step.

        | Call it after | Until then |
        |---|---|
        | Upgrading a store from format 1 | Old chunks are not found by titles, codes or split words. |
        | Changing PyStemmer's minor release | The few words whose stems changed do not match. |
        | Upgrading Python | Characters that are new to Unicode are not found in old chunks. |
        | Adding an embedder | Old chunks have no vectors, and are found by words alone. |
        | Changing the embedder | Hybrid searches and writes are refused. |
        | Deleting text that must leave no trace | Hashes of its stems remain. |

        In the first two cases a search logs one warning, newer chunks can outrank older ones, and a sync rewrites the
        outdated chunks too. Neither that nor `reindex` embeds them again. Give all workers the same release of
        PyStemmer. Under format 1, a process's first typing error reads the account's whole index.

        Everything is embedded again if the embedder's vector for a fixed sentence has a cosine below 0.9999 with the
        stored one, which catches even a light fine-tuning. A change that the sentence does not show, such as a longer
        token limit, needs `erase_account` and a new load. Nor can this add `metadata` that was never stored: sync with
        `keep_metadata` for that.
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
        """Delete every row of an account. An unknown account is no error.

        Another process drops its cached copies at its next search of the account. Backups are yours to expire.
        """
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

    Open one store for each process, and share it between threads and tasks. It is a context manager, sync or async.
    Each write is atomic, and holds from the next search in every process. Cancelling an async write does not stop it.
    There is one writer at a time, and searches do not wait for it, except in `":memory:"`. Chunks and index blocks
    carry checksums, so damage gives an error and not a wrong answer.

    Deleted rows are overwritten with zeros. Every deletion but that of an `upsert` then empties the write-ahead log,
    unless another connection keeps it busy; the log goes when the last one closes. SQLite can also leave a stray copy
    of a row that it once moved, so `reindex` and `erase_account` rewrite a file of up to 256 MiB. Run `VACUUM` on a
    larger one yourself.

    What `SqliteSteeringStore` says of the write-ahead log, read-only images and forks holds here too.

    Args:
        path: The file, or `":memory:"`. A file that is not tidegate's, or that a newer release wrote, is refused and
            left as it is.
        embedder: Any LangChain `Embeddings` of up to 16,000 dimensions, to make searches hybrid. Use a model that knows
            your languages, since one that does not ranks worse than words alone. It is recognised by its vector for one
            fixed sentence, which costs one call. A cosine of 0.99 with the stored vector counts as the same model, so
            it may move to another wrapper or host. To switch models, call `reindex`. Text written by a store with no
            embedder has no vector until it is upserted, synced or reindexed with one.
        decay: Favours recent chunks in every search.
        timeout: How many seconds a write waits for another.
        cache_bytes: About how much memory is kept between searches, 256 MiB by default. If searches need more, a
            warning says so once. Vectors are scanned in the process, in time that grows with the number visible, so
            with an embedder set it above 4 × dimensions × chunks.
        min_similarity: The cosine below which a vector is no match. By default every visible chunk with a vector
            matches, however distant. With a floor, a chunk must reach it or share a word with the query, so nonsense
            finds nothing. The right value depends on the model.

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

    It needs the `postgres` extra. Each account has one writer at a time, and searches wait for none. Deleted rows stay
    until PostgreSQL vacuums, and in its WAL. A store on a streaming replica can search, and its writes raise
    `StoreUnavailableError`. What `PostgresSteeringStore` says of URLs, pools and PgBouncer holds here too.

    Args:
        url: A PostgreSQL URL, or a psycopg pool, sync or async, which stays yours to close.
        embedder: As for `SqliteKnowledgeStore`. Only an embedder needs pgvector, which scans the vectors on the server.
            The extension may be installed in any schema, and is enabled in `public` if it is in none.
        schema: The schema for the tables. One that is not tidegate's, or that a newer release wrote, is refused and
            left as it is.
        decay: Favours recent chunks in every search.
        timeout: The longest wait, in seconds, for a connection, a lock or an answer.
        cache_bytes: About how much memory is kept between searches, 256 MiB by default. If searches need more, a
            warning says so once.
        min_similarity: The cosine below which a vector is no match, as for `SqliteKnowledgeStore`.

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
