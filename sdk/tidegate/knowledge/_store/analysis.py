"""Turns a chunk into the hashed terms that the index holds for it."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from tidegate._text import split_words, terms_of
from tidegate.knowledge._access import texts_of
from tidegate.knowledge._store.forms import FORMS
from tidegate.knowledge._store.headings import locator_terms, title_terms
from tidegate.knowledge._types import KnowledgeChunk

_MAX_CACHED_WORDS = 400_000
_MAX_CACHED_SPANS = 150_000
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
        self._language = language
        self._words = _Hashes(terms_of, language, _MAX_CACHED_WORDS)
        self._forms = [(spans, _Hashes(terms, language, _MAX_CACHED_SPANS)) for spans, terms in FORMS]
        self._title_terms = lru_cache(_MAX_CACHED_HEADINGS)(partial(title_terms, language=language))
        self._locator_terms = lru_cache(_MAX_CACHED_HEADINGS)(partial(locator_terms, language=language))

    def terms(self, chunk: KnowledgeChunk) -> tuple[bytes, int]:
        """The joined hashes of the chunk's terms, and how many of them count towards its length in BM25.

        Only the words of its text do. Their other forms, its headings and its metadata do not make it say more.
        """
        text = chunk.text
        words = self._words.of(split_words(text, self._language) if text.isascii() else text.split())
        forms = [hashes.of(found) for spans, hashes in self._forms if (found := spans(text))]
        filters = [filter_hashes(key, texts_of(value)) for key, value in chunk.metadata.items()]
        return b"".join([words, *forms, self._headings(chunk), *filters]), len(words) // 8

    def _headings(self, chunk: KnowledgeChunk) -> bytes:
        citation = chunk.citation
        terms = self._title_terms(citation.label, chunk.source_id, citation.uri)
        if citation.locator:
            terms = terms | self._locator_terms(citation.locator)
        return in_heading(term_hashes(terms)).tobytes()


class _Hashes(dict[str, bytes]):
    """The joined hashes of the terms of each span of text, of which it keeps at most `limit`."""

    def __init__(self, terms: Callable[[str, str], Iterable[str]], language: str, limit: int) -> None:
        self._terms, self._language, self._limit = terms, language, limit

    def of(self, spans: Iterable[str]) -> bytes:
        return b"".join(map(self.__getitem__, spans))

    def __missing__(self, span: str) -> bytes:
        hashes = b"".join(map(term_hash, self._terms(span, self._language)))
        if len(self) >= self._limit:
            self.clear()
        if len(span) <= _LONGEST_CACHED:
            self[span] = hashes
        return hashes
