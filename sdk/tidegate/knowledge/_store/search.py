"""Answers one query from one snapshot: orders the lexical and vector matches, fuses them, and applies decay."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._telemetry import warn
from tidegate._text import analysis_version
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._errors import EmbedderMismatchError, KnowledgeMalformedError, content_free, embedder_mismatch
from tidegate.knowledge._store.header import Header
from tidegate.knowledge._store.lexical import bm25
from tidegate.knowledge._store.tables import Account, Tables
from tidegate.knowledge._store.vectors import QueryEmbedding, Vector, VectorTable, nearest, same_embedder
from tidegate.knowledge._store.views import Corpus, View, corpus_of
from tidegate.knowledge._types import (
    MAX_QUERY_CHARS,
    Decay,
    KnowledgeChunk,
    KnowledgeRequest,
    Page,
    Profile,
    SourcePolicy,
    check_profile,
)
from tidegate.projection import NexusMetadata

_DEFAULT_CHUNKS = 10
_CURSOR = re.compile(r"[A-Za-z0-9_-]{24}")
_FUSION_DEPTH: dict[Profile, int] = {"fast": 0, "balanced": 100, "deep": 1_000}
_FUSION_OFFSET = 60
_LANES = 512
_RELEVANCE_WEIGHT = 0.7
_RECENCY_WEIGHT = 0.3
_RECENCY_AFTER_THRESHOLD = 0.1
_FEW_TIES = 16
_MANY_TIES = 1_000

_Positions = NDArray[np.intp]
_IdOrder = Callable[[_Positions], _Positions]
"""Gives numbers that sort as the ids of the chunks at these positions do."""


class Query(NamedTuple):
    """A search's arguments, checked before anything is embedded or read."""

    text: str
    viewer: Viewer
    user_id: str | None
    profile: Profile
    decay: Decay | None
    min_similarity: float | None
    size: int
    offset: int = 0

    @classmethod
    def of(
        cls,
        request: KnowledgeRequest,
        principal: Principal,
        shared_accounts: Iterable[str],
        profile: Profile,
        decay: Decay | None,
        min_similarity: float | None,
        cursor: str | None,
    ) -> Self:
        viewer = Viewer.of(request, principal, shared_accounts)
        check_profile(profile)
        if len(request.query) > MAX_QUERY_CHARS:  # model_copy does not validate
            message = f"The query is over {MAX_QUERY_CHARS:,} characters. Use fewer words."
            raise content_free(KnowledgeMalformedError(message))
        size = request.max_chunks or _DEFAULT_CHUNKS
        query = cls(request.query, viewer, principal.user_id, profile, checked_decay(decay), min_similarity, size)
        return query if cursor is None else query._replace(offset=query._offset_of(cursor))

    @property
    def is_allowed(self) -> bool:
        return self.viewer.source_policy != SourcePolicy.NO_RETRIEVAL

    @property
    def wants_vectors(self) -> bool:
        return self.is_allowed and self.profile != "fast" and bool(self.text.strip())

    def cursor_at(self, offset: int) -> str:
        """The offset, and a digest of all that decides the order. The page size does not, so it may change.

        A cursor grants nothing: a forged one only moves the page within what its caller may see.
        """
        decay = self.decay and (self.decay.half_life_days, self.decay.threshold_days)
        settings = orjson.dumps([self.user_id, self.profile, decay])
        position = offset.to_bytes(4, "big")
        identity = position + self.viewer.encode() + settings + self.text.encode(errors="surrogatepass")
        digest = hashlib.blake2b(identity, digest_size=14, person=b"tidegate page 1").digest()
        return base64.urlsafe_b64encode(position + digest).decode()

    def _offset_of(self, cursor: object) -> int:
        if isinstance(cursor, str) and _CURSOR.fullmatch(cursor):
            offset = int.from_bytes(base64.urlsafe_b64decode(cursor)[:4], "big")
            if cursor == self.cursor_at(offset):
                return offset
        message = "The cursor is damaged, or belongs to another query, caller or profile. Search again without one."
        raise content_free(KnowledgeMalformedError(message))


def checked_decay(decay: object) -> Decay | None:
    if decay is None or isinstance(decay, Decay):
        return decay
    raise content_free(ConfigurationError("decay must be a Decay, such as Decay(half_life_days=180)."))


def checked_floor(min_similarity: object) -> float | None:
    if min_similarity is None:
        return None
    if isinstance(min_similarity, Real) and not isinstance(min_similarity, bool) and abs(float(min_similarity)) <= 1:
        return float(min_similarity)
    raise ConfigurationError("min_similarity must be a cosine from -1 to 1, or None for no floor.")


class Hits(NamedTuple):
    """The chunks of one page, and how they were found."""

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
            next_cursor=query.cursor_at(query.offset + query.size) if self.has_more else None,
            has_more=self.has_more,
            temporal_decay_applied=self.reordered_by_decay,
            temporal_decay_mode=query.decay.mode if query.decay and self.reordered_by_decay else None,
            consistency_score=consistency,
            profile=query.profile,
        )
        return Page.model_construct(chunks=self.chunks, scores=self.scores, nexus=nexus)


class _Ranking(NamedTuple):
    """Positions in a corpus, best first, and their scores."""

    positions: _Positions
    scores: NDArray[np.floating[Any]]


def find(
    tables: Tables,
    accounts: Mapping[str, Account],
    vectors: VectorTable,
    query: Query,
    embedding: QueryEmbedding | None,
) -> Hits:
    """Rank what the caller may see. The search is lexical if the query or those chunks have no vectors."""
    corpus = corpus_of(tables, accounts, query.viewer)
    if corpus is None:
        return Hits([], [])
    for view in corpus.views:
        for language, analysis in view.analyses:
            _warn_if_outdated(view.account_id, language, analysis)
    end = query.offset + query.size
    count = min(end, corpus.size) + 1
    embedders = {view.account_id: accounts[view.account_id].embedder for view in corpus.views if view.has_vectors}
    if embedding is None or not embedders:
        stage, (plain, ranking) = "lexical", _lexical(tables, corpus, query, count)
    else:
        for account_id, embedder in embedders.items():
            if embedder is None or not same_embedder(embedder, embedding.fingerprint):
                raise embedder_mismatch() if account_id == query.viewer.account_id else _shared_mismatch(account_id)
        stage, (plain, ranking) = "hybrid", _hybrid(tables, corpus, query, count, vectors, embedding.vector)
    return Hits(
        _chunks(tables, corpus, ranking.positions[query.offset : end]),
        ranking.scores[query.offset : end].tolist(),
        stage,
        has_more=len(ranking.positions) > end,
        reordered_by_decay=ranking is not plain and not np.array_equal(ranking.positions[:end], plain.positions[:end]),
        lacks_vectors=embedding is not None and not embedders,
    )


def _shared_mismatch(account_id: str) -> EmbedderMismatchError:
    message = (
        f"The vectors of the shared account {account_id!r} came from a different embedder. "
        f"Call reindex({account_id!r}) to embed it again with this one, or leave it out of shared_accounts."
    )
    return content_free(EmbedderMismatchError(message, code="embedder_mismatch"))


def _lexical(tables: Tables, corpus: Corpus, query: Query, count: int) -> tuple[_Ranking, _Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, corpus)
    scores = bm25(tables, corpus, query.text)
    plain = best(scores, count, id_order)
    if query.decay is None:
        return plain, plain
    return plain, best(_decayed(scores, _recency(tables, corpus, query, query.decay)), count, id_order)


def _hybrid(
    tables: Tables, corpus: Corpus, query: Query, count: int, vectors: VectorTable, vector: Vector
) -> tuple[_Ranking, _Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, corpus)
    depth = _FUSION_DEPTH[query.profile]
    reach = max(depth, count)
    lexical = best(bm25(tables, corpus, query.text), reach, id_order)
    positions, cosines = nearest(vectors, tables, corpus, vector, reach)
    near = slice(None) if query.min_similarity is None else cosines >= query.min_similarity
    fused, rest = _fuse([lexical, _in_order(positions[near], cosines[near], reach, id_order)], depth)
    positions, scores = np.append(fused.positions, rest.positions), np.append(fused.scores, rest.scores)
    plain = _in_order(positions, scores, count, id_order)
    if query.decay is None:
        return plain, plain
    # Chunks below the fusion depth get no credit for recency, or a later page could outrank an earlier one.
    recency = np.append(_recency(tables, corpus, query, query.decay)[fused.positions], np.zeros(len(rest.positions)))
    return plain, _in_order(positions, _decayed(scores, recency), count, id_order)


def _chunks(tables: Tables, corpus: Corpus, positions: _Positions) -> list[KnowledgeChunk]:
    def load(view: View, serials: list[int]) -> list[KnowledgeChunk]:
        chunks = tables.cache.get_many(view.owner, serials)
        if missing := [serial for serial, chunk in chunks.items() if chunk is None]:
            for serial, chunk in zip(missing, tables.of(view.account_id).chunks(missing), strict=True):
                chunks[serial] = chunk
                tables.cache.put(view.owner, serial, chunk, _chunk_bytes(chunk))
        return list(chunks.values())

    return corpus.gather(positions, load)


def _chunk_bytes(chunk: KnowledgeChunk) -> int:
    """Its memory, roughly."""
    tags = len(chunk.permissions) + len(chunk.any_permissions) + 4 * len(chunk.cases)
    metadata = 8 * len(orjson.dumps(chunk.metadata)) if chunk.metadata else 0
    citation = chunk.citation
    texts = chunk.text, citation.label, citation.uri, citation.locator, citation.version
    return 2_400 + sum(text.__sizeof__() for text in texts) + 150 * tags + metadata


@lru_cache(maxsize=4_096)
def _warn_if_outdated(account_id: str, language: str, analysis: str) -> None:
    if analysis != analysis_version(language):
        warn(
            "knowledge",
            "Account %r has %r chunks that were indexed with analysis %s, and this process has %s. "
            "They keep answering, but may miss titles, codes and words whose stems differ until you call "
            "reindex(account_id).",
            account_id,
            language,
            analysis,
            analysis_version(language),
        )


# Ordering


def best(scores: NDArray[np.floating[Any]], count: int, id_order: _IdOrder) -> _Ranking:
    """The best `count` positions among those that score above 0."""
    lanes = max(_LANES, 4 * count)
    floor = 0
    if len(scores) >= 2 * lanes:
        # Each lane's maximum is a different chunk, so `count` chunks reach this floor. It is far cheaper than a sort.
        maxima = scores[: len(scores) // lanes * lanes].reshape(-1, lanes).max(axis=0)
        maxima.partition(-count)
        floor = maxima[-count]
    positions = (scores >= floor if floor else scores > 0).nonzero()[0]
    return _in_order(positions, scores[positions], count, id_order)


def _in_order(positions: _Positions, scores: NDArray[np.floating[Any]], count: int, id_order: _IdOrder) -> _Ranking:
    """The best `count` of these candidates. Ties break by chunk id, in code-point order, so only their ids are read."""
    order = scores.argsort()[::-1]
    if len(order) > count:
        order = order[: np.count_nonzero(scores >= scores[order[count - 1]])]
    positions, scores = positions[order], scores[order]
    equal = scores[1:] == scores[:-1]
    if equal.any():
        tied = np.zeros(len(scores), np.bool_)
        tied[1:] = equal
        tied[:-1] |= equal
        keys = np.zeros(len(scores), np.intp)
        keys[tied] = id_order(positions[tied])
        positions = positions[np.lexsort((keys, -scores))]
    return _Ranking(positions[:count], scores[:count])


def _id_order(tables: Tables, corpus: Corpus, positions: _Positions) -> _Positions:
    def ranks_of(some: _Positions) -> _Positions:
        chunk_ids = corpus.gather(some, lambda view, serials: tables.of(view.account_id).chunk_ids(serials))
        return _ranks(chunk_ids, some)

    if len(positions) <= _FEW_TIES:  # most of these are about to be returned anyway
        return _ranks([chunk.chunk_id for chunk in _chunks(tables, corpus, positions)], positions)
    if len(positions) < _MANY_TIES:
        return ranks_of(positions)
    return tables.cache.array(corpus.owner, ("id order", corpus.key), lambda: ranks_of(np.arange(corpus.size)))[
        positions
    ]


def _ranks(chunk_ids: list[str], positions: _Positions) -> _Positions:
    """Two accounts can have the same id. The sort is stable, so the caller's own then comes first."""
    return np.array(sorted(positions.argsort().tolist(), key=chunk_ids.__getitem__)).argsort()


def _fuse(rankings: Sequence[_Ranking], depth: int) -> tuple[_Ranking, _Ranking]:
    """Reciprocal rank fusion of the first `depth` of each ranking, then everything else by its best single rank.

    The rest all score below the fused, and their order does not depend on how far the rankings go, so pages of any
    size join up. Neither result is sorted.
    """
    fused: dict[int, float] = {}
    rest: dict[int, float] = {}
    for ranking in rankings:
        for rank, position in enumerate(ranking.positions.tolist(), start=1):
            share = 1 / (_FUSION_OFFSET + rank)
            if rank <= depth:
                fused[position] = fused.get(position, 0) + share
            else:
                rest[position] = max(rest.get(position, 0), share)
    return _ranking(fused), _ranking({position: share for position, share in rest.items() if position not in fused})


def _ranking(scores: dict[int, float]) -> _Ranking:
    return _Ranking(np.array(list(scores), np.intp), np.array(list(scores.values()), np.float64))


# Decay


def _recency(tables: Tables, corpus: Corpus, query: Query, decay: Decay) -> NDArray[np.float64]:
    """How recent the chunk at each position is, from 0 to 1."""
    today = query.viewer.as_of or datetime.now(UTC).date()

    def recency(header: Header, visible: NDArray[np.bool_]) -> NDArray[np.float64]:
        numbers, places = np.unique(header.access_numbers[visible], return_inverse=True)
        starts = (access.effective_from for access in header.accesses(numbers))
        return np.array([_recency_of(start, today, decay) for start in starts]).take(places)

    return tables.cache.array(corpus.owner, (corpus.key, decay, today), partial(corpus.per_chunk, tables, recency))


def _recency_of(effective_from: date | None, today: date, decay: Decay) -> float:
    age = 0 if effective_from is None else max((today - effective_from).days, 0)
    if decay.half_life_days is not None:
        return float(2 ** (-age / decay.half_life_days))
    return 1.0 if age < (decay.threshold_days or 0) else _RECENCY_AFTER_THRESHOLD


def _decayed(scores: NDArray[np.floating[Any]], recency: NDArray[np.float64]) -> NDArray[np.float64]:
    """Blend scores with recency. A score of 0 stays 0: being recent does not make a chunk match."""
    relevance = scores.astype(np.float64) / (float(scores.max(initial=0)) or 1)
    return np.where(scores > 0, _RELEVANCE_WEIGHT * relevance + _RECENCY_WEIGHT * recency, 0)
