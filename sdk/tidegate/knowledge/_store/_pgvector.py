"""Vectors in a pgvector column, scanned on the server. There is no approximate index, so ranking is exact."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate._errors import StoreError, StoreUnavailableError
from tidegate._sql.database import Database, Session
from tidegate.knowledge._access import Access
from tidegate.knowledge._store._checksums import damaged
from tidegate.knowledge._store._embedding import Vector
from tidegate.knowledge._store._schema import POSTGRES_VECTORS
from tidegate.knowledge._store._tables import Tables
from tidegate.knowledge._store._vectors import VectorRow
from tidegate.knowledge._store._view import View

_EXTENSION_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
_EXTENSION_LOCK = int.from_bytes(b"pgvector")
_SHORTLIST = """
    WITH visible AS MATERIALIZED (
        SELECT serial, embedding OPERATOR({extension}.<#>) ?::{extension}.vector AS distance
        FROM knowledge_vectors WHERE account_id = ? AND access = ANY (?::bigint[])
    )
    SELECT serial FROM visible
    WHERE distance <= ? + (SELECT max(distance) FROM (SELECT distance FROM visible ORDER BY distance LIMIT ?) AS best)
"""


class PgVectors:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._prepared = False
        self._extension_schema: str | None = None

    def prepare(self) -> None:
        if not self._prepared and self._database.query("SELECT to_regclass('knowledge_vectors') IS NULL")[0][0]:
            with self._database.write("") as session:
                session.execute("SELECT pg_advisory_xact_lock(?)", (_EXTENSION_LOCK,))  # all schemas share it
                if not session.execute(_EXTENSION_SCHEMA):
                    _create_extension(session)
                session.execute(POSTGRES_VECTORS.format(extension=self._extension(session)))
        self._prepared = True

    def insert(self, tables: Tables, rows: Sequence[VectorRow]) -> None:
        tables.session.execute_many(
            f"INSERT INTO knowledge_vectors VALUES (?, ?, ?, ?::{self._extension(tables.session)}.vector)",
            ((tables.account_id, row.serial, _access_key(row.access), _literal(row.vector)) for row in rows),
        )

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        columns = f"serial, {self._extension(tables.session)}.vector_send(embedding)"
        rows = tables.run_in(f"SELECT {columns} FROM knowledge_vectors WHERE account_id = ? AND serial IN", serials)
        return {serial: np.frombuffer(sent, ">f4", offset=4).astype(np.float32) for serial, sent in rows}

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        keys: str | None = tables.cache.get(view.stamp, ("access keys", view.key))
        if keys is None:
            keys = "{" + ",".join({str(_access_key(group.access)) for group in view.groups()}) + "}"
            tables.cache.put(view.stamp, ("access keys", view.key), keys, len(keys))
        rows = tables.session.execute(
            _SHORTLIST.format(extension=self._extension(tables.session)),
            (_literal(query), tables.account_id, keys, margin, count),
        )
        serials = np.array([serial for (serial,) in rows], np.int64)
        positions = view.serials.searchsorted(serials)
        if (view.serials.take(positions, mode="clip") != serials).any():  # the view decides, not the column
            raise damaged()
        return positions

    def _extension(self, session: Session) -> str:
        """The quoted name of the schema that pgvector is installed in, which is not on the search path."""
        if self._extension_schema is None:
            rows = session.execute(_EXTENSION_SCHEMA)
            if not rows:
                raise damaged()
            self._extension_schema = rows[0][0]
        return self._extension_schema


def _create_extension(session: Session) -> None:
    with suppress(StoreError):
        # Not in the store's own schema: dropping that would take every other schema's vectors with it.
        session.execute("CREATE EXTENSION vector SCHEMA public")
        return
    raise StoreUnavailableError(
        "An embedder needs pgvector, which is not installed or which this role may not enable. "
        "Have an administrator run CREATE EXTENSION vector, or open the store without an embedder."
    )


def _access_key(access: Access) -> int:
    return int.from_bytes(hashlib.blake2b(access.encode(), digest_size=8).digest(), "little", signed=True)


def _literal(vector: Vector) -> str:
    return orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()
