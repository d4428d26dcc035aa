"""How each vector store that we know wants a filter written."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from langchain_core.vectorstores import VectorStore

from tidegate import ConfigurationError
from tidegate.knowledge._flat import Bound, Condition, Differs, Group, OneOf, holds

DialectName = Literal["callable", "chroma", "qdrant", "pgvector", "pgvectorstore", "none"]


@dataclass(frozen=True)
class Dialect:
    write: Callable[[Condition, VectorStore], object]
    delete_keyword: str | None = None
    """The argument of `delete` that takes a filter, if there is one."""


def _callable(condition: Condition, store: VectorStore) -> object:
    return lambda document: holds(condition, document.metadata)


def _operators(condition: Condition, store: VectorStore, *, ne_passes_missing: bool) -> dict[str, Any]:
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
            return {f"${joiner}": [_operators(part, store, ne_passes_missing=ne_passes_missing) for part in parts]}


def _qdrant(condition: Condition, store: VectorStore) -> Any:
    from qdrant_client import models

    def field(key: str, **test: Any) -> models.FieldCondition:
        return models.FieldCondition(key=f"{getattr(store, 'metadata_payload_key', 'metadata')}.{key}", **test)

    match condition:
        case OneOf(key, values):
            return models.Filter(must=[field(key, match=models.MatchAny(any=list(values)))])
        case Bound(key, operator, limit):
            return models.Filter(must=[field(key, range=models.Range(**{operator: limit}))])
        case Differs(key, value):
            return models.Filter(must_not=[field(key, match=models.MatchValue(value=value))])
        case Group(joiner, parts):
            filters = [_qdrant(part, store) for part in parts]
            return models.Filter(must=filters) if joiner == "and" else models.Filter(should=filters)


_DIALECTS: dict[str, Dialect | None] = {
    "callable": Dialect(_callable),
    "chroma": Dialect(partial(_operators, ne_passes_missing=True), "where"),
    "qdrant": Dialect(_qdrant, "ids"),
    "pgvector": Dialect(partial(_operators, ne_passes_missing=False)),
    "pgvectorstore": Dialect(partial(_operators, ne_passes_missing=False), "filter"),
    "none": None,
}
# By name, so that none of these packages has to be installed.
_KNOWN_STORES = {
    ("langchain_core", "InMemoryVectorStore"): "callable",
    ("langchain_chroma", "Chroma"): "chroma",
    ("langchain_qdrant", "QdrantVectorStore"): "qdrant",
    ("langchain_postgres", "PGVector"): "pgvector",
    ("langchain_postgres", "PGVectorStore"): "pgvectorstore",
    ("langchain_postgres", "AsyncPGVectorStore"): "pgvectorstore",
}


def dialect_name(store: VectorStore) -> str:
    ancestors = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(store).__mro__)
    return next((_KNOWN_STORES[ancestor] for ancestor in ancestors if ancestor in _KNOWN_STORES), "none")


def find_dialect(store: VectorStore, name: str | None) -> Dialect | None:
    """The dialect called `name`, or else the store's own. None pushes nothing down."""
    name = dialect_name(store) if name is None else name
    if not isinstance(name, str) or name not in _DIALECTS:
        raise ConfigurationError(f"dialect= takes one of {', '.join(_DIALECTS)}, or a function that gives arguments.")
    return _DIALECTS[name]
