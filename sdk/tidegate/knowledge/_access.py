"""Who sees what. `is_visible` is the only statement of the rule; stores and adapters all call it."""

from datetime import date
from typing import NamedTuple, Self

import orjson

from tidegate._errors import ConfigurationError
from tidegate._principal import DataSensitivity, Principal
from tidegate.knowledge._errors import KnowledgeUnauthorizedError
from tidegate.knowledge._types import KnowledgeChunk, KnowledgeRequest, SourcePolicy, TrustLevel, is_within

_RANK = {level: rank for rank, level in enumerate(DataSensitivity)}  # Quicker than comparing levels, for each chunk.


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
        )

    def encode(self) -> bytes:
        """Canonical JSON: equal descriptions give equal bytes. Stores keep this, so it must not change."""
        return orjson.dumps(tuple(self), default=sorted)

    @classmethod
    def decode(cls, data: bytes | str) -> Self:
        """The inverse of `encode`. Damaged data raises `ValueError` or `TypeError`."""
        account_id, permissions, sensitivity, trust, citable, cases, first, last = orjson.loads(data)
        return cls(
            account_id,
            frozenset(permissions),
            DataSensitivity(sensitivity),
            TrustLevel(trust),
            citable,
            frozenset((workflow, case_id) for workflow, case_id in cases),
            None if first is None else date.fromisoformat(first),
            None if last is None else date.fromisoformat(last),
        )


class Viewer(NamedTuple):
    """All that the rule reads from a request and its caller. Equal viewers see the same chunks."""

    account_id: str
    permissions: frozenset[str]
    clearance: DataSensitivity
    source_policy: SourcePolicy
    cases: frozenset[tuple[str, str]]
    as_of: date | None

    @classmethod
    def of(cls, request: KnowledgeRequest, principal: Principal) -> Self:
        """Raises `KnowledgeUnauthorizedError` without a principal, or if the request is for another account."""
        if not isinstance(request, KnowledgeRequest):
            raise ConfigurationError("request must be a KnowledgeRequest(account_id=..., query=...).")
        if not isinstance(principal, Principal):
            raise KnowledgeUnauthorizedError("A search needs a caller. Pass principal=Principal(account_id=...).")
        if request.account_id != principal.account_id:
            raise KnowledgeUnauthorizedError("The request is for another account than the principal's.")
        return cls(
            principal.account_id,
            frozenset(principal.permissions),
            principal.clearance,
            request.source_policy,
            frozenset((case.workflow, case.case_id) for case in request.case_refs),
            request.as_of,
        )

    def encode(self) -> bytes:
        """Canonical JSON, for binding a cursor to its caller."""
        return orjson.dumps(tuple(self), default=sorted)


def is_visible(access: Access, viewer: Viewer) -> bool:
    """Whether `viewer` may see a chunk described by `access`."""
    return (
        access.account_id == viewer.account_id
        and access.permissions <= viewer.permissions
        and _RANK[access.sensitivity] <= _RANK[viewer.clearance]
        and _meets(viewer.source_policy, access)
        and (not access.cases or not access.cases.isdisjoint(viewer.cases))
        and (viewer.as_of is None or is_within(viewer.as_of, access.effective_from, access.effective_to))
    )


def _meets(policy: SourcePolicy, access: Access) -> bool:
    if policy == SourcePolicy.AUTHORITATIVE_ONLY:
        return access.trust == TrustLevel.AUTHORITATIVE
    if policy == SourcePolicy.REQUIRE_CITATIONS:
        return access.citable
    return policy == SourcePolicy.ANY_SOURCE
