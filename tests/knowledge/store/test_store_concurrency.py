import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, open_at, search
from tidegate.knowledge._store.write import IndexWriter

PARTS = 5
ROUNDS = 12


def version(source_id, number):
    return [chunk(f"{source_id}.{number}.{part}", f"refund v{number}", source_id=source_id) for part in range(PARTS)]


def write_and_read(store, name):
    """Replace a shared source and add to a private one, checking each time that every source is seen whole."""
    for number in range(ROUNDS):
        store.replace_source("shared", version("shared", f"{name}{number}"), account_id="oak")
        store.upsert([chunk(f"{name}{number}", "refund", source_id=name)], account_id="oak")
        found = search(store, "refund", max_chunks=1000).chunks
        shared = [each.text for each in found if each.source_id == "shared"]
        assert shared == shared[:1] * PARTS
        assert sum(each.source_id == name for each in found) == number + 1


def work(location, name, start):
    start.wait()
    with open_at(location, WordEmbedder()) as store:
        write_and_read(store, name)


def die_before_committing(location):
    IndexWriter.finish = lambda writer: os.kill(os.getpid(), signal.SIGKILL)
    # Enough to overflow SQLite's page cache, so that part of the write reaches the disk.
    chunks = (chunk(f"new{number}", "refund " + "." * 20_000, source_id="s") for number in range(200))
    open_at(location).replace_source("s", chunks, account_id="oak")


@pytest.fixture
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "tidegate.knowledge._store"])  # so that workers start at once
    return context


def test_processes_that_create_write_and_read_one_store_lose_nothing(location, open_store, processes):
    start = processes.Barrier(3)
    workers = [processes.Process(target=work, args=(location, name, start)) for name in "abc"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert len(ids(open_store(), "refund", max_chunks=1000)) == 3 * ROUNDS + PARTS


def test_threads_share_one_store_and_its_cache(open_store):
    store = open_store(WordEmbedder(), cache_bytes=60_000)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write_and_read, [store] * 4, "abcd"))
    assert len(ids(store, "refund", max_chunks=1000)) == 4 * ROUNDS + PARTS


def test_a_writer_killed_in_the_middle_leaves_nothing(location, store, processes):
    store.upsert(version("s", 1), account_id="oak")
    before = search(store, "refund")
    writer = processes.Process(target=die_before_committing, args=(location,))
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL
    assert search(store, "refund") == before
    store.replace_source("s", version("s", 2), account_id="oak")
    assert {found.text for found in search(store, "refund").chunks} == {"refund v2"}
