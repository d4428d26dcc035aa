"""The lines of a log that matter without any word for a failure: those the focus names, and those unlike the others.

Each function gives indexes of lines, the best first.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from tidegate.tool_output._arrays import group_sizes
from tidegate.tool_output._clues import NamedLines
from tidegate.tool_output._kinds.columns import Survey, columns_of
from tidegate.tool_output._kinds.log.lines import LogLines
from tidegate.tool_output._relevance import Matches

_SAMPLE_LINES = 48
_LEAST_LINES = 100
_MOST_RELEVANT = 200
_LEAST_RELEVANCE = 0.15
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


def named(found: NamedLines, count: int) -> Sequence[int]:
    """Of `count` lines, those that the focus's clues name. They bring the lines around them if that is sure."""
    return _with_context(found.lines, count) if found.is_sure else found.lines


def _with_context(best: Sequence[int], count: int) -> list[int]:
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
