"""The two stores, and the little that differs between them."""

from __future__ import annotations

import os
from contextlib import suppress

from tidegate._errors import StoreError
from tidegate._sql.postgres import PostgresDatabase, PostgresSource
from tidegate._sql.sqlite import SqliteDatabase
from tidegate.knowledge._store._api import KnowledgeStore
from tidegate.knowledge._store._cache import Cache
from tidegate.knowledge._store._decay import Decay
from tidegate.knowledge._store._embedding import Embedder, Embedding
from tidegate.knowledge._store._engine import Engine
from tidegate.knowledge._store._pgvector import PgVectors
from tidegate.knowledge._store._query import checked_decay
from tidegate.knowledge._store._schema import POSTGRES_FORMAT, SQLITE_FORMAT
from tidegate.knowledge._store._vectors import BlobVectors

_CACHE_BYTES = 256 * 2**20
_LARGEST_VACUUMED_BYTES = 256 * 2**20  # rewriting a larger file would keep every account's writers waiting too long
_FILE_BYTES = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"


class SqliteKnowledgeStore(KnowledgeStore):
    """Knowledge in one file, which many processes on one machine can share. It needs no server and no model.

    With an `embedder`, searches are hybrid. `decay` applies to every search. `timeout` is how many seconds a write
    waits for another. `cache_bytes` bounds the memory kept between searches, 256 MiB by default.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        embedder: Embedder | None = None,
        *,
        decay: Decay | None = None,
        timeout: float = 30.0,
        cache_bytes: int = _CACHE_BYTES,
    ) -> None:
        embedding = None if embedder is None else Embedding(embedder)
        decay, cache = checked_decay(decay), Cache(cache_bytes)
        database = SqliteDatabase(path, SQLITE_FORMAT, timeout=timeout)
        super().__init__(_SqliteEngine(database, BlobVectors(), embedding, cache), decay)


class PostgresKnowledgeStore(KnowledgeStore):
    """Knowledge in a PostgreSQL schema, with the same methods and the same ranking as `SqliteKnowledgeStore`.

    `url` may also be a psycopg pool, sync or async, which stays yours to close. Only an `embedder` needs pgvector.
    `timeout` is the longest wait, in seconds, for a connection, a lock or an answer.
    """

    def __init__(
        self,
        url: PostgresSource,
        embedder: Embedder | None = None,
        *,
        schema: str = "tidegate",
        decay: Decay | None = None,
        timeout: float = 30.0,
        cache_bytes: int = _CACHE_BYTES,
    ) -> None:
        embedding = None if embedder is None else Embedding(embedder)
        decay, cache = checked_decay(decay), Cache(cache_bytes)
        database = PostgresDatabase(url, POSTGRES_FORMAT, schema=schema, timeout=timeout)
        super().__init__(_PostgresEngine(database, PgVectors(database), embedding, cache), decay)


class _SqliteEngine(Engine):
    database: SqliteDatabase

    def _scrub(self, *, thoroughly: bool = False) -> None:
        # secure_delete zeroes a row, but not a stray copy from when SQLite once moved it to another page.
        with suppress(StoreError):
            if thoroughly and self.database.query(_FILE_BYTES)[0][0] <= _LARGEST_VACUUMED_BYTES:
                self.database.query("VACUUM")
        self.database.empty_log()


class _PostgresEngine(Engine):
    _IS_REPLICA = "pg_is_in_recovery()"
