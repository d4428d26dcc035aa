"""A set-up unlike the recipe's: users as objects, lenient handlers before the guard, and an app of its own."""

import asyncio
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from langchain_tidegate.server import guard_app, guard_auth
from tidegate.steering import SqliteSteeringStore

MODES = ["tools"] if Path("allow_tools").exists() else []

auth = Auth()


@auth.authenticate
async def authenticate(authorization):
    name = authorization.removeprefix("Bearer ")
    return name if name == "staff" else SimpleNamespace(identity=name, account_id=name.partition("-")[0])


@auth.on.threads.delete
async def staff_only(ctx, value):
    return ctx.user.identity.endswith("staff") or {"nobody": "has this"}


@auth.on.threads
async def allow(ctx, value):
    return True


guard_auth(auth, steering=SqliteSteeringStore("steering.db", timeout=0.2), allow_stream_modes=MODES)


@asynccontextmanager
async def lifespan(app):
    app.state.greeting = "hello"
    yield
    await asyncio.to_thread(Path("own_lifespan_ended").touch)


app = Starlette(routes=[Route("/hello", lambda request: JSONResponse(app.state.greeting))], lifespan=lifespan)
guard_app(app)
