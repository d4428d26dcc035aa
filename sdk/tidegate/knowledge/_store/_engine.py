"""Runs each operation in its transaction. Arguments have been checked by the time they get here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from tidegate._errors import StoreError
from tidegate._sql.database import Database
from tidegate.knowledge._store._cache import Cache
from tidegate.knowledge._store._embedding import Embedding
from tidegate.knowledge._store._failures import as_knowledge_error
from tidegate.knowledge._store._pages import Page
from tidegate.knowledge._store._query import Query
from tidegate.knowledge._store._search import Found, Meaning, find
from tidegate.knowledge._store._staging import Batch, Read, analysed, embedded, gathered, stored_chunks
from tidegate.knowledge._store._tables import Tables
from tidegate.knowledge._store._vectors import Vectors
from tidegate.knowledge._store._view import retire
from tidegate.knowledge._store._writer import Writer
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.knowledge._writable import writable


class Engine:
    _IS_REPLICA = "FALSE"

    def __init__(self, database: Database, vectors: Vectors, embedding: Embedding | None, cache: Cache) -> None:
        self.database = database
        self.embedding = embedding
        self._vectors = vectors
        self._cache = cache

    def search(self, query: Query, meaning: Meaning | None) -> Page:
        """`meaning` is None if the query was not embedded."""
        if not query.searches:
            return Found([], [], stage="none").page(query, embedding_failed=False, consistency=1)
        try:
            with self.database.read() as session:
                tables = Tables(session, query.viewer.account_id, self._cache)
                account, may_lag = tables.account_and(self._IS_REPLICA)
                found = find(tables, account, self._vectors, query, meaning)
        except StoreError as error:
            raise as_knowledge_error(error) from None
        failed = meaning is None and self.embedding is not None and query.wants_vectors
        return found.page(query, embedding_failed=failed, consistency=0 if may_lag else 1)

    def put(self, chunks: Iterable[KnowledgeChunk], account_id: str, language: str, replacing: str | None) -> None:
        """Upsert. With `replacing`, the other chunks of that source go."""
        if self.embedding is not None:
            self._vectors.prepare()
        batches = self._staged(writable(chunks, account_id, replacing), language, partial(self._read, account_id))
        with gathered(batches) as ready, self._write(account_id) as writer:
            leftovers = set(writer.tables.serials_of_source(replacing)) if replacing else set()
            for batch in ready:
                leftovers.difference_update(writer.put(batch))
            writer.remove(sorted(leftovers))
        if replacing and writer.removed:
            self._scrub()

    def delete_source(self, source_id: str, account_id: str) -> None:
        with self._write(account_id) as writer:
            writer.remove(writer.tables.serials_of_source(source_id))
        if writer.removed:
            self._scrub()

    def reindex(self, account_id: str) -> None:
        fingerprint = None
        if self.embedding is not None:
            self._vectors.prepare()
            fingerprint = self.embedding.fingerprint()
        # The slow work happens before the lock. Under it remain only the chunks that were written in the meantime.
        with gathered(self._restaged(partial(self._read, account_id))) as ready, self._write(account_id) as writer:
            before = writer.next_serial
            writer.drop_index(fingerprint)
            for batch in ready:
                writer.refresh(batch)
            for batch in self._restaged(lambda: nullcontext(writer.tables), before):
                writer.put(batch)
        self._scrub(thoroughly=before > 0)

    def erase(self, account_id: str) -> None:
        with self.database.write(account_id) as session:
            tables = Tables(session, account_id, self._cache)
            existed = tables.account() is not None
            tables.erase()
        retire(tables)
        self._scrub(thoroughly=existed)

    def close(self) -> None:
        self.database.close()
        self._cache.clear()

    def _scrub(self, *, thoroughly: bool = False) -> None:
        """Remove the copies of deleted rows that the database keeps, if that is in our power."""

    def _staged(
        self, chunks: Iterable[KnowledgeChunk], language: str, read: Read, *, switching: bool = False
    ) -> Iterator[Batch]:
        embedding = self.embedding
        for batch in analysed(chunks, language, for_embedding=embedding is not None):
            yield batch if embedding is None else embedded(batch, embedding, self._vectors, read, switching=switching)

    def _restaged(self, read: Read, before: int | None = None) -> Iterator[Batch]:
        """The stored chunks with serials below `before`, or all that are there now."""
        with read() as tables:
            account, languages = tables.account(), tables.languages()
        if account is not None:
            for language in languages:
                chunks = stored_chunks(read, language, account.next_serial if before is None else before)
                yield from self._staged(chunks, language, read, switching=True)

    @contextmanager
    def _read(self, account_id: str) -> Iterator[Tables]:
        with self.database.read() as session:
            yield Tables(session, account_id, self._cache)

    @contextmanager
    def _write(self, account_id: str) -> Iterator[Writer]:
        with self.database.write(account_id) as session:
            writer = Writer(Tables(session, account_id, self._cache), self._vectors)
            yield writer
            writer.finish()
