"""Chunks as the flat metadata that every vector store can hold, and the filters that such metadata allows.

The chunk's own fields decide access. The `tidegate_` keys only restate them in a form that a filter can test.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import orjson

from tidegate._principal import DataSensitivity
from tidegate.knowledge._access import Access, Unreadable, Viewer
from tidegate.knowledge._metadata import (
    Fields,
    MetadataError,
    build_chunk,
    read_fields,
    refuse_columns_left_in_text,
    with_fallbacks,
)
from tidegate.knowledge._types import KnowledgeChunk, SourcePolicy, TrustLevel

FORMAT = 1
_TAG_SLOTS = ("tidegate_tag_1", "tidegate_tag_2", "tidegate_tag_3")
# Real values are written with a prefix, so that none can be taken for these.
_NONE, _SEVERAL = "none", "several"


@dataclass(frozen=True)
class OneOf:
    key: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class Bound:
    key: str
    operator: Literal["lte", "gte"]
    value: int


@dataclass(frozen=True)
class Differs:
    """Holds where the key is missing, too."""

    key: str
    value: str


@dataclass(frozen=True)
class Group:
    operator: Literal["and", "or"]
    parts: tuple["Condition", ...]


Condition = OneOf | Bound | Differs | Group


def flatten(chunk: KnowledgeChunk, account_id: str, write_id: str) -> dict[str, str | int]:
    """Every key is always there, since some stores merge new metadata into old and would keep a stale value."""
    access = Access.of(chunk)
    tags = [_tag(tag) for tag in sorted(chunk.permissions)] + [_NONE] * len(_TAG_SLOTS)
    cases = [_case(case) for case in access.cases]
    return {
        "account_id": account_id,
        "chunk_id": chunk.chunk_id,
        "source_id": chunk.source_id,
        "source_version": chunk.source_version or "",
        "effective_from": str(chunk.effective_from or ""),
        "effective_to": str(chunk.effective_to or ""),
        "permissions": orjson.dumps(sorted(chunk.permissions)).decode(),
        "cases": orjson.dumps([case.model_dump() for case in chunk.cases]).decode(),
        "citation": chunk.citation.model_dump_json(),
        "trust": chunk.trust.value,
        "sensitivity": chunk.sensitivity.value,
        "tidegate_format": str(FORMAT),
        "tidegate_write": write_id,
        "tidegate_from": _day(chunk.effective_from or date.min),
        "tidegate_to": _day(chunk.effective_to or date.max),
        "tidegate_citable": int(access.citable),
        "tidegate_case": _SEVERAL if len(cases) > 1 else cases[0] if cases else _NONE,
        **dict(zip(_TAG_SLOTS, tags, strict=False)),
    }


def write_id_of(chunks: Iterable[KnowledgeChunk]) -> str:
    """The same for the same chunk ids, so that workers which index the same files at once spare each other's work."""
    return hashlib.blake2b(orjson.dumps(sorted({chunk.chunk_id for chunk in chunks})), digest_size=16).hexdigest()


def unflatten(
    text: str, metadata: Mapping[str, object], document_id: str | None, defaults: Fields
) -> KnowledgeChunk | Unreadable:
    """The chunk that a stored document stands for, whether we wrote it or its owner did."""
    if metadata.get("tidegate_format") not in (None, str(FORMAT)):
        return Unreadable("a newer release of tidegate wrote them. Upgrade tidegate.")
    try:
        refuse_columns_left_in_text(text, metadata)
        fields = read_fields(metadata)
        if "account_id" not in fields:
            raise MetadataError("account_id is missing or empty. Index the documents again with index_documents.")
        if "chunk_id" not in fields:
            fields["chunk_id"] = document_id or hashlib.blake2b(ascii(text).encode(), digest_size=10).hexdigest()
        ours = metadata.get("tidegate_format") is not None
        fallbacks = {"source_id": fields["chunk_id"], **({} if ours else defaults)}
        return build_chunk({**with_fallbacks(fields, fallbacks), "text": text})
    except MetadataError as error:
        return Unreadable(str(error))


def could_be_visible(viewer: Viewer) -> Condition:
    """Passes every chunk that `viewer` may see, and few others.

    It is exact for a chunk of ours with up to three tags and one case. Of other documents it tests only the account.
    """
    levels = [level.value for level in DataSensitivity if level <= viewer.clearance]
    tags = (_NONE, *map(_tag, sorted(viewer.permissions)))
    parts: list[Condition] = [
        OneOf("sensitivity", tuple(levels)),
        *(OneOf(slot, tags) for slot in _TAG_SLOTS),
        OneOf("tidegate_case", (_NONE, _SEVERAL, *map(_case, sorted(viewer.cases))) if viewer.cases else (_NONE,)),
    ]
    if viewer.as_of is not None:
        parts += [Bound("tidegate_from", "lte", _day(viewer.as_of)), Bound("tidegate_to", "gte", _day(viewer.as_of))]
    if viewer.source_policy == SourcePolicy.AUTHORITATIVE_ONLY:
        parts.append(OneOf("trust", (TrustLevel.AUTHORITATIVE.value,)))
    if viewer.source_policy == SourcePolicy.REQUIRE_CITATIONS:
        parts.append(Bound("tidegate_citable", "gte", 1))
    if_ours = Group("or", (Differs("tidegate_format", str(FORMAT)), Group("and", tuple(parts))))
    return Group("and", (belongs_to(viewer.account_id), if_ours))


def belongs_to(account_id: str, *source_ids: str, unless_written_by: str | None = None) -> Condition:
    parts: list[Condition] = [OneOf("account_id", (account_id,))]
    if source_ids:
        parts.append(OneOf("source_id", source_ids))
    if unless_written_by is not None:
        parts.append(Differs("tidegate_write", unless_written_by))
    return Group("and", tuple(parts)) if len(parts) > 1 else parts[0]


def holds(condition: Condition, metadata: Mapping[str, object]) -> bool:
    match condition:
        case OneOf(key, values):
            return metadata.get(key) in values
        case Differs(key, other):
            return metadata.get(key) != other
        case Bound(key, operator, limit):
            value = metadata.get(key)
            return isinstance(value, int) and (value <= limit if operator == "lte" else value >= limit)
        case Group(joiner, parts):
            return (all if joiner == "and" else any)(holds(part, metadata) for part in parts)


def as_operators(condition: Condition, *, ne_passes_missing: bool) -> dict[str, Any]:
    """The `$and` and `$in` style, which Chroma and langchain-postgres share."""
    match condition:
        case OneOf(key, values):
            return {key: {"$in": list(values)}}
        case Bound(key, operator, limit):
            return {key: {f"${operator}": limit}}
        case Differs(key, value):
            differs = {key: {"$ne": value}}
            return differs if ne_passes_missing else {"$or": [{key: {"$exists": False}}, differs]}
        case Group(joiner, parts):
            return {f"${joiner}": [as_operators(part, ne_passes_missing=ne_passes_missing) for part in parts]}


def _tag(tag: str) -> str:
    return f"tag:{tag}"


def _case(case: tuple[str, str]) -> str:
    return f"case:{case[0]}:{case[1]}"


def _day(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day
