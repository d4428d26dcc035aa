"""Turns a chunk into the hashed terms that the index holds for it."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tidegate._text import terms_of
from tidegate.knowledge._access import texts_of
from tidegate.knowledge._store.forms import FORMS_ACROSS_TOKENS, name_terms
from tidegate.knowledge._store.headings import locator_terms, title_terms
from tidegate.knowledge._types import KnowledgeChunk

_MAX_CACHED_TOKENS = 300_000
_MAX_CACHED_SPANS = 50_000
_MAX_CACHED_HEADINGS = 1_024
_LONGEST_CACHED = 32
_IN_HEADING = np.uint64(0x9E37_79B9_7F4A_0000)  # any 48 bits will do
_EMPTY_HASH = blake2b(digest_size=6)


def term_hash(term: str) -> bytes:
    """What the index holds in place of a term: 48 bits, the top of a little-endian 64-bit number."""
    state = _EMPTY_HASH.copy()  # quicker than setting up another
    state.update(term.encode())
    return b"\0\0" + state.digest()


def term_hashes(terms: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(map(term_hash, terms)), "<u8")


def in_heading(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """What the index holds for these terms where they are in a title, a heading or a file name."""
    return (hashes ^ _IN_HEADING).astype("<u8", copy=False)


def filter_hashes(key: str, texts: Iterable[str]) -> bytes:
    """The hashes of the terms that stand for values of a metadata key. No word or key holds a NUL."""
    return b"".join(term_hash(f"\0{key}\0{text}") for text in texts)


class Analyser:
    """Analyses many chunks of one language, doing the work once for each distinct token."""

    def __init__(self, language: str) -> None:
        self._tokens = _Memo(partial(_token_hashes, language), _MAX_CACHED_TOKENS)
        self._forms = [
            (spans, _Memo(partial(_span_hashes, terms, language), _MAX_CACHED_SPANS))
            for spans, terms in FORMS_ACROSS_TOKENS
        ]
        self._title_terms = lru_cache(_MAX_CACHED_HEADINGS)(partial(title_terms, language=language))
        self._locator_terms = lru_cache(_MAX_CACHED_HEADINGS)(partial(locator_terms, language=language))

    def terms(self, chunks: Sequence[KnowledgeChunk]) -> list[tuple[bytes, int]]:
        """For each chunk, the joined hashes of its terms, and how many of them count towards its length in BM25.

        Only the words of its text do. Their other forms, its headings and its metadata do not make it say more.
        Each step runs over all the chunks before the next, which keeps its code and tables in the processor's cache.
        """
        texts = [chunk.text for chunk in chunks]
        of_tokens, lengths = zip(*map(self._tokens_of, texts), strict=True)
        forms = [[b"".join(map(hashes.__getitem__, spans(text))) for text in texts] for spans, hashes in self._forms]
        headings = list(map(self._headings, chunks))
        filters = [
            b"".join(filter_hashes(key, texts_of(value)) for key, value in chunk.metadata.items()) for chunk in chunks
        ]
        joined = map(b"".join, zip(of_tokens, *forms, headings, filters, strict=True))
        return list(zip(joined, lengths, strict=True))

    def _tokens_of(self, text: str) -> tuple[bytearray, int]:
        """The hashes of the text's words and names, and how many are words."""
        hashes = bytearray().join(map(self._tokens.__getitem__, text.split()))
        marks = hashes[::8]
        hashes[::8] = bytes(len(marks))
        return hashes, marks.count(0)

    def _headings(self, chunk: KnowledgeChunk) -> bytes:
        citation = chunk.citation
        terms = self._title_terms(citation.label, chunk.source_id, citation.uri)
        if citation.locator:
            terms = terms | self._locator_terms(citation.locator)
        return in_heading(term_hashes(terms)).tobytes()


def _token_hashes(language: str, token: str) -> bytes:
    """Those of its words, then those of its names, which are marked with a 1 in their unused first byte."""
    names = [b"\1" + term_hash(term)[1:] for term in name_terms(token, language)]
    return b"".join([*map(term_hash, terms_of(token, language)), *names])


def _span_hashes(terms: Callable[[str, str], Iterable[str]], language: str, span: str) -> bytes:
    return b"".join(map(term_hash, terms(span, language)))


class _Memo(dict[str, bytes]):
    """The results of a function for up to `limit` short texts. A hit costs far less than one of `lru_cache`."""

    def __init__(self, function: Callable[[str], bytes], limit: int) -> None:
        self._function, self._limit = function, limit

    def __missing__(self, text: str) -> bytes:
        result = self._function(text)
        if len(self) >= self._limit:
            self.clear()
        if len(text) <= _LONGEST_CACHED:
            self[text] = result
        return result
