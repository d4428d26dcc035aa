"""Shares the room for a history's older results among them, by the passages that each holds.

An agent comes back to a result for a failure, for what the user asked about, or for a *value*: an id, a name or a
figure that it must copy. So the room goes to the passages that hold the most of those, where no other text shows them.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import fsum, sqrt
from typing import NamedTuple

from tidegate._text import identifier_parts
from tidegate._vocabulary import FAILED_STATUSES, FAILURE_LABELS
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._focus import Focus, weigh_terms
from tidegate.tool_output._lines import encode

LEAST_SHARE_BYTES = 120
"""Less of a result says too little to be worth reading."""

_GAP_BYTES = 8
_JSON_BYTES, _JSON_GAP_BYTES = 140, 40
"""What JSON spends on keys and marks: before it shows anything, and around each passage."""
_CONTEXT = 1.2
"""A result's share is this multiple of its passages' size, which leaves room for headings and other context."""

# An identifier that occurs once is worth 1. Worths are damped by square roots, which every platform rounds alike.
_PLAIN_WORTH = 0.1
_FAMILIAR_WORTH = 1.7
_BESIDE_SHOWN_WORTH = 1.5
_FAILURE_WORTH = 6.0
_FOCUS_WORTH = 0.5
_MOST_FAILURES = 8
_MOST_COPIES = 3

_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_TOKEN = re.compile(r"\w[\w.-]{1,78}\w")
_IDENTIFIER = re.compile(r"(?=.{6}).*?(?:[\d_.]|[a-z][A-Z])")
_LETTERS = re.compile(r"[A-Za-z]{3,}")
_PASSAGE = re.compile(r"[^\n\\]{1,140}[^\s\\]{0,60}")
_JSON_PASSAGE = re.compile(r'[^\n\\"]{1,140}[^\s\\"]{0,60}')
_HOLDS_JSON = re.compile(r'.{0,2000}?\{\s*"[^"\n]{0,200}":|\s*\[\s*[\["]', re.S)
_PUNCTUATION = " \t\r,:{}[]…"
# An indented or numbered line is more likely to be source code that mentions a failure.
_FAILURE = re.compile(rf"(?!\s|\d+[\t:] ).*?(?:{b'|'.join(FAILURE_LABELS).decode()})|(?i:{'|'.join(FAILED_STATUSES)})$")


class OlderResult(NamedTuple):
    """A result that may have to shrink."""

    text: str
    """What is shown of it now, without our own words."""
    size: int
    """The share that it needs to stay as it is."""
    age: int
    """In steps, from 1."""
    failed: bool


@dataclass
class Share:
    """The room that a result gets, and the passages that won it."""

    size: int = 0
    passages: list[str] = field(default_factory=list)


class _Passage(NamedTuple):
    """A line, a part of a long one, or a string of JSON."""

    result: int
    text: str
    size: int
    values: tuple[str, ...]
    """Its values that no other text shows."""
    weight: float
    """Multiplies the worth of its values."""
    worth: float
    """Its worth apart from its values, for a failure or a match with the focus."""


def values_in(text: str) -> list[str]:
    """The ids, names and figures of a text, in order. A bare number of a few digits is too often a line's."""
    return [
        token
        for token in _TOKEN.findall(_ESCAPED_SPACE.sub(" ", text))
        if not (token.isalpha() and token.islower()) and not (len(token) < 6 and token.isdigit())
    ]


def share_out(
    older: Sequence[OlderResult], room: int, *, is_shown: Callable[[str], bool], recent: Focus
) -> list[Share]:
    """A share of `room` for each result. What no passage needs goes to the latest results.

    `is_shown` tells the values that stay in view whatever is done. `recent` is what the user and the model last said.
    """
    shares = [Share() for _ in older]
    frames = [_JSON_BYTES if _HOLDS_JSON.match(each.text) else 0 for each in older]
    for passage in _best_first(_passages(older, is_shown, recent), _worth_of_values(older, recent)):
        share = shares[passage.result]
        wanted = (share.size or frames[passage.result]) + int(_CONTEXT * passage.size)
        wanted = min(max(wanted, LEAST_SHARE_BYTES), older[passage.result].size)
        if wanted - share.size > room:
            break
        room, share.size = room - (wanted - share.size), wanted
        share.passages.append(passage.text.lstrip(_PUNCTUATION))
    for share, result in zip(reversed(shares), reversed(older), strict=True):
        if (wanted := min(share.size + room, result.size)) >= min(LEAST_SHARE_BYTES, result.size):
            room, share.size = room - (wanted - share.size), wanted
    return shares


def _best_first(passages: Iterable[_Passage], worth_of: Callable[[str], float]) -> Iterator[_Passage]:
    """By worth for each byte. A value counts only for the first passage that holds it."""
    taken: set[str] = set()

    def cost(passage: _Passage) -> float:
        values = fsum(worth_of(value) for value in passage.values if value not in taken)
        return -(passage.worth + passage.weight * values) / passage.size

    heap = [(cost(passage), -place, passage) for place, passage in enumerate(passages)]
    heapq.heapify(heap)
    while heap:
        old, place, passage = heapq.heappop(heap)
        if (new := cost(passage)) == old:
            taken.update(passage.values)
            yield passage
        elif new:
            heapq.heappush(heap, (new, place, passage))


def _passages(older: Sequence[OlderResult], is_shown: Callable[[str], bool], recent: Focus) -> Iterator[_Passage]:
    texts = [_split(each.text) for each in older]
    scores = iter(_relevance([text for own in texts for text in own], recent.turns))
    for place, (result, own) in enumerate(zip(older, texts, strict=True)):
        values = [dict.fromkeys(values_in(text)) for text in own]
        recency = 1 / sqrt(sqrt(1 + result.age))
        # Of a thousand names in a listing, each is less likely to be wanted than the one name in a short answer.
        weight = recency * 3 / sqrt(9 + sum(map(len, values)))
        gap, failures = _JSON_GAP_BYTES if _HOLDS_JSON.match(result.text) else _GAP_BYTES, 0
        for text, held in zip(own, values, strict=True):
            new, worth = tuple(value for value in held if not is_shown(value)), _FOCUS_WORTH * next(scores)
            if failures < _MOST_FAILURES and (_FAILURE.match(text) or (result.failed and not failures)):
                failures += 1
                worth += _FAILURE_WORTH / failures
            if new or worth:
                beside = _BESIDE_SHOWN_WORTH if len(new) < len(held) else 1
                yield _Passage(place, text, utf8_size(text) + gap, new, weight * beside, worth * recency)


def _split(text: str) -> list[str]:
    """Passages end at escapes, and in JSON at quotes, so that they read the same once their string is decoded."""
    pattern = _JSON_PASSAGE if _HOLDS_JSON.match(text) else _PASSAGE
    found = Counter(each.rstrip(_PUNCTUATION) for each in pattern.findall(_ESCAPED_SPACE.sub("\n", text)))
    # A cut would keep every copy of a passage, such as a key in each record, and have no room for the others.
    return [
        each
        for each, copies in found.items()
        if len(each.lstrip(_PUNCTUATION)) > 2 and (copies <= _MOST_COPIES or _FAILURE.match(each))
    ]


def _relevance(texts: list[str], turns: tuple[str, ...]) -> list[float]:
    """How well each text matches what the user asked, where one rare word gives 1. Only the best matches count."""
    import numpy as np  # Here, so that a history that never shrinks does not pay for it.

    from tidegate.tool_output._relevance import Matches

    lines, terms = list(map(encode, texts)), weigh_terms(Focus(turns), " ".join(texts[:10]))
    sizes = np.array([len(line) + 1 for line in lines], np.intp)
    ends = sizes.cumsum()
    if not (lines and terms.weights and (matches := Matches(terms, b"\n".join(lines), ends - sizes, ends - 1))):
        return [0] * len(texts)
    scores = matches.of_units() / matches.of_one_rare_word()
    best: list[float] = (scores * (scores >= scores.max() / 2)).tolist()
    return best


def _worth_of_values(older: Sequence[OlderResult], recent: Focus) -> Callable[[str], float]:
    """A value is worth more if it is spelled like an identifier, recurs, or is made of words that were just said."""
    counts = Counter(value for each in older for value in values_in(each.text))
    said = _words(recent.reply)

    @cache
    def worth(value: str) -> float:
        words = _words(value)
        familiar = 1 + _FAMILIAR_WORTH * len(words & said) / max(len(words), 1)
        return (1 if _IDENTIFIER.match(value) else _PLAIN_WORTH) * sqrt(counts[value] or 1) * familiar * familiar

    return worth


def _words(text: str) -> set[str]:
    return {part for word in set(_LETTERS.findall(text)) for part in identifier_parts(word) if len(part) > 2}
