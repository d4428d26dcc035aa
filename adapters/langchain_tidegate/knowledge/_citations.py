"""Checks an answer's citations against what its conversation retrieved."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import orjson
from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    MessageLikeRepresentation,
    ToolMessage,
    convert_to_messages,
)
from pydantic import ValidationError

from langchain_tidegate.knowledge._history import is_summary, turn_start
from tidegate import ConfigurationError
from tidegate._citations import find_citation_ids
from tidegate.knowledge import Citation, CitationCheck
from tidegate.knowledge._citing import sort_citations

_Retrieved = Iterator[tuple[str, object]]


def check_citations(
    messages: Sequence[MessageLikeRepresentation] = (), *, answer: str | None = None, documents: Iterable[Document] = ()
) -> CitationCheck:
    """Sort the ids that an answer cites into this turn's, earlier ones and invented ones.

    The answer is the last assistant message unless `answer` is given. A turn starts at a user's message, and an id
    that survives only in a summary counts as earlier. In a chain without tools, pass the retriever's `documents`.
    """
    history = convert_to_messages(messages)
    if answer is None:
        replies = [index for index, message in enumerate(history) if isinstance(message, AIMessage)]
        if not replies:
            raise ConfigurationError("There is no assistant message to check. Pass the run's messages, or answer=.")
        answer, history = history[replies[-1]].text, history[: replies[-1]]
    start = turn_start(history)
    earlier = dict(_retrieved(history[:start]))
    current = dict([*_retrieved(history[start:]), *_in_artifact(list(documents))])
    citations = {}
    for id_, fields in [*earlier.items(), *current.items()]:
        with suppress(ValidationError):
            citations[id_] = Citation.model_validate(fields)
    summarised = [id_ for message in history if is_summary(message) for id_ in find_citation_ids(message.text)]
    return sort_citations(answer, current, {*earlier, *summarised}, citations)


def _retrieved(messages: Sequence[BaseMessage]) -> _Retrieved:
    for message in messages:
        if isinstance(message, ToolMessage):
            yield from list(_in_artifact(message.artifact)) or _in_reply(str(message.text))


def _in_artifact(artifact: object) -> _Retrieved:
    """From the tool's artifact, or from a retriever tool's documents, which some checkpointers give back as dicts."""
    match artifact:
        case {"citations": [*entries]} | [*entries]:
            for entry in entries:
                match entry:
                    case {"id": str(id_), **fields} if "source_id" in fields:
                        yield id_, fields
                    case Document(metadata={"citation_id": str(id_)} as metadata):
                        yield id_, metadata.get("citation")
                    case {"metadata": {"citation_id": str(id_)} as metadata}:
                        yield id_, metadata.get("citation")


def _in_reply(text: str) -> _Retrieved:
    """For a history that lost its artifacts on the way through a client. Ids within a chunk's text do not count."""
    try:
        reply = orjson.loads(text)
    except orjson.JSONDecodeError:
        return
    match reply:
        case {"records": [*records], "_nexus": _}:
            for record in records:
                match record:
                    case {"id": str(id_), "trust": _, "content": _}:
                        yield id_, None
