"""Reads values as Python writes them, which is how LangChain hands on a result that holds a date or a Decimal."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any

from tidegate.projection._json import MAX_DEPTH, TOO_DEEP, Verbatim

# JSON's own numbers, so 007 and +4930 stay text. Python converts no more than 4,300 digits.
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,3999})(?P<real>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)")

_PREAMBLE_CHARS = 2048
_TRIED_OPENINGS = 4
_KEY_CHARS = 200
_OPENING = re.compile(r"(?:^|(?<=>)|(?<=: ))(?=(?:[A-Z][\w.]{0,60}+)?\(|\{'|\[\s*+(?:['\d(\[{]|[\w.]++\())", re.M)
# Redaction may have decoded a line break inside a string.
_STRING = re.compile(r"""b?(?:'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+")""")
# An unclosed quote takes the rest of the text, or each quote after it would start a new scan.
_STRING_OR_REST = re.compile(rf"""({_STRING.pattern})|['"](?s:.*)""")
_KNOWN_ESCAPES = re.compile(r"""(?:[^\\]++|\\[\\'"abfnrtvxuU0])*+""")
_TOKEN = re.compile(
    r"""[\s,]*+(?:(?P<call>[\w.]*+[(\[{])|(?P<close>[)\]}])|(?P<key>[:=])|"""
    rf"(?P<text>{_STRING.pattern}(?:\s++{_STRING.pattern})*+)|"  # `pprint` breaks a long string into several.
    r"""(?P<word><(?:[^<>\n]++|<[^<>\n]*+>)*+>|[\w.+-]++))"""
)
_CONSTANTS = {"True": True, "False": False, "None": None}
_ZONES = dict.fromkeys((" datetime.timezone.utc", " tzutc()", " UTC"), "+00:00")
_KEY = object()


def python_value(text: str) -> tuple[Any, int] | None:
    """The value that most of `text` spells, or a list if there are several, and where it ends.

    Python's own parser would take a hundred times the text's size, and refuses an object's `<…>`.
    """
    for opening in islice(_OPENING.finditer(text, 0, _PREAMBLE_CHARS), _TRIED_OPENINGS):
        with suppress(ValueError):
            values, end = _values_from(text, opening.end())
            if 2 * (end - opening.end()) > len(text):
                return values[0] if len(values) == 1 else values, end
    return None


def whole_value(text: str) -> Any:
    """The one value that all of `text` spells, which may be a string, or None."""
    in_brackets = f"[{text.rstrip()}]"
    with suppress(ValueError):
        [[value]], end = _values_from(in_brackets, 0)
        if end == len(in_brackets):
            return value
    return None


def longest_string(text: str) -> int:
    """The characters in the longest string that `text` spells, as it is written there."""
    return max((found.end(1) - found.start(1) for found in _STRING_OR_REST.finditer(text)), default=0)


def _values_from(text: str, position: int) -> tuple[list[Any], int]:
    """The whole values that follow one another from `position`, and where the last ends."""
    items: list[Any] = []
    outer: list[tuple[str, list[Any]]] = []
    end = position
    while (token := _TOKEN.match(text, position)) and (outer or token["call"]):
        position = token.end()
        if token["call"]:
            outer.append((token["call"], items))
            items = []
        elif token["close"]:
            (call, items), inner = outer.pop(), items
            items.append(_built(call, inner))
            end = end if outer else position
        else:
            items.append(_KEY if token["key"] else _scalar(token))
    return outer[0][1] if outer else items, end


def _scalar(token: re.Match[str]) -> Any:
    if word := token["word"]:
        return Verbatim(word) if NUMBER.fullmatch(word) else _CONSTANTS.get(word, word)
    return "".join(map(_unquoted, _STRING.findall(token["text"])))


def _unquoted(string: str) -> str:
    """The text of a string, or of bytes as UTF-8. One with an escape that Python would warn of stays as it is."""
    body = string.removeprefix("b")[1:-1]
    with suppress(UnicodeError):
        if "\\" in body and _KNOWN_ESCAPES.fullmatch(body):
            if string[0] == "b":
                return body.encode().decode("unicode_escape").encode("latin-1").decode(errors="backslashreplace")
            return body.encode("latin-1", "backslashreplace").decode("unicode_escape")
    return body


def _built(call: str, items: list[Any]) -> Any:
    """What stands between brackets, as JSON would hold it. `call` is the opening bracket with any name before it."""
    if call in ("datetime.date(", "datetime.datetime("):
        with suppress(TypeError, ValueError, OverflowError):
            numbers: list[Any] = [int(item.text) for item in items if isinstance(item, Verbatim)][:7]
            if call == "datetime.date(":
                return date(*numbers).isoformat()
            zone = f" {items[-1]}" if _KEY in items and isinstance(items[-1], str) else ""
            return datetime(*numbers).isoformat() + _ZONES.get(zone, zone)  # noqa: DTZ001
    if not items:
        return {} if call == "{" else [] if len(call) == 1 else f"{call})"
    if len(items) % 3 == 0 and all((item is _KEY) == (place % 3 == 1) for place, item in enumerate(items)):
        keys = (key if isinstance(key, str) else str(map_leaves(key, _spelled))[:_KEY_CHARS] for key in items[::3])
        return dict(zip(keys, items[2::3], strict=True))
    if len(call) == 1 and _KEY in items:
        raise ValueError("The keys and values do not pair up.")
    if len(call) > 1 and len(items) == 1 and items[0] is not _KEY:
        [only] = items
        return Verbatim(only) if call == "Decimal(" and isinstance(only, str) and NUMBER.fullmatch(only) else only
    return [item for item in items if item is not _KEY]


def _spelled(leaf: Any) -> Any:
    return leaf.text if isinstance(leaf, Verbatim) else leaf


def map_leaves(tree: Any, change: Callable[[Any], Any], depth: int = 0) -> Any:
    """A copy of `tree` with `change` applied to each key and scalar. Of a repeated key, the last value stays."""
    if not isinstance(tree, dict | list):
        return change(tree)
    if depth >= 2 * MAX_DEPTH:
        return TOO_DEEP
    if isinstance(tree, list):
        return [map_leaves(item, change, depth + 1) for item in tree]
    return {change(str(key)): map_leaves(item, change, depth + 1) for key, item in tree.items()}
