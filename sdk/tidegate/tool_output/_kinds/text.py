"""Documents: prose and Markdown under headings, and the tables that stand in them or alone."""

import re
from collections import Counter
from typing import ClassVar, Self

import numpy as np

from tidegate.tool_output._arrays import Integers, Reals
from tidegate.tool_output._kinds.columns import Survey, columns_of, extremes
from tidegate.tool_output._kinds.layout import Layout, Title, from_the_top, is_rankable, lines_of, nest
from tidegate.tool_output._kinds.log.signs import is_coloured, looks_like_log
from tidegate.tool_output._kinds.prose import WRAPPED_BYTES, sentences, structure
from tidegate.tool_output._kinds.ranked import Ranked
from tidegate.tool_output._kinds.scoring import Scales
from tidegate.tool_output._kinds.strays import worth_of_strays
from tidegate.tool_output._kinds.table import Table, find_tables
from tidegate.tool_output._lines import count_lines, counted
from tidegate.tool_output._output import COUNTS, Output
from tidegate.tool_output._select import LONG_LINE_BYTES

_TOP_BYTES, _TOP_LINES = 1 << 16, 40
_HEADINGS_WITHIN_BYTES = 1 << 16
_LEAST_COUNTED_ROWS = 12
_MOST_COUNTED_TABLES = 4
# How many rows from each end of a column of figures, and the worth of the first.
_EXTREMES, _NAMED_EXTREMES = (1, 0.15), (6, 0.5)

_TITLES = re.compile(rb"\n\n?(?:#{1,4} \w[^\n]{0,80}+\n(?=\n|[A-Z`|*-])|(\w[^\n]{2,80}+)\n([-=~^]{3,81}+)\n)")
_SPOKEN = re.compile(rb"[A-Z][^:]{0,40}(?<=[a-z\d ].): .*[.?!}]")
_DIGITS = b"0123456789"
_SIGNS = _DIGITS + b"/\\_=<>[]|:;@+"


class Text(Ranked):
    """Lines, or the sentences of long ones, are kept under their headings. Rows are kept under their header."""

    scales: ClassVar[Scales] = {"unit": 0.5, "paragraph": 0.5, "title": 0.25, 500: 1, 1600: 1, 5000: 0.75}
    needs_neighbours = True

    def __init__(self, output: Output, tables: list[Table] | None = None) -> None:
        super().__init__(output)
        self._tables = tables
        self._surveys: list[tuple[Table, Survey]] = []

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        if not is_rankable(data) or is_coloured(output) or data.isspace():
            return None
        # Under headings, much of a document can be tables, commands and their output.
        is_read = _has_headings(data) or _prose_share(output.sample) >= 0.4
        # Only sentences can show a part of a very long line that the focus names.
        is_read |= len(data) > LONG_LINE_BYTES * count_lines(data) and bool(output.terms.weights)
        return cls(output) if is_read and not looks_like_log(output) else None

    def lay_out(self) -> Layout:
        data = self.output.cleaned
        line_starts, line_stops = lines_of(data)
        lines = data.decode().split("\n")[: len(line_starts)]
        if self._tables is None:
            self._tables = find_tables(lines, ruled_only=True) if b"|" in data else []
        in_table, joined = np.zeros((2, len(lines)), np.bool_)
        for table in self._tables:
            in_table[table.top : table.stop] = True
            joined[table.top + 1 : table.top + table.header_lines] = joined[table.continued] = True
        headings, fences = structure(lines, in_table)
        for line, _, _, underlined in headings:
            joined[line + 1 : line + 2] |= underlined
        is_blank = np.fromiter((not line.strip(" \t") for line in lines), np.bool_, len(lines))
        del lines

        opens = np.flatnonzero(~joined & ~is_blank)
        ends = np.flatnonzero(~np.append(joined[1:], False))
        stops = line_stops[ends[ends.searchsorted(opens)]]
        starts, stops = sentences(data, line_starts[opens], stops, in_table[opens])
        unit_at = starts.searchsorted(line_starts)
        titles = [Title(int(unit_at[line]), level, text) for line, level, text, _ in headings]
        parents = nest(len(starts), ((title.unit, title.level) for title in titles))
        companions: dict[int, list[int]] = {}
        for top, bottom in unit_at[np.array(fences, np.intp).reshape(-1, 2)].tolist():
            parents[top + 1 : bottom + 1], companions[top] = top, [bottom]

        prior = self.prior(starts, stops, unit_at)
        for table in self._tables:
            rows = unit_at[table.rows]
            if table.header_lines:
                parents[rows] = unit_at[table.top]
            columns = columns_of(table.names, range(len(rows)), table.cells)
            survey = Survey(columns, len(rows))
            for column in columns:
                # A question that names a column of figures often asks for its top or its bottom.
                count, worth = _NAMED_EXTREMES if self.output.terms.mention(column.name) else _EXTREMES
                np.maximum(survey.oddness, worth * extremes(column, count), out=survey.oddness)
            prior[rows] += survey.oddness * self.odd_weight(table)
            self._surveys.append((table, survey))

        # A paragraph ends at a blank line, or with its line where lines are not wrapped.
        opens_paragraph = np.append(True, is_blank[:-1]) | (line_stops - line_starts > WRAPPED_BYTES) | in_table
        paragraphs = line_starts[opens_paragraph].searchsorted(starts, "right")
        return Layout(data, starts, stops, prior, parents, companions.get, {"paragraph": paragraphs}, titles)

    def prior(self, starts: Integers, stops: Integers, unit_at: Integers) -> Reals:
        """`unit_at` gives the first unit of each line."""
        return from_the_top(starts, stops, self.output.reach)

    def odd_weight(self, table: Table) -> float:
        """An odd row counts for less where its table is a small part of the text."""
        return min(1, len(table.rows) / 50)

    def counts(self, max_bytes: int) -> list[str]:
        surveys = [each for each in self._surveys if len(each[0].rows) >= _LEAST_COUNTED_ROWS]
        surveys = sorted(surveys, key=lambda each: -len(each[0].rows))[:_MOST_COUNTED_TABLES]
        notes = []
        for table, survey in sorted(surveys, key=lambda each: each[0].top):
            place = f" from line {table.top + 1}" * (len(self._surveys) > 1)
            lead = f"{COUNTS} of all {counted(len(table.rows), 'row')}{place}: "
            if found := survey.counts(max_bytes // len(surveys) - len(lead)):
                notes.append(lead + found)
        return notes


class Tables(Text):
    """A text that is mostly rows. Each row stands alone, and the few lines around them are kept."""

    scales: ClassVar[Scales] = {"unit": 1, 300: 0.3}
    needs_neighbours = False

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        data = output.cleaned
        top = [line.decode(errors="ignore") for line in data[:_TOP_BYTES].split(b"\n", _TOP_LINES)[:_TOP_LINES]]
        if not is_rankable(data) or not find_tables(top):
            return None
        lines = data.decode().removesuffix("\n").split("\n")
        tables = find_tables(lines)
        inside = sum(len(line) + 1 for table in tables for line in lines[table.top : table.stop])
        return cls(output, tables) if inside >= 0.75 * (sum(map(len, lines)) + len(lines)) else None

    def prior(self, starts: Integers, stops: Integers, unit_at: Integers) -> Reals:
        prior, in_row = np.zeros(len(starts)), np.zeros(len(starts), np.bool_)
        for table in self._tables or ():
            rows = unit_at[table.rows]
            prior[rows], in_row[rows] = from_the_top(starts[rows], stops[rows], self.output.reach), True
        prior[~in_row] = worth_of_strays(self.output.cleaned, starts[~in_row], stops[~in_row], self.output.reach)
        return prior

    def odd_weight(self, table: Table) -> float:
        return 1


def _has_headings(data: bytes) -> bool:
    """Several titles, marked as in Markdown or underlined to their own length."""
    headings = _TITLES.findall(data, 0, _HEADINGS_WITHIN_BYTES)
    return sum(len(title) == len(underline) for title, underline in headings) >= 3


def _prose_share(lines: list[bytes]) -> float:
    """The share of text that is words, in lines that do not all open alike as a log's do. A dialogue's may."""
    openings = [line.split()[0].translate(None, _DIGITS) for line in lines]
    counts = Counter(openings)
    prose = 0
    for line, opening in zip(lines, openings, strict=True):
        signs = len(line) - len(line.translate(None, _SIGNS))
        has_words = line.count(b" ") >= 4 or (not line.isascii() and len(line) >= 24)
        if len(line) > WRAPPED_BYTES:
            prose += len(line) * (has_words and 4 * signs < len(line))
        elif has_words and 10 * signs < len(line) and b"/" not in line:
            prose += len(line) * (counts[opening] <= 1 + len(lines) // 5 or bool(_SPOKEN.fullmatch(line)))
    return prose / max(sum(map(len, lines)), 1)
