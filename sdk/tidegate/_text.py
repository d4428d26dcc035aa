"""Splits text of any script into words, and words into the stems and fragments that a search matches on.

Knowledge stores keep the result of `terms_of` on disk, so any change to it needs a new `_ANALYSIS_VERSION`.
"""

import re
import threading
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib.resources import files

import Stemmer

from tidegate._errors import ConfigurationError

_ANALYSIS_VERSION = 2

# Words

# Invisible marks and optional vowel signs, which must not split a word or tell two spellings apart.
_IGNORED_MARKS = re.compile(
    "[\u00ad\u034f\u061c\u180b-\u180e\u200c-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff"
    "\U000e0100-\U000e01ef"
    "\u0640\u064b-\u0652\u0670"  # Arabic elongation and short vowels
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"  # Hebrew cantillation and points
    "|(?<=[а-я])\u0301"  # stress in Cyrillic
    "|(?<=i)\u0307"  # what case folding leaves of İ
)
_SIGNS = re.compile("[™℠№ʼ]")  # NFKC would make letters of these, glued to the word before
_LONG_RUN_OF_MARKS = re.compile(r"[\W\uff9e\uff9f]{64}")
_LEADING_MARKS = re.compile(r"(?<!\S)[^\w\s]+")
_ASCII = bytes(ord(chr(code).lower()) if code < 128 and chr(code).isalnum() else 32 for code in range(256))
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_DOTLESS_I = ("az", "tr")
# Spellings that writers of a language use interchangeably, each with the one that stands for both.
_RESPELLINGS = {
    # Capitals are written without accents. Case folding takes ΐ and ΰ apart.
    "el": dict(zip("άέήίόύώϊϋ", "αεηιουωιυ", strict=True)) | {"\u0308\u0301": ""},
    "fa": {"ي": "ی", "ك": "ک", "\u200c": " "},
    "hi": {"\u093c": "", "\u0901": "\u0902"}  # the nukta, and the two nasal signs
    | {  # a nasal before a consonant is a half letter or a sign
        f"{nasal}\u094d{consonant}": f"\u0902{consonant}"
        for nasal, consonants in {"ङ": "कखगघ", "ञ": "चछजझ", "ण": "टठडढ", "न": "चजटडतथदधस", "म": "पफबभ"}.items()
        for consonant in consonants
    },
    "ro": {"ş": "ș", "ţ": "ț"},
    "ru": {"ё": "е"},
    "vi": {  # the tone mark sits on either vowel
        unicodedata.normalize("NFC", first + tone + second): unicodedata.normalize("NFC", first + second + tone)
        for first, second in ("oa", "oe", "uy")
        for tone in "\u0300\u0301\u0303\u0309\u0323"
    },
}


class _WordCharacters(dict[int, int]):
    """A `str.translate` table that keeps letters and marks, makes digits ASCII, and turns the rest into spaces."""

    def __missing__(self, code: int) -> int:
        category = unicodedata.category(chr(code))
        if category == "Nd":
            kept = ord("0") + unicodedata.decimal(chr(code))
        elif 0x20000 <= code <= 0x3FFFD:  # ideographs, even those that this Python's Unicode does not know yet
            return code
        else:
            kept = code if category[0] in "LN" or category in ("Mn", "Mc") else ord(" ")
        if code <= 0xFFFF:
            self[code] = kept
        return kept


_WORD_CHARACTERS = _WordCharacters()


def split_words(text: str, language: str) -> list[str]:
    """The runs of letters, digits and combining marks in `text`, after NFKC and case folding."""
    if text.isascii() and language not in _DOTLESS_I:
        return text.encode().translate(_ASCII).decode().split()
    text = normalised(text)
    if language in _DOTLESS_I:
        text = text.replace("I", "ı")
    text = text.casefold()
    for written, read in _RESPELLINGS.get(language, {}).items():
        text = text.replace(written, read)
    text = unicodedata.normalize("NFKC", _IGNORED_MARKS.sub("", text))
    return _LEADING_MARKS.sub("", text.translate(_WORD_CHARACTERS)).split()


def normalised(text: str) -> str:
    """`text` in NFKC, with its case and punctuation."""
    # Normalising takes time quadratic in the length of a run of marks.
    return unicodedata.normalize("NFKC", _LONG_RUN_OF_MARKS.sub(r"\g<0> ", _SIGNS.sub(" ", text)))


def identifier_parts(identifier: str) -> list[str]:
    """The words of an identifier, split at ASCII changes of case too: `parseHTTPReply` is parse, http and reply."""
    return split_words(_CASE_CHANGE.sub(" ", identifier), "und")


# Languages

# Each language's tag, its Snowball algorithm, and the other names that people know it by.
_SNOWBALL = {
    "ar": "arabic ara",
    "ca": "catalan cat",
    "cs": "czech ces cze",
    "da": "danish dan",
    "de": "german deu ger",
    "el": "greek ell gre",
    "en": "english eng",
    "eo": "esperanto epo",
    "es": "spanish spa",
    "et": "estonian est",
    "eu": "basque eus baq",
    "fa": "persian fas per",
    "fi": "finnish fin",
    "fr": "french fra fre",
    "ga": "irish gle",
    "hi": "hindi hin",
    "hu": "hungarian hun",
    "hy": "armenian hye arm",
    "id": "indonesian ind in",
    "it": "italian ita",
    "lt": "lithuanian lit",
    "ne": "nepali nep",
    "nl": "dutch nld dut",
    "no": "norwegian nor nb nob nn nno",
    "pl": "polish pol",
    "pt": "portuguese por",
    "ro": "romanian ron rum mo",
    "ru": "russian rus",
    "sr": "serbian srp hr hrv bs bos sh",
    "st": "sesotho sot",
    "sv": "swedish swe",
    "ta": "tamil tam",
    "tr": "turkish tur",
    "yi": "yiddish yid ji",
}
_ALIASES = {alias: language for language, names in _SNOWBALL.items() for alias in names.split()}
# These stemmers miss many forms of a word, so fragments are indexed too. The last four exist only from PyStemmer 3.1;
# their fragments still match when only one of the reader and the writer has the stemmer.
_WEAKLY_STEMMED = frozenset({"ar", "hi", "cs", "fa", "pl", "st"})
_UNINFLECTED = frozenset({"ja", "km", "ko", "lo", "my", "th", "und", "vi", "zh"})  # or cut into pairs anyway
_THREE_LETTER_ROOTS = frozenset({"ar", "he"})
_TAG = re.compile(r"([a-z]{2,12})(?:[-_][a-z0-9]{1,8}){0,8}")
_stemmers = threading.local()  # a Snowball stemmer has state, so threads cannot share one


def language_of(tag: object) -> str:
    """The language in a BCP 47 tag: `pt` for `pt-BR`. Region and script play no part in analysis."""
    match = _TAG.fullmatch(tag.strip().lower()) if isinstance(tag, str) else None
    if match is None:
        raise ConfigurationError('language must be a BCP 47 tag, such as "en" or "pt-BR". Use "und" if it is unknown.')
    return _ALIASES.get(match[1], match[1])


def analysis_version(language: str) -> str:
    """A version that differs between installations whose terms for `language` may differ."""
    return f"{_ANALYSIS_VERSION}/{stemmer_version(language)}"


def stemmer_version(language: str) -> str:
    """The release of Snowball that stems `language`, or `none`. Patch releases do not change stems."""
    return ".".join(Stemmer.version().split(".")[:2]) if language in _algorithms() else "none"


def stemmer(language: str) -> Callable[[str], str]:
    """This thread's stemmer for `language`. A language without one keeps its words whole."""
    if language not in _algorithms():
        return str
    known: dict[str, Callable[[str], str]] = _stemmers.__dict__
    if language not in known:
        known[language] = Stemmer.Stemmer(_algorithms()[language], 0).stemWord
    return known[language]


@cache
def _algorithms() -> dict[str, str]:
    installed = Stemmer.algorithms()
    return {language: name for language, names in _SNOWBALL.items() if (name := names.split()[0]) in installed}


@cache
def stop_lists() -> dict[str, str]:
    """Each language's function words, in their ordinary spelling and separated by spaces."""
    return tomllib.loads(files(__package__).joinpath("stop_words.toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=256)
def stop_words(language: str) -> frozenset[str]:
    return frozenset(split_words(stop_lists().get(language, ""), language))


def guess_language(text: str) -> str:
    """The language whose function words are the most varied in `text`. English, if none stands out."""
    words = {word for word in split_words(text, "und") if len(word) > 1}
    return max(stop_lists(), key=lambda language: len(words & stop_words(language)) + 1.5 * (language == "en"))


# Terms

_LONGEST_STEMMED = 64
_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003fffd"
_KANA = "\u3041-\u30ff\u31f0-\u31ff"
_HANGUL = "\u1100-\u11ff\uac00-\ud7ff"
_SOUTHEAST_ASIAN = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar and Khmer
_UNSPACED_RUN = re.compile(f"([{_HAN}{_KANA}]+|[{_HANGUL}]+|[{_SOUTHEAST_ASIAN}]+)")
_LETTER_WITH_MARKS = re.compile(r".\W*")
# One ideograph can be a word, and so can the Korean syllable before a particle. All of these are indexed, but a
# query uses one only where it stands alone, since pairs are more precise.
_POSSIBLE_WORD = re.compile(f"[{_HAN}]|^[{_HANGUL}]")
_EVIDENT_WORD = re.compile(f"(?<![{_HAN}])[{_HAN}](?![{_HAN}])|^.(?=(?:[은는이가을를의에와과로]|에서|으로)$)")

# Snowball stems an Arabic word differently with its article, and can miss the ending of the feminine plural.
_ARABIC_AFFIXES = re.compile("^(?:[وف]?(?:[بك]?ال|لل))?(.{3,}?)(?:ات)?$")
_ARABIC_LETTERS = str.maketrans("أإآةى", "اااهي")  # often typed for one another
# Snowball gives kilise, kilisesi and kiliseler three stems, so a Turkish word's first letters count as a second term.
_TURKISH_PREFIX = 5
_FRAGMENT = "#"  # no word starts with this
_FRAGMENT_WEIGHT = 0.5  # a word has several, which would otherwise drown a short word or a number
# Where people often type without accents, and accents seldom tell words apart.
_ACCENTS_OPTIONAL = frozenset({"ca", "el", "en", "es", "fr", "it", "nl", "pt", "ro", "tr"})
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"œ": "oe", "æ": "ae", "ı": "i"})


def terms_of(text: str, language: str, *, query: bool = False) -> list[str]:
    """The terms of the words that are not stop words, and character pairs for scripts written without spaces."""
    ignored = stop_words(language)
    terms: list[str] = []
    for word in split_words(text, language):
        pieces = [word] if word.isascii() else _UNSPACED_RUN.split(word)
        for place, piece in enumerate(pieces):
            if place % 2:
                terms += _character_pairs(piece, query)
            elif piece and piece not in ignored:
                terms += _word_terms(piece, language, query)
    return terms


def query_terms(text: str, language: str) -> dict[str, float]:
    """The terms of a query, each with its weight."""
    counts = Counter(terms_of(text, language, query=True))
    return {term: count * _FRAGMENT_WEIGHT if term[0] == _FRAGMENT else count for term, count in counts.items()}


def stems_of(words: list[str], language: str) -> list[str]:
    """The first term that `terms_of` gives each of these folded words, in a fraction of the time."""
    if language == "ar":
        words = [_ARABIC_AFFIXES.sub(r"\1", word) for word in words]
    stems = list(map(stemmer(language), words))
    if "" in stems:
        stems = [stem or word for stem, word in zip(stems, words, strict=True)]
    if language in _ACCENTS_OPTIONAL and not (joined := " ".join(stems)).isascii():
        return _unaccented(joined).split(" ")
    return stems


def _word_terms(word: str, language: str, query: bool) -> list[str]:
    if len(word) > _LONGEST_STEMMED:
        return [word]
    if language == "ar":
        word = _ARABIC_AFFIXES.sub(r"\1", word)
    stem = stemmer(language)
    terms = [stem(word) or word]
    if language in _ACCENTS_OPTIONAL and not (word + terms[0]).isascii():
        word, terms = _unaccented(word), [_unaccented(terms[0])]
        # A stemmer knows endings by their accents, so the stem of the unaccented spelling is indexed too.
        if not query and (plain := _unaccented(stem(word) or word)) not in terms:
            terms.append(plain)
    if language == "tr":
        terms.append(word[:_TURKISH_PREFIX] if word.isalpha() else word)
    if (length := _fragment_length(language)) and not any(map(str.isdigit, word)):
        terms += _fragments(word.translate(_ARABIC_LETTERS), length)
    return terms


def _fragment_length(language: str) -> int:
    """The length of the parts of a word that are indexed beside it, or 0 where its stem is enough."""
    if language in _UNINFLECTED or (language in _SNOWBALL and language not in _WEAKLY_STEMMED):
        return 0
    return 3 if language in _THREE_LETTER_ROOTS else 4


def _fragments(word: str, length: int) -> list[str]:
    """Each run of `length` characters. Runs of four count the word's ends as characters; runs of three are roots."""
    marked = f"<{word}>" if length > 3 else word
    return [_FRAGMENT + marked[start : start + length] for start in range(max(len(marked) - length, 0) + 1)]


def _character_pairs(run: str, query: bool) -> Iterator[str]:
    letters = _LETTER_WITH_MARKS.findall(run)
    if len(letters) == 1:
        yield run
    else:
        yield from map(str.__add__, letters, letters[1:])
        yield from (_EVIDENT_WORD if query else _POSSIBLE_WORD).findall(run)


def _unaccented(term: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", term)).translate(_PLAIN_LETTERS)
