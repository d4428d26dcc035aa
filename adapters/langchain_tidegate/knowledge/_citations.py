"""Checks an answer's citations against what its conversation retrieved, and numbers them for a reader."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
from tidegate.knowledge import CitationCheck, NumberedAnswer
from tidegate.knowledge._engine import Retrieved, number_sources, records_in_reply, sort_citations


def check_citations(
    messages: Sequence[MessageLikeRepresentation] = (), *, answer: str | None = None, documents: Iterable[Document] = ()
) -> CitationCheck:
    """Sort the ids that an answer cites into this turn's, earlier ones and invented ones.

    It does not judge whether a source supports the claim. An id counts as retrieved when it is that of a record or of a
    retriever tool's document, not when it only appears in a chunk's text or a user's message. A retriever tool keeps
    its documents only if it is made with `response_format="content_and_artifact"`. An id that survives only in a
    summary, or was read back, counts as earlier.

    Anything spelled `src-…` in square brackets is a citation. Outside them it must have a digit or look like hex, so
    that `src-layout` is not one.

    Args:
        messages: The conversation. The current turn starts at the user's last message.
        answer: The text to check. By default it is the last assistant message.
        documents: For a chain without tools, the documents that `KnowledgeRetriever` returned in this turn.

    Example:
        >>> check_citations([("user", "Can I get a refund?"), ("ai", "Yes [src-0123456789].")]).invented
        ('src-0123456789',)
    """
    answer, history = _answer_and_history(messages, answer)
    summaries = [text_in(message.content) for message in history if is_summary(message)]
    return sort_citations(answer, *_current_and_earlier(history, documents), summaries)


def number_citations(
    messages: Sequence[MessageLikeRepresentation] = (), *, answer: str | None = None, documents: Iterable[Document] = ()
) -> NumberedAnswer:
    """Replace an answer's citation ids with `[1]`, `[2]` and so on, and list those sources for an end user.

    It takes the same arguments as `check_citations`. `[src-a, src-b]`, `[src-a][src-b]`, `(src-a)` and bare ids all
    become numbers, in order of first use. Chunks with the same account, source and citation share a number. An id that
    cannot be traced to a source is removed, and one in code, a path or an address is left alone. If the history has
    lost its artifacts, sources are read from the tool's replies.

    Example:
        >>> from langchain_core.documents import Document
        >>> citation = {"source_id": "refunds.md", "label": "Refunds", "uri": "https://example.com/refunds"}
        >>> found = Document("Five days.", metadata={"citation_id": "src-0123456789", "citation": citation})
        >>> numbered = number_citations(answer="Five days [src-0123456789].", documents=[found])
        >>> numbered.text, numbered.sources_markdown
        ('Five days [1].', '- [1] [Refunds](https://example.com/refunds)')
    """
    answer, history = _answer_and_history(messages, answer)
    return number_sources(answer, *_current_and_earlier(history, documents))


def _answer_and_history(
    messages: Sequence[MessageLikeRepresentation], answer: str | None
) -> tuple[str, list[BaseMessage]]:
    given: object = messages
    if isinstance(given, str | Mapping):  # either would be read as a list of the user's messages
        problem = f'Expected a list of messages, such as result["messages"], and found a {type(given).__name__}.'
        if answer is None:
            raise ConfigurationError(f"{problem} Give an answer's text as answer=.")
        warnings.warn(f"{problem} No search result is read from it.", stacklevel=3)
    history = convert_to_messages(messages)
    if answer is None:
        replies = [index for index, message in enumerate(history) if isinstance(message, AIMessage)]
        if not replies:
            raise ConfigurationError("There is no assistant message to check. Pass the run's messages, or answer=.")
        answer, history = text_in(history[replies[-1]].content), history[: replies[-1]]
    return answer, history


def _current_and_earlier(
    history: Sequence[BaseMessage], documents: Iterable[Document]
) -> tuple[dict[str, Retrieved], dict[str, Retrieved]]:
    """What was retrieved in this turn and before it, by id."""
    start = turn_start(history)
    read_back = [text_in(each.content) for each in history if isinstance(each, ToolMessage) and each.name == READ_TOOL]
    earlier = dict.fromkeys(find_record_ids("\n".join(read_back)), Retrieved()) | dict(_retrieved(history[:start]))
    return dict([*_retrieved(history[start:]), *_in_artifact(list(documents))]), earlier


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """The index of the user's last message, or 0. Those that middleware wrote in the user's role do not count."""
    turns = (n for n, each in enumerate(messages) if isinstance(each, HumanMessage) and not is_from_middleware(each))
    return max(turns, default=0)


def _retrieved(messages: Sequence[BaseMessage]) -> Iterator[tuple[str, Retrieved]]:
    """Each id in the tool results, with what they say of it."""
    for message in messages:
        if isinstance(message, ToolMessage):
            cited = list(_in_artifact(message.artifact))
            # A history that has been through a client may have lost its artifacts.
            yield from cited or records_in_reply(text_in(message.content))


def _in_artifact(artifact: object) -> Iterator[tuple[str, Retrieved]]:
    """From the tool's artifact, or from a retriever tool's documents, which some checkpointers give back as dicts."""
    match artifact:
        case {"citations": [*entries]} | [*entries]:
            for entry in entries:
                match entry:
                    case {"id": str(id_), **fields} if "source_id" in fields:
                        fields.pop("metadata", None)
                        account_id = fields.pop("account_id", None)
                        yield id_, Retrieved(fields, account_id)
                    case Document(metadata={"citation_id": str(id_)} as metadata) | {
                        "metadata": {"citation_id": str(id_)} as metadata
                    }:
                        yield id_, Retrieved(metadata.get("citation"), metadata.get("account_id"))
