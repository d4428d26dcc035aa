"""How a chunk is shown to a model so that it can be cited, and how the ids that an answer cites are checked."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import orjson
from pydantic import ValidationError

from tidegate._citations import find_citation_ids
from tidegate._imports import keep_stored_path
from tidegate._model import Model
from tidegate.knowledge._types import Citation, KnowledgeChunk, version_of


class CitationCheck(Model):
    """The ids that an answer cites, each once and in order of first use. It does not judge what the answer says."""

    current: tuple[str, ...] = ()
    """Retrieved in this turn."""
    earlier: tuple[str, ...] = ()
    """Retrieved only in an earlier turn. The source may have changed since, or the caller's access to it."""
    invented: tuple[str, ...] = ()
    """Never retrieved."""
    citations: Mapping[str, Citation] = {}
    """What to show for each current or earlier id, where the history still holds that."""


def citation_id_of(chunk: KnowledgeChunk) -> str:
    """A short id, such as `src-3f9a2b71c0`, that is the same in every process for one version of one chunk."""
    identity = orjson.dumps([chunk.account_id or "", chunk.chunk_id, version_of(chunk)])
    return "src-" + hashlib.blake2b(identity, digest_size=5).hexdigest()


def record_of(chunk: KnowledgeChunk) -> dict[str, Any]:
    """The chunk as a search tool's reply shows it."""
    details = {
        "locator": chunk.citation.locator,
        "version": chunk.citation.version or chunk.source_version,
        "effective_from": chunk.effective_from and chunk.effective_from.isoformat(),
        "effective_to": chunk.effective_to and chunk.effective_to.isoformat(),
        "uri": chunk.citation.uri,
    }
    return {
        "id": citation_id_of(chunk),
        "source": chunk.citation.label,
        **{key: value for key, value in details.items() if value},
        "trust": chunk.trust.value,
        "content": chunk.text,
    }


def ids_in_reply(text: str) -> Iterator[str]:
    """The ids of the records in a search tool's reply. Ids within a chunk's text do not count."""
    try:
        reply = orjson.loads(text)
    except orjson.JSONDecodeError:
        return
    match reply:
        case {"records": [*records], "_nexus": _}:
            for record in records:
                match record:
                    case {"id": str(id_), "trust": _, "content": _}:
                        yield id_


def sort_citations(
    answer: str, current: Mapping[str, object], earlier: Mapping[str, object], summaries: Iterable[str]
) -> CitationCheck:
    """`current` and `earlier` map each retrieved id to its citation's fields. An id in a summary counts as earlier."""
    cited = find_citation_ids(answer)
    known = {*current, *earlier, *(id_ for summary in summaries for id_ in find_citation_ids(summary))}
    citations = {}
    for id_ in cited:
        for retrieved in (earlier, current):
            with suppress(KeyError, ValidationError):
                citations[id_] = Citation.model_validate(retrieved[id_])
    return CitationCheck(
        current=tuple(id_ for id_ in cited if id_ in current),
        earlier=tuple(id_ for id_ in cited if id_ in known and id_ not in current),
        invented=tuple(id_ for id_ in cited if id_ not in known),
        citations=citations,
    )


keep_stored_path("tidegate.knowledge._citing", CitationCheck)
