"""Says which words of a query may be typing errors, and what each may have been meant as.

Words of 5 to 24 letters are corrected, in any script that puts spaces between words, unless they are one slip away from
a stop word. A word of five keeps its first letter, unless that is swapped or extra.

The index holds only hashes, so it cannot be asked for similar words. Spellings are made from the word and its language
alone, and then looked up. Nothing that is stored, hidden or not, affects which are tried.
"""

import re
import unicodedata
from functools import lru_cache
from operator import itemgetter
from string import ascii_lowercase

from tidegate._text import split_words, stems_of, stop_words
from tidegate.knowledge._store.forms import LETTERS

_LENGTHS = range(5, 25)  # a shorter word is one slip away from too many others
_SHORTEST_HALF = 3
_SHORTEST_STEM = 4  # many spellings that are no word have a shorter one: wales is a slip away from wayes
_PLAIN_WORD = re.compile(f"[{LETTERS}]+")
_CODE = re.compile(r"[\d_@/\\]|\w\.\w")

# How likely each kind of slip is to give one particular spelling.
_LIKELY, _UNLIKELY, _RARE = 1.0, 0.1, 0.02

# Letters beyond a to z, where a language's stems keep them.
_LATIN = {
    "az": "çəğıöşü",
    "cs": "áčďéěíňóřšťúůýž",
    "da": "æøå",
    "de": "äöü",
    "eo": "ĉĝĥĵŝŭ",
    "et": "äõöüšž",
    "eu": "ñ",
    "fi": "äöå",
    "ga": "áéíóú",
    "hu": "áéíóöőúüű",
    "is": "áðéíóúýþæö",
    "lt": "ąčęėįšųūž",
    "lv": "āčēģīķļņšūž",
    "no": "æøå",
    "pl": "ąćęłńóśźż",
    "sk": "áäčďéíĺľňóôŕšťúýž",
    "sl": "čšž",
    "sq": "çë",
    "sr": "čćđšž",
    "sv": "åäö",
    "tr": "çğıöşü",
}
_OTHER_SCRIPTS = (
    "абвгдежзийклмнопрстуфхцчшщъыьэюяёіїєґўђјљњћџ",
    "αβγδεζηθικλμνξοπρστυφχψω",
    "ءآأؤإئابةتثجحخدذرزسشصضطظعغفقكلمنهوىيپچژکگی",
)


def correctable_words(query: str, language: str) -> list[str]:
    """The query's distinct words in order, except short ones, numbers, codes, acronyms and identifiers."""
    shouted = query.isupper()
    tokens = [token for token in query.split() if token.isalpha() or not _CODE.search(token)]
    plain = [word for word in re.split(r"[ -]", " ".join(tokens)) if shouted or not _has_inner_capital(word)]
    words = dict.fromkeys(split_words(" ".join(plain), language))
    return [word for word in words if len(word) in _LENGTHS and _PLAIN_WORD.fullmatch(word)]


def _has_inner_capital(word: str) -> bool:
    rest = word.lstrip("(\"'“‘«¿¡")[1:]
    return rest != rest.lower()


def near_stems(word: str, language: str) -> dict[str, float] | None:
    """The stems that `word` may be a slip for, each with how likely that slip is. None if a stop word is among them."""
    spellings = _near_spellings(word, language)
    if not stop_words(language).isdisjoint(spellings):
        return None
    stems = zip(stems_of(list(spellings), language), spellings.values(), strict=True)
    return {
        stem: odds for stem, odds in sorted(stems, key=itemgetter(1)) if len(stem) >= _SHORTEST_STEM or odds == _LIKELY
    }


def _near_spellings(word: str, language: str) -> dict[str, float]:
    """Each spelling that one slip would turn into `word`, with how likely that slip is.

    A slip swaps two neighbours, or drops, adds or changes a letter. The first letter is seldom the one, and in the
    shortest words another is just another word, as in cater and water.
    """
    letters = _alphabet(word[len(word) // 2], language)
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    changed = [head + letter + tail[1:] for head, tail in cuts[1:-1] for letter in letters]
    added = [head + tail[1:] for head, tail in cuts[:-1]]
    # Under "und" words match whole, so a longer ending is another word.
    dropped = [head + letter + tail for head, tail in cuts[1:] if tail or language != "und" for letter in letters]
    swapped = [head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]]
    first = [letter + rest for rest in (word, word[1:]) for letter in letters] if len(word) > _LENGTHS[0] else []
    spellings = dict.fromkeys(first, _RARE)
    spellings.update(dict.fromkeys(changed + added, _UNLIKELY))
    spellings.update(dict.fromkeys(dropped + swapped, _LIKELY))
    spellings.pop(word, None)
    return spellings


def halves(word: str, language: str) -> list[list[str]]:
    """The stems of each way to read `word` as two, for a space that the query lacks or the text has gained."""
    pairs = ([word[:at], word[at:]] for at in range(_SHORTEST_HALF, len(word) - _SHORTEST_HALF + 1))
    return [stems_of(pair, language) for pair in pairs if stop_words(language).isdisjoint(pair)]


@lru_cache(maxsize=1_024)
def _alphabet(letter: str, language: str) -> str:
    """The letters of the script that `letter` is in."""
    if unicodedata.name(letter, "").startswith("LATIN"):
        return ascii_lowercase + _LATIN.get(language, "")
    for letters in _OTHER_SCRIPTS:
        if letter in letters:
            return letters
    script = unicodedata.name(letter, "?").split()[0]
    nearby = map(chr, range(max(ord(letter) - 0x60, 0), ord(letter) + 0x60))
    same_script = (each for each in nearby if unicodedata.name(each, "").startswith(script))
    return "".join(each for each in same_script if unicodedata.category(each) in ("Ll", "Lo", "Mn", "Mc"))
