import random
from datetime import date, timedelta

import pytest

from tests.knowledge.store.helpers import WordEmbedder, all_pages, chunk, ids, search
from tidegate.knowledge import Decay, KnowledgeMalformedError


@pytest.mark.parametrize("decay", [None, Decay(half_life_days=50)])
@pytest.mark.parametrize("profile", ["fast", "balanced"])
def test_pages_of_any_size_join_up_to_the_whole_ranking(open_store, profile, decay):
    rng, store = random.Random(2), open_store(WordEmbedder(), decay=decay)
    days = [date(2026, 1, 1) - timedelta(rng.randrange(300)) for _ in range(260)]
    texts = [" ".join(["refund", *rng.choices(["fee", "tax", "late", "card"], k=rng.randrange(6))]) for _ in days]
    store.upsert([chunk(f"c{n}", texts[n], effective_from=day) for n, day in enumerate(days)], account_id="oak")
    options = {"profile": profile, "as_of": date(2026, 1, 1)}
    whole = search(store, "refund fee", max_chunks=1000, **options)
    pages = all_pages(store, "refund fee", max_chunks=37, **options)
    assert len(whole.chunks) == 260
    assert [found for page in pages for found in page.chunks] == whole.chunks
    assert [score for page in pages for score in page.scores] == whole.scores == sorted(whole.scores, reverse=True)
    assert pages[-1].nexus.next_cursor is None


@pytest.fixture
def cursor(store):
    store.upsert([chunk(name, "refund") for name in "abcd"], account_id="oak")
    return search(store, "refund", max_chunks=1).nexus.next_cursor


def test_a_cursor_works_in_another_process_and_with_another_page_size(open_store, cursor):
    assert ids(open_store(), "refund", cursor=cursor, max_chunks=2) == ["b", "c"]


def test_a_cursor_belongs_to_its_query_and_caller(store, cursor):
    for change in [
        {"query": "refunds"},
        {"account_id": "elm"},
        {"user_id": "someone"},
        {"permissions": {"hr"}},
        {"clearance": "restricted"},
        {"as_of": date(2026, 1, 1)},
        {"source_policy": "require_citations"},
        {"profile": "deep"},
        {"decay": Decay(threshold_days=1)},
    ]:
        with pytest.raises(KnowledgeMalformedError, match="Search again"):
            search(store, **{"query": "refund", "cursor": cursor} | change)


def test_a_damaged_cursor_is_refused(store, cursor):
    changed = [cursor[:at] + ("B" if cursor[at] == "A" else "A") + cursor[at + 1 :] for at in range(len(cursor))]
    for damaged in [*changed, "", cursor[:-1], cursor + "A", cursor + "\n", "é" * 24, 7, cursor.encode()]:
        with pytest.raises(KnowledgeMalformedError, match="cursor"):
            search(store, "refund", cursor=damaged)


def test_a_cursor_does_not_outlast_a_revocation(store, cursor):
    store.upsert([chunk(name, "refund", permissions={"hr"}) for name in "bcd"], account_id="oak")
    page = search(store, "refund", cursor=cursor)
    assert (page.chunks, page.nexus.has_more) == ([], False)
