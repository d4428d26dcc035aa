"""What one run's sample says."""

import hmac
import time

import httpx
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langchain_tidegate._runtime import report_counts
from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import (
    QUESTION,
    WAYS,
    agent,
    callback,
    config,
    echo,
    evidence,
    measured,
    reply,
    statuses,
    summary,
    watch,
)
from tidegate._telemetry import Event
from tidegate.evals import forbidden_tool, required_text, required_tool, structured_output


def test_a_run_tells_its_cost_however_it_is_run(sink, run):
    script = [reply("", ("echo", {"text": "é"}), tokens=(100, 5, 0)), reply("done", tokens=(900, 20, 800))]
    with callback(sink, required_text("done")) as handler:
        run(agent(script), QUESTION, config(handler, "greeting"))

    figures = measured(sink.sample)
    assert figures.pop("duration") > 0
    assert figures == {
        "input_tokens": 1000,
        "output_tokens": 25,
        "total_tokens": 1025,
        "cache_read_tokens": 800,
        "model_calls": 2,
        "tool_calls": 1,
        "tool_errors": 0,
        "interrupts": 0,
    }
    assert (sink.sample.scenario_id, statuses(sink.sample)) == ("greeting", {"required_text": "pass"})
    assert [(piece.model, piece.input_tokens) for piece in evidence(sink.sample, "usage")] == [
        ("scripted", 100),
        ("scripted", 900),
    ]
    (call,) = evidence(sink.sample, "tool_operation")
    assert (call.tool_name, call.tool_use_id, call.args_hash, call.args_bytes, call.result_bytes) == (
        "echo",
        "1",
        "",
        13,
        2,
    )


def test_cache_reads_are_not_counted_twice():
    assert measured(watch(agent([reply("ok", tokens=(900, 20, 800))]))[1])["total_tokens"] == 920


@pytest.mark.parametrize("message", [reply("ok"), reply("ok", tokens=(-1, -1))])
def test_unknown_usage_is_absent(message):
    _, sample = watch(agent([message]))
    assert not [name for name in measured(sample) if "tokens" in name]
    assert evidence(sample, "usage") == []


def test_usage_that_is_partly_known_says_so():
    _, sample = watch(agent([reply("", ("echo", {"text": "a"}), tokens=(7, 3)), "done"]))
    assert measured(sample)["total_tokens"] == 10
    assert "cache_read_tokens" not in measured(sample)
    assert [finding.code for finding in summary(sample).findings] == ["usage_incomplete"]


def test_durations_are_those_of_the_run_and_of_the_model():
    _, sample = watch(agent(lambda _: time.sleep(0.05) or "ok"))
    assert 0.05 <= evidence(sample, "timing")[0].duration_nanos / 1e9 <= measured(sample)["duration"]


def test_every_kind_of_tool_error_counts():
    @tool
    def sulk() -> str:
        """Fail."""
        raise ToolException("no")

    @tool
    def drop() -> str:
        """Never runs."""

    @wrap_tool_call
    def guard(request, handler):
        if request.tool_call["name"] == "drop":
            return ToolMessage("denied", tool_call_id=request.tool_call["id"], status="error")
        return handler(request)

    sulk.handle_tool_error = True
    calls = [("echo", {"text": "a"}), ("sulk", {}), ("echo", {"wrong": 1}), ("invented", {}), ("drop", {})]
    seen, sample = watch(agent([reply("", *calls), "done"], [echo, sulk, drop], middleware=[guard]))

    assert [(call.tool_name, call.is_error) for call in evidence(sample, "tool_operation")] == [
        ("echo", False),
        ("sulk", True),
        ("echo", True),
        ("unknown", True),
        ("drop", True),
    ]
    assert [call.refused for call in seen.tool_calls] == [False, False, False, True, True]
    assert (measured(sample)["tool_calls"], measured(sample)["tool_errors"]) == (5, 4)


def test_each_attempt_of_a_retried_tool_counts():
    outcomes = iter([0, 1])

    @tool
    def flaky() -> str:
        """Fail once."""
        return str(1 / next(outcomes))

    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    seen, _ = watch(agent([reply("", ("flaky", {})), "done"], [flaky], middleware=[retry]))
    assert [(call.is_error, call.result) for call in seen.tool_calls] == [(True, "division by zero"), (False, "1.0")]


def test_a_model_that_reuses_a_call_id_has_each_call_counted():
    script = [reply("", ("echo", {"text": text}, "call_0")) for text in "ab"]
    seen, _ = watch(agent([*script, reply("", ("nope", {}, "call_0")), "done"]))
    assert [call.result[:5] for call in seen.tool_calls] == ["a", "b", "Error"]


def test_a_result_is_what_entered_the_conversation():
    @wrap_tool_call
    def shorten(request, handler):
        message = handler(request)
        return Command(update={"messages": [{"role": "tool", "content": "cut", "tool_call_id": message.tool_call_id}]})

    seen, _ = watch(agent([reply("", ("echo", {"text": "long" * 9})), "done"], middleware=[shorten]))
    assert [call.result for call in seen.tool_calls] == ["cut"]


def test_structured_output_is_not_a_tool_call(sink):
    class Refund(BaseModel):
        amount: int

    script = [reply("", ("Refund", {"amount": "lots"})), reply("", ("Refund", {"amount": 5}))]
    with callback(sink, structured_output(Refund)) as handler:
        agent(script, response_format=ToolStrategy(Refund)).invoke(QUESTION, config(handler))
    assert measured(sink.sample)["tool_calls"] == 0
    assert statuses(sink.sample) == {"structured_output:Refund": "pass"}


def test_a_node_that_calls_the_model_and_answers_it_has_made_a_tool_call():
    def step(state):
        asked = (
            ScriptedChatModel(script=[reply("", ("echo", {"text": "a"}))]).bind_tools([echo]).invoke(state["messages"])
        )
        return {"messages": [asked, ToolMessage("a", tool_call_id=asked.tool_calls[0]["id"])]}

    graph = StateGraph(MessagesState).add_node(step).set_entry_point("step").compile()
    assert [call.tool_name for call in evidence(watch(graph)[1], "tool_operation")] == ["echo"]


def test_hashes_are_keyed_and_ignore_key_order(sink):
    @tool
    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    script = [reply("", ("add", {"a": 1, "b": 2}), ("add", {"b": 2, "a": 1}), ("add", {"a": 2**70, "b": 2})), "done"]
    with callback(sink, hash_key=b"secret") as handler:
        agent(script, [add]).invoke(QUESTION, config(handler))
    documents = [b'{"a":1,"b":2}', b'{"a":1,"b":2}', b'{"a":%d,"b":2}' % 2**70]
    expected = ["hmac-sha256:" + hmac.new(b"secret", document, "sha256").hexdigest() for document in documents]
    assert [call.args_hash for call in evidence(sink.sample, "tool_operation")] == expected


def test_lone_surrogates_are_measured():
    _, sample = watch(agent([reply("", ("echo", {"text": "\ud83d"})), "\ud83d"]))
    assert evidence(sample, "tool_operation")[0].result_bytes == 3


def test_a_long_run_keeps_exact_totals_within_the_formats_limits():
    model = ScriptedChatModel(script=lambda _: reply("ok", tokens=(2, 1)), record=False)
    busy = RunnableLambda(lambda _: [[model.invoke("hi") for _ in range(300)], [echo.invoke("a") for _ in range(600)]])
    _, sample = watch(busy)
    assert [measured(sample)[name] for name in ("model_calls", "tool_calls", "total_tokens")] == [300, 600, 900]
    assert len(summary(sample).evidence) == 1000
    assert [call.tool_use_id for call in evidence(sample, "tool_operation")] == [str(n) for n in range(1, 501)]
    assert [finding.code for finding in summary(sample).findings] == ["evidence_truncated"]


@pytest.mark.parametrize(
    ("error", "error_class"),
    [(ValueError("x"), "failed"), (TimeoutError(), "timeout"), (httpx.ReadTimeout("x"), "timeout")],
)
def test_an_agents_error_is_classified_and_still_raised(sink, run, error, error_class):
    with callback(sink) as handler, pytest.raises(type(error)):
        run(agent([error]), QUESTION, config(handler))
    assert (sink.sample.target_error_class, sink.sample.assessments) == (error_class, ())


def test_an_approval_is_a_pause_and_its_resume_is_the_next_trial(sink, run):
    asking = agent(
        [reply("", ("echo", {"text": "a"})), "done"],
        middleware=[HumanInTheLoopMiddleware({"echo": True})],
        checkpointer=InMemorySaver(),
    )
    with callback(sink, required_text("done"), required_tool("echo"), forbidden_tool("drop")) as handler:
        options = config(handler, configurable={"thread_id": "t"})
        run(asking, QUESTION, options)
        run(asking, Command(resume={"decisions": [{"type": "approve"}]}), options)

    paused, resumed = sink.samples
    assert [(measured(s)["interrupts"], measured(s)["tool_calls"]) for s in (paused, resumed)] == [(1, 0), (0, 1)]
    assert list(statuses(paused).values()) == ["pass", "skipped", "skipped"]
    assert list(statuses(resumed).values()) == ["pass"] * 3


def test_interrupts_in_tools_and_subagents_are_counted_once_and_are_not_errors():
    @tool
    def ask() -> str:
        """Ask a person."""
        return interrupt("sure?")

    @tool
    def delegate() -> str:
        """Run a subagent."""
        return agent([reply("", ("ask", {}))], [ask]).invoke(QUESTION)["messages"][-1].content

    outer = agent([reply("", ("ask", {}), ("delegate", {}))], [ask, delegate], checkpointer=InMemorySaver())
    _, sample = watch(outer, configurable={"thread_id": "t"})
    assert [measured(sample)[name] for name in ("interrupts", "tool_calls", "tool_errors")] == [2, 0, 0]


def test_a_breakpoint_is_a_pause():
    stopping = agent([reply("", ("echo", {"text": "a"}))], interrupt_before=["tools"], checkpointer=InMemorySaver())
    assert watch(stopping, configurable={"thread_id": "t"})[0].paused


def test_parallel_subagents_add_to_their_root_even_with_the_same_call_ids(sink, run):
    @tool
    def delegate(word: str) -> str:
        """Run a subagent."""
        script = [reply("", ("echo", {"text": word}, "c1"), tokens=(10, 1)), reply("inner", tokens=(10, 1))]
        return agent(script).invoke(QUESTION)["messages"][-1].content

    seen = []
    calls = [("delegate", {"word": "x"}, "c1"), ("delegate", {"word": "y"}, "c2")]
    with callback(sink, seen.append) as handler:
        run(
            agent([reply("", *calls, tokens=(1, 1)), reply("outer", tokens=(1, 1))], [delegate]),
            QUESTION,
            config(handler),
        )
    assert measured(sink.sample)["total_tokens"] == 48
    assert sorted(call.result for call in seen[0].tool_calls) == ["inner", "inner", "x", "y"]
    assert seen[0].answer == "outer"


def test_adapters_counts_add_up_and_make_no_stream_event(sink, run):
    @tool
    def work() -> str:
        """Count something."""
        report_counts(Event("tool_output", "cut", {"bytes_cut": 40, "results_cut": 1, "chunks_withheld": 0}))
        return "ok"

    with callback(sink) as handler:
        output = run(agent([reply("", ("work", {}), ("work", {})), "done"], [work]), QUESTION, config(handler))
    figures = measured(sink.sample)
    assert (figures["bytes_cut"], figures["results_cut"], figures["chunks_withheld"]) == (80, 2, 0)
    assert "overlays_injected" not in figures
    assert "bytes_cut" not in repr(output)


def test_a_retriever_can_be_the_root():
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            report_counts(Event("knowledge", "search", {"chunks_returned": 1}), run_manager)
            return [Document("text", id="d1")]

    seen, sample = watch(Shelf(), "query")
    assert seen.documents == ({"id": "d1", "text": "text", "metadata": {}},)
    assert measured(sample)["chunks_returned"] == 1


@pytest.mark.parametrize(
    "runnable",
    [
        ScriptedChatModel(
            script=lambda _: AIMessage([{"type": "reasoning", "reasoning": "hm"}, {"type": "text", "text": "hi"}])
        ),
        ChatPromptTemplate(["{q}"]) | FakeListChatModel(responses=["hi"]) | StrOutputParser(),
        FakeListLLM(responses=["hi"]),
        echo,
    ],
    ids=["chat model", "chain", "text model", "tool"],
)
def test_any_runnable_can_be_the_root(sink, runnable):
    seen = []
    with callback(sink, seen.append) as handler:
        runnable.invoke("hi", config(handler))
        list(runnable.stream("hi", config(handler)))
    assert [observation.answer for observation in seen] == ["hi", "hi"]


@pytest.mark.parametrize("kind", ["text", "output_text"])
def test_an_answer_in_text_blocks_reaches_the_evaluators(kind):
    blocks = [{"type": "reasoning", "reasoning": "hm"}, {"type": kind, "text": "30 "}, {"type": kind, "text": "days"}]
    seen, _ = watch(agent([AIMessage(blocks)]))
    assert seen.answer == seen.messages[-1]["content"] == "30 days"


def test_a_handler_on_an_inner_agent_takes_that_agent_for_the_root(sink):
    with callback(sink) as handler:
        inner = agent(["done"])
        RunnableLambda(lambda given: inner.with_config(callbacks=[handler]).invoke(given)).invoke(QUESTION)
    assert measured(sink.sample)["model_calls"] == 1


def test_a_handler_that_is_both_bound_and_passed_counts_everything_once(sink, run):
    with callback(sink) as handler:
        script = [reply("", ("echo", {"text": "a"}), tokens=(7, 3)), reply("done", tokens=(1, 1))]
        run(agent(script).with_config(callbacks=[handler]), QUESTION, config(handler))
    assert [measured(sink.sample)[name] for name in ("model_calls", "tool_calls", "total_tokens")] == [2, 1, 12]


@pytest.mark.parametrize("way", ["invoke", "stream", "ainvoke"])
def test_a_run_that_a_fallback_saves_is_one_sample(sink, way):
    saved = agent([ValueError("down")]).with_fallbacks([agent(["done"])])
    with callback(sink) as handler:
        WAYS[way](saved, QUESTION, config(handler))
    assert measured(sink.sample)["model_calls"] == 2


def test_a_nested_run_is_a_sample_of_its_own_only_under_another_scenario(sink):
    with callback(sink) as handler:
        outer = RunnableLambda(lambda _: [echo.invoke("a", config(handler, name)) for name in ("outer", "inner")])
        outer.invoke(0, config(handler, "outer"))
    assert [(s.scenario_id, measured(s)["tool_calls"]) for s in sink.samples] == [("inner", 1), ("outer", 1)]


def test_a_chain_whose_reader_leaves_in_mid_stream_is_cancelled(sink):
    chain = ChatPromptTemplate(["{q}"]) | FakeListChatModel(responses=["a long answer"]) | StrOutputParser()
    with callback(sink) as handler:
        stream = chain.stream("hi", config(handler))
        next(stream)
        stream.close()
        handler.flush()
        assert sink.sample.target_error_class == "cancelled"


@pytest.mark.parametrize("given", ["", " ", "x" * 257, "\ud800", ["a"], True, 1.5])
def test_an_unusable_scenario_id_gets_the_default_and_one_warning(sink, caplog, given):
    with callback(sink) as handler:
        for scenario in (given, given, None, 7):
            echo.invoke("a", config(handler, scenario))
    assert [(s.scenario_id, s.trial_index) for s in sink.samples] == [("7", 0), *(("default", n) for n in range(3))]
    assert caplog.text.count("tidegate_scenario must be") == 1
