"""Answers one query from one snapshot of an account."""

import logging
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._store._analysis import analysis_version
from tidegate.knowledge._store._bm25 import bm25
from tidegate.knowledge._store._decay import Decay, decayed, recency_of
from tidegate.knowledge._store._embedding import Vector, mismatch, same_embedder
from tidegate.knowledge._store._pages import Page
from tidegate.knowledge._store._query import FUSION_DEPTH, Query
from tidegate.knowledge._store._ranking import Positions, Ranking, best, fuse, in_order
from tidegate.knowledge._store._tables import Account, Tables
from tidegate.knowledge._store._vectors import Vectors, nearest
from tidegate.knowledge._store._view import View, retire, view_of
from tidegate.knowledge._types import KnowledgeChunk
from tidegate.projection import NexusMetadata

_log = logging.getLogger("tidegate.knowledge")

_FEW_TIES = 16
_MANY_TIES = 1_000
_CHUNK_BYTES = 2_500


class Meaning(NamedTuple):
    """The embedded query, and the fingerprint of what embedded it."""

    vector: Vector
    fingerprint: bytes


class Found(NamedTuple):
    chunks: list[KnowledgeChunk]
    scores: list[float]
    stage: str = "lexical"
    has_more: bool = False
    reordered_by_decay: bool = False
    lacks_vectors: bool = False

    def page(self, query: Query, *, embedding_failed: bool, consistency: float) -> Page:
        reason = "embedding_failed" if embedding_failed else "no_vectors" if self.lacks_vectors else None
        nexus = NexusMetadata(
            stage=self.stage,
            semantic_unavailable=reason is not None,
            semantic_unavailable_reason=reason,
            result_count=len(self.chunks),
            next_cursor=query.next_cursor() if self.has_more else None,
            has_more=self.has_more,
            temporal_decay_applied=self.reordered_by_decay,
            temporal_decay_mode=query.decay.mode if query.decay and self.reordered_by_decay else None,
            consistency_score=consistency,
            profile=query.profile,
        )
        return Page.model_construct(chunks=self.chunks, scores=self.scores, nexus=nexus)


def find(tables: Tables, account: Account | None, vectors: Vectors, query: Query, meaning: Meaning | None) -> Found:
    if account is None:
        retire(tables)
    if account is None or (view := view_of(tables, account.stamp, query.viewer)) is None:
        return Found([], [])
    for language, analysis in view.analyses:
        _warn_if_outdated(tables.account_id, language, analysis)
    end = query.offset + query.size
    count = min(end, len(view.serials)) + 1
    if meaning is None or not view.has_vectors:
        stage, (plain, ranking) = "lexical", _lexical(tables, view, query, count)
    elif account.embedder is not None and same_embedder(account.embedder, meaning.fingerprint):
        stage, (plain, ranking) = "hybrid", _hybrid(tables, view, query, count, vectors, meaning.vector)
    else:
        raise mismatch()
    return Found(
        _chunks(tables, view, ranking.positions[query.offset : end]),
        ranking.scores[query.offset : end].tolist(),
        stage,
        has_more=len(ranking.positions) > end,
        reordered_by_decay=ranking is not plain and not np.array_equal(ranking.positions[:end], plain.positions[:end]),
        lacks_vectors=meaning is not None and not view.has_vectors,
    )


def _lexical(tables: Tables, view: View, query: Query, count: int) -> tuple[Ranking, Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, view)
    scores = bm25(tables, view, query.text)
    plain = best(scores, count, id_order)
    if query.decay is None:
        return plain, plain
    return plain, best(decayed(scores, _recency(tables, view, query, query.decay)), count, id_order)


def _hybrid(
    tables: Tables, view: View, query: Query, count: int, vectors: Vectors, vector: Vector
) -> tuple[Ranking, Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, view)
    depth = FUSION_DEPTH[query.profile]
    reach = max(depth, count)
    lexical = best(bm25(tables, view, query.text), reach, id_order)
    semantic = in_order(*nearest(vectors, tables, view, vector, reach), reach, id_order)
    fused, rest = fuse([lexical, semantic], depth)
    positions, scores = np.append(fused.positions, rest.positions), np.append(fused.scores, rest.scores)
    plain = in_order(positions, scores, count, id_order)
    if query.decay is None:
        return plain, plain
    # Chunks beyond the fused get no credit for recency, or a later page could hold one that outranks an earlier page.
    recency = np.append(_recency(tables, view, query, query.decay)[fused.positions], np.zeros(len(rest.positions)))
    return plain, in_order(positions, decayed(scores, recency), count, id_order)


def _recency(tables: Tables, view: View, query: Query, decay: Decay) -> NDArray[np.float64]:
    today = query.today
    recency: NDArray[np.float64] | None = tables.cache.get(view.stamp, (view.key, decay, today))
    if recency is None:
        recency = view.per_chunk(lambda group: recency_of(group.access.effective_from, today, decay), np.float64)
        tables.cache.put(view.stamp, (view.key, decay, today), recency, recency.nbytes)
    return recency


def _id_order(tables: Tables, view: View, positions: Positions) -> Positions:
    if len(positions) <= _FEW_TIES:  # most of these are about to be returned anyway
        return _ranks([chunk.chunk_id for chunk in _chunks(tables, view, positions)])
    if len(positions) < _MANY_TIES:
        return _ranks(tables.chunk_ids(view.serials[positions].tolist()))
    ranks: Positions | None = tables.cache.get(view.stamp, ("id order", view.key))
    if ranks is None:
        ranks = _ranks(tables.chunk_ids(view.serials.tolist()))
        tables.cache.put(view.stamp, ("id order", view.key), ranks, ranks.nbytes)
    return ranks[positions]


def _ranks(chunk_ids: list[str]) -> Positions:
    return np.array(sorted(range(len(chunk_ids)), key=chunk_ids.__getitem__)).argsort()


def _chunks(tables: Tables, view: View, positions: Positions) -> list[KnowledgeChunk]:
    chunks: dict[int, Any] = {
        serial: tables.cache.get(view.stamp, serial) for serial in view.serials[positions].tolist()
    }
    missing = [serial for serial, chunk in chunks.items() if chunk is None]
    for serial, chunk in zip(missing, tables.chunks(missing), strict=True):
        chunks[serial] = chunk
        tables.cache.put(view.stamp, serial, chunk, _CHUNK_BYTES + chunk.text.__sizeof__())
    return list(chunks.values())


@lru_cache(maxsize=4_096)
def _warn_if_outdated(account_id: str, language: str, analysis: str) -> None:
    if analysis != analysis_version(language):
        _log.warning(
            "Account %r has %r chunks that were indexed with analysis %s, and this process has %s. "
            "Words whose stems differ will not match until you call reindex(account_id).",
            account_id,
            language,
            analysis,
            analysis_version(language),
        )
