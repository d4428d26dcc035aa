"""Reduces a focus to a few literal clues, and finds the lines of a failed log that they name.

Searching for clues costs far less than matching every term, and an irrelevant task seldom has one that is found.

A *request* is a short text of the focus, or the first sentence, the last or a question of a long one. A *name* is an
identifier, an id, a file, a time, a URL, or a word with a number: "shard 7" finds `shard=7`, `shard-07` and `shard #7`.
Case, `_` and `-` are ignored. Short words count less, so "Fix the build" names nothing, and words for failure are not
searched for.

A line is a sure match if it has a request's name that is on few lines, or a rare word and half of a request's words in
all. It then brings the lines around it. Other matches are hints, which get very little of the room.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import fsum
from types import MappingProxyType
from typing import NamedTuple

from tidegate._text import split_words, terms_of
from tidegate._vocabulary import FAILURE_LABELS, FAILURE_STEMS
from tidegate.tool_output._focus import (
    ADDRESS,
    BACKGROUND_WEIGHT,
    REQUEST_CHARS,
    Focus,
    language_and_ignored,
    requests_in,
    weighted_texts,
)
from tidegate.tool_output._lines import TO_LOWER, character_start, count_lines, encode

_MOST_CLUES = 16
"""Each costs a pass over the log."""
_LEAST_CLUE_BYTES = 3
_LEAST_NAME_CHARS = 5
_SHORT_WORD = 4
_MOST_LINES_OF_A_NAME = 60
_MOST_LINES_OF_A_WORD = 3
_NAMING_WEIGHT = 0.5
_LIKELY_WEIGHT = 0.1

_TOKEN = re.compile(r"[0-9A-Za-z_]++(?:[.-][0-9A-Za-z_]++)*+")
_NAME_SIGN = re.compile(r"\d|[^\W_][._-]++[^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
_TIME = re.compile(r"(?<![0-9:])[0-9]{1,2}(?::[0-9]{2}){1,2}(?![0-9])")
_LABEL = re.compile(r"(?<![\w.-])([^\W\d_]{2,}+)[ #№=:_-]{1,3}+([0-9]++)(?![.,:-]?\w)")
_BEFORE_NUMBER = r"""(?:[ \t#=:/(\["']|№){0,4}+0*""".encode()
_FAILURE_WORD = re.compile(f"(?:{b'|'.join(FAILURE_STEMS).decode()})(?:s|k?ed|k?ing|ures?)?")


class Clue(NamedTuple):
    """A name, or the stem of a word, as `_folded` writes it."""

    text: bytes
    weight: float
    """How much of a request it is, up to 1. A name is a whole request, and the words of one share it."""
    is_name: bool
    is_label: bool = False
    """Whether it is a word and a number, as in "shard 7", which a log may join in many ways."""


class NamedLines(NamedTuple):
    """Indexes of the lines that have a clue, the best first."""

    lines: Sequence[int] = ()
    is_sure: bool = False
    """Whether `lines` have a name or half of a request. Otherwise there is at most one, which is only likely."""
    hints: Sequence[int] = ()
    """Lines that share a word with the focus, perhaps by chance."""
    clues: Mapping[int, Clue] = MappingProxyType({})
    """The weightiest clue in each of `lines`."""

    def mention(self, index: int, line: bytes) -> int:
        """The offset of the clue in `line`, or -1. A clue that is only likely gives way to a failure in the line."""
        clue = self.clues.get(index)
        if clue is None or (not self.is_sure and any(label in line for label in FAILURE_LABELS)):
            return -1
        is_ascii = all(each.text.isascii() for each in self.clues.values())
        at = _find(clue, _folded(line, is_ascii=is_ascii))
        return _offset_before_folding(line, at, is_ascii=is_ascii) if at >= 0 else -1


# The clues of a focus


def find_clues(focus: Focus, sample: str) -> list[Clue]:
    """The weightiest of the names anywhere in a focus and the words of its requests, the weightiest first."""
    if not (sources := weighted_texts(focus)):
        return []
    language, ignored = language_and_ignored([text for text, _ in sources], sample)
    clues: list[Clue] = []
    for text, weight in sources:
        is_long = len(text) > REQUEST_CHARS
        for request in requests_in(text) if is_long else [text]:
            words = ADDRESS.sub(" ", request)
            clues += (Clue(label, weight, is_name=True, is_label=True) for label in _labels_in(words, ignored))
            names = [*_addresses_in(request), *_names_in(words), *map(str.encode, _TIME.findall(words))]
            clues += (Clue(name, weight, is_name=True) for name in names)
            stems = _stems_in(words, language, ignored)
            # The failure is kept anyway, and its words would only point to more of it.
            telling = (stem for stem, word in stems.items() if not _FAILURE_WORD.fullmatch(word))
            clues += (Clue(stem, weight * _rarity(stem) / (len(stems) + is_long), is_name=False) for stem in telling)
        # The parts of an address count little, since its host is in many logs that have nothing to do with it.
        background = text if is_long else " ".join(ADDRESS.findall(text))
        clues += (Clue(name, weight * BACKGROUND_WEIGHT, is_name=True) for name in _names_in(background))
    # A longer text is less likely to be found by chance.
    clues.sort(key=lambda clue: (-clue.weight, -len(clue.text)))
    best: dict[bytes, Clue] = {}
    for clue in clues:
        if len(clue.text) >= _LEAST_CLUE_BYTES:
            best.setdefault(clue.text, clue)
    return list(best.values())[:_MOST_CLUES]


def _rarity(stem: bytes) -> float:
    """Up to 1. Short words, such as "fix" and "run", are in every task and every log."""
    return min((len(stem) - 2) / 4, 1) if stem.isalpha() else 1


def _labels_in(text: str, ignored: frozenset[str]) -> list[bytes]:
    """Each word with the number after it. The number alone could be anywhere."""
    labels = (word + number for word, number in _LABEL.findall(text) if word.lower() not in ignored)
    return [_folded(encode(label), is_ascii=False) for label in labels]


def _addresses_in(text: str) -> list[bytes]:
    """Each without its scheme, and without the punctuation of the sentence around it."""
    addresses = (address.partition("://")[2].rstrip("/.,;:!)]>'\"`*") for address in ADDRESS.findall(text))
    return [_folded(encode(address), is_ascii=False) for address in addresses]


def _names_in(text: str) -> list[bytes]:
    """Identifiers, ids, hosts and file names. A year or a short version number could be anything's."""
    # Most words are plain, and these tests are far quicker than the patterns.
    chunks = [
        chunk for chunk in dict.fromkeys(text.split()) if len(chunk) >= _LEAST_NAME_CHARS and not _is_plain(chunk)
    ]
    tokens = [token for token in dict.fromkeys(_TOKEN.findall(" ".join(chunks))) if not _is_plain(token)]
    tokens += (part for token in tokens.copy() if "." in token for part in token.split("."))
    return [_folded(token.encode()) for token in tokens if len(token) >= _LEAST_NAME_CHARS and _NAME_SIGN.search(token)]


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.islower()


def _stems_in(text: str, language: str, ignored: frozenset[str]) -> dict[bytes, str]:
    """The part of each word that its other forms share, with the word."""
    stems = {token: token for token in _TOKEN.findall(text) if not token.isalpha()}
    for word in split_words(_TOKEN.sub(lambda token: token[0] if token[0].isalpha() else "", text), language):
        if word not in ignored:
            terms = terms_of(word, language, query=True)
            # A stem need not be spelled as its word is: "retry" has the stem "retri", and accents may go.
            shared = [term for term in terms if term in word] or [word[: len(term) - 1] for term in terms[:1]]
            stems.update(dict.fromkeys(shared, word))
    return {_folded(stem.encode(errors="ignore")): word for stem, word in stems.items()}


# The lines that they name


def named_lines(clues: Sequence[Clue], data: bytes) -> NamedLines:
    """The lines that the focus names, and those that may only share a word with it.

    Half of all tasks share a word with a few lines of any log. So a line takes much room from the failure only if it
    has a name or most of a request, and one line is enough if the rest of the focus also fits the log.
    """
    if not clues:
        return NamedLines()
    text = _folded(data, is_ascii=all(clue.text.isascii() for clue in clues))
    found = {clue: list(islice(_lines_with(clue, text), _most_lines(clue) + 1)) for clue in clues}
    present = [clue for clue in clues if found[clue]]
    rare = [clue for clue in present if len(found[clue]) <= _most_lines(clue)]
    # Of lines with equal weight, the one with the longest clue is the least likely to have it by chance.
    spans = dict(span for clue in sorted(rare, key=lambda clue: -len(clue.text)) for span in found[clue])
    if not spans:
        return NamedLines()

    indexes = _line_indexes(text, spans)
    weights = {indexes[start]: _weight_in(text[start:stop], present) for start, stop in spans.items()}
    best = sorted(weights, key=weights.__getitem__, reverse=True)
    sure = sum(weight >= _NAMING_WEIGHT for weight in weights.values())
    coverage = fsum(clue.weight for clue in present) / fsum(clue.weight for clue in clues)
    count = sure or (1 if weights[best[0]] * coverage >= _LIKELY_WEIGHT else 0)
    weightiest = {indexes[start]: clue for clue in reversed(rare) for start, _ in found[clue]}
    return NamedLines(best[:count], sure > 0, best[count:], {line: weightiest[line] for line in best[:count]})


def _most_lines(clue: Clue) -> int:
    """On more lines than this, a clue points to none of them."""
    return _MOST_LINES_OF_A_NAME if clue.is_name and clue.weight >= _NAMING_WEIGHT else _MOST_LINES_OF_A_WORD


def _weight_in(line: bytes, clues: Sequence[Clue]) -> float:
    return fsum(clue.weight for clue in clues if _find(clue, line) >= 0)


def _line_indexes(text: bytes, starts: Iterable[int]) -> dict[int, int]:
    indexes = {}
    index = counted = 0
    for start in sorted(starts):
        index += count_lines(text[counted:start])
        indexes[start], counted = index, start
    return indexes


def _lines_with(clue: Clue, text: bytes) -> Iterator[tuple[int, int]]:
    """The start and stop of each."""
    stop = 0
    while (at := _find(clue, text, stop)) >= 0:
        stop = text.find(b"\n", at) + 1 or len(text)
        yield text.rfind(b"\n", 0, at) + 1, stop


def _find(clue: Clue, text: bytes, offset: int = 0) -> int:
    """Where the clue is next, or -1. A number must stand whole, and a short word must not be the end of another."""
    for start, stop in _occurrences(clue, text, offset):
        opens_in_number = start > 0 and text[start - 1 : start + 1].isdigit()
        opens_in_word = start > 0 and text[start - 1 : start + 1].isalpha()
        closes_in_number = stop < len(text) and text[stop - 1 : stop + 1].isdigit()
        if not (opens_in_number or closes_in_number or (opens_in_word and len(clue.text) <= _SHORT_WORD)):
            return start
    return -1


def _occurrences(clue: Clue, text: bytes, offset: int) -> Iterator[tuple[int, int]]:
    if not clue.is_label:
        while (start := text.find(clue.text, offset)) >= 0:
            offset = start + len(clue.text)
            yield start, offset
        return
    word = clue.text.rstrip(b"0123456789")
    # Most logs lack the word, and then no pattern is compiled.
    if (start := text.find(word, offset)) >= 0:
        pattern = re.compile(re.escape(word) + _BEFORE_NUMBER + (clue.text[len(word) :].lstrip(b"0") or b"0"))
        yield from (match.span() for match in pattern.finditer(text, start))


# Folding


def _folded(data: bytes, *, is_ascii: bool = True) -> bytes:
    """`data` in lower case and without what joins an identifier's parts. `is_ascii` leaves other letters alone."""
    return (data if is_ascii else data.decode().casefold().encode()).translate(TO_LOWER, b"_-")


def _offset_before_folding(line: bytes, at: int, *, is_ascii: bool) -> int:
    """The offset in `line`, to within a few characters, of what folding moves to `at`. It is found by halving."""
    start, size = 0, len(line)
    while size > 1:
        size = (size + 1) // 2
        part = line[start : character_start(line, start + size)]
        if (length := len(_folded(part, is_ascii=is_ascii))) <= at:
            start, at = start + len(part), at - length
    return start
