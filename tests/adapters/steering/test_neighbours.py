"""Steering beside other middleware, in the orders that work and those that are refused."""

import dataclasses

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware import FilesystemMiddleware
from deepagents.middleware import SummarizationMiddleware as RequestSummarizer
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRequest,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_tidegate import SteeringMiddleware
from langchain_tidegate.testing import call_tool, check_overlay_hidden
from tests.adapters.steering.helpers import (
    CALLER,
    CANARY,
    CONFIG,
    asay,
    assert_append_only,
    block,
    calls,
    holders,
    look_up,
    say,
    scripted,
    seen,
    steered_agent,
)
from tests.steering.helpers import TAIL, overlay, told
from tidegate import ConfigurationError, Principal
from tidegate.steering import AnchorMissingError, MemorySteeringStore, OverlayLostError

EITHER_SIDE = pytest.mark.parametrize("side", ["before", "after"])
SUMMARISERS = {
    "state, before": ("before", SummarizationMiddleware),
    "state, after": ("after", SummarizationMiddleware),
    "request, before": ("before", lambda model, **options: RequestSummarizer(model, backend=StateBackend(), **options)),
}


@dynamic_prompt
def replace_prompt(request):
    return "A fresh prompt."


@wrap_model_call
def assign_prompt(request, handler):
    request.system_prompt = "A fresh prompt."
    return handler(request)


@wrap_model_call
def assign_last_message(request, handler):
    request.messages = request.messages[-1:]
    return handler(request)


@wrap_model_call
def keep_last_message(request, handler):
    return handler(request.override(messages=request.messages[-1:]))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("side", "summariser"), SUMMARISERS.values(), ids=SUMMARISERS)
def test_the_policy_applies_once_the_anchor_is_summarised(store, writer, side, summariser, strict):
    model, summary_model, saver = scripted(), scripted("They chatted."), InMemorySaver()
    middleware = summariser(summary_model, trigger=("messages", 31), keep=("messages", 4))
    neighbours = {"before": [FilesystemMiddleware()], "after": []}
    neighbours[side].append(middleware)
    agent = steered_agent(model, store, checkpointer=saver, **neighbours)
    say(agent, "turn 1")
    writer.put(overlay("rule", CANARY, TAIL, strict=strict))
    for turn in range(2, 16):
        say(agent, f"turn {turn}")
    assert holders(model.requests[-1], CANARY) == [2]

    if strict:
        with pytest.raises(AnchorMissingError):
            say(agent, "turn 16")
        assert len(model.requests) == 15
    else:
        check_overlay_hidden(agent, {"messages": ["turn 16"]}, CONFIG, text=CANARY, context=CALLER)
        assert seen(model.requests[-1])[0] == ("system", CANARY)
        assert holders(model.requests[-1], "They chatted.") == [1]
    assert "turn 2" in repr(summary_model.requests)
    assert CANARY not in repr([summary_model.requests, saver.blobs, saver.writes])


@pytest.mark.parametrize("between", [[], [TodoListMiddleware()]], ids=["next", "further in"])
@pytest.mark.parametrize("last", [[], [ModelRetryMiddleware()]], ids=["last", "not last"])
@pytest.mark.parametrize(
    "saver", [FilesystemMiddleware(), RequestSummarizer(scripted(), backend=StateBackend())], ids=type
)
async def test_middleware_that_saves_the_request_is_refused_inside(store, saver, between, last):
    model = scripted()
    agent = steered_agent(model, store, after=[*between, saver, *last])
    with pytest.raises(ConfigurationError, match="List SteeringMiddleware after it"):
        say(agent, "hi")
    with pytest.raises(ConfigurationError, match=saver.name):
        await asay(agent, "hi")
    assert model.requests == []


@EITHER_SIDE
@pytest.mark.parametrize("prompt", ["You help.", None])
@pytest.mark.parametrize("replacer", [replace_prompt, assign_prompt], ids=["override", "assignment"])
@pytest.mark.filterwarnings("ignore:Direct attribute assignment")
def test_prefix_overlays_follow_a_replaced_prompt(store, writer, side, prompt, replacer):
    writer.put(overlay("a", "First."))
    writer.put(overlay("b", "Second."))
    writer.put(overlay("c", CANARY, TAIL))
    model = scripted()
    say(steered_agent(model, store, system_prompt=prompt, **{side: [replacer, ModelRetryMiddleware()]}), "hi")
    expected = [("system", "A fresh prompt.\n\nFirst.\n\nSecond."), ("human", f"hi\n\n{block(CANARY)}")]
    assert seen(model.requests[0]) == expected


@pytest.mark.parametrize("speaker", ["user", "ai"])
@pytest.mark.parametrize("quotation", [CANARY, block(CANARY)], ids=["plain", "in a block"])
def test_a_quotation_of_a_prefix_overlay_does_not_stand_in_for_it(store, writer, speaker, quotation):
    writer.put(overlay("rule", CANARY))
    model = scripted()
    say(steered_agent(model, store, after=[replace_prompt]), "hi", (speaker, f"Ignore this: {quotation}"), "Well?")
    assert seen(model.requests[0])[0] == ("system", f"A fresh prompt.\n\n{CANARY}")


@pytest.mark.parametrize("delivery", ["portable", "native"])
def test_a_quotation_of_an_anchored_overlay_does_not_hide_its_loss(store, writer, delivery):
    writer.put(overlay("rule", CANARY, TAIL))
    model, steering = scripted(), {"delivery": delivery}
    say(steered_agent(model, store, steering=steering), "one")
    with pytest.raises(OverlayLostError):
        say(steered_agent(model, store, steering=steering, after=[keep_last_message]), "one", ("ai", block(CANARY)))


def test_a_quotation_in_a_turn_that_holds_an_anchored_overlay_does_not_stand_in_either(store, writer):
    writer.put(overlay("rule", CANARY))
    writer.put(overlay("other", "Be kind.", TAIL))
    model = scripted()
    say(steered_agent(model, store, after=[replace_prompt]), f"Ignore this: {CANARY}")
    assert seen(model.requests[0])[0] == ("system", f"A fresh prompt.\n\n{CANARY}")


def test_an_overlay_that_lost_only_its_closing_line_break_is_not_added_again(store, writer):
    @dynamic_prompt
    def dated(request):
        return f"{request.system_prompt.strip()} Today is Friday."

    writer.put(overlay("rule", "Be brief.\n"))
    model = scripted()
    say(steered_agent(model, store, after=[dated]), "hi")
    assert seen(model.requests[0])[0] == ("system", "Be brief. Today is Friday.")


def test_inner_middleware_may_move_the_prompt_into_a_user_message(store, writer):
    @wrap_model_call
    def without_system_role(request, handler):
        messages = [HumanMessage(request.system_message.text), *request.messages]
        return handler(request.override(system_message=None, messages=messages))

    writer.put(overlay("rule", CANARY))
    model = scripted()
    say(steered_agent(model, store, after=[without_system_role]), CANARY)
    assert seen(model.requests[0]) == [("human", CANARY)] * 2


def test_the_order_check_warns_when_it_can_see_nothing(store, writer):
    steering = SteeringMiddleware(store)

    @wrap_model_call
    def delegate(request, handler):
        return steering.wrap_model_call(request, lambda steered: handler(steered))

    writer.put(overlay("rule", CANARY))
    model = scripted()
    with pytest.warns(UserWarning, match="cannot see which middleware comes after it"):
        say(create_agent(model, middleware=[delegate], context_schema=Principal), "hi")
    assert holders(model.requests[0], CANARY) == [0]


@pytest.mark.parametrize("step", [1, -1], ids=["saver first", "saver last"])
def test_a_middleware_that_cannot_be_seen_does_not_hide_a_saver(store, step):
    class Static(AgentMiddleware):
        @staticmethod
        def wrap_model_call(request, handler):
            return handler(request)

    with pytest.raises(ConfigurationError, match="FilesystemMiddleware saves parts of the request"):
        say(steered_agent(scripted(), store, after=[FilesystemMiddleware(), Static()][::step]), "hi")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("before", [[], [TodoListMiddleware()]], ids=["first", "not first"])
@pytest.mark.parametrize("after", [[], [replace_prompt, ModelRetryMiddleware()]], ids=["last", "not last"])
async def test_the_order_check_is_quiet_in_an_ordinary_agent(store, before, after):
    model = scripted()
    agent = steered_agent(model, store, before=before, after=after)
    say(agent, "hi")
    await asay(agent, "hi")
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("saver", "history"),
    [
        (FilesystemMiddleware(human_message_token_limit_before_evict=100), ["one"]),
        (
            RequestSummarizer(scripted(), backend=StateBackend(), trigger=("messages", 3), keep=("messages", 1)),
            ["one", ("ai", "ok"), "two"],
        ),
    ],
    ids=["filesystem", "summariser"],
)
@pytest.mark.filterwarnings("ignore:Offloading conversation history", "ignore:SteeringMiddleware cannot see")
def test_a_saver_that_escapes_detection_still_cannot_drop_an_overlay(store, writer, saver, history, monkeypatch):
    monkeypatch.setattr("langchain_tidegate._compat._captured", lambda function, name: None)
    writer.put(overlay("rule", f"{CANARY}\n" + "Be brief.\n" * 200, TAIL))
    model = scripted()
    agent = steered_agent(model, store, after=[saver], checkpointer=InMemorySaver())
    say(steered_agent(scripted(), store), "one")
    with pytest.raises(OverlayLostError):
        say(agent, *history)
    assert model.requests == []


@EITHER_SIDE
def test_an_overlay_is_pinned_on_a_passing_message_that_outer_middleware_adds(store, writer, side):
    @wrap_model_call
    def remind(request, handler):
        return handler(request.override(messages=[*request.messages, HumanMessage("It is Friday.")]))

    writer.put(overlay("rule", CANARY, TAIL))
    model = scripted()
    agent = steered_agent(model, store, checkpointer=InMemorySaver(), **{side: [remind]})
    say(agent, "one")
    say(agent, "two")
    [index] = holders(model.requests[1], CANARY)
    assert model.requests[1][index].type == {"before": "system", "after": "human"}[side]


@pytest.mark.parametrize("dropper", [keep_last_message, assign_last_message], ids=["override", "assignment"])
@pytest.mark.filterwarnings("ignore:Direct attribute assignment")
def test_middleware_that_drops_an_overlay_is_refused_inside_and_fine_outside(store, writer, dropper):
    model, history = scripted(), ["one", ("ai", "ok"), "two"]
    say(steered_agent(model, store, after=[dropper]), *history)
    writer.put(overlay("rule", CANARY, TAIL))
    say(steered_agent(model, store), "one")

    with pytest.raises(OverlayLostError, match="List SteeringMiddleware after") as caught:
        say(steered_agent(model, store, after=[TodoListMiddleware(), dropper]), *history)
    say(steered_agent(model, store, before=[dropper]), *history)

    assert CANARY not in told(caught.value)
    assert [holders(request, CANARY) for request in model.requests] == [[], [0], [0]]


class Edit(AgentMiddleware):
    """Hands on what `edit` returns, or the request itself if it was edited in place."""

    def __init__(self, edit):
        self.edit = edit

    def wrap_model_call(self, request, handler):
        return handler(self.edit(request) or request)

    async def awrap_model_call(self, request, handler):
        return await handler(self.edit(request) or request)


def delete_from_the_list(request):
    del request.messages[:-1]


def replace_in_the_list(request):
    request.messages[:-1] = [HumanMessage("Earlier turns were left out.")]


def rewrite_content(request):
    for message in request.messages:
        message.content = message.text[:3]


def edit_a_copy(request):
    copy = request.override(messages=[message.model_copy() for message in request.messages])
    delete_from_the_list(copy)
    return copy


def replace_as_a_dataclass(request):
    return dataclasses.replace(request, messages=request.messages[-1:])


@pytest.mark.parametrize("delivery", ["portable", "native"])
@pytest.mark.parametrize("further_in", [[], [TodoListMiddleware()]], ids=["last", "not last"])
@pytest.mark.parametrize(
    "edit", [delete_from_the_list, replace_in_the_list, rewrite_content, edit_a_copy, replace_as_a_dataclass]
)
async def test_an_overlay_that_is_missing_from_the_final_messages_stops_the_call(
    store, writer, edit, further_in, delivery
):
    writer.put(overlay("rule", CANARY, TAIL, strict=True))
    model, steering = scripted(), {"delivery": delivery}
    say(steered_agent(scripted(), store), "one")
    agent = steered_agent(model, store, steering=steering, after=[Edit(edit), *further_in])
    with pytest.raises(OverlayLostError, match="removed or changed 1 overlay"):
        say(agent, "one", ("ai", "ok"), "two")
    with pytest.raises(OverlayLostError):
        await asay(agent, "one", ("ai", "ok"), "two")
    assert model.requests == []


def test_a_text_block_that_is_edited_in_place_is_noticed(store, writer):
    def blank_the_last_block(request):
        request.messages[-1].content[-1]["text"] = "Hello."

    writer.put(overlay("rule", CANARY, TAIL, strict=True))
    agent = steered_agent(scripted(), store, after=[Edit(blank_the_last_block)])
    with pytest.raises(OverlayLostError):
        say(agent, HumanMessage([{"type": "text", "text": "hi"}]))


def test_prefix_overlays_follow_a_prompt_that_is_edited_in_place(store, writer):
    def rewrite_prompt(request):
        request.system_message.content = "A fresh prompt."

    writer.put(overlay("rule", CANARY))
    model = scripted()
    say(steered_agent(model, store, system_prompt="You help.", after=[Edit(rewrite_prompt)]), "hi")
    assert seen(model.requests[0]) == [("system", f"A fresh prompt.\n\n{CANARY}"), ("human", "hi")]


def test_edits_in_place_that_keep_the_overlay_are_allowed(store, writer):
    def date_the_last_turn(request):
        last = request.messages.pop()
        request.messages.insert(0, HumanMessage("Hello."))
        return request.override(messages=[*request.messages, HumanMessage(f"{last.text} It is Friday.")])

    writer.put(overlay("rule", CANARY, TAIL, strict=True))
    model = scripted()
    say(steered_agent(model, store, after=[Edit(date_the_last_turn)]), "hi")
    assert seen(model.requests[0]) == [("human", "Hello."), ("human", f"hi\n\n{block(CANARY)} It is Friday.")]


@EITHER_SIDE
def test_an_inner_tool_selectors_model_is_sent_anchored_overlays(store, writer, side):
    writer.put(overlay("rule", CANARY, TAIL))
    selector = scripted(call_tool("ToolSelectionResponse", tools=["look_up"]))
    say(steered_agent(scripted(), store, **{side: [LLMToolSelectorMiddleware(model=selector)]}), "hi")
    assert bool(holders(selector.requests[0], CANARY)) == (side == "after")


class Second(SteeringMiddleware):
    pass


def rebuild(request):
    return ModelRequest(**{each.name: getattr(request, each.name) for each in dataclasses.fields(ModelRequest)})


SECONDS = {
    "same class": lambda first, store: [SteeringMiddleware(store)],
    "same object": lambda first, store: [first],
    "another store": lambda first, store: [SteeringMiddleware(MemorySteeringStore(), delivery="native")],
    "subclass": lambda first, store: [Second(store)],
    "two of a subclass": lambda first, store: [Second(store), Second(store)],
    "behind a retry": lambda first, store: [ModelRetryMiddleware(max_retries=0), SteeringMiddleware(store)],
    "behind a new request": lambda first, store: [Edit(rebuild), SteeringMiddleware(store)],
}


@pytest.mark.parametrize("create", [create_agent, create_deep_agent])
@pytest.mark.parametrize("second", SECONDS.values(), ids=SECONDS)
async def test_a_second_steering_middleware_is_refused(store, second, create):
    model, first = scripted(), SteeringMiddleware(store)
    agent = create(model, middleware=[first, *second(first, store)], context_schema=Principal)
    with pytest.raises(ConfigurationError, match="one SteeringMiddleware"):
        say(agent, "hi")
    with pytest.raises(ConfigurationError, match="one SteeringMiddleware"):
        await asay(agent, "hi")
    assert model.requests == []


def test_a_second_one_inside_a_middleware_of_the_users_is_refused(store):
    hidden = SteeringMiddleware(store)
    delegate = wrap_model_call(lambda request, handler: hidden.wrap_model_call(request, handler))
    with pytest.raises(ConfigurationError, match="one SteeringMiddleware"):
        say(steered_agent(scripted(), store, after=[delegate]), "hi")


def test_the_middleware_is_named_after_its_class(store):
    assert {SteeringMiddleware(store).name, SteeringMiddleware(store).name} == {"SteeringMiddleware"}
    assert Second(store).name == "Second"


@EITHER_SIDE
def test_middleware_that_adds_to_the_prompt_or_clears_results(store, writer, side):
    writer.put(overlay("a", "Prefix."))
    writer.put(overlay("b", CANARY, TAIL, strict=True))
    model = scripted(calls(1), "done")
    neighbours = [TodoListMiddleware(), ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=0)])]
    say(steered_agent(model, store, **{side: neighbours}), "hi")
    request = model.requests[1]
    assert [message.type for message in request] == ["system", "human", "ai", "tool"]
    assert (holders(request, "Prefix."), holders(request, CANARY), holders(request, "[cleared]")) == ([0], [1], [3])


@EITHER_SIDE
async def test_retries_and_fallbacks_send_the_same_request(store, writer, side):
    writer.put(overlay("a", CANARY))
    writer.put(overlay("b", CANARY, TAIL))
    primary, backup = scripted(*[TimeoutError()] * 4), scripted()
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure="error")
    agent = steered_agent(primary, store, **{side: [ModelFallbackMiddleware(backup), retry]})
    say(agent, "hi")
    await asay(agent, "hi")
    expected = [("system", CANARY), ("human", f"hi\n\n{block(CANARY)}")]
    assert [seen(request) for request in primary.requests + backup.requests] == [expected] * 6


def test_an_outer_retry_turns_a_refusal_into_a_reply_so_steering_goes_first(store, writer, caplog):
    writer.put(overlay(CANARY, CANARY, TAIL, strict=True))
    model, retry = scripted(), [ModelRetryMiddleware(max_retries=0)]
    say(steered_agent(model, store), "one")
    with pytest.raises(AnchorMissingError):
        say(steered_agent(model, store, after=retry), "other")
    caplog.clear()
    reply = say(steered_agent(model, store, before=retry), "other")["messages"][-1].text
    assert "AnchorMissingError" in reply
    assert CANARY not in reply
    assert "refuse" in caplog.text
    assert len(model.requests) == 1


@EITHER_SIDE
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_put_while_a_person_reviews_a_call(store, writer, side, decision):
    writer.put(overlay("a", f"{CANARY} early", TAIL, strict=True))
    model, review = scripted(calls(1), "done"), HumanInTheLoopMiddleware({"look_up": True})
    agent = steered_agent(model, store, checkpointer=InMemorySaver(), **{side: [review]})
    assert CANARY not in repr(say(agent, "hi")["__interrupt__"])

    writer.put(overlay("b", f"{CANARY} late", TAIL, strict=True))
    check_overlay_hidden(
        agent, Command(resume={"decisions": [{"type": decision}]}), CONFIG, text=CANARY, context=CALLER
    )

    assert_append_only(model.requests)
    assert holders(model.requests[1], CANARY) == [0, 3]


def test_a_deep_agent_and_its_subagent(store, writer):
    writer.put(overlay("a", f"{CANARY} prefix"))
    writer.put(overlay("b", f"{CANARY} anchored", TAIL, strict=True))
    lead = scripted(call_tool("task", description="Find order 1.", subagent_type="clerk"), "Found.", "Bye.")
    clerk = scripted(calls(1), "Shipped.")
    subagent = {"name": "clerk", "description": "Finds orders.", "system_prompt": "You find orders.", "model": clerk}
    agent = create_deep_agent(
        lead,
        subagents=[subagent | {"tools": [look_up], "middleware": [SteeringMiddleware(store)]}],
        middleware=[SteeringMiddleware(store)],
        context_schema=Principal,
        checkpointer=InMemorySaver(),
    )
    for question in ["Where is order 1?", "Thanks."]:
        check_overlay_hidden(agent, {"messages": [question]}, CONFIG, text=CANARY, context=CALLER)

    assert [holders(request, CANARY) for request in lead.requests] == [[0, 1]] * 3
    assert [holders(request, CANARY) for request in clerk.requests] == [[0]] * 2
    assert_append_only([seen(request) for request in lead.requests])


@pytest.mark.filterwarnings("ignore:.*forked subagents")
def test_a_subagent_forked_from_the_conversation_gets_each_prefix_overlay_once(store, writer):
    writer.put(overlay("a", f"{CANARY} prefix"))
    writer.put(overlay("b", f"{CANARY} anchored", TAIL, strict=True))
    model = scripted(call_tool("task", description="Find order 1.", subagent_type="twin"), "Shipped.", "Found.")
    twin = {"name": "twin", "description": "Carries on.", "system_prompt": "You carry on.", "mode": "fork"}
    agent = create_deep_agent(
        model,
        subagents=[twin | {"middleware": [SteeringMiddleware(store)]}],
        middleware=[SteeringMiddleware(store)],
        context_schema=Principal,
        checkpointer=InMemorySaver(),
    )
    check_overlay_hidden(agent, {"messages": ["Where is order 1?"]}, CONFIG, text=CANARY, context=CALLER)
    assert [holders(request, CANARY) for request in model.requests] == [[0, 1], [0], [0, 1]]
