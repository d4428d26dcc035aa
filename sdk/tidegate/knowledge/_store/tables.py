"""Loads and saves one account's rows, in SQL that both databases run."""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tidegate._errors import StoreDamagedError
from tidegate._sql.database import Row, Session
from tidegate.knowledge._store.cache import Cache
from tidegate.knowledge._store.schema import ACCOUNT_BY_ID, ACCOUNT_BY_SOURCE, SQLITE_FORMAT
from tidegate.knowledge._types import KnowledgeChunk

_VALUES_PER_STATEMENT = 500
_CHUNKS_AT_ONCE = 200
_OF_SOURCES = f"FROM knowledge_chunks WHERE {ACCOUNT_BY_SOURCE} AND source_id IN"
_FORMAT_VERSION = "(SELECT version FROM tidegate_formats WHERE name = 'knowledge')"


def damaged() -> StoreDamagedError:
    return StoreDamagedError(
        "The knowledge store is damaged: part of it is missing or fails its checksum. "
        "Restore it from a backup, or erase the account and index its sources again."
    )


def with_checksum(*parts: bytes) -> bytes:
    """The parts joined, followed by their CRC-32, so that damage gives an error and never a wrong answer."""
    payload = b"".join(parts)
    return payload + zlib.crc32(payload).to_bytes(4, "little")


def verified(blob: object) -> bytes:
    """The inverse of `with_checksum`."""
    if not isinstance(blob, bytes) or len(blob) < 4:
        raise damaged()
    payload = blob[:-4]
    if zlib.crc32(payload) != int.from_bytes(blob[-4:], "little"):
        raise damaged()
    return payload


class Account(NamedTuple):
    stamp: int
    """Random and new with every write. A counter would repeat after an erasure or a restore."""
    next_serial: int
    embedder: bytes | None
    """The fingerprint of the embedder that made the account's vectors."""


class StoredChunk(NamedTuple):
    """What a write needs to know about a chunk that is already there."""

    serial: int
    analysis: str
    embedded: bool
    digest: bytes
    text_digest: bytes


class Tables:
    """One account, within one transaction. Every statement here names the accounts that it is for."""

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
            yield from self.run(f"{sql} ({_marks(some)})", *parameters, *some)

    def of(self, account_id: str) -> "Tables":
        """An account within the same transaction."""
        return self if account_id == self.account_id else Tables(self.session, account_id, self.cache)

    def account(self) -> Account | None:
        return self.accounts_and([self.account_id], "NULL")[0].get(self.account_id)

    def accounts_and(self, account_ids: Sequence[str], expression: str) -> tuple[dict[str, Account], Any]:
        """Those of the accounts that exist and the value of an SQL expression, in one round trip.

        It raises `StoreFormatError` if a newer release has migrated the tables since they were opened.
        """
        rows = self.session.execute(
            f"SELECT {_FORMAT_VERSION}, {expression}, account_id, write_stamp, next_serial, embedder "
            f"FROM (SELECT 1) AS always LEFT JOIN knowledge_accounts ON account_id IN ({_marks(account_ids)})",
            account_ids,
        )
        SQLITE_FORMAT.checked(rows[0][0])  # both databases have the same versions
        return {row[2]: Account(*row[3:]) for row in rows if row[2] is not None}, rows[0][1]

    def save_account(self, next_serial: int, embedder: bytes | None) -> None:
        self.run(
            "INSERT INTO knowledge_accounts VALUES (?, ?, ?, ?) ON CONFLICT (account_id) DO UPDATE "
            "SET write_stamp = excluded.write_stamp, next_serial = excluded.next_serial, embedder = excluded.embedder",
            secrets.randbits(63),
            next_serial,
            embedder,
        )

    def erase(self) -> None:
        for table in ("blocks", "segments", "chunks", "accounts"):
            self.run(f"DELETE FROM knowledge_{table} WHERE account_id = ?")

    def stored(self, chunk_ids: Sequence[str]) -> dict[str, StoredChunk]:
        columns = "chunk_id, serial, analysis, embedded, digest, text_digest"
        rows = self.run_in(f"SELECT {columns} FROM knowledge_chunks WHERE {ACCOUNT_BY_ID} AND chunk_id IN", chunk_ids)
        return {chunk_id: StoredChunk(*rest) for chunk_id, *rest in rows}

    def serials_of_source(self, source_id: str) -> list[int]:
        return list(self.serials_of_sources([source_id]))

    def chunks_of_source(self, source_id: str) -> Iterator[KnowledgeChunk]:
        return self.each_chunk(self.serials_of_source(source_id))

    def sources(self, part: str | None, after: str, count: int) -> list[tuple[str, str | None, list[int]]]:
        """The first sources whose ids follow `after`: each id, its part, and its serials in order of chunk id."""
        within = f"FROM knowledge_chunks WHERE {ACCOUNT_BY_SOURCE} AND source_id > ?"
        having, parts = ("", []) if part is None else ("HAVING max(part) = ?", [part])
        listed = self.run(
            f"SELECT source_id, max(part) {within} GROUP BY source_id {having} ORDER BY source_id LIMIT ?",
            *(after, *parts, count),
        )
        serials: dict[str, list[int]] = {source_id: [] for source_id, _ in listed}
        sql = f"SELECT chunk_id, source_id, serial {_OF_SOURCES}"
        for _, source_id, serial in sorted(self.run_in(sql, list(serials))):
            serials[source_id].append(serial)
        return [(source_id, its_part, serials[source_id]) for source_id, its_part in listed]

    def serials_of_sources(self, source_ids: Sequence[str]) -> Iterator[int]:
        return (serial for (serial,) in self.run_in(f"SELECT serial {_OF_SOURCES}", source_ids))

    def parts(self, source_ids: Sequence[str]) -> dict[str, str | None]:
        """The part of each source. All of a source's chunks have the same, so one is read."""
        # With `=` and no order, PostgreSQL scans the table for each source if one source has most of the rows.
        first = (
            "SELECT CASE WHEN source_id = column1 THEN part END FROM knowledge_chunks "
            f"WHERE {ACCOUNT_BY_SOURCE} AND source_id >= column1 ORDER BY source_id LIMIT 1"
        )
        parts: dict[str, str | None] = {}
        for start in range(0, len(source_ids), _VALUES_PER_STATEMENT):
            some = source_ids[start : start + _VALUES_PER_STATEMENT]
            values = ",".join(["(?)"] * len(some))
            parts.update(self.run(f"SELECT column1, ({first}) FROM (VALUES {values}) AS wanted", *some))
        return parts

    def adopt(self, parts: Mapping[str, str]) -> None:
        """Put each source in its part."""
        sql = f"UPDATE knowledge_chunks SET part = ? WHERE {ACCOUNT_BY_SOURCE} AND source_id = ?"
        self.session.execute_many(sql, ((part, self.account_id, source_id) for source_id, part in parts.items()))

    def listed(self, first: int, stop: int) -> list[Row]:
        """What a sync compares of the chunks in a range of serials. A range is cheap under any plan, unlike a limit."""
        columns = "chunk_id, source_id, part, analysis, embedded, digest"
        return self.run(
            f"SELECT {columns} FROM knowledge_chunks WHERE account_id = ? AND serial >= ? AND serial < ?", first, stop
        )

    def embedded_texts(self, source_ids: Sequence[str]) -> Iterator[Row]:
        """The source, text digest and id of each chunk of these sources that has a vector."""
        sql = f"SELECT source_id, text_digest, chunk_id FROM knowledge_chunks WHERE {ACCOUNT_BY_SOURCE}"
        return self.run_in(f"{sql} AND embedded = 1 AND source_id IN", source_ids)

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
        return [_decode_chunk(body) for body in self._column("body", serials)]

    def each_chunk(self, serials: Sequence[int]) -> Iterator[KnowledgeChunk]:
        """As `chunks`, read a few at a time."""
        for start in range(0, len(serials), _CHUNKS_AT_ONCE):
            yield from self.chunks(serials[start : start + _CHUNKS_AT_ONCE])

    def languages(self) -> list[str]:
        rows = self.run("SELECT DISTINCT language FROM knowledge_chunks WHERE account_id = ?")
        return sorted(language for (language,) in rows)

    def next_chunks(self, language: str, after: int, before: int) -> dict[int, KnowledgeChunk]:
        """The first few chunks of a language between two serials, by serial."""
        sql = (
            "SELECT serial, body FROM knowledge_chunks "
            "WHERE account_id = ? AND language = ? AND serial > ? AND serial < ? ORDER BY serial LIMIT ?"
        )
        return {serial: _decode_chunk(body) for serial, body in self.run(sql, language, after, before, _CHUNKS_AT_ONCE)}

    def insert_chunks(self, rows: Iterable[Row]) -> None:
        """Each row holds the columns after `account_id`, in order."""
        sql = "INSERT INTO knowledge_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.session.execute_many(sql, ((self.account_id, *row) for row in rows))

    def delete_chunks(self, serials: Sequence[int]) -> None:
        """Delete chunks. The database deletes their vectors."""
        list(self.run_in("DELETE FROM knowledge_chunks WHERE account_id = ? AND serial IN", serials))

    def _column(self, name: str, serials: Sequence[int]) -> list[Any]:
        sql = f"SELECT serial, {name} FROM knowledge_chunks WHERE account_id = ? AND serial IN"
        found: dict[int, Any] = dict(self.run_in(sql, serials))
        if found.keys() != set(serials):
            raise damaged()
        return [found[serial] for serial in serials]


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _decode_chunk(body: bytes) -> KnowledgeChunk:
    return KnowledgeChunk.model_validate_json(verified(body))
