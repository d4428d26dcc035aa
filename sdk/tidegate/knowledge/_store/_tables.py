"""Loads and saves one account's rows, in SQL that SQLite and PostgreSQL both run."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate._sql.database import Row, Session
from tidegate.knowledge._store._cache import Cache
from tidegate.knowledge._store._checksums import damaged, seal, unseal
from tidegate.knowledge._store._segments import Roster, Segment
from tidegate.knowledge._types import KnowledgeChunk

_ROSTER = -1
_VALUES_PER_STATEMENT = 500
_GROUP_BYTES = 1_000


class Account(NamedTuple):
    stamp: int
    """Random and new with every write. A counter would repeat after an erasure or a restore."""
    next_serial: int
    embedder: bytes | None


class Stored(NamedTuple):
    """What a write needs to know about a chunk that is already there."""

    serial: int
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
        rows = self.run("SELECT stamp, next_serial, embedder FROM knowledge_accounts WHERE account_id = ?")
        return Account(*rows[0]) if rows else None

    def save_account(self, next_serial: int, embedder: bytes | None) -> None:
        self.run(
            "INSERT INTO knowledge_accounts VALUES (?, ?, ?, ?) ON CONFLICT (account_id) DO UPDATE "
            "SET stamp = excluded.stamp, next_serial = excluded.next_serial, embedder = excluded.embedder",
            secrets.randbits(63),
            next_serial,
            embedder,
        )

    def erase(self) -> None:
        self.delete_index()
        self.run("DELETE FROM knowledge_chunks WHERE account_id = ?")
        self.run("DELETE FROM knowledge_accounts WHERE account_id = ?")

    def stored(self, chunk_ids: Sequence[str]) -> dict[str, Stored]:
        columns = "chunk_id, serial, embedded, digest, text_digest"
        rows = self.run_in(f"SELECT {columns} FROM knowledge_chunks WHERE account_id = ? AND chunk_id IN", chunk_ids)
        return {chunk_id: Stored(*rest) for chunk_id, *rest in rows}

    def serials_of_source(self, source_id: str) -> list[int]:
        rows = self.run("SELECT serial FROM knowledge_chunks WHERE account_id = ? AND source_id = ?", source_id)
        return [serial for (serial,) in rows]

    def has_vectors(self) -> bool:
        return bool(self.run("SELECT 1 FROM knowledge_chunks WHERE account_id = ? AND embedded = 1 LIMIT 1"))

    def forget_vectors(self) -> None:
        self.run("UPDATE knowledge_chunks SET embedded = 0 WHERE account_id = ?")
        self.run("DELETE FROM knowledge_vectors WHERE account_id = ?")

    def chunk_ids(self, serials: Sequence[int]) -> list[str]:
        return self._column("chunk_id", serials)

    def chunks(self, serials: Sequence[int]) -> list[KnowledgeChunk]:
        return [KnowledgeChunk.model_validate_json(unseal(body)) for body in self._column("body", serials)]

    def languages(self) -> list[str]:
        rows = self.run("SELECT DISTINCT language FROM knowledge_chunks WHERE account_id = ?")
        return sorted(language for (language,) in rows)

    def chunks_in(self, language: str, before_serial: int) -> Iterator[KnowledgeChunk]:
        """The chunks of one language, read a few at a time."""
        sql = (
            "SELECT serial, body FROM knowledge_chunks "
            "WHERE account_id = ? AND language = ? AND serial > ? AND serial < ? ORDER BY serial LIMIT 200"
        )
        after = -1
        while rows := self.run(sql, language, after, before_serial):
            after = rows[-1][0]
            yield from (KnowledgeChunk.model_validate_json(unseal(body)) for _, body in rows)

    def insert_chunks(self, rows: Iterable[Row]) -> None:
        """Each row holds the columns after `account_id`, in order."""
        sql = "INSERT INTO knowledge_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.session.execute_many(sql, ((self.account_id, *row) for row in rows))

    def delete_chunks(self, serials: Sequence[int]) -> None:
        """Their vectors go with them."""
        list(self.run_in("DELETE FROM knowledge_chunks WHERE account_id = ? AND serial IN", serials))

    def segments(self) -> list[Segment]:
        """Oldest first."""
        rows = self.run(
            "SELECT segment_id, first_serial, postings, chunks, live FROM knowledge_segments "
            "WHERE account_id = ? ORDER BY first_serial"
        )
        return [
            Segment(*row, np.unpackbits(np.frombuffer(unseal(live), np.uint8), count=chunks).view(np.bool_))
            for *row, chunks, live in rows
        ]

    def roster(self, segment: Segment) -> Roster:
        roster: Roster | None = self.cache.get(segment.id, "roster")
        if roster is None:
            (payload,) = self.blocks(segment, [_ROSTER])
            roster = Roster.decode(payload)
            self.cache.put(segment.id, "roster", roster, 2 * len(payload) + _GROUP_BYTES * len(roster.groups))
        if len(roster.serials) != len(segment.live) or roster.serials[0] != segment.first_serial:
            raise damaged()
        return roster

    def blocks(self, segment: Segment, numbers: Sequence[int]) -> list[bytes]:
        sql = "SELECT number, payload FROM knowledge_blocks WHERE account_id = ? AND segment_id = ? AND number IN"
        found: dict[int, bytes] = dict(self.run_in(sql, numbers, segment.id))
        return [unseal(found.get(number)) for number in numbers]

    def insert_segment(self, roster: Roster, blocks: Sequence[bytes], postings: int) -> Segment:
        segment = Segment(secrets.randbits(63), int(roster.serials[0]), postings, np.ones(len(roster.serials), bool))
        row = (segment.id, segment.first_serial, len(segment.live), postings, _packed(segment.live))
        self.run("INSERT INTO knowledge_segments VALUES (?, ?, ?, ?, ?, ?)", *row)
        payloads = enumerate([roster.encode(), *blocks], start=_ROSTER)
        self.session.execute_many(
            "INSERT INTO knowledge_blocks VALUES (?, ?, ?, ?)",
            ((self.account_id, segment.id, number, seal(payload)) for number, payload in payloads),
        )
        return segment

    def save_live(self, segment: Segment) -> None:
        self.session.execute(
            "UPDATE knowledge_segments SET live = ? WHERE account_id = ? AND segment_id = ?",
            (_packed(segment.live), self.account_id, segment.id),
        )

    def delete_segment(self, segment: Segment) -> None:
        self.run("DELETE FROM knowledge_segments WHERE account_id = ? AND segment_id = ?", segment.id)
        self.run("DELETE FROM knowledge_blocks WHERE account_id = ? AND segment_id = ?", segment.id)
        self.cache.forget(segment.id)

    def delete_index(self) -> None:
        self.run("DELETE FROM knowledge_segments WHERE account_id = ?")
        self.run("DELETE FROM knowledge_blocks WHERE account_id = ?")

    def _column(self, name: str, serials: Sequence[int]) -> list[Any]:
        sql = f"SELECT serial, {name} FROM knowledge_chunks WHERE account_id = ? AND serial IN"
        found: dict[int, Any] = dict(self.run_in(sql, serials))
        if found.keys() != set(serials):
            raise damaged()
        return [found[serial] for serial in serials]


def _packed(mask: NDArray[np.bool_]) -> bytes:
    return seal(np.packbits(mask).tobytes())
