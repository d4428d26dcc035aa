"""Turns Python values into JSON trees, and measures trees."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence, Set, ValuesView
from datetime import date, time
from enum import Enum
from typing import Any

from pydantic import BaseModel

from tidegate.projection._json import RepeatedKey, Verbatim, dumps, object_of

MAX_DEPTH = 100
TOO_DEEP = "…nested too deeply"

_TEXT = frozenset({str})
_LEAVES = frozenset({str, int, bool, type(None), Verbatim})


def encoded_size(value: Any) -> int:
    """The length in bytes of `value` as the compact UTF-8 JSON that tidegate writes."""
    return len(dumps(to_tree(value)))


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
        return object_of([(key if type(key) is str else _key(key), item) for key, item in value.items()])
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


def size_up_to(tree: Any, limit: int, depth: int = 0) -> int:
    """The encoded size of `tree`, or some number above `limit` as soon as that is certain.

    A tree that, starting at `depth`, nests past `MAX_DEPTH` is above every limit.
    """
    if isinstance(tree, str):
        return len(tree) + 2 if len(tree) > limit else len(dumps(tree))
    if not isinstance(tree, dict | list):
        return len(dumps(tree))
    if depth >= MAX_DEPTH or 2 * len(tree) > limit:
        return limit + 1
    # An array of the keys has the object's brackets, keys and commas, and lacks only its colons.
    total = len(dumps(list(tree))) + len(tree) if isinstance(tree, dict) else max(len(tree) + 1, 2)
    for item in tree.values() if isinstance(tree, dict) else tree:
        total += size_up_to(item, limit - total, depth + 1)
        if total > limit:
            break
    return total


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
