"""Finds the terms of a focus in a text, and scores groups of its units against them by BM25."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tidegate.tool_output._arrays import Flags, Integers, Reals, log2
from tidegate.tool_output._focus import Terms, word_terms

_SATURATION = 1.0
_LENGTH_BIAS = 0.4
_PAIR_WORDS = 3
"""How far apart two terms may stand and still count as neighbours."""
_WINDOW_SHIFTS = 3

_BLOCK = 1 << 16
_LONGEST_WORD = 2048
_WIDE_PUNCTUATION = re.compile("|".join("。、，！？：；।").encode())
_ALPHABET = b" abcdefghijklmnopqrstuvwxyz0123456789"
_BEYOND_ASCII = len(_ALPHABET)
_LETTERS = bytes(max(_ALPHABET.find(bytes([byte]).lower()), 0) for byte in range(128)) + bytes([_BEYOND_ASCII] * 128)
_UPPER, _LOWER, _JOINT = 1, 2, 3
_CASES = bytes(
    _JOINT if byte > 127 or byte == ord("_") else _UPPER if chr(byte).isupper() else _LOWER * chr(byte).isalnum()
    for byte in range(256)
)


class Matches:
    """Where the terms of a focus occur among some units. Each array has an element for each occurrence."""

    def __init__(self, terms: Terms, data: bytes, starts: Integers, stops: Integers) -> None:
        self.sizes = (stops - starts + 1).astype(np.intc)
        self.weights = np.array([*terms.weights.values(), *terms.pairs.values()])
        self.word_count = len(terms.weights)
        """The terms from this one on are pairs."""
        offsets, found = _with_pairs(terms, *_find(terms, data, _stretches(starts, stops)))
        units = np.searchsorted(starts, offsets, "right") - 1
        inside = (units >= 0) & (offsets < stops[units])
        self.offsets: Integers = offsets[inside]
        self.units: Integers = units[inside]
        self.terms: Integers = found[inside]
        self._starts = starts

    def __bool__(self) -> bool:
        return len(self.units) > 0

    def of_units(self) -> Reals:
        return self.of_groups(np.arange(len(self.sizes)))

    def of_groups(self, groups: Integers) -> Reals:
        """For each unit, the score of its group. `groups` has a number from 0 for each unit."""
        sizes = np.bincount(groups, self.sizes)
        count = np.count_nonzero(sizes)
        cells, frequency = np.unique(self.terms * len(sizes) + groups[self.units], return_counts=True)
        term, group = np.divmod(cells, len(sizes))
        rarity = log2((count + 1) / (np.bincount(term)[term] + 0.5))
        length = 1 - _LENGTH_BIAS + _LENGTH_BIAS * count / int(self.sizes.sum()) * sizes[group]
        scores = self.weights[term] * rarity * frequency / (frequency + _SATURATION * length)
        return np.bincount(group, scores, len(sizes))[groups].astype(np.float64, copy=False)

    def of_windows(self, width: int) -> Reals:
        """For each unit, the mean score of some overlapping stretches of `width` bytes that hold it."""
        total = np.zeros(len(self.sizes))
        middles = self._starts + self.sizes // 2
        for shift in range(_WINDOW_SHIFTS):
            total += self.of_groups((middles + shift * width // _WINDOW_SHIFTS) // width)
        return total / _WINDOW_SHIFTS

    def of_one_rare_word(self) -> float:
        """The score of a unit that alone holds a word of a short focus. Other scores are judged against it."""
        return float(log2(np.array((len(self.sizes) + 1) / 1.5))) / (1 + _SATURATION)

    def coverage(self) -> float:
        """How much of the focus's weight is in words that occur at all. Little, if it is about something else."""
        words = self.weights[: self.word_count]
        found = np.bincount(self.terms, minlength=len(self.weights))[: self.word_count] > 0
        return math.fsum(words[found]) / math.fsum(words)

    def best_mention(self, unit: int) -> int:
        """The offset of the most telling term in a unit, or -1."""
        own = np.flatnonzero(self.units == unit)
        worth = self.weights[self.terms[own]] / np.bincount(self.terms)[self.terms[own]]
        return int(self.offsets[own[worth.argmax()]]) if len(own) else -1


def _stretches(starts: Integers, stops: Integers) -> Iterator[tuple[int, int]]:
    """The runs of units that have little between them. Of a very large text, most is in no unit."""
    breaks = np.flatnonzero(starts[1:] - stops[:-1] > _LONGEST_WORD)
    return zip(starts[np.append(0, breaks + 1)].tolist(), stops[np.append(breaks, -1)].tolist(), strict=True)


def _find(terms: Terms, data: bytes, stretches: Iterator[tuple[int, int]]) -> Sequence[Integers]:
    """The offset, the place among all words, and the term of each occurrence."""
    numbers = {term: number for number, term in enumerate(terms.weights)}

    @lru_cache(1 << 14)
    def look_up(word: bytes) -> list[int]:
        return [numbers[term] for term in word_terms(word.decode(errors="ignore"), terms.language) if term in numbers]

    found = [np.zeros((3, 0), np.intp)]
    openings, place = _openings(terms), 0
    for start, stop in stretches if numbers else ():
        while start < stop:
            end = min(start + _BLOCK, stop)
            end = max(data.find(b" ", end, min(end + _LONGEST_WORD, stop)), end)
            block = data[start:end] if terms.is_ascii else _WIDE_PUNCTUATION.sub(b"   ", data[start:end])
            places, firsts, lasts = _likely_words(block, openings)
            own = list(map(look_up, map(block.__getitem__, map(slice, firsts.tolist(), lasts.tolist()))))
            counts = np.fromiter(map(len, own), np.intp, len(own))
            repeated = np.repeat(firsts + start, counts), np.repeat(places + place, counts)
            found.append(np.array([*repeated, np.fromiter(chain.from_iterable(own), np.intp)]))
            start, place = end, place + len(block)
    return list(np.concatenate(found, axis=1))


def _openings(terms: Terms) -> Flags:
    """For any three letters, whether a word that opens with them could have one of the terms."""
    table = np.zeros((_BEYOND_ASCII + 1,) * 3, np.bool_)
    # An accent among them says nothing, since stems may have lost it.
    table[:_BEYOND_ASCII, _BEYOND_ASCII] = table[:_BEYOND_ASCII, :, _BEYOND_ASCII] = True
    table[_BEYOND_ASCII] = not terms.is_ascii
    for term in terms.weights:
        opening = term.lstrip("#<").encode(errors="ignore")[:3]
        # A stem need not end as its words do: "cry" has the stem "cri".
        table[tuple((opening.rstrip(b"i") or opening if len(term) == 3 else opening).translate(_LETTERS))] = True
    return table


def _likely_words(block: bytes, openings: Flags) -> tuple[Integers, Integers, Integers]:
    """The place, start and stop of each word with a part that opens as a term does. Only these are stemmed."""
    padded = b" " + block + b"   "
    cases: NDArray[np.uint8] = np.frombuffer(padded.translate(_CASES), np.uint8)
    letters: NDArray[np.uint8] = np.frombuffer(padded.translate(_LETTERS), np.uint8)[1:]
    edges = np.flatnonzero((cases[1:] > 0) != (cases[:-1] > 0))
    starts, stops = edges[::2], edges[1::2]
    before, own, after = cases[:-2], cases[1:-1], cases[2:]
    changes = (own > 0) & (own != before) & ((before != _UPPER) | (own != _LOWER))
    parts = np.flatnonzero(changes | ((own == _UPPER) & (after == _LOWER)))
    likely = parts[openings[letters[parts], letters[parts + 1], letters[parts + 2]]]
    places = np.unique(np.searchsorted(starts, likely, "right") - 1)
    return places, starts[places], stops[places]


def _with_pairs(terms: Terms, offsets: Integers, places: Integers, found: Integers) -> tuple[Integers, Integers]:
    """The offsets and terms of the occurrences, followed by those of the focus's pairs."""
    if not terms.pairs:
        return offsets, found
    numbers = {term: number for number, term in enumerate(terms.weights)}
    wanted = np.array([numbers[first] * len(numbers) + numbers[second] for first, second in terms.pairs])
    order = np.argsort(wanted)
    met = found[:-1] * len(numbers) + found[1:]
    pair = order[np.searchsorted(wanted, met, sorter=order).clip(max=len(wanted) - 1)]
    hits = np.flatnonzero((wanted[pair] == met) & (np.diff(places) <= _PAIR_WORDS))
    return np.append(offsets, offsets[hits]), np.append(found, pair[hits] + len(numbers))
