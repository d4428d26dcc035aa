"""Decides which members of an array or object give way last."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tidegate.projection._fit_string import is_atomic

_LONG_MAP_KEYS = 48
_MOST_FAILURES = 200

_NAMING_WORDS = ("name", "title", "id", "key", "number", "path", "version")
_NAMING_KEYS = frozenset(_NAMING_WORDS)
_ERROR_WORDS = ("error", "errors", "exception", "failure", "failures")
_STATUS_WORDS = ("status", "state", "phase", "result", "outcome", "conclusion", "level", "severity", "action")
_SUCCESS_WORDS = ("ok", "success", "passed", "healthy")
_TELLING_KEYS = frozenset(
    {*_ERROR_WORDS, *_STATUS_WORDS, *_SUCCESS_WORDS, "message", "reason", "code", "exitcode", "content", "text"}
)


def _spellings(*words: str) -> frozenset[str]:
    return frozenset(spelling for word in words for spelling in (word, word.title(), word.upper()))


_ERROR_KEYS = _spellings(*_ERROR_WORDS)
_SUCCESS_KEYS = _spellings(*_SUCCESS_WORDS)
_VERDICT_KEYS = _spellings(*_STATUS_WORDS) | _ERROR_KEYS | _SUCCESS_KEYS
_FAILED = _spellings("fail", "failed", "failure", "failing", "error", "errored", "fatal", "critical", "unhealthy")
_FAILED_LINE = re.compile(r"ERROR|FAIL|FATAL|[Ee]rror:|Exception\b")


def is_collection(container: dict[str, Any] | list[Any]) -> bool:
    """Whether the members are items of one kind (an array, or a map by id) and not the fields of a record."""
    if isinstance(container, list) or len(container) > _LONG_MAP_KEYS:
        return True
    if len(container) < 8:
        return False
    first, *others = container.values()
    return isinstance(first, dict) and all(isinstance(item, dict) and item.keys() & first.keys() for item in others)


def ends_first(count: int) -> Iterator[int]:
    """The indexes below `count`, from both ends inwards."""
    return (count - 1 - step // 2 if step % 2 else step // 2 for step in range(count))


def failures(items: list[Any]) -> list[int]:
    """The indexes of the first items that report a failure."""
    return list(islice((index for index, item in enumerate(items) if _reports_failure(item)), _MOST_FAILURES))


def named_fields(keys: list[str]) -> list[int]:
    """The indexes of the keys that name a record or tell its state, for an object too wide to rank in full."""
    return [index for index, key in enumerate(keys) if key in _NAMING_KEYS or key in _TELLING_KEYS]


def headline(fields: dict[str, Any]) -> str | None:
    """The key that best names an object or tells its state."""
    return next((key for key in (*_NAMING_WORDS, *_STATUS_WORDS, "message") if key in fields), None)


def fields_by_worth(keys: list[str], values: list[Any]) -> list[int]:
    """A record's field indexes: what names it, its state, short values, long or nested ones, then empty ones."""
    return sorted(ends_first(len(keys)), key=lambda index: _rank(keys[index], values[index]))


def _rank(key: str, value: Any) -> int:
    if value is None or value in ("", [], {}):
        return 6
    word = key.replace("_", "").lower()
    if word in _NAMING_KEYS:
        return 0
    if word not in _ERROR_WORDS and isinstance(value, dict) and (inner := headline(value)):
        return 2 if inner in _NAMING_KEYS else 3
    if word in _TELLING_KEYS:
        return 1
    return 5 if isinstance(value, dict | list) or (isinstance(value, str) and not is_atomic(value)) else 4


def _reports_failure(item: Any, *, nested: bool = False) -> bool:
    if isinstance(item, str):
        return _FAILED_LINE.search(item, 0, 200) is not None
    if not isinstance(item, dict) or _VERDICT_KEYS.isdisjoint(item):
        return False
    for key in _VERDICT_KEYS.intersection(item):
        value = item[key]
        if key in _ERROR_KEYS:
            failed = bool(value)
        elif key in _SUCCESS_KEYS:
            failed = value is False
        elif isinstance(value, dict):
            failed = not nested and _reports_failure(value, nested=True)
        else:
            failed = isinstance(value, str) and value in _FAILED
        if failed:
            return True
    return False
