"""Format 2 beside format 1, and what is pushed down: any_permissions, `where` and shared accounts."""

import json
import random
import subprocess
import sys

import pytest
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore

from langchain_tidegate import KnowledgeRetriever, VectorStoreProvider
from tests.adapters.knowledge.conftest import chroma
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.adapters.knowledge.vector_helpers import add_directly, sample, texts
from tests.knowledge.helpers import OAK, TAGS, chunk, ids, may_see, random_caller, random_chunk, request
from tidegate import ConfigurationError, Principal

TICKET = [{"workflow": "ticket", "case_id": "7"}]
GROUPS = [*TAGS, *(f"group-{n}" for n in range(7))]
KEYS = ["product", "permissions", "tidegate_format", "a.b", "$or", "{0}", "größe", "_id", "k" * 60, "any"]
VALUES = [7, "7", 7.0, 7.5, True, "true", "", "none", "several", "size:2", "a\0b", "o'neil %"]
AS_TEXT = ["7", "7", "7", "7.5", "true", "true", *VALUES[6:]]

RELEASED_WORKER = """
import json, sys
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_tidegate import VectorStoreProvider
from tidegate import Principal
from tidegate.knowledge import KnowledgeChunk, KnowledgeRequest

assert "any_permissions" not in KnowledgeChunk.model_fields
given = json.load(sys.stdin)
store = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
store.add_texts([text for text, _ in given["documents"]], [metadata for _, metadata in given["documents"]])
provider = VectorStoreProvider(store, defaults={"permissions": [], "sensitivity": "public"})
caller = Principal(account_id="oak", permissions=["hr", "staff"])
asked = KnowledgeRequest(account_id="oak", query="rates", case_refs=[{"workflow": "ticket", "case_id": "7"}])
found = [chunk.text for chunk in provider.retrieve(asked, principal=caller)]
store.store.clear()
for fields in given["chunks"]:
    provider.upsert([KnowledgeChunk(**fields)], account_id=fields["account_id"])
json.dump({"found": found, "stored": list(store.store.values())}, sys.stdout)
"""


def run_release(released, documents=(), chunks=()):
    """What the release finds among `documents`, and its warnings; and the documents that it stores for `chunks`."""
    given = {"documents": documents, "chunks": [each.model_dump(mode="json") for each in chunks]}
    command = [sys.executable, "-c", RELEASED_WORKER]
    done = subprocess.run(command, env=released, input=json.dumps(given), capture_output=True, text=True, check=True)
    reply = json.loads(done.stdout)
    stored = [Document(each["text"], id=each["id"], metadata=each["metadata"]) for each in reply["stored"]]
    return reply["found"], done.stderr, stored


def add(vector_store, documents):
    for start in range(0, len(documents), 300):
        some = documents[start : start + 300]
        vector_store.add_documents(some, ids=[each.id for each in some])


def upsert(provider, chunks):
    for account_id in sorted({each.account_id for each in chunks}):
        provider.upsert([each for each in chunks if each.account_id == account_id], account_id=account_id)


@pytest.fixture
def cloud(request):
    with chroma(request) as opened:
        yield opened


# Formats


def test_the_release_withholds_format_2(released):
    written = InMemoryVectorStore(WordEmbeddings())
    VectorStoreProvider(written).upsert([chunk("a", any_permissions=["board"]), chunk("b")], account_id="oak")
    documents = [*written.similarity_search("rates"), sample(1), sample(2)]
    found, warnings, _ = run_release(released, [(each.page_content, each.metadata) for each in documents])
    assert found == ["pay rates"]
    assert "Withheld 3 of the chunks" in warnings
    assert "Upgrade tidegate" in warnings


def test_both_stored_formats_answer_side_by_side(vector_store):
    add(vector_store, [sample(1), sample(2)])
    provider, settings = VectorStoreProvider(vector_store), {"as_of": "2020-06-01", "case_refs": TICKET}

    def found(*tags, **fields):
        return texts(provider, Principal(account_id="oak", permissions=tags), **settings, **fields)

    assert found("staff", "hr") == ["bonus rates", "pay rates"]
    assert (found("staff", "managers"), found("staff"), found("hr")) == (["bonus rates"], [], ["pay rates"])
    for where in ({"year": "2020"}, {"region": "uk"}, {"region": ["eu", "us"], "cost centre": 7}):
        assert found("staff", "hr", where=where) == ["bonus rates"]
    assert [each.source_id for each in provider.sources("oak", part="wiki")] == ["bonus"]
    provider.delete_source("pay", account_id="oak")
    provider.replace_source("bonus", [chunk("new", source_id="bonus")], account_id="oak")
    assert found("staff", "hr") == ["rates new"]


@pytest.mark.parametrize("lost", ["any_permissions", "tidegate_metadata"])
def test_a_chunk_that_has_lost_a_key_is_withheld(lost, caplog):
    vector_store = InMemoryVectorStore(WordEmbeddings())
    provider = VectorStoreProvider(vector_store)
    provider.upsert([chunk("a")], account_id="oak")
    for entry in vector_store.store.values():
        del entry["metadata"][lost]
    assert texts(provider) == []
    assert f"{lost} is missing" in caplog.text


def test_old_keys_that_a_store_keeps_have_no_effect(vector_store):
    provider = VectorStoreProvider(vector_store)
    before = chunk("a", any_permissions=["x", "y"], metadata={"region": ["eu", "uk"], "product": "tent"})
    after = chunk("a", metadata={"region": "us"})
    for each in (before, after):
        provider.upsert([each], account_id="oak")
    assert provider.retrieve(request(where={"region": "us"}), principal=OAK) == [after]
    assert texts(provider, where={"region": "eu"}) == texts(provider, where={"product": "tent"}) == []


def test_the_release_can_overwrite_format_2_in_a_store_that_merges(cloud, released):
    provider = VectorStoreProvider(cloud)
    provider.upsert([chunk("a", "old", sensitivity="restricted", metadata={"product": "tent"})], account_id="oak")
    add(cloud, run_release(released, chunks=[chunk("a", "new")])[2])
    assert provider.retrieve(request(), principal=OAK) == [chunk("a", "new")]


# The push-down


def test_any_caller_with_any_filter_gets_exactly_what_they_may_see(vector_store, released):
    rng = random.Random(14)

    def picks(count):
        """Keys, each with the positions of its values."""
        return {key: rng.sample(range(len(VALUES)), rng.choice([0, 1, 1, 2, 5, 11])) for key in rng.sample(KEYS, count)}

    def values(picked):
        return {key: VALUES[at[0]] if len(at) == 1 else [VALUES[n] for n in at] for key, at in picked.items()}

    def plain(name):
        drawn = random_chunk(rng, name, accounts=("oak", "oak", "oak", "elm", "help"))
        opened = {"permissions": frozenset(), "sensitivity": "public", "cases": ()} if rng.random() < 0.4 else {}
        return drawn.model_validate({**dict(drawn), **opened, "any_permissions": (), "metadata": {}})

    old = [plain(f"old-{n}") for n in range(30)]
    held = {each: {} for each in old}
    for n in range(90):
        picked, groups = picks(rng.choice([0, 3, 6, 10])), rng.sample(GROUPS, rng.choice([0, 0, 0, 1, 2, 3, 5, 10]))
        drawn = plain(str(n))
        held[drawn.model_validate({**dict(drawn), "any_permissions": groups, "metadata": values(picked)})] = picked
    provider = VectorStoreProvider(vector_store)
    add(vector_store, run_release(released, chunks=old)[2])
    upsert(provider, list(held)[len(old) :])

    def is_visible(each, asked, principal, shared):
        if each.account_id in shared:
            asked, principal = asked.model_copy(update={"case_refs": ()}), Principal(account_id=each.account_id)
            principal = principal.model_copy(update={"clearance": "public"})
        return may_see(each, asked, principal)

    def matches(picked, wanted):
        return all({AS_TEXT[n] for n in picked.get(key, ())} & {AS_TEXT[n] for n in at} for key, at in wanted.items())

    filtered = 0
    for _ in range(50):
        (asked, principal), shared = random_caller(rng), rng.choice([[], ["help"], ["elm", "help"]])
        principal = Principal(**{**dict(principal), "permissions": rng.sample(GROUPS, rng.choice([0, 1, 2, 6, 12]))})
        wanted = picks(rng.choice([0, 1, 1, 2]))
        asked = request(**{**dict(asked), "where": values(wanted), "max_chunks": rng.choice([3, 200])})
        expected = {c for c in held if is_visible(c, asked, principal, shared) and matches(held[c], wanted)}
        found = provider.search(asked, principal=principal, shared_accounts=shared).chunks
        assert set(found) <= expected
        assert len(found) == min(len(expected), asked.max_chunks)
        filtered += bool(wanted and expected)
    assert filtered >= 10


@pytest.mark.parametrize(
    ("hidden", "visible", "settings"),
    [
        ({"any_permissions": ["board"]}, {"any_permissions": ["hr"]}, {"as_of": "2025-01-01"}),
        ({"any_permissions": ["board", "legal"]}, {"any_permissions": ["board", "hr"]}, {}),
        ({"metadata": {"year": 2024}}, {"metadata": {"year": 2025}}, {"where": {"year": ["2025", 2026]}}),
        ({"metadata": {"other": 2025}}, {"metadata": {"year": 2025.0}}, {"where": {"year": 2025}}),
        ({"account_id": "help"}, {"account_id": "help", "sensitivity": "public"}, {}),
        ({"account_id": "help", "sensitivity": "public", "permissions": ["hr"]}, {}, {}),
        ({"account_id": "help", "sensitivity": "public", "cases": TICKET}, {}, {"case_refs": TICKET}),
    ],
    ids=["group", "groups", "value", "key", "shared-level", "shared-tag", "shared-case"],
)
def test_the_store_itself_applies_each_new_condition(vector_store, hidden, visible, settings):
    provider = VectorStoreProvider(vector_store, max_candidates=1)
    chunks = [chunk("near", "rates", **hidden), chunk("far", "rates and other words", **visible)]
    upsert(provider, chunks)
    shared = {each.account_id for each in chunks}
    assert texts(provider, Principal(account_id="oak", permissions=["hr"]), shared, **settings) == [chunks[1].text]


def test_shared_accounts_have_one_ranking_and_ids_of_their_own(vector_store):
    provider = VectorStoreProvider(vector_store)
    shared = {"account_id": "help", "sensitivity": "public"}
    upsert(provider, [chunk("1", "rates of pay"), chunk("1", "rates", **shared), chunk("2", "rates a b c d", **shared)])
    found = KnowledgeRetriever(provider=provider, principal=OAK, shared_accounts=["help"]).invoke("rates")
    assert [each.page_content for each in found] == ["rates", "rates of pay", "rates a b c d"]
    assert texts(provider) == ["rates of pay"]


async def test_a_dialect_function_refuses_shared_accounts_and_obeys_where():
    provider = VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()), dialect=lambda request, principal: {})
    upsert(provider, [chunk(name, metadata={"product": name}) for name in ("tent", "stove")])
    assert texts(provider, shared_accounts=["oak"], where={"product": "tent"}) == ["rates tent"]
    with pytest.raises(ConfigurationError, match="cannot serve shared_accounts"):
        await provider.asearch(request(), principal=OAK, shared_accounts=["help"])


def test_the_owners_documents_are_filtered_by_their_own_keys_and_show_no_others(vector_store):
    oak = {"account_id": "oak", "permissions": "[]", "sensitivity": "internal", "note": "private"}
    add_directly(vector_store, number={**oak, "year": 2025}, text={**oak, "year": "2025"}, other={**oak, "year": 1})
    add_directly(vector_store, none=oak, groups={**oak, "year": 2025, "any_permissions": "hr, managers"})
    provider = VectorStoreProvider(vector_store)
    found = provider.retrieve(request(where={"year": 2025}), principal=OAK)
    assert {each.text: each.metadata for each in found} == {"number": {"year": 2025}, "text": {"year": "2025"}}
    assert [each.metadata for each in provider.retrieve(request(), principal=OAK)] == [{}] * 4


def test_a_filter_too_large_to_push_down_still_narrows(vector_store):
    provider = VectorStoreProvider(vector_store)
    upsert(provider, [chunk(str(n), any_permissions=[f"t{n}"], metadata={"n": n}) for n in (5, 39_999, 50_000)])
    caller = Principal(account_id="oak", permissions=[f"t{n}" for n in (*range(3_000), 50_000)])
    assert texts(provider, caller, where={"n": list(range(40_000))}) == ["rates 5"]


# Chroma Cloud


def crowd(count, **fields):
    """Chunks that all outrank `FAR` and differ from each other."""
    return [chunk(f"n{n}", f"rates rates rates a{n % 37} b{n % 41}", **fields) for n in range(count)]


FAR = "rates and many other words that are far away"


@pytest.mark.parametrize(
    "hidden",
    [
        {"permissions": ["a", "b", "z"]},
        {"any_permissions": ["w", "x", "y", "z"]},
        {"cases": [{"workflow": "ticket", "case_id": "8"}]},
        {"effective_from": "2030-01-01"},
        {"metadata": {"product": "tent", "region": ["us", "ca"]}},
    ],
    ids=lambda hidden: next(iter(hidden)),
)
def test_a_condition_that_did_not_fit_is_brought_in_when_it_matters(cloud, hidden):
    usual = {"trust": "authoritative", "metadata": {"product": "tent", "region": "eu"}}
    provider = VectorStoreProvider(cloud, max_candidates=16)
    upsert(provider, [*crowd(40, **usual | hidden), chunk("far", FAR, **usual)])
    settings = {"as_of": "2025-01-01", "case_refs": TICKET, "source_policy": "authoritative_only", "max_chunks": 1}
    caller = Principal(account_id="oak", permissions=["a", "b", "c"])
    assert texts(provider, caller, ["help"], where=usual["metadata"], **settings) == [FAR]


def test_format_1_is_filtered_within_the_quota_too(cloud, released):
    add(cloud, run_release(released, chunks=[*crowd(40, effective_to="2020-01-01"), chunk("far", FAR)])[2])
    caller = Principal(account_id="oak", permissions=["a", "b", "c"])
    assert texts(VectorStoreProvider(cloud, max_candidates=16), caller, as_of="2025-01-01", max_chunks=1) == [FAR]


@pytest.mark.parametrize("shared", [[], ["help"]], ids=["alone", "shared"])
def test_a_search_reaches_past_300_results_in_pages(cloud, shared):
    provider = VectorStoreProvider(cloud)
    upsert(provider, [*crowd(650), chunk("n0", FAR, account_id="help", sensitivity="public")])
    found = provider.search(request(max_chunks=1_000), principal=OAK, shared_accounts=shared)
    assert (len(set(found.chunks)), found.hit_bound) == (650 + len(shared), False)
    assert (found.chunks[-1].text == FAR) == bool(shared)


def test_a_small_account_is_served_beside_a_large_one(cloud):
    provider = VectorStoreProvider(cloud)
    upsert(provider, [*crowd(400, account_id="elm"), chunk("far", FAR)])
    found = provider.search(request(as_of="2025-01-01"), principal=OAK)
    assert (ids(found.chunks), found.withheld, found.hit_bound) == (["far"], 0, False)


def test_the_owners_documents_cannot_be_paged_and_the_search_says_so(cloud, caplog):
    oak = {"account_id": "oak", "permissions": "hr", "sensitivity": "internal"}
    add(cloud, [Document(each.text, id=each.chunk_id, metadata=oak) for each in crowd(320)])
    VectorStoreProvider(cloud).upsert([chunk("far", FAR)], account_id="oak")
    found = VectorStoreProvider(cloud).search(request(), principal=OAK)
    assert (found.chunks, found.hit_bound) == ([], True)
    assert "stopped at 300 candidates" in caplog.text
    cloud._chroma_collection = cloud._collection.collection  # A server of one's own has no quota.
    assert texts(VectorStoreProvider(cloud, max_candidates=2_000)) == [FAR]
