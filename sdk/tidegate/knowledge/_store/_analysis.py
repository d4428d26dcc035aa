"""Turns text into the terms that are indexed and searched for."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from tidegate.knowledge._store._languages import fragment_length, stemmer, stemmer_version, stop_lists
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
_ARABIC_LETTERS = str.maketrans("أإآةى", "اااهي")  # often typed for one another
# It gives kilise, kilisesi and kiliseler three stems, so a Turkish word's first letters count as a second term.
_TURKISH_PREFIX = 5
_FRAGMENT = "#"  # no word starts with this
_FRAGMENT_WEIGHT = 0.5  # a word has several, which would otherwise drown a short word or a number
# Where people often type without accents, and accents seldom tell words apart.
_ACCENTS_OPTIONAL = frozenset({"ca", "el", "en", "es", "fr", "it", "nl", "pt", "ro", "tr"})
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"œ": "oe", "æ": "ae", "ı": "i"})


def analysis_version(language: str) -> str:
    """Differs between two installations if they may turn the same words of `language` into different terms."""
    return f"{_RULES}/{stemmer_version(language)}"


def terms_of(text: str, language: str, *, query: bool = False) -> list[str]:
    """The terms of the words that are not stop words, and character pairs for scripts written without spaces."""
    stop_words = _stop_words(language)
    terms: list[str] = []
    for word in split_words(text, language):
        pieces = [word] if word.isascii() else _UNSPACED_RUN.split(word)
        for place, piece in enumerate(pieces):
            if place % 2:
                terms += _pairs(piece, query)
            elif piece and piece not in stop_words:
                terms += _word_terms(piece, language, query)
    return terms


def query_terms(text: str, language: str) -> dict[str, float]:
    """How much each term of a query counts."""
    counts = Counter(terms_of(text, language, query=True))
    return {term: count * _FRAGMENT_WEIGHT if term[0] == _FRAGMENT else count for term, count in counts.items()}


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


def _word_terms(word: str, language: str, query: bool) -> list[str]:
    if len(word) > _LONGEST_STEMMED:
        return [word]
    if language == "ar":
        word = _ARABIC_AFFIXES.sub(r"\1", word)
    stem = stemmer(language)
    terms = [stem(word) or word]
    if language in _ACCENTS_OPTIONAL and not (word + terms[0]).isascii():
        word, terms = _unaccented(word), [_unaccented(terms[0])]
        # A stemmer knows endings by their accents, so a chunk also offers the stem of the plain spelling.
        if not query and (plain := _unaccented(stem(word) or word)) not in terms:
            terms.append(plain)
    if language == "tr":
        terms.append(word[:_TURKISH_PREFIX] if word.isalpha() else word)
    if (length := fragment_length(language)) and not any(map(str.isdigit, word)):
        terms += _fragments(word.translate(_ARABIC_LETTERS), length)
    return terms


def _fragments(word: str, length: int) -> list[str]:
    """Each run of `length` characters. Runs of four count the word's ends as characters; runs of three are roots."""
    marked = f"<{word}>" if length > 3 else word
    return [_FRAGMENT + marked[start : start + length] for start in range(max(len(marked) - length, 0) + 1)]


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
