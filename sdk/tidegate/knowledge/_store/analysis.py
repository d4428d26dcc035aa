"""Turns a chunk into the hashed terms that the index holds for it."""

import hashlib
from collections.abc import Iterable

from tidegate._text import split_words, terms_of
from tidegate.knowledge._access import texts_of
from tidegate.knowledge._types import KnowledgeChunk

_MAX_CACHED_TOKENS = 400_000


def term_hash(term: str) -> bytes:
    """What the index holds in place of a term: 48 bits, the top of a little-endian 64-bit number."""
    return b"\0\0" + hashlib.blake2b(term.encode(), digest_size=6).digest()


def filter_hashes(key: str, texts: Iterable[str]) -> bytes:
    """The hashes of the terms that stand for values of a metadata key. No word or key holds a NUL."""
    return b"".join(term_hash(f"\0{key}\0{text}") for text in texts)


class Analyser(dict[str, bytes]):
    """Analyses many chunks of one language, doing the work once for each distinct token."""

    def __init__(self, language: str) -> None:
        self._language = language

    def terms(self, chunk: KnowledgeChunk) -> tuple[bytes, int]:
        """The joined hashes of the chunk's terms, and how many of them count towards its length in BM25."""
        text = chunk.text
        words = b"".join(map(self.__getitem__, split_words(text, self._language) if text.isascii() else text.split()))
        filters = [filter_hashes(key, texts_of(value)) for key, value in chunk.metadata.items()]
        return b"".join([words, *filters]), len(words) // 8

    def __missing__(self, token: str) -> bytes:
        hashes = b"".join(map(term_hash, terms_of(token, self._language)))
        if len(self) >= _MAX_CACHED_TOKENS:
            self.clear()
        if len(token) <= 32:
            self[token] = hashes
        return hashes
