"""A database that is locked, damaged, newer or someone else's: a typed error, no content, and nothing changed."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from tests.steering.helpers import SCOPE, open_at, overlay, told
from tidegate import StoreBusyError, StoreDamagedError, StoreFormatError, StoreUnavailableError
from tidegate.steering import SqliteSteeringStore
from tidegate.steering._engine import storage_of
from tidegate.steering._scopes import Scope


@pytest.fixture
def path(tmp_path):
    with SqliteSteeringStore(tmp_path / "steering.db") as store:
        store.writer(**SCOPE).put(overlay("canary", "The canary text."))
    return tmp_path / "steering.db"


def tamper(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(sql)


def assert_refused(path, error):
    before = path.read_bytes()
    with pytest.raises(error) as caught, SqliteSteeringStore(path) as store:
        store.writer(**SCOPE).put(overlay("canary", "Another canary."))
    assert "canary" not in told(caught.value)
    assert path.read_bytes() == before


async def test_a_locked_store_refuses_writes_and_blocks_neither_reads_nor_the_loop(location):
    # On PostgreSQL the timeout also covers connecting, which a busy machine slows.
    timeout = 0.1 if location.startswith("sqlite") else 3
    with open_at(location) as other, open_at(location, timeout=timeout) as store:
        writer = store.writer(**SCOPE)
        before = [writer.put(overlay())]
        with storage_of(other)._database.write(json.dumps(Scope(**SCOPE))):
            waiting = asyncio.create_task(writer.aput(overlay("canary", "canary")))
            await asyncio.sleep(0)
            assert not waiting.done()
            assert await writer.astates() == before
            with pytest.raises(StoreBusyError) as caught:
                await waiting
        assert "canary" not in told(caught.value)
        assert writer.states() == before
        assert writer.put(overlay("later")).slot_ordinal == 2


def test_a_newer_file(path):
    tamper(path, "UPDATE tidegate_formats SET version = 3")
    assert_refused(path, StoreFormatError)


def test_other_programs_files(tmp_path):
    tamper(tmp_path / "theirs.db", "CREATE TABLE canary (a)")
    assert_refused(tmp_path / "theirs.db", StoreFormatError)
    (tmp_path / "notes.txt").write_text("canary " * 200)
    assert_refused(tmp_path / "notes.txt", StoreFormatError)


def test_a_truncated_file(path):
    path.write_bytes(path.read_bytes()[:9000])
    assert_refused(path, StoreDamagedError)


def test_overwritten_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[:12288] + b"\xff" * (len(data) - 12288))
    assert_refused(path, StoreDamagedError)


@pytest.mark.parametrize(
    "fault",
    [
        *("placement = 'canary'", "policy = 'canary'", "role = 'canary'", "revision = 'canary'", "slot = 1.5"),
        *("body = ''", "body = CAST(body AS BLOB)", "body = body || CAST(x'ff' AS TEXT)", "anchor_length = -1"),
        *("expires_at = 'canary'", "changed_at = 0.5", "author = x'00'"),
    ],
)
def test_damaged_rows(path, fault):
    tamper(path, f"UPDATE steering_slots SET {fault}")
    assert_refused(path, StoreDamagedError)
    with SqliteSteeringStore(path) as store:
        store.writer(**SCOPE).erase()
        assert store.writer(**SCOPE).put(overlay()).revision == 1


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        *(("history", fault) for fault in ("operation = 'canary'", "changed_at = 'canary'", "revision = 'canary'")),
        *(("history", fault) for fault in ("author = x'ff'", f"expires_at = {2**62}")),
        *(("slots", fault) for fault in (f"expires_at = {2**62}", f"changed_at = {-(2**62)}", "thread_id = x'ff'")),
    ],
)
def test_damaged_rows_that_only_an_audit_reads(path, table, fault):
    tamper(path, f"UPDATE steering_{table} SET {fault}")
    with SqliteSteeringStore(path) as store, pytest.raises(StoreDamagedError) as caught:
        store.writer(**SCOPE).history() if table == "history" else store.overlays(account_id="acme")
    assert "canary" not in told(caught.value)


def test_a_missing_folder(tmp_path):
    with pytest.raises(StoreUnavailableError, match="folder"):
        SqliteSteeringStore(tmp_path / "missing" / "steering.db")


@pytest.mark.parametrize("removal", ["deactivate", "replace", "erase", "erase_account"])
def test_removed_text_is_gone_from_the_closed_file(path, removal):
    assert b"canary text" in path.read_bytes()
    with SqliteSteeringStore(path) as store:
        writer = store.writer(**SCOPE)
        {
            "deactivate": lambda: writer.deactivate("canary"),
            "replace": lambda: writer.put(overlay("canary", "x")),
            "erase": writer.erase,
            "erase_account": lambda: store.erase_account("acme"),
        }[removal]()
    assert not any(b"canary text" in file.read_bytes() for file in path.parent.iterdir())


@pytest.mark.parametrize("whole_account", [False, True])
def test_erased_text_is_gone_from_the_log_of_an_open_store(path, whole_account):
    with SqliteSteeringStore(path) as store:
        store.writer(**SCOPE).put(overlay("second", "The canary text again."))
        assert b"canary text" in path.with_name("steering.db-wal").read_bytes()
        store.erase_account("acme") if whole_account else store.writer(**SCOPE).erase()
        assert not any(b"canary text" in file.read_bytes() for file in path.parent.iterdir())


@pytest.mark.parametrize("thread_id", ["t1", "one without overlays"])
def test_erasing_does_not_wait_for_a_long_reader(path, thread_id):
    with SqliteSteeringStore(path, timeout=3600) as store, closing(sqlite3.connect(path)) as backup:
        store.writer(**SCOPE).put(overlay("second"))
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM steering_slots").fetchall()
        writer = store.writer(account_id="acme", thread_id=thread_id)
        writer.erase()
        assert writer.states() == []
