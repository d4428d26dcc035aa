"""Exact nearest neighbours, and where each database keeps its vectors.

A fast scan, by BLAS or by pgvector, rounds differently with a row's position and with the machine. So it only
shortlists, with a margin for that rounding, and one shared computation then scores the shortlist.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._access import Access
from tidegate.knowledge._store._checksums import damaged, seal, unseal
from tidegate.knowledge._store._embedding import Vector
from tidegate.knowledge._store._tables import Tables
from tidegate.knowledge._store._view import Part, View

_ROWS_AT_ONCE = 2_048


class VectorRow(NamedTuple):
    serial: int
    access: Access
    vector: Vector


class Vectors(Protocol):
    def prepare(self) -> None:
        """Get ready for a first vector. Called outside any transaction."""

    def insert(self, tables: Tables, rows: Sequence[VectorRow]) -> None: ...

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        """The vectors that exist among `serials`."""

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        """The positions in `view` that score within `margin` of the best `count`."""


def vectors_of(vectors: Vectors, tables: Tables, serials: Sequence[int]) -> list[Vector]:
    """The vector of each serial, all of which must have one."""
    found = vectors.load(tables, serials) if serials else {}
    if found.keys() != set(serials):
        raise damaged()
    return [found[serial] for serial in serials]


def stored_vectors(vectors: Vectors, tables: Tables, text_digests: Mapping[str, bytes]) -> dict[str, Vector]:
    """By chunk id, the vectors of those chunks whose stored text has the given digest."""
    serials = tables.vector_serials(text_digests)
    return dict(zip(serials, vectors_of(vectors, tables, list(serials.values())), strict=True))


def nearest(
    vectors: Vectors, tables: Tables, view: View, query: Vector, count: int
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Positions that include the `count` nearest and all their ties, with their cosines."""
    if not query.any():
        return np.empty(0, np.intp), np.empty(0)
    positions = vectors.shortlist(tables, view, query, count, margin=2 * len(query) * float(np.finfo(np.float32).eps))
    cosines = np.empty(len(positions))
    for start in range(0, len(positions), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        matrix = np.array(vectors_of(vectors, tables, view.serials[positions[some]].tolist()), np.float64)
        cosines[some] = (matrix * query).sum(axis=1)
    return positions, cosines


class BlobVectors:
    """Vectors as blobs of little-endian floats, scanned in this process through the cache."""

    def prepare(self) -> None:
        """The table is part of the format."""

    def insert(self, tables: Tables, rows: Sequence[VectorRow]) -> None:
        tables.session.execute_many(
            "INSERT INTO knowledge_vectors VALUES (?, ?, ?)",
            ((tables.account_id, row.serial, seal(row.vector.astype("<f4").tobytes())) for row in rows),
        )

    def load(self, tables: Tables, serials: Sequence[int]) -> dict[int, Vector]:
        rows = tables.run_in(
            "SELECT serial, embedding FROM knowledge_vectors WHERE account_id = ? AND serial IN", serials
        )
        return {serial: np.frombuffer(unseal(blob), "<f4") for serial, blob in rows}

    def shortlist(self, tables: Tables, view: View, query: Vector, count: int, margin: float) -> NDArray[np.intp]:
        cosines = np.full(len(view.serials), -np.inf, np.float32)
        for part in view.parts:
            wanted = (part.positions >= 0) & part.roster.embedded
            for start in range(0, len(wanted), _ROWS_AT_ONCE):
                rows = np.flatnonzero(wanted[start : start + _ROWS_AT_ONCE])
                if len(rows):
                    matrix = self._matrix(tables, part, start, rows, len(query))
                    few = 4 * len(rows) < len(matrix)
                    cosines[part.positions[start + rows]] = matrix[rows] @ query if few else (matrix @ query)[rows]
        cut = np.partition(cosines, -count)[-count] if count < len(cosines) else -np.inf
        return np.flatnonzero(np.isfinite(cosines) & (cosines >= cut - margin))

    def _matrix(self, tables: Tables, part: Part, start: int, rows: NDArray[np.intp], dimensions: int) -> Vector:
        """One page of a segment's vectors, in which at least `rows` are filled."""
        cached: tuple[Vector, NDArray[np.bool_]] | None = tables.cache.get(part.segment.id, ("vectors", start))
        if cached is not None and cached[1][rows].all():
            return cached[0]
        serials = part.roster.serials[start : start + _ROWS_AT_ONCE]
        if cached is None:
            matrix, filled = np.zeros((len(serials), dimensions), np.float32), np.zeros(len(serials), np.bool_)
        else:
            matrix, filled = cached[0].copy(), cached[1].copy()  # other threads may be reading the original
        missing = rows[~filled[rows]]
        matrix[missing] = vectors_of(self, tables, serials[missing].tolist())
        filled[missing] = True
        tables.cache.put(part.segment.id, ("vectors", start), (matrix, filled), matrix.nbytes + filled.nbytes)
        return matrix
