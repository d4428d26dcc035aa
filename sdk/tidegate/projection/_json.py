"""JSON trees: read from text, made from Python values, measured, and written as compact JSON.

A *tree* is made of dicts with text keys, lists, text, finite numbers, booleans, None and `Verbatim`. Reading and
writing one never alters a number, a repeated key or a lone surrogate.
"""

import dataclasses
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from datetime import date, time
from decimal import Decimal
from enum import Enum
from json.encoder import encode_basestring
from typing import Any

import orjson
from pydantic import BaseModel

MAX_DEPTH = 100
TOO_DEEP = "…nested too deeply"

OPENS_WRAPPED_JSON = re.compile(r'(?:^|[\n>]|: ?)[ \t]*+(?=\{\s*+"|\[\s*+[\[{"])')
"""Ends where an object or an array starts below other text, such as HTTP headers or a harness's lines."""
WRAPPER_SIZE = 2048
"""How much such text there may be on either side."""


@dataclasses.dataclass(frozen=True, slots=True)
class Verbatim:
    """JSON text that is written as it stands, such as a number that a float would round or respell."""

    text: str


class RepeatedKey(str):
    """A key that an object has already used. It equals only itself, so a dict keeps both."""

    __slots__ = ()
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


# Reading text


def parse(text: str) -> Any:
    """The tree that `text` spells. A leading BOM is skipped.

    `NaN`, `Infinity` and `-Infinity`, which Python writes and JSON lacks, become strings of the same spelling.
    Raises `ValueError` when the text is not JSON, or nests beyond the interpreter's recursion limit.
    """
    try:
        return _DECODER.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        pass
    # Raised out here because the decoder's own error holds the whole text.
    raise ValueError("The text is not JSON.")


def parse_start(text: str) -> tuple[Any, str]:
    """`parse` for JSON that other text follows, which is given too."""
    try:
        tree, end = _DECODER.raw_decode(text)
        return tree, text[end:]
    except (ValueError, RecursionError):
        pass
    raise ValueError("The text does not start with JSON.")


def most_values(text: str | bytes) -> int:
    """A bound on the values inside some JSON, by its commas and opening brackets, which costs far less than parsing."""
    return sum(map(text.count, ",[{")) if isinstance(text, str) else sum(map(text.count, b",[{"))


def _integer(text: str) -> int | Verbatim:
    return int(text) if len(text) < 19 and text != "-0" else Verbatim(text)


def _real(text: str) -> float | Verbatim:
    number = float(text)
    return number if "e" not in text and repr(number) == text else Verbatim(text)


def _object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict that keeps every pair, even where a key repeats."""
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for key, value in pairs:
            members[RepeatedKey(key) if key in members else key] = value
    return members


_DECODER = json.JSONDecoder(parse_int=_integer, parse_float=_real, parse_constant=str, object_pairs_hook=_object_of)

# Writing and measuring


def dumps(tree: Any) -> bytes:
    """The tree as compact JSON in valid UTF-8. Lone surrogates are escaped."""
    try:
        return orjson.dumps(tree, _fragment, orjson.OPT_PASSTHROUGH_DATACLASS)
    except TypeError:
        # orjson refuses lone surrogates, integers beyond 64 bits, repeated keys and deep nesting.
        return _dumps_anything(tree)


def _fragment(value: object) -> orjson.Fragment:
    if isinstance(value, Verbatim):
        return orjson.Fragment(value.text)
    raise TypeError


def _dumps_anything(tree: Any) -> bytes:
    written = bytearray()
    stack: list[tuple[Iterator[tuple[str | None, Any]], bytes]] = [(iter([(None, tree)]), b"")]
    while stack:
        for key, value in stack[-1][0]:
            if written and written[-1] not in b"[{":
                written += b","
            if key is not None:
                written += _dumps_scalar(key) + b":"
            if isinstance(value, dict):
                written += b"{"
                stack.append((iter(value.items()), b"}"))
                break
            if isinstance(value, list):
                written += b"["
                stack.append((((None, item) for item in value), b"]"))
                break
            written += _dumps_scalar(value)
        else:
            written += stack.pop()[1]
    return bytes(written)


def _dumps_scalar(value: Any) -> bytes:
    if isinstance(value, str):
        return encode_basestring(value).encode(errors="backslashreplace")
    if type(value) is int and value.bit_length() > 63:
        # `str` refuses integers of more than 4,300 digits.
        return str(Decimal(value)).encode()
    return orjson.dumps(value, _fragment, orjson.OPT_PASSTHROUGH_DATACLASS)


def encoded_size(value: Any) -> int:
    """The length in bytes of `value` as the compact UTF-8 JSON that tidegate writes.

    Example:
        >>> encoded_size({"city": "Zürich"})
        18
    """
    return len(dumps(to_tree(value)))


def size_up_to(tree: Any, limit: int, depth: int = 0, *, elided: bool = False) -> int:
    """The encoded size of `tree`, or some number above `limit` as soon as that is certain.

    A tree that, starting at `depth`, nests past `MAX_DEPTH` is above every limit, unless it is to be `elided` there.
    """
    if isinstance(tree, str):
        return len(tree) + 2 if len(tree) > limit else len(dumps(tree))
    if not isinstance(tree, dict | list):
        return len(dumps(tree))
    if depth >= MAX_DEPTH and elided:
        return len(dumps(TOO_DEEP))
    if depth >= MAX_DEPTH or 2 * len(tree) > limit:
        return limit + 1
    # An array of the keys has the object's brackets, keys and commas, and lacks only its colons.
    total = len(dumps(list(tree))) + len(tree) if isinstance(tree, dict) else max(len(tree) + 1, 2)
    for item in tree.values() if isinstance(tree, dict) else tree:
        total += size_up_to(item, limit - total, depth + 1, elided=elided)
        if total > limit:
            break
    return total


# Converting Python values

_TEXT = frozenset({str})
_LEAVES = frozenset({str, int, bool, type(None), Verbatim})


def to_tree(value: Any, depth: int = 0) -> Any:
    """A copy of `value` made of JSON's types, for a place `depth` levels down.

    A cycle, or nesting past `MAX_DEPTH`, is replaced by `TOO_DEEP`.
    """
    return _copy(value, set(), depth)


def is_elided(tree: Any) -> bool:
    """Whether a cycle or deep nesting was left out of `tree`."""
    return dumps(TOO_DEEP) in dumps(tree)


def unwrap(value: Any) -> Any:
    """`value` as a dict, a list or a JSON scalar. What a dict or list holds is left as it is.

    Dates and times become ISO 8601 text, and whatever else JSON lacks (a Decimal, a UUID, NaN) becomes its text.
    """
    if type(value) in _LEAVES or type(value) is list:
        return value
    if type(value) is dict and _TEXT.issuperset(map(type, value)):
        return value
    if isinstance(value, Mapping):
        return _object_of([(key if type(key) is str else _key(key), item) for key, item in value.items()])
    if isinstance(value, Enum):
        return unwrap(value.value)
    if isinstance(value, BaseModel):
        return unwrap(value.model_dump(warnings=False))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, str | bytes | bytearray | int | float | date | time):
        return _scalar(value)
    if isinstance(value, Sequence | ValuesView):
        return _row(value) or list(value)
    if isinstance(value, Set):
        return sorted(value, key=lambda item: dumps(to_tree(item)))
    return unwrap(value.tolist()) if type(value).__module__ == "numpy" and hasattr(value, "tolist") else str(value)


def _copy(value: Any, ancestors: set[int], depth: int) -> Any:
    if type(value) in _LEAVES:
        return value
    opened = unwrap(value)
    if not isinstance(opened, dict | list):
        return opened
    if id(value) in ancestors or depth >= MAX_DEPTH:
        return TOO_DEEP
    ancestors.add(id(value))
    copy: Any
    if isinstance(opened, dict):
        copy = {key: _copy(item, ancestors, depth + 1) for key, item in opened.items()}
    else:
        copy = [_copy(item, ancestors, depth + 1) for item in opened]
    ancestors.remove(id(value))
    return copy


def _row(values: Any) -> dict[str, Any] | None:
    """The fields of a sequence that names them: a named tuple, or a row from SQLAlchemy or sqlite3."""
    if hasattr(values, "_asdict"):
        return dict(values._asdict())
    return dict(values) if callable(getattr(values, "keys", None)) else None


def _scalar(value: str | bytes | bytearray | int | float | date | time) -> str | int | float:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int):
        return int(value)
    return float(value) if math.isfinite(value) else json.dumps(value)


def _key(key: object) -> str:
    if isinstance(key, RepeatedKey):
        return key
    tree = to_tree(key)
    return tree if isinstance(tree, str) else dumps(tree).decode()
