import random

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from tests.knowledge.store.helpers import WordEmbedder, arguments, chunk, ids, search
from tidegate.knowledge import KnowledgeOtherError, KnowledgeUnavailableError


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def store(open_store, embedder):
    store = open_store(embedder)
    store.upsert([chunk("car", "car"), chunk("fee", "late fee"), chunk("tax", "sales tax")], account_id="oak")
    embedder.documents.clear()
    return store


def test_vectors_find_what_words_miss_except_in_the_fast_profile(store, embedder):
    assert (ids(store, "automobile", profile="fast"), embedder.queries) == ([], [])
    page = search(store, "automobile", max_chunks=1)
    assert (page.chunks[0].chunk_id, page.nexus.stage, page.nexus.semantic_unavailable) == ("car", "hybrid", False)


def test_rankings_are_exact_and_fused_by_reciprocal_rank(open_store, embedder):
    rng, store = random.Random(3), open_store(embedder)
    texts = {f"c{n}": " ".join(f"w{rng.randrange(60)}" for _ in range(8)) for n in range(2200)}
    store.upsert([chunk(name, text) for name, text in texts.items()], account_id="oak")
    vectors = {name: np.array(embedder.vector(text)) for name, text in texts.items()}
    query = np.array(embedder.vector("w1 w2"))
    semantic = sorted(texts, key=lambda name: -vectors[name] @ query / np.linalg.norm(vectors[name]))
    lexical = ids(store, "w1 w2", profile="fast", max_chunks=1000)
    for profile, depth in [("balanced", 100), ("deep", 1000)]:
        fused = {}
        for rank, name in [*enumerate(lexical[:depth], 61), *enumerate(semantic[:depth], 61)]:
            fused[name] = fused.get(name, 0) + 1 / rank
        expected = sorted(fused, key=lambda name: (-fused[name], name))[:100]
        page = search(store, "w1 w2", profile=profile, max_chunks=100)
        assert [found.chunk_id for found in page.chunks] == expected
        assert page.scores == [fused[name] for name in expected]


async def test_a_failed_query_embedding_falls_back_to_words(store, embedder, caplog):
    embedder.failing = True
    for page in (search(store, "fee canary"), await store.asearch(**arguments("fee canary"))):
        assert [found.chunk_id for found in page.chunks] == ["fee"]
        assert (page.nexus.stage, page.nexus.semantic_unavailable) == ("lexical", True)
        assert page.nexus.semantic_unavailable_reason == "embedding_failed"
    assert "RuntimeError" in caplog.text
    assert "canary" not in caplog.text


async def test_an_async_search_awaits_the_embedder(open_store, store):
    class Remote(WordEmbedder):
        async def aembed_query(self, text):
            return self.vector("car")

    assert (await open_store(Remote()).aretrieve(**arguments("anything")))[0].chunk_id == "car"


@pytest.mark.parametrize("vectors", [[], [[1.0, 2.0]], [[float("nan")] * 24], [["canary"]], [[]], None, RuntimeError])
def test_a_bad_embedding_refuses_the_write(store, embedder, vectors):
    embedder.failing = vectors is RuntimeError
    if not embedder.failing:
        embedder.embed_documents = lambda texts: vectors
    with pytest.raises(KnowledgeUnavailableError, match="embedder") as refusal:
        store.upsert([chunk("new", "canary")], account_id="oak")
    assert "canary" not in str(refusal.value)
    assert refusal.value.__context__ is None
    assert ids(store, "canary", profile="fast") == []


@pytest.mark.parametrize("other", [WordEmbedder("second"), WordEmbedder(dimensions=8)])
def test_another_embedders_vectors_are_refused_until_the_account_is_reindexed(store, open_store, other):
    second = open_store(other)
    for call in (lambda: second.upsert([chunk("new", "bus")], account_id="oak"), lambda: search(second, "car")):
        with pytest.raises(KnowledgeOtherError, match="reindex") as refusal:
            call()
        assert refusal.value.code == "embedder_mismatch"
    second.upsert([chunk("new", "bus")], account_id="elm")
    assert ids(store, "automobile")[0] == "car"
    second.reindex("oak")
    assert ids(second, "automobile")[0] == "car"
    with pytest.raises(KnowledgeOtherError):
        search(store, "car")


def test_the_same_model_is_recognised_behind_another_class_and_with_noise(store, open_store):
    class Noisy(WordEmbedder):
        def vector(self, text):
            return [value + 0.001 for value in super().vector(text)]

    assert ids(open_store(Noisy()), "automobile")[0] == "car"


def test_reindex_takes_up_a_fine_tuning_that_searches_accept_as_the_same_model(store, open_store):
    class Tuned(WordEmbedder):
        def vector(self, text):
            vector = np.array(super().vector(text))
            return (vector + 0.05 * np.roll(vector, 1)).tolist()

    tuned = Tuned()
    second = open_store(tuned)
    assert ids(second, "automobile")[0] == "car"
    tuned.documents.clear()
    for _ in range(2):
        second.reindex("oak")
        assert tuned.documents == ["car", "late fee", "sales tax"]
    assert ids(store, "automobile")[0] == "car"


def test_only_new_text_is_embedded(store, embedder):
    store.upsert(
        [chunk("car", "car", trust="authoritative"), chunk("fee", "no fee"), chunk("x", " ")], account_id="oak"
    )
    store.reindex("oak")
    assert embedder.documents == ["no fee"]
    assert ids(store, "automobile")[0] == "car"


@pytest.mark.parametrize("embedder_is_down", [False, True])
def test_a_permission_can_be_revoked_without_the_embedder(store, open_store, embedder_is_down):
    down = WordEmbedder()
    down.failing = True
    open_store(down if embedder_is_down else None).upsert([chunk("car", "car", permissions={"hr"})], account_id="oak")
    assert "car" not in ids(store, "automobile")
    assert ids(store, "automobile", permissions={"hr"})[0] == "car"


def test_chunks_stored_without_an_embedder_get_vectors_later(open_store, embedder):
    open_store().upsert([chunk("car", "car"), chunk("fee", "fee")], account_id="oak")
    store = open_store(embedder)
    nexus = search(store, "car").nexus
    assert (nexus.stage, nexus.semantic_unavailable, nexus.semantic_unavailable_reason) == (
        "lexical",
        True,
        "no_vectors",
    )
    store.upsert([chunk("fee", "fee")], account_id="oak")
    assert ids(store, "automobile") == ["fee"]
    store.reindex("oak")
    assert ids(store, "automobile") == ["car", "fee"]


def test_writes_made_while_an_account_is_embedded_again_are_kept(store, open_store):
    class Interrupted(WordEmbedder):
        def embed_documents(self, texts):
            if "sales tax" in texts:
                store.upsert([chunk("fee", "late fee", permissions={"hr"}), chunk("bus", "bus")], account_id="oak")
                store.delete_source("tax", account_id="oak")
            return super().embed_documents(texts)

    second = open_store(Interrupted("second"), timeout=1)
    second.reindex("oak")
    assert sorted(ids(second, "anything")) == ["bus", "car"]
    assert sorted(ids(second, "anything", permissions={"hr"})) == ["bus", "car", "fee"]


def test_langchains_embeddings_fit(open_store):
    store = open_store(DeterministicFakeEmbedding(size=1536))
    store.upsert([chunk(name, f"the {name}") for name in ("of", "to", "by")], account_id="oak")
    assert ids(store, "the to")[0] == "to"
