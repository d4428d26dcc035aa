"""Applies a bound on tool output to a list of messages, for the middleware and for `compact_history`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, MessageLikeRepresentation
from langchain_core.tools import BaseTool
from langgraph.store.base import BaseStore

from langchain_tidegate._messages import checked_messages, citable, with_result, without_source_citations
from langchain_tidegate._runtime import report_counts
from langchain_tidegate.tool_output._conversation import steps_in
from langchain_tidegate.tool_output._read_back import GraphStore, owner_of
from tidegate import ConfigurationError
from tidegate._steps import Call, Steps, arun, run
from tidegate.tool_output._engine import Compactor, Originals, Redactor, Result, RunStorage, Shrunk, matches_any

T = TypeVar("T")

_MANY_BLOCKS = 250


def compact_history(
    messages: Iterable[MessageLikeRepresentation],
    max_history_bytes: int,
    *,
    history_exempt: Iterable[str | BaseTool] = (),
    redact: Callable[[str], str] | None = None,
    store: BaseStore | None = None,
    account_id: str | None = None,
    thread_id: object = None,
) -> list[BaseMessage]:
    r"""Return `messages` with their tool output bounded, as `ToolOutputMiddleware(max_history_bytes=)` does.

    Send the result to the model, and never write it back to the state. It works before or after `steer`. It does not
    see your model, so pass Claude through `drop_stale_thinking`, and leave OpenAI's `use_previous_response_id` off.

    Nothing changes until a step would pass the bound. Then older results shrink in one batch, to about half of the free
    room or less, and until the next batch each request extends the last exactly. They give way in this order:

    1. Images, sounds and files, which count for 6,000 bytes each and cannot be read back. A computer tool's old
       screenshot becomes a blank one, since OpenAI requires an image.
    2. Results that a later one repeats, which point to it for as long as it is shown whole.
    3. Other text, which becomes an excerpt with gaps marked `[…]`, and at last one line of 60 bytes. The room goes to
       failures, what the user asked about, and ids, names and figures that no other message shows, the recent first.
       A result whose share is under 120 bytes gets only the line, even if it holds a failure.

    The user's and the model's messages never change, nor does a result that loads tools for Claude. The newest step is
    cut only if it does not fit beside one line for each older result, and its media always stays. A `knowledge_tool`
    passage keeps its citation id. Claude's own citations count sources by position, so they are left out of the request
    once a source has shrunk.

    Every result keeps its line, so batches come more often as the lines fill the bound: summarise before they take
    three quarters of it, which is 800 results in 64,000 bytes. From then on, or if the newest step's media leaves less
    than a quarter, a request can pass the bound. Once the lines alone pass it, a request holds them and half the bound
    more, or the newest step if that is larger.

    The same history gives the same request in any process. Each process caches conversations' latest batches, in 32 MiB
    for all of them, and without that the first call takes time in proportion to the history.

    Args:
        messages: The conversation, which is not modified.
        max_history_bytes: The bound on all its tool output, in UTF-8 bytes. 0 is no bound.
        history_exempt: Tools, tool names or globs whose results never shrink and do not count.
        redact: A function from text to text, applied to what is excerpted or stored.
        store: Where to save results as they shrink, so that each can name a handle. To serve those, put the tool in
            `ToolOutputMiddleware(max_history_bytes=…).tools` in your `ToolNode`, and run the graph with the same store,
            account and thread. A result that cannot be saved names no handle, and is tried again at the next batch.
        account_id: The `account_id` of the run's principal, if it has one.
        thread_id: The run's `thread_id`, if it has one.

    Example:
        >>> call = {"role": "assistant", "content": "", "tool_calls": [{"name": "ls", "args": {}, "id": "1"}]}
        >>> answer = {"role": "tool", "content": "a.txt\n" * 100, "tool_call_id": "1"}
        >>> [message.text[:10] for message in compact_history([call, answer] * 2, 700)]
        ['', '[Left out]', '', 'a.txt\na.tx']
    """
    return run(_compact(messages, max_history_bytes, history_exempt, redact, store, account_id, thread_id))


async def acompact_history(
    messages: Iterable[MessageLikeRepresentation],
    max_history_bytes: int,
    *,
    history_exempt: Iterable[str | BaseTool] = (),
    redact: Callable[[str], str] | None = None,
    store: BaseStore | None = None,
    account_id: str | None = None,
    thread_id: object = None,
) -> list[BaseMessage]:
    """The async twin of `compact_history`."""
    return await arun(_compact(messages, max_history_bytes, history_exempt, redact, store, account_id, thread_id))


def _compact(
    messages: Iterable[MessageLikeRepresentation],
    max_bytes: int,
    exempt: Iterable[str | BaseTool],
    redact: Callable[[str], str] | None,
    store: BaseStore | None,
    account_id: str | None,
    thread_id: object,
) -> Steps[list[BaseMessage]]:
    if not isinstance(store, BaseStore | None):
        raise ConfigurationError(f"store= takes a LangGraph store, not a {type(store).__name__}.")
    originals = None if store is None else Originals(0)
    bound = HistoryBound(max_bytes, exempt, originals, None if redact is None else Redactor(redact))
    owner = owner_of(account_id, thread_id)
    storage = RunStorage(None if store is None else GraphStore(store), owner, None if thread_id is None else "")
    history = checked_messages(messages)
    return (yield from bound.compact(history, storage, account_id)) if max_bytes else history


def checked_size(value: object, option: str) -> int:
    if type(value) is not int or value < 0:
        raise ConfigurationError(f"{option} must be a whole number of bytes, 0 or more.")
    return value


class HistoryBound:
    """A bound, and the tools that lie outside it."""

    def __init__(
        self, max_bytes: int, exempt: Iterable[str | BaseTool], originals: Originals | None, redact: Redactor | None
    ) -> None:
        self.max_bytes = checked_size(max_bytes, "max_history_bytes")
        self.compactor = Compactor(max_bytes, originals, redact)
        self.exempt = _names_of(exempt)
        self._is_exempt = partial(matches_any, names=self.exempt)

    def compact(
        self, messages: Sequence[BaseMessage], storage: RunStorage, account: str | None
    ) -> Steps[list[BaseMessage]]:
        """A new list, in which only the messages that had to change are copies."""
        steps, places = yield from _inline_or_in_thread(messages, steps_in, self._is_exempt)
        compacted = yield from self.compactor.compact(steps, storage)
        if not compacted.shrunk:
            return list(messages)
        report_counts(compacted.event()._replace(account=account))
        by_place = {places[index]: each for index, each in compacted.shrunk.items()}
        return (yield from _inline_or_in_thread(messages, _rewritten, by_place))

    def results_in(self, messages: Sequence[object]) -> list[Result]:
        return [result for step in steps_in(messages, self._is_exempt)[0] for result in step.results]


def _names_of(tools: Iterable[str | BaseTool]) -> list[str]:
    listed: list[Any] = list(tools) if isinstance(tools, Iterable) and not isinstance(tools, str | BaseTool) else [None]
    names = [tool.name if isinstance(tool, BaseTool) else tool for tool in listed]
    if not all(isinstance(name, str) and name for name in names):
        raise ConfigurationError('history_exempt= takes a list of tools, tool names or globs, such as ["read_plan"].')
    return names


def _inline_or_in_thread(messages: Sequence[BaseMessage], function: Callable[..., T], argument: object) -> Steps[T]:
    """Short histories run inline, because a thread hop costs more."""
    if sum(1 if isinstance(each.content, str) else len(each.content) for each in messages) <= _MANY_BLOCKS:
        return function(messages, argument)
    result: T = yield Call.function("history", function, messages, argument)
    return result


def _rewritten(messages: Sequence[BaseMessage], shrunk: Mapping[int, Shrunk]) -> list[BaseMessage]:
    from tidegate.steering._engine import defused  # Not every user of tool output needs steering's imports.

    request, lost_sources = list(messages), False
    for place, each in shrunk.items():
        content = messages[place].content
        lost_sources = lost_sources or (isinstance(content, list) and any(map(citable, content)))
        # An excerpt is decoded, so it can spell the mark of an overlay that steering, listed earlier, did not see.
        request[place] = with_result(messages[place], defused(each.text), keep_media=each.keeps_media)
    if lost_sources:
        return [without_source_citations(each) if isinstance(each, AIMessage) else each for each in request]
    return request
