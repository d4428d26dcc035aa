"""Each assumption about LangChain's private names, texts and versions, checked against the installed libraries."""

from functools import partial

import pytest
from deepagents.backends import StateBackend
from deepagents.middleware import FilesystemMiddleware
from deepagents.middleware import SummarizationMiddleware as RequestSummarizer
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
)
from langchain_anthropic import ChatAnthropic
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import ConfigurableField, Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Send
from pydantic import ValidationError

from langchain_tidegate import _compat, drop_stale_thinking
from langchain_tidegate.testing import ScriptedChatModel, call_tool

HISTORY = {"messages": ["one", ("ai", "ok"), "two"]}
WRAPPERS = {
    "bare": lambda model: model,
    "bound": lambda model: model.bind(stop=["x"]),
    "fallbacks": lambda model: model.with_fallbacks([model]),
    "configurable": lambda model: model.configurable_fields(tags=ConfigurableField("tags")),
}


def scripted(*script):
    return ScriptedChatModel(script=script or (lambda messages: "ok"))


class Probe(AgentMiddleware):
    """Notes what `look(handler)` gives in each model call."""

    def __init__(self, look):
        self.look, self.seen = look, []

    def wrap_model_call(self, request, handler):
        self.seen.append(self.look(handler))
        return handler(request)

    async def awrap_model_call(self, request, handler):
        self.seen.append(self.look(handler))
        return await handler(request)


def test_a_runs_metadata_names_the_nodes_around_it_and_tells_a_subagent():
    probe = Probe(lambda _: (_compat.nodes_of(ensure_config()["metadata"]), _compat.inside_tool_call()))

    @tool
    def delegate() -> str:
        """Ask a subagent."""
        return create_agent(scripted(), middleware=[probe]).invoke(HISTORY)["messages"][-1].text

    create_agent(scripted(call_tool("delegate"), "done"), [delegate], middleware=[probe]).invoke(HISTORY)
    outer = ([_compat.MODEL_NODE], False)
    assert probe.seen == [outer, (["tools", _compat.MODEL_NODE], True), outer]
    assert not _compat.inside_tool_call()


async def test_only_a_graphs_nodes_are_tagged_as_steps():
    events = [event async for event in create_agent(scripted()).astream_events(HISTORY)]
    assert {event["name"] for event in events if _compat.is_graph_step(event["tags"])} == {_compat.MODEL_NODE}


def test_a_send_is_known_by_name():
    assert _compat.is_send(Send("node", {}))
    assert not _compat.is_send(Command(goto="node"))


@pytest.mark.parametrize("count", range(4))
@pytest.mark.parametrize("outside", [[], [ModelRetryMiddleware()]], ids=["first", "not first"])
async def test_the_middleware_behind_a_handler_can_be_seen(outside, count):
    inside = [TodoListMiddleware(), FilesystemMiddleware(), RequestSummarizer(scripted(), backend=StateBackend())]
    probe = Probe(_compat.middleware_inside)
    agent = create_agent(scripted(), middleware=[*outside, probe, *inside[:count]])
    agent.invoke(HISTORY)
    await agent.ainvoke(HISTORY)
    assert probe.seen == [inside[:count]] * 2
    assert list(map(_compat.saves_requests, inside)) == [False, True, True]


def test_nothing_is_seen_behind_a_handler_of_another_shape():
    def unset():
        def handler():
            return inner  # noqa: F821

        inner = None
        del inner  # leaves an empty cell in the closure
        return handler

    def inner():
        return inner

    for handler in [print, object(), partial(print), scripted().invoke, lambda: None, unset(), inner]:
        assert _compat.middleware_inside(handler) == [None]


@pytest.mark.parametrize("summariser", [SummarizationMiddleware, partial(RequestSummarizer, backend=StateBackend())])
def test_a_summary_is_known_with_and_without_its_tag(summariser):
    model, middleware = scripted(), summariser(scripted("They chatted."), trigger=("messages", 3), keep=("messages", 1))
    agent = create_agent(model, middleware=[FilesystemMiddleware(), middleware], checkpointer=InMemorySaver())
    agent.invoke(HISTORY, {"configurable": {"thread_id": "t1"}})
    summary, question = [message for message in model.requests[0] if message.type == "human"]
    assert [_compat.is_from_middleware(each) for each in (summary, question)] == [True, False]
    assert [_compat.is_summary(each) for each in (summary, HumanMessage(summary.text), question)] == [True, True, False]


def test_openais_client_sends_the_developer_role():
    message = SystemMessage("Be brief.", additional_kwargs=_compat.DEVELOPER_ROLE)
    payload = ChatOpenAI(model="gpt-4o", api_key="unused")._get_request_payload([message])
    assert payload["messages"][0]["role"] == "developer"


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_client_is_found_inside_its_wrappers(wrap):
    openai = wrap(ChatOpenAI(model="gpt-4o", api_key="unused", use_previous_response_id=True))
    gemini = wrap(ChatGoogleGenerativeAI(model="gemini-2.5-flash", api_key="unused"))
    changed = _compat.disable_previous_response_id(openai)
    history = ["one", AIMessage("ok", response_metadata={"id": "resp_1"}), "two"]
    assert [len(each._get_request_payload(history)["input"]) for each in (openai, changed)] == [1, 3]
    assert _compat.disable_previous_response_id(gemini) is gemini
    assert (_compat.is_gemini(gemini), _compat.is_gemini(openai)) == (True, False)


class OwnWrapper(Runnable):
    def __init__(self, bound):
        self.bound = bound

    def invoke(self, *args, **kwargs):
        return self.bound.invoke(*args, **kwargs)


@pytest.mark.parametrize(
    "wrap",
    [
        *WRAPPERS.values(),
        OwnWrapper,
        lambda model: model | (lambda reply: reply),
    ],
)
def test_a_client_is_replaced_in_a_copy_of_its_wrappers(wrap):
    old, new = scripted("old"), scripted("new")
    wrapped = wrap(old)
    replace = partial(_compat.map_clients, wrapped, lambda client: new if client is old else client)
    assert _compat.map_clients(wrapped, lambda client: client, any_wrapper=True) is wrapped
    assert replace(any_wrapper=True).invoke("Hi").text == "new"
    assert (replace() is wrapped) == (wrap is OwnWrapper)
    assert wrapped.invoke("Hi").text == "old"


def test_the_clients_profile_says_whether_claude_takes_system_turns():
    for name in ("claude-sonnet-4-5", "claude-opus-5-5"):
        client = ChatAnthropic(model=name, api_key="unused")
        try:
            turns = client._get_request_payload([("system", "a"), ("user", "b"), ("system", "c")])["messages"]
        except ValueError:
            turns = []
        assert _compat.apis_of(client) == {"claude with system turns" if len(turns) == 2 else "claude"}


def test_create_agent_alone_tells_two_repeatable_names_apart():
    class Twice(AgentMiddleware):
        name = property(lambda self: _compat.RepeatableName("twice"))

    create_agent(scripted(), middleware=[Twice(), Twice()])
    assert {Twice().name, Twice().name} == {"twice"}


async def test_create_agents_reads_of_a_request_are_told_from_those_of_middleware():
    reads = []

    class Watched(ModelRequest):
        def __getattribute__(self, name):
            if name in ("model", "messages"):
                reads.append((name, _compat.read_by_create_agent()))
            return super().__getattribute__(name)

    class Reader(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            watched = Watched.__new__(Watched)
            vars(watched).update(vars(request))
            reads.clear()
            assert (watched.model, watched.messages) == (request.model, request.messages)
            assert reads == [("model", False), ("messages", False)]
            return handler(watched)

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    agent = create_agent(scripted("one", "two"), middleware=[Reader()])
    agent.invoke({"messages": ["Hi"]})
    assert set(reads[2:]) == {("model", True), ("messages", True)}
    await agent.ainvoke({"messages": ["Hi"]})
    assert set(reads[2:]) == {("model", True), ("messages", True)}


def test_a_view_of_claudes_client_passes_for_it_and_shares_its_connection():
    client = ChatAnthropic(model="claude-opus-5-5", api_key="unused")
    view = drop_stale_thinking(client)
    assert view is not client
    assert drop_stale_thinking(view) is view
    assert (dumpd(view), view._get_llm_string()) == (dumpd(client), client._get_llm_string())
    assert view._client is client._client


@pytest.mark.parametrize("method", ["with_retry", "with_config", "with_fallbacks"])
def test_a_graph_is_found_inside_its_wrappers(method):
    agent = create_agent(scripted())
    wrapped = agent.with_fallbacks([agent]) if method == "with_fallbacks" else getattr(agent.bind(), method)()
    assert wrapped is not agent
    assert _compat.unwrap(wrapped) is _compat.unwrap(agent) is agent


class StartedError(Exception):
    """Carries the arguments of a model's start event."""


class StopAtStart(BaseCallbackHandler):
    raise_error = True

    def on_chat_model_start(self, serialized, messages, **details):
        raise StartedError(serialized, details)


def start_event(runnable, given="hi", **config):
    """The arguments of the first model's start event. The model sends no request."""
    with pytest.raises(StartedError) as caught:
        runnable.invoke(given, {"callbacks": [StopAtStart()], **config})
    return caught.value.args


@pytest.mark.parametrize("client", [ChatOpenAI, ChatAnthropic, ChatGoogleGenerativeAI])
def test_a_start_event_names_the_model_and_its_tools(client):
    serialized, details = start_event(client(model="model-a", api_key="unused").bind_tools([double]))
    name, schemas = _compat.describe_model(serialized, details, None)
    assert name == details["metadata"][_compat.MODEL_NAME_KEY] == "model-a"
    assert "double" in _compat.tool_names(schemas)


def test_a_model_without_a_name_is_not_named_after_its_callers_metadata():
    serialized, details = start_event(GenericFakeChatModel(messages=iter([])), metadata={_compat.MODEL_NAME_KEY: "x"})
    assert details["metadata"][_compat.MODEL_NAME_KEY] == "x"
    assert _compat.describe_model(serialized, details, "x") == ("GenericFakeChatModel", None)


def test_a_start_event_tells_whether_the_agents_model_node_made_the_call():
    assert _compat.in_model_node(start_event(create_agent(scripted()), HISTORY)[1]["metadata"])
    assert not _compat.in_model_node(start_event(scripted())[1]["metadata"])


def test_the_tools_that_page_themselves_are_where_we_expect():
    packages = {each.name: each.func.__module__.partition(".")[0] for each in FilesystemMiddleware().tools}
    assert _compat.PAGING_TOOLS.items() <= packages.items()


@tool
def double(number: int) -> int:
    """Double."""
    return 2 * number


class Counter(BaseTool):
    name: str = "count"
    description: str = "Count."
    calls: int = 0

    def _run(self, step: int, config: RunnableConfig, run_manager=None):
        self.calls += step
        return f"{config['configurable']['word']} {run_manager is not None}"

    async def _arun(self, step: int, config: RunnableConfig, run_manager=None):
        return self._run(step, config, run_manager)


def test_the_answer_to_a_call_of_an_unknown_tool_is_known():
    agent = create_agent(scripted(call_tool("missing"), call_tool("double", number="x"), "done"), [double])
    answers = [message for message in agent.invoke(HISTORY)["messages"] if message.type == "tool"]
    assert list(map(_compat.is_unknown_tool_error, answers)) == [True, False]


def test_a_tool_reports_whether_it_accepted_its_arguments():
    copy, stages = double.model_copy(), []
    _compat.watch_validation(copy, double, stages.append)
    assert copy.invoke({"number": 2}) == 4
    with pytest.raises(ValidationError):
        copy.invoke({"number": "x"})
    assert stages == ["validating", "running", "validating"]


async def test_a_subclass_runs_its_wrapped_methods_on_the_original():
    def wrap(method):
        return lambda *args, **kwargs: method(*args, **kwargs).upper()

    def awrap(method):
        async def wrapped(*args, **kwargs):
            return (await method(*args, **kwargs)).title()

        return wrapped

    counter = Counter()
    copy = counter.model_copy()
    _compat.wrap_methods(copy, counter, wrap, awrap)
    assert copy.invoke({"step": 1}, {"word": "one"}) == "ONE TRUE"
    assert await copy.ainvoke({"step": 2}, {"word": "two"}) == "Two True"
    assert counter.calls == 3
