import gc
import random
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, search
from tidegate.knowledge import Citation, SqliteKnowledgeStore
from tidegate.knowledge._store.cache import Cache

OAK, ELM = ("oak", 1), ("elm", 1)


def test_the_cache_drops_the_least_recently_used_and_refuses_what_cannot_fit():
    cache = Cache(35_000)
    for key in "abc":
        cache.put(OAK, key, key, 10_000)
    cache.get(OAK, "a")
    cache.put(ELM, "d", "d", 10_000)
    cache.put(ELM, "huge", "huge", 35_000)
    assert [cache.get(OAK, key) for key in "abc"] == ["a", None, "c"]
    cache.forget("oak")
    assert [cache.get(OAK, "a"), cache.get(ELM, "d"), cache.get(ELM, "huge")] == [None, "d", None]


def test_many_callers_and_queries_keep_memory_near_cache_bytes():
    with SqliteKnowledgeStore(":memory:", cache_bytes=500_000) as store:
        chunks = (chunk(f"c{n}", f"refund w{n} w{n % 7}", permissions=[f"t{n % 300}"][: n % 2]) for n in range(3000))
        store.upsert(chunks, account_id="oak")
        ids(store, "refund")
        tracemalloc.start()
        try:
            for number in range(150):
                assert ids(store, f"w{2 * number} w{number % 7}", permissions={f"t{2 * number + 1}"})
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 750_000


@pytest.mark.parametrize("field", ["permissions", "any_permissions"])
@pytest.mark.parametrize("cache_bytes", [100_000, 2_000_000])
def test_a_tag_on_every_chunk_keeps_memory_near_cache_bytes(field, cache_bytes):
    with SqliteKnowledgeStore(":memory:", cache_bytes=cache_bytes) as store:
        store.upsert((chunk(f"c{n}", "refund", **{field: {f"t{n}"}}) for n in range(5_000)), account_id="oak")
        ids(store, "refund", permissions={"t0"})
        tracemalloc.start()
        try:
            for number in range(100):
                assert ids(store, "refund", permissions={f"t{number}"}) == [f"c{number}"]
            gc.collect()
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 1.5 * cache_bytes


def test_long_citations_count_towards_cache_bytes():
    with SqliteKnowledgeStore(":memory:", cache_bytes=500_000) as store:
        citations = [Citation(source_id="s", label=f"{n:>4000}", uri=f"{n:>4000}") for n in range(300)]
        chunks = (chunk(f"c{n}", "refund").model_copy(update={"citation": each}) for n, each in enumerate(citations))
        store.upsert(chunks, account_id="oak")
        ids(store, "refund")
        tracemalloc.start()
        try:
            assert len(ids(store, "refund", max_chunks=300)) == 300
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert held < 750_000


@pytest.mark.parametrize("removal", ["erase", "delete", "elsewhere"])
def test_removed_chunks_leave_a_cache_that_has_been_full(open_store, removal):
    store = open_store(cache_bytes=100_000)
    store.upsert([chunk(f"c{n}", f"refund w{n}") for n in range(200)], account_id="oak")
    for number in range(200):
        cached = weakref.ref(search(store, f"w{number}", max_chunks=1).chunks[0])
    assert cached() is not None
    if removal == "delete":
        store.delete_source("c199", account_id="oak")
    elif removal == "erase":
        store.erase_account("oak")
    else:
        open_store().erase_account("oak")
        assert ids(store, "refund", account_id="elm", shared_accounts=["oak"]) == []
    gc.collect()
    assert cached() is None


@pytest.mark.parametrize(("cache_bytes", "warnings"), [(0, 0), (20_000, 1), (400_000, 0)])
def test_a_cache_that_cannot_hold_one_search_says_so_once(caplog, cache_bytes, warnings):
    with SqliteKnowledgeStore(":memory:", cache_bytes=cache_bytes) as store:
        store.upsert([chunk(f"c{n}", f"refund w{n}") for n in range(1_000)], account_id="oak")
        for number in range(300):  # Enough to fill the largest, which is ordinary.
            assert ids(store, f"w{number}")[0] == f"c{number}"
    assert sum("cache_bytes" in message for message in caplog.messages) == warnings


@pytest.mark.parametrize(("accounts", "rounds", "warnings"), [(2, 10, 0), (8, 1, 0), (8, 10, 1)])
def test_a_cache_in_which_accounts_keep_evicting_one_another_says_so_once(caplog, accounts, rounds, warnings):
    with SqliteKnowledgeStore(":memory:", WordEmbedder(dimensions=256), cache_bytes=1_000_000) as store:
        for account in range(accounts):
            store.upsert([chunk(f"c{n}", f"refund w{n}") for n in range(200)], account_id=f"a{account}")
        for account in list(range(accounts)) * rounds:
            assert ids(store, "w7", account_id=f"a{account}")[0] == "c7"
    assert ["evicted" in message for message in caplog.messages if "cache_bytes" in message] == [True] * warnings


def test_threads_that_replace_evict_and_forget_leave_the_cache_consistent():
    cache = Cache(20_000)

    def work(seed):
        rng = random.Random(seed)
        for _ in range(2_000):
            owner, key = (rng.choice("ab"), rng.randrange(3)), rng.randrange(4)
            cache.put(owner, key, (owner, key), rng.randrange(19_000))
            assert cache.get(owner, key) in (None, (owner, key))
            if rng.random() < 0.1:
                cache.forget(owner[0], unless={0})

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    for account_id in "ab":
        cache.forget(account_id)
        assert not any(cache.get((account_id, number), key) for number in range(3) for key in range(4))
