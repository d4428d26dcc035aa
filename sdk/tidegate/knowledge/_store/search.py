"""Answers one query from one snapshot of an account: BM25 over the caller's view, fusion with vectors, and decay."""

import base64
import hashlib
import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from tidegate._errors import ConfigurationError
from tidegate._principal import Principal
from tidegate._telemetry import warn
from tidegate._text import analysis_version, query_terms
from tidegate.knowledge._access import Viewer
from tidegate.knowledge._errors import KnowledgeMalformedError, content_free, embedder_mismatch
from tidegate.knowledge._store.segments import Block, View, evict_stale, load_blocks, term_hash, view_of
from tidegate.knowledge._store.tables import Account, Tables
from tidegate.knowledge._store.vectors import QueryEmbedding, Vector, VectorTable, nearest, same_embedder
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
_K1 = 1.2
_B = 0.75
_DENSE_SHARE = 0.1  # from here on, adding a whole array is faster than scattering
_FUSION_DEPTH: dict[Profile, int] = {"fast": 0, "balanced": 100, "deep": 1_000}
_FUSION_OFFSET = 60
_LANES = 512
_RELEVANCE_WEIGHT = 0.7
_RECENCY_WEIGHT = 0.3
_RECENCY_AFTER_THRESHOLD = 0.1
_FEW_TIES = 16
_MANY_TIES = 1_000
_CHUNK_BYTES = 2_500  # in the cache, besides its text

_Scores = NDArray[np.float32]
_TermPostings = list[tuple[NDArray[np.int32], NDArray[np.uint8]]]
"""From each segment that has a term: the positions of its chunks (-1 if hidden), and how often each holds it."""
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
    size: int
    offset: int = 0

    @classmethod
    def of(
        cls, request: KnowledgeRequest, principal: Principal, profile: Profile, decay: Decay | None, cursor: str | None
    ) -> Self:
        viewer = Viewer.of(request, principal)
        check_profile(profile)
        if len(request.query) > MAX_QUERY_CHARS:  # model_copy does not validate
            message = f"The query is over {MAX_QUERY_CHARS:,} characters. Use fewer words."
            raise content_free(KnowledgeMalformedError(message))
        size = request.max_chunks or _DEFAULT_CHUNKS
        query = cls(request.query, viewer, principal.user_id, profile, checked_decay(decay), size)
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
    """Positions in a view, best first, and their scores."""

    positions: _Positions
    scores: NDArray[np.floating[Any]]


def find(
    tables: Tables, account: Account | None, vectors: VectorTable, query: Query, embedding: QueryEmbedding | None
) -> Hits:
    """Rank what the caller may see. The search is lexical if the query or those chunks have no vectors."""
    if account is None:
        evict_stale(tables)
    if account is None or (view := view_of(tables, account.stamp, query.viewer)) is None:
        return Hits([], [])
    for language, analysis in view.analyses:
        _warn_if_outdated(tables.account_id, language, analysis)
    end = query.offset + query.size
    count = min(end, len(view.serials)) + 1
    if embedding is None or not view.has_vectors:
        stage, (plain, ranking) = "lexical", _lexical(tables, view, query, count)
    elif account.embedder is not None and same_embedder(account.embedder, embedding.fingerprint):
        stage, (plain, ranking) = "hybrid", _hybrid(tables, view, query, count, vectors, embedding.vector)
    else:
        raise embedder_mismatch()
    return Hits(
        _chunks(tables, view, ranking.positions[query.offset : end]),
        ranking.scores[query.offset : end].tolist(),
        stage,
        has_more=len(ranking.positions) > end,
        reordered_by_decay=ranking is not plain and not np.array_equal(ranking.positions[:end], plain.positions[:end]),
        lacks_vectors=embedding is not None and not view.has_vectors,
    )


def _lexical(tables: Tables, view: View, query: Query, count: int) -> tuple[_Ranking, _Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, view)
    scores = _bm25(tables, view, query.text)
    plain = best(scores, count, id_order)
    if query.decay is None:
        return plain, plain
    return plain, best(_decayed(scores, _recency(tables, view, query, query.decay)), count, id_order)


def _hybrid(
    tables: Tables, view: View, query: Query, count: int, vectors: VectorTable, vector: Vector
) -> tuple[_Ranking, _Ranking]:
    """The ranking before decay and after it."""
    id_order = partial(_id_order, tables, view)
    depth = _FUSION_DEPTH[query.profile]
    reach = max(depth, count)
    lexical = best(_bm25(tables, view, query.text), reach, id_order)
    semantic = _in_order(*nearest(vectors, tables, view, vector, reach), reach, id_order)
    fused, rest = _fuse([lexical, semantic], depth)
    positions, scores = np.append(fused.positions, rest.positions), np.append(fused.scores, rest.scores)
    plain = _in_order(positions, scores, count, id_order)
    if query.decay is None:
        return plain, plain
    # Chunks below the fusion depth get no credit for recency, or a later page could outrank an earlier one.
    recency = np.append(_recency(tables, view, query, query.decay)[fused.positions], np.zeros(len(rest.positions)))
    return plain, _in_order(positions, _decayed(scores, recency), count, id_order)


def _chunks(tables: Tables, view: View, positions: _Positions) -> list[KnowledgeChunk]:
    chunks = tables.cache.get_many(view.stamp, view.serials[positions].tolist())
    missing = [serial for serial, chunk in chunks.items() if chunk is None]
    for serial, chunk in zip(missing, tables.chunks(missing), strict=True):
        chunks[serial] = chunk
        tables.cache.put(view.stamp, serial, chunk, _CHUNK_BYTES + chunk.text.__sizeof__())
    return list(chunks.values())


@lru_cache(maxsize=4_096)
def _warn_if_outdated(account_id: str, language: str, analysis: str) -> None:
    if analysis != analysis_version(language):
        warn(
            "knowledge",
            "Account %r has %r chunks that were indexed with analysis %s, and this process has %s. "
            "Words whose stems differ will not match until you call reindex(account_id).",
            account_id,
            language,
            analysis,
            analysis_version(language),
        )


# BM25


class _Weights(NamedTuple):
    """What one term adds to the chunks at `positions`, or to every chunk if that is None."""

    positions: NDArray[np.intp] | None
    values: _Scores


def _bm25(tables: Tables, view: View, query: str) -> _Scores:
    """The score at each position of the view. It is 0 where no term matches."""
    by_language = {language: query_terms(query, language) for language in view.languages}
    weights = _weights(tables, view, {term for counts in by_language.values() for term in counts})
    scores = np.zeros(len(view.serials), np.float32)
    for language, counts in by_language.items():
        # Each chunk is scored against the query as analysed in the chunk's language.
        sums = scores if len(by_language) == 1 else np.zeros_like(scores)
        for term, count in counts.items():
            positions, values = weights[term]
            values = values if count == 1 else values * count
            if positions is None:
                sums += values
            else:
                np.add.at(sums, positions, values)
        if sums is not scores:
            scores += sums * _language_mask(tables, view, language)
    return scores


def _weights(tables: Tables, view: View, terms: set[str]) -> dict[str, _Weights]:
    cached = tables.cache.get_many(view.stamp, [(view.key, term) for term in terms])
    weights = {term: known for (_, term), known in cached.items()}
    if missing := [term for term, known in weights.items() if known is None]:
        norms = tables.cache.array(view.stamp, ("length norms", view.key), partial(_length_norms, tables, view))
        for term, found in zip(missing, _look_up(tables, view, missing), strict=True):
            weights[term] = positions, values = _weigh(found, norms)
            size = 4 * len(term) + values.nbytes * (1 if positions is None else 3)
            tables.cache.put(view.stamp, (view.key, term), weights[term], size)
    return weights


def _weigh(lists: _TermPostings, norms: _Scores) -> _Weights:
    if not lists:
        return _Weights(np.empty(0, np.intp), np.empty(0, np.float32))
    everywhere = np.concatenate([positions for positions, _ in lists])
    visible = (everywhere >= 0).nonzero()[0]
    positions = everywhere.take(visible).astype(np.intp)
    frequencies = np.concatenate([frequencies for _, frequencies in lists]).take(visible).astype(np.float32)
    idf = math.log1p((len(norms) - len(positions) + 0.5) / (len(positions) + 0.5))
    values = np.float32(idf * (_K1 + 1)) * frequencies / (frequencies + norms.take(positions))
    if len(positions) < _DENSE_SHARE * len(norms):
        return _Weights(positions, values)
    dense = np.zeros_like(norms)
    dense[positions] = values
    return _Weights(None, dense)


def _look_up(tables: Tables, view: View, terms: list[str]) -> list[_TermPostings]:
    """The postings of each term. Blocks that are not cached are read together, which is one round trip."""
    hashes = np.frombuffer(b"".join(map(term_hash, terms)), "<u8")
    wanted = [
        (index, part, part.segment.first_block + after - 1)
        for part in view.parts
        for index, after in enumerate(part.header.first_terms.searchsorted(hashes, side="right").tolist())
        if after
    ]
    owners = {number: part.segment.id for _, part, number in wanted}
    blocks = {number: tables.cache.get(owner, number) for number, owner in owners.items()}
    missing = [number for number, block in blocks.items() if block is None]
    for number, payload in zip(missing, load_blocks(tables, missing), strict=True):
        blocks[number] = Block.decode(payload)
        tables.cache.put(owners[number], number, blocks[number], len(payload))
    lists: list[_TermPostings] = [[] for _ in terms]
    for index, part, number in wanted:
        if found := blocks[number].find(hashes[index]):
            offsets, frequencies = found
            lists[index].append((part.positions.take(offsets), frequencies))
    return lists


def _length_norms(tables: Tables, view: View) -> _Scores:
    """BM25's length normalisation at each position. Languages differ in terms per word, so each has its own mean."""
    norms = np.empty(len(view.lengths), np.float32)
    for language in view.languages:
        chunks = _language_mask(tables, view, language) if len(view.languages) > 1 else slice(None)
        lengths = view.lengths[chunks]
        mean = max(int(lengths.sum(dtype=np.int64)), 1) / len(lengths)
        norms[chunks] = _K1 * (1 - _B) + lengths * (_K1 * _B / mean)
    return norms


def _language_mask(tables: Tables, view: View, language: str) -> NDArray[np.bool_]:
    compute = partial(view.per_chunk, lambda group: group.language == language, np.bool_)
    return tables.cache.array(view.stamp, ("language", view.key, language), compute)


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


def _id_order(tables: Tables, view: View, positions: _Positions) -> _Positions:
    if len(positions) <= _FEW_TIES:  # most of these are about to be returned anyway
        return _ranks([chunk.chunk_id for chunk in _chunks(tables, view, positions)])
    if len(positions) < _MANY_TIES:
        return _ranks(tables.chunk_ids(view.serials[positions].tolist()))
    ranks = tables.cache.array(
        view.stamp, ("id order", view.key), lambda: _ranks(tables.chunk_ids(view.serials.tolist()))
    )
    return ranks[positions]


def _ranks(chunk_ids: list[str]) -> _Positions:
    return np.array(sorted(range(len(chunk_ids)), key=chunk_ids.__getitem__)).argsort()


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


def _recency(tables: Tables, view: View, query: Query, decay: Decay) -> NDArray[np.float64]:
    """How recent the chunk at each position is, from 0 to 1."""
    today = query.viewer.as_of or datetime.now(UTC).date()
    compute = partial(view.per_chunk, lambda group: _recency_of(group.access.effective_from, today, decay), np.float64)
    return tables.cache.array(view.stamp, (view.key, decay, today), compute)


def _recency_of(effective_from: date | None, today: date, decay: Decay) -> float:
    age = 0 if effective_from is None else max((today - effective_from).days, 0)
    if decay.half_life_days is not None:
        return float(2 ** (-age / decay.half_life_days))
    return 1.0 if age < (decay.threshold_days or 0) else _RECENCY_AFTER_THRESHOLD


def _decayed(scores: NDArray[np.floating[Any]], recency: NDArray[np.float64]) -> NDArray[np.float64]:
    """Blend scores with recency. A score of 0 stays 0: being recent does not make a chunk match."""
    relevance = scores.astype(np.float64) / (float(scores.max(initial=0)) or 1)
    return np.where(scores > 0, _RELEVANCE_WEIGHT * relevance + _RECENCY_WEIGHT * recency, 0)
