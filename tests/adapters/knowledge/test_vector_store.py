import random
from uuid import uuid4

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore

from langchain_tidegate import VectorStoreProvider, knowledge_tool
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.adapters.knowledge.vector_helpers import add_directly, sample, texts
from tests.knowledge.helpers import OAK, SECRET, chunk, ids, may_see, random_caller, random_chunk, request
from tidegate import ConfigurationError, Principal
from tidegate.knowledge import KnowledgeOtherError, KnowledgeUnauthorizedError, KnowledgeUnavailableError
from tidegate.knowledge.testing import acheck_conformance, check_conformance, conformance_chunks

ELM = Principal(account_id="elm")


class IgnoresFilters(InMemoryVectorStore):
    def similarity_search(self, query, k=4, filter=None):
        return super().similarity_search(query, k)


@pytest.mark.parametrize("dialect", [None, "none"])
async def test_every_store_conforms_with_and_without_push_down(vector_store, dialect):
    provider = VectorStoreProvider(vector_store, dialect=dialect)
    for account_id, chunks in conformance_chunks().items():
        await provider.aupsert(chunks, account_id=account_id)
    check_conformance(provider)
    await acheck_conformance(provider)


def test_any_caller_gets_exactly_what_they_may_see(vector_store):
    rng = random.Random(5)
    chunks = [random_chunk(rng, str(n)) for n in range(60)]
    provider = VectorStoreProvider(vector_store)
    for account_id in ("oak", "elm", "oak "):
        provider.upsert([each for each in chunks if each.account_id == account_id], account_id=account_id)
    for asked, principal in (random_caller(rng) for _ in range(30)):
        found = provider.retrieve(asked.model_copy(update={"max_chunks": 100}), principal=principal)
        assert set(found) == {each for each in chunks if may_see(each, asked, principal)}


def test_the_store_itself_does_the_filtering(vector_store):
    hidden = [
        {"permissions": ["hr", "legal"]},
        {"sensitivity": "confidential"},
        {"effective_to": "2024-12-31"},
        {"effective_from": "2025-01-02"},
        {"cases": [{"workflow": "claims", "case_id": "7"}]},
        {"trust": "retrieved", "locator": None},
    ]
    usual = {"trust": "authoritative", "locator": "§1"}
    provider = VectorStoreProvider(vector_store, max_candidates=1)
    provider.upsert([chunk(str(n), "rates", **usual | each) for n, each in enumerate(hidden)], account_id="oak")
    provider.upsert([chunk("elm", "rates", account_id="elm", **usual)], account_id="elm")
    provider.upsert([chunk("far", "rates and other words", **usual)], account_id="oak")
    for policy in ("authoritative_only", "require_citations"):
        asked = request(as_of="2025-01-01", source_policy=policy, max_chunks=1)
        found = provider.search(asked, principal=Principal(account_id="oak", permissions=["hr"]))
        assert (ids(found.chunks), found.withheld) == (["far"], 0)


def test_one_accounts_ids_never_overwrite_anothers(vector_store):
    provider = VectorStoreProvider(vector_store)
    provider.upsert([chunk("1", "oak's old", effective_to="2020-01-01"), chunk("1", "oak's\0new")], account_id="oak")
    provider.upsert([chunk("1", "elm's", account_id=None)], account_id="elm")
    assert (texts(provider), texts(provider, ELM)) == (["oak's new"], ["elm's"])


def test_an_upsert_revokes_and_grants(vector_store):
    provider = VectorStoreProvider(vector_store)
    revoked = {"permissions": ["hr"], "sensitivity": "restricted", "effective_to": "2020-01-01"}
    for fields, expected in [({}, ["a"]), (revoked, []), ({}, ["a"])]:
        provider.upsert([chunk("a").model_copy(update=fields)], account_id="oak")
        assert ids(provider.retrieve(request(as_of="2025-01-01"), principal=OAK)) == expected


async def test_replacing_deleting_and_erasing_keep_to_their_account(vector_store):
    provider = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "public"})
    chunks = [chunk(name, name, source_id=name[0], account_id=None) for name in ("a1", "a2", "b1", "c1")]
    for account_id in ("oak", "elm"):
        provider.upsert(chunks, account_id=account_id)
    add_directly(vector_store, older={"account_id": "oak", "source_id": "a"})
    provider.replace_source("a", [chunk("a1", "new", source_id="a")], account_id="oak")
    assert texts(provider) == ["b1", "c1", "new"]
    provider.delete_source("b", account_id="oak")
    await provider.areplace_source("c", [], account_id="oak")
    await provider.adelete_source("unknown", account_id="oak")
    assert texts(provider) == ["new"]
    await provider.aerase_account("oak")
    assert (texts(provider), texts(provider, ELM)) == ([], ["a1", "a2", "b1", "c1"])
    provider.erase_account("elm")
    assert vector_store.similarity_search("any") == []


def test_documents_that_the_owner_wrote(vector_store, caplog):
    oak = {"account_id": "oak", "permissions": "[]", "sensitivity": "Internal"}
    add_directly(
        vector_store,
        good={**oak, "effective_from": "2020-01-01"},
        tagged={**oak, "permissions": "hr, finance"},
        garbled={**oak, "sensitivity": SECRET},
        bare={"account_id": "oak"},
        newer={**oak, "tidegate_format": "3"},
        ownerless={"permissions": "[]", "sensitivity": "public"},
    )
    assert texts(VectorStoreProvider(vector_store)) == ["good"]
    for cause in ("sensitivity is not one of", "permissions is missing", "newer release"):
        assert cause in caplog.text
    assert SECRET not in caplog.text
    lenient = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "internal"})
    assert texts(lenient) == ["bare", "good"]


def test_a_stored_row_whose_permissions_are_in_its_text_is_withheld(vector_store, caplog):
    row = {"account_id": "oak", "source": "pay.csv", "row": 0}
    add_directly(vector_store, **{"text: pay\npermissions: hr": row, "text: rates": row})
    lenient = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "internal"})
    assert texts(lenient) == ["text: rates"]
    assert "permissions is in the text" in caplog.text


def test_a_stored_document_whose_front_matter_is_stricter_than_its_metadata_is_withheld(vector_store, caplog):
    closed, opened, obeyed = (f"---\npermissions: {tags}\n---\nrates" for tags in (SECRET, "[]", "hr"))
    oak = {"account_id": "oak"}
    add_directly(vector_store, **{closed: oak, opened: oak, obeyed: {**oak, "permissions": "hr"}})
    lenient = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "internal"})
    assert texts(lenient, Principal(account_id="oak", permissions=["hr"])) == [opened, obeyed]
    assert "permissions is in the text's front matter" in caplog.text
    assert SECRET not in caplog.text


def test_a_stored_key_that_looks_like_a_restriction_is_warned_of_once(vector_store, caplog):
    lenient = VectorStoreProvider(vector_store, defaults={"permissions": [], "sensitivity": "internal"})
    lenient.upsert([chunk("ours", metadata={"roles": "pilot"})], account_id="oak")
    add_directly(vector_store, plain={"account_id": "oak", "effective_to": "2999-01-01", "author": "x"})
    assert (len(texts(lenient)), caplog.messages) == (2, [])
    add_directly(vector_store, theirs={"account_id": "oak", "allowed_groups": SECRET})
    assert len(texts(lenient)) == len(texts(lenient)) == 3
    (message,) = caplog.messages
    assert "'allowed_groups', which looks like a restriction" in message
    assert SECRET not in message


def test_a_chunk_stored_in_version_1_is_found_and_replaced(vector_store):
    stored = sample(1)
    vector_store.add_documents([stored], ids=[stored.id])
    asked = request(as_of="2020-06-01", case_refs=[{"workflow": "ticket", "case_id": "7"}])
    provider, hr = VectorStoreProvider(vector_store), Principal(account_id="oak", permissions={"hr"})
    assert [each.text for each in provider.retrieve(asked, principal=hr)] == ["pay rates"]
    assert provider.retrieve(asked, principal=Principal(account_id="oak")) == []
    provider.replace_source("pay", [chunk("pay", "new rates")], account_id="oak")
    assert [each.text for each in provider.retrieve(asked, principal=hr)] == ["new rates"]


@pytest.fixture
def careless():
    vector_store = IgnoresFilters(WordEmbeddings())
    provider = VectorStoreProvider(vector_store)
    provider.upsert([chunk(str(n), "rates", account_id="elm") for n in range(40)], account_id="elm")
    provider.upsert([chunk("far", "rates and other words")], account_id="oak")
    add_directly(vector_store, rates={"permissions": [], "sensitivity": "public"})
    return vector_store


def test_a_store_that_ignores_its_filter_leaks_nothing(careless, caplog):
    found = VectorStoreProvider(careless).search(request(), principal=OAK)
    assert (ids(found.chunks), found.withheld, found.hit_bound) == (["far"], 41, False)
    assert "Withheld 40 of the chunks from IgnoresFilters: they belong to another account" in caplog.text
    assert "account_id is missing" in caplog.text


def test_widening_stops_at_the_bound_and_says_so(careless, caplog):
    provider = VectorStoreProvider(careless, max_candidates=20)
    found = provider.search(request(), principal=OAK)
    assert (found.chunks, found.hit_bound, careless.embedding.queries) == ([], True, 3)
    assert "stopped at its bound of 20 candidates" in caplog.text
    assert '"truncated":true' in knowledge_tool(provider, principal=OAK).invoke("rates")


def test_a_store_that_filters_after_ranking_is_asked_again(careless):
    class FiltersLate(InMemoryVectorStore):
        def similarity_search(self, query, k=4, filter=None):
            return [document for document in super().similarity_search(query, k) if filter(document)]

    vector_store = FiltersLate(WordEmbeddings())
    vector_store.store = careless.store
    found = VectorStoreProvider(vector_store).search(request(), principal=OAK)
    assert (ids(found.chunks), found.hit_bound, vector_store.embedding.queries) == (["far"], False, 2)


def test_a_store_that_only_speaks_a_dialect_is_deleted_from_by_id(careless):
    class LikeChroma(IgnoresFilters):
        def delete(self, ids=None, **kwargs):
            super().delete(list(self.store) if ids is None else ids)

    vector_store = LikeChroma(WordEmbeddings())
    vector_store.store = careless.store
    VectorStoreProvider(vector_store, dialect="chroma").erase_account("oak")
    assert len(vector_store.store) == 41


def test_on_its_defaults_chroma_gives_only_visible_chunks_and_all_that_its_index_reaches():
    from chromadb import EphemeralClient, Settings
    from langchain_chroma import Chroma

    vector_store = Chroma(uuid4().hex, WordEmbeddings(), client=EphemeralClient(Settings(anonymized_telemetry=False)))
    provider = VectorStoreProvider(vector_store)
    provider.upsert([chunk(str(n), permissions=["hr"][: n % 2]) for n in range(60)], account_id="oak")
    visible = {str(n) for n in range(0, 60, 2)}
    reached = {each.metadata["chunk_id"] for each in vector_store.similarity_search("rates", k=1_000)} & visible
    found = provider.retrieve(request(max_chunks=100), principal=OAK)
    vector_store.delete_collection()
    assert set() < reached <= set(ids(found)) <= visible


def test_an_hnsw_index_in_postgres_needs_an_iterative_scan(sqlalchemy_url):
    from langchain_postgres import PGVector
    from sqlalchemy import create_engine, text

    engine = create_engine(sqlalchemy_url, pool_size=1, max_overflow=0)
    provider = VectorStoreProvider(PGVector(DeterministicFakeEmbedding(size=8), connection=engine))
    provider.upsert([chunk(str(n), account_id="elm") for n in range(400)], account_id="elm")
    provider.upsert([chunk(f"oak-{n}") for n in range(10)], account_id="oak")

    def found_after(statement):
        with engine.begin() as connection:
            connection.execute(text(statement))
        return len(provider.retrieve(request(max_chunks=8), principal=OAK))

    assert found_after("ALTER TABLE langchain_pg_embedding ALTER embedding TYPE vector(8)") == 8
    found_after("CREATE INDEX ON langchain_pg_embedding USING hnsw (embedding vector_cosine_ops)")
    # Makes the planner use the index, as it does on a large table.
    assert found_after("SET enable_sort = off") < 8
    assert found_after("SET hnsw.iterative_scan = strict_order") == 8
    engine.dispose()


def test_a_deletion_that_cannot_be_sure_is_an_error(careless):
    provider = VectorStoreProvider(careless)
    provider.delete_source("far", account_id="oak")
    assert len(careless.store) == 41
    provider.upsert([chunk(f"n{n}", account_id="elm") for n in range(1_000)], account_id="elm")
    with pytest.raises(KnowledgeOtherError, match="ignores filters"):
        provider.erase_account("oak")
    with pytest.raises(ConfigurationError, match="no named dialect"):
        VectorStoreProvider(careless, dialect="none").replace_source("a", [chunk("a")], account_id="oak")
    assert len(careless.store) == 1_041


def test_a_dialect_of_ones_own(careless):
    vector_store = InMemoryVectorStore(WordEmbeddings())
    vector_store.store = careless.store

    def own(request, principal):
        return {"filter": lambda document: document.metadata.get("account_id") == principal.account_id}

    assert texts(VectorStoreProvider(vector_store, dialect=own, max_candidates=1)) == ["rates and other words"]
    with pytest.raises(KnowledgeUnavailableError, match="similarity_search failed: TypeError"):
        texts(VectorStoreProvider(vector_store, dialect="chroma"))


def test_refusals_touch_nothing():
    vector_store = InMemoryVectorStore(WordEmbeddings())
    provider = VectorStoreProvider(vector_store)
    with pytest.raises(KnowledgeUnauthorizedError):
        provider.upsert([*(chunk(str(n)) for n in range(300)), chunk("e", account_id="elm")], account_id="oak")
    with pytest.raises(KnowledgeUnauthorizedError):
        provider.retrieve(request(), principal=ELM)
    with pytest.raises(ConfigurationError, match="permissions is refused"):
        provider.upsert([chunk("a").model_copy(update={"permissions": ""})], account_id="oak")
    with pytest.raises(ConfigurationError, match="another source_id"):
        provider.replace_source("a", [chunk("b")], account_id="oak")
    with pytest.raises(ConfigurationError, match="in a list"):
        provider.upsert(chunk("a"), account_id="oak")
    assert provider.retrieve(request(source_policy="no_retrieval"), principal=OAK) == []
    assert (vector_store.store, vector_store.embedding.queries) == ({}, 0)
    for option in ({"dialect": "sql"}, {"max_candidates": 0}, {"defaults": {"account_id": "oak"}}):
        with pytest.raises(ConfigurationError, match=next(iter(option))):
            VectorStoreProvider(vector_store, **option)


async def test_pgvector_in_async_mode_keeps_its_collections_apart(sqlalchemy_url):
    from langchain_postgres import PGVector
    from sqlalchemy.ext.asyncio import create_async_engine

    engine = create_async_engine(sqlalchemy_url)
    providers = {
        name: VectorStoreProvider(PGVector(WordEmbeddings(), connection=engine, collection_name=name))
        for name in ("wiki", "tickets")
    }
    for name, provider in providers.items():
        await provider.aupsert([chunk("1", name)], account_id="oak")
    for name, provider in providers.items():
        assert [each.text for each in await provider.aretrieve(request(), principal=OAK)] == [name]
    with pytest.raises(ConfigurationError, match="async only"):
        texts(providers["wiki"])
    await engine.dispose()
