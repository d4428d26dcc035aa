"""Holds what a provider returned to the access rule, trusting nothing about it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from tidegate.knowledge._access import Access, Viewer, is_visible
from tidegate.knowledge._failures import logger
from tidegate.knowledge._types import CaseRef, Citation, KnowledgeChunk, field_at_fault


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a result that could not be read as a chunk."""

    cause: str


@dataclass
class Sifted:
    """One ranked list after the re-check."""

    fetched: int = 0
    chunks: list[KnowledgeChunk] = field(default_factory=list)
    withheld: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    """Why chunks were withheld, where that is something for the provider's owner to fix."""

    def warn(self, provider: str) -> None:
        for cause, count in self.faults.items():
            logger.warning("Withheld %d of the chunks from %s: %s", count, provider, cause)


def recheck(results: Iterable[object], viewers: Sequence[Viewer]) -> Sifted:
    """The results that every one of `viewers` may see, in order and without repeats."""
    sifted = Sifted()
    seen = set()
    for chunk in map(_readable, results):
        sifted.fetched += 1
        if isinstance(chunk, Unreadable):
            sifted.withheld += 1
            sifted.faults[chunk.cause] += 1
            continue
        access = Access.of(chunk)
        if not all(is_visible(access, viewer) for viewer in viewers):
            sifted.withheld += 1
            if chunk.account_id is None:
                sifted.faults["account_id is missing. Stamp each chunk with the account that it belongs to."] += 1
            elif chunk.account_id != viewers[0].account_id:
                sifted.faults["they belong to another account, so the search is not filtered by account."] += 1
        elif (key := (chunk.chunk_id, chunk.source_id, version_of(chunk))) not in seen:
            seen.add(key)
            sifted.chunks.append(chunk)
    return sifted


def version_of(chunk: KnowledgeChunk) -> str | None:
    return chunk.source_version or chunk.citation.version


def validated_again(chunk: KnowledgeChunk, **changes: object) -> KnowledgeChunk:
    """A plain copy. `model_copy` and `model_construct` skip validation, and a subclass may carry private fields."""
    values = _values(chunk, KnowledgeChunk) | changes
    if isinstance(citation := values.get("citation"), Citation):
        values["citation"] = _values(citation, Citation)
    if isinstance(cases := values.get("cases"), tuple | list) and cases:
        values["cases"] = [_values(case, CaseRef) if isinstance(case, CaseRef) else case for case in cases]
    return KnowledgeChunk.model_validate(values)


def _readable(result: object) -> KnowledgeChunk | Unreadable:
    if isinstance(result, Unreadable):
        return result
    if not isinstance(result, KnowledgeChunk):
        return Unreadable(f"a {type(result).__name__} is not a KnowledgeChunk.")
    try:
        return validated_again(result)
    except ValidationError as error:
        return Unreadable(f"{field_at_fault(error)} is unreadable.")


def _values(model: BaseModel, kind: type[BaseModel]) -> dict[str, object]:
    values = vars(model)
    return values if type(model) is kind else {name: values[name] for name in kind.model_fields if name in values}
