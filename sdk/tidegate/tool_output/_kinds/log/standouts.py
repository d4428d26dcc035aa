"""The lines of a log that matter without any word for a failure: those the focus names, and those unlike the others.

Each function gives indexes of lines, the best first.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import fsum

import numpy as np

from tidegate._vocabulary import FAILURE_STEMS
from tidegate.tool_output._arrays import group_sizes
from tidegate.tool_output._focus import Clue, folded
from tidegate.tool_output._kinds.columns import Survey, columns_of
from tidegate.tool_output._kinds.layout import lines_of
from tidegate.tool_output._kinds.log.lines import LogLines
from tidegate.tool_output._relevance import Matches

_SAMPLE_LINES = 48
_LEAST_LINES = 100
_MOST_RELEVANT = 200
_LEAST_RELEVANCE = 0.15
_MOST_CLUES = 16
"""Each costs a pass over the log."""
_MOST_NAMED = 60
_NAMING_WEIGHT = 0.5
_LIKELY_WEIGHT = 0.1
_SHORT_WORD = 4
_MOST_UNLIKE = 12
_FEW_LINES = 3
_FEW_ALARMS = 4
_LEAST_FIELDS, _MOST_FIELDS = 4, 32
_LINE_BYTES = 1000

_FIELD = re.compile(r'(?:[^\s"\[]++|"[^"]*+"|\[[^\]]*+\])++')
_PLAIN_WORD = re.compile(rb"[^\d/\\_=.]{3,}+\.?")


def relevant(matches: Matches | None) -> list[int]:
    """The lines that match the focus best, the first few with the lines around them."""
    if not matches:
        return []
    scores = matches.of_units() / matches.of_one_rare_word()
    best = np.argsort(-scores, kind="stable")[:_MOST_RELEVANT]
    return _with_context(best[scores[best] >= max(scores.max() / 2, _LEAST_RELEVANCE)].tolist(), len(scores))


def named(clues: Sequence[Clue], data: bytes) -> tuple[list[int], list[int]]:
    """In a log where something failed, the lines that the focus names, and those that may only share a word with it.

    Half of all tasks share a word with a few lines of any log. So a line takes much room from the failure only if it
    has a name or most of a request, and one line is enough if the rest of the focus also fits the log.
    """
    clues = [clue for clue in clues if clue.is_name or not clue.text.startswith(FAILURE_STEMS)][:_MOST_CLUES]
    if not clues:
        return [], []
    text = folded(data, is_ascii=all(clue.text.isascii() for clue in clues))
    found = {clue: list(islice(_lines_with(clue, text), _most_lines(clue) + 1)) for clue in clues}
    present = [clue for clue in clues if found[clue]]
    # Of lines with equal weight, the one with the longest clue is the least likely to have it by chance.
    rare = sorted((clue for clue in present if len(found[clue]) <= _most_lines(clue)), key=lambda clue: -len(clue.text))
    weights = {start: _weight_in(text[start:stop], present) for clue in rare for start, stop in found[clue]}
    if not weights:
        return [], []

    starts = sorted(weights, key=weights.__getitem__, reverse=True)
    line_starts = lines_of(text)[0]
    best = line_starts.searchsorted(starts).tolist()
    if sure := sum(weight >= _NAMING_WEIGHT for weight in weights.values()):
        return _with_context(best[:sure], len(line_starts)), best[sure:]
    coverage = fsum(clue.weight for clue in present) / fsum(clue.weight for clue in clues)
    return (best[:1], best[1:]) if weights[starts[0]] * coverage >= _LIKELY_WEIGHT else ([], best)


def _most_lines(clue: Clue) -> int:
    """On more lines than this, a clue points to none of them."""
    return _MOST_NAMED if clue.is_name and clue.weight >= _NAMING_WEIGHT else _FEW_LINES


def _weight_in(line: bytes, clues: Sequence[Clue]) -> float:
    return fsum(clue.weight for clue in clues if clue.text in line and any(_lines_with(clue, line)))


def _lines_with(clue: Clue, text: bytes) -> Iterator[tuple[int, int]]:
    """The start and stop of each. A number must stand whole, and a short word must not be the end of another."""
    at = text.find(clue.text)
    while at >= 0:
        end = at + len(clue.text)
        opening, closing = text[max(at - 1, 0) : at + 1] * bool(at), text[end - 1 : end + 1] * (end < len(text))
        if not (opening.isdigit() or closing.isdigit() or (len(clue.text) <= _SHORT_WORD and opening.isalpha())):
            end = text.find(b"\n", end) + 1 or len(text)
            yield text.rfind(b"\n", 0, at) + 1, end
        at = text.find(clue.text, end)


def _with_context(best: list[int], count: int) -> list[int]:
    first = best[:_FEW_LINES]
    around = [min(max(line + step, 0), count - 1) for line in first for step in (1, 2, -1)]
    return list(dict.fromkeys([*first, *around[:3], *best, *around]))


def survey_of_fields(lines: Sequence[bytes]) -> Survey | None:
    """Lines that nearly all have as many fields, as in an access log, read as a table."""
    sample = lines[:: len(lines) // _SAMPLE_LINES + 1]
    spaces = Counter(line.partition(b'"')[0].count(b" ") for line in sample)
    if len(lines) < _LEAST_LINES or sum(count for _, count in spaces.most_common(2)) < 0.9 * len(sample):
        return None
    [(width, count)] = Counter(len(_fields(line)) for line in sample).most_common(1)
    if not _LEAST_FIELDS <= width <= _MOST_FIELDS or count < 0.9 * len(sample):
        return None
    rows: list[int] = []
    cells: list[str] = []
    shared: dict[str, str] = {}
    for index, line in enumerate(lines):
        if len(fields := _fields(line)[:width]) == width:
            rows.append(index)
            cells += map(shared.setdefault, fields, fields)
    return Survey(columns_of([f"field {place + 1}" for place in range(width)], rows, cells), len(lines))


def odd(survey: Survey | None) -> list[int]:
    if survey is None:
        return []
    lines: list[int] = np.argsort(-survey.oddness, kind="stable")[: np.count_nonzero(survey.oddness)].tolist()
    return lines


def unlike(log: LogLines, lines: Sequence[bytes], *, failed: bool) -> list[int]:
    """In a log that keeps saying the same few things, the lines that open otherwise or use other words."""
    if len(log) < _LEAST_LINES or (log.alarms & log.novel).sum() > _FEW_ALARMS:
        return []
    rare = max(_FEW_LINES, len(log) // 200)
    found = log.index[(group_sizes(log.family) <= rare) & log.novel].tolist()
    if len(found) > _MOST_UNLIKE:
        found = []
    sample = [
        set(filter(_PLAIN_WORD.fullmatch, line[:_LINE_BYTES].split()))
        for line in lines[:: len(lines) // _SAMPLE_LINES + 1]
    ]
    sampled = Counter(chain.from_iterable(sample))
    if 4 * sum(any(sampled[word] == 1 for word in words) for words in sample) <= len(sample):
        counts = Counter(chain.from_iterable(line[:_LINE_BYTES].split() for line in lines))
        words = {word for word, count in counts.items() if count <= rare and _PLAIN_WORD.fullmatch(word)}
        sizes = np.array(
            [sum(map(len, words.intersection(line[:_LINE_BYTES].split()))) for line in lines] if words else [0]
        )
        if not failed or np.count_nonzero(sizes) <= _MOST_UNLIKE:
            found += np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_UNLIKE)].tolist()
    return list(dict.fromkeys(found))


def _fields(line: bytes) -> list[str]:
    return _FIELD.findall(line[:_LINE_BYTES].decode(errors="ignore"))
