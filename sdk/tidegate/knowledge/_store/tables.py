"""Loads and saves one account's rows, in SQL that both databases run, and caches what is computed from them."""

import secrets
import threading
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError, StoreDamagedError
from tidegate._sql.database import Row, Session
from tidegate.knowledge._store.schema import ACCOUNT_BY_ID, ACCOUNT_BY_SOURCE
from tidegate.knowledge._types import KnowledgeChunk

_VALUES_PER_STATEMENT = 500
_ENTRY_BYTES = 700  # a cache entry's key and bookkeeping, and the headers of a few arrays

_Array = TypeVar("_Array", bound=NDArray[Any])
_Key = TypeVar("_Key", bound=Hashable)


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


class Cache:
    """Keeps the most recently used values within about `max_bytes`. Safe across threads.

    Each value has an owner, an account's stamp or a segment's id, and depends only on the data that the owner names.
    Both are random and never reused, so an entry can become useless but not wrong, whoever writes to the database.
    """

    def __init__(self, max_bytes: int) -> None:
        if not isinstance(max_bytes, int) or max_bytes < 0:
            raise ConfigurationError("cache_bytes must be a whole number of bytes, or 0 for no cache.")
        self._entries = _Entries(max_bytes)
        self._lock = threading.Lock()

    def get(self, owner: Hashable, key: Hashable) -> Any:
        """The value, or None."""
        with self._lock:
            return self._entries[owner, key][0]

    def get_many(self, owner: Hashable, keys: Iterable[_Key]) -> dict[_Key, Any]:
        """The value of each key, or None."""
        with self._lock:
            return {key: self._entries[owner, key][0] for key in keys}

    def put(self, owner: Hashable, key: Hashable, value: object, size: int) -> None:
        """Keep a value of `size` bytes, unless it is larger than the whole cache."""
        size += _ENTRY_BYTES
        with self._lock:
            if size <= self._entries.maxsize:
                self._entries[owner, key] = value, size
                self._entries.by_owner.setdefault(owner, set()).add(key)

    def array(self, owner: Hashable, key: Hashable, compute: Callable[[], _Array]) -> _Array:
        """The cached array, or else the result of `compute`, which is then cached."""
        array: _Array | None = self.get(owner, key)
        if array is None:
            array = compute()
            self.put(owner, key, array, array.nbytes)
        return array

    def forget(self, owner: Hashable) -> None:
        with self._lock:
            for key in self._entries.by_owner.pop(owner, ()):
                del self._entries[owner, key]

    def clear(self) -> None:
        with self._lock:
            self._entries = _Entries(self._entries.maxsize)


class _Entries(LRUCache[tuple[Hashable, Hashable], tuple[Any, int]]):
    """Maps an owner and a key to a value and its size. Keys are listed by owner, so that `forget` needs no scan."""

    def __init__(self, max_bytes: float) -> None:
        super().__init__(max_bytes, getsizeof=itemgetter(1))
        self.by_owner: dict[Hashable, set[Hashable]] = {}

    def __missing__(self, key: object) -> tuple[Any, int]:
        return None, 0

    def popitem(self) -> Any:
        (owner, key), _ = item = super().popitem()
        self.by_owner[owner].remove(key)
        if not self.by_owner[owner]:
            del self.by_owner[owner]
        return item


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

    def stored(self, chunk_ids: Sequence[str]) -> dict[str, StoredChunk]:
        columns = "chunk_id, serial, analysis, embedded, digest, text_digest"
        rows = self.run_in(f"SELECT {columns} FROM knowledge_chunks WHERE {ACCOUNT_BY_ID} AND chunk_id IN", chunk_ids)
        return {chunk_id: StoredChunk(*rest) for chunk_id, *rest in rows}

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
        return [_decode_chunk(body) for body in self._column("body", serials)]

    def languages(self) -> list[str]:
        rows = self.run("SELECT DISTINCT language FROM knowledge_chunks WHERE account_id = ?")
        return sorted(language for (language,) in rows)

    def next_chunks(self, language: str, after: int, before: int) -> dict[int, KnowledgeChunk]:
        """The first 200 chunks of a language between two serials, by serial."""
        sql = (
            "SELECT serial, body FROM knowledge_chunks "
            "WHERE account_id = ? AND language = ? AND serial > ? AND serial < ? ORDER BY serial LIMIT 200"
        )
        return {serial: _decode_chunk(body) for serial, body in self.run(sql, language, after, before)}

    def insert_chunks(self, rows: Iterable[Row]) -> None:
        """Each row holds the columns after `account_id`, in order."""
        sql = "INSERT INTO knowledge_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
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


def _decode_chunk(body: bytes) -> KnowledgeChunk:
    return KnowledgeChunk.model_validate_json(verified(body))
