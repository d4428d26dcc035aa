import re

import httpx
import pytest
from langchain.agents import create_agent

from langchain_tidegate import ToolOutputMiddleware, steering
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tidegate import Principal
from tidegate.projection import Policy
from tidegate.steering import MemorySteeringStore


@pytest.fixture
def recipe(load_recipe):
    return load_recipe("stream_to_browser")


def client_of(app):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")


async def new_conversation(client):
    return f"/conversations/{(await client.post('/conversations')).json()['id']}/messages"


def test_the_overlay_shapes_the_reply_and_is_in_no_event(run_recipe):
    output = run_recipe("stream_to_browser")
    assert re.search(r"got \d\d events, 0 with the overlay", output)
    assert "Order 1042 left the warehouse today. Your next one comes with free shipping." in output
    assert "HTTP 404" in output


def test_it_would_leak_without_the_filter(run_recipe, monkeypatch):
    monkeypatch.setattr(steering, "hide_overlays", lambda events: events)
    assert re.search(r"events, [1-9]\d* with the overlay", run_recipe("stream_to_browser"))


@pytest.mark.parametrize(("account_id", "user_id"), [("acme", "u2"), ("globex", "u1")])
async def test_a_conversation_is_its_owners_alone(recipe, account_id, user_id):
    app = recipe["create_app"](ScriptedChatModel(script=["Hello."]), MemorySteeringStore())
    async with client_of(app) as client:
        assert "<form>" in (await client.get("/")).text
        path = await new_conversation(client)
        assert (await client.post(path, json={"text": "Hi"})).status_code == 200
        app.dependency_overrides[recipe["current_user"]] = lambda: Principal(account_id=account_id, user_id=user_id)
        assert (await client.post(path, json={"text": "Hi"})).status_code == 404


async def test_a_field_outside_an_allowlist_does_not_reach_the_browser(recipe):
    def find_order() -> str:
        """Look up the order."""
        return '{"status": "shipped", "card": "canary"}'

    allowlist = ToolOutputMiddleware({"find_order": Policy(include_fields=["status"])})
    model = ScriptedChatModel(script=[call_tool("find_order"), "Done."])
    events = create_agent(model, [find_order], middleware=[allowlist]).astream_events({"messages": ["Hi"]})
    sent = "".join([frame async for frame in recipe["as_sse"](steering.hide_overlays(events))])
    assert "shipped" in sent
    assert "canary" not in sent


async def test_an_error_that_quotes_the_request_reaches_neither_browser_nor_log(recipe, caplog):
    model = ScriptedChatModel(script=lambda request: ValueError(f"Bad request: {request}"))
    async with client_of(recipe["create_app"](model, MemorySteeringStore())) as client:
        reply = await client.post(await new_conversation(client), json={"text": "Hi"})
    assert reply.text.endswith('data: {"event": "error"}\n\n')
    assert "ValueError" in caplog.text
    assert recipe["OVERLAY"] not in reply.text + caplog.text
