"""Splits text of any script into words, spelled the same however they were typed."""

import re
import unicodedata

# Invisible marks and optional vowel signs, which must not split a word or tell two spellings apart.
_SILENT = re.compile(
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
    # Normalising takes time quadratic in the length of a run of marks.
    text = _LONG_RUN_OF_MARKS.sub(r"\g<0> ", _SIGNS.sub(" ", text))
    text = unicodedata.normalize("NFKC", text)
    if language in _DOTLESS_I:
        text = text.replace("I", "ı")
    text = text.casefold()
    for written, read in _RESPELLINGS.get(language, {}).items():
        text = text.replace(written, read)
    text = unicodedata.normalize("NFKC", _SILENT.sub("", text))
    return _LEADING_MARKS.sub("", text.translate(_WORD_CHARACTERS)).split()
