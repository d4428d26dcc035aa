"""Finds the terms that splitting a text into words loses: codes, acronyms, identifiers, and words broken in two.

They stand beside the terms of the words, in a chunk and in a query alike, so each way of writing a thing finds the
others. Stores keep them on disk, so any change here needs a new `_ANALYSIS_VERSION` in `_text`.

An acronym that is a stop word needs its capitals in the query too. Capitals in a run of four words, or in one with two
stop words, are read as prose, so "DO NOT DROP IT" holds no acronym. Commas make such a run a list.

A word is mended if extraction broke it with any of these. One that a bare space or line break has split is found only
as a typing error, and so only while no visible chunk has it whole.

- A hyphen or a soft hyphen before a line break or a space, or an en dash or a minus sign that ends a line.
- Spaces between its letters. If no wider gap parts the words, 9 to 40 letters are indexed by every run of 4 to 14.
- A space beside a ligature, a detached accent or a zero-width space.
- A line break or a space in a script that needs none.

Every chunk is searched for every form. So a pattern starts with a rare character and looks behind it, where it can:
that is several times faster than trying each word.
"""

import re
from collections.abc import Callable, Iterable
from itertools import filterfalse
from typing import NamedTuple

from tidegate._text import normalised, split_words, stems_of, stop_words, terms_of

Terms = dict[str, float]
"""Terms, each with its weight in a query. An ordinary word weighs 1."""

_CODE_WEIGHT = 4.0  # enough to outrank a chunk that has both parts of the code by chance
_COMPOUND_WEIGHT = 1.1  # long-term is hardly more than its words
_NAME_WEIGHT = 1.3  # of IT, US and C++, which are other words in small letters or without their symbols
_PARTIAL_WEIGHT = 0.5  # of the parts of an identifier, and of a word with the number beside it
_CAPITALS_WEIGHT = 0.15  # of DNA, which is the same word in small letters and counts as that too
_LONGEST_NAME = 64
_LONGEST_ACRONYM = 6
_ENOUGH_TERMS = 2_000

LETTERS = (
    "A-Za-zÀ-ÖØ-öø-\u02af\u0300-\u05bd\u05bf-\u05f2\u0620-\u065f\u066e-\u06d3\u0900-\u0963\u0970-\u0dff"
    "\u10a0-\u10ff\u1200-\u135f\u1e00-\u1fff\ufb00-\ufb06\uff21-\uff3a\uff41-\uff5a"
)
"""The letters and marks of the scripts that put spaces between words, as ranges for a pattern."""
_CAPITALS = "".join(filter(str.isupper, map(chr, [*range(0x560), *range(0x1E00, 0x1F00), *range(0xFF21, 0xFF3B)])))
_LETTER, _ALNUM, _OTHER = f"[{LETTERS}]", rf"[{LETTERS}\d]", rf"[^{LETTERS}\d]"
_UPPER, _LOWER = f"[{_CAPITALS}]", rf"[^\W\d_{_CAPITALS}]"
_HYPHENS = "\\-\u2010-\u2013\u2212"
_SPACE = "[ \xa0\u2009\u202f]"
_PUNCTUATION = re.compile(f"{_OTHER}+")


class Form(NamedTuple):
    """One way of writing: the spans of a text that may have it, and the terms of such a span in a language."""

    spans: Callable[[str], Iterable[str]]
    terms: Callable[[str, str], Terms]


def _words(text: str, language: str, weight: float = 1) -> Terms:
    return dict.fromkeys(terms_of(text, language), weight)


def _is_stop(word: str, language: str) -> bool:
    return "".join(split_words(word, language)) in stop_words(language)


# Names: TM-400, 401(k), v2.1.3, e-mail, get_shipping_label, getShippingLabel, U.S., C++ and .NET

_STRAY = "[\u200b´¨ˆ˜¸ˇ˘˚]"  # PDF extraction leaves accents beside their letters
_WITH_STRAYS = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:{_STRAY}{_LETTER}++)++")
_IGNORED = re.compile(f"{_STRAY}|[\u00ad\u2060]")
_PLAIN_WORD = re.compile(f"{_ALNUM}+")
_NAME = re.compile(rf"{_ALNUM}++(?:(?:__|::|\)\(|[{_HYPHENS}_./&(]|(?<=\d)[,:](?=\d)){_ALNUM}++)*+")
_NAMES_WITHIN = [
    re.compile(rf"\b\w++(?:(?:[{_HYPHENS}]|(?<=\d)\.(?=\d))\w++)*+"),  # in a path or a call
    re.compile(rf"\b[^\W\d]++[{_HYPHENS}]\d\w*+|\b\d++\(\w\b"),  # in TM-400-compatible and 401(k)(2)
    re.compile(r"(?<!\d)\d++(?:\.\d++)++"),  # in v2.1.3
]
# Digits stay apart, so that 2.13 is not 21.3, except in groups such as those of 1,000 and 555-0100.
_SEPARATOR = re.compile(rf"(?<!\d){_OTHER}+|{_OTHER}++(?!\d)|[,{_HYPHENS}](?=\d{{3}})")
_WITH_SYMBOLS = re.compile(
    r"(?<![a-zA-Z\d])[a-zA-Z][a-zA-Z\d]*+(?:\+\+?+|#)(?![a-zA-Z])|(?<![a-zA-Z\d.)])\.[a-zA-Z]{2,}|\.[A-Z]{2,}+(?![a-z])"
)
_OF_WORDS = re.compile(rf"(?:[^\d_{_HYPHENS}]{{2,}}+[{_HYPHENS}])++[^\d_]++|[^\d_/]++/[^\d_]{{3,}}+")
_CODES = re.compile(rf"{_LETTER}++[{_HYPHENS}]?\d++s")  # W-2s
_INITIALS = re.compile(rf"{_UPPER}(?:\.{_UPPER})+")
_CASE_CHANGE = re.compile(rf"(?<={_LOWER})(?={_UPPER})|(?<=[^\W_])(?={_UPPER}{_LOWER}{{2}})")


def name_terms(token: str, language: str) -> Terms:
    """The terms of the names in a token, which holds no white space."""
    bare = token.lstrip("(").rstrip(".,;:?!)")
    # A stemmer leaves the plural of a code as it is.
    terms = _joined(bare[:-1], language, _CODE_WEIGHT) if bare.endswith("s") and _CODES.fullmatch(bare) else {}
    if bare.isalnum() and _has_one_case(bare) and (bare.isascii() or _PLAIN_WORD.fullmatch(bare)):
        return terms
    if not token.isascii():
        terms |= _words(_IGNORED.sub("", " ".join(_WITH_STRAYS.findall(token))), language)
        token = normalised(_IGNORED.sub("", token).replace("♯", "#"))
    for name in _NAME.findall(token):
        if len(words := _PUNCTUATION.split(name)) > 1:
            terms |= _compound_terms(name, len(words), language)
        for word in filterfalse(_has_one_case, words):
            if len(word) <= _LONGEST_NAME and len(parts := _CASE_CHANGE.split(word)) > 1:
                terms |= _words(" ".join(part for part in parts if len(part) > 1), language, _PARTIAL_WEIGHT)
    return terms | dict.fromkeys(map(str.lower, _WITH_SYMBOLS.findall(token)), _NAME_WEIGHT)


def _has_one_case(word: str) -> bool:
    return word.islower() or word.isupper() or word[1:] == word[1:].lower()


def _compound_terms(name: str, words: int, language: str) -> Terms:
    within = [each for pattern in _NAMES_WITHIN for each in pattern.findall(name)] if words > 2 or "." in name else []
    terms: Terms = {}
    for each in dict.fromkeys([name, *filterfalse(str.isalnum, within)]):
        terms |= _joined(
            each, language, _CODE_WEIGHT if each == name and not _OF_WORDS.fullmatch(name) else _COMPOUND_WEIGHT
        )
    if initials := _INITIALS.match(name):
        terms[_acronym(initials[0])] = _NAME_WEIGHT
    return terms


def _joined(name: str, language: str, weight: float) -> Terms:
    """The term of `name` written as one word."""
    if len(name) > _LONGEST_NAME:
        return {}
    words = split_words(name if name.isalnum() else _SEPARATOR.sub("", name), language)
    if len(words) != 1:
        return {".".join(words): weight}
    return {} if words[0] in stop_words(language) else {stems_of(words, language)[0]: weight}


# Codes that hold a space: TM 400, Article 17, vitamin A, 401 k and 5 GB

_NUMBER = rf"{_ALNUM}*+(?:[.,]\d++)*+"
_AFTER_WORD = re.compile(
    rf"[0-9{_CAPITALS}](?<={_SPACE}.)(?<={_LETTER}..)(?:(?<=\d){_NUMBER}|(?![.'’{_HYPHENS}]?\w|[+#]))"
)
_NUMBER_AND_UNIT = re.compile(
    rf"[0-9](?<![\w.,].)\d*+(?:[.,]\d++)*+{_SPACE}(?:{_LETTER}{{1,2}}|\([a-zA-Z](?=\)))(?!{_ALNUM})"
)
_LONGEST_BEFORE_NUMBER = 16
_LONGEST_PREFIX = 3  # of a code in small letters, such as sha 256


def _words_and_numbers(text: str) -> list[str]:
    """Each number or lone capital, with the end of the token before it."""
    spans = []
    for found in _AFTER_WORD.finditer(text):
        start, end = found.span()
        earliest = max(start - _LONGEST_BEFORE_NUMBER - 2, 0)
        spans.append(text[max(text.rfind(" ", earliest, start - 1) + 1, earliest) : end])
    return spans


def _word_and_number_terms(span: str, language: str) -> Terms:
    *_, before, number = span.split()
    word = _PUNCTUATION.split(before)[-1]
    if len(word) > _LONGEST_BEFORE_NUMBER or (not word.isupper() and _is_stop(word, language)):
        return {}
    if number[0].isdigit():
        return _joined(
            word + number, language, _CODE_WEIGHT if word.isupper() or len(word) <= _LONGEST_PREFIX else _PARTIAL_WEIGHT
        )
    return {" ".join(split_words(f"{word} {number}", language)): _PARTIAL_WEIGHT}  # joined, "plan S" would be "plans"


def _number_and_unit_terms(span: str, language: str) -> Terms:
    unit = span.split()[-1]
    return {} if unit.islower() and unit in stop_words(language) else _joined(span, language, _CODE_WEIGHT)


# Acronyms: IT, US and WHO

_REST_IN_CAPITALS = rf"{_UPPER}*+s?(?!{_ALNUM}|[_+#]|[{_HYPHENS}]\d|\.{_UPPER}\b)"
_RUN_OF_CAPITALS = re.compile(
    rf"{_UPPER}(?<![{LETTERS}\d_.].){_REST_IN_CAPITALS}(?:[\s,'’\"]{{1,3}}+{_UPPER}{_REST_IN_CAPITALS})*+"
)
_GAP = re.compile(r"(?<![\s,])\s")


def _acronym_terms(run: str, language: str) -> Terms:
    """A run of words in capitals is prose if it is long or has several stop words. Commas make it a list."""
    words = [word.removesuffix("s") for word in _PUNCTUATION.split(run) if word[1:] != "s"]
    stops = [word for word in words if _is_stop(word, language)]
    gaps = len(_GAP.findall(run))
    if gaps >= 3 or (gaps and len(stops) > 1):
        return {}
    return {
        _acronym(word): _NAME_WEIGHT if word in stops or len(word) == 2 else _CAPITALS_WEIGHT
        for word in words
        if len(word) <= _LONGEST_ACRONYM and (len(word) > 1 or word not in stops)
    }


def _acronym(word: str) -> str:
    return "^" + "".join(split_words(word, "und"))


# Words that PDF extraction or OCR has broken

# OCR reads a hyphen at the end of a line as a dash or a minus sign. PDFium writes the last two characters for it.
_BREAK = r"(?:[-\u2010\u2011\u00ad¬]\s++| [-\u00ad] ?[\r\n]\s*+|[\u2013\u2212]\n\s*+|[\x02\ufffe]\s*+)"
_BREAKS = re.compile(_BREAK)
_HYPHENATED = re.compile(rf"(?<!{_ALNUM}){_ALNUM}++(?:{_BREAK}{_ALNUM}++)++")
_OPEN_HYPHEN = re.compile(r"-\s")
_RARE_HYPHENS = ("\u2013\n", "\u2212\n", *"\u2010\u2011\u00ad¬\x02\ufffe")
_AROUND_LIGATURES = re.compile(r"\b(?=((?:\w++(?:(?<=f[fil])|(?<=[ﬀ-ﬆ])|(?= [ﬀ-ﬆ]| ff?[fil] )) ){1,4}\w++))")
_OPEN_LIGATURE, _LIGATURES = re.compile("f[fil] "), "ﬀﬁﬂﬃﬄﬅﬆ"
_LETTER_SPACED = re.compile(rf"(?<![\w'’]){_LETTER}(?:{_SPACE}{{1,8}}+{_ALNUM}(?!{_ALNUM})){{2,}}+")
_SIGN_OF_LETTER_SPACING = re.compile(r" \w {1,8}\w\b")
_SPACES = re.compile(f"{_SPACE}+")
_RUN_TOGETHER = range(9, 41)  # letters of a heading that may be several words
_WORD_LENGTHS = range(4, 15)
_IDEOGRAPHS, _SYLLABLES = "\u3041-\u30ff\u3400-\u9fff", "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\uac00-\ud7af"
_PARTED_PAIR = re.compile(
    rf"(?=([{_IDEOGRAPHS}]\s{{1,8}}[{_IDEOGRAPHS}]|[{_SYLLABLES}] ?\r?\n[{_SYLLABLES}]|\b[가-힣] [가-힣]\b))"
)
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_SYLLABLES}]")


def _has_sign(text: str, pattern: re.Pattern[str], rare: Iterable[str]) -> bool:
    """Several times quicker than one pattern for both, which would not start with a fixed character."""
    return bool(pattern.search(text)) or any(map(text.__contains__, rare))


def _hyphenated(text: str) -> list[str]:
    return _HYPHENATED.findall(text) if _has_sign(text, _OPEN_HYPHEN, _RARE_HYPHENS) else []


def _hyphenated_terms(span: str, language: str) -> Terms:
    """The hyphen may be the word's own, as in well-known, but the parts are among the text's words anyway."""
    return _words(_BREAKS.sub("", span), language)


def _around_ligatures(text: str) -> list[str]:
    return _AROUND_LIGATURES.findall(text) if _has_sign(text, _OPEN_LIGATURE, _LIGATURES) else []


def _ligature_terms(span: str, language: str) -> Terms:
    """Any of the spaces may be a real one, so the first piece is joined with each number of the others."""
    pieces = span.split()
    return _words(" ".join("".join(pieces[:end]) for end in range(2, len(pieces) + 1)), language)


def _letter_spaced(text: str) -> list[str]:
    text = text.replace("\xa0", " ").replace("\u2009", " ")
    return _LETTER_SPACED.findall(text) if _SIGN_OF_LETTER_SPACING.search(text) else []


def _letter_spaced_terms(span: str, language: str) -> Terms:
    """Wider gaps part the words. Without any, a word could start and end at any letter."""
    narrowest = min(map(len, _SPACES.findall(span)))
    words = _SPACES.sub(lambda gap: " " * (len(gap[0]) > narrowest), span)
    if " " not in words and len(words) in _RUN_TOGETHER:
        cuts = [0, *range(2, len(words) - 1), len(words)]
        words += "".join(f" {words[start:end]}" for start in cuts for end in cuts if end - start in _WORD_LENGTHS)
    return _words(words, language)


def _parted_pairs(text: str) -> list[str]:
    return _PARTED_PAIR.findall(text) if not text.isascii() and _UNSPACED.search(text) else []


def _parted_pair_terms(span: str, language: str) -> Terms:
    """The pair of characters that a line break or a space has parted, in a script that needs neither."""
    return dict.fromkeys(terms_of("".join(span.split()), language)[:1], 1)


FORMS_ACROSS_TOKENS = (
    Form(_words_and_numbers, _word_and_number_terms),
    Form(_NUMBER_AND_UNIT.findall, _number_and_unit_terms),
    Form(_RUN_OF_CAPITALS.findall, _acronym_terms),
    Form(_hyphenated, _hyphenated_terms),
    Form(_around_ligatures, _ligature_terms),
    Form(_letter_spaced, _letter_spaced_terms),
    Form(_parted_pairs, _parted_pair_terms),
)


_PLAIN_PROSE = re.compile(r"(?:[A-Za-z][a-z0-9]++(?<!f[fil]|\ds)[,.?]?(?: (?:a )?|\Z))*+")  # most queries and titles


def form_terms(text: str, language: str) -> Terms:
    """The terms of every form in a query or a heading, until there are more than any real one has."""
    found: Terms = {}
    if _PLAIN_PROSE.fullmatch(text):
        return found
    for spans, terms in (Form(str.split, name_terms), *FORMS_ACROSS_TOKENS):
        for span in spans(text):
            found |= terms(span, language)
            if len(found) > _ENOUGH_TERMS:
                return found
    return found
