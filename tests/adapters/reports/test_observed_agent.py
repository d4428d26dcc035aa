"""The runner with real agents."""

import asyncio
import json
import threading

import pytest
from agentevals.trajectory.match import create_trajectory_match_evaluator
from langchain.tools import ToolRuntime
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate import knowledge_tool
from langchain_tidegate.reports import ObservedAgent
from tests.adapters.reports.helpers import agent, callback, measured, reply, statuses
from tidegate import ConfigurationError, Principal
from tidegate.evals import Runner, Scenario, required_text, valid_citations
from tidegate.knowledge import Citation, KnowledgeChunk, SqliteKnowledgeStore
from tidegate.reports import encode

CHUNK = KnowledgeChunk(
    chunk_id="c1",
    source_id="policy",
    text="Refunds take 30 days.",
    citation=Citation(source_id="policy", label="Policy"),
    trust="retrieved",
    sensitivity="public",
)


@pytest.fixture(params=["run", "arun"])
def evaluate(request):
    def go(target, scenarios, *evaluators, **options):
        runner = Runner(suite="s", target="t", evaluators=evaluators, progress=False, **options)
        return runner.run(target, scenarios) if request.param == "run" else asyncio.run(runner.arun(target, scenarios))

    return go


@pytest.mark.parametrize(
    "given",
    ["hi", ["hi"], [{"role": "user", "content": "hi"}], {"messages": [HumanMessage("hi")]}],
    ids=["question", "texts", "dicts", "state"],
)
def test_each_trial_starts_a_new_thread(evaluate, given):
    counting = agent(lambda messages: f"{len(messages)} {messages[0].content}", checkpointer=InMemorySaver())
    scenario = Scenario(id="a", input=given)
    before = repr(given)
    report = evaluate(ObservedAgent(counting), [scenario], trials=3, concurrency=1)
    assert [sample.observation.answer for sample in report.samples] == ["1 hi"] * 3
    assert repr(given) == before


def test_the_context_can_depend_on_the_scenario(evaluate):
    @tool
    def whoami(runtime: ToolRuntime[Principal, dict]) -> str:
        """Name the account."""
        return runtime.context.account_id

    asking = agent(
        lambda m: m[-1].content if len(m) > 1 else reply("", ("whoami", {})), [whoami], context_schema=Principal
    )
    scenarios = [Scenario(id=str(n), input="who?", expected=name) for n, name in enumerate(["oak", "elm"])]
    wanted = required_text(lambda scenario: scenario.expected)

    each = evaluate(
        ObservedAgent(asking.with_retry(), context=lambda s: Principal(account_id=s.expected)), scenarios, wanted
    )
    fixed = evaluate(ObservedAgent(asking, context=Principal(account_id="oak")), scenarios, wanted)
    assert [statuses(sample)["required_text"] for sample in each.samples + fixed.samples] == ["pass"] * 3 + ["fail"]
    assert b"oak" not in encode(each)


def test_other_callbacks_and_options_come_along(evaluate, sink):
    looping = agent(lambda _: reply("", ("echo", {"text": "again"})))
    with callback(sink) as handler:
        target = ObservedAgent(looping, config={"callbacks": [handler], "recursion_limit": 3})
        (sample,) = evaluate(target, [Scenario(id="loop", input="go")]).samples
    assert type(sample.target_error).__name__ == "GraphRecursionError"
    assert (sink.sample.scenario_id, sink.sample.target_error_class) == ("loop", "failed")


def test_an_agent_that_timed_out_takes_no_further_step(evaluate, sink):
    model_calls, release = [], threading.Event()

    def slow(messages):
        model_calls.append(1)
        return reply("", ("wait", {}))

    @tool
    def wait() -> str:
        """Take too long."""
        release.wait(1)
        return "late"

    with callback(sink) as handler:
        target = ObservedAgent(agent(slow, [wait]), config={"callbacks": [handler]})
        (sample,) = evaluate(target, [Scenario(id="a", input="go")], timeout=0.3).samples
        release.set()
        while not sink.samples:
            handler.flush()
    assert sample.target_error_class == "timeout"
    assert sink.sample.target_error_class == "cancelled"
    assert len(model_calls) <= 1


def test_agentevals_judges_the_real_trajectory(evaluate):
    def path(text):
        call = {"function": {"name": "echo", "arguments": f'{{"text": "{text}"}}'}}
        return [
            {"role": "user", "content": "go"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": text},
            {"role": "assistant", "content": "done"},
        ]

    echoing = agent(lambda m: "done" if len(m) > 1 else reply("", ("echo", {"text": "a"})))
    scenarios = [Scenario(id=text, input="go", expected=path(text)) for text in "ab"]
    report = evaluate(ObservedAgent(echoing), scenarios, create_trajectory_match_evaluator())
    assert [statuses(sample) for sample in report.samples] == [
        {"agentevals.trajectory.match": s} for s in ("pass", "fail")
    ]


def test_citations_are_checked_against_the_real_knowledge_tool(evaluate, tmp_path):
    def answer(messages):
        if len(messages) == 1:
            return reply("", ("search_knowledge", {"query": "refunds"}))
        real = json.loads(messages[-1].content)["records"][0]["id"]
        return f"Within 30 days [{real if messages[0].content == 'honest' else 'src-0000000000'}]."

    with SqliteKnowledgeStore(tmp_path / "knowledge.db") as store:
        store.upsert([CHUNK], account_id="oak")
        target = ObservedAgent(
            agent(answer, [knowledge_tool(store)], context_schema=Principal), context=Principal(account_id="oak")
        )
        scenarios = [Scenario(id=kind, input=kind) for kind in ("honest", "inventive")]
        report = evaluate(target, scenarios, valid_citations(required=True))
    assert [statuses(sample)["valid_citations"] for sample in report.samples] == ["pass", "fail"]
    assert measured(report.samples[0])["chunks_returned"] == 1


def test_a_plain_runnable_gets_its_input_as_it_is(evaluate):
    report = evaluate(ObservedAgent(FakeListChatModel(responses=["hello"])), [Scenario(id="a", input="hi")])
    assert report.samples[0].observation.messages == (
        {"role": "user", "content": "hi"},
        {"role": "assistant", "content": "hello"},
    )


def test_mistakes_name_their_fix(evaluate):
    with pytest.raises(ConfigurationError, match="ObservedAgent"):
        evaluate(agent(["a"]), [Scenario(id="a", input="hi")])
    with pytest.raises(ConfigurationError, match="thread_id"):
        ObservedAgent(agent(["a"]), config={"configurable": {"thread_id": "shared"}})
    with pytest.raises(ConfigurationError, match="Compile a graph"):
        ObservedAgent(agent(["a"]).builder)
    with pytest.raises(ConfigurationError, match="Leave context= out"):
        ObservedAgent(FakeListChatModel(responses=["a"]), context=Principal(account_id="oak"))
