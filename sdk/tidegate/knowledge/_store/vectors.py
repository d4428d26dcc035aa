"""Calls the user's embedder, stores its vectors in either database, and finds the exact nearest neighbours.

A fast scan, by BLAS or by pgvector, rounds differently with a row's position and with the machine. So it only
shortlists, with a margin for that rounding, and one shared computation then scores the shortlist.
"""

import asyncio
import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError, StoreError, StoreUnavailableError
from tidegate._sql.database import Database, Session
from tidegate.knowledge._access import Access
from tidegate.knowledge._errors import KnowledgeUnavailableError
from tidegate.knowledge._store.cache import Owner
from tidegate.knowledge._store.header import Header
from tidegate.knowledge._store.schema import POSTGRES_VECTORS
from tidegate.knowledge._store.segments import load_header
from tidegate.knowledge._store.tables import Tables, damaged, verified, with_checksum
from tidegate.knowledge._store.views import Corpus, View

Vector = NDArray[np.float32]

_MAX_DIMENSIONS = 16_000  # pgvector's limit
_TEXTS_PER_CALL = 128
# An embedder is identified by its vector for this sentence, which is therefore part of the stored format. A class's
# name is not enough: one class serves many models, and one model has many wrappers.
_PROBE = "On 14 March the harbour master closed the gate, refunded 250 euros and wrote a short report about the tide."
_SAME_EMBEDDER = 0.99  # hosted models and GPUs do not repeat themselves exactly
_SAME_VECTORS = 0.9999
_ROWS_AT_ONCE = 2_048

_EXTENSION_SCHEMA = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
_EXTENSION_LOCK = int.from_bytes(b"pgvector")
_SHORTLIST = """
    WITH visible AS MATERIALIZED (
        SELECT serial, embedding OPERATOR({extension}.<#>) ?::{extension}.vector AS distance
        FROM knowledge_vectors WHERE account_id = ? AND {column} = ANY (?::bigint[])
    )
    SELECT serial FROM visible
    WHERE distance <= ? + (SELECT max(distance) FROM (SELECT distance FROM visible ORDER BY distance LIMIT ?) AS best)
"""


class Embedder(Protocol):
    """Any LangChain `Embeddings` fits. Async searches use `aembed_query` if there is one."""

    def embed_documents(self, texts: list[str], /) -> Sequence[Sequence[float]]: ...

    def embed_query(self, text: str, /) -> Sequence[float]: ...


class QueryEmbedding(NamedTuple):
    """A query's vector, and the fingerprint of the embedder that made it."""

    vector: Vector
    fingerprint: bytes


class CheckedEmbedder:
    """Wraps an embedder so that its vectors have length 1 or 0, and its errors quote no text."""

    def __init__(self, embedder: Embedder) -> None:
        if not all(callable(getattr(embedder, name, None)) for name in ("embed_documents", "embed_query")):
            raise ConfigurationError("embedder needs embed_documents and embed_query, like LangChain's Embeddings.")
        self._embedder = embedder
        self._fingerprint: bytes | None = None

    def fingerprint(self) -> bytes:
        """A digest of the embedder's class, then its vector for a fixed sentence. Costs one call, the first time."""
        if self._fingerprint is None:
            probe = _unit_vectors(lambda: self._embedder.embed_documents([_PROBE]), 1)
            name = hashlib.blake2b(type(self._embedder).__name__.encode(), digest_size=8).digest()
            self._fingerprint = with_checksum(name, probe.astype("<f4").tobytes())
        return self._fingerprint

    def documents(self, texts: Sequence[str]) -> list[Vector]:
        vectors: list[Vector] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            some = list(texts[start : start + _TEXTS_PER_CALL])
            vectors.extend(self._checked(_unit_vectors(partial(self._embedder.embed_documents, some), len(some))))
        return vectors

    def query(self, text: str) -> QueryEmbedding:
        return self._query_embedding(lambda: [self._embedder.embed_query(text)])

    async def aquery(self, text: str) -> QueryEmbedding:
        embed = getattr(self._embedder, "aembed_query", None)
        if embed is None:
            return await asyncio.to_thread(self.query, text)
        try:
            raw = await embed(text)
        except Exception as error:
            failure = _embedder_error(f"failed with {type(error).__name__}")
        else:
            if self._fingerprint is None:
                await asyncio.to_thread(self.fingerprint)
            return self._query_embedding(lambda: [raw])
        raise failure

    def _query_embedding(self, embed: Callable[[], Any]) -> QueryEmbedding:
        return QueryEmbedding(self._checked(_unit_vectors(embed, 1)).ravel(), self.fingerprint())

    def _checked(self, vectors: Vector) -> Vector:
        if vectors.shape[1] != len(_probe_of(self.fingerprint())):
            raise _embedder_error("gave vectors of different lengths")
        return vectors


def same_embedder(first: bytes, second: bytes, *, strictly: bool = False) -> bool:
    """Whether two fingerprints came from one model. Class names decide only if the sentence's vector is zero.

    `strictly` also tells a model from a light fine-tuning of it, whose vectors can be searched together with its own.
    """
    if first == second:
        return True
    ours, theirs = _probe_of(first), _probe_of(second)
    return len(ours) == len(theirs) and float(ours @ theirs) >= (_SAME_VECTORS if strictly else _SAME_EMBEDDER)


def _probe_of(fingerprint: bytes) -> Vector:
    return np.frombuffer(verified(fingerprint), "<f4", offset=8)


def _unit_vectors(embed: Callable[[], Any], count: int) -> Vector:
    # Raised outside the handler, so that the embedder's own error, which may quote the text, is not attached.
    try:
        vectors = np.array(embed(), np.float64)
    except Exception as error:
        problem = f"failed with {type(error).__name__}"
    else:
        if vectors.ndim == 2 and len(vectors) == count and 0 < vectors.shape[1] <= _MAX_DIMENSIONS:
            lengths = np.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
            if np.isfinite(lengths).all():
                return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)
        problem = f"did not give one vector of 1 to {_MAX_DIMENSIONS:,} finite numbers for each text"
    raise _embedder_error(problem)


def _embedder_error(problem: str) -> KnowledgeUnavailableError:
    message = f"The embedder {problem}. Call it directly to see why."
    return KnowledgeUnavailableError(message, source_id="embedder")


class VectorRow(NamedTuple):
    serial: int
    access: Access
    vector: Vector


class VectorTable(Protocol):
    """Where a database keeps its vectors."""

    def prepare(self) -> None:
        """Get ready for a first vector. Called outside any transaction."""

    def insert(self, tables: Tables, rows: Sequence[VectorRow]) -> None: ...

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        """The vectors that exist among `serials`."""

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        """The positions in `view` that score within `margin` of the best `count`."""


def _load_all(vectors: VectorTable, tables: Tables, serials: Sequence[int]) -> list[Vector]:
    """The vector of each serial, all of which must have one."""
    found = vectors.load(tables, serials) if serials else {}
    if found.keys() != set(serials):
        raise damaged()
    return [found[serial] for serial in serials]


def stored_vectors(vectors: VectorTable, tables: Tables, text_digests: Mapping[str, bytes]) -> dict[str, Vector]:
    """By chunk id, the vectors of those chunks whose stored text has the given digest."""
    serials = tables.vector_serials(text_digests)
    return dict(zip(serials, _load_all(vectors, tables, list(serials.values())), strict=True))


def nearest(
    vectors: VectorTable, tables: Tables, corpus: Corpus, query: Vector, count: int
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Positions that include the `count` nearest and all their ties, with their cosines."""
    positions, cosines = [np.empty(0, np.intp)], [np.empty(0)]
    margin = 2 * len(query) * float(np.finfo(np.float32).eps)
    for view, start in zip(corpus.views, corpus.starts, strict=True):
        if view.has_vectors and query.any():
            its_tables = tables.of(view.account_id)
            shortlist = vectors.shortlist(its_tables, view, query, count, margin)
            positions.append(start + shortlist)
            for first in range(0, len(shortlist), _ROWS_AT_ONCE):
                serials = view.serials[shortlist[first : first + _ROWS_AT_ONCE]].tolist()
                cosines.append((np.array(_load_all(vectors, its_tables, serials), np.float64) * query).sum(axis=1))
    return np.concatenate(positions), np.concatenate(cosines)


class BlobVectorTable:
    """Vectors as blobs of little-endian floats, scanned in this process through the cache."""

    def prepare(self) -> None:
        """Nothing to do: the table is created with the others."""

    def insert(self, tables: Tables, rows: Sequence[VectorRow]) -> None:
        tables.session.execute_many(
            "INSERT INTO knowledge_vectors VALUES (?, ?, ?)",
            ((tables.account_id, row.serial, with_checksum(row.vector.astype("<f4").tobytes())) for row in rows),
        )

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        rows = tables.run_in(
            "SELECT serial, embedding FROM knowledge_vectors WHERE account_id = ? AND serial IN", serials
        )
        return {serial: np.frombuffer(verified(blob), "<f4") for serial, blob in rows}

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        cosines = np.full(len(view.serials), -np.inf, np.float32)
        for part in view.parts:
            header = load_header(tables, part.segment)
            wanted = (part.positions >= 0) & header.embedded
            for start in range(0, len(wanted), _ROWS_AT_ONCE):
                rows = np.flatnonzero(wanted[start : start + _ROWS_AT_ONCE])
                if len(rows):
                    matrix = self._matrix(tables, part.segment.owner, header, start, rows, len(query))
                    few = 4 * len(rows) < len(matrix)
                    cosines[part.positions[start + rows]] = matrix[rows] @ query if few else (matrix @ query)[rows]
        cut = np.partition(cosines, -count)[-count] if count < len(cosines) else -np.inf
        return np.flatnonzero(np.isfinite(cosines) & (cosines >= cut - margin))

    def _matrix(
        self, tables: Tables, owner: Owner, header: Header, start: int, rows: NDArray[np.intp], dimensions: int
    ) -> Vector:
        """One page of a segment's vectors, in which at least `rows` are filled."""
        cached: tuple[Vector, NDArray[np.bool_]] | None = tables.cache.get(owner, ("vectors", start))
        if cached is not None and cached[1][rows].all():
            return cached[0]
        serials = header.serials[start : start + _ROWS_AT_ONCE]
        if cached is None:
            matrix, filled = np.zeros((len(serials), dimensions), np.float32), np.zeros(len(serials), np.bool_)
        else:
            matrix, filled = cached[0].copy(), cached[1].copy()  # other threads may be reading the original
        missing = rows[~filled[rows]]
        matrix[missing] = _load_all(self, tables, serials[missing].tolist())
        filled[missing] = True
        tables.cache.put(owner, ("vectors", start), (matrix, filled), matrix.nbytes + filled.nbytes)
        return matrix


class PgVectorTable:
    """Vectors in a pgvector column, scanned on the server. There is no approximate index, so ranking is exact."""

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
            ((tables.account_id, row.serial, _access_key(row.access.encode()), _literal(row.vector)) for row in rows),
        )

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        columns = f"serial, {self._extension(tables.session)}.vector_send(embedding)"
        rows = tables.run_in(f"SELECT {columns} FROM knowledge_vectors WHERE account_id = ? AND serial IN", serials)
        return {serial: np.frombuffer(sent, ">f4", offset=4).astype(np.float32) for serial, sent in rows}

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        # Two views with one key differ in `is_filtered` if the first was evicted.
        cached_as = "selecting keys", view.key, view.is_filtered
        keys: str | None = tables.cache.get(view.owner, cached_as)
        if keys is None:
            keys = "{" + ",".join(map(str, _selecting_keys(tables, view))) + "}"
            tables.cache.put(view.owner, cached_as, keys, len(keys))
        rows = tables.session.execute(
            _SHORTLIST.format(
                extension=self._extension(tables.session), column="serial" if view.is_filtered else "access"
            ),
            (_literal(query), tables.account_id, keys, margin, count),
        )
        serials = np.array([serial for (serial,) in rows], np.int64)
        positions = view.serials.searchsorted(serials)
        if (view.serials.take(positions, mode="clip") != serials).any():  # the column disagrees with the view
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


def _selecting_keys(tables: Tables, view: View) -> set[int]:
    """The values that select a view's rows. Keys of access are far fewer than serials, but know nothing of a filter."""
    if view.is_filtered:
        return set(view.serials.tolist())
    return {
        _access_key(encoded)
        for header, visible in view.headers(tables)
        for encoded in header.encoded_accesses(np.unique(header.access_numbers[visible]))
    }


def _access_key(encoded_access: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(encoded_access, digest_size=8).digest(), "little", signed=True)


def _literal(vector: Vector) -> str:
    return orjson.dumps(np.ascontiguousarray(vector), option=orjson.OPT_SERIALIZE_NUMPY).decode()
