"""Who may see a chunk, and the re-check that applies this rule to whatever a provider returns.

`failed_conditions` is the only statement of the access rule: stores, adapters and explanations all call it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple, Self

import orjson
from pydantic import ValidationError

from tidegate._errors import ConfigurationError
from tidegate._principal import DataSensitivity, Principal, checked_key
from tidegate.knowledge._errors import KnowledgeUnauthorizedError, content_free
from tidegate.knowledge._types import (
    KnowledgeChunk,
    KnowledgeRequest,
    SourcePolicy,
    TrustLevel,
    first_fault,
    is_within,
    validated_again,
    version_of,
)

_RANK = {level: rank for rank, level in enumerate(DataSensitivity)}  # Quicker than comparing levels, for each chunk.
_MAX_SHARED_ACCOUNTS = 32

Condition = Literal["account", "permissions", "any_permissions", "sensitivity", "source_policy", "cases", "dates"]
Where = tuple[tuple[str, frozenset[str]], ...]
"""Each key of a filter, with the texts of which its value must be one."""


class Access(NamedTuple):
    """All that the rule reads from a chunk. Many chunks share one, so a store can judge each distinct one once."""

    account_id: str | None
    permissions: frozenset[str]
    sensitivity: DataSensitivity
    trust: TrustLevel
    citable: bool
    cases: frozenset[tuple[str, str]]
    effective_from: date | None
    effective_to: date | None
    any_permissions: frozenset[str] = frozenset()

    @classmethod
    def of(cls, chunk: KnowledgeChunk, account_id: str | None = None) -> Self:
        """Describe `chunk`. A store passes the `account_id` that it is about to stamp on it."""
        return cls(
            account_id or chunk.account_id,
            chunk.permissions,
            chunk.sensitivity,
            chunk.trust,
            bool(chunk.citation.uri or chunk.citation.locator),
            frozenset((case.workflow, case.case_id) for case in chunk.cases),
            chunk.effective_from,
            chunk.effective_to,
            chunk.any_permissions,
        )

    def encode(self) -> bytes:
        """Canonical JSON: equal descriptions give equal bytes. Stores keep this, so it must not change."""
        return orjson.dumps(tuple(self) if self.any_permissions else self[:-1], default=sorted)

    @classmethod
    def decode(cls, data: bytes | str) -> Self:
        """The inverse of `encode`. Damaged data raises `ValueError` or `TypeError`."""
        account_id, permissions, sensitivity, trust, citable, cases, first, last, *rest = orjson.loads(data)
        return cls(
            account_id,
            frozenset(permissions),
            DataSensitivity(sensitivity),
            TrustLevel(trust),
            citable,
            frozenset((workflow, case_id) for workflow, case_id in cases),
            None if first is None else date.fromisoformat(first),
            None if last is None else date.fromisoformat(last),
            frozenset(*rest),
        )


class Viewer(NamedTuple):
    """All that the rule reads from a request and its caller. Equal viewers see the same chunks."""

    account_id: str
    permissions: frozenset[str]
    clearance: DataSensitivity
    source_policy: SourcePolicy
    cases: frozenset[tuple[str, str]]
    as_of: date | None
    shared_accounts: frozenset[str] = frozenset()
    where: Where = ()

    @classmethod
    def of(cls, request: KnowledgeRequest, principal: Principal, shared_accounts: Iterable[str] = ()) -> Self:
        """Raises `KnowledgeUnauthorizedError` without a principal, or if the request is for another account."""
        if not isinstance(request, KnowledgeRequest):
            raise content_free(ConfigurationError("request must be a KnowledgeRequest(account_id=..., query=...)."))
        if not isinstance(principal, Principal):
            message = "A search needs a caller. Pass principal=Principal(account_id=...)."
            raise content_free(KnowledgeUnauthorizedError(message))
        if request.account_id != principal.account_id:
            raise content_free(KnowledgeUnauthorizedError("The request is for another account than the principal's."))
        return cls(
            principal.account_id,
            frozenset(principal.permissions),
            principal.clearance,
            request.source_policy,
            frozenset((case.workflow, case.case_id) for case in request.case_refs),
            request.as_of,
            checked_accounts(shared_accounts) - {principal.account_id} if shared_accounts else frozenset(),
            tuple((key, texts_of(value)) for key, value in request.where.items()) if request.where else (),
        )

    @property
    def accounts(self) -> list[str]:
        """The accounts to search, with the caller's own first."""
        return [self.account_id, *sorted(self.shared_accounts)]

    def encode(self) -> bytes:
        """Canonical JSON, for binding a cursor to its caller."""
        return orjson.dumps(tuple(self) if self.shared_accounts or self.where else self[:-2], default=sorted)


def checked_accounts(accounts: object) -> frozenset[str]:
    """The value of a `shared_accounts=` option."""
    if not isinstance(accounts, list | tuple | set | frozenset) or len(accounts) > _MAX_SHARED_ACCOUNTS:
        message = f"shared_accounts= takes a list of up to {_MAX_SHARED_ACCOUNTS} account ids."
        raise content_free(ConfigurationError(message))
    return frozenset(checked_key(account, "Each of shared_accounts") for account in accounts)


def is_visible(access: Access, viewer: Viewer) -> bool:
    """Whether `viewer` may see a chunk described by `access`."""
    return not any(failed_conditions(access, viewer))


def failed_conditions(access: Access, viewer: Viewer) -> Iterator[Condition]:
    """Each condition that hides a chunk described by `access` from `viewer`."""
    if access.account_id is not None and access.account_id in viewer.shared_accounts:
        viewer = as_visitor(viewer, access.account_id)
    elif access.account_id != viewer.account_id:
        yield "account"
    if not access.permissions <= viewer.permissions:
        yield "permissions"
    if access.any_permissions and access.any_permissions.isdisjoint(viewer.permissions):
        yield "any_permissions"
    if _RANK[access.sensitivity] > _RANK[viewer.clearance]:
        yield "sensitivity"
    if not _meets(viewer.source_policy, access):
        yield "source_policy"
    if access.cases and access.cases.isdisjoint(viewer.cases):
        yield "cases"
    if viewer.as_of is not None and not is_within(viewer.as_of, access.effective_from, access.effective_to):
        yield "dates"


def as_visitor(viewer: Viewer, account_id: str) -> Viewer:
    """The caller in a shared account. Tags, clearance and cases mean something only in the caller's own."""
    return Viewer(
        account_id,
        frozenset(),
        DataSensitivity.PUBLIC,
        viewer.source_policy,
        frozenset(),
        viewer.as_of,
        where=viewer.where,
    )


def _meets(policy: SourcePolicy, access: Access) -> bool:
    if policy == SourcePolicy.AUTHORITATIVE_ONLY:
        return access.trust == TrustLevel.AUTHORITATIVE
    if policy == SourcePolicy.REQUIRE_CITATIONS:
        return access.citable
    return policy == SourcePolicy.ANY_SOURCE


def unmatched_keys(metadata: Mapping[str, object], where: Where) -> list[str]:
    """The keys of a filter that a chunk's metadata does not meet."""
    return [key for key, wanted in where if key not in metadata or wanted.isdisjoint(texts_of(metadata[key]))]


def texts_of(value: object) -> frozenset[str]:
    """What a filter compares: a value or each of a list, as text, so that a sheet's "7" and 7.0 both equal 7.

    Stores keep hashes of these, so they must not change.
    """
    if isinstance(value, list | tuple | set | frozenset):
        return frozenset(text for item in value for text in texts_of(item))
    if isinstance(value, bool):
        return frozenset({"true" if value else "false"})
    return frozenset({str(int(value) if isinstance(value, float) and value.is_integer() else value)})


# Checking what a provider returned


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a result that could not be read as a chunk."""

    cause: str


@dataclass
class Candidates:
    """One ranked list after the re-check."""

    fetched: int = 0
    chunks: list[KnowledgeChunk] = field(default_factory=list)
    withheld: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    """Why chunks were withheld, where that is something for the provider's owner to fix."""


def recheck(results: Iterable[object], viewers: Sequence[Viewer]) -> Candidates:
    """The results that every one of `viewers` may see, in order and without repeats. Nothing about them is trusted."""
    candidates = Candidates()
    seen = set()
    for chunk in map(_readable, results):
        candidates.fetched += 1
        if isinstance(chunk, Unreadable):
            candidates.withheld += 1
            candidates.faults[chunk.cause] += 1
            continue
        access = Access.of(chunk)
        if not all(is_visible(access, viewer) for viewer in viewers):
            candidates.withheld += 1
            if chunk.account_id is None:
                candidates.faults["account_id is missing. Stamp each chunk with the account that it belongs to."] += 1
            elif chunk.account_id not in viewers[0].accounts:
                candidates.faults["they belong to another account, so the search is not filtered by account."] += 1
            continue
        key = chunk.account_id, chunk.chunk_id, chunk.source_id, version_of(chunk)
        if key not in seen and not any(unmatched_keys(chunk.metadata, viewer.where) for viewer in viewers):
            seen.add(key)
            candidates.chunks.append(chunk)
    return candidates


def _readable(result: object) -> KnowledgeChunk | Unreadable:
    if isinstance(result, Unreadable):
        return result
    if not isinstance(result, KnowledgeChunk):
        return Unreadable(f"a {type(result).__name__} is not a KnowledgeChunk.")
    try:
        return validated_again(result)
    except ValidationError as error:
        return Unreadable(f"{first_fault(error)[0]} is unreadable.")
