"""What is asked of a knowledge provider, and what it gives back."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, get_args, runtime_checkable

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
"""The length of the longest query, in characters."""
MAX_CHUNK_CHARS = 100_000
"""The length of the longest text of a chunk, in characters."""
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
    """How far a text can be relied on. Levels compare by rank: `untrusted` < `retrieved` < `authoritative`."""

    UNTRUSTED = "untrusted"
    """Text that anyone could have written, such as a forum post."""
    RETRIEVED = "retrieved"
    """An ordinary document. Indexing uses this level unless the metadata gives another."""
    AUTHORITATIVE = "authoritative"
    """An official source. Only these answer under `SourcePolicy.AUTHORITATIVE_ONLY`."""


class SourcePolicy(StrEnum):
    """Which sources may answer a request."""

    ANY_SOURCE = "any_source"
    """Every chunk that the caller may see."""
    AUTHORITATIVE_ONLY = "authoritative_only"
    """Only chunks whose `trust` is `authoritative`."""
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
    """Where a reader can find a chunk.

    `label`, `uri`, `locator` and `version` each hold at most 4,096 characters. The built-in stores search the title,
    the headings and the file name that they find here along with the chunk's text, but embed only the text.
    """

    source_id: Key
    """The id of the document."""
    label: _CitationText
    """The document's title, as a person would say it."""
    uri: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """A link to the document."""
    locator: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """The section, page or article. Headings in it are searched, but not places such as `page 3` or `row 7`."""
    version: _CitationText | None = Field(default=None, exclude_if=is_unset)
    """The edition to show to a reader."""


class KnowledgeChunk(Model):
    """A passage, with where it came from and who may read it.

    A caller sees it only if every one of its restrictions allows that: `account_id`, `permissions`, `any_permissions`,
    `sensitivity`, `cases`, its dates, and the request's source policy.

    Example:
        >>> chunk = KnowledgeChunk(
        ...     chunk_id="leave#1", source_id="leave", text="Staff get 25 days.", permissions=["hr"],
        ...     trust="authoritative", sensitivity="internal", citation=Citation(source_id="leave", label="Leave"),
        ... )
    """

    chunk_id: Key
    """It must be unique within the account, since the chunk's citation id is made from it."""
    source_id: Key
    """The document that it is part of. It is unique only within the account."""
    source_version: Key | None = Field(default=None, exclude_if=is_unset)
    """The document's version. A new one gives the chunk a new citation id.

    To keep dated versions of a source side by side, give their chunks different ids and effective dates.
    """
    effective_from: date | None = Field(default=None, exclude_if=is_unset)
    """The first day on which it applies. None leaves the start open."""
    effective_to: date | None = Field(default=None, exclude_if=is_unset)
    """The last day on which it applies. None leaves the end open."""
    permissions: frozenset[Key] = frozenset()
    """Tags that a caller must hold, all of them. They are compared exactly, case included."""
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
    """If there are any, only a request that names one of them, by `workflow` and `case_id`, sees the chunk."""
    any_permissions: frozenset[Key] = Field(default=frozenset(), exclude_if=is_unset)
    """If there are any, a caller must hold one of these tags, as well as all of `permissions`."""
    metadata: Annotated[Mapping[Key, Any], _values_within(MAX_METADATA_BYTES), _NULL_IS_EMPTY] = Field(
        default_factory=FrozenDict, exclude_if=is_unset
    )
    """Your own keys, for `where`, in at most 16,384 bytes of JSON.

    A value is text, a number, a boolean, a date or a list of these. Dates become ISO text.
    """

    if TYPE_CHECKING:  # Type checkers would otherwise refuse the plain values that pydantic converts.

        def __init__(
            self,
            *,
            chunk_id: str,
            source_id: str,
            source_version: str | None = ...,
            effective_from: date | str | None = ...,
            effective_to: date | str | None = ...,
            permissions: Iterable[str] = ...,
            citation: Citation | Mapping[str, object],
            text: str,
            trust: TrustLevel | str,
            sensitivity: DataSensitivity | str,
            account_id: str | None = ...,
            cases: Iterable[CaseRef | Mapping[str, object]] | None = ...,
            any_permissions: Iterable[str] | None = ...,
            metadata: Mapping[str, object] | None = ...,
        ) -> None: ...

    def is_effective_on(self, day: date) -> bool:
        """Whether `day` lies between the chunk's dates. Both ends are inclusive, and a missing one is open."""
        return is_within(day.date() if isinstance(day, datetime) else day, self.effective_from, self.effective_to)

    @field_validator("cases", "any_permissions", mode="before")
    @classmethod
    def _null_is_unset(cls, items: object) -> object:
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
    """Keeps only chunks whose `metadata` has every key with this value, or with one of a list.

    A value is text, a number, a boolean or a date. Values compare as text, case included, so `7`, `7.0` and `"7"` are
    equal. A chunk's list matches if one of its items does. A chunk without the key does not match, and nothing matches
    `[]`. There are no ranges and no negation. The filter holds at most 262,144 bytes of JSON.
    """

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            account_id: str,
            query: str,
            locale: str = ...,
            case_refs: Iterable[CaseRef | Mapping[str, object]] = ...,
            source_policy: SourcePolicy | str = ...,
            max_chunks: int | None = ...,
            as_of: date | str | None = ...,
            where: Mapping[str, object] | None = ...,
        ) -> None: ...


class Decay(Model):
    """Makes a built-in store favour recent chunks. Give exactly one of the two fields.

    A score becomes 0.7 × relevance + 0.3 × recency, where relevance is the chunk's score divided by the best. Age runs
    from `effective_from` to the request's `as_of`, or to today in UTC. Undated and future chunks have recency 1. In a
    hybrid search, only the chunks that the profile fuses earn recency.

    Example:
        >>> Decay(half_life_days=180).mode
        'exponential'
    """

    half_life_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Exponential decay: the number of days in which recency halves."""
    threshold_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Step decay: recency is 1 before this age in days, then 0.1."""

    @property
    def mode(self) -> Literal["exponential", "step"]:
        """Which of the two kinds of decay this is."""
        return "step" if self.half_life_days is None else "exponential"

    @model_validator(mode="after")
    def _has_one_mode(self) -> Self:
        if (self.half_life_days is None) == (self.threshold_days is None):
            raise ValueError("give either half_life_days (exponential decay) or threshold_days (step decay)")
        return self


class Page(Model):
    """What one call to a built-in store's `search` found."""

    chunks: list[KnowledgeChunk]
    """Best first."""
    scores: list[float]
    """One for each chunk. They can be compared within a search, not between searches."""
    nexus: NexusMetadata
    """How the chunks were found, and the `next_cursor` for more.

    - `stage` is `lexical`, `hybrid`, or `none` under the `no_retrieval` policy.
    - `semantic_unavailable_reason` is `embedding_failed`, or `no_vectors` when no visible chunk has a vector.
    - `temporal_decay_applied` says whether decay changed the order up to the end of this page.
    - `consistency_score` is 1, or 0 on a PostgreSQL replica.
    - `truncated` is always false, since a store gives whole chunks.
    """


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """What the `search` of a `VectorStoreProvider`, or of your own provider, found."""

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
    """A source of chunks for `knowledge_tool` and `KnowledgeRetriever`.

    Yours needs only one of the two methods, and need not subclass this. Async callers run a sync provider in a thread.
    An async-only one raises `ConfigurationError` under a sync call.

    The tool and the retriever apply the access rule again to whatever it returns. They withhold a chunk that has no
    account or unreadable access fields, and a warning on the `tidegate.knowledge` logger names the cause. A provider
    may ignore `request.where`, at the cost of wider searches. Return each chunk's `metadata` even if you do filter,
    since the filter is checked again too.

    A plain provider's replies report the stage `external` and consistency 0. To say more, also give it a
    `search(request, *, principal, profile)` that returns a `SearchResult`.

    If that `search` takes `shared_accounts`, it is asked once, for one ranking of all the accounts. Any other provider
    is asked for each account in turn, and in a shared one gets a principal with no user, no tags and `public`
    clearance. The best chunk of each account then comes first, followed by the second best. If one account's search
    fails, the whole search does.

    Example:
        >>> class Wiki(KnowledgeProvider):
        ...     def retrieve(self, request, *, principal):
        ...         return []  # The best matches for request.query in principal.account_id.
    """

    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """Return the chunks that `principal` may see, best first and stamped with their account.

        Args:
            request: What to search for. Return no more than its `max_chunks`.
            principal: The caller.

        Raises:
            KnowledgeError: The search failed. A request for another account than the principal's must raise
                `KnowledgeUnauthorizedError`. The adapters turn any other exception into `timeout` or `unavailable`, and
                keep its type and line but not its text, which may quote content.
        """
        raise async_only(type(self).__name__)

    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> list[KnowledgeChunk]:
        """As `retrieve`."""
        return await asyncio.to_thread(self.retrieve, request, principal=principal)


class _SyncProvider(Protocol):
    def retrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


class _AsyncProvider(Protocol):
    async def aretrieve(self, request: KnowledgeRequest, *, principal: Principal) -> Sequence[KnowledgeChunk]: ...


AnyProvider = _SyncProvider | _AsyncProvider

Authorizer = Callable[[Sequence[KnowledgeChunk], Principal], Sequence[bool] | Awaitable[Sequence[bool]]]
"""A sync or async function that answers, for each chunk in order, whether the principal may read it.

It gets the ranked chunks that the access rule lets through, which suits the batch checks of OpenFGA or SpiceDB. With
shared accounts, look at each chunk's `account_id` too, since a `source_id` is unique only within its account.

When too few chunks are left, the provider is asked for four times as many, up to 1,000, and the authorizer is asked
about the new ones. Stopping at that bound logs a warning and sets the tool's `_nexus.truncated`. Chunks that only the
authorizer hides still count in a store's ranking statistics.

An exception, or any other reply than one boolean (or 0 or 1) for each chunk, fails the whole search as `unavailable`,
or as `timeout` for a `TimeoutError`.
"""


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


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The first field of a chunk or a request that was refused, and the reason, without the value or a full stop."""
    fault = error.errors()[0]
    # The one rule on a whole chunk is the order of its dates.
    name = fault["loc"][0] if fault["loc"] else "effective_to"
    return str(name), fault["msg"].removeprefix("Value error, ").rstrip(".")


def check_profile(profile: object) -> None:
    if profile not in get_args(Profile):
        raise content_free(ConfigurationError("profile= takes 'fast', 'balanced' or 'deep'."))


def is_within(day: date, first: date | None, last: date | None) -> bool:
    return (first is None or first <= day) and (last is None or day <= last)


keep_stored_path("tidegate.knowledge._store._decay", Decay)
keep_stored_path("tidegate.knowledge._store._pages", Page)
keep_stored_path("tidegate.knowledge._search", SearchResult)
