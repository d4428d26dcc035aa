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

_sees_the_end: ContextVar[bool] = ContextVar("tidegate_sees_the_end", default=False)
"""Whether our middleware will hear that the server has stopped. Under some settings it gets only HTTP requests."""


def guard_app(app: Starlette) -> None:
    """Make your own Starlette or FastAPI app do what `langchain_tidegate.server.app` does.

    It erases for the threads that `guard_auth` let a client delete, and when the server stops it writes what each
    `EvalReportCallback` in the process still holds. The app's routes, middleware and lifespan go on working.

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
                await _write_reports(close=not _sees_the_end.get())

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

        token = _sees_the_end.set(True)
        try:
            await self._app(scope, receive, close_first)
        finally:
            _sees_the_end.reset(token)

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
    """All callbacks, because the server runs a file anew for each setting that names it, and a factory makes more."""
    writes = [each.aclose() if close else each.aflush() for each in live_callbacks()]
    try:
        # A callback logs its own failures.
        await asyncio.wait_for(asyncio.gather(*writes, return_exceptions=True), _WRITE_SECONDS)
    except TimeoutError:
        warn("evals", "The server is stopping, and reports are unwritten after %d s.", _WRITE_SECONDS, level="ERROR")


app = Starlette()
"""For `http.app` in langgraph.json, if you have no app of your own."""
guard_app(app)
