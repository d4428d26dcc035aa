"""Overlays for a user, an account and everyone, in all three stores."""

import logging
import random
from itertools import product

import pytest

from tests.steering.helpers import KINDS, TAIL, everything_in, given, open_at, overlay, told, writers_of
from tidegate import ConfigurationError, StoreFormatError
from tidegate.steering import MemorySteeringStore, OverlayLimitError, ScopeWriter, UnknownOverlayError, Writer


@pytest.fixture
def writers(any_store):
    return writers_of(any_store)


@pytest.fixture
def filled(writers):
    for kind in reversed(KINDS):
        writers[kind].put(overlay("rule", kind))
    return writers


def test_one_id_in_each_scope_gives_four_overlays_widest_first(any_store, filled):
    filled["account"].put(overlay("another", "account, later"))
    assert given(any_store) == ["global", "account", "account, later", "user", "thread"]
    assert all(isinstance(writer, ScopeWriter) and isinstance(writer, Writer) for writer in filled.values())


@pytest.mark.usefixtures("filled")
def test_each_scope_reaches_only_its_own(any_store):
    assert given(any_store, thread_id="new") == ["global", "account", "user"]
    assert given(any_store, user_id="u2") == given(any_store, user_id=None) == ["global", "account", "thread"]
    assert given(any_store, user_id="t1", thread_id="u1") == ["global", "account"]
    assert given(any_store, account_id="globex") == ["global"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("action", ["deactivate", "erase"])
def test_a_writer_withdraws_only_in_its_own_scope(any_store, filled, kind, action):
    filled[kind].deactivate("rule") if action == "deactivate" else filled[kind].erase()
    assert given(any_store) == [each for each in KINDS if each != kind]
    lengths = {each: len(writer.history()) for each, writer in filled.items()}
    assert lengths == dict.fromkeys(KINDS, 1) | {kind: 2 if action == "deactivate" else 0}


def test_a_narrower_writer_does_not_know_a_wider_id(any_store, writers):
    writers["account"].put(overlay())
    with pytest.raises(UnknownOverlayError):
        writers["thread"].deactivate("rule")
    assert given(any_store) == ["Be brief."]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_wider_overlay_cannot_be_anchored(writers, kind):
    with pytest.raises(ConfigurationError, match=f"{kind}.* cannot be anchored.*stable_prefix") as caught:
        writers[kind].put(overlay("canary", "canary", TAIL))
    assert "canary" not in told(caught.value)
    assert writers[kind].states() == writers[kind].history() == []


def test_each_scope_has_caps_of_its_own(any_store, writers):
    for (kind, writer), name in zip(writers.items(), ["global", "account", "user", "conversation"], strict=True):
        for number in range(4):
            writer.put(overlay(f"o{number}", "x" * 65_536))
        with pytest.raises(OverlayLimitError, match=f"{name}.*262,144"):
            writer.put(overlay("more", kind))
        writer.put(overlay("o0", kind))
    for number in range(4, 64):
        writers["account"].put(overlay(f"o{number}"))
    with pytest.raises(OverlayLimitError, match="The account holds at most 64"):
        writers["account"].put(overlay("more"))
    assert len(given(any_store)) == 64 + 3 * 4


@pytest.mark.parametrize("bad", [None, "", " ", "a\0", "x" * 513, 7], ids=lambda bad: repr(bad)[:8])
def test_a_missing_id_never_widens_a_scope(bad):
    store = MemorySteeringStore()
    for call in [
        lambda: store.account_writer(account_id=bad),
        lambda: store.user_writer(account_id=bad, user_id="u1"),
        lambda: store.overlays(account_id=bad),
    ]:
        with pytest.raises(ConfigurationError, match="account_id"):
            call()
    with pytest.raises(ConfigurationError, match="user_id"):
        store.user_writer(account_id="acme", user_id=bad)
    with pytest.raises(TypeError, match="thread_id"):
        store.writer(account_id="acme")


def test_erasing_an_account_takes_its_users_threads_and_history(any_store):
    for account in ("canary", "globex"):
        for kind, writer in list(writers_of(any_store, account).items())[1:]:
            writer.put(overlay(account, f"{account} {kind}", author=account))
    any_store.global_writer().put(overlay(text="global"))
    any_store.erase_account("canary")
    assert "canary" not in everything_in(any_store)
    assert given(any_store, "globex") == ["global", "globex account", "globex user", "globex thread"]


def test_events_and_logs_name_the_kind_of_scope_and_nothing_in_it(caplog):
    caplog.set_level(logging.DEBUG, "tidegate")
    events = []
    store = MemorySteeringStore(observer=events.append)
    for writer in writers_of(store, "canary", "canary", "canary").values():
        writer.put(overlay("canary", "canary", author="canary"))
        writer.deactivate("canary", author="canary", reason="resolved")
    assert [(event.scope, event.reason) for event in events] == list(product(KINDS, ["policy", "resolved"]))
    assert len(caplog.messages) == 8
    assert "canary" not in f"{events} {caplog.text}"


def test_a_running_worker_refuses_to_read_once_a_later_release_has_migrated(location):
    with open_at(location) as store:
        assert given(store) == []
        with store._storage._database.write("test") as session:
            session.execute("UPDATE tidegate_formats SET version = 3")
        with pytest.raises(StoreFormatError, match="Upgrade tidegate"):
            given(store)


def test_random_changes_in_scopes_with_the_same_names_reach_the_right_calls(any_store, clock):
    chance, expected = random.Random(15), {}
    calls = list(product("ab", "ab", "ab"))
    keys = lambda account, user, thread: [(), (account,), (account, "user", user), (account, "thread", thread)]  # noqa: E731
    for step in range(150):
        call, width, name, roll = chance.choice(calls), chance.randrange(4), chance.choice("xyz"), chance.random()
        writer, own = writers_of(any_store, *call)[KINDS[width]], expected.setdefault(keys(*call)[width], {})
        if roll < 0.03:
            any_store.erase_account(call[0])
            expected = {key: held for key, held in expected.items() if key[:1] != call[:1]}
        elif roll < 0.1:
            writer.erase()
            own.clear()
        elif roll < 0.3 and name in own:
            writer.deactivate(name)
            own[name] = ("", clock.now)
        else:
            end = chance.choice([None, clock.after(minutes=chance.randrange(-2, 30))])
            writer.put(overlay(name, f"text {step}", expires_at=end))
            own[name] = (f"text {step}", end or clock.after(days=1))
        clock.advance(minutes=1)
        call = chance.choice(calls)
        held = [each for key in keys(*call) for each in expected.get(key, {}).values()]
        assert given(any_store, *call) == [text for text, end in held if end > clock.now]
