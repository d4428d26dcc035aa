"""The guard under `langgraph dev`, beside handlers that allow nearly everything and an app of the user's."""

import json
import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest
from langgraph_sdk.errors import APIStatusError, NotFoundError, PermissionDeniedError

from tests.server.dev_server import CARD, OVERLAY, QUESTION, answer
from tidegate.steering import Message, PutRequest


@pytest.fixture
def client(custom):
    return custom.client()


def test_the_users_own_route_and_lifespan_work(client):
    assert client.http.get("/hello") == "hello"


def test_an_assistant_cannot_carry_what_a_run_may_not(custom, client):
    nested = {"lc_tool_call_id": "call_1"}
    config = {"configurable": {"__event_streaming_v2": True, **nested}}
    support = client.assistants.create("support", config=config)["assistant_id"]
    shown = json.dumps(list(client.runs.stream(custom.steered_thread(client), support, input=QUESTION)))
    assert "Order 1500 was delivered" in shown
    assert CARD not in shown

    probe = client.assistants.create("probe", metadata=nested)["assistant_id"]
    client.assistants.update(probe, config={**config, "metadata": nested}, metadata=nested)
    thread = custom.steered_thread(client, placement="after_ingress_tail")
    assert answer(client.runs.wait(thread, probe, input=QUESTION)) == '{"overlays": 1}'


def test_a_cron_cannot_ask_for_events(custom, client):
    cron = {"schedule": "0 0 1 1 *", "input": QUESTION, "enabled": False}
    with pytest.raises(PermissionDeniedError, match="'events' is refused"):
        client.crons.create_for_thread(custom.steered_thread(client), "support", stream_mode="events", **cron)
    cron_id = client.crons.create("support", **cron)["cron_id"]
    with pytest.raises(PermissionDeniedError, match="'events' is refused"):
        client.crons.update(cron_id, stream_mode=["events"])


def test_the_store_is_open_but_for_originals(custom, client):
    client.runs.wait(custom.steered_thread(client), "support", input=QUESTION)
    client.store.put_item(["notes"], "a", {"text": "mine"})
    assert [item["value"] for item in client.store.search_items(["notes"])["items"]] == [{"text": "mine"}]
    assert client.store.list_namespaces(prefix=["notes"])["namespaces"] == [["notes"]]
    ours = ["tidegate", "tool_output"]
    for request in [
        lambda: client.store.search_items([]),
        lambda: client.store.search_items(ours),
        lambda: client.store.list_namespaces(),
        lambda: client.store.list_namespaces(prefix=["*"]),
        lambda: client.store.get_item(ours, "a"),
        lambda: client.store.put_item(ours, "a", {}),
        lambda: client.store.delete_item(ours, "a"),
    ]:
        with pytest.raises(PermissionDeniedError, match="not for clients"):
            request()


@pytest.mark.parametrize("made_by", ["a request", "a run"])
@pytest.mark.parametrize("how", ["delete", "prune"])
def test_staff_delete_erases_under_the_account_that_made_the_thread(custom, client, made_by, how):
    thread, lie = str(uuid4()), {"tidegate_account_id": "globex"}
    request = PutRequest(overlay_id="refunds", message=Message(text=OVERLAY), reason="test")
    for account_id in ("acme", "globex"):
        custom.writer(thread, account_id).put(request)
    if made_by == "a request":
        client.threads.create(thread_id=thread, metadata=lie)
    client.runs.wait(thread, "support", input=QUESTION, if_not_exists="create", metadata=lie)
    client.threads.update(thread, metadata=lie)

    with pytest.raises(NotFoundError):  # The user's own handler lets only staff delete.
        client.threads.delete(thread)
    assert custom.writer(thread).states()

    staff = custom.client("staff")
    staff.threads.delete(thread) if how == "delete" else staff.threads.prune([thread])
    assert (custom.writer(thread).states(), custom.originals(thread)) == ([], 0)
    assert custom.writer(thread, "globex").states()


def test_an_assistant_deleted_with_its_threads_erases_under_the_callers_account(custom):
    staff = custom.client("acme-staff")
    assistant = staff.assistants.create("support")["assistant_id"]
    staff.runs.wait(thread := custom.steered_thread(staff), assistant, input=QUESTION)
    assert custom.originals(thread) == 1
    staff.assistants.delete(assistant, delete_threads=True)
    assert (custom.writer(thread).states(), custom.originals(thread)) == ([], 0)


def test_a_user_without_an_account_starts_nothing(custom):
    with pytest.raises(PermissionDeniedError, match="has no account_id"):
        custom.client("staff").runs.create(None, "support", input=QUESTION)


def test_a_failed_erasure_is_reported_and_a_repeat_finishes_it(custom, client):
    thread = custom.steered_thread(client)
    client.runs.wait(thread, "support", input=QUESTION)
    with closing(sqlite3.connect(custom.folder / "steering.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(APIStatusError, match="could not be erased") as raised:
            custom.client("staff").threads.delete(thread)
    assert raised.value.status_code == 503
    assert f"Thread {thread} may be deleted while its overlays" in custom.log()
    assert (len(custom.writer(thread).states()), custom.originals(thread)) == (1, 0)
    with pytest.raises(NotFoundError):
        client.threads.delete(thread)
    assert custom.writer(thread).states() == []
