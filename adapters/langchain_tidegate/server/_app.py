"""The part of the set-up that an auth handler cannot do: act after a request, and when the server stops."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

from starlette.applications import Starlette
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from langchain_tidegate.reports._callback import live_callbacks
from langchain_tidegate.server._deletion import Deletions, app_started
from tidegate import ConfigurationError
from tidegate._telemetry import warn

_WRITE_SECONDS = 15
_THREAD_PATH = re.compile(r"/threads/([^/]+)(/runs/[^/]+)?$")
_NOT_ERASED = b'{"detail":"What is stored for a deleted thread could not be erased. Repeat the request."}'

_gets_lifespan: ContextVar[bool] = ContextVar("tidegate_gets_lifespan", default=False)
"""Whether our middleware will hear that the server has stopped. Under some settings it gets only HTTP requests."""


def guard_app(app: Starlette) -> None:
    """Make your own Starlette or FastAPI app erase deleted threads' data and write reports at shutdown, as `app` does.

    **Deleting a thread.** Its overlays and originals are erased after the thread is gone and before the client gets its
    answer, so a refused request erases nothing. They are erased under the caller's account and under that of the
    thread's creator, which the guard keeps in the thread's metadata as `tidegate_account_id`.

    - A thread that has a pending or running run gets 409, since the run would go on unsteered. Cancel the run first.
      This comes before your handler's filter is applied. `runs.delete()` of a running run gets 409 too.
    - `assistants.delete(delete_threads=True)` erases under the caller's account only, and does not check for runs.
    - If erasing fails, the client gets 503 and the `tidegate.steering` logger an error with the thread's id. The thread
      is gone. When a user of its account repeats `threads.delete()`, that erases the rest and answers 404.
    - The originals of a stateless run, whose thread the server drops, never reach the store. They stay in the worker's
      memory, within `max_memory_bytes`.

    **Stopping.** After SIGTERM or SIGINT, once open requests have ended, the app writes what each `EvalReportCallback`
    in the process still holds, and records unfinished runs as cancelled. It waits up to 15 seconds before the server
    ends its runs, and 15 after. Under `mount_prefix` or `"middleware_order": "auth_first"` it cannot act afterwards, so
    a run that finishes while the server drains counts as cancelled.

    Args:
        app: The app that `http.app` names in langgraph.json. Its routes, middleware and lifespan go on working.

    Example:
        >>> from starlette.applications import Starlette
        >>> mine = Starlette()
        >>> guard_app(mine)
    """
    if not isinstance(app, Starlette):
        raise ConfigurationError(f"guard_app takes a Starlette or FastAPI app, not a {type(app).__name__}.")
    own_lifespan = app.router.lifespan_context

    @contextlib.asynccontextmanager
    async def lifespan(served: Any) -> AsyncIterator[Any]:
        app_started.set()
        async with own_lifespan(served) as state:
            try:
                yield state
            finally:  # The server ends its runs after this, and may be killed while it waits for them.
                await _write_reports(close=not _gets_lifespan.get())

    app.add_middleware(_Middleware)
    app.router.lifespan_context = lifespan


class _Middleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(scope, receive, send)
        elif scope["type"] == "http":
            await self._request(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def close_first(message: Message) -> None:
            # Uvicorn raises the signal again once it has this, so no exit handler runs.
            if message["type"].startswith("lifespan.shutdown."):
                await _write_reports(close=True)
            await send(message)

        token = _gets_lifespan.set(True)
        try:
            await self._app(scope, receive, close_first)
        finally:
            _gets_lifespan.reset(token)

    async def _request(self, scope: Scope, receive: Receive, send: Send) -> None:
        deletions, failed = Deletions(), False
        if scope["method"] == "DELETE" and (thread := _THREAD_PATH.search(scope["path"])):
            await deletions.look_up([thread[1]])
        elif scope["path"].endswith("/threads/prune"):
            receive = _looking_up(receive, deletions)

        async def erase_first(message: Message) -> None:
            nonlocal failed
            if message["type"] == "http.response.start" and not await deletions.finish():
                failed = True
                await _say_not_erased(message, send)
            if not failed:
                await send(message)

        try:
            with deletions.as_current():
                await self._app(scope, receive, erase_first)
        finally:
            await deletions.finish()  # A request that crashes may have deleted some.


def _looking_up(receive: Receive, deletions: Deletions) -> Receive:
    """Look up the threads that a prune names as the server reads its body, which it does only for a known user."""
    body = bytearray()

    async def read() -> Message:
        message = await receive()
        body.extend(message.get("body", b""))
        if message["type"] == "http.request" and not message.get("more_body"):
            with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):  # The server refuses these.
                await deletions.look_up(list(json.loads(body)["thread_ids"]))
        return message

    return read


async def _say_not_erased(start: Message, send: Send) -> None:
    kept = [header for header in start.get("headers", ()) if not header[0].lower().startswith(b"content-")]
    await send({**start, "status": 503, "headers": [*kept, (b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": _NOT_ERASED})


async def _write_reports(*, close: bool) -> None:
    """Flush or close every callback. There can be many: the server runs a file once for each setting that names it."""
    writes = [each.aclose() if close else each.aflush() for each in live_callbacks()]
    try:
        # A callback logs its own failures.
        await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), _WRITE_SECONDS)
    except TimeoutError:
        warn("evals", "The server is stopping, and reports are unwritten after %d s.", _WRITE_SECONDS, level="ERROR")


app = Starlette()
"""An app with `guard_app` applied. Name it as `http.app` in langgraph.json if you have no app of your own."""
guard_app(app)
