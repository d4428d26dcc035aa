"""Claude's thinking blocks across edits, through the real client and a server that enforces the rule."""

import copy
from contextlib import suppress
from dataclasses import fields
from typing import Any, ClassVar

import anthropic
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelFallbackMiddleware,
    ModelRequest,
    ModelRetryMiddleware,
    wrap_model_call,
)
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import ConfigurableField, Runnable
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import PrivateAttr

from langchain_tidegate import SteeringMiddleware, ToolOutputMiddleware, drop_stale_thinking
from langchain_tidegate._messages import edited
from langchain_tidegate._requests import with_messages
from langchain_tidegate.steering import steer
from tests.adapters.claude_server import BETA, MODEL, ClaudeServer, use
from tests.adapters.steering.helpers import CALLER, CONFIG, asay, look_up, say, scripted, steered_agent
from tests.steering.helpers import KINDS, PREFIX, SCOPE, TAIL, overlay, writers_of
from tidegate import Principal
from tidegate.steering import OverlayLostError

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
DROP = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}


@pytest.fixture
def claude():
    with ClaudeServer() as server:
        yield server


def thoughts(*numbers):
    return [f"thought {number}" for number in numbers]


def settings(**values):
    return wrap_model_call(lambda request, handler: handler(request.override(model_settings=values)))


def across_a_put(model, store, writer, **options):
    """One turn, a put in the prefix, and two more."""
    agent = steered_agent(model, store, checkpointer=InMemorySaver(), **options)
    say(agent, "one")
    writer.put(overlay())
    say(agent, "two")
    return say(agent, "three")["messages"]


def assert_went_on(claude):
    assert [request.error for request in claude.requests] == [None] * 3
    assert (claude.requests[-1].dropped, claude.requests[-1].kept) == (thoughts(1), thoughts(2))


# The server


def chat(model, turns):
    history = []
    for turn in range(turns):
        history.append(HumanMessage(f"turn {turn}"))
        history.append(model.invoke(history))
    return [*history, HumanMessage("next")]


def without_thoughts(history, *numbers):
    gone = {2 * number - 1 for number in numbers}
    return [AIMessage(each.text) if index in gone else each for index, each in enumerate(history)]


def test_a_steered_request_is_refused_without_the_mechanism(claude, store, writer):
    history = chat(claude.model(), 1)
    writer.put(overlay())
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        claude.model().invoke(steer(history, store, **SCOPE))


def test_the_server_allows_only_an_unbroken_run(claude):
    model = claude.model()
    history = chat(model, 3)
    model.invoke(without_thoughts(history, 1))
    assert claude.requests[-1].kept == thoughts(2, 3)
    with pytest.raises(anthropic.BadRequestError, match=r"messages\.5\."):
        model.invoke(without_thoughts(history, 2))
    reply = model.invoke(without_thoughts(history, 1, 2, 3))
    with pytest.raises(anthropic.BadRequestError, match=r"messages\.7\."):
        model.invoke([*history, reply, "put back"])


def test_the_server_lets_cache_markers_move_and_wants_the_beta(claude):
    history = chat(claude.model(), 1)
    marked = HumanMessage([{"type": "text", "text": "turn 0", "cache_control": {"type": "ephemeral"}}])
    claude.model().invoke([marked, *history[1:]])
    assert claude.requests[-1].kept == thoughts(1)
    with pytest.raises(anthropic.BadRequestError, match="Extra inputs"):
        claude.model(thinking=ADAPTIVE | DROP).invoke(history)


# Changes to overlays

CHANGES = {
    "put in the prefix": (lambda writer: writer.put(overlay("other")), [], [1, 2, 3]),
    "put at the tail": (lambda writer: writer.put(overlay("other", "New.", TAIL)), [1, 2, 3], []),
    "replacement": (lambda writer: writer.put(overlay("rule", "New.", TAIL)), [1], [2, 3]),
    "last deactivation": (lambda writer: writer.deactivate("rule"), [1], [2, 3]),
}


@pytest.mark.parametrize("mode", ["sync", "async", "stream", "astream"])
@pytest.mark.parametrize(("change", "kept", "dropped"), CHANGES.values(), ids=CHANGES)
async def test_a_conversation_goes_on_and_keeps_its_valid_thinking(claude, store, writer, change, kept, dropped, mode):
    saver = InMemorySaver()
    claude.script += ["ok", use("look_up", order=1), "ok", use("look_up", order=2)]

    async def turn(text):
        # Each turn has a new agent and client, as a fresh worker would.
        agent = steered_agent(claude.model(), store, checkpointer=saver, after=[AnthropicPromptCachingMiddleware()])
        arguments, options = ({"messages": [text]}, CONFIG), {"context": CALLER, "stream_mode": "messages"}
        if mode == "stream":
            list(agent.stream(*arguments, **options))
        elif mode == "astream":
            _ = [chunk async for chunk in agent.astream(*arguments, **options)]
        else:
            _ = say(agent, text) if mode == "sync" else await asay(agent, text)
        return agent.get_state(CONFIG).values["messages"]

    await turn("one")
    writer.put(overlay("rule", "Old.", TAIL))
    before = await turn("two")
    change(writer)
    await turn("three")
    after = await turn("four")

    last = claude.requests[-1]
    assert (last.kept, last.dropped) == (thoughts(*kept, 4, 5), thoughts(*dropped))
    assert last.body.get("stream", False) == ("stream" in mode)
    assert after[: len(before)] == before
    assert [each.content[0]["thinking"] for each in after if each.type == "ai"] == thoughts(*range(1, 7))


WIDER_CHANGES = {
    "put": lambda writer, clock: writer.put(overlay("other", "New.")),
    "replacement": lambda writer, clock: writer.put(overlay("rule", "New.")),
    "deactivation": lambda writer, clock: writer.deactivate("rule"),
    "erasure": lambda writer, clock: writer.erase(),
    "expiry": lambda writer, clock: clock.advance(hours=2),
}


@pytest.mark.parametrize("model", [MODEL, "prod-llm"])
@pytest.mark.parametrize("scope", KINDS)
@pytest.mark.parametrize("change", WIDER_CHANGES.values(), ids=WIDER_CHANGES)
def test_a_conversation_goes_on_after_a_change_in_any_scope(claude, store, clock, change, scope, model):
    writer, caller = writers_of(store)[scope], Principal(account_id="acme", user_id="u1")
    writer.put(overlay("rule", "Old.", expires_at=clock.after(hours=1)))
    agent = steered_agent(claude.model(model=model), store, checkpointer=InMemorySaver())
    agent.invoke({"messages": ["one"]}, CONFIG, context=caller)
    change(writer, clock)
    for text in ("two", "three"):
        agent.invoke({"messages": [text]}, CONFIG, context=caller)

    assert claude.requests[0].body["system"] == "Old." != claude.requests[-1].body.get("system")
    assert outcomes(claude) == [[], *["refused"] * (model != MODEL), [], thoughts(2)]


@pytest.mark.parametrize("placement", [PREFIX, TAIL])
async def test_an_overlay_may_expire_between_a_call_and_its_result(claude, store, writer, clock, placement):
    def expire_and_call(_):
        clock.advance(hours=2)
        return use("look_up", order=1)

    claude.script += ["ok", expire_and_call]
    agent = steered_agent(claude.model(), store, checkpointer=InMemorySaver())
    await asay(agent, "one")
    writer.put(overlay("rule", "Old.", placement, expires_at=clock.after(hours=1)))
    await asay(agent, "two")
    await asay(agent, "three")

    assert ["Old." in str(request.body) for request in claude.requests] == [False, True, False, False]
    assert (claude.requests[-1].kept, claude.requests[-1].dropped) == (thoughts(1, 3), thoughts(2))


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_a_client_may_resend_the_history_without_ids_or_metadata(claude, store, writer, output_version):
    agent, history = steered_agent(claude.model(output_version=output_version), store), []
    for text in ("one", "two", "three"):
        history.append({"role": "user", "content": text})
        sent = copy.deepcopy(history)
        reply = say(agent, *history)["messages"][-1]
        assert history == sent
        # The client reads LangChain's standard blocks only if the metadata says that they are.
        history.append({"role": "assistant", "content": reply.content} if output_version == "v0" else reply)
        writer.put(overlay())
    assert_went_on(claude)


def test_the_plain_function_needs_only_the_fitted_model(claude, store, writer):
    model, history = drop_stale_thinking(claude.model()).bind_tools([look_up]), []
    for text in ("one", "two", "three"):
        history.append(HumanMessage(text))
        history.append(model.invoke(steer(history, store, **SCOPE)))
        writer.put(overlay())
    assert_went_on(claude)


# Settings


def broken():
    return scripted(*[TimeoutError()] * 3)


def configurable(model):
    return model.configurable_fields(thinking=ConfigurableField("thinking"))


SOURCES = {
    "field": lambda claude: (claude.model(thinking=ADAPTIVE), {}),
    "model_kwargs": lambda claude: (claude.model().model_copy(update={"model_kwargs": {"thinking": ADAPTIVE}}), {}),
    "bind": lambda claude: (claude.model().bind(thinking=ADAPTIVE), {"tools": ()}),
    "outer model_settings": lambda claude: (claude.model(), {"before": [settings(thinking=ADAPTIVE)]}),
    "inner model_settings": lambda claude: (claude.model(), {"after": [settings(thinking=ADAPTIVE)]}),
    "extra_body": lambda claude: (claude.model(), {"after": [settings(extra_body={"thinking": ADAPTIVE})]}),
    "configurable_fields": lambda claude: (
        configurable(claude.model()).with_config(configurable={"thinking": ADAPTIVE}),
        {},
    ),
    "configurable_alternatives": lambda claude: (
        broken()
        .configurable_alternatives(ConfigurableField("llm"), claude=claude.model(thinking=ADAPTIVE))
        .with_config(configurable={"llm": "claude"}),
        {},
    ),
    "with_fallbacks, first": lambda claude: (claude.model(thinking=ADAPTIVE).with_fallbacks([broken()]), {}),
    "with_fallbacks, second": lambda claude: (
        broken().with_fallbacks([claude.model(thinking=ADAPTIVE)]),
        {"tools": ()},
    ),
    "ModelFallbackMiddleware": lambda claude: (
        broken(),
        {"after": [ModelFallbackMiddleware(claude.model(thinking=ADAPTIVE))]},
    ),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_thinking_setting_is_kept_wherever_it_comes_from(claude, store, writer, source):
    model, options = source(claude)
    across_a_put(model, store, writer, **options)
    assert_went_on(claude)
    assert [request.body["thinking"] for request in claude.requests] == [ADAPTIVE, ADAPTIVE | DROP, ADAPTIVE | DROP]


def test_the_setting_that_the_client_derives_from_the_effort_is_kept(claude, store, writer):
    across_a_put(claude.model(model="claude-opus-5", effort="high"), store, writer)
    assert claude.requests[-1].body["thinking"] == claude.requests[0].body["thinking"] | DROP


@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"betas": ["mine"]}, {}),
        ({"betas": ["mine", BETA]}, {}),
        ({"default_headers": {"anthropic-beta": "mine"}}, {}),
        ({}, {"betas": ["mine"]}),
        ({}, {"extra_headers": {"Anthropic-Beta": "mine"}}),
    ],
)
def test_the_users_betas_are_kept(claude, store, writer, options, values):
    across_a_put(claude.model(**options), store, writer, after=[settings(**values)])
    assert_went_on(claude)
    assert claude.requests[-1].betas == ["mine", BETA]


@pytest.mark.parametrize(
    "name", ["claude-test", "claude-mythos-preview", "claude-6-opus", "claude-opus-5", "anthropic/Claude-Opus-5.5"]
)
def test_any_claude_that_is_not_known_to_be_older_gets_the_setting(claude, store, writer, name):
    across_a_put(claude.model(model=name), store, writer)
    assert_went_on(claude)


@pytest.mark.parametrize(
    ("options", "turns"),
    [
        ({}, 0),
        ({"thinking": ADAPTIVE, "betas": ["mine"]}, 0),
        ({"model": "claude-sonnet-4-5-20250929"}, 1),
        ({"model": "Claude-3-7-Sonnet-latest", "thinking": {"type": "enabled", "budget_tokens": 1024}}, 1),
        ({"thinking": {"type": "disabled"}}, 1),
        ({"thinking": {"type": "between_tools"}}, 1),
        ({"model": "another-providers-model", "thinking": {"type": "enabled", "budget_tokens": 1024}}, 1),
    ],
)
def test_a_request_that_needs_nothing_is_sent_as_it_is(claude, store, options, turns):
    history, model = chat(claude.model(), turns), claude.model(**options)
    say(create_agent(model), *history)
    say(steered_agent(model, store, tools=()), *history)
    plain, steered = claude.requests[-2:]
    assert (list(steered.body.items()), steered.betas) == (list(plain.body.items()), plain.betas)


def test_the_users_model_is_not_changed(claude, store, writer):
    model = claude.model(thinking=dict(ADAPTIVE), betas=["mine"])
    history = across_a_put(model, store, writer)
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        model.invoke([*history, "four"])
    assert (claude.requests[-1].body["thinking"], claude.requests[-1].betas) == (ADAPTIVE, ["mine"])


def test_middleware_further_in_may_copy_the_model(claude, store, writer):
    @wrap_model_call
    def shorten(request, handler):
        return handler(request.override(model=request.model.model_copy(update={"max_tokens": 7})))

    across_a_put(claude.model(), store, writer, after=[shorten])
    assert_went_on(claude)
    assert claude.requests[-1].body["max_tokens"] == 7


def test_a_model_that_is_already_fitted_can_be_steered(claude, store, writer):
    across_a_put(drop_stale_thinking(claude.model()), store, writer)
    assert_went_on(claude)


# The user's own objects


def test_middleware_further_in_gets_the_users_model_and_settings(claude, store, writer):
    model, seen = claude.model(), []

    @wrap_model_call
    def note(request, handler):
        seen.append((request.model is model, request.model_settings))
        return handler(request)

    across_a_put(model, store, writer, after=[note])
    assert_went_on(claude)
    assert seen == [(True, {})] * 3


def test_a_subclass_keeps_its_state_and_is_itself_until_there_is_thinking(claude, store, writer):
    class Counting(ChatAnthropic):
        calls: int = 0
        _itself: tuple = PrivateAttr(())

        @property
        def _llm_type(self):
            return "acme"

        def _generate(self, *args, **kwargs):
            self.calls += 1
            self._itself += (self is model,)
            return super()._generate(*args, **kwargs)

    model = Counting(**claude.options(model="claude-opus-5"))
    across_a_put(model, store, writer)
    assert_went_on(claude)
    assert (model.calls, model._itself) == (3, (True, False, False))


class OwnWrapper(Runnable):
    def __init__(self, bound):
        self.bound, self.calls = bound, 0

    def bind_tools(self, *_, **__):
        return self

    def invoke(self, *args, **kwargs):
        self.calls += 1
        return self.bound.invoke(*args, **kwargs)


def test_a_users_wrapper_is_not_copied(claude, store, writer):
    wrapper = OwnWrapper(claude.model())
    across_a_put(wrapper, store, writer)
    assert wrapper.calls == len(claude.requests) == 4


def test_a_fake_model_may_have_slots(store, writer):
    class Fake:
        __slots__ = ()

        def bind_tools(self, *_, **__):
            return scripted()

    assert across_a_put(Fake(), store, writer)[-1].text == "ok"


# A second call, where the setting cannot be sent


class Holder(BaseChatModel):
    inner: Any
    _llm_type: ClassVar[str] = "holder"

    def bind_tools(self, *_, **__):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        try:
            return self.inner._generate(messages, stop, **kwargs)
        except anthropic.APIError as error:
            raise RuntimeError("The model failed.") from error


class Proxy:
    __slots__ = ("_target",)

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        return getattr(self._target, name)


class Registered(ChatAnthropic):
    def __init_subclass__(cls, *, team, **kwargs):
        super().__init_subclass__(**kwargs)


class OfTeam(Registered, team="support"):
    pass


class Rebuild(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(ModelRequest(**{each.name: getattr(request, each.name) for each in fields(ModelRequest)}))

    awrap_model_call = wrap_model_call


def alias(options):
    return ChatAnthropic(**options | {"model": "prod-llm"})


HIDDEN = {
    "alias": (alias, []),
    "inner field": (lambda options: Holder(inner=ChatAnthropic(**options)), []),
    "proxy": (lambda options: Proxy(ChatAnthropic(**options)), []),
    "__init_subclass__": (lambda options: OfTeam(**options), []),
    "init_chat_model": (lambda options: init_chat_model(configurable_fields=["model"], **options), []),
    "new request": (lambda options: ChatAnthropic(**options), [Rebuild()]),
    "retry that gives up": (alias, [ModelRetryMiddleware(max_retries=0, retry_on=(Exception,))]),
}


def outcomes(claude):
    return ["refused" if request.error else request.kept for request in claude.requests]


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize(("make", "after"), HIDDEN.values(), ids=HIDDEN)
async def test_an_edit_costs_one_refusal_and_later_thinking_is_kept(claude, store, writer, make, after, mode):
    saver = InMemorySaver()
    for turn in range(6):
        if turn in (1, 4):
            writer.put(overlay("rule", f"Rule {turn}."))
        # Each turn has a new agent and client, as a fresh worker would.
        agent = steered_agent(make(claude.options()), store, checkpointer=saver, after=after)
        state = say(agent, "Well?") if mode == "sync" else await asay(agent, "Well?")

    assert outcomes(claude) == [[], "refused", [], thoughts(2), thoughts(2, 3), "refused", [], thoughts(5)]
    assert [each.content[0]["thinking"] for each in state["messages"][1::2]] == thoughts(*range(1, 7))


@pytest.mark.parametrize(("make", "after"), HIDDEN.values(), ids=HIDDEN)
def test_a_user_who_asks_for_the_error_gets_no_second_call(claude, store, writer, make, after):
    strict = claude.options(thinking=ADAPTIVE | {"block_binding": {"prefix_mismatch_behavior": "error"}}, betas=[BETA])
    with suppress(anthropic.BadRequestError, RuntimeError):
        across_a_put(make(strict), store, writer, after=after)
    assert set(outcomes(claude)[1:]) == {"refused"}


def test_a_user_who_asks_for_the_error_gets_it(claude, store, writer):
    model = claude.model(thinking=ADAPTIVE | {"block_binding": {"prefix_mismatch_behavior": "error"}}, betas=[BETA])
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        across_a_put(model, store, writer)


def test_another_error_gets_no_second_call(claude, store):
    forged = AIMessage([{"type": "thinking", "thinking": "Hm.", "signature": "forged"}, {"type": "text", "text": "ok"}])
    with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
        say(steered_agent(claude.model(), store), "one", forged, "two")
    assert outcomes(claude) == ["refused"]


@pytest.mark.parametrize("output_version", ["v0", "v1"])
@pytest.mark.parametrize("kind", ["disabled", "between_tools"])
def test_with_thinking_off_stale_blocks_are_left_out(claude, store, writer, kind, output_version):
    history = chat(claude.model(output_version=output_version), 2)
    history[1].content = history[1].content[:1]  # a reply that ended before its text
    writer.put(overlay())
    say(steered_agent(claude.model(thinking={"type": kind}), store), *history)
    assert outcomes(claude)[2:] == ["refused", []]
    assert (claude.requests[-1].body["thinking"], claude.requests[-1].betas) == ({"type": kind}, [])


def test_a_client_that_drops_the_metadata_is_refused_once_a_turn(claude, store, writer):
    agent, history = steered_agent(alias(claude.options()), store), []
    for text in ("one", "two", "three"):
        history += [text, AIMessage(say(agent, *history, text)["messages"][-1].content)]
        writer.put(overlay())
    assert outcomes(claude) == [[], "refused", [], "refused", []]


def test_openais_reasoning_is_not_left_out(store):
    reasoning, seen = AIMessage([{"type": "reasoning", "id": "rs_1", "summary": []}]), []
    marked = AIMessage("ok", response_metadata={"tidegate_earlier_thinking_left_out": True})
    claudes = AIMessage([{"type": "redacted_thinking", "data": "x"}, "ok"])
    model = scripted(lambda messages: seen.extend(messages) or "ok")
    say(steered_agent(model, store), "one", reasoning, "two", claudes, "three", marked, "four")
    assert [each.content for each in seen[1:4:2]] == [reasoning.content, ["ok"]]


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("side", ["alone", "before", "after"])
async def test_a_batch_of_shrunk_results_costs_one_refusal(claude, store, writer, side, mode):
    @tool
    def read(page: int) -> str:
        """Read a page."""
        return "".join(f"page {page} line {line} value {page * line * 7919 % 10007}\n" for line in range(60))

    claude.script += [use("read", page=page) for page in range(1, 10)]
    writer.put(overlay("rule", "Pinned.", TAIL))
    bound, steering = ToolOutputMiddleware(max_history_bytes=10_000), SteeringMiddleware(store)
    middleware = {"alone": [bound], "before": [bound, steering], "after": [steering, bound]}[side]
    agent = create_agent(alias(claude.options()), [read], middleware=middleware)
    _ = say(agent, "go") if mode == "sync" else await asay(agent, "go")

    at = outcomes(claude).index("refused")
    assert outcomes(claude)[at + 1 : at + 4] == [[], thoughts(at + 1), thoughts(at + 1, at + 2)]
    assert ("Pinned." in str(claude.requests[-1].body)) == (side != "alone")


# Other middleware that edits earlier messages


def editor(change):
    return wrap_model_call(name="editor")(
        lambda request, handler: handler(with_messages(request, list(map(change, request.messages))))
    )


def shrink(message):
    return edited(message, "Shipped.") if message.type == "tool" else message


@pytest.mark.parametrize("side", ["alone", "before", "after"])
def test_a_thread_can_begin_and_stop_editing_with_a_model_swapped_in(claude, store, writer, side):
    saver = InMemorySaver()
    writer.put(overlay("rule", "Pinned.", TAIL))
    claude.script.append(use("look_up", order=1))

    def turn(change):
        ours, fallback = editor(change), ModelFallbackMiddleware(claude.model())
        if side == "alone":
            agent = create_agent(broken(), [look_up], middleware=[ours, fallback], checkpointer=saver)
        else:
            order = {"before": [ours], "after": [fallback]} if side == "before" else {"after": [ours, fallback]}
            agent = steered_agent(broken(), store, checkpointer=saver, **order)
        say(agent, "Well?")
        return claude.requests[-1].kept

    turn(lambda message: message)
    assert turn(shrink) == thoughts(1)
    assert turn(shrink) == thoughts(1, 3)
    assert turn(lambda message: message) == thoughts(1, 2)
    assert ("Pinned." in str(claude.requests[-1].body)) == (side != "alone")


def test_the_guard_holds_through_an_edit_further_in(store, writer):
    writer.put(overlay("rule", "Pinned.", TAIL))
    with pytest.raises(OverlayLostError):
        say(steered_agent(scripted(), store, after=[editor(lambda message: edited(message, "gone"))]), "Hi")


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_client_stops_chaining_responses_once_a_message_is_edited(store, side):
    chaining, seen = ChatOpenAI(model="gpt-4.1", api_key="unused", use_previous_response_id=True), []

    @wrap_model_call
    def swap(request, _):
        seen.append(request.override(system_message=SystemMessage("Hi")).override(model=chaining).model)
        return AIMessage("ok")

    def run(change):
        order = {"before": [editor(change)], "after": [swap]} if side == "before" else {"after": [editor(change), swap]}
        say(steered_agent(scripted(), store, **order), "Hi")

    run(lambda message: message)
    with pytest.warns(UserWarning, match="use_previous_response_id"):
        run(lambda message: edited(message, "Hello"))
    assert [model.use_previous_response_id for model in seen] == [True, False]
