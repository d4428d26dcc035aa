"""Tool calls that could not be parsed, and calls that a dispatcher turns into others."""

import pytest
from langchain.agents import middleware
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolCallLimitMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.reports.helpers import QUESTION, agent, callback, config, evidence, reply, statuses, watch
from tidegate.evals import forbidden_tool, required_tool

ECHO = ("echo", {"text": "a"})
DISPATCH = ("call_tool", {"name": "echo", "arguments": {"text": "a"}})


def invalid(name="echo", call_id="bad"):
    return {"name": name, "args": "{oops", "id": call_id, "error": None}


def calls(sample):
    return [(call.tool_name, call.is_error) for call in evidence(sample, "tool_operation")]


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        (reply(invalid_tool_calls=[invalid()]), [("echo", True)]),
        (reply(invalid_tool_calls=[invalid(call_id=None)] * 2), [("echo", True)] * 2),
        (reply(invalid_tool_calls=[invalid("CANARY"), invalid(None, "other")]), [("unknown", True)] * 2),
        (reply("", ECHO, invalid_tool_calls=[invalid()]), [("echo", False), ("echo", True)]),
    ],
)
def test_an_invalid_call_is_an_error_of_the_run_that_made_it(sink, first, expected):
    runnable = agent([first, "done", "done"], checkpointer=InMemorySaver())
    with callback(sink) as handler:
        for _ in range(2):
            runnable.invoke(QUESTION, config(handler, configurable={"thread_id": "t"}))
    assert list(map(calls, sink.samples)) == [expected, []]
    assert b"CANARY" not in sink.documents[0]


def test_an_invalid_call_counts_in_a_graph_of_ones_own():
    model = ScriptedChatModel(script=[reply(invalid_tool_calls=[invalid()])])
    graph = StateGraph(MessagesState).add_node("ask", lambda state: {"messages": model.invoke(state["messages"])})
    (call,) = watch(graph.add_edge(START, "ask").compile())[0].tool_calls
    assert (call.name, call.arguments, call.is_error, call.refused) == ("echo", "{oops", True, True)


def test_an_invalid_call_that_middleware_repairs_or_throws_away_is_no_error():
    @middleware.wrap_model_call
    def repair(request, handler):
        response = handler(request)
        return reply("", (*ECHO, "bad")) if response.result[0].invalid_tool_calls else response

    @middleware.wrap_model_call
    def ask_again(request, handler):
        handler(request)
        return handler(request)

    script = [reply(invalid_tool_calls=[invalid()]), "done"]
    assert calls(watch(agent(script, middleware=[repair]))[1]) == [("echo", False)]
    assert calls(watch(agent(script, middleware=[ask_again]))[1]) == []


class Dispatcher(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return self.rewrite(handler(request).result[0])

    async def awrap_model_call(self, request, handler):
        return self.rewrite((await handler(request)).result[0])

    def rewrite(self, message):
        meant = [
            {**call, "name": call["args"]["name"], "args": call["args"]["arguments"]} for call in message.tool_calls
        ]
        return AIMessage(message.content, tool_calls=meant)


def tool_search():
    return middleware.ToolSearchMiddleware(searchable_tools=["echo"], loading="dispatch")


# The oldest LangChain that we support has no tool search.
TOOL_SEARCH = [tool_search] if hasattr(middleware, "ToolSearchMiddleware") else []


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
@pytest.mark.parametrize("dispatcher", [Dispatcher, *TOOL_SEARCH])
class TestDispatch:
    def test_a_call_counts_once_under_the_tools_own_name(self, sink, run, dispatcher):
        with callback(sink, required_tool("echo", name="used")) as handler:
            run(agent([reply("", DISPATCH), "done"], middleware=[dispatcher()]), QUESTION, config(handler))
        assert (calls(sink.sample), statuses(sink.sample)) == ([("echo", False)], {"used": "pass"})

    def test_also_when_the_node_rewrites_the_history_to_answer_an_invalid_call(self, dispatcher):
        given = {"messages": ["hi", reply(invalid_tool_calls=[invalid()]), "again"]}
        assert calls(watch(agent([reply("", DISPATCH), "done"], middleware=[dispatcher()]), given)[1]) == [
            ("echo", False)
        ]

    def test_a_call_that_a_guard_refuses_keeps_the_name(self, dispatcher):
        guarded = agent([reply("", DISPATCH), "done"], middleware=[dispatcher(), ToolCallLimitMiddleware(run_limit=0)])
        assert calls(watch(guarded)[1]) == [("echo", True)]

    def test_a_call_that_waits_is_forbidden_and_counts_when_rejected(self, sink, dispatcher):
        chain = [dispatcher(), HumanInTheLoopMiddleware({"echo": True})]
        guarded = agent([reply("", DISPATCH), "done"], middleware=chain, checkpointer=InMemorySaver())
        with callback(sink, forbidden_tool("echo", name="avoided")) as handler:
            for given in (QUESTION, Command(resume={"decisions": [{"type": "reject"}]})):
                guarded.invoke(given, config(handler, configurable={"thread_id": "t"}))
        assert list(map(calls, sink.samples)) == [[], [("echo", True)]]
        assert list(map(statuses, sink.samples)) == [{"avoided": "fail"}] * 2

    @pytest.mark.parametrize("name", ["echo", "CANARY"])
    def test_bad_arguments_or_a_made_up_name_are_one_error_that_is_still_forbidden(self, sink, dispatcher, name):
        script = [reply("", ("call_tool", {"name": name, "arguments": {"wrong": 1}})), "done"]
        with callback(sink, forbidden_tool(lambda _: name, name="avoided")) as handler:
            agent(script, middleware=[dispatcher()]).invoke(QUESTION, config(handler))
        assert ([is_error for _, is_error in calls(sink.sample)], statuses(sink.sample)) == (
            [True],
            {"avoided": "fail"},
        )
        assert b"CANARY" not in sink.documents[0]
