"""Moving a knowledge store from format 1 to format 2, with kills and with workers of the first release around it."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search
from tests.stored.migration import killed_migrations, worker
from tests.stored.test_knowledge import EVERYTHING, QUERIES, WRITTEN
from tidegate.knowledge._store import segments

OPEN = "from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search\n"
RELEASED = f"""{OPEN}
from tidegate.knowledge import KnowledgeChunk

assert "any_permissions" not in KnowledgeChunk.model_fields
store, hybrid = open_at(location), open_at(location, WordEmbedder(dimensions=8))
"""


@pytest.fixture
def location(restore):
    return restore("knowledge")


def test_the_old_index_and_vectors_rank_as_they_did_in_the_release(location, released):
    calls = [
        f"search(hybrid, {query!r}, profile={profile!r}, clearance='restricted').model_dump(mode='json')"
        for query in QUERIES
        for profile in ("fast", "balanced")
    ]
    with worker(RELEASED, location, released) as ask:
        before = [ask(call) for call in calls]
    with open_at(location, WordEmbedder(dimensions=8)) as store:
        for call, page in zip(calls, before, strict=True):
            # A word that no chunk has is now corrected too, which adds to a score.
            scores = ANY if "поверненням" in call else pytest.approx(page["scores"])
            assert eval(call, {"search": search, "hybrid": store}) == page | {"scores": scores}
    assert sum(len(page["chunks"]) for page in before) > len(calls)


def test_a_released_worker_that_was_running_fails_from_the_migration_on(location, released):
    searching = "ids(store, 'card')"
    with worker(RELEASED, location, released) as ask:
        assert ask(searching) == ["cards"]
        with open_at(location) as store:
            assert "KnowledgeError" in ask(searching)["raised"]  # although all that it needs is in its cache
            store.upsert([chunk("cards", "Refunds go back to the card.", any_permissions={"hr"})], account_id="oak")
            assert "KnowledgeError" in ask(searching)["raised"]
            assert "KnowledgeError" in ask("ids(store, 'refund', account_id='elm')")["raised"]
            for call in ("store.upsert([chunk('a', 'b')], account_id='oak')", "store.erase_account('oak')"):
                assert "StoreFormatError" in ask(call)["raised"]
            assert "KnowledgeError" in ask("ids(hybrid, 'card')")["raised"]
            assert "StoreError" in ask("store.reindex('oak')")["raised"]
            assert "StoreFormatError" in ask("open_at(location)")["raised"]
            assert (ids(store, "card"), ids(store, "card", permissions={"hr"})) == ([], ["cards"])


def test_a_migration_that_is_killed_at_any_statement_leaves_format_1(location, released):
    with worker(RELEASED, location, released) as ask:
        for _ in killed_migrations(OPEN, location):
            assert ask("ids(store, 'card')") == ["cards"]
    with open_at(location) as store:
        assert sum(source.chunks for source in store.sources("oak")) == len(WRITTEN)
        assert ids(store, "card") == ["cards"]


def test_workers_that_start_together_all_open_it(location):
    def start(_):
        with open_at(location) as store:
            return ids(store, "card")

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(start, range(6))) == [["cards"]] * 6


def test_old_segments_merge_with_new_ones_and_keep_their_access(location):
    with open_at(location) as store:
        for number in range(40):
            new = chunk(f"n{number}", "A claim.", any_permissions={"hr", "lead"}, metadata={"even": number % 2 == 0})
            store.upsert([new], account_id="oak")
        assert len(ids(store, "claim", **EVERYTHING)) == 41
        assert len(ids(store, "claim", permissions={"lead"}, max_chunks=100)) == 40
        assert len(search(store, "claim", where={"even": True}, **EVERYTHING).chunks) == 20
        assert ids(store, "claim") == []
        assert ids(store, "Haus") == ["de"]


def test_an_old_index_is_read_whole_only_for_a_typing_error(location, monkeypatch):
    read, all_blocks = [], segments.all_blocks
    monkeypatch.setattr(segments, "all_blocks", lambda *arguments: read.append(1) or all_blocks(*arguments))
    with open_at(location) as store:
        assert (ids(store, "card"), ids(store, "card", where={"region": "eu"}), read) == (["cards"], [], [])
        assert "cards" in ids(store, "refnud")
        assert read
