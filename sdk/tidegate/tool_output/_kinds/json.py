"""JSON, cut so that it still parses. Under a budget too small for that, it is cut as text."""

import re
from typing import TYPE_CHECKING, Any, Self

from tidegate.projection._fit import NOTICE_KEY, Guide, fit_value
from tidegate.projection._json import dumps, parse, parse_start, size_up_to
from tidegate.tool_output._budget import byte_ceiling
from tidegate.tool_output._output import LEAST_ROOM_FOR_NOTES, Kind, Output

if TYPE_CHECKING:
    from tidegate.tool_output._kinds.values import Values

MIN_JSON_BYTES = 64
MAX_JSON_BYTES = 64_000_000

_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*+[\[{"]')
_OPENS_BODY = re.compile(rb'(?:^|[\n>]|: ?)[ \t]*+(?=\{\s*+"|\[\s*+[\[{"])')
_WRAPPER_BYTES = 2048
_MOST_STRINGS_DEEP = 3


class Structured(Kind):
    """What these kinds share: texts that are cut as some other kind. Each is read once, however often it is cut."""

    parses = True

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._whole: Kind | None = None
        self._strings: dict[str, Kind] = {}

    def cut_as_text(self, notice: str, max_bytes: int) -> str:
        self._whole = self._whole or self.output.recognise(as_text=True)
        return self._whole.cut(notice, max_bytes)

    def shorten_string(self, text: str, max_bytes: int) -> str:
        """Cut a long string from inside the JSON as the kind of output that it is."""
        if text not in self._strings:
            inner = self.output.in_a_string(text)
            self._strings[text] = inner.recognise(as_text=inner.depth > _MOST_STRINGS_DEEP)
        kind = self._strings[text]
        compact = kind.compact()
        return (compact if 0 < len(compact) <= max_bytes else kind.keep(max_bytes)).decode()


class Json(Structured):
    """One object, array or string, perhaps between a few lines from a harness. The notice goes inside it."""

    def __init__(self, output: Output, tree: Any, before: bytes = b"", after: bytes = b"") -> None:
        super().__init__(output)
        self.tree = tree
        self._before, self._after = before, after
        self._values: tuple[Values | None] | None = None

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        tree = read_json(output.data, output.text)
        if tree is None and output.cleaned != output.data:
            tree = read_json(output.cleaned)
        if tree is not None:
            return cls(output, tree)
        data = output.cleaned
        opening = _OPENS_BODY.search(data, 0, _WRAPPER_BYTES) if len(data) <= MAX_JSON_BYTES else None
        if opening is None or not any(closer in data[-_WRAPPER_BYTES:] for closer in b"}]"):
            return None
        try:
            tree, rest = parse_start(data[opening.end() :].decode())
        except ValueError:
            return None
        before, after = data[: opening.end()], rest.encode().rstrip()
        if len(after) > _WRAPPER_BYTES or 4 * len(before + after) > len(data):
            return None
        return (
            None
            if 0 < output.rule.max_lines <= (before + after).count(b"\n") or _OPENS_BODY.match(after)
            else cls(output, tree, before, after)
        )

    def keep(self, room: int) -> bytes:
        return self.cut("", room).encode()

    def removed(self) -> str:
        return ""

    def compact(self) -> bytes:
        ceiling = byte_ceiling(self.output.rule)
        return b"" if 0 < ceiling < size_up_to(self.tree, ceiling) else self._before + dumps(self.tree) + self._after

    def cut(self, notice: str, max_bytes: int) -> str:
        room = max_bytes - len(self._before) - len(self._after)
        if room < max(MIN_JSON_BYTES, max_bytes // 3):
            return self.cut_as_text(notice, max_bytes)
        # An empty result makes a search for a token ceiling move on to a size at which the notice has room.
        if room < len(note(notice)) + 3:
            return ""
        self._values = self._values or (self._find_values(),)
        reserved = {}
        if values := self._values[0]:
            if notice and room >= LEAST_ROOM_FOR_NOTES and (counts := values.survey.counts(room // 12)):
                notice = f"[tidegate's counts over all of it: {counts}] {notice}"
            reserved = values.reserved(room - len(note(notice)))
        body = fit_value(self.tree, room, guide=Guide(self.shorten_string, reserved), notice=notice)
        return self._before.decode() + body + self._after.decode()

    def _find_values(self) -> "Values | None":
        output = self.output
        if b'"' not in output.data and output.data.count(b"[") < 2 and not (output.terms.weights or output.rule.keep):
            return None  # A plain list of numbers
        from tidegate.tool_output._kinds.values import Values  # Imports numpy.

        has_members = self.tree and not isinstance(self.tree, str)
        return Values(output, self.tree) if has_members and not Values.are_too_many(output.data) else None


def read_json(data: bytes, text: str | None = None) -> Any:
    """The object, array or string that `data` spells, or None. `text` is the same, if it is at hand."""
    if len(data) > MAX_JSON_BYTES or not _OPENS_JSON.match(data):
        return None
    try:
        return parse(data.decode() if text is None else text)
    except ValueError:
        return None


def note(text: str) -> bytes:
    return dumps({NOTICE_KEY: text})
