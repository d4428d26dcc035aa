"""Reading back what is active, and who changed what."""

from base64 import urlsafe_b64encode

import pytest

from langchain_tidegate.steering import steer
from tests.steering.helpers import KINDS, SCOPE, TAIL, everything_in, overlay, told, writers_of
from tidegate import ConfigurationError
from tidegate.steering import ActiveOverlay, MemorySteeringStore, OverlayChange, OverlayLimitError


@pytest.fixture
def writer(any_store):
    return any_store.writer(**SCOPE)


def pages(store, limit, account_id="acme"):
    cursor = None
    while True:
        yield (page := store.overlays(account_id=account_id, cursor=cursor, limit=limit))
        if (cursor := page.next_cursor) is None:
            return


def test_an_overlay_is_read_back_as_it_was_put(writer, clock):
    writer.put(overlay("gone"))
    writer.deactivate("gone")
    end = clock.after(hours=1)
    writer.put(overlay("fraud", "canary", TAIL, role="user", reason="risk", strict=True, author="Zoë'", expires_at=end))
    assert writer.overlays() == [
        ActiveOverlay(
            scope="thread",
            account_id="acme",
            user_id=None,
            thread_id="t1",
            overlay_id="fraud",
            revision=1,
            slot_ordinal=2,
            text="canary",
            role="user",
            placement=TAIL,
            anchor_missing_policy="fail_closed",
            reason="risk",
            author="Zoë'",
            put_at=clock.now,
            expires_at=end,
        )
    ]
    assert "canary" not in repr(writer.overlays())


def test_each_overlay_names_its_scope(any_store):
    found = []
    for writer in writers_of(any_store).values():
        writer.put(overlay())
        found += [(each.scope, each.account_id, each.user_id, each.thread_id) for each in writer.overlays()]
    assert found == [
        ("global", None, None, None),
        ("account", "acme", None, None),
        ("user", "acme", "u1", None),
        ("thread", "acme", None, "t1"),
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_the_history_says_who_changed_what_when_and_why_and_keeps_no_text(any_store, clock, kind):
    writer, end = writers_of(any_store)[kind], clock.after(hours=1)
    writer.put(overlay(text="canary one", author="on-call", reason="outage", expires_at=end))
    clock.advance(seconds=1)
    writer.put(overlay(text="canary two"))
    writer.deactivate("rule", author="billing", reason="resolved")

    def change(operation, revision, at, author, reason, expires_at=None):
        values = {"revision": revision, "at": at, "author": author, "reason": reason, "expires_at": expires_at}
        return OverlayChange(operation=operation, overlay_id="rule", **values)

    assert writer.history() == [
        change("put", 1, clock.start, "on-call", "outage", end),
        change("put", 2, clock.now, None, "policy"),
        change("deactivate", 3, clock.now, "billing", "resolved"),
    ]
    assert "canary" not in everything_in(any_store)


def test_what_makes_no_revision_makes_no_entry(any_store, writer, clock):
    request = overlay("pinned", placement=TAIL, author="on-call")
    writer.put(request)
    clock.advance(seconds=1)
    steer(["hi"], any_store, **SCOPE)
    writer.put(request)
    assert writer.overlays()[0].put_at == clock.start
    for number in range(3):
        writer.put(overlay(f"o{number}", "x" * 65_536))
    with pytest.raises(OverlayLimitError):
        writer.put(overlay("refused", "x" * 65_536))
    writer.deactivate("pinned")
    writer.deactivate("pinned", author="late")
    assert [(each.overlay_id, each.author) for each in writer.history()] == [
        *(("pinned", "on-call"), ("o0", None), ("o1", None), ("o2", None), ("pinned", None))
    ]


def test_the_history_keeps_its_newest_entries_and_drops_the_rest_from_the_store(any_store, writer):
    any_store.account_writer(account_id="acme").put(overlay())
    for number in range(203):
        writer.put(overlay(text=f"Text {number}", author="canary" if number < 3 else "on-call"))
    assert [change.revision for change in writer.history()] == list(range(4, 204))
    assert "canary" not in everything_in(any_store)
    assert len(any_store.account_writer(account_id="acme").history()) == 1


def test_a_user_is_erased_alone(any_store):
    for user in ("canary", "u2"):
        any_store.user_writer(account_id="acme", user_id=user).put(overlay(user, user, author=user))
    any_store.user_writer(account_id="acme", user_id="canary").erase()
    assert "canary" not in everything_in(any_store)
    assert [each.text for each in any_store.overlays(account_id="acme")] == ["u2"]


@pytest.mark.parametrize("bad", [{"author": " "}, {"author": "canary\0"}, {"reason": "a canary"}, {"reason": ""}])
def test_a_deactivation_with_a_bad_author_or_reason_changes_nothing(bad):
    writer = MemorySteeringStore().global_writer()
    writer.put(overlay())
    with pytest.raises(ConfigurationError, match=next(iter(bad))) as caught:
        writer.deactivate("rule", **bad)
    assert "canary" not in told(caught.value)
    assert writer.states()[0].active


class TestListingAnAccount:
    @pytest.fixture
    def expected(self, any_store, clock):
        """Fills the store, and gives the texts that are active for the account."""
        texts = []
        any_store.global_writer().put(overlay())
        for account in ("acme", "acme2", "Acme"):
            writers = [any_store.account_writer(account_id=account)]
            writers += [any_store.user_writer(account_id=account, user_id=name) for name in ("a", "B", "é")]
            writers += [any_store.writer(account_id=account, thread_id=name) for name in ("a", " a", "%'\"", "😀")]
            for number, writer in enumerate(writers):
                writer.put(overlay("expired", expires_at=clock.after(seconds=1)))
                for name in ("b", "withdrawn", "a"):
                    writer.put(overlay(name, f"{account} {number} {name}"))
                writer.deactivate("withdrawn")
                texts += [f"acme {number} {name}" for name in "ba" if account == "acme"]
        clock.advance(seconds=1)
        return texts

    def test_pages_of_any_size_hold_each_active_overlay_once(self, any_store, expected):
        [whole] = pages(any_store, 1000)
        assert sorted(each.text for each in whole) == sorted(expected)
        assert [each.scope for each in whole] == ["account"] * 2 + ["user"] * 6 + ["thread"] * 8
        assert [each.overlay_id for each in whole] == ["b", "a"] * 8
        for limit in (1, 3, 8, 16):
            paged = list(pages(any_store, limit))
            assert paged == [whole[start : start + limit] for start in range(0, 16, limit)]
        assert list(pages(any_store, 5, "nobody")) == [[]]

    def test_withdrawing_what_was_listed_skips_nothing(self, any_store, expected):
        listed = []
        for page in pages(any_store, 3):
            for each in page:
                listed.append(each.text)
                writers_of(any_store, "acme", each.user_id or "-", each.thread_id or "-")[each.scope].deactivate(
                    each.overlay_id
                )
        assert sorted(listed) == sorted(expected)

    def test_bad_cursors_and_limits(self, any_store):
        for name in "ab":
            any_store.account_writer(account_id="globex").put(overlay(name))
        foreign = any_store.overlays(account_id="globex", limit=1).next_cursor
        forged = [b"[]", b'[["acme", "", ""], "canary"]', b'[["acme", 1, ""], 1]', b"\xff"]
        forged += [b'[["acme", "\\u0000", ""], 1]', b'[["acme", "", ""], %d]' % 2**63]
        for cursor in [foreign, "", "canary", "é", 3, *(urlsafe_b64encode(each).decode() for each in forged)]:
            with pytest.raises(ConfigurationError, match="next_cursor") as caught:
                any_store.overlays(account_id="acme", cursor=cursor)
            assert "canary" not in told(caught.value)
        for limit in (0, 1001, True, "5", None):
            with pytest.raises(ConfigurationError, match="limit"):
                any_store.overlays(account_id="acme", limit=limit)


async def test_async_twins(any_store):
    writer = any_store.account_writer(account_id="acme")
    for name in "abc":
        await writer.aput(overlay(name))
    await writer.adeactivate("a", author="billing", reason="resolved")
    first = await any_store.aoverlays(account_id="acme", limit=1)
    rest = await any_store.aoverlays(account_id="acme", cursor=first.next_cursor)
    assert first + rest == await writer.aoverlays()
    assert [each.overlay_id for each in first + rest] == ["b", "c"]
    assert [(each.author, each.reason) for each in await writer.ahistory()][-1] == ("billing", "resolved")
