"""Turns text into the terms that are indexed and searched for."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from tidegate.knowledge._store._languages import stemmer, stemmer_version, stop_lists
from tidegate.knowledge._store._words import split_words

# Raise this with any change to words, stop lists or terms, so that stores can tell which chunks to index again.
_RULES = 1
_LONGEST_STEMMED = 64
_REMEMBERED_TOKENS = 400_000

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003fffd"
_KANA = "\u3041-\u30ff\u31f0-\u31ff"
_HANGUL = "\u1100-\u11ff\uac00-\ud7ff"
_SOUTHEAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar and Khmer
_UNSPACED_RUN = re.compile(f"([{_HAN}{_KANA}]+|[{_HANGUL}]+|[{_SOUTHEAST_ASIAN}]+)")
_LETTER_WITH_MARKS = re.compile(r".\W*")
# One ideograph can be a word, and so can the Korean syllable before a particle. A chunk offers all of these;
# a query asks for one only where it stands alone, since pairs are more precise.
_POSSIBLE_WORD = re.compile(f"[{_HAN}]|^[{_HANGUL}]")
_EVIDENT_WORD = re.compile(f"(?<![{_HAN}])[{_HAN}](?![{_HAN}])|^.(?=(?:[은는이가을를의에와과로]|에서|으로)$)")

# Snowball stems an Arabic word differently with its article, and can miss the ending of the feminine plural.
_ARABIC_AFFIXES = re.compile("^(?:[وف]?(?:[بك]?ال|لل))?(.{3,}?)(?:ات)?$")
# It gives kilise, kilisesi and kiliseler three stems, so a Turkish word's first letters count as a second term.
_TURKISH_PREFIX = 5
# Where people often type without accents, and accents seldom tell words apart.
_ACCENTS_OPTIONAL = frozenset({"ca", "el", "en", "es", "fr", "it", "nl", "pt", "ro", "tr"})
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"œ": "oe", "æ": "ae", "ı": "i"})


def analysis_version(language: str) -> str:
    """Differs between two installations if they may turn the same words of `language` into different terms."""
    return f"{_RULES}/{stemmer_version(language)}"


def terms_of(text: str, language: str, *, query: bool = False) -> list[str]:
    """The stems of the words that are not stop words, and character pairs for scripts written without spaces."""
    stop_words, stem = _stop_words(language), stemmer(language)
    terms: list[str] = []
    for word in split_words(text, language):
        pieces = [word] if word.isascii() else _UNSPACED_RUN.split(word)
        for place, piece in enumerate(pieces):
            if place % 2:
                terms += _pairs(piece, query)
            elif piece and piece not in stop_words:
                bare = _ARABIC_AFFIXES.sub(r"\1", piece) if language == "ar" else piece
                terms.append((len(bare) <= _LONGEST_STEMMED and stem(bare)) or bare)
                if language == "tr":
                    terms.append(piece[:_TURKISH_PREFIX] if piece.isalpha() else piece)
    if language in _ACCENTS_OPTIONAL and not all(map(str.isascii, terms)):
        return [term if _UNSPACED_RUN.match(term) else _unaccented(term) for term in terms]
    return terms


def term_hash(term: str) -> bytes:
    """What the index holds in place of a term: 48 bits, the top of a little-endian 64-bit number."""
    return b"\0\0" + hashlib.blake2b(term.encode(), digest_size=6).digest()


class TermHasher(dict[str, bytes]):
    """Analyses many texts of one language, doing the work once for each distinct token."""

    def __init__(self, language: str) -> None:
        self._language = language

    def hash_terms(self, text: str) -> bytes:
        """The `term_hash` of each of the text's terms, joined."""
        tokens = split_words(text, self._language) if text.isascii() else text.split()
        return b"".join(map(self.__getitem__, tokens))

    def __missing__(self, token: str) -> bytes:
        hashes = b"".join(map(term_hash, terms_of(token, self._language)))
        if len(self) >= _REMEMBERED_TOKENS:
            self.clear()
        if len(token) <= 32:
            self[token] = hashes
        return hashes


def _pairs(run: str, query: bool) -> Iterator[str]:
    letters = _LETTER_WITH_MARKS.findall(run)
    if len(letters) == 1:
        yield run
    else:
        yield from map(str.__add__, letters, letters[1:])
        yield from (_EVIDENT_WORD if query else _POSSIBLE_WORD).findall(run)


def _unaccented(term: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", term)).translate(_PLAIN_LETTERS)


@lru_cache(maxsize=256)
def _stop_words(language: str) -> frozenset[str]:
    return frozenset(split_words(stop_lists().get(language, ""), language))
