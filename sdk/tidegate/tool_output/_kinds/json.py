"""JSON, cut so that it still parses. Under a budget too small for that, it is cut as text."""

import re
from typing import TYPE_CHECKING, Any, Self

from tidegate.projection._fit import NOTICE_KEY, FitHints, fit_value
from tidegate.projection._json import OPENS_WRAPPED_JSON, WRAPPER_SIZE, dumps, parse, parse_start, size_up_to
from tidegate.tool_output._budget import byte_ceiling
from tidegate.tool_output._output import COUNTS, Kind, Output

if TYPE_CHECKING:
    from tidegate.tool_output._kinds.values import Values

MIN_JSON_BYTES = 64
MAX_JSON_BYTES = 64_000_000

_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*+[\[{"]')
_OPENS_BODY = re.compile(OPENS_WRAPPED_JSON.pattern.encode())
_BARE_NAN = re.compile(rb'(?:[^"NI]++|"(?:[^"\\]++|\\.)*+")*+[NI]')
_MOST_STRINGS_DEEP = 3


class Structured(Kind):
    """The base of JSON and JSON Lines. It cuts their long strings as other kinds, and reads each only once."""

    parses = True

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._whole: Kind | None = None
        self._strings: dict[str, Kind] = {}
        self._text_cuts: set[str] = set()
        self._changed: dict[str, set[str]] = {}
        """Parts that a cut may show, as it would write them, and how each differs from the tool's own."""

    def changes(self, cut: str) -> set[str]:
        if self._whole and cut in self._text_cuts:
            return self._whole.changes(cut)
        return self.changes_to_all(cut).union(*(found for part, found in self._changed.items() if part in cut))

    def changes_to_all(self, cut: str) -> set[str]:
        return super().changes(cut)

    def note_changes(self, part: bytes, changes: set[str]) -> None:
        if changes:
            self._changed[part.decode()] = changes

    def cut_as_text(self, notice: str, max_bytes: int) -> str:
        self._whole = self._whole or self.output.recognise(as_text=True)
        self._text_cuts.add(cut := self._whole.cut(notice, max_bytes))
        return cut

    def shorten_string(self, text: str, max_bytes: int) -> str:
        """Cut a long string from inside the JSON as the kind of output that it is."""
        if text not in self._strings:
            inner = self.output.in_a_string(text)
            self._strings[text] = inner.recognise(as_text=inner.depth > _MOST_STRINGS_DEEP)
        kind = self._strings[text]
        if 0 < len(compact := kind.compact()) <= max_bytes:
            return compact.decode()
        if cut := kind.keep(max_bytes).decode():
            self.note_changes(dumps(cut)[1:-1], kind.changes(cut))
        return cut


class Json(Structured):
    """One object, array or string, perhaps between a few lines from a harness. The notice goes inside it."""

    def __init__(self, output: Output, tree: Any, body: bytes, before: bytes = b"", after: bytes = b"") -> None:
        super().__init__(output)
        self.tree = tree
        self._before, self._after = before, after
        self._has_nan = has_bare_nan(body)
        # Between the tokens of JSON, a CR is white space like any other.
        self._was_cleaned = body is not output.data and bool(before or after or output.cleaned_of != "CRs")
        self._values: tuple[Values | None] | None = None

    @classmethod
    def recognise(cls, output: Output) -> Self | None:
        if (tree := read_json(output.data, output.text)) is not None:
            return cls(output, tree, output.data)
        data = output.cleaned
        if data != output.data and (tree := read_json(data)) is not None:
            return cls(output, tree, data)
        opening = _OPENS_BODY.search(data, 0, WRAPPER_SIZE) if len(data) <= MAX_JSON_BYTES else None
        if opening is None or not any(closer in data[-WRAPPER_SIZE:] for closer in b"}]"):
            return None
        try:
            tree, rest = parse_start(data[opening.end() :].decode())
        except ValueError:
            return None
        before, after = data[: opening.end()], rest.encode().rstrip()
        if len(after) > WRAPPER_SIZE or 4 * len(before + after) > len(data):
            return None
        if 0 < output.rule.max_lines <= (before + after).count(b"\n") or _OPENS_BODY.match(after):
            return None
        return cls(output, tree, data[len(before) : len(data) - len(rest.encode())], before, after)

    def keep(self, room: int) -> bytes:
        return self.cut("", room).encode()

    def changes_to_all(self, cut: str) -> set[str]:
        changes = super().changes_to_all(cut) if self._was_cleaned else set()
        return changes | quoted_nan(cut) if self._has_nan else changes

    def compact(self) -> bytes:
        if self._is_changed():
            return b""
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
            if notice and self.output.has_notes(room) and (counts := values.survey.counts(room // 12)):
                notice = f"[{COUNTS} over all of it: {counts}] {notice}"
            reserved = values.reserved(room - len(note(notice)))
        hints = FitHints(self.shorten_string, reserved, self.output.is_brief)
        body = fit_value(self.tree, room, hints=hints, notice=notice, changed=self._is_changed())
        return self._before.decode() + body + self._after.decode()

    def _is_changed(self) -> bool:
        """Whether even the whole tree needs a notice."""
        return self._has_nan or self.output.is_derived or bool(self.changes_to_all(""))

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


def has_bare_nan(data: bytes) -> bool:
    """Whether JSON holds `NaN` or `Infinity` as Python writes them, which become strings when it is written again."""
    return (b"NaN" in data or b"Infinity" in data) and bool(_BARE_NAN.match(data))


def quoted_nan(cut: str) -> set[str]:
    """The words of a notice for those of them that `cut` shows."""
    return {f"with {word} in quotes" for word in ("NaN", "Infinity") if f'{word}"' in cut}


def note(text: str) -> bytes:
    return dumps({NOTICE_KEY: text})
