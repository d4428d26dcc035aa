"""What is asked of a knowledge provider, and what it gives back."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from numbers import Integral, Real
from typing import Annotated, Any, Literal, Protocol, Self, get_args, runtime_checkable

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from tidegate._errors import ConfigurationError
from tidegate._imports import keep_stored_path
from tidegate._model import FrozenDict, Level, Model, is_unset
from tidegate._principal import DataSensitivity, Key, Principal
from tidegate._steps import async_only
from tidegate.knowledge._errors import content_free
from tidegate.projection import NexusMetadata
from tidegate.projection._policy import Profile as Profile

MAX_QUERY_CHARS = 16_384
MAX_CHUNK_CHARS = 100_000
MAX_CITATION_CHARS = 4_096
MAX_CHUNKS = 10_000
MAX_METADATA_BYTES = 16_384
MAX_WHERE_BYTES = 262_144

_SURROGATE = re.compile("[\ud800-\udfff]")
_NULL_IS_EMPTY = BeforeValidator(lambda values: {} if values is None else values)


def _text_within(limit: int, fix: str) -> AfterValidator:
    """Bounds a text and replaces its lone surrogates, which PDF loaders produce and UTF-8 cannot hold."""

    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"it is {len(text):,} characters long and the limit is {limit:,}; {fix}")
        return text if text.isascii() else _SURROGATE.sub("\ufffd", text)

    return AfterValidator(check)


_CitationText = Annotated[str, _text_within(MAX_CITATION_CHARS, "shorten it")]


def _values_within(limit: int) -> AfterValidator:
    """Freezes a mapping of plain values and lists of them, and bounds its JSON."""

    def check(values: Mapping[str, object]) -> FrozenDict:
        if not values:
            return FrozenDict()
        frozen = FrozenDict({key: _plain_or_tuple(values[key]) for key in sorted(values)})
        if (size := len(orjson.dumps(frozen))) > limit:
            raise ValueError(f"it is {size:,} bytes long as JSON and the limit is {limit:,}")
        return frozen

    return AfterValidator(check)


def _plain_or_tuple(value: object) -> object:
    if isinstance(value, set | frozenset):
        return tuple(sorted(map(_plain, value), key=str))
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else _plain(value)


def _plain(value: object) -> str | int | float:
    match value:
        case bool():
            return value
        case str():
            return _SURROGATE.sub("\ufffd", str.__str__(value))
        case date():
            return value.isoformat()
        case Integral():
            return int(value) if int(value).bit_length() < 64 else str(value)
        case Real() if math.isfinite(value):
            return float(value)
    raise ValueError("each value must be text, a finite number, a boolean, a date or a list of these")


class TrustLevel(Level):
    """How far a text can be relied on, in ascending order."""

    UNTRUSTED = "untrusted"
    RETRIEVED = "retrieved"
    AUTHORITATIVE = "authoritative"


class SourcePolicy(StrEnum):
    """Which sources may answer a request."""

    ANY_SOURCE = "any_source"
    AUTHORITATIVE_ONLY = "authoritative_only"
    REQUIRE_CITATIONS = "require_citations"
    """Only chunks whose citation has a `uri` or a `locator`."""
    NO_RETRIEVAL = "no_retrieval"
    """Nothing is searched."""


class CaseRef(Model):
    """A case, such as a ticket or a claim. `workflow` and `case_id` identify it."""

    workflow: Key
    """The kind of case."""
    case_id: Key
    """Its id within the workflow."""
    expected_revision: int = Field(default=0, ge=0)
    """The revision that the caller saw, for your own providers. It plays no part in access."""


class Citation(Model):
    """Where a reader can find a chunk."""

    source_id: Key
    """The document."""
    label: _CitationText
    """Its name, as a person would say it."""
    uri: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """A link to it."""
    locator: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """The section, page or article."""
    version: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """The edition to show to a reader."""


class KnowledgeChunk(Model):
    """A passage, with where it came from and who may read it.

    Example:
        >>> chunk = KnowledgeChunk(
        ...     chunk_id="leave#1", source_id="leave", text="Staff get 25 days.", permissions=["hr"],
        ...     trust="authoritative", sensitivity="internal", citation=Citation(source_id="leave", label="Leave"),
        ... )
    """

    chunk_id: Key
    """Unique within the account."""
    source_id: Key
    """The document that it is part of."""
    source_version: Key | None = Field(default=None, exclude_if=is_unset)
    """The document's version. A new one gives the chunk a new citation id."""
    effective_from: date | None = Field(default=None, exclude_if=is_unset)
    """The first day on which it applies."""
    effective_to: date | None = Field(default=None, exclude_if=is_unset)
    """The last day on which it applies."""
    permissions: frozenset[Key] = frozenset()
    """Tags that a caller must hold, all of them."""
    citation: Citation
    """What to show a reader."""
    text: Annotated[str, _text_within(MAX_CHUNK_CHARS, "split the document into smaller chunks")]
    """At most 100,000 characters. Lone surrogates become U+FFFD."""
    trust: TrustLevel
    """How far it can be relied on."""
    sensitivity: DataSensitivity
    """The clearance that a caller needs."""
    account_id: Key | None = Field(default=None, exclude_if=is_unset)
    """Its tenant, stamped by the provider. The adapters withhold a chunk that has none."""
    cases: tuple[CaseRef, ...] = Field(default=(), exclude_if=is_unset)
    """If there are any, only a request that names one of them sees the chunk."""
    any_permissions: frozenset[Key] = Field(default=frozenset(), exclude_if=is_unset)
    """If there are any, a caller must hold one of these tags, as well as all of `permissions`."""
    metadata: Annotated[Mapping[Key, Any], _values_within(MAX_METADATA_BYTES), _NULL_IS_EMPTY] = Field(
        default_factory=FrozenDict, exclude_if=is_unset
    )
    """Your own keys, for `where`. A value is text, a number, a boolean or a list of these. Dates become ISO text."""

    def is_effective_on(self, day: date) -> bool:
        """Whether `day` lies between the chunk's dates. Both ends are inclusive, and a missing one is open."""
        return is_within(day.date() if isinstance(day, datetime) else day, self.effective_from, self.effective_to)

    @field_validator("cases", "any_permissions", mode="before")
    @classmethod
    def _nullis_unset(cls, items: object) -> object:
        return () if items is None else items

    @model_validator(mode="after")
    def _dates_are_in_order(self) -> Self:
        if self.effective_from and self.effective_to and self.effective_to < self.effective_from:
            raise ValueError("effective_to is before effective_from")
        return self

    @field_serializer("permissions", "any_permissions", when_used="json")
    def _sorted(self, permissions: frozenset[str]) -> list[str]:
        return sorted(permissions)


class KnowledgeRequest(Model):
    """One search.

    Example:
        >>> request = KnowledgeRequest(account_id="acme", query="parental leave", max_chunks=3, as_of="2026-01-31")
    """

    account_id: Key
    """The tenant to search. It must be the principal's."""
    query: Annotated[str, _text_within(MAX_QUERY_CHARS, "search with fewer words")]
    """Plain text of at most 16,384 characters. Nothing in it is an operator."""
    locale: str = "en"
    """The caller's BCP 47 language tag."""
    case_refs: tuple[CaseRef, ...] = ()
    """The cases in hand, which open the chunks tied to them."""
    source_policy: SourcePolicy = SourcePolicy.ANY_SOURCE
    """Which sources may answer."""
    max_chunks: int | None = Field(default=None, ge=1, le=MAX_CHUNKS)
    """The most chunks to return, up to 10,000. With None, the provider decides."""
    as_of: date | None = Field(default=None, exclude_if=is_unset)
    """Only chunks in effect on this day are visible. With None, dates hide nothing."""
    where: Annotated[Mapping[Key, Any], _values_within(MAX_WHERE_BYTES), _NULL_IS_EMPTY] = Field(
        default_factory=FrozenDict, exclude_if=is_unset
    )
    """Only chunks whose `metadata` has every key with this value, or with one of a list. Values compare as text."""


class Decay(Model):
    """Scores become 0.7 × relevance + 0.3 × recency. Give one of the two fields.

    Relevance is a chunk's score divided by the best. Age runs from `effective_from` to the request's `as_of`, or to
    today in UTC. Undated and future chunks have recency 1.
    """

    half_life_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Exponential decay: recency halves with each this many days of age."""
    threshold_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Step decay: recency is 1 before this age, then 0.1."""

    @property
    def mode(self) -> Literal["exponential", "step"]:
        return "step" if self.half_life_days is None else "exponential"

    @model_validator(mode="after")
    def _has_one_mode(self) -> Self:
        if (self.half_life_days is None) == (self.threshold_days is None):
            raise ValueError("give either half_life_days (exponential decay) or threshold_days (step decay)")
        return self


class Page(Model):
    """What one call to `search` found."""

    chunks: list[KnowledgeChunk]
    """Best first."""
    scores: list[float]
    """One for each chunk. They can be compared within a search, not between searches."""
    nexus: NexusMetadata
    """How the chunks were found, and the cursor for more."""


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """The visible chunks of one search, and what is known about it."""

    chunks: list[KnowledgeChunk] = field(default_factory=list, repr=False)
    """Best first."""
    nexus: NexusMetadata = field(default_factory=lambda: NexusMetadata(stage="external"))
    """How they were found. `truncated` is set along with `hit_bound`."""
    withheld: int = 0
    """How many candidates the caller may not see. It is for operators: do not show it to the caller."""
    hit_bound: bool = False
    """The search fell short and stopped at its bound, so more visible chunks may exist."""


@runtime_checkable
class KnowledgeProvider(Protocol):
    """A source of chunks. Yours needs only one of the two methods; a subclass of this inherits the other.

    Example:
        >>> class Wiki(KnowledgeProvider):
        ...     def retrieve(self, request, *, principal):
        ...         return []  # The best matches for request.query in principal.account_id.
    """

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The chunks that `principal` may see, best first and stamped with their account, or a `KnowledgeError`."""
        raise async_only(type(self).__name__)

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """The same, for async callers."""
        return await asyncio.to_thread(self.retrieve, request, principal=principal)


class _SyncProvider(Protocol):
    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


class _AsyncProvider(Protocol):
    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


AnyProvider = _SyncProvider | _AsyncProvider

Authorizer = Callable[[Sequence[KnowledgeChunk], Principal], Sequence[bool] | Awaitable[Sequence[bool]]]
"""A sync or async function that answers, for each chunk in order, whether the principal may read it."""


def version_of(chunk: KnowledgeChunk) -> str | None:
    return chunk.source_version or chunk.citation.version


def json_of(chunk: KnowledgeChunk) -> bytes:
    """As `model_dump_json`, without decoding the result."""
    return chunk.__pydantic_serializer__.to_json(chunk)


def validated_again(chunk: KnowledgeChunk, **changes: object) -> KnowledgeChunk:
    """A plain copy. `model_copy` and `model_construct` skip validation, and a subclass may carry private fields."""
    values = _values(chunk, KnowledgeChunk) | changes
    if isinstance(citation := values.get("citation"), Citation):
        values["citation"] = _values(citation, Citation)
    if isinstance(cases := values.get("cases"), tuple | list) and cases:
        values["cases"] = [_values(case, CaseRef) if isinstance(case, CaseRef) else case for case in cases]
    return KnowledgeChunk.model_validate(values)


def _values(model: BaseModel, kind: type[BaseModel]) -> dict[str, object]:
    values = vars(model)
    return values if type(model) is kind else {name: values[name] for name in kind.model_fields if name in values}


def field_at_fault(error: ValidationError) -> int | str:
    """The first field of a chunk that was refused. The one rule on a whole chunk is the order of its dates."""
    location = error.errors()[0]["loc"]
    return location[0] if location else "effective_to"


def check_profile(profile: object) -> None:
    if profile not in get_args(Profile):
        raise content_free(ConfigurationError("profile= takes 'fast', 'balanced' or 'deep'."))


def is_within(day: date, first: date | None, last: date | None) -> bool:
    return (first is None or first <= day) and (last is None or day <= last)


keep_stored_path("tidegate.knowledge._store._decay", Decay)
keep_stored_path("tidegate.knowledge._store._pages", Page)
keep_stored_path("tidegate.knowledge._search", SearchResult)
