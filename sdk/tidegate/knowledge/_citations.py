"""How a chunk is shown so that it can be cited, and how the ids that an answer cites are checked."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import orjson
from pydantic import ValidationError

from tidegate._citations import find_citation_ids
from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.knowledge._types import Citation, KnowledgeChunk, version_of

_PROVENANCE = {"chunk_id", "source_id", "source_version", "effective_from", "effective_to", "trust", "citation"}
_RESERVED = {"citation_id", "source", *KnowledgeChunk.model_fields}


class CitationCheck(Model):
    """What `check_citations` found. Each id that the answer cites is listed once, in order of first use."""

    current: tuple[str, ...] = ()
    """Retrieved in this turn."""
    earlier: tuple[str, ...] = ()
    """Retrieved only in an earlier turn. The source may have changed since, or the caller's access to it."""
    invented: tuple[str, ...] = ()
    """Never retrieved."""
    citations: Mapping[str, Citation] = {}
    """What to show for each current or earlier id, where the history still holds that."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            current: Iterable[str] = ...,
            earlier: Iterable[str] = ...,
            invented: Iterable[str] = ...,
            citations: Mapping[str, Citation] = ...,
        ) -> None: ...


class Retrieved(NamedTuple):
    """What a conversation still holds about one id. It may have been through a client, so none of it is checked yet."""

    citation: object = None
    """The fields of its `Citation`."""
    account_id: object = None
    """Its account, if that is a shared one."""
    record: Mapping[str, object] | None = None
    """What the model was shown, where the citation has been lost."""


def citation_id_of(chunk: KnowledgeChunk) -> str:
    """A short id, such as `src-3f9a2b71c0`, that is the same in every process for one version of one chunk."""
    identity = orjson.dumps([chunk.account_id or "", chunk.chunk_id, version_of(chunk)])
    return "src-" + hashlib.blake2b(identity, digest_size=5).hexdigest()


def record_of(chunk: KnowledgeChunk, keys: Collection[str] = ()) -> dict[str, Any]:
    """The chunk as a search tool's reply shows it, with these `keys` of its metadata."""
    details = {
        "locator": chunk.citation.locator,
        "version": chunk.citation.version or chunk.source_version,
        "effective_from": chunk.effective_from and chunk.effective_from.isoformat(),
        "effective_to": chunk.effective_to and chunk.effective_to.isoformat(),
        "uri": chunk.citation.uri,
        "metadata": _metadata_of(chunk, keys),
    }
    return {
        "id": citation_id_of(chunk),
        "source": chunk.citation.label,
        **{key: value for key, value in details.items() if value},
        "trust": chunk.trust.value,
        "content": chunk.text,
    }


def artifact_entry_of(chunk: KnowledgeChunk, own_account: str, keys: Collection[str]) -> dict[str, Any]:
    """The chunk as a search tool's artifact shows it. Clients get this, so it has no more metadata than a record."""
    entry = {"id": citation_id_of(chunk), **chunk.citation.model_dump(), **_shared_account(chunk, own_account)}
    return {**entry, "metadata": metadata} if (metadata := _metadata_of(chunk, keys)) else entry


def document_metadata_of(chunk: KnowledgeChunk, own_account: str) -> dict[str, Any]:
    """The chunk's provenance and its own keys. Keys that could pass for provenance go under `metadata`."""
    displaced = _metadata_of(chunk, _RESERVED)
    return {
        "citation_id": citation_id_of(chunk),
        "source": chunk.citation.uri or chunk.citation.label,
        **chunk.model_dump(mode="json", include=_PROVENANCE),
        **_shared_account(chunk, own_account),
        **_metadata_of(chunk, chunk.metadata.keys() - _RESERVED),
        **({"metadata": displaced} if displaced else {}),
    }


def document_id_of(chunk: KnowledgeChunk, accounts: Sequence[str]) -> str:
    """An id that is unique among `accounts`, of which the first is the caller's own.

    That of a shared chunk is `account/chunk_id`. The caller's chunks keep their ids, unless one has that form itself.
    """
    prefixes = {account: quote(account, safe="") + "/" for account in accounts}
    ambiguous = len(accounts) > 1 and chunk.chunk_id.startswith(tuple(prefixes.values()))
    account = chunk.account_id or accounts[0]
    return prefixes[account] + chunk.chunk_id if ambiguous or account != accounts[0] else chunk.chunk_id


def _shared_account(chunk: KnowledgeChunk, own_account: str) -> dict[str, Any]:
    return {} if chunk.account_id == own_account else {"account_id": chunk.account_id}


def _metadata_of(chunk: KnowledgeChunk, keys: Collection[str]) -> dict[str, Any]:
    chosen = ((key, value) for key, value in chunk.metadata.items() if key in keys)
    return {key: list(value) if isinstance(value, tuple) else value for key, value in chosen}


def records_in_reply(text: str) -> Iterator[tuple[str, Retrieved]]:
    """The records in a search tool's reply, by id. Ids within a chunk's text do not count."""
    try:
        reply = orjson.loads(text)
    except orjson.JSONDecodeError:
        return
    match reply:
        case {"records": [*records], "_nexus": _}:
            for record in records:
                match record:
                    case {"id": str(id_), "trust": _, "content": _}:
                        yield id_, Retrieved(record=record)


def sort_citations(
    answer: str, current: Mapping[str, Retrieved], earlier: Mapping[str, Retrieved], summaries: Iterable[str]
) -> CitationCheck:
    """`current` and `earlier` hold what was retrieved, by id. An id in a summary counts as earlier."""
    cited = find_citation_ids(answer)
    known = {*current, *earlier, *(id_ for summary in summaries for id_ in find_citation_ids(summary))}
    citations = {}
    for id_ in cited:
        for retrieved in (earlier, current):
            with suppress(KeyError, ValidationError):
                citations[id_] = Citation.model_validate(retrieved[id_].citation)
    return CitationCheck(
        current=tuple(id_ for id_ in cited if id_ in current),
        earlier=tuple(id_ for id_ in cited if id_ in known and id_ not in current),
        invented=tuple(id_ for id_ in cited if id_ not in known),
        citations=citations,
    )


keep_stored_path("tidegate.knowledge._citing", CitationCheck)
