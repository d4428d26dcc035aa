"""Erases what tidegate holds for a thread, once the server has deleted it.

An auth handler is asked before the server applies its filter, so it cannot tell whether a deletion will happen, and
erasing there would let a refused request strip a live thread. The handler therefore only says what to expect, and the
app erases for those threads that are gone when the request ends. A repeated request finishes a failed erasure.
"""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import Context, ContextVar
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from langgraph.config import get_store
from langgraph.store.base import BaseStore
from langgraph_sdk import Auth, get_client
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from langchain_tidegate.tool_output import ToolOutputMiddleware
from tidegate import TidegateError
from tidegate._telemetry import warn
from tidegate.steering import SteeringStore

ACCOUNT_KEY = "tidegate_account_id"
"""In a thread's metadata, the account of the user who created it."""

app_started = threading.Event()
"""Set once a guarded app has started. It stays set, since the server's workers outlive the app's lifespan."""

_T = TypeVar("_T")
_PAGE = 100
_current: ContextVar["Deletions | None"] = ContextVar("tidegate_deletions", default=None)


class _Erasure(NamedTuple):
    thread_id: str
    account_ids: set[str]
    steering: SteeringStore | None
    originals: BaseStore


class Deletions:
    """The threads that one request may delete."""

    def __init__(self) -> None:
        self._metadata: dict[str, Any] = {}
        self._runs: list[Any] | None = []
        """Their pending and running runs, or None if the server could not be asked."""
        self._expected: dict[tuple[str, int], _Erasure] = {}

    @staticmethod
    def current() -> "Deletions | None":
        """None outside a request, as when a worker drops a stateless run's thread, for which nothing is stored."""
        return _current.get()

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def look_up(self, thread_ids: Iterable[object]) -> None:
        """Fetch the threads' accounts and runs while they still exist. The server refuses an id that is no UUID."""
        try:
            self._metadata = await _ask(_existing, filter(None, map(_canonical, thread_ids)))
            self._runs = await _ask(_unfinished_runs, self._metadata)
        except Exception as error:
            self._runs = None
            warn("steering", "Threads could not be looked up, so none is deleted: %s.", _cause(error))

    def expect(self, thread_ids: Iterable[object], account_id: object, steering: SteeringStore | None) -> None:
        """Note that a user of `account_id` is about to delete these, or raise if that must not happen now."""
        busy = {run["thread_id"] for run in self._known_runs()}
        for thread_id in filter(None, map(_canonical, thread_ids)):
            if thread_id in busy:
                # The server would let the run go on, without its overlays, and it would save new originals.
                raise Auth.exceptions.HTTPException(409, "A thread is busy. Cancel its runs, or wait for them.")
            accounts = (account_id, self._metadata.get(thread_id, {}).get(ACCOUNT_KEY))
            named = {each for each in accounts if isinstance(each, str) and each.strip()}
            self._expected[thread_id, id(steering)] = _Erasure(thread_id, named, steering, get_store())

    def check_run(self, run_id: object) -> None:
        """Raise if the run is running: it would go on without its record, and its thread could be deleted under it."""
        if any(run["run_id"] == _canonical(run_id) and run["status"] == "running" for run in self._known_runs()):
            raise Auth.exceptions.HTTPException(409, "The run is running. Cancel it first, or wait for it.")

    def _known_runs(self) -> list[Any]:
        if self._runs is None:
            raise Auth.exceptions.HTTPException(503, "The thread could not be looked up. Try again.")
        return self._runs

    async def finish(self) -> bool:
        """Erase for the expected threads that are gone, and say whether all went well. A failure is logged."""
        expected, self._expected = list(self._expected.values()), {}
        if not expected:
            return True
        try:
            alive = await _ask(_existing, [each.thread_id for each in expected])
        except Exception as error:
            for each in expected:
                _log_failure(each.thread_id, error)
            return False
        return all([await _erase(each) for each in expected if each.thread_id not in alive])


async def _erase(erasure: _Erasure) -> bool:
    thread_id, account_ids, steering, store = erasure
    # Originals are in the server's store, where any instance finds them. One without `principal=` names no account.
    originals = ToolOutputMiddleware(read_back=False)

    async def erase_overlays(steering: SteeringStore, account_id: str) -> None:
        await steering.writer(account_id=account_id, thread_id=thread_id).aerase()

    outcomes = await asyncio.gather(
        *(erase_overlays(steering, each) for each in account_ids if steering is not None),
        *(originals.aerase_thread(thread_id, account_id=each, store=store) for each in (*account_ids, None)),
        return_exceptions=True,
    )
    errors = [each for each in outcomes if isinstance(each, BaseException)]
    if errors:
        _log_failure(thread_id, errors[0])
    return not errors


async def _ask(question: Callable[[LangGraphClient, list[str]], Awaitable[_T]], thread_ids: Iterable[str]) -> _T:
    """Ask the server about threads, whoever owns them. Without a URL the client calls the app in this process."""

    async def ask() -> _T:
        async with get_client(api_key=None) as client:
            return await question(client, list(thread_ids))

    # The server keeps the caller in a context variable, and would hide the threads of others from them.
    return await asyncio.create_task(ask(), context=Context())


async def _existing(client: LangGraphClient, thread_ids: list[str]) -> dict[str, Any]:
    """The metadata of those threads that exist, by id. It searches, since a 404 can also mean a wrong route."""
    found: dict[str, Any] = {}
    for start in range(0, len(thread_ids), _PAGE):
        page = thread_ids[start : start + _PAGE]
        threads = await client.threads.search(ids=page, limit=_PAGE, select=["thread_id", "metadata"])
        found |= {thread["thread_id"]: thread["metadata"] or {} for thread in threads}
    return found


async def _unfinished_runs(client: LangGraphClient, thread_ids: list[str]) -> list[Any]:
    """The threads' pending and running runs. A thread's own status can be wrong after a queued run is cancelled."""
    runs: list[Any] = []
    for thread_id in thread_ids:
        with contextlib.suppress(NotFoundError):  # Another request has just deleted it.
            for status in ("pending", "running"):  # In this order, a run that starts meanwhile is seen.
                runs += await client.runs.list(thread_id, status=status, select=["run_id", "thread_id", "status"])
    return runs


def _canonical(thread_id: object) -> str | None:
    """The id as a run knows it. The server also takes other spellings of a UUID."""
    try:
        return str(UUID(str(thread_id)))
    except ValueError:
        return None


def _log_failure(thread_id: str, error: BaseException) -> None:
    message = "Thread %s may be deleted while its overlays or originals are not: %s. Delete it again to erase them."
    warn("steering", message, thread_id, _cause(error), level="ERROR")


def _cause(error: BaseException) -> str:
    """Only our own errors are known to quote no content."""
    return str(error).rstrip(".") if isinstance(error, TidegateError) else type(error).__name__
