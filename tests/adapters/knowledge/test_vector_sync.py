"""`sync_documents` on vector stores."""

import random

import pytest
from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore

from langchain_tidegate import VectorStoreProvider
from langchain_tidegate.knowledge import async_documents, index_documents, sync_documents
from tests.adapters.knowledge.conftest import qdrant
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.adapters.knowledge.vector_helpers import add_directly, record_embedding, sample, texts
from tests.knowledge.helpers import OAK, chunk, request
from tidegate import Principal
from tidegate.knowledge import KnowledgeOtherError, KnowledgeUnavailableError, SyncResult

HR = Principal(account_id="oak", permissions=["hr"], clearance="restricted")
OPTIONS = {"account_id": "oak", "defaults": {"permissions": [], "sensitivity": "internal"}}


def source(name, *pieces, **metadata):
    return [Document(text, metadata={"source": name, **metadata}) for text in pieces]


def sync(target, *sources, **options):
    return sync_documents([document for each in sources for document in each], target, **OPTIONS | options)


def fail(*arguments, **options):
    raise ConnectionError


async def test_a_sync_adds_changes_restricts_and_removes_and_embeds_only_new_text(vector_store, monkeypatch):
    provider, same = VectorStoreProvider(vector_store), source("same", "s1", "nul\0", product="tent")
    sync(provider, source("same", "elm's"), account_id="elm")
    first = [same, source("edited", "e1", "e2", "e3"), source("closed", "c1"), source("gone", "g1"), source("b", "b1")]
    assert sync(provider, *first, keep_metadata=["product"]) == SyncResult(added=5)
    second = [*same, *source("edited", "e1", "e4"), *source("closed", "c1", any_permissions="hr, managers")]
    second += [*source("b", " "), *source("new", "n1")]
    embedded = record_embedding(vector_store, monkeypatch)
    expected = SyncResult(added=1, updated=2, unchanged=1, removed=2)
    assert sync(provider, second, keep_metadata=["product"], dry_run=True) == expected
    assert embedded == []
    assert await async_documents(second, vector_store, keep_metadata=["product"], **OPTIONS) == expected
    assert sync(provider, second, keep_metadata=["product"]) == SyncResult(unchanged=4)
    assert sorted(embedded) == ["e4", "n1"]
    assert texts(provider) == ["e1", "e4", "n1", "nul ", "s1"]
    assert texts(provider, HR, query="c1", max_chunks=1) == ["c1"]
    assert texts(provider, where={"product": "tent"}) == ["nul ", "s1"]
    assert texts(provider, Principal(account_id="elm")) == ["elm's"]


def test_a_sync_reaches_past_one_page_and_one_write(vector_store):
    provider, sources = VectorStoreProvider(vector_store), [source(f"s{n}", f"text {n}") for n in range(305)]
    assert sync(provider, *sources) == SyncResult(added=305)
    assert sync(provider, *sources, defaults={"permissions": "hr", "sensitivity": "public"}) == SyncResult(updated=305)
    assert texts(provider) == []
    assert sync(provider, sources[0], allow_mass_removal=True) == SyncResult(updated=1, removed=304)
    assert texts(provider, HR) == ["text 0"]


def test_parts_keep_apart_and_outlast_other_writes(vector_store, monkeypatch):
    provider = VectorStoreProvider(vector_store)
    sync(provider, source("a", "a1"))
    embedded = record_embedding(vector_store, monkeypatch)
    sync(provider, source("a", "a1"), source("b", "b1"), source("c", "c1"), part="wiki")
    assert embedded == ["b1", "c1"]
    sync(provider, source("d", "d1"), part="drive")
    index_documents(source("a", "a2"), provider, **OPTIONS)
    provider.replace_source("b", [chunk("b2", source_id="b")], account_id="oak")
    assert [(each.source_id, each.part) for each in provider.sources("oak")] == [
        *((name, "wiki") for name in "abc"),
        ("d", "drive"),
    ]
    assert sync(provider, source("a", "a2"), source("c", "c1"), part="wiki").removed == 1
    assert texts(provider) == ["a2", "c1", "d1"]


def test_restrictions_and_removals_land_while_the_embedder_is_down(vector_store, monkeypatch):
    provider = VectorStoreProvider(vector_store)
    sync(provider, source("a", "a1"), source("b", "b1", "b2"), source("c", "c1", "c2"), source("d", "d1"))
    wanted = [source("a", "a1", permissions="hr"), source("b", "b3", permissions="hr"), source("c", "c3")]
    with monkeypatch.context() as patch:
        patch.setattr(vector_store.embeddings, "embed_documents", fail)
        with pytest.raises(KnowledgeUnavailableError):
            sync(provider, *wanted)
    assert (texts(provider), texts(provider, HR)) == (["c1", "c2"], ["a1", "c1", "c2"])
    sync(provider, *wanted)
    assert (texts(provider), texts(provider, HR)) == (["c3"], ["a1", "b3", "c3"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"permissions": "hr"}),
        ({}, {"any_permissions": "hr"}),
        ({"any_permissions": "hr, staff"}, {"any_permissions": "hr"}),
        ({}, {"sensitivity": "restricted"}),
        ({}, {"cases": "claims:7"}),
        ({}, {"effective_to": "2020-01-01"}),
        ({}, {"effective_from": "2030-01-01"}),
        ({"trust": "authoritative"}, {}),
        ({"locator": "page 1"}, {}),
    ],
    ids=lambda fields: "+".join(fields) or "open",
)
def test_old_text_goes_early_when_access_narrows_and_not_when_it_widens(before, after, monkeypatch):
    for old, new, left in ((before, after, 0), (after, before, 1)):
        vector_store = InMemoryVectorStore(WordEmbeddings())
        sync(vector_store, source("a", "old", **old))
        monkeypatch.setattr(vector_store.embeddings, "embed_documents", fail)
        with pytest.raises(KnowledgeUnavailableError):
            sync(vector_store, source("a", "new", **new))
        assert len(vector_store.store) == left


def test_a_rerun_finishes_what_a_crash_between_write_and_delete_left(vector_store, monkeypatch):
    provider = VectorStoreProvider(vector_store)
    sync(provider, source("a", "a1", "a2", "a3"))
    with monkeypatch.context() as patch:
        patch.setattr(vector_store, "delete", fail)
        with pytest.raises(KnowledgeUnavailableError):
            sync(provider, source("a", "a4"))
    assert texts(provider) == ["a1", "a2", "a3", "a4"]
    embedded = record_embedding(vector_store, monkeypatch)
    assert (sync(provider, source("a", "a4")), embedded) == (SyncResult(updated=1), [])
    assert texts(provider) == ["a4"]


def test_an_input_that_fails_removes_nothing_and_still_restricts(vector_store):
    def documents():
        yield from source("a", "a1", permissions="hr")
        raise OSError

    provider = VectorStoreProvider(vector_store)
    sync(provider, source("a", "a1"), source("b", "b1"))
    with pytest.raises(OSError):  # noqa: PT011
        sync_documents(documents(), provider, **OPTIONS)
    assert (texts(provider), texts(provider, HR)) == (["b1"], ["a1", "b1"])


@pytest.mark.parametrize("key", ["source", "source_id"])
def test_an_input_that_fails_restricts_the_owners_documents_too(vector_store, key):
    def documents():
        yield from (*source("a", "a1", permissions="hr"), *source("b", "b1", permissions="hr"))
        raise OSError

    first = {"account_id": "oak", "chunk_id": "0"}
    add_directly(vector_store, **{f"{name}1": {**first, key: name} for name in "abc"})
    provider = VectorStoreProvider(vector_store, defaults=OPTIONS["defaults"])
    with pytest.raises(OSError):  # noqa: PT011
        sync_documents(documents(), provider, **OPTIONS)
    assert (texts(provider), texts(provider, HR)) == (["c1"], ["a1", "b1", "c1"])


def test_format_1_and_the_owners_documents_are_replaced_or_removed(vector_store):
    oak = {"account_id": "oak", "permissions": "[]", "sensitivity": "public"}
    vector_store.add_documents([sample(1)], ids=[sample(1).id])
    add_directly(vector_store, copy={**oak, "source": "a"}, bare={"account_id": "oak", "source": "a"})
    add_directly(vector_store, absent={**oak, "source": "b"}, unowned={"source": "a"})
    assert sync(vector_store, source("a", "a1"), source("pay", "p1")) == SyncResult(updated=2, removed=1)
    assert sorted(each.page_content for each in vector_store.similarity_search("any", k=9)) == ["a1", "p1", "unowned"]


def test_an_unchanged_chunk_in_format_1_is_left_alone():
    vector_store, stored = InMemoryVectorStore(WordEmbeddings()), sample(1)
    vector_store.add_documents([stored])
    fields = {key: value for key, value in stored.metadata.items() if not key.startswith("tidegate")}
    assert sync(vector_store, [Document(stored.page_content, metadata=fields)]) == SyncResult(unchanged=1)
    assert vector_store.get_by_ids([stored.id]) == [stored]


def test_an_account_that_a_newer_release_wrote_to_is_not_synced(vector_store):
    add_directly(vector_store, newer={"account_id": "oak", "source_id": "a", "tidegate_format": "3"})
    with pytest.raises(KnowledgeOtherError, match="Upgrade tidegate"):
        sync(vector_store, source("a", "a1"))
    assert [each.page_content for each in vector_store.similarity_search("any")] == ["newer"]


def test_any_run_of_syncs_leaves_what_it_leaves_in_a_knowledge_store(vector_store, store):
    rng, provider = random.Random(8), VectorStoreProvider(vector_store)
    for _ in range(10):
        documents = [
            Document(
                f"rates {rng.randrange(3)}", id=name, metadata={"source": rng.choice("abc"), "n": rng.randrange(2)}
            )
            for name in rng.sample("123456", rng.randint(1, 6))
        ]
        options = {"keep_metadata": ["n"], "allow_mass_removal": True}
        options["defaults"] = {"permissions": rng.choice([[], ["hr"]]), "sensitivity": "internal"}
        assert sync(provider, documents, **options) == sync(store, documents, **options)
        found = [set(each.retrieve(request(max_chunks=50), principal=HR)) for each in (provider, store)]
        assert found[0] == found[1]
        assert len(found[0]) == len(documents)


async def test_pgvector_in_async_mode_is_synced_and_listed_by_collection(sqlalchemy_url):
    from langchain_postgres import PGVector
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(sqlalchemy_url)
    wiki, tickets = (
        VectorStoreProvider(PGVector(WordEmbeddings(), connection=engine, collection_name=name)) for name in "wt"
    )
    await async_documents(source("a", "a1", "a2"), wiki, **OPTIONS)
    await async_documents(source("b", "b1"), tickets, **OPTIONS)
    assert await async_documents(source("a", "a1", permissions="hr"), wiki, **OPTIONS) == SyncResult(updated=1)
    assert [(each.source_id, each.chunks) for each in await wiki.asources("oak")] == [("a", 1)]
    assert await wiki.aretrieve(request(), principal=OAK) == []
    assert [each.text for each in await tickets.aretrieve(request(), principal=OAK)] == ["b1"]
    await engine.dispose()


def test_a_point_with_a_number_for_its_id_is_removed_from_qdrant(request):
    with qdrant(request) as vector_store:
        vector_store.add_texts(["copy"], [{"account_id": "oak", "source": "a"}], ids=[7])
        sync(vector_store, source("a", "a1"))
        assert [each.page_content for each in vector_store.similarity_search("any")] == ["a1"]
