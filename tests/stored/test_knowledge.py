"""Every release must open the knowledge stores that the first one wrote, in SQLite and in PostgreSQL.

Each holds `CHUNKS` for the account `oak`, in several segments and beside a replaced and a deleted chunk, and one chunk
of `elm`. All but `late` have a vector from `WordEmbedder(dimensions=8)`.
"""

from contextlib import ExitStack
from datetime import date

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search
from tests.stored.stores import CHUNKS, CLAIM
from tidegate.knowledge import KnowledgeOtherError, SqliteKnowledgeStore

EVERYTHING = {"permissions": {"hr", "法務"}, "clearance": "restricted", "case_refs": [CLAIM], "max_chunks": 100}
WRITTEN = [each for chunks in CHUNKS.values() for each in chunks]
QUERIES = [each.text for each in WRITTEN] + ["securite", "поверненням", "Haus", "iade"]


@pytest.fixture
def open_store(restore):
    location = restore("knowledge")
    with ExitStack() as stack:
        yield lambda embedder: stack.enter_context(open_at(location, embedder))


@pytest.fixture
def embedder():
    return WordEmbedder(dimensions=8)


@pytest.fixture
def store(open_store, embedder):
    return open_store(embedder)


def test_every_chunk_comes_back_whole(store):
    found = search(store, "late", **EVERYTHING).chunks
    assert len(found) == len(WRITTEN)
    assert set(found) == {each.model_copy(update={"account_id": "oak"}) for each in WRITTEN}
    assert [each.text for each in search(store, "refund", account_id="elm").chunks] == ["Refunds take a month."]


@pytest.mark.parametrize(
    "lacking", [{"permissions": {"hr"}}, {"clearance": "confidential"}, {"case_refs": []}, {"as_of": date(2031, 1, 1)}]
)
def test_access_is_kept(store, lacking):
    assert ids(store, "claim", profile="fast", **EVERYTHING) == ["claim"]
    assert "claim" not in ids(store, "claim", **EVERYTHING | lacking)


@pytest.mark.parametrize("profile", ["fast", "balanced"])
def test_once_reindexed_they_rank_as_new_ones_do(store, open_store, tmp_path, profile):
    open_store(None).reindex("oak")
    with SqliteKnowledgeStore(tmp_path / "new.db", WordEmbedder(dimensions=8)) as new:
        for language, chunks in CHUNKS.items():
            new.upsert([each for each in chunks if each.chunk_id != "late"], account_id="oak", language=language)
        with SqliteKnowledgeStore(tmp_path / "new.db") as without_embedder:
            without_embedder.upsert([each for each in WRITTEN if each.chunk_id == "late"], account_id="oak")
        for query in [*QUERIES, "handbook"]:
            page = search(store, query, profile=profile, **EVERYTHING)
            assert page.chunks
            assert page == search(new, query, profile=profile, **EVERYTHING)


def test_the_embedder_and_its_vectors_are_recognised(store, embedder, open_store):
    assert ids(store, "automobile")[0] == "car"
    embedder.documents.clear()
    store.reindex("oak")
    assert embedder.documents == ["A late refund, a late fee."]
    with pytest.raises(KnowledgeOtherError, match="different embedder"):
        search(open_store(WordEmbedder("second", dimensions=8)), "car")


def test_it_takes_writes(store):
    store.replace_source("faq", [chunk("new", "refund", source_id="faq")], account_id="oak")
    store.delete_source("late", account_id="oak")
    store.erase_account("elm")
    assert ids(store, "refund car", profile="fast") == ["new"]
    assert ids(store, "refund", account_id="elm") == []
