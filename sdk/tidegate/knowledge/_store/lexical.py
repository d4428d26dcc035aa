"""Scores the chunks that a caller may see against the words of a query, by BM25."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate._text import query_terms
from tidegate.knowledge._store.analysis import term_hash
from tidegate.knowledge._store.header import Header
from tidegate.knowledge._store.segments import look_up
from tidegate.knowledge._store.tables import Tables
from tidegate.knowledge._store.views import Corpus

_K1 = 1.2
_B = 0.75
_DENSE_SHARE = 0.1  # from here on, adding a whole array is faster than scattering

_Scores = NDArray[np.float32]
_TermPostings = list[tuple[NDArray[np.int32], NDArray[np.uint8]]]
"""From each segment that has a term: the positions of its chunks (-1 if hidden), and how often each holds it."""


class _Weights(NamedTuple):
    """What one term adds to the chunks at `positions`, or to every chunk if that is None."""

    positions: NDArray[np.intp] | None
    values: _Scores


def bm25(tables: Tables, corpus: Corpus, query: str) -> _Scores:
    """The score at each position of the corpus. It is 0 where no term matches."""
    by_language = {language: query_terms(query, language) for language in corpus.languages}
    weights = _weights(tables, corpus, {term for counts in by_language.values() for term in counts})
    scores = np.zeros(corpus.size, np.float32)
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
            scores += sums * _language_mask(tables, corpus, language)
    return scores


def _weights(tables: Tables, corpus: Corpus, terms: set[str]) -> dict[str, _Weights]:
    cached = tables.cache.get_many(corpus.owner, [(corpus.key, term) for term in terms])
    weights = {term: known for (_, term), known in cached.items()}
    if missing := [term for term, known in weights.items() if known is None]:
        norms = tables.cache.array(corpus.owner, ("length norms", corpus.key), partial(_length_norms, tables, corpus))
        for term, found in zip(missing, _postings(tables, corpus, missing), strict=True):
            weights[term] = positions, values = _weigh(found, norms)
            size = 4 * len(term) + values.nbytes * (1 if positions is None else 3)
            tables.cache.put(corpus.owner, (corpus.key, term), weights[term], size)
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


def _postings(tables: Tables, corpus: Corpus, terms: list[str]) -> list[_TermPostings]:
    hashes = np.frombuffer(b"".join(map(term_hash, terms)), "<u8")
    lists: list[_TermPostings] = [[] for _ in terms]
    for view, start in zip(corpus.views, corpus.starts, strict=True):
        for index, place, offsets, frequencies in look_up(tables, [part.segment for part in view.parts], hashes):
            positions = view.parts[place].positions.take(offsets)
            if start:
                positions[positions >= 0] += start
            lists[index].append((positions, frequencies))
    return lists


def _length_norms(tables: Tables, corpus: Corpus) -> _Scores:
    """BM25's length normalisation at each position. Languages differ in terms per word, so each has its own mean."""
    all_lengths = np.concatenate([view.lengths for view in corpus.views])
    norms = np.empty(corpus.size, np.float32)
    for language in corpus.languages:
        chunks = _language_mask(tables, corpus, language) if len(corpus.languages) > 1 else slice(None)
        lengths = all_lengths[chunks]
        mean = max(int(lengths.sum(dtype=np.int64)), 1) / len(lengths)
        norms[chunks] = _K1 * (1 - _B) + lengths * (_K1 * _B / mean)
    return norms


def _language_mask(tables: Tables, corpus: Corpus, language: str) -> NDArray[np.bool_]:
    def is_in_language(header: Header, visible: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.array([its == language for its, _ in header.analyses]).take(header.analysis_numbers[visible])

    compute = partial(corpus.per_chunk, tables, is_in_language)
    return tables.cache.array(corpus.owner, ("language", corpus.key, language), compute)
