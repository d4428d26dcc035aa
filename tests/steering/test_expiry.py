"""Overlays that end by themselves."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from pydantic import ValidationError

from langchain_tidegate.steering import steer
from tests.sql.helpers import held
from tests.steering.helpers import KINDS, SCOPE, TAIL, everything_in, given, open_at, overlay, writers_of
from tidegate.steering import PutRequest, SqliteSteeringStore


@pytest.fixture
def writer(any_store):
    return any_store.writer(**SCOPE)


@pytest.mark.parametrize("kind", KINDS)
def test_an_overlay_holds_until_the_instant_of_its_expiry(any_store, clock, kind):
    writer = writers_of(any_store)[kind]
    six = clock.after(hours=1).astimezone(timezone(timedelta(hours=8)))
    writer.put(overlay(expires_at=six))
    clock.advance(hours=1, microseconds=-1)
    assert (given(any_store), writer.overlays()[0].expires_at) == (["Be brief."], six)
    clock.advance(microseconds=1)
    assert any_store.overlays(account_id="acme") == writer.overlays() == given(any_store) == []
    assert [(state.revision, state.active) for state in writer.states()] == [(1, False)]
    assert writer.deactivate("rule").revision == 1
    assert [(change.operation, change.expires_at) for change in writer.history()] == [("put", six)]


def test_it_goes_by_the_real_clock(any_store, writer):
    end = datetime.now(UTC) + timedelta(seconds=0.2)
    writer.put(overlay("short", "Short.", expires_at=end))
    writer.put(overlay("long", "Long.", expires_at=end + timedelta(hours=1)))
    time.sleep(0.21)
    assert given(any_store) == ["Long."]


def test_a_put_moves_or_removes_the_expiry(any_store, writer, clock):
    first = overlay(expires_at=clock.after(hours=1))
    assert writer.put(first) == writer.put(first)
    writer.put(overlay(expires_at=clock.after(hours=3)))
    clock.advance(hours=2)
    assert writer.put(overlay()).revision == 3
    clock.advance(days=1000)
    assert given(any_store) == ["Be brief."]


def test_a_put_that_has_expired_already_replaces_the_old_and_stores_no_text(any_store, writer, clock):
    writer.put(overlay())
    late = overlay(text="canary", expires_at=clock.now)
    assert [(state.revision, state.active) for state in (writer.put(late), writer.put(late))] == [(2, False)] * 2
    assert [change.operation for change in writer.history()] == ["put", "put"]
    assert "canary" not in everything_in(any_store)


def test_expired_overlays_count_towards_no_cap(writer, clock):
    for number in range(4):
        writer.put(overlay(f"o{number}", "x" * 65_536, expires_at=clock.after(hours=1)))
    clock.advance(hours=1)
    assert writer.put(overlay("new", "x" * 65_536)).active


def test_an_expired_anchor_refuses_nothing_and_is_not_used_again(any_store, writer, clock):
    writer.put(overlay("rule", "Pinned.", TAIL, strict=True, expires_at=clock.after(hours=1)))
    steer(["one"], any_store, **SCOPE)
    clock.advance(hours=1)
    writer.put(overlay("rule", "Again.", TAIL, strict=True, expires_at=clock.after(hours=1)))
    assert "Again." in steer(["two"], any_store, **SCOPE)[0].text
    clock.advance(hours=1)
    assert [message.text for message in steer(["three"], any_store, **SCOPE)] == ["three"]


@pytest.mark.parametrize("trigger", ["a model call", "reading back", "listing", "a put elsewhere"])
def test_expired_text_leaves_the_store(any_store, clock, trigger):
    for writer in [*writers_of(any_store).values(), any_store.writer(account_id="globex", thread_id="abandoned")]:
        writer.put(overlay("short", "canary", expires_at=clock.after(hours=1)))
        writer.put(overlay("long", "Lasting.", expires_at=clock.after(hours=2)))
    clock.advance(hours=1)
    assert "canary" in everything_in(any_store)
    {
        "a model call": lambda: given(any_store),
        "reading back": any_store.global_writer().overlays,
        "listing": lambda: any_store.overlays(account_id="acme"),
        "a put elsewhere": lambda: any_store.account_writer(account_id="initech").put(overlay()),
    }[trigger]()
    assert "canary" not in everything_in(any_store)
    assert given(any_store) == ["Lasting."] * 4


def test_expired_text_is_gone_from_the_closed_file(tmp_path, clock):
    with SqliteSteeringStore(tmp_path / "steering.db") as store:
        store.global_writer().put(overlay(text="The canary text.", expires_at=clock.after(hours=1)))
        clock.advance(hours=1)
        given(store)
    assert not any(b"canary text" in file.read_bytes() for file in tmp_path.iterdir())


def test_a_model_call_waits_for_no_writer_to_clear_text(location, clock):
    with open_at(location) as other, open_at(location, timeout=3600) as store:
        store.global_writer().put(overlay(text="canary", expires_at=clock.after(hours=1)))
        clock.advance(hours=1)
        with held(other._storage._database.write('["", "", ""]')):
            assert given(store) == []
        clock.advance(seconds=1)
        assert given(store) == []
        assert "canary" not in everything_in(store)


def test_writers_that_renew_their_own_and_clear_each_others_lose_nothing(any_store, clock):
    writers = [any_store.writer(account_id="acme", thread_id=number) for number in range(8)]
    with ThreadPoolExecutor(8) as threads:
        for _ in range(10):
            request = overlay(expires_at=clock.after(hours=1))
            list(threads.map(lambda writer, request=request: writer.put(request), writers))
            assert len(any_store.overlays(account_id="acme")) == 8
            clock.advance(hours=1)


@pytest.mark.parametrize(
    "bad",
    [
        *(datetime.fromisoformat("2031-03-01T18:00"), "2031-03-01T18:00", date(2031, 3, 1), timedelta(hours=1)),
        *(3600, "3600", "six", datetime.max.replace(tzinfo=timezone(-timedelta(hours=1)))),
    ],
    ids=repr,
)
def test_only_an_aware_time_is_an_expiry(bad):
    with pytest.raises(ValidationError, match="aware datetime"):
        overlay(expires_at=bad)


@pytest.mark.parametrize("end", [datetime.max.replace(tzinfo=UTC), datetime.min.replace(tzinfo=UTC)], ids=str)
def test_the_ends_of_the_calendar_are_stored_exactly(writer, end):
    assert writer.put(overlay(expires_at=end)).active == (end.year > 1)
    assert writer.history()[0].expires_at == end


def test_a_request_keeps_its_new_fields_and_leaves_them_out_when_unset():
    request = overlay(expires_at="2031-03-01T18:00:00+01:00", author="on-call")
    assert request.expires_at == datetime(2031, 3, 1, 17, tzinfo=UTC)
    assert {PutRequest.model_validate_json(request.model_dump_json()), pickle.loads(pickle.dumps(request))} == {request}
    assert not {"expires_at", "author"} & overlay().model_dump().keys()
