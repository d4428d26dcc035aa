"""Chunks as the flat metadata that every vector store can hold, and the clauses that such metadata allows.

The chunk's own fields decide access. The keys that are filtered on only restate them, so a filter can pass too much and
do no harm. Some stores merge new metadata into old: a key is therefore always written, or harmless when stale.

| Keys | Hold |
|---|---|
| `account_id`, `source_id`, `sensitivity`, `trust` | Text |
| `chunk_id`, `source_version`, `effective_from`, `effective_to` | Text, empty when unset |
| `permissions`, `any_permissions`, `cases`, `citation` | JSON text |
| `tidegate_metadata` | The chunk's `metadata` as JSON text, so that its keys collide with none of these |
| `tidegate_tag_1` to `tidegate_tag_3`, `tidegate_case` | The first tags of `permissions`, and the case |
| `tidegate_kind` | The sensitivity, and whether it is tagged, tied to a case, authoritative and citable |
| `tidegate_any_0` to `tidegate_any_8` | Digests of `any_permissions`. Those after 0 are for a list |
| `tidegate_0_<key>` to `tidegate_8_<key>` | The same for a key of `metadata` |
| `tidegate_where` | "yes" if there was room for every key of `metadata` |
| `tidegate_from`, `tidegate_to` | Dates as the integer YYYYMMDD |
| `tidegate_format`, `tidegate_part` | The format's version, "2", and the synced part |
| `tidegate_write` | A digest of the ids that were written together |
| `tidegate_citable` | In format 1 only: the integer 0 or 1 |

The clauses state the whole rule for a chunk with up to three `permissions`, eight `any_permissions` and one case. They
test up to eight keys of a `where`, against stored lists of up to eight items, and a filter holds up to 10,000 values.
The re-check handles the rest.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from itertools import product

import orjson
from pydantic import ValidationError

from tidegate._principal import DataSensitivity
from tidegate.knowledge._access import Access, Unreadable, Viewer, as_visitor, texts_of
from tidegate.knowledge._documents import Document
from tidegate.knowledge._metadata import (
    RESTRICTING,
    Fields,
    MetadataError,
    build_chunk,
    field_named,
    read_fields,
    refuse_columns_left_in_text,
    with_fallbacks,
)
from tidegate.knowledge._narrowing import readable_restriction, stricter
from tidegate.knowledge._restrictions import front_matter, looks_restricting
from tidegate.knowledge._types import KnowledgeChunk, SourcePolicy, TrustLevel, validated_again
from tidegate.knowledge._vectors.filters import Bound, Clause, Condition, all_of, any_of, holds, none_of, one_of

_FORMATS = ("1", "2")
_TAG_SLOTS = ("tidegate_tag_1", "tidegate_tag_2", "tidegate_tag_3")
_ANY_KEY = "tidegate_any_{}"
_SET_SLOTS = 8
_MAX_WHERE_KEYS = 8
_PLAIN_KEY = re.compile(r"[A-Za-z0-9_]{1,25}")  # Chroma Cloud takes keys of 36 bytes, and PGVector only identifiers.
# Real values are written with a prefix or as digests, so that none can be taken for these.
_NONE, _SEVERAL = "none", "several"

NOT_OURS = none_of("tidegate_format", *_FORMATS)
NEWER = Unreadable("a newer release of tidegate wrote them. Upgrade tidegate.")

Flat = dict[str, str | int]


# Writing


def flatten(chunk: KnowledgeChunk, write_id: str, part: str | None, max_keys: int) -> Flat:
    """The metadata for a chunk that carries its account. Keys that only serve filters stop at `max_keys`."""
    access = Access.of(chunk)
    tags = [_tag(tag) for tag in sorted(chunk.permissions)] + [_NONE] * len(_TAG_SLOTS)
    cases = [_case(case) for case in access.cases]
    is_tagged = bool(chunk.permissions or chunk.any_permissions)
    is_authoritative = chunk.trust == TrustLevel.AUTHORITATIVE
    flat: Flat = {
        "account_id": chunk.account_id or "",
        "chunk_id": chunk.chunk_id,
        "source_id": chunk.source_id,
        "source_version": chunk.source_version or "",
        "effective_from": str(chunk.effective_from or ""),
        "effective_to": str(chunk.effective_to or ""),
        "permissions": orjson.dumps(sorted(chunk.permissions)).decode(),
        "any_permissions": orjson.dumps(sorted(chunk.any_permissions)).decode(),
        "cases": orjson.dumps([case.model_dump() for case in chunk.cases]).decode(),
        "citation": chunk.citation.model_dump_json(),
        "trust": chunk.trust.value,
        "sensitivity": chunk.sensitivity.value,
        "tidegate_format": _FORMATS[-1],
        "tidegate_metadata": orjson.dumps(chunk.metadata).decode(),
        "tidegate_part": part or "",
        "tidegate_write": write_id,
        "tidegate_from": _day(chunk.effective_from or date.min),
        "tidegate_to": _day(chunk.effective_to or date.max),
        "tidegate_kind": _kind(chunk.sensitivity, is_tagged, bool(cases), is_authoritative, access.citable),
        "tidegate_case": _SEVERAL if len(cases) > 1 else cases[0] if cases else _NONE,
        **dict(zip(_TAG_SLOTS, tags, strict=False)),
    }
    sets = {_where_key(key): texts_of(value) for key, value in chunk.metadata.items()}
    has_room = len(flat) + len(sets) + 2 <= max_keys
    flat["tidegate_where"] = "yes" if has_room else "no"
    return flat | _slots({_ANY_KEY: chunk.any_permissions, **(sets if has_room else {})}, max_keys - len(flat))


def _slots(sets: Mapping[str, Collection[str]], room: int) -> Flat:
    """Slot 0 of a set holds its only item, or else its size. Further slots hold the items, while there is room."""
    flat: Flat = {}
    room -= len(sets)
    for key, items in sets.items():
        digests = sorted(map(_digest, items))
        if len(digests) <= 1:
            flat[key.format(0)] = digests[0] if digests else _NONE
        elif len(digests) <= min(room, _SET_SLOTS):
            flat |= {key.format(slot): value for slot, value in enumerate([_size(len(digests)), *digests])}
            room -= len(digests)
        else:
            flat[key.format(0)] = _SEVERAL
    return flat


def write_id_of(chunks: Iterable[KnowledgeChunk]) -> str:
    """The same for the same chunk ids, so that workers which index the same files at once spare each other's work."""
    return hashlib.blake2b(orjson.dumps(sorted({chunk.chunk_id for chunk in chunks})), digest_size=16).hexdigest()


def without_nul(text: str) -> str:
    """PostgreSQL cannot hold NUL in text."""
    return text.replace("\0", " ")


# Reading


def unflatten(document: Document, defaults: Fields, keys: Iterable[str] = ()) -> KnowledgeChunk | Unreadable:
    """The chunk that a stored document stands for. One that we did not write gets `keys` of its own as `metadata`."""
    text, metadata = document.page_content, document.metadata
    version = metadata.get("tidegate_format")
    if version not in (None, *_FORMATS):
        return NEWER
    try:
        refuse_columns_left_in_text(text, metadata)
        fields = read_fields(metadata)
        if "account_id" not in fields:
            raise MetadataError("account_id is missing or empty. Index the documents again with sync_documents.")
        fields.setdefault("chunk_id", id_of(document))
        fallbacks = {"source_id": fields["chunk_id"], **({} if version else defaults)}
        kept = _kept_metadata(metadata) if version == "2" else {}
        chunk = build_chunk({**with_fallbacks(fields, fallbacks), "text": text, "metadata": kept})
        if not version:
            _refuse_front_matter(chunk)
    except MetadataError as error:
        return Unreadable(str(error))
    for key in () if version else keys:
        with suppress(KeyError, ValidationError):  # A value that no chunk could hold matches no filter.
            chunk = validated_again(chunk, metadata={**chunk.metadata, key: metadata[key]})
    return chunk


def _refuse_front_matter(chunk: KnowledgeChunk) -> None:
    found = front_matter(chunk.text)
    for key, value in found.entries if found and found.is_fenced else ():
        name, is_exact = field_named(key)
        if is_exact and name in RESTRICTING and stricter(chunk, readable_restriction(name, value)):
            raise MetadataError(
                f"{name} is in the text's front matter, where it restricts nothing, and the file's other pieces are "
                "still served. Move it to the metadata of them all."
            )


def unread_keys(document: Document) -> list[str]:
    """The keys that seem to restrict a document that we did not write, and that are none of our fields."""
    entries = document.metadata.items() if holds(NOT_OURS, document.metadata) else ()
    return [key for key, value in entries if looks_restricting(key, value) and not field_named(key)[1]]


def _kept_metadata(metadata: Mapping[str, object]) -> object:
    # Without this check, a store that dropped the key would publish the chunk.
    if not metadata.get("any_permissions"):
        raise MetadataError("any_permissions is missing. The store must keep every key that it is given.")
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(str(metadata.get("tidegate_metadata")))
    raise MetadataError("tidegate_metadata is missing or damaged. Index the documents again.")


def id_of(document: Document) -> str:
    """The store's id, which Qdrant gives in the metadata. In a store without ids, the text stands for it."""
    found = document.id or document.metadata.get("_id")
    if found is None:
        return hashlib.blake2b(ascii(document.page_content).encode(), digest_size=10).hexdigest()
    return str(found)


def part_of(document: Document) -> str | None:
    part = document.metadata.get("tidegate_part") if document.metadata.get("tidegate_format") == "2" else None
    return str(part) if part else None


# Filtering


def belongs_to(account_id: str, *source_ids: str, unless_written_by: str | None = None) -> Condition:
    parts: list[Condition] = [one_of("account_id", account_id)]
    if source_ids:
        parts.append(one_of("source_id", *source_ids))
    if unless_written_by is not None:
        parts.append(none_of("tidegate_write", unless_written_by))
    return all_of(*parts)


def clauses_for(viewer: Viewer, *, is_limited: bool) -> list[Clause]:
    """Clauses that each pass all that `viewer` may find, with those that usually narrow the most first.

    If a filter `is_limited` in size, sets are tested in cheaper and looser ways, for want of room for every slot.
    """
    not_1, not_2 = none_of("tidegate_format", "1"), none_of("tidegate_format", "2")

    def where(*depths: int) -> Iterator[Clause]:
        for depth, (key, wanted) in product(depths, viewer.where[:_MAX_WHERE_KEYS]):
            yield Clause(_overlaps(_where_key(key), wanted, depth), unless=none_of("tidegate_where", "yes"))

    def any_tag(*depths: int) -> Iterator[Clause]:
        for depth in depths if viewer.permissions else ():
            yield Clause(_overlaps(_ANY_KEY, viewer.permissions, depth, _NONE), unless=not_2)

    rule = [Clause(test, not_2) for test in _format_2_tests(viewer)]
    if is_limited:
        clauses = [*where(0), *rule, *any_tag(2, 0), *where(2, 4), *any_tag(4)]
    else:
        clauses = [*where(_SET_SLOTS), *rule, *any_tag(_SET_SLOTS)]
    # Format 1 has no metadata, so it meets no `where`.
    return clauses + ([Clause(not_1)] if viewer.where else [Clause(test, not_1) for test in _format_1_tests(viewer)])


def _format_2_tests(viewer: Viewer) -> Iterator[Condition]:
    yield _kinds_for(viewer)
    if viewer.shared_accounts:
        yield any_of(belongs_to(viewer.account_id), _kinds_for(as_visitor(viewer, viewer.account_id)))
    tags = _tag_tests(viewer) if viewer.permissions else []
    yield from (*tags[:1], *_date_tests(viewer), *([_case_test(viewer)] if viewer.cases else []), *tags[1:])


def _format_1_tests(viewer: Viewer) -> Iterator[Condition]:
    yield one_of("sensitivity", *_levels(viewer))
    yield from (*_tag_tests(viewer), _case_test(viewer), *_date_tests(viewer))
    if viewer.source_policy == SourcePolicy.AUTHORITATIVE_ONLY:
        yield one_of("trust", TrustLevel.AUTHORITATIVE.value)
    if viewer.source_policy == SourcePolicy.REQUIRE_CITATIONS:
        yield Bound("tidegate_citable", "gte", 1)
    if viewer.shared_accounts:
        visitor = as_visitor(viewer, viewer.account_id)
        is_open = all_of(one_of("sensitivity", *_levels(visitor)), *_tag_tests(visitor), _case_test(visitor))
        yield any_of(belongs_to(viewer.account_id), is_open)


def _kinds_for(viewer: Viewer) -> Condition:
    """One predicate for every part of the rule that has few possible values."""
    kinds = product(
        _levels(viewer),
        {False, bool(viewer.permissions)},
        {False, bool(viewer.cases)},
        {True, viewer.source_policy == SourcePolicy.AUTHORITATIVE_ONLY},
        {True, viewer.source_policy == SourcePolicy.REQUIRE_CITATIONS},
    )
    return one_of("tidegate_kind", *(_kind(*kind) for kind in kinds))


def _levels(viewer: Viewer) -> list[str]:
    return [level.value for level in DataSensitivity if level <= viewer.clearance]


def _tag_tests(viewer: Viewer) -> list[Condition]:
    """Slots fill in order with distinct tags, so a chunk with more than the caller holds fails at the next slot."""
    tags = (_NONE, *map(_tag, viewer.permissions))
    return [one_of(slot, *tags) for slot in _TAG_SLOTS[: len(tags)]]


def _case_test(viewer: Viewer) -> Condition:
    return one_of("tidegate_case", _NONE, *map(_case, viewer.cases), *([_SEVERAL] if viewer.cases else []))


def _date_tests(viewer: Viewer) -> list[Condition]:
    if viewer.as_of is None:
        return []
    return [Bound("tidegate_to", "gte", _day(viewer.as_of)), Bound("tidegate_from", "lte", _day(viewer.as_of))]


def _overlaps(key: str, wanted: Iterable[str], depth: int, *also: str) -> Condition:
    """Passes a set that has one of `wanted`, and any set that does not lie within the first `depth` slots."""
    digests = [_digest(item) for item in wanted]
    too_large = (_SEVERAL, *map(_size, range(max(depth + 1, 2), _SET_SLOTS + 1)))
    slots = (one_of(key.format(slot), *digests) for slot in range(1, depth + 1) if digests)
    return any_of(one_of(key.format(0), *digests, *too_large, *also), *slots)


# Stored data: none of these may change.


def _tag(tag: str) -> str:
    return f"tag:{tag}"


def _case(case: tuple[str, str]) -> str:
    return f"case:{case[0]}:{case[1]}"


def _day(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day


def _kind(sensitivity: str, *traits: bool) -> str:
    return f"{sensitivity}:{''.join(str(int(trait)) for trait in traits)}"


def _size(count: int) -> str:
    return f"size:{count}"


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _where_key(key: str) -> str:
    """With a place for the slot's number. A digest follows two underscores, so that no plain key can equal it."""
    return f"tidegate_{{}}_{key}" if _PLAIN_KEY.fullmatch(key) and key[0] != "_" else f"tidegate_{{}}__{_digest(key)}"
