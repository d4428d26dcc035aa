"""Hidden, filtered and deleted chunks, and the order of writes, have no influence on a caller's results."""

import random
from collections import Counter
from datetime import date

import pytest

from tests.knowledge.store.helpers import WordEmbedder, arguments, chunk
from tidegate.knowledge import CaseRef, Decay, SqliteKnowledgeStore

WORDS = ["refund", "refunds", "fee", "late", "card", "tax", "the", "Häuser", "Haus", "die", "退款政策", "car", "9"]
WORDS += ["policy", "polity", "police", "TM-400"]  # One typing error is near several of these.
QUERY_WORDS = [*WORDS, "refnud", "poliy", "policw", "Häusre", "TM400", "parental"]
TAGS = ["hr", "finance", "lead"]
CASE = CaseRef(workflow="claim", case_id="9")
DAYS = [date(2024, 1, 1), date(2025, 1, 1), date(2026, 1, 1)]


def random_chunk(rng, source_id=None):
    made = chunk(
        rng.choice("aAé_Z") + str(rng.randrange(12)),
        " ".join(rng.choices(WORDS, k=rng.randrange(7))),
        source_id=source_id or f"s{rng.randrange(9)}",
        uri=rng.choice([None, "https://example.com"]),
        permissions=rng.sample(["hr", "finance"], rng.choice([0, 0, 0, 1, 2])),
        any_permissions=rng.sample(TAGS, rng.choice([0, 0, 0, 1, 2])),
        metadata=rng.choice([{}, {"region": "eu"}, {"region": ["eu", "uk"], "year": 2025}, {"region": "us"}]),
        sensitivity=rng.choice(["public", "public", "internal", "restricted"]),
        trust=rng.choice(["retrieved", "authoritative"]),
        cases=rng.choice([[], [], [], [CASE]]),
        effective_from=rng.choice([None, *DAYS[:2]]),
        effective_to=rng.choice([None, None, *DAYS[1:]]),
    )
    label = rng.choice(["Handbook", "Handbook", "Parental leave", "Refund policy"])
    return made.model_copy(update={"citation": made.citation.model_copy(update={"label": label})})


def random_search(rng):
    return arguments(
        " ".join(rng.choices(QUERY_WORDS, k=rng.randint(1, 4))),
        permissions=rng.sample(TAGS, rng.randrange(4)),
        where=rng.choice([{}, {}, {}, {"region": "eu"}, {"region": ["uk", "us"]}, {"region": "eu", "year": "2025"}]),
        shared_accounts=rng.choice([[], ["elm"]]),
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


def may_see(each, account_id, request, principal, shared_accounts, **_):
    """The access rule and the filter, stated apart from the product's."""
    if account_id == principal.account_id:
        allowed = (
            each.permissions <= principal.permissions
            and (not each.any_permissions or each.any_permissions & principal.permissions)
            and each.sensitivity <= principal.clearance
            and set(each.cases) <= set(request.case_refs)
        )
    else:
        is_open = each.sensitivity == "public" and not (each.permissions or each.any_permissions or each.cases)
        allowed = is_open and account_id in shared_accounts
    policies = {
        "any_source": True,
        "authoritative_only": each.trust == "authoritative",
        "require_citations": each.citation.uri,
    }
    return (
        allowed
        and policies[request.source_policy]
        and (request.as_of is None or each.is_effective_on(request.as_of))
        and all(as_set(each.metadata.get(key, ())) & as_set(wanted) for key, wanted in request.where.items())
    )


def as_set(value):
    return set(map(str, value if isinstance(value, tuple) else [value]))


def in_a_fresh_store(accounts, call, embedder, floor):
    """The search in one account that holds just what the caller may see, with no filter and nothing shared."""
    visible = {
        # These ids sort as the real ones do, with the caller's own first among equals.
        f"{each.chunk_id} {number}": (each.model_copy(update={"account_id": account_id}), language)
        for number, (account_id, held) in enumerate(accounts.items())
        for each, language in held.values()
        if may_see(each, account_id, **call)
    }
    with SqliteKnowledgeStore(":memory:", embedder, min_similarity=floor) as fresh:
        for name, (each, language) in visible.items():
            moved = each.model_copy(update={"chunk_id": name, "account_id": None})
            fresh.upsert([moved], account_id="oak", language=language)
        page = fresh.search(
            **call | {"request": call["request"].model_copy(update={"where": {}}), "shared_accounts": []}
        )
    return outcome(page.model_copy(update={"chunks": [visible[each.chunk_id][0] for each in page.chunks]}))


def outcome(page):
    """All but the cursor, which is bound to the filter."""
    return page.chunks, page.scores, page.nexus.model_copy(update={"next_cursor": None})


@pytest.mark.parametrize(
    ("seed", "cache_bytes", "floor"),
    [(1, 2**28, None), (2, 2**28, None), (3, 20_000, None), (4, 0, None), (5, 2**28, 0.3)],
)
def test_results_order_and_scores_equal_those_of_a_fresh_sqlite_store_of_the_visible(
    open_store, seed, cache_bytes, floor
):
    rng, embedder = random.Random(seed), WordEmbedder() if seed % 2 else None
    stores = [open_store(embedder, cache_bytes=cache_bytes, min_similarity=floor) for _ in range(2)]
    accounts, found = {"oak": {}, "elm": {}}, Counter()
    for _ in range(70):
        random_write(rng, rng.choice(stores), accounts)
        for call in (random_search(rng), random_search(rng)):
            expected = in_a_fresh_store(accounts, call, embedder, floor)
            assert [outcome(store.search(**call)) for store in stores] == [expected, expected]
            found.update(each.account_id for each in expected[0])
    assert found["oak"] > 70
    assert found["elm"] > 5
