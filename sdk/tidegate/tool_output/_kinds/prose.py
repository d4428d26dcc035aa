"""The structure of prose: its headings, marked or not, its fenced blocks and its sentences."""

import re
from collections.abc import Iterator

import numpy as np

from tidegate.tool_output._arrays import Flags, Integers
from tidegate.tool_output._kinds.log.kind import candidate_lines
from tidegate.tool_output._lines import character_start
from tidegate.tool_output._output import Output
from tidegate.tool_output._relevance import Matches

WRAPPED_BYTES = 200
"""A longer line is a paragraph that was not wrapped."""

_SHORTEST_SENTENCE = 40
_LONGEST_SENTENCE = 480
_HEADING_CHARS = 90

_FENCE = re.compile(r" {0,8}(`{3,}|~{3,})(?=[^`]*$)")
_MARKED_HEADING = re.compile(r" {0,3}(#{1,6}) +(\S.*)| ?((?:= ?){1,6})([^=]+?)(?: ?=){1,6} ?")
_UNDERLINE = re.compile(r"([-=~^*\"#])\1{2,} *")
_PLAIN_HEADING = re.compile(
    r"\f?(?:(?P<number>\d{1,2}(?:\.\d{1,2}){0,4})\.?|§ ?\d+\w?"
    r"|(?i:article|section|chapter|item|part|artikel) [\dIVX]+\w?[.:]?)"
    r" +[^\W\d_a-z][^.,;]{2,70}(?<![:!?-])"
    r"|\f?[A-ZÄÖÜÉ][A-ZÄÖÜÉ '&/-]{3,60}"
    r"|第[一二三四五六七八九十百\d]{1,5}[章节節条條][^。，]{0,30}"
)
_BARE_HEADING = re.compile(r"(?:\*\*)?[^\W\d_a-z](?:[^.,;:!?\"”。，=|\t]){2,60}(?<! )")
# A stop, an escaped LF, or the last byte of a wide stop. The engine finds one opening set of bytes quickly.
_SENTENCE_END = re.compile(
    rb"[.!?\\\x81\x82\x9f\xa4](?:(?<=[.!?])[\"')\]]{0,2}+ ++|(?<=\\)n(?!\\*n)|(?<=%b))" % "。|！|？|।".encode()
)


Heading = tuple[int, int, str, bool]
"""Its line, level and text, and whether the next line underlines it."""


def structure(lines: list[str], in_table: Flags) -> tuple[list[Heading], list[tuple[int, int]]]:
    """The headings, and the first and last line of each fenced block. Unmarked headings count if none is marked."""
    marked: list[Heading] = []
    plain: list[Heading] = []
    fences: list[tuple[int, int]] = []
    underlines: dict[str, int] = {}
    opened, fence = 0, ""
    for place, line in enumerate(lines):
        if not 0 < len(line) <= WRAPPED_BYTES or in_table[place]:
            continue
        if line[-1] in ".,;" and line[0] not in "# ":
            continue
        below = lines[place + 1] if place + 1 < len(lines) else ""
        is_underline = bool(marked) and marked[-1][0] == place - 1 and marked[-1][3]
        if ("```" in line or "~~~" in line) and (edge := _FENCE.match(line)) and not is_underline:
            if not fence:
                opened, fence = place, edge[1]
            elif line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fences.append((opened, place))
                fence = ""
        elif fence or is_underline:
            continue
        elif line.startswith("==> ") and line.endswith(" <=="):  # `head` and `tail` name each of several files.
            marked.append((place, 0, line[4:-4], False))
        elif line[0] in "#= " and (heading := _MARKED_HEADING.fullmatch(line)):
            level = len(heading[1] or heading[3].replace(" ", ""))
            marked.append((place, level, (heading[2] or heading[4]).strip(), False))
        elif _UNDERLINE.fullmatch(below) and line[0].isalnum() and not (place and lines[place - 1][:1].isalnum()):
            marked.append((place, underlines.setdefault(below[0], len(underlines) + 1), line.strip(), True))
        elif not marked and len(line) <= _HEADING_CHARS and not line[0].islower():
            plain += _plain_heading(place, line, lines[place - 1] if place else "", below)
    return marked or plain, fences


def _plain_heading(place: int, line: str, above: str, below: str) -> Iterator[Heading]:
    """Text from a PDF has lost its type sizes. A heading there is numbered, in capitals, or short and by itself."""
    if heading := _PLAIN_HEADING.fullmatch(line.rstrip()):
        yield place, 1 + (heading["number"] or "").count("."), line.strip(), False
        return
    stands_alone = all(not other.strip() or len(other) > WRAPPED_BYTES for other in (above, below))
    if stands_alone and _BARE_HEADING.fullmatch(line):
        yield place, 9, line, False


def sentences(data: bytes, starts: Integers, stops: Integers, whole: Flags) -> tuple[Integers, Integers]:
    """The units, with each long one split into sentences unless it must stay `whole`."""
    breaks: list[int] = []
    long = (stops - starts > WRAPPED_BYTES) & ~whole
    for start, stop in zip(starts[long].tolist(), stops[long].tolist(), strict=True):
        for end in [*map(re.Match.end, _SENTENCE_END.finditer(data, start, stop)), stop]:
            while end - start > _LONGEST_SENTENCE:
                middle = start + _LONGEST_SENTENCE // 2
                start = data.find(b" ", middle, middle + _SHORTEST_SENTENCE) + 1 or character_start(data, middle)
                breaks.append(start)
            if end - start >= _SHORTEST_SENTENCE and stop - end >= _SHORTEST_SENTENCE // 2:
                breaks.append(start := end)
    inner = np.array(breaks, np.intp)
    spaced = np.frombuffer(data, np.uint8)[inner - 1] == ord(" ")
    return np.sort(np.append(starts, inner)), np.sort(np.append(stops, inner - spaced))


def best_passages(output: Output, count: int) -> list[tuple[int, int]]:
    """The characters of the lines or sentences that match the focus best, the best first."""
    if not output.text or not output.terms.weights:
        return []
    data = output.data
    lines = candidate_lines(data, output)
    starts, stops = sentences(data, lines.starts, lines.stops, np.zeros(len(lines.starts), np.bool_))
    scores = Matches(output.terms, data, starts, stops).of_units()
    best = np.argsort(-scores, kind="stable")[: min(count, np.count_nonzero(scores))]
    return [(len(data[: starts[index]].decode()), len(data[: stops[index]].decode())) for index in best]
