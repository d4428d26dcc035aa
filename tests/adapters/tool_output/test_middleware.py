import asyncio
import threading
import warnings

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from langchain_tidegate import ToolOutputMiddleware
from langchain_tidegate._runtime import PAGES_ITSELF, CountListener
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.tool_output.helpers import LOG, Runner, calling, handle_in, redacting_emails, returning, size
from tidegate import ConfigurationError
from tidegate.projection import Policy
from tidegate.tool_output import Rule, with_rules


def lines_kept(messages):
    return [message.text.count(" ok\n") for message in messages]


def test_context_then_exact_name_then_glob_then_default(run):
    names = ["git_log", "git_show", "git_diff", "other"]
    rules = {"git_*": Rule(max_lines=3), "git_show": Rule(max_lines=2), "git_log": Rule(max_lines=9)}
    middleware = ToolOutputMiddleware(rules, default=Rule(max_lines=4))
    with with_rules({"git_log": Rule(max_lines=1)}):
        assert lines_kept(run.step([returning(LOG, name) for name in names], middleware, names)) == [1, 2, 3, 4]


def test_max_bytes_is_the_default_cut_at_another_size(run):
    middleware = ToolOutputMiddleware({"rows": Policy(include_fields=["id"])}, max_bytes=2_000)
    tools = [returning(f"{LOG}ERROR cart.py:9 bad total\n{LOG}"), returning([{"id": i} for i in range(999)], "rows")]
    log, rows = run.step(tools, middleware, ["fetch", "rows"])
    assert "ERROR cart.py:9 bad total" in log.text
    assert size(log) <= 2_000
    assert 1_900 < size(rows) <= 2_000
    assert len(run.read(middleware, handle_in(log))) <= 2_000
    assert run(returning(LOG), ToolOutputMiddleware(max_bytes=0)).text == LOG


@pytest.mark.parametrize(
    ("rule", "max_bytes", "most"),
    [
        (Rule(max_lines=200), 2_000, 2_000),
        (Rule(max_lines=200), None, 50_000),
        (Rule(), 2_000, 50_000),
        (Rule(max_lines=200, max_bytes=9_000), 2_000, 9_000),
        (Rule(max_lines=200, max_tokens=1_000), 2_000, 4_000),
    ],
)
def test_max_bytes_caps_a_rule_that_limits_only_lines(run, rule, max_bytes, most):
    line = returning("x" * 50_000)
    assert most - 100 < size(run(line, ToolOutputMiddleware({"fe*": rule}, max_bytes=max_bytes))) <= most
    with with_rules({"fetch": rule}):
        assert most - 100 < size(run(line, ToolOutputMiddleware(max_bytes=max_bytes))) <= most


def test_a_name_that_matches_no_tool_warns_once(run):
    middleware = ToolOutputMiddleware({"fecth": Rule(), "fe*": Rule()})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            run(returning("ok"), middleware)
    [warning] = [str(each.message) for each in caught if "ToolOutputMiddleware" in str(each.message)]
    assert "'fecth'" in warning


def test_the_default_skips_a_tool_that_pages_itself_and_a_rule_naming_it_does_not(run):
    paging = returning(LOG, metadata={PAGES_ITSELF: True})
    assert run(paging).text == LOG
    assert lines_kept([run(paging, ToolOutputMiddleware({"fetch": Rule(max_lines=2)}))]) == [2]
    assert size(run(returning(LOG, "read_file"))) <= 16_000


@pytest.mark.parametrize(("rules", "cut"), [(None, False), ({"read_file": Rule(max_bytes=500)}, True)])
def test_deepagents_read_file(run, tmp_path, rules, cut):
    (tmp_path / "wide.txt").write_text(("word " * 80 + "\n") * 90)
    model = ScriptedChatModel(script=[calling(("read_file", {"file_path": "/wide.txt"})), "done"])
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    agent = create_deep_agent(model, middleware=[ToolOutputMiddleware(rules)], backend=backend)
    run.invoke(agent, {"messages": ["go"]})
    message = model.requests[-1][-1]
    assert size(message) <= 500 if cut else size(message) > 36_000


def test_before_pii_middleware_it_cuts_and_stores_only_redacted_text(run):
    ours = ToolOutputMiddleware(default=Rule(max_bytes=301, truncation="head"))
    stack = [ours, redacting_emails()]
    message = run(returning("somebody@example.com " * 200), stack)
    assert "some" not in message.text
    assert run.read(ours, handle_in(message), {"search": "some"}).startswith("[No match")


def test_parallel_calls_share_the_step_budget(run):
    tools = [returning(LOG[:3_900], "large"), returning("x" * 40, "small")]
    messages = run.step(tools, ToolOutputMiddleware(max_step_bytes=12_000), ["large"] * 12 + ["small"])
    assert [message.tool_call_id for message in messages] == [f"c{i}" for i in range(13)]
    assert sum(map(size, messages)) <= 12_000
    assert messages[-1].text == "x" * 40
    assert all(map(handle_in, messages[:-1]))


@pytest.mark.parametrize("max_step_bytes", [40, 900, 3_000])
def test_the_step_budget_holds_for_policies_and_pages(run, max_step_bytes):
    middleware = ToolOutputMiddleware({"rows": Policy(include_fields=["id"])}, max_step_bytes=max_step_bytes)
    tools = [returning([{"id": i} for i in range(999)], "rows"), returning(LOG)]
    calls = ["rows", "fetch"]
    if handle := handle_in(run.step(tools, middleware, ["fetch"])[0]):
        calls.append(("read_tool_output", {"handle": handle}))
    messages = run.step(tools, middleware, calls)
    assert all(message.text for message in messages)
    assert sum(map(size, messages)) <= max_step_bytes


def test_an_interrupt_passes_through_a_policy(run):
    @tool
    def ask():
        """Ask."""
        return {"answer": interrupt("sure?"), "secret": 1}

    middleware = ToolOutputMiddleware({"ask": Policy(include_fields=["answer"], strip_metadata=True)})
    model = ScriptedChatModel(script=[calling("ask"), "done"])
    agent = create_agent(model, [ask], middleware=[middleware], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": 7}}
    assert "__interrupt__" in run.invoke(agent, {"messages": ["go"]}, config)
    assert run.invoke(agent, Command(resume="yes"), config)["messages"][2].text == '{"records":[{"answer":"yes"}]}'


def test_cuts_are_counted_for_listeners(run):
    class Listener(BaseCallbackHandler, CountListener):
        def add_counts(self, run_id, counts):
            heard.append(counts)

    heard = []
    tools = [returning(LOG), returning("ok", "small")]
    cut, _ = run.step(tools, ToolOutputMiddleware(), ["fetch", "small"], callbacks=[Listener()])
    assert heard == [{"results_cut": 1, "bytes_cut": len(LOG) - size(cut)}]


def test_a_large_result_is_processed_off_the_event_loop():
    def count(text):
        threads.add(threading.current_thread())
        return len(text) // 4

    threads = set()
    Runner(asynchronous=True)(returning(LOG), ToolOutputMiddleware(default=Rule(max_tokens=99, tokenizer=count)))
    assert threads
    assert threading.current_thread() not in threads


async def test_the_event_loop_reads_few_of_a_results_many_blocks():
    class Block(dict):
        def get(self, *args):
            threads[id(self)] = threads.get(id(self), threading.current_thread())
            return super().get(*args)

    @wrap_tool_call
    async def answer(request, handler):
        blocks = [Block(type="text", text="ok") for _ in range(500)]
        return ToolMessage("", tool_call_id=request.tool_call["id"]).model_copy(update={"content": blocks})

    threads = {}
    model = ScriptedChatModel(script=[calling("fetch"), "done"])
    agent = create_agent(model, [returning("")], middleware=[ToolOutputMiddleware(), answer])
    await agent.ainvoke({"messages": ["go"]})
    assert len(threads) == 500
    assert list(threads.values()).count(threading.current_thread()) < 20


async def test_concurrent_runs_keep_their_own_rules():
    model = ScriptedChatModel(script=lambda messages: calling("fetch") if len(messages) == 1 else "done")
    agent = create_agent(model, [returning(LOG)], middleware=[ToolOutputMiddleware()])

    async def answer(lines):
        with with_rules({"fetch": Rule(max_lines=lines)}):
            return (await agent.ainvoke({"messages": ["go"]}))["messages"][2]

    assert lines_kept(await asyncio.gather(*map(answer, range(1, 9)))) == list(range(1, 9))


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"rules": Rule()}, "default="),
        ({"rules": 8_000}, "max_bytes="),
        ({"rules": {"fetch": 500}}, "Use a Rule or a Policy"),
        ({"default": None}, "takes a Rule"),
        ({"max_step_bytes": -1}, "max_step_bytes"),
        ({"max_bytes": -1}, "max_bytes must"),
        ({"max_bytes": "4000"}, "max_bytes must"),
        ({"max_bytes": 4_000, "default": Rule(max_bytes=16_000, truncation="salient")}, "not both"),
        ({"redact": "secret"}, "takes a function"),
        ({"redact": asyncio.sleep}, "not an async one"),
        ({"name": 3}, "name must"),
        ({"ttl_minutes": 0}, "ttl_minutes"),
        ({"principal": "acme"}, "takes a Principal"),
    ],
)
def test_bad_options_name_the_fix(options, fix):
    with pytest.raises(ConfigurationError, match=fix):
        ToolOutputMiddleware(**options)
