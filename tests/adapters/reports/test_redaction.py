"""Content enters a run by every door, and comes out in neither the report nor a log."""

import asyncio
import contextlib
import logging

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from openevals import exact_match
from openevals.json import create_json_match_evaluator

from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import ListSink, callback, evidence, measured, reply, statuses
from tidegate import evals
from tidegate.reports import Finding

GIVEN = {"messages": [HumanMessage("CANARY question", id="CANARY-id", name="CANARY-name")]}


@tool
def lookup(query: dict) -> dict:
    """CANARY description."""
    return {"CANARY key": "CANARY result"}


@tool
def explode(query: str) -> str:
    """Fail."""
    raise RuntimeError("CANARY tool exception")


@tool
def ask() -> str:
    """Ask a person."""
    return interrupt({"CANARY interrupt key": "CANARY interrupt"})


def raises(observation):
    raise ValueError(observation.answer, "CANARY evaluator exception")


async def raises_later(observation):
    raise KeyError("CANARY async exception")


def explains(observation):
    return evals.Verdict(status="fail", findings=[Finding(code="bad", severity="low", message="CANARY finding")])


def judge_keys(*, outputs, **_):
    keyed = create_json_match_evaluator()
    return keyed(outputs={"CANARY judged key": outputs}, reference_outputs={"CANARY judged key": "CANARY"})


EVALUATORS = [
    raises,
    raises_later,
    explains,
    judge_keys,
    lambda observation: observation.answer,
    lambda observation: {"key": "CANARY key", "score": True, "comment": "CANARY comment"},
    lambda observation: exact_match(outputs=observation.answer, reference_outputs=None),
    evals.required_text("CANARY wanted"),
    evals.forbidden_text("CANARY"),
    evals.forbidden_tool(lambda scenario: "CANARY_invented"),
    evals.structured_output(dict[str, int]),
    evals.valid_citations(),
]


def loud(text="CANARY answer src-canary", *calls):
    return reply(
        text,
        *calls,
        tokens=(5, 1),
        id=f"CANARY-reply-{len(calls)}",
        response_metadata={"model_name": "CANARY-served-model", "finish_reason": "CANARY"},
        additional_kwargs={"CANARY": "CANARY"},
    )


def noisy_script(last):
    calls = [
        ("lookup", {"query": {"CANARY dict key": "CANARY argument"}}, "CANARY-call-1"),
        ("lookup", {"CANARY bad key": 1}, "CANARY-call-2"),
        ("explode", {"query": "CANARY"}, "CANARY-call-3"),
        ("CANARY_invented", {}, "CANARY-call-4"),
    ]
    return [loud("CANARY thought", *calls), last]


def noisy_agent(last, **options):
    model = ScriptedChatModel(script=noisy_script(last), tags=["CANARY"], metadata={"CANARY": "CANARY"}, name="CANARY")
    return create_agent(
        model.bind(user="CANARY parameter", stop=["CANARY stop"]),
        [lookup, explode, ask],
        system_prompt="CANARY system",
        middleware=[ToolRetryMiddleware(max_retries=0)],
        name="CANARY_agent",
        **options,
    )


class Watched:
    def __init__(self, caplog):
        self.sink = ListSink()
        self.caplog = caplog
        self.handler = callback(self.sink, *EVALUATORS, hash_key="CANARY secret")
        self.config = {
            "callbacks": [self.handler],
            "tags": ["CANARY tag"],
            "run_name": "CANARY run",
            "metadata": {"CANARY key": "CANARY value", "ls_model_name": "CANARY model"},
            "configurable": {"thread_id": "CANARY thread", "model": "CANARY configurable"},
        }

    def clean_samples(self):
        self.handler.close()
        assert b"canary" not in b"".join(self.sink.documents).lower()
        assert "canary" not in repr([vars(record) for record in self.caplog.records]).lower()
        return self.sink.samples


@pytest.fixture
def watched(caplog):
    caplog.set_level(logging.DEBUG)
    return Watched(caplog)


def test_a_whole_run(watched, run):
    run(noisy_agent(loud()), GIVEN, watched.config)
    (sample,) = watched.clean_samples()
    assert [call.tool_name for call in evidence(sample, "tool_operation")] == ["lookup", "lookup", "explode", "unknown"]
    assert [name for name, status in statuses(sample).items() if status == "error"] == [
        "lambda",
        "lambda#3",
        "raises",
        "raises_later",
    ]
    assert "'raises' raised ValueError at " in watched.caplog.text


def test_a_model_error(watched, run):
    with pytest.raises(RuntimeError):
        run(noisy_agent(RuntimeError("CANARY model exception")), GIVEN, watched.config)
    assert [sample.target_error_class for sample in watched.clean_samples()] == ["failed"]


def test_an_interrupt_and_its_resume(watched, run):
    model = ScriptedChatModel(script=[loud("CANARY", ("ask", {}, "CANARY-call")), loud()])
    asking = create_agent(model, [ask], checkpointer=InMemorySaver())
    run(asking, GIVEN, watched.config)
    run(asking, Command(resume="CANARY resume"), watched.config)
    assert [measured(sample)["interrupts"] for sample in watched.clean_samples()] == [1, 0]


async def test_cancellation(watched):
    started = asyncio.Event()

    @tool
    async def hang(query: str) -> str:
        """Wait for ever."""
        started.set()
        await asyncio.Event().wait()

    hanging = create_agent(ScriptedChatModel(script=[loud("CANARY", ("hang", {"query": "CANARY"}))]), [hang])
    task = asyncio.create_task(hanging.ainvoke(GIVEN, watched.config))
    await started.wait()
    task.cancel("CANARY reason")
    with contextlib.suppress(asyncio.CancelledError):
        await task
    assert [sample.target_error_class for sample in watched.clean_samples()] == ["cancelled"]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_deep_agents_subagent(watched, asynchronous):
    helper = {
        "name": "CANARY_helper",
        "description": "CANARY",
        "system_prompt": "CANARY",
        "model": ScriptedChatModel(script=noisy_script(loud()), model_name="small"),
        "tools": [lookup, explode],
        "middleware": [ToolRetryMiddleware(max_retries=0)],
    }
    task = ("task", {"description": "CANARY task", "subagent_type": "CANARY_helper"})
    deep = create_deep_agent(ScriptedChatModel(script=[loud("", task), loud()], model_name="large"), subagents=[helper])
    asyncio.run(deep.ainvoke(GIVEN, watched.config)) if asynchronous else deep.invoke(GIVEN, watched.config)

    (sample,) = watched.clean_samples()
    assert [piece.model for piece in evidence(sample, "usage")] == ["large", "small", "small", "large"]
    assert (measured(sample)["tool_calls"], measured(sample)["tool_errors"]) == (5, 3)


def test_metadata_does_not_name_a_model_that_has_no_name(watched):
    class Nameless(FakeListChatModel):
        def _generate(self, *args, **kwargs):
            result = super()._generate(*args, **kwargs)
            result.generations[0].message = loud()
            return result

    create_agent(Nameless(responses=["a"])).invoke(GIVEN, watched.config)
    assert [piece.model for piece in evidence(watched.clean_samples()[0], "usage")] == ["Nameless"]


def test_values_that_break_the_handler(watched):
    class Unlistable(dict):
        def items(self):
            raise RuntimeError("CANARY items")

    class Unprintable:
        def __str__(self):
            raise RuntimeError("CANARY str")

    @tool
    def odd() -> object:
        """Return something odd."""
        return Unprintable()

    RunnableLambda(lambda _: Unlistable()).invoke("a", watched.config)
    RunnableLambda(lambda _: "a").invoke(Unlistable(), watched.config)
    odd.invoke({}, watched.config)
    assert [sample.target_error_class for sample in watched.clean_samples()] == ["invalid_observation"] * 3


def test_a_sinks_exception(watched):
    watched.sink.error = OSError("CANARY password")
    noisy_agent(loud()).invoke(GIVEN, watched.config)
    with pytest.raises(OSError, match="password"):
        watched.handler.flush()
    watched.sink.error = None
    assert len(watched.clean_samples()) == 1


def test_a_careless_sink_is_handed_no_content(watched):
    reports = []
    watched.sink.write_report = reports.append
    noisy_agent(loud()).invoke(GIVEN, watched.config)
    watched.handler.close()
    assert "canary" not in (reports[0].model_dump_json() + repr(reports[0])).lower()
    assert reports[0].samples[0].observation is None
