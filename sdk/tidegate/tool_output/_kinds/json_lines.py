"""JSON Lines, cut so that every line still parses."""

from typing import Any, Self

import numpy as np

from tidegate.projection._fit import FitHints, fit_value
from tidegate.tool_output._arrays import Integers
from tidegate.tool_output._kinds.json import MIN_JSON_BYTES, Structured, has_bare_nan, note, quoted_nan, read_json
from tidegate.tool_output._kinds.log.kind import Candidates, Log, Ranking, from_both_ends
from tidegate.tool_output._kinds.log.ranking import has_trouble, rank_lines, read_lines
from tidegate.tool_output._kinds.log.standouts import relevant
from tidegate.tool_output._kinds.values import Values
from tidegate.tool_output._lines import excerpt
from tidegate.tool_output._output import Output
from tidegate.tool_output._relevance import Matches
from tidegate.tool_output._select import Rendering

_SAMPLE_LINES = 10


class JsonLines(Structured, Log):
    """Records are chosen like the lines of a log and the items of an array. Marks and the notice are records too."""

    standout_share = 0.7
    standout_share_beside_failure = 0.4

    _values: Values | None = None
    _records: list[Any]
    _firsts: Integers
    """The node of each record."""

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        """Most of some evenly spaced lines must be objects or arrays. Tools let a stray line in at times."""
        data = output.cleaned
        starts = {data.rfind(b"\n", 0, len(data) * step // _SAMPLE_LINES) + 1 for step in range(_SAMPLE_LINES)}
        starts.add(data.rfind(b"\n", 0, -1) + 1)
        lines = (data[start : data.find(b"\n", start) + 1 or len(data)] for start in starts)
        records = sum(isinstance(read_json(line), dict | list) for line in lines) if len(starts) > 1 else 0
        return cls(output) if records > 0.7 * len(starts) else None

    def mark(self, words: str) -> bytes:
        return note(super().mark(words)[1:-1].decode())

    def cut(self, notice: str, max_bytes: int) -> str:
        record = note(notice) if notice else b""
        if max_bytes < max(MIN_JSON_BYTES, len(record) + 8):
            return self.cut_as_text(notice, max_bytes)
        return super().cut(record.decode(), max_bytes)

    def rank(self, lines: Candidates) -> Ranking:
        units = lines.as_units()
        log = read_lines([line.replace(b"\\n", b"  ").replace(b"\\t", b"  ") for line in lines.text])
        failed = has_trouble(log)
        order = rank_lines(log) if failed else from_both_ends(lines)
        del log
        values = self._values = self._read_values(lines.text)
        if values is None:
            matches = Matches(self.output.terms, lines.data, lines.starts, lines.stops)
            return Ranking(units, order, failed, [relevant(matches)])
        self._firsts = np.flatnonzero(values.parents < 0)
        survey = values.survey if lines.is_whole else None
        return Ranking(units, order, failed, [values.worthy_members()], survey=survey)

    def _read_values(self, lines: list[bytes]) -> Values | None:
        # Read as one array, the records share their keys. That fails if a line is not JSON.
        data = b"[%b]" % b",".join(lines)
        if Values.are_too_many(data):
            return None
        records = read_json(data)
        self._records = records if records and len(records) == len(lines) else list(map(read_json, lines))
        del data, lines[:]  # The nodes need the memory.
        return Values(self.output, self._records)

    def rendering(self, ranking: Ranking) -> Rendering:
        def shrink(index: int, max_bytes: int) -> bytes:
            line, reserved = ranking.units.text(index), {}
            if values := self._values:
                top, stop = np.append(self._firsts, len(values.parents))[index : index + 2].tolist()
                tree = self._records[index]
                reserved = values.reserved(max_bytes, top, stop)
            else:
                tree = read_json(line)
            if tree is None:
                return excerpt(line, max_bytes)
            record = fit_value(tree, max_bytes, hints=FitHints(self.shorten_string, reserved, self.output.is_brief))
            if has_bare_nan(line):
                self.note_changes(record.encode(), quoted_nan(record))
            return record.encode()

        return Rendering(self.mark, shrink, whole=True)

    def last_resort(self, ranking: Ranking, room: int) -> bytes:
        return self.rendering(ranking).excerpt(ranking.order[0], room)
