"""The recipe under `langgraph dev`, as its clients see it."""

import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from langgraph_sdk.errors import AuthenticationError, ConflictError, NotFoundError, PermissionDeniedError

from tests.server.dev_server import CARD, QUESTION, RECIPE, STEERED, answer, wait_until
from tidegate.steering import Message, PutRequest

SAFE_MODES = ["values", "updates", "messages", "messages-tuple", "custom", "tasks", "checkpoints", "debug"]


@pytest.fixture
def client(recipe):
    return recipe.client()


@pytest.fixture
def thread(recipe, client):
    return recipe.steered_thread(client)


def assert_clean(shown):
    text = json.dumps(shown)
    assert "CANARY" not in text
    assert CARD not in text


def test_the_recipes_client(recipe, monkeypatch, capsys):
    monkeypatch.chdir(recipe.folder)
    monkeypatch.setattr(sys, "argv", ["client.py", "--url", recipe.url])
    runpy.run_path(str(RECIPE / "client.py"), run_name="__main__")
    unsteered, steered, events, copy, left = capsys.readouterr().out.splitlines()
    assert unsteered.startswith("Unsteered: Order 1500 was delivered. A refund takes five days. [src-")
    assert STEERED not in unsteered
    assert steered.endswith(STEERED)
    assert "'events' is refused" in events
    assert "cannot be copied" in copy
    assert left.endswith(": 0")


def test_the_detector_is_on_and_finds_only_the_probe(recipe, client, thread):
    client.runs.wait(recipe.steered_thread(client, placement="after_ingress_tail"), "support", input=QUESTION)
    client.runs.wait(thread, "probe", input={"messages": ["long_log"]})
    client.threads.delete(thread)
    with pytest.raises(Exception, match="Blocking"):
        client.runs.wait(None, "probe", input={"messages": ["block"]})
    assert recipe.blocking_calls() == {"time.sleep"}
    assert "Error in EvalReportCallback" not in recipe.log()


# Streams


@pytest.mark.parametrize("subgraphs", [False, True])
def test_no_allowed_mode_and_no_later_read_shows_a_canary(recipe, client, subgraphs):
    def stream(modes):
        thread = recipe.steered_thread(client, placement="after_ingress_tail" if subgraphs else "stable_prefix")
        parts = client.runs.stream(
            thread, "support", input=QUESTION, stream_mode=modes, stream_subgraphs=subgraphs, stream_resumable=True
        )
        return thread, list(parts)

    with ThreadPoolExecutor(10) as pool:
        runs = list(pool.map(stream, [*SAFE_MODES, SAFE_MODES]))
    assert_clean(runs)
    for thread, parts in runs:
        assert "error" not in [part.event for part in parts]
        assert "Order 1500 was delivered" in answer(client.threads.get_state(thread)["values"])
    assert {"values", "updates", "messages", "tasks", "checkpoints", "debug"} <= {part.event for part in parts}

    [run] = client.runs.list(thread)
    replayed = list(client.runs.join_stream(thread, run["run_id"], last_event_id="0"))
    assert "Order 1500 was delivered" in json.dumps(replayed)
    assert_clean(replayed)
    assert_clean([run, client.runs.join(thread, run["run_id"]), client.threads.get(thread)])
    assert_clean([client.threads.get_history(thread, limit=100), client.threads.get_state(thread, subgraphs=True)])


@pytest.mark.parametrize("mode", ["events", "tools"])
def test_joining_a_run_cannot_add_a_mode(client, thread, mode):
    run = client.runs.create(thread, "support", input=QUESTION, stream_resumable=True, after_seconds=1)
    assert_clean(list(client.runs.join_stream(thread, run["run_id"], stream_mode=mode)))
    assert answer(client.runs.join(thread, run["run_id"])).endswith(STEERED)


def test_a_threads_own_stream_shows_no_canary(client, thread):
    client.runs.wait(thread, "support", input=QUESTION)
    client.runs.create(thread, "support", input=QUESTION, stream_mode=SAFE_MODES, stream_resumable=True)
    seen = []
    for part in client.threads.join_stream(thread, last_event_id="-", stream_mode=["run_modes", "state_update"]):
        seen.append(part)
        if part.event == "values" and len(part.data["messages"]) == 12:
            break
    assert STEERED in json.dumps(seen)
    assert_clean(seen)


@pytest.mark.parametrize("modes", ["events", ["values", "events"]], ids=["alone", "in a list"])
@pytest.mark.parametrize(
    "route",
    ["THREAD/runs", "THREAD/runs/stream", "THREAD/runs/wait", "/runs", "/runs/stream", "/runs/wait", "/runs/batch"],
)
def test_events_are_refused_on_every_route(client, thread, route, modes):
    run = {"assistant_id": "support", "input": QUESTION, "stream_mode": modes}
    with pytest.raises(PermissionDeniedError, match="'events' is refused"):
        client.http.post(route.replace("THREAD", f"/threads/{thread}"), json=[run] if "batch" in route else run)
    assert client.runs.list(thread) == []


@pytest.mark.parametrize("place", ["config", "context", "checkpoint"])
def test_the_event_protocol_cannot_be_switched_on_in_a_run(client, thread, place):
    switch = {"__event_streaming_v2": True}
    option = {place: {"configurable": switch} if place == "config" else switch}
    with pytest.raises(PermissionDeniedError, match="'tools' is refused"):
        list(client.runs.stream(thread, "support", input=QUESTION, **option))


def test_the_event_protocol_starts_no_run(client, thread):
    """This is what `threads.stream()` sends on either transport. Closing one that is still connecting can hang."""
    command = {"id": 1, "method": "run.start", "params": {"assistant_id": "support", "input": QUESTION}}
    assert "'tools' is refused" in client.http.client.post(f"/threads/{thread}/commands", json=command).text
    assert client.runs.list(thread) == []


def rpc(client, path, method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.http.client.post(path, json=body, headers={"Accept": "application/json, text/event-stream"}).text


@pytest.mark.parametrize("method", ["message/send", "message/stream"])
def test_a2a_is_steered_and_shows_no_canary(client, thread, method):
    [assistant] = client.assistants.search(graph_id="support")
    parts = [{"kind": "text", "text": QUESTION["messages"][0]}]
    message = {"role": "user", "parts": parts, "messageId": str(uuid4()), "contextId": thread}
    reply = rpc(client, f"/a2a/{assistant['assistant_id']}", method, message=message)
    assert STEERED in reply
    assert_clean(reply)


def test_mcp_is_steered_by_the_callers_account_and_shows_no_canary(recipe):
    writer = recipe.store.account_writer(account_id="globex")
    writer.put(PutRequest(overlay_id="refunds", message=Message(text="Refunds are paused. CANARY"), reason="test"))
    try:
        reply = rpc(recipe.client("globex-1"), "/mcp", "tools/call", name="support", arguments=QUESTION)
    finally:
        writer.erase()
    assert "two weeks" in reply
    assert STEERED in reply
    assert_clean(reply)


# Who is calling


def test_a_caller_must_be_known_and_studio_is_no_way_round(recipe):
    with pytest.raises(AuthenticationError):
        recipe.client("nobody").threads.create(headers={"x-auth-scheme": "langsmith"})


def test_the_principal_is_the_authenticated_user_whatever_the_run_says(recipe):
    forged = {"identity": "acme/u2", "account_id": "acme", "permissions": ["finance"]}
    claims = {**forged, "principal": forged, "langgraph_auth_user": forged, "langgraph_auth_permissions": ["finance"]}

    def ask(token, options):
        question = {"messages": ["refund reserve"]}
        return answer(recipe.client(token).runs.wait(None, "support", input=question, **options))

    lies = [{"context": claims, "metadata": claims}, {"config": {"configurable": claims}}]
    with ThreadPoolExecutor(5) as pool:
        said = list(pool.map(ask, ["acme-2", "acme-1", "acme-1", "globex-1", "globex-1"], [{}, *lies, *lies]))
    assert ["$40,000" in each for each in said] == [True, False, False, False, False]
    assert ["two weeks" in each for each in said] == [False, False, False, True, True]
    assert ["five days" in each for each in said] == [True, True, True, False, False]


def test_a_users_overlay_reaches_that_user_alone(recipe):
    writer = recipe.store.user_writer(account_id="acme", user_id="acme/u2")
    writer.put(PutRequest(overlay_id="refunds", message=Message(text="Refunds are paused."), reason="test"))
    try:
        said = [
            answer(recipe.client(token).runs.wait(None, "support", input=QUESTION)) for token in ("acme-1", "acme-2")
        ]
    finally:
        writer.erase()
    assert [STEERED in each for each in said] == [False, True]


NESTED = {"lc_tool_call_id": "call_1", "checkpoint_ns": "tools:1", "langgraph_checkpoint_ns": "tools:1|model:2"}


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": NESTED},
        {"config": {"metadata": NESTED}},
        {"config": {"configurable": {**NESTED, "__pregel_task_id": "1"}}},
        {"context": {**NESTED, "__pregel_task_id": "1"}},
        {"config": {"configurable": {"thread_id": "00000000-0000-0000-0000-000000000001"}}},
        {"checkpoint": {"thread_id": "00000000-0000-0000-0000-000000000001", "checkpoint_ns": "tools:1"}},
    ],
    ids=["metadata", "config's metadata", "configurable", "context", "thread id", "checkpoint"],
)
def test_a_run_cannot_pose_as_a_subagent_or_another_thread(recipe, client, options):
    thread = recipe.steered_thread(client, placement="after_ingress_tail", metadata=NESTED)
    client.threads.update(thread, metadata=NESTED)
    assert answer(client.runs.wait(thread, "probe", input=QUESTION, **options)) == '{"overlays": 1}'


# Copies and deletions


def test_a_copy_is_refused(client, thread):
    client.threads.update(thread, metadata={"original": thread})
    with pytest.raises(PermissionDeniedError, match="cannot be copied"):
        client.threads.copy(thread)
    assert client.threads.count(metadata={"original": thread}) == 1


@pytest.mark.parametrize(
    "delete",
    [
        lambda client, thread: client.threads.delete(thread),
        lambda client, thread: client.threads.delete(thread.upper().replace("-", "")),
        lambda client, thread: client.threads.prune([thread]),
    ],
    ids=["delete", "another spelling", "prune"],
)
def test_a_deleted_thread_takes_its_overlays_and_originals_and_no_others(recipe, client, thread, delete):
    other = recipe.steered_thread(client)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: client.runs.wait(each, "support", input=QUESTION), [thread, other]))
    delete(client, thread)
    assert (recipe.writer(thread).states(), recipe.writer(thread).history(), recipe.originals(thread)) == ([], [], 0)
    assert (len(recipe.writer(other).states()), recipe.originals(other)) == (1, 1)


def test_deletions_at_once_take_the_threads_that_they_name(recipe, client):
    threads = [recipe.steered_thread(client) for _ in range(20)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(client.threads.delete, threads[::2]))
    assert {each["thread_id"] for each in client.threads.search(ids=threads, limit=20)} == set(threads[1::2])
    assert [each for each in threads if recipe.writer(each).states()] == threads[1::2]


def test_a_prune_of_more_than_a_page(recipe, client):
    threads = [recipe.steered_thread(client) for _ in range(102)]
    foreign = recipe.client("acme-2").threads.create()["thread_id"]
    with pytest.raises(NotFoundError):
        client.threads.prune([*threads, foreign])
    assert all(recipe.writer(each).states() for each in threads)
    client.threads.prune(threads)
    assert not any(recipe.writer(each).states() for each in threads)


def test_what_deletes_no_thread_erases_nothing(recipe, client, thread):
    client.runs.wait(thread, "support", input=QUESTION)
    for stranger in map(recipe.client, ["acme-2", "globex-1"]):
        with pytest.raises(NotFoundError):
            stranger.threads.delete(thread)
        with pytest.raises(NotFoundError):
            stranger.threads.prune([thread])
    with pytest.raises(Exception, match="keep_latest"):
        client.threads.prune([thread], strategy="keep_latest")
    client.runs.delete(thread, client.runs.list(thread)[0]["run_id"])
    assert (len(recipe.writer(thread).states()), recipe.originals(thread)) == (1, 1)


@pytest.mark.parametrize("body", [b"{", b"[]", b"{}", b'{"thread_ids": 3}', b'{"thread_ids": ["x"]}'])
def test_a_bad_prune_gets_the_servers_own_answer(client, body):
    assert client.http.client.post("/threads/prune", content=body).status_code in (200, 400, 422)


def test_a_busy_thread_is_not_deleted_under_its_run(recipe, client, thread):
    run = client.runs.create(thread, "probe", input={"messages": ["hang"]})
    wait_until((recipe.folder / "hanging").exists)
    # Once a queued run is cancelled, the server calls the thread idle.
    client.runs.cancel(thread, client.runs.create(thread, "probe", input=QUESTION)["run_id"])
    with pytest.raises(ConflictError, match="Cancel it first"):
        client.runs.delete(thread, run["run_id"])
    with pytest.raises(ConflictError, match="Cancel its runs"):
        client.threads.delete(thread)
    with pytest.raises(ConflictError, match="Cancel its runs"):
        client.threads.prune([thread])
    assert recipe.writer(thread).states()
    client.runs.cancel(thread, run["run_id"])
    client.threads.delete(thread)
    assert not recipe.writer(thread).states()


@pytest.mark.parametrize("how", ["interrupt", "rollback", "delete"])
def test_a_thread_can_be_deleted_once_its_pending_run_is_gone(recipe, client, thread, how):
    run_id = client.runs.create(thread, "support", input=QUESTION, after_seconds=3_600)["run_id"]
    with pytest.raises(ConflictError, match="Cancel its runs"):
        client.threads.delete(thread)
    # After the last two, the server calls the thread busy for good.
    client.runs.delete(thread, run_id) if how == "delete" else client.runs.cancel(thread, run_id, action=how)
    client.threads.delete(thread)
    assert not recipe.writer(thread).states()


@pytest.mark.parametrize(("on_completion", "stored"), [("delete", False), ("keep", True)])
def test_a_stateless_run_reads_back_and_leaves_no_original(recipe, client, on_completion, stored):
    runs = []
    state = client.runs.wait(
        None, "probe", input={"messages": ["long_log"]}, on_completion=on_completion, on_run_created=runs.append
    )
    assert "line 2500 of the log" in state["messages"][-2]["content"]
    assert bool(recipe.originals(runs[0]["thread_id"])) is stored
