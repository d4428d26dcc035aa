"""Filters on flat metadata, in terms that every dialect has, and how to fit one within a store's limits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

_MAX_VALUES = 10_000  # Each becomes an SQL parameter, of which SQLite takes 32,766.


@dataclass(frozen=True)
class OneOf:
    key: str
    values: frozenset[str]


@dataclass(frozen=True)
class NoneOf:
    """Holds where the key is missing, too."""

    key: str
    values: frozenset[str]


@dataclass(frozen=True)
class Bound:
    key: str
    operator: Literal["lte", "gte"]
    value: int


@dataclass(frozen=True)
class Group:
    operator: Literal["and", "or"]
    parts: tuple["Condition", ...]


Condition = OneOf | NoneOf | Bound | Group


class Clause(NamedTuple):
    """A test that narrows a filter and can be left out of it."""

    test: Condition
    unless: Condition | None = None
    """Documents that meet this are exempt. Clauses with the same exemption state it once."""


def one_of(key: str, *values: str) -> OneOf:
    return OneOf(key, frozenset(values))


def none_of(key: str, *values: str) -> NoneOf:
    return NoneOf(key, frozenset(values))


def all_of(*parts: Condition) -> Condition:
    return Group("and", parts) if len(parts) > 1 else parts[0]


def any_of(*parts: Condition) -> Condition:
    return Group("or", parts) if len(parts) > 1 else parts[0]


def fitted(
    required: Condition, clauses: Sequence[Clause], max_predicates: float, unwanted: Sequence[Mapping[str, object]]
) -> Condition:
    """`required`, narrowed by as many of `clauses` as fit.

    Those that keep out the most of the `unwanted` documents are taken first, and the rest in their order.
    """
    kept_out = {
        clause: {number for number, metadata in enumerate(unwanted) if not _passes(clause, metadata)}
        for clause in clauses
    }
    chosen: list[Clause] = []
    covered: set[int] = set()
    while kept_out:
        best = max(kept_out, key=lambda clause: len(kept_out[clause] - covered))
        numbers = kept_out.pop(best)
        predicates = list(_predicates(_combined(required, [*chosen, best])))
        values = sum(len(each.values) for each in predicates if not isinstance(each, Bound))
        if len(predicates) <= max_predicates and values <= _MAX_VALUES:
            chosen.append(best)
            covered |= numbers
    return _combined(required, chosen)


def _passes(clause: Clause, metadata: Mapping[str, object]) -> bool:
    return holds(clause.test, metadata) or (clause.unless is not None and holds(clause.unless, metadata))


def _combined(required: Condition, clauses: Iterable[Clause]) -> Condition:
    tests: dict[Condition | None, list[Condition]] = {None: [required]}
    for test, unless in clauses:
        tests.setdefault(unless, []).append(test)
    return all_of(*tests.pop(None), *(any_of(unless, all_of(*some)) for unless, some in tests.items() if unless))


def _predicates(condition: Condition) -> Iterator[OneOf | NoneOf | Bound]:
    if isinstance(condition, Group):
        for part in condition.parts:
            yield from _predicates(part)
    else:
        yield condition


def holds(condition: Condition, metadata: Mapping[str, object]) -> bool:
    match condition:
        case OneOf(key, values):
            return isinstance(value := metadata.get(key), str) and value in values
        case NoneOf(key, values):
            return not (isinstance(value := metadata.get(key), str) and value in values)
        case Bound(key, operator, limit):
            value = metadata.get(key)
            return isinstance(value, int) and (value <= limit if operator == "lte" else value >= limit)
        case Group(joiner, parts):
            return (all if joiner == "and" else any)(holds(part, metadata) for part in parts)


def as_operators(condition: Condition, *, nin_passes_missing: bool) -> dict[str, Any]:
    """The `$and` and `$in` style, which Chroma and langchain-postgres share."""
    match condition:
        case OneOf(key, values):
            return {key: {"$in": sorted(values)}}
        case NoneOf(key, values):
            differs = {key: {"$nin": sorted(values)}}
            return differs if nin_passes_missing else {"$or": [{key: {"$exists": False}}, differs]}
        case Bound(key, operator, limit):
            return {key: {f"${operator}": limit}}
        case Group(joiner, parts):
            return {f"${joiner}": [as_operators(part, nin_passes_missing=nin_passes_missing) for part in parts]}
