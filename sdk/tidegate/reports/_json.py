"""Reads untrusted bytes as exactly one JSON value, and finds the line and column of an error in them.

Errors are raised outside `except` blocks, because the parser's exception holds the document.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from tidegate.reports._errors import MalformedReason, MalformedReportError

DUPLICATE = "\0duplicate"
"""A key that `parse` adds to an object with a repeated key. It does not raise, since the version is checked first."""

_MAX_DEPTH = 32
# No valid report has more than one value in seven bytes, and a denser document only costs memory.
_MIN_BYTES_PER_VALUE = 5
_FREE_VALUES = 100_000

_ENCODINGS = {
    "utf-8-sig": MalformedReason.BYTE_ORDER_MARK,
    **dict.fromkeys(["utf-16", "utf-16-le", "utf-16-be"], MalformedReason.UTF_16),
    **dict.fromkeys(["utf-32", "utf-32-le", "utf-32-be"], MalformedReason.UTF_32),
}
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{},"'))
_BEFORE_CONSTANT = re.compile(r'(?:[^"NI]++|"(?:[^"\\]++|\\.)*+")*+')
_BEFORE_LONE_SURROGATE = re.compile(r"(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)*+", re.IGNORECASE)
_GAP = re.compile(r"[ \t\r\n,:]*+")


def read_text(data: bytes) -> str:
    """Decode `data` as UTF-8, and refuse it if it is nested too deeply or has too many values to parse safely."""
    if reason := _ENCODINGS.get(json.detect_encoding(data[:4])):
        raise MalformedReportError(reason)
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        valid = data[: error.start].decode()
    else:
        _check_structure(data)
        return text
    raise MalformedReportError(MalformedReason.INVALID_UTF_8, None, *_place(valid, len(valid)))


def _check_structure(data: bytes) -> None:
    """Limit the depth and the number of values before the parser runs.

    The parser has no limits of its own: 64 MiB of `{},` would take it seconds and 2 GB. This works on the document's
    brackets and commas alone, with operations on the whole buffer, since a loop over bytes would be slower still.
    """
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    skeleton = data.translate(_AS_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    if b'"' in skeleton:
        # Drop the strings that hold brackets or commas. Matching a run of them at once bounds the memory.
        skeleton = re.sub(rb'(?:"[^"]*+"?,?)++', b",", skeleton)
    brackets = skeleton.translate(None, b",")
    if b"[" * (_MAX_DEPTH + 1) in brackets:
        raise MalformedReportError(MalformedReason.TOO_DEEP)
    if len(skeleton) - brackets.count(b"]") > _FREE_VALUES + len(data) // _MIN_BYTES_PER_VALUE:
        raise MalformedReportError(MalformedReason.TOO_MANY_VALUES)
    for _ in range(_MAX_DEPTH):  # Each pass removes the innermost level.
        brackets = brackets.replace(b"[]", b"")
    if b"[]" in brackets or brackets.count(b"[") > _MAX_DEPTH:
        raise MalformedReportError(MalformedReason.TOO_DEEP)


class _NegativeZero(int):
    """`-0`: plain zero in an integer field, and negative zero as a measurement."""

    def __float__(self) -> float:
        return -0.0


class _ConstantError(Exception):
    """The parser met NaN or Infinity, which are not JSON."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members[DUPLICATE] = None
    return members


def _integer(digits: str) -> int | float:
    if digits == "-0":
        return _NegativeZero()
    # A whole measurement can have hundreds of digits, and int() takes quadratic time.
    return int(digits) if len(digits) <= 20 else float(digits)


def _constant(name: str) -> float:
    raise _ConstantError


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer, parse_constant=_constant)


def parse(text: str) -> Any:
    """The one JSON value in `text`. Unlike `json.loads`, it keeps the sign of `-0` and marks repeated keys."""
    try:
        return _DECODER.decode(text)
    except _ConstantError:
        reason, offset = MalformedReason.NON_FINITE, _end_of(_BEFORE_CONSTANT, text)
    except json.JSONDecodeError as error:
        reason, offset = _syntax_reason(error), error.pos
    if reason is MalformedReason.EMPTY:
        raise MalformedReportError(reason)
    raise MalformedReportError(reason, None, *_place(text, offset))


def _syntax_reason(error: json.JSONDecodeError) -> MalformedReason:
    if error.msg == "Extra data":
        return MalformedReason.TRAILING_DATA
    if not error.doc.strip():
        return MalformedReason.EMPTY
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated string"):
        return MalformedReason.TRUNCATED
    return MalformedReason.INVALID_JSON


def check_surrogates(text: str) -> None:
    """Refuse an escape that is half of a surrogate pair. The parser accepts it, but it stands for no character."""
    if "\\" in text and (offset := _end_of(_BEFORE_LONE_SURROGATE, text)) < len(text):
        raise MalformedReportError(MalformedReason.LONE_SURROGATE, None, *_place(text, offset))


def locate(text: str, path: Sequence[str | int]) -> tuple[int, int]:
    """The line and column, from 1, of the value at `path` in valid JSON, or of its nearest ancestor that exists."""
    offset = _end_of(_GAP, text)
    for step in path:
        seen = set()
        for key, start in _members(text, offset):
            if key == step or (step == DUPLICATE and key in seen):
                offset = start
                break
            seen.add(key)
        else:
            break
    return _place(text, offset)


def _members(text: str, offset: int) -> Iterator[tuple[str | int, int]]:
    """The key or index, and the offset, of each member of the container at `offset`."""
    opener = text[offset]
    offset, index = _end_of(_GAP, text, offset + 1), 0
    while opener in "[{" and text[offset] not in "]}":
        key = index
        if opener == "{":
            key, offset = _DECODER.raw_decode(text, offset)
            offset = _end_of(_GAP, text, offset)
        yield key, offset
        offset, index = _end_of(_GAP, text, _DECODER.raw_decode(text, offset)[1]), index + 1


def _end_of(pattern: re.Pattern[str], text: str, offset: int = 0) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


def _place(text: str, offset: int) -> tuple[int, int]:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
