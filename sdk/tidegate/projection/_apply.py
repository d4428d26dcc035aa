"""Applies a policy to records."""

from collections.abc import Iterable
from typing import Any

from tidegate._errors import ConfigurationError
from tidegate.projection._allowlist import Record, project
from tidegate.projection._budget import leading, trimmed
from tidegate.projection._fit_json import fit_tree
from tidegate.projection._metadata import NexusMetadata
from tidegate.projection._policy import Policy
from tidegate.projection._response import Response
from tidegate.projection._values import is_elided, size_up_to


def apply(records: Iterable[Any], policy: Policy, meta: NexusMetadata | None = None) -> Response:
    """The allowed fields of `records` (mappings, dataclasses or pydantic models), within the policy's budget.

    `meta` says how they were found. Its `result_count` is set, `truncated` is raised if anything was cut and
    `has_more` if records were dropped, and then its `next_cursor` is removed, since it would skip them.
    Raises `ConfigurationError` for something that is not a record, or a `meta` that alone exceeds the budget.
    """
    if not isinstance(policy, Policy):
        raise ConfigurationError(f"policy must be a Policy, not a {type(policy).__name__}.")
    if not isinstance(meta, NexusMetadata | None):
        raise ConfigurationError(f"meta must be a NexusMetadata or None, not a {type(meta).__name__}.")
    return respond(project(records, policy.include_fields), policy, meta)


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
    if kept := (trimmed(records, room) if trim else []) or leading(records[:-1], envelope.room):
        return kept
    if len(records) > 1:
        room = envelope.room(1)
    if kept := trimmed(records[:1], room):
        return kept
    first = fit_tree(records[0], room - 2) if room >= 4 else {}
    return [first] if first.keys() & records[0].keys() else []
