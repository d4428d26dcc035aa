"""Tells telemetry of each search once, however many retrievers it goes through."""

import time
from asyncio import CancelledError
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from langgraph.errors import GraphBubbleUp

from tidegate._telemetry import Event, emit, is_heard
from tidegate.knowledge import KnowledgeError


@dataclass
class SearchRecord:
    """What is known of a search, filled in as it goes."""

    account: str | None = None
    returned: int | None = None
    withheld: int = 0
    error: str | None = None
    asked: Hashable = None
    """Equal for the searches that an outer one repeats to get more candidates, of which only the last counts."""
    withheld_within: dict[Hashable, int] = field(default_factory=dict)
    is_open: bool = True


_enclosing: ContextVar[SearchRecord | None] = ContextVar("tidegate_search", default=None)


@contextmanager
def metered(tool: str | None = None) -> Iterator[SearchRecord]:
    """Emit the search that runs inside. One inside another only adds what it withheld to the outer one."""
    search = SearchRecord()
    if not is_heard("knowledge", "DEBUG"):
        yield search
        return
    outer, token, started = _enclosing.get(), _enclosing.set(search), time.perf_counter()
    paused = False
    try:
        yield search
    except GraphBubbleUp:
        paused = True  # It runs again on resume, and is counted then.
        raise
    except BaseException as error:
        search.error = search.error or _kind_of(error)
        raise
    finally:
        search.is_open = False
        _enclosing.reset(token)
        withheld = search.withheld + sum(list(search.withheld_within.values()))
        # A task that a provider started keeps its context, and may search long after.
        if outer is not None and outer.is_open:
            outer.withheld_within[search.asked] = withheld
        elif not paused:
            values = {
                "tool": tool,
                "returned": search.returned,
                "withheld": None if search.error else withheld,
                "duration": time.perf_counter() - started,
                "error": search.error,
            }
            emit(Event("knowledge", "search", values, search.account), level="DEBUG")


def _kind_of(error: BaseException) -> str:
    if isinstance(error, KnowledgeError):
        return error.kind
    return "cancelled" if isinstance(error, CancelledError) else "other"
