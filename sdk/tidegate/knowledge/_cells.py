"""Reads single metadata values as people, spreadsheets and loaders write them.

Each reader gives None for an empty cell, and raises `CellError` rather than guess.
"""

import ast
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime
from enum import StrEnum
from numbers import Real
from os import PathLike
from typing import TypeVar
from uuid import UUID

import orjson

Level = TypeVar("Level", bound=StrEnum)

# What spreadsheets, pandas and str(None) leave where there was no value. None of them can mean "no tags".
_PLACEHOLDERS = frozenset({"", "-", "–", "—", "none", "null", "nan", "nat", "na", "n/a", "#n/a", "<na>", "\\n"})
_PADDING = " \t\r\n\xa0\u3000\u200b\ufeff"
_SEPARATORS = re.compile(r"[,;|\r\n，；、]")
_MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_TIME = re.compile(r"[ T,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?\s*(z|utc|gmt|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_DATE = re.compile(r"(\d{1,4}|[a-z]+)(?:st|nd|rd|th)?[-/., 年]+(\d{1,2}|[a-z]+)(?:st|nd|rd|th)?[-/., 月]+(\d{1,4})日?")
_ISO_PLEASE = "Write it as YYYY-MM-DD."


class CellError(ValueError):
    """Says what is wrong with a value, to follow the name of its field. It never quotes the value."""


def trimmed(value: object) -> object:
    return value.strip(_PADDING) if isinstance(value, str) else value


def is_empty(value: object) -> bool:
    """True for None, NaN, pandas' missing values and the usual placeholders. An empty list is a value."""
    if isinstance(value, str):
        return value.strip(_PADDING).casefold() in _PLACEHOLDERS
    return value is None or (not isinstance(value, Collection) and str(value).casefold() in _PLACEHOLDERS)


def read_text(value: object) -> str | None:
    """Text as it is, and numbers, paths, dates and UUIDs as they print. A spreadsheet's 7.0 is 7."""
    if isinstance(value, str):
        return value if value.strip(_PADDING) else None
    if is_empty(value):
        return None
    if isinstance(value, bool) or not isinstance(value, Real | PathLike | UUID | date):
        raise CellError(f"is a {type(value).__name__}. Write it as text.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_level(value: object, levels: type[Level]) -> Level | None:
    if is_empty(value):
        return None
    with suppress(ValueError):
        return levels(str(trimmed(value)).casefold())
    raise CellError(f"is not one of {', '.join(levels)}.")


def read_tags(value: object) -> frozenset[str] | None:
    """A list, a list written as text, or tags between commas or semicolons. Only `[]` means that there are none."""
    items = _items(value)
    if items is None:
        return None
    tags = [read_text(item) for item in items]
    if None in tags:
        raise CellError("has a blank tag. Write [] for none.")
    return frozenset(tag for tag in tags if tag)


def read_cases(value: object) -> tuple[object, ...] | None:
    """Each case is a `CaseRef`, a mapping of its fields, or `workflow:case_id`."""
    items = [value] if isinstance(value, Mapping) else _items(value)
    return None if items is None else tuple(_case(item) if isinstance(item, str) else item for item in items)


def read_citation(value: object) -> Mapping[str, object] | None:
    """A `Citation`, its fields as a mapping or as JSON, or just a label."""
    if isinstance(value, str) and value.startswith("{"):
        value = _literal(value)
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "model_dump"):
        return dict(value.model_dump())
    return {"label": label} if (label := read_text(value)) else None


def read_date(value: object) -> date | None:
    """A date, the day of a datetime in its own zone, or text that can mean only one day."""
    if is_empty(value):
        return None
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = str(read_text(value) if isinstance(value, Real) else trimmed(value))[:100]
    if "W" not in text:  # An ISO week is not a day.
        with suppress(ValueError):
            return datetime.fromisoformat(text).date()
    parts = _DATE.fullmatch(_WEEKDAY.sub("", _TIME.sub("", text).casefold()))
    days = _readings(*parts.groups()) if parts else set()
    if len(days) > 1:
        raise CellError(f"is ambiguous: the day and the month could be either way round. {_ISO_PLEASE}")
    if not days:
        raise CellError(f"is not a date with a day, a month and a four-digit year. {_ISO_PLEASE}")
    return days.pop()


def _readings(first: str, second: str, third: str) -> set[date]:
    if len(first) == 4 and first.isdigit():
        orders = [(first, second, third)]
    else:
        orders = [(third, second, first), (third, first, second)] if len(third) == 4 else []
    days = set()
    for year, month, day in orders:
        named = [number for number, name in enumerate(_MONTHS, 1) if len(month) >= 3 and name.startswith(month)]
        with suppress(ValueError):
            days.add(date(int(year), named[0] if named else int(month), int(day)))
    return days


def _items(value: object) -> list[object] | None:
    if is_empty(value):
        return None
    if isinstance(value, str):
        text = value.strip(_PADDING)
        if text[0] + text[-1] in ("[]", "{}", "()"):
            if isinstance(parsed := _literal(text), list | tuple | set):
                return list(parsed)
            if isinstance(parsed, dict) and parsed:
                return [parsed]
            text = text[1:-1]
        return [item for part in _SEPARATORS.split(text) if (item := part.strip(_PADDING + "\"'“”‘’"))] or None
    if isinstance(value, Mapping | bytes):
        raise CellError(f"is a {type(value).__name__}. Write it as a list, or as text with commas.")
    return list(value) if isinstance(value, Collection) else [value]


def _literal(text: str) -> object:
    """What JSON or Python's repr wrote, or else the text itself."""
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return text


def _case(text: str) -> dict[str, str]:
    workflow, colon, case_id = text.partition(":")
    if not colon:
        raise CellError("must name each case as workflow:case_id.")
    return {"workflow": workflow.strip(), "case_id": case_id.strip()}
