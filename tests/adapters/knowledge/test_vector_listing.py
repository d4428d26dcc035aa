"""`sources` and `explain` on vector stores."""

import random

import pytest
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore

from langchain_tidegate import VectorStoreProvider
from langchain_tidegate.knowledge import sync_documents
from tests.adapters.knowledge.helpers import WordEmbeddings
from tests.adapters.knowledge.vector_helpers import add_directly, record_embedding
from tests.knowledge.helpers import OAK, SECRET, chunk, random_caller, random_chunk
from tidegate import ConfigurationError


async def test_sources_and_explanations_are_those_of_a_knowledge_store(vector_store, store, monkeypatch):
    rng, provider = random.Random(3), VectorStoreProvider(vector_store)
    chunks = [
        random_chunk(rng, f"{n:02}").model_copy(update={"source_id": rng.choice("aBcdé"), "metadata": {"n": n % 2}})
        for n in range(40)
    ]
    for account_id in ("oak", "elm", "oak "):
        for each in (provider, store):
            each.upsert([one for one in chunks if one.account_id == account_id], account_id=account_id)
    embedded = record_embedding(vector_store, monkeypatch)
    for options in ({}, {"limit": 2}, {"limit": 2, "cursor": "a"}, {"limit": 2, "cursor": "c"}, {"part": "wiki"}):
        expected = store.sources("oak", **options)
        for page in (provider.sources("oak", **options), await provider.asources("oak", **options)):
            assert (page, page.next_cursor) == (expected, expected.next_cursor)
    for source_id in ("a", "B", "é", "unknown"):
        asked, principal = random_caller(rng)
        settings = {"principal": principal, "as_of": asked.as_of, "case_refs": asked.case_refs}
        settings |= {"where": {"n": 1}, "shared_accounts": ["elm"], "source_policy": asked.source_policy}
        expected = store.explain(source_id, **settings)
        assert provider.explain(source_id, **settings) == await provider.aexplain(source_id, **settings) == expected
    assert embedded == []


def test_a_listing_and_a_deletion_reach_past_one_page(vector_store):
    provider = VectorStoreProvider(vector_store)
    provider.upsert([chunk(str(n), source_id=f"s{n % 7}") for n in range(308)], account_id="oak")
    assert [(each.source_id, each.chunks) for each in provider.sources("oak", limit=3)] == [
        (f"s{n}", 44) for n in range(3)
    ]
    provider.erase_account("oak")
    assert provider.sources("oak") == []


def test_the_owners_documents_are_listed_and_explained(vector_store, caplog):
    oak = {"account_id": "oak", "permissions": "hr", "sensitivity": "internal"}
    add_directly(
        vector_store,
        good={**oak, "source": "pay.md"},
        garbled={**oak, "source": "pay.md", "sensitivity": SECRET},
        newer={**oak, "source_id": "new.md", "tidegate_format": "3"},
    )
    provider = VectorStoreProvider(vector_store)
    assert [(each.source_id, each.chunks) for each in provider.sources("oak")] == [("pay.md", 1)]
    assert "Left 1 documents out of the listing" in caplog.text
    pay, new = (provider.explain(name, principal=OAK) for name in ("pay.md", "new.md"))
    assert (pay.chunks, {each.condition for each in pay.reasons}) == (2, {"permissions", "unreadable"})
    assert [each.condition for each in new.reasons] == ["unreadable"]
    assert "Upgrade tidegate" in str(new)
    assert SECRET not in str(pay) + caplog.text


class Wrapper(VectorStore):
    from_texts = None

    def similarity_search(self, query, k=4, **arguments):
        return []


@pytest.mark.parametrize(
    "provider",
    [
        VectorStoreProvider(Wrapper()),
        VectorStoreProvider(Wrapper(), dialect="chroma"),
        VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()), dialect="none"),
    ],
    ids=["unknown", "same-dialect", "no-dialect"],
)
def test_a_store_that_cannot_be_listed_is_refused(provider):
    for attempt in (
        lambda: provider.sources("oak"),
        lambda: provider.explain("a", principal=OAK),
        lambda: sync_documents([], provider, account_id="oak"),
    ):
        with pytest.raises(ConfigurationError, match=r"cannot list .* use index_documents"):
            attempt()


def test_bad_arguments_are_refused():
    provider = VectorStoreProvider(InMemoryVectorStore(WordEmbeddings()))
    with pytest.raises(ConfigurationError, match="limit"):
        provider.sources("oak", limit=0)
    with pytest.raises(ConfigurationError, match="source_id"):
        provider.explain("", principal=OAK)
