"""Where an anchored overlay goes as its history changes, shown through the plain function."""

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_openai_messages
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate.steering import asteer, steer
from tests.adapters.steering.helpers import (
    CALLER,
    CANARY,
    CONFIG,
    calls,
    holders,
    say,
    scripted,
    seen,
    steered_agent,
)
from tests.steering.helpers import PREFIX, SCOPE, TAIL, overlay, told
from tidegate import ConfigurationError
from tidegate.steering import AnchorMissingError

IN_PREFIX = "prefix"


def chat(*texts, ids=""):
    """Alternating turns, the user's first, with one character of `ids` as each one's id."""
    kinds = [HumanMessage, AIMessage]
    return [kinds[i % 2](text, id=ids[i] if ids else None) for i, text in enumerate(texts)]


def image(url):
    return {"type": "image", "url": f"https://example.com/{url}"}


def result(number):
    return ToolMessage(f"result {number}", tool_call_id=f"call{number}", id=f"r{number}")


def where(store, messages):
    steered = steer(messages, store, **SCOPE)
    [index] = holders(steered, CANARY)
    return IN_PREFIX if steered[index].type == "system" else index


def pin(store, messages, **options):
    store.writer(**SCOPE).put(overlay("rule", CANARY, TAIL, **options))
    return where(store, messages)


PINNED_ON = chat("yes", "Sure?", "yes", ids="abc")
PRESENT = {
    "grown": (chat("yes", "Sure?", "yes", "Sure?", "yes", ids="abcde"), 2),
    "resent under new ids": (chat("yes", "Sure?", "yes", "Sure?", "yes", ids="vwxyz"), 2),
    "resent without ids": (chat("yes", "Sure?", "yes", "Sure?", "yes"), 2),
    "resent as blocks": (chat([{"type": "text", "text": "yes"}], ["Sure", "?"], "yes"), 2),
    "resent trimmed, or joined by lines": (chat("y\nes", " Sure?\n", "yes"), 2),
    "with a new system prompt": ([SystemMessage("New."), *chat("yes", "Sure?", "yes")], 3),
    "trimmed before the anchor": (chat("yes", "Sure?", "yes", ids="cde"), 0),
    "rewritten under the same ids": (chat("no", "Oh?", "[redacted]", ids="abc"), 2),
}
ABSENT = {
    "not resent": chat("yes"),
    "trimmed past the anchor": chat("yes", ids="e"),
    "an earlier turn edited": chat("no", "Sure?", "yes"),
    "the anchor edited": chat("yes", "Sure?", "no", ids="abx"),
    "split differently": chat("yesSure", "?", "yes"),
    "the id now on a reply": chat("hi", "Sure?", ids="xc"),
    "the id twice": chat("one", "?", "two", "?", "three", ids="cxyzc"),
    "empty": [],
}


@pytest.mark.parametrize(("later", "index"), PRESENT.values(), ids=PRESENT)
def test_an_anchor_is_found_by_id_or_by_digest(store, later, index):
    assert pin(store, PINNED_ON, strict=True) == 2
    assert where(store, later) == index


@pytest.mark.parametrize("later", ABSENT.values(), ids=ABSENT)
def test_a_missing_anchor_falls_back_for_that_request_only(store, later):
    pin(store, PINNED_ON)
    assert where(store, later) == IN_PREFIX
    assert where(store, PINNED_ON) == 2


def test_fail_closed_raises_until_the_overlay_is_deactivated_and_put_again(any_store):
    writer, other = any_store.writer(**SCOPE), chat("new", "?", "start")
    pin(any_store, PINNED_ON, strict=True)
    writer.put(overlay("waiting", "Not pinned by a refused request.", TAIL))
    with pytest.raises(AnchorMissingError, match="Deactivate the overlay and put it again"):
        pin(any_store, other[:1], strict=True)
    writer.deactivate("rule")
    assert pin(any_store, other, strict=True) == 2
    assert holders(steer(other, any_store, **SCOPE), "Not pinned") == [2]


def test_a_replaced_overlay_keeps_its_anchor_unless_it_changes_placement(any_store):
    writer, longer = any_store.writer(**SCOPE), [*PINNED_ON, *chat("", "?", "more")[1:]]
    writer.put(overlay("rule", "Old.", TAIL))
    steer(PINNED_ON, any_store, **SCOPE)
    assert writer.states()[0].revision == 1
    assert pin(any_store, longer, role="user", reason="new", strict=True) == 2
    writer.put(overlay("rule", CANARY, PREFIX))
    assert where(any_store, longer) == IN_PREFIX
    assert pin(any_store, longer) == 4


def test_fallbacks_take_their_slot_in_the_prefix(store, writer):
    for name, placement in [("1", PREFIX), ("2", TAIL), ("3", PREFIX)]:
        writer.put(overlay(name, name, placement))
    steer(chat("hi"), store, **SCOPE)
    assert steer(chat("bye"), store, **SCOPE)[0].content == "1\n\n2\n\n3"


def test_an_overlay_pinned_on_an_empty_history_stays_at_its_start(store):
    assert pin(store, [SystemMessage("Greet the user.")], strict=True) == IN_PREFIX
    assert where(store, chat("hi")) == IN_PREFIX


def test_an_overlay_pinned_on_a_reply_follows_it_as_a_user_message(store):
    assert pin(store, chat("hi", "Over to you.")) == 2


def test_an_overlay_never_parts_a_call_from_its_results(store):
    start = [HumanMessage("hi"), calls(1, 2)]
    assert pin(store, [*start, result(1), result(2)]) == 4
    assert where(store, [*start, result(2), result(1), AIMessage("ok")]) == 4
    assert where(store, [*start, result(2), HumanMessage("note"), result(1)]) == 5


def test_attachments_and_tool_arguments_are_part_of_the_digest_but_reasoning_and_call_ids_are_not(store):
    def history(url="a.png", order=1, call_id="x", thoughts=()):
        call = {"name": "look_up", "args": {"order": order}, "id": call_id}
        reply = AIMessage([*thoughts, {"type": "text", "text": "Looking."}], tool_calls=[call])
        return [HumanMessage([image(url)]), reply, ToolMessage("found", tool_call_id=call_id)]

    pin(store, history(thoughts=[{"type": "reasoning", "reasoning": "Hm."}]))
    assert where(store, history(call_id="y")) == 3
    assert where(store, history(url="b.png")) == where(store, history(order=2)) == IN_PREFIX


ATTACHMENTS = {
    "image by address": image,
    "image": lambda data: {"type": "image", "base64": data, "mime_type": "image/png"},
    "Anthropic's image": lambda data: {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": data},
    },
    "audio": lambda data: {"type": "audio", "base64": data, "mime_type": "audio/wav"},
    "file": lambda data: {"type": "file", "base64": data, "mime_type": "application/pdf", "filename": "a.pdf"},
    "file by id": lambda data: {"type": "file", "file_id": data},
}


@pytest.mark.parametrize("attachment", ATTACHMENTS.values(), ids=ATTACHMENTS)
def test_a_client_may_resend_the_history_in_openais_notation(store, attachment):
    def history(data):
        parts = [{"type": "text", "text": "One."}, {"type": "text", "text": "Two."}]
        return [HumanMessage(parts), calls(1), result(1), AIMessage("ok"), HumanMessage([attachment(data)])]

    assert pin(store, history("AAAA")) == 4
    assert where(store, convert_to_openai_messages(history("AAAA"))) == 4
    assert where(store, convert_to_openai_messages(history("BBBB"))) == IN_PREFIX


@pytest.mark.parametrize("message_id", ["a\0b", "x" * 10_000, ""], ids=["nul", "long", "empty"])
def test_awkward_messages_can_be_anchors(any_store, message_id):
    awkward = AIMessage("\ud800", tool_calls=[{"name": "f", "args": {"a": 2**70, "b": {1: "\udc00"}}, "id": "call1"}])
    history = [HumanMessage([{"type": "file", "data": b"\xff"}]), awkward, result(1), HumanMessage("", id=message_id)]
    assert pin(any_store, history, strict=True) == where(any_store, history) == 3


def test_a_trimmed_request_that_repeats_the_opening_is_not_taken_for_it(store, writer):
    @wrap_model_call
    def last_turn_only(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    writer.put(overlay("rule", CANARY, TAIL, strict=True))
    agent = steered_agent(scripted(), store, before=[last_turn_only], checkpointer=InMemorySaver())
    say(agent, "yes")
    with pytest.raises(AnchorMissingError):
        say(agent, "yes")


def test_a_fork_from_before_the_anchor_lacks_it(store, writer):
    model = scripted()
    agent = steered_agent(model, store, checkpointer=InMemorySaver())
    say(agent, "one")
    fork = agent.get_state(CONFIG).config
    writer.put(overlay("rule", CANARY, TAIL))
    say(agent, "two")
    agent.invoke({"messages": ["two, reworded"]}, fork, context=CALLER)
    assert seen(model.requests[-1]) == [("system", CANARY), ("human", "one"), ("ai", "ok"), ("human", "two, reworded")]


async def test_the_plain_function_agrees_with_the_middleware(any_store):
    any_store.writer(**SCOPE).put(overlay("a", "Prefix."))
    any_store.writer(**SCOPE).put(overlay("b", "Pinned.", TAIL, strict=True))
    model, history = scripted(), [("user", "one"), {"role": "assistant", "content": "ok"}, "two"]
    say(steered_agent(model, any_store, system_prompt="You help."), *history)
    messages = [("system", "You help."), *history]
    assert seen(steer(messages, any_store, **SCOPE)) == seen(model.requests[0])
    assert seen(await asteer(messages, any_store, **SCOPE)) == seen(model.requests[0])


@pytest.mark.parametrize("messages", [CANARY, {"messages": []}, [{"text": CANARY}], [(CANARY, CANARY)], None, [7]])
def test_the_plain_function_refuses_other_things_without_quoting_them(store, messages):
    with pytest.raises(ConfigurationError, match="list of messages") as caught:
        steer(messages, store, **SCOPE)
    assert CANARY not in told(caught.value)


async def test_a_long_history_is_steered_like_a_short_one(any_store):
    history = chat(*["yes"] * 401)
    pin(any_store, history[:301], strict=True)
    assert holders(await asteer(history, any_store, **SCOPE), CANARY) == [300]
