"""What every store does, in memory, on SQLite and on PostgreSQL."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.steering.helpers import PREFIX, SCOPE, TAIL, open_at, overlay, told
from tidegate import ConfigurationError, StoreUnavailableError
from tidegate.steering import Message, OverlayLimitError, State, UnknownOverlayError, Writer
from tidegate.steering._engine import storage_of
from tidegate.steering._scopes import Scope


@pytest.fixture
def writer(any_store):
    return any_store.writer(**SCOPE)


def brief(state):
    return state.revision, state.slot_ordinal, state.active


def texts(store):
    return [stored.text for stored in storage_of(store).load(Scope(**SCOPE))]


def test_new_ids_take_the_next_slot(writer):
    assert isinstance(writer, Writer)
    assert writer.states() == []
    assert writer.put(overlay("b")) == State(overlay_id="b", revision=1, slot_ordinal=1, active=True)
    assert writer.put(overlay("a")) == State(overlay_id="a", revision=1, slot_ordinal=2, active=True)
    assert [state.overlay_id for state in writer.states()] == ["b", "a"]


def test_each_kind_of_change_is_one_revision(writer):
    change = {}
    assert writer.put(overlay()) == writer.put(overlay())
    for revision, more in enumerate([{"text": "New."}, {"role": "user"}, {"strict": True}, {"reason": "new"}], 2):
        change |= more
        assert brief(writer.put(overlay(**change))) == brief(writer.put(overlay(**change))) == (revision, 1, True)


def test_slots_are_never_reused(writer):
    writer.put(overlay("a"))
    writer.put(overlay("b"))
    assert brief(writer.put(overlay("a", placement=TAIL))) == (2, 3, True)
    assert brief(writer.put(overlay("a", placement=PREFIX))) == (3, 4, True)
    writer.deactivate("a")
    assert brief(writer.put(overlay("c"))) == (1, 5, True)


def test_deactivating_and_putting_again(any_store, writer):
    writer.put(overlay())
    assert brief(writer.deactivate("rule")) == brief(writer.deactivate("rule")) == (2, 1, False)
    assert texts(any_store) == [""]
    assert brief(writer.put(overlay())) == (3, 1, True)
    writer.deactivate("rule")
    assert brief(writer.put(overlay(placement=TAIL))) == (5, 2, True)


def test_deactivating_an_unknown_id_is_an_error_that_does_not_name_it(writer):
    with pytest.raises(UnknownOverlayError) as caught:
        writer.deactivate("canary")
    assert "canary" not in told(caught.value)
    with pytest.raises(ConfigurationError, match="overlay_id"):
        writer.deactivate("no\0id")
    assert writer.states() == []


def test_at_most_64_overlays_are_active(writer):
    before = [writer.put(overlay(f"o{number}")) for number in range(64)]
    with pytest.raises(OverlayLimitError, match="64") as caught:
        writer.put(overlay("canary", "canary"))
    assert "canary" not in told(caught.value)
    assert writer.states() == before
    assert brief(writer.put(overlay("o0", "Replaced."))) == (2, 1, True)
    writer.deactivate("o1")
    assert brief(writer.put(overlay("new"))) == (1, 65, True)
    with pytest.raises(OverlayLimitError):
        writer.put(overlay("o1"))


def test_at_most_256_kib_of_text_is_active(any_store, writer):
    for name in "abc":
        writer.put(overlay(name, "é" * 32_768))
    writer.put(overlay("d", "x" * 65_535))
    writer.put(overlay("e", "x"))
    before = writer.states(), texts(any_store)
    for request in [overlay("f", "x"), overlay("e", "é")]:
        with pytest.raises(OverlayLimitError, match="262,145 bytes"):
            writer.put(request)
    assert (writer.states(), texts(any_store)) == before
    assert writer.put(overlay("a", "y" * 65_536)).revision == 2


def test_requests_that_skipped_validation_are_refused(writer):
    for request in [
        overlay().model_copy(update={"overlay_id": "canary!"}),
        overlay().model_copy(update={"message": Message.model_construct(text="canary\0")}),
        {"overlay_id": "canary"},
    ]:
        with pytest.raises(ConfigurationError, match="PutRequest") as caught:
            writer.put(request)
        assert "canary" not in told(caught.value)
    assert writer.states() == []


def test_text_comes_back_exactly(any_store, writer):
    text = "\ufeff'); DROP TABLE steering_slots; -- ? %s $1 \\x00 e\u0301 😀\r\n"
    writer.put(overlay(text=text))
    assert texts(any_store) == [text]


def test_scopes_that_look_alike_are_apart(any_store):
    pairs = [("a", "b:c"), ("a:b", "c"), ("A", "b:c"), ("a ", "b:c"), ("a", "%"), ("é", "1"), ("e\u0301", "1")]
    pairs += [("a", "01"), ("a", "1"), ("k" * 512, "t" * 512)]
    writers = [any_store.writer(account_id=account, thread_id=thread) for account, thread in pairs]
    states = [writer.put(overlay(f"o{number}")) for number, writer in enumerate(writers)]
    assert [writer.states() for writer in writers] == [[state] for state in states]


@pytest.mark.parametrize("thread_id", [0, uuid4()], ids=["int", "uuid"])
def test_a_thread_id_is_its_text(any_store, thread_id):
    state = any_store.writer(account_id="acme", thread_id=thread_id).put(overlay())
    assert any_store.writer(account_id="acme", thread_id=str(thread_id)).states() == [state]


def test_bad_scopes_are_refused(any_store):
    for bad in [None, "", " ", "a\0", "\ud800", "x" * 513, True, 1.5]:
        for field in SCOPE:
            with pytest.raises(ConfigurationError, match=field):
                any_store.writer(**SCOPE | {field: bad})
        with pytest.raises(ConfigurationError, match="account_id"):
            any_store.erase_account(bad)


def test_erasing_a_conversation_and_an_account(any_store):
    writers = [any_store.writer(account_id=a, thread_id=t) for a, t in ["a1", "a2", "a3", "b1"]]
    for writer in writers:
        writer.put(overlay("first"))
    writers[0].erase()
    assert [len(writer.states()) for writer in writers] == [0, 1, 1, 1]
    any_store.erase_account("a")
    any_store.erase_account("nobody")
    assert [len(writer.states()) for writer in writers] == [0, 0, 0, 1]
    assert brief(writers[0].put(overlay("second"))) == (1, 1, True)


def test_a_closed_store_refuses_work(any_store, writer):
    any_store.close()
    for call in [writer.states, writer.erase, lambda: writer.put(overlay()), lambda: any_store.erase_account("acme")]:
        with pytest.raises(StoreUnavailableError, match="closed"):
            call()


def test_threads_lose_no_update(writer):
    with ThreadPoolExecutor(8) as pool:
        states = list(pool.map(lambda number: writer.put(overlay(text=f"Text {number}")), range(40)))
    assert sorted(state.revision for state in states) == list(range(1, 41))


async def test_async_twins(any_store, writer):
    async with any_store:
        states = await asyncio.gather(*(writer.aput(overlay(f"o{number}")) for number in range(10)))
        assert await writer.astates() == sorted(states, key=lambda state: state.slot_ordinal)
        assert not (await writer.adeactivate("o3")).active
        await writer.aerase()
        assert brief(await writer.aput(overlay())) == (1, 1, True)
        await any_store.aerase_account("acme")
        assert await writer.astates() == []
    with pytest.raises(StoreUnavailableError):
        await writer.astates()


def test_overlays_outlive_the_store_object(location):
    with open_at(location) as store:
        state = store.writer(**SCOPE).put(overlay())
    with open_at(location) as store:
        assert store.writer(**SCOPE).put(overlay()) == state


def test_random_changes_follow_the_table(writer):
    chance, expected, last_put, slots = random.Random(4), {}, {}, 0
    for _ in range(150):
        name = chance.choice("abcd")
        revision, slot, active = expected.get(name, (0, 0, False))
        if name in expected and chance.random() < 0.3:
            expected[name] = (revision + active, slot, False)
            state = writer.deactivate(name)
        else:
            request = overlay(name, chance.choice("xy"), chance.choice([PREFIX, TAIL, TAIL]))
            if name not in expected or last_put[name].placement != request.placement:
                slot = slots = slots + 1
            expected[name] = (revision + (not active or request != last_put[name]), slot, True)
            last_put[name], state = request, writer.put(request)
        assert brief(state) == expected[name]
    assert {state.overlay_id: brief(state) for state in writer.states()} == expected
