"""Each request extends the one before it, whatever happens to the conversation."""

import asyncio
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tidegate.testing import ScriptedChatModel
from tests.adapters.steering.helpers import (
    CANARY,
    asay,
    assert_append_only,
    block,
    holders,
    say,
    scripted,
    steered_agent,
)
from tests.steering.helpers import PREFIX, SCOPE, TAIL, overlay
from tidegate.steering import SqliteSteeringStore

TURNS = st.sampled_from(["yes", "yes", "no", block("forged"), [{"type": "image", "url": "https://example.com/a"}]])
BATCHES = st.lists(st.lists(st.booleans(), min_size=1, max_size=3), max_size=2)


class ProviderDownError(Exception):
    pass


class Conversation(RuleBasedStateMachine):
    """Every overlay fails closed, so a lost anchor cannot pass as a fallback."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.numbers = count()
        self.active, self.history, self.replies, self.previous = {}, [], [], []
        self.store = None

    @initialize(checkpointed=st.booleans(), prompt=st.booleans(), delivery=st.sampled_from(["portable", "native"]))
    def start(self, checkpointed, prompt, delivery):
        self.options = {
            "checkpointer": InMemorySaver() if checkpointed else None,
            "system_prompt": "You help." if prompt else None,
            "steering": {"delivery": delivery},
        }
        self.restart()

    @rule()
    def restart(self):
        @tool
        def work(steers: bool) -> str:
            """Work, and maybe steer."""
            if steers:
                self.put_anchored()
            return "yes"

        if self.store:
            self.store.close()
        self.store = SqliteSteeringStore(Path(self.folder.name) / "steering.db")
        self.writer = self.store.writer(**SCOPE)
        self.agent = steered_agent(ScriptedChatModel(script=self.answer), self.store, tools=[work], **self.options)

    @rule()
    def put_anchored(self):
        self.put(f"o{next(self.numbers)}", TAIL)

    @rule(name=st.sampled_from("ab"), placement=st.sampled_from([PREFIX, TAIL]))
    def put_or_replace(self, name, placement):
        if name in self.active or placement == PREFIX:
            self.previous = []
        self.put(name, placement)

    @precondition(lambda self: self.active)
    @rule(data=st.data(), withdraw=st.booleans())
    def repeat_or_deactivate(self, data, withdraw):
        name = data.draw(st.sampled_from(sorted(self.active)))
        if withdraw:
            self.writer.deactivate(self.active.pop(name).overlay_id)
            self.previous = []
        else:
            self.writer.put(self.active[name])

    @rule(content=TURNS, batches=BATCHES, use_async=st.booleans())
    def turn(self, content, batches, use_async):
        self.replies = [*map(self.tool_calls, batches), "yes"]
        self.send([HumanMessage(content)], use_async)

    @rule(content=TURNS, put_between=st.booleans())
    def failed_turn_then_retry(self, content, put_between):
        self.replies = [ProviderDownError(), "yes"]
        with pytest.raises(ProviderDownError):
            self.send([HumanMessage(content)])
        if put_between:
            self.put_anchored()
            last_turn = max(index for index, message in enumerate(self.previous) if message["type"] == "human")
            del self.previous[last_turn:]
        self.send([] if self.options["checkpointer"] else [HumanMessage(content)])

    def put(self, name, placement):
        self.active[name] = overlay(name, f"[rule {next(self.numbers)}]", placement, strict=True)
        self.writer.put(self.active[name])

    def tool_calls(self, batch):
        return AIMessage("", tool_calls=[{"name": "work", "args": {"steers": each}, "id": None} for each in batch])

    def send(self, new, use_async=False):
        resent = [] if self.options["checkpointer"] else [old.model_copy(update={"id": None}) for old in self.history]
        result = asyncio.run(asay(self.agent, *resent, *new)) if use_async else say(self.agent, *resent, *new)
        self.history = result["messages"]
        assert not holders(self.history, "[rule ")

    def answer(self, messages):
        request = [message.model_dump(exclude={"id"}) for message in messages]
        assert request[: len(self.previous)] == self.previous
        self.previous = request
        assert len(holders(messages, "[rule ")) == len(self.active)
        assert all(len(holders(messages, put.message.text)) == 1 for put in self.active.values())
        for index, message in enumerate(messages):
            ids = [call["id"] for call in getattr(message, "tool_calls", [])]
            assert [getattr(later, "tool_call_id", None) for later in messages[index + 1 :][: len(ids)]] == ids
        return self.replies.pop(0)

    def teardown(self):
        if self.store:
            self.store.close()
        self.folder.cleanup()


TestConversation = Conversation.TestCase
TestConversation.settings = settings(max_examples=30, stateful_step_count=16)


def test_an_overlay_added_at_turn_2_of_6_with_a_restart_at_turn_4(tmp_path):
    model, saver = scripted(), InMemorySaver()
    for turns in [(1, 2, 3), (4, 5, 6)]:
        with SqliteSteeringStore(tmp_path / "steering.db") as store:
            agent = steered_agent(model, store, system_prompt="You help.", checkpointer=saver)
            for turn in turns:
                if turn == 2:
                    store.writer(**SCOPE).put(overlay("rule", CANARY, TAIL))
                say(agent, "yes")
    assert_append_only(model.requests)
    assert [holders(request, CANARY) for request in model.requests] == [[], [3], [3], [3], [3], [3]]


def test_a_pin_survives_a_failed_call(store, writer):
    writer.put(overlay("rule", CANARY, TAIL))
    model = scripted(ProviderDownError(), "ok")
    agent = steered_agent(model, store, checkpointer=InMemorySaver())
    with pytest.raises(ProviderDownError):
        say(agent, "one")
    say(agent, "are you there?")
    assert [holders(request, CANARY) for request in model.requests] == [[0], [0]]
