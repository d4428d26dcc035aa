"""What an operator can ask of a store: which sources it holds, and why one is hidden from a caller.

The answers name tags, cases and sources that the caller may not know of, so they are not for callers or models.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError, field_serializer

from tidegate._errors import ConfigurationError
from tidegate._model import Model
from tidegate._principal import DataSensitivity, Principal, checked_key
from tidegate.knowledge._access import Access, Condition, Viewer, failed_conditions, texts_of, unmatched_keys
from tidegate.knowledge._errors import KnowledgeUnauthorizedError
from tidegate.knowledge._settings import day_of
from tidegate.knowledge._types import CaseRef, KnowledgeChunk, KnowledgeRequest, SourcePolicy, first_fault, version_of

DEFAULT_SOURCES = 1_000
_MAX_SOURCES = 10_000
MAX_REASONS = 20
_MAX_NAMED = 10

_Cause = Condition | Literal["where", "not_stored", "unreadable"]


class StoredSource(Model):
    """One source, summed up over its chunks."""

    source_id: str
    """The id that `explain` and `delete_source` take."""
    label: str
    """The label of its chunk with the lowest id."""
    uri: str | None = None
    """The link of its chunk with the lowest id."""
    part: str | None = None
    """The part of the account that it was synced as."""
    chunks: int
    """How many chunks it has."""
    versions: tuple[str, ...] = ()
    """The versions of its chunks, sorted."""
    permissions: frozenset[str] = frozenset()
    """Every tag in the `permissions` of any of its chunks."""
    any_permissions: frozenset[str] = frozenset()
    """Every tag in the `any_permissions` of any of its chunks."""
    sensitivity: DataSensitivity
    """The highest among its chunks."""
    effective_from: date | None = None
    """The first day on which any of its chunks applies."""
    effective_to: date | None = None
    """The last day on which any of its chunks applies."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            source_id: str,
            label: str,
            uri: str | None = ...,
            part: str | None = ...,
            chunks: int,
            versions: Iterable[str] = ...,
            permissions: Iterable[str] = ...,
            any_permissions: Iterable[str] = ...,
            sensitivity: DataSensitivity | str,
            effective_from: date | str | None = ...,
            effective_to: date | str | None = ...,
        ) -> None: ...

    @field_serializer("permissions", "any_permissions", when_used="json")
    def _sorted(self, tags: frozenset[str]) -> list[str]:
        return sorted(tags)


class SourcePage(list[StoredSource]):
    """A list of `StoredSource`, in code-point order of id."""

    next_cursor: str | None = None
    """Pass it as `cursor=` for the next page. It is None on the last."""


class Reason(Model):
    """One thing that hides chunks of a source."""

    condition: _Cause
    """What hides them.

    It is `permissions`, `any_permissions`, `sensitivity`, `source_policy`, `cases`, `dates` or `where`. `not_stored`
    means that no chunk has this source id, and `unreadable` that a vector store's documents have faulty metadata.
    """
    detail: str
    """A sentence that names what is needed. It points out a tag, a key or a value that differs only in case."""
    chunks: int
    """How many chunks it hides."""


class Explanation(Model):
    """What one caller can see of one source, and why not the rest. Printing it gives a line for each reason."""

    source_id: str
    """The source that was asked about."""
    chunks: int
    """How many of its chunks are stored, in the caller's account and any shared ones."""
    visible_chunks: int
    """How many of them the caller can see."""
    reasons: tuple[Reason, ...]
    """Up to 20, with those that hide the most first. One chunk can be hidden for several."""

    if TYPE_CHECKING:

        def __init__(self, *, source_id: str, chunks: int, visible_chunks: int, reasons: Iterable[Reason]) -> None: ...

    @property
    def visible(self) -> bool:
        """Whether the caller can see any of it."""
        return self.visible_chunks > 0

    def __str__(self) -> str:
        heading = f"{self.source_id!r}: {self.visible_chunks:,} of {self.chunks:,} chunks are visible."
        return "\n".join([heading, *(f"- {reason.condition}: {reason.detail}" for reason in self.reasons)])


# Listing


def check_listing(account_id: str, part: str | None, cursor: str | None, limit: int) -> None:
    checked_key(account_id, "account_id")
    for name, value in (("part", part), ("cursor", cursor)):
        if value is not None:
            checked_key(value, name)
    if type(limit) is not int or not 1 <= limit <= _MAX_SOURCES:
        raise ConfigurationError(f"limit must be a whole number from 1 to {_MAX_SOURCES:,}.")


def page_of(sources: Iterable[StoredSource], *, has_more: bool) -> SourcePage:
    """A cursor is the id of the last source before it."""
    page = SourcePage(sources)
    page.next_cursor = page[-1].source_id if has_more else None
    return page


def summarise(chunks: Iterable[KnowledgeChunk], part: str | None) -> StoredSource:
    """The source that `chunks` make up. There must be one at least."""
    first = next(rest := iter(chunks))
    count, versions, accesses = 1, {version_of(first)}, {Access.of(first)}
    for chunk in rest:
        count += 1
        versions.add(version_of(chunk))
        accesses.add(Access.of(chunk))
    start = min(access.effective_from or date.min for access in accesses)
    end = max(access.effective_to or date.max for access in accesses)
    return StoredSource(
        source_id=first.source_id,
        label=first.citation.label,
        uri=first.citation.uri,
        part=part,
        chunks=count,
        versions=tuple(sorted(filter(None, versions))),
        permissions=frozenset(tag for access in accesses for tag in access.permissions),
        any_permissions=frozenset(tag for access in accesses for tag in access.any_permissions),
        sensitivity=max(access.sensitivity for access in accesses),
        effective_from=None if start == date.min else start,
        effective_to=None if end == date.max else end,
    )


# Explaining


def viewer_to_explain(
    principal: Principal,
    as_of: date | str | None,
    case_refs: Sequence[CaseRef],
    source_policy: SourcePolicy | str,
    where: Mapping[str, object] | None,
    shared_accounts: Iterable[str],
) -> Viewer:
    """The caller as a tool or a retriever with these settings would search."""
    if not isinstance(principal, Principal):
        raise KnowledgeUnauthorizedError("An explanation needs a caller. Pass principal=Principal(account_id=...).")
    settings = {"as_of": day_of(as_of), "case_refs": case_refs, "source_policy": source_policy, "where": where}
    try:
        request = KnowledgeRequest.model_validate({"account_id": principal.account_id, "query": "", **settings})
        return Viewer.of(request, principal, shared_accounts)
    except ValidationError as error:
        name, reason = first_fault(error)
    raise ConfigurationError(f"{name}= is refused: {reason}.")


def explain(source_id: str, chunks: Iterable[KnowledgeChunk], viewer: Viewer) -> Explanation:
    """`chunks` are all that have this `source_id`, in the accounts that `viewer` searches."""
    counts: Counter[tuple[_Cause, str]] = Counter()
    total = visible = 0
    for chunk in chunks:
        causes = list(_causes(chunk, viewer))
        counts.update(causes)
        total += 1
        visible += not causes
    if not total:
        counts["not_stored", f"No chunk in {_named(viewer.accounts)} has this source_id. Compare sources()."] = 0
    commonest = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MAX_REASONS]
    reasons = (Reason(condition=condition, detail=detail, chunks=count) for (condition, detail), count in commonest)
    return Explanation(source_id=source_id, chunks=total, visible_chunks=visible, reasons=tuple(reasons))


def _causes(chunk: KnowledgeChunk, viewer: Viewer) -> Iterator[tuple[_Cause, str]]:
    access = Access.of(chunk)
    for condition in failed_conditions(access, viewer):
        yield condition, _detail(condition, access, viewer)
    for key in unmatched_keys(chunk.metadata, viewer.where):
        yield "where", _where_detail(key, chunk.metadata, dict(viewer.where)[key])


def _where_detail(key: str, metadata: Mapping[str, object], wanted: frozenset[str]) -> str:
    if key not in metadata:
        alike = [each for each in metadata if each.casefold() == key.casefold()]
        return f"Its metadata has no key {key!r}." + (f" Its {alike[0]!r} differs only in case." if alike else "")
    is_near = not {text.casefold() for text in texts_of(metadata[key])}.isdisjoint(map(str.casefold, wanted))
    return f"Its metadata has another value for {key!r}{', which differs only in case' if is_near else ''}."


def _detail(condition: Condition, access: Access, viewer: Viewer) -> str:
    shared = access.account_id in viewer.shared_accounts and f"{access.account_id!r} is a shared account, which shows"
    match condition:
        case "account":
            return "It belongs to another account."
        case "permissions" | "any_permissions" if shared:
            return f"{shared} no chunk with tags, whoever holds them. It has {_named(getattr(access, condition))}."
        case "sensitivity" if shared:
            return f"{shared} only public chunks. It is {access.sensitivity}."
        case "cases" if shared:
            return f"{shared} no chunk that is tied to a case."
        case "permissions":
            lacking = access.permissions - viewer.permissions
            return f"The caller lacks {_named(lacking)}.{_near_misses(lacking, viewer)}"
        case "any_permissions":
            needed = access.any_permissions
            return f"The caller holds none of {_named(needed)}.{_near_misses(needed, viewer)}"
        case "sensitivity":
            return f"It is {access.sensitivity}, and the caller's clearance is {viewer.clearance}."
        case "cases":
            return f"The request names none of its cases: {_named(map(':'.join, access.cases))}."
        case "dates":
            return f"It is in effect {period_text(access.effective_from, access.effective_to)}, not on {viewer.as_of}."
        case "source_policy":
            why = {
                SourcePolicy.AUTHORITATIVE_ONLY: f"and its trust is {access.trust}",
                SourcePolicy.REQUIRE_CITATIONS: "and its citation has no uri or locator",
            }
            return f"The policy is {viewer.source_policy}, {why.get(viewer.source_policy, 'so nothing is searched')}."


def period_text(first: date | None, last: date | None) -> str:
    """Such as "from 2026-01-01 to 2026-12-31". An open end is left out."""
    return " ".join(f"{word} {day}" for word, day in (("from", first), ("to", last)) if day)


def _near_misses(needed: frozenset[str], viewer: Viewer) -> str:
    held = {tag.casefold(): tag for tag in sorted(viewer.permissions)}
    pairs = [(held[tag.casefold()], tag) for tag in sorted(needed) if tag.casefold() in held][:_MAX_NAMED]
    return "".join(f" The caller's {own!r} differs from {tag!r} only in case." for own, tag in pairs)


def _named(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _MAX_NAMED:,} more" if len(ordered) > _MAX_NAMED else ""
    return ", ".join(map(repr, ordered[:_MAX_NAMED])) + more
