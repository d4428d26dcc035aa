"""Tests with a server of their own: reports after a signal, PostgreSQL, an allowed mode, and no helpers."""

import json
import re
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.dev_server import CARD, QUESTION, STEERED, DevServer, answer, wait_until
from tidegate.reports import decode
from tidegate.steering import Message, PostgresSteeringStore, PutRequest

CUSTOM = {
    "auth": {"path": "./custom.py:auth", "disable_studio_auth": True},
    # With either of these settings, middleware does not hear of the stop.
    "http": {"app": "./custom.py:app", "mount_prefix": "/api", "middleware_order": "auth_first"},
}


def samples_in(folder):
    return [sample for path in folder.glob("*.json") for sample in decode(path.read_bytes()).samples]


@pytest.mark.parametrize(
    ("how", "settings"),
    [(signal.SIGTERM, {}), (signal.SIGINT, {}), (signal.SIGTERM, CUSTOM)],
    ids=["term", "int", "own app"],
)
def test_every_run_is_reported_once_after_a_stop(tmp_path, how, settings):
    with DevServer(tmp_path, whole_batches=True, **settings) as server:
        client = server.client()

        def run(number):
            options = {"metadata": {"tidegate_scenario": f"s{number}"}, "config": {"callbacks": []}}
            client.runs.wait(thread := server.steered_thread(client), "support", input=QUESTION, **options)
            return thread

        with ThreadPoolExecutor(10) as pool:
            thread, *_ = pool.map(run, range(10))
        server.client("staff" if settings else "acme-1").threads.delete(thread)
        assert not server.writer(thread).states()
        client.runs.create(server.steered_thread(client), "probe", input={"messages": ["hang"]})
        wait_until((tmp_path / "hanging").exists)
        assert samples_in(tmp_path / "reports") == []
        server.stop(how)

    samples = samples_in(tmp_path / "reports")
    assert Counter(sample.scenario_id for sample in samples) == Counter(f"s{number}" for number in range(10))
    counts = {each.name: each.value for each in samples[0].assessments[0].measurements}
    assert (counts["results_cut"], counts["overlays_injected"], counts["chunks_returned"]) == (1, 3, 1)
    assert ["cancelled" in sample.model_dump_json() for sample in samples_in(tmp_path / "probe_reports")] == [True]
    assert (tmp_path / "own_lifespan_ended").exists() is bool(settings)


def test_the_recipe_on_postgresql_blocks_no_loop(tmp_path, postgres_url, postgres_schema):
    server = DevServer(tmp_path)
    for file in (tmp_path / "agent.py", tmp_path / "auth.py"):
        source = re.sub(r'"\w+\.db"', f"{postgres_url!r}, schema={postgres_schema!r}", file.read_text())
        file.write_text(source.replace("Sqlite", "Postgres"))
    with server, PostgresSteeringStore(postgres_url, schema=postgres_schema) as server.store:
        client = server.client()
        pinned = server.steered_thread(client, placement="after_ingress_tail")
        said = answer(client.runs.wait(pinned, "support", input=QUESTION))
        assert "A refund takes five days." in said
        assert STEERED not in said
        request = PutRequest(overlay_id="refunds", message=Message(text="Refunds are paused."), reason="test")
        server.store.global_writer().put(request)
        assert STEERED in answer(client.runs.wait(pinned, "support", input=QUESTION))
        client.threads.delete(pinned)
        assert (server.writer(pinned).states(), server.originals(pinned)) == ([], 0)
        wait_until(lambda: len(samples_in(tmp_path / "reports")) == 2)  # They do not wait for a stop.
    assert server.blocking_calls() == set()


def test_without_the_helpers_each_fault_is_there(tmp_path):
    with DevServer(tmp_path, guarded=False, whole_batches=True) as server:
        client = server.client()
        thread = server.steered_thread(client)
        events = json.dumps(list(client.runs.stream(thread, "support", input=QUESTION, stream_mode="events")))
        assert "CANARY" in events
        assert CARD in events
        switch = {"__event_streaming_v2": True}
        assert CARD in json.dumps(list(client.runs.stream(thread, "support", input=QUESTION, context=switch)))

        copy = client.threads.copy(thread)["thread_id"]
        assert STEERED in answer(client.threads.get_state(thread)["values"])
        assert STEERED not in answer(client.runs.wait(copy, "support", input=QUESTION))
        pinned = server.steered_thread(client, placement="after_ingress_tail")
        posing = client.runs.wait(pinned, "probe", input=QUESTION, metadata={"lc_tool_call_id": "call_1"})
        assert answer(posing) == '{"overlays": 0}'

        client.threads.delete(thread)
        assert server.writer(thread).states()
        assert server.originals(thread)
        server.stop()
    assert samples_in(tmp_path / "reports") == []


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
async def test_allowing_tools_opens_the_event_protocol_which_shows_results_and_no_overlay(tmp_path):
    (tmp_path / "allow_tools").touch()
    with DevServer(tmp_path, auth=CUSTOM["auth"]) as server:
        thread = server.steered_thread(client := server.client())
        async with server.async_client() as other, other.threads.stream(thread, assistant_id="support") as stream:
            await stream.run.start(input=QUESTION)
            assert STEERED in answer(await stream.output)
        [run] = client.runs.list(thread)
        shown = json.dumps(list(client.runs.join_stream(thread, run["run_id"], last_event_id="0")))
    assert CARD in shown
    assert "CANARY" not in shown
