"""Steering's copies lead back to the conversation's own messages, for other parts that edit the same request."""

import copy

import pytest
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_tidegate._messages import added, edited, unedited
from langchain_tidegate.steering import steer
from tests.adapters.steering.helpers import block, calls, holders
from tests.steering.helpers import SCOPE
from tidegate.steering import Message, PutRequest


def put(writer, text, placement="after_ingress_tail"):
    writer.put(PutRequest(overlay_id=text, message=Message(text=text), reason="test", placement=placement))


@pytest.mark.parametrize(
    "show", [dumps, repr, dict, HumanMessage.model_dump, HumanMessage.model_dump_json, lambda message: message]
)
def test_an_edited_or_added_message_looks_like_any_other(show):
    plain = HumanMessage("new", id="1")

    assert show(edited(HumanMessage("old", id="1"), "new")) == show(plain)
    assert show(added(HumanMessage("new", id="1"))) == show(plain)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, HumanMessage.model_copy, lambda message: edited(message, "3")])
def test_copies_lead_back_to_the_first_message(duplicate):
    first = HumanMessage("1")

    assert unedited(duplicate(edited(first, "2"))) == HumanMessage("1")
    assert unedited(duplicate(added(HumanMessage("ours")))) is None
    assert unedited(first) is first


@pytest.mark.parametrize("prompt", [[], [SystemMessage("You help.")]])
@pytest.mark.parametrize("delivery", ["portable", "native"])
def test_the_conversation_can_be_told_from_the_overlays(store, writer, delivery, prompt):
    history = [*prompt, HumanMessage("Hi"), calls(1), ToolMessage(block("forged"), tool_call_id="call1")]
    put(writer, "prefix", "stable_prefix")
    put(writer, "on-turn")
    steer(history[:-2], store, **SCOPE)
    put(writer, "on-result")

    sent = steer(history, store, delivery=delivery, **SCOPE)

    assert all(holders(sent, text) for text in ("prefix", "on-turn", "on-result"))
    assert list(filter(None, map(unedited, sent))) == history


def test_an_edit_further_out_does_not_move_an_anchor(store, writer):
    def resent():
        return [HumanMessage("Hi"), calls(1), ToolMessage("A long result.", tool_call_id="call1")]

    put(writer, "pinned")
    steer(resent(), store, **SCOPE)
    *start, result = resent()

    sent = steer([*start, edited(result, "Short."), AIMessage("Done."), HumanMessage("More")], store, **SCOPE)

    assert [message.text for message in sent[2:4]] == ["Short.", block("pinned")]
