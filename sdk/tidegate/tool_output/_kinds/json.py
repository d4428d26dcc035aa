"""JSON and JSON Lines, cut so that they still parse. Under a budget too small for that, they are cut as text."""

import re
from typing import Any, Self

from tidegate.projection._fit import NOTICE_KEY, fit_value
from tidegate.projection._json import dumps, parse, size_up_to
from tidegate.tool_output._budget import byte_ceiling
from tidegate.tool_output._kinds.log.kind import candidate_lines
from tidegate.tool_output._kinds.output import Kind, Output
from tidegate.tool_output._select import Lines, excerpt, omitted, select

MIN_JSON_BYTES = 64
MAX_JSON_BYTES = 64_000_000

_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*+[\[{"]')
_SAMPLE_LINES = 10


class _Structured(Kind):
    """What both kinds share: texts that are cut as a log or a document. Each is read once, however often it is cut."""

    parses = True

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._whole: Kind | None = None
        self._strings: dict[str, Kind] = {}

    def cut_as_text(self, notice: str, max_bytes: int) -> str:
        self._whole = self._whole or self.output.recognise(as_text=True)
        return self._whole.cut(notice, max_bytes)

    def shorten_string(self, text: str, max_bytes: int) -> str:
        """Cut a string of several lines from inside the JSON."""
        if text not in self._strings:
            rule = self.output.rule.model_copy(update={"max_lines": 0})
            self._strings[text] = Output(text, rule, self.output.kinds).recognise(as_text=True)
        kind = self._strings[text]
        return (kind.output.cleaned if len(kind.output.cleaned) <= max_bytes else kind.keep(max_bytes)).decode()


class Json(_Structured):
    """One object, array or string. The notice goes inside it."""

    def __init__(self, output: Output, tree: Any) -> None:
        super().__init__(output)
        self._tree = tree

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        tree = _read_json(output.data, output.text)
        if tree is None and output.cleaned != output.data:
            tree = _read_json(output.cleaned)
        return None if tree is None else cls(output, tree)

    def keep(self, room: int) -> bytes:
        return self.cut("", room).encode()

    def compact(self) -> bytes:
        ceiling = byte_ceiling(self.output.rule)
        return b"" if 0 < ceiling < size_up_to(self._tree, ceiling) else dumps(self._tree)

    def cut(self, notice: str, max_bytes: int) -> str:
        if max_bytes < MIN_JSON_BYTES:
            return self.cut_as_text(notice, max_bytes)
        # An empty result makes a search for a token ceiling move on to a size at which the notice has room.
        if max_bytes < len(_note(notice)) + 3:
            return ""
        return fit_value(self._tree, max_bytes, shorten=self.shorten_string, notice=notice)


class JsonLines(_Structured):
    """Records are chosen like the lines of a log. Gap markers and the notice are records too."""

    _ranked: tuple[Lines, list[int]] | None = None

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        """Most of some evenly spaced lines must be objects or arrays. Tools let a stray line in at times."""
        data = output.cleaned
        starts = {data.rfind(b"\n", 0, len(data) * step // _SAMPLE_LINES) + 1 for step in range(_SAMPLE_LINES)}
        starts.add(data.rfind(b"\n", 0, -1) + 1)
        lines = (data[start : data.find(b"\n", start) + 1 or len(data)] for start in starts)
        records = sum(isinstance(_read_json(line), dict | list) for line in lines) if len(starts) > 1 else 0
        return cls(output) if records > 0.7 * len(starts) else None

    def keep(self, room: int) -> bytes:
        if self._ranked is None:
            from tidegate.tool_output._kinds.log.ranking import rank_records  # Imports numpy.

            lines = candidate_lines(self.output.cleaned, self.output.reach, self.output.rule.max_lines)
            self._ranked = lines, rank_records(lines.text)
        lines, order = self._ranked
        kept = select(lines, order, room, self.output.rule.max_lines, marker=_gap, excerpt=self._shrink, whole=True)
        return kept or self._shrink(lines.text[order[0]], room)

    def cut(self, notice: str, max_bytes: int) -> str:
        record = _note(notice) if notice else b""
        if max_bytes < max(MIN_JSON_BYTES, len(record) + 8):
            return self.cut_as_text(notice, max_bytes)
        return super().cut(record.decode(), max_bytes)

    def _shrink(self, line: bytes, max_bytes: int) -> bytes:
        if (tree := _read_json(line)) is None:
            return excerpt(line, max_bytes)
        return fit_value(tree, max_bytes, shorten=self.shorten_string).encode()


def _read_json(data: bytes, text: str | None = None) -> Any:
    """The object, array or string that `data` spells, or None. `text` is the same, if it is at hand."""
    if len(data) > MAX_JSON_BYTES or not _OPENS_JSON.match(data):
        return None
    try:
        return parse(data.decode() if text is None else text)
    except ValueError:
        return None


def _gap(count: int) -> bytes:
    return _note(omitted(count, "line"))


def _note(text: str) -> bytes:
    return dumps({NOTICE_KEY: text})
