"""YAML read as the JSON that its author meant, or refused where that is in doubt.

PyYAML parses it, and the values are built here from its events. Its own loaders turn `no` into False and `1:30` into
90, keep the last of two equal keys, expand aliases without limit, and overflow the C stack on deep nesting.
"""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import yaml

from tidegate.evals._errors import UnreadableError

_Parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_MAX_DEPTH = 200
_VALUE_BYTES = 16
"""What a value that an alias repeats is taken to cost besides its text."""

_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    ".inf": math.inf,
    "-.inf": -math.inf,
    ".nan": math.nan,
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_SCIENTIFIC = re.compile(r"-?[0-9]\.[0-9]+[eE][-+][0-9]+")
_LINE_BREAK = re.compile("[\n\u2028\u2029]")
_CUT_BY_COMMENT = re.compile(r"[ \t]+#[^\s#]")
# After a key or a dash, or as indentation, YAML takes these for text, so `resume: approve` would become a message.
_FALSE_SPACE = re.compile(r"(?:-|\w+:)?[\u00a0\u202f\u3000]")
# YAML forbids all of these but U+0085, which it would turn into a space.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What copying and joining files leaves: byte-order marks, a Markdown fence around it all, and DOS's end of file.
_WRAPPING = re.compile(r"(?m:^\ufeff+)|\A```.*|(?m:^```)(?=\s*\Z)|\x1a\Z")

_QUOTE_IT = "Put the text in quotes"
_FIXES = {
    "nesting depth": "A value is nested too deeply",
    "escape": "Put text that has a backslash in single quotes, and write other characters as they are",
    "hexdecimal": "Put text that has a backslash in single quotes",
    "quoted scalar": "Close the quotes",
    "tab character": "Indent with spaces",
    "any token": "Indent with spaces, and put text that begins with a symbol in quotes",
    "mapping values": "Put text that has a colon in quotes, and line up the keys",
    "flow": "Close the brackets, and put text inside them in quotes",
}


def read_records(text: str, max_bytes: int) -> Iterator[tuple[Any, int]]:
    """Each document, or each item of one that is a list, with the line on which it starts."""
    text = _WRAPPING.sub("", text)
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise UnreadableError("there is a control character. Remove it, or escape it in double quotes.", line)
    try:
        yield from _Reader(text, max_bytes).records()
    except yaml.MarkedYAMLError as error:
        # The parser's own words may quote the file.
        said = f"{error.problem} {error.context}"
        fix = next((fix for words, fix in _FIXES.items() if words in said), "Check the indentation and the quotes")
        mark: Any = error.context_mark if fix.startswith("Close") or "simple key" in said else error.problem_mark
        raise UnreadableError(f"this is not valid YAML (column {mark.column + 1}). {fix}.", mark.line + 1) from None


class _Reader:
    def __init__(self, text: str, max_bytes: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _Parser)
        self._lines = _LINE_BREAK.split(text)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._room = max_bytes - len(text)

    def records(self) -> Iterator[tuple[Any, int]]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                top = next(self._events)
                if isinstance(top, yaml.SequenceStartEvent) and top.tag is None:
                    yield from map(self._record, self._children())
                elif getattr(top, "value", None) != "":
                    yield self._record(top)

    def _record(self, event: Any) -> tuple[Any, int]:
        record = self._value(event, 0)
        try:
            # An alias gives the same object again, and a change to one scenario must not reach another.
            return json.loads(json.dumps(record)) if self._anchors else record, _line(event)
        except RecursionError:
            raise UnreadableError("a value is nested too deeply.", _line(event)) from None

    def _children(self) -> Iterator[Any]:
        """The first event of each item in the list or mapping that has just begun."""
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > _MAX_DEPTH:
            raise UnreadableError("a value is nested too deeply.", _line(event))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise UnreadableError(f'a value begins with "!", which makes it a tag. {_QUOTE_IT}.', _line(event))
        before = self._size
        self._size += _VALUE_BYTES
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = self._plain(event) if _is_plain(event) else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1, event.flow_style)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise UnreadableError(f'a value begins with "*" and names no earlier anchor. {_QUOTE_IT}.', _line(event))
        value, size = self._anchors[event.anchor]
        self._size += size
        self._room -= size
        if self._room < 0:
            raise UnreadableError("the aliases expand to more than 64 MiB. Use fewer, or split the file.", _line(event))
        return value

    def _mapping(self, depth: int, in_braces: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        bases: list[Any] = []
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent) or key.tag or key.anchor:
                raise UnreadableError("a key is not text. Put text that begins with a symbol in quotes.", _line(key))
            _check_spaces(key)
            merges = key.value == "<<" and _is_plain(key)
            if bases if merges else key.value in own:
                raise UnreadableError('an object has the same key twice. Keep one, or add the missing "-".', _line(key))
            self._size += len(key.value)
            value = self._value(event := next(self._events), depth)
            if in_braces and _is_plain(event) and not event.value:  # As in {content: Hello, world}.
                raise UnreadableError("a key in braces has no value. Put text with a comma in quotes.", _line(key))
            if key.value == "resume" and _is_plain(event) and event.value.lower() in ("yes", "no", "on", "off"):
                raise UnreadableError("an answer may be text or a boolean. Quote it, or use true or false.", _line(key))
            if not merges:
                own[key.value] = value
                continue
            bases = value if isinstance(value, list) else [value]
            if not all(isinstance(base, dict) for base in bases):
                raise UnreadableError('"<<" takes an object, or a list of them.', _line(key))
        return {name: value for base in reversed(bases) for name, value in base.items()} | own

    def _plain(self, event: Any) -> Any:
        """The value of a scalar without quotes. It is a number only if that keeps what was written."""
        text, end = event.value, event.end_mark
        if end.line < len(self._lines) and _CUT_BY_COMMENT.match(self._lines[end.line], end.column):
            raise UnreadableError(f'"#" cuts a value short. {_QUOTE_IT}, or a space after the "#".', end.line + 1)
        _check_spaces(event)
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        if _INTEGER.fullmatch(text):
            try:
                return int(text)
            except ValueError:
                raise UnreadableError("a number has too many digits. Put it in quotes.", _line(event)) from None
        if not _DECIMAL.fullmatch(text):
            return text
        if _SCIENTIFIC.fullmatch(text) or text in (repr(float(text)), _in_full(float(text))):
            return float(text)
        cause = f"the value at column {event.start_mark.column + 1} would change as a number, as 1.10 becomes 1.1"
        raise UnreadableError(f"{cause}. Put it in quotes, or write the number in its shortest form.", _line(event))


def _check_spaces(event: Any) -> None:
    if _is_plain(event) and _FALSE_SPACE.match(event.value):
        cause = "a no-break or wide space stands where YAML needs a plain one. Replace it, or put the text in quotes."
        raise UnreadableError(cause, _line(event))


def _in_full(number: float) -> str:
    return format(Decimal(repr(number)), "f")


def _is_plain(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and event.tag is None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
