"""Listing a store's sources, and explaining why one is hidden."""

import asyncio
import random
from datetime import date

import pytest

from tests.knowledge.store.helpers import chunk
from tests.knowledge.store.test_search_isolation import random_chunk, random_search
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import CaseRef, KnowledgeUnauthorizedError, StoredSource

OAK = Principal(account_id="oak", permissions={"HR", "uk"})


def test_a_source_is_summed_up_over_its_chunks(store):
    old = {"source_version": "1", "effective_from": date(2020, 1, 1), "effective_to": date(2020, 12, 31)}
    new = {"source_version": "2", "effective_from": date(2021, 1, 1), "sensitivity": "restricted"}
    chunks = [
        chunk("b", "text", source_id="pay", any_permissions={"hr", "lead"}, **new),
        chunk("a", "text", source_id="pay", uri="kb:pay", permissions={"uk"}, **old),
    ]
    store.upsert(chunks, account_id="oak")
    store.upsert([chunk("other", "text")], account_id="elm")
    expected = StoredSource(
        source_id="pay",
        label="Handbook",
        uri="kb:pay",
        chunks=2,
        versions=["1", "2"],
        permissions={"uk"},
        any_permissions={"hr", "lead"},
        sensitivity="restricted",
        effective_from=date(2020, 1, 1),
    )
    assert store.sources("oak") == asyncio.run(store.asources("oak")) == [expected]
    assert store.sources("nobody") == store.sources("oak", part="wiki") == []


@pytest.mark.parametrize("limit", [1, 4, 6, 7])
def test_pages_give_each_source_once_in_code_point_order(store, limit):
    names = ["Z", "_", "a", "a%", "b", "é"]
    store.upsert([chunk(f"{n}{name}", "text", source_id=name) for name in names for n in range(90)], account_id="oak")
    pages = [store.sources("oak", limit=limit)]
    while pages[-1].next_cursor:
        pages.append(store.sources("oak", limit=limit, cursor=pages[-1].next_cursor))
    assert [(source.source_id, source.chunks) for page in pages for source in page] == [(name, 90) for name in names]
    assert len(pages) == -(-len(names) // limit)


@pytest.mark.parametrize("option", [{"limit": 0}, {"limit": 10_001}, {"limit": "5"}, {"cursor": 5}, {"part": ""}])
def test_a_bad_listing_option_is_named(store, option):
    with pytest.raises(ConfigurationError, match=next(iter(option))):
        store.sources("oak", **option)


@pytest.mark.parametrize(
    ("fields", "options", "condition", "detail"),
    [
        ({"permissions": {"uk", "legal"}}, {}, "permissions", "The caller lacks 'legal'."),
        ({"permissions": {"hr"}}, {}, "permissions", "The caller's 'HR' differs from 'hr' only in case."),
        ({"any_permissions": {"hr", "lead"}}, {}, "any_permissions", "none of 'hr', 'lead'. The caller's 'HR' differs"),
        ({"sensitivity": "restricted"}, {}, "sensitivity", "is restricted, and the caller's clearance is internal"),
        ({"cases": [CaseRef(workflow="claim", case_id="9")]}, {}, "cases", "'claim:9'"),
        ({"effective_to": date(2020, 1, 1)}, {}, "dates", "in effect to 2020-01-01, not on"),
        ({"effective_from": date(2020, 1, 1)}, {"as_of": "2019-12-31"}, "dates", "from 2020-01-01, not on 2019-12-31"),
        ({}, {"source_policy": "authoritative_only"}, "source_policy", "its trust is retrieved"),
        ({}, {"source_policy": "require_citations"}, "source_policy", "no uri or locator"),
        ({}, {"source_policy": "no_retrieval"}, "source_policy", "nothing is searched"),
        ({"metadata": {"product": "secret"}}, {"where": {"product": "tent"}}, "where", "another value for 'product'."),
        ({}, {"where": {"product": "tent"}}, "where", "no key 'product'"),
        ({"metadata": {"Product": "tent"}}, {"where": {"product": "tent"}}, "where", "'Product' differs only in case"),
        ({"metadata": {"sold": "TRUE"}}, {"where": {"sold": True}}, "where", "'sold', which differs only in case"),
    ],
)
def test_each_condition_is_named(store, fields, options, condition, detail):
    store.upsert([chunk("pay", "secret", **fields)], account_id="oak")
    explanation = store.explain("pay", principal=OAK, **options)
    assert [(reason.condition, reason.chunks) for reason in explanation.reasons] == [(condition, 1)]
    assert not explanation.visible
    assert detail in str(explanation)
    assert "secret" not in explanation.model_dump_json()
    assert asyncio.run(store.aexplain("pay", principal=OAK, **options)) == explanation


def test_a_partly_visible_source_has_every_reason_with_the_commonest_first(store):
    fields = [{}, {"sensitivity": "restricted"}, {"sensitivity": "restricted", "permissions": {"legal"}}]
    store.upsert([chunk(f"c{n}", "text", source_id="pay", **each) for n, each in enumerate(fields)], account_id="oak")
    explanation = store.explain("pay", principal=OAK)
    assert (explanation.visible, explanation.visible_chunks, explanation.chunks) == (True, 1, 3)
    assert [(each.condition, each.chunks) for each in explanation.reasons] == [("sensitivity", 2), ("permissions", 1)]


def test_another_accounts_source_is_not_stored_unless_that_account_is_shared(store):
    store.upsert([chunk("faq", "text", sensitivity="public", permissions={"uk"})], account_id="help")
    assert [reason.condition for reason in store.explain("faq", principal=OAK).reasons] == ["not_stored"]
    assert "'help' is a shared account" in str(store.explain("faq", principal=OAK, shared_accounts=["help"]))


def test_each_reason_in_a_shared_account_says_what_to_change(store):
    fields = {"permissions": {"uk"}, "any_permissions": {"HR"}, "cases": [CaseRef(workflow="claim", case_id="9")]}
    store.upsert([chunk("faq", "text", **fields)], account_id="help")
    reasons = store.explain("faq", principal=OAK, shared_accounts=["help"]).reasons
    endings = {"any_permissions": "'HR'.", "cases": "a case.", "permissions": "'uk'.", "sensitivity": "is internal."}
    assert [reason.condition for reason in reasons] == list(endings)
    assert all(reason.detail.endswith(endings[reason.condition]) for reason in reasons)


def test_bad_arguments_are_named(store):
    with pytest.raises(KnowledgeUnauthorizedError, match="principal="):
        store.explain("pay", principal=None)
    for option in ({"as_of": "soon"}, {"case_refs": ["9"]}, {"source_policy": "all"}, {"where": {"k": None}}):
        with pytest.raises(ConfigurationError, match=next(iter(option))):
            store.explain("pay", principal=OAK, **option)
    with pytest.raises(ConfigurationError, match=r"^where= is refused: .* not blank\.$"):
        store.explain("pay", principal=OAK, where={" ": "eu"})


def test_explanations_agree_with_searches(store):
    rng, seen = random.Random(5), 0
    for account_id in ("oak", "elm"):
        chunks = [random_chunk(rng).model_copy(update={"text": "refund"}) for _ in range(60)]
        store.upsert(chunks, account_id=account_id)
    for _ in range(30):
        call = random_search(rng)
        request = call["request"].model_copy(update={"query": "refund", "max_chunks": 200})
        found = store.search(**call | {"request": request}).chunks
        settings = {name: getattr(request, name) for name in ("as_of", "case_refs", "source_policy", "where")}
        for source_id in ("s0", "s1", "s2"):
            explanation = store.explain(
                source_id, principal=call["principal"], shared_accounts=call["shared_accounts"], **settings
            )
            assert explanation.visible_chunks == sum(each.source_id == source_id for each in found)
            assert bool(explanation.reasons) == (explanation.visible_chunks < explanation.chunks)
            seen += explanation.visible_chunks
    assert seen > 30
