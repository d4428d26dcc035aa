"""Checks an answer's citations against what its conversation retrieved."""

from collections.abc import Iterable, Iterator, Sequence

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    MessageLikeRepresentation,
    ToolMessage,
    convert_to_messages,
)

from langchain_tidegate._compat import is_from_middleware, is_summary
from langchain_tidegate._messages import text_in
from tidegate import ConfigurationError
from tidegate._citations import READ_TOOL, find_record_ids
from tidegate.knowledge import CitationCheck
from tidegate.knowledge._engine import ids_in_reply, sort_citations


def check_citations(
    messages: Sequence[MessageLikeRepresentation] = (), *, answer: str | None = None, documents: Iterable[Document] = ()
) -> CitationCheck:
    """Sort the ids that an answer cites into this turn's, earlier ones and invented ones.

    The answer is the last assistant message unless `answer` is given. A turn starts at a user's message, and an id
    that survives only in a summary, or was read back, counts as earlier. In a chain without tools, pass the
    retriever's `documents`.

    Example:
        >>> check_citations([("user", "Can I get a refund?"), ("ai", "Yes [src-0123456789].")]).invented
        ('src-0123456789',)
    """
    history = convert_to_messages(messages)
    if answer is None:
        replies = [index for index, message in enumerate(history) if isinstance(message, AIMessage)]
        if not replies:
            raise ConfigurationError("There is no assistant message to check. Pass the run's messages, or answer=.")
        answer, history = text_in(history[replies[-1]].content), history[: replies[-1]]
    start = turn_start(history)
    read_back = [text_in(each.content) for each in history if isinstance(each, ToolMessage) and each.name == READ_TOOL]
    earlier = dict.fromkeys(find_record_ids("\n".join(read_back))) | dict(_retrieved(history[:start]))
    current = dict([*_retrieved(history[start:]), *_in_artifact(list(documents))])
    summaries = [text_in(message.content) for message in history if is_summary(message)]
    return sort_citations(answer, current, earlier, summaries)


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """The index of the user's last message, or 0. Those that middleware wrote in the user's role do not count."""
    turns = (n for n, each in enumerate(messages) if isinstance(each, HumanMessage) and not is_from_middleware(each))
    return max(turns, default=0)


def _retrieved(messages: Sequence[BaseMessage]) -> Iterator[tuple[str, object]]:
    """Each id in the tool results, with its citation's fields or None."""
    for message in messages:
        if isinstance(message, ToolMessage):
            cited = list(_in_artifact(message.artifact))
            # A history that has been through a client may have lost its artifacts.
            yield from cited or ((id_, None) for id_ in ids_in_reply(text_in(message.content)))


def _in_artifact(artifact: object) -> Iterator[tuple[str, object]]:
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
