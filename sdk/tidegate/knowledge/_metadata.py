"""Reads a document's metadata as the fields of a chunk. Whatever could publish it by mistake is refused."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import DataSensitivity
from tidegate.knowledge import _cells as cells
from tidegate.knowledge._cells import CellError
from tidegate.knowledge._types import KnowledgeChunk, TrustLevel, field_at_fault

Fields = dict[str, Any]

_CITATION_KEYS = ("label", "uri", "locator", "version")
_LOADER_KEYS = ("source", "title", "url", "page_label", "page_number")
_READERS: dict[str, Callable[[object], object]] = {
    "permissions": cells.read_tags,
    "sensitivity": partial(cells.read_level, levels=DataSensitivity),
    "trust": partial(cells.read_level, levels=TrustLevel),
    "effective_from": cells.read_date,
    "effective_to": cells.read_date,
    "cases": cells.read_cases,
    "citation": cells.read_citation,
    **dict.fromkeys(("account_id", "chunk_id", "source_id", "source_version"), cells.read_text),
    **dict.fromkeys((*_CITATION_KEYS, *_LOADER_KEYS), cells.read_text),
}
_BY_SPELLING = {name.replace("_", ""): name for name in _READERS}
_RESTRICTING = ("permissions", "sensitivity", "trust", "effective_from", "effective_to", "cases")
_NEVER_TEXT = ("permissions", "sensitivity", "effective_from", "effective_to")  # a sheet may be about trusts or cases
_REQUIRED = {
    "permissions": "Give tags, or [] for none, or pass defaults={'permissions': [...]}.",
    "sensitivity": f"Give one of {', '.join(DataSensitivity)}, or pass defaults={{'sensitivity': ...}}.",
}
_DEFAULTABLE = (*_RESTRICTING, "source_id", "source_version", *_CITATION_KEYS)


class MetadataError(ValueError):
    """Names a field and says what is wrong with it."""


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


def read_fields(metadata: Mapping[str, object]) -> Fields:
    """The values that mean something to us. Keys may differ in case and spacing; empty cells are left out."""
    fields: Fields = {}
    near_misses = {}
    for key, raw in metadata.items():
        name, exact = _field_named(key) if isinstance(key, str) else (None, False)
        if name and not exact and not cells.is_empty(raw):
            near_misses[name] = key
        elif name and exact and (value := _read(name, raw)) is not None and fields.setdefault(name, value) != value:
            raise MetadataError(f"{name} is given twice, with different values.")
    for name, key in near_misses.items():
        if name not in fields:
            raise MetadataError(f"{name} is missing, and {key!r} looks like it. Rename or remove that key.")
    return fields


def refuse_columns_left_in_text(row: str, metadata: Mapping[str, object]) -> None:
    """CSVLoader writes each column that is not in `metadata_columns` into the text, where it would restrict nothing."""
    if "row" not in metadata:
        return
    listed = {_field_named(key) for key in metadata if isinstance(key, str)}
    for column, _, cell in (line.partition(": ") for line in row.splitlines()):
        name = _BY_SPELLING.get(_spelling(column))
        if name in _NEVER_TEXT and (name, True) not in listed and not cells.is_empty(cell):
            raise MetadataError(f"{name} is in the text, not the metadata. Add it to the loader's metadata_columns.")


def with_fallbacks(fields: Fields, defaults: Fields) -> Fields:
    """The chunk's fields from `fields`, then from the keys that loaders set, then from `defaults`."""
    given = fields.get("citation", {})
    source = fields.get("source")
    page = fields.get("page_label") or fields.get("page_number")
    from_loader = {
        "source_id": given.get("source_id") or source,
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
    return {**{k: v for k, v in merged.items() if k in KnowledgeChunk.model_fields}, "citation": {**citation, **given}}


def build_chunk(fields: Fields) -> KnowledgeChunk:
    try:
        return KnowledgeChunk.model_validate(fields)
    except ValidationError as error:
        cause = refusal(error)
    raise MetadataError(cause)


def refusal(error: ValidationError) -> str:
    """Which field of a chunk is wrong and why, without its value."""
    reason = error.errors()[0]["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{field_at_fault(error)} is refused: {reason}."


def _read(name: str, raw: object) -> object:
    try:
        return _READERS[name](raw)
    except CellError as error:
        # A loader's own key may mean something else, such as a `source` that is an object.
        if name in _LOADER_KEYS:
            return None
        cause = str(error)
    raise MetadataError(f"{name} {cause}")


def _spelling(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.casefold())


@lru_cache(maxsize=1024)
def _field_named(key: str) -> tuple[str | None, bool]:
    """The field that `key` names and True, or a restricting field that it may be a typo of and False."""
    spelling = _spelling(key)
    if spelling in _BY_SPELLING and not key.startswith("_"):
        return _BY_SPELLING[spelling], True
    close = get_close_matches(spelling, [name.replace("_", "") for name in _RESTRICTING], n=1, cutoff=0.84)
    return (_BY_SPELLING[close[0]] if close else None), False
