"""What is in a SQLite store's file, and what happens when that is not what it should be."""

import logging
import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.knowledge.store.helpers import WordEmbedder, chunk, ids, search
from tidegate import StoreBusyError, StoreDamagedError, StoreError, StoreFormatError, _text
from tidegate.knowledge import KnowledgeError, SqliteKnowledgeStore
from tidegate.knowledge._store.analysis import term_hash


@pytest.fixture
def location(tmp_path):
    return tmp_path / "knowledge.db"


def run(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def on_disk(path):
    return b"".join(file.read_bytes() for file in (path, path.with_name(path.name + "-wal")) if file.exists())


def test_deleted_text_leaves_the_disk_at_once_and_its_hashes_with_reindex(store, location):
    others = [chunk(f"c{number}", "refund") for number in range(20)]
    store.upsert([*others, chunk("a", "zebra77"), chunk("b", "okapi77")], account_id="oak")
    assert b"zebra77" in on_disk(location)
    store.delete_source("a", account_id="oak")
    assert b"zebra77" not in on_disk(location)
    store.replace_source("b", [chunk("b", "refund")], account_id="oak")
    assert b"okapi77" not in on_disk(location)
    assert term_hash("zebra77") in on_disk(location)
    store.reindex("oak")
    assert term_hash("zebra77") not in on_disk(location)


def test_an_erased_account_leaves_no_trace_among_other_accounts_rows(open_store, location):
    rng, store = random.Random(4), open_store(WordEmbedder())
    for turn in range(60):
        account_id = ("canary", "elm")[turn % 2]
        texts = {f"{account_id}{rng.randrange(500)}": f"{account_id} " * rng.randint(1, 40) for _ in range(30)}
        store.upsert([chunk(*item, permissions={account_id}) for item in texts.items()], account_id=account_id)
    store.erase_account("canary")
    assert not re.search(b"canary|" + re.escape(term_hash("canari")), on_disk(location))
    assert ids(store, "elm", account_id="elm", permissions={"elm"})


def test_segments_and_the_file_stay_small_under_single_writes(store, location):
    rng, pages = random.Random(5), []
    for _ in range(5):
        for number in range(100):
            store.upsert([chunk(f"c{number}", " ".join(f"w{rng.randrange(999)}" for _ in range(60)))], account_id="oak")
        pages += run(location, "PRAGMA page_count")[0]
    [(segments, chunks)] = run(location, "SELECT count(*), sum(chunks) FROM knowledge_segments")
    assert segments <= 12
    assert chunks <= 100 / 0.75
    assert pages[-1] <= 1.3 * pages[1]


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE knowledge_chunks SET body = CAST(replace(body, 'refund', 'rebate') AS BLOB)",
        """UPDATE knowledge_blocks SET payload = CAST(replace(payload, '"en"', '"de"') AS BLOB)""",
        "UPDATE knowledge_blocks SET payload = substr(payload, 2) WHERE number = 2",
        "UPDATE knowledge_segments SET live = x'00'",
        "UPDATE knowledge_segments SET chunks = 'many'",
        "UPDATE knowledge_segments SET chunks = 2",
        "UPDATE knowledge_vectors SET embedding = 7",
        "UPDATE knowledge_accounts SET embedder = x'0102030405'",
        "DELETE FROM knowledge_chunks",
        "DELETE FROM knowledge_segments",
        "DELETE FROM knowledge_blocks",
        "DELETE FROM knowledge_vectors",
        "DROP TABLE knowledge_blocks",
    ],
)
def test_damage_is_an_error_and_never_a_wrong_answer(open_store, location, sql):
    open_store(WordEmbedder()).upsert([chunk("a", "refund")], account_id="oak")
    run(location, sql)
    with pytest.raises(StoreDamagedError, match="backup") as failure:
        search(open_store(WordEmbedder()), "refund")
    assert isinstance(failure.value, KnowledgeError)


def test_a_flipped_byte_gives_a_store_error_or_only_chunks_that_are_whole_and_visible(location):
    written = [chunk(f"c{number}", f"refund {number}", permissions=["hr"][: number % 2]) for number in range(10)]
    with SqliteKnowledgeStore(location, WordEmbedder()) as store:
        store.upsert(written, account_id="oak")
        expected = search(store, "refund").chunks
    original, rng, refused = location.read_bytes(), random.Random(6), 0
    for at in rng.sample([at for at, byte in enumerate(original) if byte and at >= 4096], 250):
        location.write_bytes(original[:at] + bytes([original[at] ^ 1 << rng.randrange(8)]) + original[at + 1 :])
        try:
            with SqliteKnowledgeStore(location, WordEmbedder()) as store:
                assert all(found in expected for found in search(store, "refund").chunks)
        except StoreError:
            refused += 1
    assert refused > 50


def test_foreign_and_newer_files_are_refused_and_left_alone(tmp_path):
    text, foreign, newer = (tmp_path / name for name in ("notes.txt", "foreign.db", "newer.db"))
    text.write_text("refund policy\n" * 100)
    run(foreign, "CREATE TABLE orders (id)")
    SqliteKnowledgeStore(newer).close()
    run(newer, "UPDATE tidegate_formats SET version = version + 1")
    for path, clue in [(text, "not a SQLite"), (foreign, "another program"), (newer, "Upgrade tidegate")]:
        before = path.read_bytes()
        with pytest.raises(StoreFormatError, match=clue):
            SqliteKnowledgeStore(path)
        assert path.read_bytes() == before


def test_a_held_lock_times_out_a_write_but_not_a_search(open_store, location):
    store = open_store(timeout=0.05)
    store.upsert([chunk("a", "refund")], account_id="oak")
    with closing(sqlite3.connect(location)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreBusyError):
            store.delete_source("a", account_id="oak")
        assert ids(store, "refund") == ["a"]


def test_a_restored_backup_is_not_taken_for_the_state_that_it_replaced(open_store, location, tmp_path):
    with SqliteKnowledgeStore(location) as first:
        first.upsert([chunk("a", "refund")], account_id="oak")
    backup = shutil.copy(location, tmp_path / "backup.db")
    writer, reader = open_store(), open_store()
    writer.upsert([chunk("b", "refund")], account_id="oak")
    assert ids(reader, "refund") == ["a", "b"]
    with closing(sqlite3.connect(backup)) as source, closing(sqlite3.connect(location)) as target:
        source.backup(target)
    writer.upsert([chunk("c", "refund", permissions={"hr"})], account_id="oak")
    assert ids(reader, "refund") == ["a"]


def test_chunks_from_another_stemmer_are_reported_and_can_be_deleted_upserted_or_reindexed(store, monkeypatch, caplog):
    with monkeypatch.context() as older:
        older.setattr(_text, "stemmer", lambda language: str)
        older.setattr(_text, "stemmer_version", lambda language: "0.1")
        store.upsert([chunk(name, "fees tax") for name in "abc"], account_id="oak")  # too short to be corrected
    with caplog.at_level(logging.WARNING):
        assert (ids(store, "fees"), ids(store, "tax")) == ([], ["a", "b", "c"])
    assert caplog.text.count("reindex") == 1
    store.delete_source("a", account_id="oak")
    store.upsert([chunk("b", "fees tax")], account_id="oak")
    assert (ids(store, "fees"), ids(store, "tax")) == (["b"], ["b", "c"])
    store.reindex("oak")
    assert ids(store, "fees") == ["b", "c"]
