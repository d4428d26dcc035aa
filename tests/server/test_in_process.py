"""What can be seen of the helpers without a server: bad input, handlers' order, and rules that `dev` cannot show."""

import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from langgraph.runtime import Runtime, ServerInfo
from langgraph_sdk import Auth

from langchain_tidegate.server import app, authenticated_principal, guard_app, guard_auth
from langchain_tidegate.server._deletion import Deletions, app_started
from tidegate import ConfigurationError, Principal, PrincipalError

Refusal = Auth.exceptions.HTTPException
USER = SimpleNamespace(identity="u1", account_id="acme")


@pytest.fixture
async def started():
    async with app.router.lifespan_context(app):
        yield


@pytest.fixture
def never_started():
    app_started.clear()


def guarded(verdict=True, **options):
    auth = Auth()
    guard_auth(auth, steering=None, **options)

    @auth.on
    async def decide(ctx, value):
        return verdict

    return auth


async def ask(auth, resource, action, value):
    """Call the handler that the server would find."""
    assert not auth._handlers
    ctx = Auth.types.AuthContext(user=USER, permissions=[], resource=resource, action=action)
    return await auth._global_handlers[-1](ctx=ctx, value=value)


def run_with(*modes, **configurable):
    return {"metadata": {}, "kwargs": {"stream_mode": list(modes), "config": {"configurable": configurable}}}


def runtime_of(user):
    return Runtime(context={"principal": Principal(account_id="other")}, server_info=ServerInfo("a", "g", user))


def test_the_principal_has_each_field_of_the_user():
    fields = {"account_id": "acme", "permissions": ["hr"], "clearance": "restricted", "locale": "de"}
    user = SimpleNamespace(identity="u1", email="u1@example.com", **fields)
    assert authenticated_principal(runtime_of(user)) == Principal(user_id="u1", **fields)
    assert authenticated_principal(runtime_of(USER)) == Principal(account_id="acme", user_id="u1")


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        (None, "no authenticated user"),
        (Runtime(context=Principal(account_id="acme")), "no authenticated user"),
        (runtime_of(None), '"auth" in langgraph.json'),
        (runtime_of(SimpleNamespace(identity="u1")), "has no account_id"),
        (runtime_of(SimpleNamespace(identity="u1", account_id=7)), "(?s)not a valid Principal.*account_id"),
        (runtime_of(SimpleNamespace(identity="u1", account_id="a", permissions="hr")), "permissions"),
    ],
)
def test_a_run_without_a_valid_user_has_no_principal(runtime, message):
    with pytest.raises(PrincipalError, match=message):
        authenticated_principal(runtime)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: guard_auth(Auth, steering=None), "takes langgraph_sdk's Auth"),
        (lambda: guard_auth(Auth(), steering="steering.db"), "takes a steering store or None, not a str"),
        (lambda: guard_auth(Auth(), steering=None, allow_stream_modes="tools"), "a list of names"),
        (lambda: guard_auth(Auth(), steering=None, allow_stream_modes=None), "a list of names"),
        (lambda: guard_app(Auth()), "Starlette or FastAPI app, not a Auth"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(ConfigurationError, match=message):
        call()


async def test_without_the_app_nothing_is_served(never_started):
    with pytest.raises(Refusal, match=r"langchain_tidegate\.server:app"):
        await ask(guarded(), "threads", "read", {})


async def test_a_fastapi_app_can_be_the_app(never_started):
    mine = FastAPI()
    mine.get("/hello")(lambda: "hello")
    guard_app(mine)
    async with mine.router.lifespan_context(mine), httpx.AsyncClient(transport=httpx.ASGITransport(mine)) as client:
        assert (await client.get("http://localhost/hello")).json() == "hello"
        assert await ask(guarded(), "threads", "read", {}) is True


async def test_threads_need_a_handler_of_the_users(started):
    auth = Auth()
    guard_auth(auth, steering=None)
    with pytest.raises(Refusal, match=r"@auth\.on\.threads"):
        await ask(auth, "threads", "read", {})
    assert await ask(auth, "assistants", "read", {}) is None
    assert await ask(auth, "threads", "delete", {"thread_id": "of a stateless run"}) is None
    with Deletions().as_current(), pytest.raises(Refusal, match="who may delete"):
        await ask(auth, "threads", "delete", {"thread_id": "named by a client"})


@pytest.mark.parametrize("guards_after", range(5))
async def test_the_users_most_specific_handler_decides_whenever_it_was_registered(started, guards_after):
    auth = Auth()
    places = [lambda: auth.on.threads.read, lambda: auth.on.threads, lambda: auth.on(actions="read"), lambda: auth.on]
    for number in range(5):
        if number == guards_after:
            guard_auth(auth, steering=None)
        if number < len(places):

            @places[number]()
            async def decide(ctx, value, number=number):
                return {"by": number}

    asked = [("threads", "read"), ("threads", "search"), ("crons", "read"), ("crons", "search")]
    assert [(await ask(auth, *each, {}))["by"] for each in asked] == [0, 1, 2, 3]
    with pytest.raises(Refusal, match="'events' is refused"):
        await ask(auth, "threads", "create_run", run_with("events"))


async def test_a_second_guard_leaves_the_first_in_force(started):
    auth = Auth()
    guard_auth(auth, steering=None)
    guard_auth(auth, steering=None, allow_stream_modes=["events"])

    @auth.on.threads
    async def decide(ctx, value):
        return {"by": "the user"}

    assert await ask(auth, "threads", "read", {}) == {"by": "the user"}
    with pytest.raises(Refusal, match="'events' is refused"):
        await ask(auth, "threads", "create_run", run_with("events"))


async def test_a_decorator_taken_before_the_guard_registers_behind_it(started):
    auth = Auth()
    on_threads = auth.on.threads
    guard_auth(auth, steering=None)

    @on_threads
    async def decide(ctx, value):
        return {"by": "the user"}

    assert await ask(auth, "threads", "read", {}) == {"by": "the user"}
    with pytest.raises(Refusal, match="'events' is refused"):
        await ask(auth, "threads", "create_run", run_with("events"))


async def test_the_users_refusal_stands(started):
    assert await ask(guarded(False), "threads", "create_run", run_with("values")) is False


async def test_a_mode_is_refused_until_it_is_known_or_allowed(started):
    with pytest.raises(Refusal, match=r"'traces' is refused\. It is not known"):
        await ask(guarded(), "threads", "create_run", run_with("values", "traces"))
    lenient = guarded(allow_stream_modes=iter(["traces", "tools"]))
    assert await ask(lenient, "threads", "create_run", run_with("traces", "tools", __event_streaming_v2=True))
    with pytest.raises(Refusal, match="'events' is refused"):
        await ask(lenient, "threads", "create_run", run_with("events"))


@pytest.mark.parametrize("label", ["tide", "%", "t%", "_idegate", "TIDEGATE", "*", "tidegate.tool_output", "\\t"])
async def test_a_prefix_that_sql_could_match_with_ours_is_refused(started, label):
    with pytest.raises(Refusal, match="not for clients"):
        await ask(guarded(), "store", "search", {"namespace": (label,)})


@pytest.mark.parametrize("namespace", [("tides",), ("tidegates",), ("t", "x"), ("u_1", "tidegate"), ("u1", "%")])
async def test_other_prefixes_are_the_users_business(started, namespace):
    assert await ask(guarded(), "store", "search", {"namespace": namespace})


async def test_the_namespace_is_checked_as_the_users_handler_leaves_it(started):
    auth = Auth()
    guard_auth(auth, steering=None)

    @auth.on.store
    async def scope(ctx, value):
        value["namespace"] = (value["key"], *value["namespace"])

    assert await ask(auth, "store", "get", {"namespace": ("tidegate",), "key": "u1"}) is None
    with pytest.raises(Refusal, match="not for clients"):
        await ask(auth, "store", "get", {"namespace": ("tool_output",), "key": "tidegate"})


def test_only_the_app_needs_starlette_and_nothing_needs_the_server():
    script = """
import sys
import langchain_tidegate
assert "langchain_tidegate.server" not in sys.modules
sys.modules["starlette"] = sys.modules["langgraph_api"] = None
from langchain_tidegate.server import authenticated_principal, guard_auth
"""
    subprocess.run([sys.executable, "-c", script], check=True)
