"""Shares the room for older results among them, and cuts each to an excerpt.

An agent comes back to a result for a failure, for what the task asks about, or for a *value*: an id, a name or a figure
that it must copy. So the room goes to the passages that hold the most of those, where no other text shows them.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import fsum, sqrt
from typing import NamedTuple

from tidegate._text import identifier_parts
from tidegate._vocabulary import FAILED_STATUSES, FAILURE_LABELS
from tidegate.tool_output._budget import utf8_size
from tidegate.tool_output._focus import Focus, weigh_terms
from tidegate.tool_output._lines import encode
from tidegate.tool_output._output import BRIEF_GAP
from tidegate.tool_output._process import READ_TOOL, shorten
from tidegate.tool_output._rule import Rule

LEAST_EXCERPT_BYTES = 120
"""Of the tool's own text. Less says too little to be worth reading."""

_MOST_TRIES = 4
_GAP_BYTES = 14
_CONTEXT = 1.2
"""An excerpt's size over that of its passages. The rest is for their headings, and for what its kind would keep."""

_PLAIN_WORTH = 0.1
_RECENT_WORD_WORTH = 1.7
_BESIDE_SAID_WORTH = 1.5
_FAILURE_WORTH = 6.0
_FOCUS_WORTH = 1.0
_MOST_FAILURES = 8

_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_TOKEN = re.compile(r"\w[\w.-]{1,78}\w")
_CODE_LIKE = re.compile(r"[\d_.]|[a-z][A-Z]")
_LETTERS = re.compile(r"[A-Za-z]{3,}")
_PASSAGE = re.compile(r"[^\n\\]{1,140}[^\s\\]{0,60}")
_JSON_PASSAGE = re.compile(r'[^\n\\"]{1,140}[^\s\\"]{0,60}')
_OPENS_JSON = re.compile(r'.{0,2000}?\{\s*"[^"\n]*":|\s*\[\s*[\["]', re.S)
# An indented or numbered line is more likely to be source code that mentions a failure.
_FAILURE = re.compile(
    rf"(?!\s|\d+[\t:] ).*?(?:{b'|'.join(FAILURE_LABELS).decode()})|(?i:{'|'.join(FAILED_STATUSES)})$"
)


class Older(NamedTuple):
    """A result that may have to shrink."""

    text: str
    """What is shown of it now, without our own words."""
    size: int
    """The share with which it stays as it is."""
    age: int
    """In steps, from 1."""


@dataclass
class Share:
    """The room that a result gets, and the passages that won it."""

    size: int = 0
    passages: list[str] = field(default_factory=list)


def values_in(text: str) -> list[str]:
    """The ids, names and figures of a text, in order. A bare number of a few digits is too often a line's."""
    return [
        token
        for token in _TOKEN.findall(_ESCAPED_SPACE.sub(" ", text))
        if not (token.isalpha() and token.islower()) and not (len(token) < 6 and token.isdigit())
    ]


def share_out(older: Sequence[Older], room: int, *, is_shown: Callable[[str], bool], recent: Focus) -> list[Share]:
    """A share of `room` for each result. `is_shown` tells the values that stay in view whatever is done.

    `recent` is what the user and the model last said.
    """
    shares, sizes = [Share() for _ in older], [each.size for each in older]
    for passage in _best_first(_passages(older, is_shown, recent), _worth_of_values(older, recent)):
        share = shares[passage.result]
        wanted = max(share.size + int(_CONTEXT * passage.size), LEAST_EXCERPT_BYTES)
        if (cost := min(wanted, sizes[passage.result]) - share.size) > room:
            break
        room -= cost
        share.size += cost
        share.passages.append(passage.text.lstrip(" \t,:{}[]…") or passage.text)
    for share, size in zip(reversed(shares), reversed(sizes), strict=True):
        if (wanted := min(share.size + room, size)) >= min(LEAST_EXCERPT_BYTES, size):
            room -= wanted - share.size
            share.size = wanted
    return shares


def excerpt(
    text: str, max_bytes: int, notice: str, *, keep: Sequence[str], focus: Focus, redact: Callable[[str], str] | None
) -> str | None:
    """A `salient` cut of `text` that holds `notice`, or None if that leaves no room. Its gaps have no line numbers."""
    closed, seams = _without_gaps(text)
    room = max_bytes
    for _ in range(_MOST_TRIES):
        rule = Rule(max_bytes=max(room, 1), truncation="salient", truncation_message=notice, keep=keep)
        cut = shorten(closed, rule, focus=focus, redact=redact, brief=True)
        # One of the items that JSON leaves out may itself have stood for many.
        shown = _with_gaps(_JSON_COUNT.sub(r"\1s", cut.text) if _JSON_COUNT.search(text) else cut.text, seams)
        if not cut.cut:  # It fits without its white space or colours, and so has no notice.
            room = utf8_size(cut.text) - 1
        elif (excess := utf8_size(shown) - max_bytes) > 0:
            room -= 2 * excess
        else:
            return shown if notice in shown else None
    return None


# What an earlier cut wrote

_NOTICE_CHARS = 2000
_HANDLE = rf'{READ_TOOL} (?:with handle \\?"|handle=)?([0-9a-f]{{24}})'
_CLOSING_HANDLE = re.compile(rf'{_HANDLE}[^\[\]{{}}\n]{{0,60}}(?:\]\s*|\]?"[\]}}](?s:.{{0,200}}))\Z')
_NOTICE = re.compile(rf"\n?\[(?:Cut by tidegate[^\[\]\n]*|(?:\w[^\[\]\n]{{0,60}})?{_HANDLE}[^\[\]\n]*)\]")
_NOTE = re.compile(r"^\[tidegate's .*\]$\n?|\[tidegate's counts over (?:[^\"\\\n]|\\.)*\] ?", re.M)
_EMPTIED = re.compile(r',""(?=\]\Z)|\n\{"_tidegate":""\}')
_NUMBERED_GAP = re.compile(r"\[(?:\w+ )?(?:(?:lines?|characters|part of line) [\d-]+|\d+ lines?) omitted\]")
_JSON_COUNT = re.compile(r'(?:(?<="…)|(?<=…":")|(?<=…\[))\d+ (item|key|char)s?(?= omitted)')
_SEAM_CHARS = 24
_LINE_BREAK = re.compile(r"(\n|\\n)")
_GAP_LINE = re.compile(r"(\n|\\n)(?:\[…\]\1)+")
_REPEATED_GAP = re.compile(r'(\[…\]|\{"_tidegate":"\[…\]"\})(?:(?:\n|\\n| )\1)+')


def handle_in(text: str) -> str | None:
    """The handle of the original, if `text` is the cut of one. Of several cuts in a row, none is the whole."""
    closing = _CLOSING_HANDLE.search(text[-_NOTICE_CHARS:])
    return closing[1] if closing and len(set(re.findall(_HANDLE, text))) == 1 else None


def tools_own(text: str) -> str:
    """`text` without the notice, the counts and the outline of a cut, and with gaps that have no line numbers."""
    bare, notices = _NOTICE.subn("", text)
    return _NUMBERED_GAP.sub(BRIEF_GAP, _EMPTIED.sub("", _NOTE.sub("", bare))) if notices else text


def _without_gaps(text: str) -> tuple[str, set[tuple[str, str]]]:
    """`text` without the marks between its lines, and the ends of the lines that now meet.

    A cut keeps each line under its own heading, so it can be read again as its kind once nothing interrupts it.
    """
    pieces = _GAP_LINE.split(text)
    return "".join(pieces), {_seam(above, below) for above, below in zip(pieces[::2], pieces[2::2], strict=False)}


def _with_gaps(text: str, seams: set[tuple[str, str]]) -> str:
    pieces = _LINE_BREAK.split(text) if seams else [text]
    for place in range(1, len(pieces), 2):
        if _seam(pieces[place - 1], pieces[place + 1]) in seams:
            pieces[place] += BRIEF_GAP + pieces[place]
    return _REPEATED_GAP.sub(r"\1", "".join(pieces))


def _seam(above: str, below: str) -> tuple[str, str]:
    """Only the near ends count, since the rest of a line may be cut away."""
    last, first = _LINE_BREAK.split(above[-_SEAM_CHARS:])[-1], _LINE_BREAK.split(below[:_SEAM_CHARS])[0]
    return last.rstrip("\r"), first.rstrip("\r\\")


# Choosing passages


class _Passage(NamedTuple):
    """A line, or a part of a long one, or a string of JSON."""

    result: int
    text: str
    size: int
    values: tuple[str, ...]
    """Those that are not in view anyway."""
    weight: float
    """Of its values."""
    worth: float
    """Whatever its values."""


def _passages(older: Sequence[Older], is_shown: Callable[[str], bool], recent: Focus) -> Iterable[_Passage]:
    texts = [_split(each.text) for each in older]
    for place, (result, own, relevance) in enumerate(zip(older, texts, _relevance(texts, recent), strict=True)):
        values = [dict.fromkeys(values_in(text)) for text in own]
        # Of a thousand names in a listing, each is less likely to be wanted than the one name in a short answer.
        weight = 1 / sqrt(sqrt(10 + sum(map(len, values))))
        failures = 0
        for text, held, score in zip(own, values, relevance, strict=True):
            new = tuple(value for value in held if not is_shown(value))
            worth = _FOCUS_WORTH * score
            if failures < _MOST_FAILURES and _FAILURE.match(text):
                failures += 1
                worth += _FAILURE_WORTH / failures
            if new or worth:
                own_weight = weight * (_BESIDE_SAID_WORTH if len(new) < len(held) else 1)
                fading = sqrt(1 + result.age)
                yield _Passage(place, text, utf8_size(text) + _GAP_BYTES, new, own_weight / fading, worth / fading)


def _split(text: str) -> list[str]:
    """Passages end at escapes, and in JSON at quotes, so that they read the same once their string is decoded."""
    pattern = _JSON_PASSAGE if _OPENS_JSON.match(text) else _PASSAGE
    found = (each.rstrip(" \t\r,:{}[]…") for each in pattern.findall(_ESCAPED_SPACE.sub("\n", text)))
    return [each for each in dict.fromkeys(found) if len(each.lstrip()) > 2]


def _relevance(texts: list[list[str]], recent: Focus) -> Iterable[list[float]]:
    """How well each passage of each result matches what the user asked, where one rare word gives 1."""
    import numpy as np

    from tidegate.tool_output._relevance import Matches

    lines = [encode(text) for own in texts for text in own]
    sizes = np.array([len(line) + 1 for line in lines], np.intp)
    scores = np.zeros(len(lines))
    terms = weigh_terms(Focus(recent.turns), b" ".join(lines[:10]).decode())
    if (
        lines
        and terms.weights
        and (matches := Matches(terms, b"\n".join(lines), sizes.cumsum() - sizes, sizes.cumsum() - 1))
    ):
        scores = matches.of_units() / matches.of_one_rare_word()
        scores *= scores >= scores.max() / 2
    return (own.tolist() for own in np.split(scores, np.cumsum(list(map(len, texts)))[:-1]))


def _worth_of_values(older: Sequence[Older], recent: Focus) -> Callable[[str], float]:
    """A value is worth more if it is spelled like an identifier, recurs, or is made of words that were just said."""
    counts = Counter(value for each in older for value in values_in(each.text))
    said = _words(recent.reply)

    @cache
    def worth(value: str) -> float:
        words = _words(value)
        is_identifier = len(value) >= 6 and _CODE_LIKE.search(value)
        familiar = 1 + _RECENT_WORD_WORTH * len(words & said) / max(len(words), 1)
        return (1 if is_identifier else _PLAIN_WORTH) * sqrt(sqrt(max(counts[value], 1))) * familiar * familiar

    return worth


def _words(text: str) -> set[str]:
    return {part for word in set(_LETTERS.findall(text)) for part in identifier_parts(word) if len(part) > 2}


def _best_first(passages: Iterable[_Passage], worth_of: Callable[[str], float]) -> Iterable[_Passage]:
    """By worth for each byte. A value counts only for the first passage that holds it."""
    taken: set[str] = set()

    def entry(passage: _Passage, place: int) -> tuple[float, int, _Passage]:
        values = fsum(worth_of(value) for value in passage.values if value not in taken)
        return -(passage.worth + passage.weight * values) / passage.size, -place, passage

    heap = [entry(passage, place) for place, passage in enumerate(passages)]
    heapq.heapify(heap)
    while heap:
        old, place, passage = heapq.heappop(heap)
        if (new := entry(passage, -place))[0] == old:
            taken.update(passage.values)
            yield passage
        elif new[0]:
            heapq.heappush(heap, new)
