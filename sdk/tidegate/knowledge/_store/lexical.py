"""Scores the chunks that a caller may see against the words of a query, by BM25.

A chunk's length is that of its text, compared with the mean for its language. A word in a title or a heading counts as
one and a half mentions in the text (BM25F). That falls to half a mention as the chunks with it in a heading outnumber
those that say it, so a title on every chunk of a document does not drown the chunk that answers.

The first eight unknown words of a query are corrected in each language, at 0.7 of a word's weight. The likelier slip
and the commoner word win, and the choice is cached until the account changes.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidegate._text import query_terms, stems_of, stop_words
from tidegate.knowledge._store.analysis import in_heading, term_hashes
from tidegate.knowledge._store.forms import Terms, form_terms
from tidegate.knowledge._store.header import Header
from tidegate.knowledge._store.segments import look_up
from tidegate.knowledge._store.spelling import correctable_words, halves, near_stems
from tidegate.knowledge._store.tables import Tables
from tidegate.knowledge._store.views import Corpus

_K1 = 1.2
_B = 0.75
_DENSE_SHARE = 0.1  # from here on, adding a whole array is faster than scattering
# A word in a heading counts as this many mentions in a text of average length.
_RARE_HEADING, _COMMON_HEADING = 1.5, 0.5
_CORRECTION_WEIGHT = 0.7
_MAX_CORRECTED_WORDS = 8
_TERM_BYTES = 150  # of a query's term in the cache

_Scores = NDArray[np.float32]


class _Postings(NamedTuple):
    """The visible chunks that hold a term, in ascending order, and how often each does."""

    positions: NDArray[np.intp]
    frequencies: NDArray[np.uint8]


class _Weights(NamedTuple):
    """What one term adds to the chunks at `positions`, or to every chunk if that is None."""

    positions: NDArray[np.intp] | None
    values: _Scores


_NO_POSTINGS = _Postings(np.empty(0, np.intp), np.empty(0, np.uint8))
_NO_WEIGHTS = _Weights(np.empty(0, np.intp), np.empty(0, np.float32))


def bm25(tables: Tables, corpus: Corpus, query: str) -> _Scores:
    """The score at each position of the corpus. It is 0 where no term matches."""
    by_language, weights = _read(tables, corpus, query)
    scores = np.zeros(corpus.size, np.float32)
    for language, terms in by_language.items():
        # Each chunk is scored against the query as analysed in the chunk's language.
        sums = scores if len(by_language) == 1 else np.zeros_like(scores)
        for term, weight in terms.items():
            positions, values = weights[term]
            if not len(values):
                continue
            values = values if weight == 1 else values * weight
            if positions is None:
                sums += values
            else:
                np.add.at(sums, positions, values)
        if sums is not scores:
            scores += sums * _language_mask(tables, corpus, language)
    return scores


def _read(tables: Tables, corpus: Corpus, query: str) -> tuple[dict[str, Terms], dict[str, _Weights]]:
    """The query's terms in each language, corrections included, and what each term adds to the scores."""
    key = "query", corpus.key, query
    by_language: dict[str, Terms] | None = tables.cache.get(corpus.owner, key)
    if by_language is not None:
        return by_language, _weights(tables, corpus, set().union(*by_language.values()))
    words = {language: query_terms(query, language) for language in corpus.languages}
    by_language = {language: form_terms(query, language) | terms for language, terms in words.items()}
    weights = _weights(tables, corpus, set().union(*by_language.values()))
    if unknown := {term for terms in words.values() for term in terms if weights[term] is _NO_WEIGHTS}:
        for language, corrections in _corrections(tables, corpus, query, unknown).items():
            by_language[language] = corrections | by_language[language]
            weights |= _weights(tables, corpus, corrections)
    tables.cache.put(corpus.owner, key, by_language, 4 * len(query) + _TERM_BYTES * sum(map(len, by_language.values())))
    return by_language, weights


def _weights(tables: Tables, corpus: Corpus, terms: Iterable[str]) -> dict[str, _Weights]:
    cached = tables.cache.get_many(corpus.owner, [(corpus.key, term) for term in terms])
    weights = {term: known for (_, term), known in cached.items()}
    if missing := [term for term, known in weights.items() if known is None]:
        norms = tables.cache.array(corpus.owner, ("length norms", corpus.key), partial(_length_norms, tables, corpus))
        found = _postings(tables, corpus, missing)
        for term in missing:
            weights[term] = positions, values = _weigh(*found[term], norms) if term in found else _NO_WEIGHTS
            size = 4 * len(term) + values.nbytes * (1 if positions is None else 3)
            tables.cache.put(corpus.owner, (corpus.key, term), weights[term], size)
    return weights


def _weigh(text: _Postings, heading: _Postings, norms: _Scores) -> _Weights:
    """BM25F: mentions in the text and in a heading level off together."""
    positions, mentions = text.positions, text.frequencies.astype(np.float32) / norms.take(text.positions)
    if len(heading.positions):
        # A title is on every chunk of its document. The more of those there are beside the chunks that say the word
        # themselves, the less it tells which one answers.
        worth = _RARE_HEADING * max(len(positions), 1) / len(heading.positions)
        everywhere = np.zeros_like(norms)
        everywhere[positions] = mentions
        everywhere[heading.positions] += min(max(worth, _COMMON_HEADING), _RARE_HEADING) / _K1
        positions = (everywhere > 0).nonzero()[0]
        mentions = everywhere.take(positions)
    idf = math.log1p((len(norms) - len(positions) + 0.5) / (len(positions) + 0.5))
    values = np.divide(idf * (_K1 + 1) * mentions, mentions + 1, dtype=np.float32)
    if len(positions) < _DENSE_SHARE * len(norms):
        return _Weights(positions, values)
    dense = np.zeros_like(norms)
    dense[positions] = values
    return _Weights(None, dense)


def _postings(tables: Tables, corpus: Corpus, terms: list[str]) -> dict[str, tuple[_Postings, _Postings]]:
    """Of each term that a visible chunk has: its postings in texts, and those in headings."""
    hashes = term_hashes(terms)
    hashes = np.concatenate([hashes, in_heading(hashes)])
    order = hashes.argsort()  # a vocabulary is searched several times faster in order
    hashes, indexes = hashes[order], order.tolist()
    lists: dict[int, list[tuple[NDArray[np.int32], NDArray[np.uint8]]]] = {}
    for view, start in zip(corpus.views, corpus.starts, strict=True):
        for index, place, offsets, frequencies in look_up(tables, [part.segment for part in view.parts], hashes):
            positions = view.parts[place].positions.take(offsets)
            if start:
                positions[positions >= 0] += start
            lists.setdefault(indexes[index], []).append((positions, frequencies))
    found = {}
    for index, parts in lists.items():
        positions, frequencies = map(np.concatenate, zip(*parts, strict=True))
        if len(visible := (positions >= 0).nonzero()[0]):
            found[index] = _Postings(positions.take(visible).astype(np.intp), frequencies.take(visible))
    return {
        terms[index]: (found.get(index, _NO_POSTINGS), found.get(index + len(terms), _NO_POSTINGS))
        for index in sorted({index % len(terms) for index in found})
    }


# Typing errors


def _corrections(tables: Tables, corpus: Corpus, query: str, unknown: set[str]) -> dict[str, Terms]:
    """In each language, the terms that stand in for the first few words that no visible chunk has in any language."""
    doubtful, known = {}, set()
    for language in corpus.languages:
        words = correctable_words(query, language)
        stems = zip(words, stems_of(words, language), strict=True)
        doubtful[language] = [word for word, stem in stems if stem in unknown and word not in stop_words(language)]
        known |= set(words).difference(doubtful[language])
    corrections: dict[str, Terms] = {}
    for language, words in doubtful.items():
        for word in [word for word in words if word not in known][:_MAX_CORRECTED_WORDS]:
            key = corpus.key, language, word
            terms: Terms | None = tables.cache.get(corpus.owner, key)
            if terms is None:
                terms = _correction(tables, corpus, word, language)
                tables.cache.put(corpus.owner, key, terms, 3 * _TERM_BYTES)
            corrections.setdefault(language, {}).update(terms)
    return corrections


def _correction(tables: Tables, corpus: Corpus, word: str, language: str) -> Terms:
    """The likeliest spelling by its slip and by how many visible chunks have it, or else two words that one has."""
    stems, pairs = near_stems(word, language), halves(word, language)
    if stems is None:
        return {}
    holders = _holders(tables, corpus, list(set(stems).union(*pairs)), language)
    if odds := [(stems[stem] * len(positions), stem) for stem, positions in holders.items() if stem in stems]:
        return {max(odds)[1]: _CORRECTION_WEIGHT}
    for first, second in pairs:
        if first in holders and second in holders and np.isin(holders[first], holders[second]).any():
            return dict.fromkeys((first, second), _CORRECTION_WEIGHT / 2)
    return {}


def _holders(tables: Tables, corpus: Corpus, terms: list[str], language: str) -> dict[str, NDArray[np.intp]]:
    """The visible chunks in `language` that hold each term, if any do."""
    holders = {}
    for term, (text, heading) in _postings(tables, corpus, terms).items():
        positions = np.union1d(text.positions, heading.positions) if len(heading.positions) else text.positions
        if len(corpus.languages) > 1:
            positions = positions[_language_mask(tables, corpus, language)[positions]]
        if len(positions):
            holders[term] = positions
    return holders


# What depends on the corpus alone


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
