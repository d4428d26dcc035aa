"""Language tags, and the stemmer and stop list that each one selects."""

import re
import threading
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files

import Stemmer

from tidegate._errors import ConfigurationError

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
# Their stemmers leave many forms of a word apart. The last four have one only from PyStemmer 3.1, and their
# fragments still match when a process and an index disagree about that.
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


def fragment_length(language: str) -> int:
    """The length of the parts of a word that are indexed beside it, or 0 where its stem is enough."""
    if language in _UNINFLECTED or (language in _SNOWBALL and language not in _WEAKLY_STEMMED):
        return 0
    return 3 if language in _THREE_LETTER_ROOTS else 4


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
def stop_lists() -> dict[str, str]:
    """Each language's function words, in their ordinary spelling and separated by spaces."""
    return tomllib.loads(files(__package__).joinpath("stop_words.toml").read_text(encoding="utf-8"))


@cache
def _algorithms() -> dict[str, str]:
    installed = Stemmer.algorithms()
    return {language: name for language, names in _SNOWBALL.items() if (name := names.split()[0]) in installed}
