"""What the focus and a rule's `keep` add to the worth of a layout's units."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from tidegate.tool_output._arrays import Flags, Integers, Reals
from tidegate.tool_output._focus import Terms
from tidegate.tool_output._kinds.layout import Layout, lines_of
from tidegate.tool_output._lines import encode
from tidegate.tool_output._relevance import Matches
from tidegate.tool_output._select import Units

KEPT = 100.0
"""The worth of what the rule says to keep."""

Scales = Mapping[str | int, float]
"""How much it counts that the focus is found in the "unit" itself, in its "title" or "outer titles", in a block that
the layout names, or within so many bytes. tests/benchmarks/fit_scales.py cross-validates them."""

_SMALL_BLOCK_SHARE = 0.12
_BEST_BLOCK_SHARE = 0.65
_AMPLE_COVERAGE = 0.5
_DOUBT = 0.4
_HOLE_UNITS = 4
_HOLE_BYTES = 200


def relevance(layout: Layout, terms: Terms, matches: Matches, scales: Scales) -> Reals:
    """Each unit's relevance. The best has 1, or less if the focus matches nothing well."""
    total = np.zeros(len(layout.starts))
    if not matches:
        return total
    strength = 0.0
    for scale, weight in scales.items():
        scores = _scores_at(layout, terms, matches, scale)
        strength = max(strength, scores.max() / matches.of_one_rare_word())
        scores *= weight / max(scores.max(), 1e-9)
        total += scores
        del scores
    total *= layout.emphasis
    # In doubt, only the best matches count, and what the kind itself would show gets the rest of the room.
    trust = min(strength, 1) * min(matches.coverage() / _AMPLE_COVERAGE, 1)
    total *= math.sqrt(trust) / max(total.max(), 1e-9)
    total -= (1 - trust) * _DOUBT
    return total.clip(0, out=total)


def _scores_at(layout: Layout, terms: Terms, matches: Matches, scale: str | int) -> Reals:
    if isinstance(scale, int):
        return matches.of_windows(scale)
    if scale in ("title", "outer titles"):
        return _scores_of_titles(layout, terms, outer=scale != "title")
    return matches.of_units() if scale == "unit" else matches.of_groups(layout.blocks[scale])


def _scores_of_titles(layout: Layout, terms: Terms, *, outer: bool) -> Reals:
    """For each unit, the score of the title that it lies under, or the best of the titles above that one."""
    if not layout.titles or layout.parents is None:
        return np.zeros(len(layout.starts))
    text = encode("".join(title.text + "\n" for title in layout.titles))
    units = [title.unit for title in layout.titles]
    own, above = np.zeros((2, len(layout.starts) + 1))
    own[units] = Matches(terms, text, *lines_of(text)).of_units()
    for unit, parent in zip(units, layout.parents[units].tolist(), strict=True):
        above[unit] = max(own[parent], above[parent]) if parent >= 0 else own[unit]
    nearest = layout.parents.copy()
    nearest[units] = units
    return (above if outer else own)[nearest]


def smoothed(worth: Reals, layout: Layout, reach: int) -> Reals:
    """`worth` evened out, so that what is kept reads on.

    A small block goes whole, and so does the best if it fits. A few units between two good ones go with them.
    """
    if "whole" in layout.blocks:
        blocks = layout.blocks["whole"]
        best = np.zeros(blocks.max() + 1)
        np.maximum.at(best, blocks, worth)
        sizes = np.bincount(blocks, layout.stops - layout.starts + 1)
        is_whole = (sizes <= reach * _SMALL_BLOCK_SHARE) | (
            (best == best[1:].max(initial=0)) & (sizes <= reach * _BEST_BLOCK_SHARE)
        )
        worth = np.where(is_whole[blocks] & (blocks > 0), best[blocks], worth)
    filled = worth.copy()
    for width in range(1, _HOLE_UNITS + 1):
        is_small = layout.starts[width + 1 :] - layout.stops[: -width - 1] <= _HOLE_BYTES
        edges = np.minimum(worth[: -width - 1], worth[width + 1 :]) * is_small
        for place in range(1, width + 1):
            inside = filled[place : place + len(edges)]
            np.maximum(inside, edges, out=inside)
    return filled


def units_to_keep(keep: Sequence[str | re.Pattern[str]], data: bytes, starts: Integers, stops: Integers) -> Flags:
    """The units that hold one of a rule's `keep`, or a part of it."""
    spans = np.fromiter(chain.from_iterable(mentions(keep, data)), np.intp)
    edges = np.bincount(stops.searchsorted(spans[::2], "right"), minlength=len(starts) + 1)
    edges -= np.bincount(starts.searchsorted(spans[1::2]), minlength=len(edges))
    flags: Flags = np.cumsum(edges[:-1]) > 0
    return flags


def mentions(keep: Sequence[str | re.Pattern[str]], data: bytes) -> Iterator[tuple[int, int]]:
    """The bytes that each match covers. `^` and `$` match at each line, and a CRLF is two LFs unless a CR is sought."""
    for each in keep:
        yield from _text_mentions(each, data) if isinstance(each, str) else _pattern_mentions(each, data.decode())


def _text_mentions(text: str, data: bytes) -> Iterator[tuple[int, int]]:
    wanted = text.encode(errors="surrogatepass")
    searched = data.replace(b"\r\n", b"\n\n") if "\n" in text and "\r" not in text else data
    stop = 0
    while (start := searched.find(wanted, stop)) >= 0:
        stop = start + len(wanted)
        yield start, stop


def _pattern_mentions(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    searched = text if "\r" in pattern.pattern or r"\r" in pattern.pattern else text.replace("\r\n", "\n\n")
    offset = done = 0
    for match in filter(lambda match: match[0], re.finditer(pattern.pattern, searched, pattern.flags | re.M)):
        offset += len(text[done : match.start()].encode())
        done = match.start()
        yield offset, offset + len(match[0].encode())


def best_mention(units: Units, index: int, matches: Matches | None, keep: Sequence[str | re.Pattern[str]]) -> int:
    """The offset within a unit of what it was chosen for. Negative if there is no such thing."""
    for start, _ in mentions(keep, units.text(index)):
        return start
    return matches.best_mention(index) - units.starts[index] if matches else -1
