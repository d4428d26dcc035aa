"""A policy, which says what a reply may show and how large it may be, and the reply that it makes of records."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    SkipValidation,
    model_serializer,
    model_validator,
)

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.projection._allowlist import Record, project
from tidegate.projection._fit import fit_tree
from tidegate.projection._json import dumps, is_elided, size_up_to
from tidegate.projection._strings import escaped_size, fitting_length, whole_words

Profile = Literal["fast", "balanced", "deep"]


def _checked_path(path: str) -> str:
    if not all(part.strip() for part in path.split(".")):
        raise ValueError("a path is one or more field names joined by dots, such as user.login")
    return path


_Path = Annotated[str, AfterValidator(_checked_path)]


class Policy(Model):
    """The fields that a reply may show and the bytes that it may take. `Policy()` keeps everything.

    A path starts at the record, and covers everything under it. A dotted path such as `user.login` reaches into objects
    and through lists, and also matches a key that is spelled with dots.

    On a tool, a policy with either list of fields fails closed: a result that is not records is withheld. With neither
    list, such a result is cut as text.

    Example:
        >>> policy = Policy(include_fields=["number", "user.login"], max_response_bytes=4000)
    """

    include_fields: tuple[_Path, ...] = ()
    """The allowlist; empty keeps all. A string, a number or null where a path expects an object is left out."""
    exclude_fields: Annotated[tuple[_Path, ...], Field(exclude_if=lambda paths: not paths)] = ()
    """Paths to leave out, even where the allowlist has them.

    `email` does not match `user.email`, nor the emails in `{"items": […]}` without `records_path="items"`. With that,
    `items.email` works too. A value part of the way along a path is also left out if it could hide the field: a string
    that contains its name, such as JSON or a `repr`, or a pair such as `["email", …]`.

    A field that is new, renamed or moved gets through, so prefer an allowlist for data that matters.
    """
    max_response_bytes: Annotated[int, Field(ge=0)] = 0
    """Ceiling on the whole encoded response, `_nexus` included. It must hold at least an empty response.

    0 is no limit for `apply`. On a tool, it means the middleware's default size.
    """
    strip_metadata: bool = False
    """Leave `_nexus` out of the reply. `Response.nexus` is then None."""
    overflow: Literal["trim", "drop"] = "trim"
    """`trim` shortens `content` from the last record backwards before it drops any; `drop` keeps fewer, whole ones."""
    records_path: _Path | None = None
    """Where the records lie in a tool's wrapped reply, such as `hits.hits`. The rest of the wrapper is left out."""
    pass_errors: bool = False
    """Let a tool's own error text reach the model, although the lists of fields cannot check it."""

    if TYPE_CHECKING:  # Type checkers would otherwise refuse a list of fields.

        def __init__(
            self,
            *,
            include_fields: Iterable[str] = ...,
            exclude_fields: Iterable[str] = ...,
            max_response_bytes: int = ...,
            strip_metadata: bool = ...,
            overflow: Literal["trim", "drop"] = ...,
            records_path: str | None = ...,
            pass_errors: bool = ...,
        ) -> None: ...

    @model_validator(mode="after")
    def _holds_an_empty_response(self) -> Self:
        if 0 < self.max_response_bytes < (least := empty_response_size(self)):
            raise ValueError(
                f"max_response_bytes is too small for an empty response: use at least {least}, or 0 for no limit"
            )
        return self


def hides_fields(policy: Policy | None) -> bool:
    """Whether a policy restricts fields, and so must withhold whatever is not records."""
    return policy is not None and bool(policy.include_fields or policy.exclude_fields)


class NexusMetadata(Model):
    """A reply's `_nexus` key: how its records were found, and whether they are complete. Keys keep this order."""

    stage: str = "structured"
    """How the records were found: `structured`, `lexical`, `hybrid`, `external`, or a name of your own."""
    semantic_unavailable: bool = False
    """Semantic search was wanted and could not run."""
    semantic_unavailable_reason: str | None = None
    """A fixed code, never an exception's text. Written only when `semantic_unavailable` is set."""
    result_count: Annotated[int, Field(ge=0)] = 0
    """The number of records in this page."""
    truncated: bool = False
    """Something was shortened or dropped to fit, or was nested too deeply."""
    next_cursor: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*={0,2}$")] | None = None
    """Where the next page starts, as opaque URL-safe base64. Written only when `has_more` is set."""
    has_more: bool = False
    """More records exist. It is set when any was dropped."""
    temporal_decay_applied: bool = False
    """Recency affected the order."""
    temporal_decay_mode: Literal["exponential", "step"] | None = None
    """How recency was weighed. Written only when `temporal_decay_applied` is set."""
    consistency_score: Annotated[float, Field(ge=0, le=1)] = 0.0
    """1 when the records are known to reflect every committed write, 0 when that is unverified."""
    profile: Profile = "fast"
    """How much effort the search was given."""

    @model_serializer(mode="wrap")
    def _without_unused_details(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields: dict[str, Any] = serialize(self)
        for detail, flag in (
            ("semantic_unavailable_reason", self.semantic_unavailable),
            ("next_cursor", self.has_more),
            ("temporal_decay_mode", self.temporal_decay_applied),
        ):
            if not (flag and fields.get(detail)):
                fields.pop(detail, None)
        return fields


class Response(Model):
    """The records that a policy let through, and their metadata."""

    records: SkipValidation[list[dict[str, Any]]]
    """Copies that hold only JSON's types: a date or a Decimal has become text."""
    nexus: NexusMetadata | None = None
    """None when the policy strips metadata."""

    def to_json(self) -> bytes:
        """`{"records":[…],"_nexus":{…}}`, compact and in UTF-8."""
        if self.nexus is None:
            return dumps({"records": self.records})
        return dumps({"records": self.records, "_nexus": self.nexus.model_dump()})


def empty_response_size(policy: Policy) -> int:
    return len(Response(records=[], nexus=None if policy.strip_metadata else NexusMetadata()).to_json())


def apply(records: Iterable[Any], policy: Policy, meta: NexusMetadata | None = None) -> Response:
    """Return the allowed fields of `records`, within the policy's budget.

    To fit the budget, it takes the first of these steps that works:

    1. Trim each record's `content` field to whole words, from the last record backwards. `overflow="drop"` skips this.
    2. Keep the leading records whole, and drop the rest.
    3. Keep the first record alone, with its `content` trimmed.
    4. Shrink that record's other fields too, as `fit_json` does.

    Args:
        records: Mappings, dataclasses, named tuples, pydantic models, or rows from `sqlite3` or SQLAlchemy.
        policy: The fields and the budget.
        meta: How the records were found. The response has a copy with `result_count` and `truncated` filled in. If
            records were dropped, `has_more` is set, and `next_cursor` is removed, since it would skip them.

    Raises:
        ConfigurationError: Something is not a record, or `meta` alone exceeds the budget.

    Example:
        >>> users = [{"id": 1, "email": "a@example.com"}]
        >>> apply(users, Policy(include_fields=["id"], strip_metadata=True)).to_json()
        b'{"records":[{"id":1}]}'
    """
    if not isinstance(policy, Policy):
        raise ConfigurationError(f"policy must be a Policy, not a {type(policy).__name__}.")
    if not isinstance(meta, NexusMetadata | None):
        raise ConfigurationError(f"meta must be a NexusMetadata or None, not a {type(meta).__name__}.")
    return respond(project(records, policy.include_fields, policy.exclude_fields), policy, meta)


def respond(records: list[Record], policy: Policy, meta: NexusMetadata | None = None) -> Response:
    """`apply` for records that are projected already."""
    envelope = _Envelope(policy, meta or NexusMetadata(), len(records))
    room = envelope.room(len(records), cut=False)
    if not policy.max_response_bytes or size_up_to(records, room, -1) <= room:
        return envelope.around(records, cut=is_elided(records))
    kept = _fitted(records, envelope, trim=policy.overflow == "trim") if records else []
    if envelope.room(len(kept), cut=bool(records)) < 2:
        needed = policy.max_response_bytes - envelope.room(0, cut=bool(records)) + 2
        raise ConfigurationError(f"The metadata alone takes {needed} bytes. Raise max_response_bytes, or strip it.")
    return envelope.around(kept, cut=True)


class _Envelope:
    """What surrounds the records. Its size depends on how many of them stay."""

    def __init__(self, policy: Policy, meta: NexusMetadata, total: int) -> None:
        self._policy, self._meta, self._total = policy, meta, total
        self._rooms: dict[tuple[int, bool, bool], int] = {}

    def around(self, records: list[Record], *, cut: bool) -> Response:
        return Response(records=records, nexus=self._nexus(len(records), cut))

    def room(self, count: int, *, cut: bool = True) -> int:
        """The bytes left for a list of `count` records, brackets included."""
        shape = (len(str(count)), count < self._total, cut)
        if shape not in self._rooms:
            empty = Response(records=[], nexus=self._nexus(count, cut))
            self._rooms[shape] = self._policy.max_response_bytes - len(empty.to_json()) + 2
        return self._rooms[shape]

    def _nexus(self, count: int, cut: bool) -> NexusMetadata | None:
        if self._policy.strip_metadata:
            return None
        changes: dict[str, Any] = {"result_count": count, "truncated": cut or self._meta.truncated}
        if count < self._total:
            changes.update(has_more=True, next_cursor=None)
        return self._meta.model_copy(update=changes)


def _fitted(records: list[Record], envelope: _Envelope, *, trim: bool) -> list[Record]:
    # "true" is a byte shorter than "false": the flag must not be the only thing that makes the records fit.
    room = envelope.room(len(records))
    room = min(room, size_up_to(records, room, -1) - 1)
    if kept := (_trimmed(records, room) if trim else []) or _leading(records[:-1], envelope.room):
        return kept
    if len(records) > 1:
        room = envelope.room(1)
    if kept := _trimmed(records[:1], room):
        return kept
    first = fit_tree(records[0], room - 2) if room >= 4 else {}
    return [first] if first.keys() & records[0].keys() else []


def fit_budget(records: Iterable[Any], max_bytes: int) -> tuple[list[Record], bool]:
    """Copies of `records` whose encoded list takes at most `max_bytes`, and whether anything was cut.

    `content` is trimmed to whole words from the last record backwards, no more than it must be. If empty `content`
    everywhere would still not fit, the leading records stay whole and the rest are dropped; a first record that is
    too large alone is trimmed, or dropped if that is not enough. `max_bytes <= 0` is no limit.

    Example:
        >>> fit_budget([{"content": "one two three"}], 24)
        ([{'content': 'one two'}], True)
    """
    copies = project(records, ())
    if max_bytes <= 0 or not copies or size_up_to(copies, max_bytes, -1) <= max_bytes:
        return copies, is_elided(copies)
    fitted = _trimmed(copies, max_bytes) or _leading(copies, lambda _: max_bytes) or _trimmed(copies[:1], max_bytes)
    return fitted, True


def _trimmed(records: list[Record], max_bytes: int) -> list[Record]:
    """Every record, with as much leading `content` as fits, or none at all if emptying it is not enough."""
    if 3 * len(records) > max_bytes:
        return []
    result = [{**record, "content": ""} if isinstance(record.get("content"), str) else record for record in records]
    room = max_bytes - size_up_to(result, max_bytes, -1)
    if room < 0:
        return []
    for original, copy in zip(records, result, strict=True):
        if copy is not original:
            content = original["content"]
            length = fitting_length(content, room)
            if length < len(content):
                copy["content"] = whole_words(content, length)
                break
            copy["content"] = content
            room -= escaped_size(content)
    return result


def _leading(records: list[Record], room_for: Callable[[int], int]) -> list[Record]:
    """The most leading records that fit whole, where `room_for(count)` is the budget of a list of that length."""
    size = 1
    for count, record in enumerate(records):
        size += len(dumps(record)) + 1
        if size > room_for(count + 1):
            return records[:count]
    return records


keep_stored_path("tidegate.projection._metadata", NexusMetadata)
keep_stored_path("tidegate.projection._response", Response)
