"""Hidden and deleted chunks, and the order of writes, have no influence on a caller's results."""

import random
from datetime import date

import pytest

from tests.knowledge.store.helpers import WordEmbedder, arguments, chunk
from tidegate.knowledge import CaseRef, Decay, SqliteKnowledgeStore
from tidegate.knowledge._access import Access, Viewer, is_visible

WORDS = ["refund", "refunds", "fee", "late", "card", "tax", "the", "Häuser", "Haus", "die", "退款政策", "car", "9"]
CASE = CaseRef(workflow="claim", case_id="9")
DAYS = [date(2024, 1, 1), date(2025, 1, 1), date(2026, 1, 1)]


def random_chunk(rng, source_id=None):
    return chunk(
        rng.choice("aAé_Z") + str(rng.randrange(12)),
        " ".join(rng.choices(WORDS, k=rng.randrange(7))),
        source_id=source_id or f"s{rng.randrange(9)}",
        uri=rng.choice([None, "https://example.com"]),
        permissions=rng.sample(["hr", "finance"], rng.choice([0, 0, 0, 1, 2])),
        sensitivity=rng.choice(["public", "internal", "internal", "restricted"]),
        trust=rng.choice(["retrieved", "authoritative"]),
        cases=rng.choice([[], [], [], [CASE]]),
        effective_from=rng.choice([None, *DAYS[:2]]),
        effective_to=rng.choice([None, None, *DAYS[1:]]),
    )


def random_search(rng):
    return arguments(
        " ".join(rng.choices(WORDS, k=rng.randint(1, 4))),
        permissions=rng.sample(["hr", "finance"], rng.randrange(3)),
        clearance=rng.choice(["internal", "restricted"]),
        source_policy=rng.choice(["any_source"] * 4 + ["authoritative_only", "require_citations"]),
        case_refs=rng.choice([[], [CASE]]),
        as_of=rng.choice([None, *DAYS]),
        max_chunks=rng.choice([1, 4, 50]),
        profile=rng.choice(["fast", "balanced"]),
        decay=rng.choice([None, None, Decay(half_life_days=200)]),
    )


def random_write(rng, store, accounts):
    """Change the store, and `accounts` to match: it maps each account's ids to a chunk and its language."""
    account_id, source_id, language = (
        rng.choice(["oak", "oak", "elm"]),
        f"s{rng.randrange(9)}",
        rng.choice(["en", "de"]),
    )
    kind = rng.choices(["upsert", "replace", "delete", "reindex", "erase"], [60, 20, 15, 3, 2])[0]
    chunks = [random_chunk(rng, source_id if kind == "replace" else None) for _ in range(rng.choice([1, 1, 2, 12]))]
    held = accounts[account_id]
    if kind in ("replace", "delete", "erase"):
        for name in [name for name, (each, _) in held.items() if kind == "erase" or each.source_id == source_id]:
            del held[name]
    if kind in ("upsert", "replace"):
        held.update({each.chunk_id: (each, language) for each in chunks})
    {
        "upsert": lambda: store.upsert(iter(chunks), account_id=account_id, language=language),
        "replace": lambda: store.replace_source(source_id, chunks, account_id=account_id, language=language),
        "delete": lambda: store.delete_source(source_id, account_id=account_id),
        "reindex": lambda: store.reindex(account_id),
        "erase": lambda: store.erase_account(account_id),
    }[kind]()


def in_a_fresh_store(held, call, embedder):
    viewer = Viewer.of(call["request"], call["principal"])
    visible = [(each, language) for each, language in held.values() if is_visible(Access.of(each, "oak"), viewer)]
    with SqliteKnowledgeStore(":memory:", embedder) as fresh:
        for language in ("de", "en"):
            fresh.upsert([each for each, its in visible if its == language], account_id="oak", language=language)
        return fresh.search(**call)


@pytest.mark.parametrize(("seed", "cache_bytes"), [(1, 2**28), (2, 2**28), (3, 20_000), (4, 0)])
def test_results_order_and_scores_equal_those_of_a_fresh_sqlite_store_of_the_visible(open_store, seed, cache_bytes):
    rng, embedder = random.Random(seed), WordEmbedder() if seed % 2 else None
    stores = [open_store(embedder, cache_bytes=cache_bytes) for _ in range(2)]
    accounts, found = {"oak": {}, "elm": {}}, 0
    for _ in range(70):
        random_write(rng, rng.choice(stores), accounts)
        call = random_search(rng)
        expected = in_a_fresh_store(accounts["oak"], call, embedder)
        assert [store.search(**call) for store in stores] == [expected, expected]
        found += len(expected.chunks)
    assert found > 70
