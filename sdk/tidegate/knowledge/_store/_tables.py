"""Loads and saves one account's chunks, in SQL that SQLite and PostgreSQL both run."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tidegate._sql.database import Row, Session
from tidegate.knowledge._store._cache import Cache
from tidegate.knowledge._store._checksums import damaged, unseal
from tidegate.knowledge._store._schema import ACCOUNT_BY_ID, ACCOUNT_BY_SOURCE
from tidegate.knowledge._types import KnowledgeChunk

_VALUES_PER_STATEMENT = 500


class Account(NamedTuple):
    stamp: int
    """Random and new with every write. A counter would repeat after an erasure or a restore."""
    next_serial: int
    embedder: bytes | None


class Stored(NamedTuple):
    """What a write needs to know about a chunk that is already there."""

    serial: int
    analysis: str
    embedded: bool
    digest: bytes
    text_digest: bytes


class Tables:
    """One account, within one transaction. Every statement here names the account."""

    def __init__(self, session: Session, account_id: str, cache: Cache) -> None:
        self.session = session
        self.account_id = account_id
        self.cache = cache

    def run(self, sql: str, *parameters: Any) -> list[Row]:
        """Run a statement whose first parameter is the account."""
        return self.session.execute(sql, (self.account_id, *parameters))

    def run_in(self, sql: str, values: Sequence[Any], *parameters: Any) -> Iterator[Row]:
        """Run a statement that ends in `IN` over any number of values."""
        for start in range(0, len(values), _VALUES_PER_STATEMENT):
            some = values[start : start + _VALUES_PER_STATEMENT]
            yield from self.run(f"{sql} ({','.join('?' * len(some))})", *parameters, *some)

    def account(self) -> Account | None:
        return self.account_and("NULL")[0]

    def account_and(self, expression: str) -> tuple[Account | None, Any]:
        """The account and the value of an SQL expression, in one round trip."""
        value, *account = self.run(
            f"SELECT {expression}, stamp, next_serial, embedder "
            "FROM (SELECT 1) AS always LEFT JOIN knowledge_accounts ON account_id = ?"
        )[0]
        return None if account[0] is None else Account(*account), value

    def save_account(self, next_serial: int, embedder: bytes | None) -> None:
        self.run(
            "INSERT INTO knowledge_accounts VALUES (?, ?, ?, ?) ON CONFLICT (account_id) DO UPDATE "
            "SET stamp = excluded.stamp, next_serial = excluded.next_serial, embedder = excluded.embedder",
            secrets.randbits(63),
            next_serial,
            embedder,
        )

    def erase(self) -> None:
        for table in ("blocks", "segments", "chunks", "accounts"):
            self.run(f"DELETE FROM knowledge_{table} WHERE account_id = ?")

    def stored(self, chunk_ids: Sequence[str]) -> dict[str, Stored]:
        columns = "chunk_id, serial, analysis, embedded, digest, text_digest"
        rows = self.run_in(f"SELECT {columns} FROM knowledge_chunks WHERE {ACCOUNT_BY_ID} AND chunk_id IN", chunk_ids)
        return {chunk_id: Stored(*rest) for chunk_id, *rest in rows}

    def serials_of_source(self, source_id: str) -> list[int]:
        rows = self.run(f"SELECT serial FROM knowledge_chunks WHERE {ACCOUNT_BY_SOURCE} AND source_id = ?", source_id)
        return [serial for (serial,) in rows]

    def vector_serials(self, text_digests: Mapping[str, bytes]) -> dict[str, int]:
        """Of these chunk ids, the serials of those that are stored with a vector for the same text."""
        stored = self.stored(list(text_digests))
        return {key: old.serial for key, old in stored.items() if old.embedded and old.text_digest == text_digests[key]}

    def has_vectors(self) -> bool:
        return bool(self.run("SELECT 1 FROM knowledge_chunks WHERE account_id = ? AND embedded = 1 LIMIT 1"))

    def forget_vectors(self) -> None:
        self.run("UPDATE knowledge_chunks SET embedded = 0 WHERE account_id = ?")
        self.run("DELETE FROM knowledge_vectors WHERE account_id = ?")

    def chunk_ids(self, serials: Sequence[int]) -> list[str]:
        return self._column("chunk_id", serials)

    def chunks(self, serials: Sequence[int]) -> list[KnowledgeChunk]:
        return [_chunk(body) for body in self._column("body", serials)]

    def languages(self) -> list[str]:
        rows = self.run("SELECT DISTINCT language FROM knowledge_chunks WHERE account_id = ?")
        return sorted(language for (language,) in rows)

    def some_chunks(self, language: str, after: int, before: int) -> dict[int, KnowledgeChunk]:
        """The first few chunks of a language between two serials, by serial."""
        sql = (
            "SELECT serial, body FROM knowledge_chunks "
            "WHERE account_id = ? AND language = ? AND serial > ? AND serial < ? ORDER BY serial LIMIT 200"
        )
        return {serial: _chunk(body) for serial, body in self.run(sql, language, after, before)}

    def insert_chunks(self, rows: Iterable[Row]) -> None:
        """Each row holds the columns after `account_id`, in order."""
        sql = "INSERT INTO knowledge_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.session.execute_many(sql, ((self.account_id, *row) for row in rows))

    def delete_chunks(self, serials: Sequence[int]) -> None:
        """Their vectors go with them."""
        list(self.run_in("DELETE FROM knowledge_chunks WHERE account_id = ? AND serial IN", serials))

    def _column(self, name: str, serials: Sequence[int]) -> list[Any]:
        sql = f"SELECT serial, {name} FROM knowledge_chunks WHERE account_id = ? AND serial IN"
        found: dict[int, Any] = dict(self.run_in(sql, serials))
        if found.keys() != set(serials):
            raise damaged()
        return [found[serial] for serial in serials]


def _chunk(body: bytes) -> KnowledgeChunk:
    return KnowledgeChunk.model_validate_json(unseal(body))
