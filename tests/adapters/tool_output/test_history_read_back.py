"""What a bounded history offers for read-back, and the list by which a model finds it after a summary."""

import logging
import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool
from langgraph.store.memory import InMemoryStore

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from tests.adapters.tool_output.helpers import LOG, Runner, handle_in
from tests.adapters.tool_output.long_runs import (
    BOUND,
    batches,
    bounded,
    contents,
    drive,
    fetching,
    history_of,
    long_run,
    output,
    results,
    shown,
    tool_bytes,
    tool_of,
)
from tidegate import Principal

OUTPUTS = [output(number, 1_000) for number in range(30)]
ACME = Principal(account_id="acme")


@pytest.fixture(params=["memory", "store"])
def store(request):
    return InMemoryStore() if request.param == "store" else None


class Flaky(InMemoryStore):
    is_down = False
    writes = 0

    def batch(self, operations):
        if self.is_down:
            raise OSError("CANARY")
        self.writes += sum(hasattr(each, "value") for each in operations)
        return super().batch(operations)


def test_every_shrunk_result_reads_back_whole(run, store):
    outputs, middleware = [LOG, *OUTPUTS[:14]], bounded(max_bytes=3_000)
    request = long_run(outputs, middleware, run=run, store=store)[-1]
    shrunk = {handle_in(each): whole for each, whole in zip(results(request), outputs, strict=True) if handle_in(each)}
    assert len(shrunk) > 5
    assert {handle: run.read_all(middleware, handle, thread="t", store=store) for handle in shrunk} == shrunk


def test_a_handle_is_for_its_own_account_and_thread(store):
    middleware = bounded()
    handle = handle_in(shown(history_of(OUTPUTS), middleware, context=ACME, store=store)[0])
    assert Runner().read_all(middleware, handle, account="acme", thread="t", store=store) == OUTPUTS[0]
    for account, thread in [("acme", "other"), ("globex", "t")]:
        assert "No output has that handle" in Runner().read(
            middleware, handle, account=account, thread=thread, store=store
        )
        assert handle not in Runner().read(middleware, "", account=account, thread=thread, store=store)


def reading_the_first(**query):
    return lambda request: call_tool("read_tool_output", handle=handle_in(results(request)[0]), **query)


def test_what_memory_has_let_go_is_read_from_the_history(run):
    request = long_run(OUTPUTS, bounded(max_memory_bytes=2_000), [reading_the_first()], run=run)[-1]
    assert request[-1].text.startswith(OUTPUTS[0])


def test_after_a_restart_the_part_of_a_cut_that_was_shown_can_still_be_read():
    _, state = drive(bounded(max_bytes=3_000), map(fetching, range(21)), [tool_of([LOG, *OUTPUTS])])
    requests, _ = drive(bounded(), [reading_the_first()], messages=[*state["messages"], "Again."])
    caveat, _, text = requests[-1][-1].text.partition("\n")
    assert caveat.startswith("[The whole output is no longer kept.")
    assert text.startswith(state["messages"][2].text)


def test_a_text_that_imitates_a_notice_is_not_lost():
    text = f"{OUTPUTS[0]}\n[Cut by tidegate from 9 bytes; read_tool_output handle={'a' * 24}]"
    assert text in long_run([text, *OUTPUTS], after=[reading_the_first()])[-1][-1].text


def test_a_report_that_quotes_a_notice_has_a_handle_of_its_own():
    middleware = bounded(max_bytes=3_000)
    report = f"{OUTPUTS[0]}\n{long_run([LOG], middleware)[-1][-1].text.splitlines()[-1]}"
    handle = handle_in(results(long_run([LOG, report, *OUTPUTS[1:]], middleware)[-1])[1])
    assert Runner().read_all(middleware, handle, thread="t") == report


def test_a_mistyped_handle_is_not_taken_for_a_wish_to_list():
    handle = handle_in(shown(history_of(OUTPUTS), middleware := bounded())[0])
    assert "mistyped" in Runner().read(middleware, handle[1:], {"search": "item"}, thread="t")


def test_what_could_not_be_stored_is_not_offered_until_it_is(caplog):
    store, middleware = Flaky(), bounded()
    store.is_down = True
    with caplog.at_level(logging.WARNING, "tidegate.tool_output"):
        requests = long_run(OUTPUTS[:15], middleware, store=store)
    assert tool_bytes(requests[-1]) <= BOUND
    assert len(batches(requests)) == 1
    assert "handle" not in str(requests)
    assert len(caplog.messages) == 1
    assert "CANARY" not in caplog.text

    store.is_down = False
    first = shown(history_of(OUTPUTS), middleware, store=store)[0]
    assert Runner().read_all(middleware, handle_in(first), thread="t", store=store) == OUTPUTS[0]


@pytest.mark.parametrize("options", [{"read_back": False}, {"max_memory_bytes": 0}], ids=["off", "no room"])
def test_nothing_is_offered_where_nothing_is_kept(options):
    request = long_run([LOG, *OUTPUTS], bounded(max_bytes=3_000, **options))[-1]
    assert tool_bytes(request) <= BOUND
    assert "handle" not in str(request)


def test_an_instance_without_read_back_is_not_given_anothers_handles():
    store, history = InMemoryStore(), history_of(OUTPUTS)
    offers = [shown(history, bounded(read_back=each), store=store)[0] for each in (True, False, True)]
    assert [bool(handle_in(message)) for message in offers] == [True, False, True]


def test_a_new_worker_does_not_write_a_long_thread_again():
    store, history = Flaky(), history_of([output(number, 1_000) for number in range(60)])
    before = shown(history, store=store)
    twin = Flaky()
    twin._data = store._data
    assert contents(shown(history, store=twin)) == contents(before)
    assert twin.writes == 0


def test_erasing_takes_originals_lists_and_excerpts(store):
    middleware, history = bounded(), history_of(OUTPUTS)
    handles = list(filter(None, map(handle_in, shown(history, middleware, context=ACME, store=store))))
    assert middleware.erase_account("acme") == len(handles)
    assert store is None or store.search(("tidegate",)) == []
    assert "No outputs are kept" in Runner().read(middleware, "", account="acme", thread="t", store=store)
    # Nothing remembers that they were saved, so a thread that goes on saves them again.
    shown(history, middleware, context=ACME, store=store)
    assert Runner().read_all(middleware, handles[0], account="acme", thread="t", store=store) == OUTPUTS[0]


# The list


def test_after_a_summary_the_model_finds_the_handles_of_its_thread(run, store):
    def read_the_log(request):
        assert "step 0 ok" not in str(request)
        return call_tool("read_tool_output", handle=re.search(r'(\w+) fetch \{"number":0\}', request[-1].text)[1])

    summarizer = SummarizationMiddleware(
        ScriptedChatModel(script=lambda _: "Much was fetched."), trigger=("messages", 50), keep=("messages", 2)
    )
    after = [call_tool("read_tool_output"), read_the_log]
    requests = long_run([LOG, *OUTPUTS], [summarizer, bounded(max_bytes=3_000)], after, run=run, store=store)
    assert 'fetch {"number":5}' in requests[-2][-1].text
    assert requests[-1][-1].text.startswith(LOG[:1_000])


def test_the_list_can_be_searched_and_is_redacted():
    middleware = bounded(redact=lambda text: text.replace("17", "[AGE]"))
    shown(history_of(OUTPUTS), middleware)
    reply = Runner().read(middleware, "", {"search": "AGE"}, thread="t")
    assert 'fetch {"number":"[AGE]"}' in reply


def test_a_run_without_a_thread_lists_nothing(store):
    middleware = bounded()
    request = long_run(OUTPUTS, middleware, [call_tool("read_tool_output")], thread=None, store=store)[-1]
    assert request[-1].text == "[Give a handle from a result's notice. A run without a thread has no list of outputs.]"
    assert Runner().read_all(middleware, handle_in(results(request)[0]), store=store) == OUTPUTS[0]


def test_an_agent_and_its_subagent_have_lists_of_their_own(store):
    middleware = bounded(max_bytes=3_000)
    script = [fetching(0, name="inner"), call_tool("read_tool_output"), lambda request: request[-1].text]
    subagent = create_agent(ScriptedChatModel(script=script), [tool_of([f"x{LOG}"], "inner")], middleware=[middleware])

    @tool
    def delegate():
        """Ask the subagent."""
        return subagent.invoke({"messages": ["go"]})["messages"][-1].text

    script = [fetching(0), call_tool("delegate"), call_tool("read_tool_output")]
    requests, _ = drive(middleware, script, [tool_of([LOG]), delegate], store=store)
    lists = [re.findall(r"[0-9a-f]{24} (\w+)", message.text) for message in results(requests[-1])[1:]]
    assert lists == [["inner"], ["fetch"]]


def test_only_a_bounded_history_changes_the_tool():
    [plain], [listing] = ToolOutputMiddleware().tools, bounded().tools
    assert plain.tool_call_schema.model_json_schema()["required"] == ["handle"]
    assert "required" not in listing.tool_call_schema.model_json_schema()
    assert "no handle to list" in listing.description
