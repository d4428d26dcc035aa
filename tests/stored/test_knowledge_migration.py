"""Moving a knowledge store from format 1 to format 2, with kills and with workers of the first release around it."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import ANY

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search
from tests.stored.release import ROOT
from tests.stored.test_knowledge import EVERYTHING, QUERIES, WRITTEN
from tidegate.knowledge._store import segments

WORKER = """
import json, sys
from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search
from tidegate.knowledge import KnowledgeChunk

assert "any_permissions" not in KnowledgeChunk.model_fields
location = json.loads(sys.argv[1])
location = tuple(location) if isinstance(location, list) else location
store, hybrid = open_at(location), open_at(location, WordEmbedder(dimensions=8))
for line in sys.stdin:
    try:
        print(json.dumps(eval(line)), flush=True)
    except Exception as error:
        print(json.dumps({"raised": [kind.__name__ for kind in type(error).__mro__]}), flush=True)
"""

KILLED = """
import json, os, signal, sys
from tests.knowledge.store.helpers import open_at
from tidegate._sql.database import Format

class Dying:
    def __init__(self, session):
        self.session, self.left = session, int(sys.argv[2])

    def execute(self, *arguments):
        rows = self.session.execute(*arguments)
        self.left -= 1
        if not self.left:
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

migrate = Format.migrate
Format.migrate = lambda self, session: migrate(self, Dying(session))
location = json.loads(sys.argv[1])
open_at(tuple(location) if isinstance(location, list) else location).close()
"""


@pytest.fixture
def location(restore):
    return restore("knowledge")


@contextmanager
def released_worker(location, environment):
    """A process of the first release with the store open, as a function from an expression to its value."""
    command = [sys.executable, "-c", WORKER, json.dumps(location)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def test_the_old_index_and_vectors_rank_as_they_did_in_the_release(location, released):
    calls = [
        f"search(hybrid, {query!r}, profile={profile!r}, clearance='restricted').model_dump(mode='json')"
        for query in QUERIES
        for profile in ("fast", "balanced")
    ]
    with released_worker(location, released) as ask:
        before = [ask(call) for call in calls]
    with open_at(location, WordEmbedder(dimensions=8)) as store:
        for call, page in zip(calls, before, strict=True):
            # A word that no chunk has is now corrected too, which adds to a score.
            scores = ANY if "поверненням" in call else pytest.approx(page["scores"])
            assert eval(call, {"search": search, "hybrid": store}) == page | {"scores": scores}
    assert sum(len(page["chunks"]) for page in before) > len(calls)


def test_a_released_worker_that_was_running_fails_from_the_migration_on(location, released):
    searching = "ids(store, 'card')"
    with released_worker(location, released) as ask:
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
    with released_worker(location, released) as ask:
        for statements in range(1, 20):
            assert ask("ids(store, 'card')") == ["cards"]
            done = subprocess.run([sys.executable, "-c", KILLED, json.dumps(location), str(statements)], cwd=ROOT)
            if done.returncode != -signal.SIGKILL:
                break
    assert (done.returncode, statements > 4) == (0, True)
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
