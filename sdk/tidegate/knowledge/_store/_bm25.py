"""BM25, with every statistic taken from the caller's view."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate.knowledge._store._analysis import query_terms, term_hash
from tidegate.knowledge._store._index import load_blocks
from tidegate.knowledge._store._postings import Block
from tidegate.knowledge._store._tables import Tables
from tidegate.knowledge._store._view import View

_K1 = 1.2
_B = 0.75
_DENSE_SHARE = 0.1  # from here on, adding a whole array is faster than scattering

Scores = NDArray[np.float32]
_Lists = list[tuple[NDArray[np.int32], NDArray[np.uint8]]]
"""From each segment that has a term: the positions of its chunks (-1 if hidden), and how often each holds it."""


class _Weights(NamedTuple):
    """What one term adds to the chunks at `positions`, or to every chunk if that is None."""

    positions: NDArray[np.intp] | None
    values: Scores


def bm25(tables: Tables, view: View, query: str) -> Scores:
    """The score at each position of the view. It is 0 where no term matches."""
    asked = {language: query_terms(query, language) for language in view.languages}
    weights = _weights(tables, view, {term for counts in asked.values() for term in counts})
    scores = np.zeros(len(view.serials), np.float32)
    for language, counts in asked.items():
        # A chunk answers only to the query as its own language reads it.
        sums = scores if len(asked) == 1 else np.zeros_like(scores)
        for term, count in counts.items():
            positions, values = weights[term]
            values = values if count == 1 else values * count
            if positions is None:
                sums += values
            else:
                np.add.at(sums, positions, values)
        if sums is not scores:
            scores += sums * _written_in(tables, view, language)
    return scores


def _weights(tables: Tables, view: View, terms: set[str]) -> dict[str, _Weights]:
    weights = {term: tables.cache.get(view.stamp, (view.key, term)) for term in terms}
    missing = [term for term, known in weights.items() if known is None]
    if missing:
        damping = _damping(tables, view)
        for term, found in zip(missing, _look_up(tables, view, missing), strict=True):
            weights[term] = positions, values = _weigh(found, damping)
            size = 4 * len(term) + values.nbytes * (1 if positions is None else 3)
            tables.cache.put(view.stamp, (view.key, term), weights[term], size)
    return weights


def _weigh(lists: _Lists, damping: Scores) -> _Weights:
    if not lists:
        return _Weights(np.empty(0, np.intp), np.empty(0, np.float32))
    everywhere = np.concatenate([positions for positions, _ in lists])
    visible = (everywhere >= 0).nonzero()[0]
    positions = everywhere.take(visible).astype(np.intp)
    frequencies = np.concatenate([frequencies for _, frequencies in lists]).take(visible).astype(np.float32)
    rarity = math.log1p((len(damping) - len(positions) + 0.5) / (len(positions) + 0.5))
    values = np.float32(rarity * (_K1 + 1)) * frequencies / (frequencies + damping.take(positions))
    if len(positions) < _DENSE_SHARE * len(damping):
        return _Weights(positions, values)
    dense = np.zeros_like(damping)
    dense[positions] = values
    return _Weights(None, dense)


def _look_up(tables: Tables, view: View, terms: list[str]) -> list[_Lists]:
    """The lists of each term. Blocks that are not cached are read together, which is one round trip."""
    hashes = np.frombuffer(b"".join(map(term_hash, terms)), "<u8")
    wanted = [
        (index, part, part.segment.first_block + after - 1)
        for part in view.parts
        for index, after in enumerate(part.roster.first_terms.searchsorted(hashes, side="right").tolist())
        if after
    ]
    owners = {number: part.segment.id for _, part, number in wanted}
    blocks = {number: tables.cache.get(owner, number) for number, owner in owners.items()}
    missing = [number for number, block in blocks.items() if block is None]
    for number, payload in zip(missing, load_blocks(tables, missing), strict=True):
        blocks[number] = Block.decode(payload)
        tables.cache.put(owners[number], number, blocks[number], len(payload))
    lists: list[_Lists] = [[] for _ in terms]
    for index, part, number in wanted:
        if found := blocks[number].find(hashes[index]):
            offsets, frequencies = found
            lists[index].append((part.positions.take(offsets), frequencies))
    return lists


def _damping(tables: Tables, view: View) -> Scores:
    """BM25's length normalisation at each position. Languages differ in terms per word, so each has its own mean."""
    damping: Scores | None = tables.cache.get(view.stamp, ("damping", view.key))
    if damping is None:
        damping = np.empty(len(view.lengths), np.float32)
        for language in view.languages:
            chunks = _written_in(tables, view, language) if len(view.languages) > 1 else slice(None)
            lengths = view.lengths[chunks]
            mean = max(int(lengths.sum(dtype=np.int64)), 1) / len(lengths)
            damping[chunks] = _K1 * (1 - _B) + lengths * (_K1 * _B / mean)
        tables.cache.put(view.stamp, ("damping", view.key), damping, damping.nbytes)
    return damping


def _written_in(tables: Tables, view: View, language: str) -> NDArray[np.bool_]:
    mask: NDArray[np.bool_] | None = tables.cache.get(view.stamp, ("language", view.key, language))
    if mask is None:
        mask = view.per_chunk(lambda group: group.language == language, np.bool_)
        tables.cache.put(view.stamp, ("language", view.key, language), mask, mask.nbytes)
    return mask
