"""The forms in which a cut may have shown a text, so that a search finds whatever the model has seen.

The cleaned text finds `ERROR disk full` across a colour code, and the compact JSON finds `"name":"pod-0"` in indented
JSON. A reply from such a form names it, and gives the original's line numbers but no offsets.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tidegate.projection._json import dumps
from tidegate.tool_output._focus import Focus
from tidegate.tool_output._kinds import is_json
from tidegate.tool_output._output import Output
from tidegate.tool_output._pages import after_lines
from tidegate.tool_output._rule import Rule

CLEANED = "the cleaned text"

# The closing quote is optional, or each quote in an unclosed string would start a new scan of its line.
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
_ESCAPED = re.compile(r"\\[ubr/]")
_ESCAPED_OR_NESTED = re.compile(r'\\["ubr/]|</')
_STRING_OR_SPACE = re.compile(rf"({_STRING.pattern})|(?<=[,:\[{{])[ \t]++|(?<![ \t])[ \t]++(?=[,:\]}}])")
_NOT_A_NUMBER = re.compile(r"(?<=[,:\[])(?:NaN|-?Infinity)(?=[,\]}\n])")
_BETWEEN_RECORDS = re.compile(r"(?<=[\]}])\n(?=[\[{])")
_LONG_STRING_CHARS = 256


class Form(NamedTuple):
    """A text to search."""

    text: str
    name: str = ""
    """What a reply calls it. Mostly the original needs no name."""
    derived: bool = False
    """Whether its offsets differ from those that `offset` alone pages by."""
    line_starts: Sequence[int] | None = None
    """Where the numbered lines start, if not after each LF. Empty if that is unknown."""

    def line_start(self, number: int) -> int:
        if self.line_starts is None:
            return after_lines(self.text, 0, number - 1)
        return self.line_starts[min(number, len(self.line_starts)) - 1] if self.line_starts else 0

    def headings(self) -> Callable[[int], str]:
        """A function that says where an excerpt starts, for offsets in rising order."""
        counted, line = 0, 1

        def heading(start: int) -> str:
            nonlocal counted, line
            if self.line_starts is None:
                counted, line = start, line + self.text.count("\n", counted, start)
            else:
                line = bisect_right(self.line_starts, start)
            places = [f"line {line}"] * bool(line) + [f"offset {start}"] * (not self.derived)
            return f"[{', '.join(places) or 'match'}]"

        return heading


def forms_of(text: str, redact: Callable[[str], str], *, with_compact: bool) -> Iterator[Form]:
    """`text` itself, then each different form of it, redacted. All number their lines as `text` does."""
    yield Form(text)
    displayed = _displayed(text)
    # A cut shows the strings that it shortens as outputs of their own, and leaves the others.
    ways = (_ESCAPED, str), (_ESCAPED_OR_NESTED, _as_shortened)
    for plain in dict.fromkeys(_respelled(displayed, *way) for way in ways):
        if plain != text:
            redacted = redact(plain)
            same_lines = redacted.count("\n") == text.count("\n")
            yield Form(redacted, CLEANED, derived=True, line_starts=None if same_lines else ())
        if with_compact and is_json(plain):
            compact, starts = _compact(plain)
            if compact != plain:
                redacted = redact(compact)
                yield Form(
                    redacted, "the compact JSON", derived=True, line_starts=starts if redacted == compact else ()
                )


def view_of(string: str, *, is_file: bool = False) -> str | None:
    """The text whose lines a cut counts in a string from JSON, if that is not the string itself."""
    if len(string) < _LONG_STRING_CHARS or not ("</" in string or "\r" in string):
        return None
    return Output(string, Rule(truncation="salient"), Focus(tool="read_file" * is_file)).recognise().view()


def _displayed(text: str) -> str:
    return text if text.isprintable() else Output(text, Rule()).cleaned.decode()


def _as_shortened(string: str) -> str:
    if len(string) >= _LONG_STRING_CHARS and is_json(string):
        return _compact(_respelled(_displayed(string), _ESCAPED, str))[0]
    return view_of(string) or _displayed(string)


def _respelled(text: str, sign: re.Pattern[str], change: Callable[[str], str]) -> str:
    """`text` with each JSON string that holds `sign` changed, and written with no more escapes than JSON needs."""

    def respell(string: re.Match[str]) -> str:
        try:
            return dumps(change(json.loads(string[0]))).decode() if sign.search(string[0]) else string[0]
        except ValueError:
            return string[0]

    return _STRING.sub(respell, text) if sign.search(text) else text


def _compact(text: str) -> tuple[str, list[int]]:
    """JSON without white space, except between records, and where each of its lines went."""
    tight = _NOT_A_NUMBER.sub(r'"\g<0>"', "".join(filter(None, _STRING_OR_SPACE.split(text))))
    lines = [line.strip().replace("\0", "\n") for line in _BETWEEN_RECORDS.sub("\0\n", tight).split("\n")]
    return "".join(lines), list(accumulate(map(len, lines[:-1]), initial=0))
