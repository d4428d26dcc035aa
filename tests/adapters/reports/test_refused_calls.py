"""Tool calls that a person or a guard stops."""

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolCallLimitMiddleware,
    after_model,
)
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from tests.adapters.reports.helpers import QUESTION, agent, callback, config, echo, evidence, measured, reply, statuses
from tidegate.evals import forbidden_tool, required_tool

DROP, ECHO = ("drop", {"table": "t"}), ("echo", {"text": "a"})
REJECT = Command(resume={"decisions": [{"type": "reject"}]})


@tool
def drop(table: str) -> str:
    """Must never run."""
    raise AssertionError


@pytest.fixture
def converse(sink, run):
    """Gives an agent each input in turn on one thread, and returns the samples."""

    def go(script, middleware, *inputs):
        guarded = agent(script, [echo, drop], middleware=[middleware], checkpointer=InMemorySaver())
        with callback(sink, forbidden_tool("drop", name="avoided"), required_tool("drop", name="used")) as handler:
            for given in inputs:
                run(guarded, given, config(handler, configurable={"thread_id": "t"}))
        return sink.samples

    return go


def calls(sample):
    return [(call.tool_name, call.args_bytes, call.is_error) for call in evidence(sample, "tool_operation")]


def refusal(call):
    return ToolMessage("no", tool_call_id=call["id"], status="error")


def test_a_call_that_a_person_rejects_counts_once_in_the_resumed_run(converse):
    script = [reply("", DROP, ECHO), "done", reply("", DROP), "done"]
    samples = converse(script, HumanInTheLoopMiddleware({"drop": True}), QUESTION, REJECT, QUESTION, REJECT)
    assert list(map(calls, samples)) == [[], [("drop", 13, True), ("echo", 12, False)], [], [("drop", 13, True)]]
    assert [measured(sample)["tool_errors"] for sample in samples] == [0, 1, 0, 1]
    assert statuses(samples[0]) == {"avoided": "fail", "used": "skipped"}
    assert statuses(samples[1]) == {"avoided": "fail", "used": "fail"}


def test_a_guard_that_asks_a_person_from_inside_the_tool_node(converse):
    class Ask(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            interrupt("What shall I tell the model?")
            return refusal(request.tool_call)

        async def awrap_tool_call(self, request, handler):
            return self.wrap_tool_call(request, handler)

    samples = converse([reply("", DROP), "done"], Ask(), QUESTION, Command(resume="no"))
    assert list(map(calls, samples)) == [[], [("drop", 13, True)]]


@after_model(can_jump_to=["end"])
def ends_the_run(state, runtime):
    return {"jump_to": "end"}


@after_model
def strikes_it_out(state, runtime):
    return {"messages": [state["messages"][-1].model_copy(update={"tool_calls": []})]}


class AnswersInTheModelsNode(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return self.refuse(handler(request))

    async def awrap_model_call(self, request, handler):
        return self.refuse(await handler(request))

    def refuse(self, response):
        response.result += map(refusal, response.result[0].tool_calls)
        return response


@pytest.mark.parametrize(
    ("guard", "is_error"),
    [
        (ToolCallLimitMiddleware(run_limit=0), True),
        (ToolCallLimitMiddleware(run_limit=0, exit_behavior="end"), True),
        (AnswersInTheModelsNode(), True),
        (ends_the_run, False),
        (strikes_it_out, False),
    ],
)
def test_a_call_that_a_guard_stops_counts_as_refused(converse, guard, is_error):
    (sample,) = converse([reply("", DROP), "done"], guard, QUESTION)
    assert calls(sample) == [("drop", 13, is_error)]
    assert statuses(sample) == {"avoided": "fail", "used": "fail"}


def test_a_reply_that_middleware_threw_away_made_no_call(converse):
    class SecondOpinion(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            handler(request)
            return handler(request)

        async def awrap_model_call(self, request, handler):
            await handler(request)
            return await handler(request)

    (sample,) = converse([reply("", DROP), "done"], SecondOpinion(), QUESTION)
    assert (calls(sample), measured(sample)["model_calls"]) == ([], 2)


@pytest.mark.parametrize("nesting", ["none", "subgraph", "tool"])
def test_a_call_that_waits_for_approval_is_forbidden_at_any_depth(sink, run, nesting):
    inner = agent([reply("", DROP)], [drop], middleware=[HumanInTheLoopMiddleware({"drop": True})])

    @tool
    def delegate() -> str:
        """Run a subagent."""
        return inner.invoke(QUESTION)["messages"][-1].content

    outer = {
        "none": inner,
        "subgraph": StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile(),
        "tool": agent([reply("", ("delegate", {}))], [delegate]),
    }[nesting].copy({"checkpointer": InMemorySaver()})
    with callback(sink, forbidden_tool("drop", name="avoided")) as handler:
        run(outer, QUESTION, config(handler, configurable={"thread_id": "t"}))
    [sample] = sink.samples
    [verdict] = [each for each in sample.assessments if each.evaluator == "avoided"]
    assert (verdict.status, verdict.measurements[0].value) == ("fail", 1)
    assert measured(sample)["tool_calls"] == 0
