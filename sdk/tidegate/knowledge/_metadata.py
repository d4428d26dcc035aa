"""Reads a document's metadata as the fields of a chunk. Whatever could publish it by mistake is refused."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import date, datetime
from difflib import get_close_matches
from enum import StrEnum
from functools import cache, lru_cache, partial
from numbers import Real
from os import PathLike
from typing import Any, TypeVar
from uuid import UUID

import orjson
from pydantic import TypeAdapter, ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import DataSensitivity
from tidegate.knowledge._types import KnowledgeChunk, TrustLevel, first_fault

Fields = dict[str, Any]
_Level = TypeVar("_Level", bound=StrEnum)

# Single values, as people, spreadsheets and loaders write them. Each reader gives None for an empty cell, and raises
# `CellError` rather than guess.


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


def read_level(value: object, levels: type[_Level]) -> _Level | None:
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


# A document's fields


_CHUNK_FIELDS = frozenset(KnowledgeChunk.model_fields)
_CITATION_KEYS = ("label", "uri", "locator", "version")
_LOADER_KEYS = ("source", "title", "url", "page_label", "page_number")
_READERS: dict[str, Callable[[object], object]] = {
    "permissions": read_tags,
    "any_permissions": read_tags,
    "sensitivity": partial(read_level, levels=DataSensitivity),
    "trust": partial(read_level, levels=TrustLevel),
    "effective_from": read_date,
    "effective_to": read_date,
    "cases": read_cases,
    "citation": read_citation,
    **dict.fromkeys(("account_id", "chunk_id", "source_id", "source_version"), read_text),
    **dict.fromkeys((*_CITATION_KEYS, *_LOADER_KEYS), read_text),
}
FIELD_NAMES = tuple(_READERS)
_BY_SPELLING = {name.replace("_", ""): name for name in _READERS}
RESTRICTING = ("permissions", "any_permissions", "sensitivity", "trust", "effective_from", "effective_to", "cases")
ACCESS_COLUMNS = frozenset(RESTRICTING) - {"trust", "cases"}
"""Columns of these names must be metadata, not text. The other two may be what a sheet is about."""
_REQUIRED = {
    "permissions": "Give tags, or [] for none, or pass defaults={'permissions': [...]}.",
    "sensitivity": f"Give one of {', '.join(DataSensitivity)}, or pass defaults={{'sensitivity': ...}}.",
}
_DEFAULTABLE = (*RESTRICTING, "source_id", "source_version", *_CITATION_KEYS)


class MetadataError(ValueError):
    """Names a field and says what is wrong with it."""


@lru_cache(maxsize=1024)
def spelling_of(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.casefold())


@lru_cache(maxsize=1024)
def field_named(key: str) -> tuple[str | None, bool]:
    """The field that `key` names and True, or a restricting field that it may be a typo of and False."""
    spelling = spelling_of(key)
    if spelling in _BY_SPELLING and not key.startswith("_"):
        return _BY_SPELLING[spelling], True
    close = get_close_matches(spelling, [name.replace("_", "") for name in RESTRICTING], n=1, cutoff=0.84)
    return (_BY_SPELLING[close[0]] if close else None), False


def read_defaults(defaults: Mapping[str, object] | None) -> Fields:
    """Check a user's `defaults=` once, when it is given."""
    if defaults is None:
        return {}
    if not isinstance(defaults, Mapping) or not defaults.keys() <= set(_DEFAULTABLE):
        raise ConfigurationError(f"defaults= takes a mapping with keys among {', '.join(_DEFAULTABLE)}.")
    try:
        return read_fields(defaults)
    except MetadataError as error:
        cause = str(error)
    raise ConfigurationError(f"In defaults=, {cause}")


def read_fields(
    metadata: Mapping[str, object], named: Callable[[str], tuple[str | None, bool]] = field_named
) -> Fields:
    """The values that mean something to us. Keys may differ in case and spacing; empty cells are left out."""
    fields: Fields = {}
    near_misses = {}
    for key, raw in metadata.items():
        name, exact = named(key) if isinstance(key, str) else (None, False)
        if name and not exact and not is_empty(raw):
            near_misses[name] = key
        elif name and exact and (value := _read(name, raw)) is not None and fields.setdefault(name, value) != value:
            raise MetadataError(f"{name} is given twice, with different values.")
    for name, key in near_misses.items():
        if name not in fields:
            raise MetadataError(f"{name} is missing, and {key!r} looks like it. Rename or remove that key.")
    return fields


def cells_in_text(text: str, metadata: Mapping[str, object]) -> list[tuple[str, str]]:
    """The columns and values in a sheet's row. CSVLoader writes those not in `metadata_columns` into the text."""
    return [line.partition(": ")[::2] for line in text.splitlines()] if "row" in metadata else []


def column_in_text_error(name: str) -> MetadataError:
    return MetadataError(f"{name} is in the text, not the metadata. Add it to the loader's metadata_columns.")


def refuse_columns_left_in_text(text: str, metadata: Mapping[str, object]) -> None:
    """Refuse a row whose text has a restricting column that its metadata lacks, since it would restrict nothing."""
    for column, cell in cells_in_text(text, metadata):
        name = _BY_SPELLING.get(spelling_of(column))
        if name in ACCESS_COLUMNS and not is_empty(cell):
            listed = {field_named(key) for key in metadata if isinstance(key, str)}
            if (name, True) not in listed:
                raise column_in_text_error(name)


def source_id_of(fields: Fields, defaults: Fields) -> str | None:
    given = fields.get("source_id") or fields.get("citation", {}).get("source_id")
    source_id: str | None = given or fields.get("source") or defaults.get("source_id")
    return source_id


def with_fallbacks(fields: Fields, defaults: Fields) -> Fields:
    """The chunk's fields from `fields`, then from the keys that loaders set, then from `defaults`."""
    given = fields.get("citation", {})
    source = fields.get("source")
    page = fields.get("page_label") or fields.get("page_number")
    from_loader = {
        "source_id": source_id_of(fields, defaults),
        "source_version": fields.get("version"),
        "label": fields.get("title"),
        "uri": fields.get("url") or (source if source and source.startswith(("http://", "https://")) else None),
        "locator": page and f"page {page}",
    }
    merged = {"trust": TrustLevel.RETRIEVED, **defaults, **{k: v for k, v in from_loader.items() if v}, **fields}
    for name, fix in _REQUIRED.items():
        if name not in merged:
            raise MetadataError(f"{name} is missing or empty. {fix}")
    if "source_id" not in merged:
        raise MetadataError("source_id is missing or empty. Give it or source, or pass defaults={'source_id': ...}.")
    citation = {"source_id": merged["source_id"], "label": merged["source_id"]}
    citation |= {key: merged[key] for key in _CITATION_KEYS if key in merged}
    return {**{k: v for k, v in merged.items() if k in _CHUNK_FIELDS}, "citation": {**citation, **given}}


def build_chunk(fields: Fields) -> KnowledgeChunk:
    try:
        return KnowledgeChunk.model_validate(fields)
    except ValidationError as error:
        cause = refusal(error)
    raise MetadataError(cause)


def validated(name: str, value: object) -> object:
    """`value` as the field `name` of a chunk would hold it."""
    try:
        return _validator_of(name)(value)
    except ValidationError as error:
        cause = refusal(error, name)
    raise MetadataError(cause)


@cache
def _validator_of(name: str) -> Callable[[object], object]:
    return TypeAdapter(KnowledgeChunk.__annotations__[name]).validator.validate_python


def refusal(error: ValidationError, name: str | None = None) -> str:
    """Which field of a chunk is wrong and why, without its value."""
    field, reason = first_fault(error)
    return f"{name or field} is refused: {reason}."


def _read(name: str, raw: object) -> object:
    try:
        return _READERS[name](raw)
    except CellError as error:
        # A loader's own key may mean something else, such as a `source` that is an object.
        if name in _LOADER_KEYS:
            return None
        cause = str(error)
    raise MetadataError(f"{name} {cause}")
