"""Every release must open the steering stores that the first one wrote, and find their anchors."""

import shutil

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_tidegate.steering import steer
from tests.adapters.steering.helpers import calls, holders, seen
from tests.steering.helpers import SCOPE, TAIL, overlay
from tests.stored.conftest import DATA
from tests.stored.stores import FRENCH, HISTORIES, QUESTION
from tidegate.steering import AnchorMissingError, PostgresSteeringStore, SqliteSteeringStore


@pytest.fixture
def store(restore):
    at = restore("steering")
    with PostgresSteeringStore(at[0], schema=at[1]) if isinstance(at, tuple) else SqliteSteeringStore(at) as store:
        yield store


@pytest.fixture
def writer(store):
    return store.writer(**SCOPE)


def test_states_and_accounts_are_kept(store, writer):
    assert [(state.overlay_id, state.revision, state.slot_ordinal, state.active) for state in writer.states()] == [
        ("withdrawn", 2, 1, False),
        ("tone", 2, 2, True),
        ("fraud", 2, 4, True),
        ("waiting", 1, 5, True),
    ]
    assert seen(steer(["hi"], store, account_id="globex", thread_id="t1")) == [
        ("system", "Be formal."),
        ("human", "hi"),
    ]


def test_every_field_is_kept_so_the_same_puts_change_nothing(writer):
    before = writer.states()
    writer.put(overlay("tone", FRENCH, role="developer", reason="locale"))
    writer.put(overlay("fraud", "Promise no refund.", TAIL, role="user", reason="risk", strict=True))
    writer.put(overlay("waiting", "Offer a voucher.", TAIL, role="assistant"))
    assert writer.states() == before


def test_an_anchor_is_found_by_its_digest_and_a_waiting_overlay_is_pinned(store):
    resent = [QUESTION, calls(1), ToolMessage("result 1", tool_call_id="new"), AIMessage("ok"), "more"]
    steered = steer(resent, store, **SCOPE)
    assert [holders(steered, text) for text in [FRENCH, "Promise no refund.", "Offer a voucher."]] == [[0], [4], [6]]


def test_an_anchor_is_found_by_its_id_and_fails_closed_without_it(store):
    trimmed = [calls(1), ToolMessage("[cleared]", tool_call_id="call1", id="r1"), AIMessage("ok"), "more"]
    assert holders(steer(trimmed, store, **SCOPE), "Promise no refund.") == [3]
    with pytest.raises(AnchorMissingError, match="risk"):
        steer(["hi"], store, **SCOPE)


def test_writing_goes_on_from_its_slots_and_revisions(writer):
    assert writer.put(overlay("new")).slot_ordinal == 6
    assert writer.put(overlay("withdrawn")).revision == 3


@pytest.mark.parametrize("shape", HISTORIES)
def test_the_digest_of_each_shape_of_message_is_unchanged(shape, tmp_path):
    later = [AIMessage("ok"), HumanMessage("more")]
    with SqliteSteeringStore(shutil.copy(DATA / "anchors.db", tmp_path)) as store:
        steered = steer([*HISTORIES[shape], *later], store, account_id="acme", thread_id=shape)
        assert len(holders(steered, "Pinned.")) == 1
        assert steered[-2:] == later
        with pytest.raises(AnchorMissingError):
            steer(["another start", *HISTORIES[shape]], store, account_id="acme", thread_id=shape)
