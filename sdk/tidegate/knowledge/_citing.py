"""Gives chunks their citation ids, and sorts the ids that an answer cites."""

from collections.abc import Collection, Mapping

from tidegate._citations import citation_id, find_citation_ids
from tidegate._model import Model
from tidegate.knowledge._recheck import version_of
from tidegate.knowledge._types import Citation, KnowledgeChunk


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
    return citation_id(chunk.account_id or "", chunk.chunk_id, version_of(chunk))


def sort_citations(
    answer: str, current: Collection[str], earlier: Collection[str], citations: Mapping[str, Citation]
) -> CitationCheck:
    cited = find_citation_ids(answer)
    return CitationCheck(
        current=tuple(id_ for id_ in cited if id_ in current),
        earlier=tuple(id_ for id_ in cited if id_ in earlier and id_ not in current),
        invented=tuple(id_ for id_ in cited if id_ not in earlier and id_ not in current),
        citations={id_: citations[id_] for id_ in cited if id_ in citations},
    )
