"""Narrows the access of stored chunks that a failed sync can neither replace nor remove. It never widens any.

| A document | Restricts |
|---|---|
| With text that its source has stored | The chunks with that text |
| With new text, or blank | The source's chunks whose text did not come |
| With front matter, or whose source had one access throughout and whose other pieces agree | The whole source |
| Of a new source, with text that has left a stored one | The chunks with that text, or all if they are half of it |
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date
from functools import reduce
from typing import NamedTuple

from tidegate._model import FrozenDict
from tidegate.knowledge._metadata import RESTRICTING, Fields, MetadataError, read_fields, validated
from tidegate.knowledge._types import KnowledgeChunk

AWAITING_SYNC = "tidegate:awaiting-sync"
"""A tag that no caller holds. It hides a chunk whose old and new groups or cases have nothing in common."""

_ONE_OF = ("any_permissions", "cases")


class Claim(NamedTuple):
    """The restrictions that a document asks for, as far as they can be read."""

    text_hash: int
    own: Fields
    """Those in its metadata, its row and the defaults."""
    of_file: Fields
    """Those in its front matter, which are for all of its source."""
    is_accepted: bool = False
    """Whether the document was accepted, so that `own` is complete."""


def claim_of(chunk: KnowledgeChunk) -> Claim:
    return Claim(hash(chunk.text), _restrictions_of(chunk), {}, is_accepted=True)


def readable_restriction(name: str, value: object) -> Fields:
    """`{name: value}` as a chunk would hold it, or nothing if the value is empty or cannot be read."""
    with suppress(MetadataError):
        return {key: validated(key, read) for key, read in read_fields({name: value}).items()}
    return {}


def stricter(chunk: KnowledgeChunk, wanted: Fields) -> Fields:
    """The fields that must change for `chunk` to obey the restrictions in `wanted` as well as its own."""
    changes = {}
    for name, new in wanted.items():
        old = getattr(chunk, name)
        if not new or not old:
            both = old or new
        elif name == "permissions":
            both = old | new
        elif name in _ONE_OF:
            both = type(old)(each for each in old if each in new)
        else:
            both = max(old, new) if name in ("sensitivity", "effective_from") else min(old, new)
        if both != old:
            changes[name] = both
    for name in _ONE_OF:
        if name in changes and not changes[name]:  # which would mean everybody
            del changes[name]
            changes["permissions"] = changes.get("permissions", chunk.permissions) | {AWAITING_SYNC}
    return changes


def restricted(stored: Sequence[KnowledgeChunk], claims: Iterable[Claim]) -> list[KnowledgeChunk]:
    """Apply to a source's stored chunks the claims of the documents that were given for it.

    A document restricts the chunks with its text. One with new text may be an edit of any chunk whose text was not
    given, so it restricts all of those. It restricts the whole source through its front matter, or if the stored chunks
    all had the same access and the given documents all agree.
    """
    by_text, accepted, common = defaultdict(set), set(), set()
    for claim in claims:
        by_text[claim.text_hash].add(own := FrozenDict(claim.own))
        common.add(FrozenDict(claim.of_file))
        if claim.is_accepted:
            accepted.add(own)
    stated = accepted or set().union(*by_text.values())
    if len(stated) == 1 == len({_restrictions_of(chunk) for chunk in stored}):
        common |= stated
    edits = set().union(*(by_text[new] for new in by_text.keys() - {hash(chunk.text) for chunk in stored}))

    def wanted_of(chunk: KnowledgeChunk) -> Collection[Fields]:
        same = by_text.get(hash(chunk.text), edits)
        return common if same is not edits and _restrictions_of(chunk) in same else common | same

    return [reduce(_narrowed, wanted_of(chunk), chunk) for chunk in stored]


def restricted_by_moves(stored: Sequence[KnowledgeChunk], claims: Collection[Claim]) -> list[KnowledgeChunk]:
    """Apply to a source's stored chunks the claims of new sources that their texts have moved to.

    If half of its chunks moved, it was renamed. Otherwise they may be a shared footer, which says nothing of the rest.
    """
    texts = {claim.text_hash for claim in claims}
    moved = [chunk for chunk in stored if hash(chunk.text) in texts]
    if 2 * len(moved) >= len(stored):
        return restricted(stored, claims)
    narrowed = {chunk.chunk_id: chunk for chunk in restricted(moved, claims)}
    return [narrowed.get(chunk.chunk_id, chunk) for chunk in stored]


def _restrictions_of(chunk: KnowledgeChunk) -> FrozenDict:
    return FrozenDict({name: value for name in RESTRICTING if (value := getattr(chunk, name))})


def _narrowed(chunk: KnowledgeChunk, wanted: Fields) -> KnowledgeChunk:
    """`chunk` under both its own restrictions and `wanted`. Dates that miss its own belong to another version."""
    both = chunk.model_copy(update=stricter(chunk, wanted))
    if (both.effective_from or date.min) <= (both.effective_to or date.max):
        return both
    return both.model_copy(update={"effective_from": chunk.effective_from, "effective_to": chunk.effective_to})
