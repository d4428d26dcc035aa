"""The bound on a request's tool output: what gives way, and when."""

import asyncio
import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import HumanMessage, ToolMessage, convert_to_openai_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.memory import InMemoryStore

from langchain_tidegate import Policy, Principal, Rule, ToolOutputMiddleware
from langchain_tidegate.testing import ScriptedChatModel, call_tool
from langchain_tidegate.tool_output import acompact_history, compact_history
from tests.adapters.knowledge.helpers import Counts
from tests.adapters.tool_output.helpers import IMAGE, LOG, Runner, handle_in
from tests.adapters.tool_output.long_runs import (
    BOUND,
    FILLER,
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
from tidegate import ConfigurationError

OUTPUTS = [output(number, 1_000) for number in range(40)]


def test_a_long_run_stays_within_the_bound_in_few_batches(run):
    requests = long_run(OUTPUTS, run=run)
    assert max(map(tool_bytes, requests)) <= BOUND
    assert batches(requests)[0] == BOUND // 1_000 + 1
    assert len(batches(requests)) <= 5
    assert [request[-1].text for request in requests[1:]] == OUTPUTS


@pytest.mark.parametrize("seed", range(12))
def test_any_run_holds_the_bound_and_shrinks_only_when_it_must(seed):
    rng = random.Random(seed)
    bound = rng.choice([6_000, 20_000, 50_000])
    outputs = [
        output(rng.randrange(30), rng.choice([0, 30, 90, 500, 3_000, 15_000])) + "é" * (n % 3) for n in range(45)
    ]
    cuts = sorted(rng.sample(range(1, len(outputs)), 24))
    steps = [range(start, stop) for start, stop in zip([0, *cuts], [*cuts, len(outputs)], strict=True)]
    requests, state = drive(bounded(max_history_bytes=bound), [fetching(*step) for step in steps], [tool_of(outputs)])

    assert [message.text for message in results(state["messages"])] == outputs
    for place, (step, request) in enumerate(zip(steps, requests[1:], strict=True), 1):
        answers, added = results(request), sum(len(outputs[number].encode()) for number in step)
        assert [message.tool_call_id for message in answers] == [f"fetch{number}" for number in range(step.stop)]
        assert tool_bytes(request) <= bound
        assert place not in batches(requests) or tool_bytes(requests[place - 1]) + added > bound
        assert all(each.text == whole or handle_in(each) for each, whole in zip(answers, outputs, strict=False))
        if added + 60 * step.start <= bound:
            assert [message.text for message in answers[step.start :]] == outputs[step.start : step.stop]


def test_only_the_request_changes_and_a_new_turn_extends_it(run):
    saver, middleware = InMemorySaver(), bounded()
    first, state = drive(middleware, map(fetching, range(20)), [tool_of(OUTPUTS)], run=run, checkpointer=saver)
    [second], _ = drive(bounded(), [], messages=["Now find item_00 and batch 3."], run=run, checkpointer=saver)
    assert batches(first)
    assert batches([first[-1], second]) == []
    saved = saver.get({"configurable": {"thread_id": "t"}})["channel_values"]["messages"]
    assert contents(results(saved)) == contents(results(state["messages"])) == OUTPUTS[:20]


def test_a_thread_that_turns_it_on_gets_the_request_of_one_that_always_had_it():
    _, state = drive(ToolOutputMiddleware(), map(fetching, range(40)), [tool_of(OUTPUTS)])
    resent = convert_to_openai_messages(state["messages"][:-1])
    assert contents(shown(resent)) == contents(results(long_run(OUTPUTS)[-1]))


WORKER = """
from tests.adapters.tool_output.long_runs import *
print(ascii(contents(shown(history_of([output(number % 33, 1_500) for number in range(40)], "Find batch 7.")))))
"""


def test_another_process_makes_the_same_request():
    def in_a_process(seed):
        env = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", WORKER], cwd=Path(__file__).parents[3], env=env)

    first = in_a_process("1")
    assert b"Shortened" in first
    assert in_a_process("2") == first


def test_an_edited_history_is_not_served_from_the_cache():
    middleware = bounded()
    shown(history_of(OUTPUTS), middleware)
    edited = history_of([text.replace("item_", "part_") for text in OUTPUTS])
    assert contents(shown(edited, middleware)) == contents(shown(edited))


def test_the_oldest_end_as_one_line():
    oldest = shown(history_of([output(number, 1_000) for number in range(120)]))[0]
    assert oldest.text == f"[Left out; read_tool_output handle={handle_in(oldest)}]"


def test_past_a_line_for_each_result_the_newest_is_still_whole_and_batches_are_still_rare():
    outputs = [output(number, 200) for number in range(90)]
    requests = long_run(outputs, bounded(max_history_bytes=3_000))
    assert [request[-1].text for request in requests[1:]] == outputs
    assert all(tool_bytes(request) <= 3_000 for request in requests[:47])
    assert tool_bytes(requests[-1]) <= 90 * 60 + 1_500
    assert len([place for place in batches(requests) if place > 50]) <= 5


def test_a_step_that_alone_passes_the_bound_is_cut_to_fit(run):
    outputs = [output(0, 100), *(f"{output(n, 7_000)}\nERROR lost crate_{n}\n{output(-n, 7_000)}" for n in (1, 2))]
    requests, _ = drive(middleware := bounded(), [fetching(0, 1, 2)], [tool_of(outputs)], run=run)
    small, *large = results(requests[-1])
    assert BOUND / 2 < tool_bytes(requests[-1]) <= BOUND
    assert small.text == outputs[0]
    assert [f"ERROR lost crate_{n}\n" in message.text for n, message in enumerate(large, 1)] == [True, True]
    assert run.read_all(middleware, handle_in(large[0]), thread="t") == outputs[1]


# What gives way first


def test_a_repeat_gives_way_first_and_points_to_its_copy():
    same = output(0, 4_000)
    first, second, third, fourth = shown(history_of([same, OUTPUTS[1], same, same]))
    assert (second.text, fourth.text) == (OUTPUTS[1], same)
    assert first.text == third.text
    assert first.text.startswith("[Same as the later result of fetch, call fetch3; ")


def test_two_cuts_of_one_output_are_repeats_too():
    script = [fetching(0), fetching(1), fetching(2)]
    script[0].content, script[2].content = "Look for step 1234.", "Look for step 3210."
    requests, _ = drive(bounded(max_bytes=5_000), script, [tool_of([LOG, output(1, 2_500), LOG])])
    assert results(requests[1])[0].text != results(requests[3])[2].text
    assert results(requests[3])[0].text.startswith("[Same as the later result of fetch, call fetch2; ")


def test_a_repeat_never_points_to_what_is_no_longer_shown():
    rng = random.Random(3)
    outputs = [output(rng.randrange(9), 1_500) for _ in range(50)]
    pointers = 0
    for request in long_run(outputs):
        answers = {message.tool_call_id: message.text for message in results(request)}
        for text, whole in zip(answers.values(), outputs, strict=False):
            if text.startswith("[Same as"):
                pointers += 1
                assert answers[text.partition("call ")[2].partition(";")[0]] == whole
    assert pointers


def test_old_images_give_way_before_text():
    outputs = [[{"type": "text", "text": output(number, 300)}, IMAGE] for number in range(6)]
    requests = long_run(outputs, bounded(max_history_bytes=30_000))
    *older, newest = results(requests[5])
    assert batches(requests) == [5]
    assert contents(older) == [f"{output(number, 300)}\n[Image or file left out]" for number in range(4)]
    assert newest.content == outputs[4]


def test_the_newest_steps_text_makes_room_for_its_images_and_a_line_still_tells_of_them():
    outputs = [[{"type": "text", "text": output(number, 9_000)}, IMAGE] for number in range(2)]
    script = [fetching(0, 1), *map(fetching, range(2, 42))]
    requests, _ = drive(bounded(max_history_bytes=24_000), script, [tool_of([*outputs, *map(output, range(2, 42))])])
    assert tool_bytes(requests[1]) <= 24_000 - 2 * 6_000
    assert [message.content[-1] for message in results(requests[1])] == [IMAGE, IMAGE]
    assert all("mage" in results(request)[0].text for request in requests[batches(requests)[0] :])


def test_results_that_end_with_the_same_notice_are_not_repeats():
    notice = f"\n[Cut by tidegate from 9 bytes; read_tool_output handle={'a' * 24}]"
    assert "Same as" not in shown(history_of([output(number, 7_000) + notice for number in (1, 2)]))[0].text


@pytest.mark.parametrize("exempt", ["plan", "pl*", tool_of([], "plan")], ids=["name", "glob", "tool"])
def test_an_exempt_tool_lies_outside_the_bound(exempt):
    plan = output(99, 15_000)
    script = [fetching(0, name="plan"), *map(fetching, range(20))]
    requests, _ = drive(bounded(history_exempt=[exempt]), script, [tool_of([plan], "plan"), tool_of(OUTPUTS)])
    assert results(requests[-1])[0].text == plan
    assert batches(requests)[0] == 1 + batches(long_run(OUTPUTS[:20]))[0]


def test_an_allowlist_holds_in_excerpts_and_in_read_back():
    outputs = [[{"id": f"order-{n}-{row}", "card": "CANARY"} for row in range(60)] for n in range(14)]
    middleware = bounded(rules={"fetch": Policy(include_fields=["id"])})
    request = long_run(outputs, middleware)[-1]
    whole = Runner().read_all(middleware, handle_in(results(request)[0]), thread="t")
    assert len(json.loads(whole)["records"]) == 60
    assert "CANARY" not in f"{request}{whole}"


def test_redaction_holds_for_a_history_that_is_older_than_it():
    middleware = bounded(redact=lambda text: text.replace("key_CANARY_1", "[KEY]"))
    history = history_of([f"{FILLER * 9}ERROR with key_CANARY_1\n{FILLER * 9}", *OUTPUTS[:9]])
    first = shown(history, middleware)[0]
    assert "ERROR with [KEY]" in first.text
    assert "ERROR with [KEY]" in Runner().read_all(middleware, handle_in(first), thread="t")


def test_what_cannot_be_redacted_is_neither_shown_nor_stored():
    middleware = bounded(redact=lambda text: 1 / 0)
    first = shown(history_of(OUTPUTS[:13]), middleware)[0]
    assert first.text.startswith("[Left out")
    assert "could not be redacted" in Runner().read_all(middleware, handle_in(first), thread="t")


# Around it


def test_reports_count_the_bytes_that_requests_were_spared():
    counts = Counts()
    requests = long_run(OUTPUTS[:20], config={"callbacks": [counts]})
    spared = sum(1_000 * len(results(request)) - tool_bytes(request) for request in requests)
    assert counts.totals == {"history_bytes_saved": spared}


def test_it_is_off_by_default_and_then_adds_no_hook():
    assert batches(long_run(OUTPUTS[:20], ToolOutputMiddleware())) == []
    assert type(ToolOutputMiddleware()).wrap_model_call is AgentMiddleware.wrap_model_call


def test_a_subclass_has_the_bound_too():
    class Mine(ToolOutputMiddleware):
        pass

    middleware = Mine(max_history_bytes=BOUND)
    assert (isinstance(middleware, Mine), middleware.name) == (True, "Mine")
    assert tool_bytes(shown(history_of(OUTPUTS), middleware)) <= BOUND


def test_a_result_that_no_rule_cut_is_bounded():
    [_, request] = long_run([output(0, 300_000)], bounded(default=Rule()))
    assert tool_bytes(request) <= BOUND


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_history_bytes": -1}, "max_history_bytes must be a whole number"),
        ({"max_history_bytes": "64k"}, "max_history_bytes must be a whole number"),
        ({"max_history_bytes": True}, "max_history_bytes must be a whole number"),
        ({"history_exempt": "plan"}, "history_exempt= takes a list"),
        ({"history_exempt": [3]}, "history_exempt= takes a list"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        bounded(**options)
    with pytest.raises(ConfigurationError, match=message):
        compact_history([], **{"max_history_bytes": BOUND} | options)


def test_the_plain_function_gives_the_middlewares_request():
    history, store = history_of(OUTPUTS), InMemoryStore()
    compacted = compact_history(history, BOUND, store=store, thread_id="t")
    assert compacted == asyncio.run(acompact_history(history, BOUND, store=store, thread_id="t"))
    assert contents(results(compacted)) == contents(shown(history))
    assert contents(results(history)) == OUTPUTS
    assert Runner().read_all(bounded(), handle_in(compacted[2]), thread="t", store=store) == OUTPUTS[0]


def test_the_plain_function_offers_no_handle_without_a_store():
    compacted = compact_history(convert_to_openai_messages(history_of(OUTPUTS)), BOUND)
    assert tool_bytes(compacted) <= BOUND
    assert "read_tool_output" not in str(compacted)


def test_a_graph_built_by_hand_reads_back_and_lists():
    store, [read_tool] = InMemoryStore(), bounded().tools

    def read_the_first(request):
        return call_tool("read_tool_output", handle=handle_in(results(request)[0]))

    model = ScriptedChatModel(script=[read_the_first, call_tool("read_tool_output"), "Done."])

    def call_model(state):
        request = compact_history(state["messages"], BOUND, store=store, account_id="acme", thread_id="t")
        return {"messages": [model.invoke(request)]}

    graph = StateGraph(MessagesState).add_node(call_model).add_node("tools", ToolNode([read_tool]))
    graph.add_edge(START, "call_model").add_conditional_edges("call_model", tools_condition).add_edge(
        "tools", "call_model"
    )
    state = graph.compile(store=store).invoke(
        {"messages": history_of(OUTPUTS)}, {"configurable": {"thread_id": "t"}}, context=Principal(account_id="acme")
    )
    page, listing = results(state["messages"])[-2:]
    assert page.text.startswith(OUTPUTS[0])
    assert 'fetch {"number":0}' in listing.text


def test_concurrent_forks_and_tenants_each_get_their_own_request():
    middleware = bounded()
    runs = [
        (
            history_of([*OUTPUTS[:20], *(output(100 * fork + n, 1_000) for n in range(12))]),
            Principal(account_id=account),
        )
        for fork in (1, 2)
        for account in ("acme", "globex")
    ]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda run: contents(shown(run[0], middleware, context=run[1])), runs * 2))
    alone = [contents(shown(history, context=principal)) for history, principal in runs]
    assert together == alone * 2
    assert len(set(map(tuple, alone))) == 4


def test_a_result_whose_call_was_trimmed_away_is_bounded_too():
    history = [HumanMessage("go"), *(ToolMessage(text, tool_call_id="gone") for text in OUTPUTS)]
    assert tool_bytes(compact_history(history, BOUND)) <= BOUND
