"""Finding a phrase in a reply as a person would read it, for `required_text` and `forbidden_text`."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING

from tidegate import ConfigurationError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_QUOTES = str.maketrans("‘’“”", "''\"\"")
# Joiners, marks of direction and variation selectors.
_FORMATTING = re.compile("[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")

# NFKC would make a plain space of the one in "1 500", and one number of "30" and its footnote.
_GROUP = "\u2063"
_GROUPING_SPACE = re.compile(r"(?<=\d)[\u00a0\u2007\u2009\u202f](?=\d{3}(?!\d))")
_BEFORE_SUPERSCRIPT = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")
_LOOKALIKES = str.maketrans({_GROUP: " ", **dict.fromkeys("\u2010\u2012\u2013\u2014\u2015\u2043\u2212", "-")})

_MARKUP = re.compile(r"[*_`~\[<>\\&]")
# CommonMark leaves these in when punctuation is on one side and a letter on the other, as is usual in Chinese.
_STRAY_BOLD = re.compile(r"(?<!\d)\*\*|\*\*(?!\d)")
_BREAK = re.compile(r"</?(?:br|p|div|li|t[dhr]|su[bp])\b", re.IGNORECASE)

# A dash is a minus at the start of a word, and not in 3-5 or AB-12. Chinese and Japanese have no spaces to tell by.
_WORD_START = r"(?:(?<![^\s(\[{=:|~≈\"'$€£¥₹])|(?<=[\u3001-\u9fff])(?<!\d.)(?<!\d..))"
_NUMBER = re.compile(
    rf"(?:{_WORD_START}[-\u2010\u2013\u2212][$€£¥₹]?)?"
    r"(?:(?<![\w.)\]])\.)?"  # as in .5
    rf"\d+(?:[.,٫٬\u2044{_GROUP}]\d+|'\d{{3}}(?!\d))*"
)
_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_THOUSANDS = re.compile(r"\D*\d{1,3}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_ZERO_DECIMALS = re.compile(r"\D*\d+(?:[.,]\d{3})*([.,]00?)")
_DIGIT = re.compile(r"\d")
_NEGATIVE = re.compile(r"-\d")


class SearchedText:
    """A text and the forms in which it is searched, each worked out when first needed."""

    def __init__(self, text: str, case_sensitive: bool) -> None:
        self.text = text
        self._case_sensitive = case_sensitive

    @cached_property
    def normalized(self) -> str:
        """With one Unicode form, one style of quotes and single spaces."""
        return _normalized(self.text, self._case_sensitive)

    @cached_property
    def source(self) -> str:
        """Also without invisible characters."""
        return _visible(self.text, self._case_sensitive)

    @cached_property
    def rendered(self) -> str:
        """Also without Markdown."""
        return (
            _visible(_without_markdown(self.text), self._case_sensitive) if _MARKUP.search(self.text) else self.source
        )


class Phrase:
    """A string, a number or a compiled pattern to look for. `str` gives it as a message quotes it."""

    def __init__(self, wanted: object, case_sensitive: bool) -> None:
        self._spellings: list[Phrase] = []
        if isinstance(wanted, int | float) and not isinstance(wanted, bool):  # As a scenario file may give it.
            self._spellings = [Phrase(each, case_sensitive) for each in _other_spellings(wanted)]
            wanted = str(wanted)
        self._pattern = wanted if isinstance(wanted, re.Pattern) else None
        text = wanted if self._pattern is None else self._pattern.pattern
        if not isinstance(text, str) or not (self._pattern or _normalized(text, case_sensitive).strip()):
            raise ConfigurationError("A text to look for must be a string that is not blank, or a compiled pattern.")
        self._text = text
        self._normalized = _normalized(text, case_sensitive)
        self._visible = _visible(text, case_sensitive).translate(_LOOKALIKES)

    def __str__(self) -> str:
        return repr(self._text) if self._pattern is None else f"a match for {self._text!r}"

    def occurs_in(self, searched: SearchedText) -> bool:
        """Whether it is anywhere in the text, as written or as rendered."""
        if self._pattern is not None:
            return self._pattern.search(searched.text) is not None
        if self._normalized in searched.normalized or any(each.occurs_in(searched) for each in self._spellings):
            return True
        return bool(self._visible.strip() and (self._starts(searched.source) or self._starts(searched.rendered)))

    def occurs_whole_in(self, searched: SearchedText) -> bool:
        """`occurs_in`, at a place where it does not begin or end inside a number."""
        if self._pattern is not None or not _DIGIT.search(self._visible):
            return self.occurs_in(searched)
        rendered = self._starts(searched.rendered)
        if self._any_whole(rendered, searched.rendered) or any(
            each.occurs_whole_in(searched) for each in self._spellings
        ):
            return True
        # The source counts only for what rendering hides, such as a link's address, or "1**5**" would hold a 5.
        source = self._starts(searched.source)
        return len(source) > len(rendered) and self._any_whole(source, searched.source)

    def _starts(self, text: str) -> list[int]:
        return [found.start() for found in re.finditer(f"(?={re.escape(self._visible)})", text.translate(_LOOKALIKES))]

    def _any_whole(self, starts: list[int], text: str) -> bool:
        inside = set(_places_inside_numbers(text)) if starts else set()
        if _NEGATIVE.match(self._visible):
            starts = [start for start in starts if not text[start - 1 : start].isdecimal()]
        return any(start not in inside and start + len(self._visible) not in inside for start in starts)


def _other_spellings(number: float) -> set[str]:
    """With commas between thousands, and with no decimals or two where that is the same number: 1,500 and 19.90."""
    forms = [
        ",",
        *(f"{comma}.{places}f" for places in (0, 2) if round(number, places) == number for comma in ("", ",")),
    ]
    return {format(number, form) for form in (forms if isinstance(number, float) else forms[:1])} - {str(number)}


def _places_inside_numbers(text: str) -> Iterator[int]:
    """The offsets at which a cut would leave a different number on one side."""
    for number in _NUMBER.finditer(text):
        places = set(range(number.start() + 1, number.end()))
        is_array = "," in number[0] and text.endswith("[", 0, number.start()) and text.startswith("]", number.end())
        is_list = is_array or (number[0].count(",") > 1 and not _THOUSANDS.fullmatch(number[0]))
        if is_list or _DATE.fullmatch(number[0]):  # [7,8], 1,2,3 and 1.3.2026 are several numbers each
            separator = "," if is_list else "."
            places = {place for place in places if separator not in text[place - 1 : place + 1]}
        elif zeros := _ZERO_DECIMALS.fullmatch(number[0]):  # $5.00 is $5
            places.discard(number.start() + zeros.start(1))
        yield from places


def _normalized(text: str, case_sensitive: bool) -> str:
    text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).translate(_QUOTES)
    return re.sub(r"\s+", " ", text if case_sensitive else text.casefold())


def _visible(text: str, case_sensitive: bool) -> str:
    if not text.isascii():
        text = _BEFORE_SUPERSCRIPT.sub(" ", _GROUPING_SPACE.sub(_GROUP, _FORMATTING.sub("", text)))
    return _normalized(text, case_sensitive)


def _without_markdown(text: str) -> str:
    blocks = (token for token in _parser().parse(text) if token.content)
    return "\n".join(map(_text_of, blocks))


def _text_of(token: "Token") -> str:
    if token.children is not None:
        return "".join(map(_text_of, token.children))
    if token.type == "html_inline":
        return " " if _BREAK.match(token.content) else ""
    if token.type in ("softbreak", "hardbreak"):
        return " "
    return _STRAY_BOLD.sub("", token.content) if token.type == "text" else token.content


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Models indent prose and wrap it in tags of their own, and mean neither as a block to be left alone.
    return MarkdownIt("commonmark").enable("strikethrough").disable(["code", "html_block"])
