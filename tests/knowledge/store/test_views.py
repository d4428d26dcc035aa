"""Any-of permissions, filters and shared accounts, through a store's search."""

import asyncio
from datetime import date

import numpy as np
import pytest

from tests.knowledge.store.helpers import WordEmbedder, all_pages, arguments, chunk, ids, search
from tidegate import ConfigurationError
from tidegate.knowledge import CaseRef, KnowledgeMalformedError, KnowledgeOtherError
from tidegate.knowledge._store import views

CASE = CaseRef(workflow="claim", case_id="9")


@pytest.fixture(params=["lexical", "hybrid"])
def store(request, open_store):
    return open_store(WordEmbedder() if request.param == "hybrid" else None)


def test_a_caller_needs_one_of_any_permissions_and_all_of_permissions(store):
    either = {"any_permissions": {"hr", "managers"}}
    store.upsert([chunk("a", "pay", **either), chunk("b", "pay", permissions={"uk"}, **either)], account_id="oak")
    for held, expected in [("", ""), ("uk", ""), ("HR", ""), ("hr", "a"), ("managers", "a"), ("managers uk", "ab")]:
        assert ids(store, "pay", permissions=held.split()) == list(expected)
    assert search(store, "pay", permissions={"hr"}).chunks[0].any_permissions == {"hr", "managers"}


def test_tags_with_one_checksum_stay_apart(store):
    store.upsert([chunk("a", "pay", permissions={"plumless"})], account_id="oak")
    assert ids(store, "pay", permissions={"buckeroo"}) == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcd"),
        ({"product": "tent"}, "ab"),
        ({"product": "Tent"}, ""),
        ({"product": ["tent", "stove"]}, "abc"),
        ({"product": "tent", "region": ["uk", "us"]}, "a"),
        ({"region": "eu"}, "ab"),
        ({"year": 2024}, "ac"),
        ({"year": "2024"}, "ac"),
        ({"new": True}, "b"),
        ({"new": 1}, "c"),
        ({"day": date(2026, 1, 31)}, "c"),
        ({"product": []}, ""),
        ({"colour": "red"}, ""),
        ({"region": "tent"}, ""),
    ],
)
def test_where_needs_every_key_and_any_of_a_list(store, where, expected):
    chunks = [
        chunk("a", "care", metadata={"product": "tent", "region": ["eu", "uk"], "year": 2024.0}),
        chunk("b", "care", metadata={"product": "tent", "region": "eu", "new": True}),
        chunk("c", "care", metadata={"product": "stove", "year": "2024", "new": 1, "day": "2026-01-31"}),
        chunk("d", "care"),
        chunk("hidden", "care", metadata={"product": "tent"}, permissions={"hr"}),
    ]
    store.upsert(chunks, account_id="oak")
    assert ids(store, "care", where=where) == list(expected)


def test_where_filters_before_ranking_and_its_values_are_not_searched(store):
    better = [chunk(f"n{n}", "care care", metadata={"product": "stove"}) for n in range(300)]
    store.upsert([*better, chunk("a", "care for it well", metadata={"product": "tent"})], account_id="oak")
    (found,) = search(store, "care", where={"product": "tent"}, max_chunks=1).chunks
    assert found.metadata == {"product": "tent"}
    assert ids(store, "tent product", profile="fast") == []
    store.upsert([chunk("a", "care for it well", metadata={"product": "lamp"})], account_id="oak")
    assert (ids(store, "care", where={"product": "tent"}), ids(store, "care", where={"product": "lamp"})) == ([], ["a"])


def test_a_shared_account_shows_only_open_chunks_whatever_the_caller_holds(store):
    public = {"sensitivity": "public"}
    shared = [
        chunk("open", "refund", **public),
        chunk("internal", "refund"),
        chunk("tagged", "refund", permissions={"hr"}, **public),
        chunk("either", "refund", any_permissions={"hr"}, **public),
        chunk("case", "refund", cases=[CASE], **public),
        chunk("retired", "refund", effective_to=date(2020, 1, 1), **public),
    ]
    store.upsert(shared, account_id="help")
    store.upsert([chunk("other", "refund", **public)], account_id="elm")
    rights = {"permissions": {"hr"}, "clearance": "restricted", "case_refs": [CASE], "as_of": date(2026, 1, 1)}
    assert ids(store, "refund", **rights) == []
    assert ids(store, "refund", shared_accounts=["help", "nobody"], **rights) == ["open"]
    assert len(ids(store, "refund", account_id="help", shared_accounts=["help"], **rights)) == 5


@pytest.mark.parametrize("count", [2, 40, 600])
def test_equal_ids_in_two_accounts_are_two_chunks_with_the_callers_first(store, count):
    for account_id in ("oak", "help"):
        store.upsert([chunk(f"c{n:03}", "refund", sensitivity="public") for n in range(count)], account_id=account_id)
    call = arguments("refund", shared_accounts=["help"], max_chunks=3)
    page = store.search(**call)
    expected = [("c000", "oak"), ("c000", "help"), ("c001", "oak")]
    assert [(each.chunk_id, each.account_id) for each in page.chunks] == expected
    assert asyncio.run(store.asearch(**call)) == page


def test_a_cursor_belongs_to_its_filter_and_shared_accounts(store):
    store.upsert([chunk(name, "fee", sensitivity="public", metadata={"k": 1}) for name in "abc"], account_id="help")
    options = {"shared_accounts": ["help"], "where": {"k": 1}, "max_chunks": 2}
    first, second = all_pages(store, "fee", **options)
    assert [each.chunk_id for each in first.chunks + second.chunks] == ["a", "b", "c"]
    for change in ({"shared_accounts": []}, {"where": {"k": [1, 2]}}):
        with pytest.raises(KnowledgeMalformedError, match="cursor"):
            search(store, "fee", cursor=first.nexus.next_cursor, **options | change)


@pytest.mark.parametrize("accounts", ["help", [" "], [7], [f"a{n}" for n in range(33)]])
def test_shared_accounts_must_be_a_short_list_of_ids(store, accounts):
    with pytest.raises(ConfigurationError, match="shared_accounts"):
        search(store, "fee", shared_accounts=accounts)


def test_a_shared_account_may_lack_vectors_but_not_have_another_embedders(open_store):
    store = open_store(WordEmbedder())
    store.upsert([chunk("own", "car")], account_id="oak")
    open_store().upsert([chunk("plain", "automobile", sensitivity="public")], account_id="help")
    open_store(WordEmbedder("second")).upsert([chunk("other", "car", sensitivity="public")], account_id="wiki")
    assert sorted(ids(store, "automobile", shared_accounts=["help"])) == ["own", "plain"]
    with pytest.raises(KnowledgeOtherError, match=r"different embedder. Call reindex\('wiki'\)"):
        search(store, "car", shared_accounts=["wiki"])
    store.reindex("wiki")
    assert sorted(ids(store, "automobile", shared_accounts=["wiki"])) == ["other", "own"]


def test_that_a_caller_sees_nothing_of_an_account_is_worked_out_once_for_each_write(store, monkeypatch):
    store.upsert([chunk("own", "fee", metadata={"k": 1})], account_id="oak")
    store.upsert([chunk("faq", "fee", metadata={"k": 2}, sensitivity="public")], account_id="help")
    options = {"where": {"k": 2}, "shared_accounts": ["help"]}
    assert ids(store, "fee", **options) == ["faq"]
    with monkeypatch.context() as patch:
        patch.delattr(views, "_visible_mask")
        assert ids(store, "fee", **options) == ["faq"]
    store.upsert([chunk("own", "fee", metadata={"k": 2})], account_id="oak")
    assert ids(store, "fee", **options) == ["faq", "own"]


def test_with_a_floor_nonsense_finds_nothing_and_words_still_match(open_store):
    embedder = WordEmbedder(dimensions=512)
    store = open_store(embedder, min_similarity=np.float32(0.6))
    store.upsert([chunk("car", "car"), chunk("fee", "one fee among many other long words")], account_id="oak")
    assert len(ids(open_store(embedder), "zzqx")) == 2
    assert [ids(store, query) for query in ("zzqx", "automobile", "fee")] == [[], ["car"], ["fee"]]
    for floor in (1.5, True, "0.3", float("nan")):
        with pytest.raises(ConfigurationError, match="min_similarity"):
            open_store(embedder, min_similarity=floor)
